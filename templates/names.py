"""The user's names as C++ identifiers that are valid and clash with nothing.

A variable may hide any function or type that the file does not use, so it avoids only the words of
the file itself. The lists here are for what no variable can hide: keywords and macros.
"""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from tvm import ir, tirx

from ascend_lang.templates.memories import MEMORY_SYNTAX
from ascend_lang.tir_passes.ir.calls import attribute, op_name
from ascend_lang.tir_passes.ir.ops import lowered
from ascend_lang.tir_passes.ir.traverse import collect

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept
    const const_cast consteval constexpr constinit continue co_await co_return co_yield decltype
    default delete do double dynamic_cast else enum explicit export extern false float for friend
    goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq
    private protected public register reinterpret_cast requires restrict return short signed sizeof
    static static_assert static_cast struct switch template this thread_local throw true try
    typedef typeid typename typeof union unsigned using virtual void volatile while xor xor_eq
"""
# Built-in types and variables of the vendor's compiler, and macros that are not in capitals.
_PREDEFINED = """
    AscendC Reg MicroAPI Std Simt std half half2 float2 float4 int2 int4 uint2 uint4 dim3 block_idx
    block_num threadIdx blockIdx blockDim gridDim warpSize assert ascendc_assert printf errno stdin
    stdout stderr linux unix likely unlikely offsetof EOF NAN INF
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
_RESERVED = frozenset((_KEYWORDS + _PREDEFINED).split())
_RESERVED_GLOBALLY = frozenset(name + end for name in _C_FUNCTIONS.split() for end in ("", "f"))
# The naming patterns of the vendor's calls, types and macros, and of our own functions.
_RESERVED_PATTERNS = re.compile(r"asc_\w*|\w*_t|[A-Z][A-Z0-9_]{3,}|M_[A-Z]+|Al[A-Z]\w*|\w*_vf\d+")
# What kernel.j2 and kernel.py write themselves.
_FRAME_WORDS = "GetBlockIdx InitSocState PipeBarrier SetCtrlSpr"
# The attributes of each lowered operator that are printed as they are.
_PRINTED_ATTRIBUTES: dict[str | None, tuple[str, ...]] = {
    lowered.API: ("name", "template"),
    lowered.CONSTEXPR: ("c_type", "name", "fields"),
    lowered.POINTER: ("c_type",),
    lowered.REFERENCE: ("c_type",),
    lowered.STRUCT: ("c_type",),
    lowered.SYMBOL: ("text",),
}
# A number or a member, which no variable can hide; or else a word, which is the group.
_WORD = re.compile(r"(?:\d|\.|::)\w*|(\w+)")


def reserved_words(body: tirx.Stmt) -> frozenset[str]:
    """The vendor's names in the text of `body`, which a variable of the same name would hide."""
    texts = {_FRAME_WORDS, *(text for row in MEMORY_SYNTAX.values() for text in row if text)}
    for call in collect(body, ir.Call):
        for key in _PRINTED_ATTRIBUTES.get(op_name(call), ()):
            value = attribute(call, key)
            texts.update([value] if isinstance(value, str) else value)
    for allocation in collect(body, tirx.AllocBuffer):
        texts.add(str(allocation.annotations.get(lowered.C_TYPE, "")))
    return frozenset(_WORD.findall(" ".join(texts))) - {""}


def identifier(name: str) -> str:
    """`name` in ASCII, without the leading and doubled underscores that C++ reserves."""
    spelled = re.sub(r"[^\x00-\x7f]", lambda found: f"u{ord(found[0]):04x}", name)
    text = re.sub(r"[\W_]+", "_", spelled).lstrip("_")[:64]
    return text if text[:1].isalpha() else f"v{text}"


def _is_reserved(name: str) -> bool:
    return name in _RESERVED or _RESERVED_PATTERNS.fullmatch(name) is not None


def entry_name(name: str) -> str:
    text = identifier(name)
    # The vendor's functions and classes are the capitalised names, and we use their namespace.
    is_taken = _is_reserved(text) or text in _RESERVED_GLOBALLY or text[0].isupper()
    return f"{text.rstrip('_')}_kernel" if is_taken else text


class Scopes:
    """The names in one function. A name is free again when its block ends, and never shadows."""

    def __init__(self, taken: Iterable[str]) -> None:
        # Each name that is taken, with the last number that was added to it.
        self._visible = ChainMap(dict.fromkeys(taken, 1))
        self._names: dict[ir.Var, str] = {}

    def fresh(self, wanted: str) -> str:
        """`wanted` if it is free, and otherwise such as `x_2`, or `half_v` for a reserved word."""
        text = identifier(wanted)
        stem = f"{text.rstrip('_')}_{'v' * _is_reserved(text)}"
        name = first = stem if _is_reserved(text) else text
        number = self._visible.get(first, 1)
        while name in self._visible:
            number += 1
            name = f"{stem}{number}"
        self._visible.update({name: 1, first: number})
        return name

    def declare(self, var: ir.Var) -> str:
        name = self._names[var] = self.fresh(str(var.name))
        return name

    def __getitem__(self, var: ir.Var) -> str:
        return self._names[var]

    @contextmanager
    def block(self) -> Iterator[None]:
        self._visible = self._visible.new_child()
        yield
        self._visible = self._visible.parents
