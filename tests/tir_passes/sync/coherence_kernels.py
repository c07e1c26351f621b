"""Kernels in which scalar code, threads and copies meet in GM, each with its meaning in Python.

In the meaning, a core is a generator that yields wherever it waits for the other.
"""

import random
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from tests.kernels.cases import kernel

CORES, ROWS, WIDTH = 2, 4, 32
PATHS = ("scalar", "threads", "copy")
_SLABS = f"T.Tensor(({CORES}, {ROWS}, {WIDTH}), 'int32')"


@dataclass(frozen=True)
class Code:
    """Statements in the dialect, and the same in plain Python."""

    source: str = ""
    meaning: str = ""

    def __add__(self, other):
        return Code(self.source + other.source, self.meaning + other.meaning)

    def under(self, header):
        indented = (textwrap.indent(text, "    ") for text in (self.source, self.meaning))
        return Code(*(f"{header}:\n{text}" for text in indented))


SYNC_ALL = Code("T.sync_all()\n", "yield\n")


def arrive_and_wait(first, second):
    """The halves of a barrier, on the pipes of two paths. Each is a `(path, writes)`."""
    arrives, waits = (
        {"scalar": "S", "threads": "V", "copy": "MTE3" if writes else "MTE2"}[path]
        for path, writes in (first, second)
    )
    arrives = "MTE3" if arrives == "S" else arrives  # the scalar pipe cannot arrive by itself
    calls = f"arrive('PIPE_{arrives}', 0)", f"wait('PIPE_{waits}', 0)"
    return Code("".join(f"T.ascend_sync_inter_{call}\n" for call in calls), "yield\n")


class Accesses:
    """Makes accesses to the rows of `Y`. Each has a tile of its own, so they meet only there.

    What a read has seen goes to its own row of `Seen` when the kernel ends.
    """

    def __init__(self):
        self.before, self.after, self.count = Code(), Code(), 0

    def access(self, path, writes, row, slab="core"):
        number, self.count = self.count, self.count + 1
        tile, place = f"t{number}", f"Y[{slab}, {row}"
        if path == "scalar" and writes:
            return Code(*[f"{place}, 1] = {number + 1}\n"] * 2)
        if path == "scalar":
            self.before += Code(f"{tile} = T.alloc_var('int32', 0)\n", f"{tile} = 0\n")
            self.after += Code(*[f"Seen[core, {number}, 0] = {tile}\n"] * 2)
            return Code(*[f"{tile} += {place}, 1]\n"] * 2)
        self.before += Code(
            f"{tile} = T.alloc_shared(({WIDTH},), 'int32')\nT.fill({tile}, {number + 1})\n",
            f"{tile} = np.full({WIDTH}, {number + 1})\n",
        )
        if not writes:
            seen = f"Seen[core, {number}, :]"
            self.after += Code(f"T.copy({tile}, {seen})\n", f"{seen} = {tile}\n")
        source, target = (f"{tile}[:]", f"{place}, :]")[:: 1 if writes else -1]
        copy = f"T.copy({source}, {target})\n"
        text = copy if path == "copy" else f"with T.SimtVF(threads={WIDTH}):\n    {copy}"
        return Code(text, f"{target} = {source}\n")

    def program(self, body, runs=(3, 1, 0)):
        return Program(self.before + body + self.after, self.count, runs)


@dataclass(frozen=True)
class Program:
    """`Rows[k]` is `k`, which the compiler cannot know."""

    code: Code
    accesses: int
    runs: Sequence[int]  # the values of `n`

    def compile(self):
        seen = f"T.Tensor(({CORES}, {self.accesses}, {WIDTH}), 'int32')"
        parameters = f"Y: {_SLABS}, Seen: {seen}, Rows: T.Tensor(({ROWS},), 'int32'), n: T.int32"
        return kernel(parameters, self.code.source, blocks=CORES)

    def arguments(self, n):
        Y = np.arange(100, 100 + CORES * ROWS * WIDTH, dtype="int32").reshape(CORES, ROWS, WIDTH)
        seen = np.zeros((CORES, self.accesses, WIDTH), "int32")
        return Y, seen, np.arange(ROWS, dtype="int32"), n

    def check(self, compiled):
        names = {"np": np}
        exec((self.code + SYNC_ALL).under("def main(core, Y, Seen, Rows, n)").meaning, names)
        for n in self.runs:
            got, expected = self.arguments(n), self.arguments(n)
            compiled(*got)
            list(zip_longest(*(names["main"](core, *expected) for core in range(CORES))))
            for pair in zip(got, expected, strict=True):
                np.testing.assert_array_equal(*pair, err_msg=f"{n=}\n{self.code.source}")


def random_program(seed):
    """Accesses on every path, in loops and branches. Between barriers, the cores swap slabs.

    Each loop and branch outside a loop has a bit of `n`, so that the runs take every path.
    """
    rng, made, bits = random.Random(seed), Accesses(), []

    def body(depth, slab, in_loop):
        length = rng.randint(1, 3) + (not depth)
        return sum((statement(depth, slab, in_loop) for _ in range(length)), Code())

    def statement(depth, slab, in_loop):
        kind = rng.choice(["access"] * 4 + ["loop", "branch", "swap"] * (depth < 2))
        if kind == "access":
            path = rng.choice(["scalar", *PATHS])
            return made.access(path, rng.random() < 0.5, rng.randrange(2), slab)
        if kind == "swap":
            return SYNC_ALL + body(depth + 1, f"1 - ({slab})", in_loop) + SYNC_ALL
        if in_loop or len(bits) == 3:
            return body(depth + 1, slab, True).under(f"for k{depth} in range(3)")
        bits.append(bit := f"(n >> {len(bits)} & 1)")
        header = f"for k{depth} in range(3 * {bit})" if kind == "loop" else f"if {bit} == 1"
        return body(depth + 1, slab, kind == "loop").under(header)

    code = body(0, "core", False)
    return made.program(code, range(1 << len(bits))[::-1])
