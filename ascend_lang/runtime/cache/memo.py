"""The kernels of an `@al.jit` function.

A function is run again unless guards show that nothing it can read has changed. Its kernel is
compiled again only if it then parses differently.
"""

import contextlib
import dataclasses
import hashlib
import struct
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np
from tvm import ir
from tvm_ffi import StructuralKey

from ascend_lang.language.base.object_state import are_identical
from ascend_lang.language.base.value import Value
from ascend_lang.runtime.cache.guards import Guards, is_constant
from ascend_lang.runtime.kernel import Kernel

Result = TypeVar("Result")

_PLAIN_TYPES = frozenset({int, bool, str, type(None)})


class Settings:
    """The compile-time arguments of one call."""

    def __init__(self, function: Any, arguments: Mapping[Any, Any]) -> None:
        self.arguments = dict(arguments)
        self.objects: list[Any] = []  # compared by identity: their keys do not show all their state
        self._function = function
        self.key = tuple(self.arguments), tuple(map(self._frozen, self.arguments.values()))

    def _frozen(self, value: Any) -> Hashable:
        """A key that tells apart what Python calls equal: 1, 1.0 and True, or 0.0 and -0.0."""
        kind: Any = type(value)
        if kind in _PLAIN_TYPES:
            return kind, value
        if isinstance(value, np.generic):
            return kind, value.dtype, value.tobytes()
        if kind in (float, complex):
            return kind, struct.pack("dd", value.real, value.imag)
        if kind is Value:  # such as `T.num_cores()`, which is a new object each time
            return kind, StructuralKey(value.expr)
        if kind is range:  # all empty ones are equal
            return kind, repr(value)
        if isinstance(value, list | tuple | set | frozenset | Mapping):
            if kind.__dictoffset__:  # it has attributes as well
                self.objects.append(value)
            items = map(self._frozen, value.items() if isinstance(value, Mapping) else value)
            return kind, frozenset(items) if isinstance(value, set | frozenset) else tuple(items)
        if dataclasses.is_dataclass(kind) and kind.__eq__ is not object.__eq__:
            fields = {f.name: getattr(value, f.name, None) for f in dataclasses.fields(kind)}
            if getattr(value, "__dict__", {}).keys() - fields.keys():
                self.objects.append(value)
            with contextlib.suppress(TypeError):  # a field that its own hash leaves out
                return kind, self._frozen(fields)  # type: ignore[return-value]
        if hasattr(kind, "__dlpack__") or not isinstance(value, Hashable):
            raise TypeError(
                f"`{self._function.__name__}` takes hashable compile-time arguments, got a "
                f"{kind.__name__}; pass tensors to the kernel that it returns"
            )
        if not is_constant(value):
            self.objects.append(value)
        return kind, value


class GuardedMemo(Generic[Result]):
    """Memoises a result for each choice of settings, until anything the function reads changes."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self._entries: dict[Hashable, tuple[list[Any], Guards, Result]] = {}

    def get(self, settings: Settings, work_out: Callable[[], Result]) -> Result:
        if (entry := self._entries.get(settings.key)) is not None:
            objects, guards, result = entry
            if are_identical(objects, settings.objects) and guards.hold():
                return result
        # Guards come first: the run may itself change what it reads.
        guards, result = Guards([self._function, *settings.arguments.values()]), work_out()
        self._entries[settings.key] = settings.objects, guards, result
        return result


class CompiledKernels:
    """The kernels of one function, by their parsed TIR. Each is compiled once."""

    def __init__(self, build: Callable[..., Kernel]) -> None:
        self._build = build
        self._kernels: dict[Hashable, Kernel] = {}

    def get(self, settings: Settings, func: Any, **options: Any) -> Kernel:
        # Unlike structural equality, the saved form has every name, line and sign of zero.
        key = settings.key, hashlib.sha256(ir.save_json(func).encode()).digest(), repr(options)
        if key not in self._kernels:
            self._kernels.setdefault(key, self._build(func, **options))
        return self._kernels[key]
