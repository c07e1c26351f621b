"""Kernels that each need flags in another way, with arguments that run every path."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import ascend_lang as al
import ascend_lang.language as T
from tests.tir_passes.memory.test_copies import counting

ROWS, WIDTH = 12, 64
Grid = T.Tensor((ROWS, WIDTH), "int32")


@dataclass(frozen=True)
class Case:
    """`meaning(x, y, n)` does to the arrays what the kernel does."""

    build: Callable[[], Any]
    meaning: Callable[..., None]

    def compile(self):
        return al.compile(self.build())

    def check(self, kernel):
        for n in (0, 1, 2, 9):
            x = counting((ROWS, WIDTH), "int32")
            got, expected = -x, -x
            kernel(x, got, n)
            self.meaning(x, expected, n)
            np.testing.assert_array_equal(got, expected)


CASES = {}


def case(meaning, stages=(1, 2)):
    def register(build):
        for count in stages:
            CASES[f"{build.__name__}-{count}"] = Case(partial(build, count), meaning)

    return register


def tile(rows=None):
    return T.alloc_shared((WIDTH,) if rows is None else (rows, WIDTH), "int32")


@T.macro
def triple(src, dst):
    for j in T.Parallel(WIDTH):
        dst[j] = src[j] * 3


def tripled(x, y, n):
    y[:n] = x[:n] * 3


@case(tripled, stages=(1, 2, 3, 4))
def three_steps(stages):
    @T.prim_func
    def main(X: Grid, Y: Grid, n: T.int32):
        with T.Kernel(1):
            x, y = tile(), tile()
            for t in T.Pipelined(n, num_stages=stages):
                T.copy(X[t, 0], x)
                triple(x, y)
                T.copy(y, Y[t, 0])

    return main


@case(tripled, stages=(1, 3))
def in_place(stages):
    @T.prim_func
    def main(X: Grid, Y: Grid, n: T.int32):
        with T.Kernel(2) as core:
            x = tile()
            for t in T.Persistent([n], 2, core, num_stages=stages):
                T.copy(X[t, 0], x)
                triple(x, x)
                T.copy(x, Y[t, 0])

    return main


def by_parity(x, y, n):
    for t in range(n):
        y[t] = x[t] * 3 if t % 3 else 5


@case(by_parity)
def load_in_one_arm(stages):
    @T.prim_func
    def main(X: Grid, Y: Grid, n: T.int32):
        with T.Kernel(1):
            x, y = tile(), tile()
            for t in T.Pipelined(n, num_stages=stages):
                if t % 3 != 0:
                    T.copy(X[t, 0], x)
                    triple(x, y)
                else:
                    T.fill(y, 5)
                T.copy(y, Y[t, 0])

    return main


def triangle_sums(x, y, n):
    for t in range(n):
        y[t] = x[: t % 4].sum(axis=0)


@case(triangle_sums, stages=(1, 2, 3))
def inner_loop_that_may_not_run(stages):
    @T.prim_func
    def main(X: Grid, Y: Grid, n: T.int32):
        with T.Kernel(1):
            x, total = tile(), tile()
            for t in T.Pipelined(n, num_stages=stages):
                T.clear(total)
                for k in range(t % 4):
                    T.copy(X[k, 0], x)
                    for j in T.Parallel(WIDTH):
                        total[j] = total[j] + x[j]
                T.copy(total, Y[t, 0])

    return main


def chain(x, y, n):
    for t in range(n):
        y[t + 1] = y[t] * 3


@case(chain)
def store_that_is_loaded_again(stages):
    @T.prim_func
    def main(X: Grid, Y: Grid, n: T.int32):
        with T.Kernel(1):
            x, y = tile(), tile()
            for t in T.Pipelined(n, num_stages=stages):
                T.copy(Y[t, 0], x)
                triple(x, y)
                T.copy(y, Y[t + 1, 0])

    return main


def last_row_wins(x, y, n):
    for t in range(n):
        y[0] = x[t]


@case(last_row_wins, stages=(2,))
def stores_to_one_place(stages):
    @T.prim_func
    def main(X: Grid, Y: Grid, n: T.int32):
        with T.Kernel(1):
            x = tile()
            for t in T.Pipelined(n, num_stages=stages):
                T.copy(X[t, 0], x)
                T.copy(x, Y[0, 0])

    return main


def with_first_element_moved(x, y, n):
    y[:n] = x[:n] * 3
    y[:n, 5] = x[:n, 0] + y[:n, 1]


@case(with_first_element_moved)
def scalar_access_to_the_ub(stages):
    @T.prim_func
    def main(X: Grid, Y: Grid, n: T.int32):
        with T.Kernel(1):
            x, y = tile(), tile()
            for t in T.Pipelined(n, num_stages=stages):
                T.copy(X[t, 0], x)
                first = x[0]
                triple(x, y)
                y[5] = first + y[1]
                T.copy(y, Y[t, 0])

    return main


def through_gm(x, y, n):
    y[0] = x[n]
    y[1, 0] = y[0, 3]
    y[2] = y[1]


@case(through_gm, stages=(1,))
def scalar_access_to_gm(stages):
    @T.prim_func
    def main(X: Grid, Y: Grid, n: T.int32):
        with T.Kernel(1):
            x = tile()
            T.copy(X[n, 0], x)
            T.copy(x, Y[0, 0])
            Y[1, 0] = Y[0, 3]
            T.copy(Y[1, 0], x)
            T.copy(x, Y[2, 0])

    return main


def two_passes(x, y, n):
    y[:n] = x[:n] * 3
    y[11] = x[n] * 3


@case(two_passes)
def reused_addresses(stages):
    @T.prim_func
    def main(X: Grid, Y: Grid, n: T.int32):
        with T.Kernel(1):
            a, b, c, d = tile(), tile(), tile(), tile()
            T.copy(X[n, 0], a)
            triple(a, b)
            T.copy(b, Y[11, 0])
            for t in T.Pipelined(n, num_stages=stages):
                T.copy(X[t, 0], d)
                triple(d, c)
                T.copy(c, Y[t, 0])

    return main


@case(tripled, stages=(2, 3))
def rotated_by_hand(stages):
    @T.prim_func
    def main(X: Grid, Y: Grid, n: T.int32):
        with T.Kernel(1):
            x, y = tile(stages), tile(stages)
            for t in range(n):
                T.copy(X[t, 0], x[t % stages, :])
                triple(x[t % stages, :], y[t % stages, :])
                T.copy(y[t % stages, :], Y[t, 0])

    return main


def until_the_fifth(x, y, n):
    for t in range(min(n, 5)):
        if t != 1:
            y[t] = x[t] * 3


@case(until_the_fifth)
def left_early(stages):
    @T.prim_func
    def main(X: Grid, Y: Grid, n: T.int32):
        with T.Kernel(1):
            x, y = tile(), tile()
            for t in T.Pipelined(n, num_stages=stages):
                T.copy(X[t, 0], x)
                if t == 5:
                    break
                triple(x, y)
                if t == 1:
                    continue
                T.copy(y, Y[t, 0])

    return main


def until_large(x, y, n):
    y[0] = x[0]
    while y[0, 0] < n * 9:
        y[0] *= 3


@case(until_large, stages=(1,))
def loop_on_a_value_in_the_ub(stages):
    @T.prim_func
    def main(X: Grid, Y: Grid, n: T.int32):
        with T.Kernel(1):
            x = tile()
            T.copy(X[0, 0], x)
            while x[0] < n * 9:
                triple(x, x)
            T.copy(x, Y[0, 0])

    return main


def banded(x, y, n):
    y[:n] = x[:n]


@case(banded, stages=(2,))
def two_dimensional_grid(stages):
    @T.prim_func
    def main(X: Grid, Y: Grid, n: T.int32):
        with T.Kernel(2) as core:
            x = T.alloc_shared((8,), "int32")
            for i, j in T.Persistent([n, 8], 2, core, group_size=3, num_stages=stages):
                T.copy(X[i, j * 8], x)
                T.copy(x, Y[i, j * 8])

    return main


def eight_sums(x, y, n):
    for t in range(n):
        y[t] = x[:8].sum(axis=0)


@case(eight_sums, stages=(1, 2))
def more_flags_than_ids(stages):
    @T.prim_func
    def main(X: Grid, Y: Grid, n: T.int32):
        with T.Kernel(1):
            tiles, total = [tile() for _ in range(8)], tile()
            for t in T.Pipelined(n, num_stages=stages):
                for k, x in enumerate(tiles):
                    T.copy(X[k, 0], x)
                T.clear(total)
                for x in tiles:
                    for j in T.Parallel(WIDTH):
                        total[j] = total[j] + x[j]
                T.copy(total, Y[t, 0])

    return main
