"""How Ascend C spells each memory."""

from typing import NamedTuple

from tvm import ir

from ascend_lang.hardware.target import Memory
from ascend_lang.tir_passes.ir.buffers import memory_of
from ascend_lang.tir_passes.ir.values import element_type


class MemorySyntax(NamedTuple):
    qualifier: str  # of a pointer into it
    tensor_class: str  # through which the entry point reaches a buffer
    position: str | None  # where a kernel places such a tensor; None if the caller allocates it


MEMORY_SYNTAX = {
    Memory.GM: MemorySyntax("__gm__", "GlobalTensor", None),
    Memory.UB: MemorySyntax("__ubuf__", "LocalTensor", "TPosition::VECCALC"),
    Memory.L1: MemorySyntax("__cbuf__", "LocalTensor", "TPosition::A1"),
    Memory.L0A: MemorySyntax("__ca__", "LocalTensor", "TPosition::A2"),
    Memory.L0B: MemorySyntax("__cb__", "LocalTensor", "TPosition::B2"),
    Memory.L0C: MemorySyntax("__cc__", "LocalTensor", "TPosition::CO1"),
    Memory.BT: MemorySyntax("", "LocalTensor", "TPosition::C2"),
}


def position_of(buffer: ir.Var) -> str | None:
    """None unless the buffer is in an on-chip memory."""
    memory = memory_of(buffer)
    return MEMORY_SYNTAX[memory].position if memory else None


def pointer_type(buffer: ir.Var, c_type: str = "") -> str:
    memory, pointer = memory_of(buffer), f"{c_type or element_type(buffer).c_name}*"
    return f"{MEMORY_SYNTAX[memory].qualifier} {pointer}" if memory else pointer


def tensor_type(buffer: ir.Var) -> str:
    memory = memory_of(buffer)
    assert memory is not None, "a buffer in registers is no tensor"
    return f"{MEMORY_SYNTAX[memory].tensor_class}<{element_type(buffer).c_name}>"
