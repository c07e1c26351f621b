"""Seeded random kernels of copies, regions, scalar code, branches and loops.

Each statement is written twice: in the dialect, and as plain Python on numpy arrays. The second
is the kernel's meaning, and shares nothing with the compiler. Everything is int32, so it is exact.
"""

import random
import runpy
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

import ascend_lang as al
from tests.parts import part_for

CORES, ROWS = 2, 14
SIZES = ((0, 0), (1, 3), (5, 2), (7, 6))  # the run-time values of `m` and `n`


@dataclass(frozen=True)
class RandomKernel:
    source: str
    meaning: str
    width: int

    def compile(self, folder):
        path = folder / "random_kernel.py"
        path.write_text(self.source)
        return al.compile(runpy.run_path(str(path))["main"], target=part_for(self.source))

    def arguments(self, m, n):
        rng = np.random.default_rng(m)
        X, Y = rng.integers(-99, 99, (2, CORES, ROWS, self.width), dtype="int32")
        return [X, Y, np.zeros((ROWS, self.width), "int32"), m, n]

    def expected(self, m, n):
        names = {"np": np, "load": load, "store": store}
        exec(self.meaning, names)
        arguments = self.arguments(m, n)
        with np.errstate(over="ignore"):
            for core in range(CORES):
                names["main"](core, *arguments)
        return arguments

    def check(self, kernel):
        for m, n in SIZES:
            arguments = self.arguments(m, n)
            kernel(*arguments)
            for got, expected in zip(arguments, self.expected(m, n), strict=True):
                np.testing.assert_array_equal(got, expected, err_msg=f"{m=} {n=}\n{self.source}")


def overlap(tile, tensor, row, column):
    for i, j in np.ndindex(tile.shape):
        if 0 <= row + i < tensor.shape[0] and 0 <= column + j < tensor.shape[1]:
            yield (i, j), (row + i, column + j)


def load(tile, tensor, row, column, pad=0):
    tile[...] = pad
    for near, far in overlap(tile, tensor, row, column):
        tile[near] = tensor[far]


def store(tile, tensor, row, column, add=False):
    for near, far in overlap(tile, tensor, row, column):
        tensor[far] = tile[near] + (tensor[far] if add else 0)


def random_kernel(seed):
    return Writer(random.Random(seed)).kernel()


class Writer:
    def __init__(self, rng):
        self.rng = rng
        self.height, self.width = rng.choice([1, 2, 3]), rng.choice([3, 8, 13, 24, 64, 75])
        self.buffers = list("abcde"[: rng.randint(2, 5)])
        self.defined = set()  # the buffers that hold values here, on every path
        self.counters = []
        self.source, self.meaning, self.depth = [], [], 0

    def kernel(self):
        shape = (self.height, self.width)
        for name in self.buffers:
            self.emit(
                f'{name} = T.alloc_shared({shape}, "int32")', f'{name} = np.zeros({shape}, "i4")'
            )
        self.emit('total = T.alloc_var("int32", 0)', "total = np.int32(0)")
        if self.rng.random() < 0.2:
            copies = self.rng.randint(1, 3)
            self.emit(f"T.annotate_buffer_versions({{a: {copies}}})", "")
        self.body(self.rng.randint(2, 4))
        self.emit("Y[core, 0, 0] = Y[core, 0, 0] + total")
        slab = f'T.Tensor(({CORES}, {ROWS}, {self.width}), "int32")'
        shared = f'T.Tensor(({ROWS}, {self.width}), "int32")'
        source = [
            "import ascend_lang.language as T",
            "@T.prim_func",
            f"def main(X: {slab}, Y: {slab}, Z: {shared}, m: T.int32, n: T.int32):",
            f"    with T.Kernel({CORES}) as core:",
            *(" " * 8 + line for line in self.source),
        ]
        meaning = ["def main(core, X, Y, Z, m, n):", *(" " * 4 + line for line in self.meaning)]
        return RandomKernel("\n".join(source) + "\n", "\n".join(meaning), self.width)

    def emit(self, source, meaning=None):
        for lines, text in ((self.source, source), (self.meaning, meaning)):
            text = source if text is None else text
            lines += [" " * 4 * self.depth + line for line in text.splitlines()]

    @contextmanager
    def indented(self, source, meaning=None):
        self.emit(source, meaning)
        self.depth += 1
        yield
        self.depth -= 1

    def statements(self):
        simple = [self.tile_job] * 3 + [self.load, self.compute, self.store, self.scalar]
        return [*simple, self.load_slice, self.store_slice]

    def body(self, length):
        simple = self.statements()
        compound = [self.loop] * 4 + [self.branch] * 2 if self.depth < 3 else []
        for _ in range(length):
            self.rng.choice(simple + compound * (2 if self.depth == 0 else 1))()

    def index(self, count):
        """An expression with values in range(count)."""
        terms = [f"{counter} * {self.rng.randint(1, 3)}" for counter in self.counters]
        if terms and self.rng.random() < 0.8:
            chosen = self.rng.sample(terms, self.rng.randint(1, len(terms)))
            return f"({' + '.join(chosen)} + {self.rng.randint(0, 2)}) % {count}"
        return self.rng.choice([str(self.rng.randrange(count))] * 3 + [f"m % {count}"])

    def row(self):
        """A first row, and whether a tile there may overhang."""
        if self.rng.random() < 0.6:
            return self.index(ROWS - self.height + 1), False
        counter = self.rng.choice([*self.counters, "n"])
        return f"{counter} * {self.height} + {self.rng.choice([0, 0, 0, 9, -2])}", True

    def readable(self):
        if not self.defined:
            self.load()
        return self.rng.choice(sorted(self.defined))

    def tile_job(self):
        """The usual three steps, on buffers that nothing else needs to have filled."""
        self.store(self.compute(self.load()))

    def load(self):
        name, tensor = self.rng.choice(self.buffers), self.rng.choice("XXXY")
        row, overhangs = self.row()
        column = self.rng.choice(["0"] * 5 + ["n - 3"])
        pad = ", pad_value=7" if overhangs or column != "0" else ""
        self.emit(
            f"T.copy({tensor}[core, {row}, {column}], {name}{pad})",
            f"load({name}, {tensor}[core], {row}, {column}, 7)",
        )
        self.defined.add(name)
        return name

    def slice(self):
        """Part of a tile: its rows and columns, and its shape."""
        start = self.rng.choice([0, self.rng.randrange(self.width)])
        room = self.width - start
        length = self.rng.choice([room, self.rng.randint(1, room), f"((n * 5 + 1) % {room + 1})"])
        first, count = self.rng.choice([(0, self.height), (self.index(self.height), 1)])
        return f"{first} : {first} + {count}, {start} : {start} + {length}", count, length

    def load_slice(self):
        name, row = self.readable(), self.index(ROWS - self.height + 1)
        part, rows, columns = self.slice()
        far = f"{self.rng.choice('XY')}[core, {row} : {row} + {rows}, 0 : {columns}]"
        self.emit(f"T.copy({far}, {name}[{part}])", f"{name}[{part}] = {far}")

    def store(self, name=None):
        name, (row, _) = name or self.readable(), self.row()
        if self.rng.random() < 0.15:
            self.emit(
                f'T.set_atomic("add", "int32")\nT.copy({name}, Z[{row}, 0])\nT.set_atomic_none()',
                f"store({name}, Z, {row}, 0, add=True)",
            )
            return
        column = self.rng.choice(["0"] * 7 + ["n - 3"])
        self.emit(
            f"T.copy({name}, Y[core, {row}, {column}])", f"store({name}, Y[core], {row}, {column})"
        )

    def store_slice(self):
        name, row = self.readable(), self.index(ROWS - self.height + 1)
        part, rows, columns = self.slice()
        far = f"Y[core, {row} : {row} + {rows}, 0 : {columns}]"
        self.emit(f"T.copy({name}[{part}], {far})", f"{far} = {name}[{part}]")

    def compute(self, first=None):
        first, second = first or self.readable(), self.readable()
        name, factor = self.rng.choice(self.buffers), self.rng.randint(2, 5)
        region = self.rng.choice(["T.SimdVF()"] * 5 + ["T.SimtVF(threads=32)"])
        self.emit(
            f"with {region}:\n"
            f"    for i, j in T.Parallel({self.height}, {self.width}):\n"
            f"        {name}[i, j] = {first}[i, j] * {factor} + {second}[i, j]",
            f"{name}[...] = {first} * {factor} + {second}",
        )
        self.defined.add(name)
        return name

    def element(self):
        if self.rng.random() < 0.3:
            return f"Y[core, {self.index(ROWS)}, {self.index(self.width)}]"
        return f"{self.readable()}[{self.index(self.height)}, {self.index(self.width)}]"

    def scalar(self):
        target = self.rng.choice(["total", self.element()])
        self.emit(f"{target} = {self.element()} + total")

    def condition(self):
        if self.rng.random() < 0.25:
            return f"{self.element()} % 2 == 0"
        return f"{self.index(3)} + n % 2 {self.rng.choice(['==', '>', '<='])} 1"

    def branch(self):
        header, before = f"if {self.condition()}:", set(self.defined)
        with self.indented(header):
            self.body(self.rng.randint(1, 2))
            if self.counters and self.rng.random() < 0.2:
                self.emit(self.rng.choice(["break", "continue"]))
        taken, self.defined = self.defined, before
        if self.rng.random() < 0.4:
            with self.indented("else:"):
                self.body(self.rng.randint(1, 2))
        self.defined &= taken

    def loop(self):
        counter, before = f"k{len(self.source)}", set(self.defined)
        trips, stages = self.rng.choice(["m", "n", "m", 1, 2, 5]), self.rng.randint(1, 4)
        if self.counters and self.rng.random() < 0.2:
            trips = f"{self.counters[-1]} % 3"
        header = f"for {counter} in T.Pipelined({trips}, num_stages={stages}):"
        meaning = f"for {counter} in range({trips}):"
        uses_while = self.rng.random() < 0.1
        if uses_while:
            self.emit(f'{counter} = T.alloc_var("int32", 0)', f"{counter} = 0")
            header = meaning = f"while {counter} < {trips}:"
        self.counters.append(counter)
        with self.indented(header, meaning):
            if uses_while:
                self.emit(f"{counter} = {counter} + 1")
            self.body(self.rng.randint(1, 3))
        self.counters.pop()
        self.defined = before
