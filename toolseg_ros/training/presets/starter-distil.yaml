# The second step of the shipped model's recipe, with --from the model of the first.
# It adds the rendered pictures, and the accurate model's masks of the unlabelled video.
preset: starter
simulation: 0.08
emphasis: {rendered: 3, empty: 1.5}
stages:
  - frames: 1
    batch_size: 12
    learning_rate: 1.3e-3
    encoder_rate: 0.45
    frozen_early: true
    weight_decay: 0.03
    boundary: 4
    jaws: 2
    self_labels: 0.06
    teacher: accurate
    parts_teacher: accurate
    guesses: 250
augment: {gentle: 0.25, degrade: 0.4, lamp: 0.2, shadows: 0.15, thread: 0.06, polish: 0.15, transplant: 0.3}
