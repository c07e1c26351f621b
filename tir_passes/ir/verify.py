"""Checks that a pass kept the rules of our TIR. A failure is our bug, never the user's."""

from tvm import ir, tirx

from ascend_lang.errors import CompilerBug
from ascend_lang.tir_passes.ir.buffers import FRAGMENT, UB, scope_of
from ascend_lang.tir_passes.ir.ops import lowered
from ascend_lang.tir_passes.ir.regions import BLOCKS, PARALLEL, regions
from ascend_lang.tir_passes.ir.signature import dynamic_sizes
from ascend_lang.tir_passes.ir.traverse import collect, free_variables, statements, variables
from ascend_lang.tir_passes.ir.values import known_int


def verify(func: tirx.PrimFunc, stage: str) -> None:
    """What holds after every pass."""
    top = statements(func.body)
    if len(top) != 1 or not isinstance(top[0], tirx.For) or top[0].kind != BLOCKS:
        raise CompilerBug(f"after {stage}, the body is not one loop over blocks")
    for var in set(free_variables(func.body)) - set(variables([func.params, dynamic_sizes(func)])):
        raise CompilerBug(f"after {stage}, `{var.name}` is used but never defined")
    for loop in collect(func.body, tirx.For):
        if known_int(loop.min) != 0 or loop.step is not None:
            raise CompilerBug(f"after {stage}, the loop over `{loop.loop_var}` is not 0, 1, 2...")
    if any(regions(region.body) for region in regions(func.body)):
        raise CompilerBug(f"after {stage}, one region is inside another")


def verify_lowered(func: tirx.PrimFunc) -> None:
    """What holds after the last pass, and the templates rely on."""
    if any(loop.kind == PARALLEL for loop in collect(func.body, tirx.For)):
        raise CompilerBug("a parallel loop was not lowered")
    if collect(func.body, ir.TensorRegion):
        raise CompilerBug("a tile operation was not lowered")
    for alloc in collect(func.body, tirx.AllocBuffer):
        scope = scope_of(alloc.buffer)
        if scope == FRAGMENT or (scope == UB and lowered.UB_ADDRESS not in alloc.annotations):
            raise CompilerBug(f"`{alloc.buffer.name}` was given no storage")
