"""Which arm holds which instrument: from the joints' motion, or from a calibration."""
