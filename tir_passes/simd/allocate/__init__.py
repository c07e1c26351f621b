"""The machine form of a SIMD function, and register allocation on it.

`program` defines the form. `pressure` fits it to the register files, `colouring` gives virtual
registers their variables, and `rendering` turns the result back into TIR.
"""
