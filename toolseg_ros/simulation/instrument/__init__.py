"""How an instrument is drawn."""
