"""Procedural dVRK scenes with exact masks."""
