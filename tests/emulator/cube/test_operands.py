"""The ways into the cube: layouts, biases, scales, images, queues and the C API."""

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.emulator.cube.programs import exact, kernel, matmul, operands, small
from tests.emulator.running import edited, fault_of, flag, run

HALVES = {"a": np.float16, "b": np.float16, "c": np.float32}


def finish(m, k, n, call="Mmad"):
    """Code that multiplies `a0` by `b0` into `c`."""
    return f"""
    LocalTensor<float> c0(TPosition::CO1, 0, {m * n});
    {flag("MTE1_M")} {call}(c0, a0, b0, MmadParams({m}, {n}, {k}, 0, false, true)); {flag("M_FIX")}
    Fixpipe(c, c0, FixpipeParamsArch3510<>({n}, {m}, {m}, {n}));"""


def test_a_matrix_that_is_stored_by_columns_is_turned_on_its_way_to_l1():
    a, b, c = operands(20, 30, 16)
    source = edited(
        matmul(20, 30, 16), "a, Nd2NzParams{1, 20, 30, 0, 30", "a, Dn2NzParams{1, 20, 30, 0, 20"
    )
    run(source, a.T.copy(), b, c)
    np.testing.assert_array_equal(c, exact(a, b))


def test_a_single_row_lies_in_l0a_without_its_fractals():
    a, b, c = operands(1, 64, 16)
    source = edited(
        matmul(1, 64, 16),
        *("sizes.disableGemv = true;", ""),
        *("Nd2NzParams{1, 1, 64, 0, 64, 16, 1, 0}", "64"),
    )
    run(source, a, b, c)
    np.testing.assert_array_equal(c, exact(a, b))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_bias_starts_each_column(dtype):
    type_, blocks = ("float", 4) if dtype is np.float32 else ("half", 2)
    load = f"""
    LocalTensor<{type_}> v1(TPosition::C1, 1 << 18, 32);
    LocalTensor<float> v0(TPosition::C2, 128, 32);
    DataCopy(v1, v, 32); {flag("MTE2_MTE1")}
    DataCopy(v0, v1, DataCopyParams{{1, {blocks}, 0, 0}});
    """
    source = edited(
        matmul(16, 16, 32),
        *("* C)", f"* C, __gm__ {type_}* V)"),
        *(
            "MmadParams sizes",
            f"GlobalTensor<{type_}> v; v.SetGlobalBuffer(V);{load} MmadParams sizes",
        ),
        *("0, false, true)", "0, false, false)"),
        *("b0, sizes", "b0, v0, sizes"),
    )
    a, b, c = operands(16, 16, 32)
    bias = small(32, dtype)
    run(source, a, b, c, bias)
    np.testing.assert_array_equal(c, exact(a, b) + bias)
    fault = fault_of(edited(source, "DataCopy(v1, v, 32)", "DataCopy(v1, v, 16)"), a, b, c, bias)
    assert fault.code == "uninitialized" and "element 16 of `C`" in str(fault)


@pytest.mark.parametrize(
    ("mode", "kept"),
    [
        ("", 2**-11),
        ("SetHF32Mode(true);", 0),
        ("SetHF32Mode(true); SetHF32TransMode(true);", 2**-10),
    ],
)
def test_hf32_rounds_the_operands(mode, kept):
    a, c = np.full((16, 16), 1 + 2**-11, np.float32), np.zeros((16, 16), np.float32)
    source = edited(matmul(16, 16, 16, np.float32), "Mmad(", f"{mode} Mmad(")
    run(source, a, np.eye(16, dtype=np.float32), c)
    assert (c == 1 + kept).all()


@pytest.mark.parametrize(
    ("type_", "dtype", "per_byte"),
    [("fp8_e4m3fn_t", ml_dtypes.float8_e4m3fn, 1), ("fp4x2_e2m1_t", ml_dtypes.float4_e2m1fn, 2)],
)
def test_each_32_elements_of_a_row_have_a_scale(type_, dtype, per_byte):
    """GM holds the scales as L1 does: [16 rows, pair of scales along K, row, 2]."""
    side, k, size = 32, 128, 128 // per_byte
    code, arguments, values = "", [], []
    for seed, (name, position) in enumerate(["aA", "bB"]):
        code += f"""
        LocalTensor<uint8_t> {name}1(TPosition::{position}1, {seed << 16}, {side * size});
        LocalTensor<uint8_t> {name}s1(TPosition::{position}1, {(seed + 2) << 16}, 128);
        LocalTensor<{type_}> {name}0(TPosition::{position}2, 1024, {side * k});
        DataCopy({name}1, {name}, Nd2NzParams{{1, {side}, {size}, 0, {size}, {side}, 1, 0}});
        DataCopy({name}s1, {name}s, 128); {flag("MTE2_MTE1")}
        LoadData({name}0, {name}1.ReinterpretCast<{type_}>(),
            {name}s1.ReinterpretCast<fp8_e8m0_t>(),
            LoadData2DParamsV2{{0, 0, 2, {size // 32}, 2, 2, false, 0}},
            LoadData2DMxParams{{0, 0, 2, 2, 2, 2}});"""
        elements, exponents = (
            small((side, k), dtype, seed),
            small((side, 4), np.int8, seed + 2) // 2,
        )
        codes = elements.view(np.uint8)
        arguments.append(codes if per_byte == 1 else codes[:, ::2] | codes[:, 1::2] << 4)
        arguments.append(
            (exponents.view(np.uint8) + 127).reshape(2, 16, 2, 2).swapaxes(1, 2).copy()
        )
        values.append(elements.astype(np.float64) * np.exp2(exponents).repeat(32, 1))
    tensors = {**dict.fromkeys(["a", "as", "b", "bs"], np.uint8), "c": np.float32}
    source, c = (
        kernel(tensors, code + finish(side, k, side, "MmadMx")),
        np.zeros((32, 32), np.float32),
    )
    run(source, *arguments, c)
    np.testing.assert_array_equal(c, values[0] @ values[1].T)
    fault = fault_of(edited(source, "{0, 0, 2, 2, 2, 2}", "{0, 0, 2, 1, 2, 2}"), *arguments, c)
    assert fault.code == "uninitialized" and "L0" in str(fault)


def test_the_3d_load_makes_a_convolution_a_product():
    image, weights = small((8, 8, 16)), small((16, 3, 3, 16), seed=1)
    code = f"""
    LocalTensor<half> a1(TPosition::A1, 0, 1024), b1(TPosition::B1, 4096, 2304);
    LocalTensor<half> a0(TPosition::A2, 0, 2304), b0(TPosition::B2, 0, 2304);
    DataCopy(a1, a, 1024);
    DataCopy(b1, b, Nd2NzParams{{1, 16, 144, 0, 144, 16, 1, 0}}); {flag("MTE2_MTE1")}
    const uint8_t pads[] = {{1, 0, 0, 1}};
    LoadData(a0, a1, LoadData3DParamsV2<half>(pads, 8, 8, 16, 144, 16, 0, 0,
        2, 2, 3, 3, 1, 1, false, false, 3));
    LoadData(b0, b1, LoadData2DParams(0, 9, 1, 0, 0, false, 0));"""
    c = np.zeros((16, 16), np.float32)
    run(kernel(HALVES, code + finish(16, 144, 16)), image, weights, c)
    padded = np.pad(image, ((0, 1), (1, 0), (0, 0)), constant_values=3)
    windows = sliding_window_view(padded, (3, 3, 16))[::2, ::2].reshape(16, -1)
    np.testing.assert_array_equal(c, exact(windows, weights.reshape(16, -1).T))


def test_queues_at_the_cubes_positions_order_its_pipes():
    stages = "".join(
        f"""
        auto {x}1 = {x}In.AllocTensor<half>();
        DataCopy({x}1, {x}[256 * i], 256);
        {x}In.EnQue({x}1); {x}1 = {x}In.DeQue<half>();
        auto {x}0 = {x}Near.AllocTensor<half>();
        LoadData({x}0, {x}1, LoadData2DParams(0, 1, 1, 0, 0, {int(x == "b")}, 0));
        {x}In.FreeTensor({x}1); {x}Near.EnQue({x}0); {x}0 = {x}Near.DeQue<half>();"""
        for x in "ab"
    )
    code = f"""
    TPipe pipe;
    TQue<TPosition::A1, 1> aIn; TQue<TPosition::A2, 1> aNear;
    TQue<TPosition::B1, 1> bIn; TQue<TPosition::B2, 1> bNear;
    TQue<TPosition::CO1, 1> out;
    pipe.InitBuffer(aIn, 2, 512); pipe.InitBuffer(aNear, 1, 512);
    pipe.InitBuffer(bIn, 1, 512); pipe.InitBuffer(bNear, 2, 512);
    pipe.InitBuffer(out, 1, 1024);
    for (int i = 0; i < 3; ++i) {{
        {stages}
        auto c0 = out.AllocTensor<float>();
        Mmad(c0, a0, b0, MmadParams(16, 16, 16, 0, false, true));
        aNear.FreeTensor(a0); bNear.FreeTensor(b0);
        out.EnQue(c0); c0 = out.DeQue<float>();
        Fixpipe(c[256 * i], c0, FixpipeParamsV220(16, 16, 16, 16, false));
        out.FreeTensor(c0);
    }}"""
    a, b, c = small((3, 16, 16)), small((3, 16, 16), seed=1), np.zeros((3, 16, 16), np.float32)
    run(kernel(HALVES, code), a, b, c)
    np.testing.assert_array_equal(c, exact(a, b))


def test_the_c_api_with_bare_addresses_and_mutexes():
    """B has only 8 rows, over a fill of ones. Each vector core stores half of the columns."""
    code = """
    __cbuf__ half* l1 = (__cbuf__ half*)0;
    __ubuf__ float* near = (__ubuf__ float*)0;
    if ASC_IS_AIC {
        asc_lock(PIPE_MTE2, 0);
        asc_fill_l1(l1 + 256, half(1), {.repeat = 1, .blk_num = 32, .dst_gap = 0});
        asc_sync_pipe(PIPE_MTE2);
        asc_set_gm2l1_nz_para(1, 1, 16, 0);
        asc_copy_gm2l1_nd2nz(l1, A, 32, static_cast<asc_load_l2_cache_mode>(0), 16, 16, 0, 0);
        asc_copy_gm2l1_nd2nz(l1 + 256, B, 64, static_cast<asc_load_l2_cache_mode>(0), 8, 32, 0, 0);
        asc_unlock(PIPE_MTE2, 0); asc_lock(PIPE_MTE1, 0);
        asc_copy_l12l0a((__ca__ half*)0, l1, 0, 0, 1, 1, 1, 1);
        asc_copy_l12l0b_transpose((__cb__ half*)0, l1 + 256, 0, 0, 1, 2, 1, 2);
        asc_unlock(PIPE_MTE1, 0); asc_lock(PIPE_M, 0);
        asc_mmad((__cc__ float*)0, (__ca__ half*)0, (__cb__ half*)0,
            16, 16, 32, 3, true, false, true);
        asc_unlock(PIPE_M, 0);
        asc_set_l0c_copy_nz_para(1, 0, 0);
        asc_copy_l0c2ub(near, (__cc__ float*)0, 32, 16, 16, 16, 0,
            static_cast<asc_dual_dst_mode>(2),
            static_cast<asc_unit_flag_mode>(3), static_cast<asc_quant_mode>(0),
            static_cast<asc_relu_pre_mode>(0), 0, 1, 0, 0);
        asc_sync_intra_arrive(PIPE_FIX, 0); asc_sync_intra_arrive(PIPE_FIX, 16);
    }
    if ASC_IS_AIV {
        asc_sync_intra_wait(PIPE_MTE3, 0);
        asc_copy_ub2gm_align(C + 16 * asc_get_sub_block_id(), near, 16, 64,
            static_cast<asc_store_l2_cache_mode>(0), 128, 64);
    }"""
    a, b, c = operands(16, 16, 32)
    run(kernel(HALVES, code, "__mix__(1, 2)"), a, b[:8], c)
    b[8:] = 1
    np.testing.assert_array_equal(c, exact(a, b))


def test_a_dump_prints_once_from_the_core_that_has_the_memory(capsys):
    a, b, c = operands(16, 16, 16)
    source = edited(
        matmul(16, 16, 16),
        "__cube__",
        "__mix__(1, 2)",
        "Fixpipe(",
        "DumpTensor(c0, 7, 2); Fixpipe(",
    )
    run(source, a, b, c)
    assert capsys.readouterr().out == 2 * f"dump 7: float in c0: [{c[0, 0]}, {c[0, 1]}]\n"
