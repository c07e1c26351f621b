"""Values that differ between the *rows* of a group, such as `GetBlockIdx() * 100`.

A row is one core, or one core in one chunk of a loop (see tile_loops.py). Operators work on all the
group's active rows at once.
"""

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ascend_lang.emulator import scalars
from ascend_lang.emulator.machine import BufferPointer
from ascend_lang.emulator.scalars import Number, Result, ScalarValue, Symbolic, lift
from ascend_lang.emulator.semantics import operators
from ascend_lang.emulator.semantics.operators import IntegerOperation, Operation
from ascend_lang.emulator.values import Array, Integers
from ascend_lang.hardware.dtypes import S64

_LIMIT = 1 << 62  # integers of a smaller magnitude are held as int64, where a sum cannot overflow


def power_of_two_above(count: int) -> int:
    """The least one that is not below `count`."""
    return 1 << (max(count, 1) - 1).bit_length()


_AS_UFUNC: dict[object, Callable[..., Array]] = {
    scalars.select: np.where,
    min: np.minimum,
    scalars.left_after: lambda count, taken: np.maximum(count - taken, 0),
    power_of_two_above: lambda x: np.int64(1) << np.frexp(np.clip(x, 1, 1 << 52) - 1)[1],
}
_SHIFTS = {operator.lshift, operator.rshift}
_DIVISIONS = {operator.floordiv, operator.mod, operators.quotient, operators.remainder}
_NEVER_OVERFLOW = {
    *(operator.add, operator.sub, operator.neg, operator.pos, operator.abs, operator.invert),
    *operators.BITWISE.values(),
    *operators.COMPARISONS.values(),
    *_AS_UFUNC,
}


class Rows:
    """Some of the `total` rows of a group, in ascending order."""

    __slots__ = ("count", "index", "total")

    def __init__(self, index: Integers, total: int) -> None:
        self.index, self.count, self.total = index, len(index), total

    @property
    def is_all(self) -> bool:
        return self.count == self.total

    def take(self, chosen: Array) -> "Rows":
        return Rows(self.index[chosen], self.total)

    def mask(self) -> Array:
        mask = np.zeros(self.total, np.bool_)
        mask[self.index] = True
        return mask

    def positions(self, rows: "Rows") -> Integers:
        """Where some rows are among these."""
        return rows.index if self.is_all else np.searchsorted(self.index, rows.index)

    def classes(self, labels: Integers) -> list["Rows"]:
        """These rows, grouped by a label for each."""
        order = np.argsort(labels, kind="stable")
        ends = [*(np.flatnonzero(np.diff(labels[order])) + 1).tolist(), self.count]
        index = self.index[order]
        return [Rows(index[a:b], self.total) for a, b in zip([0, *ends], ends, strict=False)]


class RowGroup:
    def __init__(self, count: int) -> None:
        self.everyone = self.active = Rows(np.arange(count), count)
        self.arrays_made = 0  # a measure of its scalar work

    def diverge(self, labels: Integers) -> None:
        """A value is needed as one number. If this returns, the first active row's is used."""
        raise Diverges(labels)


class Diverges(Exception):
    """A value was needed as one number, but the active rows hold several. Each has a label."""

    def __init__(self, labels: Integers) -> None:
        self.labels = labels


class PerRow(Symbolic):
    """A value for each of the rows that were active when it was made. They are not all equal.

    Integers are an int64 array, with their `bounds`. Anything else is an array of objects: floats,
    undefined scalars, or the buffers of a pointer.
    """

    __slots__ = ("_current", "_current_rows", "bounds", "group", "labels", "rows", "values")
    rank = 1

    def __init__(
        self,
        group: RowGroup,
        rows: Rows,
        values: Array,
        labels: Integers,
        bounds: tuple[int, int] | None = None,
    ) -> None:
        self.group, self.rows, self.values, self.bounds = group, rows, values, bounds
        self.labels = labels  # equal where the values are
        self._current_rows: Rows | None = None
        self._current: Any = None
        group.arrays_made += 1

    def on(self, rows: Rows) -> Array:
        """A row that this value does not cover, and so will never use, gets a neighbour's."""
        if rows is self.rows:
            return self.values
        return self.values.take(self.rows.positions(rows), mode="clip")

    def current(self) -> Any:
        """The value on just the active rows. It is a plain one if they agree."""
        active = self.group.active
        if active is self.rows:
            return self
        if active is not self._current_rows:
            self._current_rows, self._current = active, per_row(self.group, self.on(active))
        return self._current

    def map(self, function: Callable[..., Result], *operands: ScalarValue) -> Any:
        given = [current(operand) for operand in operands]
        if not any(type(operand) is PerRow for operand in given):
            return lift(function, *given)
        if (result := _on_integers(self.group, function, given)) is not None:
            return result
        rows = zip(*[spread(operand, self.group.active.count) for operand in given], strict=True)
        return per_row(self.group, objects([lift(function, *row) for row in rows]))

    def concretise(self) -> Number:
        return scalars.concretise(agreed(self))

    def is_ever_true(self) -> bool:
        value = self.current()
        if type(value) is not PerRow:
            return scalars.is_ever_true(value)
        return value.bounds is not None or any(map(scalars.is_ever_true, value.values))

    def __getattr__(self, name: str) -> Any:
        """As a buffer, or as a pointer to a variable, it can be used where the rows agree."""
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(agreed(self), name)


def per_row(group: RowGroup, values: Array, rows: Rows | None = None) -> Any:
    """The simplest scalar that has these values, on the active rows unless others are given."""
    rows = rows or group.active
    if values.dtype == object:
        items = values.tolist()
        if not all(map(_is_small_integer, items)):
            labels = _labels(items)
            return PerRow(group, rows, values, labels) if labels.any() else items[0]
    values = values.astype(np.int64, copy=False)
    low, high = int(np.minimum.reduce(values)), int(np.maximum.reduce(values))
    if low == high:
        return low
    if max(-low, high) >= _LIMIT:
        return PerRow(group, rows, values.astype(object), values)
    return PerRow(group, rows, values, values, (low, high))


def from_elements(group: RowGroup, elements: Array) -> Any:
    """The scalar that the active rows have loaded from memory."""
    if elements.dtype.kind in "biu":
        return per_row(group, elements.astype(object) if elements.itemsize == 8 else elements)
    return per_row(group, objects(list(elements)))


def objects(items: Sequence[Any]) -> Array:
    return np.fromiter(items, object, len(items))


def current(value: Any) -> Any:
    return value.current() if type(value) is PerRow else value


def agreed(value: Any) -> Any:
    """A value that is the same on every active row, or else `Diverges`. It may be undefined."""
    if type(value) is not PerRow:
        return value
    positions = value.rows.positions(value.group.active)
    labels = value.labels.take(positions, mode="clip")
    if np.count_nonzero(labels != labels[0]):
        value.group.diverge(labels)
    return value.values.take(positions[:1], mode="clip").tolist()[0]


def bounds_of(value: Any) -> tuple[int, int] | None:
    """The least and the most that a value can be, if int64 can hold it."""
    if type(value) is PerRow:
        return value.bounds
    return (value, value) if _is_small_integer(value) else None


def spread(value: Any, count: int) -> list[Any]:
    """A scalar's value in each of the `count` active rows."""
    return value.on(value.group.active).tolist() if type(value) is PerRow else [value] * count


def as_array(value: ScalarValue) -> ScalarValue | Array:
    """An array in place of a scalar that differs between the active rows. It must be defined."""
    if not isinstance(value := current(value), PerRow):
        return value
    if value.bounds:
        return value.values
    values = [scalars.concretise(item) for item in value.values]
    is_big = type(values[0]) is int and max(values) > S64.highest
    return np.array(values, np.uint64 if is_big else None)


def in_one_buffer(value: Any) -> Any:
    """An argument whose pointers each have the same buffer on every active row."""
    if type(value) is BufferPointer:
        is_mixed = isinstance(value.buffer, PerRow)
        return BufferPointer(agreed(value.buffer), current(value.address)) if is_mixed else value
    return list(map(in_one_buffer, value)) if type(value) is list else value


def joined(group: RowGroup, rows: Rows, pieces: Sequence[tuple[Rows, Any]]) -> Any:
    """One value for some rows, from values for parts of them. A later piece wins."""
    first = pieces[0][1]
    if all(x is first or (type(x) is int is type(first) and x == first) for _, x in pieces):
        return first
    if type(first) in (BufferPointer, list, tuple):
        columns = ([(part, x[n]) for part, x in pieces] for n in range(len(first)))
        fields = [joined(group, rows, column) for column in columns]
        return BufferPointer(*fields) if type(first) is BufferPointer else type(first)(fields)
    values = np.empty(rows.count, np.int64 if all(bounds_of(x) for _, x in pieces) else object)
    for part, x in pieces:
        values[rows.positions(part)] = x.on(part) if type(x) is PerRow else objects([x])
    return per_row(group, values, rows)


def _is_small_integer(value: object) -> bool:
    return isinstance(value, int) and -_LIMIT < value < _LIMIT


def _labels(items: list[Any]) -> Integers:
    """Numbers from 0, which are equal for equal items."""
    distinct = {id(item): item for item in items}
    numbers: dict[Hashable, int] = {}
    by_id = {
        key: numbers.setdefault(scalars.fingerprint(item), len(numbers))
        for key, item in distinct.items()
    }
    return np.array([by_id[id(item)] for item in items])


def _on_integers(group: RowGroup, function: Callable[..., Any], operands: list[Any]) -> Any:
    """An operator as one call of numpy. None unless that is sure to be exact and defined."""
    bounds = [each for operand in operands if (each := bounds_of(operand))]
    if len(bounds) < len(operands):
        return None
    exact = function.exact if isinstance(function, Operation) else function
    is_test = isinstance(function, Operation) and function.result.kind == "bool"
    (low, high), (least, most) = bounds[0], bounds[-1]
    if exact is operator.mul:
        is_exact = max(-low, high) * max(-least, most) < _LIMIT
    elif exact in _SHIFTS:
        is_exact = least >= 0 and most < 62
        is_exact = is_exact and (exact is operator.rshift or max(-low, high) << most < _LIMIT)
    else:
        is_exact = is_test or exact in _NEVER_OVERFLOW or (exact in _DIVISIONS and least > 0)
    if not is_exact:
        return None
    arrays = [x.values if type(x) is PerRow else int(x) for x in operands]
    values = _AS_UFUNC.get(exact, exact)(*arrays)
    result = per_row(group, values)
    if not isinstance(function, IntegerOperation):
        return result
    if not (_is_within((least, most), function.safe_operand)):
        return None
    if _is_within(bounds_of(result), function.safe_result):
        return result
    if function.result.is_wide or (function.can_fail and function.low):
        return None
    return per_row(group, values.astype(function.result.numpy))  # it wraps


def _is_within(inner: tuple[int, int] | None, outer: tuple[int, int]) -> bool:
    return inner is not None and outer[0] <= inner[0] and inner[1] <= outer[1]
