"""Wraps a few lines of Ascend C in a kernel.

An input `a` is the GM tensor `ga`, the UB tensor `ta` and the pointer `pa`. In a vector function
it is also the register `a`, and `all` is a full mask. The result is `gout`, `tout` or `out`, which
start as 7s; a vector function that never mentions `out` leaves it in the register `d`.
"""

import re
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from ascend_lang import emulator
from ascend_lang.hardware.dtypes import ELEMENT_TYPES

C_NAMES = {element.numpy: element.c_name for element in ELEMENT_TYPES.values()}
IEEE = "SetCtrlSpr<60, 60>(0); SetCtrlSpr<48, 48>(1); SetCtrlSpr<50, 50>(1);"
BF16 = np.dtype(ml_dtypes.bfloat16)
E4M3 = np.dtype(ml_dtypes.float8_e4m3fn)
E5M2 = np.dtype(ml_dtypes.float8_e5m2)
INF, NAN = np.inf, np.nan


def repeated(dtype, *values):
    """One register's worth, with the values over and over."""
    return np.resize(np.array(values, dtype), 256 // np.dtype(dtype).itemsize)


def leading(dtype, *values, rest=0):
    """One register's worth: the values, then `rest`."""
    lanes = np.full(256 // np.dtype(dtype).itemsize, rest, dtype)
    lanes[: len(values)] = values
    return lanes


def counting(dtype, count=None, start=0):
    return (np.arange(count or 256 // np.dtype(dtype).itemsize) + start).astype(dtype)


def f32(*values):
    return repeated(np.float32, *values)


def f16(*values):
    return repeated(np.float16, *values)


def s32(*values):
    return repeated(np.int32, *values)


def u32(*values):
    return repeated(np.uint32, *values)


def s64(*values):
    return repeated(np.int64, *values)


@dataclass
class Case:
    code: str
    expected: np.ndarray
    inputs: dict
    control: str
    is_vector: bool
    setup: str = ""  # more code, before `code` in a vector function

    def __repr__(self):
        return re.sub(r"\s+", " ", self.code).strip()[:70]

    @property
    def blocks(self):
        return 3 if self.is_vector else 1

    @property
    def source(self):
        arrays = {**self.inputs, "out": self.expected}
        types = {name: C_NAMES[array.dtype] for name, array in arrays.items()}
        pointers = {name: name if name == "out" else f"p{name}" for name in arrays}
        lines, address = ["InitSocState();", self.control], 0
        for name, array in arrays.items():
            type_, shift = types[name], f" + GetBlockIdx() * {array.size}" * (name == "out")
            lines += [
                f"LocalTensor<{type_}> t{name}(TPosition::VECCALC, {address}, {array.size});",
                f"GlobalTensor<{type_}> g{name}; g{name}.SetGlobalBuffer(gm_{name}{shift});",
                f"__ubuf__ {type_}* {pointers[name]} = (__ubuf__ {type_}*)t{name}.GetPhyAddr();",
                f"DataCopy(t{name}, g{name}, {array.size});",
            ]
            address += array.nbytes + 1024
        call = f"asc_vf_call<body>({', '.join(pointers.values())});"
        lines += ["PipeBarrier<PIPE_ALL>();", call if self.is_vector else self.code]
        if not re.search(r"\b(gout|gm_out)\b", self.code):
            lines += ["PipeBarrier<PIPE_ALL>();", f"DataCopy(gout, tout, {self.expected.size});"]
        parameters = ", ".join(f"__gm__ {types[name]}* gm_{name}" for name in arrays)
        return "\n".join(
            [
                '#include "kernel_operator.h"',
                "using namespace AscendC;",
                self._function(types, pointers) if self.is_vector else "",
                f'extern "C" __global__ __vector__ void test({parameters}) {{',
                *lines,
                "PipeBarrier<PIPE_ALL>();",
                "}",
            ]
        )

    def _function(self, types, pointers):
        parameters = ", ".join(f"__ubuf__ {types[name]}* {pointers[name]}" for name in types)
        lines = [
            f"__simd_vf__ inline void body({parameters}) {{",
            "using namespace AscendC::Reg;",
            f"MaskReg all = CreateMask<uint8_t>(), m, m2; RegTensor<{types['out']}> d, d2;",
            *(f"RegTensor<{types[x]}> {x}; LoadAlign({x}, p{x});" for x in self.inputs),
            self.setup,
            self.code,
        ]
        if not re.search(r"\bout\b", self.code):
            lines.append("StoreAlign(out, d, all);")
        return "\n".join([*lines, "}"])

    def run(self, mode="fast", **options):
        """The result of each block, as rows."""
        out = np.full((self.blocks, self.expected.size), 7, self.expected.dtype)
        inputs = [array.copy() for array in self.inputs.values()]
        program = emulator.load(self.source)
        program.launch("test", *inputs, out, blocks=self.blocks, mode=mode, **options)
        return out

    def check(self):
        for mode in ("reference", "fast"):
            for result in self.run(mode):
                assert_same(result, self.expected)


def vector(code, expected, control=IEEE, **inputs):
    return Case(code, expected, inputs, control, is_vector=True)


def scalar(code, expected, control=IEEE, **inputs):
    return Case(code, expected, inputs, control, is_vector=False)


def first(count, type_):
    """Code that makes `m` enable the first lanes."""
    return f"uint32_t n = {count}; m = UpdateMask<{type_}>(n);"


def assert_same(actual, expected):
    """Equal down to the sign of zero. Any NaN matches any other."""
    if expected.dtype.kind in "iub":
        np.testing.assert_array_equal(actual, expected)
        return
    actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    np.testing.assert_array_equal(actual, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))
