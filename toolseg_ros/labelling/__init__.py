"""Choosing frames to label, exchanging labels with other tools, and making them by machine."""
