"""Fusion of loops, and keeping their values in registers."""
