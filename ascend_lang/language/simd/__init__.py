"""`T.simd`: the SIMD unit's instructions, one by one, under tilelang's names.

Those of a regular form derive from the instruction table. Each of the others is a function in one
of this folder's modules, and is listed in that module's `__all__`.
"""

import typing as _typing

from ascend_lang.language.base.builder import missing_name as _missing_name
from ascend_lang.language.simd import across, lanewise, masks, memory, regular, variables

if _typing.TYPE_CHECKING:
    from ascend_lang.language.simd.declarations import *  # noqa: F403

_FAMILIES = across, lanewise, masks, memory, variables
_NAMES = regular.INTRINSICS | {n: getattr(each, n) for each in _FAMILIES for n in each.__all__}
globals().update(_NAMES)
__all__ = sorted(_NAMES)

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.NoReturn:
        raise _missing_name("T.simd", name, __all__)
