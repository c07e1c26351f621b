# Declares, for editors, the functions that are made from a table. `make goldens` writes this file.
# ruff: noqa: E501
# fmt: off

from typing import Any

from ascend_lang.language.base.value import Value

def atan(x: Any) -> Value:
    """`atan` of any floats, on every unit. docs/accuracy.md has its error."""

def atan2(x1: Any, x2: Any) -> Value:
    """`atan2` of any floats, on every unit. docs/accuracy.md has its error."""

def ceil(x: Any) -> Value:
    """`ceil` of any floats, on every unit. docs/accuracy.md has its error."""

def copysign(x1: Any, x2: Any) -> Value:
    """`copysign` of any floats, on every unit. docs/accuracy.md has its error."""

def cos(x: Any) -> Value:
    """`cos` of any floats, on every unit. docs/accuracy.md has its error."""

def erf(x: Any) -> Value:
    """`erf` of any floats, on every unit. docs/accuracy.md has its error."""

def exp(x: Any) -> Value:
    """`exp` of any floats, on every unit. docs/accuracy.md has its error."""

def exp2(x: Any) -> Value:
    """`exp2` of any floats, on every unit. docs/accuracy.md has its error."""

def expm1(x: Any) -> Value:
    """`expm1` of any floats, on every unit. docs/accuracy.md has its error."""

def floor(x: Any) -> Value:
    """`floor` of any floats, on every unit. docs/accuracy.md has its error."""

def log(x: Any) -> Value:
    """`log` of any floats, on every unit. docs/accuracy.md has its error."""

def log10(x: Any) -> Value:
    """`log10` of any floats, on every unit. docs/accuracy.md has its error."""

def log1p(x: Any) -> Value:
    """`log1p` of any floats, on every unit. docs/accuracy.md has its error."""

def log2(x: Any) -> Value:
    """`log2` of any floats, on every unit. docs/accuracy.md has its error."""

def round(x: Any) -> Value:
    """`round` of any floats, on every unit. docs/accuracy.md has its error."""

def rsqrt(x: Any) -> Value:
    """`rsqrt` of any floats, on every unit. docs/accuracy.md has its error."""

def sigmoid(x: Any) -> Value:
    """`sigmoid` of any floats, on every unit. docs/accuracy.md has its error."""

def sin(x: Any) -> Value:
    """`sin` of any floats, on every unit. docs/accuracy.md has its error."""

def sqrt(x: Any) -> Value:
    """`sqrt` of any floats, on every unit. docs/accuracy.md has its error."""

def tan(x: Any) -> Value:
    """`tan` of any floats, on every unit. docs/accuracy.md has its error."""

def tanh(x: Any) -> Value:
    """`tanh` of any floats, on every unit. docs/accuracy.md has its error."""

def trunc(x: Any) -> Value:
    """`trunc` of any floats, on every unit. docs/accuracy.md has its error."""
