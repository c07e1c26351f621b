"""The older `Simt::` API, and the compiler's own names for the threads' calls."""

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.execution.simt.harness import mapped, run

USING = "using namespace AscendC;"
T = np.arange(64)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("out[Simt::GetThreadIdx()] = Simt::GetThreadNum<0>() + Simt::GetThreadNum<1>();", 65),
        ("out[t] = Simt::GetBlockNum() * Simt::GetWarpSize() + Simt::GetBlockIdx();", 32),
        ("s[t] = t; Simt::ThreadBarrier(); out[t] = s[63 - t];", 63 - T),
        ("s[t] = t; __syncthreads(); out[t] = s[63 - t];", 63 - T),
        ("Simt::AtomicAdd<int32_t>(out, 1); Simt::AtomicMax(out + 1, t);", [64, 63, *[0] * 62]),
        ("out[t] = Simt::WarpShflXorSync(t, 1) + __shfl(t, 0);", (T ^ 1) + T // 32 * 32),
        ("out[t] = Simt::WarpReduceMaxSync(t);", T | 31),
        (
            "out[t] = Simt::Max(t, 7) + Simt::Popc(uint32_t(t));",
            np.maximum(T, 7) + np.bitwise_count(T),
        ),
        ("out[t] = Simt::UintDiv<uint32_t>(t, 613566757, 3);", T // 7),
        ("out[t] = Simt::UintDiv<uint64_t>(t, 0x2492492492492493, 3);", T // 7),
        ("out[t] = Simt::Cast<int32_t, float, RoundMode::CAST_CEIL>(t * 0.25f);", -(-T // 4)),
        ("out[t] = abs(-t) + sqrt(float(t * t));", 2 * T),
        ("float a, b; sincosf(0.0f, &a, &b); out[t] = a + 2 * b;", 2),
    ],
)
def test_calls(body, expected):
    np.testing.assert_array_equal(run(body, helpers=USING), expected)


@pytest.mark.parametrize(
    ("name", "function"),
    [("Sin", np.sin), ("Log", np.log), ("Asinh", np.arcsinh), ("Atanh", np.arctanh)],
)
def test_maths(name, function):
    x = np.linspace(0.1, 0.9, 32, dtype=np.float32)
    np.testing.assert_allclose(mapped(f"AscendC::Simt::{name}(x)", "f4", x=x), function(x), 1e-5)


@pytest.mark.parametrize("call", ["Exp(half(1))", "J0(1.0f)", "Cast<int8_t, float>(1.0f)"])
def test_the_rest_is_not_emulated(call):
    with pytest.raises(emulator.SourceError, match="not emulated"):
        run(f"AscendC::Simt::{call};")
