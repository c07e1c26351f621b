"""The vector TIR written so far: its statements, what each name holds, and what it all costs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from tvm import ir, tirx

from ascend_lang.errors import KernelError
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.regions import SERIAL, loop
from ascend_lang.tir_passes.ir.traverse import sequence
from ascend_lang.tir_passes.ir.values import as_index, ceildiv, element_type
from ascend_lang.tir_passes.simd.vectorise.frame import Frame, Value

MOST_TRIPS = 0xFFFF  # a hardware loop counts in 16 bits
_GUESSED_TRIPS = 16


@dataclass(frozen=True)
class Cell:
    """A mutable variable. It needs a register only once a loop changes it."""

    name: str
    element: ElementType
    home: Frame
    value: Value
    register: ir.Var | None = None
    valid: ir.Expr | None = None  # a mask not yet applied: other lanes hold `otherwise`
    otherwise: ir.Expr | None = None


@dataclass(frozen=True)
class Loop:
    """The head of a loop to emit."""

    name: str
    trips: Affine
    span: ir.Span | None
    independent: bool = False
    most: int | None = None  # a limit on the trips, where the form of `trips` shows none
    kind: tirx.ForKind = SERIAL


@dataclass
class Emitter:
    names: dict[ir.Var, Value] = field(default_factory=dict)
    cells: dict[ir.Var, Cell] = field(default_factory=dict)
    block: list[tirx.Stmt] = field(default_factory=list)
    cost: float = 0.0  # a rough count of cycles, to choose between layouts
    span: ir.Span | None = None  # of the statement being lowered

    def emit(self, stmt: tirx.Stmt) -> None:
        self.block.append(stmt)

    def charge(self, value: ir.Expr, cycles: float = 1) -> ir.Expr:
        size = element_type(value).bytes * vector.lanes_of(value)
        self.cost += cycles * max(1, size // REGISTER_BYTES)
        return value

    def bind(self, name: str, expr: ir.Expr) -> ir.Expr:
        if isinstance(expr, ir.Var | tirx.IntImm | tirx.FloatImm):
            return expr
        var = ir.Var(name, expr.ty)
        self.emit(tirx.Bind(var, expr, self.span))
        return var

    def named(self, name: str, value: Value) -> Value:
        return replace(value, expr=self.bind(name, value.expr))

    def read(self, key: ir.Var) -> Value:
        cell = self.cells[key]
        if cell.valid is None:
            return cell.value
        rest = tirx.Broadcast(cell.otherwise, vector.lanes_of(cell.valid))
        return Value(self.charge(tirx.Select(cell.valid, cell.value.expr, rest)), cell.value.level)

    def write(self, key: ir.Var, value: Value) -> None:
        cell = self.cells[key]
        if cell.register is None:
            self.cells[key] = replace(cell, value=self.named(cell.name, value), valid=None)
        else:
            self._assign(cell.register, cell.home.vector(value))

    def hold(self, keys: Iterable[ir.Var]) -> None:
        """Move cells into registers, before a loop that changes them."""
        for key in keys:
            cell = self.cells[key]
            if cell.register is None:
                register = vector.register(cell.name, cell.element.name, cell.home.lanes)
                self.emit(tirx.AllocBuffer(register, span=self.span))
                self._assign(register, cell.home.vector(self.read(key)))
                value = Value(register[0], cell.home.level)
                self.cells[key] = replace(cell, value=value, register=register, valid=None)

    def _assign(self, register: ir.Var, value: ir.Expr) -> None:
        self.emit(tirx.BufferStore(register, value, [as_index(0)], self.span))

    def repeat(
        self,
        head: Loop,
        frame: Frame,
        changes: Iterable[ir.Var],
        body: Callable[[Affine, Frame], None],
    ) -> None:
        """Emit `body(trip, frame)` in hardware loops. It may change the cells in `changes`."""
        most = frame.facts.highest(head.trips)
        most = most if head.most is None else min(most, head.most)
        if most <= 0:
            return
        if head.trips.known == 1:
            body(Affine(), frame)
            return
        self.hold(changes)
        if most > MOST_TRIPS:
            self._repeat_in_rounds(head, frame, body)
            return
        counter, outer_block, outer_cost = ir.Var(head.name, "int32"), self.block, self.cost
        self.block, self.cost = [], 0.0
        body(Affine.of(counter), replace(frame, facts=frame.facts.with_range(counter, head.trips)))
        marks = {vector.INDEPENDENT: 1} if head.independent else {}
        stmt = loop(counter, head.trips.expr(), sequence(self.block), head.span, head.kind, **marks)
        trips = head.trips.known or min(most, _GUESSED_TRIPS)
        self.block, self.cost = [*outer_block, stmt], outer_cost + self.cost * trips

    def _repeat_in_rounds(
        self, head: Loop, frame: Frame, body: Callable[[Affine, Frame], None]
    ) -> None:
        def one_round(number: Affine, outer: Frame) -> None:
            done = number * MOST_TRIPS
            left = outer.facts.exact(tirx.Min((head.trips - done).expr(), as_index(MOST_TRIPS)))
            inner = replace(head, trips=left, most=MOST_TRIPS)
            self.repeat(inner, outer, (), lambda trip, within: body(done + trip, within))

        rounds = frame.facts.exact(ceildiv(head.trips.expr(), MOST_TRIPS))
        outer = replace(head, name=f"{head.name}_round", trips=rounds, most=MOST_TRIPS)
        self.repeat(outer, frame, (), one_round)

    def cheapest(self, attempts: Iterable[Callable[[], None]]) -> None:
        """Keep what the cheapest of several ways to emit the same thing emits."""
        before, results, refusals = dict(vars(self)), [], []
        for attempt in attempts:
            self.names, self.cells = dict(before["names"]), dict(before["cells"])
            self.block, self.cost = list(before["block"]), before["cost"]
            try:
                attempt()
                results.append(dict(vars(self)))
            except KernelError as refusal:
                refusals.append(refusal)
        if not results:
            raise refusals[0]
        vars(self).update(min(results, key=lambda state: state["cost"]))
