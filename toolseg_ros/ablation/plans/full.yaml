# For a GPU: each network at its preset's own size. The simulation has the paper's 8 + 4 videos.
steps: 8000
simulation: {size: [640, 512], training: 8, scored: 4, frames: 300}
families:
  paper: {preset: paper}
  ternaus: {preset: ternaus}
  live: {preset: live}
