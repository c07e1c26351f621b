"""Tells when PyTorch follows a call, and so must be told of it. torch is never imported."""

import sys
from collections.abc import Collection
from typing import Any

from ascend_lang.host.arrays import is_torch


def is_dynamo_tracing() -> bool:
    """Whether `torch.compile` is reading the caller's code, in place of running it."""
    torch = sys.modules.get("torch")
    return torch is not None and torch.compiler.is_dynamo_compiling()


def is_recording() -> bool:
    """Whether `torch.compile`, a tracer or a transform such as `vmap` is following tensors."""
    if (torch := sys.modules.get("torch")) is None:
        return False
    return bool(
        torch.compiler.is_dynamo_compiling()
        or torch._C._is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
    )


def is_traced(arguments: Collection[Any]) -> bool:
    """Whether a call on these arguments must go into a graph, or they have no data."""
    if is_dynamo_tracing():
        return True
    if not (tensors := list(filter(is_torch, arguments))):
        return False
    plain = sys.modules["torch"].Tensor.__torch_dispatch__
    return is_recording() or any(
        t.is_meta or type(t).__torch_dispatch__ is not plain for t in tensors
    )


def needs_grad(arguments: Collection[Any]) -> bool:
    """Whether autograd is following one of these."""
    is_wanted = any(getattr(each, "requires_grad", False) for each in arguments)
    return is_wanted and sys.modules["torch"].is_grad_enabled()
