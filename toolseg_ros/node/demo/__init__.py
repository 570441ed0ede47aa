"""What `scripts/demo` runs: a simulated recording in, an overlay video and a score out."""
