# The causal network that the node runs at camera rate: frame by frame first, then on clips.
cross_entropy: 1.0
stages:
  - {frames: 1, scale: 0.67, steps: 2000, share: 0.4, learning_rate: 3.0e-3, encoder_rate: 0.3}
  - {frames: 1, steps: 1000, share: 0.4, learning_rate: 1.0e-3, encoder_rate: 0.3}
  - {frames: 10, steps: 300, share: 0.14, batch_size: 4, learning_rate: 3.0e-4, encoder_rate: 0}
augment:
  geometry: 0.5
  degrade: 0.4
  hollows: 0.3
  rim: 0.1
  occlusion: 0.05
  transplant: 0.2
  cut: 0.1
