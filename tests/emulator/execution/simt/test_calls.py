import ml_dtypes
import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.execution.simt.harness import fault, mapped, run

T = np.arange(64)
LANE = T % 32
NAN, INF = np.nan, np.inf


def floats(*values):
    return np.array(values, "float32")


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("asc_shfl(t, 5)", T - LANE + 5),
        ("asc_shfl(t, 21, 16)", T - T % 16 + 5),
        ("asc_shfl(t, 31 - laneid())", T ^ 31),
        ("asc_shfl_up(t, 2, 16)", np.where(T % 16 < 2, T, T - 2)),
        ("asc_shfl_down(t, 3)", np.where(LANE > 28, T, T + 3)),
        ("asc_shfl_xor(t, 5)", T ^ 5),
        ("asc_shfl_xor(t, 8, 8)", np.where(T & 8, T ^ 8, T)),  # earlier groups only
        ("asc_all(t > 3)", T >= 32),
        ("asc_any(t == 3)", T < 32),
        ("__popc(asc_ballot(t % 4 == 0) & (uint32_t)lanemask_lt())", (LANE + 3) // 4),
        ("asc_reduce_add(t)", np.where(T < 32, 496, 1520)),
        ("asc_reduce_min(-t)", -(T | 31)),
    ],
)
def test_warp_calls(call, expected):
    np.testing.assert_array_equal(run(f"out[t] = {call};"), expected)


def test_warp_calls_see_only_the_active_threads():
    out = run("if (t % 8 == 1) out[t] = asc_reduce_max(t) * 1000 + (asc_activemask() >> 24);", 40)
    assert out[1::8].tolist() == [25002] * 4 + [33000]


def test_a_warp_sums_floats_as_a_tree():
    x = floats(2**24, 0, 1, 1, *[0] * 28)
    assert mapped("asc_reduce_add(x)", "float32", x=x)[0] == 2**24 + 2


@pytest.mark.parametrize(
    ("call", "step"),
    [
        ("add(out, v)", lambda old, v: old + v),
        ("sub(out, v)", lambda old, v: (old - v) % 2**32),
        ("max(out, v)", max),
        ("min(out, v)", min),
        ("and(out, v)", lambda old, v: old & v),
        ("or(out, v)", lambda old, v: old | v),
        ("xor(out, v)", lambda old, v: old ^ v),
        ("exch(out, v)", lambda old, v: v),
        ("inc(out, v)", lambda old, v: 0 if old >= v else old + 1),
        ("dec(out, v)", lambda old, v: v if old == 0 or old > v else old - 1),
        ("cas(out, v, v + 1)", lambda old, v: v + 1 if old == v else old),
    ],
)
def test_atomics_apply_one_thread_after_another(call, step):
    values = np.random.default_rng(0).integers(4, 12, 64).astype("uint32")
    arrays = {"vs": values, "seen": np.zeros(64, "uint32"), "out": np.full(3, 7, "uint32")}
    run(f"uint32_t v = vs[t]; out += t % 3; seen[t] = asc_atomic_{call};", arrays=arrays)
    cells, seen = [7, 7, 7], []
    for thread, value in enumerate(values.tolist()):
        seen.append(cells[thread % 3])
        cells[thread % 3] = step(seen[-1], value)
    assert (arrays["seen"].tolist(), arrays["out"].tolist()) == (seen, cells)


def test_the_result_of_a_half_atomic_is_undefined():
    arrays = {"sum": np.zeros(1, "float16"), "out": np.zeros(64, "float16")}
    run("asc_atomic_add(sum, (half)0.5f);", arrays=arrays)
    assert arrays["sum"] == 32
    fault("out[t] = asc_atomic_add(sum, (half)1.0f);", "uninitialized", arrays=arrays)


@pytest.mark.parametrize(
    "call",
    [
        "asc_atomic_add((__ubuf__ int64_t*)s, 1L)",
        "asc_shfl((int8_t)t, 0)",
        "asc_reduce_add((int64_t)t)",
        "max(t, 1u)",
    ],
)
def test_types_that_the_chip_lacks_are_refused(call):
    with pytest.raises(emulator.SourceError):
        run(f"{call};")


def test_integer_division_truncates():
    a, b = np.array([7, -7, 7, -7], "int32"), np.array([2, 2, -2, -2], "int32")
    assert mapped("a / b * 10 + a % b", "int32", a=a, b=b).tolist() == [31, -31, -29, 29]


def test_bit_counts_and_high_products():
    values = [0, 1, 6, 2**31, 2**32 - 1, 0x1234_5678]
    x = np.array(values, "uint32")
    for call, meaning in {
        "__clz((int)x)": lambda v: 32 - v.bit_length(),
        "__ffs((int)x)": lambda v: (v & -v).bit_length(),
        "__brev(x)": lambda v: int(f"{v:032b}"[::-1], 2),
        "__umulhi(x, x)": lambda v: v * v >> 32,
        "__umul64hi(~(uint64_t)x, ~(uint64_t)x)": lambda v: (2**64 - 1 - v) ** 2 >> 64,
        "__mul64hi(~(int64_t)x, (int64_t)x << 31)": lambda v: (~v * (v << 31) >> 64) % 2**64,
    }.items():
        assert mapped(call, "uint64", x=x).tolist() == list(map(meaning, values)), call


def test_fmax_skips_nan_and_orders_zeros():
    a, b = floats(NAN, 1, NAN, -0.0, 0.0), floats(2, NAN, NAN, 0.0, -0.0)
    for name, zero in (("fmaxf", 0.0), ("fminf", -0.0)):
        out = mapped(f"{name}(a, b)", "float32", a=a, b=b)
        assert out.tobytes() == floats(2, 1, NAN, zero, zero).tobytes()


def test_copysignf_compares_with_zero_as_the_vendors_does():
    assert mapped("copysignf(2.0f, y)", "float32", y=floats(-0.0, NAN, -1)).tolist() == [2, -2, -2]


def test_division_and_exp_flush_subnormals_and_products_do_not():
    x = floats(1e-40, 1e-30)
    assert mapped("x / 1e10f + expf(-100.0f)", "float32", x=x).tolist() == [0, 0]
    np.testing.assert_array_equal(mapped("x * 0.5f", "float32", x=x), x * np.float32(0.5))


def test_tanhf_cancels_near_zero_as_the_vendors_does():
    out = mapped("tanhf(x)", "float32", x=floats(1e-9, 1))
    assert out[0] == 0
    assert out[1] == pytest.approx(np.tanh(1), rel=1e-6)


def test_conversion_calls_to_integers_clamp():
    x = floats(NAN, INF, -INF, -2.7, 3e9, 1e30)
    low, high = -(2**31), 2**31 - 1
    assert mapped("__float2int_rz(x)", "int32", x=x).tolist() == [0, high, low, -2, high, high]
    assert mapped("__float2uint_rz(x)", "uint32", x=floats(-2.7, 5.5)).tolist() == [0, 5]
    top = 2**64 - 1
    assert mapped("__float2ull_rz(x)", "uint64", x=x).tolist() == [0, top, 0, 0, 3 * 10**9, top]


@pytest.mark.parametrize(
    ("suffix", "up"), [("rn", 0), ("rd", 0), ("ru", 1), ("rna", 1), ("rz", 0), ("ro", 1)]
)
def test_rounding_modes_at_a_tie(suffix, up):
    out = mapped(f"__float2half_{suffix}(x)", "float16", x=floats(0.5 + 2**-12))
    assert out[0] == 0.5 + up * 2**-11


def test_saturating_conversions():
    x = floats(1e6, -INF, NAN, 1.5)
    assert mapped("__float2half_rn_sat(x)", "float16", x=x).tolist() == [65504, -65504, 0, 1.5]
    call = "__asc_cvt_float2_to_fp8x2(make_float2(x, 2.0f), __ASC_SATFINITE, __ASC_E4M3)"
    pairs = mapped(call, "uint16", x=x).view(ml_dtypes.float8_e4m3fn).astype("float32")
    assert pairs.tolist() == [448, 2, -448, 2, 0, 2, 1.5, 2]


def test_pairs_of_8_bit_floats():
    x, codes = floats(1e6, -1.0625, NAN, 14), np.uint8([0x6E, 0x89, 0, 0x2E])
    body = "((__gm__ hifloat8x2_t*)out)[t] = __float22hif82_rna_sat(((__gm__ float2*)x)[t]);"
    np.testing.assert_array_equal(run(body, 2, arrays={"x": x, "out": codes * 0}), codes)
    call = "__hif822half2(__float22hif82_rna(make_float2(0.0f, x))).y"
    np.testing.assert_array_equal(mapped(call, "float16", x=x), [INF, -1.125, NAN, 14])
    body = "out[t] = __e4m3x22float2(((__gm__ float8_e4m3x2_t*)x)[t]).y;"
    arrays = {"x": floats(1, -3, 2, 448).astype(ml_dtypes.float8_e4m3fn), "out": floats(0, 0)}
    assert run(body, 2, arrays=arrays).tolist() == [-3, 448]


@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16])
def test_half_arithmetic_rounds_to_its_type(dtype):
    a, b = (np.random.default_rng(n).uniform(1, 9, 64).astype(dtype) for n in (0, 1))
    out = mapped("__hmax(a * b + a / b, hsqrt(a))", dtype, a=a, b=b)
    np.testing.assert_array_equal(out, np.maximum(a * b + a / b, np.sqrt(a)))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "float16", "float32"])
@pytest.mark.parametrize(("load", "store"), [("asc_ldcg", "asc_stcg"), ("asc_ldca", "asc_stwt")])
def test_accesses_that_choose_their_cache(load, store, dtype):
    arrays = {"x": T[:40].astype(dtype), "out": np.zeros(64, dtype)}
    body = f"{store}(out + t, t < 40 ? {load}(x + t) : {load}(x + 7));"
    np.testing.assert_array_equal(run(body, arrays=arrays), np.where(T < 40, T, 7))
