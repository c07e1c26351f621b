"""Runs Ascend C in both modes, and requires them to agree."""

import numpy as np
import pytest

from ascend_lang import emulator

PRELUDE = '#include "kernel_operator.h"\nusing namespace AscendC;\n'


def kernel(parameters, body, functions=""):
    """A file whose entry point is `k`."""
    head = f'extern "C" __global__ __vector__ void k({parameters})'
    return (
        f"{PRELUDE}{functions}\n{head}\n{{\nInitSocState();\n{body}\nPipeBarrier<PIPE_ALL>();\n}}\n"
    )


def store(pointer, value, type_="int32_t"):
    """A store past the cache, which cores need for elements that share a cache line."""
    return f"WriteGmByPassDCache<{type_}>({pointer}, {value});"


def flag(event, number=0):
    return f"SetFlag<HardEvent::{event}>({number}); WaitFlag<HardEvent::{event}>({number});"


def edited(source, *changes):
    """The source with each old text, which must be there, replaced by the new text after it."""
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in source
        source = source.replace(old, new)
    return source


def line_of(source, text):
    return next(n for n, line in enumerate(source.splitlines(), 1) if text in line)


def _copies(arguments):
    return [a.copy() if isinstance(a, np.ndarray) else a for a in arguments]


def _bits(arguments):
    return [a.tobytes() for a in arguments if isinstance(a, np.ndarray)]


def run(source, *arguments, **options):
    """Write the results into the arguments, and return the fast mode's profile."""
    program, twins = emulator.load(source), _copies(arguments)
    fast = program.profile("k", *arguments, **options)
    reference = program.profile("k", *twins, mode="reference", **options)
    assert _bits(arguments) == _bits(twins)
    assert fast.instructions == reference.instructions
    return fast


def fault_of(source, *arguments, **options):
    program, before, faults = emulator.load(source), _bits(arguments), []
    for mode in ("fast", "reference"):
        with pytest.raises(emulator.Fault) as caught:
            program.launch("k", *arguments, mode=mode, **options)
        assert _bits(arguments) == before
        faults.append(caught.value)
    assert str(faults[0]) == str(faults[1])
    return faults[0]


# Y = X + 1, in double-buffered tiles of 100 floats.
TILES = kernel(
    "__gm__ float* X, __gm__ float* Y, int32_t tiles",
    """
GlobalTensor<float> gx, gy;
gx.SetGlobalBuffer(X);
gy.SetGlobalBuffer(Y);
SetFlag<HardEvent::V_MTE2>(0); SetFlag<HardEvent::V_MTE2>(1);
SetFlag<HardEvent::MTE3_V>(0); SetFlag<HardEvent::MTE3_V>(1);
for (int32_t t = 0; t < tiles; ++t) {
    LocalTensor<float> x(TPosition::VECCALC, t % 2 * 416, 100);
    LocalTensor<float> y(TPosition::VECCALC, 1024 + t % 2 * 416, 100);
    int32_t first = (t * GetBlockNum() + GetBlockIdx()) * 100;
    WaitFlag<HardEvent::V_MTE2>(t % 2);
    // add.py:7 | T.copy(X[first], x)
    DataCopyPad(x, gx[first], DataCopyExtParams{1, 400, 0, 0, 0}, DataCopyPadExtParams<float>{});
    SetFlag<HardEvent::MTE2_V>(t % 2); WaitFlag<HardEvent::MTE2_V>(t % 2);
    WaitFlag<HardEvent::MTE3_V>(t % 2);
    asc_vf_call<add>((__ubuf__ float*)x.GetPhyAddr(), (__ubuf__ float*)y.GetPhyAddr());
    SetFlag<HardEvent::V_MTE2>(t % 2);
    SetFlag<HardEvent::V_MTE3>(t % 2); WaitFlag<HardEvent::V_MTE3>(t % 2);
    // add.py:10 | T.copy(y, Y[first])
    DataCopyPad(gy[first], y, DataCopyExtParams{1, 400, 0, 0, 0});
    SetFlag<HardEvent::MTE3_V>(t % 2);
}
WaitFlag<HardEvent::V_MTE2>(0); WaitFlag<HardEvent::V_MTE2>(1);
WaitFlag<HardEvent::MTE3_V>(0); WaitFlag<HardEvent::MTE3_V>(1);
""",
    """
__simd_vf__ inline void add(__ubuf__ float* x, __ubuf__ float* y)
{
    Reg::RegTensor<float> a, b;
    uint32_t count = 100;
    for (uint16_t j = 0; j < 2; ++j) {
        Reg::MaskReg mask = Reg::UpdateMask<float>(count);
        // add.py:9 | y[j] = x[j] + 1
        Reg::LoadAlign(a, x + j * 64);
        Reg::Adds(b, a, 1.0f, mask);
        Reg::StoreAlign(y + j * 64, b, mask);
    }
}
""",
)


def tile_arguments(tiles, blocks):
    x = np.arange(tiles * blocks * 100, dtype=np.float32)
    return x, np.zeros_like(x), tiles


def around_vector_code(code, count=256, parameters="", arguments=""):
    """Each core loads `count` floats of X into `x`, runs the code, and stores `y` to its part of Y.

    `y` starts as a copy of `x`, and `spare` is never written.
    """
    pointers = ", ".join(f"(__ubuf__ float*){name}.GetPhyAddr()" for name in ("x", "y", "spare"))
    return kernel(
        "__gm__ float* X, __gm__ float* Y",
        f"""
GlobalTensor<float> gx, gy;
gx.SetGlobalBuffer(X + GetBlockIdx() * {count});
gy.SetGlobalBuffer(Y + GetBlockIdx() * {count});
LocalTensor<float> x(TPosition::VECCALC, 0, {count});
LocalTensor<float> y(TPosition::VECCALC, {4 * count}, {count});
LocalTensor<float> spare(TPosition::VECCALC, {8 * count}, {count});
DataCopy(x, gx, {count});
DataCopy(y, gx, {count});
{flag("MTE2_V")}
asc_vf_call<f>({pointers}{arguments});
{flag("V_MTE3")}
DataCopy(gy, y, {count});
""",
        f"""
using namespace AscendC::Reg;
__simd_vf__ inline void f(__ubuf__ float* x, __ubuf__ float* y, __ubuf__ float* spare{parameters})
{{
RegTensor<float> a, b, c;
MaskReg all = CreateMask<float>(), half = CreateMask<float, MaskPattern::H>(), m;
{code}
}}
""",
    )


def vector_arguments(blocks=3, count=256):
    x = np.arange(blocks * count, dtype=np.float32).reshape(blocks, count)
    return x, np.zeros_like(x)
