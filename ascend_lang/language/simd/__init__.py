"""`T.simd`: the SIMD unit's instructions, one by one, under tilelang's names."""

from typing import NoReturn as _NoReturn

from ascend_lang.language.base.builder import missing_name as _missing_name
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
    vabs,
    vabsdif,
    vadd,
    vaddc,
    vaddcs,
    vadds,
    vand,
    vaxpy,
    vcmp,
    vcmps,
    vcvt,
    vdiv,
    vexp,
    vexpdif,
    vln,
    vlrelu,
    vmadd,
    vmax,
    vmaxs,
    vmin,
    vmins,
    vmul,
    vmula,
    vmull,
    vmuls,
    vneg,
    vnot,
    vor,
    vprelu,
    vrelu,
    vsel,
    vshl,
    vshls,
    vshr,
    vshrs,
    vsqrt,
    vsub,
    vsubc,
    vsubcs,
    vxor,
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
    "punpack", "pxor", "update_mask", "vabs", "vabsdif", "vadd", "vaddc", "vaddcs", "vadds", "vand",
    "vaxpy", "vcadd", "vcgadd", "vcgmax", "vcgmin", "vci", "vcmax", "vcmin", "vcmp", "vcmps",
    "vcpadd", "vcvt", "vdintlv", "vdiv", "vdup", "vdupv", "vexp", "vexpdif", "vgather2", "vgatherb",
    "vintlv", "vld", "vld2", "vln", "vlrelu", "vmadd", "vmax", "vmaxs", "vmin", "vmins", "vmul",
    "vmula", "vmull", "vmuls", "vneg", "vnot", "vor", "vpack", "vprelu", "vrelu", "vscatter",
    "vsel", "vselr", "vshl", "vshls", "vshr", "vshrs", "vsqrt", "vsqz", "vsstb", "vst2", "vsts",
    "vsub", "vsubc", "vsubcs", "vunpack", "vusqz", "vxor",
]  # fmt: skip


def __getattr__(name: str) -> _NoReturn:
    raise _missing_name("T.simd", name, __all__)
