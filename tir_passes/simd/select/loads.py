"""Loads: the cheapest instruction that puts a pattern's elements in their lanes."""

from dataclasses import replace
from functools import lru_cache

from ascend_lang.hardware import isa
from ascend_lang.hardware.chip import UNALIGNED_REGISTERS
from ascend_lang.hardware.dtypes import U32
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES
from ascend_lang.tir_passes.ir.ops.vector import CONTIGUOUS, Pattern
from ascend_lang.tir_passes.ir.values import as_index
from ascend_lang.tir_passes.simd.allocate.program import Operand, Scalar, assign
from ascend_lang.tir_passes.simd.select import indexed
from ascend_lang.tir_passes.simd.select.addresses import Address
from ascend_lang.tir_passes.simd.select.builder import Builder
from ascend_lang.tir_passes.simd.select.masks import Mask, full_mask
from ascend_lang.tir_passes.simd.select.vectors import Vector, concatenate, part_count

BLOCK_COPY = "Reg::DataCopyMode::DATA_BLOCK_COPY"


def load(address: Address, pattern: Pattern, mask: Mask) -> Vector:
    for lanes in dict.fromkeys((mask.lanes, max(mask.reach, 1))):
        if vector := _distributed(address, pattern, mask, lanes):
            return vector
    stride = block_stride(address, pattern, mask.lanes)
    if stride is not None:
        args = [address.pointer(), as_index(stride), *mask.governing(address.element)]
        template = [address.element.c_name, BLOCK_COPY]
        parts = mask.code.load(isa.LOAD, [address.element], args, template)
        return Vector(mask.code, mask.lanes, parts)
    if is_contiguous(pattern, mask.reach) and address.scale == 1:
        return _contiguous(address, mask)
    return indexed.gather(indexed.patterned(address, pattern, mask), mask)


def is_contiguous(pattern: Pattern, lanes: int) -> bool:
    return pattern == CONTIGUOUS or all(pattern.element(lane) == lane for lane in range(lanes))


def block_stride(address: Address, pattern: Pattern, lanes: int) -> int | None:
    """The distance in blocks between the blocks of one register, if whole ones are moved."""
    size = address.element.bytes
    per_block = BLOCK_BYTES // size
    if lanes * size != REGISTER_BYTES or address.scale != 1 or address.residue() != 0:
        return None
    if (pattern.step, pattern.period) != (1, per_block) or pattern.pitch % per_block:
        return None
    return pattern.pitch // per_block if pattern.pitch >= 0 else None


@lru_cache(maxsize=1024)
def _candidates(
    wanted: tuple[int, ...], size: int, width: int
) -> list[tuple[isa.Distribution, int, int]]:
    """Each distribution that puts byte `wanted[i]` at `i * width`, its output and its address."""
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


def _distributed(address: Address, pattern: Pattern, mask: Mask, lanes: int) -> Vector | None:
    """By `LoadAlign` alone, if that can get the first `lanes` right."""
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
    parts = [
        load_aligned(mask.code, address, dist, distance)[output]
        for dist, output, distance in choices
    ]
    return Vector(mask.code, mask.lanes, tuple(parts))


def load_aligned(
    code: Builder, address: Address, dist: isa.Distribution, distance: int = 0
) -> tuple[Operand, ...]:
    element = address.element
    template = [] if dist.name == "NORM" else [element.c_name, f"Reg::LoadDist::DIST_{dist.name}"]
    return code.load(isa.LOAD, [element] * dist.registers, [address.pointer(distance)], template)


def _contiguous(address: Address, mask: Mask) -> Vector:
    code, lanes, element = mask.code, mask.lanes, address.element
    if part_count(element, lanes) > 1:
        half = full_mask(code, lanes // 2)
        low = load(address, CONTIGUOUS, half)
        is_needed = mask.reach > half.lanes
        high = load(address.advanced(half.lanes), CONTIGUOUS, half) if is_needed else low
        return concatenate(low, high)
    part, width = _unaligned(code, address, lanes), element.bytes
    while width < mask.slot:
        unit = isa.UNSIGNED_OF_BYTES[width]
        part, width = (
            code.compute(isa.INTERLEAVE, [unit] * 2, [part.viewed_as(unit)] * 2)[0],
            2 * width,
        )
    return Vector(code, lanes, (part.viewed_as(element),))


def _unaligned(code: Builder, address: Address, lanes: int) -> Operand:
    """A whole register from any address. A loop that walks on by one primes the load only once."""
    element, loop = address.element, code.scopes[-1].loop
    start = address.stream_start(code, lanes) if lanes * element.bytes == REGISTER_BYTES else None
    if start is None or loop is None or loop.load_streams + 1 == UNALIGNED_REGISTERS:
        args = [code.variable("read_ahead", "Reg::UnalignRegForLoad"), address.pointer()]
        code.emit(isa.LOAD_UNALIGNED_PRE, [], args)
        return code.emit(isa.LOAD_UNALIGNED, [element], args).outputs[0]
    loop.load_streams += 1
    state = code.variable(f"read_ahead{loop.load_streams}", "Reg::UnalignRegForLoad")
    cursor = code.variable(f"source{loop.load_streams}", f"__ubuf__ {element.c_name}*")
    prime = code.step(isa.LOAD_UNALIGNED_PRE, [], [state, cursor], [], code.depth - 1)
    code.scopes[-2].block += [Scalar(assign(cursor, start.pointer(), code.span)), prime]
    return code.emit(isa.LOAD_UNALIGNED, [element], [state, cursor, as_index(lanes)]).outputs[0]


def words(address: Address) -> tuple[Address, Address]:
    """The low and high words of a 64-bit element."""
    return replace(address, element=U32), replace(address, element=U32, word=1)
