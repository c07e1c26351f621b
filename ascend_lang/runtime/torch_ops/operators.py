"""Defines a `torch.library` operator for a kernel: on the CPU, on an NPU and on fake tensors."""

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
from ascend_lang.runtime.torch_schema import argument_names, schema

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


def _define(name: str, signature: KernelSignature, run: Run) -> Any:
    names = argument_names(signature)

    def bind(args: Sequence[Any], named: Mapping[str, Any]) -> dict[KernelParameter, Any]:
        given = dict(zip(names, args, strict=False))
        given |= {param: named[each] for param, each in names.items() if each in named}
        return {p: p.default if given.get(p) is None else given[p] for p in names}

    def real(*args: Any, **named: Any) -> Any:
        gradients.refuse_forward_mode(signature)
        result = run({param.name: value for param, value in bind(args, named).items()})
        return tree_map_only(np.ndarray, as_torch, result)  # if no argument was a tensor

    def fake(*args: Any, **named: Any) -> Any:
        results = fake_results(signature, bind(args, named))
        return tuple(results) if len(results) > 1 else next(iter(results), None)

    mutated = [each for param, each in names.items() if param.is_written]
    op = torch.library.custom_op(name, real, mutates_args=mutated, schema=schema(signature))
    op.register_fake(fake)
    if mutated:
        gradients.refuse_before_writing(name, signature, bind)
    elif signature.returned:
        gradients.refuse_in_backward(op, signature.name)
    return op
