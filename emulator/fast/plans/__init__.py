"""Traces a SIMD function without its data, and runs the trace as a few large numpy calls."""
