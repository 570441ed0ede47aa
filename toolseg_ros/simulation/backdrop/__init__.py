"""What lies behind the instruments."""
