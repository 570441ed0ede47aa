# The paper's baseline: a U-Net on VGG11 that sees one frame, and no joints.
model:
  network: ternaus
  size: [320, 256]
  widths: [64, 128, 256, 512, 512]
  image_cpc: false
  kinematic_cpc: false
cross_entropy: 1.0
stages:
  - {frames: 1, steps: 8000, learning_rate: 1.0e-4}
