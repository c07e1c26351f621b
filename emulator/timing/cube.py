"""What the cycle model needs for a launch with cube cores: the time of a product."""

import math

from ascend_lang.emulator.execution.events import Product
from ascend_lang.emulator.numerics.elements import FP4
from ascend_lang.emulator.ops.cube.products import HF32
from ascend_lang.emulator.ops.cube.unit import FRACTAL_ROWS, ceil_div
from ascend_lang.hardware.dtypes import F32, ElementType


def _depth_per_cycle(element: ElementType) -> int:
    """How far along K the cube gets in a cycle, for 16 x 16 elements of C."""
    return (
        1
        if element is F32
        else 8
        if element is HF32
        else element.per_block * (1 + (element in FP4))
    )


def product_cycles(product: Product) -> int:
    m, k, n, element = product
    depth = _depth_per_cycle(element)
    return ceil_div(m, FRACTAL_ROWS) * ceil_div(n, FRACTAL_ROWS) * ceil_div(k, depth)


def cycles_at_peak(product: Product) -> float:
    """As `product_cycles`, if no fractal were partly empty."""
    return math.prod(product[:3]) / (FRACTAL_ROWS**2 * _depth_per_cycle(product.element))
