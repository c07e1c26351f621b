"""Jumps, the destructors that they run, and the shapes that loops and `switch` get in the tree."""

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.typecheck import constants, conversions, initializers, places
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.typecheck.variables import deduced
from ascend_lang.emulator.frontend.types import classes
from ascend_lang.emulator.frontend.types.symbols import Invocation
from ascend_lang.emulator.frontend.types.values import (
    AUTO,
    DECLTYPE_AUTO,
    CValue,
    Qualified,
    category_of,
)
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.semantics import folding
from ascend_lang.emulator.source import Location, invalid

_PURE = (tree.Constant, tree.Variable, tree.Convert, tree.Unary, tree.Binary, tree.Member)
# A label of a `switch`, as its test (None for `default`), and the statements up to the next one.
Section = tuple[tree.Expr | None, tree.Block]


def always_returns(block: tree.Block) -> bool:
    last = block[-1] if block else None
    if isinstance(last, tree.If):
        return always_returns(last.then) and always_returns(last.otherwise)
    return isinstance(last, tree.Return)


def run_cleanups(c: Checker, keep: int) -> None:
    """Call the destructors of all the live objects but the first `keep`."""
    for place in reversed(c.frame.cleanups[keep:]):
        _destroy(c, place)


def _destroy(c: Checker, place: CValue) -> None:
    type_, at = place.type, place.location
    if not classes.needs_destruction(type_):
        return
    if destructor := classes.special_member(type_, keywords.DESTRUCTOR):
        conversions.discard(c, c.call(Invocation(destructor, [], at, place)))
    for index in reversed(range(len(ctype.part_types(type_)))):
        _destroy(c, places.part_place(place, index))


def return_(c: Checker, value: CValue | None, at: Location) -> None:
    """In an inlined function, which returns only at its end, this just keeps the value."""
    frame = c.frame
    if frame.result.type is DECLTYPE_AUTO and value:
        frame.result = value.declared or category_of(value)
    elif frame.result.type == AUTO:
        frame.result = deduced(frame.result, value) if value else Qualified(ctype.VOID)
    if value and value.type == ctype.VOID:
        conversions.discard(c, value)
        value = None
    if (value is None) != (frame.result.type == ctype.VOID):
        raise invalid(f"this function returns `{frame.result}`", at)
    result = None
    if value and frame.result.reference:
        place = initializers.bind_reference(c, value, frame.result)
        if frame.inlined:
            frame.returned = places.stabilised(c, place)
            return
        result = places.pointer_to(c, place)
    elif value:
        result = initializers.value_of(c, frame.result.type, [value], at, direct=False)
        if (frame.inlined or frame.cleanups) and not constants.is_constant(result):
            result = c.out.temporary(result)  # later statements may change what it reads
    if frame.inlined:
        frame.returned = CValue(result, at) if result else None
    else:
        run_cleanups(c, 0)
        c.out.emit(tree.Return(at, result))


def break_(c: Checker, at: Location) -> None:
    if not c.frame.jumps:
        raise invalid("`break` is outside any loop or `switch`", at)
    run_cleanups(c, c.frame.jumps[-1].cleanups)
    c.out.emit(tree.Break(at))


def continue_(c: Checker, at: Location) -> None:
    if all(jump.continued for jump in c.frame.jumps):
        raise invalid("`continue` is outside any loop", at)
    innermost = c.frame.jumps[-1]
    run_cleanups(c, innermost.cleanups)
    if innermost.continued is None:
        c.out.emit(tree.Continue(at))
    else:
        places.store(c, innermost.continued, constants.boolean(True, at), at)
        c.out.emit(tree.Break(at))


def break_unless(condition: tree.Expr, at: Location) -> tree.Stmt:
    return tree.If(at, folding.negated(condition, at), [tree.Break(at)], [])


def switch(c: Checker, sections: list[Section], continued: tree.Variable, at: Location) -> None:
    """A `switch` as a loop of one iteration. A section runs if its test or an earlier one held.

    `continued` is set by a `continue`, for the loop around this.
    """
    true, false = constants.boolean(True, at), constants.boolean(False, at)
    entered, unmatched = c.out.temporary(false), c.out.temporary(true)
    body: tree.Block = []
    for test, block in sections:
        if test is not None:
            c.out.emit(tree.If(at, test, [tree.Assign(at, unmatched, false)], []))
        runs = tree.Binary(ctype.BOOL, at, "||", entered, test or unmatched)
        body.append(tree.If(at, runs, [tree.Assign(at, entered, true), *block], []))
    c.out.emit(tree.Loop(at, true, [*body, tree.Break(at)], []))
    if not all(jump.continued for jump in c.frame.jumps):
        with c.out.collecting() as block:
            continue_(c, at)
        c.out.emit(tree.If(at, continued, block, []))


def _unconverted(expr: tree.Expr) -> tree.Expr:
    return expr.operand if isinstance(expr, tree.Convert) else expr


def find_counter(c: Checker, loop: tree.Loop, written: set[tree.Variable]) -> None:
    """Set `loop.counter` and `loop.bound` if it is a counted loop. Its body assigns `written`."""
    match loop.condition, loop.step:
        case tree.Binary(_, _, "<", left, bound), [tree.Assign(_, tree.Variable() as counter, new)]:
            increment = _unconverted(new)
        case _:
            return
    match increment:
        case tree.Binary(_, _, "+", old, tree.Constant(value=int(1))):
            if _unconverted(old) is not counter or _unconverted(left) is not counter:
                return
        case _:
            return
    nodes = list(tree.walk(bound))
    variables = {node for node in nodes if isinstance(node, tree.Variable)}
    is_integer = isinstance(bound.type, ctype.Scalar) and bound.type.element.is_integer
    is_fixed = all(isinstance(node, _PURE) for node in nodes) and counter not in variables
    if is_integer and is_fixed and written.isdisjoint(variables | {counter}):
        loop.counter, loop.bound = counter, bound
        c.out.counted_loops.append((loop, variables | {counter}))
