"""Uses of the SIMD unit's registers that the vendor rules out, or that its compiler gets wrong."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from ascend_lang.emulator.device_rules import DeviceRuleError, DeviceWarning, Report
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext, OperandUse
from ascend_lang.emulator.restrictions.cells import Cells
from ascend_lang.emulator.restrictions.code import Code
from ascend_lang.hardware.dtypes import BF16

# Each has unaligned registers of its own. The call of that very name declares one inside.
_DIRECTIONS = ("Load", "Store")


class _Call(NamedTuple):
    node: tree.Intrinsic
    registers: list[Hashable]  # by argument; equal for two that are certain to be one register


def check(code: Code) -> Iterator[Report]:
    if code.function.context is not CodeContext.SIMD:
        return
    calls = list(_calls(code.nodes))
    for kind in _DIRECTIONS:
        yield from _too_many_unaligned(calls, kind, code.target.unaligned_registers)
    for call in calls:
        yield from _overlapping_operands(call)
        yield from _merging_duplicate(call.node)
    yield from _indexed_registers(code.nodes)


def _calls(nodes: Sequence[tree.Node]) -> Iterator[_Call]:
    """The instructions, in the order of the text. One with no steps only serves the emulator."""
    cells = Cells(lambda type_: type_.count if isinstance(type_, ctype.Register) else 1)

    def register(argument: tree.Expr) -> Hashable:
        place = cells.find(argument) if ctype.is_register(argument.type) else None
        return place.cells if place and not place.indices else argument

    for node in nodes:
        match node:
            case tree.Declare(variable=place, value=value) | tree.Assign(place=place, value=value):
                cells.bind(place, value)
            case tree.Intrinsic() if node.instruction.steps:
                yield _Call(node, [register(argument) for argument in node.arguments])


def _too_many_unaligned(calls: list[_Call], kind: str, limit: int) -> Iterator[Report]:
    """Unaligned registers cannot spill. One is in use from its first call to its last."""
    uses: dict[tree.Intrinsic, list[Hashable]] = {}
    for call, registers in calls:
        if call.instruction.name == kind:
            uses[call] = [call]
        elif call.instruction.name.startswith(kind):
            named = zip(registers, call.arguments, strict=True)
            uses[call] = [each for each, given in named if given.type == ctype.UNALIGNED]
    last_call = {register: call for call, used in uses.items() for register in used}
    in_use: set[Hashable] = set()
    for call, used in uses.items():
        in_use.update(used)
        if len(in_use) > limit:
            reason = (
                f"the device's compiler refuses more than {limit} `UnalignRegFor{kind}` registers "
                f"in use at once, and this call needs number {limit + 1}"
            )
            remedy = "finish one stream before starting another, and use its register again"
            yield DeviceRuleError("unaligned-registers", reason, call.location, remedy)
            return
        in_use -= {register for register in used if last_call[register] is call}


def _overlapping_operands(call: _Call) -> Iterator[Report]:
    name, arguments = call.node.instruction.name, call.node.arguments
    if name in ("Interleave", "DeInterleave"):
        others, rule = [1], "both of its results"
    elif name in ("ExpSub", "MulsCast"):
        others = [k for k, source in enumerate(arguments) if source.type != arguments[0].type]
        rule = "its result and a source of another type"
    else:
        return
    if any(call.registers[k] == call.registers[0] for k in others):
        reason = f"on a device, `{name}` cannot have one register for {rule}"
        remedy = "give the first operand a register of its own"
        yield DeviceRuleError("register-overlap", reason, call.node.location, remedy)


def _merging_duplicate(call: tree.Intrinsic) -> Iterator[Report]:
    if call.instruction.name != "Duplicate" or call.parameters[0].access is not OperandUse.UPDATE:
        return
    if call.parameters[1].type == ctype.Scalar(BF16):
        reason = "CANN 9.2 has been seen to lose the inactive lanes of this bfloat16 `Duplicate`"
        remedy = "use Duplicate on another register, and then Select or Move under the mask"
        yield DeviceWarning("merging-duplicate", reason, call.location, remedy)


def _indexed_registers(nodes: Sequence[tree.Node]) -> Iterator[Report]:
    """An array of registers has no addresses, so an index cannot follow a loop's counter."""
    places = (node for node in nodes if isinstance(node, tree.Item | tree.Deref))
    picks = [(node, index) for node in places if (index := _register_index(node))]
    counted = _counted(nodes) if picks else set()
    for node, index in picks:
        if counted.intersection(tree.walk(index)):
            reason = (
                "the device's compiler refuses a register that a loop's counter picks from an "
                "array, even under `#pragma unroll`"
            )
            remedy = "write the loop's trips out, so that each index is a constant"
            error = DeviceRuleError("register-index", reason, node.location, remedy)
            error.notes.append('its message is "Unsupported Inst must be hoisted"')
            yield error


def _register_index(node: tree.Expr) -> tree.Expr | None:
    match node:
        case tree.Item(type_, index=index) | tree.Deref(type_, pointer=tree.Offset(count=index)):
            return index if any(map(ctype.is_register, ctype.leaf_types(type_))) else None
    return None


def _counted(nodes: Sequence[tree.Node]) -> set[tree.Node]:
    """The variables that loops step, and the scalars that are computed from them."""
    steps = (step for node in nodes if isinstance(node, tree.Loop) for step in node.step)
    found: set[tree.Node] = {step.place for step in steps if isinstance(step, tree.Assign)}
    for node in nodes:
        match node:
            case tree.Declare(variable=place, value=value) | tree.Assign(place=place, value=value):
                if isinstance(place.type, ctype.Scalar) and found.intersection(tree.walk(value)):
                    found.add(place)
    return found
