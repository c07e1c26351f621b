"""Gathers, scatters and in-place state keep their serial meaning, without a wait for each row."""

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang import emulator
from ascend_lang.testing import random
from tests.cxx.syntax import assert_valid_cxx
from tests.tir_passes.sync.mutations import survivors

WIDTH, TILE, SLOTS = 64, 8, 500
tokens = T.dynamic("tokens")
Tokens, Table = T.Tensor((tokens, WIDTH)), T.Tensor((SLOTS, WIDTH))


def shuffled(count):
    return np.random.default_rng(0).permutation(SLOTS)[:count].astype("int32")


def fault_of(kernel, *arguments):
    with pytest.raises(emulator.Fault) as caught:
        kernel(*arguments)
    return caught.value


@al.jit
def scatter(form, promise=None):
    @T.prim_func
    def main(X: Tokens, At: T.Tensor((tokens,), "int32"), Y: Table):
        with T.Kernel(1):
            x, flat = T.alloc_shared((TILE, WIDTH), "float32"), T.reshape(Y, (SLOTS * WIDTH,))
            if promise == "before":
                T.assume_no_conflict(Y)
            for t in T.Pipelined(tokens // TILE, num_stages=2):
                if promise == "inside":
                    T.assume_no_conflict(Y)
                T.copy(X[t * TILE, 0], x)
                if form == "list":
                    T.copy(x, Y[At[t * TILE : (t + 1) * TILE], :])
                else:
                    for i in T.unroll(TILE, explicit=form == "unrolled"):
                        at = At[t * TILE + i]
                        T.copy(x[i], flat[at * WIDTH] if form == "flat" else Y[at, :])

    return main


@pytest.mark.parametrize(
    "form",
    ["loop", "list", *(pytest.param(f, marks=pytest.mark.sweep) for f in ("flat", "unrolled"))],
)
def test_a_scatter_waits_only_where_rows_may_repeat_and_the_last_one_wins(form):
    kernel, x, y = scatter(form), random((128, WIDTH)), np.zeros((SLOTS, WIDTH), "float32")
    promised = scatter("loop", "inside").profile(x, shuffled(128), y).time_us
    for at in (shuffled(128), np.arange(128, dtype="int32")):
        assert kernel.profile(x, at, y).time_us < 1.5 * promised

    def run(kernel):
        at, y = np.arange(128, dtype="int32") ** 2 % 11, np.zeros((SLOTS, WIDTH), "float32")
        kernel(x, at, y)
        for row in set(at):
            np.testing.assert_array_equal(y[row], x[at == row][-1])

    run(kernel)
    assert form == "unrolled" or not survivors(kernel, run)


@pytest.mark.parametrize(("form", "promise"), [("loop", "inside"), ("list", "before")])
def test_a_promised_scatter_has_no_barrier_and_a_repeated_row_is_a_race(form, promise):
    kernel, x, y = scatter(form, promise), random((24, WIDTH)), np.zeros((SLOTS, WIDTH), "float32")
    assert "PIPE_MTE3" not in kernel.source
    kernel(x, at := shuffled(24), y)
    np.testing.assert_array_equal(y[at], x)
    at[3] = at[2]
    assert fault_of(kernel, x, at, y).code == "race"


@al.jit
def update(promise, steps=1):
    @T.prim_func
    def main(State: Table, At: T.Tensor((tokens,), "int32"), Out: Table, unique: T.bool):
        with T.Kernel(1):
            s, target = T.alloc_shared((WIDTH,), "float32"), Out if promise == "apart" else State
            for t in T.Pipelined(tokens, num_stages=3):
                if promise == "branch":
                    if unique:
                        T.assume_no_conflict(State)
                elif callable(promise):
                    promise(State, At[t])
                for _ in T.unroll(steps, explicit=steps == 1):
                    T.copy(State[At[t], :], s)
                    for j in T.Parallel(WIDTH):
                        s[j] += 1
                    T.copy(s, target[At[t], :])

    return main


def whole(State, _):
    T.assume_no_conflict(State)


def one_row(State, at):
    T.assume_no_conflict(State[at, 0:WIDTH], level=0, cross=True)


@pytest.mark.parametrize("promise", [whole, one_row])
def test_promised_state_in_place_is_as_fast_as_out_of_place(promise):
    (state, out), at = np.zeros((2, SLOTS, WIDTH), "float32"), shuffled(60)
    update(promise)(state, at, out, True)
    assert (state[at] == 1).all() and state.sum() == at.size * WIDTH
    times = [update(p).profile(state, at, out, True).time_us for p in (promise, "apart", None)]
    assert times[0] <= times[1] and times[2] > 2 * times[0]
    assert fault_of(update(promise), state, at // 100, out, True).code == "race"


@pytest.mark.sweep
@pytest.mark.parametrize(
    "promise",
    [
        "branch",
        lambda State, _: T.assume_no_conflict(State, cross=False),
        lambda State, _: T.assume_no_conflict(State, level=-1),
        lambda State, at: T.assume_no_conflict(State[at], State[0]),
    ],
)
def test_a_promise_about_something_else_leaves_iterations_in_order(promise):
    state, out = np.zeros((2, SLOTS, WIDTH), "float32")
    update(promise)(state, np.int32([7] * 5), out, False)
    assert (state[7] == 5).all()


def test_an_inner_loop_that_returns_to_one_row_stays_in_order():
    state, out = np.zeros((2, SLOTS, WIDTH), "float32")
    update(whole, steps=4)(state, at := shuffled(5), out, True)
    assert (state[at] == 4).all()


@pytest.mark.parametrize(
    ("step", "barriers"), [("taken", 0), ("always", 0), ("twice", 0), ("odd", 1), ("back", 1)]
)
def test_stores_at_a_counter_need_no_barrier_if_it_surely_moves_on(step, barriers):
    def compact(X, Y, i, c):
        """The kernel's meaning, for one element."""
        if X[i] > 0:
            Y[c] = X[i]
            if step == "twice":
                Y[c + 1] = i
            c += {"taken": 1, "always": 1, "twice": 2, "odd": X[i] % 2, "back": 1}[step]
        return c + (step == "always") - (step == "back")

    @T.prim_func
    def main(X: T.Tensor((20,), "int32"), Y: T.Tensor((80,), "int32")):
        with T.Kernel(1):
            c = T.alloc_var("int32", 20)
            for i in range(20):
                if X[i] > 0:
                    Y[c] = X[i]
                    if step == "odd":
                        if X[i] % 2:
                            c += 1
                    else:
                        c += 1
                    if step == "twice":
                        Y[c] = i
                        c += 1
                if step in ("always", "back"):
                    c += 1 if step == "always" else -1

    kernel, x, (y, expected) = al.compile(main), random(20, "int32"), np.zeros((2, 80), "int32")
    kernel(x, y)
    c = 20
    for i in range(20):
        c = compact(x, expected, i, c)
    np.testing.assert_array_equal(y, expected)
    assert kernel.source.count("DataSyncBarrier<") == barriers


def test_rows_that_go_from_gm_to_gm_overlap():
    @T.prim_func
    def main(X: Tokens, At: T.Tensor((tokens,), "int32"), Y: Table):
        with T.Kernel(1):
            T.copy(X, Y[At])

    kernel, x, y = al.compile(main), random((128, WIDTH)), np.zeros((SLOTS, WIDTH), "float32")
    kernel(x, at := shuffled(128), y)
    np.testing.assert_array_equal(y[at], x)
    assert_valid_cxx(kernel.source)
    times = [each.profile(x, at, y).time_us for each in (kernel, scatter("list"))]
    assert times[0] < 2 * times[1]
