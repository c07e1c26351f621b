"""Atomic updates of UB and GM. Threads that share an address take turns in the schedule's order."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_lang.emulator.execution.simt.block import Cooperative, ThreadBlock
from ascend_lang.emulator.execution.simt.events import AccessKind
from ascend_lang.emulator.execution.simt.lanes import UNSET_TAINT, Lanes, among, bits_of
from ascend_lang.emulator.execution.simt.memory import AddressedElements
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.numerics.atomics import UPDATES
from ascend_lang.emulator.ops.overloads import Instruction, Table, VendorCall
from ascend_lang.emulator.values import join
from ascend_lang.hardware.dtypes import BF16, F16, F32, S32, S64, U32, U64
from ascend_lang.hardware.target import Memory

table = Table("", CodeContext.SIMT)

_INTEGERS = (S32, U32, S64, U64)
_NUMBERS = (*_INTEGERS, F32)
_TYPES = {
    **dict.fromkeys(("add", "max", "min"), (*_NUMBERS, F16, BF16)),
    **dict.fromkeys(("sub", "exch", "cas"), _NUMBERS),
    **dict.fromkeys(("and", "or", "xor"), _INTEGERS),
    **dict.fromkeys(("inc", "dec"), (U32, U64)),
}
_WITH_ONE_OPERAND = " ".join(f"asc_atomic_{name}" for name in _TYPES if name != "cas")


@table.define("asc_atomic_cas", "(Ptr<T> address, T compare, T value) -> T")
@table.define(_WITH_ONE_OPERAND, "(Ptr<T> address, T value) -> T")
def _atomic(call: VendorCall) -> Instruction:
    operation = call.name.removeprefix("asc_atomic_")
    update, element = UPDATES[operation], call.element(_TYPES[operation])
    pointer = call.operands["address"].type
    assert isinstance(pointer, ctype.Pointer)
    if element.is_wide and pointer.space is ctype.Space.UB:
        call.refuse(f"takes {element.c_name} in GM only")
    if pointer.const or pointer.volatile:
        call.refuse("cannot take a pointer to const or to volatile")
    # The vendor forbids using the result for 16-bit floats.
    unusable = UNSET_TAINT if element.is_narrow else None

    def run(block: ThreadBlock, address: Lanes, *operands: Lanes) -> Lanes:
        elements = AddressedElements(block, address, element.numpy, write=True)
        order = block.random.permutation(block.index) if block.random else block.index
        elements.log(AccessKind.ATOMIC, turns=order)
        before = elements.read()
        turns = Turns(block, elements, order)
        seen, after = turns.apply(update, before.data, [operand.data for operand in operands])
        taint = join(before.taint, block.control_taint, *(operand.taint for operand in operands))
        if (watch := block.host.watch) and element.is_float and operation in ("add", "sub"):
            given = np.broadcast_arrays(seen, operands[0].data)
            name, made = f"an atomic {operation}", among(update(*given), block.active)
            taint = watch.marked(block.host, name, made, taint, given, block.location)
        if taint is not None:
            taint = turns.apply(np.maximum, taint, [taint])[1]
        elements.write(Lanes(after, taint))
        if np.count_nonzero(among(bits_of(after) != bits_of(before.data), block.active)):
            block.writes += 1
        return Lanes(seen, join(taint, unusable))

    return Cooperative(run)


class Turns:
    """The active threads as a table: a row for each address, holding its threads in order."""

    def __init__(self, block: ThreadBlock, elements: AddressedElements, order: Any) -> None:
        self.block = block
        everyone = np.arange(block.cores)[:, None] * block.threads + order
        threads = everyone[block.spread(among(True, block.active))[:, order]]
        keys = self._of(elements.index, threads)
        if elements.buffer.memory is Memory.UB:
            keys = keys * block.cores + threads // block.threads
        by_address = np.argsort(keys, kind="stable")
        self.threads, keys = threads[by_address], keys[by_address]
        is_first = np.r_[True, keys[1:] != keys[:-1]]
        self.firsts = np.flatnonzero(is_first)
        self.row = is_first.cumsum() - 1
        self.turn = np.arange(len(keys)) - self.firsts[self.row]
        self.lengths = np.bincount(self.row)

    def apply(self, update: Callable[..., Any], start: Any, operands: list[Any]) -> tuple[Any, Any]:
        """For each thread, the value that it finds, and the value that its address ends with."""
        shape = (len(self.firsts), self.lengths.max() + 1)
        tables = [np.zeros(shape, start.dtype) for _ in operands]
        for values, operand in zip(tables, operands, strict=True):
            values[self.row, self.turn + 1] = self._of(operand, self.threads)
        history = tables[0].copy()
        history[:, 0] = self._of(start, self.threads[self.firsts])
        if isinstance(update, np.ufunc):
            history = update.accumulate(history, axis=1, dtype=start.dtype)
        else:
            for turn in range(1, shape[1]):
                history[:, turn] = update(history[:, turn - 1], *(t[:, turn] for t in tables))
        return self._at(history, self.turn), self._at(history, self.lengths[self.row])

    def _of(self, data: Any, threads: Any) -> Any:
        return self.block.spread(data).ravel()[threads]

    def _at(self, history: Any, turn: Any) -> Any:
        block = self.block
        data = np.zeros(block.cores * block.threads, history.dtype)
        data[self.threads] = history[self.row, turn]
        return data if block.cores == 1 else data.reshape(block.cores, block.threads)
