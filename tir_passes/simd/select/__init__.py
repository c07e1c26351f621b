"""Instruction selection: from the vector TIR of a SIMD region to ops on virtual registers.

`statements` and `expressions` walk the region. Each value is a `Vector`, a `WideVector` of 64-bit
integers or a `LaneMask`, whose operators emit ops through the `MachineBuilder`. What the
instruction table lacks for a type is built from what it has, here or by `numerics`.
"""
