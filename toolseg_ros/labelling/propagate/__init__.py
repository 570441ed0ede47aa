"""Spreading a few masks or clicks through a recording, with SAM 2."""
