"""The linear forms behind every decision about indices, against brute force."""

import itertools
import random

import numpy as np
import pytest
from tvm import ir, tirx

from ascend_lang.tir_passes.ir.affine import Affine, Loops, can_reach
from ascend_lang.tir_passes.parallel.tabulate import tabulate

ROW, COLUMN = ir.Var("row", "int32"), ir.Var("column", "int32")
LOOPS = Loops().inside(ROW, 9).inside(COLUMN, 64)
GRID = dict(zip((ROW, COLUMN), np.indices((9, 64)), strict=True))
WITH_CONSTANT = [tirx.Mul, tirx.FloorDiv, tirx.FloorMod, tirx.BitwiseXor, tirx.BitwiseAnd]


def random_index(rng, depth):
    if depth == 0:
        return rng.choice(
            [ROW, COLUMN, ROW * 64 + COLUMN, tirx.IntImm("int32", rng.randint(-9, 9))]
        )
    if rng.random() < 0.4:
        node = rng.choice([tirx.Add, tirx.Sub, tirx.Min, tirx.Max])
        return node(random_index(rng, depth - 1), random_index(rng, depth - 1))
    number = tirx.IntImm("int32", rng.choice([1, 2, 3, 8, 64, 128, 1 << 29]))
    return rng.choice(WITH_CONSTANT)(random_index(rng, depth - 1), number)


def test_a_linear_form_keeps_the_value():
    rng = random.Random(0)
    for _ in range(400):
        index = random_index(rng, 3)
        difference = tabulate(LOOPS.affine(index).expr(), GRID) - tabulate(index, GRID)
        assert not difference.any(), index


@pytest.mark.parametrize(
    ("index", "simple"),
    [((ROW * 64 + COLUMN) // 64, ROW), ((ROW * 64 + COLUMN) % 64, COLUMN), (COLUMN // 64, 0)],
)
def test_ranges_remove_divisions(index, simple):
    assert LOOPS.affine(index) == Affine.of(simple)


def test_bounds_follow_a_triangular_extent():
    loops = Loops().inside(ROW, 9).inside(COLUMN, ROW)
    assert loops.bounds(loops.affine(ROW - COLUMN)) == (1, 8)


def test_the_integer_search_is_exact_on_small_problems():
    rng = random.Random(1)
    for _ in range(300):
        terms = [(rng.randint(-12, 12), rng.randint(-3, 1), rng.randint(1, 4)) for _ in range(3)]
        low = rng.randint(-30, 30)
        high = low + rng.randint(0, 2)
        choices = itertools.product(*([c * k for k in range(a, b + 1)] for c, a, b in terms))
        assert can_reach(terms, low, high) == any(low <= sum(c) <= high for c in choices)
