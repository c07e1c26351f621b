"""What a kernel on a mesh is given beyond its declared parameters, and views of its peers."""

from collections.abc import Sequence

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.buffers import GM, new_buffer
from ascend_lang.tir_passes.ir.calls import plain
from ascend_lang.tir_passes.ir.signature import size_variable, tensor_parameters
from ascend_lang.tir_passes.ir.traverse import variables
from ascend_lang.tir_passes.ir.values import INDEX

_WINDOWS = "ascend.windows"  # an attribute of every mesh kernel: its windows' positions

FLAG_SLOTS = 128  # for each device's blocks. Emitted text fixes this, whatever cores a part has
FLAG_WORDS = 32  # 256 bytes: a flush writes a whole cache line, so no two flags may share one
FLAG_WORDS_PER_DEVICE = FLAG_SLOTS * FLAG_WORDS
STEPS_PER_LAUNCH = 1 << 32

DEVICE = size_variable("mesh_device", INDEX)
DEVICES = size_variable("mesh_devices", INDEX)
EPOCH = ir.Var("mesh_epoch", "int64")  # rises by STEPS_PER_LAUNCH, so flags are never reset
PEERS = new_buffer("mesh_peers", [DEVICES], "int64", GM)  # bytes from our windows to each device's
FLAGS = new_buffer("mesh_flags", [DEVICES * FLAG_WORDS_PER_DEVICE], "int64", GM)  # one per sender
MESH_PARAMETERS = (FLAGS, PEERS, DEVICE, DEVICES, EPOCH)


def on_a_mesh(func: tirx.PrimFunc, windows: Sequence[int]) -> tirx.PrimFunc:
    """`func` with the mesh's parameters after its own, if it needs a mesh."""
    layouts = [list(param.shape) for param in tensor_parameters(func)]
    if not windows and set(MESH_PARAMETERS).isdisjoint(variables([func.body, layouts])):
        return func
    extended = tirx.PrimFunc([*func.params, *MESH_PARAMETERS], func.body, span=func.span)
    return extended.with_attr(_WINDOWS, list(windows))


def window_positions(func: tirx.PrimFunc) -> tuple[int, ...] | None:
    """None for a kernel that needs no mesh."""
    return plain(func.attrs[_WINDOWS]) if _WINDOWS in func.attrs else None


def declared_parameters(func: tirx.PrimFunc) -> tuple[ir.Var, ...]:
    return tuple(param for param in func.params if param not in set(MESH_PARAMETERS))
