"""Small kernels to time."""

import numpy as np

from ascend_lang import emulator

HEADER = '#include "kernel_operator.h"\nusing namespace AscendC;\n'


def profile_function(body):
    """`x` and `y` point to 64 KiB each, `a` to `d` are registers and `all` is a full mask."""
    source = f"""{HEADER}
    __simd_vf__ inline void work(__ubuf__ float* x, __ubuf__ float* y) {{
        using namespace AscendC::Reg;
        MaskReg all = CreateMask<float>();
        RegTensor<float> a, b, c, d;
        {body}
    }}
    __global__ __vector__ void k() {{
        InitSocState();
        LocalTensor<float> x(TPosition::VECCALC, 0, 16384), y(TPosition::VECCALC, 65536, 16384);
        asc_vf_call<work>((__ubuf__ float*)x.GetPhyAddr(), (__ubuf__ float*)y.GetPhyAddr());
    }}"""
    return emulator.load(source).profile("k", ignore=["uninitialized"])


def per_trip(body, before="", counter="uint16_t"):
    """The cycles that a trip of a loop takes, once the loop is in its stride."""
    loop = before + f"for ({counter} i = 0; i < {{}}; ++i) {{{{ {{}} }}}}"
    short, long = (profile_function(loop.format(n, body)).vector_cycles for n in (60, 120))
    return (long - short) / 60


STREAM = """
__global__ __vector__ void stream(__gm__ float* in, __gm__ float* out, int32_t tiles) {
    InitSocState();
    GlobalTensor<float> X, Y;
    X.SetGlobalBuffer(in + GetBlockIdx() * tiles * TILE);
    Y.SetGlobalBuffer(out + GetBlockIdx() * tiles * TILE);
    LocalTensor<float> x(TPosition::VECCALC, 0, STAGES * TILE);
    for (int32_t s = 0; s < STAGES; ++s) SetFlag<HardEvent::MTE3_MTE2>(s);
    for (int32_t t = 0; t < tiles; ++t) {
        int32_t s = t % STAGES;
        WaitFlag<HardEvent::MTE3_MTE2>(s);
        // stream.py:7 | T.copy(X[t], x)
        DataCopy(x[s * TILE], X[t * TILE], TILE);
        SetFlag<HardEvent::MTE2_V>(s);
        WaitFlag<HardEvent::MTE2_V>(s);
        for (int32_t n = 0; n < PASSES; ++n) Sqrt(x[s * TILE], x[s * TILE], TILE);
        SetFlag<HardEvent::V_MTE3>(s);
        WaitFlag<HardEvent::V_MTE3>(s);
        DataCopy(Y[t * TILE], x[s * TILE], TILE);
        SetFlag<HardEvent::MTE3_MTE2>(s);
    }
    for (int32_t s = 0; s < STAGES; ++s) WaitFlag<HardEvent::MTE3_MTE2>(s);
}
"""
TILE = 4096


def profile_stream(blocks=1, tiles=12, stages=3, passes=1, mode="fast"):
    """Each block copies tiles in, works on them and copies them out."""
    program = emulator.load(HEADER + STREAM, {"TILE": TILE, "STAGES": stages, "PASSES": passes})
    x = np.ones(blocks * tiles * TILE, np.float32)
    return program.profile("stream", x, np.zeros_like(x), tiles, blocks=blocks, mode=mode)
