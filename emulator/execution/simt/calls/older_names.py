"""The maths of the older `Simt::` API, as the C functions that have replaced it."""

from dataclasses import replace
from functools import partial

from ascend_lang.emulator.execution.simt.calls import conversions
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import CallError, CallSite, CodeContext, ResolvedCall
from ascend_lang.emulator.numerics.formats import ROUNDING_SUFFIXES
from ascend_lang.emulator.ops import vendor
from ascend_lang.emulator.ops.overloads import Resolve, Table

table = Table("AscendC::Simt::", CodeContext.SIMT)

_SAME_NAME = """Exp Exp2 Exp10 Expm1 Log Log2 Log10 Log1p Sqrt Rsqrt Cbrt Pow Hypot Sin Cos Tan Asin
    Acos Atan Atan2 Sinh Cosh Tanh Asinh Acosh Atanh Erf Erfc Floor Ceil Rint Round Trunc NearbyInt
    Fma CopySign"""
_WORDS = (ctype.S32, ctype.U32, ctype.S64, ctype.U64)
_HALVES = (ctype.F16, ctype.BF16)

# By name, and then by the type of the first operand.
_REPLACEMENTS: dict[str, dict[ctype.Type, str]] = {
    **{name: {ctype.F32: f"{name.lower()}f"} for name in _SAME_NAME.split()},
    **{name: dict.fromkeys(_WORDS, f"__{name.lower()}") for name in ("Clz", "Popc", "Ffs", "Brev")},
    "Abs": {ctype.F32: "fabsf", ctype.F16: "__habs", ctype.S64: "llabs"},
    "Max": {ctype.F32: "fmaxf", **dict.fromkeys(_WORDS, "max")},
    "Min": {ctype.F32: "fminf", **dict.fromkeys(_WORDS, "min")},
    "Mod": {ctype.F32: "fmodf"},
    "MulHi": {ctype.S32: "__mulhi", ctype.U32: "__umulhi"},
    "IsNan": {ctype.F32: "isnan", **dict.fromkeys(_HALVES, "__hisnan")},
    "IsInf": {ctype.F32: "isinf", **dict.fromkeys(_HALVES, "__hisinf")},
    "IsFinite": {ctype.F32: "isfinite"},
}
_C_TYPES = {
    ctype.F32: "float",
    ctype.F16: "half",
    ctype.BF16: "bfloat16",
    **dict(zip(_WORDS, ("int", "uint", "ll", "ull"), strict=True)),
}
_SUFFIXES = {"CAST_NONE": ""} | {mode: suffix for suffix, mode in ROUNDING_SUFFIXES.items()}


def _replaced(names: dict[ctype.Type, str], site: CallSite, resolve: Resolve) -> ResolvedCall:
    given = (*site.template_arguments, *(operand.type for operand in site.operands), ctype.VOID)
    for type_, name in names.items():
        if type_ == given[0]:
            return resolve(replace(site, name=name, template_arguments=()))
    raise CallError(f"`Simt::{vendor.short_name(site.name)}` of a `{given[0]}`", unsupported=True)


def _cast(site: CallSite, resolve: Resolve) -> ResolvedCall:
    """`Cast<To, From, RoundMode, SatMode>(x)` is a conversion such as `__float2half_rn`."""
    words = [str(argument).rpartition("::")[2] for argument in site.template_arguments]
    types = [_C_TYPES.get(x) for x in site.template_arguments if isinstance(x, ctype.Scalar)]
    if len(types) == 2 and len(words) in (3, 4):
        saturates = words[3:] == ["SAT"] and types[0] in ("half", "bfloat16")
        suffix = f"{_SUFFIXES.get(words[2])}{'_sat' * saturates}"
        if (name := f"__{types[1]}2{types[0]}{suffix}") in dict(conversions.table.entries):
            return resolve(replace(site, name=name, template_arguments=()))
    raise CallError(f"`Simt::Cast<{', '.join(words)}>`", unsupported=True)


for _name, _names in _REPLACEMENTS.items():
    table.alias(_name, partial(_replaced, _names))
table.alias("Cast", _cast)
