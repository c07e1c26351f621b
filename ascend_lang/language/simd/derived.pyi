# Declares, for editors, the functions that are made from a table. `make goldens` writes this file.
# ruff: noqa: E501
# fmt: off

from typing import Any

from ascend_lang.language.base.value import Value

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
