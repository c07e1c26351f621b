"""The stacks of a SIMD function, of a thread and of the scalar unit."""

import numpy as np
import pytest

from tests.emulator.restrictions.reports import reports, verdict
from tests.emulator.running import around_vector_code, kernel, line_of, run, vector_arguments

pytestmark = pytest.mark.filterwarnings("error")

VECTOR_STACK, THREAD_STACK = "error[vector-stack]", "error[thread-stack]"


def each(count, statement):
    return "\n".join(statement.replace("#", str(n)) for n in range(count))


def loads(count, name="r"):
    load = f"LoadAlign<float, LoadDist::DIST_BRC_B32>({name}#, x + #);"
    return each(count, f"RegTensor<float> {name}#; {load}")


def sums(count, name="r"):
    return each(count, f"Add(a, a, {name}#, all);")


def function(code, helpers=""):
    """`a` is live throughout, beside the registers of the code."""
    text = around_vector_code(
        f"LoadAlign(a, x);\n{code}\nStoreAlign(y, a, all);", 256, ", int n", ", 2"
    )
    return text.replace("__simd_vf__", f"{helpers}\n__simd_vf__")


LOOP = "for (uint16_t i = 0; i < n; ++i)"
HELPER = f"""__simd_callee__ inline void more(RegTensor<float>& a, __ubuf__ float* x, MaskReg& all)
{{ if (!x) return; {loads(30)} {sums(30)} }}"""


@pytest.mark.parametrize(
    ("code", "live"),
    [
        (loads(55) + sums(55), None),
        (loads(56) + sums(56), 57),
        (loads(80), None),
        (loads(40) + sums(40) + loads(40, "s") + sums(40, "s"), None),
        (each(80, "RegTensor<float> r#;") + sums(80), None),
        (f"{loads(30)} {LOOP} {{ {sums(30)} {loads(30, 's')} {sums(30, 's')} }}", 61),
        (f"{LOOP} {{ {loads(30)} {sums(30)} {loads(30, 's')} {sums(30, 's')} }}", None),
        (f"{loads(30)} if (n) {{ {loads(30, 's')} {sums(30, 's')} }} else {{ {sums(30)} }}", None),
        (f"{loads(30)} if (n) {{ {sums(30)} }} else {{ {loads(30, 's')} {sums(30, 's')} }}", None),
        (f"{loads(30)} {loads(30, 's')} if (n) {{ {sums(30)} }} else {{ {sums(30, 's')} }}", 61),
        (f"{loads(30)} more(a, x, all); {sums(30)}", 61),
        (f"{loads(30)} {sums(30)} more(a, x, all);", None),
        (
            "RegTensor<float> r[60];"
            + each(60, "LoadAlign(r[#], x);")
            + each(60, "Add(a, a, r[#], all);"),
            61,
        ),
        ("RegTensor<float> r[60];" + each(60, "LoadAlign(r[#], x); Add(a, a, r[#], all);"), None),
        (
            each(28, "RegTensor<int64_t, RegTraitNumTwo> w#; LoadAlign(w#, (__ubuf__ int64_t*)x);")
            + each(28, "StoreAlign((__ubuf__ int64_t*)spare, w#, all);"),
            57,
        ),
    ],
    ids=lambda value: value if not isinstance(value, str) else "",
)
def test_56_vector_registers_can_be_live(code, live):
    found = reports(function(code, HELPER * ("more" in code)), *vector_arguments(1))
    assert [report.code for report in found] == ["vector-stack"] * bool(live)
    assert all(f"{live} vector registers are live" in report.reason for report in found)


def test_loading_values_where_they_are_used_clears_the_vector_stack():
    (x, expected), (_, y) = vector_arguments(1), vector_arguments(1)
    text = function(loads(80) + "\n" + sums(80))
    (error,) = reports(text, x, y)
    assert error.line == line_of(text, "(r79, x")
    run(text, x, expected, ignore=["vector-stack"])
    late = "LoadAlign<float, LoadDist::DIST_BRC_B32>(b, x + #); Add(a, a, b, all);"
    run(function(each(80, late)), x, y)
    assert y[0, 0] == expected[0, 0] == sum(range(80))


def array(length, name="a", type_="int"):
    fill = f"for (int i = 0; i < {length}; ++i) {name}[i] = i;"
    return f"{type_} {name}[{length}]; {fill} X[1] = {name}[X[0]];"


def in_a_thread(body, before=""):
    function = f"{before}\n__simt_vf__ inline void f(__gm__ int* X, __ubuf__ int* U) {{\n{body}\n}}"
    tile = "LocalTensor<int> u(TPosition::VECCALC, 0, 512);"
    call = "asc_vf_call<f>(dim3(1), X, (__ubuf__ int*)u.GetPhyAddr()); PipeBarrier<PIPE_ALL>();"
    return kernel("__gm__ int* X", tile + call, function)


CALLEES = f"""__simt_callee__ inline void g(__gm__ int* X) {{ {array(200)} }}
__simt_callee__ inline void fill(int* p, int n) {{ for (int i = 0; i < n; ++i) p[i] = i; }}"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (array(288), ""),
        (array(289), THREAD_STACK),
        (array(1152, type_="uint8_t"), ""),
        (array(200) + array(200, "b"), THREAD_STACK),
        (f"{{ {array(200)} }} {{ {array(200)} }}", ""),
        (f"if (X[0]) {{ {array(200)} }} else {{ {array(200)} }}", ""),
        (f"{array(200)} if (X[0]) {{ {array(200, 'b')} }}", THREAD_STACK),
        ("g(X); g(X);", ""),
        (f"{array(200)} g(X);", THREAD_STACK),
        ("int a[300]; fill(a, X[0]); X[1] = a[0];", THREAD_STACK),
        ("int a[20][20]; a[X[0]][0] = 1; X[1] = a[0][0];", THREAD_STACK),
        ("struct { int a[300]; } s; s.a[X[0]] = 1; X[1] = s.a[0];", THREAD_STACK),
        ("int a[512]; a[3] = X[0]; X[1] = a[3];", ""),
        ("const int a[512] = {1, 2, 3}; X[1] = a[X[0]];", ""),
    ],
)
def test_a_threads_stack_has_1152_bytes(body, expected):
    assert verdict(in_a_thread(body, CALLEES), np.int32([7, 0])) == expected


def test_an_array_in_the_ub_clears_the_threads_stack():
    text = in_a_thread(array(512, "big"))
    (error,) = reports(text, x := np.int32([7, 0]))
    assert error.line == line_of(text, "int big[512]")
    assert "2,048 of them for `big`" in error.reason
    run(text, x, ignore=["thread-stack"])
    run(text.replace("int big[512];", "__ubuf__ int* big = U;"), y := np.int32([7, 0]))
    assert list(x) == list(y) == [7, 7]


@pytest.mark.parametrize(("length", "expected"), [(8192, ""), (8193, "warning[scalar-stack]")])
def test_the_scalar_stack_has_32_kib(length, expected):
    text = kernel("__gm__ int* X", array(length))
    assert verdict(text, np.int32([7, 0])) == expected
    tile = f"LocalTensor<int> u(TPosition::VECCALC, 0, {length});"
    tile += "auto a = (__ubuf__ int*)u.GetPhyAddr();"
    assert verdict(text.replace(f"int a[{length}];", tile), np.int32([7, 0])) == ""
