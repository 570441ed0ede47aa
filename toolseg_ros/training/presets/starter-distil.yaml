# The second half of the shipped model's recipe, with --from the model of the first.
# It learns the accurate model's masks of the unlabelled video too, and then trains on clips.
preset: starter
stages:
  - frames: 1
    share: 0.95
    learning_rate: 1.2e-3
    encoder_rate: 0.4
    frozen_early: true
    weight_decay: 0.05
    boundary: 4
    jaws: 2
    self_labels: 0.08
    teacher: accurate
    guesses: 120
  - {frames: 10, share: 0.05, batch_size: 4, learning_rate: 5.0e-5, encoder_rate: 0, frozen_norms: true, boundary: 4, jaws: 2}
simulation: 0.22
augment: {gentle: 0.3, degrade: 0.35, shadows: 0.25, thread: 0.15, occlusion: 0.04, transplant: 0.3}
