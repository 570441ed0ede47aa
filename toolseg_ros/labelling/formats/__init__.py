"""The files that labelling tools read and write."""
