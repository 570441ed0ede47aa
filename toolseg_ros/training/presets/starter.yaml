# The shipped model's recipe. It starts from the starter of release 0.3.0, with --from.
preset: live
model: {outputs: [mask, shaft, wrist, jaws, seam], detail: 12}
grow: true
bf16: true
simulation: 0.27
keep_best: false
stages:
  - {frames: 1, steps: 6000, learning_rate: 1.5e-3, encoder_rate: 0.4, frozen_early: true, weight_decay: 0.05, boundary: 4, jaws: 2}
augment:
  degrade: 0.5
  hollows: 0.25
  rim: 0.2
  field_stop: 0.08
  console_text: 0.1
  close_up: 0.08
  polish: 0.2
  occlusion: 0.08
  transplant: 0.35
  foreign_joints: 0.5
