"""Keeps scalar work out of the loops of a vector function, as the vendor's compiler demands.

`induction` rewrites carried integers in terms of counters, and `hoisting` moves invariants before
the loops. `splitting` moves each loop that still breaks a rule out into scalar code, and `handover`
passes registers between the functions that this leaves. What can be masked, or computed in vector
registers, is dealt with in `vectorise` and `select`.
"""
