"""A kernel given as the text of its one region: run it emulated, and by its plain meaning."""

import hashlib
import linecache
import textwrap
from dataclasses import dataclass, field

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from tests.kernels import plain
from tests.parts import part_for

SIMD, SIMT = "T.SimdVF()", "T.SimtVF(threads=128)"
THREADS = {"T.SimtVF(threads=32)": 32, SIMT: 128, "T.SimtVF(threads=1024)": 1024}
on_both_paths = pytest.mark.parametrize(
    "region",
    [pytest.param(SIMD, id="simd")]
    + [
        pytest.param(region, id=f"simt{count}", marks=[pytest.mark.sweep] * (region != SIMT))
        for region, count in THREADS.items()
    ],
)


def small(shape, dtype="float32", seed=0):
    """Distinct-looking small integers, so that float sums are exact in any order."""
    rng = np.random.default_rng([seed, *np.atleast_1d(shape)])
    low, high = (0, 2) if dtype == "bool" else (0, 16) if dtype.startswith("u") else (-8, 9)
    return rng.integers(low, high, shape).astype(plain.numpy_type(dtype))


@dataclass
class Program:
    """`tiles` are loaded before the region and stored after it. `temporaries` are neither."""

    body: str
    tiles: dict[str, np.ndarray]
    scalars: dict[str, float] = field(default_factory=dict)
    temporaries: dict[str, np.ndarray] = field(default_factory=dict)
    inexact: tuple[str, ...] = ()  # tiles that hold a quotient or a transcendental function

    def __post_init__(self):
        self.body = textwrap.dedent(self.body).strip("\n")

    def text(self, region):
        tensors = [f"{n}_gm: T.Tensor({a.shape}, '{a.dtype}')" for n, a in self.tiles.items()]
        kinds = {name: type(value).__name__ for name, value in self.scalars.items()}
        parameters = tensors + [f"{name}: T.{kind}32" for name, kind in kinds.items()]
        buffers = (self.tiles | self.temporaries).items()
        lines = [f"{n} = T.alloc_shared({a.shape}, '{a.dtype}')" for n, a in buffers]
        lines += [f"T.copy({name}_gm, {name})" for name in self.tiles]
        lines += [f"with {region}:", textwrap.indent(self.body, "    ")]
        lines += [f"T.copy({name}, {name}_gm)" for name in self.tiles]
        head = f"@T.prim_func\ndef main({', '.join(parameters)}):\n    with T.Kernel(1):\n"
        return head + textwrap.indent("\n".join(lines), " " * 8) + "\n"

    def compile(self, region=SIMD, **options):
        text = self.text(region)
        name = f"<kernel {hashlib.sha1(text.encode()).hexdigest()[:8]}>"
        linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
        names = {"T": T}
        exec(compile(text, name, "exec"), names)
        return al.compile(names["main"], **{"target": part_for(text), **options})

    def emulated(self, region=SIMD, **options):
        tiles = {name: array.copy() for name, array in self.tiles.items()}
        self.compile(region, **options)(*tiles.values(), *self.scalars.values())
        return tiles

    def instructions(self, **options):
        tiles = [array.copy() for array in self.tiles.values()]
        return self.compile(**options).profile(*tiles, *self.scalars.values()).instructions

    def plain(self):
        tiles = {name: array.copy() for name, array in (self.tiles | self.temporaries).items()}
        plain.run(self.body, tiles, self.scalars)
        return {name: tiles[name] for name in self.tiles}

    def check(self, region=SIMD, optimise=(True, False), expected=None):
        """Assert that the emulated kernel does what the plain loops do, and return that."""
        expected = expected or self.plain()
        for setting in optimise:
            for name, actual in self.emulated(region, optimise=setting).items():
                note = f"`{name}` with optimise={setting}, {self.scalars}\n{self.text(region)}"
                assert_same(actual, expected[name], note, 4e-6 if name in self.inexact else 0)
        return expected


def assert_same(actual, expected, note="", tolerance=0):
    assert actual.dtype == expected.dtype, note
    if plain.is_float(actual.dtype.name):
        actual, expected = actual.astype("float64"), expected.astype("float64")
        np.testing.assert_allclose(actual, expected, tolerance, tolerance * 1e-30, err_msg=note)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=note)
