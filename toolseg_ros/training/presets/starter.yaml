# The first step of the shipped model's recipe, with --from an earlier starter.
# Smaller pictures give twice as many steps, and teach small instruments.
preset: live
model: {outputs: [mask, shaft, wrist, jaws, seam], detail: 12}
grow: true
bf16: true
simulation: 0.15
keep_best: false
stages:
  - {frames: 1, scale: 0.75, steps: 9000, learning_rate: 1.8e-3, encoder_rate: 0.5, frozen_early: true, weight_decay: 0.05, boundary: 4, jaws: 2}
augment:
  gentle: 0.15
  degrade: 0.45
  lamp: 0.25
  hollows: 0.2
  shadows: 0.2
  thread: 0.1
  rim: 0.2
  field_stop: 0.1
  console_text: 0.12
  close_up: 0.1
  polish: 0.2
  occlusion: 0.12
  transplant: 0.35
  foreign_joints: 0.5
