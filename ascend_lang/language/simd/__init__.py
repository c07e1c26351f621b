"""`T.simd`: the SIMD unit's instructions, one by one, under tilelang's names.

Those of a regular form derive from the instruction table. The others are imported here by name.
"""

from typing import Any as _Any

from ascend_lang.language.base.builder import missing_name as _missing_name
from ascend_lang.language.simd import regular as _regular
from ascend_lang.language.simd.across import (
    vcadd,
    vcgadd,
    vcgmax,
    vcgmin,
    vci,
    vcmax,
    vcmin,
    vcpadd,
    vdintlv,
    vdup,
    vdupv,
    vintlv,
    vpack,
    vselr,
    vsqz,
    vunpack,
    vusqz,
)
from ascend_lang.language.simd.lanewise import (
    chistv2,
    dhistv2,
    vaddc,
    vaddcs,
    vcmp,
    vcmps,
    vcvt,
    vdiv,
    vexpdif,
    vlrelu,
    vmull,
    vprelu,
    vsel,
    vsubc,
    vsubcs,
)
from ascend_lang.language.simd.masks import (
    pand,
    pdintlv,
    pge,
    pintlv,
    pnot,
    por,
    ppack,
    psel,
    pset,
    punpack,
    pxor,
    update_mask,
)
from ascend_lang.language.simd.memory import (
    mem_bar,
    pld,
    pst,
    vgather2,
    vgatherb,
    vld,
    vld2,
    vscatter,
    vsstb,
    vst2,
    vsts,
)
from ascend_lang.language.simd.pointers import make_ubuf_ptr
from ascend_lang.language.simd.registers import alloc_local, alloc_var, pair_get

__all__ = [
    "alloc_local", "alloc_var", "chistv2", "dhistv2", "make_ubuf_ptr", "mem_bar", "pair_get",
    "pand", "pdintlv", "pge", "pintlv", "pld", "pnot", "por", "ppack", "psel", "pset", "pst",
    "punpack", "pxor", "update_mask", "vaddc", "vaddcs", "vcadd", "vcgadd", "vcgmax", "vcgmin",
    "vci", "vcmax", "vcmin", "vcmp", "vcmps", "vcpadd", "vcvt", "vdintlv", "vdiv", "vdup", "vdupv",
    "vexpdif", "vgather2", "vgatherb", "vintlv", "vld", "vld2", "vlrelu", "vmull", "vpack",
    "vprelu", "vscatter", "vsel", "vselr", "vsqz", "vsstb", "vst2", "vsts", "vsubc", "vsubcs",
    "vunpack", "vusqz",
]  # fmt: skip

__all__ += list(_regular.INTRINSICS)
globals().update(_regular.INTRINSICS)


def __getattr__(name: str) -> _Any:
    raise _missing_name("T.simd", name, __all__)
