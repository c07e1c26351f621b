"""N-dimensional copies, loop mode and slices, against numpy."""

import itertools

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.ops.copy.test_copies import DATA, copy
from tests.emulator.ops.harness import C_NAMES
from tests.emulator.running import fault_of, flag, kernel, run

SQUARE = DATA.reshape(8, 8)
LOAD, STORE = "DataCopyMVType::OUT_TO_UB", "DataCopyMVType::UB_TO_OUT"
UNPADDED = "DataCopyPadExtParams<int32_t>{}"


def braces(values):
    return "{" + ", ".join(map(str, values)) + "}"


def nd(*fields, value=0, type_="int32_t", config="", to="tout", source="ga"):
    """`fields` are the source strides, the destination strides, the sizes and any pads."""
    axes, info = len(fields[0]), braces(map(braces, fields))
    return (
        f"{{ static constexpr NdDmaConfig config = {{{config}}}; "
        f"NdDmaParams<{type_}, {axes}> params{{{info}, {value}}}; "
        f"DataCopy<{type_}, {axes}, config>({to}, {source}, params); }}"
    )


CASES = [
    copy("NdDmaDci(); " + nd([1, 8], [8, 1], [8, 8]), *SQUARE.T.ravel()),
    copy(nd([1, 0], [1, 3], [3, 2]), 100, 101, 102, 100, 101, 102),
    copy(nd([0, 1], [1, 3], [3, 2]), 100, 100, 100, 101, 101, 101),
    copy(nd([2], [2], [2], to="tout[1]"), 7, 100, 7, 102),
    copy(nd([1, 0], [1, 0], [2, 1000000]), 100, 101),
    copy(nd([1, 1], [1, 1], [2, 0])),
    copy(
        nd([1, 8], [1, 4], [2, 2], value=5, config="false, 1, 1"),
        *np.pad(SQUARE[:2, :2], 1, constant_values=5).ravel(),
    ),
    copy(
        "MultiCopyLoopInfo<1> info; info.loopSize[0] = 2; info.loopSrcStride[0] = 9; "
        "info.loopDstStride[0] = 1; MultiCopyParams<int32_t, 1> params = {info}; "
        "DataCopy(tout, ga, params);",
        100,
        109,
    ),
    *(
        copy(
            "asc_set_ndim_loop0_stride(1, 8); asc_set_ndim_loop1_stride(3, 1); "
            "asc_set_ndim_loop2_stride(9, 2); asc_set_ndim_loop3_stride(0, 0); "
            "asc_set_ndim_loop4_stride(0, 0); asc_set_ndim_pad_value(-1); "
            "asc_ndim_pad_count_config pads; pads.loop1_rp_count = 1; "
            "asc_set_ndim_pad_count(pads); asc_ndim_copy_dci(); "
            f"asc_ndim_copy_gm2ub(out, gm_a, 2, 2, 1, 1, 1, 1, 0, {constant}, {cache});",
            *np.pad(SQUARE[:2, :2].T, ((0, 1), (1, 0)), **mode).ravel(),
        )
        for constant, cache, mode in (
            ("true", "0", {"constant_values": -1}),
            ("false", "asc_load_l2_cache_mode::NORMAL_FIRST_VICTIM", {"mode": "edge"}),
        )
    ),
    copy(
        f"SetLoopModePara({{2, 2, 4, 32, 100, 64}}, {LOAD}); DataCopy(tout, ga, 8); "
        f"ResetLoopModePara({LOAD}); DataCopy(tout[56], ga, 8);",
        *np.concatenate([DATA[at : at + 8] for at in (0, 1, 25, 26)]),
        *[7] * 24,
        *DATA[:8],
    ),
    copy(
        f"SetLoopModePara({{2, 1, 24, 32, 1, 1}}, {LOAD}); DataCopyPad<int32_t, "
        "PaddingMode::Compact>(tout, ga, DataCopyExtParams{2, 12, 0, 0, 0}, {true, 0, 0, -1});",
        *(*DATA[:6], -1, -1, *DATA[6:12], -1, -1),
    ),
    copy(
        f"SetLoopModePara({{2, 1, 8, 32, 0, 0}}, {LOAD}); "
        "DataCopyPad(tout, ga, DataCopyExtParams{1, 8, 0, 0, 0}, {true, 0, 0, -1});",
        *(100, 101, *[-1] * 6, 102, 103, *[-1] * 6),
    ),
    copy(f"SetLoopModePara({{0, 2, 0, 0, 0, 32}}, {LOAD}); DataCopy(tout, ga, 8);"),
    copy(
        f"SetLoopModePara({{2, 2, 0, 0, 0, 0}}, {LOAD}); InitSocState(); DataCopy(tout, ga, 8);",
        *DATA[:8],
    ),
    copy(  # the trips interleave
        f"SetLoopModePara({{2, 1, 64, 4, 0, 0}}, {STORE}); "
        "DataCopyPad(gout, ta, DataCopyExtParams{2, 4, 0, 4, 0});",
        *(100, 116, 108, 124),
    ),
    copy(
        f"SetAtomicAdd<int32_t>(); SetLoopModePara({{8, 1, 32, 0, 0, 0}}, {STORE}); "
        "DataCopy(gout, ta, 8);",
        *SQUARE.sum(axis=0) + 7,
    ),
    copy(
        "asc_set_gm2ub_loop_size(2, 2); asc_set_gm2ub_loop1_stride(4, 32); asc_set_copy_pad_val(0);"
        "asc_set_gm2ub_loop2_stride(100, 64); "
        "asc_copy_gm2ub_align(out, gm_a, 2, 12, 0, 0, true, 0, 12, 12);",
        *np.concatenate([[*DATA[at : at + 6], 0, 0] for at in (0, 1, 25, 26)]),
    ),
    copy(
        "asc_set_ub2gm_loop_size(2, 2); asc_set_ub2gm_loop1_stride(32, 4); "
        "asc_set_ub2gm_loop2_stride(128, 12); asc_copy_ub2gm(gm_out, pa, 4);",
        *(100, 108, 7, 132, 140),
    ),
    copy(
        "SliceInfo from[] = {{1, 19, 3, 1, 20}, {0, 2, 1, 1, 3}}, "
        "to[] = {{0, 15, 0, 1, 16}, {0, 1, 0, 1, 2}}; DataCopy(tout, ga, to, from, 2);",
        *np.concatenate([DATA[at : at + 8] for at in (1, 12, 41, 52)]),
    ),
    copy(
        "SliceInfo from[] = {{0, 23, 8, 1}}, to[] = {{1, 17, 1, 1}}; DataCopy(gout, ta, to, from);",
        *(7, *DATA[:8], 7, *DATA[16:24]),
    ),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: str(CASES.index(case)))
def test_call(case):
    case.check()


def through_ub(code, size, type_="int32_t", trips=1):
    """In each trip, `code` fills the tile `t` from `x`, and the tile goes to its part of Y."""
    return kernel(
        f"__gm__ {type_}* X, __gm__ {type_}* Y",
        f"""GlobalTensor<{type_}> gx, gy; gx.SetGlobalBuffer(X); gy.SetGlobalBuffer(Y);
        LocalTensor<{type_}> t(TPosition::VECCALC, 0, {size});
        for (int32_t trip = 0; trip < {trips}; ++trip) {{
            const int32_t part = trip * GetBlockNum() + GetBlockIdx();
            GlobalTensor<{type_}> x = gx[part * part], y = gy[part * {size}];
            {code}
            {flag("MTE2_MTE3")}
            DataCopyPad(y, t, DataCopyExtParams{{1, {size} * sizeof({type_}), 0, 0, 0}});
            {flag("MTE3_MTE2")}
        }}""",
    )


@pytest.mark.parametrize("seed", range(16))
def test_random_axes_against_numpy(seed):
    rng = np.random.default_rng(seed)
    dtype, axes = np.dtype(["u1", "f2", "i4", "i8"][seed % 4]), 1 + seed % 5
    sizes, strides = rng.integers(1, 4, axes), rng.integers(0, 20, axes)
    pads = rng.integers(0, 2, (2, axes)) * (seed % 3 > 0)
    is_nearest, value = seed % 3 == 2 and dtype.itemsize < 8, 9 * (dtype.itemsize < 8)
    order = rng.permutation(axes)  # of the axes in the UB, outermost first
    padded = (sizes + pads.sum(axis=0))[order]
    steps = np.empty(axes, int)
    steps[order] = np.empty(padded, "u1").strides
    type_, trips = C_NAMES[dtype], 20 if seed < 4 else 1
    config = str(is_nearest).lower()
    code = nd(
        strides, steps, sizes, *pads, value=value, type_=type_, config=config, to="t", source="x"
    )
    x = rng.integers(10, 200, 4000).astype(dtype)
    y = np.zeros((3 * trips, *padded), dtype)

    run(through_ub(code, padded.prod(), type_, trips), x, y, blocks=3)

    mode = {"mode": "edge"} if is_nearest else {"constant_values": value}
    for part, tile in enumerate(y):
        picked = x[part * part + np.tensordot(strides, np.indices(sizes), 1)]
        np.testing.assert_array_equal(tile, np.pad(picked, pads.T, **mode).transpose(order))


def test_tiles_in_loop_mode_are_batched():
    body = f"""GlobalTensor<int32_t> x, y; x.SetGlobalBuffer(X); y.SetGlobalBuffer(Y);
    LocalTensor<int32_t> t(TPosition::VECCALC, 0, 48);
    for (int32_t trip = 0; trip < 20; ++trip) {{
        const int32_t first = (trip * 2 + GetBlockIdx()) * 48;
        {nd([1, 8], [1, 8], [8, 6], to="t", source="x[first]")} {flag("MTE2_MTE3")}
        SetLoopModePara({{3, 2, 32, 64, 96, 32}}, {STORE});
        DataCopy(y[first], t, 8); {flag("MTE3_MTE2")}
        ResetLoopModePara({STORE});
    }}"""
    x, y = np.arange(40 * 48, dtype="i4").reshape(40, 2, 3, 8), np.zeros((40, 3, 2, 8), "i4")
    profile = run(kernel("__gm__ int32_t* X, __gm__ int32_t* Y", body), x, y, blocks=2)
    np.testing.assert_array_equal(y, x.swapaxes(1, 2))
    assert not profile.fallbacks


def into_tile(*fields, **options):
    return nd(*fields, to="t", source="x", **options)


def in_loops(params, way=LOAD):
    operands = "t, x" if way == LOAD else "y, t"
    start = "" if way == LOAD else f"DataCopy(t, x, 64); {flag('MTE2_MTE3')}"
    return f"{start} SetLoopModePara({braces(params)}, {way}); DataCopy({operands}, 8);"


@pytest.mark.parametrize(
    ("code", "kind", "words"),
    [
        (into_tile([1, 9], [1, 8], [8, 8]), "out-of-bounds", "reads element 64 of `X`"),
        (into_tile([1, 8], [1, 8], [8, 8], [0, 0], [0, 1]), "out-of-bounds", "element 71 of `t`"),
        (into_tile([1, 1, 2**40 - 1], [1, 1, 2], [2, 1, 9]), "out-of-bounds", "of `X`"),
        (into_tile([1], [1 << 20], [2]), "out-of-bounds", "loopDstStride[0] is 1048576"),
        (into_tile([1], [1], [0], [1]), "out-of-bounds", "loopSize[0] is 0"),
        (into_tile([1, 1], [4, 2], [2, 3]), "race", "element 4 of `t` twice"),
        (into_tile([1, 1], [2, 3], [3, 2]), "race", "interleave"),
        (into_tile([1] * 3, [0] * 3, [1000000] * 3), "out-of-bounds", "a copy writes"),
        (into_tile([1, 8], [1, 8], [7, 8]), "uninitialized", "element 7 of `Y`"),
        (into_tile([1], [2], [32]) + into_tile([1], [3], [2]), "race", "may still be writing"),
        (in_loops([2, 1, 32, 48, 0, 0]), "misaligned", "loop1DstStride is 48"),
        (in_loops([1 << 21, 1, 0, 0, 0, 0]), "out-of-bounds", "loop1Size is 2097152"),
        (in_loops([2, 2, 32, 32, 32, 32]), "race", "element 8 of `t` twice"),
        (in_loops([1, 9, 0, 0, 0, 32]), "out-of-bounds", "element 64 of `t`"),
        (in_loops([2, 1, 32, 28, 0, 0], STORE), "race", "element 7 of `Y` twice"),
        (in_loops([2, 2, 32, 32, 32, 200], STORE), "out-of-bounds", "element 64 of `Y`"),
        (in_loops([2000000, 2000000, 0, 0, 0, 0], STORE), "out-of-bounds", "a copy writes"),
        (
            f"DataCopy(t, x, 24); {flag('MTE2_MTE3')} "
            f"SetLoopModePara({{2, 2, 32, 40, 64, 100}}, {STORE}); DataCopy(y, t, 8);",
            "uninitialized",
            "element 35 of `Y`",
        ),
    ],
    ids=itertools.count(),
)
def test_faults(code, kind, words):
    fault = fault_of(through_ub(code, 64), DATA.copy(), DATA.copy())
    assert (fault.code, words in str(fault)) == (kind, True), fault


def test_copies_that_interleave_do_not_race():
    code = into_tile([1], [2], [32]) + nd([1], [2], [32], to="t[1]", source="x[32]")
    y = np.zeros(64, "i4")
    run(through_ub(code, 64), DATA.copy(), y)
    np.testing.assert_array_equal(y, DATA.reshape(2, 32).T.ravel())


def test_stores_of_two_cores_race_only_on_the_same_bytes():
    def source(shift):
        body = f"""GlobalTensor<int32_t> x; x.SetGlobalBuffer(X);
        LocalTensor<int32_t> t(TPosition::VECCALC, 0, 8); Duplicate(t, int32_t(GetBlockIdx()), 8);
        {flag("V_MTE3")} SetLoopModePara({{2, 2, 0, 64, 0, 128}}, {STORE});
        DataCopy(x[GetBlockIdx() * {shift}], t, 8);"""
        return kernel("__gm__ int32_t* X", body)

    x = DATA.copy()
    run(source(8), x, blocks=2)
    np.testing.assert_array_equal(x, np.arange(64) // 8 % 2)
    assert fault_of(source(7), x, blocks=2).code == "race"


def test_the_cache_of_n_dimensional_copies_goes_stale():
    def source(refresh):
        load = nd([1], [1], [8], to="t", source="x[8 - own]")
        body = f"""GlobalTensor<int32_t> x; x.SetGlobalBuffer(X);
        LocalTensor<int32_t> t(TPosition::VECCALC, 0, 8); const int32_t own = 8 * GetBlockIdx();
        {load} SyncAll(); DataCopy(x[own], t, 8); SyncAll(); {refresh} {load}"""
        return kernel("__gm__ int32_t* X", body)

    fault = fault_of(source(""), DATA.copy(), blocks=2)
    assert (fault.code, "NdDmaDci()" in fault.remedy) == ("missing-flush", True)
    run(source("NdDmaDci();"), DATA.copy(), blocks=2)


def test_a_transposing_copy_is_estimated_to_be_slower():
    x, y = np.arange(4096, dtype="i4"), np.zeros(4096, "i4")
    plain, transposing = (
        run(through_ub(into_tile([1, 64], steps, [64, 64]), 4096), x, y).time_us
        for steps in ([1, 64], [64, 1])
    )
    assert plain == pytest.approx(
        run(through_ub("DataCopy(t, x, 4096);", 4096), x, y).time_us, 0.05
    )
    assert transposing > plain + 0.5


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (into_tile([1], [1], [1], type_="int64_t", config="true"), "nearest value"),
        (into_tile([1], [1], [1], type_="int64_t", config="false, 256"), "more than 255"),
        (into_tile(*[[1] * 6] * 3, type_="int64_t"), "1 to 5 axes"),
        ("NdDmaLoopInfo<1> info; DataCopy<int64_t, 1>(t, x, {info, 0});", "not emulated.*braces"),
        ("NdDmaParams<int64_t, 1> params; DataCopy<int64_t, 2>(t, x, params);", "has 2 axes"),
        ("NdDmaParams<float, 1> params; DataCopy(t, x, params);", "NdDmaParams<int64_t"),
    ],
)
def test_refusals(code, words):
    with pytest.raises(emulator.SourceError, match=words):
        emulator.load(through_ub(code, 8, "int64_t"))
