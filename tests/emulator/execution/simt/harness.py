"""Runs the body of a SIMT function that is written for a test."""

import numpy as np
import pytest

from ascend_lang import emulator
from ascend_lang.hardware.dtypes import ELEMENT_TYPES

SHARED = 2048


def source(body, arrays, threads, helpers=""):
    """The body sees `t`, its index; the arrays, in GM; and `s` and `flags`, int32 arrays in UB."""
    pointers = [f"__gm__ {ELEMENT_TYPES[a.dtype.name].c_name}* {n}" for n, a in arrays.items()]
    shared = ["__ubuf__ int32_t* s", "__ubuf__ int32_t* flags"]
    return f"""
#include "kernel_operator.h"
#include "simt_api/asc_simt.h"
{helpers}
__simt_vf__ __launch_bounds__(2048) inline void work({", ".join(shared + pointers)})
{{
    const int t = threadIdx.x;
{body}
}}
__simt_vf__ inline void lower(__ubuf__ int32_t* flags) {{ flags[threadIdx.x] = 0; }}
extern "C" __global__ __vector__ void kernel({", ".join(pointers)})
{{
    AscendC::InitSocState();
    AscendC::SetCtrlSpr<60, 60>(0);
    __ubuf__ int32_t s[{SHARED}];
    __ubuf__ int32_t flags[32];
    asc_vf_call<lower>(dim3(32), flags);
    asc_vf_call<work>({", ".join([f"dim3({threads})", "s", "flags", *arrays])});
}}
"""


def run(body, threads=64, helpers="", arrays=None, **options):
    """Returns the array `out`, which by default has an int32 for each thread."""
    arrays = {"out": np.zeros(threads, "int32")} if arrays is None else arrays
    program = emulator.load(source(body, arrays, threads, helpers))
    program.launch("kernel", *arrays.values(), **options)
    return arrays["out"]


def fault(body, code, **options):
    with pytest.raises(emulator.Fault) as caught:
        run(body, **options)
    assert caught.value.code == code, caught.value
    return caught.value


def mapped(expression, out_type, **inputs):
    """One thread for each element of the inputs, which the expression knows by their names."""
    count = len(next(iter(inputs.values())))
    arrays = {f"{name}s": array for name, array in inputs.items()}
    loads = "".join(f"auto {name} = {name}s[t];\n" for name in inputs)
    arrays["out"] = np.zeros(count, out_type)
    return run(f"{loads}out[t] = {expression};", count, arrays=arrays)
