"""Measurements beside peers, against the project's targets: `python -m benchmarks --help`."""
