"""Reads the state of any Python object, so that a change to it can be noticed."""

import ctypes
import functools
import gc
import logging
import os
import sys
import weakref
import zlib
from collections.abc import Sequence, Sized
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

_OURS = ("ascend_lang", "tvm", "tvm_ffi")
_LIBRARY_FOLDERS = (os.path.dirname(os.__file__) + os.sep, f"-packages{os.sep}")
_CACHE = type(functools.cache(len))


class State(NamedTuple):
    """One object, without the insides of the objects that it refers to."""

    data: Any = None  # compared by value
    parts: Sequence[Any] = ()  # compared by identity
    related: Sequence[Any] = ()  # not compared, but code can reach them through the object

    def matches(self, other: "State") -> bool:
        if self.data != other.data or len(self.parts) != len(other.parts):
            return False
        return all(map(is_same, self.parts, other.parts))


def is_same(a: Any, b: Any) -> bool:
    """Identity, except that equal numbers and strings are the same. 0.0 and -0.0 are not."""
    return a is b or (
        type(a) is type(b) and isinstance(a, int | float | str) and repr(a) == repr(b)
    )


def is_ours(module: str | None) -> bool:
    return str(module).partition(".")[0] in _OURS


def is_library(module: str | None) -> bool:
    """Whether a module is Python's own or an installed one. What it keeps privately is ignored."""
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
def words_of(code: CodeType) -> frozenset[str]:
    """The globals and attributes that `code` may name."""
    inner = (words_of(each) for each in code.co_consts if isinstance(each, CodeType))
    strings = (each for each in code.co_consts if isinstance(each, str))  # as for `getattr`
    return frozenset(code.co_names).union(strings, *inner)


def size_of(obj: Any) -> int:
    """Roughly the work of reading its state, counted in items of a list."""
    if isinstance(obj, np.ndarray):
        return obj.nbytes // 64
    is_builtin = isinstance(obj, Sized) and type(obj).__module__ in ("builtins", "collections")
    return len(obj) if is_builtin else 0


def state_of(obj: Any) -> State:
    """The state of anything but a module or a class."""
    if type(obj) is dict:
        return State(parts=[*obj, *obj.values()])
    if type(obj) in (list, tuple, set, frozenset):
        return State(parts=list(obj))
    if isinstance(obj, np.ndarray):
        return _array_state(obj)
    if _is_torch_tensor(type(obj)):
        return State(None if obj.is_inference() else obj._version)
    if type(obj) is memoryview:
        return State(related=[obj.obj])
    if type(obj) is weakref.ref:
        return State(related=[obj()])
    if type(obj) in weakref.ProxyTypes:
        return State(related=[obj.__init__.__self__])  # a method is bound to the object behind it
    if obj is sys.stdout or obj is sys.stderr:
        return State()
    if isinstance(obj, FunctionType):
        return State(parts=[obj.__defaults__, obj.__kwdefaults__, obj.__closure__, vars(obj)])
    if callable(obj) and is_library(type(obj).__module__) and hasattr(obj, "__name__"):
        return State(related=[getattr(obj, name, None) for name in ("__self__", "__func__")])
    return _instance_state(obj)


def _array_state(array: np.ndarray[Any, Any]) -> State:
    array = np.asarray(array)
    if not array.flags.writeable:
        return State()
    items = array.ravel("K")
    if array.dtype.hasobject:
        return State(array.shape, items.tolist())
    return State((array.shape, array.dtype, zlib.crc32(items.view(np.uint8).data)))


def _instance_state(obj: Any) -> State:
    """Its attributes, whatever else the garbage collector sees it refer to, and its C fields.

    The C fields hold what Python does not show, such as the position of an iterator or the state
    of a random generator.
    """
    kind = type(obj)
    attributes = vars(obj) if kind.__dictoffset__ and not isinstance(obj, ModuleType) else {}
    data: list[Any] = [ctypes.string_at(id(obj), kind.__basicsize__)[object.__basicsize__ :]]
    with suppress(TypeError, ValueError, BufferError):
        data.append(zlib.crc32(obj))  # if it is a buffer, such as a bytearray
    if (kind.__module__, kind.__name__) == ("torch._C", "Generator"):
        data.append(obj.get_state().numpy().tobytes())
    parts = [part for part in gc.get_referents(obj) if part is not attributes]
    cached = []
    for name, value in attributes.items():
        if isinstance(getattr(kind, name, None), functools.cached_property):
            cached.append(value)
        else:
            parts += [name, value]
    return State(data, parts, cached)
