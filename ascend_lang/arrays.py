"""torch tensors as numpy arrays that share their memory, and back. torch is never imported."""

import sys
from typing import Any

import numpy as np

from ascend_lang.hardware.dtypes import ALL_TYPES

Array = np.ndarray[Any, np.dtype[Any]]


def is_torch(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def as_numpy(value: Any, name: str) -> Array:
    """The argument for the parameter `name` as an array. Writing to it changes `value`."""
    if isinstance(value, np.ndarray) and not np.ma.is_masked(value):
        return np.asarray(value)
    if not is_torch(value):
        given = type(value).__name__
        raise TypeError(f"`{name}` must be a numpy array or a CPU torch tensor, got {given}")
    torch, dtype = sys.modules["torch"], str(value.dtype).removeprefix("torch.")
    if not value.is_cpu or value.layout != torch.strided:
        raise TypeError(
            f"`{name}` must be a dense CPU tensor, got {value.layout} on {value.device}"
        )
    dtype = dtype.removesuffix("_x2")  # torch's name for pairs of fp4
    if dtype not in ALL_TYPES:
        raise TypeError(f"`{name}` is a {dtype} tensor, and the chip has no such type")
    # torch cannot hand over bfloat16 or fp8, so go through integers of the same size.
    bits = value.detach().resolve_neg().view(getattr(torch, f"int{8 * value.element_size()}"))
    return bits.numpy().view(ALL_TYPES[dtype].numpy)


def as_torch(array: Array) -> Any:
    torch = sys.modules["torch"]
    bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name))
