# The paper's best model, sized for a GPU: a 3D U-Net with both CPC encoders, under Dice loss.
model:
  network: unet3d
  size: [320, 256]
  widths: [16, 32, 64, 128, 256]
cpc: {image_term: 15, steps: 2000, batch_size: 16}
stages:
  - {steps: 8000, batch_size: 4, learning_rate: 1.0e-3}
