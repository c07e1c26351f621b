"""What is known about a kernel's integers. Every pass asks `Facts`, which alone knows of overflow.

`affine` has the linear forms, `linearise` finds them, `atoms` bounds what is not linear, and
`inequalities` draws conclusions. `tabulate` evaluates an expression for many inputs at once.
"""
