"""Takes a SIMD function from virtual registers to TIR that fits the registers and the stack."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from tvm import tirx

from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.tir_passes.analysis.accesses import is_written
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.ir.ops import notes
from ascend_lang.tir_passes.ir.traverse import sequence
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.simd.allocate import colouring
from ascend_lang.tir_passes.simd.allocate.liveness import Liveness, live_after
from ascend_lang.tir_passes.simd.allocate.pressure import relieve_pressure
from ascend_lang.tir_passes.simd.allocate.program import MachineFunction, VirtualRegister
from ascend_lang.tir_passes.simd.allocate.rendering import render
from ascend_lang.tir_passes.simd.allocate.spill_barriers import order_spills
from ascend_lang.tir_passes.simd.allocate.spilling import Spills, most_live_vectors, spill

_FEWER_VECTORS = "keep fewer vectors live at once, in shorter loops or in several T.SimdVF regions"


def allocate(
    function: MachineFunction, source: tirx.Stmt, context: Context, options: Options
) -> tirx.Stmt:
    """`source` is the vector TIR that the function was selected from."""
    body, target = function.body, options.target
    live = relieve_pressure(body, target.mask_registers, target.vector_registers)
    # The vendor's allocator spills more than it must, so it is trusted with half of its stack.
    stack = target.vector_stack_bytes // REGISTER_BYTES
    limit = target.vector_registers + (stack - 1 if options.fill_stacks else stack // 2)
    is_crowded = not _fits(live, limit)
    conflicts = colouring.interference(live, only_copies=is_crowded)
    merged = colouring.coalesce(body, conflicts)
    if not is_crowded:
        return render(function, colouring.assign_variables(body, conflicts, target))
    if _fits(live := live_after(body), limit):  # now that the copies are gone
        conflicts = colouring.interference(live)
        return render(function, colouring.assign_variables(body, conflicts, target))

    for register in merged:  # several ops now write it, so none can be repeated in its place
        register.source = None
    # One mask register is left for the spills' own stores.
    relieve_pressure(body, target.mask_registers - 1, target.vector_registers)
    room = limit if options.fill_stacks else target.vector_registers
    spills = spill(body, options, room, partial(is_written, source, context=context))
    conflicts = colouring.interference(live_after(body))
    for a, b in _apart(spills):
        conflicts[a].add(b)
        conflicts[b].add(a)
    code = render(function, colouring.assign_variables(body, conflicts, target))
    if not spills.slots:
        return code
    what = "the vectors that the registers and the stack of this SIMD function cannot hold"
    allocation = notes.spill_buffer(spills.buffer, what, _FEWER_VECTORS)
    return sequence([allocation, order_spills(code, body, spills, context)])


def _fits(live: Liveness, limit: int) -> bool:
    is_small = all(
        len(after) + len(op.args) + len(op.outputs) <= limit for op, after in live.items()
    )
    return is_small or most_live_vectors(live) <= limit


def _apart(spills: Spills) -> Iterator[tuple[VirtualRegister, VirtualRegister]]:
    """The registers of successive accesses to each slot, which must not share a variable.

    Two accesses through one register need no barrier. But the vendor's compiler need not keep a
    variable in one register, so ours have a barrier, and the text should show that they need it.
    """
    by_slot = defaultdict(list)
    for op, slot in spills.slots.items():
        by_slot[slot].append((*op.writes(), *op.reads())[0])
    for registers in by_slot.values():
        yield from ((a, b) for a, b in pairwise([*registers, registers[0]]) if a is not b)
