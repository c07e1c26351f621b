"""Keeps what each thread has for itself within its registers and its stack."""

from tvm import tirx

from ascend_lang.hardware.target import Target
from ascend_lang.tir_passes.ir.traverse import collect
from ascend_lang.tir_passes.memory import stacks
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.simt.regions import ThreadRegion, region_pass
from ascend_lang.tir_passes.simt.threads import bits_for

_STACK_RESERVE = 128  # bytes of a thread's stack, for temporaries and the calls that it makes
_LARGEST_SCALAR = 8


def private_bytes(target: Target) -> int:
    """How much of its stack a thread fills, unless the UB has no room for the rest."""
    return target.thread_stack_bytes - _STACK_RESERVE


def fit_thread_stacks(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Needs: the code of one thread. Leaves: what its stack cannot hold is in the UB."""
    target = options.target
    room = target.thread_stack_bytes if options.fill_stacks else private_bytes(target)

    @region_pass
    def fitted(region: ThreadRegion) -> tirx.Stmt:
        body, threads = region.body, region.threads
        scalars = len(collect(body, (tirx.Bind, tirx.AllocBuffer))) * _LARGEST_SCALAR
        if stacks.declared_bytes(body) * stacks.REGISTER_BYTES + scalars <= room:
            return body
        values = stacks.private_values(body)
        # Which arrays get registers is the vendor's choice, so it is relied on only if need be.
        moved = [] if options.fill_stacks else stacks.overflowing_arrays(values, room)
        size = 1 << bits_for(threads.count)  # registers are divided among a power of two
        registers = (target.thread_registers(size) // size - 1) * stacks.REGISTER_BYTES
        moved += stacks.overflowing((v for v in values if v not in moved), room, registers)
        if not moved:
            return body
        stack = (
            f"the stack of {target.thread_stack_bytes:,} bytes in each of {threads.count} threads"
        )
        remedy = "use fewer threads, or smaller local arrays"
        return stacks.moved_to_ub(body, moved, threads.count, threads.index, stack, remedy)

    return fitted(func, options)
