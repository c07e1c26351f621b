"""Runs only a sample of the trips of a long loop. Each then stands for several."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from ascend_lang.emulator.execution.translate import effects
from ascend_lang.emulator.execution.translate.functions import FunctionWriter, PythonTranslator
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.scalars import UndefinedUse

_MOST_STAGES = 8


class Trip(NamedTuple):
    number: int
    weight: float


def sample(count: int, kept: int, period: int) -> list[Trip]:
    """At least `kept` of `count` trips.

    The first and last few fill and drain a pipeline, and stand for themselves. The others are
    spread evenly. Whole periods are left out, so that the buffers still take turns.
    """
    periods, margin = (count - kept) // period, kept // 4
    middle = count - periods * period - 2 * margin
    weight = (count - 2 * margin) / middle
    return [
        *(Trip(n, 1) for n in range(margin)),
        *(
            Trip(margin + n + period * round(periods * (n + 0.5) / middle), weight)
            for n in range(middle)
        ),
        *(Trip(n, 1) for n in range(count - margin, count)),
    ]


class SamplingTranslator(PythonTranslator):
    """`m.trips` gives the counter of each loop that may be sampled."""

    def __init__(self, plain: PythonTranslator, kernel: tree.Function) -> None:
        """`plain` has the vector functions, whose plans are then those of real launches."""
        super().__init__()
        self._plain = plain
        sides = [kernel, *filter(None, [kernel.on_cube])]
        loops = [(x, side) for side in sides for x in tree.walk(*side.body)]
        self.sampled = {x for x, side in loops if isinstance(x, tree.Loop) and may_skip(x, side)}
        if kernel.cores.size > 1:  # or else one core's work would shrink beside the others'
            self.sampled = set(filter(_meets_other_cores, self.sampled))
        # One for all loops, since the cores of a block must leave out the same trips.
        self.period = math.lcm(*map(_period, self.sampled))

    def function(self, function: tree.Function) -> tuple[Callable[..., Any], bool]:
        is_scalar = function.context is CodeContext.SCALAR
        return super().function(function) if is_scalar else self._plain.function(function)

    def text(self, function: tree.Function) -> str:
        return _SamplingWriter(self, function).text()


class _SamplingWriter(FunctionWriter):
    _translator: SamplingTranslator

    def _statement(self, node: tree.Stmt) -> None:
        """An assertion on data is taken to hold."""
        if not _is_assertion(node):
            return super()._statement(node)
        with self._indented(f"with {self._name(suppress)}({self._name(UndefinedUse)})"):
            return super()._statement(node)

    def _result(self, node: tree.Expr) -> str:
        """A number may need a choice on data, as a maximum does. It is then unknown too."""
        text = super()._result(node)
        if "yield from" in text or not _is_choice_of_numbers(node):
            return text
        return f"m.unless_unknown(lambda: {text}, {self._expressions.unset(node.type)})"

    def _loop(self, node: tree.Loop) -> None:
        if node not in self._translator.sampled:
            return super()._loop(node)
        assert node.counter is not None and node.bound is not None
        counter, bound = self._value(node.counter), self._value(node.bound)
        self._loops.append((node, ""))
        trips = f"m.trips({counter}, {bound}, {self._translator.period})"
        with self._indented(f"for {counter} in {trips}"):
            self._block(node.body)
            self._next_trip()  # its step leaves the counter right after the last trip
        self._loops.pop()
        return None


def _is_choice_of_numbers(node: tree.Expr) -> bool:
    """Whether it may branch, but takes about as long either way and has no effect."""
    nodes = list(tree.reachable(node))
    calls = [x for x in nodes if isinstance(x, tree.Intrinsic)]
    return (
        isinstance(node.type, ctype.Scalar)
        and any(isinstance(x, tree.Call | tree.Conditional) for x in nodes)
        and not any(isinstance(x, tree.Loop | tree.Launch | tree.Deref) for x in nodes)
        and all(call.type != ctype.VOID for call in calls)
    )


def _is_assertion(node: tree.Stmt) -> bool:
    match node:
        case tree.If(then=[*_, tree.Assert(kind="trap")], otherwise=[]):
            return True
    return isinstance(node, tree.Assert)


def _meets_other_cores(loop: tree.Loop) -> bool:
    calls = (node for node in tree.reachable(loop) if isinstance(node, tree.Intrinsic))
    return any(call.instruction.waits or "CrossCore" in call.name for call in calls)


def may_skip(loop: tree.Loop, function: tree.Function) -> bool:
    """Whether it is a counted loop that carries only floats, and counters that pick buffers."""
    if loop.counter is None or loop.counter.address_taken or _may_leave(*loop.body):
        return False
    carried = effects.outer_assignments(*loop.body)
    turns = {x for x in carried if not _holds_floats(x)}
    for node in tree.walk(*function.body) if turns else ():
        if isinstance(node, tree.Declare) and _counted(node.value) in turns:
            turns.add(node.variable)

    def is_seen(node: tree.Node) -> bool:
        match node:
            case tree.Binary() if _modulus(node) and _counted(node.left) in turns:
                return False
            case tree.Declare(variable=place, value=value) | tree.Assign(place=place, value=value):
                if place in turns:
                    return _counted(value) not in turns and is_seen(value)
        return node in turns or any(map(is_seen, tree.children(node)))

    return not (turns and any(map(is_seen, function.body)))


def _holds_floats(variable: tree.Variable) -> bool:
    elements = map(ctype.element_of, ctype.leaf_types(variable.type))
    return all(element and element.is_float for element in elements)


def _may_leave(*statements: tree.Node, is_own: bool = True) -> bool:
    """Whether the statements may end the loop that they are the body of."""
    return any(
        isinstance(x, tree.Return)
        or (isinstance(x, tree.Break) and is_own)
        or _may_leave(*tree.children(x), is_own=is_own and not isinstance(x, tree.Loop))
        for x in statements
        if isinstance(x, tree.Stmt)
    )


def _counted(value: tree.Expr) -> tree.Expr:
    """The `t` of `t + 1`."""
    match value:
        case tree.Convert(operand=inner):
            return _counted(inner)
        case tree.Binary(operator="+" | "-", left=inner, right=tree.Constant()):
            return _counted(inner)
    return value


def _modulus(node: tree.Binary) -> int:
    """The 2 of `t % 2` or `t & 1`, or else 0."""
    if node.operator not in ("%", "&") or not isinstance(node.right, tree.Constant):
        return 0
    modulus = int(node.right.value) + (node.operator == "&")
    return modulus if 0 < modulus <= _MOST_STAGES else 0


def _period(loop: tree.Loop) -> int:
    """The trips after which the counter chooses the same buffers again."""
    nodes = (x for x in tree.walk(*loop.body) if isinstance(x, tree.Binary))
    return math.lcm(*(_modulus(x) or 1 for x in nodes if _counted(x.left) is loop.counter))
