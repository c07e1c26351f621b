"""Lane-wise intrinsics whose operands or results fit no regular form."""

from typing import Any

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, F32, U8, U16
from ascend_lang.language.base.value import Value, scalar_dtype
from ascend_lang.language.simd import operands, regular
from ascend_lang.language.simd.operands import ZEROING, Operands, computed
from ascend_lang.tir_passes.ir.values import element_type

__all__ = [
    "chistv2", "dhistv2", "vaddc", "vaddcs", "vcmp", "vcmps", "vcvt", "vdiv", "vexpdif", "vlrelu",
    "vmull", "vprelu", "vsel", "vsubc", "vsubcs",
]  # fmt: skip

_COMPARISONS = {mode.lower(): mode for mode in ("EQ", "NE", "LT", "LE", "GT", "GE")}
_ROUNDINGS = {
    "ROUND_R": "RINT",
    "ROUND_A": "ROUND",
    "ROUND_F": "FLOOR",
    "ROUND_C": "CEIL",
    "ROUND_Z": "TRUNC",
    "ROUND_O": "ODD",
    "ROUND_H": "HYBRID",
}


def vlrelu(src: Any, alpha: Any, mask: Any = None) -> Value:
    """`src` where it is positive, and else `alpha * src`, for a scalar `alpha`."""
    return regular.apply("vlrelu", isa.LEAKY_RELU, (src, alpha), mask)


def vprelu(src0: Any, src1: Any, mask: Any = None) -> Value:
    """`src0` where it is positive, and else `src0 * src1`."""
    return regular.apply("vprelu", isa.PRELU, (src0, src1), mask)


def vsel(src0: Any, src1: Any, mask: Any) -> Value:
    """`src0` in the lanes of `mask`, and `src1` in the rest."""
    return regular.apply("vsel", isa.SELECT, (src0, src1), mask)


def vexpdif(src0: Any, src1: Any, mask: Any = None) -> Value:
    """`exp(src0 - src1)`, in float32."""
    given = Operands("vexpdif")
    args = [*given.registers([F32], src0, src1), given.mask(mask)]
    return Value(computed(isa.EXP_SUB, F32, args))


def vdiv(
    src0: Any, src1: Any, mask: Any = None, mode: str = ZEROING, precision: Any = None
) -> Value:
    """`src0 / src1`. In float32 it is correctly rounded, unless `precision` is "ftz_true".

    In a kernel whose own precision is "fast", that is the default.
    """
    return regular.apply("vdiv", isa.DIV, (src0, src1), mask, mode, precision)


def _histogram(name: str, kind: str, dst: Any, src: Any, mask: Any, bin: Any) -> None:
    given = Operands(name)
    half = given.choice("bin", bin, {n: f"Reg::HistogramsBinType::BIN{n}" for n in (0, 1)})
    template = [U8.c_name, U16.c_name, half, f"Reg::HistogramsType::{kind}"]
    args = [given.register(dst, [U16]), given.register(src, [U8]), given.mask(mask)]
    call = computed(isa.HISTOGRAMS, U16, args, template, accumulates=True)
    given.mutable(dst).store(Value(call))


def dhistv2(dst: Any, src: Any, mask: Any = None, bin: Any = 0) -> None:
    """Add to lane i of `dst` how many bytes equal `128 * bin + i`."""
    _histogram("dhistv2", "FREQUENCY", dst, src, mask, bin)


def chistv2(dst: Any, src: Any, mask: Any = None, bin: Any = 0) -> None:
    """Add to lane i of `dst` how many bytes are at most `128 * bin + i`."""
    _histogram("chistv2", "ACCUMULATE", dst, src, mask, bin)


def _two_results(
    name: str, instruction: isa.VectorInstruction, src0: Any, src1: Any, *masks: Any
) -> tuple[Value, Value]:
    given = Operands(name)
    sources = given.registers(instruction.types, src0, src1)
    element = element_type(sources[0])
    results = [element if instruction is isa.MULL else BOOL, element]
    return operands.computed_pair(instruction, results, [*sources, *map(given.mask, masks)])


def vmull(src0: Any, src1: Any, mask: Any = None) -> tuple[Value, Value]:
    """The low and high words of the product."""
    return _two_results("vmull", isa.MULL, src0, src1, mask)


def vaddc(src0: Any, src1: Any, mask: Any = None) -> tuple[Value, Value]:
    """The carry mask and the sum."""
    return _two_results("vaddc", isa.ADD_CARRY, src0, src1, mask)


def vsubc(src0: Any, src1: Any, mask: Any = None) -> tuple[Value, Value]:
    """The mask of lanes that do not borrow, and the difference."""
    return _two_results("vsubc", isa.SUB_CARRY, src0, src1, mask)


def vaddcs(src0: Any, src1: Any, carrysrcp: Any, mask: Any = None) -> tuple[Value, Value]:
    """`vaddc`, with a carry coming in."""
    return _two_results("vaddcs", isa.ADDC, src0, src1, carrysrcp, mask)


def vsubcs(src0: Any, src1: Any, carrysrcp: Any, mask: Any = None) -> tuple[Value, Value]:
    """`vsubc`, with a carry coming in."""
    return _two_results("vsubcs", isa.SUBC, src0, src1, carrysrcp, mask)


def _compare(
    given: Operands, row: isa.VectorInstruction, sources: list[Any], mask: Any, op: Any
) -> Value:
    mode = given.choice("comparison", str(op).lower(), _COMPARISONS)
    template = [element_type(sources[0]).c_name, f"CMPMODE::{mode}"]
    return Value(computed(row, BOOL, [*sources, given.mask(mask)], template))


def vcmp(src0: Any, src1: Any, mask: Any = None, op: str = "eq") -> Value:
    """The mask of active lanes where `src0 op src1` holds."""
    given = Operands("vcmp")
    return _compare(given, isa.COMPARE, given.registers(isa.COMPARE.types, src0, src1), mask, op)


def vcmps(src: Any, scalar: Any, mask: Any = None, op: str = "lt") -> Value:
    """The mask of active lanes where `src op scalar` holds."""
    given = Operands("vcmps")
    source = given.register(src, isa.COMPARES.types)
    sources = [source, given.scalar(scalar, element_type(source))]
    return _compare(given, isa.COMPARES, sources, mask, op)


def vcvt(
    src: Any,
    target_dtype: Any,
    mask: Any = None,
    round: str = "ROUND_R",
    sat: bool = True,
    part: Any = 0,
    mode: str = ZEROING,
) -> Value:
    """One conversion. Of each run of narrow lanes, number `part` pairs with the wide lane."""
    given = Operands("vcvt")
    register, target = given.register(src), scalar_dtype(target_dtype).element
    source = element_type(register)
    conversion = isa.CONVERSIONS.get((source, target))
    if conversion is None:
        targets = ", ".join(to.name for start, to in isa.CONVERSIONS if start is source)
        hint = f"the chip converts {source} to {targets or 'nothing'}"
        raise given.refusal(f"cannot convert {source} to {target}", help=hint)
    allowed = conversion.roundings or _ROUNDINGS.values()
    roundings = {key: name for key, name in _ROUNDINGS.items() if name in allowed}
    rounding = given.choice("rounding", round, roundings)
    layouts = isa.layout_count(source, target)
    layout = given.choice("part", part, {n: n for n in range(layouts)}) if layouts > 1 else 0
    active = given.mask(mask)
    options: dict[str, Any] = {"layout": layout, "rounding": rounding, "saturate": bool(sat)}
    result = computed(isa.CAST, target, [register, active], **options)
    if given.merges(mode) and source.bytes != target.bytes:
        reason = "merges only between types of one size"
        raise given.refusal(reason, "unsupported", help="combine the parts with T.simd.vor")
    return given.in_mode(result, mode, active)
