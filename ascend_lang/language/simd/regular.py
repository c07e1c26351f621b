"""The intrinsics that derive from rows of the instruction table: one function for each form."""

from collections.abc import Callable
from typing import Any

from tvm import ir

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import F32, S16, ElementType
from ascend_lang.language.base.value import Value
from ascend_lang.language.simd import operands
from ascend_lang.language.simd.operands import ZEROING, Operands, computed
from ascend_lang.tir_passes.ir.ops import intrinsics
from ascend_lang.tir_passes.ir.values import element_type

Intrinsic = Callable[..., Any]


def _sources(given: Operands, row: isa.VectorInstruction, values: tuple[Any, ...]) -> list[Any]:
    types = isa.ANY if row.bitwise else row.types
    if row.form in (isa.UNARY, isa.BINARY, isa.BINARY_INTO):
        return given.registers(types, *values)
    source = given.register(values[0], types)
    element = element_type(source)
    if row.form is isa.SHIFT:
        return [source, given.integers_as(values[1], element.signed)]
    return [source, given.scalar(values[1], S16 if row.form is isa.SHIFT_BY_SCALAR else element)]


def apply(
    name: str,
    row: isa.VectorInstruction,
    values: tuple[Any, ...],
    mask: Any,
    mode: Any = ZEROING,
    precision: Any = None,
) -> Value:
    """`T.simd.<name>`, for a row of a regular form that does not read its destination."""
    given = Operands(name)
    sources, active = _sources(given, row, values), given.mask(mask)
    element = element_type(sources[0])
    if element not in row.types:
        sources = list(map(operands.bits_of, sources))
    elif row in (isa.SHIFT_LEFT, isa.SHIFT_LEFTS):  # the vendor's pages disagree on the signed form
        sources[0] = operands.bits_of(sources[0])
    form = _precision(given, row, element, precision)
    options = {"precision": form} if form else {}
    result = computed(row, element_type(sources[0]), [*sources, active], **options)
    return given.in_mode(operands.viewed(result, element), mode, active)


def _precision(
    given: Operands, row: isa.VectorInstruction, element: ElementType, asked: Any
) -> str | None:
    """Reads a `precision` argument. "ftz_true" always means the plain instruction."""
    if asked is None or row.exact is None:
        return intrinsics.ROUNDED_UNLESS_FAST if row is isa.DIV and element is F32 else None
    if row is isa.DIV:
        forms = dict.fromkeys(("exact", "vdiv_0ulp_ftz_true"), intrinsics.ROUNDED)
    else:
        spellings = ("ftz_false", f"{row.intrinsic}_{row.exact.ulps}ulp_ftz_false")
        forms = dict.fromkeys(spellings, intrinsics.EXACT)
    form = given.choice("precision", str(asked).lower(), {"ftz_true": None, **forms})
    if form and element is not F32:
        raise given.refusal(f"has precision {asked!r} only for float32, not {element}")
    return form


def _accumulate(
    row: isa.VectorInstruction, dst: Any, values: tuple[Any, ...], mask: Any, mode: Any
) -> None:
    given = Operands(row.intrinsic)
    register = given.mutable(dst)
    old, _ = given.registers(row.types, dst, values[0])
    args: list[ir.Expr] = [old, *_sources(given, row, values), given.mask(mask)]
    result = computed(row, element_type(old), args, accumulates=True)
    register.store(given.in_mode(result, mode, args[-1]))


def _intrinsic(row: isa.VectorInstruction) -> Intrinsic:
    """The parameters have tilelang's names."""
    name = row.intrinsic

    def unary(src: Any, mask: Any = None, mode: str = ZEROING) -> Value:
        return apply(name, row, (src,), mask, mode)

    def with_precision(
        src: Any, mask: Any = None, mode: str = ZEROING, precision: Any = None
    ) -> Value:
        return apply(name, row, (src,), mask, mode, precision)

    def binary(src0: Any, src1: Any, mask: Any = None, mode: str = ZEROING) -> Value:
        return apply(name, row, (src0, src1), mask, mode)

    def with_scalar(src: Any, scalar: Any, mask: Any = None, mode: str = ZEROING) -> Value:
        return apply(name, row, (src, scalar), mask, mode)

    def binary_into(dst: Any, src0: Any, src1: Any, mask: Any = None, mode: str = ZEROING) -> None:
        _accumulate(row, dst, (src0, src1), mask, mode)

    def with_scalar_into(
        dst: Any, src: Any, scalar: Any, mask: Any = None, mode: str = ZEROING
    ) -> None:
        _accumulate(row, dst, (src, scalar), mask, mode)

    by_form: dict[isa.Form, Intrinsic] = {
        isa.UNARY: with_precision if row.exact else unary,
        isa.BINARY: binary,
        isa.SHIFT: binary,
        isa.WITH_SCALAR: with_scalar,
        isa.SHIFT_BY_SCALAR: with_scalar,
        isa.BINARY_INTO: binary_into,
        isa.WITH_SCALAR_INTO: with_scalar_into,
    }
    subnormals = ' `precision="ftz_false"` keeps subnormals.' if row.exact else ""
    function = by_form[row.form]
    function.__name__ = function.__qualname__ = name
    function.__doc__ = row.meaning + subnormals
    return function


INTRINSICS = {row.intrinsic: _intrinsic(row) for row in isa.INSTRUCTIONS if row.intrinsic}
