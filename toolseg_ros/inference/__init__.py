"""The Segmenter and the back ends that run its network."""
