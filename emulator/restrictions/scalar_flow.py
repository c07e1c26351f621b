"""The scalars of a SIMD function as a graph, in static single assignment form.

Helpers are followed into. Each value knows which of the loops around it make it change, and what
it is used for in the end.
"""

import enum
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CallParameter, OperandUse
from ascend_lang.emulator.restrictions.cells import Cells
from ascend_lang.emulator.restrictions.code import Code, InliningBudget
from ascend_lang.emulator.semantics.operators import COMPARISONS


class Kind(enum.Enum):
    PLAIN = enum.auto()  # integer and pointer arithmetic, or one of several values
    PARAMETER = enum.auto()  # of the SIMD function itself
    DIVISION = enum.auto()  # of 64-bit integers; its last input is the divisor
    FLOAT = enum.auto()  # an operation on floats, or a conversion to or from one
    CHOICE = enum.auto()  # a comparison, or the condition of a branch or of `?:`
    READ = enum.auto()  # from memory; its inputs are the address
    STORE = enum.auto()  # likewise
    COUNTER = enum.auto()  # the variable that a loop steps, at the start of a trip
    CARRIED = enum.auto()  # any other variable that a trip leaves to the next
    BOUND = enum.auto()  # a loop's own condition
    EXIT = enum.auto()  # a jump out of a loop; its inputs are the conditions around it


# What a value is used for, as bits.
DATA = 1  # it becomes the contents of a register or of memory
CONTROL = 2  # it gives an address, a mask's count, a bound or a branch
CHECK = 4  # only the emulator, or an assertion, looks at it


@dataclass(eq=False, slots=True)
class Value:
    kind: Kind
    node: tree.Expr | tree.Stmt
    loops: tuple[tree.Loop, ...]  # around it, outermost first, without those that are unrolled
    inputs: list["Value"]
    varies: int = 0  # a bit for each of `loops` whose trips can give different values
    counts: int = 0  # those of these bits that come from counting trips
    is_from_outside: bool = False  # it depends on a parameter or on memory
    uses: int = 0
    update: "Value | None" = None  # what a trip leaves in a carried variable
    final: "Value | None" = None  # what the loop leaves in it


@dataclass(eq=False)
class _Scope:
    """A loop, an arm of a branch, or the function."""

    loops: tuple[tree.Loop, ...]
    is_loop: bool = False
    is_unrolled: bool = False
    condition: Value | None = None  # of a branch
    values: dict[int, Value | None] = field(default_factory=dict)  # by cell; None is a constant
    declared: set[int] = field(default_factory=set)
    on_entry: dict[int, Value] = field(default_factory=dict)  # what a trip reads before it writes

    def changes(self) -> dict[int, Value | None]:
        """What it has written to older variables."""
        return {cell: value for cell, value in self.values.items() if cell not in self.declared}


def values_of(code: Code) -> list[Value]:
    walk = _Walk(code)
    walk.block(code.function.body)
    _spread_variation(walk.values, walk.storing_loops)
    _spread_uses(walk.values)
    return walk.values


def _is_float(type_: ctype.Type) -> bool:
    return isinstance(type_, ctype.Scalar) and type_.element.is_float


class _Walk:
    def __init__(self, code: Code) -> None:
        self.values: list[Value] = []
        self.storing_loops: set[tree.Loop] = set()
        self._cells = Cells(lambda type_: 0 if ctype.is_register(type_) else 1)
        self._scopes = [_Scope(())]
        self._effects = 0  # instructions, stores and jumps so far
        self._is_for_checks = False
        self._budget = InliningBudget(code)
        self._results: list[tuple[int, list[Value | None]]] = []  # open calls, by first scope
        for parameter in code.function.parameters:
            value = self._add(Kind.PARAMETER, parameter, [])
            self._assign(parameter, [value] * self._cells.size(parameter.type), parameter)

    def _add(
        self, kind: Kind, node: tree.Expr | tree.Stmt, inputs: Iterable[Value | None]
    ) -> Value:
        value = Value(kind, node, self._scopes[-1].loops, [each for each in inputs if each])
        value.uses = CHECK * self._is_for_checks
        self.values.append(value)
        return value

    def _merged(self, node: tree.Expr | tree.Stmt, *inputs: Value | None) -> Value | None:
        return self._add(Kind.PLAIN, node, inputs) if any(inputs) else None

    def _use(self, value: Value | None, use: int) -> None:
        if value:
            value.uses |= CHECK if self._is_for_checks else use

    def _effect(self) -> None:
        self._effects += not self._is_for_checks

    @contextmanager
    def _inside(self, scope: _Scope) -> Iterator[_Scope]:
        self._scopes.append(scope)
        yield scope
        self._scopes.pop()

    # Variables

    def _held(self, cell: int, node: tree.Expr | tree.Stmt, depth: int = -1) -> Value | None:
        """A cell's value. In a loop that may yet write it, that is a node to be completed later."""
        depth %= len(self._scopes)
        scope = self._scopes[depth]
        if cell in scope.values or depth == 0:
            return scope.values.get(cell)
        if cell in scope.on_entry:
            return scope.on_entry[cell]
        before = self._held(cell, node, depth - 1)
        if not scope.is_loop:
            return before
        inputs = [before] if before else []
        value = scope.on_entry[cell] = Value(Kind.PLAIN, node, scope.loops, inputs)
        self.values.append(value)
        return value

    def _parts(self, expr: tree.Expr) -> list[Value | None]:
        """A value for each cell of an expression's type."""
        if isinstance(expr, tree.Aggregate):
            parts = [part for item in expr.items for part in self._parts(item)]
            return parts[: self._cells.size(expr.type)]
        if (place := self._cells.find(expr)) and not place.indices:
            return [self._held(cell, expr) for cell in place.cells]
        return [self._value(expr)] * self._cells.size(expr.type)

    def _assign(
        self, target: tree.Expr, parts: Sequence[Value | None], node: tree.Expr | tree.Stmt
    ) -> None:
        place = self._cells.find(target)
        if place and not place.indices:
            self._scopes[-1].values.update(zip(place.cells, parts, strict=False))
        elif parts and (place or tree.is_in_memory(target)):
            store = self._add(Kind.STORE, node, self._address(target))
            self._use(store, CONTROL)
            self.storing_loops.update(store.loops)
            self._effect()
            for part in parts:
                self._use(part, DATA)

    def _declare(self, variable: tree.Variable, value: tree.Expr) -> None:
        parts, place = self._parts(value), self._cells.find(variable)
        assert place is not None
        self._scopes[-1].declared.update(place.cells)
        self._scopes[-1].values.update(zip(place.cells, parts, strict=False))
        self._cells.bind(variable, value)

    def _address(self, expr: tree.Expr) -> list[Value | None]:
        place = self._cells.find(expr)
        operands = place.indices if place else tree.children(expr)
        return [self._value(operand) for operand in operands if isinstance(operand, tree.Expr)]

    # Expressions

    def _value(self, expr: tree.Expr) -> Value | None:
        match expr:
            case tree.Constant() | tree.Undefined():
                return None
            case tree.Intrinsic():
                return self._intrinsic(expr)
            case tree.Convert(operand=operand):
                value = self._value(operand)
                if _is_float(expr.type) or _is_float(operand.type):
                    return value and self._add(Kind.FLOAT, expr, [value])
                return value and self._add(Kind.CHOICE, expr, [value]) if _is_test(expr) else value
            case tree.Binary(ctype.S64 | ctype.U64, _, "/" | "%", left, right):
                dividend = self._value(left)
                divisor = self._value(right) or self._add(Kind.PLAIN, right, [])
                return self._add(Kind.DIVISION, expr, [dividend, divisor])
            case tree.Binary(left=operand) | tree.Unary(operand=operand):
                inputs = [self._value(operand)]
                if isinstance(expr, tree.Binary):
                    inputs.append(self._value(expr.right))
                kind = Kind.CHOICE if _is_test(expr) else Kind.PLAIN
                return self._add(Kind.FLOAT if _is_float(operand.type) else kind, expr, inputs)
            case tree.Conditional():
                choice = self._add(Kind.CHOICE, expr, [self._value(expr.condition)])
                sides = self._value(expr.if_true), self._value(expr.if_false)
                if not self._cells.size(expr.type):  # between registers, which are not followed
                    self._use(choice, CONTROL)
                return self._merged(expr, choice, *sides)
            case tree.Checked():
                start = self._value(expr.start)
                for value in (start, self._value(expr.length), self._value(expr.size)):
                    self._use(value, CHECK)
                return start
            case tree.Call():
                return self._call(expr)
            case tree.AddressOf():
                return None
        place = self._cells.find(expr)
        if place and not place.indices:
            held = [self._held(cell, expr) for cell in place.cells]
            return held[0] if len(held) == 1 else self._merged(expr, *held)
        if place or tree.is_in_memory(expr):
            return self._add(Kind.READ, expr, self._address(expr))
        return self._merged(expr, *self._address(expr))

    def _intrinsic(self, call: tree.Intrinsic) -> Value | None:
        """The scalars of a load, a store or a call that makes a mask steer it. Others are data."""
        types = [call.type, *(parameter.type for parameter in call.parameters)]
        has_vector = any(isinstance(type_, ctype.Register) for type_ in types)
        has_address = any(isinstance(type_, ctype.Pointer) for type_ in types)
        use = DATA if has_vector and not has_address else CONTROL
        is_load = call.instruction.name == "LoadUnAlignPre" or any(map(_is_loaded, call.parameters))
        if has_address and not is_load:
            self.storing_loops.update(self._scopes[-1].loops)
        values = []
        for argument in call.arguments:
            if not isinstance(argument, tree.Variable) or not ctype.is_register(argument.type):
                values.append(self._value(argument))
                self._use(values[-1], use)
        self._effect()
        for parameter, argument in zip(call.parameters, call.arguments, strict=True):
            if parameter.access is not OperandUse.READ and self._cells.size(argument.type):
                self._assign(argument, [self._add(Kind.PLAIN, call, values)], call)
        return self._merged(call, *values) if self._cells.size(call.type) else None

    def _call(self, call: tree.Call) -> Value | None:
        if not self._budget.allows(call.function):
            return None
        for parameter, argument in zip(call.function.parameters, call.arguments, strict=True):
            self._declare(parameter, argument)
        self._results.append((len(self._scopes), []))
        self.block(call.function.body)
        return self._merged(call, *self._results.pop()[1])

    # Statements

    def block(self, statements: Iterable[tree.Stmt]) -> None:
        for statement in statements:
            outer = self._is_for_checks
            self._is_for_checks |= statement.is_for_checks
            self._statement(statement)
            self._is_for_checks = outer

    def _statement(self, node: tree.Stmt) -> None:
        match node:
            case tree.Evaluate():
                self._value(node.value)
            case tree.Declare():
                self._declare(node.variable, node.value)
            case tree.Assign():
                self._assign(node.place, self._parts(node.value), node)
                self._cells.bind(node.place, node.value)
            case tree.If():
                self._branch(node)
            case tree.Loop():
                self._loop(node)
            case tree.Continue():
                self._effect()
            case tree.Break():
                self._jump(node, max(n for n, scope in enumerate(self._scopes) if scope.is_loop))
            case tree.Return():
                first, results = self._results[-1] if self._results else (0, [])
                results += [scope.condition for scope in self._scopes[first:]]
                results.append(self._value(node.value) if node.value else None)
                self._jump(node, first)
            case _:  # assertions and printing
                for operand in tree.children(node):
                    assert isinstance(operand, tree.Expr)
                    self._use(self._value(operand), CHECK)

    def _jump(self, node: tree.Break | tree.Return, first: int) -> None:
        """It leaves the scopes from `first` on."""
        left = self._scopes[first:]
        if any(scope.is_loop and not scope.is_unrolled for scope in left):
            self._use(self._add(Kind.EXIT, node, [scope.condition for scope in left]), CONTROL)
        if isinstance(node, tree.Break) or node.value is None:
            self._effect()

    def _branch(self, node: tree.If) -> None:
        choice, effects = self._add(Kind.CHOICE, node, [self._value(node.condition)]), self._effects
        arms = []
        for block in (node.then, node.otherwise):
            with self._inside(_Scope(self._scopes[-1].loops, condition=choice)) as arm:
                self.block(block)
            arms.append(arm.changes())
        self._use(choice, CONTROL if self._effects > effects else CHECK)
        for cell in arms[0] | arms[1]:
            sides = [arm[cell] if cell in arm else self._held(cell, node) for arm in arms]
            self._scopes[-1].values[cell] = self._merged(node, choice, *sides)

    def _loop(self, node: tree.Loop) -> None:
        before, condition, body = _header(node)
        effects, around, is_unrolled = self._effects, self._scopes[-1].loops, self._unrolls(node)
        scope = _Scope(around if is_unrolled else (*around, node), True, is_unrolled)
        with self._inside(scope):
            self.block(before)
            operands = [condition]
            if isinstance(condition, tree.Binary) and condition.operator in COMPARISONS:
                operands = [condition.left, condition.right]
            kind = Kind.PLAIN if is_unrolled else Kind.BOUND
            bound = self._add(kind, condition, map(self._value, operands))
            self.block([*body, *node.step])
        self._use(bound, CONTROL if self._effects > effects else CHECK)
        stepped = (self._cells.find(s.place) for s in node.step if isinstance(s, tree.Assign))
        counter = next(stepped, None)
        for cell, update in scope.changes().items():
            final = self._scopes[-1].values[cell] = self._merged(node, update)
            if value := scope.on_entry.get(cell):
                value.update, value.final = update, final
                value.inputs += filter(None, [update])
                if not is_unrolled:
                    value.kind = Kind.COUNTER if counter and cell in counter.cells else Kind.CARRIED

    def _unrolls(self, loop: tree.Loop) -> bool:
        """Whether its trips are known, and are one or are all under a `#pragma unroll`."""
        if loop.counter is None or not isinstance(loop.bound, tree.Constant):
            return False
        is_covered = loop.unroll == 0 or int(loop.bound.value) <= (loop.unroll or 1)
        return is_covered and self._value(loop.counter) is None


def _header(loop: tree.Loop) -> tuple[tree.Block, tree.Expr, tree.Block]:
    """The statements that a loop's condition needs, that condition, and the body proper."""
    for position, statement in enumerate(loop.body if _is_true(loop.condition) else ()):
        match statement:
            case tree.If(at, tree.Unary(operand=test), [tree.Break()]) if at == loop.location:
                return loop.body[:position], test, loop.body[position + 1 :]
    return [], loop.condition, loop.body


def _is_true(condition: tree.Expr) -> bool:
    return isinstance(condition, tree.Constant) and bool(condition.value)


def _is_test(expr: tree.Expr) -> bool:
    return expr.type == ctype.BOOL


def _is_loaded(parameter: CallParameter) -> bool:
    is_written = parameter.access is not OperandUse.READ and ctype.is_register(parameter.type)
    return is_written and parameter.type != ctype.UNALIGNED


def _halves(update: Value | None) -> bool:
    """Whether it is as in `n = n / 2`, which the vendor's reductions use as an inner bound."""
    node = update and update.node
    return isinstance(node, tree.Binary) and node.operator in ("/", ">>")


def _spread_variation(values: Sequence[Value], storing_loops: set[tree.Loop]) -> None:
    users: dict[Value, list[Value]] = {value: [] for value in values}
    for value in values:
        for source in value.inputs:
            users[source].append(value)
        value.is_from_outside = value.kind in (Kind.PARAMETER, Kind.READ)
        if value.kind is Kind.READ:  # any store may change it
            value.varies = sum(1 << n for n, x in enumerate(value.loops) if x in storing_loops)
        elif value.kind in (Kind.COUNTER, Kind.CARRIED):
            value.varies = 1 << (len(value.loops) - 1)
            value.counts = 0 if _halves(value.update) else value.varies
    pending = [value for value in values if value.varies or value.is_from_outside]
    while pending:
        source = pending.pop()
        for user in users[source]:
            around = (1 << len(user.loops)) - 1
            varies, counts = source.varies & around, source.counts & around
            is_news = source.is_from_outside and not user.is_from_outside
            if is_news or varies & ~user.varies or counts & ~user.counts:
                user.is_from_outside |= is_news
                user.varies |= varies
                user.counts |= counts
                pending.append(user)


def _spread_uses(values: Sequence[Value]) -> None:
    pending = [value for value in values if value.uses]
    while pending:
        user = pending.pop()
        uses = user.uses
        if user.kind is Kind.READ and uses & DATA:  # what it is read by is an address
            uses = uses & ~DATA | CONTROL
        for source in user.inputs:
            if uses & ~source.uses:
                source.uses |= uses
                pending.append(source)
