"""Random typed expressions whose float values are exact, however they are fused or reordered.

Floats hold whole numbers. Each expression carries a limit on its size, and an operation is chosen
only if its result is still a value of its type.
"""

import math
from dataclasses import dataclass

from tests.kernels.plain import FP8, SMALL, bits, is_float

EXACT_UP_TO = {"float32": 2**24, "float16": 2048, "bfloat16": 256}
INTEGERS = ["int32", "int16", "int8", "uint8", "uint16", "uint32", "int64"]
COMPUTED = ["float32"] * 5 + ["float16", "bfloat16", "int32"] * 2 + INTEGERS
STORED = [*COMPUTED, *FP8, "bool"]


@dataclass(frozen=True)
class Term:
    text: str
    type: str
    limit: float

    def cast(self, name):
        if name == self.type:
            return self
        return Term(f"T.cast({self.text}, '{name}')", name, limit_after_cast(self.limit, name))


def limit_after_cast(limit, name):
    if name == "bool":
        return 1
    if is_float(name):
        rounded_up = limit if name in EXACT_UP_TO and limit <= EXACT_UP_TO[name] else 1.25 * limit
        return math.inf if name == "float16" and limit > 60000 else rounded_up
    is_kept = not name.startswith("u") and limit < 2 ** (bits(name) - 1)
    return limit if is_kept else 2 ** bits(name)


class Expressions:
    """`leaf()` gives the loads, counters and names that are in reach."""

    def __init__(self, random, leaf):
        self.random, self.leaf = random, leaf

    def of_type(self, name, depth):
        random = self.random
        if depth == 0 or random.random() < 0.15:
            return self.leaf().cast(name)
        if random.random() < 0.15:
            return self.of_type(random.choice(COMPUTED), depth - 1).cast(name)
        a, b = self.of_type(name, depth - 1), self._operand(name, depth - 1)
        largest = max(a.limit, b.limit)
        choices = [
            (f"T.max({a.text}, {b.text})", largest),
            (f"T.min({b.text}, {a.text})", largest),
            (f"T.abs({a.text})", a.limit),
            (None, largest),
            *self._arithmetic(a, b) * 2,
            *(self._on_floats(a) if is_float(name) else self._on_integers(a, b)),
        ]
        text, limit = random.choice(choices)
        text = text or f"T.if_then_else({self.condition(depth - 1)}, {a.text}, {b.text})"
        return Term(text, name, limit if is_float(name) else limit_after_cast(limit, name))

    def condition(self, depth):
        name = self.random.choice(COMPUTED)
        a, b = self.of_type(name, depth), self._operand(name, 0)
        test = f"({a.text} {self.random.choice(['<', '<=', '>', '>=', '==', '!='])} {b.text})"
        if self.random.random() < 0.2:
            return f"({test} {self.random.choice(['and', 'or', 'and not'])} {self.condition(0)})"
        return test

    def inexact(self, depth):
        """A float32 function of an exact value."""
        x = f"T.max(T.min({self.of_type('float32', depth).text}, 20), -20)"
        functions = ["T.exp({})", "T.tanh({} * 0.125)", "T.sigmoid({})", "T.erf({} * 0.125)"]
        functions += ["T.sqrt(T.abs({}))", "T.rsqrt(T.abs({}) + 1)", "T.log(T.abs({}) + 2)"]
        functions += ["T.sin({})", "T.cos({} * 4096)", "T.tan({})", "T.atan({})", "T.expm1({})"]
        functions += ["T.atan2({} + 0.5, -3)", "T.log10({} + 21)", "(1.7 ** {})"]
        functions += ["T.randn(7, T.cast({}, 'int64'))", "T.rand(T.cast({}, 'int8'), 1)"]
        return self.random.choice([*functions, "({} / 3)", "(7 / ({} + 21))"]).format(x)

    def _operand(self, name, depth):
        if self.random.random() < 0.3:
            return Term(str(number := self.random.randint(0, 7)), name, number)
        term = self.of_type(name, depth)
        narrow = self.leaf()
        is_promoted = narrow.type in COMPUTED and is_float(narrow.type) == is_float(name)
        if is_promoted and bits(narrow.type) < bits(name) and self.random.random() < 0.5:
            return Term(narrow.text, name, limit_after_cast(narrow.limit, name))  # mixed widths
        return term

    def _arithmetic(self, a, b):
        limits = {"+": a.limit + b.limit, "-": a.limit + b.limit, "*": a.limit * b.limit}
        exact = EXACT_UP_TO.get(a.type, math.inf)
        return [(f"({a.text} {op} {b.text})", n) for op, n in limits.items() if n <= exact]

    def _on_floats(self, a):
        rounding = self.random.choice(["floor", "ceil", "round"])
        small = f"T.cast({a.text}, '{self.random.choice(SMALL[:2])}')"
        return [
            (f"T.{rounding}({a.text} * 0.5)", a.limit),
            (f"(-{a.text})", a.limit),
            (f"T.cast({small}, '{a.type}')", 8),
        ]

    def _on_integers(self, a, b):
        divisor, count = self.random.choice([2, 3, 4, 7, 16]), self.random.randint(1, 5)
        by_data = f"((({a.text} ^ {b.text}) & 7) + 1)"
        return [
            (f"({a.text} {self.random.choice('&|^')} {b.text})", 2 * max(a.limit, b.limit)),
            (f"({a.text} // {self.random.choice([divisor, divisor, by_data])})", a.limit),
            (f"({a.text} % {self.random.choice([divisor, divisor, by_data])})", 16),
            (f"({a.text} >> {count})", a.limit),
            (f"({a.text} << {count})", a.limit * 2**count),
            (f"(~{a.text})", a.limit + 1),
        ]
