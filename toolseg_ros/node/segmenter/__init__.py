"""The node `toolseg`. Follow a frame from `node.py` through `pipeline.py` to `publishers.py`."""
