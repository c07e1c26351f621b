"""The user's names as valid C++ identifiers.

The lists here are for what no variable can hide: keywords and macros.
"""

import re

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept
    const const_cast consteval constexpr constinit continue co_await co_return co_yield decltype
    default delete do double dynamic_cast else enum explicit export extern false float for friend
    goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq
    private protected public register reinterpret_cast requires restrict return short signed sizeof
    static static_assert static_cast struct switch template this thread_local throw true try
    typedef typeid typename typeof union unsigned using virtual void volatile while xor xor_eq
"""
# Built-in types and variables of the vendor's compiler, and macros that no pattern below covers.
_PREDEFINED = """
    AscendC Reg MicroAPI Std Simt std half half2 float2 float4 int2 int4 uint2 uint4 dim3 block_idx
    block_num threadIdx blockIdx blockDim gridDim warpSize assert ascendc_assert printf errno stdin
    stdout stderr linux unix likely unlikely offsetof EOF NAN INF BLK DS PK ULL US
"""
# An `extern "C"` entry point must not redefine a function of the C library either.
_C_FUNCTIONS = """
    main abort abs accept access acos asin atan atan2 bind calloc cbrt ceil clock close connect
    copysign cos cosh div drem dup erf erfc exit exp exp10 exp2 expm1 fabs fdim floor fma fmax fmin
    fmod fork free frexp gamma hypot index isinf isnan j0 j1 jn kill ldexp lgamma link listen log
    log10 log1p log2 logb malloc max memcmp memcpy memmove memset min modf nan nearbyint open pause
    pipe poll pow puts qsort raise rand random read realloc recv remainder remove rename rewind
    rindex rint round rsqrt scalbn select send signal sin sincos sinh sleep sqrt stat step swab sync
    system tan tanh tgamma time times trunc truncate wait write y0 y1 yn
"""
# Nor can it have the name of a type, variable or namespace in the vendor's headers. One that is
# inside `AscendC` would make the launch ambiguous.
_VENDOR_GLOBALS = re.compile(
    r"(u?(char|short|int|long|longlong)|float)[1-4]|complex(32|64)|conditional|integer_sub_type"
    r"|vector_(bool|align|address|([fsu]|bf|hif)\d[a-z\d]*)|g_[a-z]+[A-Z][a-zA-Z]*|bisheng|cce|impl_mode|sk"
    r"|tmp|f(1|2|3|05|07|15|58)|fn(1|2|3|05)|i(2|4|6|7|16)|t(0|4|5|01|12)"
)
_RESERVED = frozenset((_KEYWORDS + _PREDEFINED).split())
_RESERVED_GLOBALLY = frozenset(name + end for name in _C_FUNCTIONS.split() for end in ("", "f"))
# The naming patterns of the vendor's calls, types and macros, and of our own functions.
_RESERVED_PATTERNS = re.compile(
    r"asc_\w*|\w*_t|[A-Z][A-Z0-9_]{3,}|M_[A-Z]+|Al[A-Z]\w*|\w*_vf\d+|ASCEND_LANG_\w*"
)

# Where our text names its entry point, or a vector function, whose name starts the same.
_NAMING_LINE = r"^((?:extern |__sim[dt]_vf__ ).*? void | +asc_vf_call<)(?:{0}|{1}(_vf\d+))(?=[(>])"


def identifier(name: str) -> str:
    """`name` in ASCII, without the leading and doubled underscores that C++ reserves."""
    spelled = re.sub(r"[^\x00-\x7f]", lambda found: f"u{ord(found[0]):04x}", name)
    text = re.sub(r"[\W_]+", "_", spelled).lstrip("_")[:64]
    return text if text[:1].isalpha() else f"v{text}"


def is_reserved(name: str) -> bool:
    return name in _RESERVED or _RESERVED_PATTERNS.fullmatch(name) is not None


def entry_name(name: str) -> str:
    text = identifier(name)
    # The vendor's functions and classes are the capitalised names, and we use their namespace.
    is_vendors = text[0].isupper() or _VENDOR_GLOBALS.fullmatch(text)
    is_taken = is_reserved(text) or text in _RESERVED_GLOBALLY or is_vendors
    return f"{text.rstrip('_')}_kernel" if is_taken else text


def renamed(text: str, old: str, new: str) -> str:
    """Emitted text with another name for its entry point, which must be usable as it is."""
    if not isinstance(new, str):
        raise TypeError(f"a kernel's name must be a str, got {type(new).__name__}")
    usable = entry_name(new).rstrip("_")
    if new not in (usable, entry_name(new.removesuffix("_kernel")).rstrip("_")):
        raise ValueError(
            f"{new!r} cannot name an entry point. That takes up to 64 ASCII letters, digits and "
            "inner underscores, and no name that C++, the C library or the vendor may use, such "
            f"as a capitalised one; try {usable!r}"
        )
    return re.sub(_NAMING_LINE.format(old, old.rstrip("_")), rf"\g<1>{new}\2", text, flags=re.M)
