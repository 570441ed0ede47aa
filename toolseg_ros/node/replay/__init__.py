"""Playing a recording into the node, and scoring its masks."""
