"""Statements about order: copies of buffers, atomic stores, barriers and flags by hand."""

import re
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

from ascend_lang.hardware.programming_model import FLAG_IDS
from ascend_lang.hardware.target import Memory, Pipe, Target
from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.indices import index_expr, small_index
from ascend_lang.language.base.tile import Tile, as_tile
from ascend_lang.language.base.value import Value, describe, scalar_dtype, whole_number
from ascend_lang.language.copy_op import copy
from ascend_lang.language.loops import MAX_STAGES
from ascend_lang.language.picked_rows import copy_operand
from ascend_lang.tir_passes.ir.buffers import GM, SCOPES, UB, is_on_chip
from ascend_lang.tir_passes.ir.cores import for_cube
from ascend_lang.tir_passes.ir.ops import lowered
from ascend_lang.tir_passes.ir.ops.notes import buffer_versions

__all__ = [
    "annotate_buffer_versions", "annotate_manual_multi_buffer", "ascend_pipe_barrier",
    "ascend_set_flag", "ascend_sync_inter_arrive", "ascend_sync_inter_wait", "ascend_wait_flag",
    "set_atomic", "set_atomic_none", "sync_all",
]  # fmt: skip

_EVENTS = tuple(f"{source}_{target}" for source, target in permutations(Target.pipes, 2))
_QUEUED_PIPES = [pipe for pipe in Target.pipes if pipe is not Pipe.S]  # S hands work to these
_CUBE_PIPES = [pipe for pipe in Target.cube_pipes if pipe not in Target.pipes]
_CUBE_EVENTS = tuple(f"{a}_{b}" for a, b in permutations([Pipe.MTE2, *_CUBE_PIPES], 2))
_VERSION_MODES = ("auto", "iteration", "counter", "write_counter")
_CROSS_CORE_IDS = 11  # the barrier over all cores uses those above


def annotate_buffer_versions(buffer_versions_map: Mapping[Any, Any]) -> None:
    """Give on-chip buffers a number of copies, whatever `num_stages` says: `{x: 3, y: 1}`.

    tilelang's `(count, mode)` and `mode` are accepted. The mode is ignored.
    """
    require_scalar_side("T.annotate_buffer_versions")
    if not isinstance(buffer_versions_map, Mapping):
        message = "T.annotate_buffer_versions takes a dict from buffers to their numbers of copies"
        raise mistake("bad-argument", message)
    for buffer, wanted in buffer_versions_map.items():
        tile = as_tile(buffer, "a key of T.annotate_buffer_versions")
        if not is_on_chip(tile.buffer):
            message = f"`{tile.name}` is not in the UB or a cube's memory, so it has no copies"
            raise mistake("bad-argument", message)
        if isinstance(wanted, str):
            _choice(wanted, _VERSION_MODES, "the mode")
            continue
        if isinstance(wanted, tuple) and len(wanted) == 2:
            wanted, mode = wanted
            _choice(mode, _VERSION_MODES, "the mode")
        what = f"the number of copies of `{tile.name}`"
        count = whole_number(wanted, what, least=1, most=MAX_STAGES)
        current().emit(buffer_versions(tile.buffer, count, current().span))


def annotate_manual_multi_buffer(*buffers: Any) -> None:
    """Accepted and ignored: an index like `x[i % 2]` is recognised without it."""


def set_atomic(op: str = "add", dtype: Any = "float32") -> None:
    """Make later copies to GM add, max or min into it, until `set_atomic_none`."""
    element = scalar_dtype(dtype).element
    if element not in lowered.ATOMIC_TYPES:
        names = ", ".join(map(str, lowered.ATOMIC_TYPES))
        raise mistake("type-mismatch", f"atomic stores work on {names}, but not on {element}")
    operation = _choice(op, list(lowered.ATOMIC_SWITCHES), "an atomic operation")
    _call("T.set_atomic", lowered.ATOMIC_SWITCHES[operation], [element.c_name])


def set_atomic_none() -> None:
    """Make copies to GM overwrite again, after `T.set_atomic`."""
    _call("T.set_atomic_none", lowered.ATOMIC_OFF)


def atomic_store(op: str, dst: Any, src: Any) -> None:
    """Combine a UB tile into a slice of a tensor. Other cores may do the same at the same time."""
    target = copy_operand(dst, f"the target of T.atomic_{op}")
    message = f"outside T.SimtVF, T.atomic_{op} combines a UB tile into a GM tensor"
    hint = "put the value in a T.alloc_shared tile, or make the call in `with T.SimtVF(threads):`"
    source = src.place if isinstance(src, Value) else src
    if not isinstance(source, Tile):
        raise mistake("type-mismatch", f"{message}, and cannot take {describe(src)}", help=hint)
    if (source.scope, target.scope) not in ((UB, GM), (SCOPES[Memory.L0C], GM)):
        raise mistake("bad-argument", message, help=hint)
    require_scalar_side(f"T.atomic_{op} of a tile")
    set_atomic(op, target.dtype)
    copy(source, dst)
    set_atomic_none()


def sync_all() -> None:
    """Wait until every core has got here, and all its earlier copies are complete."""
    _call("T.sync_all", lowered.ALL_CORES_BARRIER)


def ascend_set_flag(hard_event: str, event_id: Any) -> None:
    """Raise a flag by hand. The compiler still adds its own, on other ids."""
    _flag("T.ascend_set_flag", "SetFlag", hard_event, event_id)


def ascend_wait_flag(hard_event: str, event_id: Any) -> None:
    """Wait for the flag that a `T.ascend_set_flag` with the same arguments raises."""
    _flag("T.ascend_wait_flag", "WaitFlag", hard_event, event_id)


def ascend_pipe_barrier(pipe_t: str) -> None:
    """Drain one pipe, or with "PIPE_ALL" all of them."""
    _call(
        "T.ascend_pipe_barrier",
        "PipeBarrier",
        [_pipe(pipe_t, [*_QUEUED_PIPES, *_CUBE_PIPES, "ALL"])],
    )


def ascend_sync_inter_arrive(pipe: str, flag_id: Any) -> None:
    """Tell all cores that this one's earlier work on `pipe` is complete."""
    template = [lowered.ALL_CORES_MODE, _pipe(pipe, [*_QUEUED_PIPES, *_CUBE_PIPES])]
    number = _id(flag_id, _CROSS_CORE_IDS)
    _call("T.ascend_sync_inter_arrive", lowered.CORE_ARRIVES, template, number)


def ascend_sync_inter_wait(pipe: str, flag_id: Any) -> None:
    """Hold `pipe` until every core has arrived at `flag_id`."""
    template, number = (
        [lowered.ALL_CORES_MODE, _pipe(pipe, tuple(Pipe))],
        _id(flag_id, _CROSS_CORE_IDS),
    )
    _call("T.ascend_sync_inter_wait", lowered.CORE_WAITS, template, number)


def _flag(what: str, name: str, event: Any, number: Any) -> None:
    template = [f"HardEvent::{_choice(event, _EVENTS + _CUBE_EVENTS, 'the event')}"]
    _call(what, name, template, _id(number, FLAG_IDS))


def _pipe(name: Any, allowed: Sequence[str]) -> str:
    return _choice(name, [f"PIPE_{pipe}" for pipe in allowed], "the pipe")


def _id(value: Any, count: int) -> Any:
    number = small_index(value, "a flag's id")
    if isinstance(number, int) and not 0 <= number < count:
        raise mistake("bad-argument", f"a flag's id must be 0 to {count - 1}, not {number}")
    return index_expr(number)


def _choice(value: Any, allowed: Sequence[str], what: str) -> str:
    if not isinstance(value, str) or value not in allowed:
        options = ", ".join(f'"{option}"' for option in allowed)
        raise mistake("bad-argument", f"{what} must be one of {options}, not {describe(value)}")
    return value


def _call(what: str, name: str, template: Sequence[str] = (), *args: Any) -> None:
    require_scalar_side(what)
    stmt = lowered.api_stmt(name, template, args, current().span)
    is_for_cube = not set(re.split(r"[:_]", "_".join(template))).isdisjoint(_CUBE_PIPES)
    current().emit(for_cube(stmt) if is_for_cube else stmt)


def require_scalar_side(what: str) -> None:
    if current().region is not None:
        hint = "move it before or after the region"
        raise current().inside_region(what, "a vector region", hint)
