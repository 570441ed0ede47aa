"""What `toolseg doctor` checks."""
