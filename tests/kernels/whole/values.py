"""Random numbers of each type, many of them at its ends."""

import math

import numpy as np

from tests.kernels.plain import bits, convert, is_float, limits, numpy_type

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "bfloat16", "float32"]
TYPES = INTEGERS + FLOATS

_SPECIAL = [math.nan, math.inf, -math.inf, -0.0]
_AWKWARD = [0.5, -0.5, 2.5, -1.75, 127.5, 255.0, 300.0, -129.0, 65504.0, 2.0**31, -3e9, 1e19]


def integer(random, name):
    lowest, highest = limits(name)
    draw, step = random.random(), random.choice([0, 0, 1, 2, 5])
    if draw < 0.45:
        return random.randint(max(lowest, -3), 9)
    if draw < 0.7:
        return random.choice([highest - step, highest - step, lowest + step])
    if draw < 0.88:
        power = random.choice([k for k in (4, 6, 7, 8, 15, 16, 24, 30, 31, 32) if k < bits(name)])
        return convert(2**power + random.choice([-step, step]), name)
    return random.randint(lowest, highest)


def number(random, name, is_summed=False):
    """A float that `is_summed` is whole and small or not finite, so any order gives one sum."""
    if not is_float(name):
        return integer(random, name)
    draw = random.random()
    if draw < (0.03 if is_summed else 0.2):
        return random.choice(_SPECIAL)
    return random.choice(_AWKWARD) if draw < 0.4 and not is_summed else float(random.randint(-8, 8))


def array(random, shape, name, is_summed=False):
    numbers = [number(random, name, is_summed) for _ in range(math.prod(shape))]
    with np.errstate(over="ignore"):
        return np.array(numbers, numpy_type(name)).reshape(shape)
