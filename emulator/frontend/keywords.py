"""The reserved words and operators of C++ and of Ascend C, by the part that they play."""

from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.ir.ctype import Space


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


CONTEXTS = {
    "__simd_vf__": CodeContext.SIMD,
    "__simd_callee__": CodeContext.SIMD,
    "__simt_vf__": CodeContext.SIMT,
    "__simt_callee__": CodeContext.SIMT,
    "__global__": CodeContext.SCALAR,
    "__aicore__": CodeContext.SCALAR,
    "__host_aicore__": CodeContext.SCALAR,
}
VECTOR_FUNCTIONS = _words("__simd_vf__ __simt_vf__")
DEVICE = frozenset(CONTEXTS) | _words("__callee__ __vector__ __cube__ __mix__")
SPACES = {space.qualifier: space for space in Space if space.memory}
CUBE_SPACES = _words("__ssbuf__")  # those that are not emulated
QUALIFIERS = _words("const volatile") | frozenset(SPACES) | CUBE_SPACES
WITH_ARGUMENTS = _words("alignas __launch_bounds__ __mix__ __schedmode__ __maxnreg__ __packed__")
SPECIFIERS = (
    DEVICE
    | QUALIFIERS
    | _words("static extern inline constexpr typedef typename mutable explicit virtual friend")
    | _words("register thread_local __host__")
)
FUNDAMENTAL = _words("void bool char short int long signed unsigned float double auto")
TYPE_KEYS = _words("struct class union enum")
STARTS_TYPE = SPECIFIERS | FUNDAMENTAL | TYPE_KEYS | _words("decltype alignas")
CASTS = _words("static_cast reinterpret_cast const_cast")
NOT_EMULATED = _words("new delete throw try catch goto asm __asm__ dynamic_cast typeid")
TYPE_QUERIES = _words(  # the compiler's own, which take types in parentheses
    "offsetof __builtin_offsetof __integer_pack __is_base_of __is_class __is_convertible_to"
    " __is_empty __is_enum __is_member_function_pointer __is_union"
)
ACCESS_LEVELS = _words("public private protected")
RESERVED = (
    STARTS_TYPE
    | CASTS
    | NOT_EMULATED
    | _words("if else for while do switch case default break continue return sizeof alignof")
    | _words("true false nullptr this template using namespace operator static_assert")
    | ACCESS_LEVELS
)

# Names for the members that have none of their own.
CONSTRUCTOR = "(constructor)"
DESTRUCTOR = "(destructor)"
TENSOR_CONSTRUCTOR = "(tensor constructor)"  # a built-in function template, of the tensor's type

VF_CALLS = _words("asc_vf_call AscendC::VF_CALL AscendC::Simt::VF_CALL")  # launch vector functions
VECTOR_SCOPE = "__VEC_SCOPE__"  # the block after it is a SIMD function
UNDEFINED_MACRO = "ASCEND_LANG_UNDEFINED"

# What the preprocessor turns two pragmas into. Their number follows in parentheses.
UNROLL = "__unroll__"
PACKED = "__packed__"

ASSIGNMENTS = _words("= += -= *= /= %= &= |= ^= <<= >>=")
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {symbol: n for n, level in enumerate(_LEVELS, 1) for symbol in level.split()}
