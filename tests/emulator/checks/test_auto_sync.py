"""The flags that the vendor's compiler adds around a tensor's scalar accesses."""

import numpy as np
import pytest

from tests.emulator.running import fault_of, flag, kernel, run

TWICE = """__simd_vf__ inline void twice(__ubuf__ float* p) {
    Reg::RegTensor<float> r; Reg::MaskReg m = Reg::CreateMask<float>();
    Reg::LoadAlign(r, p); Reg::Add(r, r, r, m); Reg::StoreAlign(p, r, m); }"""
STORE = flag("V_MTE3") + "DataCopy(gy, x, 64);"
X = np.arange(1, 65, dtype=np.float32)


def program(body):
    buffers = """GlobalTensor<float> gx, gy;
        gx.SetGlobalBuffer(X); gy.SetGlobalBuffer(Y + GetBlockIdx() * 64);
        LocalTensor<float> x(TPosition::VECCALC, 0, 64), z(TPosition::VECCALC, 256, 64);
        DataCopy(x, gx, 64);\n"""
    return kernel("__gm__ float* X, __gm__ float* Y", buffers + body, TWICE)


ORDERED = {
    "MTE2 to S": ("Adds(x, x, x.GetValue(2), 64);" + STORE, X + 3),
    "S to MTE3": ("x(0) += 8.0f; DataCopy(gy, x, 64);", [9, *X[1:]]),
    "S to V, and V to S": (
        "x.SetValue(0, 5.0f); Muls(x, x, 2.0f, 64); Duplicate(x, x(0) + x(1), 64);" + STORE,
        14,
    ),
    "a SIMD function": (
        "x(0) = 7.0f; asc_vf_call<twice>((__ubuf__ float*)x.GetPhyAddr());"
        "Duplicate(x, x(0), 64);" + STORE,
        14,
    ),
    "S to MTE2": (
        "z(0) = x(1); DataCopy(z, gx, 64); z(1) = z(0); DataCopy(gy, z, 64);",
        [1, 1, *X[2:]],
    ),
    "MTE3 to S": (flag("MTE2_MTE3") + "DataCopy(gy, x, 64); x.SetValue(0, 0.0f);", X),
    "in GM": (
        flag("MTE2_MTE3") + "DataCopy(gy, x, 64); Duplicate(x, gy.GetValue(4), 64);" + STORE,
        5,
    ),
    "a long loop": (
        "for (int i = 0; i < 40; ++i) { Adds(z, x, x(1), 64); x(0) = z(0); } DataCopy(gy, x, 64);",
        [81, *X[1:]],
    ),
}


@pytest.mark.parametrize("name", ORDERED)
def test_what_the_compiler_orders(name):
    body, expected = ORDERED[name]
    y = np.zeros((3, 64), np.float32)
    run(program(body), X, y, blocks=3)
    np.testing.assert_array_equal(y, np.broadcast_to(expected, y.shape))
    fault = fault_of(program("ASCEND_LANG_NO_AUTO_SYNC();" + body), X, y, blocks=3)
    assert fault.code == "race"


@pytest.mark.parametrize(
    "body",
    [
        "z(0) = 1.0f; Adds(x, x, z(0), 64);",
        "x(0) = 1.0f; Adds(x, x, 1.0f, 64); DataCopy(gy, x, 64);",
        "x(0) = 1.0f; asc_copy_ub2gm(Y, (__ubuf__ float*)x.GetPhyAddr(), 256);",
        flag("MTE2_MTE3") + "DataCopy(gy, x, 64); gy.SetValue(0, 1.0f);",
    ],
    ids=["another tensor", "two other pipes", "a copy from a pointer", "SetValue in GM"],
)
def test_what_it_leaves_unordered(body):
    assert fault_of(program(body), X, np.zeros(64, np.float32)).code == "race"


def test_its_flags_take_as_long_as_written_ones():
    use, y = "Adds(x, x, x.GetValue(2), 64);" + STORE, np.zeros(64, np.float32)
    automatic, written = (run(program(body), X, y) for body in (use, flag("MTE2_S") + use))
    assert automatic.time_us == pytest.approx(written.time_us, rel=0.005)
