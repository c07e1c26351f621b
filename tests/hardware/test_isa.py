"""The compiler's table against the emulator's. Each was written from the vendor's sources."""

import itertools

import pytest

from ascend_lang import emulator
from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, F32, U16, U32, UNSIGNED_OF_BYTES

TYPES = sorted(isa.ANY, key=str)

# The operands of the irregular rows. a, b and c are registers of the row's type,
# m is a mask, p a pointer, and s a scalar; the rest are declared in `accepts`.
OPERANDS = {
    isa.EXP_SUB: "(floats, b, c, m)",
    isa.TRUNCATE: "<{T}, RoundMode::CAST_RINT>(a, b, m)",
    isa.HISTOGRAMS: "<{T}, uint16_t, Reg::HistogramsBinType::BIN0, Reg::HistogramsType::FREQUENCY>"
    "(halfwords, b, m)",
    isa.UNSQUEEZE: "(a, m)",
    isa.ADD_CARRY: "(m, a, b, c, m)",
    isa.SUB_CARRY: "(m, a, b, c, m)",
    isa.ADDC: "(m, a, b, c, m, m)",
    isa.SUBC: "(m, a, b, c, m, m)",
    isa.MULL: "(a, b, c, c, m)",
    isa.COMPARE: "<{T}, CMPMODE::LT>(m, b, c, m)",
    isa.COMPARES: "<{T}, CMPMODE::LT>(m, b, s, m)",
    isa.REDUCE: "<Reg::ReduceType::MAX>(a, b, m)",
    isa.REDUCE_BLOCKS: "<Reg::ReduceType::MAX>(a, b, m)",
    isa.REDUCE_PAIRS: "<Reg::PairReduce::SUM>(a, b, m)",
    isa.MOVE: "(a, b)",
    isa.DUPLICATE: "(a, b, m)",
    isa.ARANGE: "(a, s)",
    isa.INTERLEAVE: "(a, b, c, c)",
    isa.DEINTERLEAVE: "(a, b, c, c)",
    isa.PERMUTE: "(a, b, lanes)",
    isa.SQUEEZE: "(a, b, m)",
    isa.PACK: "<{narrower}, {T}>(halves, b)",
    isa.UNPACK: "<{wider}, {T}>(doubles, b)",
    isa.LOAD: "(a, p)",
    isa.STORE: "(p, a, m)",
    isa.LOAD_UNALIGNED_PRE: "(ahead, p)",
    isa.LOAD_UNALIGNED: "(a, ahead, p)",
    isa.STORE_UNALIGNED: "(p, a, behind, 1)",
    isa.STORE_UNALIGNED_POST: "(p, behind, 0)",
    isa.GATHER: "(gathered, p, places, m)",
    isa.GATHER_BLOCKS: "(a, p, words, m)",
    isa.SCATTER: "(p, a, places, m)",
}
BY_FORM = {
    isa.UNARY: "(a, b, m)",
    isa.BINARY: "(a, b, c, m)",
    isa.BINARY_INTO: "(a, b, c, m)",
    isa.WITH_SCALAR: "(a, b, s, m)",
    isa.WITH_SCALAR_INTO: "(a, b, s, m)",
    isa.SHIFT: "(a, b, counts, m)",
    isa.SHIFT_BY_SCALAR: "(a, b, int16_t(1), m)",
}
UNTYPED = (isa.CAST, isa.CREATE_MASK, isa.UPDATE_MASK, isa.BARRIER)


def accepts(call, element, extra=""):
    """Whether the emulator takes `call`, in a function of registers of `element`."""
    size = element.bytes
    registers = {
        "a, b, c": element,
        "floats": F32,
        "halfwords": U16,
        "words": U32,
        "counts": element.signed,
        "lanes": element.unsigned,
        "places": U16 if element.is_narrow else U32,
        "gathered": U16 if size == 1 else element,
        "halves": UNSIGNED_OF_BYTES[max(size // 2, 1)],
        "doubles": element.resized(min(2 * size, 8)),
    }
    names = {"narrower": registers["halves"].c_name, "wider": registers["doubles"].c_name}
    declarations = [
        f"Reg::RegTensor<{t.c_name}> {n};" for n, t in registers.items() if n[0] == "a" or n in call
    ]
    scalar = element.c_name if element in isa.NUMBERS else "float"
    text = f"""
        #include "kernel_operator.h"
        using namespace AscendC;
        __simd_vf__ inline void f(__ubuf__ {element.c_name}* p, {scalar} s) {{
            {" ".join(declarations)} {extra}
            Reg::MaskReg m; Reg::UnalignRegForLoad ahead; Reg::UnalignRegForStore behind;
            Reg::{call.format(T=element.c_name, **names)};
        }}
        __global__ __vector__ void k({scalar} s) {{
            asc_vf_call<f>((__ubuf__ {element.c_name}*)0, s);
        }}
    """
    try:
        emulator.load(text)
    except emulator.SourceError:
        return False
    return True


@pytest.mark.parametrize(
    "row", [row for row in isa.INSTRUCTIONS if row not in UNTYPED], ids=lambda row: row.name
)
def test_both_sides_agree_on_an_instructions_types(row):
    call = row.name + (OPERANDS.get(row) or BY_FORM[row.form])
    emulated = {element.name for element in TYPES if accepts(call, element)}
    assert emulated == {element.name for element in row.types - {BOOL}}


def casts(source, target, saturates, rounding):
    fields = (
        "ZERO" if source.bytes != target.bytes else "UNKNOWN",
        "SAT" if saturates else "UNKNOWN",
        f"CAST_{rounding}" if rounding else "UNKNOWN",
    )
    trait = "Reg::RegLayout::{}, Reg::SatMode::{}, Reg::MaskMergeMode::ZEROING, RoundMode::{}"
    extra = f"Reg::RegTensor<{target.c_name}> d;"
    extra += f"static constexpr Reg::CastTrait t = {{{trait.format(*fields)}}};"
    return accepts(f"Cast<{target.c_name}, {{T}}, t>(d, a, m)", source, extra)


def test_the_emulator_takes_every_listed_conversion():
    refused = [
        (source.name, target.name, rounding)
        for (source, target), conversion in isa.CONVERSIONS.items()
        for rounding in conversion.roundings or [None]
        if not casts(source, target, conversion.saturates, rounding)
    ]
    assert not refused


@pytest.mark.sweep
def test_the_emulator_has_no_other_conversion():
    pairs = set(itertools.permutations(isa.CAST.types, 2)) - set(isa.CONVERSIONS)
    traits = list(itertools.product((False, True), (None, "RINT")))
    assert not [pair for pair in pairs if any(casts(*pair, *trait) for trait in traits)]
