# The recipe of the shipped model, sized for a GPU.
preset: live
simulation: 0.33
unlabelled_tools: [endovis_1, endovis_2, stills]
keep_best: false
cpc: {steps: 1500, share: 0.035}
stages:
  - {frames: 1, steps: 8600, share: 0.78, batch_size: 32, learning_rate: 4.0e-3, encoder_rate: 0.3, weight_decay: 0.05}
  - {frames: 10, steps: 870, share: 0.15, batch_size: 12, learning_rate: 4.0e-4, encoder_rate: 0}
  - frames: 1
    steps: 4000
    share: 0.1
    learning_rate: 8.0e-4
    encoder_rate: 0.3
    weight_decay: 0.05
    self_labels: 0.2
    boundary: 5
    augment: {rim: 0.25, occlusion: 0.25}
augment:
  degrade: 0.5
  occlusion: 0.1
  transplant: 0.35
  foreign_joints: 0.5
