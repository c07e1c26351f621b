"""Scalar operators, from the language's meaning to C's."""

from collections.abc import Callable
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BF16, BOOL, F16, F32, ElementType
from ascend_lang.tir_passes.ir.lowered import api_call, helper_call
from ascend_lang.tir_passes.ir.maths import FLOAT_FUNCTIONS, maths_call, maths_name
from ascend_lang.tir_passes.ir.regions import SIMT, is_region
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import mutate
from ascend_lang.tir_passes.ir.values import constant, element_type
from ascend_lang.tir_passes.options import Options

_ROUNDINGS = ("floor", "ceil", "round", "trunc")
_FLOAT_OPERATORS = (tirx.Add, tirx.Sub, tirx.Mul, tirx.Div, tirx.Max, tirx.Min)
_COMPARISONS = (tirx.EQ, tirx.NE, tirx.LT, tirx.LE, tirx.GT, tirx.GE)


def lower_scalars(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Make every scalar operator mean in C what it means in the language.

    Leaves: helpers for extremes and clamping casts; arithmetic on 16-bit floats done in float32.
    SIMT regions stay as they are, since the threads' own lowering has dealt with floats.
    """
    return _Lowering().run(func)


def needs_vector_unit(expr: ir.Expr) -> bool:
    """Whether the scalar unit lacks the outermost operation of `expr`."""
    if maths_name(expr) in FLOAT_FUNCTIONS:
        return maths_name(expr) not in (*_ROUNDINGS, "sqrt", "rsqrt")
    is_computed = isinstance(expr, (tirx.Cast, *_FLOAT_OPERATORS)) or maths_name(expr) == "abs"
    return is_computed and _is_fp8(element_type(expr))


def _is_fp8(element: ElementType) -> bool:
    return element.is_float and element.bytes == 1


class _Lowering:
    def __init__(self) -> None:
        self.region: str | None = None

    def run(self, node: Any) -> Any:
        return mutate(
            node,
            (tirx.AttrStmt, self._region),
            ((*_FLOAT_OPERATORS, *_COMPARISONS), self._arithmetic),
            (tirx.Cast, self._cast),
            (ir.Call, self._function),
            (ir.Var, lambda var, _: var),  # a tensor's sizes stay as they are declared
        )

    def _region(self, stmt: tirx.AttrStmt, mutator: Any) -> tirx.Stmt:
        outer, self.region = self.region, stmt.attr_key if is_region(stmt) else self.region
        stmt = mutator.default_mutate(stmt)
        self.region = outer
        return stmt

    def _arithmetic(self, node: ir.Expr, mutator: Any) -> ir.Expr:
        node, element = mutator.default_mutate(node), element_type(node.a)
        if not element.is_float or self.region == SIMT:
            return node
        operands = [self._widened(side) for side in (node.a, node.b)]
        if isinstance(node, tirx.Max | tirx.Min):
            result = _helper(type(node).__name__.lower(), element_type(operands[0]), *operands)
        else:
            result = type(node)(*operands, node.span)
        return self._narrowed(result, node)

    def _cast(self, node: tirx.Cast, mutator: Any) -> ir.Expr:
        node, target = mutator.default_mutate(node), element_type(node)
        source = element_type(node.value)
        if self.region == SIMT or not (source.is_float or target.is_float):
            return node
        value = self._widened(node.value) if source.is_float else tirx.Cast(F32.name, node.value)
        if target is BOOL:
            return tirx.NE(value, constant(0, F32))
        return (
            self._narrowed(value, node) if target.is_float else _helper("truncate", target, value)
        )

    def _function(self, node: ir.Call, mutator: Any) -> ir.Expr:
        node, name = mutator.default_mutate(node), maths_name(node)
        if name is None or self.region == SIMT:
            return node
        if name == "reinterpret":
            return _helper("bit_cast", element_type(node), *node.args)
        if name not in _FUNCTIONS or (self.region and "sqrt" in name):
            raise _refusal(node, f"T.{name}")
        return self._narrowed(_FUNCTIONS[name](*map(self._widened, node.args)), node)

    def _widened(self, value: ir.Expr) -> ir.Expr:
        """A narrow float as float32, and anything else as it is."""
        element = element_type(value)
        if not element.is_float or element is F32:
            return value
        if isinstance(value, tirx.FloatImm):
            return constant(value.value, F32)
        if element is F16:
            return tirx.Cast(F32.name, value)
        if element is BF16:
            return _helper("widen", F32, value)
        if self.region:
            raise _refusal(value, f"arithmetic on {element}")
        return api_call("Cast", (), [value], F32.name)

    def _narrowed(self, value: ir.Expr, like: ir.Expr) -> ir.Expr:
        """A float32 result, rounded to the type of the node that it replaces."""
        element = element_type(like)
        if _is_fp8(element):
            raise _refusal(like, f"rounding to {element}")
        if element is BF16:
            return _helper("narrow", BF16, value)
        return tirx.Cast(F16.name, value) if element is F16 else value


def _helper(name: str, result: ElementType, *args: ir.Expr) -> ir.Expr:
    return helper_call(name, result.name, args)


def _refusal(node: ir.Expr, what: str) -> Exception:
    hint = "compute it in a T.Parallel loop, into a UB buffer"
    return error_at(node, "unsupported", f"the scalar unit has no {what}", help=hint)


def _square_root(x: ir.Expr) -> ir.Expr:
    """The vendor's function has no meaning below 0."""
    root = api_call("Std::sqrt", (), [x], F32.name)
    return tirx.Select(tirx.LT(x, constant(0, F32)), constant(float("nan"), F32), root)


_FUNCTIONS: dict[str, Callable[..., ir.Expr]] = {
    "neg": lambda x: maths_call("neg", x),
    "abs": lambda x: _helper("abs", element_type(x), x),
    "sqrt": _square_root,
    "rsqrt": lambda x: tirx.Div(constant(1, F32), _square_root(x)),
    **{name: (lambda x, name=name: _helper(name, F32, x)) for name in _ROUNDINGS},
}
