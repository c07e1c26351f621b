"""The notation that rewrites are written in: TIR expressions with Python's operators."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from tvm import ir

from ascend_lang.hardware.dtypes import BOOL, ElementType
from ascend_lang.tir_passes.ir.ops import maths
from ascend_lang.tir_passes.ir.values import constant, element_type
from ascend_lang.tir_passes.options import Precision

Rewrite = Callable[..., "Term"]
REWRITES: dict[str, Rewrite] = {}
FLOAT_FUNCTIONS: dict[str, Rewrite] = {}  # those of the rewrites that are functions of `T`


@dataclass(frozen=True)
class ComputeUnit:
    """What a rewrite may ask about the unit that runs it."""

    precision: Precision
    native: frozenset[str]  # the operations that it has for float32


@dataclass
class Expansion:
    """One expansion of a rewrite: for whom, to which type, and the values named so far."""

    unit: ComputeUnit
    result: ElementType
    named: list[tuple[ir.Var, ir.Expr]] = field(default_factory=list)


def _operator(name: str, reflected: bool = False) -> Callable[["Term", "Term | float"], "Term"]:
    return lambda a, b: apply(name, a.like(b), a) if reflected else apply(name, a, b)


@dataclass(frozen=True, eq=False)
class Term:
    """Operators have the language's meaning. A Python number takes the other side's type."""

    expr: ir.Expr
    expansion: Expansion
    number: float | None = None  # its value, if it is a constant

    @property
    def element(self) -> ElementType:
        return element_type(self.expr)

    @property
    def unit(self) -> ComputeUnit:
        return self.expansion.unit

    def like(self, value: "Term | float", element: ElementType | None = None) -> "Term":
        """A number as a constant of this term's type, or of `element`."""
        if isinstance(value, Term):
            return value
        element = element or self.element
        number = float(np.array(value, element.numpy)) if element.is_float else int(value)
        return Term(constant(number, element), self.expansion, number)

    def named(self, name: str) -> "Term":
        """Compute this value once, here. What is not named is computed at each use."""
        var = ir.Var(name, self.element.name)
        self.expansion.named.append((var, self.expr))
        return Term(var, self.expansion, self.number)

    def to(self, element: ElementType) -> "Term":
        return self if element is self.element else apply("cast", self, result=element)

    def viewed_as(self, element: ElementType) -> "Term":
        if element.is_integer and self.element.is_integer:
            return self.to(element)
        return apply("reinterpret", self, result=element)

    def unsigned(self) -> "Term":
        return self.viewed_as(self.element.unsigned)

    def signed(self) -> "Term":
        return self.viewed_as(self.element.signed)

    def clamped(self, low: float, high: float) -> "Term":
        return apply("min", apply("max", self, low), high)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
    __floordiv__, __mod__ = _operator("floor_div"), _operator("floor_mod")
    __lshift__, __rshift__ = _operator("shift_left"), _operator("shift_right")
    __xor__ = _operator("bit_xor")
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("lt", "le", "gt", "ge"))
    __eq__, __ne__ = _operator("eq"), _operator("ne")  # type: ignore[assignment]

    def __and__(self, other: "Term | int") -> "Term":
        return apply("and" if self.element is BOOL else "bit_and", self, other)

    def __or__(self, other: "Term | int") -> "Term":
        return apply("or" if self.element is BOOL else "bit_or", self, other)

    def __invert__(self) -> "Term":
        return apply("not" if self.element is BOOL else "bit_not", self)

    def __neg__(self) -> "Term":
        return apply("neg", self)

    def __abs__(self) -> "Term":
        return apply("abs", self)


def apply(name: str, first: Term, *others: Term | float, result: ElementType | None = None) -> Term:
    """The operation `name`. It has its first operand's type, unless `result` gives another."""
    operands = [first.expr, *(first.like(other).expr for other in others)]
    return Term(maths.operation(name, operands, result or first.element), first.expansion)


def select(condition: Term, chosen: Term | float, otherwise: Term | float) -> Term:
    typed = chosen if isinstance(chosen, Term) else otherwise
    assert isinstance(typed, Term), "one side must have a type"
    return apply("select", typed.like(chosen), otherwise, condition)


def defines(name: str) -> Callable[[Rewrite], Rewrite]:
    """Make a function the rewrite of the operation `name`.

    Calling the function then gives that operation, so a unit that has it need not expand it.
    """

    def register(rewrite: Rewrite) -> Rewrite:
        maths.define_function(name)
        REWRITES[name] = rewrite
        return lambda *operands: apply(name, *operands)

    return register


def float_function(rewrite: Rewrite) -> Rewrite:
    """Make the rewrite of a function of one or two float32s into `T.<its name>`.

    Every unit and every narrower float then has it. Its docstring's first line is its method, in
    the table of docs/accuracy.md.
    """
    FLOAT_FUNCTIONS[rewrite.__name__] = rewrite
    return defines(rewrite.__name__)(rewrite)
