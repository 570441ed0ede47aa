# The recipe of `toolseg adapt`, which trains on single frames from all over a recording.
preset: finetune
stages:
  - {frames: 1, steps: 1000, learning_rate: 5.0e-4, encoder_rate: 0.3, frozen_norms: true, frozen_early: true, boundary: 4, jaws: 2}
