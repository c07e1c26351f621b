"""Runs one launch of a SIMT function."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ascend_lang.emulator.execution.simt.block import ThreadBlock
from ascend_lang.emulator.execution.simt.flow_graph import GraphBuilder, translate
from ascend_lang.emulator.execution.simt.lanes import Lanes, NotEmulated, Value, dtype_of, tainted
from ascend_lang.emulator.execution.simt.scheduler import WarpScheduler
from ascend_lang.emulator.execution.simt.task import SimtTask
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.machine import BufferPointer
from ascend_lang.emulator.scalars import UndefinedScalar
from ascend_lang.emulator.source import invalid, unsupported
from ascend_lang.hardware.programming_model import MAX_THREADS

DEFAULT_LAUNCH_BOUND = 1024

_translated = functools.lru_cache(maxsize=256)(translate)


def run(
    function: tree.Function,
    shape: tuple[int, int, int],
    arguments: Sequence[Any],
    task: SimtTask,
    builder: Callable[[], GraphBuilder],
) -> tuple[int, int]:
    """Run one block on each of the task's cores. Returns their barriers, and the steps taken."""
    threads, bound = math.prod(shape), function.max_threads or DEFAULT_LAUNCH_BOUND
    if not 1 <= threads <= bound:
        reason = (
            f"`{function.name}` is started with {threads} threads, but takes 1 to {bound}; "
            f"__launch_bounds__ sets the limit, up to {MAX_THREADS}"
        )
        raise invalid(reason, function.location)
    graph = _translated(function, builder)
    block = ThreadBlock(graph.slots, shape, task, function.location)
    pairs = zip(function.parameters, arguments, strict=True)
    try:
        for slot, (parameter, argument) in enumerate(pairs):
            block.variables[slot] = _in_every_thread(argument, parameter.type)
    except NotEmulated as error:
        raise unsupported(str(error), function.location) from None
    scheduler = WarpScheduler(graph, block)
    scheduler.run()
    return scheduler.barriers, block.steps


def _in_every_thread(argument: Any, type_: ctype.Type) -> Value:
    """An argument from scalar code, as a value that all the threads of each core share."""
    if isinstance(argument, UndefinedScalar):
        return tainted(_in_every_thread(argument.value, type_), np.array(argument.origin, np.uint8))
    if isinstance(type_, ctype.Struct | ctype.Array):
        return tuple(map(_in_every_thread, argument, ctype.part_types(type_)))
    if isinstance(argument, BufferPointer):
        address = _in_every_thread(argument.address, type_)
        assert isinstance(address, Lanes)
        return Lanes(address.data, address.taint, argument.buffer)
    data = np.asarray(0 if argument is None else argument).astype(dtype_of(type_))
    return Lanes(data[:, None] if data.ndim else data[()])
