# Adapts a trained model to a rig: the default with --from. The model keeps its own architecture.
preset: live
simulation: 0.1
stages:
  - {frames: 1, steps: 600, share: 0.85, learning_rate: 5.0e-4, encoder_rate: 0.3}
  - {frames: 10, steps: 60, share: 0.15, batch_size: 4, learning_rate: 1.0e-4, encoder_rate: 0}
