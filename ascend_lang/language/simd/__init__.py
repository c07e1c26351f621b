"""`T.simd`: the SIMD unit's instructions, one by one, under tilelang's names.

Those of a regular form derive from the instruction table. Each of the others is a function in one
of this folder's modules, and is listed in that module's `__all__`.
"""

import typing as _typing

from ascend_lang.language.base.builder import missing_name as _missing_name
from ascend_lang.language.simd import across, lanewise, masks, memory, regular, variables
from ascend_lang.language.simd.across import *  # noqa: F403
from ascend_lang.language.simd.lanewise import *  # noqa: F403
from ascend_lang.language.simd.masks import *  # noqa: F403
from ascend_lang.language.simd.memory import *  # noqa: F403
from ascend_lang.language.simd.variables import *  # noqa: F403

__all__ = [name for each in (across, lanewise, masks, memory, variables) for name in each.__all__]
__all__ += list(regular.INTRINSICS)
globals().update(regular.INTRINSICS)

if _typing.TYPE_CHECKING:
    from ascend_lang.language.simd.derived import *  # noqa: F403


def __getattr__(name: str) -> _typing.NoReturn:
    raise _missing_name("T.simd", name, __all__)
