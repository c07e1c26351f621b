"""Refuses the uses of windows that no signal could make safe."""

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.atomics import find_atomic_stores
from ascend_lang.tir_passes.ir.buffers import view_base, view_distance
from ascend_lang.tir_passes.ir.mesh import FLAGS, window_positions
from ascend_lang.tir_passes.ir.ops.tile import Copy, tile_op
from ascend_lang.tir_passes.ir.regions import regions
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import collect, variables
from ascend_lang.tir_passes.options import Options


def check_windows(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Only DMA may touch a window, since all else is cached. A peer's may only be written."""
    positions = window_positions(func)
    if positions is None:
        return func
    windows, remote = {func.params[at] for at in positions}, set[ir.Var]()
    for view in collect(func.body, tirx.DeclBuffer):
        base, is_remote = view_base(view), view_distance(view) is not None
        if base in remote:
            message = f"`{base.name}` is on another device, and has no views"
            raise error_at(view, "unsupported", message, help="take the view first, then T.remote")
        if base in windows:
            windows.add(view.buffer)
            remote.update([view.buffer] * is_remote)
        elif is_remote and not base.same_as(FLAGS):
            message = f"`{base.name}` is not a window, so other devices cannot reach it"
            raise error_at(view, "bad-argument", message, help="declare it as a T.Window")
    _require_dma(func, windows)
    _require_plain_stores(func, remote)
    return func


def _require_dma(func: tirx.PrimFunc, windows: set[ir.Var]) -> None:
    touched = [(load, load.source) for load in collect(func.body, ir.TensorLoad)]
    touched += [(store, store.buffer) for store in collect(func.body, tirx.BufferStore)]
    touched += [(region, var) for region in regions(func.body) for var in variables(region)]
    for node, buffer in touched:
        if buffer in windows:
            message = f"`{buffer.name}` is a window, which only a T.copy outside regions may use"
            hint = "copy it to or from a T.alloc_shared tile, and work on that"
            raise error_at(node, "misplaced", message, help=hint)


def _require_plain_stores(func: tirx.PrimFunc, remote: set[ir.Var]) -> None:
    atomic = find_atomic_stores(func).operations
    for stmt in collect(func.body, tirx.Evaluate):
        if not isinstance(copy := tile_op(stmt), Copy):
            continue
        if copy.src.source in remote:
            message = "a device can write to another's window, but cannot read it"
            hint = "let that device copy its data here, and wait for its signal"
            raise error_at(stmt, "unsupported", message, help=hint)
        if copy.dst.source in remote and stmt in atomic:
            hint = "give each sender its own part of the window, and combine them there"
            raise error_at(stmt, "unsupported", "a copy to another device is not atomic", help=hint)
