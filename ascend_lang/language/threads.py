"""What one thread of a `T.SimtVF` can do: know its index, wait, reduce over its warp, update."""

import math
from typing import Any

from tvm import tirx

from ascend_lang.hardware.dtypes import BF16, F16, F32, S32, S64, U32, U64
from ascend_lang.hardware.target import Memory
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import current, mistake, require_region
from ascend_lang.language.base.matching import grown_from_corner, matched
from ascend_lang.language.base.tile import Tile
from ascend_lang.language.base.value import Value, expression, operand, whole_number
from ascend_lang.language.copy_op import emit_tile_op
from ascend_lang.language.memory import allocate
from ascend_lang.language.picked_rows import copy_operand
from ascend_lang.language.sync import atomic_store
from ascend_lang.tir_passes.ir.buffers import VARIABLE
from ascend_lang.tir_passes.ir.calls import call, call_stmt
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.ops.tile import BIT_REDUCTIONS, Copy, Fill
from ascend_lang.tir_passes.ir.regions import SIMT
from ascend_lang.tir_passes.ir.values import element_type

__all__ = [
    "atomic_add", "atomic_max", "atomic_min", "get_thread_binding", "sync_threads",
    "thread_binding", "warp_reduce_bitand", "warp_reduce_bitor", "warp_reduce_bitxor",
    "warp_reduce_max", "warp_reduce_min", "warp_reduce_sum",
]  # fmt: skip

_ATOMIC_TYPES = {
    Memory.UB: (S32, U32, F16, BF16, F32),
    Memory.GM: (S32, U32, S64, U64, F16, BF16, F32),
}


def _thread_shape(what: str) -> tuple[int, ...]:
    """The threads of the open region, along each dimension."""
    require_region(SIMT, what)
    region = current().region_block
    assert region is not None
    return region.threads


def require_thread_level(what: str) -> int:
    """For a call in which threads wait for each other. Returns the number of threads."""
    count = math.prod(_thread_shape(what))
    if current().inside("parallel"):
        message = f"{what} cannot be inside T.Parallel, where threads run different iterations"
        raise mistake("misplaced", message, help="move it after the loop")
    return count


def get_thread_binding(dim: int = 0) -> Value:
    """The thread's index along one dimension of its block."""
    shape, axis = (*_thread_shape("T.get_thread_binding"), 1, 1), whole_number(dim, "`dim`")
    if axis not in range(3):
        raise mistake("bad-argument", f"a block has dimensions 0, 1 and 2, not {axis}")
    index = Value(simt.thread_index()) // math.prod(shape[:axis])
    return index % shape[axis] if math.prod(shape[axis + 1 :]) > 1 else index


def thread_binding(start: int, stop: int | None = None, thread: str = "threadIdx.x") -> Value:
    """TVM's spelling of `T.get_thread_binding`. The range must be that of the threads."""
    names, extent = [f"threadIdx.{axis}" for axis in "xyz"], start if stop is None else stop
    ranges = dict(zip(names, (*_thread_shape("T.thread_binding"), 1, 1), strict=False))
    if ranges.get(thread) != extent or (stop is not None and start != 0):
        raise mistake("bad-argument", f"the threads have the extents {ranges}, each from 0")
    return get_thread_binding(names.index(thread))


def sync_threads() -> None:
    """Wait for every thread of the block."""
    require_thread_level("T.sync_threads")
    current().emit(call_stmt(simt.SYNC_THREADS, [], current().span))


def reducible(value: Any, kind: str, what: str) -> Any:
    """A scalar as the operand of a reduction across threads."""
    expr = expression(value)
    element = element_type(expr)
    if kind in BIT_REDUCTIONS and element.is_float:
        message = f"{what} needs an integer or a bool, not {element}"
        raise mistake("type-mismatch", message, help="T.reinterpret gives a float's bits")
    return arithmetic.cast(expr, S32) if kind == "sum" and element.kind == "bool" else expr


def _warp_reduce(kind: str, value: Any) -> Value:
    name, builder = f"T.warp_reduce_{kind}", current()
    require_region(SIMT, name)
    expr = reducible(value, kind, name)
    reduction = call(simt.WARP_REDUCE, str(expr.ty.dtype), [expr], builder.span, kind=kind)
    return Value(builder.bind(reduction, f"warp_{kind}"))


def warp_reduce_sum(value: Any) -> Value:
    """The sum of `value` over the threads of a warp. Each of them gets it."""
    return _warp_reduce("sum", value)


def warp_reduce_max(value: Any) -> Value:
    """The maximum of `value` over the threads of a warp. Each of them gets it."""
    return _warp_reduce("max", value)


def warp_reduce_min(value: Any) -> Value:
    """The minimum of `value` over the threads of a warp. Each of them gets it."""
    return _warp_reduce("min", value)


def warp_reduce_bitand(value: Any) -> Value:
    """The bitwise and of `value` over the threads of a warp. Each of them gets it."""
    return _warp_reduce("bitand", value)


def warp_reduce_bitor(value: Any) -> Value:
    """The bitwise or of `value` over the threads of a warp. Each of them gets it."""
    return _warp_reduce("bitor", value)


def warp_reduce_bitxor(value: Any) -> Value:
    """The bitwise xor of `value` over the threads of a warp. Each of them gets it."""
    return _warp_reduce("bitxor", value)


def atomic_add(
    dst: Any,
    value: Any,
    memory_order: str | None = None,
    return_prev: bool = False,
    annotations: Any = None,
) -> Any:
    """Add `value` to `dst`, while other cores or threads may be doing the same.

    Outside `T.SimtVF`, `dst` is a slice of a tensor and `value` is a UB tile. A thread may also
    update one element, and get its old value with `return_prev`.
    """
    return _atomic("add", dst, value, memory_order, return_prev)


def atomic_max(
    dst: Any,
    value: Any,
    memory_order: str | None = None,
    return_prev: bool = False,
    annotations: Any = None,
) -> Any:
    """Like `T.atomic_add`, but keeps the larger of `dst` and `value`."""
    return _atomic("max", dst, value, memory_order, return_prev)


def atomic_min(
    dst: Any,
    value: Any,
    memory_order: str | None = None,
    return_prev: bool = False,
    annotations: Any = None,
) -> Any:
    """Like `T.atomic_add`, but keeps the smaller of `dst` and `value`."""
    return _atomic("min", dst, value, memory_order, return_prev)


def _atomic(kind: str, dst: Any, value: Any, order: str | None, return_prev: bool) -> Value | None:
    target = copy_operand(dst, f"the target of T.atomic_{kind}")
    if order not in (None, "relaxed"):
        message = f"the chip's atomics are relaxed, and cannot be {order!r}"
        raise mistake("unsupported", message, help="order the threads with a barrier")
    is_single = not target.shape and not isinstance(value, Tile)
    if return_prev and not (is_single and current().region == SIMT):
        raise mistake("bad-argument", "`return_prev` is for one element, inside T.SimtVF")
    if current().region != SIMT:
        atomic_store(kind, dst, value)
    elif not is_single:
        _update_tile(kind, target, value)
    else:
        return _update(kind, target, value, return_prev)
    return None


def _check_target(kind: str, target: Tile) -> None:
    element, name = target.dtype.element, f"T.atomic_{kind}"
    if target.memory not in _ATOMIC_TYPES:
        message = f"{name} updates a UB buffer or a tensor, but `{target.name}` is in registers"
        raise mistake("misplaced", message, help="use T.alloc_shared")
    if element not in (known := _ATOMIC_TYPES[target.memory]):
        message = f"the chip has no {name} of {element} in {target.memory}"
        raise mistake("type-mismatch", message, help=f"it takes {', '.join(map(str, known))}")


def _update(kind: str, target: Tile, value: Any, return_prev: bool) -> Value | None:
    builder, element = current(), target.dtype.element
    _check_target(kind, target)
    if return_prev and element.is_narrow:
        message = f"the chip's T.atomic_{kind} of {element} returns no usable value"
        raise mistake("unsupported", message)
    indices, term = target.indices(), arithmetic.coerce(operand(value), element)
    update = simt.atomic(kind, target.buffer, indices, term, builder.span)
    if return_prev:
        # The passes take a load from a variable to differ between iterations, as this value does.
        previous = allocate(1, target.dtype, VARIABLE, "previous")
        previous[0].place.store(Value(builder.bind(update, "found")))
        return previous[0]
    builder.emit(tirx.Evaluate(update, builder.span))
    return None


def _update_tile(kind: str, target: Tile, value: Any) -> None:
    _check_target(kind, target)
    span = current().span
    if isinstance(value, Tile):
        source, target = matched(*grown_from_corner(value, target))
        emit_tile_op(Copy(source.region(), target.region(), span=span, atomic=kind), source, target)
    else:
        term = arithmetic.coerce(operand(value), target.dtype.element)
        emit_tile_op(Fill(target.region(), term, span, atomic=kind), target)
