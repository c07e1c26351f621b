"""Gathers and scatters, which serve any access that no cheaper load or store does."""

from collections.abc import Iterator

from tvm import ir

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, S32, U8, U16, U32
from ascend_lang.hardware.programming_model import BLOCK_BYTES
from ascend_lang.tir_passes.ir.ops.vector import Pattern
from ascend_lang.tir_passes.ir.values import as_index, known_int
from ascend_lang.tir_passes.simd.select.addresses import Address
from ascend_lang.tir_passes.simd.select.builder import Parts
from ascend_lang.tir_passes.simd.select.casts import cast, resize
from ascend_lang.tir_passes.simd.select.masks import LaneMask, PrefixMask, pattern_register
from ascend_lang.tir_passes.simd.select.values import Value, convert
from ascend_lang.tir_passes.simd.select.vectors import Vector, ramp, scalar_as, splat

_WINDOW = 1 << U16.bits  # 8-bit and 16-bit data is indexed by uint16

IndexedAddress = tuple[Address, Vector]  # an aligned base, and indices from it


def _from_buffer_start(address: Address, indices: Vector) -> IndexedAddress:
    offset = scalar_as(address.offset * address.scale + address.word, indices.element)
    start = Address(address.buffer, as_index(0), address.element)
    return start, indices + splat(indices.code, offset, indices.lanes)


def from_indices(address: Address, indices: Value) -> IndexedAddress:
    """The elements that are `indices` past `address`."""
    distances = convert(indices, S32).unsigned() * address.scale
    has_windows = address.element.is_narrow and address.capacity > _WINDOW
    if address.misalignment() == 0 and not address.word and not has_windows:
        return address, distances
    return _from_buffer_start(address, distances)


def from_pattern(address: Address, pattern: Pattern, mask: LaneMask) -> IndexedAddress:
    """The elements of a pattern. If it can, the base takes the offset, so indices are constant."""
    code, lanes, size = mask.code, mask.lanes, address.element.bytes
    elements = [pattern.element(lane) * address.scale for lane in range(max(mask.active_limit, 1))]
    misalignment = address.misalignment()
    all_inside = isinstance(mask, PrefixMask) and known_int(mask.count) is not None
    base_moves = misalignment is not None and (min(elements) >= 0 or all_inside)
    span = max(elements) - min(elements) + BLOCK_BYTES if base_moves else address.capacity
    unit = U16 if address.element.is_narrow and span <= _WINDOW else U32

    def counting(start: int, step: int) -> Vector:
        return ramp(code, unit, lanes, as_index(start), as_index(step))

    back = first = 0  # the bytes from the base to `address`, and the index of that element
    if base_moves and misalignment is not None:
        back = misalignment - (misalignment + min(elements) * size) // BLOCK_BYTES * BLOCK_BYTES
        first = back // size + address.word
    if pattern.period in (0, lanes) or pattern.pitch == pattern.step * pattern.period:
        indices = counting(first, pattern.step * address.scale)
    else:
        lane = counting(0, 1)
        terms = [
            (lane >> (pattern.period.bit_length() - 1), pattern.pitch),
            (lane & (pattern.period - 1), pattern.step),
        ]
        indices = lane.like(first)
        for term, factor in terms:
            indices = term * (factor * address.scale) + indices if factor else indices
    for part in indices.parts:
        part.register.name = part.register.name or "index"
    if not base_moves:
        return _from_buffer_start(address, indices)
    return address.advanced(-back // address.stored.bytes), indices


def _windows(indexed: IndexedAddress, mask: LaneMask) -> Iterator[tuple[ir.Expr, Vector, LaneMask]]:
    """Split an access of 8-bit or 16-bit data into windows that uint16 indices can span."""
    base, indices = indexed
    if indices.element is U16:
        yield base.pointer(), indices, mask
    elif base.capacity <= _WINDOW:
        # Saturation keeps a bad index out of range, where the emulator reports it.
        yield base.pointer(), cast(indices, U16, saturate=True), mask
    else:
        last = (base.capacity - 1) // _WINDOW
        number = (indices >> U16.bits).minimum(last)
        for window in range(last + 1):
            within = cast(indices - window * _WINDOW, U16, saturate=True)
            start = base.advanced(window * _WINDOW).pointer()
            yield start, within, mask & number.compare("EQ", window)


def _halfword_masks(mask: LaneMask) -> Parts:
    """Mask registers for 16-bit indices. Of a 4-byte slot, only the first half may be active."""
    if mask.slot < 4:
        return mask.registers_for(U16)
    starts = pattern_register(mask.code, U8, "M4")
    starts.register.name = "slot_starts"
    if mask.is_full:
        return (starts,)
    (active,) = mask.registers_for(U32)
    return mask.code.compute(isa.AND, [BOOL], [active, active, starts])


def gather(indexed: IndexedAddress, mask: LaneMask) -> Vector:
    base, indices = indexed
    code, element = mask.code, base.element
    if not element.is_narrow:
        rows = zip(indices.parts, mask.registers_for(U32), strict=True)
        parts = [code.load(isa.GATHER, [element], [base.pointer(), *row])[0] for row in rows]
        return indices.with_parts(parts)
    result = None
    if element.bytes == 1:  # each arrives extended to 16 bits
        indexed = (Address(base.buffer, base.offset, U8), indices)
    for start, within, active in _windows(indexed, mask):
        rows = zip(within.parts, _halfword_masks(active), strict=True)
        types = [U16 if element.bytes == 1 else element]
        found = within.with_parts([code.load(isa.GATHER, types, [start, *row])[0] for row in rows])
        result = found if result is None else found.where(active, result)
    assert result is not None
    return resize(result, U8).viewed_as(element) if element.bytes == 1 else result


def scatter(indexed: IndexedAddress, value: Vector, mask: LaneMask) -> None:
    base, indices = indexed
    if not value.element.is_narrow:
        for row in zip(value.parts, indices.parts, mask.registers_for(U32), strict=True):
            value.code.effect(isa.SCATTER, [base.pointer(), *row])
        return
    parts = value.parts
    if value.element.bytes == 1:  # only the even lanes are written
        indexed = (Address(base.buffer, base.offset, U8), indices)
        spread = value if value.slot > 1 else resize(value.unsigned(), U16)
        parts = spread.viewed_as(U8).parts
    for start, within, active in _windows(indexed, mask):
        for row in zip(parts, within.parts, _halfword_masks(active), strict=True):
            value.code.effect(isa.SCATTER, [start, *row])
