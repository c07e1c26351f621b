"""Hand-written kernels, each with the description that a launch needs."""

from ascend_lang.device.entry import EntryParameter, EntryPoint
from ascend_lang.hardware.dtypes import F32, S16, S64

# Each block scales 8 floats, and adds two integers to them.
SCALE = EntryPoint(
    """#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __vector__ void scale(
    __gm__ float* X, int16_t small, float factor, __gm__ float* Y, int64_t large)
{
    GlobalTensor<float> x_gm, y_gm;
    x_gm.SetGlobalBuffer(X + GetBlockIdx() * 8);
    y_gm.SetGlobalBuffer(Y + GetBlockIdx() * 8);
    // model.py:7 | x = T.alloc_shared((8,), "float32")
    LocalTensor<float> x(TPosition::VECCALC, 64, 8);
    DataCopy(x, x_gm, 8);
    SetFlag<HardEvent::MTE2_S>(0);
    WaitFlag<HardEvent::MTE2_S>(0);
    // model.py:9 | x[i] = x[i] * factor + small + (large >> 32)
    for (int32_t i = 0; i < 8; ++i) {
        x.SetValue(i, x.GetValue(i) * factor + (float)(small + (int32_t)(large >> 32)));
    }
    SetFlag<HardEvent::S_MTE3>(0);
    WaitFlag<HardEvent::S_MTE3>(0);
    DataCopy(y_gm, x, 8);
    PipeBarrier<PIPE_ALL>();
}
""",
    "scale",
    (
        EntryParameter("X"),
        EntryParameter("small", S16),
        EntryParameter("factor", F32),
        EntryParameter("Y"),
        EntryParameter("large", S64),
    ),
    ub_bytes=96,
)
