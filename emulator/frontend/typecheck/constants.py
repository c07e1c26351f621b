"""Values that are known at compile time, and the evaluator that runs `constexpr` code."""

import copy
from typing import Any

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.frontend import limits
from ascend_lang.emulator.frontend.typecheck import conversions, places
from ascend_lang.emulator.frontend.typecheck.checker import Checker, UnitState
from ascend_lang.emulator.frontend.types.values import CValue
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import ConstantStruct, Enumerator, Known
from ascend_lang.emulator.semantics import nodes, promotion
from ascend_lang.emulator.source import Location, SourceError, invalid

is_constant = places.is_constant


def known(expr: tree.Expr) -> Known | None:
    """The value, if the expression is a constant."""
    type_ = expr.type
    if isinstance(expr, tree.Constant):
        if not isinstance(type_, ctype.Enum):
            return expr.value
        name = next((n for n, value in type_.members.items() if value == expr.value), None)
        return Enumerator(type_, name or str(expr.value), int(expr.value))
    if not isinstance(expr, tree.Aggregate):
        return None
    parts = []
    for index, item in enumerate(expr.items):
        if (part := known(item)) is None:
            return None
        parts.append((type_.fields[index].name if isinstance(type_, ctype.Struct) else "", part))
    return ConstantStruct(type_, tuple(parts))


def expression(value: Known, at: Location, type_: ctype.Type | None = None) -> tree.Expr:
    """The tree for a constant. A plain number takes `type_`, or else the type of such a literal."""
    if isinstance(value, Enumerator):
        return tree.Constant(value.type, at, value.value)
    if isinstance(value, ConstantStruct):
        parts = zip(value.fields, ctype.part_types(value.type), strict=True)
        items = [expression(part, at, part_type) for (_, part), part_type in parts]
        return tree.Aggregate(value.type, at, items)
    if isinstance(value, str):
        return tree.Constant(ctype.STRING, at, value)
    if not isinstance(type_, ctype.Scalar | ctype.Enum):
        choices = (ctype.BOOL,) if isinstance(value, bool) else (ctype.S32, ctype.S64, ctype.U64)
        exact = (choice for choice in choices if nodes.fit(value, choice) == value)
        type_ = ctype.F64 if isinstance(value, float) else next(exact)
    return tree.Constant(type_, at, nodes.fit(value, type_))


def enumerator(enum: ctype.Enum, name: str, at: Location) -> CValue:
    return CValue(tree.Constant(enum, at, enum.members[name]), at)


def boolean(value: bool, at: Location) -> tree.Constant:
    return tree.Constant(ctype.BOOL, at, value)


def _not_constant(value: CValue, what: str) -> SourceError:
    reason = nodes.why_not_folded(value.expr)
    return invalid(f"{what} must be a constant" + f", but {reason}" * bool(reason), value.location)


def require(value: CValue, what: str) -> Known:
    if (result := known(value.expr)) is None:
        raise _not_constant(value, what)
    return result


def integer(value: CValue, what: str) -> int:
    if not isinstance(value.expr, tree.Constant):
        raise _not_constant(value, what)
    if not promotion.is_integral(value.type):
        raise invalid(f"{what} must be an integer, not `{value.type}`", value.location)
    return int(value.expr.value)


def truth(c: Checker, value: CValue, what: str) -> bool:
    return bool(require(CValue(conversions.condition(c, value), value.location), what))


def exactly(c: Checker, value: CValue, type_: ctype.Type) -> tree.Expr:
    """Convert a constant to a type that can hold it."""
    conversions.refuse_narrowing(value, type_)
    return conversions.standard(c, value, type_)


# Structs and arrays are lists, undefined values are None, and a pointer is (list, index).
_Slot = tuple[list[Any], int]


class _Array(list[Any]):
    """An array of constants. A pointer into it can be a constant too."""

    item: ctype.Type


class _NotConstantError(Exception):
    pass


def evaluate(unit: UnitState, block: tree.Block, result: tree.Expr) -> tree.Expr | None:
    """The value of `result` after `block`, if both are defined and need nothing from run time."""
    try:
        return evaluate_strictly(unit, block, result)
    except Fault:
        return None


def evaluate_strictly(unit: UnitState, block: tree.Block, result: tree.Expr) -> tree.Expr | None:
    """The same, but undefined behaviour raises its `Fault`."""
    evaluator = _Evaluator(unit, {})
    try:
        evaluator.run(block)
        return _as_tree(evaluator.value(result), result.type, result.location)
    except _NotConstantError:
        return None


def constant_or(c: Checker, block: tree.Block, value: tree.Expr) -> tree.Expr:
    """The value as a constant if that can be worked out now. Otherwise emit `block` for it."""
    if not block and not isinstance(value, tree.Call):
        return value
    constant = evaluate(c.unit, block, value)
    if constant is None:
        c.out.block += block
    return constant or value


def _as_tree(value: Any, type_: ctype.Type, at: Location) -> tree.Expr:
    if isinstance(value, tuple) and isinstance(type_, ctype.Pointer) and type_.const:
        items, index = value
        if isinstance(items, _Array) and items.item == type_.pointee:
            whole = _as_tree(items, ctype.Array(items.item, len(items)), at)
            return places.into_constant(whole, index, type_, at)
    if value is None or isinstance(value, tuple):
        raise _NotConstantError
    if not isinstance(value, list):
        return tree.Constant(type_, at, value)
    pairs = zip(value, ctype.part_types(type_), strict=True)
    return tree.Aggregate(type_, at, [_as_tree(v, part, at) for v, part in pairs])


def _undefined(type_: ctype.Type) -> Any:
    if isinstance(type_, ctype.Array | ctype.Struct):
        return [_undefined(part) for part in ctype.part_types(type_)]
    return None


def _defined(value: Any) -> Any:
    if value is None:
        raise _NotConstantError
    return value


class _Evaluator:
    """Runs one call. Each variable is a list of one value, so that a pointer can lead to it."""

    def __init__(self, unit: UnitState, variables: dict[tree.Variable, list[Any]]) -> None:
        self._unit = unit
        self._variables = variables
        self._returned: Any = None

    def run(self, block: tree.Block) -> tree.Stmt | None:
        """Run statements, and give the jump that left them, if any."""
        for statement in block:
            jump = None
            match statement:
                case tree.Declare(_, variable, value):
                    self._variables[variable] = [self.value(value)]
                case tree.Assign(_, place, value):
                    result = self.value(value)
                    container, index = self._slot(place)
                    container[index] = result
                case tree.Evaluate(_, value):
                    self.value(value)
                case tree.If(_, condition, then, otherwise):
                    jump = self.run(then if self._number(condition) else otherwise)
                case tree.Loop():
                    jump = self._loop(statement)
                case tree.Return(_, returned):
                    self._returned = returned and self.value(returned)
                    jump = statement
                case tree.Break() | tree.Continue():
                    jump = statement
                case tree.Assert(_, condition) if self.value(condition):
                    pass
                case _:
                    raise _NotConstantError
            if jump:
                return jump
        return None

    def _loop(self, loop: tree.Loop) -> tree.Return | None:
        while self._number(loop.condition):
            jump = self.run(loop.body)
            if not isinstance(jump, tree.Break | tree.Return):
                jump = self.run(loop.step)
            if jump:
                return jump if isinstance(jump, tree.Return) else None
        return None

    def _slot(self, place: tree.Expr) -> _Slot:
        match place:
            case tree.Variable():
                return _defined(self._variables.get(place)), 0
            case tree.Member(base=base, index=field):
                container, index = self._slot(base)
                return container[index], field
            case tree.Item(base=base, index=item):
                container, index = self._slot(base)
                slot = container[index], int(self._number(item))
            case tree.Deref(pointer=pointer):
                slot = self.value(pointer)
            case _:
                return [self.value(place)], 0
        if not isinstance(slot, tuple) or not 0 <= slot[1] < len(slot[0]):
            raise _NotConstantError
        return slot

    def value(self, expr: tree.Expr) -> Any:
        self._unit.steps += 1 + ctype.scalar_count(expr.type) // 4
        limits.CONSTEXPR_STEPS.check(self._unit.steps, expr.location)
        match expr:
            case tree.Constant(value=constant):
                return constant
            case tree.Undefined():
                return _undefined(expr.type)
            case tree.Variable() | tree.Member() | tree.Item() | tree.Deref():
                container, index = self._slot(expr)
                found = container[index]
                is_copied = isinstance(found, list) and ctype.is_plain_data(expr.type)
                return copy.deepcopy(found) if is_copied else copy.copy(found)
            case tree.Aggregate(ctype.Array(item=item_type), _, items):
                array = _Array(map(self.value, items))
                array.item = item_type
                return array
            case tree.Aggregate(items=items):
                return [self.value(item) for item in items]
            case tree.AddressOf(place=place):
                return self._slot(place)
            case tree.Offset(pointer=pointer, count=count):
                slot = self.value(pointer)
                if isinstance(slot, tuple):
                    return slot[0], slot[1] + self._number(count)
            case tree.Conditional(condition=condition, if_true=if_true, if_false=if_false):
                return self.value(if_true if self._number(condition) else if_false)
            case tree.Call(function=function, arguments=arguments) if function.body:
                given = zip(function.parameters, [[self.value(a)] for a in arguments], strict=False)
                callee = _Evaluator(self._unit, dict(given))
                with self._unit.instantiating(0, expr.location):
                    callee.run(function.body)
                return callee._returned
            case tree.Binary(operator="&&" | "||"):
                first = self._number(expr.left)
                return first if first == (expr.operator == "||") else self._number(expr.right)
        if not isinstance(expr, nodes.Node) or not nodes.is_on_numbers(expr):
            raise _NotConstantError
        return _defined(nodes.evaluate(expr, *map(self._number, nodes.operands_of(expr))))

    def _number(self, expr: tree.Expr) -> nodes.Constant:
        value = self.value(expr)
        if not isinstance(value, int | float):
            raise _NotConstantError
        return value
