"""The plain executor: runs a kernel one core and one instruction at a time, with every check.

This is reference mode, and the oracle for `fast/`, which it knows nothing of.
"""
