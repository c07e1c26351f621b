"""Calls of bare kernels and of `@al.jit` functions, while PyTorch records a graph.

Under `torch.compile` this code is itself traced, so it does little. Whatever needs the compiler or
a signature goes through `at_trace_time`, which runs as plain Python and gives a constant.
"""

import hashlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import guard_scalar

from ascend_lang.runtime.signature import KernelSignature
from ascend_lang.runtime.torch_ops.operators import Run, operator
from ascend_lang.runtime.torch_schema import argument_names

SPACE = "ascend_lang"
_numbers = itertools.count()
_results = ModuleType("results")


def at_trace_time(function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, run once while the graph is recorded."""
    return getattr(_results, _run_and_keep(function, *args))


@torch.compiler.assume_constant_result
def _run_and_keep(function: Callable[..., Any], *args: Any) -> str:
    """Torch takes only plain constants from here, but can look into any global object."""
    setattr(_results, name := f"result_{next(_numbers)}", function(*args))
    return name


def fixed(value: Any) -> Any:
    """A value that a kernel is compiled for. Torch traces again if a number in it changes."""
    if type(value) in (tuple, list):
        return type(value)([fixed(item) for item in value])
    if type(value) is dict:
        return {key: fixed(item) for key, item in value.items()}
    return guard_scalar(value) if isinstance(value, (int, float)) else value


def private_operator(signature: KernelSignature, source: str, run: Run) -> str:
    """Define an operator in our own space, and give its name there.

    Torch's cache of compiled graphs knows an operator only by its name, so that has a hash.
    """
    digest = hashlib.sha256(repr((source, signature.to_dict())).encode()).hexdigest()[:12]
    name = f"{signature.name}_{digest}_{next(_numbers)}"
    operator(f"{SPACE}::{name}", signature, source, run)
    return name


def places(signature: KernelSignature, count: int, names: Sequence[str]) -> tuple[Any, ...]:
    """Where a call's arguments go, if it has `count` by position and then these `names`.

    Gives (the operator's name for it, the position or None, the default) for each input, and the
    position or None for each result.
    """
    at = signature.arguments(range(count), {name: count + n for n, name in enumerate(names)})
    passed = {*signature.positional[:count], *map(signature.by_name.get, names)}
    inputs = tuple(
        (name, at[param] if param in passed else None, param.default)
        for param, name in argument_names(signature).items()
    )
    return inputs, tuple(at.get(signature.params[result]) for result in signature.returned)


def call(name: str, where: tuple[Any, ...], args: Sequence[Any], named: Mapping[str, Any]) -> Any:
    """Call a private operator. `where` is from `places`."""
    (inputs, outputs), values = where, [*args, *named.values()]
    given = {key: default if at is None else values[at] for key, at, default in inputs}
    made = getattr(getattr(torch.ops, SPACE), name)(**given)
    results = [
        result if at is None or values[at] is None else _copied(result, values[at])
        for at, result in zip(outputs, made if len(outputs) > 1 else [made], strict=False)
    ]
    return tuple(results) if len(results) > 1 else results[0] if results else None


def _copied(result: Any, output: Any) -> Any:
    """`copy_` alone would convert, broadcast, and cross devices."""
    if output.dtype != result.dtype or output.shape != result.shape:
        raise ValueError("a given output must have the type and the shape of that result")
    if output.device != result.device:
        raise ValueError("a given output must be on the device of the other tensors")
    return output.copy_(result)
