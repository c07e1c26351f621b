"""Undefined C++ is one fault on every unit, in both modes, and only where it really runs."""

import ml_dtypes
import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.execution.simt import harness as threads
from tests.emulator.frontend.harness import refusal
from tests.emulator.running import (
    TILES,
    around_vector_code,
    edited,
    fault_of,
    flag,
    kernel,
    line_of,
    run,
    store,
    tile_arguments,
    vector_arguments,
)

CODE = "undefined-behaviour"
UNITS = ("constant", "scalar", "vector", "thread")


def on(unit, expression, value="GetBlockIdx()"):
    """A kernel that stores the expression. Its `n` is the core's number, or for a constant 1."""
    origin = "// user.py:9 | y = f(n)\n"
    place = "Y + GetBlockIdx()"
    scalar = f"int32_t n = {value};\n{origin}{store(place, expression, 'int64_t')}"
    if unit == "constant":
        return kernel("__gm__ int64_t* Y", "const " + edited(scalar, value + ";", "1;"))
    if unit == "scalar":
        return kernel("__gm__ int64_t* Y", scalar)
    if unit == "thread":
        head, launch = "__simt_vf__", "dim3(1), "
        code = f"{origin}y[0] = {expression};"
    else:
        head, launch = "__simd_vf__", ""
        code = f"""Reg::RegTensor<int64_t> r; Reg::MaskReg all = Reg::CreateMask<int64_t>();
            {origin}Reg::Duplicate(r, (int64_t)({expression}));\nReg::StoreAlign(y, r, all);"""
    return kernel(
        "__gm__ int64_t* Y",
        f"""__ubuf__ int64_t y[32]; asc_vf_call<f>({launch}y, (int32_t){value});
        {flag("V_S")} {store(place, "y[0]", "int64_t")}""",
        f"{head} inline void f(__ubuf__ int64_t* y, int32_t n) {{\n{code}\n}}",
    )


# Each is defined for n = 0. For n = 1 it has this reason, and this result if that is ignored.
UNDEFINED = {
    "n + 2147483647": ("`1 + 2147483647` overflows int32_t", -(2**31)),
    "INT32_MAX + n - n": ("`2147483647 + 1` overflows", 2**31 - 1),
    "INT64_MIN - n": ("`-9223372036854775808 - 1` overflows int64_t", 2**63 - 1),
    "(uint16_t)(-n) * (uint16_t)65535": ("`65535 * 65535` overflows int32_t", -131071),
    "-(-2147483647 - n)": ("`-(-2147483648)` overflows", -(2**31)),
    "(-2147483647 - n) / -1": ("`-2147483648 / -1` has a quotient that overflows", -(2**31)),
    "(-2147483647 - n) % -1": ("`-2147483648 % -1` has a quotient that overflows", 0),
    "7 / (1 - n)": ("`7 / 0` divides by zero", 0),
    "7u % (1 - n)": ("`7 % 0` divides by zero", 0),
    "1 << (n + 31)": ("`1 << 32` has a count outside 0 to 31", 1),
    "8UL >> -n": ("`8 >> -1` has a count outside 0 to 63", 0),
    "8 >> ((int64_t)n << 32)": ("`8 >> 4294967296` has a count outside", 8),
    "-n << 1": ("`-1 << 1` shifts a negative int32_t left", -2),
    "(n + 1) << 31": ("`2 << 31` overflows int32_t", 0),
    "(int8_t)(300.0f * n)": ("the float 300.0 does not fit in int8_t", 127),
    "(uint32_t)(-1.0f * n)": ("the float -1.0 does not fit in uint32_t", 0),
    "(int32_t)(2147483648.0f * n)": ("2147483648.0 does not fit in int32_t", 2**31 - 1),
    "(int32_t)(n ? NAN : 0.0f)": ("the float nan does not fit", 0),
    "(int64_t)(half)(-1e6f * n)": ("the half -inf does not fit in int64_t", -(2**63)),
    "(uint8_t)(bfloat16_t)(256.0f * n)": ("the bfloat16_t 256.0 does not fit", 255),
    "n > 0 ? INT32_MAX + n : 0": ("overflows", -(2**31)),
    "n && 1 / (n - 1)": ("divides by zero", 0),
}


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("expression", UNDEFINED)
def test_it_is_reported_or_has_one_result(expression, unit):
    reason, result = UNDEFINED[expression]
    source, y = on(unit, expression), np.zeros(2, np.int64)
    fault = fault_of(source, y, blocks=2, ignore=["scalar-cast"])
    assert (fault.code, fault.core) == (CODE, int(unit != "constant"))
    assert reason in fault.reason and fault.remedy
    assert fault.line == line_of(source, expression)
    assert fault.python_line == "user.py:9 | y = f(n)"
    run(source, y, blocks=2, ignore=[CODE, "scalar-cast"])
    assert y[1] == result


@pytest.mark.parametrize("unit", UNITS[1:])
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(int32_t)((uint32_t)(n - 1) + 2147483647u)", [2**31 - 2, 2**31 - 1, -(2**31)]),
        ("(int32_t)((uint32_t)n * 2147483648u - (uint32_t)(int8_t)-n)", [0, 1 - 2**31, 2]),
        ("(int64_t)((uint64_t)(uint32_t)-n * 4294967296UL)", [0, -(2**32), -(2**33)]),
        ("(int8_t)(n + 127)", [127, -128, -127]),
        ("(n + 1) << 30", [2**30, -(2**31), -(2**30)]),
        ("(uint8_t)(127.9f * n - 0.5f)", [0, 127, 255]),
        ("n < 1 ? INT32_MAX + n : n", [2**31 - 1, 1, 2]),
        ("n ? (n > 1 ? 6 / (n - 1) : 6 / (n - 2)) : 9", [9, -6, 6]),
        ("n == 0 || 4 / n == 2", [1, 0, 1]),
        ("n < 1 && (int8_t)(300.0f * n) == 0", [1, 0, 0]),
        ("n > 5 ? 1 / 0 : n", [0, 1, 2]),
        ("false ? INT32_MAX + 1 : n", [0, 1, 2]),
    ],
)
def test_defined_code_stays_on_the_fast_paths(expression, expected, unit):
    y = np.zeros(3, np.int64)
    assert not run(on(unit, expression), y, blocks=3, ignore=["scalar-cast"]).fallbacks
    assert y.tolist() == expected


@pytest.mark.parametrize("unit", UNITS)
def test_an_integer_rounds_to_bfloat16_once(unit):
    y = np.zeros(2, np.int64)
    run(on(unit, "(int64_t)(bfloat16_t)(16842752 + n)"), y, blocks=2, ignore=["scalar-cast"])
    assert y[1] == 16908288


@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16])
def test_a_bit_cast_keeps_a_signalling_nan(dtype):
    c_type = "half" if dtype == "float16" else "bfloat16_t"
    y = np.array([np.inf], dtype).view(np.uint16) + np.uint16(1)
    before = y.copy()
    cast = f"__builtin_bit_cast(uint16_t, __builtin_bit_cast({c_type}, Y[0]))"
    run(kernel("__gm__ uint16_t* Y", f"Y[0] = {cast};"), y)
    assert y == before


@pytest.mark.parametrize(
    "statement",
    [
        "int32_t v = INT32_MAX - 1; v += n; v++;",
        "int64_t v = INT64_MIN + 1; v -= n; --v;",
        "int32_t v = 65536 * n; v *= v;",
        "int32_t v = n; v <<= 32;",
        "int8_t v = n; v += 200.0f;",
        "for (int32_t i = INT32_MAX - 2; i <= INT32_MAX; i += n) {}",
        "int64_t v = ABS(INT64_MIN + 1 - n);",
    ],
)
def test_assignments_steps_and_calls(statement):
    scalar = kernel("int32_t n", statement.replace("ABS", "Std::abs"))
    assert fault_of(scalar, 1).code == CODE
    threads.fault("int n = t == 3; if (n) {" + statement.replace("ABS", "llabs") + "}", CODE)


def test_narrow_types_are_computed_as_ints():
    body = "int8_t v = 127; ++v; Y[0] = v; Y[1] = Std::abs(v); int16_t w = 32767; Y[2] = w *= w;"
    y = np.zeros(3, np.int32)
    run(kernel("__gm__ int32_t* Y", body), y)
    assert y.tolist() == [-128, -128, 1]


def test_the_first_thread_is_named():
    fault = threads.fault("out[t] = t < 10 ? 0 : t * 100000000;", CODE)
    assert (fault.reason, fault.notes) == ("`22 * 100000000` overflows int32_t", ["in thread 22"])


@pytest.mark.parametrize(
    "body",
    [
        "out[t] = 0; if (t < 2) out[t] = t * 2000000000;",
        "out[t] = t < 2 ? t * 2000000000 : 0;",
        "out[t] = 0; if (t > 1) return; out[t] = t * 2000000000;",
        "int v = 0; for (int i = t; i < 2; ++i) v += t * 2000000000; out[t] = v;",
        "int big = t % 2 * 2000000000; out[t] = big + (2000000000 - big) + (t != 1) * -2000000000;",
    ],
)
def test_only_the_threads_that_run_it_count(body):
    assert threads.run(body).tolist() == [0, 2000000000] + [0] * 62


@pytest.mark.parametrize(
    "expression",
    ["u * INT32_MIN", "5 / (u + 1)", "1 << u", "(int32_t)(u * 1e30f)", "u ? n + INT32_MAX : 0"],
)
def test_undefined_data_is_reported_only_where_it_matters(expression):
    code = f"int32_t n = 1, u = s[0]; int32_t v = {expression};"
    scalar = kernel("__gm__ int32_t* Y", f"__ubuf__ int32_t s[8]; {code} Y[0] = n;")
    y = np.zeros(1, np.int32)
    run(scalar, y)
    assert fault_of(edited(scalar, "Y[0] = n", "Y[0] = v"), y).code == "uninitialized"
    threads.run(f"{code} out[t] = n;")
    threads.fault(f"{code} out[t] = v;", "uninitialized")


def test_threads_that_branch_on_undefined_data_are_not_blamed():
    threads.fault("int v = 0; if (s[t] > 0) v = 5 / v; out[t] = v;", "uninitialized")


def test_undefined_data_on_the_other_side_hides_nothing():
    body = "int32_t u, c = GetBlockIdx(); int32_t v = (c == 0 ? u : c) + INT32_MAX;"
    assert fault_of(kernel("", body), blocks=2).core == 1


@pytest.mark.parametrize("use", ["Adds(a, a, (float)v, all);", "if (v == 0) Abs(a, a, all);", ""])
def test_a_trace_is_checked_for_each_call(use):
    """The product wraps to 0 on the last core, as it is on the first."""
    code = f"int32_t v = n * 65536; LoadAlign(a, x); {use} StoreAlign(y, a, all);"
    argument = ", (int32_t)(GetBlockIdx() == 2 ? 65536 : GetBlockIdx())"
    source = around_vector_code(code, parameters=", int32_t n", arguments=argument)
    program = emulator.load(source)
    assert not program.profile("k", *vector_arguments(2), blocks=2).fallbacks
    with pytest.raises(emulator.Fault, match="`65536 \\* 65536` overflows") as caught:
        program.launch("k", *vector_arguments(3), blocks=3)
    assert caught.value.core == 2


@pytest.mark.parametrize("blocks", [1, 3])
def test_trips_that_run_side_by_side(blocks):
    def with_last_safe_trip(trip):
        return edited(TILES, "int32_t first", f"int32_t v = t + {2**31 - 1 - trip}; int32_t first")

    run(with_last_safe_trip(59), *tile_arguments(60, blocks), blocks=blocks)
    source = edited(TILES, "int32_t first", "int32_t v = 7 / (t - 40); int32_t first")
    assert fault_of(source, *tile_arguments(60, blocks), blocks=blocks).code == CODE
    fault = fault_of(with_last_safe_trip(40), *tile_arguments(60, blocks), blocks=blocks)
    assert fault.reason.startswith("`41 + ")


def test_wrapping_text_has_the_same_estimated_cycles():
    product = "(int32_t)((uint32_t)j * 64u)"
    first = "(int32_t)((uint32_t)(t * GetBlockNum() + GetBlockIdx() - 1) * 100u + 100u)"
    source = edited(TILES, "j * 64", product, "(t * GetBlockNum() + GetBlockIdx()) * 100", first)
    plain, wrapping = (run(text, *tile_arguments(40, 3), blocks=3) for text in (TILES, source))
    assert (wrapping.time_us, wrapping.fallbacks) == (plain.time_us, plain.fallbacks)


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("constexpr int v = INT32_MAX + 1;", "`2147483647 + 1` overflows"),
        ("constexpr int v = twice(INT32_MAX);", "`2147483647 * 2` overflows"),
        ("constexpr int8_t v = (int8_t)300.0f;", "does not fit in int8_t"),
        ("static_assert((1 << 32) != 5);", "count outside"),
        ("int v[65536 * 65536 + 1];", "overflows"),
        ("switch (0) { case 1 / 0: break; }", "divides by zero"),
        ("SetFlag<(HardEvent)(-1 << 1)>(0);", "negative"),
        ("\n#if INT64_MAX + 1\n#endif\n", "overflows"),
    ],
)
def test_a_required_constant_is_a_source_error(statement, reason):
    error = refusal(kernel("", statement, "constexpr int twice(int x) { return x * 2; }"))
    assert reason in error.reason and not error.unsupported


@pytest.mark.parametrize("expression", ["INT32_MAX + 1", "twice(INT32_MAX)"])
def test_what_could_be_folded_is_a_fault_when_it_is_reached(expression):
    body = f"if (n) {{ const int v = {expression}; }}"
    source = kernel("int32_t n", body, "constexpr int twice(int x) { return x * 2; }")
    run(source, 0)
    assert fault_of(source, 1).code == CODE
