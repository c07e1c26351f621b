"""The `Cast` instruction, applied to the parts of a vector."""

import operator
from functools import reduce

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.tir_passes.simd.allocate.program import RegisterOperand
from ascend_lang.tir_passes.simd.select.builder import MachineBuilder
from ascend_lang.tir_passes.simd.select.vectors import Vector, filled, part_count

_LAYOUTS = ("ZERO", "ONE", "TWO", "THREE")


def cast_register(
    code: MachineBuilder,
    source: RegisterOperand,
    target: ElementType,
    layout: int = 0,
    rounding: str = "RINT",
    saturate: bool = False,
    mask: RegisterOperand | None = None,
) -> RegisterOperand:
    """One `Cast`. Of each run of narrow lanes, number `layout` pairs with the wide lane."""
    conversion = isa.CONVERSIONS[source.element, target]
    place = _LAYOUTS[layout] if source.element.bytes != target.bytes else None
    overflow = ("SAT" if saturate else "NO_SAT") if conversion.saturates else None
    mode = rounding if conversion.roundings else None
    fields = [
        f"Reg::RegLayout::{place or 'UNKNOWN'}",
        f"Reg::SatMode::{overflow or 'UNKNOWN'}",
        "Reg::MaskMergeMode::ZEROING",
        f"RoundMode::{f'CAST_{mode}' if mode else 'UNKNOWN'}",
    ]
    words = [word.title().replace("_", "") for word in (mode, overflow) if word]
    stem = "".join(words or ["Widen"]) + (f"Part{layout}" if place else "")
    trait = code.function.constant(stem, "Reg::CastTrait", fields)
    template = [target.c_name, source.element.c_name, trait]
    args = [source, mask or code.all_lanes(source.element)]
    return code.compute(isa.CAST, [target], args, template)[0]


def cast(
    vector: Vector, target: ElementType, rounding: str = "RINT", saturate: bool = False
) -> Vector:
    """For a pair of types in `isa.CONVERSIONS`."""
    code, sources, count = vector.code, len(vector.parts), part_count(target, vector.lanes)

    def one(source: RegisterOperand, layout: int) -> RegisterOperand:
        return cast_register(code, source, target, layout, rounding, saturate)

    if count >= sources:
        stride = vector.width // vector.element.bytes
        parts = [one(vector.parts[p % sources], p // sources * stride) for p in range(count)]
        return vector.with_parts(parts)
    # Narrowing zeroes the lanes that it does not write, so the pieces merge with Or.
    stride = vector.slot * count // target.bytes
    pieces = [
        vector.with_parts([one(part, n * stride) for part in vector.parts[n * count :][:count]])
        for n in range(sources // count)
    ]
    merged: Vector = reduce(operator.or_, (piece.unsigned() for piece in pieces))
    return merged.viewed_as(target)


def resize(vector: Vector, target: ElementType) -> Vector:
    """An integer as another, extended by its own sign or wrapped."""
    source = vector.element
    if vector.number is not None:
        return filled(vector.code, target, vector.lanes, vector.number)
    if target.bytes > source.bytes:
        vector = cast(vector, source.resized(target.bytes))
    elif part_count(target, vector.lanes) < len(vector.parts):
        vector = cast(vector.unsigned(), target.unsigned)
    return vector.viewed_as(target)
