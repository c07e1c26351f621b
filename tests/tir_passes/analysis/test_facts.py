"""All that `Facts` claims about random expressions must hold at every point of a grid."""

import itertools
import random

import numpy as np
import pytest
from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.integers.inequalities import can_reach
from ascend_lang.tir_passes.analysis.integers.tabulate import tabulate
from tests.tir_passes.analysis.expressions import (
    COLUMN,
    GRID,
    OF_ANY,
    OF_TWO,
    ROW,
    TYPES,
    N,
    Sample,
    apply,
    condition,
    integer,
    literal,
    some_literal,
)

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


def tiled_place(rng):
    """A loop over about `total // size` tiles, and the start of a tile near the current one."""

    def near(sample):
        return apply(rng, OF_TWO, sample, literal(rng.randint(0, 2), "int32"), [tirx.Add, tirx.Sub])

    def times(a, b):
        return apply(rng, OF_ANY, a, b, [tirx.Mul])

    row, column, n = (Sample(var, GRID[var]) for var in (ROW, COLUMN, N))
    size = apply(rng, OF_TWO, near(rng.choice([row, n])), literal(1, "int32"), [tirx.Max])
    total = near(rng.choice([n, times(row, some_literal(rng, "int32"))]))
    tiles = near(apply(rng, OF_ANY, total, size, [tirx.FloorDiv]))
    facts = Facts().with_range(ROW, 9).with_range(COLUMN, tiles.expr)
    start = times(near(times(column, literal(rng.choice([1, 1, 2, -1]), "int32"))), size)
    value = apply(rng, OF_TWO, start, rng.choice([total, size, row]))
    return facts, GRID[COLUMN] < tiles.values, value


def check_seed(seed):
    rng = random.Random(seed)
    if seed % 4:
        facts, reached = some_place(rng)
        expr, values = integer(rng, rng.randint(1, 4), rng.choice(TYPES))
    else:
        facts, reached, (expr, values) = tiled_place(rng)
    if not reached.any():
        return
    points = {var: values[reached] for var, values in GRID.items()}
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


def test_tiles_of_a_run_time_size_start_inside():
    size = tirx.Max(tirx.Min(N // 3, tirx.const(7, "int32")), tirx.const(1, "int32"))
    outside = Facts().assuming(N >= 0).with_range(ROW, 9)
    facts = outside.with_range(COLUMN, ((N - 1) // size - ROW) // 9 + 1)
    start = (COLUMN * 9 + ROW) * size
    assert facts.proves(tirx.And(start >= 0, start < N))
    assert not facts.proves(start + size <= N)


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
