"""Translates the typed tree into Python functions, once for each program."""
