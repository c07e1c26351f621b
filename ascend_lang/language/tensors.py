"""Data that is no parameter: tensors at run-time addresses, and tables in the kernel's text."""

from typing import Any

import numpy as np
from tvm import ir, tirx

from ascend_lang.hardware.dtypes import E8M0, F32, S32, S64, U64
from ascend_lang.hardware.small_types import encode
from ascend_lang.hardware.target import KIB, Memory, Target
from ascend_lang.host.arrays import as_numpy, is_torch
from ascend_lang.language.base import arithmetic, indices
from ascend_lang.language.base.builder import Builder, current, mistake
from ascend_lang.language.base.literals import cast_number
from ascend_lang.language.base.tile import UNNAMED, Tile
from ascend_lang.language.base.value import DType, Value, describe, known_number, scalar_dtype
from ascend_lang.tir_passes.analysis.accesses import accesses
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.ir import buffers
from ascend_lang.tir_passes.ir.ops.tile import Copy
from ascend_lang.tir_passes.ir.regions import SIMD
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import sequence, variables

__all__ = ["constant", "make_tensor"]


def make_tensor(ptr: Any, shape: Any, dtype: Any = "float32", strides: Any = None) -> Tile:
    """The tensor in GM that starts at `ptr`: a `T.ptr` parameter, or an element of one.

    Its shape and strides may be any run-time values.
    """
    builder, element = current(), scalar_dtype(dtype)
    is_address = isinstance(ptr, Value) and ptr.dtype.element in (S64, U64)
    if not (is_address and builder.address_parameters):
        message = f"T.make_tensor needs an address from a T.ptr parameter, not {describe(ptr)}"
        hint = "declare `p: T.ptr`, or a table of them as `T.Tensor(shape, T.ptr)`"
        raise mistake("type-mismatch", message, help=hint)
    if builder.region == SIMD or builder.inside("parallel") or builder.guards:
        message = (
            "T.make_tensor cannot be in a T.SimdVF, a T.Parallel or an operand that may be skipped"
        )
        raise mistake("misplaced", message, help="make the tensor before it, or choose the address")
    extents = indices.as_shape(shape, least=0)
    steps = () if strides is None else indices.as_strides(strides, len(extents))
    layout = indices.stored_extents(extents, element), indices.stored_strides(steps, element)
    sizes, steps_ = ([_fixed(each, "size") for each in part] for part in layout)
    tensor = buffers.new_buffer(UNNAMED, sizes, str(element), buffers.GM, builder.span, steps_)
    address = _fixed(arithmetic.cast(ptr.expr, S64), "address")
    builder.gap.append(buffers.declare_at(tensor, address, builder.span))
    return Tile.of(tensor, builder.blocks[-1], buffers.ADDRESSED)


def _fixed(value: ir.Expr, name: str) -> ir.Expr:
    """A name for a value that a tensor keeps, whatever is stored later."""
    is_plain = isinstance(value, ir.Var | tirx.IntImm)
    return value if is_plain else current().gap.bind(name, value, current().span)


def constant(array: Any, dtype: Any = None) -> Tile:
    """A read-only tile in the UB, from an array or nested lists that are known while parsing.

    Without `dtype`, it has the array's type, or int32 and float32 for Python's numbers and float64.
    """
    builder, values = current(), _table(array, dtype)
    if (key := (values.dtype, values.shape, values.tobytes())) not in builder.constants:
        name, span = str(DType(values.dtype)), builder.span
        tile = buffers.new_buffer(UNNAMED, values.shape, name, buffers.UB, span)
        table = buffers.new_buffer("table", values.shape, name, buffers.GM, span)
        declared = buffers.declare_table(table, values.tobytes(), span)
        load = Copy(buffers.whole(table), buffers.whole(tile), span=span).stmt()
        builder.constants[key] = tile, sequence([declared, tirx.AllocBuffer(tile, span=span), load])
    return Tile.of(builder.constants[key][0], builder.blocks[0])


def _table(array: Any, dtype: Any) -> np.ndarray[Any, Any]:
    given = np.atleast_1d(as_numpy(array, "array") if is_torch(array) else _as_array(array))
    if not given.size:
        raise mistake("bad-argument", f"T.constant needs at least one value, not {given.shape}")
    if dtype is None:
        is_small = given.dtype.kind == "i" and (given.astype(np.int32) == given).all()
        dtype = S32 if is_small and not hasattr(array, "dtype") else given.dtype.name
    element = scalar_dtype(F32 if dtype == "float64" else dtype).element
    if given.size * element.bytes > Target().memories[Memory.UB].usable_bytes():
        message = f"a T.constant of {given.size * element.bytes / KIB:g} KiB is larger than the UB"
        raise mistake("ub-overflow", message, help="pass it as a tensor, and load a part at a time")
    if element.is_small and element is not E8M0:
        raise mistake("bad-dtype", f"a T.constant cannot be {element}", help="use a wider type")
    if given.dtype.name == element.numpy.name:
        return given.astype(element.numpy)
    if element is E8M0:
        return encode(given, element)
    converted = [cast_number(number, element).value for number in given.ravel().tolist()]
    return np.array(converted, element.numpy).reshape(given.shape)


def _as_array(array: Any) -> np.ndarray[Any, Any]:
    def number(item: Any) -> Any:
        if isinstance(item, list | tuple | range):
            return list(map(number, item))
        if isinstance(item, Value) and item.known is None:
            raise item.not_constant(f"T.constant is given `{item}`, which is a run-time value")
        return item if isinstance(item, np.ndarray | np.generic) else known_number(item)

    values = np.asarray(number(array))
    if values.dtype.kind in "OSUcmM":
        raise mistake(
            "bad-dtype", f"T.constant needs real numbers of 64 bits at most, not {values.dtype}"
        )
    return values


def with_constants(body: tirx.Stmt, builder: Builder) -> tirx.Stmt:
    """A kernel's body, after the loads of the constants that it uses. It must not write them."""
    if not builder.constants:
        return body
    loads, used = dict(builder.constants.values()), set(variables(body))
    for access in accesses(body, Context(buffers.view_bases(body))):
        if access.writes and access.base in loads:
            message = f"`{access.base.name}` is a T.constant, which cannot be written"
            raise error_at(
                access.stmt, "misplaced", message, help="copy it to a T.alloc_shared tile"
            )
    return sequence([*(load for tile, load in loads.items() if tile in used), body])
