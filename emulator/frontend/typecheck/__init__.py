"""C++'s rules for checked values: conversions, overloads, initialisation and operators.

These functions take a `Checker`, and add to the typed tree through it. None of them reads tokens.
"""
