"""Buffers, slices of them and mutable variables, as a kernel's Python sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32, U8
from ascend_lang.hardware.target import Memory
from ascend_lang.language.base import arithmetic, small_types
from ascend_lang.language.base.builder import Block, current, current_span, known_facts, mistake
from ascend_lang.language.base.indices import (
    Index,
    for_axis,
    index_expr,
    index_value,
    plus,
    same_extent,
    same_shape,
    slice_length,
    stored_extents,
)
from ascend_lang.language.base.value import DType, Value, describe, dtype_of, named, operand
from ascend_lang.tir_passes.ir import buffers
from ascend_lang.tir_passes.ir.ops import checks
from ascend_lang.tir_passes.ir.ops.maths import WITH_HALF, maths_call
from ascend_lang.tir_passes.ir.regions import SIMD

UNNAMED = "scratch"  # until an assignment gives the buffer the user's name


@dataclass(frozen=True, eq=False)
class TileAxis:
    """The range of one axis of a buffer that a tile covers."""

    start: Index
    extent: Index
    indexed: bool = False  # picked by one index, and so no longer part of the shape
    is_part: bool = False  # it has been sliced
    # For each slice of a slice on the way here: its start and length, and the outer one's length.
    limits: tuple[tuple[Index, Index, Index], ...] = ()


@dataclass(frozen=True, eq=False)
class Tile:
    """A buffer, or a box within one."""

    buffer: ir.Var
    axes: tuple[TileAxis, ...]
    owner: Block | None = None  # the block that allocates it; None for a parameter
    base: ir.Var | None = None  # for a view, the buffer whose bytes it shows
    is_corner: bool = False  # it was given as one element, and has its extent from another tile

    __array_ufunc__ = None

    @classmethod
    def of(cls, buffer: ir.Var, owner: Block | None = None, base: ir.Var | None = None) -> "Tile":
        shape = [index_value(Value(extent)) for extent in buffer.shape]
        shape[-1] *= dtype_of(buffer).per_element
        return cls(buffer, tuple(TileAxis(0, extent) for extent in shape), owner, base)

    @property
    def name(self) -> str:
        return str(self.buffer.name)

    @property
    def dtype(self) -> DType:
        return dtype_of(self.buffer)

    @property
    def scope(self) -> str:
        return buffers.scope_of(self.buffer)

    @property
    def memory(self) -> Memory | None:
        """None if it is kept in registers."""
        return buffers.memory_of(self.buffer)

    @property
    def is_private(self) -> bool:
        """Whether it is a variable or a local array, and so belongs to one unit or thread."""
        return self.scope in (buffers.VARIABLE, buffers.LOCAL)

    @property
    def shape(self) -> tuple[Index, ...]:
        return tuple(axis.extent for axis in self.axes if not axis.indexed)

    @property
    def extents(self) -> tuple[Index, ...]:
        """One for each axis of the buffer."""
        return tuple(axis.extent for axis in self.axes)

    @property
    def is_whole(self) -> bool:
        everything = Tile.of(self.buffer).extents
        starts = [axis.start for axis in self.axes]
        return same_shape(starts, [0] * len(starts)) and same_shape(self.extents, everything)

    @property
    def data(self) -> "Tile":
        """For `T.Tensor(shape, dtype, tile.data)`, which views these bytes."""
        return self

    def indices(self) -> list[ir.Expr]:
        """Those of its first element."""
        return stored_extents([axis.start for axis in self.axes], self.dtype)

    def region(self) -> ir.TensorRegion:
        starts, extents = self.indices(), stored_extents(self.extents, self.dtype)
        return buffers.region_of(self.buffer, starts, extents)

    def with_axes(self, axes: Sequence[TileAxis]) -> "Tile":
        return replace(self, axes=tuple(axes))

    def _element(self) -> ir.TensorLoad:
        """The element of the buffer that holds its first value."""
        *outer, last = (index_expr(axis.start) for axis in self.axes)
        last = arithmetic.binary("//", last, self.dtype.per_element)
        return tirx.BufferLoad(self.buffer, [*outer, last], current_span())

    def _position_in_row(self) -> ir.Expr:
        return arithmetic.cast(index_expr(self.axes[-1].start), S32)

    def read(self) -> ir.Expr:
        """Its first value, as it is now."""
        load, dtype = self._element(), self.dtype
        if not dtype.element.is_small or dtype.lanes > 1:
            return load
        code = small_types.viewed(load, U8)
        if dtype.per_element > 1:
            is_odd = arithmetic.binary("&", self._position_in_row(), 1)
            code = arithmetic.select(is_odd, arithmetic.binary(">>", code, 4), code)
        return small_types.decoded(code, dtype.element)

    def load(self) -> Value:
        load = self.read()
        is_fixed = all(isinstance(axis.start, int) for axis in self.axes)
        if is_fixed and self.is_private and self.is_outside_region():
            # A region cannot change it, so it is read just before and passed in as a scalar.
            before = current().gap_outside_region
            return named(Value(before.bind_once(self.name, load), self), self.name)
        return Value(load, self)

    def store(self, value: Any) -> None:
        builder, dtype = current(), self.dtype
        if self.is_private and self.is_outside_region():
            message = f"`{self.name}` is declared outside this region, which may only read it"
            raise mistake("misplaced", message, help=variable_remedy())
        source, place = operand(value), self._element()
        if dtype.element.is_small and dtype.lanes == 1:
            code = small_types.encoded(source, dtype.element)
            if dtype.per_element > 1:
                operands = small_types.viewed(place, U8), code, self._position_in_row()
                code = maths_call(WITH_HALF, *operands, span=builder.span)
            stored = small_types.viewed(code, dtype.element)
        else:
            stored = arithmetic.coerce(source, dtype.element, dtype.lanes)
        builder.emit(tirx.BufferStore(self.buffer, stored, place.indices, builder.span))

    def is_outside_region(self) -> bool:
        """Whether a vector region is open, and the buffer was allocated before it."""
        blocks, region = current().blocks, current().region_block
        return region is not None and self.owner in blocks[: blocks.index(region)]

    def __getitem__(self, key: Any) -> Any:
        keys = self._keys(key)
        if lists := {at: item for at, item in enumerate(keys) if isinstance(item, Tile)}:
            numbers = [k for k, axis in enumerate(self.axes) if not axis.indexed]
            rest = self._select([slice(None) if at in lists else k for at, k in enumerate(keys)])
            return PickedRows(rest, {numbers[at]: rows for at, rows in lists.items()})
        part = self._select(keys)
        return part if part.shape else part.load()

    def __setitem__(self, key: Any, value: Any) -> None:
        part = self._select(self._keys(key))
        if part.shape:
            message = f"`{self.name}` needs {len(self.shape)} indices here: a slice is no target"
            raise mistake("unsupported", message, help="use T.copy, T.fill or a T.Parallel loop")
        part.store(value)

    def _keys(self, key: Any) -> list[Any]:
        """An index or a slice for each axis of the shape."""
        keys, rank = list(key) if isinstance(key, tuple | list) else [key], len(self.shape)
        dots = next((at for at, item in enumerate(keys) if item is Ellipsis), len(keys))
        del keys[dots : dots + 1]
        if len(keys) > rank:
            message = f"`{self.name}` has shape {self.shape}, but is given {len(keys)} indices"
            hint = "give one index for each axis, or add axes with T.reshape"
            raise mistake("shape-mismatch", message, help=hint)
        keys[dots:dots] = [slice(None)] * (rank - len(keys))
        return keys

    def _select(self, keys: list[Any]) -> "Tile":
        return self.with_axes([a if a.indexed else self._narrow(a, keys.pop(0)) for a in self.axes])

    def _narrow(self, axis: TileAxis, key: Any) -> TileAxis:
        if not isinstance(key, slice):
            return self.checked_axis(axis, index_value(self._position(axis, key)), 1, indexed=True)
        if key.step is not None and not same_extent(index_value(key.step), 1):
            hint = "index inside a T.Parallel loop, as in `x[2 * j]`"
            raise mistake("unsupported", f"a slice of `{self.name}` has a step", help=hint)
        if key.start is None and key.stop is None:
            return axis
        start = 0 if key.start is None else self._position(axis, key.start)
        stop = axis.extent if key.stop is None else self._position(axis, key.stop)
        return self.checked_axis(axis, index_value(start), slice_length(start, stop, axis.extent))

    def _position(self, axis: TileAxis, key: Any) -> Any:
        """A negative Python integer counts from the end. A run-time value never does."""
        if isinstance(key, Value) or not isinstance(index := index_value(key), int) or index >= 0:
            return for_axis(key, axis.extent)
        if isinstance(position := plus(axis.extent, index), int) and position < 0:
            raise self._out_of_range(axis, f"index {index}")
        return position

    def checked_axis(
        self, axis: TileAxis, start: Index, extent: Index, indexed: bool = False
    ) -> TileAxis:
        """A part of `axis`. Only a slice of a whole GM axis may overhang, since a copy clips it."""

        def shown() -> str:
            return f"index {start}" if indexed else f"the slice {start}:{plus(start, extent)}"

        if isinstance(start, int) and start < 0:
            raise self._out_of_range(axis, shown(), negative=True)
        if isinstance(extent, int) and extent < 1:
            raise mistake("out-of-range", f"{shown()} of `{self.name}` is empty")
        lowest = start if isinstance(start, int) else 0
        may_overhang = self.scope == buffers.GM and not axis.is_part
        length = extent if isinstance(extent, int) and not may_overhang else 1
        if isinstance(axis.extent, int) and 0 < axis.extent < lowest + length:
            raise self._out_of_range(axis, shown())
        # In `x[2:6][i]`, an `i` of 5 is inside the buffer, so the slice needs its own check.
        limits = axis.limits
        if axis.is_part and not indexed:
            limits += ((start, extent, axis.extent),)
        elif axis.is_part and not _is_sure_to_fit(start, 1, axis.extent):
            operands = index_expr(start), index_expr(axis.extent)
            start = Value(checks.checked(*operands, self.name, self.axes.index(axis)))
        return TileAxis(plus(axis.start, start), extent, indexed, is_part=True, limits=limits)

    def check_bounds(self, slices: bool) -> None:
        """Emit the bounds checks that the emulator needs before an operation on this tile.

        A copy clips a tensor, which would hide a bad plain index such as `slot` in `C[slot, :]`.
        An on-chip tile is checked only with `slices`, for DMA, which has no element accesses.
        """
        builder, is_tensor = current(), self.scope == buffers.GM
        sizes = Tile.of(self.buffer).extents
        for number, (axis, size) in enumerate(zip(self.axes, sizes, strict=True)):
            is_wanted = axis.indexed and not self.is_corner if is_tensor else slices
            for limit in (*axis.limits, *[(axis.start, axis.extent, size)] * is_wanted):
                if not _is_sure_to_fit(*limit):
                    operands, span = list(map(index_expr, limit)), builder.span
                    check = checks.check_range(operands, self.name, number, span, not is_tensor)
                    builder.emit(check)

    def _out_of_range(self, axis: TileAxis, shown: str, negative: bool = False) -> Exception:
        where = f"axis {self.axes.index(axis)} of `{self.name}`, which has {axis.extent} elements"
        hint = "only a Python integer counts from the end" if negative else None
        return mistake("out-of-range", f"{shown} is outside {where}", help=hint)

    def __len__(self) -> int:
        return int(self.shape[0])

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Any:
        raise mistake("unsupported", f"`{self.name}` cannot be iterated", help="loop over indices")

    def _whole_tile_arithmetic(self, *_: Any) -> Any:
        message = f"`{self}` is a tile, and operators work on single elements"
        raise mistake("unsupported", message, help="index it inside a T.Parallel loop")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _whole_tile_arithmetic
    __truediv__ = __rtruediv__ = __neg__ = __lt__ = __gt__ = _whole_tile_arithmetic

    def __repr__(self) -> str:
        if self.is_whole and self.shape:
            return self.name
        spans = (
            a.start if a.indexed else f"{a.start}:{plus(a.start, a.extent)}" for a in self.axes
        )
        return f"{self.name}[{', '.join(map(str, spans))}]"


@dataclass(frozen=True, eq=False)
class PickedRows:
    """`X[rows, :]`, where `rows` is a tile of indices. Only a copy can use it."""

    tile: Tile  # with the listed axes left whole
    lists: dict[int, Tile]  # by the number of the axis

    def __repr__(self) -> str:
        return f"{self.tile.name}[{', '.join(map(repr, self.lists.values()))}]"


def _is_sure_to_fit(start: Index, length: Index, size: Index) -> bool:
    return known_facts().proves(checks.passes(*map(index_expr, (start, length, size))))


class MutableValue(Value):
    """A `T.alloc_var`, or a `T.Ref` to an element. Assigning to it stores, and each use loads."""

    place: Tile

    def __init__(self, place: Tile) -> None:
        super().__init__(place.read(), place)

    @property
    def expr(self) -> ir.Expr:
        return self.load().expr

    def load(self) -> Value:
        return self.place.load()

    def takes(self, value: Any) -> bool:
        """Whether assigning `value` stores it. A buffer or a variable replaces this one."""
        is_in_scope = self.place.owner is None or self.place.owner in current().blocks
        return is_in_scope and not isinstance(value, MutableValue | Tile)


def variable_remedy() -> str:
    """How to get a value that the statement being parsed may change, and that later ones see."""
    if (region := current().region) is None:
        return "declare it before with T.alloc_var(dtype, init)"
    opener = "T.SimdVF()" if region == SIMD else "T.SimtVF(threads)"
    return (
        f"declare it with T.alloc_var(dtype, init) in one `with {opener}:` around all its uses, "
        "or keep it in a T.alloc_shared tile"
    )


def as_tile(value: Any, role: str) -> Tile:
    """A buffer, a slice or a single element, as the operand of a tile operation."""
    tile = value.place if isinstance(value, Value) else value
    if not isinstance(tile, Tile):
        message = f"{role} must be a buffer or a slice of one, not {describe(value)}"
        raise mistake("type-mismatch", message)
    return tile
