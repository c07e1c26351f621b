"""Runs a SIMD vector function, an instruction at a time, and checks its accesses to the UB."""
