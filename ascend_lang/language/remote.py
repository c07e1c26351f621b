"""Memory on other devices: windows, copies into them, and signals."""

from dataclasses import replace
from typing import Any

from tvm import ir

from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.indices import Index, index_expr, small_index
from ascend_lang.language.base.tile import Tile, as_tile
from ascend_lang.language.base.value import Value, named
from ascend_lang.language.debug import device_assert
from ascend_lang.language.parameters import Tensor, TensorType
from ascend_lang.language.sync import require_scalar_side
from ascend_lang.tir_passes.ir import buffers, mesh
from ascend_lang.tir_passes.ir.ops.lowered import (
    SIGNAL_MACRO,
    WAIT_MACRO,
    api_stmt,
    pointer,
    symbol,
)
from ascend_lang.tir_passes.ir.values import INDEX

__all__ = ["Window", "device_count", "device_index", "remote", "signal", "wait"]


class WindowType(TensorType):
    """What the annotation `T.Window(...)` evaluates to."""


class Window(Tensor):
    """A tensor that other devices can copy into. It starts each launch undefined.

    Every device has one of the same shape. `mesh.launch` allocates them.
    """

    def __new__(cls, shape: Any, dtype: Any = "float32") -> Any:
        tensor: Any = Tensor(shape, dtype)
        return WindowType(tensor.shape, tensor.dtype)


def device_index() -> Value:
    """This device's place in the mesh, in row-major order."""
    return Value(mesh.DEVICE)


def device_count() -> Value:
    """How many devices the mesh has. Shapes may use it."""
    return Value(mesh.DEVICES)


def remote(window: Any, device: Any) -> Tile:
    """The same window, or part of one, on `device`. It can only be the target of a T.copy."""
    tile = as_tile(window, "the first operand of T.remote")
    view = _on_device(tile.buffer, tile.base, _device(device, "T.remote"))
    return replace(tile, buffer=view, owner=current().blocks[-1], base=None)


def signal(device: Any, step: Any = 0) -> None:
    """Finish this core's accesses to GM, then tell `device` that this core has reached `step`.

    Within a launch, the steps that a core tells one device must not fall.
    """
    builder, target = current(), _device(device, "T.signal")
    value, core = _flag_value(step), Value(_own_core())
    flag = _flag(_on_device(mesh.FLAGS, None, target), device_index(), core)
    builder.emit(api_stmt(SIGNAL_MACRO, (), [flag, value], builder.span))


def wait(device: Any, step: Any = 0, core: Any = None) -> None:
    """Wait until a core of `device` has signalled `step`, or a later one, to this device.

    By default, it is the core that has this one's index.
    """
    builder, source = current(), _device(device, "T.wait")
    sender = Value(_own_core()) if core is None else _checked(core, "a core", mesh.FLAG_SLOTS)
    if core is not None and not isinstance(sender, int):  # a bad one reads another device's flag
        device_assert((sender >= 0) & (sender < mesh.FLAG_SLOTS), "T.wait names no core")
    value, flag = _flag_value(step), _flag(mesh.FLAGS, source, sender)
    builder.emit(api_stmt(WAIT_MACRO, (), [flag, value], builder.span))


def _own_core() -> ir.Expr:
    return symbol("GetBlockIdx()", "int64").astype(INDEX)


def _device(device: Any, what: str) -> Index:
    current().require_kernel()
    require_scalar_side(what)
    return _checked(device, "a device", None)


def _checked(value: Any, what: str, limit: int | None) -> Index:
    number = small_index(value, what)
    if isinstance(number, Value):
        return named(number, what.split()[-1])
    if number < 0 or (limit is not None and number >= limit):
        allowed = "at least 0" if limit is None else f"0 to {limit - 1}"
        raise mistake("out-of-range", f"{what} must be {allowed}, not {number}")
    return number


def _flag_value(step: Any) -> ir.Expr:
    """What a flag holds at this step of this launch."""
    return mesh.EPOCH + index_expr(_checked(step, "a step", None)).astype("int64")


def _flag(flags: ir.Var, device: Index, core: Index) -> ir.Expr:
    return pointer(flags, index_expr((device * mesh.FLAG_SLOTS + core) * mesh.FLAG_WORDS))


def _on_device(buffer: ir.Var, base: ir.Var | None, device: Index) -> ir.Var:
    """A view of the same buffer on `device`."""
    builder, name = current(), f"peer_{buffer.name.removeprefix('mesh_')}"
    view = buffers.new_buffer(name, list(buffer.shape), str(buffer.dtype), buffers.GM, builder.span)
    distance = builder.bind(Tile.of(mesh.PEERS)[device].expr, "distance")
    origin = buffer if base is None else base
    builder.emit(buffers.declare_view(view, origin, builder.span, distance))
    return view
