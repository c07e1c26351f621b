"""Tells whether a function would still do what it did, without running it.

A guard is one thing that the function can reach, with what it held: a global, a cell, the items of
a list, the attributes of an object. If the function can reach anything whose state is hidden, such
as a file, a clock or a random generator, the guards never hold.
"""

import abc
import builtins
import collections
import functools
import operator
import re
import sys
import types
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from ascend_lang.language.base import object_state
from ascend_lang.language.base.object_state import ObjectState, Observation, is_same
from ascend_lang.runtime.cache.outer_names import DottedName, outer_names

_MOST_OBJECTS = 10_000  # past this, guards would cost about as much as parsing the kernel again

_MISSING = object()
_NO_OWNER = types.ModuleType | None  # the `__self__` of a C function that is not a method

# The functions of these modules depend only on their arguments, except those in `_IMPURE`.
_PURE_MODULE = re.compile(
    r"(ascend_lang\.(compiler|errors|hardware|integers|language|transform)|tvm|tvm_ffi"
    r"|ml_dtypes|numpy(?!\.random)|builtins|_?(abc|collections|functools|operator)"
    r"|c?math|contextlib|dataclasses|enum|itertools|numbers|types|typing)(\.|$)"
)
_IMPURE = re.compile(
    r"__import__|eval|exec|globals|input|open|load|loadtxt|memmap|(gen)?from(file|regex|txt)"
)
# Instances of these never change, or not in a way that a kernel can see.
_CONSTANT_MODULE = re.compile(r"(ascend_lang\.(language|hardware)|tvm|tvm_ffi|typing)(\.|$)")
_CONSTANTS = (
    *(type(None), type(...), type(NotImplemented), bool, int, float, complex, str, bytes, range),
    types.CodeType,
    *(types.GenericAlias, types.UnionType, types.GetSetDescriptorType, types.MemberDescriptorType),
    *(types.WrapperDescriptorType, types.MethodDescriptorType, type(vars(abc.ABC)["_abc_impl"])),
)
# Types written in C, whose instances show all their state to `contents_state`.
_TRANSPARENT = (
    *(object, int, float, str, tuple, list, dict, set, frozenset, slice),
    *(collections.OrderedDict, collections.defaultdict, collections.deque, functools.partial),
    *(types.SimpleNamespace, types.MappingProxyType, types.MethodType, types.CellType, np.ufunc),
    *(property, staticmethod, classmethod, type(vars(collections.namedtuple("_", "x"))["x"])),
)
# A function may count its own runs in one of these, without that being a change.
_COUNTER_TYPES = (int, list, set, dict, collections.Counter, collections.defaultdict)


class _HiddenState(Exception):
    """Something can change without a guard seeing it."""


class Guards:
    """All that can be reached from `roots`, as it is now."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self._guards: list[Observation] = []
        # Most guards are of one name, and each launch through `al.jit` checks them all. So such a
        # guard is only a C function that looks the name up, with what it found.
        self._lookups: dict[Hashable, Callable[[], Any]] = {}
        self._found: dict[Hashable, Any] = {}
        self._pending, self._is_complete = list(roots), True
        seen: dict[int, Any] = {}
        try:
            while self._pending:
                if id(value := self._pending.pop()) not in seen and not is_constant(value):
                    seen[id(value)] = value
                    self._visit(value)
                if len(seen) + len(self._pending) > _MOST_OBJECTS:
                    raise _HiddenState
        except _HiddenState:
            self._guards, self._pending, self._is_complete = [], [], False
            self._lookups, self._found = {}, {}

    def hold(self) -> bool:
        now, before = list(map(operator.call, self._lookups.values())), self._found.values()
        are_same = all(map(operator.is_, now, before)) or all(map(is_same, now, before))
        return self._is_complete and are_same and all(map(Observation.holds, self._guards))

    def _guard_lookup(self, lookup: functools.partial[Any]) -> Any:
        owner, *names = lookup.args
        self._lookups[key := (id(owner), *names)] = lookup
        return self._found.setdefault(key, lookup())

    def _guard(self, read: Callable[..., ObjectState], *args: Any) -> None:
        self._guards.append(guard := Observation(read, *args))
        self._pending += guard.reachable

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if kind is tuple:  # it cannot change
            self._pending += value
        elif kind is dict and not value:  # as most functions' attributes are
            self._guard_lookup(functools.partial(bool, value))
        elif kind is types.FunctionType:
            self._visit_function(value)
        elif issubclass(kind, type):
            self._visit_class(value)
        elif kind is np.ndarray and not value.dtype.hasobject:
            if value.nbytes > object_state.MAX_COPIED_BYTES:  # a checksum could miss a change
                raise _HiddenState
            self._guard(object_state.array_state, value)
        elif kind is types.BuiltinFunctionType and not isinstance(value.__self__, _NO_OWNER):
            self._pending.append(value.__self__)  # a method, such as `table.get`
        elif kind in (types.BuiltinFunctionType, type(np.sum)):
            if not _is_pure(value.__module__, value.__name__):
                raise _HiddenState
        elif all(base in _TRANSPARENT or not _is_written_in_c(base) for base in kind.__mro__):
            self._guard(object_state.contents_state, value)
        else:
            raise _HiddenState

    def _visit_class(self, cls: type) -> None:
        in_c, module = _is_written_in_c(cls), str(cls.__module__)
        # A class from `dataclasses.make_dataclass` names a module that does not have it.
        is_from_module = in_c or getattr(sys.modules.get(module), cls.__name__, None) is cls
        if is_from_module and _is_pure(module, cls.__name__):
            return
        if in_c:
            raise _HiddenState
        self._guard(_class_state, cls)

    def _visit_function(self, function: types.FunctionType) -> None:
        module = function.__globals__.get("__name__")
        if _is_pure(module, function.__code__.co_name):
            # It may wrap one of the user's. Ours name theirs `__wrapped__`, as a macro does.
            is_ours = str(module).startswith("ascend_lang.")
            wrapped = vars(function).get("__wrapped__") if is_ours else function.__closure__
            self._pending.append(wrapped)
            return
        names = outer_names(function)
        if not names.is_complete:
            raise _HiddenState
        for name in ("__code__", "__defaults__", "__kwdefaults__", "__dict__"):
            self._pending.append(self._guard_lookup(functools.partial(getattr, function, name)))
        for path in names.paths:
            lookups = list(_lookups(function, path))
            if path[0] not in names.counters or type(lookups[-1]()) not in _COUNTER_TYPES:
                *_, value = map(self._guard_lookup, lookups)
                self._pending.append(value)


def is_constant(value: Any) -> bool:
    kind = type(value)
    module = value.__name__ if kind is types.ModuleType else str(kind.__module__)
    return (
        kind in _CONSTANTS
        or (issubclass(kind, np.dtype | np.generic) and kind is not np.void)  # a void may be a view
        or (module, kind.__name__) == ("torch", "dtype")
        or bool(_CONSTANT_MODULE.match(module))
    )


def _lookups(function: types.FunctionType, path: DottedName) -> Iterator[functools.partial[Any]]:
    """The steps by which the function would find a value. They go only through modules."""
    name, *attributes = path
    lookup: functools.partial[Any]
    if name in (free := function.__code__.co_freevars):
        lookup = functools.partial(_cell_contents, function.__closure__, free.index(name))
    else:
        lookup = functools.partial(dict.get, function.__globals__, name, _MISSING)
    yield lookup
    if lookup() is _MISSING:
        yield (lookup := functools.partial(getattr, builtins, name, _MISSING))
    for attribute in attributes:
        if not isinstance(module := lookup(), types.ModuleType):
            break
        yield (lookup := functools.partial(getattr, module, attribute, _MISSING))


def _cell_contents(closure: Any, position: int) -> Any:
    try:
        return closure[position].cell_contents
    except ValueError:  # not assigned yet
        return _MISSING


def _class_state(cls: type) -> ObjectState:
    return ObjectState(parts=[type(cls), *cls.__bases__, *vars(cls), *vars(cls).values()])


def _is_pure(module: str | None, name: str) -> bool:
    if not _PURE_MODULE.match(module or ""):
        return False
    if _IMPURE.fullmatch(name) and not str(module).startswith("ascend_lang."):
        raise _HiddenState
    return True


def _is_written_in_c(cls: type) -> bool:
    slots = (types.WrapperDescriptorType, types.MethodDescriptorType)
    return any(isinstance(v, slots) and v.__objclass__ is cls for v in vars(cls).values())
