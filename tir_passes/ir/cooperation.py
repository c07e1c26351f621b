"""Cooperative kernels: those whose blocks wait for others, and so must all run at once."""

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.calls import attribute, calls_of
from ascend_lang.tir_passes.ir.mesh import window_positions
from ascend_lang.tir_passes.ir.ops import lowered


def waits_for_all_blocks(body: tirx.Stmt) -> list[ir.Call]:
    """The calls that return only once every block of the launch has arrived."""
    names = lowered.ALL_CORES_BARRIER, lowered.CORE_WAITS
    waits = (call for call in calls_of(body, lowered.API) if attribute(call, "name") in names)
    return [call for call in waits if lowered.PAIR_MODE not in attribute(call, "template")]


def is_cooperative(func: tirx.PrimFunc) -> bool:
    """A kernel on a mesh counts too, as its blocks wait for those of other devices."""
    return window_positions(func) is not None or bool(waits_for_all_blocks(func.body))
