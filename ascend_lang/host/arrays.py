"""Where an array's elements lie, and torch tensors as numpy arrays. torch is never imported."""

import math
import sys
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ascend_lang.hardware.dtypes import ALL_TYPES, E2M1X2, S4X2, ElementType

Array = np.ndarray[Any, np.dtype[Any]]

_OVERLAP_WORK = 1 << 20  # numpy's exact test can take exponential time


class Strided(Protocol):
    """A numpy array, or the layout of an NPU tensor. Strides are in bytes."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def itemsize(self) -> int: ...
    @property
    def __array_interface__(self) -> dict[str, Any]: ...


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
    if not value.is_cpu or value.layout != sys.modules["torch"].strided:
        given = f"{value.layout} on {value.device}"
        raise TypeError(f"`{name}` must be a dense CPU tensor, got {given}")
    dtype = numpy_dtype(value, name)
    # torch cannot hand over bfloat16 or fp8, so go through integers of the same size.
    return torch_bits(value.resolve_neg()).numpy().view(dtype)


def numpy_dtype(tensor: Any, name: str) -> np.dtype[Any]:
    """The type of the torch tensor that is the argument for the parameter `name`."""
    dtype = str(tensor.dtype).removeprefix("torch.").removesuffix("_x2")  # for pairs of fp4
    if dtype not in ALL_TYPES or dtype == S4X2.name:  # torch's own int4 has no defined layout
        raise TypeError(f"`{name}` is a {dtype} tensor, and the chip has no such type")
    return ALL_TYPES[dtype].numpy


def torch_dtype(element: ElementType) -> Any:
    """torch has no packed int4 and no hifloat8, so those are plain bytes."""
    name = "float4_e2m1fn_x2" if element is E2M1X2 else element.numpy.name
    return getattr(sys.modules["torch"], name)


def torch_bits(tensor: Any) -> Any:
    """A view of a torch tensor as integers of the same size, which autograd does not follow."""
    return tensor.detach().view(getattr(sys.modules["torch"], f"int{8 * tensor.element_size()}"))


def as_torch(array: Array, element: ElementType | None = None) -> Any:
    """`element` tells pairs of fp4, which numpy holds as plain bytes."""
    bits = sys.modules["torch"].from_numpy(array.view(f"i{array.itemsize}"))
    return bits.view(torch_dtype(element or ALL_TYPES[array.dtype.name]))


def refusal_to_write(value: Any, array: Strided) -> str | None:
    """Why an argument may not be written in place. `array` has its layout."""
    if isinstance(array, np.ndarray) and not array.flags.writeable:
        return "that array is read-only"
    if overlaps_itself(array):
        return "its elements share memory; pass a copy"
    if is_torch(value) and value.is_neg():
        return "that tensor is a negated view; pass the result of `resolve_neg()`"
    if is_torch(value) and value.requires_grad and sys.modules["torch"].is_grad_enabled():
        return (
            "that tensor requires grad, and autograd cannot follow a kernel's in-place write; "
            "call the kernel under `torch.no_grad()`, or in a `torch.autograd.Function`"
        )
    return None


def overlap(a: Strided, b: Strided) -> bool:
    """Whether two arrays have a byte in common. If that is too hard to tell, they do."""
    return np.may_share_memory(a, b, _OVERLAP_WORK)  # type: ignore[arg-type]


def is_same_view(a: Strided, b: Strided) -> bool:
    same_layout = (a.shape, a.strides, a.itemsize) == (b.shape, b.strides, b.itemsize)
    return same_layout and a.__array_interface__["data"][0] == b.__array_interface__["data"][0]


def overlaps_itself(array: Strided) -> bool:
    """Whether two of its elements share memory, as in an expanded torch tensor."""
    return strides_overlap(array.shape, array.strides, array.itemsize)


def strides_overlap(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> bool:
    """Whether two elements of this layout may have a byte in common."""
    span = itemsize
    for stride, extent in sorted(zip(map(abs, strides), shape, strict=True)):
        if extent > 1 and stride < span:
            return 0 not in shape
        span += stride * (extent - 1)
    return False


def packed_strides(shape: Sequence[int]) -> list[int]:
    """The strides of a row-major array without gaps, in elements."""
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def has_strides(array: Strided, strides: Sequence[int]) -> bool:
    """Whether these strides, in bytes, lead to the array's elements."""
    axes = zip(array.shape, array.strides, strides, strict=True)
    return 0 in array.shape or all(extent == 1 or a == b for extent, a, b in axes)


def bytes_from(array: Array, count: int) -> Array:
    """A view of `count` bytes of memory, which starts at the array's first element."""
    first = np.atleast_1d(array)[(slice(1),) * array.ndim].reshape(-1)
    return as_strided(first.view(np.uint8), (count,), (1,))
