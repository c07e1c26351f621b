"""Walks over a kernel that know the `Facts` of each place."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import view_bases
from ascend_lang.tir_passes.ir.calls import attribute, op_name
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.ops.checks import CHECK_RANGE, is_checked, passes
from ascend_lang.tir_passes.ir.ops.lowered import thread_number
from ascend_lang.tir_passes.ir.regions import BLOCKS, SIMT, is_region, regions
from ascend_lang.tir_passes.ir.values import element_type

Rule = Callable[[tirx.Stmt, Facts], tirx.Stmt]
# The loops and branches around a statement, outermost first, each with the number of its body.
Path = tuple[tuple[tirx.Stmt, int], ...]


@memoised
def is_index(expr: ir.Expr) -> bool:
    """Whether `expr` is plain integer arithmetic, whose value no store can change."""
    if not all(map(is_checked, traverse.collect(expr, (ir.TensorLoad, ir.Call)))):
        return False
    return not any(element_type(node).is_float for node in traverse.collect(expr, ir.Expr))


def scalar_statements(
    body: tirx.Stmt, facts: Facts, path: Path = ()
) -> Iterator[tuple[tirx.Stmt, Facts, Path]]:
    """Each region, and each statement outside them that has no body, in program order."""
    for stmt in traverse.statements(body):
        if not (bodies := scalar_bodies(stmt, facts)):
            yield stmt, facts, path
        for number, (inner, inside) in enumerate(bodies):
            yield from scalar_statements(inner, inside, (*path, (stmt, number)))


def rewrite_scalar_side(func: tirx.PrimFunc, rule: Rule, kind: str | None = None) -> tirx.PrimFunc:
    """Replace each statement outside the regions by `rule(stmt, facts)`, in program order.

    A region counts as one statement. Loops and branches are entered, not passed to `rule`. With a
    `kind` of region, those that hold none are skipped.
    """

    def block(body: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        old = traverse.statements(body)
        new = [statement(stmt, facts) for stmt in old]
        return body if all(map(operator.is_, old, new)) else traverse.sequence(new)

    def statement(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        if kind and traverse.bodies(stmt) and not regions(stmt, kind):
            return stmt
        bodies = [block(body, inner) for body, inner in scalar_bodies(stmt, facts)]
        return traverse.with_bodies(stmt, bodies) if bodies else rule(stmt, facts)

    return traverse.with_body(func, block(func.body, Facts.of_kernel(func)))


def rewrite_regions(
    func: tirx.PrimFunc, kind: str, rule: Callable[[tirx.AttrStmt, Context], tirx.Stmt]
) -> tirx.PrimFunc:
    """Replace the body of each region of one kind by `rule(region, context)`, in program order."""
    bases = view_bases(func.body)

    def on_statement(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        if not is_region(stmt, kind):
            return stmt
        return traverse.with_body(stmt, rule(stmt, Context(bases, facts)))

    return rewrite_scalar_side(func, on_statement, kind) if regions(func.body, kind) else func


def scalar_bodies(stmt: tirx.Stmt, facts: Facts) -> list[tuple[tirx.Stmt, Facts]]:
    """The bodies of a loop or branch, each with what holds in it. A region has none.

    Call it on each statement in order: it also tells `facts` of the names that are bound.
    """
    if isinstance(stmt, tirx.For):
        return [(stmt.body, facts.inside(stmt))]
    if isinstance(stmt, tirx.IfThenElse):
        otherwise = traverse.sequence([]) if stmt.else_case is None else stmt.else_case
        return [
            (stmt.then_case, facts.assuming(stmt.condition)),
            (otherwise, facts.assuming(tirx.Not(stmt.condition))),
        ]
    if isinstance(stmt, tirx.While | tirx.AttrStmt) and not is_region(stmt):
        return [(stmt.body, facts)]
    if isinstance(stmt, tirx.Bind):
        facts.define(stmt.var, stmt.value)
    return []


class Rewriter:
    """Rewrites statements and expressions. While a rule runs, `facts` is what holds at its node.

    Subclasses give their own rules, as for `mutate`, and may extend those that follow the facts.
    """

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.span: ir.Span | None = None  # of the last name, loop or branch that was entered

    def rules(self) -> list[traverse.Rule]:
        return []

    def run(self, node: Any) -> Any:
        return traverse.mutate(
            node,
            *self.rules(),
            (tirx.For, self.on_loop),
            (tirx.While, self.on_while),
            (tirx.IfThenElse, self._branch),
            (tirx.AttrStmt, self.on_region),
            (tirx.Evaluate, self.on_call_statement),
            ((tirx.Bind, tirx.Let), self._name),
            (tirx.Select, self._select),
            ((tirx.And, tirx.Or), self._short_circuit),
            (ir.Var, lambda var, _: var),  # a tensor's sizes stay as they are declared
        )

    def knowing(self, facts: Facts, node: Any, mutator: Any) -> Any:
        outer, self.facts = self.facts, facts
        node = mutator.mutate(node)
        self.facts = outer
        return node

    def guarded(self, condition: ir.Expr, node: Any, mutator: Any) -> Any:
        """Rewrite what runs only if `condition` holds."""
        return self.knowing(self.facts.assuming(condition), node, mutator)

    def on_loop(self, loop: tirx.For, mutator: Any) -> tirx.Stmt:
        self.span = loop.span or self.span
        # The host works out the number of blocks.
        extent = loop.extent if loop.kind == BLOCKS else mutator.mutate(loop.extent)
        loop = traverse.with_body(loop, self.loop_body(loop, mutator))
        return loop if extent.same_as(loop.extent) else traverse.with_header(loop, extent)

    def loop_body(self, loop: tirx.For, mutator: Any) -> tirx.Stmt:
        return self.knowing(self.facts.inside(loop), loop.body, mutator)

    def on_while(self, loop: tirx.While, mutator: Any) -> tirx.Stmt:
        condition = mutator.mutate(loop.condition)
        return tirx.While(condition, self.guarded(loop.condition, loop.body, mutator), loop.span)

    def on_region(self, region: tirx.AttrStmt, mutator: Any) -> tirx.Stmt:
        facts = self.facts
        if is_region(region, SIMT):
            facts = facts.with_range(thread_number(), region.value)
        return traverse.with_body(region, self.knowing(facts, region.body, mutator))

    def on_call_statement(self, stmt: tirx.Evaluate, mutator: Any) -> tirx.Stmt:
        rewritten = mutator.default_mutate(stmt)
        if op_name(stmt) == CHECK_RANGE and attribute(stmt.value, "trusted"):
            self.facts = self.facts.assuming(passes(*stmt.value.args))
        return rewritten

    def _branch(self, stmt: tirx.IfThenElse, mutator: Any) -> tirx.Stmt:
        test, otherwise, self.span = stmt.condition, stmt.else_case, stmt.span or self.span
        condition, then = mutator.mutate(test), self.guarded(test, stmt.then_case, mutator)
        if otherwise is not None:
            otherwise = self.guarded(tirx.Not(test), otherwise, mutator)
        return tirx.IfThenElse(condition, then, otherwise, stmt.span)

    def _name(self, node: tirx.Bind | tirx.Let, mutator: Any) -> Any:
        self.span = node.span or self.span
        self.facts.define(node.var, node.value)
        return mutator.default_mutate(node)

    def _select(self, node: tirx.Select, mutator: Any) -> ir.Expr:
        condition = mutator.mutate(node.condition)
        chosen = self.guarded(node.condition, node.true_value, mutator)
        otherwise = self.guarded(tirx.Not(node.condition), node.false_value, mutator)
        return tirx.Select(condition, chosen, otherwise, node.span)

    def _short_circuit(self, node: tirx.And | tirx.Or, mutator: Any) -> ir.Expr:
        first, goes_on = mutator.mutate(node.a), node.a
        if isinstance(node, tirx.Or):
            goes_on = tirx.Not(goes_on)
        return type(node)(first, self.guarded(goes_on, node.b, mutator), node.span)
