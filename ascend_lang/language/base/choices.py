"""Values, tiles and tuples that a run-time decision chooses among, as in `A if flag else B`.

A chosen tile refers to a placeholder buffer. When parsing ends, `parser/placeholders.py` turns each
use of one into a branch over the real buffers, so the passes never see it.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

from tvm import ir, tirx

from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import Block, Choice, Gap, current, mistake
from ascend_lang.language.base.indices import index_value
from ascend_lang.language.base.object_state import is_same
from ascend_lang.language.base.tile import UNNAMED, MutableValue, Tile, TileAxis
from ascend_lang.language.base.value import Value, describe, named, operand
from ascend_lang.tir_passes.ir import buffers
from ascend_lang.tir_passes.ir.calls import reads_state
from ascend_lang.tir_passes.ir.traverse import same
from ascend_lang.tir_passes.ir.values import as_index, element_type, known_int

_USE_A_BRANCH = "put the statements that use it into each arm of an `if`"


class Decision(ABC):
    """Which of `count` options is taken at run time."""

    def __init__(self, count: int, block: Block) -> None:
        self.count, self.block = count, block  # its outcome is known to the end of `block`

    @abstractmethod
    def pick(self, numbers: Sequence[Any], name: str) -> Value:
        """Given a number for each option, the one that belongs to the option taken."""

    @cached_property
    def position(self) -> ir.Expr:
        """The number of the option taken, from 0. It reads no memory, so it holds for good."""
        return named(self.pick(range(self.count), "choice"), "choice").expr


class ByPosition(Decision):
    """The decision of an index into a list, or of a condition."""

    def __init__(self, position: ir.Expr, count: int) -> None:
        super().__init__(count, current().blocks[-1])
        self.position = position

    @staticmethod
    def of_condition(condition: Value) -> "ByPosition":
        """The first of two options if `condition` holds."""
        return ByPosition(arithmetic.select(named(condition, "taken").expr, 0, 1), 2)

    def pick(self, numbers: Sequence[Any], name: str) -> Value:
        values = _in_common_type(numbers)

        def among(first: int, end: int) -> Value:
            if end - first == 1:
                return Value(values[first])
            middle = (first + end) // 2
            sides = among(first, middle), among(middle, end)
            return Value(arithmetic.select(is_before(self.position, middle), *map(operand, sides)))

        return among(0, self.count)


class ByArm(Decision):
    """The decision of a branch. Each arm stores to a variable, which is read after them all."""

    def __init__(self, arms: Sequence[Block], before: Gap) -> None:
        """Make it right after the branch. `before` is the gap in front of that."""
        builder = current()
        super().__init__(len(arms), builder.blocks[-1])
        self._arms, self._before, self._after, self._span = arms, before, builder.gap, builder.span

    def pick(self, numbers: Sequence[Any], name: str) -> Value:
        values, span = _in_common_type(numbers), self._span
        variable = buffers.new_buffer(name, [1], str(values[0].ty.dtype), buffers.VARIABLE, span)
        self._before.append(tirx.AllocBuffer(variable, span=span))
        for arm, value in zip(self._arms, values, strict=True):
            arm.gap.append(buffers.assign(variable, value, span))
        return named(Value(tirx.BufferLoad(variable, [as_index(0)], span), gap=self._after), name)


def _in_common_type(numbers: Sequence[Any]) -> list[ir.Expr]:
    values = list(map(operand, numbers))
    common = arithmetic.typed(reduce(lambda b, a: arithmetic.unify(a, b)[0], reversed(values)))
    element, lanes = element_type(common), arithmetic.lanes_of(common)
    return [arithmetic.coerce(value, element, lanes) for value in values]


def is_before(position: ir.Expr, limit: int) -> ir.Expr:
    """`position < limit`. For the decision of a condition, that is the condition itself."""
    sides = (position.true_value, position.false_value) if isinstance(position, tirx.Select) else ()
    return position.condition if [*map(known_int, sides), limit] == [0, 1, 1] else position < limit


@dataclass(frozen=True, eq=False)
class ChosenTile(Tile):
    decision: Decision | None = None
    options: tuple[Tile, ...] = ()

    def load(self) -> Value:
        if self.decision and self.is_private and self.is_outside_region():
            # Each option is read before the region, where the decision may not be known yet.
            values = [option.with_axes(self.axes).load() for option in self.options]
            by_position = ByPosition(self.decision.position, len(values))
            return Value(by_position.pick(values, self.name).expr, self)
        return super().load()


def chosen(decision: Decision, options: Sequence[Any], name: str = "value") -> Any:
    """The option that `decision` takes. Tuples are chosen item by item."""
    first = options[0]
    is_fixed = isinstance(first, MutableValue) or not isinstance(first, Value | tuple)
    if is_fixed and all(is_same(option, first) for option in options):
        return first
    if all(isinstance(option, Tile) for option in options):
        return _chosen_tile(decision, options)
    if all(isinstance(option, MutableValue) for option in options):
        return MutableValue(_chosen_tile(decision, [option.place for option in options]))
    if all(isinstance(option, tuple) and len(option) == len(first) for option in options):
        items = [chosen(decision, each, name) for each in zip(*options, strict=True)]
        return first._make(items) if hasattr(first, "_make") else tuple(items)
    if any(isinstance(option, Tile | tuple | list | str | None) for option in options):
        other = next((each for each in options if type(each) is not type(first)), options[1])
        message = f"a run-time value cannot choose between {describe(first)} and {describe(other)}"
        hint = "it chooses among numbers, among buffers, or among tuples of one length"
        raise mistake("type-mismatch", message, help=hint)
    return decision.pick(options, name)


def _chosen_tile(decision: Decision, tiles: Sequence[Tile]) -> Tile:
    builder, first = current(), tiles[0]
    _require_alike(tiles)
    whole = Tile.of(first.buffer, first.owner, first.base)
    if not all(tile.buffer.same_as(first.buffer) for tile in tiles):
        whole = Tile.of(_placeholder(decision, [tile.buffer for tile in tiles]))
    axes = []
    for full, *parts in zip(whole.axes, *(tile.axes for tile in tiles), strict=True):
        axes.append(_chosen_axis(decision, parts) if any(a.is_part for a in parts) else full)
    if whole.buffer.same_as(first.buffer):
        return first.with_axes(axes)
    owners = [tile.owner for tile in tiles]
    owner = next((block for block in builder.blocks if block in owners), None)
    return ChosenTile(whole.buffer, tuple(axes), owner, decision=decision, options=tuple(tiles))


def _require_alike(tiles: Sequence[Tile]) -> None:
    def traits(tile: Tile) -> dict[str, Any]:
        fixed_shape = None if tile.scope == buffers.GM else buffers.static_shape(tile.buffer)
        return {
            "are in different memories": tile.scope,
            "have different types": tile.dtype,
            "are not indexed on the same axes": [axis.indexed for axis in tile.axes],
            "are on-chip buffers of different shapes": fixed_shape,
        }

    first = traits(tiles[0])
    for tile in tiles:
        if tile.owner is not None and tile.owner not in current().blocks:
            message = f"`{tile.name}` is declared in a run-time branch, and chosen outside it"
            raise mistake("rebinding", message, help="declare it before the branch")
        for problem, trait in traits(tile).items():
            if trait != first[problem]:
                message = f"a run-time value chooses `{tiles[0]}` or `{tile}`, but they {problem}"
                raise mistake("type-mismatch", message, help=_USE_A_BRANCH)


def _placeholder(decision: Decision, options: Sequence[ir.Var]) -> ir.Var:
    """A buffer with the layout of the option taken."""

    def sizes(layouts: Sequence[Sequence[ir.Expr]]) -> list[ir.Expr]:
        axes = zip(*layouts, strict=True)
        return [operand(_chosen_index(decision, list(map(Value, each)))) for each in axes]

    builder, first = current(), options[0]
    shape, has_strides = sizes([each.shape for each in options]), any(b.strides for b in options)
    strides = sizes(list(map(buffers.strides_of, options))) if has_strides else []
    dtype, scope = str(first.dtype), buffers.scope_of(first)
    placeholder = buffers.new_buffer(UNNAMED, shape, dtype, scope, builder.span, strides)
    lasting = tuple(_lasting(decision, at, option) for at, option in enumerate(options))
    builder.placeholders[placeholder] = Choice(decision.position, lasting, decision.block)
    return placeholder


def _lasting(decision: Decision, at: int, option: ir.Var) -> ir.Var:
    """The option number `at`. If it is itself chosen inside an arm, that choice is brought out."""
    builder = current()
    if (inner := builder.placeholders.get(option)) is None or inner.block in builder.blocks:
        return option
    positions = [Value(inner.position) if each == at else 0 for each in range(decision.count)]
    position = named(decision.pick(positions, "choice"), "choice").expr
    options = tuple(_lasting(decision, at, each) for each in inner.options)
    twin = ir.Var(option.name, option.ty)
    builder.placeholders[twin] = Choice(position, options, decision.block)
    return twin


def _chosen_axis(decision: Decision, axes: Sequence[TileAxis]) -> TileAxis:
    def indices(rows: Sequence[Sequence[Any]]) -> Any:
        return tuple(_chosen_index(decision, each) for each in zip(*rows, strict=True))

    start, extent = indices([(axis.start, axis.extent) for axis in axes])
    depth, passing = max(len(axis.limits) for axis in axes), (0, 0, 0)
    padded = [[*axis.limits, *[passing] * (depth - len(axis.limits))] for axis in axes]
    limits = tuple(indices(each) for each in zip(*padded, strict=True))
    return TileAxis(start, extent, axes[0].indexed, is_part=True, limits=limits)


def _chosen_index(decision: Decision, indices: Sequence[Any]) -> Any:
    first, *others = map(operand, indices)
    is_fixed = isinstance(first, int) or not reads_state(first)
    if is_fixed and all(same(first, each) for each in others):
        return index_value(indices[0])
    return index_value(named(decision.pick(indices, "index"), "index"))
