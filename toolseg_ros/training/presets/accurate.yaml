# The recipe of the shipped `accurate` model. Its encoder is frozen, so it sees each view once.
preset: starter
model:
  network: accurate
  size: [448, 352]
  widths: [16, 32, 64, 160]
  detail: 0
  image_cpc: false
  kinematic_cpc: false
grow: false
simulation: 0.22
stages:
  - {frames: 1, views: 3200, steps: 3600, learning_rate: 3.0e-3, weight_decay: 0.1, boundary: 4, jaws: 2}
augment:
  colour: 0.6
  gentle: 0
  degrade: 0.35
  lamp: 0
  hollows: 0.15
  shadows: 0
  thread: 0
  field_stop: 0.08
  console_text: 0.1
  close_up: 0.08
  occlusion: 0.02
  transplant: 0.3
