import sys

import pytest

from ascend_lang import emulator
from ascend_lang.emulator.frontend import limits
from ascend_lang.hardware.target import Memory, Target
from tests.emulator.frontend.harness import kernel, refusal, results

DOUBLING = "#define A0 1\n" + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40))
ENDLESS_TYPE = "template <int N> struct S { static constexpr int v = S<N + 1>::v; };"
DOUBLING_TYPE = """template <class A, class B> struct Pair { A a; B b; };
template <class T, int N> struct S : S<Pair<T, T>, N - 1> {};
template <class T> struct S<T, 0> { using type = T; };"""
BRANCHING = """template <int N, long M> __aicore__ void f()
{ if constexpr (N > 0) { f<N - 1, 2 * M>(); f<N - 1, 2 * M + 1>(); } }"""

PAST_A_LIMIT = {
    "bytes": (" " * (limits.SOURCE_BYTES.most + 1), ""),
    "parentheses": ("(" * 5000 + "1" + ")" * 5000 + ";", ""),
    "blocks": ("{" * 200 + "}" * 200, ""),
    "prefixes": ("!" * 5000 + "one;", ""),
    "statements": ("if (one) " * 5000 + ";", ""),
    "assignments": ("one = " * 5000 + "1;", ""),
    "template arguments": ("S<" * 500 + "int" + ">" * 500 + " s;", "template <class> struct S {};"),
    "conditions": ("", "#if " + "!" * 5000 + "1\n#endif"),
    "macro growth": ("A40;", DOUBLING),
    "macro arguments": ("F(" * 5000 + ")" * 5000, "#define F(x) x"),
    "class recursion": ("put(S<0>::v);", ENDLESS_TYPE),
    "function recursion": ("f<0>();", "template <int N> __aicore__ void f() { f<N + 1>(); }"),
    "instances": ("f<40, 0>();", BRANCHING),
    "a growing pack": (
        "f(1);",
        "template <class... A> __aicore__ void f(A... a) { f(a..., a...); }",
    ),
    "a long sequence": ("std::make_index_sequence<1000000000> s;", ""),
    "endless bases": ("S<0> s;", "template <int N> struct S : S<N + 1> {};"),
    "a doubling type": ("S<int, 60>::type x;", DOUBLING_TYPE),
    "a doubling pattern": (
        "f(1);",
        "template <class, class> struct P {}; template <class T> using D = P<T, T>;"
        f"template <class T> __aicore__ void f({'D<' * 40}T{'>' * 40}) {{}}",
    ),
    "endless substitution": (
        "f<0>(1);",
        "template <int N> struct S { using type = typename S<N + 1>::type; };"
        "template <int N> __aicore__ typename S<N>::type f(int) {}"
        "template <int N> __aicore__ void f(...) {}",
    ),
    "constexpr loop": ("put(f());", "constexpr int f() { while (true) {} return 0; }"),
    "constexpr recursion": ("put(f(0));", "constexpr int f(int n) { return f(n + 1); }"),
    "local array": ("int a[1000][1000][1000] = {};", ""),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_text_past_a_limit_is_refused(name):
    frames = sys.getrecursionlimit()
    error = refusal(kernel(*PAST_A_LIMIT[name]))
    assert error.unsupported and "limit of" in error.reason
    assert len(str(error)) < 2000
    assert sys.getrecursionlimit() == frames


def test_a_file_that_includes_itself_is_refused(tmp_path):
    (tmp_path / "a.h").write_text('#include "a.h"\n#include "a.h"')
    assert "depth of includes" in refusal(tmp_path / "a.h").reason


def test_text_just_inside_the_limits_runs():
    depth = limits.NESTING.most - 8
    assert results("put(" + "(1 + " * depth + "one" + ")" * depth + ");") == [depth + 1]
    assert results("put(one" + " + one" * 1000 + ");") == [1001]
    assert results("if (one) " * 40 + "put(7);") == [7]


def test_a_long_else_if_chain_is_not_nesting_too_deep():
    chain = "".join(f"if (one == {n}) put({n}); else " for n in range(50, 0, -1))
    assert results(chain + ";") == [1]


def test_static_arrays_must_fit_in_the_targets_ub():
    capacity = Target().memories[Memory.UB].bytes
    arrays = "__ubuf__ uint8_t a[1]; __ubuf__ uint8_t b[{}];"  # `b` starts at 32
    emulator.load(kernel(arrays.format(capacity - 32)))
    error = refusal(kernel(arrays.format(capacity - 31)))
    assert f"need {capacity + 1:,} bytes of UB" in error.reason
