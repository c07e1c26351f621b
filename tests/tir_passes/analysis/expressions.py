"""Random integer expressions, each with its values on a grid as numpy works them out."""

import operator
from typing import NamedTuple

import numpy as np
from tvm import ir, tirx

TYPES = ["int32"] * 4 + ["int64", "int64", "uint8", "int8", "int16", "uint16", "uint32", "uint64"]
ROW, COLUMN, N = (ir.Var(name, "int32") for name in ("row", "column", "n"))
ENDS = [-(2**31), 1 - 2**31, -65, -64, -2, -1, 0, 1, 2, 5, 63, 64, 255, 256, 2**31 - 2, 2**31 - 1]
GRID = dict(
    zip(
        (ROW, COLUMN, N),
        (axis.astype("int32").ravel() for axis in np.meshgrid(range(9), range(64), ENDS)),
        strict=True,
    )
)
OF_TWO = {
    tirx.Add: operator.add,
    tirx.Sub: operator.sub,
    tirx.Min: np.minimum,
    tirx.Max: np.maximum,
}
OF_ANY = {
    tirx.Mul: operator.mul,
    tirx.FloorDiv: operator.floordiv,
    tirx.FloorMod: operator.mod,
    tirx.BitwiseAnd: operator.and_,
    tirx.BitwiseOr: operator.or_,
    tirx.BitwiseXor: operator.xor,
}
SHIFTS = {tirx.LShift: operator.lshift, tirx.RShift: operator.rshift}
TESTS = {tirx.LT: operator.lt, tirx.GE: operator.ge, tirx.EQ: operator.eq, tirx.NE: operator.ne}


class Sample(NamedTuple):
    expr: ir.Expr
    values: np.ndarray


def literal(number, dtype):
    return Sample(tirx.const(number, dtype), np.full(len(GRID[N]), number, dtype))


def some_literal(rng, dtype, zero=True):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    numbers = [1, 2, 3, 8, 61, 64, -1, -3, 250, 256, high // 4 + 1, high - 1, high, low] + [
        0
    ] * zero
    return literal(rng.choice([n for n in numbers if low <= n <= high and (n or zero)]), dtype)


def cast(sample, dtype):
    if sample.values.dtype == dtype:
        return sample
    return Sample(tirx.Cast(dtype, sample.expr), sample.values.astype(dtype))


def apply(rng, table, a, b, among=None):
    node = rng.choice(among or list(table))
    with np.errstate(all="ignore"):
        return Sample(node(a.expr, b.expr), table[node](a.values, b.values))


def integer(rng, depth, dtype="int32"):
    if depth == 0:
        var = rng.choice([ROW, COLUMN, COLUMN, N, None])
        return some_literal(rng, dtype) if var is None else cast(Sample(var, GRID[var]), dtype)
    kind, a = rng.random(), integer(rng, depth - 1, dtype)
    if kind < 0.15:
        return cast(integer(rng, depth - 1, rng.choice(TYPES)), dtype)
    if kind < 0.5:
        return apply(rng, OF_TWO, a, integer(rng, rng.randrange(depth), dtype))
    if kind < 0.8:
        return apply(rng, OF_ANY, a, some_literal(rng, dtype, zero=False))
    if kind < 0.87:
        return apply(rng, SHIFTS, a, literal(rng.randrange(a.values.itemsize * 8), dtype))
    b = integer(rng, depth - 1, dtype)
    if kind < 0.95:
        never_zero = [tirx.Mul, tirx.BitwiseAnd, tirx.BitwiseOr, tirx.BitwiseXor]
        return apply(rng, OF_ANY, a, b, None if b.values.all() else never_zero)
    test = condition(rng, depth - 1)
    return Sample(tirx.Select(test.expr, a.expr, b.expr), np.where(test.values, a.values, b.values))


def condition(rng, depth):
    if depth and rng.random() < 0.25:
        both = {tirx.And: operator.and_, tirx.Or: operator.or_}
        return apply(rng, both, condition(rng, depth - 1), condition(rng, depth - 1))
    dtype = rng.choice(TYPES)
    return apply(rng, TESTS, integer(rng, depth, dtype), integer(rng, rng.randint(0, depth), dtype))
