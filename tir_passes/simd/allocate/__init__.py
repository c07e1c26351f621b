"""The machine form of a SIMD function, and register allocation on it.

`program` defines the form, and `allocation` runs the steps. `pressure` and `spilling` fit it to the
register files, `colouring` gives virtual registers their variables, and `rendering` turns the
result back into TIR.
"""
