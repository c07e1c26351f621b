"""Calls of an eager `@al.jit` function: each compiles for its arguments if need be, and runs."""

import functools
import inspect
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.host.arrays import as_numpy, is_torch
from ascend_lang.host.tracing import is_dynamo_tracing
from ascend_lang.language.parser.eager import EagerFunction, SizeOrigin
from ascend_lang.runtime.cache.memo import CompiledKernels, GuardedMemo, Settings
from ascend_lang.runtime.kernel import Kernel, latest
from ascend_lang.runtime.pointers import table_shape
from ascend_lang.tir_passes.ir.mesh import declared_parameters


class _Variant(NamedTuple):
    """The kernels for one choice of compile-time arguments, and where their sizes come from."""

    origins: dict[str, list[SizeOrigin]]
    kernels: dict[Hashable, tuple[Kernel, list[str]]]  # with their inputs, by `T.const` sizes


class _Call(NamedTuple):
    """All that calls share if they differ only in their run-time arguments."""

    settings: Settings
    variant: _Variant
    defaults: dict[str, Any]


class EagerKernel:
    """What `al.jit` makes of a function that opens `T.Kernel` itself."""

    def __init__(self, function: Callable[..., Any], kernels: CompiledKernels) -> None:
        functools.update_wrapper(self, function)
        self._function, self._name = function, function.__name__
        self._parser, self._kernels = EagerFunction(function), kernels
        self._variants, self._calls = GuardedMemo[_Variant](function), GuardedMemo[_Call](function)
        self._names = list(inspect.signature(function).parameters)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_tracing():
            return self._call_traced(args, kwargs)
        kernel, inputs = self.bound(args, kwargs)
        return kernel(*inputs)

    @property
    def run_time_names(self) -> Collection[str]:
        """The parameters that are passed to the kernel, and so need no new compile."""
        return self._parser.run_time_names

    def bound(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Kernel, list[Any]]:
        """The kernel that a call runs, and its arguments."""
        kernel, inputs, given = self._compiled(args, kwargs)
        self._require(inputs, given)
        return kernel, [given[name] for name in inputs]

    def compile(self, *args: Any, **kwargs: Any) -> Kernel:
        """The kernel that these arguments run. `T.const` sizes by keyword can replace tensors."""
        return self._compiled(args, kwargs)[0]

    def get_kernel_source(self, *args: Any, **kwargs: Any) -> str:
        """tilelang's spelling of `compile(...).source`."""
        return self.compile(*args, **kwargs).source

    def torch_op(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """An operator for the kernel that `compile` gives for these arguments."""
        return self.compile(*args, **kwargs).torch_op(name)

    def __reduce__(self) -> str:
        return self._function.__qualname__  # by its name, as a function is

    def _call_traced(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Under `torch.compile`. The graph is for these `T.const` sizes, and for any others."""
        from ascend_lang.runtime.torch_ops.traced import at_trace_time, fixed

        passed = dict(zip(self._names, args, strict=False), **kwargs)
        settings = fixed({k: v for k, v in passed.items() if k not in self._parser.run_time_names})
        origins, defaults = at_trace_time(EagerKernel._origins, self, settings)
        given = defaults | passed
        settings = fixed(_sizes(origins, given)) | settings
        kernel, inputs = at_trace_time(EagerKernel._latest, self, settings)
        self._require(inputs, given)
        return kernel(*[given[name] for name in inputs])

    def _origins(self, settings: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
        _, variant, defaults = self._bind((), settings)
        return variant.origins, defaults

    def _latest(self, settings: Mapping[str, Any]) -> tuple[Kernel, list[str]]:
        return latest(self.compile, (), settings), self._compiled((), settings)[1]

    def _compiled(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Kernel, list[str], dict[str, Any]]:
        passed = dict(zip(self._names, args, strict=False), **kwargs)
        fixed: dict[Any, Any] = {
            k: v for k, v in passed.items() if k not in self._parser.run_time_names
        }
        form = {(len(args), *kwargs): None}  # how the call is written
        settings, (origins, kernels), defaults = self._calls.get(
            Settings(self._function, fixed | form), lambda: self._bind(args, kwargs)
        )
        given = defaults | passed
        sizes = _sizes(origins, given) | {k: v for k, v in fixed.items() if k not in self._names}
        if (key := Settings(self._function, sizes).key) not in kernels:
            func, inputs = self._parser.parse(settings.arguments, sizes)
            out_idx = list(range(len(inputs), len(declared_parameters(func))))
            kernels[key] = self._kernels.get(settings, func, out_idx=out_idx), inputs
        return *kernels[key], given

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> _Call:
        signature = inspect.signature(self._function)  # with today's defaults
        known = signature.parameters
        try:
            bound = signature.bind_partial(*args, **{k: kwargs[k] for k in kwargs if k in known})
        except TypeError as error:
            raise TypeError(f"{self._name}{signature}: {error}") from None
        bound.apply_defaults()
        given, fixed = bound.arguments, [n for n in known if n not in self._parser.run_time_names]
        self._require(fixed, given)
        settings = Settings(self._function, {name: given[name] for name in fixed})
        variant = self._variants.get(
            settings, lambda: _Variant(self._parser.origins(settings.arguments), {})
        )
        for name in kwargs.keys() - known.keys() - variant.origins.keys():
            raise TypeError(f"{self._name}() has no parameter or T.const named {name!r}")
        defaults = {name: p.default for name, p in known.items() if p.default is not p.empty}
        return _Call(settings, variant, defaults)

    def _require(self, names: Sequence[str], given: Mapping[str, Any]) -> None:
        if missing := [name for name in names if name not in given]:
            raise TypeError(f"{self._name}() is missing the argument `{missing[0]}`")


def _sizes(origins: Mapping[str, list[SizeOrigin]], given: Mapping[str, Any]) -> dict[str, int]:
    """Each size from the first tensor that shows it. The launch checks the others."""
    sizes = {}
    for name, places in origins.items():
        for place in places:
            if (tensor := given.get(place.tensor)) is not None:
                sizes[name] = _shown_size(name, place, tensor) * place.scale
                break
    return sizes


def _shown_size(name: str, place: SizeOrigin, tensor: Any) -> int:
    if isinstance(tensor, list | tuple):  # a table of tensors, for T.ptr
        tensor = np.empty(table_shape(tensor), np.int64)
    array: Any = tensor if is_torch(tensor) else as_numpy(tensor, place.tensor)
    if array.ndim <= place.axis:
        wanted = f"`{name}` on axis {place.axis}"
        raise ValueError(f"`{place.tensor}` must have {wanted}, got shape {tuple(array.shape)}")
    if place.kind != "strides":
        return array.shape[place.axis]
    if is_torch(array):
        return array.stride(place.axis)
    return array.strides[place.axis] // array.itemsize
