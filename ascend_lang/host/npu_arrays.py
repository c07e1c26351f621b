"""Where an NPU tensor's elements lie, so that a call checks it as it checks a numpy array."""

import sys
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ascend_lang.host.arrays import is_torch, numpy_dtype, packed_strides


def is_npu(value: Any) -> bool:
    return getattr(value, "is_npu", False) is True  # torch_npu gives every tensor this property


@dataclass(frozen=True)
class NpuArray:
    """Two are equal if they are one view of the same bytes, whatever their types."""

    address: int  # on the device: the host must never read it
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    itemsize: int
    dtype: np.dtype[Any] = field(compare=False)

    @classmethod
    def packed(cls, shape: tuple[int, ...], dtype: np.dtype[Any]) -> "NpuArray":
        """The layout of a result that is still to be allocated."""
        strides = tuple(stride * dtype.itemsize for stride in packed_strides(shape))
        return cls(0, shape, strides, dtype.itemsize, dtype)

    def view(self, dtype: np.dtype[Any]) -> "NpuArray":
        """As another type of the same size."""
        return replace(self, dtype=dtype)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        """For numpy's test of overlap, which looks only at addresses."""
        layout = {"shape": self.shape, "strides": self.strides, "typestr": f"<i{self.itemsize}"}
        return {"version": 3, "data": (self.address or 1, True), **layout}


def as_npu_array(value: Any, name: str) -> NpuArray:
    """The argument for the parameter `name`, with at least one axis."""
    if not is_torch(value):
        raise TypeError(f"`{name}` must be an NPU tensor, got {type(value).__name__}")
    torch = sys.modules["torch"]
    if value.layout != torch.strided or value.is_nested:
        raise TypeError(f"`{name}` must be a dense NPU tensor, got a sparse or nested one")
    if value.numel() and not value.data_ptr():
        given = type(value).__name__
        raise TypeError(
            f"`{name}` must have memory of its own on the NPU, and this {given} has none"
        )
    dtype = numpy_dtype(value, name)
    strides = tuple(stride * dtype.itemsize for stride in value.stride() or (1,))
    return NpuArray(value.data_ptr(), tuple(value.shape or (1,)), strides, dtype.itemsize, dtype)
