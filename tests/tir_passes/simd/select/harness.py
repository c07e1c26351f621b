"""Runs vector TIR written for a test, so that each lane count and each instruction is reached."""

from unittest import mock

import ml_dtypes
import numpy as np
import pytest
from tvm import ir, tirx

import ascend_lang as al
from ascend_lang.hardware.dtypes import ELEMENT_TYPES
from ascend_lang.language.base.value import Value
from ascend_lang.tir_passes import pipeline
from ascend_lang.tir_passes.ir import buffers, regions, vocabularies
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.tile import Copy
from ascend_lang.tir_passes.ir.signature import DIALECT
from ascend_lang.tir_passes.ir.traverse import sequence

LANES = (64, 128, 256)
INTEGERS = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
FLOATS = ["float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]
ALL_TYPES = ["bool", *INTEGERS, *FLOATS]


def types_and_lanes(names):
    """Every pair. Outside the sweep, each type takes just one of the lane counts."""
    return pytest.mark.parametrize(
        ("name", "lanes"),
        [
            pytest.param(name, lanes, marks=[pytest.mark.sweep] * (lanes != LANES[number % 3]))
            for number, name in enumerate(names)
            for lanes in LANES
        ],
    )


def numpy_type(name):
    return ELEMENT_TYPES[name].numpy


def passes_for_vector_tir():
    """The pipeline, less the passes that make vector TIR. A SIMD region has it from the start."""
    kept = [each for each in pipeline.PASSES if not each.name.startswith("AscendSimdVF")]
    tile_tir = (vocabularies.SIMD_PARSED, vocabularies.SIMD_TILES)
    return [
        each._replace(
            leaves=[vocabularies.SIMD_VECTORS if v in tile_tir else v for v in each.leaves]
        )
        for each in kept
    ]


def compile_region(body, inputs, outputs, scalars=(), **options):
    """A kernel that runs `body(*input_buffers, *output_buffers, *scalars)` in a SIMD region.

    The outputs are loaded too, so that a test sees which elements were left alone.
    """
    tensors, tiles, before, after = [], [], [], []
    span = ir.Span(ir.SourceName(__file__), 1, 1, 1, 1)
    for number, array in enumerate([*inputs, *outputs]):
        layout = (array.shape, array.dtype.name)
        tensors.append(buffers.new_buffer(f"T{number}", *layout, buffers.GM, span))
        tiles.append(buffers.new_buffer(f"t{number}", *layout, buffers.UB, span))
        gm, ub = buffers.whole(tensors[-1]), buffers.whole(tiles[-1])
        before += [tirx.AllocBuffer(tiles[-1], span=span), Copy(gm, ub, span=span).stmt()]
        after += [Copy(ub, gm, span=span).stmt()] * (number >= len(inputs))
    names = [ir.Var(f"s{number}", "int32") for number in range(len(scalars))]
    region = regions.simd_region(sequence(body(*tiles, *names)), span)
    core = ir.Var("core", "int32")
    blocks = regions.loop(core, 1, sequence([*before, region, *after]), span, regions.BLOCKS)
    func = tirx.PrimFunc([*tensors, *names], blocks, span=span)
    with mock.patch.object(pipeline, "PASSES", passes_for_vector_tir()):
        return al.compile(func.with_attr({"global_symbol": "probe", DIALECT: True}), **options)


def run_region(body, inputs, outputs, scalars=(), **options):
    kernel = compile_region(body, inputs, outputs, scalars, **options)
    kernel(*inputs, *outputs, *scalars)
    return kernel


def counted(name, extent, body):
    counter = ir.Var(name, "int32")
    return regions.loop(counter, extent, sequence(body(counter)))


def lanewise(function, *inputs, lanes=64, **options):
    """The list of results of `function`, which is given a register of each input at a time."""
    size = inputs[0].size
    padded = [np.resize(array, -(-size // 256) * 256) for array in inputs]
    probes = [Value(ir.Var("x", vector.vector_type(array.dtype.name, lanes))) for array in inputs]
    types = [result.dtype.element.numpy for result in function(*probes)]
    outputs = [np.zeros(padded[0].size, dtype) for dtype in types]

    def body(*tiles):
        def step(j):
            loaded = [Value(vector.load(tile, j * lanes, lanes)) for tile in tiles[: len(inputs)]]
            results = zip(tiles[len(inputs) :], function(*loaded), strict=True)
            return [vector.store(tile, j * lanes, result.expr) for tile, result in results]

        return [counted("j", padded[0].size // lanes, step)]

    run_region(body, padded, outputs, **options)
    return [output[:size] for output in outputs]


def awkward_values(name, rng, count):
    """Edge values of a type, those of the types that it converts to, and random bit patterns."""
    dtype = numpy_type(name)
    if name == "bool":
        return rng.integers(0, 2, count).astype(dtype)
    random = rng.integers(0, 256, count * dtype.itemsize, dtype=np.uint8).view(dtype)
    if dtype.itemsize == 1:
        return np.concatenate([np.arange(256, dtype=np.uint8).view(dtype), random])[:count]
    powers = [1 << bits for bits in (0, 1, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64)]
    edges = [sign * (power + step) for power in powers for step in (-1, 0, 1) for sign in (1, -1)]
    if name in INTEGERS:
        # Just past a bfloat16 tie, by less than float32 can hold.
        edges += [(257 << shift) + step for shift in (22, 23, 54, 55) for step in (-1, 0, 1)]
        shifted = random >> rng.integers(0, 8 * dtype.itemsize, count).astype(dtype)
        chosen = np.array([edge % (1 << 64) for edge in edges], np.uint64).astype(dtype)
        return np.concatenate([chosen, shifted])[:count]
    edges += [-0.0, 0.5, -0.5, 1.5, 2.5, 448, 464, 57344, 65520, 1e-40, np.inf, -np.inf, np.nan]
    moderate = rng.standard_normal(count // 3) * 10.0 ** rng.integers(-2, 4, count // 3)
    with np.errstate(over="ignore"):
        chosen = np.array([*map(float, edges), *moderate]).astype(dtype)
    return np.concatenate([chosen, random])[:count]


def assert_same(actual, expected, what=""):
    """Equal values and signs of zero. Any NaN equals any other."""
    assert actual.dtype == expected.dtype, what
    if actual.dtype.name in FLOATS:
        with np.errstate(invalid="ignore"):
            actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        signs = [np.signbit(x) & (x == 0) for x in (actual, expected)]
        np.testing.assert_array_equal(*signs, err_msg=f"{what}: the sign of zero")
    np.testing.assert_array_equal(actual, expected, err_msg=what)


def rounded(values, name):
    """float64 values as a float type, by the language's rule. They round once."""
    dtype, info = numpy_type(name), ml_dtypes.finfo(numpy_type(name))
    with np.errstate(all="ignore"):
        exponents = np.maximum(np.frexp(values)[1] - 1, info.minexp)
        spacing = np.ldexp(1.0, exponents - info.nmant)
        result = np.rint(values / spacing) * spacing
        if dtype.itemsize == 1:
            result = np.clip(result, float(info.min), float(info.max))
        return result.astype(dtype)
