"""All that `Facts` claims about random expressions must hold at every point of a grid."""

import itertools
import random

import numpy as np
import pytest
from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.affine import Affine
from ascend_lang.tir_passes.analysis.facts import Facts
from ascend_lang.tir_passes.analysis.inequalities import can_reach
from ascend_lang.tir_passes.analysis.tabulate import tabulate
from tests.tir_passes.analysis.expressions import COLUMN, GRID, ROW, TYPES, N, condition, integer

LOOPS = Facts().with_range(ROW, 9).with_range(COLUMN, 64)


def some_place(rng):
    """Facts under random conditions, and the points of the grid that get there."""
    extent = integer(rng, rng.randint(0, 1))
    if rng.random() < 0.6 or "column" in str(extent.expr):
        facts, reached = LOOPS, np.ones(len(GRID[N]), bool)
    else:
        facts = Facts().with_range(ROW, 9).with_range(COLUMN, extent.expr)
        reached = GRID[COLUMN] < extent.values
    for _ in range(rng.randint(0, 2)):
        test = condition(rng, 1)
        facts, reached = facts.assuming(test.expr), reached & test.values
    return facts, reached


def check_seed(seed):
    rng = random.Random(seed)
    facts, reached = some_place(rng)
    if not reached.any():
        return
    points = {var: values[reached] for var, values in GRID.items()}
    expr, values = integer(rng, rng.randint(1, 4), rng.choice(TYPES))
    values, about = values[reached], f"seed {seed}: {expr} where {facts.conditions}"
    low, high = facts.extremes(expr)
    assert np.iinfo(values.dtype).min <= low <= int(values.min()), about
    assert int(values.max()) <= high <= np.iinfo(values.dtype).max, about
    assert (tabulate(facts.simplify(expr), points) == values).all(), about
    assert (tabulate(facts.exact(expr), points) == values.astype("int64")).all(), about
    modulus, remainder = facts.congruence(expr)
    distinct = [int(value) - remainder for value in np.unique(values)]
    assert not any(value % modulus if modulus else value for value in distinct), about
    test = condition(rng, 2)
    assert test.values[reached].all() or not facts.proves(test.expr), f"{test.expr}, {about}"


def test_every_claim_holds():
    for seed in range(400):
        check_seed(seed)


@pytest.mark.sweep
def test_every_claim_holds_on_many_more():
    for seed in range(400, 10_000):
        check_seed(seed)


@pytest.mark.parametrize(
    ("index", "simple"),
    [((ROW * 64 + COLUMN) // 64, ROW), ((ROW * 64 + COLUMN) % 64, COLUMN), (COLUMN // 64, 0)],
)
def test_ranges_remove_divisions(index, simple):
    assert LOOPS.affine(index) == Affine.of(simple)


def test_bounds_follow_a_triangular_extent():
    facts = Facts().with_range(ROW, 9).with_range(COLUMN, ROW)
    assert facts.extremes(ROW - COLUMN) == (1, 8)


def test_a_bound_holds_only_where_nothing_wraps():
    narrowed = tirx.Cast("int32", tirx.Cast("uint8", COLUMN + 250))
    assert LOOPS.extremes(narrowed) == (0, 255)
    assert LOOPS.assuming(COLUMN < 6).extremes(narrowed) == (250, 255)
    assert not Facts().proves(N + 1 > N)
    assert Facts().assuming(ir.Var("other", "int32") > N).proves(N + 1 > N)


def test_the_integer_search_is_exact_on_small_problems():
    rng = random.Random(1)
    for _ in range(300):
        terms = [(rng.randint(-12, 12), rng.randint(-3, 1), rng.randint(1, 4)) for _ in range(3)]
        low = rng.randint(-30, 30)
        high = low + rng.randint(0, 2)
        choices = itertools.product(*([c * k for k in range(a, b + 1)] for c, a, b in terms))
        assert can_reach(terms, low, high) == any(low <= sum(c) <= high for c in choices)
