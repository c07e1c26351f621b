"""Replaces the placeholder of each chosen tile by a branch over the buffers that it stands for."""

from collections.abc import Callable
from typing import Any

from tvm import ir, tirx

from ascend_lang.language.base.builder import MAX_STATEMENTS, Builder
from ascend_lang.language.base.choices import is_before
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import Rewriter
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.ops.checks import checks_in
from ascend_lang.tir_passes.ir.regions import PARALLEL, SIMD, is_region
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import defined_variables, same, substitute, variables
from ascend_lang.tir_passes.loops.nests import with_fresh_names

_MOST_VERSIONS = 8  # of a SIMD region or a parallel loop; further choices branch inside it


def without_placeholders(body: tirx.Stmt, builder: Builder) -> tirx.Stmt:
    return _Resolver(builder).run(body) if builder.placeholders else body


class _Resolver(Rewriter):
    """Vector code gets a version for each option, which is then as good as if it were written so.

    Elsewhere the branch goes around one statement, and a load becomes a `Select`.
    """

    def __init__(self, builder: Builder) -> None:
        super().__init__(Facts())
        self._choices = builder.placeholders
        self._versions = 1
        self._branches = 0

    def rules(self) -> list[traverse.Rule]:
        return [(ir.TensorLoad, self._load), (tirx.BufferStore, self._store)]

    def run(self, node: Any) -> Any:
        result = super().run(node)
        for stmt in traverse.collect(result, (tirx.Bind, tirx.DeclBuffer)):
            for buffer in self._placeholders_in(stmt):
                message = f"`{buffer.name}` is chosen at run time, so it cannot be used like this"
                hint = "choose among views, and choose before a T.SimdVF that loads registers"
                raise error_at(stmt, "unsupported", message, help=hint)
        return result

    def on_region(self, region: tirx.AttrStmt, mutator: Any) -> tirx.Stmt:
        versions = self._in_versions(region) if is_region(region, SIMD) else None
        return super().on_region(region, mutator) if versions is None else versions

    def on_loop(self, loop: tirx.For, mutator: Any) -> tirx.Stmt:
        versions = self._in_versions(loop) if loop.kind == PARALLEL else None
        return super().on_loop(loop, mutator) if versions is None else versions

    def on_call_statement(self, stmt: tirx.Evaluate, mutator: Any) -> tirx.Stmt:
        if found := self._placeholders_in(stmt):
            return self._branched(stmt, found[0])
        return super().on_call_statement(stmt, mutator)

    def _store(self, store: tirx.BufferStore, mutator: Any) -> tirx.Stmt:
        if store.buffer not in self._choices:
            store = mutator.default_mutate(store)
        found = self._placeholders_in([store.buffer, store])
        return self._branched(store, found[0]) if found else store

    def _load(self, load: ir.TensorLoad, mutator: Any) -> ir.Expr:
        if load.source not in self._choices:
            return mutator.default_mutate(load)
        return self._expanded(load, load.source, tirx.Select)

    def _placeholders_in(self, node: Any) -> list[ir.Var]:
        return [var for var in variables(node) if var in self._choices]

    def _in_versions(self, stmt: tirx.Stmt) -> tirx.Stmt | None:
        """`stmt` for each option of a choice that is made before it, if there is one."""
        for buffer in self._placeholders_in(stmt):
            position, options, _ = self._choices[buffer]
            if defined_variables(stmt).isdisjoint(variables(position)) and not checks_in(position):
                count = 1 if self._outcome(is_before(position, 1)) is not None else len(options)
                if self._versions * count <= _MOST_VERSIONS:
                    self._versions *= count
                    result = self._branched(stmt, buffer)
                    self._versions //= count
                    return result
        return None

    def _branched(self, stmt: tirx.Stmt, buffer: ir.Var) -> tirx.Stmt:
        def join(test: ir.Expr, then: tirx.Stmt, otherwise: tirx.Stmt) -> tirx.Stmt:
            return tirx.IfThenElse(test, then, with_fresh_names(otherwise), stmt.span)

        return self._expanded(stmt, buffer, join)

    def _expanded(self, node: Any, buffer: ir.Var, join: Callable[..., Any]) -> Any:
        """`node` with each option in place of `buffer`, joined by a binary search."""
        position, options, _ = self._choices[buffer]

        def among(first: int, end: int) -> Any:
            if len(set(options[first:end])) == 1:
                return Rewriter.run(self, substitute(node, {buffer: options[first]}))
            middle, outer, sides = (first + end) // 2, self.facts, []
            test, halves = is_before(position, middle), [(first, middle), (middle, end)]
            if (outcome := self._outcome(test)) is not None:
                return among(*halves[not outcome])
            self._count_branch(node)
            for condition, half in zip((test, tirx.Not(test)), halves, strict=True):
                self.facts = outer.assuming(condition)
                sides.append(among(*half))
            self.facts = outer
            return join(test, *sides)

        return among(0, len(options))

    def _outcome(self, test: ir.Expr) -> bool | None:
        """That of a test which the branches around this place have already decided."""
        for outcome, claim in ((True, test), (False, tirx.Not(test))):
            if any(same(claim, each) for each in self.facts.conditions) or self.facts.proves(claim):
                return outcome
        return None

    def _count_branch(self, node: Any) -> None:
        self._branches += 1
        if self._branches > MAX_STATEMENTS // 10:
            message = f"choosing among buffers takes more than {MAX_STATEMENTS // 10} branches"
            hint = "stack them into one buffer, and choose by an index"
            raise error_at(node.span or self.span, "too-large", message, help=hint)
