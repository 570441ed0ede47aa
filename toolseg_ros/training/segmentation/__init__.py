"""Supervised training: its batches, its loss and its phases."""
