# Adapts a trained model to a rig: the default with --from. The model keeps its own architecture.
# It learns from the labels, then also from its own masks of the other frames, then on clips.
preset: live
bf16: true
simulation: 0.1
stages:
  - {frames: 1, steps: 400, share: 0.55, learning_rate: 5.0e-4, encoder_rate: 0.3, frozen_early: true, frozen_norms: true, boundary: 4, jaws: 2}
  - {frames: 1, steps: 250, share: 0.4, learning_rate: 3.0e-4, encoder_rate: 0.3, frozen_early: true, frozen_norms: true, boundary: 4, jaws: 2, self_labels: 0.5}
  - {frames: 10, steps: 20, share: 0.05, batch_size: 4, learning_rate: 3.0e-5, encoder_rate: 0, frozen_norms: true, boundary: 4, jaws: 2}
augment:
  geometry: 0  # Where a rig's instruments and dark corners lie is worth learning.
  transplant: 0.3
  gentle: 0.85
