"""Runs a piece of the typed tree at compile time, for `constexpr`."""

import copy
from typing import Any

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.frontend import limits
from ascend_lang.emulator.frontend.typecheck.checker import Checker, UnitState
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.semantics import nodes
from ascend_lang.emulator.source import Location

# Structs and arrays are lists, undefined values are None, and a pointer is (list, index).
_Slot = tuple[list[Any], int]
_Variables = dict[tree.Variable, list[Any]]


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
    evaluator = _Evaluator(unit)
    variables: _Variables = {}
    try:
        evaluator.run(block, variables)
        return _as_tree(evaluator.value(result, variables), result.type, result.location)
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


def _as_tree(value: Any, type_: ctype.Type, location: Location) -> tree.Expr:
    if value is None or isinstance(value, tuple):
        raise _NotConstantError
    if not isinstance(value, list):
        return tree.Constant(type_, location, value)
    pairs = zip(value, ctype.part_types(type_), strict=True)
    return tree.Aggregate(type_, location, [_as_tree(v, part, location) for v, part in pairs])


def _undefined(type_: ctype.Type) -> Any:
    if isinstance(type_, ctype.Array | ctype.Struct):
        return [_undefined(part) for part in ctype.part_types(type_)]
    return None


def _defined(value: Any) -> Any:
    if value is None:
        raise _NotConstantError
    return value


class _Evaluator:
    def __init__(self, unit: UnitState) -> None:
        self._unit = unit
        self._returned: Any = None

    def _charge(self, steps: int, location: Location) -> None:
        self._unit.steps += steps
        limits.CONSTEXPR_STEPS.check(self._unit.steps, location)

    def run(self, block: tree.Block, variables: _Variables) -> tree.Stmt | None:
        """Run statements, and give the jump that left them, if any."""
        for statement in block:
            jump = None
            match statement:
                case tree.Declare(_, variable, value):
                    variables[variable] = [self.value(value, variables)]
                case tree.Assign(_, place, value):
                    result = self.value(value, variables)
                    container, index = self._slot(place, variables)
                    container[index] = result
                case tree.Evaluate(_, value):
                    self.value(value, variables)
                case tree.If(_, condition, then, otherwise):
                    taken = then if _defined(self.value(condition, variables)) else otherwise
                    jump = self.run(taken, variables)
                case tree.Loop():
                    jump = self._loop(statement, variables)
                case tree.Return(_, returned):
                    self._returned = returned and self.value(returned, variables)
                    jump = statement
                case tree.Break() | tree.Continue():
                    jump = statement
                case tree.Assert(_, condition) if self.value(condition, variables):
                    pass
                case _:
                    raise _NotConstantError
            if jump:
                return jump
        return None

    def _loop(self, loop: tree.Loop, variables: _Variables) -> tree.Return | None:
        while _defined(self.value(loop.condition, variables)):
            jump = self.run(loop.body, variables)
            if not isinstance(jump, tree.Break | tree.Return):
                jump = self.run(loop.step, variables)
            if jump:
                return jump if isinstance(jump, tree.Return) else None
        return None

    def _slot(self, place: tree.Expr, variables: _Variables) -> _Slot:
        match place:
            case tree.Variable():
                return _defined(variables.get(place)), 0
            case tree.Member(base=base, index=field):
                container, index = self._slot(base, variables)
                return container[index], field
            case tree.Item(base=base, index=item):
                container, index = self._slot(base, variables)
                slot = container[index], _defined(self.value(item, variables))
            case tree.Deref(pointer=pointer):
                slot = self.value(pointer, variables)
            case _:
                return [self.value(place, variables)], 0
        if not isinstance(slot, tuple) or not 0 <= slot[1] < len(slot[0]):
            raise _NotConstantError
        return slot

    def value(self, expr: tree.Expr, variables: _Variables) -> Any:
        self._charge(1 + ctype.scalar_count(expr.type) // 4, expr.location)
        match expr:
            case tree.Constant(value=constant):
                return constant
            case tree.Undefined():
                return _undefined(expr.type)
            case tree.Variable() | tree.Member() | tree.Item() | tree.Deref():
                container, index = self._slot(expr, variables)
                found = container[index]
                is_copied = isinstance(found, list) and ctype.is_plain_data(expr.type)
                return copy.deepcopy(found) if is_copied else copy.copy(found)
            case tree.Aggregate(items=items):
                return [self.value(item, variables) for item in items]
            case tree.AddressOf(place=place):
                return self._slot(place, variables)
            case tree.Offset(pointer=pointer, count=count):
                slot = self.value(pointer, variables)
                if isinstance(slot, tuple):
                    return slot[0], slot[1] + _defined(self.value(count, variables))
            case tree.Conditional(condition=condition, if_true=if_true, if_false=if_false):
                chosen = if_true if _defined(self.value(condition, variables)) else if_false
                return self.value(chosen, variables)
            case tree.Call(function=function, arguments=arguments) if function.body:
                values = [[self.value(argument, variables)] for argument in arguments]
                with self._unit.instantiating(0, expr.location):
                    self.run(function.body, dict(zip(function.parameters, values, strict=False)))
                return self._returned
        return _defined(self._scalar(expr, variables))

    def _scalar(self, expr: tree.Expr, variables: _Variables) -> nodes.Constant | None:
        def number(operand: tree.Expr) -> nodes.Constant:
            value = self.value(operand, variables)
            if not isinstance(value, int | float):
                raise _NotConstantError
            return value

        if isinstance(expr, tree.Binary) and expr.operator in ("&&", "||"):
            first = number(expr.left)
            return first if first == (expr.operator == "||") else number(expr.right)
        if not isinstance(expr, nodes.Node) or not nodes.is_on_numbers(expr):
            return None
        return nodes.evaluate(expr, *map(number, nodes.operands_of(expr)))
