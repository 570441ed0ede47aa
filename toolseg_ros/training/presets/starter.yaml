# The recipe of the shipped model.
preset: live
simulation: 0.3
unlabelled_tools: [endovis_1, endovis_2, stills]
keep_best: false
cpc: {steps: 500}
stages:
  - {frames: 1, scale: 0.67, steps: 8000, learning_rate: 3.0e-3, encoder_rate: 0.3, weight_decay: 0.03}
  - {frames: 1, steps: 3500, learning_rate: 1.2e-3, encoder_rate: 0.3, weight_decay: 0.03}
  - {frames: 10, steps: 450, share: 0.25, batch_size: 4, learning_rate: 3.0e-4, encoder_rate: 0}
augment:
  transplant: 0.35
  foreign_joints: 0.5
