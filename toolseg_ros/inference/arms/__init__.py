"""What a calibration adds: arms projected from their joints, followed and told apart."""
