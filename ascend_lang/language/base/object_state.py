"""Reads the state of any Python object, so that a change to it can be noticed.

The parser uses this to refuse a change inside a run-time loop (`object_watch.py`), and `al.jit` to
tell whether a cached kernel is still the right one (`runtime/cache/guards.py`).
"""

import ctypes
import functools
import gc
import logging
import operator
import os
import sys
import weakref
import zlib
from collections.abc import Callable, Container, Sequence, Sized
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

MAX_COPIED_BYTES = 1 << 22  # of an array; a larger one gets only a checksum

_OURS = ("ascend_lang", "tvm", "tvm_ffi")
_LIBRARY_FOLDERS = (os.path.dirname(os.__file__) + os.sep, f"-packages{os.sep}")
_CACHE = type(functools.cache(len))


class ObjectState(NamedTuple):
    """One object, without the insides of the objects that it refers to."""

    data: Any = None  # compared by value
    parts: Sequence[Any] = ()  # compared by identity
    related: Sequence[Any] = ()  # not compared, but code can reach them through the object

    def matches(self, other: "ObjectState") -> bool:
        if self.data != other.data or len(self.parts) != len(other.parts):
            return False
        return are_identical(self.parts, other.parts) or all(map(is_same, self.parts, other.parts))


class Observation:
    """A state as it was when this was made, with the way to read it again."""

    def __init__(self, read: Callable[..., ObjectState], *args: Any) -> None:
        self._read = functools.partial(read, *args)
        self.state = self._read()

    @property
    def reachable(self) -> list[Any]:
        return [*self.state.parts, *self.state.related]

    def holds(self) -> bool:
        return self.state.matches(self._read())


def are_identical(these: Sequence[Any], those: Sequence[Any]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))


def is_same(a: Any, b: Any) -> bool:
    """Identity, except that equal numbers and strings are the same. 0.0 and -0.0 are not."""
    if type(a) is not type(b) or not isinstance(a, int | float | str) or hasattr(a, "__dict__"):
        return a is b
    return a.hex() == b.hex() if isinstance(a, float) else a == b


def is_ours(module: str | None) -> bool:
    return str(module).partition(".")[0] in _OURS


def is_library(module: str | None) -> bool:
    """Whether a module is Python's own or an installed one. Its globals are not watched."""
    file = getattr(sys.modules.get(str(module)), "__file__", None) or ""
    is_installed = any(folder in file for folder in _LIBRARY_FOLDERS)
    return is_installed or is_ours(module) or module in sys.builtin_module_names


def is_stateless(obj: Any) -> bool:
    """Whether it needs no watching: a constant, one of our own values, a cache or a log."""
    kind: type = type(obj)
    return _is_stateless_type(kind)


@functools.lru_cache(maxsize=1024)
def _is_stateless_type(kind: type) -> bool:
    if issubclass(kind, type | tuple | frozenset | memoryview | np.void) or _is_torch_tensor(kind):
        return False
    if is_ours(kind.__module__) or issubclass(kind, _CACHE | logging.Logger | type(None)):
        return True
    hashes_by_value = kind.__hash__ not in (None, object.__hash__)
    is_callable = any("__call__" in vars(base) for base in kind.__mro__)
    return hashes_by_value and not is_callable and is_library(kind.__module__)


def _is_torch_tensor(kind: type) -> bool:
    return issubclass(kind, getattr(sys.modules.get("torch"), "Tensor", ()))


@functools.lru_cache(maxsize=1024)
def identifiers_of(code: CodeType) -> frozenset[str]:
    """The globals and attributes that `code` may name."""
    inner = (identifiers_of(each) for each in code.co_consts if isinstance(each, CodeType))
    strings = (each for each in code.co_consts if isinstance(each, str))  # as for `getattr`
    return frozenset(code.co_names).union(strings, *inner)


def size_of(obj: Any) -> int:
    """Roughly the work of reading its state, counted in items of a list."""
    if isinstance(obj, np.ndarray):
        return obj.nbytes // 64
    is_builtin = isinstance(obj, Sized) and type(obj).__module__ in ("builtins", "collections")
    return len(obj) if is_builtin else 0


def state_of(obj: Any) -> ObjectState:
    """The state of anything but a module or a class."""
    if type(obj) is dict:
        return ObjectState(parts=[*obj, *obj.values()])
    if type(obj) in (list, tuple, set, frozenset):
        return ObjectState(parts=list(obj))
    if isinstance(obj, np.ndarray):
        return array_state(obj)
    if _is_torch_tensor(type(obj)):
        return ObjectState(None if obj.is_inference() else obj._version)
    if type(obj) is memoryview:
        return ObjectState(related=[obj.obj])
    if type(obj) is weakref.ref:
        return ObjectState(related=[obj()])
    if type(obj) in weakref.ProxyTypes:  # its methods are bound to the object behind it
        return ObjectState(related=[obj.__init__.__self__])
    if obj is sys.stdout or obj is sys.stderr:
        return ObjectState()
    if isinstance(obj, FunctionType):
        return ObjectState(parts=[obj.__defaults__, obj.__kwdefaults__, obj.__closure__, vars(obj)])
    if callable(obj) and is_library(type(obj).__module__) and hasattr(obj, "__name__"):
        return ObjectState(related=[getattr(obj, name, None) for name in ("__self__", "__func__")])
    return _instance_state(obj)


def array_state(array: np.ndarray[Any, Any]) -> ObjectState:
    array = np.asarray(array)
    layout = array.dtype, array.shape, array.strides
    if array.nbytes > MAX_COPIED_BYTES and not array.flags.writeable:
        return ObjectState()
    if array.dtype.hasobject:
        return ObjectState(layout, array.ravel("K").tolist())
    if array.nbytes > MAX_COPIED_BYTES:
        return ObjectState((layout, zlib.crc32(array.ravel("K").view(np.uint8).data)))
    return ObjectState((layout, array.tobytes()))


def contents_state(obj: Any, ignored: Container[str] = ()) -> ObjectState:
    """Its type and attributes, and whatever else the garbage collector sees it refer to.

    The attributes named in `ignored` are reachable, but not compared.
    """
    kind = type(obj)
    attributes = vars(obj) if kind.__dictoffset__ and not isinstance(obj, ModuleType) else {}
    keys = dict.keys(obj) if isinstance(obj, dict) else ()  # the collector skips string keys
    parts = [kind, *keys, *(part for part in gc.get_referents(obj) if part is not attributes)]
    parts += [part for item in attributes.items() if item[0] not in ignored for part in item]
    return ObjectState(None, parts, [v for name, v in attributes.items() if name in ignored])


def _instance_state(obj: Any) -> ObjectState:
    """Its contents, apart from cached properties, and its C fields.

    The C fields hold what Python does not show, such as the position of an iterator or the state
    of a random generator.
    """
    kind: type = type(obj)
    state = contents_state(obj, _cached_properties(kind))
    data: list[Any] = [ctypes.string_at(id(obj), kind.__basicsize__)[object.__basicsize__ :]]
    with suppress(TypeError, ValueError, BufferError):
        data.append(zlib.crc32(obj))  # if it is a buffer, such as a bytearray
    if (kind.__module__, kind.__name__) == ("torch._C", "Generator"):
        data.append(obj.get_state().numpy().tobytes())
    return state._replace(data=data)


@functools.lru_cache(maxsize=1024)
def _cached_properties(kind: type) -> frozenset[str]:
    members = (item for base in kind.__mro__ for item in vars(base).items())
    return frozenset(name for name, v in members if isinstance(v, functools.cached_property))
