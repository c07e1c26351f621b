"""The annotations of a kernel's parameters, and sizes that are known only at launch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tvm import ir

from ascend_lang.hardware.dtypes import E8M0
from ascend_lang.language.base import indices
from ascend_lang.language.base.arithmetic import index_type
from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.indices import Index
from ascend_lang.language.base.tile import Tile
from ascend_lang.language.base.value import DType, Value, cast, describe, scalar_dtype
from ascend_lang.language.memory import view_of_start
from ascend_lang.tir_passes.ir.buffers import GM, new_buffer
from ascend_lang.tir_passes.ir.signature import size_variable

__all__ = ["StridedTensor", "Tensor", "dynamic", "ptr"]

ptr = DType("int64")  # only its identity tells it from T.int64
"""The type of an address in GM, which `T.make_tensor` turns into a tensor."""


@dataclass(frozen=True, eq=False)
class TensorType:
    shape: tuple[Index, ...]
    dtype: DType
    strides: tuple[Index, ...] = ()
    holds_addresses: bool = False


class Tensor:
    """A row-major tensor in GM: `T.Tensor(shape, dtype)` or `T.Tensor[shape, dtype]`.

    With `data`, it is a view of the start of that buffer.
    """

    def __new__(
        cls, shape: Any, dtype: Any = "float32", data: Any = None, scope: Any = None
    ) -> Any:
        if data is not None:
            return view_of_start(data, shape, dtype, None)
        return TensorType(indices.as_shape(shape, least=0), scalar_dtype(dtype), (), dtype is ptr)

    def __class_getitem__(cls, key: Any) -> Any:
        has_dtype = isinstance(key, tuple) and len(key) == 2 and not isinstance(key[1], Index)
        if has_dtype or (isinstance(key, tuple) and key and isinstance(key[0], tuple | list)):
            return cls(*key)
        return cls(key)


class StridedTensor:
    """A tensor in GM with its own strides, in elements."""

    def __new__(
        cls,
        shape: Any,
        strides: Any,
        dtype: Any = "float32",
        scope: Any = None,
        *,
        data: Any = None,
    ) -> Any:
        if data is not None:
            return view_of_start(data, shape, dtype, strides)
        extents = indices.as_shape(shape, least=0)
        steps = indices.as_strides(strides, len(extents))
        return TensorType(extents, scalar_dtype(dtype), steps, dtype is ptr)

    def __class_getitem__(cls, key: tuple[Any, ...]) -> Any:
        return cls(*key)


def dynamic(name: str, dtype: Any = "int32") -> Any:
    """A size that each launch takes from its tensors. Several names give a tuple."""

    def size(each: str) -> Value:
        stored = index_type(scalar_dtype(dtype).element)
        return cast(Value(size_variable(each, stored.name)), dtype)

    return named_sizes(name, dtype, size)


def named_sizes(name: Any, dtype: Any, size: Callable[[str], Index]) -> Any:
    """`size` of a name, or a tuple of sizes for several names such as "rows, cols"."""
    if not isinstance(name, str) or not (names := name.replace(",", " ").split()):
        raise mistake("bad-argument", f"a size needs a name, not {name!r}")
    if not scalar_dtype(dtype).element.is_integer:
        raise mistake("bad-dtype", f"a size is an integer, not {dtype}")
    return size(names[0]) if len(names) == 1 else tuple(map(size, names))


def declare(name: str, annotation: Any) -> tuple[ir.Var, Tile | Value]:
    """A parameter, and what its name means in the kernel."""
    span, with_addresses = current().span, current().address_parameters
    if isinstance(annotation, TensorType):
        shape = indices.stored_extents(annotation.shape, annotation.dtype)
        strides = indices.stored_strides(annotation.strides, annotation.dtype)
        tensor = new_buffer(name, shape, str(annotation.dtype), GM, span, strides)
        with_addresses += [tensor] * annotation.holds_addresses
        return tensor, Tile.of(tensor)
    if isinstance(annotation, DType) or any(annotation is kind for kind in (int, float, bool)):
        if (element := scalar_dtype(annotation).element).is_small and element is not E8M0:
            raise mistake("bad-dtype", f"no scalar can be a {element}", help="pass a wider type")
        scalar = ir.Var(name, str(scalar_dtype(annotation)), span)
        with_addresses += [scalar] * (annotation is ptr)
        return scalar, Value(scalar)
    problem = "no annotation" if annotation is None else f"the annotation {describe(annotation)}"
    hint = "annotate it with T.Tensor(shape, dtype), or a scalar type such as T.float32"
    raise mistake("bad-argument", f"the parameter `{name}` has {problem}", help=hint)
