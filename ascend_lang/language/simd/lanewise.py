"""Intrinsics that work lane by lane. Most are one row of the instruction table and a name."""

from collections.abc import Callable, Mapping
from typing import Any

from tvm import ir

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, F32, S16, U8, U16, ElementType
from ascend_lang.language.base.tile import Tile
from ascend_lang.language.base.value import Value, describe, scalar_dtype
from ascend_lang.language.simd.operands import (
    ZEROING,
    Operands,
    bits_of,
    computed,
    computed_pair,
    described,
    viewed,
)
from ascend_lang.tir_passes.ir import buffers
from ascend_lang.tir_passes.ir.ops import intrinsics
from ascend_lang.tir_passes.ir.values import element_type

Intrinsic = Callable[..., Any]
Precisions = Mapping[str, str | None]

_BITWISE = (isa.AND, isa.OR, isa.XOR, isa.NOT, isa.SELECT)  # these also run on the bits of floats
_LEFT_SHIFTS = (isa.SHIFT_LEFT, isa.SHIFT_LEFTS)
_COMPARISONS = {mode.lower(): mode for mode in ("EQ", "NE", "LT", "LE", "GT", "GE")}
_ROUNDINGS = {
    "ROUND_R": "RINT",
    "ROUND_A": "ROUND",
    "ROUND_F": "FLOOR",
    "ROUND_C": "CEIL",
    "ROUND_Z": "TRUNC",
    "ROUND_O": "ODD",
}


def _sources(given: Operands, instruction: isa.Instruction, first: Any, second: Any) -> list[Any]:
    types = isa.ANY if instruction in _BITWISE else instruction.types
    if instruction.form is isa.Form.BINARY and instruction not in (isa.SHIFT_LEFT, isa.SHIFT_RIGHT):
        return given.registers(types, first, second)
    source = given.register(first, types)
    element = element_type(source)
    if instruction.form is isa.Form.UNARY:
        return [source]
    if instruction.form is isa.Form.BINARY:
        return [source, given.integers_as(second, isa.SIGNED_OF_BYTES[element.bytes])]
    is_shift = instruction in (isa.SHIFT_LEFTS, isa.SHIFT_RIGHTS)
    return [source, given.scalar(second, S16 if is_shift else element)]


def _apply(
    name: str,
    instruction: isa.Instruction,
    operands: tuple[Any, Any],
    mask: Any,
    mode: Any = ZEROING,
    precision: Callable[[Operands, ElementType], str | None] = lambda *_: None,
) -> Value:
    given = Operands(name)
    sources, active = _sources(given, instruction, *operands), given.mask(mask)
    element = element_type(sources[0])
    if element not in instruction.types:
        sources = list(map(bits_of, sources))
    elif instruction in _LEFT_SHIFTS:  # the vendor's pages disagree on the signed form
        sources[0] = bits_of(sources[0])
    form = precision(given, element)
    options = {"precision": form} if form else {}
    result = computed(instruction, element_type(sources[0]), [*sources, active], **options)
    return given.in_mode(viewed(result, element), mode, lambda: active)


def _lanewise(name: str, instruction: isa.Instruction) -> Intrinsic:
    def unary(src: Any, mask: Any = None, mode: str = ZEROING) -> Value:
        return _apply(name, instruction, (src, None), mask, mode)

    def binary(src0: Any, src1: Any, mask: Any = None, mode: str = ZEROING) -> Value:
        return _apply(name, instruction, (src0, src1), mask, mode)

    def with_scalar(src: Any, scalar: Any, mask: Any = None, mode: str = ZEROING) -> Value:
        return _apply(name, instruction, (src, scalar), mask, mode)

    forms: dict[isa.Form, Intrinsic] = {isa.Form.UNARY: unary, isa.Form.BINARY: binary}
    function = forms.get(instruction.form, with_scalar)
    return described(function, name, f"`Reg::{instruction.name}`, lane by lane.")


vadd = _lanewise("vadd", isa.ADD)
vsub = _lanewise("vsub", isa.SUB)
vmul = _lanewise("vmul", isa.MUL)
vmax = _lanewise("vmax", isa.MAX)
vmin = _lanewise("vmin", isa.MIN)
vabsdif = _lanewise("vabsdif", isa.ABS_SUB)
vand = _lanewise("vand", isa.AND)
vor = _lanewise("vor", isa.OR)
vxor = _lanewise("vxor", isa.XOR)
vnot = _lanewise("vnot", isa.NOT)
vshl = _lanewise("vshl", isa.SHIFT_LEFT)
vshr = _lanewise("vshr", isa.SHIFT_RIGHT)
vabs = _lanewise("vabs", isa.ABS)
vneg = _lanewise("vneg", isa.NEG)
vrelu = _lanewise("vrelu", isa.RELU)
vadds = _lanewise("vadds", isa.ADDS)
vmuls = _lanewise("vmuls", isa.MULS)
vmaxs = _lanewise("vmaxs", isa.MAXS)
vmins = _lanewise("vmins", isa.MINS)
vshls = _lanewise("vshls", isa.SHIFT_LEFTS)
vshrs = _lanewise("vshrs", isa.SHIFT_RIGHTS)


def vlrelu(src: Any, alpha: Any, mask: Any = None) -> Value:
    """`src` where it is positive, and else `alpha * src`, for a scalar `alpha`."""
    return _apply("vlrelu", isa.LEAKY_RELU, (src, alpha), mask)


def vprelu(src0: Any, src1: Any, mask: Any = None) -> Value:
    """`src0` where it is positive, and else `src0 * src1`."""
    return _apply("vprelu", isa.PRELU, (src0, src1), mask)


def vsel(src0: Any, src1: Any, mask: Any) -> Value:
    """`src0` in the lanes of `mask`, and `src1` in the rest."""
    return _apply("vsel", isa.SELECT, (src0, src1), mask)


def vexpdif(src0: Any, src1: Any, mask: Any = None) -> Value:
    """`exp(src0 - src1)`, in float32."""
    given = Operands("vexpdif")
    return Value(
        computed(isa.EXP_SUB, F32, [*given.registers([F32], src0, src1), given.mask(mask)])
    )


def _chosen(
    precision: Any, forms: Precisions, default: str | None = None
) -> Callable[[Operands, ElementType], str | None]:
    def choose(given: Operands, element: ElementType) -> str | None:
        if precision is None:
            return default if element is F32 else None
        form = given.choice("precision", str(precision).lower(), {"ftz_true": None, **forms})
        if form and element is not F32:
            raise given.refusal(f"has precision {precision!r} only for float32, not {element}")
        return form

    return choose


def vdiv(
    src0: Any, src1: Any, mask: Any = None, mode: str = ZEROING, precision: Any = None
) -> Value:
    """In float32 correctly rounded, unless `precision` is "ftz_true" or the kernel's is "fast"."""
    forms = dict.fromkeys(("exact", "vdiv_0ulp_ftz_true"), intrinsics.ROUNDED)
    chosen = _chosen(precision, forms, intrinsics.ROUNDED_UNLESS_FAST)
    return _apply("vdiv", isa.DIV, (src0, src1), mask, mode, chosen)


def _special(name: str, instruction: isa.Instruction, ulps: int) -> Intrinsic:
    spellings = ("ftz_false", f"{name}_{ulps}ulp_ftz_false")
    forms = dict.fromkeys(spellings, intrinsics.EXACT)

    def apply(src: Any, mask: Any = None, mode: str = ZEROING, precision: Any = None) -> Value:
        return _apply(name, instruction, (src, None), mask, mode, _chosen(precision, forms))

    text = f'`Reg::{instruction.name}`. `precision="ftz_false"` keeps subnormals.'
    return described(apply, name, text)


vexp = _special("vexp", isa.EXP, 1)
vln = _special("vln", isa.LN, 1)
vsqrt = _special("vsqrt", isa.SQRT, 0)


def _update(given: Operands, dst: Any, result: Callable[[], Value]) -> None:
    place = dst.place if isinstance(dst, Value) else None
    if not isinstance(place, Tile) or place.scope not in (buffers.VARIABLE, buffers.LOCAL):
        hint = "allocate it with T.simd.alloc_var or T.simd.alloc_local"
        raise given.refusal(f"updates a mutable register, not {describe(dst)}", help=hint)
    place.store(result())


def _accumulate(
    name: str,
    instruction: isa.Instruction,
    dst: Any,
    operands: tuple[Any, Any],
    mask: Any,
    mode: Any,
) -> None:
    given = Operands(name)

    def result() -> Value:
        old, _ = given.registers(instruction.types, dst, operands[0])
        args = [old, *_sources(given, instruction, *operands), given.mask(mask)]
        call = computed(instruction, element_type(old), args, accumulates=True)
        return given.in_mode(call, mode, lambda: args[-1])

    _update(given, dst, result)


def vmula(dst: Any, src0: Any, src1: Any, mask: Any = None, mode: str = ZEROING) -> None:
    """`dst = src0 * src1 + dst`, rounded once."""
    _accumulate("vmula", isa.MUL_ADD_DST, dst, (src0, src1), mask, mode)


def vmadd(dst: Any, src0: Any, src1: Any, mask: Any = None, mode: str = ZEROING) -> None:
    """`dst = dst * src0 + src1`, rounded once."""
    _accumulate("vmadd", isa.MUL_DST_ADD, dst, (src0, src1), mask, mode)


def vaxpy(dst: Any, src: Any, scalar: Any, mask: Any = None, mode: str = ZEROING) -> None:
    """`dst = src * scalar + dst`, rounded once."""
    _accumulate("vaxpy", isa.AXPY, dst, (src, scalar), mask, mode)


def _histogram(name: str, kind: str, text: str) -> Intrinsic:
    def apply(dst: Any, src: Any, mask: Any = None, bin: Any = 0) -> None:
        given = Operands(name)
        half = given.choice("bin", bin, {n: f"Reg::HistogramsBinType::BIN{n}" for n in (0, 1)})
        template = [U8.c_name, U16.c_name, half, f"Reg::HistogramsType::{kind}"]
        args = [given.register(dst, [U16]), given.register(src, [U8]), given.mask(mask)]
        call = computed(isa.HISTOGRAMS, U16, args, template, accumulates=True)
        _update(given, dst, lambda: Value(call))

    return described(apply, name, f"Add to lane i of `dst` how many bytes {text} `128 * bin + i`.")


dhistv2 = _histogram("dhistv2", "FREQUENCY", "equal")
chistv2 = _histogram("chistv2", "ACCUMULATE", "are at most")


def _two_results(name: str, instruction: isa.Instruction, text: str) -> Intrinsic:
    def pair(src0: Any, src1: Any, *masks: Any) -> tuple[Value, Value]:
        given = Operands(name)
        sources = given.registers(instruction.types, src0, src1)
        element = element_type(sources[0])
        results = [element if instruction is isa.MULL else BOOL, element]
        return computed_pair(instruction, results, [*sources, *map(given.mask, masks)])

    def plain(src0: Any, src1: Any, mask: Any = None) -> tuple[Value, Value]:
        return pair(src0, src1, mask)

    def with_carry(src0: Any, src1: Any, carrysrcp: Any, mask: Any = None) -> tuple[Value, Value]:
        return pair(src0, src1, carrysrcp, mask)

    if instruction in (isa.ADDC, isa.SUBC):
        return described(with_carry, name, text)
    return described(plain, name, text)


vaddc = _two_results("vaddc", isa.ADD_CARRY, "The carry mask and the sum.")
vsubc = _two_results(
    "vsubc", isa.SUB_CARRY, "The mask of lanes that do not borrow, and the difference."
)
vaddcs = _two_results("vaddcs", isa.ADDC, "`vaddc`, with a carry coming in.")
vsubcs = _two_results("vsubcs", isa.SUBC, "`vsubc`, with a carry coming in.")
vmull = _two_results("vmull", isa.MULL, "The low and high words of the product.")


def _compare(
    name: str, instruction: isa.Instruction, operands: tuple[Any, Any], mask: Any, op: Any
) -> Value:
    given = Operands(name)
    sources = _sources(given, instruction, *operands)
    mode = given.choice("comparison", str(op).lower(), _COMPARISONS)
    template = [element_type(sources[0]).c_name, f"CMPMODE::{mode}"]
    return Value(computed(instruction, BOOL, [*sources, given.mask(mask)], template))


def vcmp(src0: Any, src1: Any, mask: Any = None, op: str = "eq") -> Value:
    """The mask of active lanes where `src0 op src1` holds."""
    return _compare("vcmp", isa.COMPARE, (src0, src1), mask, op)


def vcmps(src: Any, scalar: Any, mask: Any = None, op: str = "lt") -> Value:
    """The mask of active lanes where `src op scalar` holds."""
    return _compare("vcmps", isa.COMPARES, (src, scalar), mask, op)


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
    rounding = given.choice(
        "rounding", round, {k: v for k, v in _ROUNDINGS.items() if v in allowed}
    )
    layouts = isa.layout_count(source, target)
    layout = given.choice("part", part, {n: n for n in range(layouts)}) if layouts > 1 else 0
    active = given.mask(mask)
    options: dict[str, Any] = {"layout": layout, "rounding": rounding, "saturate": bool(sat)}
    result = computed(isa.CAST, target, [register, active], **options)

    def kept() -> ir.Expr:
        if source.bytes != target.bytes:
            reason = "merges only between types of one size"
            raise given.refusal(reason, "unsupported", help="combine the parts with T.simd.vor")
        return active

    return given.in_mode(result, mode, kept)
