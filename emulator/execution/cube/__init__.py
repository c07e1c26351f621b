"""Blocks that have a cube core: their cores, the memories that these share, and their flags."""
