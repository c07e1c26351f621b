"""Collects the vector TIR as it is written, with the value of each name and an estimated cost."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from tvm import ir, tirx

from ascend_lang.errors import KernelError
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.ir.buffers import assign
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.regions import SERIAL, loop
from ascend_lang.tir_passes.ir.traverse import sequence
from ascend_lang.tir_passes.ir.values import as_index, ceildiv, element_type
from ascend_lang.tir_passes.simd.loop_scalars import LoopScalars
from ascend_lang.tir_passes.simd.vectorise.lane_map import LaneMap, LaneValue

MOST_TRIPS = 0xFFFF  # a hardware loop counts in 16 bits
CALL_CYCLES = 64  # about what it takes to leave a vector function, and to fill the pipe again
_GUESSED_TRIPS = 16
_MOST_DOUBLINGS = 2  # of a body, by the long loops around it


@dataclass(frozen=True)
class VariableState:
    """One of the user's variables. It is a plain value until a loop changes it: then a register."""

    name: str
    element: ElementType
    home: LaneMap  # where it is declared
    value: LaneValue
    register: ir.Var | None = None
    valid: ir.Expr | None = None  # a mask not yet applied: other lanes hold `otherwise`
    otherwise: ir.Expr | None = None


@dataclass(frozen=True)
class LoopHead:
    name: str
    trips: Affine
    span: ir.Span | None
    independent: bool = False
    most: int | None = None  # a limit on the trips, where the form of `trips` shows none
    kind: tirx.ForKind = SERIAL


@dataclass
class VectorEmitter:
    scalars: LoopScalars
    names: dict[ir.Var, LaneValue] = field(default_factory=dict)
    mutables: dict[ir.Var, VariableState] = field(default_factory=dict)
    block: list[tirx.Stmt] = field(default_factory=list)
    cost: float = 0.0  # a rough count of cycles, to choose between layouts
    span: ir.Span | None = None  # of the statement being lowered
    doublings: int = 0  # how many enclosing loops are emitted twice because they are long
    needs_scalar_loop: bool = False  # the open nest of loops has a bound that varies in it

    def emit(self, stmt: tirx.Stmt) -> None:
        if isinstance(stmt, tirx.Bind) and vector.lanes_of(stmt.var) == 1:
            self.scalars.define(stmt.var, stmt.value)
        self.block.append(stmt)

    def costed(self, value: ir.Expr, cycles: float = 1) -> ir.Expr:
        """`value`, after adding `cycles` to the cost for each register that it fills."""
        self.cost += cycles * max(1, vector.lanes_of(value) // element_type(value).lanes)
        return value

    def bind(self, name: str, expr: ir.Expr) -> ir.Expr:
        if isinstance(expr, ir.Var | tirx.IntImm | tirx.FloatImm):
            return expr
        var = ir.Var(name, expr.ty)
        self.emit(tirx.Bind(var, expr, self.span))
        return var

    def named(self, name: str, value: LaneValue) -> LaneValue:
        return replace(value, expr=self.bind(name, value.expr))

    def read(self, key: ir.Var) -> LaneValue:
        mutable = self.mutables[key]
        if mutable.valid is None:
            return mutable.value
        rest = tirx.Broadcast(mutable.otherwise, vector.lanes_of(mutable.valid))
        merged = self.costed(tirx.Select(mutable.valid, mutable.value.expr, rest))
        return LaneValue(merged, mutable.value.level)

    def write(self, key: ir.Var, value: LaneValue) -> None:
        mutable = self.mutables[key]
        if mutable.register is None:
            self.mutables[key] = replace(mutable, value=self.named(mutable.name, value), valid=None)
        else:
            self.emit(assign(mutable.register, mutable.home.vector(value), self.span))

    def to_registers(self, keys: Iterable[ir.Var]) -> None:
        """Move variables into registers, before a loop that changes them."""
        for key in keys:
            mutable = self.mutables[key]
            if mutable.register is None:
                register = vector.register(mutable.name, mutable.element.name, mutable.home.lanes)
                self.emit(tirx.AllocBuffer(register, span=self.span))
                self.emit(assign(register, mutable.home.vector(self.read(key)), self.span))
                value = LaneValue(register[0], mutable.home.level)
                self.mutables[key] = replace(mutable, value=value, register=register, valid=None)

    def repeat(
        self,
        head: LoopHead,
        mapping: LaneMap,
        changes: Iterable[ir.Var],
        body: Callable[[Affine, LaneMap], None],
    ) -> None:
        """Emit `body(trip, mapping)` in hardware loops. It may assign the variables `changes`."""
        most = mapping.facts.highest(head.trips)
        most = most if head.most is None else min(most, head.most)
        if most <= 0:
            return
        if head.trips.known == 1:
            body(Affine(), mapping)
            return
        self.to_registers(changes)
        if most > MOST_TRIPS:
            self._repeat_in_rounds(head, mapping, body)
            return
        counter, extent = ir.Var(head.name, "int32"), head.trips.expr()
        within = replace(mapping, facts=mapping.facts.with_range(counter, head.trips))
        before = self._saved()
        self.block, self.cost = [], 0.0
        with self.scalars.inside(counter, extent):
            body(Affine.of(counter), within)
        if self.needs_scalar_loop and not self.scalars.depth:
            # This loop will leave the function. Its counter is then an invariant in its body,
            # which needs no masks or gathers for it.
            self._restore(before)
            self.scalars.define(counter, extent)
            self.block, self.cost = [], CALL_CYCLES
            body(Affine.of(counter), within)
        marks = {vector.INDEPENDENT: 1} if head.independent else {}
        stmt = loop(counter, extent, sequence(self.block), head.span, head.kind, **marks)
        trips = head.trips.known or min(most, _GUESSED_TRIPS)
        self.block, self.cost = [*before.block, stmt], before.cost + self.cost * trips
        if self.scalars.varies(extent):
            self.needs_scalar_loop, self.cost = True, self.cost + CALL_CYCLES

    def _repeat_in_rounds(
        self, head: LoopHead, mapping: LaneMap, body: Callable[[Affine, LaneMap], None]
    ) -> None:
        """A loop that may be too long for a 16-bit counter, as whole rounds and then the rest.

        The other form has one copy of the body, but its loop over rounds leaves the function.
        """
        exact, total = mapping.facts.exact, head.trips.expr()

        def part(done: Affine, trips: Affine, outer: LaneMap) -> None:
            inner = replace(head, trips=trips, most=MOST_TRIPS)
            self.repeat(inner, outer, (), lambda trip, within: body(done + trip, within))

        def in_rounds(count: Affine, one_round: Callable[[Affine, LaneMap], None]) -> None:
            outer = replace(head, name=f"{head.name}_round", trips=count, most=MOST_TRIPS)
            self.repeat(outer, mapping, (), lambda at, within: one_round(at * MOST_TRIPS, within))

        def up_to_the_end(done: Affine, outer: LaneMap) -> None:
            left = tirx.Min((head.trips - done).expr(), as_index(MOST_TRIPS))
            part(done, outer.facts.exact(left), outer)

        if self.scalars.varies(total) or self.doublings == _MOST_DOUBLINGS:
            in_rounds(exact(ceildiv(total, MOST_TRIPS)), up_to_the_end)
            return
        total = tirx.Max(total, as_index(0))
        rounds = exact(total // MOST_TRIPS)
        self.doublings += 1
        in_rounds(rounds, lambda done, outer: part(done, Affine.of(MOST_TRIPS), outer))
        part(rounds * MOST_TRIPS, exact(total % MOST_TRIPS), mapping)
        self.doublings -= 1

    def cheapest(self, attempts: Iterable[Callable[[], None]]) -> None:
        """Try several ways to emit the same code, and keep the one with the lowest cost."""
        before, results, refusals = self._saved(), [], []
        for attempt in attempts:
            self._restore(before)
            try:
                attempt()
                results.append(replace(self))
            except KernelError as refusal:
                refusals.append(refusal)
        if not results:
            raise refusals[0]
        self._restore(min(results, key=lambda state: state.cost))

    def _saved(self) -> "VectorEmitter":
        names, mutables = dict(self.names), dict(self.mutables)
        return replace(self, names=names, mutables=mutables, block=list(self.block))

    def _restore(self, saved: "VectorEmitter") -> None:
        vars(self).update(vars(saved._saved()))
