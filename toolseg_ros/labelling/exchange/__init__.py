"""Import and export, in the formats that labelling tools read and write."""
