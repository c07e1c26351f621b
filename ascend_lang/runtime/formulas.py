"""A kernel's shapes, strides and blocks, as expressions that the host works out for each call."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ascend_lang.hardware.dtypes import ALL_TYPES, BOOL, S32, ElementType
from ascend_lang.hardware.numbers import larger, smaller

# What each operation gives for Python numbers, before the result is fitted to its type.
MEANINGS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{name: getattr(np, name) for name in ("floor", "ceil", "round", "trunc", "sqrt", "log2")},
    "div": operator.truediv,
    "floor_div": operator.floordiv,
    "floor_mod": operator.mod,
    "max": larger,
    "min": smaller,
    "not": operator.not_,
    "bit_and": operator.and_,
    "bit_or": operator.or_,
    "bit_xor": operator.xor,
    "shift_left": lambda a, b: a << min(b, 64),  # a longer shift would only waste memory
    "shift_right": operator.rshift,
    "cast": lambda a: a,
}
OPERATIONS = frozenset({*MEANINGS, "select", "and", "or", "bit_not"})

# Python's binary operators, from the loosest to the tightest.
_LEVELS = (
    {"or": "or"},
    {"and": "and"},
    {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="},
    {"bit_or": "|"},
    {"bit_xor": "^"},
    {"bit_and": "&"},
    {"shift_left": "<<", "shift_right": ">>"},
    {"add": "+", "sub": "-"},
    {"mul": "*", "div": "/", "floor_div": "//", "floor_mod": "%"},
)
_INFIX = {op: (level, sign) for level, signs in enumerate(_LEVELS) for op, sign in signs.items()}


@dataclass(frozen=True)
class Formula:
    """One of `OPERATIONS` on other formulas, or a leaf.

    | `op` of a leaf | `value` |
    |---|---|
    | "constant" | The number |
    | "symbol" | The name of a scalar parameter or a size, which is unique in its kernel |
    | "opaque" | The text of an expression that only a kernel can compute |
    """

    op: str
    dtype: str
    operands: tuple["Formula", ...] = ()
    value: Any = None

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Formula":
        """The inverse of `dataclasses.asdict`."""
        return cls(**{**fields, "operands": tuple(map(cls.from_dict, fields["operands"]))})

    @property
    def element(self) -> ElementType:
        return ALL_TYPES[self.dtype]

    @cached_property
    def symbols(self) -> tuple["Formula", ...]:
        """Those that it mentions, in order."""
        inner = (symbol for operand in self.operands for symbol in operand.symbols)
        return (self,) if self.op == "symbol" else tuple(dict.fromkeys(inner))

    def evaluate(self, values: Mapping[str, Any], checked: bool = True) -> Any:
        """The value that the kernel would compute. Where that wraps, or has none, a `ValueError`.

        `values` has each symbol by its name. Unless `checked`, integers have no limits.
        """
        if not self.operands and self.op != "opaque":
            return values[self.value] if self.op == "symbol" else self.value
        try:
            with np.errstate(all="ignore"):
                return self._fitted(values, checked)
        except (ArithmeticError, ValueError) as error:
            raise ValueError(f"cannot work out `{self}` for these arguments: {error}") from None

    def _fitted(self, values: Mapping[str, Any], checked: bool) -> Any:
        element, value = self.element, self._exact(values, checked)
        if element.is_float:
            return element.numpy.type(value)
        if element is BOOL:
            return bool(value)
        lowest, highest = element.limits
        if checked and not lowest <= int(value) <= highest:
            hint = '; declare its sizes with `T.dynamic(name, "int64")`' * (not element.is_wide)
            raise OverflowError(f"`{self}` is {int(value)}, which does not fit {element}{hint}")
        return int(value)

    def _exact(self, values: Mapping[str, Any], checked: bool) -> Any:
        operands = (operand._fitted(values, checked) for operand in self.operands)
        match self.op:
            case "constant":
                return self.value
            case "symbol":
                return values[self.value]
            case "opaque":
                raise ValueError(
                    f"`{self}` is computed only inside a kernel; pass its value instead"
                )
            case "select":
                yes, no, condition = self.operands
                return (yes if condition._fitted(values, checked) else no)._fitted(values, checked)
            case "and":
                return all(operands)
            case "or":
                return any(operands)
            case "bit_not":
                return sum(self.element.limits) - next(operands)
        return MEANINGS[self.op](*operands)

    def __str__(self) -> str:
        if not self.operands:
            return str(self.value)
        if self.op == "select":
            return "T.if_then_else({2}, {0}, {1})".format(*self.operands)
        if self.op not in _INFIX:
            name = self.dtype if self.op == "cast" else self.op
            return f"T.{name}({', '.join(map(str, self.operands))})"
        (level, sign), (left, right) = _INFIX[self.op], self.operands
        return f"{left._bracketed(level)} {sign} {right._bracketed(level + 1)}"

    def _bracketed(self, level: int) -> str:
        return f"({self})" if self.op in _INFIX and _INFIX[self.op][0] < level else str(self)


def symbol(name: str, element: ElementType) -> Formula:
    return Formula("symbol", element.name, value=name)


# What the launch gives, and no argument.
NUM_CORES = symbol("T.num_cores()", S32)
DEVICE_INDEX = symbol("T.device_index()", S32)
DEVICE_COUNT = symbol("T.device_count()", S32)
