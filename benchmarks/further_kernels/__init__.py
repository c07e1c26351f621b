"""More plain kernels against an expert's count of instructions.

    python -m benchmarks.further_kernels [WORD ...]    only the kernels whose names hold a word

Each count was fixed before its kernel was first compiled. All but the one from TileKernels are
model-derived on paper. Per 64 elements, to read 16-bit floats as float32 counts as 1.5
instructions, and to write them as 2.
"""

from benchmarks.further_kernels import first_set, second_set

CASES = first_set.CASES + second_set.CASES
