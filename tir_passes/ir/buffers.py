"""Buffers: where they live, how their elements are addressed, and views of them."""

import math
from collections.abc import Callable, Container, Sequence
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.target import KIB, Memory, Target
from ascend_lang.tir_passes.ir.calls import Effect, attribute, call, define_op, op_name
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.traverse import collect, rewrite
from ascend_lang.tir_passes.ir.values import as_index, element_type, known_int, tir_type, widened

GM = "global"
UB = "shared"
FRAGMENT = "local.fragment"  # spread over the threads of a SIMT region
LOCAL = "local"  # private to a thread, or an array of registers
VARIABLE = "local.var"  # one mutable value, of shape (1,)

_CUBE_MEMORIES = (Memory.L1, Memory.L0A, Memory.L0B, Memory.L0C, Memory.BT)
SCOPES = {memory: f"shared.{memory.lower()}" for memory in _CUBE_MEMORIES}  # of a cube core

_MEMORIES = {GM: Memory.GM, UB: Memory.UB} | {scope: each for each, scope in SCOPES.items()}

_MOVED = define_op("moved", Effect.PURE)  # (buffer, bytes): the address that far from its start
_AT = define_op("at", Effect.PURE)  # (address)
_TABLE = define_op("table", Effect.PURE)  # the address of the bytes in its attribute


def new_buffer(
    name: str,
    shape: Sequence[int | ir.Expr],
    dtype: str,
    scope: str,
    span: ir.Span | None = None,
    strides: Sequence[int | ir.Expr] = (),
) -> ir.Var:
    extents, steps = [as_index(n) for n in shape], [as_index(n) for n in strides]
    dtype = tir_type(dtype)
    return tirx.decl_buffer(extents, dtype, name, None, steps, scope=scope, span=span, layout=None)


# The base of every tensor that is made from an address. So the passes take any two of them to start
# at one place, which is also safe if they are apart.
ADDRESSED = new_buffer("addressed", [as_index(1 << 56)], "uint8", GM)


@memoised
def scope_of(buffer: ir.Var) -> str:
    return str(buffer.ty.storage_scope)


def memory_of(buffer: ir.Var) -> Memory | None:
    """The memory that holds a buffer, or None for one that is kept in registers."""
    return _MEMORIES.get(scope_of(buffer))


def is_memory(var: ir.Var) -> bool:
    """Whether it is a buffer in a memory, and not a scalar or something kept in registers."""
    return bool(tirx.is_buffer_var(var)) and memory_of(var) is not None


def is_on_chip(buffer: ir.Var) -> bool:
    """Whether it is in a core's own memory, where the compiler gives it its address."""
    return memory_of(buffer) not in (None, Memory.GM)


def is_cube_tile(var: ir.Var) -> bool:
    return bool(tirx.is_buffer_var(var)) and memory_of(var) in SCOPES


def is_fragment(var: ir.Var) -> bool:
    return bool(tirx.is_buffer_var(var)) and scope_of(var) == FRAGMENT


@memoised
def static_shape(buffer: ir.Var) -> tuple[int, ...]:
    """The shape of any buffer but a GM tensor, whose sizes may be dynamic."""
    return tuple(int(extent) for extent in buffer.shape)


def strides_of(buffer: ir.Var) -> list[ir.Expr]:
    """Elements between neighbours along each axis. A buffer without strides is packed."""
    if buffer.strides:
        return list(buffer.strides)
    strides = [as_index(1)]
    for extent in reversed(list(buffer.shape)[1:]):
        strides.insert(0, strides[0] * extent)
    return strides


def flat_offset(buffer: ir.Var, indices: Sequence[ir.Expr]) -> ir.Expr:
    """Elements from the start of `buffer` to `buffer[indices]`."""
    terms = (index * stride for index, stride in zip(indices, strides_of(buffer), strict=True))
    return sum(terms, as_index(0))


def unflattened(number: Any, extents: Sequence[Any]) -> list[Any]:
    """The indices of an element, given its number in row-major order."""
    digits: list[Any] = []
    for extent in reversed(extents[1:]):
        digits.insert(0, number % extent)
        number = number // extent
    return [number, *digits]


def element_offset(buffer: ir.Var, indices: Sequence[ir.Expr]) -> ir.Expr:
    """Like `flat_offset`, but in 64 bits for a tensor that may hold 2**31 elements or more."""
    if (len(indices) == 1 and not buffer.strides) or is_small(buffer, 1):
        return flat_offset(buffer, indices)
    if buffer.strides:
        terms = zip(indices, buffer.strides, strict=True)
        return sum(widened(index) * stride for index, stride in terms)
    offset = widened(indices[0])
    for index, extent in zip(list(indices)[1:], list(buffer.shape)[1:], strict=True):
        offset = offset * extent + index
    return offset


def is_small(buffer: ir.Var, unit: int) -> bool:
    """Whether every offset into `buffer` is sure to fit an int32, if an element counts `unit`."""
    if any(known_int(size) is None for size in (*buffer.shape, *buffer.strides)):
        return False
    shape = static_shape(buffer)
    spans = [size * int(stride) for size, stride in zip(shape, buffer.strides, strict=False)]
    return (sum(spans) if spans else math.prod(shape)) * unit < 1 << 31


def storage_elements(buffer: ir.Var) -> int:
    """How many elements a buffer of static shape spans, with the padding of its rows."""
    shape = static_shape(buffer)
    if not buffer.strides:
        return math.prod(shape)
    return max(extent * int(stride) for extent, stride in zip(shape, buffer.strides, strict=True))


def storage_bytes(buffer: ir.Var) -> int:
    return storage_elements(buffer) * element_type(buffer).bytes * int(buffer.dtype.lanes)


def placed_bytes(buffer: ir.Var, target: Target) -> int:
    """The room that one version of an on-chip buffer takes."""
    memory, size = _MEMORIES[scope_of(buffer)], storage_bytes(buffer)
    if memory in (Memory.L0A, Memory.L0B):  # block-scaled fp8 must start on two fractals
        size += -size % KIB
    return target.memories[memory].aligned(size)


def assign(variable: ir.Var, value: ir.Expr, span: ir.Span | None) -> tirx.Stmt:
    return tirx.BufferStore(variable, value, [as_index(0)], span)


def loads_and_stores(node: Any) -> list[tuple[ir.Var, ir.TensorLoad | tirx.BufferStore]]:
    """Each load and store of an element under `node`, after the buffer that it touches."""
    found = collect(node, (ir.TensorLoad, tirx.BufferStore))
    return [(n.source if isinstance(n, ir.TensorLoad) else n.buffer, n) for n in found]


def relocated(
    node: Any, buffers: Container[ir.Var], place: Callable[[ir.Var, Any], ir.TensorLoad]
) -> Any:
    """`node`, with each element of these buffers read and written at `place(buffer, access)`."""

    def on_load(load: ir.TensorLoad) -> ir.Expr:
        return place(load.source, load) if load.source in buffers else load

    def on_store(store: tirx.BufferStore) -> tirx.Stmt:
        if store.buffer not in buffers:
            return store
        new = place(store.buffer, store)
        return tirx.BufferStore(new.source, store.value, new.indices, store.span)

    return rewrite(node, (ir.TensorLoad, on_load), (tirx.BufferStore, on_store))


def region_of(buffer: ir.Var, starts: Sequence[Any], extents: Sequence[Any]) -> ir.TensorRegion:
    spans = zip(map(as_index, starts), map(as_index, extents), strict=True)
    return tirx.BufferRegion(buffer, [ir.Range.from_min_extent(*span) for span in spans])


def whole(buffer: ir.Var) -> ir.TensorRegion:
    return region_of(buffer, [0] * len(buffer.shape), buffer.shape)


def declare_view(
    view: ir.Var, base: ir.Var, span: ir.Span | None = None, distance: ir.Expr | None = None
) -> tirx.Stmt:
    """Declare that `view` names the bytes of `base`, from its start. Both must stay packed.

    With a `distance`, it starts that many bytes away, where another device has its own `base`.
    """
    data = base.data if distance is None else call(_MOVED, base.data.ty, [base, distance])
    return tirx.DeclBuffer(view, data=data, span=span)


def declare_at(tensor: ir.Var, address: ir.Expr, span: ir.Span | None) -> tirx.Stmt:
    """Declare a tensor that starts at an address in GM, which is an int64."""
    return tirx.DeclBuffer(tensor, data=call(_AT, tensor.data.ty, [address]), span=span)


def declare_table(tensor: ir.Var, data: bytes, span: ir.Span | None) -> tirx.Stmt:
    """Declare a tensor in GM whose bytes are part of the kernel's text."""
    address = call(_TABLE, tensor.data.ty, [], None, data=data.hex())
    return tirx.DeclBuffer(tensor, data=address, span=span)


def view_address(declaration: tirx.DeclBuffer) -> ir.Expr | None:
    return declaration.data.args[0] if op_name(declaration.data) == _AT else None


def table_bytes(declaration: tirx.DeclBuffer) -> bytes | None:
    is_table = op_name(declaration.data) == _TABLE
    return bytes.fromhex(attribute(declaration.data, "data")) if is_table else None


def view_distance(declaration: tirx.DeclBuffer) -> ir.Expr | None:
    return declaration.data.args[1] if op_name(declaration.data) == _MOVED else None


def view_base(declaration: tirx.DeclBuffer) -> ir.Var:
    """The buffer behind a view. It is never a view itself."""
    return ADDRESSED if op_name(declaration.data) in (_AT, _TABLE) else declaration.data.args[0]


def view_bases(node: Any) -> dict[ir.Var, ir.Var]:
    """Each view under `node`, with its base. Accesses through the two may overlap."""
    return {decl.buffer: view_base(decl) for decl in collect(node, tirx.DeclBuffer)}
