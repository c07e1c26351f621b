"""Automatic barriers, and variables and loops in thread-level code."""

import numpy as np
import pytest

from ascend_lang import emulator
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels.programs import Program, small
from tests.tir_passes.simt.regions import barriers, refusal, scheduled, simt, threaded, zeros

X = small(128)
T = np.arange(128)
TREE = """
    for level in range(7):
        if t < (64 >> level):
            x[t] += x[t + (64 >> level)]
    y[t] = x[0]
"""
ORDERED = {
    "read after write": ("x[t] = x[t] * 2\ny[t] = x[127 - t]", 2 * X[::-1]),
    "write after read": ("v = x[127 - t]\nx[t] = v\ny[t] = x[t]", X[::-1]),
    "a tree": (TREE, X.sum()),
    "inside a branch": (
        """
        if x[t] > -99 and t < 100:
            v = x[t] + 1
            for r in range(3):
                y[t] = v
                v2 = y[99 - t]
                y[t] = v2 + v
        else:
            y[t] = 5
        """,
        np.r_[X[:100] + X[99::-1] + 2, [5] * 28],
    ),
    "a loop's condition": (
        """
        while y[0] < 3:
            y[t] += 1
        """,
        3,
    ),
    "loops and threads": (
        """
        for i in T.Parallel(64):
            x[2 * i] = 1
        y[t] = x[t]
        """,
        np.where(T % 2, X, 1),
    ),
    "an atomic": ("T.atomic_add(x[0], 1)\ny[t] = x[0]", X[0] + 128),
    "one update for all": ("x[5] += 1\ny[t] = x[5]", X[5] + 1),
    "a view": ("x[t] = 2\ny[t] = T.reshape(x, (2, 64))[1 - t // 64, t % 64]", 2),
}


@pytest.mark.parametrize(("body", "expected"), ORDERED.values(), ids=ORDERED)
def test_barriers_order_what_threads_share(body, expected):
    for tiles in scheduled(threaded(body, x=X, y=zeros(128)), 128, range(3)):
        np.testing.assert_array_equal(tiles["y"], np.broadcast_to(expected, 128))


@pytest.mark.parametrize("case", ["read after write", "a tree", "an atomic", "a loop's condition"])
def test_each_of_those_barriers_is_needed(case):
    kernel = threaded(ORDERED[case][0], x=X, y=zeros(128)).compile(simt(128))
    first, *others = kernel.source.split("asc_syncthreads();")
    assert others
    for skipped in range(len(others)):
        kept = ("asc_syncthreads();" * (n != skipped) + part for n, part in enumerate(others))
        with pytest.raises(emulator.Fault, match="race"):
            kernel.with_source(first + "".join(kept))(X.copy(), zeros(128))


@pytest.mark.parametrize(
    "body",
    [
        "x[t] += 1\ny[t] = x[t]",
        "for k in range(4):\n    z[t * 4 + k] = x[t]",
        "for i in T.Parallel(512):\n    z[i] = i\nfor k in T.Parallel(512):\n    z[k] *= 2",
        "T.fill(x, 1)\ny[t] = x[t]",
        "T.atomic_add(x[0], 1)\nT.atomic_add(x[t], 1)",
    ],
)
def test_a_thread_needs_no_barrier_for_its_own_elements(body):
    assert barriers(threaded(body, x=X, y=zeros(128), z=zeros(512)), 128) == 0


def test_the_users_barrier_is_not_doubled():
    assert barriers(threaded("x[t] = 1\nT.sync_threads()\ny[t] = x[t ^ 64]", x=X, y=X), 128) == 1


NESTED = """
    for i in T.Parallel(5):
        if flags[i] > 0:
            peak = T.alloc_var("float32", init=-3)
            for j in T.Parallel(300):
                peak = T.max(peak, x[i, j])
            tops[i] += peak
            for j in T.Parallel(300):
                y[i, j] = x[i, j] - tops[i]
            for j in T.Parallel(300):
                x[i, j] = y[i, 299 - j]
"""
RAGGED = """
    total = T.alloc_var("float32", init=7)
    for i in T.Parallel(5):
        for k in range(i):
            for j in T.Parallel(300):
                x[i, j] += tops[i]
            tops[i] = x[i, k]
        total += tops[i]
    y[0, 0] = total
"""
TRIANGLE = """
    for i in T.Parallel(5):
        for j in T.Parallel(50 * i + 1):
            tops[i] += x[i, j]
"""
ONE_ITERATION = """
    found = T.alloc_var("float32", init=0)
    for j in range(300):
        if j == 170:
            found = x[1, j]
    for i, j in T.Parallel(5, 300):
        y[i, j] = found
"""


@pytest.mark.parametrize("threads", [100, 256])
@pytest.mark.parametrize("body", [NESTED, RAGGED, TRIANGLE, ONE_ITERATION], ids=range(4))
def test_loops_inside_loops(body, threads):
    tiles = {"x": small((5, 300)), "y": small((5, 300), seed=1), "tops": small(5)}
    program = Program(body, tiles | {"flags": np.array([1, 0, 1, 1, 0], "int32")})
    program.check(simt(threads), optimise=[True])


@pytest.mark.parametrize("partial", ["T.alloc_var('float32')", "T.alloc_local((1,), 'float32')"])
def test_partial_sums_that_the_user_combines_stay_with_their_threads(partial):
    name = "part" if "var" in partial else "part[0]"
    body = f"""
        part = {partial}
        {name} = 0
        for i in T.Parallel(1000):
            {name} += x[i]
        y[t] = T.simt.AllReduce(T.simt.SumOp, 128, 1, 0).run({name})
    """
    x = small(1000)
    assert set(threaded(body, x=x, y=zeros(128)).emulated(simt(128))["y"]) == {x.sum()}


def test_a_total_that_every_thread_would_add_is_refused():
    body = """
        total = T.alloc_var("float32", init=0)
        for i in T.Parallel(128):
            total += x[i]
        {}T.atomic_add(y[0], total)
    """
    assert "T.alloc_local" in str(refusal(threaded(body.format(""), x=X, y=zeros(1))))
    once = threaded(body.format("if t == 0: "), x=X, y=zeros(1))
    assert once.emulated(simt(128))["y"] == X.sum()


def test_a_variable_from_outside_a_loop_may_be_its_temporary():
    body = """
        v = T.alloc_var("float32")
        for i in T.Parallel(128):
            v = x[i]
            if v < 0:
                v = -v
            x[i] = v
    """
    np.testing.assert_array_equal(Program(body, {"x": X}).emulated(simt(32))["x"], abs(X))


@pytest.mark.parametrize(
    "body",
    [
        "for i in T.Parallel(127):\n    x[i + 1] = x[i]",
        "for i in T.Parallel(128):\n    x[at[i]] += 1",
        "v = T.alloc_var('float32', 0)\nfor i in T.Parallel(128):\n    v += x[i]\n    x[i] = v",
        "v = T.alloc_var('float32')\nfor i in T.Parallel(128):\n    v = x[i]\nx[0] = v",
    ],
)
def test_a_dependence_between_iterations_is_refused(body):
    assert refusal(Program(body, {"x": X, "at": zeros(128, "int32")})).code == "dependence"


def test_repeated_indices_in_a_scatter_are_a_fault():
    tiles = {"x": X, "at": (T // 2).astype("int32")}
    with pytest.raises(emulator.Fault, match="race"):
        Program("for i in T.Parallel(128):\n    x[at[i]] = i", tiles).emulated(simt(32))


def test_the_emitted_text_is_valid_cxx():
    body = """
        for i, j in T.Parallel(4, 70):
            u = T.tanh(x[i, j]) + T.log2(h[i, j]) / T.exp2(x[i, j])
            v = u + T.rsqrt(q[i, j]) * T.erf(u)
            q[i, j] = T.max(T.sigmoid(v), T.round(v))
            h[i, j] = T.cast(T.cast(v, "int8") // 3, "int64") + T.reinterpret(h[i, j], "int16")
        T.cumsum(x, dim=1)
        T.reduce_min(h, y[0:4])
        y[t] = T.warp_reduce_max(T.simt.AllReduce(T.simt.SumOp, 64, 1, 0).run_hopper(x[0, 0]))
    """
    tiles = {"x": small((4, 70)), "h": small((4, 70), "bfloat16"), "y": X}
    program = threaded(body, **tiles, q=small((4, 70), "float8_e4m3fn"))
    for precision in ("default", "exact"):
        assert_valid_cxx(program.compile(simt(128), precision=precision).source)


@pytest.mark.parametrize(
    "loop",
    [
        "for i in T.Parallel(n):\n    if i >= 1024: x[i - 1024] = 7",
        "for k in range(n):\n    if k == 1100: x[t] = 7",
    ],
)
def test_a_store_late_in_a_loop_of_run_time_length_is_ordered(loop):
    body = f"t = T.get_thread_binding()\n{loop}\ny[t] = x[127 - t]"
    program = Program(body, {"x": X, "y": zeros(128)}, {"n": 1152})
    np.testing.assert_array_equal(program.emulated(simt(128))["y"], 7)
