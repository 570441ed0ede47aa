# For two cores. docs/ablate.md has its cost.
steps: 500
simulation: {size: [256, 192], training: 12, scored: 4, frames: 80}
families:
  paper:
    preset: paper-small
    model: {size: [96, 64]}
  ternaus:
    preset: ternaus
    model: {size: [96, 64], widths: [8, 16, 32, 64, 64]}
    imagenet: false  # VGG11's weights fit only its own widths.
    stages: [{frames: 1, batch_size: 20, learning_rate: 1.0e-3}]
  live:
    preset: live
    model: {size: [128, 96]}
