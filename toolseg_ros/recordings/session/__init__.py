"""Sessions of the dvrk_data recorder: videos, a sidecar for each, and a bag of robot topics."""
