"""The high-level API: our own element-wise calls, and a toolkit's source where one is given."""

import math

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.operators.folders import write
from tests.emulator.running import kernel, run


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


REFERENCES = {
    "Ceil(y, x, 200)": np.ceil,
    "ClampMax(y, x, spare, T(2), 200)": lambda x: np.minimum(x, 2),
    "ClampMin(y, x, T(2), 200)": lambda x: np.maximum(x, 2),
    "Cos(y, x, spare, 200)": np.cos,
    "Erf(y, x, 200)": np.vectorize(math.erf),
    "FasterGelu(y, x, 200)": lambda x: x * sigmoid(1.702 * x),
    "Floor(y, x)": np.floor,
    "Frac(y, x, spare)": lambda x: x - np.trunc(x),
    "Gelu<T, true, false>(y, x, 200)": lambda x: x * sigmoid(1.59576912 * (x + 0.044715 * x**3)),
    "Rint(y, x, 200)": np.rint,
    "Round(y, x, 200)": np.rint,
    "Sigmoid(y, x, 200)": sigmoid,
    "Sign(y, x, 200)": np.sign,
    "Silu(y, x, 200)": lambda x: x * sigmoid(x),
    "Sin(y, x, 200)": np.sin,
    "Swish(y, x, 200, T(0.5))": lambda x: x * sigmoid(0.5 * x),
    "Tanh(y, x, 200)": np.tanh,
    "Trunc(y, x, 200)": np.trunc,
}
VALUES = [0, 1e-6, -1e-3, 0.5, 1.5, 2.5, -2.5, 1000.25, -60000, *np.linspace(-7, 7, 191)]


def calling(call, c_type="float"):
    body = f"""using T = {c_type};
    GlobalTensor<T> g; g.SetGlobalBuffer(X);
    LocalTensor<T> x(TPosition::VECCALC, 0, 200), y(TPosition::VECCALC, 1024, 200);
    LocalTensor<uint8_t> spare(TPosition::VECCALC, 2048, 256);
    DataCopyExtParams all{{1, 200 * sizeof(T), 0, 0, 0}};
    DataCopyPad(x, g, all, DataCopyPadExtParams<T>{{false, 0, 0, 0}}); PipeBarrier<PIPE_ALL>();
    {call};
    PipeBarrier<PIPE_ALL>(); DataCopyPad(g, y, all);"""
    return kernel(f"__gm__ {c_type}* X", body)


@pytest.mark.parametrize(
    ("call", "c_type", "dtype", "tolerance"),
    [
        pytest.param(call, "float", "float32", 5e-6, marks=[pytest.mark.sweep] * bool(n % 3))
        for n, call in enumerate(REFERENCES)
    ]
    + [("Tanh(y, x, 200)", "half", "float16", 1e-3)],
)
def test_our_own_definitions(call, c_type, dtype, tolerance):
    x = np.array(VALUES, dtype)
    with np.errstate(over="ignore"):
        expected = REFERENCES[call](x.astype("float64"))
    run(calling(call, c_type), x)
    np.testing.assert_allclose(x, expected, rtol=tolerance, atol=1e-7)


def test_another_call_names_the_missing_folder():
    with pytest.raises(emulator.SourceError, match=r"not emulated: `Lgamma`.*asc-devkit.*-I"):
        emulator.load(calling("Lgamma(y, x, spare, 200)"))


TOOLKIT = {
    "include/kernel_operator.h": "#error the emulator supplies this one",
    "include/basic_api/kernel_tensor.h": "#error and this one",
    "include/adv_api/math/unused.h": "#error nothing uses it\n__aicore__ inline void Unused() {}",
    "include/adv_api/math/tanh_tilingdata.h": """namespace optiling {
BEGIN_TILING_DATA_DEF(TanhTiling)
TILING_DATA_FIELD_DEF(uint32_t, count);
END_TILING_DATA_DEF;
}""",
    "include/adv_api/math/tanh.h": """#include "../../basic_api/kernel_tensor.h"
#include "../../../impl/adv_api/detail/math/tanh_impl.h"
namespace AscendC {
template <typename T>
__aicore__ inline __inout_pipe__(V) void Tanh(
    const LocalTensor<T>& y, const LocalTensor<T>& x, TanhTiling tiling)
{
    CheckTensorPosition(y, "y", "VECCALC");
    TanhImpl(y, x, tiling.count);
}
}""",
    "impl/basic_api/utils/kernel_utils_constants.h": """namespace AscendC {
const int32_t SIXTY = 60;
struct Offsets {
    static constexpr int SOME = SIXTY + B32_BYTE_SIZE;
};
}""",
    "impl/adv_api/detail/math/tanh_impl.h": """namespace AscendC {
template <typename T>
__aicore__ inline void TanhImpl(const LocalTensor<T>& y, const LocalTensor<T>& x, int n)
{
    Adds(y, x, typename LocalTensor<T>::PrimType(Offsets::SOME), n);
}
}""",
}


@pytest.mark.parametrize(
    ("home", "given"), [("", ""), ("", "include"), ("", "impl"), ("x86_64-linux/asc", "")]
)
def test_a_toolkit_is_read_on_demand(tmp_path, home, given):
    write(tmp_path / home, TOOLKIT)
    x = np.arange(200, dtype="float32")
    program = emulator.load(calling("Tanh(y, x, TanhTiling{200})"), include=[tmp_path / given])
    program.launch("k", x)
    assert (x == np.arange(64, 264)).all()
