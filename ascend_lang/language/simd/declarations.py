"""The public names, for editors and type checkers. `make goldens` writes this file."""

# mypy: disable-error-code="empty-body"
# ruff: noqa: I001
# fmt: off

from typing import Any

from ascend_lang.language.base.value import Value
from ascend_lang.language.simd.across import vcadd as vcadd
from ascend_lang.language.simd.across import vcgadd as vcgadd
from ascend_lang.language.simd.across import vcgmax as vcgmax
from ascend_lang.language.simd.across import vcgmin as vcgmin
from ascend_lang.language.simd.across import vci as vci
from ascend_lang.language.simd.across import vcmax as vcmax
from ascend_lang.language.simd.across import vcmin as vcmin
from ascend_lang.language.simd.across import vcpadd as vcpadd
from ascend_lang.language.simd.across import vdintlv as vdintlv
from ascend_lang.language.simd.across import vdup as vdup
from ascend_lang.language.simd.across import vdupv as vdupv
from ascend_lang.language.simd.across import vintlv as vintlv
from ascend_lang.language.simd.across import vpack as vpack
from ascend_lang.language.simd.across import vselr as vselr
from ascend_lang.language.simd.across import vsqz as vsqz
from ascend_lang.language.simd.across import vunpack as vunpack
from ascend_lang.language.simd.across import vusqz as vusqz
from ascend_lang.language.simd.lanewise import chistv2 as chistv2
from ascend_lang.language.simd.lanewise import dhistv2 as dhistv2
from ascend_lang.language.simd.lanewise import vaddc as vaddc
from ascend_lang.language.simd.lanewise import vaddcs as vaddcs
from ascend_lang.language.simd.lanewise import vcmp as vcmp
from ascend_lang.language.simd.lanewise import vcmps as vcmps
from ascend_lang.language.simd.lanewise import vcvt as vcvt
from ascend_lang.language.simd.lanewise import vdiv as vdiv
from ascend_lang.language.simd.lanewise import vexpdif as vexpdif
from ascend_lang.language.simd.lanewise import vlrelu as vlrelu
from ascend_lang.language.simd.lanewise import vmull as vmull
from ascend_lang.language.simd.lanewise import vprelu as vprelu
from ascend_lang.language.simd.lanewise import vsel as vsel
from ascend_lang.language.simd.lanewise import vsubc as vsubc
from ascend_lang.language.simd.lanewise import vsubcs as vsubcs
from ascend_lang.language.simd.masks import pand as pand
from ascend_lang.language.simd.masks import pdintlv as pdintlv
from ascend_lang.language.simd.masks import pge as pge
from ascend_lang.language.simd.masks import pintlv as pintlv
from ascend_lang.language.simd.masks import pnot as pnot
from ascend_lang.language.simd.masks import por as por
from ascend_lang.language.simd.masks import ppack as ppack
from ascend_lang.language.simd.masks import psel as psel
from ascend_lang.language.simd.masks import pset as pset
from ascend_lang.language.simd.masks import punpack as punpack
from ascend_lang.language.simd.masks import pxor as pxor
from ascend_lang.language.simd.masks import update_mask as update_mask
from ascend_lang.language.simd.memory import mem_bar as mem_bar
from ascend_lang.language.simd.memory import pld as pld
from ascend_lang.language.simd.memory import pst as pst
from ascend_lang.language.simd.memory import vgather2 as vgather2
from ascend_lang.language.simd.memory import vgatherb as vgatherb
from ascend_lang.language.simd.memory import vld as vld
from ascend_lang.language.simd.memory import vld2 as vld2
from ascend_lang.language.simd.memory import vscatter as vscatter
from ascend_lang.language.simd.memory import vsstb as vsstb
from ascend_lang.language.simd.memory import vst2 as vst2
from ascend_lang.language.simd.memory import vsts as vsts
from ascend_lang.language.simd.variables import alloc_local as alloc_local
from ascend_lang.language.simd.variables import alloc_var as alloc_var
from ascend_lang.language.simd.variables import make_ubuf_ptr as make_ubuf_ptr
from ascend_lang.language.simd.variables import pair_get as pair_get

def vabs(src: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`abs(src)`."""

def vabsdif(src0: Any, src1: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`abs(src0 - src1)`."""

def vadd(src0: Any, src1: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`src0 + src1`."""

def vadds(src: Any, scalar: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`src + scalar`."""

def vand(src0: Any, src1: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`src0 & src1`."""

def vaxpy(dst: Any, src: Any, scalar: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> None:
    """`dst = src * scalar + dst`, rounded once."""

def vexp(src: Any, mask: Any = None, mode: str = 'MODE_ZEROING', precision: Any = None) -> Value:
    """`exp(src)`. `precision="ftz_false"` keeps subnormals."""

def vln(src: Any, mask: Any = None, mode: str = 'MODE_ZEROING', precision: Any = None) -> Value:
    """`log(src)`. `precision="ftz_false"` keeps subnormals."""

def vmadd(dst: Any, src0: Any, src1: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> None:
    """`dst = dst * src0 + src1`, rounded once."""

def vmax(src0: Any, src1: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`max(src0, src1)`."""

def vmaxs(src: Any, scalar: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`max(src, scalar)`."""

def vmin(src0: Any, src1: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`min(src0, src1)`."""

def vmins(src: Any, scalar: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`min(src, scalar)`."""

def vmul(src0: Any, src1: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`src0 * src1`."""

def vmula(dst: Any, src0: Any, src1: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> None:
    """`dst = src0 * src1 + dst`, rounded once."""

def vmuls(src: Any, scalar: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`src * scalar`."""

def vneg(src: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`-src`."""

def vnot(src: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`~src`."""

def vor(src0: Any, src1: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`src0 | src1`."""

def vrelu(src: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`max(src, 0)`."""

def vshl(src0: Any, src1: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`src0 << src1`."""

def vshls(src: Any, scalar: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`src << scalar`."""

def vshr(src0: Any, src1: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`src0 >> src1`."""

def vshrs(src: Any, scalar: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`src >> scalar`."""

def vsqrt(src: Any, mask: Any = None, mode: str = 'MODE_ZEROING', precision: Any = None) -> Value:
    """`sqrt(src)`. `precision="ftz_false"` keeps subnormals."""

def vsub(src0: Any, src1: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`src0 - src1`."""

def vxor(src0: Any, src1: Any, mask: Any = None, mode: str = 'MODE_ZEROING') -> Value:
    """`src0 ^ src1`."""
