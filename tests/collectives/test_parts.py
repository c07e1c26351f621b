"""The collectives fill every part with one text, and give the same bits on each."""

import ml_dtypes
import numpy as np
import pytest

import ascend_lang as al
from ascend_lang.collectives import all_reduce, reduce_scatter, reduce_to_root
from ascend_lang.hardware.target import PART_WITH_CORES
from examples import all_reduce_rms_norm
from tests.collectives.test_attention import SCALE, assert_merged, split_attention
from tests.collectives.test_reductions import assert_same_bits, folded, random_shards

FLAG_BYTES = 8


def meshes():
    return [al.Mesh(2, target=part) for part in PART_WITH_CORES.values()]


@pytest.mark.parametrize("scatter", [False, True])
def test_reductions(rng, scatter):
    shards, sources = random_shards(rng, 2, (2, 150 * 8192 + 8)), set()
    total, half = folded(shards), shards[0].nbytes // 2
    for mesh in meshes():
        if scatter:
            assert_same_bits(reduce_scatter(mesh, shards, 0), np.split(total, 2))
        else:
            assert_same_bits(all_reduce(mesh, shards), [total] * 2)
        data, steps = (half, 2) if scatter else (2 * half, 3)
        assert mesh.bytes_sent[0, 1] == data + steps * FLAG_BYTES * mesh.target.vector_cores
        sources.add(mesh.last_kernel.source)
    assert len(sources) == 1


@pytest.mark.parametrize(("links", "cores"), [(1, 4), (3, 12), (1000, 56)])
def test_links_limit_the_cores(links, cores):
    mesh, shards = al.Mesh(2, target=PART_WITH_CORES[56]), [np.ones(4 * 8192 * 57, "int32")] * 2
    assert (np.array(reduce_scatter(mesh, shards, 0, num_links=links)) == 2).all()
    assert mesh.bytes_sent[0, 1] == shards[0].nbytes // 2 + 2 * FLAG_BYTES * cores


def test_reduce_to_root(rng):
    states, whole = split_attention(rng, 2, rows=37, heads=15)
    results = []
    for mesh in meshes():
        merged = reduce_to_root(mesh, *states, 0, scale_fp32=SCALE)
        assert_merged(merged, 0, whole)
        assert mesh.bytes_sent[0, 1] == FLAG_BYTES * mesh.target.vector_cores
        results.append([each[0] for each in merged])
        assert_same_bits(results[-1], results[0])


@pytest.mark.sweep
def test_all_reduce_fused_with_rms_norm(rng):
    kernel = all_reduce_rms_norm.all_reduce_rms_norm(2, 64)
    shards = random_shards(rng, 2, (301, 64), "bfloat16")
    weights = rng.standard_normal(64).astype(ml_dtypes.bfloat16)
    first, *others = (mesh.launch(kernel, shards, [weights] * 2, 1e-6) for mesh in meshes())
    expected = all_reduce_rms_norm.reference(shards, weights, 1e-6)
    np.testing.assert_allclose(first[0].astype("float64"), expected, 2**-7)
    for results in others:
        assert_same_bits(results, first)
