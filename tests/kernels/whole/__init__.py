"""Seeded random whole kernels, checked against their meaning as plain Python.

python -m tests.kernels.whole 0 999         # one line for each seed that fails
python -m tests.kernels.whole 17 --shrink   # a small kernel that fails as seed 17 does
"""
