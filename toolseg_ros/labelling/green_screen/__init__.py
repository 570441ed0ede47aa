"""Labelling a run over tissue from its repeat over a green screen."""
