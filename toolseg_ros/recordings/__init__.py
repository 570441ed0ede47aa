"""Bags, videos and image folders behind one interface."""
