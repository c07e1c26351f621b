"""Runs a typed tree: cores, memories, and the two ways of running a vector function."""
