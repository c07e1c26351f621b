"""The annotations of a kernel's parameters, and sizes that are known only at launch."""

from dataclasses import dataclass
from typing import Any

from tvm import ir

from ascend_lang.language.builder import mistake
from ascend_lang.language.dtypes import DType, scalar_dtype
from ascend_lang.language.maths import cast
from ascend_lang.language.tile import Index, index_value
from ascend_lang.language.value import Value
from ascend_lang.tir_passes.ir.values import INDEX


@dataclass(frozen=True, eq=False)
class TensorType:
    shape: tuple[Index, ...]
    dtype: DType
    strides: tuple[Index, ...] = ()


class Tensor:
    """A row-major tensor in GM: `T.Tensor(shape, dtype)` or `T.Tensor[shape, dtype]`."""

    def __new__(cls, shape: Any, dtype: Any = "float32") -> Any:
        return TensorType(as_shape(shape), scalar_dtype(dtype))

    def __class_getitem__(cls, key: Any) -> Any:
        has_dtype = isinstance(key, tuple) and len(key) == 2 and not isinstance(key[1], Index)
        if has_dtype or (isinstance(key, tuple) and key and isinstance(key[0], tuple | list)):
            return cls(*key)
        return cls(key)


class StridedTensor:
    """A tensor in GM with its own strides, in elements."""

    def __new__(cls, shape: Any, strides: Any, dtype: Any = "float32") -> Any:
        extents = as_shape(shape)
        return TensorType(extents, scalar_dtype(dtype), as_strides(strides, len(extents)))

    def __class_getitem__(cls, key: tuple[Any, ...]) -> Any:
        return cls(*key)


def dynamic(name: str, dtype: Any = "int32") -> Any:
    """A size that each launch takes from its tensors. Several names give a tuple."""
    if not isinstance(name, str) or not (names := name.replace(",", " ").split()):
        raise mistake("bad-argument", f"T.dynamic needs a name, not {name!r}")
    if not scalar_dtype(dtype).element.is_integer:
        raise mistake("bad-dtype", f"a size is an integer, not {dtype}")
    sizes = tuple(cast(Value(ir.Var(each, INDEX)), dtype) for each in names)
    return sizes[0] if len(sizes) == 1 else sizes


def as_shape(shape: Any) -> tuple[Index, ...]:
    extents = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    sizes = tuple(index_value(extent, "a size") for extent in extents)
    if not sizes or any(isinstance(size, int) and size < 1 for size in sizes):
        hint = "a single value has shape (1,)" if not sizes else None
        raise mistake("bad-argument", f"a shape needs sizes of at least 1, not {sizes}", help=hint)
    return sizes


def as_strides(strides: Any, rank: int) -> tuple[Index, ...]:
    steps = tuple(index_value(stride, "a stride") for stride in strides)
    if len(steps) != rank or any(isinstance(step, int) and step < 0 for step in steps):
        raise mistake("bad-argument", f"expected {rank} strides of at least 0, not {steps}")
    return steps
