"""What a variable holds in every thread at once.

Arrays broadcast against (cores, threads), and stay as small as they can: a value that all threads
share is a numpy scalar, and one that all cores share has no axis for them. Values are immutable.
A struct or an array is a tuple of values.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.scalars import UNSET
from ascend_lang.emulator.values import POISON, Array, Taint, blend, join, tidy

Threads: TypeAlias = NDArray[np.bool_]  # a set of threads: (threads,) or (cores, threads)

ADDRESS = np.dtype(np.int64)
UNSET_TAINT: Any = np.uint8(UNSET)


class NotEmulated(Exception):
    """Valid code that cannot be run here. The scheduler adds the line."""


@dataclass(eq=False, slots=True)
class Lanes:
    """A number, or with a `buffer` a pointer into UB or GM, whose data are byte addresses."""

    data: Any  # a numpy array or scalar
    taint: Taint = None
    buffer: Buffer | None = None
    bounds: tuple[int, int] | None = None  # no thread's integer lies outside these

    def measure(self) -> tuple[int, int]:
        """Find an integer's bounds, and keep them."""
        data = self.data
        self.bounds = (int(data.min()), int(data.max())) if data.ndim else (int(data),) * 2
        return self.bounds


class VariablePath(NamedTuple):
    """A thread's own variable, or a part of it: the fields and items to follow, in order."""

    slot: int
    path: tuple[int | Lanes, ...] = ()


Value: TypeAlias = Lanes | VariablePath | tuple["Value", ...]


def dtype_of(type_: ctype.Type) -> np.dtype[Any]:
    if element := ctype.element_of(type_):
        return element.numpy
    if isinstance(type_, ctype.Pointer):
        return ADDRESS
    raise NotEmulated(f"a value of type {type_} in a SIMT function")


def unset(type_: ctype.Type) -> Value:
    """What a variable holds before its first write."""
    if isinstance(type_, ctype.Array):
        return (unset(type_.item),) * type_.length
    if isinstance(type_, ctype.Struct):
        return tuple(unset(field.type) for field in type_.fields)
    dtype = dtype_of(type_)
    return Lanes(np.frombuffer(bytes([POISON]) * dtype.itemsize, dtype)[0], UNSET_TAINT)


def choose(threads: Threads, chosen: Any, other: Any) -> Any:
    """`chosen` in these threads, and `other` in the rest."""
    if chosen is other:
        return chosen
    if type(chosen) is Lanes and type(other) is Lanes:
        if chosen.buffer and other.buffer and chosen.buffer != other.buffer:
            raise NotEmulated("a pointer that points into different buffers in different threads")
        taint = None
        if chosen.taint is not None or other.taint is not None:
            sides = (np.uint8(0) if side.taint is None else side.taint for side in (chosen, other))
            taint = tidy(np.where(threads, *sides))
        is_alike = chosen.data.dtype == other.data.dtype and threads.dtype == np.bool_
        data = (blend if is_alike else np.where)(threads, chosen.data, other.data)
        return Lanes(data, taint, chosen.buffer or other.buffer)
    if type(chosen) is tuple:
        return tuple(choose(threads, a, b) for a, b in zip(chosen, other, strict=True))
    if type(chosen) is not VariablePath or type(other) is not VariablePath:
        return chosen if type(chosen) is VariablePath else other  # the other one is null or unset
    if chosen.slot != other.slot or len(chosen.path) != len(other.path):
        raise NotEmulated("a pointer that points to different variables in different threads")
    steps = zip(chosen.path, other.path, strict=True)
    path = (a if a == b else choose(threads, as_lanes(a), as_lanes(b)) for a, b in steps)
    return VariablePath(chosen.slot, tuple(path))


def as_lanes(step: int | Lanes) -> Lanes:
    return Lanes(np.int64(step)) if isinstance(step, int) else step


def tainted(value: Value, taint: Taint) -> Value:
    """A value that is also undefined wherever `taint` says."""
    if taint is None or isinstance(value, VariablePath):
        return value
    if isinstance(value, Lanes):
        return Lanes(value.data, join(value.taint, taint), value.buffer)
    return tuple(tainted(part, taint) for part in value)


def same(a: object, b: object) -> bool:
    """Whether two values hold the same bits in every thread."""
    if a is b:
        return True
    if type(a) is Lanes and type(b) is Lanes:
        return bool(np.all(bits_of(a.data) == bits_of(b.data)))
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return bool(a == b)


def bits_of(data: Array) -> Array:
    return data.view(f"u{data.dtype.itemsize}")


def among(flags: Any, threads: Threads | None) -> Any:
    """`flags`, cleared outside a set of threads. None is the set of all threads."""
    return flags if threads is None else flags * threads
