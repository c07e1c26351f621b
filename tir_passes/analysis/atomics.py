"""Which stores to GM are atomic. `T.set_atomic` switches a mode that holds until it is changed."""

from typing import NamedTuple

from tvm import tirx

from ascend_lang.tir_passes.analysis.clipping import in_gm
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import scalar_bodies
from ascend_lang.tir_passes.ir.calls import attribute, op_name
from ascend_lang.tir_passes.ir.ops.cube import Transfer, cube_op
from ascend_lang.tir_passes.ir.ops.lowered import API, ATOMIC_OFF, ATOMIC_SWITCHES, ATOMIC_TYPES
from ascend_lang.tir_passes.ir.ops.tile import Copy, tile_op
from ascend_lang.tir_passes.ir.regions import block_loop
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import statements
from ascend_lang.tir_passes.ir.values import element_type


class _Mode(NamedTuple):
    switch: str
    c_type: str


_Modes = frozenset[_Mode | None]  # the modes that may be on at one place; None is a plain store


class AtomicStores(NamedTuple):
    operations: dict[tirx.Stmt, str]  # for each store that is always atomic in one way
    left_on: bool  # the kernel may end with the mode still on


def find_atomic_stores(func: tirx.PrimFunc) -> AtomicStores:
    stores: dict[tirx.Stmt, _Modes] = {}

    def after(body: tirx.Stmt, modes: _Modes) -> _Modes:
        for stmt in statements(body):
            bodies = [inner for inner, _ in scalar_bodies(stmt, Facts())]
            name = attribute(stmt.value, "name") if op_name(stmt) == API else None
            if isinstance(stmt, tirx.For | tirx.While):
                if not (again := after(stmt.body, modes)) <= modes:
                    modes |= again | after(stmt.body, modes | again)
            elif bodies:
                modes = frozenset().union(*(after(inner, modes) for inner in bodies))
            elif name in ATOMIC_SWITCHES.values():
                modes = frozenset([_Mode(str(name), *attribute(stmt.value, "template"))])
            elif name == ATOMIC_OFF:
                modes = frozenset([None])
            elif isinstance(copy := tile_op(stmt) or cube_op(stmt), Copy | Transfer) and in_gm(
                copy.dst
            ):
                _check_type(copy, modes)
                stores[stmt] = modes
        return modes

    at_end = after(block_loop(func).body, frozenset([None]))
    certain = {stmt: next(iter(modes)) for stmt, modes in stores.items() if len(modes) == 1}
    operations = {stmt: mode.switch for stmt, mode in certain.items() if mode is not None}
    return AtomicStores(operations, any(at_end))


def _check_type(store: Copy | Transfer, modes: _Modes) -> None:
    element = element_type(store.dst.source)
    for mode in filter(None, modes):
        if mode.c_type != element.c_name:
            chosen = next(each for each in ATOMIC_TYPES if each.c_name == mode.c_type)
            name = store.dst.source.name
            message = f"`{name}` is {element}, but stores are atomic on {chosen} here"
            hint = "give T.set_atomic the tensor's type, or call T.set_atomic_none() first"
            raise error_at(store.span, "type-mismatch", message, help=hint)
