"""Calls and launches, and the typed tree of each function that they reach."""
