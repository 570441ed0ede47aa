"""The one way from camera and joint messages to model input, live or recorded."""
