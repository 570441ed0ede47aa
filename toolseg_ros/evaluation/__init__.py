"""Scores against labels, and reports of them."""
