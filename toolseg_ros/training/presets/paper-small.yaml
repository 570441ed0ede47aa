# The paper's method at a size that trains on two cores.
preset: paper
model:
  size: [128, 96]
  widths: [8, 16, 32, 64]
cpc: {image_term: 10, steps: 200, batch_size: 4}
stages:
  - {steps: 1000, batch_size: 2, learning_rate: 5.0e-3}
