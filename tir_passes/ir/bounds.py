"""What is known about integers at one place in a kernel: loop ranges, conditions and sizes."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

from tvm import ir, sym, tirx

from ascend_lang.tir_passes.ir.hints import coordinates_of
from ascend_lang.tir_passes.ir.regions import is_region
from ascend_lang.tir_passes.ir.remember import remembered
from ascend_lang.tir_passes.ir.signature import dynamic_sizes
from ascend_lang.tir_passes.ir.traverse import collect, same, sequence, statements, with_body
from ascend_lang.tir_passes.ir.values import as_index, known_int

Index: TypeAlias = int | ir.Expr
_INFINITIES = ("neg_inf", "pos_inf")  # how TVM names an open end


@remembered
def is_index(expr: ir.Expr) -> bool:
    """Whether `expr` is plain signed arithmetic, whose value no store can change."""
    if collect(expr, (ir.TensorLoad, ir.Call)):
        return False
    return all(str(node.ty.dtype) in ("int32", "int64", "bool") for node in collect(expr, ir.Expr))


class _Solver:
    """An analyzer without facts of its own. Z3 is slow to start, so related `Bounds` share one."""

    @cached_property
    def analyzer(self) -> sym.Analyzer:
        return sym.Analyzer()

    def proves(self, facts: list[ir.Expr], condition: ir.Expr) -> bool:
        with ExitStack() as scopes:
            for fact in facts:
                scopes.enter_context(self.analyzer.constraint_scope(fact))
            return bool(self.analyzer.can_prove(condition, sym.ProofStrength.SYMBOLIC_BOUND))


@dataclass(frozen=True, eq=False)
class Bounds:
    """Facts about indices. Each step inwards gives a new `Bounds`, and leaves this one as it is.

    Index arithmetic is taken not to overflow. Never pass floats: TVM would reassociate them.
    """

    ranges: tuple[tuple[ir.Var, ir.Expr], ...] = ()  # variables that run from 0 to an extent
    conditions: tuple[ir.Expr, ...] = ()
    solver: _Solver = field(default_factory=_Solver)

    @classmethod
    def of_kernel(cls, func: tirx.PrimFunc) -> "Bounds":
        return cls(conditions=tuple(size >= 0 for size in dynamic_sizes(func)))

    def inside(self, loop: tirx.For) -> "Bounds":
        inner = self.with_range(loop.loop_var, loop.extent)
        for coordinate in coordinates_of(loop):
            inner = inner.assuming(coordinate >= 0)
        return inner

    def with_range(self, var: ir.Var, extent: Index) -> "Bounds":
        """Know that `0 <= var < extent`."""
        extent = as_index(extent)
        if not is_index(extent):
            return self.assuming(var >= 0)
        inner = replace(self, ranges=(*self.ranges, (var, extent)))
        if isinstance(extent, tirx.FloorDiv) and (known_int(extent.b) or 0) > 0:
            # A count of tiles. TVM cannot get from it to where the last tile starts.
            return inner.assuming((var + 1) * extent.b <= extent.a)
        return inner

    def assuming(self, condition: ir.Expr) -> "Bounds":
        if isinstance(condition, tirx.And):
            return self.assuming(condition.a).assuming(condition.b)
        known = (*self.conditions, condition)
        return replace(self, conditions=known) if is_index(condition) else self

    @cached_property
    def _state(self) -> tuple[sym.Analyzer, list[Any]]:
        analyzer, scopes = sym.Analyzer(), []
        for var, extent in self.ranges:
            analyzer.bind(var, ir.Range.from_min_extent(tirx.const(0, var.ty.dtype), extent), True)
        for condition in self.conditions:
            # These scopes are never left: they last as long as the analyzer.
            scopes.append(analyzer.constraint_scope(analyzer.simplify(condition)))
            scopes[-1].__enter__()
        return analyzer, scopes

    @property
    def analyzer(self) -> sym.Analyzer:
        """TVM's analyzer, holding these facts. Ask it anything, but bind nothing in it."""
        return self._state[0]

    def simplify(self, index: Index) -> ir.Expr:
        if isinstance(index, int | tirx.IntImm):
            return as_index(index)
        return self.analyzer.simplify(index)

    def proves(self, condition: bool | ir.Expr, thorough: bool = False) -> bool:
        """`thorough` also asks Z3. That takes milliseconds, and gives the same answer every run."""
        if isinstance(condition, bool | tirx.IntImm):
            return bool(known_int(condition))
        if self.analyzer.can_prove(condition):
            return True
        if not thorough:
            return False
        ranges = [fact for var, extent in self.ranges for fact in (var >= 0, var < extent)]
        return self.solver.proves([*ranges, *self.conditions], condition)

    def is_non_negative(self, index: ir.Expr) -> bool:
        """TVM loses the sign in products and quotients of run-time values, so look at the parts."""
        if self.proves(index >= 0) or any(same(index >= 0, known) for known in self.conditions):
            return True
        if isinstance(index, tirx.FloorMod):
            return self.is_non_negative(index.b)
        keeps_sign = isinstance(index, tirx.Add | tirx.Mul | tirx.FloorDiv | tirx.Min)
        return keeps_sign and self.is_non_negative(index.a) and self.is_non_negative(index.b)

    def equal(self, a: Index, b: Index) -> bool:
        return known_int(self.simplify(as_index(a) - as_index(b))) == 0

    def extremes(self, index: Index) -> tuple[int, int]:
        """The lowest and highest value that `index` can have."""
        if (value := known_int(index)) is not None:
            return value, value
        bound = self.analyzer.const_int_bound(self.simplify(index))
        return int(bound.min_value), int(bound.max_value)

    def over_loop(self, index: Index, loop: tirx.For) -> tuple[Index | None, Index | None]:
        """The lowest and highest value of `index` while one loop runs, where they can be told."""
        if isinstance(index, int):
            return index, index
        # An analyzer that knew the outer loops would range over them too.
        domain = {loop.loop_var: sym.IntervalSet(loop.min, loop.extent - 1)}
        values = self.solver.analyzer.int_set(index, domain)
        lowest, highest = (
            None if isinstance(end, ir.Var) and end.name in _INFINITIES else self.simplify(end)
            for end in (values.min_value, values.max_value)
        )
        return lowest, highest

    def is_multiple(self, index: Index, factor: int) -> bool:
        if (value := known_int(index)) is not None:
            return value % factor == 0
        form = self.analyzer.modular_set(self.simplify(index))
        return int(form.coeff) % factor == 0 and int(form.base) % factor == 0


Rule = Callable[[tirx.Stmt, Bounds], tirx.Stmt]


def rewrite_scalar_side(func: tirx.PrimFunc, rule: Rule) -> tirx.PrimFunc:
    """Replace each statement outside the regions by `rule(stmt, bounds)`, in program order.

    A region counts as one statement. Loops and branches are entered, not passed to `rule`.
    """

    def block(body: tirx.Stmt, bounds: Bounds) -> tirx.Stmt:
        return sequence([statement(stmt, bounds) for stmt in statements(body)])

    def statement(stmt: tirx.Stmt, bounds: Bounds) -> tirx.Stmt:
        bodies = [block(body, inner) for body, inner in scalar_bodies(stmt, bounds)]
        return with_bodies(stmt, bodies) if bodies else rule(stmt, bounds)

    return with_body(func, block(func.body, Bounds.of_kernel(func)))


def scalar_bodies(stmt: tirx.Stmt, bounds: Bounds) -> list[tuple[tirx.Stmt, Bounds]]:
    """The bodies of a loop or branch, each with what holds in it. A region has none."""
    if isinstance(stmt, tirx.For):
        return [(stmt.body, bounds.inside(stmt))]
    if isinstance(stmt, tirx.IfThenElse):
        otherwise = sequence([]) if stmt.else_case is None else stmt.else_case
        return [
            (stmt.then_case, bounds.assuming(stmt.condition)),
            (otherwise, bounds.assuming(tirx.Not(stmt.condition))),
        ]
    if isinstance(stmt, tirx.While | tirx.AttrStmt) and not is_region(stmt):
        return [(stmt.body, bounds)]
    return []


def with_bodies(stmt: tirx.Stmt, bodies: list[tirx.Stmt]) -> tirx.Stmt:
    """`stmt` with new bodies, in the order of `scalar_bodies`."""
    if isinstance(stmt, tirx.IfThenElse):
        otherwise = bodies[1] if statements(bodies[1]) else None
        return tirx.IfThenElse(stmt.condition, bodies[0], otherwise, stmt.span)
    return with_body(stmt, bodies[0])
