# The recipe of the shipped model.
preset: live
simulation: 0.3
unlabelled_tools: [endovis_1, endovis_2, stills]
keep_best: false
cpc: {steps: 400}
stages:
  - {frames: 1, scale: 0.6, steps: 7000, learning_rate: 3.0e-3, encoder_rate: 0.5, weight_decay: 0.03}
  - {frames: 1, steps: 3000, learning_rate: 1.0e-3, encoder_rate: 0.5, weight_decay: 0.03}
  - {frames: 10, steps: 500, share: 0.3, batch_size: 4, learning_rate: 3.0e-4, encoder_rate: 0}
augment:
  transplant: 0.35
  foreign_joints: 0.5
