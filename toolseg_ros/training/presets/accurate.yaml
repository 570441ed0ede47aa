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
simulation: 0.04
emphasis: {rendered: 4}
seed: 1
stages:
  - {frames: 1, views: 1600, steps: 2400, learning_rate: 2.0e-3, weight_decay: 0.1, boundary: 4, jaws: 2}
augment: {gentle: 0.25, colour: 0.6, degrade: 0.25, lamp: 0.15, hollows: 0.1, shadows: 0.1, thread: 0.05, polish: 0.1, occlusion: 0.02, transplant: 0.25}
