"""C++'s rules for checked values: conversions, overloads, initialisation and operators."""
