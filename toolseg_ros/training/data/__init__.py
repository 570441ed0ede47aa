"""What training reads: recordings split in two, cached at the network's size, cut into clips."""
