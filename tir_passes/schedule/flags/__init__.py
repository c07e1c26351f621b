"""Flags and barriers between the pipes of one core."""
