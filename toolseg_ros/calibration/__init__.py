"""Finding where the arms stand, from masks and joint values alone."""
