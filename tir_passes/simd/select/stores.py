"""Stores: the cheapest instruction that writes the active lanes, and no other byte."""

from collections.abc import Callable
from dataclasses import replace

from tvm import ir

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import U32, UNSIGNED_OF_BYTES
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.ops.vector import Pattern
from ascend_lang.tir_passes.ir.values import as_index, known_int
from ascend_lang.tir_passes.simd.allocate.program import RegisterOperand, assign, clamped
from ascend_lang.tir_passes.simd.select import indexed
from ascend_lang.tir_passes.simd.select.addresses import Address
from ascend_lang.tir_passes.simd.select.loads import BLOCK_COPY, block_stride, is_contiguous
from ascend_lang.tir_passes.simd.select.masks import LaneMask, PrefixMask
from ascend_lang.tir_passes.simd.select.values import Value
from ascend_lang.tir_passes.simd.select.vectors import Vector, even_and_odd, interleave
from ascend_lang.tir_passes.simd.select.wide import WideVector


def store(address: Address, value: Vector | WideVector, pattern: Pattern, mask: LaneMask) -> None:
    if mask.active_limit == 0:
        return
    is_run = is_contiguous(pattern, mask.active_limit)
    is_run = is_run and (address.misalignment() == 0 or not _needs_clamp_in_loop(value, mask))
    if isinstance(value, WideVector):
        if is_run and isinstance(mask, PrefixMask):
            return _contiguous_words(address, value, mask)
    elif is_run and _contiguous(address, value, mask):
        return
    elif stride := block_stride(address, pattern, value.lanes):
        masks = mask.registers_for(value.element)
        args = [address.pointer(), *value.parts, as_index(stride), *masks]
        return value.code.effect(isa.STORE, args, [value.element.c_name, BLOCK_COPY])
    scatter(address, value, mask, lambda at: indexed.from_pattern(at, pattern, mask))


def _needs_clamp_in_loop(value: Vector | WideVector, mask: LaneMask) -> bool:
    """Whether an unaligned store would have to limit a count that changes from trip to trip."""
    if not isinstance(mask, PrefixMask) or not mask.code.scalars.varies(mask.count):
        return False
    fewest, most = mask.code.facts.extremes(mask.count)
    return len(value.parts) > 1 or fewest < 0 or most > value.lanes


def scatter(
    address: Address,
    value: Value,
    mask: LaneMask,
    locate: Callable[[Address], indexed.IndexedAddress],
) -> None:
    """`locate` gives the lanes' places, from an address. A 64-bit value goes word by word."""
    if not isinstance(value, WideVector):
        return indexed.scatter(locate(address), value, mask)
    for place, word in zip(address.words(), (value.low, value.high), strict=True):
        indexed.scatter(locate(place), word, mask)


def _contiguous_words(address: Address, value: WideVector, mask: PrefixMask) -> None:
    for half in (0, 1):
        place = replace(address.advanced(half * value.lanes // 2), element=U32)
        active = _prefix(mask, value.lanes, mask.count * 2 - half * value.lanes)
        if active.active_limit:
            _contiguous(place, interleave(value.low, value.high, half), active)


def _prefix(like: LaneMask, lanes: int, count: ir.Expr) -> PrefixMask:
    return PrefixMask(like.code, lanes, Facts().simplify(count))


def _aligned(address: Address, value: Vector, slot: int, registers: list[RegisterOperand]) -> None:
    """`StoreAlign` of one or two registers and a mask, in which lanes are `slot` bytes apart."""
    element, pair = value.element, len(registers) - 1
    shape = (element.bytes, slot, pair)
    dist = next(d for d in isa.STORE_DISTRIBUTIONS if (d.size, d.slot, d.registers) == shape)
    plain = dist.name.startswith("NORM")
    template = [] if plain else [element.c_name, f"Reg::StoreDist::DIST_{dist.name}"]
    value.code.effect(isa.STORE, [address.pointer(), *registers], template)


def _contiguous(address: Address, value: Vector, mask: LaneMask) -> bool:
    """Store neighbouring elements. False if only a scatter can."""
    element, all_lanes = value.element, value.code.all_lanes
    is_aligned = address.misalignment() == 0
    if isinstance(mask, PrefixMask) and known_int(mask.count) == 1:
        _aligned(address, value, REGISTER_BYTES, [value.parts[0], all_lanes(element)])
    elif is_aligned and len(value.parts) == 1:
        _aligned(address, value, value.slot, [*value.parts, *mask.registers_for(element)])
    elif is_aligned and len(value.parts) == 2 and mask.is_full:
        _aligned(address, value, element.bytes, [*value.parts, all_lanes(element)])
    elif not isinstance(mask, PrefixMask):
        return False
    elif len(value.parts) == 1:
        is_inside = value.code.scalars.varies(mask.count)  # or `store` would have scattered
        _unaligned(address, value, mask.count if is_inside else clamped(mask.count, value.lanes))
    else:
        lanes = value.lanes // 2
        for half in (0, 1):
            active = _prefix(mask, lanes, mask.count - half * lanes)
            if active.active_limit:
                place = address.advanced(half * lanes // address.scale)
                _contiguous(place, interleave(*even_and_odd(value), half), active)
    return True


def _unaligned(address: Address, value: Vector, count: ir.Expr) -> None:
    """`count` lanes to any address. A loop that advances by as many flushes only at its end."""
    code, element, (part,), width = value.code, value.element, value.parts, value.slot
    while width > element.bytes:
        width //= 2
        unit = UNSIGNED_OF_BYTES[width]
        part = code.compute(isa.DEINTERLEAVE, [unit] * 2, [part.viewed_as(unit)] * 2)[0]
    scope, known = code.scopes[-1], known_int(count)
    start = address.stream_start(code, known) if known else None
    number = 0
    most_streams = code.options.target.unaligned_registers - 1  # one serves all the other stores
    if start and scope.loop and scope.loop.store_streams < most_streams:
        number = scope.loop.store_streams = scope.loop.store_streams + 1
    state = code.function.variable(f"unwritten{number or ''}", "Reg::UnalignRegForStore")
    cursor = code.function.variable(f"target{number or ''}", f"__ubuf__ {element.c_name}*")
    flush = code.new_op(isa.STORE_UNALIGNED_POST, [], [cursor, state, as_index(0)], [], code.depth)
    if start and number:
        code.scopes[-2].block.append(assign(cursor, start.pointer(), code.span))
    else:
        code.append(assign(cursor, address.pointer(), code.span))
    code.effect(isa.STORE_UNALIGNED, [cursor, part.viewed_as(element), state, count])
    (scope.after if number else scope.block).append(flush)
