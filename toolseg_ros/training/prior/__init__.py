"""Training the prior branch, on simulation."""
