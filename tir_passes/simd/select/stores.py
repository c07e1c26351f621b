"""Stores: the cheapest instruction that writes the active lanes, and no other byte."""

from dataclasses import replace

from tvm import ir

from ascend_lang.hardware import isa
from ascend_lang.hardware.chip import UNALIGNED_REGISTERS
from ascend_lang.hardware.dtypes import U32
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.ops.vector import CONTIGUOUS, Pattern
from ascend_lang.tir_passes.ir.values import as_index, known_int
from ascend_lang.tir_passes.simd.allocate.program import Operand, Scalar, assign
from ascend_lang.tir_passes.simd.select import indexed
from ascend_lang.tir_passes.simd.select.addresses import Address
from ascend_lang.tir_passes.simd.select.loads import BLOCK_COPY, block_stride, is_contiguous, words
from ascend_lang.tir_passes.simd.select.masks import Leading, Mask, clamped
from ascend_lang.tir_passes.simd.select.vectors import Vector, even_and_odd, interleave
from ascend_lang.tir_passes.simd.select.wide import Wide


def store(address: Address, value: Vector | Wide, pattern: Pattern, mask: Mask) -> None:
    if mask.reach == 0:
        return
    if isinstance(value, Wide):
        _store_wide(address, value, pattern, mask)
    elif not (is_contiguous(pattern, mask.reach) and _contiguous(address, value, mask)):
        stride = block_stride(address, pattern, value.lanes)
        if stride:
            args = [
                address.pointer(),
                *value.parts,
                as_index(stride),
                *mask.governing(value.element),
            ]
            value.code.effect(isa.STORE, args, [value.element.c_name, BLOCK_COPY])
        else:
            indexed.scatter(indexed.patterned(address, pattern, mask), value, mask)


def _store_wide(address: Address, value: Wide, pattern: Pattern, mask: Mask) -> None:
    if not (is_contiguous(pattern, mask.reach) and isinstance(mask, Leading)):
        for place, word in zip(words(address), (value.low, value.high), strict=True):
            indexed.scatter(indexed.patterned(place, pattern, mask), word, mask)
        return
    for half in (0, 1):
        place = replace(address.advanced(half * value.lanes // 2), element=U32)
        active = _leading(mask, value.lanes, mask.count * 2 - half * value.lanes)
        if active.reach:
            _contiguous(place, interleave(value.low, value.high, half), active)


def _leading(like: Mask, lanes: int, count: ir.Expr) -> Leading:
    return Leading(like.code, lanes, Facts().simplify(count))


def _aligned(address: Address, value: Vector, slot: int, registers: list[Operand]) -> None:
    """`StoreAlign` of one or two registers and a mask, in which lanes are `slot` bytes apart."""
    element, pair = value.element, len(registers) - 1
    shape = (element.bytes, slot, pair)
    dist = next(d for d in isa.STORE_DISTRIBUTIONS if (d.size, d.slot, d.registers) == shape)
    plain = dist.name.startswith("NORM")
    template = [] if plain else [element.c_name, f"Reg::StoreDist::DIST_{dist.name}"]
    value.code.effect(isa.STORE, [address.pointer(), *registers], template)


def _contiguous(address: Address, value: Vector, mask: Mask) -> bool:
    """Store neighbouring elements. False if only a scatter can."""
    element, every_lane = value.element, value.code.every_lane
    is_aligned = address.residue() == 0
    if isinstance(mask, Leading) and known_int(mask.count) == 1:
        _aligned(address, value, REGISTER_BYTES, [value.parts[0], every_lane(element)])
    elif is_aligned and len(value.parts) == 1:
        _aligned(address, value, value.slot, [*value.parts, *mask.governing(element)])
    elif is_aligned and len(value.parts) == 2 and mask.is_full:
        _aligned(address, value, element.bytes, [*value.parts, every_lane(element)])
    elif not isinstance(mask, Leading):
        return False
    elif len(value.parts) == 1:
        _unaligned(address, value, clamped(mask.count, value.lanes))
    else:
        lanes = value.lanes // 2
        for half in (0, 1):
            active = _leading(mask, lanes, mask.count - half * lanes)
            if active.reach:
                place = address.advanced(half * lanes // address.scale)
                _contiguous(place, interleave(*even_and_odd(value), half), active)
    return True


def _unaligned(address: Address, value: Vector, count: ir.Expr) -> None:
    """`count` lanes to any address. A loop that walks on by as many flushes only at its end."""
    code, element, (part,), width = value.code, value.element, value.parts, value.slot
    while width > element.bytes:
        width //= 2
        unit = isa.UNSIGNED_OF_BYTES[width]
        part = code.compute(isa.DEINTERLEAVE, [unit] * 2, [part.viewed_as(unit)] * 2)[0]
    scope, known = code.scopes[-1], known_int(count)
    start = address.stream_start(code, known) if known else None
    number = 0
    if start and scope.loop and scope.loop.store_streams + 1 < UNALIGNED_REGISTERS:
        number = scope.loop.store_streams = scope.loop.store_streams + 1
    state = code.variable(f"unwritten{number or ''}", "Reg::UnalignRegForStore")
    cursor = code.variable(f"target{number or ''}", f"__ubuf__ {element.c_name}*")
    flush = code.step(isa.STORE_UNALIGNED_POST, [], [cursor, state, as_index(0)], [], code.depth)
    if start and number:
        code.scopes[-2].block.append(Scalar(assign(cursor, start.pointer(), code.span)))
    else:
        code.append(Scalar(assign(cursor, address.pointer(), code.span)))
    code.effect(isa.STORE_UNALIGNED, [cursor, part.viewed_as(element), state, count])
    (scope.after if number else scope.block).append(flush)


def store_first(address: Address, value: Vector | Wide) -> None:
    store(address, value, CONTIGUOUS, Leading(value.code, value.lanes, 1))
