"""The dVRK's kinematics, and the camera that sees its arms."""
