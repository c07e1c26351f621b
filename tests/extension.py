"""Adds a made-up instruction and a maths function, each by its declaration alone, and runs them.

The tables are read once, when the language is imported, so this needs a process of its own.
"""

import importlib

import numpy as np

import ascend_lang as al
from ascend_lang.emulator.ops import costs
from ascend_lang.emulator.ops.register import arithmetic, entries
from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import F32
from ascend_lang.tir_passes.numerics.terms import float_function

isa.INSTRUCTIONS.append(
    isa.VectorInstruction("Mean", isa.BINARY, frozenset([F32]), "vmean", "`(src0 + src1) / 2`.")
)
arithmetic.table.lanewise(
    "Mean", entries.BINARY, "The mean.", lambda a, b: (a + b) / 2, (F32,), costs.ADD
)


@float_function
def excess(x, y):
    """`x * x - y`."""
    return x * x - y


T = importlib.import_module("ascend_lang.language")


@T.prim_func
def main(X: T.Tensor((2, 64)), Y: T.Tensor((4, 64))):
    with T.Kernel(1):
        x, y = T.alloc_shared((2, 64), "float32"), T.alloc_shared((4, 64), "float32")
        T.copy(X, x)
        with T.SimdVF():
            T.simd.vsts(y[0, 0], T.simd.vmean(T.simd.vld(x[0, 0]), src1=T.simd.vld(x[1, 0])))
            for j in T.Parallel(64):
                y[1, j] = T.excess(x[0, j], x[1, j])
        with T.SimtVF(64):
            for j in T.Parallel(64):
                y[2, j] = T.excess(x[0, j], x[1, j])
        for j in range(64):
            y[3, j] = T.excess(x[0, j], x[1, j])
        T.copy(y, Y)


a, b = x = al.testing.random((2, 64), whole=True)
kernel = al.compile(main, out_idx=1)
np.testing.assert_array_equal(kernel(x), [(a + b) / 2, *[a * a - b] * 3])
assert kernel.profile(x).instructions["Mean"] == 1
assert "vmean" in T.simd.__all__ and "excess" in T.__all__
