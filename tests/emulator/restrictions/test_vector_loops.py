"""Scalar work in the loops of a SIMD function, and inner bounds from an outer counter."""

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.restrictions.reports import reports, verdict
from tests.emulator.running import around_vector_code, line_of, run, vector_arguments

pytestmark = pytest.mark.filterwarnings("error")

ERROR, WARNING = "error[scalar-in-vector-loop]", "warning[scalar-in-vector-loop]"
ROWS = "for (uint16_t i = 0; i < rows; ++i)"
HELPERS = """
__simd_callee__ inline float twice(float v) { return v * 2.0f; }
__simd_callee__ inline void scale(RegTensor<float>& r, float v, MaskReg& m) {
    Muls(r, r, v + 1.0f, m);
}
__simd_callee__ inline void grow(int32_t& n) { n = n * 3 + 1; }
__simd_callee__ inline void repeat(RegTensor<float>& r, uint16_t n, MaskReg& m) {
    for (uint16_t j = 0; j < n; ++j) Adds(r, r, 1.0f, m);
}
__simd_callee__ inline int32_t smaller(int32_t p, int32_t q) { if (p < q) return p; return q; }
__simd_callee__ inline void maybe(RegTensor<float>& r, float v, uint16_t n, MaskReg& m) {
    if (n == 0) return;
    for (uint16_t j = 0; j < n; ++j) Muls(r, r, v * v, m);
}
struct Shape { uint16_t rows; float factor; };
"""


def function(code, helpers=HELPERS):
    """`a` goes from and to the first row. `s` is 2, `rows` is 4, and `wide` is 64 bits of 3."""
    body = f"RegTensor<int32_t> n; LoadAlign(a, x);\n{code}\nStoreAlign(y, a, all);"
    text = around_vector_code(body, 256, ", float s, uint16_t rows, int64_t wide", ", 2.0f, 4, 3")
    return text.replace("__simd_vf__", f"{helpers}\n__simd_vf__")


def verdict_on(code):
    return verdict(function(code), *vector_arguments(1))


@pytest.mark.parametrize(
    "code",
    [
        f"{ROWS} Muls(a, a, s * i + 1.0f, all);",
        f"{ROWS} Adds(a, a, (float)i, all);",
        f"{ROWS} Duplicate(n, (int32_t)x[i]);",
        f"{ROWS} Muls(a, a, -x[i], all);",
        f"{ROWS} {{ Muls(a, a, x[0] * s, all); StoreAlign(y + i * 64, a, all); }}",
        f"float t = 0; {ROWS} {{ t += s; }} Adds(a, a, t, all);",
        f"int32_t t = 1; {ROWS} {{ t = t * 3; Duplicate(n, t); }}",
        f"int32_t t = 1; {ROWS} {{ t += t; Duplicate(n, t); }}",
        f"int32_t t = 0; {ROWS} {{ t += i; Duplicate(n, t); }}",
        f"int32_t t = 0; {ROWS} {{ t = t + 1; }} Duplicate(n, t);",
        f"{ROWS} Duplicate(n, i < 2 ? 5 : 7);",
        f"{ROWS} Duplicate(n, (int32_t)(i == 2));",
        f"{ROWS} Duplicate(n, smaller(i, 2));",
        f"{ROWS} Duplicate(n, Std::min(i, 2));",
        f"{ROWS} {{ float t = s; if (i > 1) t = 0; Adds(a, a, t, all); }}",
        f"{ROWS} {{ if (i == 2) break; Adds(a, a, s, all); }}",
        f"{ROWS} {{ if (i == 2) return; Adds(a, a, s, all); }}",
        f"{ROWS} y[64 + i] = s;",
        f"{ROWS} *y = 0;",
        f"float t[4]; {ROWS} t[i] = s; Adds(a, a, t[1], all);",
        f"float t[60000]; t[7] = s; {ROWS} Adds(a, a, t[i] * s, all);",
        f"{ROWS} Muls(a, a, twice(x[i]), all);",
        f"{ROWS} scale(a, x[i], all);",
        f"{ROWS} maybe(a, x[i], rows, all);",
        f"int32_t t = 0; {ROWS} {{ grow(t); Duplicate(n, t); }}",
        f"{ROWS} {{ Shape t{{rows, x[i]}}; Muls(a, a, t.factor * s, all); }}",
        f"{ROWS} for (uint16_t j = 0; j < rows; ++j) Adds(a, a, s * i, all);",
        "for (uint16_t i = 0; i < 4; ++i) Adds(a, a, s * i, all);",
        "\n#pragma unroll 2\nfor (uint16_t i = 0; i < 4; ++i) Adds(a, a, s * i, all);",
        f"\n#pragma unroll\n{ROWS} Adds(a, a, s * i, all);",
    ],
)
def test_scalar_work_that_changes_with_the_trips_is_refused(code):
    assert verdict_on(code) == ERROR


@pytest.mark.parametrize(
    "code",
    [
        f"{ROWS} {{ if (i < rows - 1) Adds(a, a, s, all); }}",
        f"{ROWS} {{ if (i == 1) continue; Adds(a, a, s, all); }}",
        f"{ROWS} {{ uint32_t t = i == rows - 1 ? 9 : 64; m = UpdateMask<float>(t); }}",
        f"{ROWS} {{ m = i < 2 ? all : half; Adds(a, a, s, m); }}",
        f"{ROWS} LoadAlign(a, x + smaller(i, 2) * 64);",
        f"int32_t t = 0; {ROWS} {{ Arange(n, t); t = t + rows; }}",
        f"int32_t t = 0; {ROWS} {{ t = t + 1; Adds(a, a, s, all); }}",
        "for (uint32_t i = 0; i < rows; ++i) y[64 + i] = x[i];",
    ],
)
def test_what_some_of_the_vendors_operators_do_is_only_a_warning(code):
    assert verdict_on(code) == WARNING


@pytest.mark.parametrize(
    "code",
    [
        "Muls(a, a, s * s + (float)rows, all); y[64] = rows > 2 ? s : 0.0f;",
        f"{ROWS} Muls(a, a, s * 0.5f + rows, all);",
        f"{ROWS} {{ float t = twice(s); scale(a, t, all); }}",
        f"{ROWS} Muls(a, a, x[0] * s, all);",
        f"{ROWS} {{ maybe(a, s, rows, all); Duplicate(n, smaller(rows, 2)); }}",
        f"{ROWS} {{ if (rows > 2) Adds(a, a, s, all); }}",
        f"{ROWS} LoadAlign(a, rows > 2 ? x + i * 64 : x);",
        f"{ROWS} {{ Shape t{{i, s}}; Muls(a, a, t.factor * s, all); }}",
        f"{ROWS} {{ Muls(a, a, x[i], all); StoreAlign(y + i * 64, a, all); }}",
        f"{ROWS} LoadAlign(a, x + (i / 2 * 2 + i % 2) * 64);",
        f"{ROWS} Arange(n, i * 64 + rows);",
        f"float t[60000]; t[7] = s; {ROWS} Adds(a, a, t[7] * s, all);",
        f"{ROWS} {{ LoadAlign(a, x); x += 64; }}",
        f"uint32_t t = 0; {ROWS} {{ LoadAlign(a, x + t); t += ((__ubuf__ uint32_t*)x)[i]; }}",
        f"uint32_t t = 200; {ROWS} {{ m = UpdateMask<float>(t); Adds(a, a, s, m); }}",
        f"{ROWS} LoadAlign<float, PostLiteral::POST_MODE_UPDATE>(a, x, 64);",
        f"{ROWS} {{ StoreAlign(y, a, all); return; }}",
        f"{ROWS} {{ ASCEND_LANG_FOR_CHECKS(Duplicate(n, i < 2 ? 5 : 7)); Adds(a, a, s, all); }}",
        "\n#pragma unroll\nfor (uint16_t i = 0; i < 4; ++i) Adds(a, a, s * i, all);",
        "for (uint16_t i = 0; i < 1; ++i) y[64 + i] = s * i;",
    ],
)
def test_invariants_addresses_and_plain_reads_draw_no_report(code):
    assert verdict_on(code) == ""


def inner(header):
    return f"for (uint16_t j = {header}; ++j) Adds(a, a, 1.0f, all);"


@pytest.mark.parametrize(
    "code",
    [
        f"{ROWS} {inner('0; j < i')}",
        f"{ROWS} {inner('0; j + 1 < i')}",
        f"{ROWS} {inner('0; j <= i')}",
        f"{ROWS} {inner('i; j < rows')}",
        f"{ROWS} {{ uint32_t left = rows - i, last = left; {inner('0; j < last')} }}",
        f"{ROWS} {{ Shape t{{i, s}}; {inner('0; j < t.rows')} }}",
        f"{ROWS} {inner('0; j < ((__ubuf__ uint16_t*)x)[i]')}",
        f"uint16_t t = 0; {ROWS} {{ {inner('0; j < t')} ++t; }}",
        f"{ROWS} for (uint16_t k = 0; k < rows; ++k) {inner('0; j < i')}",
        f"{ROWS} repeat(a, i, all);",
    ],
)
def test_an_inner_bound_from_an_outer_counter_is_a_warning(code):
    assert verdict_on(code) == "warning[varying-bound]"


@pytest.mark.parametrize(
    "code",
    [
        f"{ROWS} {inner('0; j < rows')}",
        f"{ROWS} {{ uint16_t t = i; LoadAlign(a, x + t * 64); t = 3; {inner('0; j < t')} }}",
        f"{ROWS} repeat(a, rows, all);",
        f"uint16_t t = 8; {ROWS} {{ t = t / 2; {inner('0; j < t')} }}",
        f"uint16_t i = 0; for (; i < rows; ++i) Adds(a, a, s, all); {inner('0; j < i')}",
        f"\n#pragma unroll\nfor (uint16_t i = 0; i < 4; ++i) {inner('0; j < i')}",
    ],
)
def test_other_bounds_draw_no_report(code):
    assert verdict_on(code) == ""


@pytest.mark.parametrize(
    ("offset", "expected"),
    [
        ("rows / wide", "error[wide-division]"),
        ("(uint64_t)wide % rows", "error[wide-division]"),
        ("wide / 3", "warning[wide-division]"),
        ("(int32_t)wide / rows", ""),
        ("(int64_t)rows / (int64_t)rows", ""),
        ("wide / 64 + wide % 2", ""),
        ("rows / sizeof(float)", ""),
        ("six / three", ""),
        ("wide / (three + 1)", ""),
    ],
)
def test_a_64_bit_division(offset, expected):
    assert verdict_on(f"int64_t six = 6, three = 3; LoadAlign(a, x + ({offset}) * 64);") == expected


COUNTER = "Duplicate(n, (int32_t)i); Compares<int32_t, CMPMODE::LT>(m, n, 2, all);"
ADD_WHERE = "Adds(b, a, s, all); Select(a, b, a, m);"
# What is reported, a phrase of its remedy, and the same code after following it.
REMEDIES = [
    (
        f"{ROWS} Adds(a, a, x[i] * s, all);",
        "broadcasting LoadAlign",
        f"""{ROWS} {{ LoadAlign<float, LoadDist::DIST_BRC_B32>(b, x + i);
            Muls(b, b, s, all); Add(a, a, b, all); }}""",
    ),
    (
        f"{ROWS} Adds(a, a, i < 2 ? s : 0.0f, all);",
        "Compares and Select",
        f"{ROWS} {{ {COUNTER} {ADD_WHERE} }}",
    ),
    (
        f"{ROWS} {{ if (i == 2) break; Adds(a, a, s, all); }}",
        "mask the late ones",
        f"{ROWS} {{ {COUNTER} {ADD_WHERE} }}",
    ),
    (
        f"{ROWS} y[64 + i] = s;",
        "one-element StoreAlign",
        f"""{ROWS} {{ Duplicate(b, s);
            StoreAlign<float, StoreDist::DIST_FIRST_ELEMENT_B32>(y + 64 + i, b, all); }}""",
    ),
    (
        f"int32_t t = 1; {ROWS} t *= 3; Duplicate((RegTensor<int32_t>&)a, t);",
        "carry it in a register",
        f"Duplicate(n, 1); {ROWS} Muls(n, n, 3, all); a = (RegTensor<float>&)n;",
    ),
    (
        f"{ROWS} for (uint16_t j = 0; j < i; ++j) Adds(a, a, s, all);",
        "a Compares mask",
        f"""{ROWS} for (uint16_t j = 0; j < rows; ++j) {{ Duplicate(n, (int32_t)j);
            Compares<int32_t, CMPMODE::LT>(m, n, (int32_t)i, all); {ADD_WHERE} }}""",
    ),
    (
        "LoadAlign(a, x + rows / wide * 64);",
        "divide in 32 bits",
        "LoadAlign(a, x + rows / (int32_t)wide * 64);",
    ),
]


@pytest.mark.parametrize(("broken", "advice", "mended"), REMEDIES)
def test_following_the_remedy_clears_the_report_and_keeps_the_result(broken, advice, mended):
    (x, expected), (_, y) = vector_arguments(1), vector_arguments(1)
    (report,) = reports(function(broken), x, y)
    assert advice in report.remedy
    run(function(broken), x, expected, ignore=[report.code])
    run(function(mended), x, y)
    assert np.array_equal(y, expected)
    assert not np.array_equal(y, x)


def test_a_report_names_its_line_its_python_line_and_the_loop():
    text = function(f"{ROWS} {{\n// rows.py:7 | y[i] *= s * i\nMuls(a, a, s * i, all); }}")
    (error,) = reports(text, *vector_arguments(1))
    assert error.line == line_of(text, "Muls(a, a, s * i")
    assert "rows.py:7" in str(error.python_line)
    assert f":{line_of(text, ROWS)} | for" in str(error)


def test_an_error_comes_with_every_launch_and_changes_nothing():
    program = emulator.load(function(f"{ROWS} Adds(a, a, s * i, all);"))
    x, y = vector_arguments(1)
    for _ in range(2):
        with pytest.raises(emulator.SourceError, match="AIV loop"):
            program.launch("k", x, y)
    assert not y.any()


def test_helpers_that_double_at_each_level_are_checked_at_once():
    level = "__simd_callee__ inline int h%d(int v, int n) { if (n) return v; return %s; }"
    levels = [level % (n, f"h{n - 1}(v, n) + h{n - 1}(v, n)") for n in range(1, 25)]
    helpers = "\n".join([HELPERS, level % (0, "v"), *levels])
    clean, arguments = f"{ROWS} Duplicate(n, h24(i, rows));", vector_arguments(1)
    assert verdict(function(clean, helpers), *arguments) == ""
    broken = f"{clean} {ROWS} maybe(a, x[i], rows, all);"
    assert verdict(function(broken, helpers), *arguments) == ERROR
