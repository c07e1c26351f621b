"""Defines a `torch.library` operator for a kernel: on the CPU, on an NPU and on fake tensors."""

import math
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from ascend_lang.host.arrays import as_torch
from ascend_lang.runtime.parameters import KernelParameter
from ascend_lang.runtime.signature import KernelSignature
from ascend_lang.runtime.torch_ops import gradients
from ascend_lang.runtime.torch_ops.shapes import fake_results
from ascend_lang.templates.identifiers import identifier

Run = Callable[[dict[str, Any]], Any]  # a call of the kernel, with its arguments by name

# Each operator by its name, with what identifies its kernel. Torch needs it for good.
_defined: dict[str, tuple[object, Any]] = {}
_lock = threading.Lock()


def operator(name: str, signature: KernelSignature, source: str, run: Run) -> Any:
    """The operator `name`. Asking again with an equal kernel gives the same one."""
    signature.refuse_mesh()
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_]\w*::[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError(f'an operator\'s name has the form "space::name", got {name!r}')
    identity, (space, short_name) = (source, repr(signature.to_dict())), name.split("::")
    with _lock:
        if name not in _defined and not hasattr(getattr(torch.ops, space), short_name):
            _defined[name] = identity, _define(name, signature, run)
        if name not in _defined or _defined[name][0] != identity:
            raise ValueError(
                f"the operator {name} exists already, and is not this kernel; give each "
                "specialisation a name of its own"
            )
        return _defined[name][1]


def argument_names(signature: KernelSignature) -> dict[KernelParameter, str]:
    """The operator's parameters in order, with their names, which torch wants in ASCII."""
    names: dict[KernelParameter, str] = {}
    for param in sorted(signature.inputs, key=_is_keyword_only):
        name = param.name if param.name.isascii() else identifier(param.name)
        while name in names.values() or (name != param.name and name in signature.by_name):
            name += "_"
        names[param] = name
    return names


def _define(name: str, signature: KernelSignature, run: Run) -> Any:
    names = argument_names(signature)

    def bind(args: Sequence[Any], named: Mapping[str, Any]) -> dict[KernelParameter, Any]:
        given = dict(zip(names, args, strict=False))
        given |= {param: named[each] for param, each in names.items() if each in named}
        return {p: p.default if given.get(p) is None else given[p] for p in names}

    def real(*args: Any, **named: Any) -> Any:
        result = run({param.name: value for param, value in bind(args, named).items()})
        return tree_map_only(np.ndarray, as_torch, result)  # if no argument was a tensor

    def fake(*args: Any, **named: Any) -> Any:
        results = fake_results(signature, bind(args, named))
        return tuple(results) if len(results) > 1 else next(iter(results), None)

    mutated = [each for param, each in names.items() if param.is_written]
    op = torch.library.custom_op(name, real, mutates_args=mutated, schema=_schema(signature))
    op.register_fake(fake)
    if mutated:
        gradients.refuse_before_writing(name, signature, bind)
    elif signature.returned:
        gradients.refuse_in_backward(op, signature.name)
    return op


def _schema(signature: KernelSignature) -> str:
    declarations, needs_value = [], False
    for at, (param, name) in reversed(list(enumerate(argument_names(signature).items()))):
        has_default = param.has_default and not needs_value  # positional defaults must come last
        needs_value |= not has_default and not _is_keyword_only(param)
        declarations.append(_declaration(param, name, at, has_default))
    declarations.reverse()
    if count := sum(map(_is_keyword_only, signature.inputs)):
        declarations.insert(-count, "*")
    results = ", ".join(["Tensor"] * len(signature.returned))
    return f"({', '.join(declarations)}) -> {results if results == 'Tensor' else f'({results})'}"


def _declaration(param: KernelParameter, name: str, position: int, has_default: bool) -> str:
    element, default = param.element, param.default
    if param.is_tensor:
        kind = f"Tensor(a{position}!)" if param.is_written else "Tensor"
    else:
        kind = {"float": "float", "bool": "bool"}.get(element.kind, "SymInt")
        kind = "Scalar" if element.name == "uint64" else kind  # torch's integers are signed
    if not has_default:
        return f"{kind}{'?' * (param.is_tensor and not param.is_used)} {name}"
    if default is None or not math.isfinite(default) or abs(default) >= 2**63:
        return f"{kind}? {name}=None"  # a schema cannot spell it
    return f"{kind} {name}={ {'float': float, 'bool': bool}.get(kind, int)(default) }"


def _is_keyword_only(param: KernelParameter) -> bool:
    return param.is_keyword_only and not param.is_tensor  # torch takes no tensor only by name
