"""Translates scalar code for a group of rows, whose branches and jumps may differ (see masks.py).

An assignment keeps the old value on the rows that are parked. A jump parks the active rows, and the
statements after it are skipped while none is left.
"""

import itertools
import math
import threading
from collections.abc import Callable
from typing import Any

from ascend_lang.emulator.execution.translate import effects, places
from ascend_lang.emulator.execution.translate.expressions import ExpressionWriter
from ascend_lang.emulator.execution.translate.functions import FunctionWriter, PythonTranslator
from ascend_lang.emulator.fast.bail_out import BailOut
from ascend_lang.emulator.fast.plans.ragged_loops import ragged_loop
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.semantics.promotion import is_integral
from ascend_lang.hardware.dtypes import ElementType

_MAX_PERIOD = 12


class RowTranslator(PythonTranslator):
    def __init__(self, plain: PythonTranslator) -> None:
        super().__init__()
        self._plain = plain
        # For each SIMD function of the plain core, the one that groups run and have plans for.
        self.twins: dict[Callable[..., Any], Callable[..., Any]] = {}
        self._lock = threading.RLock()

    def function(self, function: tree.Function) -> tuple[Callable[..., Any], bool]:
        with self._lock:
            translated = super().function(function)
            if function.context is CodeContext.SIMD:
                self.twins[self._plain.function(function)[0]] = translated[0]
            return translated

    def text(self, function: tree.Function) -> str:
        writer = _RowWriter if function.context is CodeContext.SCALAR else _VectorWriter
        return writer(self, function).text()


class _VectorWriter(FunctionWriter):
    def _loop(self, node: tree.Loop) -> None:
        """A tracer may run a counted loop for several counts at once; see plans/ragged_loops.py."""
        if node.counter is None or node.bound is None or not _changes_only_variables(node):
            return super()._loop(node)
        loop, condition = self._temporary(), self._value(node.condition)
        assigned = ", ".join(map(self._expressions.local, effects.outer_assignments(node)))
        operands = "m", self._value(node.counter), self._value(node.bound)
        self._emit(f"{loop} = {self._expressions.apply(ragged_loop, *operands)}")
        self._emit(f"m.enter_loop({self._name(node)})")
        with self._indented(f"while {loop}.goes_on([{assigned}]) if {loop} else {condition}"):
            self._emit(f"m.next_trip({self._name(node)})")
            self._block([*node.body, *node.step])
            self._count_trip(node)
        return self._emit(f"if {loop}: [{assigned}] = {loop}.results()")


class _RowExpressions(ExpressionWriter):
    def _value(self, node: tree.Expr) -> str:
        if isinstance(node, tree.Deref) and _is_plain_access(node):
            return f"m.scalars.load({self.element_at(node)})"
        match node:
            case tree.Checked(
                length=tree.Constant(value=1), size=tree.Constant(value=int() as size)
            ):
                check = f"m.check_range({self._names.name(node.axis)}, x, 1, {size})"
                return _unless_within(self.value(node.start), 0, size - 1, check)
        return super()._value(node)

    def _wrapped(self, element: ElementType, text: str) -> str:
        low, high = int(element.lowest), int(element.highest)
        return _unless_within(text, low, high, super()._wrapped(element, "x"))

    def element_at(self, place: tree.Deref) -> str:
        """The operands of a scalar access: the access itself, a pointer, and an index from that."""
        pointer, index = place.pointer, "0"
        if isinstance(pointer, tree.Offset) and ctype.size_of(pointer.count.type) < 8:
            index, pointer = self.value(pointer.count), pointer.pointer
        return f"{self._names.name(place)}, {self.value(pointer)}, {index}"

    def _lazy_choice(self, test: str, first: str, second: str) -> str:
        if "yield from" in first + second:
            return super()._lazy_choice(test, first, second)
        return f"m.either({test}, lambda: {first}, lambda: {second})"


class _RowWriter(FunctionWriter):
    _expressions: _RowExpressions
    expression_writer = _RowExpressions

    def __init__(self, translator: PythonTranslator, function: tree.Function) -> None:
        super().__init__(translator, function)
        self._exits: list[tuple[str, str]] = []  # for each loop, who has left it, and its trip
        # The variables of the innermost block. No parked row can use them, so they need no merging.
        self._own: set[tree.Variable] = set()
        self._safe_steps: set[tree.Stmt] = set()  # each adds 1 to a counter that is below its bound

    def _body(self) -> None:
        function = self._function
        last = [x for x in function.body[-1:] if isinstance(x, tree.Return)]
        self._returns_early = any(_escapes(x) for x in function.body if x not in last)
        if not self._returns_early:
            super()._body()
            return
        at, type_ = function.location, function.result
        end = tree.Return(at, None if type_ == ctype.VOID else tree.Undefined(type_, at))
        self._emit("returned, result = [], None")
        self._block([*function.body, end])
        self._emit("m.resume(returned)")
        self._emit("return result")

    def _statements(self, statements: tree.Block) -> None:
        outer, self._own = self._own, set()
        ends = [n + 1 for n, statement in enumerate(statements) if _escapes(statement)]
        for start, end in itertools.pairwise(dict.fromkeys([0, *ends, len(statements)])):
            if start == 0:
                super()._statements(statements[:end])
                continue
            with self._indented("if m.is_live"):
                super()._statements(statements[start:end])
        self._own = outer

    def _statement(self, node: tree.Stmt) -> None:
        match node:
            case tree.Break():
                self._emit("if not m.is_masked: break")
                self._emit(f"m.park({self._exits[-1][0]})")
            case tree.Continue():
                self._emit(f"m.park({self._exits[-1][1]})")
            case tree.Assign() if node in self._safe_steps:
                self._assign(node.place, f"{self._value(node.place)} + 1")
            case tree.Return() if self._returns_early:
                self._locate(node)
                if node.value is not None:
                    self._emit(f"result = m.merged({self._result(node.value)}, result)")
                self._emit("if not m.is_masked: return result")
                self._emit("m.park(returned)")
            case _:
                if isinstance(node, tree.Declare):
                    self._own.add(node.variable)
                super()._statement(node)

    def _assign(self, place: tree.Expr, value: str) -> None:
        if isinstance(place, tree.Deref) and _is_plain_access(place):
            self._emit(f"m.scalars.store({self._expressions.element_at(place)}, {value})")
        elif isinstance(place, tree.Reinterpret) or tree.is_in_memory(place) or place in self._own:
            super()._assign(place, value)
        elif places.is_aggregate(place.type):
            old = self._temporary()
            self._emit(f"{old} = {self._value(place)}")
            self._emit(self._expressions.apply(places.overwrite, old, f"m.merged({value}, {old})"))
        elif isinstance(place, tree.Variable):
            new, old = self._temporary(), self._value(place)
            self._emit(f"{new} = {value}")
            self._emit(f"{old} = m.merged({new}, {old}) if m.is_masked else {new}")
        else:
            new = self._temporary()
            pointer = tree.AddressOf(
                ctype.Pointer(place.type, ctype.Space.LOCAL), place.location, place
            )
            self._emit(f"{new} = {value}")
            self._emit(f"m.assign({self._value(pointer)}, {new})")

    def _branch(self, node: tree.If) -> None:
        taken, parked = self._temporary(), self._temporary()
        self._emit(f"{taken}, {parked} = {self._value(node.condition)}, None")
        self._emit(f"if type({taken}) is not bool: {taken}, {parked} = m.fork({taken})")
        with self._indented(f"if {taken}"):
            self._block(node.then)
        if node.otherwise:
            self._emit(f"if {parked}: m.swap({parked})")
            with self._indented(f"if {parked} or not {taken}"):
                is_else_if = [type(each) for each in node.otherwise] == [tree.If]
                # The plain core charges no steps for the condition of an `else if`.
                (self._statements if is_else_if else self._block)(node.otherwise)
        self._emit(f"if {parked}: m.resume({parked})")

    def _loop(self, node: tree.Loop) -> None:
        left, skipping, test = (self._temporary() for _ in range(3))
        self._exits.append((left, skipping))
        self._emit(f"{left}, {skipping} = [], []")
        tiles = None
        if node.counter and node.bound and _has_calls(node):
            if reason := _obstacle_to_batches(node):
                trips = f"{self._value(node.bound)} - {self._value(node.counter)}"
                self._emit(f"m.note_serial({self._name(node)}, {self._name(reason)}, {trips})")
            else:
                tiles = self._start_tile_loop(node)
        condition = self._value(node.condition)
        with self._indented(f"while ({test} := {condition}) is True or m.stays({test}, {left})"):
            if tiles:
                self._tile(node, *tiles)
            else:
                self._block(node.body)
            if any(map(_escapes, node.body)):
                self._emit(f"if {skipping}: m.resume({skipping})")
                self._emit("if not m.is_live: break")
            if node.counter and node.bound and node.bound.type == node.counter.type:
                self._safe_steps.update(node.step)
            self._block(node.step)
            if any(map(_escapes, node.step)):
                self._emit("if not m.is_live: break")
            self._count_trip(node)
        self._emit(f"if {left}: m.resume({left})")
        self._exits.pop()

    def _start_tile_loop(self, node: tree.Loop) -> tuple[str, str]:
        """The body becomes a function of the variables it uses, which returns those it changes.

        Gives the name of the running loop, and the text of a trip.
        """
        assert node.counter is not None and node.bound is not None
        carried, at = effects.outer_assignments(*node.body), node.location
        inputs = list(dict.fromkeys([node.counter, *carried, *effects.free_variables(node.body)]))
        result = tree.Aggregate(ctype.Array(ctype.S64, len(carried)), at, [*carried])
        name, context = self._function.name, self._function.context
        body, _ = self._translator.function(
            tree.Function(
                name, at, context, inputs, result.type, [*node.body, tree.Return(at, result)]
            )
        )
        counter, *variables = map(self._expressions.local, inputs)
        loop, operands = self._temporary(), [self._name(body), str(1 if carried else _period(node))]
        operands += [self._name(node), counter, self._value(node.bound), *variables[len(carried) :]]
        self._emit(f"{loop} = m.tile_loop({', '.join(operands)})")
        return loop, self._expressions.apply(body, "m", counter, *variables)

    def _tile(self, node: tree.Loop, loop: str, call: str) -> None:
        assert node.counter is not None
        carried = ", ".join(map(self._value, effects.outer_assignments(*node.body)))
        counter, skipped = self._value(node.counter), self._temporary()
        with self._indented(f"if {loop} and ({skipped} := {loop}.skip({counter}, [{carried}]))"):
            self._emit(f"[{carried}] = m.merged({loop}.carried, [{carried}])")
            self._assign(node.counter, f"{counter} + {skipped}")
            self._emit("continue")
        self._emit(f"[{carried}] = {call}")


def _unless_within(text: str, low: int, high: int, otherwise: str) -> str:
    """Spares a long scalar loop the call `otherwise`, on `x`, for a plain int that is in range."""
    return f"(x if type(x := {text}) is int and {low} <= x <= {high} else {otherwise})"


def _is_plain_access(place: tree.Deref) -> bool:
    return tree.is_in_memory(place) and not tree.points_to_volatile_gm(place.pointer)


def _escapes(node: tree.Node, in_inner_loop: bool = False) -> bool:
    """Whether a statement may jump past the ones that follow it."""
    if isinstance(node, tree.Return | tree.Break | tree.Continue):
        return isinstance(node, tree.Return) or not in_inner_loop
    inner = in_inner_loop or isinstance(node, tree.Loop)
    return any(_escapes(x, inner) for x in tree.children(node) if isinstance(x, tree.Stmt))


def _has_calls(loop: tree.Loop) -> bool:
    return any(isinstance(x, tree.Intrinsic | tree.Launch) for x in tree.reachable(*loop.body))


def _obstacle_to_batches(loop: tree.Loop) -> BailOut | None:
    """A trip may affect the next only through outer integers, memory and flags."""
    nodes, inputs = list(tree.reachable(*loop.body)), effects.free_variables([loop])
    if any(isinstance(x, tree.Launch) and x.function.context is CodeContext.SIMT for x in nodes):
        return BailOut("it starts threads")
    if any(isinstance(x, tree.Intrinsic) and x.instruction.waits for x in nodes):
        return BailOut("it waits for other cores")
    if any(map(_escapes, loop.body)):
        return BailOut("it may leave a trip early", "put the rest of the trip under an `if`")
    if not all(is_integral(each.type) for each in effects.outer_assignments(*loop.body)) or any(
        each.address_taken or _points_to_local(each) for each in inputs
    ):
        return BailOut("its trips share a variable that is not a plain integer")
    return None


def _changes_only_variables(loop: tree.Loop) -> bool:
    """Whether each trip runs to its end, and changes no struct and nothing through a pointer."""
    if any(map(_escapes, [*loop.body, *loop.step])):
        return False
    if any(places.is_aggregate(each.type) for each in effects.outer_assignments(loop)):
        return False
    return not any(x.address_taken or _points_to_local(x) for x in effects.free_variables([loop]))


def _points_to_local(variable: tree.Variable) -> bool:
    leaves = ctype.leaf_types(variable.type)
    return any(isinstance(x, ctype.Pointer) and x.space is ctype.Space.LOCAL for x in leaves)


def _period(loop: tree.Loop) -> int:
    """A guess at the trips after which a loop uses the same buffers again: 2, for `t % 2`."""
    period = 1
    for node in tree.reachable(*loop.body):
        match node:
            case tree.Binary(operator="%" | "&", right=tree.Constant(value=int() as constant)):
                longer = math.lcm(period, max(1, constant + (node.operator == "&")))
                period = longer if constant <= 4 and longer <= _MAX_PERIOD else period
    return period
