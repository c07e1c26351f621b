"""C's meaning, with values that are only known at run time, on cores in lockstep and alone."""

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.running import fault_of, kernel, run


def evaluated(expression, result=np.int64, setup="", functions=""):
    """The expression's value on cores 0 to 3, which is `c` there. `n` is -7 and `f` is 2.5."""
    c_type = "float" if result is np.float32 else "int64_t"
    body = f"int32_t c = GetBlockIdx(); {setup} Y[c * 16] = {expression};"
    y = np.zeros((4, 16), result)  # a cache line or more for each core
    run(kernel(f"__gm__ {c_type}* Y, int32_t n, float f", body, functions), y, -7, 2.5, blocks=4)
    return y[:, 0].tolist()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(n + c) / 2", [-3, -3, -2, -2]),
        ("(n + c) % 2", [-1, 0, -1, 0]),
        ("(c * 6 + 5) / 3", [1, 3, 5, 7]),
        ("(c * 6 - 7) % 3", [-1, -1, 2, 2]),
        ("12 / (c - 4)", [-3, -4, -6, -12]),
        ("(int32_t)(2147483646u + (uint32_t)c)", [2**31 - 2, 2**31 - 1, -(2**31), 1 - 2**31]),
        ("(uint32_t)c - 1u", [4294967295, 0, 1, 2]),
        ("(int8_t)(126 + c)", [126, 127, -128, -127]),
        ("n < (uint32_t)c", [0] * 4),
        ("n >> c", [-7, -4, -2, -1]),
        ("(uint32_t)n >> (28 + c)", [15, 7, 3, 1]),
        ("1 << (28 + c)", [2**28, 2**29, 2**30, -(2**31)]),
        ("~c ^ -c", [-1, 1, 3, 1]),
        ("(uint64_t)n * (uint64_t)(c + 1) >> 60", [15] * 4),
        ("c == 1 || !(c < 3)", [0, 1, 0, 1]),
        ("c != 2", [1, 1, 0, 1]),
        ("c > 0 && 6 / c > 2", [0, 1, 1, 0]),
        ("c > 1 ? n : c", [0, 1, -7, -7]),
        ("(int32_t)(f * (float)(c - 2))", [-5, -2, 0, 2]),
        ("(f > (float)c) + (f > (float)c)", [2, 2, 2, 0]),
        ("(bool)(f * (float)c)", [0, 1, 1, 1]),
    ],
)
def test_integers(expression, expected):
    assert evaluated(expression) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(float)(16777216 + c)", [16777216, 16777216, 16777218, 16777220]),
        ("(float)(half)(2048.0f + (float)c)", [2048, 2048, 2050, 2052]),
        ("-f / (float)c", [-np.inf, -2.5, -1.25, np.float32(-2.5) / np.float32(3)]),
    ],
)
def test_floats_round_to_their_type(expression, expected):
    assert evaluated(expression, np.float32) == expected


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        (
            "int v = 0; for (int i = 0; i < 9; ++i) { if (i == c) continue; "
            "if (i > 4) break; v += i; }",
            [10, 9, 8, 7],
        ),
        ("int v = 0; do { ++v; } while (v < c);", [1, 1, 2, 3]),
        (
            "int v = 0; switch (c) { case 1: v = 5; case 2: v += 1; break; default: v = -1; }",
            [-1, 6, 1, -1],
        ),
        ("int v; if (c == 0) v = 3; else if (c == 1) v = 4; else v = 5;", [3, 4, 5, 5]),
        ("Pair p{c, {1, 2}}, q = p; q.items[0] = 9; int v = p.items[0] + q.first;", [1, 2, 3, 4]),
        (
            "Pair p{c, {1, 2}}; int* at = &p.items[1]; p = Pair{0, {7, 8}}; int v = *at + c;",
            [8, 9, 10, 11],
        ),
        ("int v = c; twice(v); twice(v);", [0, 4, 8, 12]),
        ("Pair p{c, {1, 2}}; int v = spoil(p) + p.first;", [100, 101, 102, 103]),
        ("float g = f; *(uint32_t*)&g += c << 23; int v = (int)g;", [2, 5, 10, 20]),
        ("int v = (__gm__ int64_t*)((uint64_t)Y + 8 * c) - Y;", [0, 1, 2, 3]),
    ],
)
def test_statements_and_places(setup, expected):
    functions = """struct Pair { int first; int items[2]; };
        __aicore__ inline void twice(int& x) { x *= 2; }
        __aicore__ inline int spoil(Pair p) { p.first = 100; return p.first; }"""
    assert evaluated("v", setup=setup, functions=functions) == expected


def test_the_longest_chain_of_operators():
    assert evaluated("c" + " / 1 * 1" * 125) == [0, 1, 2, 3]


def test_loops_nested_past_pythons_limit_are_refused():
    loops = "".join(f"for (int i{n} = 0; i{n} < 1; ++i{n}) " for n in range(30))
    with pytest.raises(emulator.SourceError, match="too deeply"):
        evaluated("v", setup=f"int v = 0; {loops} ++v;")


def test_division_by_zero_names_the_core():
    fault = fault_of(
        kernel("__gm__ int64_t* Y", "Y[GetBlockIdx() * 8] = 6 / (GetBlockIdx() - 2);"),
        np.zeros(32, np.int64),
        blocks=4,
    )
    assert (fault.core, fault.reason) == (2, "`6 / 0` divides by zero")


def test_an_assertion_names_the_core():
    source = kernel(
        "", 'ascendc_assert(GetBlockIdx() != 3, "%s: %d%% at %ld\\n", "far", 5, GetBlockIdx());'
    )
    fault = fault_of(source, blocks=5)
    assert (fault.code, fault.core) == ("assert", 3)
    assert fault.reason == "far: 5% at `GetBlockIdx()`"
    run(source, blocks=5, ignore=["assert"])


def test_output_comes_once_and_core_by_core(capsys):
    body = (
        'int c = GetBlockIdx(); printf("a%d ", c); if (c % 2) printf("b%d ", c); '
        "ascendc_assert(c < 2);"
    )
    with pytest.raises(emulator.Fault):
        emulator.load(kernel("", body)).launch("k", blocks=4)
    assert capsys.readouterr().out == "a0 a1 b1 a2 "
    emulator.load(kernel("", body)).launch("k", blocks=4, ignore=["assert"])
    assert capsys.readouterr().out == "a0 a1 b1 a2 a3 b3 "


def test_cores_that_part_ways_keep_what_they_have_read():
    body = """int c = GetBlockIdx() * 16; int v = Y[c]; Y[c] = v + 1;
        for (int i = 0; i < v; ++i) Y[c] = Y[c] * 2;"""
    y = np.array([2, 0, 3, 2, 1], np.int32).repeat(16)
    assert not run(kernel("__gm__ int32_t* Y", body), y, blocks=5).fallbacks
    assert y[::16].tolist() == [12, 1, 32, 12, 4]
