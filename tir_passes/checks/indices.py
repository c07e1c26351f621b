"""Have the emulator check each index that is not sure to lie inside its axis.

A bounds check on addresses would miss `x[0, 70]` in a tile of shape (2, 64). Only the compiler
knows the axes, so it puts them into the text, in macros that a device defines away.
"""

from typing import Any

from tvm import ir, tirx
from tvm_ffi import StructuralKey

from ascend_lang.hardware.dtypes import S32, S64
from ascend_lang.tir_passes.analysis.integers.affine import Affine, Atom
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import Rewriter
from ascend_lang.tir_passes.ir.calls import op_name, reads_state
from ascend_lang.tir_passes.ir.ops import checks
from ascend_lang.tir_passes.ir.regions import SIMD, SIMT, is_region
from ascend_lang.tir_passes.ir.traverse import Rule, defined_variables, sequence, variables
from ascend_lang.tir_passes.ir.values import element_type, known_int, widened
from ascend_lang.tir_passes.options import Options


def check_indices(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: each such index of scalar code and SIMD regions marked, or checked before its region.

    Threads get theirs from `with_checked_indices`, once their work has been divided.
    """
    return _IndexMarker(Facts.of_kernel(func)).run(func)


def with_checked_indices(body: tirx.Stmt, facts: Facts) -> tirx.Stmt:
    return _IndexMarker(facts).run(body)


class _IndexMarker(Rewriter):
    """Wraps indices in `checked`, and drops the checks that are sure to pass."""

    def rules(self) -> list[Rule]:
        return [(ir.TensorLoad, self._load), (tirx.BufferStore, self._store), (ir.Call, self._call)]

    def index(self, index: ir.Expr, size: ir.Expr, name: str, axis: int) -> ir.Expr:
        facts = self.facts
        is_inside = facts.lies_within(facts.exact(index), 0, facts.exact(size) - 1)
        return index if is_inside else checks.checked(index, size, name, axis)

    def _indices(self, buffer: ir.Var, indices: Any, mutator: Any) -> list[ir.Expr] | None:
        """The indices with their checks, or None if they need none."""
        found = []
        for axis, (index, size) in enumerate(zip(indices, buffer.shape, strict=True)):
            at = known_int(index)
            if buffer.dtype.lanes == 1 and (at is None or not 0 <= at < (known_int(size) or 0)):
                index = self.index(mutator.mutate(index), size, str(buffer.name), axis)
            found.append(index)
        return None if all(a.same_as(b) for a, b in zip(found, indices, strict=True)) else found

    def _load(self, load: ir.TensorLoad, mutator: Any) -> ir.Expr:
        indices = self._indices(load.source, load.indices, mutator)
        return load if indices is None else tirx.BufferLoad(load.source, indices, load.span)

    def _store(self, store: tirx.BufferStore, mutator: Any) -> tirx.Stmt:
        self.span = store.span or self.span
        value = mutator.mutate(store.value)
        indices = self._indices(store.buffer, store.indices, mutator)
        if indices is None and value.same_as(store.value):
            return store
        return tirx.BufferStore(store.buffer, value, indices or store.indices, store.span)

    def _call(self, call: ir.Call, mutator: Any) -> ir.Expr:
        call = mutator.default_mutate(call)
        if not checks.is_checked(call):
            return call
        return self.index(call.args[0], call.args[1], *checks.subject_of(call))

    def on_call_statement(self, stmt: tirx.Evaluate, mutator: Any) -> tirx.Stmt:
        is_range = op_name(stmt) == checks.CHECK_RANGE
        if is_range and self.facts.proves(checks.passes(*stmt.value.args)):
            return sequence([])
        return super().on_call_statement(stmt, mutator)

    def on_region(self, region: tirx.AttrStmt, mutator: Any) -> tirx.Stmt:
        if not is_region(region, SIMD):
            return region if is_region(region, SIMT) else super().on_region(region, mutator)
        hoister = _CheckHoister(self.facts, defined_variables(region))
        marked = hoister.run(region)
        if not hoister.found:
            return marked
        before = [self.on_call_statement(stmt, mutator) for stmt in hoister.found.values()]
        # Those checks may prove others needless: `scale[j // 32]` is inside if `x[j]` is.
        again = _CheckHoister(self.facts, hoister.own)
        return sequence([*before, again.run(region) if checks.checks_in(marked) else marked])


class _CheckHoister(_IndexMarker):
    """Checks, before a SIMD region, the whole range that an index will run through in it.

    That takes the emulator one comparison, and leaves the region's own code as it was.
    """

    def __init__(self, facts: Facts, own: frozenset[ir.Var]) -> None:
        super().__init__(facts)
        self.own = own  # what the region declares
        self.found: dict[StructuralKey, tirx.Stmt] = {}  # the checks, without repeats
        self._outside = facts
        self._loops: dict[ir.Var, ir.Expr] = {}  # with their extents
        self._guards: list[ir.Expr] = []

    def on_region(self, region: tirx.AttrStmt, mutator: Any) -> tirx.Stmt:
        return Rewriter.on_region(self, region, mutator)

    def index(self, index: ir.Expr, size: ir.Expr, name: str, axis: int) -> ir.Expr:
        marked = super().index(index, size, name, axis)
        if marked is index or (reach := self._range_of(index)) is None:
            return marked
        check = checks.check_range([*reach, size], name, axis, self.span)
        self.found.setdefault(StructuralKey(check), check)
        return index

    def _is_fixed(self, expr: ir.Expr) -> bool:
        """Whether `expr` can be evaluated before the region."""
        return not reads_state(expr) and self.own.isdisjoint(variables(expr))

    def _range_of(self, index: ir.Expr) -> tuple[ir.Expr, ir.Expr] | None:
        """The start and length of the range that `index` covers, if it is sure to hit both ends."""
        facts, loops = self._outside, self._loops
        form, element = self.facts.affine(index), element_type(index)

        def is_counter(atom: Atom) -> bool:
            return atom.is_variable and atom.expr in loops

        steps = form.part(is_counter)
        first = (form - steps).expr(element)
        if not all(map(self._is_fixed, [first, *loops.values(), *self._guards])):
            return None
        start, length = facts.exact(first), Affine.of(1)
        for counter, step in steps.terms.items():
            reach = (facts.exact(loops[counter.expr]) - 1) * abs(step)
            start, length = start - reach * (step < 0), length + reach
        if not facts.fits(length, S64):
            return None
        count = length.expr(S32 if facts.fits(length, S32) else S64)
        tests = [*(extent > 0 for extent in loops.values()), *self._guards]
        tests = [test for test in tests if not facts.proves(tirx.Or(test, count <= 0))]
        if tests:
            count = tirx.Select(tirx.all(*tests), widened(count), widened(0))
        return start.expr(S32 if facts.fits(start, S32) else S64), count

    def guarded(self, condition: ir.Expr, node: Any, mutator: Any) -> Any:
        self._guards.append(condition)
        node = super().guarded(condition, node, mutator)
        self._guards.pop()
        return node

    def loop_body(self, loop: tirx.For, mutator: Any) -> tirx.Stmt:
        self._loops[loop.loop_var] = loop.extent
        body = super().loop_body(loop, mutator)
        del self._loops[loop.loop_var]
        return body
