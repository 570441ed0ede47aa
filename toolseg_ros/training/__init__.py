"""Data, augmentation, CPC pre-training and fine-tuning."""
