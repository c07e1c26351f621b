"""Launches of the cube's samples that a line of text cannot describe.

The three samples for speed multiply matrices of 8192 x 8192. Their sizes are template arguments, so
they run here on smaller ones with their own tiles, against the formulas of their scripts.
"""

from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np

from ascend_lang.emulator.conformance.case import Case, Expect, difference, generated
from ascend_lang.emulator.numerics import formats
from ascend_lang.emulator.numerics.elements import E1M2X2
from ascend_lang.emulator.values import Array
from ascend_lang.hardware.dtypes import F32


class Sizes(NamedTuple):
    m: int
    k: int
    n: int
    core_m: int  # what one block takes of M
    core_n: int

    @property
    def blocks(self) -> int:
        return (self.m // self.core_m) * (self.n // self.core_n)

    def arguments(self, base_k: int, steps: str) -> str:
        whole, own = f"{self.m}, {self.k}, {self.n}", f"{self.core_m}, {self.k}, {self.core_n}"
        return f"<{whole}, 256, {base_k}, 256, {own}, {steps}>"


SMALL = Sizes(1024, 1024, 512, 512, 256)
REDUCED = f"a result of {SMALL.m} x {SMALL.n}, with a reference from numpy"


def cross_core(folder: Path, scenario: int) -> Case:
    """Its cores add into the result, so that must start as zeros."""
    files = generated(folder, [f"-scenarioNum={scenario}"])
    expect = Expect(np.frombuffer(files["golden"], np.float32), 1e-5)
    result = np.zeros_like(expect.values)
    if scenario < 2:
        kernel = "cross_core_set_wait_flag_custom"
        arguments = [np.frombuffer(files["input_x"], np.float32), result, result.size]
    else:
        inputs = (files[f"{stem}_gm"] for stem in ("x1", "x2", "x11", "x22"))
        kernel, arguments = (
            "mmad_custom",
            [*(np.frombuffer(x, np.uint8).copy() for x in inputs), result],
        )
    return Case(kernel, arguments, 8, verify=lambda: difference(result, expect))


def _halves(sizes: Sizes) -> tuple[Array, Array, Array]:
    """A, the transpose of B, and their product."""
    random = np.random.default_rng(0)
    a, b = (
        (2 * random.random((rows, sizes.k), np.float32) - 1).astype(np.float16)
        for rows in (sizes.m, sizes.n)
    )
    return a, b, a.astype(np.float32) @ b.astype(np.float32).T


def matmul(folder: Path, scenario: int) -> Case:
    """In scenario 2, a block takes its rows in two halves, for the sake of the L2."""
    sizes = SMALL
    a, b, product = _halves(sizes)
    kernel = "mmad_custom" + sizes._replace(core_m=sizes.core_m // scenario).arguments(64, "4, 4")
    return Case(kernel, [a, b, Expect(product.astype(np.float16), 1e-3)], sizes.blocks)


def matmul_gelu(folder: Path, scenario: int) -> Case:
    sizes = SMALL._replace(core_m=256)
    a, b, x = _halves(sizes)
    gelu = x / (1 + np.exp(np.clip(-1.595769 * (x + 0.044715 * x * x * x), -88, 88)))
    return Case(
        "mmad_vector_custom" + sizes.arguments(64, "4, 4"), [a, b, Expect(gelu, 1e-3)], sizes.blocks
    )


def scaled_matmul(folder: Path, scenario: None) -> Case:
    sizes = SMALL._replace(k=4096)
    random, packed, scales, values = np.random.default_rng(0), [], [], []
    numbers = formats.convert(formats.Conversion(E1M2X2, F32), np.arange(16, dtype=np.uint8))
    for rows in sizes.m, sizes.n:
        codes = random.integers(0, 16, (rows, sizes.k), np.uint8)
        packed.append(codes[:, ::2] | codes[:, 1::2] << 4)
        scales.append(random.integers(127, 130, (rows, sizes.k // 32), np.uint8))
        values.append(numbers[codes] * np.exp2(scales[-1] - 127, dtype=np.float32).repeat(32, 1))
    product = (values[0] @ values[1].T).astype(ml_dtypes.bfloat16)
    kernel = "mmadmx_custom" + sizes.arguments(256, "2, 2, 4, 4")
    return Case(kernel, [*packed, *scales, Expect(product)], sizes.blocks)
