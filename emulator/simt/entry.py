"""Runs one launch of a SIMT function."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.machine import BufferPointer
from ascend_lang.emulator.scalars import UndefinedScalar
from ascend_lang.emulator.simt.block import ThreadBlock
from ascend_lang.emulator.simt.flow_graph import translate
from ascend_lang.emulator.simt.host import SimtHost
from ascend_lang.emulator.simt.lanes import Lanes, NotEmulated, Value, dtype_of, tainted
from ascend_lang.emulator.simt.scheduler import WarpScheduler
from ascend_lang.emulator.source import invalid, unsupported
from ascend_lang.hardware.programming_model import MAX_THREADS

DEFAULT_LAUNCH_BOUND = 1024

_translated = functools.lru_cache(maxsize=256)(translate)


def run(
    function: tree.Function, shape: tuple[int, int, int], arguments: Sequence[Any], host: SimtHost
) -> tuple[int, int]:
    """Run one block on each of the host's cores. Returns their barriers, and the steps taken."""
    threads, bound = math.prod(shape), function.max_threads or DEFAULT_LAUNCH_BOUND
    if not 1 <= threads <= bound:
        reason = (
            f"`{function.name}` is started with {threads} threads, but takes 1 to {bound}; "
            f"__launch_bounds__ sets the limit, up to {MAX_THREADS}"
        )
        raise invalid(reason, function.location)
    graph = _translated(function)
    block = ThreadBlock(graph.slots, shape, host, function.location)
    pairs = zip(function.parameters, arguments, strict=True)
    try:
        for slot, (parameter, argument) in enumerate(pairs):
            block.variables[slot] = _in_every_thread(argument, parameter.type)
    except NotEmulated as error:
        raise unsupported(str(error), function.location) from None
    scheduler = WarpScheduler(graph, block)
    scheduler.run()
    return scheduler.barriers, block.steps


@functools.lru_cache(maxsize=256)
def depends_on_core_order(function: tree.Function) -> bool:
    """Whether results may depend on how cores interleave, so that they cannot run as a batch."""
    nodes = list(tree.reachable(*function.body))
    discarded = {node.value for node in nodes if isinstance(node, tree.Evaluate)}
    for node in nodes:
        if isinstance(node, tree.Print):
            return True
        if isinstance(node, tree.Deref) and _in_gm(node.pointer, volatile=True):
            return True
        if isinstance(node, tree.Intrinsic) and node.name.startswith("asc_atomic"):
            commutes = node.name.endswith(("add", "max", "min", "and", "or"))
            exact = dtype_of(node.type).kind in "iu"
            if _in_gm(node.arguments[0]) and not (commutes and exact and node in discarded):
                return True
    return False


def _in_gm(pointer: tree.Expr, volatile: bool = False) -> bool:
    type_ = tree.pointer_type(pointer)
    return type_.space is ctype.Space.GM and type_.volatile >= volatile


def _in_every_thread(argument: Any, type_: ctype.Type) -> Value:
    """An argument from scalar code, as a value that all the threads of each core share."""
    if isinstance(argument, UndefinedScalar):
        return tainted(_in_every_thread(argument.value, type_), np.array(argument.origin, np.uint8))
    if isinstance(type_, ctype.Struct):
        pairs = zip(argument, type_.fields, strict=True)
        return tuple(_in_every_thread(value, field.type) for value, field in pairs)
    if isinstance(type_, ctype.Array):
        return tuple(_in_every_thread(item, type_.item) for item in argument)
    if isinstance(argument, BufferPointer):
        address = _in_every_thread(argument.address, type_)
        assert isinstance(address, Lanes)
        return Lanes(address.data, address.taint, argument.buffer)
    data = np.asarray(0 if argument is None else argument).astype(dtype_of(type_))
    return Lanes(data[:, None] if data.ndim else data[()])
