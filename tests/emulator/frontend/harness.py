"""Wraps C++ statements in a kernel, and collects the numbers that they `put`."""

import numpy as np
import pytest

from ascend_lang import emulator

PUT = "#define put(...) (out[++out[0]] = (int64_t)(__VA_ARGS__))\n"


def kernel(body, declarations=""):
    """`one` is 1, but not a constant, so that an expression can be kept for run time."""
    return (
        f'#include "kernel_operator.h"\nusing namespace AscendC;\n{PUT}{declarations}\n'
        f"__global__ __vector__ void k(__gm__ int64_t* out, int one)\n{{\n{body}\n}}\n"
    )


def results(body, declarations="", defines=None, **options):
    return results_of(emulator.load(kernel(body, declarations), defines), **options)


def results_of(program, name="k", **options):
    out = np.zeros(1024, np.int64)
    program.launch(name, out, 1, **options)
    return out[1 : 1 + out[0]].tolist()


def refusal(source, defines=None):
    with pytest.raises(emulator.SourceError) as caught:
        emulator.load(source, defines)
    return caught.value
