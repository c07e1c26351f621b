"""Random SIMD functions with many live vectors and masks, against numpy."""

import random
import textwrap

import numpy as np
import pytest

from ascend_lang.hardware.target import Target
from tests.kernels.cases import kernel, same
from tests.kernels.programs import SIMD
from tests.kernels.random_programs import random_program

# Each kind of statement: in numpy, in a parallel loop, and with intrinsics.
NUMPY, PARALLEL, INTRINSICS = range(3)
VECTOR_SUM = ("{a} = {b} + {c}", "{a} = {b} + {c}", "{a} = T.simd.vadd({b}, {c})")
LOAD = ("{a} = x[{row}].copy()", "{a} = x[{row}, j]", "{a} = T.simd.vld(x[{row}, 0])")
STORE = ("x[{row}] = {a}", "x[{row}, j] = {a}", "T.simd.vsts(x[{row}, 0], {a})")
COMPARE = ("{m} = {b} > {c}", "{m} = {b} > {c}", "{m} = T.simd.vcmp({b}, {c}, op='gt')")
SELECT = (
    "{a} = np.where({m}, {a}, {b})",
    "{a} = T.if_then_else({m}, {a}, {b})",
    "{a} = T.simd.vsel({a}, {b}, {m})",
)
STATEMENTS = [
    *(VECTOR_SUM, LOAD, STORE, COMPARE, SELECT),
    ("{a} = {b}",) * 3,
    ("{a} = {a} ^ {b}", "{a} = {a} ^ {b}", "{a} = T.simd.vxor({a}, {b})"),
    (
        "{a} = {b} - w[{row}]",
        "{a} = {b} - w[{row}, j]",
        "{a} = T.simd.vsub({b}, T.simd.vld(w[{row}, 0]))",
    ),
]
HEADERS = ["for i{} in range(2):", "for i{} in range(n):", "if n > 1:", "if n < 2:"]


class RandomFunction:
    """Every vector and mask is set at the start and used at the end, with random code between."""

    def __init__(self, seed, vectors, masks):
        self.rng, self.vectors, self.masks = random.Random(seed), vectors, masks
        self.lines = [self.statement(LOAD, a=f"v{k}", row=k) for k in range(vectors)]
        self.lines += [self.statement(COMPARE, m=f"m{k}") for k in range(masks)]
        self.lines += self.block(0, 6)
        self.lines += [self.statement(SELECT, m=f"m{k}") for k in range(masks)]
        self.lines += [
            self.statement(STORE, a=f"v{k}", row=vectors - 1 - k) for k in range(vectors)
        ]

    def statement(self, forms, depth=0, **fixed):
        pick = self.rng.randrange
        names = {name: f"v{pick(self.vectors)}" for name in "abc"}
        names |= {"m": f"m{pick(self.masks)}", "row": pick(self.vectors), **fixed}
        return ["    " * depth + form.format(**names) for form in forms]

    def block(self, depth, length):
        lines = []
        for _ in range(length):
            if depth == 3 or self.rng.random() > 0.4 / (1 + depth):
                lines.append(self.statement(self.rng.choice(STATEMENTS), depth))
                continue
            header = self.rng.choice(HEADERS).format(depth)
            for line in [header, "else:"][: 1 + (header[0] == "i" and self.rng.random() < 0.5)]:
                lines.append(["    " * depth + line] * 3)
                lines += self.block(depth + 1, self.rng.randint(1, 2 + self.vectors // 4**depth))
        return lines

    def text(self, form):
        return "".join(line[form] + "\n" for line in self.lines)

    def compiled(self, form):
        allocate = "T.alloc_var" if form == PARALLEL else "T.simd.alloc_var"
        region = "".join(f"v{k} = {allocate}('int32')\n" for k in range(self.vectors))
        region += "".join(f"m{k} = {allocate}('bool')\n" for k in range(self.masks))
        region += self.text(form)
        if form == PARALLEL:
            region = "for j in T.Parallel(64):\n" + textwrap.indent(region, "    ")
        tile = f"({self.vectors}, 64), 'int32'"
        body = (
            f"x, w = T.alloc_shared({tile}), T.alloc_shared({tile})\nT.copy(X, x)\nT.copy(W, w)\n"
        )
        body += f"with T.SimdVF():\n{textwrap.indent(region, '    ')}T.copy(x, X)"
        return kernel(f"X: T.Tensor({tile}), W: T.Tensor({tile}), n: T.int32", body)

    def check(self, form):
        compiled = self.compiled(form)
        for n in (0, 3):
            x, w = np.random.default_rng(n).integers(
                -(2**31), 2**31, (2, self.vectors, 64), "int32"
            )
            expected = x.copy()
            exec(self.text(NUMPY), {"np": np, "x": expected, "w": w, "n": n})
            compiled(x, w, n)
            same(x, expected)
        assert "spilled_registers" in compiled.source


@pytest.fixture
def few_registers(monkeypatch):
    """With a small register file, short functions are enough to crowd it."""
    monkeypatch.setattr(Target, "vector_registers", 8)
    monkeypatch.setattr(Target, "vector_stack_bytes", 512)
    monkeypatch.setattr(Target, "mask_registers", 5)


def seeds(quick, total):
    marks = [pytest.mark.sweep]
    cases = [pytest.param(seed, marks=marks * (seed >= quick)) for seed in range(total)]
    return pytest.mark.parametrize("seed", cases)


@seeds(4, 100)
def test_random_functions_on_few_registers(seed, few_registers):
    RandomFunction(seed, 14, 6).check(PARALLEL if seed % 2 else INTRINSICS)


@seeds(0, 20)
def test_random_functions_on_the_real_registers(seed):
    RandomFunction(seed, 100 if seed % 5 == 4 else 70, 20).check(
        PARALLEL if seed % 2 else INTRINSICS
    )


@seeds(0, 100)
def test_the_usual_random_kernels_on_few_registers(seed, few_registers):
    """These bring every type, tails, gathers and reductions."""
    random_program(seed).check(SIMD, optimise=[True])
