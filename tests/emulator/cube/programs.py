"""Ascend C for the cube, written for the tests, and numpy's view of its layouts."""

import ml_dtypes
import numpy as np

from tests.emulator.running import PRELUDE, flag

C_NAMES = {
    np.float16: "half",
    ml_dtypes.bfloat16: "bfloat16_t",
    np.float32: "float",
    np.int8: "int8_t",
    np.uint8: "uint8_t",
    np.int32: "int32_t",
    np.uint64: "uint64_t",
    ml_dtypes.float8_e4m3fn: "fp8_e4m3fn_t",
    ml_dtypes.float8_e5m2: "fp8_e5m2_t",
}


def small(shape, dtype=np.float16, seed=0):
    """Integers that every type holds, and whose sums are exact."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def exact(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def up(size, unit):
    return size + -size % unit


def nz(matrix, width):
    """The elements in the order of strips of `width` columns."""
    return matrix.reshape(len(matrix), -1, width).swapaxes(0, 1).ravel()


def kernel(tensors, body, kind="__cube__", functions=""):
    """`tensors` gives each `GlobalTensor` its type, by name. A capital name is its pointer."""
    types = {name: C_NAMES.get(dtype, dtype) for name, dtype in tensors.items()}
    parameters = ", ".join(f"__gm__ {type_}* {name.upper()}" for name, type_ in types.items())
    handles = "\n".join(
        f"GlobalTensor<{type_}> {name}; {name}.SetGlobalBuffer({name.upper()});"
        for name, type_ in types.items()
    )
    return (
        f"{PRELUDE}{functions}\n__global__ {kind} void k({parameters})\n"
        f"{{\nInitSocState();\n{handles}\n{body}\nPipeBarrier<PIPE_ALL>();\n}}\n"
    )


def multiply(m, k, n, dtype=np.float16, a_is_transposed=False, b_is_transposed=False):
    """Code that leaves `a` times `b` in `c0`, ready for the fixpipe."""
    type_, per_block = C_NAMES[dtype], 32 // np.dtype(dtype).itemsize
    unit = max(16, per_block)
    lines = []
    # The cube wants K along the rows of both operands, so a plain B is the one to transpose.
    for name, side, turns, address in (
        ("a", m, a_is_transposed, 0),
        ("b", n, not b_is_transposed, 1 << 17),
    ):
        rows, columns = (k, side) if turns else (side, k)
        size, down = up(k, unit) * up(side, unit), up(rows, unit if turns else 16) // 16
        across, stride = up(columns, unit if turns else per_block) // per_block, up(side, 16) // 16
        position = name.upper()
        lines += [
            f"LocalTensor<{type_}> {name}1(TPosition::{position}1, {address}, {size});",
            f"LocalTensor<{type_}> {name}0(TPosition::{position}2, 0, {size});",
            f"DataCopy({name}1, {name}, Nd2NzParams{{1, {rows}, {columns}, 0, {columns}, "
            f"{16 * down}, 1, 0}});",
            flag("MTE2_MTE1", int(name == "b")),
            f"LoadData({name}0, {name}1, LoadData2DParamsV2{{0, 0, {down}, {across}, "
            f"{down}, {stride}, {int(turns)}, 0}});",
        ]
    accumulator = "int32_t" if dtype is np.int8 else "float"
    lines += [
        f"LocalTensor<{accumulator}> c0(TPosition::CO1, 0, {up(m, 16) * up(n, 16)});",
        f"MmadParams sizes({m}, {n}, {k}, 0, false, true); sizes.disableGemv = true;",
        flag("MTE1_M"),
        "Mmad(c0, a0, b0, sizes);",
        flag("M_FIX"),
    ]
    return "\n".join(lines)


def matmul(m, k, n, dtype=np.float16, **transposes):
    """c = a @ b, in one product."""
    result = np.int32 if dtype is np.int8 else np.float32
    out = f"Fixpipe(c, c0, FixpipeParamsArch3510<>({n}, {m}, {up(m, 16)}, {n}));"
    return kernel(
        {"a": dtype, "b": dtype, "c": result}, f"{multiply(m, k, n, dtype, **transposes)}\n{out}"
    )


def operands(m, k, n, dtype=np.float16):
    result = np.int32 if dtype is np.int8 else np.float32
    return small((m, k), dtype, 1), small((k, n), dtype, 2), np.zeros((m, n), result)


# Each block multiplies 32 rows of X, which its vector cores bring to L1, by W. They then double
# their halves of the result. Both hand-offs are used twice.
MIXED = kernel(
    {"x": np.float16, "w": np.float16, "y": np.float32},
    f"""
LocalTensor<half> staged(TPosition::VECCALC, 0, 256);
LocalTensor<float> part(TPosition::VECCALC, 1024, 16 * 32);
LocalTensor<half> x1(TPosition::A1, 0, 512), w1(TPosition::B1, 1024, 512);
LocalTensor<half> x0(TPosition::A2, 0, 512), w0(TPosition::B2, 0, 512);
LocalTensor<float> y0(TPosition::CO1, 0, 1024);
if ASCEND_IS_AIC {{
    DataCopy(w1, w, Nd2NzParams{{1, 16, 32, 0, 32, 16, 1, 0}});
    {flag("MTE2_MTE1")}
    LoadData(w0, w1, LoadData2DParamsV2{{0, 0, 1, 2, 1, 2, true, 0}});
    for (int trip = 0; trip < 2; ++trip) {{
        CrossCoreWaitFlag<2, PIPE_MTE1>(0);
        LoadData(x0, x1, LoadData2DParamsV2{{0, 0, 2, 1, 2, 2, false, 0}});
        if (trip == 0) CrossCoreSetFlag<2, PIPE_MTE1>(1);
        {flag("MTE1_M")}
        Mmad(y0, x0, w0, MmadParams{{32, 32, 16, 0, false, true}});
        {flag("M_FIX")}
        {flag("M_MTE1")}
        if (trip == 1) {{ CrossCoreWaitFlag<4, PIPE_FIX>(3); CrossCoreWaitFlag<4, PIPE_FIX>(19); }}
        FixpipeParamsArch3510<> halves(32, 32, 32, 32);
        halves.dualDstCtl = 1;
        Fixpipe<float, float, TO_UB>(part, y0, halves);
        CrossCoreSetFlag<4, PIPE_FIX>(2); CrossCoreSetFlag<4, PIPE_FIX>(18);
        {flag("FIX_M")}
    }}
}}
if ASCEND_IS_AIV {{
    const int first = GetBlockIdx() / GetTaskRatio() * 64 + GetSubBlockIdx() * 16;
    for (int trip = 0; trip < 2; ++trip) {{
        DataCopy(staged, x[(first + 32 * trip) * 16], 256);
        {flag("MTE2_MTE3")}
        if (trip == 1) CrossCoreWaitFlag<2, PIPE_MTE3>(1);
        DataCopy(x1[GetSubBlockIdx() * 256], staged, 256);
        CrossCoreSetFlag<2, PIPE_MTE3>(0);
        {flag("MTE3_MTE2")}
    }}
    for (int trip = 0; trip < 2; ++trip) {{
        CrossCoreWaitFlag<4, PIPE_V>(2);
        Muls(part, part, 2.0f, 512);
        {flag("V_MTE3")}
        DataCopy(y[(first + 32 * trip) * 32], part, 512);
        if (trip == 0) CrossCoreSetFlag<4, PIPE_MTE3>(3);
    }}
}}""",
    "__mix__(1, 2)",
    "constexpr FixpipeConfig TO_UB = {CO2Layout::ROW_MAJOR, true};",
)


def mixed_arguments(blocks):
    return operands(64 * blocks, 16, 32)
