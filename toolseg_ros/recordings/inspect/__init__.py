"""What a recording or a live rig holds: rates, gaps, joints and the video delay."""
