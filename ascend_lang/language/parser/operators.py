"""Python's operators and built-ins, on run-time values too. `expressions.py` calls them."""

import builtins
import operator
from collections.abc import Callable, Collection
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from ascend_lang.hardware.dtypes import ALL_TYPES, BOOL, F32, ElementType
from ascend_lang.hardware.numbers import Number
from ascend_lang.language import maths
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import Guard, current, mistake
from ascend_lang.language.base.literals import cast_number, natural_type
from ascend_lang.language.base.object_state import identifiers_of
from ascend_lang.language.base.object_watch import NameUse
from ascend_lang.language.base.tile import Tile
from ascend_lang.language.base.value import Value, describe, is_run_time, operand

Thunk = Callable[[], Any]
Step = tuple[str, Thunk]  # an operator, by its name in `ast`, and its right operand

CHAIN_GROUP = 8  # how many links of a chain of `elif`, `else`, `and` or `or` nest in each other

# The names in `ast`, and in `operator`.
ARITHMETIC = {
    "Add": "add", "Sub": "sub", "Mult": "mul", "Div": "truediv", "FloorDiv": "floordiv",
    "Mod": "mod", "Pow": "pow", "LShift": "lshift", "RShift": "rshift", "BitOr": "or",
    "BitXor": "xor", "BitAnd": "and", "MatMult": "matmul",
}  # fmt: skip
_ORDERINGS = {"Eq": "eq", "NotEq": "ne", "Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge"}


def fold(result: Any, *steps: Step) -> Any:
    """`a + b - c ...`"""
    for name, right in steps:
        result = getattr(operator, f"__{ARITHMETIC[name]}__")(result, right())
    return result


def negation(value: Any) -> Any:
    return maths.Not(value)


def _guarded(condition: Any, truth: bool, part: Thunk, may_emit: bool = False) -> Any:
    """Evaluate an operand whose accesses happen only if `condition` is `truth`.

    Unless `may_emit`, it must add no statement, since that would run whatever the condition.
    """
    if not is_run_time(condition):
        return part()
    builder, guard = current(), Guard(condition, truth)
    before = builder.gap
    with builder.guarded(guard):
        value = part()
        expr = value.expr if isinstance(value, Value) else None
    if builder.gap is not before and (guard.is_applied or not may_emit):
        message = "an operand has an effect, but a run-time condition decides whether it runs"
        raise mistake("unsupported", message, help="use an `if` statement")
    return value if expr is None else Value(expr)


def _only_if(condition: Any, truth: bool, part: Thunk) -> Any:
    """Evaluate an operand that Python skips unless `condition` is `truth`."""
    if not is_run_time(condition):
        return part()
    builder = current()
    with builder.run_time_body():
        if isinstance(part, FunctionType):  # it may use the names of a comprehension or lambda
            for name, cell in zip(part.__code__.co_freevars, part.__closure__ or (), strict=True):
                use = NameUse(name, builder.span)
                since = builder.objects.clock - 1  # so only this operand's body watches it
                builder.objects.note(cell, since, use, identifiers_of(part.__code__))
        return _guarded(condition, truth, part)


def short_circuit(left: Any, later: Thunk, is_and: bool, gives_operand: bool) -> Any:
    """`left and later()`, or the same with `or`. A condition needs only the operand's truth."""
    if not is_run_time(left):
        return later() if bool(left) == is_and else left
    right = _only_if(left, is_and, later)
    if not gives_operand or (element := _type_for_both(left, right)) is BOOL:
        return (maths.And if is_and else maths.Or)(left, right)
    sides = arithmetic.unify(operand(left), operand(right), element)
    return Value(arithmetic.select(left.expr, *(reversed(sides) if is_and else sides)))


def _type_for_both(left: Value, right: Any) -> ElementType:
    """The usual common type, or a wider one if that would change an integer operand."""
    if not isinstance(right, Value | Number | np.generic):
        message = f"a run-time `and` or `or` gives a number, so it cannot give {describe(right)}"
        raise mistake("type-mismatch", message, help="use an `if` statement")
    sides = left.expr, operand(right)
    common, integers = arithmetic.common_type(*sides), list[float]()
    for side in sides:
        if isinstance(side, int):
            integers += [side]
        elif not isinstance(side, float) and (element := Value(side).dtype.element).is_integer:
            integers += [element.lowest, element.highest]
    if common.is_float:
        is_exact = all(cast_number(n, common).value == n for n in integers)
        return common if is_exact else F32
    wider = (ALL_TYPES[name] for name in ("int16", "int32", "int64"))
    for element in (common, *(each for each in wider if each.bits > common.bits)):
        if all(element.lowest <= n <= element.highest for n in integers):
            return element
    other = right.dtype if isinstance(right, Value) else natural_type(operand(right))
    message = f"no type holds both operands of this `and` or `or`: {left.dtype} and {other}"
    raise mistake("type-mismatch", message, help="cast one of them")


def choose(*parts: Thunk) -> Any:
    """`a if p else b if q else c`, given as p, a, q, b, c.

    A long chain is decided a group of arms at a time, so that few values are live at once.
    """
    taken: Any = False  # whether an arm so far is chosen
    result: Any = None  # its value, for the groups that are complete
    group: list[tuple[Any, Value, Any]] = []  # for each arm, `taken` before it, its test and value

    def complete(value: Any) -> Any:
        for earlier, condition, chosen in reversed(group):
            value = _guarded(earlier, False, partial(maths.if_then_else, condition, chosen, value))
        return value if result is None else maths.if_then_else(group[0][0], result, value)

    last = parts[-1]
    for test, part in zip(parts[::2], parts[1::2], strict=False):
        condition = _only_if(taken, False, test)
        if is_run_time(condition):
            if len(group) == CHAIN_GROUP:
                last_value = group[-1][2]  # if no arm is chosen, any value of this kind will do
                filler = last_value if isinstance(last_value, Tile | tuple) else False
                result, group = complete(filler), []
            value = _only_if(taken, False, partial(_only_if, condition, True, part))
            group.append((taken, condition, value))
            taken = condition if taken is False else maths.Or(taken, condition)
        elif condition:
            last = part
            break
    return complete(_only_if(taken, False, last))


def call_select(function: Any, condition: Any, first: Thunk, second: Thunk) -> Any:
    """A call that may be of `T.if_then_else`, whose accesses count only on the chosen side."""
    test = condition if function is maths.if_then_else else None
    sides = [_guarded(test, side is first, side, may_emit=True) for side in (first, second)]
    return function(condition, *sides)


def compare(left: Any, first: Step, *others: Step) -> Any:
    """`a < b <= c ...`"""
    name, right = first[0], first[1]()
    if name in ("In", "NotIn"):
        result = _member(left, right) if name == "In" else negation(_member(left, right))
    elif name in ("Is", "IsNot"):
        result = _identical(left, right) == (name == "Is")
    else:
        for tile, other in ((left, right), (right, left)):
            if isinstance(tile, Tile) and isinstance(other, Number):  # Python would say "unequal"
                raise mistake("type-mismatch", f"`{tile}` is a tile", help="index it to compare")
        result = getattr(operator, _ORDERINGS[name])(left, right)
    rest = partial(compare, right, *others)
    return short_circuit(result, rest, is_and=True, gives_operand=False) if others else result


def _identical(a: Any, b: Any) -> bool:
    are_numbers = isinstance(a, Value | Number) and isinstance(b, Value | Number)
    if a is not b and are_numbers and (isinstance(a, Value) or isinstance(b, Value)):
        raise mistake("unsupported", "`is` cannot compare a kernel's numbers", help="use `==`")
    return a is b


def _member(item: Any, container: Any) -> Any:
    is_integer = is_run_time(item) and item.dtype.element.is_integer
    if is_integer and isinstance(container, range) and container:
        (low, high), step = sorted((container[0], container[-1])), abs(container.step)
        is_on_step = step == 1 or item % step == low % step
        return maths.And(item >= low, item <= high, is_on_step)
    if is_run_time(item):
        is_listed = isinstance(container, Collection) and not isinstance(container, str)
    else:
        is_listed = isinstance(container, tuple | list) and any(map(is_run_time, container))
    if not is_listed:
        return item in container
    members = container.flat if isinstance(container, np.ndarray) else container
    return maths.Or(False, *(item == member for member in members))


def formattable(value: Any) -> Any:
    """A field of an f-string."""
    if is_run_time(value):
        message = f"`{value}` is known only at run time, so an f-string cannot show it"
        raise mistake("not-constant", message, help="write the f-string inside `T.print(...)`")
    return value.known if isinstance(value, Value) else value


def _overloaded(original: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*args: Any, **options: Any) -> Any:
        if len(args) == 1:
            args = (list(args[0]),)
        values = args[0] if len(args) == 1 else args
        if options or len(values) < 2 or not any(map(is_run_time, values)):
            return original(*args, **options)
        return ours(*values)

    return apply


_BUILTINS = {"min": _overloaded(min, maths.min), "max": _overloaded(max, maths.max)}


def builtin(name: str) -> Any:
    """What a name means if the user has not defined it."""
    if name in ("globals", "locals"):
        raise mistake("unsupported", f"a kernel has no `{name}()`", help="use the names themselves")
    if not hasattr(builtins, name):
        hint = f"did you mean `T.{name}`?" if name in maths.FUNCTIONS else None
        raise mistake("unknown-name", f"`{name}` is not defined", help=hint)
    return _BUILTINS.get(name, getattr(builtins, name))
