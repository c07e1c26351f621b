"""Buffers, slices of them and mutable variables, as a kernel's Python sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tvm import ir, sym, tirx

from ascend_lang.hardware.dtypes import S32
from ascend_lang.language import arithmetic
from ascend_lang.language.builder import Block, current, current_span, mistake
from ascend_lang.language.dtypes import DType, require_arithmetic
from ascend_lang.language.reads import known_after_cancelling, read_once
from ascend_lang.language.value import Value, describe, named, operand
from ascend_lang.tir_passes.ir import buffers
from ascend_lang.tir_passes.ir.values import known_int

Index = int | Value

UNNAMED = "scratch"  # until an assignment gives the buffer the user's name


def index_value(value: Any, what: str = "an index") -> Index:
    expr = arithmetic.as_index(operand(value), what)
    known = known_int(expr)
    return Value(expr) if known is None else known


def index_expr(index: Index) -> ir.Expr:
    return arithmetic.as_index(operand(index))


def as_shape(shape: Any, least: int = 1) -> tuple[Index, ...]:
    extents = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    sizes = tuple(index_value(extent, "a size") for extent in extents)
    if not sizes or any(isinstance(size, int) and size < least for size in sizes):
        hint = "a single value has shape (1,)" if not sizes else None
        message = f"a shape needs sizes of at least {least}, not {sizes}"
        raise mistake("bad-argument", message, help=hint)
    return sizes


def as_strides(strides: Any, rank: int) -> tuple[Index, ...]:
    steps = tuple(index_value(stride, "a stride") for stride in strides)
    if len(steps) != rank or any(isinstance(step, int) and step < 0 for step in steps):
        raise mistake("bad-argument", f"expected {rank} strides of at least 0, not {steps}")
    return steps


def simplified(index: Index) -> Index:
    if isinstance(index, int):
        return index
    simple = index_value(Value(sym.Analyzer().simplify(index.expr)))
    known = None if isinstance(simple, int) else known_after_cancelling(index.expr)
    return simple if known is None else known


def same_extent(a: Index, b: Index) -> bool:
    difference = simplified(a - b)
    return isinstance(difference, int) and difference == 0


def same_shape(a: Sequence[Index], b: Sequence[Index]) -> bool:
    return len(a) == len(b) and all(map(same_extent, a, b))


def without_ones(shape: Sequence[Index]) -> list[Index]:
    return [extent for extent in shape if isinstance(extent, Value) or extent != 1]


def stored_extents(extents: Sequence[Index], dtype: DType) -> list[ir.Expr]:
    """Sizes or indices in elements of a buffer. Users count fp4 by values, and we by pairs."""
    return [*map(index_expr, extents[:-1]), *(_in_elements(n, dtype) for n in extents[-1:])]


def stored_strides(strides: Sequence[Index], dtype: DType) -> list[ir.Expr]:
    return [*(_in_elements(n, dtype) for n in strides[:-1]), *map(index_expr, strides[-1:])]


def _in_elements(count: Index, dtype: DType) -> ir.Expr:
    if dtype.per_element == 1:
        return index_expr(count)
    rest = simplified(count % dtype.per_element)
    if isinstance(rest, int) and rest:
        raise mistake("bad-argument", f"{dtype} comes in pairs, so {count} must be even")
    return index_expr(simplified(count // dtype.per_element))


@dataclass(frozen=True, eq=False)
class Axis:
    start: Index
    extent: Index
    indexed: bool = False  # picked by one index, and so no longer part of the shape


@dataclass(frozen=True, eq=False)
class Tile:
    """A buffer, or a box within one."""

    buffer: ir.Var
    axes: tuple[Axis, ...]
    owner: Block | None = None  # the block that allocates it; None for a parameter
    base: ir.Var | None = None  # the buffer that a view renames

    __array_ufunc__ = None

    @classmethod
    def of(cls, buffer: ir.Var, owner: Block | None = None, base: ir.Var | None = None) -> "Tile":
        shape = [index_value(Value(extent)) for extent in buffer.shape]
        shape[-1] *= DType(buffer.dtype).per_element
        return cls(buffer, tuple(Axis(0, extent) for extent in shape), owner, base)

    @property
    def name(self) -> str:
        return str(self.buffer.name)

    @property
    def dtype(self) -> DType:
        return DType(self.buffer.dtype)

    @property
    def scope(self) -> str:
        return buffers.scope_of(self.buffer)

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
        return buffers.region_of(
            self.buffer, self.indices(), stored_extents(self.extents, self.dtype)
        )

    def with_axes(self, axes: Sequence[Axis]) -> "Tile":
        return replace(self, axes=tuple(axes))

    def load(self) -> Value:
        load = tirx.BufferLoad(self.buffer, self.indices(), current_span())
        is_fixed = all(isinstance(axis.start, int) for axis in self.axes)
        if is_fixed and self.is_private and self.is_outside_region():
            # A region cannot change it, so it is read just before and passed in as a scalar.
            blocks, region = current().blocks, current().region_block
            assert region is not None
            before = blocks[blocks.index(region) - 1].gap
            return named(Value(read_once(load, before, self.name), self), self.name)
        return Value(load, self)

    def store(self, value: Any) -> None:
        builder, dtype = current(), self.dtype
        if self.is_private and self.is_outside_region():
            message = f"`{self.name}` is declared outside this region, which may only read it"
            raise mistake("misplaced", message, help="declare it inside, or use a UB buffer")
        if dtype.per_element > 1:
            require_arithmetic(dtype.element)
        stored = arithmetic.coerce(operand(value), dtype.element, dtype.lanes)
        builder.emit(tirx.BufferStore(self.buffer, stored, self.indices(), builder.span))

    def is_outside_region(self) -> bool:
        blocks, region = current().blocks, current().region_block
        return region is not None and self.owner in blocks[: blocks.index(region)]

    def __getitem__(self, key: Any) -> Any:
        part = self._select(key)
        return part if part.shape else part.load()

    def __setitem__(self, key: Any, value: Any) -> None:
        part = self._select(key)
        if part.shape:
            message = f"`{self.name}` needs {len(self.shape)} indices here: a slice is no target"
            raise mistake("unsupported", message, help="use T.copy, T.fill or a T.Parallel loop")
        part.store(value)

    def _select(self, key: Any) -> "Tile":
        keys, rank = list(key) if isinstance(key, tuple | list) else [key], len(self.shape)
        dots = next((at for at, item in enumerate(keys) if item is Ellipsis), len(keys))
        del keys[dots : dots + 1]
        if len(keys) > rank:
            message = f"`{self.name}` has shape {self.shape}, but is given {len(keys)} indices"
            raise mistake("shape-mismatch", message)
        keys[dots:dots] = [slice(None)] * (rank - len(keys))
        return self.with_axes([a if a.indexed else self._narrow(a, keys.pop(0)) for a in self.axes])

    def _narrow(self, axis: Axis, key: Any) -> Axis:
        if not isinstance(key, slice):
            return self.checked_axis(axis, index_value(key), 1, indexed=True)
        if key.step is not None and not same_extent(index_value(key.step), 1):
            hint = "index inside a T.Parallel loop, as in `x[2 * j]`"
            raise mistake("unsupported", f"a slice of `{self.name}` has a step", help=hint)
        start = 0 if key.start is None else index_value(key.start)
        stop = axis.extent if key.stop is None else index_value(key.stop)
        if isinstance(stop, int) and stop < 0:
            raise self._out_of_range(axis, f"the slice end {stop}", negative=True)
        length = _length_in_own_type(key, axis) or simplified(stop - start)
        return self.checked_axis(axis, start, length)

    def checked_axis(self, axis: Axis, start: Index, extent: Index, indexed: bool = False) -> Axis:
        """A part of `axis`. Only a tile of a GM tensor may overhang, since a copy clips it."""
        shown = f"index {start}" if indexed else f"the slice {start}:{start + extent}"
        if isinstance(start, int) and start < 0:
            raise self._out_of_range(axis, shown, negative=True)
        if isinstance(extent, int) and extent < 1:
            raise mistake("out-of-range", f"{shown} of `{self.name}` is empty")
        lowest = start if isinstance(start, int) else 0
        length = extent if isinstance(extent, int) and self.scope != buffers.GM else 1
        if isinstance(axis.extent, int) and lowest + length > axis.extent:
            raise self._out_of_range(axis, shown)
        return Axis(axis.start + start, extent, indexed)

    def _out_of_range(self, axis: Axis, shown: str, negative: bool = False) -> Exception:
        where = f"axis {self.axes.index(axis)} of `{self.name}`, which has {axis.extent} elements"
        hint = "negative indices do not count from the end" if negative else None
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
        spans = (a.start if a.indexed else f"{a.start}:{a.start + a.extent}" for a in self.axes)
        return f"{self.name}[{', '.join(map(str, spans))}]"


def _length_in_own_type(key: slice, axis: Axis) -> int | None:
    """The fixed length of a slice such as `n:n + 4`, if its end cannot wrap within the axis."""
    start, stop = key.start, key.stop
    if not (isinstance(start, Value) and isinstance(stop, Value) and start.dtype == stop.dtype):
        return None
    element = start.dtype.element
    length = known_after_cancelling((stop - start).expr) if element.bits <= S32.bits else None
    size = axis.extent if isinstance(axis.extent, int) else S32.highest
    return length if length and size - 1 + length <= element.highest else None


class Variable(Value):
    """A name for one mutable element. Assigning to the name stores, and each use loads."""

    place: Tile

    def __init__(self, place: Tile) -> None:
        super().__init__(tirx.BufferLoad(place.buffer, place.indices()), place)

    @property
    def expr(self) -> ir.Expr:
        return self.load().expr

    def load(self) -> Value:
        return self.place.load()


def as_tile(value: Any, role: str) -> Tile:
    """A buffer, a slice or a single element, as the operand of a tile operation."""
    tile = value.place if isinstance(value, Value) else value
    if not isinstance(tile, Tile):
        message = f"{role} must be a buffer or a slice of one, not {describe(value)}"
        raise mistake("type-mismatch", message)
    return tile
