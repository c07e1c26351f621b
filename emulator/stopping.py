"""`stop_at`: finds the first NaN or infinity that a launch makes and that matters, and stops there.

The launch runs in reference mode with every such value marked (see checks/non_finite.py). If a mark
is used, it runs again with only the first few marked, until one value is left to blame. None of
these runs changes an array.
"""

import bisect
import functools
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ascend_lang.emulator.checks.non_finite import NonFiniteWatch, RanPast
from ascend_lang.emulator.execution.launch import LaunchState
from ascend_lang.emulator.execution.watching import WatchingTranslator
from ascend_lang.emulator.fast.attempt import REFERENCE, Attempt, Compiled
from ascend_lang.emulator.fast.launcher import run_attempts, run_on_one_device
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.options import LaunchOptions


def stop_at_first(
    kernel: tree.Function,
    prepare: Callable[[], LaunchState],
    options: LaunchOptions,
    compiled: Compiled,
) -> None:
    """Raise the fault `non-finite`, or return. Any other fault is left to the launch itself."""
    assert options.stop_at is not None
    run = WatchingTranslator().entry(kernel).run
    is_emitted = any(statement.location.origin for statement in kernel.body)
    new_watch = functools.partial(NonFiniteWatch, options.stop_at, options.ignore, is_emitted)

    def watched(watch: NonFiniteWatch, first_block: int) -> LaunchState:
        launch = prepare()
        launch.entry, launch.first_block = launch.entry._replace(run=run), first_block
        launch.rules = launch.rules._replace(watch=watch)
        return launch

    def block_at_fault(watch: NonFiniteWatch, first_block: int) -> int | None:
        """The block that uses a mark, or other undefined data."""
        launch = watched(watch, first_block)
        launch.progress.restart(", looking for a NaN or an infinity")
        try:
            with suppress(RanPast), np.errstate(all="ignore"):
                run_on_one_device(Attempt(launch, REFERENCE, compiled, {}))
        except Fault as fault:
            return fault.core if fault.code == "uninitialized" else None
        finally:
            launch.progress.clear()
        return None

    def stop(everything: NonFiniteWatch, first_block: int) -> None:
        def suffice(count: int) -> bool:
            return block_at_fault(new_watch(count, everything.operations), first_block) is not None

        if not everything.made or suffice(0):
            return
        too_few, enough = 0, 1  # the first is often to blame
        while enough < everything.made and not suffice(enough):
            too_few, enough = enough, min(enough * 16, everything.made)
        last = bisect.bisect_left(range(enough), True, too_few + 1, key=suffice)
        run_attempts(lambda: watched(new_watch(last, stops=True), first_block), REFERENCE, compiled)

    if (block := block_at_fault(whole := new_watch(), 0)) is None:
        return
    # Most blocks need nothing from those before them, and then the search is much shorter.
    if block and block_at_fault(alone := new_watch(), block) == block:
        stop(alone, block)
    stop(whole, 0)
