"""Random nests whose bounds, branches, indices and operands come from counters and variables."""

import random
from dataclasses import replace

import numpy as np
import pytest

from tests.kernels.programs import Program, small

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 8


class _Writer:
    """Writes each kernel twice: as it is compiled, and with plain loops in place of intrinsics."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.cols = self.random.choice([64, 192, 1600])
        self.has_intrinsics = self.random.random() < 0.5
        self.dtype = self.random.choice(["int32", "int32", "int16", "int8", "int64"])
        if self.has_intrinsics:
            self.dtype = "int32"
        self.lines, self.plain, self.names, self.count = [], [], ["p"], 0

    def programs(self):
        self._emit(0, "step = T.alloc_var('int32', 1)\ntotal = T.alloc_var('int32', 0)")
        if self.has_intrinsics:
            start = "acc = T.simd.alloc_var('int32')\nacc = T.simd.vld(x[0, 0])"
            self._emit(0, start, "for j in T.Parallel(64):\n    held[j] = x[0, j]")
        self._loop(0)
        self._emit(0, "n[0] = total + step")
        shape = ROWS, self.cols
        tiles = {"x": small(shape, self.dtype), "y": small(shape, self.dtype, 1)}
        tiles["n"] = np.int32([self.random.randint(-2, 9) for _ in range(ROWS)])
        program = Program("\n".join(self.lines), tiles, {"p": self.random.randint(0, 4)})
        held = {"held": np.zeros(64, "int32")}
        return program, replace(program, body="\n".join(self.plain), temporaries=held)

    def _emit(self, depth, text, plain=None):
        for lines, each in ((self.lines, text), (self.plain, plain or text)):
            lines += ["    " * depth + line for line in each.split("\n")]

    def _fresh(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def _scalar(self, depth=2):
        pick = self.random.choice
        if depth == 0 or self.random.random() < 0.25:
            return pick([*self.names, *self.names[-2:] * 2, "step", "(p + 2)"])
        a, b = self._scalar(depth - 1), self._scalar(depth - 1)
        forms = [f"({a} + {b})", f"({a} - {b})", f"({a} * 3)", f"({a} // 3)", f"({a} % 4)"]
        forms += [f"T.min({a}, {b})", f"({a} ^ {b})", f"n[{a} % 8]", f"({a} // {b})"]
        forms += [f"T.cast(T.cast({a}, 'int64') * 5000000000 // 3000000001, 'int32')"]
        return pick([*forms, f"T.if_then_else({a} > 3, {b}, p)"])

    def _row(self):
        counters = [name for name in self.names if name.startswith("i")]
        return self.random.choice([*counters, f"{self._scalar(1)} % {ROWS}"])

    def _loop(self, depth):
        bound = self.random.choice(["4", "p", f"T.min({self._scalar()}, 5)"])
        self._emit(depth, f"for {(counter := self._fresh('i'))} in range({bound}):")
        self._block(depth + 1, counter)

    def _block(self, depth, *names):
        outer, self.names = self.names, [*self.names, *names]
        for _ in range(self.random.randint(1, 3)):
            self._statement(depth)
        self.names = outer

    def _statement(self, depth):
        kinds = ["row", "row", "sum", "name", "step", "intrinsic" if self.has_intrinsics else "row"]
        kind = self.random.choice(kinds + ["loop", "loop", "branch"] * (depth < 3))
        value, row, other = self._scalar(), self._row(), self._row()
        length = self.random.choice([self.cols, 64, f"T.min({self._scalar()} * 37, {self.cols})"])
        each = f"for j in T.Parallel({length}):\n    "
        if kind == "loop":
            self._loop(depth)
        elif kind == "branch":
            for head in (f"if {value} > 1:", "else:")[: self.random.randint(1, 2)]:
                self._emit(depth, head)
                self._block(depth + 1)
        elif kind == "name":
            self._emit(depth, f"{(name := self._fresh('k'))} = {value}")
            self.names.append(name)
        elif kind == "step":
            self._emit(depth, self.random.choice(["step += 3", "step += p", f"step = {value}"]))
        elif kind == "sum":
            self._emit(depth, f"{each}total += T.cast(y[{row}, j], 'int32')")
        elif kind == "row":
            value = f"T.cast({value}, '{self.dtype}')"
            self._emit(depth, f"{each}y[{row}, j] += x[{other}, j] + {value}")
        else:
            count = f"{self._scalar(1)} * 20"
            text = f"acc = T.simd.vadds(T.simd.vadd(acc, T.simd.vld(y[{other}, 0])), {value})\n"
            text += f"T.simd.vsts(y[{row}, 0], acc, T.simd.update_mask({count}))"
            plain = f"for j in range(64):\n    held[j] += y[{other}, j] + {value}\n"
            plain += f"for j in range(T.min({count}, 64)):\n    y[{row}, j] = held[j]"
            self._emit(depth, text, plain)


def check(seed):
    program, plain = _Writer(seed).programs()
    program.check(optimise=[seed % 4 > 0], expected=plain.plain())


@pytest.mark.parametrize("seed", range(8))
def test_random_nest(seed):
    check(seed)


@pytest.mark.sweep
@pytest.mark.parametrize("first", range(0, 1000, 10))
def test_many_random_nests(first):
    for seed in range(first, first + 10):
        check(seed)
