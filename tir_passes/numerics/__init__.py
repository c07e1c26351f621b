"""One definition of each cast, maths function and division, in terms of simpler operations.

A unit lowers the operations that it has, and asks `definition` for any other. The answer is a TIR
expression for one element: the SIMD unit evaluates it in every lane, and the scalar unit and
threads print it as C++. It may use operations that the unit lacks too, which are expanded in turn.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL, E5M2, F32, S16, U8, ElementType
from ascend_lang.tir_passes.ir.ops.maths import KEEP_INFINITY, operation_name
from ascend_lang.tir_passes.ir.traverse import collect
from ascend_lang.tir_passes.numerics import (
    casts,
    division,
    functions,
    operators,
    powers,
    random,
    small_types,
    terms,
    trigonometry,
)
from ascend_lang.tir_passes.numerics.terms import FLOAT_FUNCTIONS, ComputeUnit, Term

__all__ = ["FLOAT_FUNCTIONS", "ComputeUnit", "Definition", "OperandInfo", "definition"]

# Importing these fills `REWRITES`.
_MODULES = (casts, division, functions, operators, powers, random, small_types, trigonometry)
_ON_ANY_FLOAT = ("cast", "neg", "abs", "copysign")  # the others take only float32 and integers
_EXACT = ("max", "min", "fmax", "fmin", "floor", "ceil", "round", "trunc")  # never saturate


@dataclass(frozen=True)
class OperandInfo:
    element: ElementType
    number: float | None = None  # its value, if it is a constant


@dataclass(frozen=True)
class Definition:
    parameters: tuple[ir.Var, ...]
    body: ir.Expr  # a `Let` for each named value, around the result

    @functools.cached_property
    def is_plain(self) -> bool:
        """Whether to inline it: it is one operation and some casts, and uses no operand twice."""
        nodes = collect(self.body, ir.Expr)
        uses = [node.name for node in nodes if isinstance(node, ir.Var)]
        steps = [node for node in nodes if operation_name(node) not in (None, "cast")]
        return len(steps) <= 1 and len(uses) == len(set(uses))


@functools.lru_cache(maxsize=4096)
def definition(
    name: str, operands: tuple[OperandInfo, ...], result: ElementType, unit: ComputeUnit
) -> Definition:
    """How `unit` computes an operation that it lacks. `ir.maths` has the operations' names."""
    element, expansion = operands[0].element, terms.Expansion(unit, result)
    needs_float32 = element.is_float and element is not F32 and name not in _ON_ANY_FLOAT
    own = None if needs_float32 else terms.REWRITES.get(name)
    rewrite = own or _in_wider_type(name)
    arguments = [
        Term(ir.Var(parameter, operand.element.name), expansion, operand.number)
        for parameter, operand in zip(inspect.signature(rewrite).parameters, operands, strict=False)
    ]
    body = rewrite(*arguments).expr
    for var, value in reversed(expansion.named):
        body = tirx.Let(var, value, body)
    return Definition(tuple(term.expr for term in arguments), body)


def _in_wider_type(name: str) -> Callable[..., Term]:
    """The rewrite that widens the operands, applies the operation, and narrows its result.

    float32 has over twice the precision of the narrower floats, so rounding twice is safe.
    """

    def rewrite(a: Term, b: Term | None = None) -> Term:
        wider = F32 if a.element.is_float else U8 if a.element is BOOL else S16
        wide = terms.apply(name, *(x.to(wider) for x in (a, b) if x is not None))
        if a.element is E5M2 and name in _EXACT:
            return terms.apply(KEEP_INFINITY, wide, result=E5M2)
        return wide.to(a.expansion.result)

    return rewrite
