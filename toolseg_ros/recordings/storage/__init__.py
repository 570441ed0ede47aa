"""The file formats that hold a bag's messages, read without ever writing to them."""
