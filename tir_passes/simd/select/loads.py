"""Loads: the cheapest instruction that puts a pattern's elements in their lanes."""

from functools import lru_cache

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import UNSIGNED_OF_BYTES
from ascend_lang.tir_passes.ir.ops.vector import CONTIGUOUS, Pattern
from ascend_lang.tir_passes.ir.values import as_index
from ascend_lang.tir_passes.simd.allocate.program import RegisterOperand, assign
from ascend_lang.tir_passes.simd.select import indexed
from ascend_lang.tir_passes.simd.select.addresses import Address
from ascend_lang.tir_passes.simd.select.builder import MachineBuilder
from ascend_lang.tir_passes.simd.select.masks import LaneMask, full_mask
from ascend_lang.tir_passes.simd.select.vectors import Vector, concatenate, part_count

BLOCK_COPY = "Reg::DataCopyMode::DATA_BLOCK_COPY"


def load(address: Address, pattern: Pattern, mask: LaneMask) -> Vector:
    for lanes in dict.fromkeys((mask.lanes, max(mask.active_limit, 1))):
        if vector := _distributed(address, pattern, mask, lanes):
            return vector
    size = address.element.bytes
    if pattern == Pattern(2) and mask.slot == 2 * size and address.misalignment() == size:
        # The odd elements are the high halves of the slots that the even ones start.
        even = load(address.advanced(-1), pattern, mask)
        return (even.slots() >> 8 * size).viewed_as(address.element)
    stride = block_stride(address, pattern, mask.lanes)
    if stride is not None:
        args = [address.pointer(), as_index(stride), *mask.registers_for(address.element)]
        template = [address.element.c_name, BLOCK_COPY]
        parts = mask.code.load(isa.LOAD, [address.element], args, template)
        return Vector(mask.code, mask.lanes, parts)
    if is_contiguous(pattern, mask.active_limit) and address.scale == 1:
        return _contiguous(address, mask)
    return indexed.gather(indexed.from_pattern(address, pattern, mask), mask)


def is_contiguous(pattern: Pattern, lanes: int) -> bool:
    return pattern == CONTIGUOUS or all(pattern.element(lane) == lane for lane in range(lanes))


def block_stride(address: Address, pattern: Pattern, lanes: int) -> int | None:
    """The distance in blocks between the blocks of one register, if whole ones are moved."""
    is_whole = pattern.moves_blocks(address.element, lanes) and address.scale == 1
    return pattern.pitch // pattern.period if is_whole and address.misalignment() == 0 else None


@lru_cache(maxsize=1024)
def _candidates(
    wanted: tuple[int, ...], size: int, width: int
) -> list[tuple[isa.Distribution, int, int]]:
    """The distributions that put byte `wanted[i]` of memory at byte `i * width` of a register.

    Each comes with which of its registers that is, and the byte at which the load must start.
    """
    found = []
    for dist in isa.LOAD_DISTRIBUTIONS:
        if dist.size not in (0, size) or width % dist.slot:
            continue
        unit, lanes = dist.size or 1, range(0, len(wanted) * width // dist.slot, width // dist.slot)
        pairs = zip(wanted, lanes, strict=True)
        if all(
            at - wanted[0] == i // dist.repeat % dist.period * dist.step * unit for at, i in pairs
        ):
            found += [(dist, output, wanted[0] - output * unit) for output in range(dist.registers)]
    return found


def _distributed(address: Address, pattern: Pattern, mask: LaneMask, lanes: int) -> Vector | None:
    """Load by one of `LoadAlign`'s distributions, if one is right for the first `lanes` lanes."""
    element = address.element
    count, size = part_count(element, mask.lanes), element.bytes
    choices = []
    for p in range(count):
        places = (pattern.element(lane) for lane in range(p, max(lanes, p + 1), count))
        wanted = tuple((place * address.scale + address.word) * size for place in places)
        candidates = _candidates(wanted, size, mask.slot * count)
        choice = next((c for c in candidates if address.can_point_at(c[2], c[0].alignment)), None)
        if choice is None:
            return None
        choices.append(choice)
    parts = []
    for dist, output, distance in choices:
        mode = [] if dist.name == "NORM" else [element.c_name, f"Reg::LoadDist::DIST_{dist.name}"]
        results, args = [element] * dist.registers, [address.pointer(distance)]
        parts.append(mask.code.load(isa.LOAD, results, args, mode)[output])
    return Vector(mask.code, mask.lanes, tuple(parts))


def _contiguous(address: Address, mask: LaneMask) -> Vector:
    code, lanes, element = mask.code, mask.lanes, address.element
    if part_count(element, lanes) > 1:
        half = full_mask(code, lanes // 2)
        low = load(address, CONTIGUOUS, half)
        is_needed = mask.active_limit > half.lanes
        high = load(address.advanced(half.lanes), CONTIGUOUS, half) if is_needed else low
        return concatenate(low, high)
    part, width = _unaligned(code, address, lanes), element.bytes
    while width < mask.slot:  # spread the elements out to one in each slot
        unit = UNSIGNED_OF_BYTES[width]
        part = code.compute(isa.INTERLEAVE, [unit] * 2, [part.viewed_as(unit)] * 2)[0]
        width *= 2
    return Vector(code, lanes, (part.viewed_as(element),))


def _unaligned(code: MachineBuilder, address: Address, lanes: int) -> RegisterOperand:
    """A register from any address. A loop over consecutive registers primes the load just once."""
    element, loop = address.element, code.scopes[-1].loop
    start = address.stream_start(code, lanes) if lanes == element.lanes else None
    most_streams = code.options.target.unaligned_registers - 1  # one serves all the other loads
    if start is None or loop is None or loop.load_streams == most_streams:
        args = [code.function.variable("read_ahead", "Reg::UnalignRegForLoad"), address.pointer()]
        code.emit(isa.LOAD_UNALIGNED_PRE, [], args)
        return code.emit(isa.LOAD_UNALIGNED, [element], args).outputs[0]
    loop.load_streams += 1
    state = code.function.variable(f"read_ahead{loop.load_streams}", "Reg::UnalignRegForLoad")
    cursor = code.function.variable(f"source{loop.load_streams}", f"__ubuf__ {element.c_name}*")
    prime = code.new_op(isa.LOAD_UNALIGNED_PRE, [], [state, cursor], [], code.depth - 1)
    code.scopes[-2].block += [assign(cursor, start.pointer(), code.span), prime]
    return code.emit(isa.LOAD_UNALIGNED, [element], [state, cursor, as_index(lanes)]).outputs[0]
