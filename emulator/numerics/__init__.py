"""Number formats and their rounding, on numpy arrays. Operators and calls both use it."""
