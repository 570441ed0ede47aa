"""Physically based renders of the dVRK's CAD meshes, as labelled pictures to train on."""
