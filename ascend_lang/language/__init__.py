"""The kernel language: `import ascend_lang.language as T`.

Each family of names is a module, which lists them in its `__all__`. Editors and type checkers
read them from `declarations.py`, since `import *` makes some editors offer every private import.
"""

import importlib as _importlib
import typing as _typing

from ascend_lang.language import maths as _maths
from ascend_lang.language import simd as simd
from ascend_lang.language import simt as simt
from ascend_lang.language.base import builder as _builder
from ascend_lang.language.base import dtypes as _dtypes
from ascend_lang.language.base import value as _value
from ascend_lang.language.remote import remote as remote  # or editors show its module
from ascend_lang.language.simd.variables import access_ptr as access_ptr

if _typing.TYPE_CHECKING:
    from ascend_lang.language.declarations import *  # noqa: F403

_FAMILIES = [
    _importlib.import_module(f"{__name__}.{family}")
    for family in (
        "accumulators", "aliases", "copy_op", "cube", "debug", "element_types", "hints", "loops",
        "maths", "memory", "parameters", "parser.eager", "parser.entry", "random", "reduce_op",
        "regions", "remote", "sort_op", "sync", "tensors", "threads", "warps",
    )
]  # fmt: skip
_NAMES = _maths.FUNCTIONS | {n: getattr(family, n) for family in _FAMILIES for n in family.__all__}
globals().update(_NAMES)
__all__ = sorted([*_NAMES, "access_ptr", "simd", "simt"])

if not _typing.TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> _typing.Any:
        if _dtypes.parse_dtype(name):  # register types, such as float32x64
            return _value.DType(name)
        raise _builder.missing_name("T", name, __all__)
