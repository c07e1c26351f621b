import numpy as np
import pytest

from tests.emulator.running import (
    around_vector_code,
    fault_of,
    flag,
    kernel,
    line_of,
    run,
    vector_arguments,
)

LOAD, STORE = "VEC_LOAD", "VEC_STORE"


def barrier(earlier, later):
    return f"LocalMemBar<MemType::{earlier}, MemType::{later}>();"


HAZARDS = {
    (STORE, LOAD): ("StoreAlign(y + 8, a, all);", "LoadAlign(b, y); StoreAlign(y + 128, b, all);"),
    (LOAD, STORE): ("LoadAlign(b, y + 8);", "StoreAlign(y, a, all); StoreAlign(y + 128, b, all);"),
    (STORE, STORE): ("StoreAlign(y + 8, a, all);", "Duplicate(b, 2.0f); StoreAlign(y, b, all);"),
}


def with_barrier(pair, between):
    first, second = HAZARDS[pair]
    return around_vector_code(f"Duplicate(a, 1.0f);\n{first}\n{between}\n{second}")


@pytest.mark.parametrize("needed", HAZARDS)
@pytest.mark.parametrize("given", [None, *HAZARDS, ("VEC_ALL", "VEC_ALL")])
def test_only_the_right_barrier_will_do(needed, given):
    source = with_barrier(needed, barrier(*given) if given else "")
    if given in (needed, ("VEC_ALL", "VEC_ALL")):
        assert not run(source, *vector_arguments(), blocks=3).fallbacks
        return
    fault = fault_of(source, *vector_arguments(), blocks=3)
    assert (fault.code, fault.buffer, fault.element) == ("missing-barrier", "y", 8)
    assert [fault.other.line, fault.line] == [line_of(source, text) for text in HAZARDS[needed]]
    assert barrier(*needed)[:-1] in fault.remedy


def test_an_ignored_hazard_runs_in_program_order():
    x, y = vector_arguments()
    run(with_barrier((STORE, LOAD), ""), x, y, blocks=3, ignore=["missing-barrier"])
    np.testing.assert_array_equal(y[:, 136:192], 1)


@pytest.mark.parametrize(
    "code",
    [
        # The stored value is computed from the load.
        "LoadAlign(a, y); Adds(b, a, 1.0f, all); StoreAlign(y, b, all);",
        # Both go through one register.
        "Duplicate(a, 1.0f); StoreAlign(y, a, all); LoadAlign(a, y); StoreAlign(y + 64, a, all);",
        # The masked lanes are not stored.
        "Duplicate(a, 1.0f); StoreAlign(y, a, half); LoadAlign(b, y + 32); "
        "StoreAlign(y + 128, b, all);",
        # The load overhangs into bytes that were just stored, but those lanes go unused.
        "Duplicate(a, 1.0f); StoreAlign(y + 32, a, all); LoadAlign(b, y); "
        "StoreAlign(y + 128, b, half);",
        "LoadAlign(b, y); Duplicate(a, 1.0f); StoreAlign(y + 32, a, all); "
        "StoreAlign(y + 128, b, half);",
        # A sum kept in memory: each store follows the last through a barrier and a load.
        f"""for (uint16_t i = 0; i < 3; ++i) {{ LoadAlign(a, y); Adds(b, a, 1.0f, all);
            StoreAlign(y, b, all); {barrier(STORE, LOAD)}
            LoadAlign(a, y); Adds(c, a, 1.0f, all); StoreAlign(y, c, all);
            {barrier(STORE, LOAD)} }}""",
    ],
)
def test_accesses_that_need_no_barrier(code):
    assert not run(around_vector_code(code), *vector_arguments(), blocks=3).fallbacks


def test_a_hazard_between_trips_of_a_loop():
    code = """for (uint16_t i = 0; i < 3; ++i) {
        LoadAlign(a, y + i * 64); Adds(b, a, 1.0f, all); StoreAlign(y + i * 64 + 64, b, all); }"""
    fault = fault_of(around_vector_code(code), *vector_arguments(), blocks=3)
    assert (fault.code, fault.element) == ("missing-barrier", 64)


def test_lanes_that_only_the_data_keeps_out_count_as_used():
    code = """Duplicate(a, 1.0f); StoreAlign(y + 32, a, all); LoadAlign(b, y); LoadAlign(c, x);
        Compares<float, CMPMODE::LT>(m, c, -1.0f, all); Select(c, b, c, m);
        StoreAlign(y + 128, c, all);"""
    assert (
        fault_of(around_vector_code(code), *vector_arguments(), blocks=3).code == "missing-barrier"
    )


@pytest.mark.parametrize("repeat", [None, 5, 70])
def test_a_repeated_index_is_a_race_within_a_scatter_and_between_two(repeat):
    code = """RegTensor<int32_t> i;
        constexpr CastTrait whole{RegLayout::UNKNOWN, SatMode::SAT,
                                  MaskMergeMode::ZEROING, RoundMode::CAST_TRUNC};
        for (uint16_t j = 0; j < 2; ++j) {
            LoadAlign(a, x + j * 64); Cast<int32_t, float, whole>(i, a, all);
            Arange(b, (float)0); Add(b, b, a, all);
            Scatter(y, b, (RegTensor<uint32_t>&)i, all); }"""
    x = np.tile(np.arange(256, dtype=np.float32)[::-1], (3, 1))
    y = np.zeros_like(x)
    if repeat is None:
        assert not run(around_vector_code(code), x, y, blocks=3).fallbacks
        np.testing.assert_array_equal(y[:, 128:], np.tile(np.repeat([191, 255], 64), (3, 1)))
        return
    x[1, repeat] = 254
    fault = fault_of(around_vector_code(code), x, y, blocks=3)
    assert (fault.code, fault.core, fault.element) == ("race", 1, 254)
    assert "index is repeated" in fault.reason


def test_a_scalar_load_needs_a_barrier_after_a_vector_store():
    code = (
        "Duplicate(a, 5.0f); StoreAlign(y, a, all); BETWEEN Duplicate(b, y[3]); "
        "StoreAlign(y + 64, b, all);"
    )
    x, y = vector_arguments()
    run(around_vector_code(code.replace("BETWEEN", barrier(STORE, "SCALAR_LOAD"))), x, y, blocks=3)
    np.testing.assert_array_equal(y[:, :128], 5)
    fault = fault_of(around_vector_code(code.replace("BETWEEN", "")), x, y, blocks=3)
    assert "MemType::SCALAR_LOAD" in fault.remedy


@pytest.mark.parametrize(("pattern", "races"), [("H", False), ("ALL", True)])
def test_an_overhanging_load_races_with_a_copy_only_if_its_lanes_are_used(pattern, races):
    function = f"""__simd_vf__ inline void f(__ubuf__ float* x, __ubuf__ float* y) {{
        Reg::RegTensor<float> a;
        Reg::MaskReg m = Reg::CreateMask<float, Reg::MaskPattern::{pattern}>();
        Reg::LoadAlign(a, x); Reg::StoreAlign(y, a, m); }}"""
    body = f"""GlobalTensor<float> gx; gx.SetGlobalBuffer(X);
        LocalTensor<float> x(TPosition::VECCALC, 0, 64);
        LocalTensor<float> y(TPosition::VECCALC, 256, 64);
        DataCopy(x, gx, 64); {flag("MTE2_V")} PipeBarrier<PIPE_MTE2>();
        asc_vf_call<f>((__ubuf__ float*)x.GetPhyAddr(), (__ubuf__ float*)y.GetPhyAddr());
        DataCopy(x[32], gx, 32);"""
    source, x = kernel("__gm__ float* X", body, function), np.zeros(64, np.float32)
    if races:
        fault = fault_of(source, x)
        assert (fault.code, fault.element) == ("race", 32)
    else:
        assert not run(source, x).fallbacks


def cast_in_place(target, source):
    body = f"""GlobalTensor<{source}> gx; gx.SetGlobalBuffer(X);
        GlobalTensor<{target}> gy; gy.SetGlobalBuffer(Y);
        LocalTensor<float> t(TPosition::VECCALC, 0, 512);
        auto x = t.ReinterpretCast<{source}>(); auto y = t.ReinterpretCast<{target}>();
        DataCopy(x, gx, 512); {flag("MTE2_V")} Cast(y, x, RoundMode::CAST_NONE, 512);
        {flag("V_MTE3")} DataCopy(gy, y, 512);"""
    return kernel(f"__gm__ {source}* X, __gm__ {target}* Y", body)


def test_a_call_on_tensors_may_narrow_in_place_but_not_widen():
    wide, narrow = np.arange(512, dtype=np.float32), np.zeros(512, np.float16)
    run(cast_in_place("half", "float"), wide, narrow)
    np.testing.assert_array_equal(narrow, wide)
    assert fault_of(cast_in_place("float", "half"), narrow, wide).code == "race"
