"""Calls of an eager `@al.jit` function: each compiles for its arguments if need be, and runs."""

import functools
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from ascend_lang.host.arrays import as_numpy
from ascend_lang.host.npu_arrays import as_npu_array, is_npu
from ascend_lang.language.parser.eager import EagerFunction, SizeOrigin
from ascend_lang.runtime.cache.memo import CompiledKernels, GuardedMemo, Settings
from ascend_lang.runtime.kernel import Kernel
from ascend_lang.tir_passes.ir.mesh import declared_parameters


class _Variant(NamedTuple):
    """The kernels for one choice of compile-time arguments, and where their sizes come from."""

    origins: dict[str, list[SizeOrigin]]
    kernels: dict[Hashable, tuple[Kernel, list[str]]]  # with their inputs, by `T.const` sizes


class EagerKernel:
    """What `al.jit` makes of a function that opens `T.Kernel` itself."""

    def __init__(self, function: Callable[..., Any], kernels: CompiledKernels) -> None:
        functools.update_wrapper(self, function)
        self._function, self._name = function, function.__name__
        self._parser, self._kernels = EagerFunction(function), kernels
        self._variants = GuardedMemo[_Variant](function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        kernel, inputs, given = self._compiled(args, kwargs)
        self._require(inputs, given)
        return kernel(*(given[name] for name in inputs))

    def compile(self, *args: Any, **kwargs: Any) -> Kernel:
        """The kernel that these arguments run. `T.const` sizes by keyword can replace tensors."""
        return self._compiled(args, kwargs)[0]

    def __reduce__(self) -> str:
        return self._function.__qualname__  # by its name, as a function is

    def _compiled(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[Kernel, list[str], dict[str, Any]]:
        signature = inspect.signature(self._function)  # with today's defaults
        known = signature.parameters
        sizes = {name: value for name, value in kwargs.items() if name not in known}
        try:
            bound = signature.bind_partial(*args, **{k: kwargs[k] for k in kwargs if k in known})
        except TypeError as error:
            raise TypeError(f"{self._name}{signature}: {error}") from None
        bound.apply_defaults()
        given, fixed = bound.arguments, [n for n in known if n not in self._parser.run_time_names]
        self._require(fixed, given)
        settings = Settings(self._function, {name: given[name] for name in fixed})
        origins, kernels = self._variants.get(
            settings, lambda: _Variant(self._parser.origins(settings.arguments), {})
        )
        for name in sizes.keys() - origins.keys():
            raise TypeError(f"{self._name}() has no parameter or T.const named {name!r}")
        sizes = _sizes(origins, given) | sizes
        if (key := Settings(self._function, sizes).key) not in kernels:
            func, inputs = self._parser.parse(settings.arguments, sizes)
            out_idx = list(range(len(inputs), len(declared_parameters(func))))
            kernels[key] = self._kernels.get(settings, func, out_idx=out_idx), inputs
        return *kernels[key], given

    def _require(self, names: Sequence[str], given: Mapping[str, Any]) -> None:
        if missing := [name for name in names if name not in given]:
            raise TypeError(f"{self._name}() is missing the argument `{missing[0]}`")


def _sizes(origins: Mapping[str, list[SizeOrigin]], given: Mapping[str, Any]) -> dict[str, int]:
    """Each size from the first tensor that shows it. The launch checks the others."""
    sizes = {}
    for name, places in origins.items():
        if place := next((at for at in places if given.get(at.tensor) is not None), None):
            tensor = given[place.tensor]
            array = (as_npu_array if is_npu(tensor) else as_numpy)(tensor, place.tensor)
            if len(array.shape) <= place.axis:
                wanted = f"`{name}` on axis {place.axis}"
                raise ValueError(f"`{place.tensor}` must have {wanted}, got shape {array.shape}")
            unit = array.itemsize if place.kind == "strides" else 1
            sizes[name] = getattr(array, place.kind)[place.axis] // unit * place.scale
    return sizes
