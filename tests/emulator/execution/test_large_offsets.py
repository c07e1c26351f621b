"""Offsets into GM keep all their bits."""

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.running import fault_of, flag, kernel

SETUP = """GlobalTensor<int16_t> gx, gy; gx.SetGlobalBuffer(X); gy.SetGlobalBuffer(Y);
LocalTensor<int16_t> x(TPosition::VECCALC, 0, 32);"""
THREADS = """__simt_vf__ inline void f(__gm__ int16_t* X, __gm__ int16_t* Y, int64_t at)
{ Y[threadIdx.x] = X[at + threadIdx.x]; }"""
ROWS = "DataCopyExtParams{2, 32, at * 2 - 32, 0, 0}, DataCopyPadExtParams<int16_t>{}"
READS = {
    "pointer": "Y[0] = X[at];",
    "GetValue": "Y[0] = gx.GetValue(at);",
    "copy": f"DataCopy(x, gx[at], 16); {flag('MTE2_MTE3')} DataCopy(gy, x, 16);",
    "threads": "asc_vf_call<f>(dim3(16), X, Y, at);",
    "stride": f"DataCopyPad(x, gx, {ROWS}); {flag('MTE2_MTE3')} DataCopy(gy, x[16], 16);",
}


def reading(way):
    return kernel("__gm__ int16_t* X, __gm__ int16_t* Y, int64_t at", SETUP + READS[way], THREADS)


@pytest.mark.parametrize("way", READS)
def test_an_element_past_four_gibibytes(way):
    x, y = np.zeros(2**31 + 32, np.int16), np.zeros(16, np.int16)  # untouched pages take no memory
    x[-16:] = 7
    emulator.load(reading(way)).launch("k", x, y, 2**31 + 16)
    assert y[0] == 7


@pytest.mark.parametrize("way", ["pointer", "GetValue", "copy", "threads"])
@pytest.mark.parametrize("at", [2**31, 2**32, -(2**32), -(2**63)])
def test_a_huge_offset_does_not_wrap_back_inside(way, at):
    x = np.zeros(32, np.int16)
    assert fault_of(reading(way), x, x[:16].copy(), at).code == "out-of-bounds"
