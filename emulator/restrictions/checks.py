"""Runs every check on every function that a kernel reaches."""

from collections.abc import Callable, Iterable

from ascend_lang.emulator.device_rules import Report
from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.restrictions import (
    live_registers,
    registers,
    scalar_types,
    stacks,
    vector_loops,
)
from ascend_lang.emulator.restrictions.code import Code
from ascend_lang.hardware.target import Target

CHECKS: tuple[Callable[[Code], Iterable[Report]], ...] = (
    registers.check,
    vector_loops.check,
    live_registers.check,
    stacks.check,
    scalar_types.check,
)


def reports_on(kernel: tree.Function, target: Target) -> list[Report]:
    nodes_of: dict[tree.Function, list[tree.Node]] = {}
    reached = [kernel, kernel.on_cube] if kernel.on_cube else [kernel]
    entries = set(reached)
    for function in reached:
        if function not in nodes_of:
            nodes = nodes_of[function] = list(tree.walk(*function.body))
            calls = [node for node in nodes if isinstance(node, (tree.Call, tree.Launch))]
            reached += [call.function for call in calls]
            entries.update(call.function for call in calls if isinstance(call, tree.Launch))
    codes = [Code(function, function in entries, nodes_of, target) for function in nodes_of]
    from_text = [report for function in nodes_of for report in function.reports]
    return from_text + [report for code in codes for check in CHECKS for report in check(code)]
