import math

import ml_dtypes
import numpy as np
import pytest

import ascend_lang as al
from ascend_lang.collectives import reduce_to_root
from ascend_lang.collectives.attention import MergeTree
from tests.cxx.syntax import assert_valid_cxx

SCALE = 0.25


def filled(values, cols, dtype="float32"):
    return [np.full((8, cols), value, dtype) for value in values]


def four_states(dtype="float32"):
    return (
        filled([1, 2, 3, 4], 128, dtype),
        filled([1, 1, 2, 2], 32, dtype),
        filled([0, 2, 4, 6], 32, dtype),
    )


def split_attention(rng, devices, rows=8, heads=1, width=128):
    """Each device's state for its own keys, and attention over all keys."""
    scores = 4 * rng.standard_normal((rows, heads, 5 * devices + 3))
    values = rng.standard_normal((heads, scores.shape[-1], width))

    def state(keys):
        peak = scores[..., keys].max(axis=-1, keepdims=True)
        weights = np.exp(SCALE * (scores[..., keys] - peak))
        weighted = np.einsum("rhk,hkw->rhw", weights, values[:, keys])
        stats = (np.repeat(stat, 32, axis=-1) for stat in (weights.sum(-1, keepdims=True), peak))
        return [part.reshape(rows, -1) for part in (weighted, *stats)]

    keys = np.arange(scores.shape[-1])
    states = [state(share) for share in np.array_split(keys, devices)]
    weighted, total, peak = state(keys)
    whole = weighted / np.repeat(total[:, ::32], width, axis=1), total, peak
    return [
        [part.astype("float32") for part in parts] for parts in zip(*states, strict=True)
    ], whole


def assert_merged(results, root, expected, tolerance=1e-5):
    for result, wanted in zip(results, expected, strict=True):
        assert [each is not None for each in result] == [d == root for d in range(len(result))]
        np.testing.assert_allclose(result[root].astype("float64"), wanted, tolerance, tolerance / 8)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-6), (ml_dtypes.bfloat16, 2**-8)])
def test_the_worked_example(dtype, tolerance):
    mesh = al.Mesh((4, 1))
    results = reduce_to_root(mesh, *four_states(dtype), (1, 0), scale_fp32=0.5)
    assert_merged(results, 1, (1.8570067, 2.9208812, 6), tolerance)
    assert results[0][1].dtype == dtype
    carried_data = mesh.bytes_sent > 1000
    assert np.argwhere(carried_data).tolist() == [[0, 1], [2, 1], [3, 2]]
    assert_valid_cxx(mesh.last_kernel.source)


@pytest.mark.parametrize("topology", ["linear", "ring"])
@pytest.mark.parametrize(("devices", "root"), [(1, 0), (2, 1), (3, 0), (4, 1), (8, 7), (11, 4)])
def test_split_attention_equals_unsplit(rng, devices, root, topology):
    states, whole = split_attention(rng, devices)
    results = reduce_to_root(al.Mesh(devices), *states, root, scale_fp32=SCALE, topology=topology)
    assert_merged(results, root, whole)


@pytest.mark.parametrize(("rows", "heads", "width"), [(8, 8, 128), (21, 3, 128), (3, 2, 700)])
def test_several_blocks(rng, rows, heads, width):
    states, whole = split_attention(rng, 4, rows, heads, width)
    assert_merged(reduce_to_root(al.Mesh((2, 2)), *states, (1, 0), scale_fp32=SCALE), 2, whole)


def test_empty_shards_count_for_nothing():
    weighted, total, peak = four_states()
    for device in (2, 3):
        weighted[device][:], total[device][:], peak[device][:] = np.nan, 0, -np.inf
    peak[0][5] = peak[1][5] = -np.inf
    merged = [each[1] for each in reduce_to_root(al.Mesh(4), weighted, total, peak, 1)]
    assert [np.unique(part[5]).tolist() for part in merged] == [[0], [0], [-np.inf]]
    weight = math.exp(-2)
    for part, wanted in zip(merged, ((weight + 2) / (weight + 1), weight + 1, 2), strict=True):
        np.testing.assert_allclose(np.delete(part, 5, axis=0), wanted, 1e-6)


def test_the_optional_tensors_are_written():
    output = [filled([9] * 4, cols) for cols in (128, 32, 32)]
    scratch = filled([9] * 4, 192)
    options = {"output_tensor": output, "intermediate_tensor": scratch}
    results = reduce_to_root(al.Mesh(4), *four_states(), 1, scale_fp32=0.5, **options)
    assert all(result[1] is given[1] for result, given in zip(results, output, strict=True))
    assert_merged(results, 1, (1.8570067, 2.9208812, 6))
    assert (output[0][0] == 9).all()
    assert scratch[2][0, [0, 128, 160]].tolist() == [4, 2, 6]  # what device 3 sent


def test_interleavings_give_the_same_bits(rng):
    states, _ = split_attention(rng, 5, heads=2)
    meshes = (al.Mesh(5, seed=seed) for seed in range(50))
    assert len({reduce_to_root(mesh, *states, 2)[0][2].tobytes() for mesh in meshes}) == 1


def rounds_until_merged(tree, device):
    done = 0
    for child in tree.children[device]:
        done = max(done, rounds_until_merged(tree, child)) + 1
    return done


@pytest.mark.parametrize("topology", ["linear", "ring"])
def test_the_tree_is_as_shallow_as_it_can_be(topology):
    for devices in range(1, 65):
        for root in range(devices):
            tree = MergeTree.of(devices, root, topology)
            senders = [child for children in tree.children.values() for child in children]
            assert sorted([root, *senders]) == list(range(devices))
            assert rounds_until_merged(tree, root) == math.ceil(math.log2(devices))


def test_only_a_ring_wraps_around():
    assert 7 in MergeTree.of(8, 0, "ring").children[0]
    assert 7 not in MergeTree.of(8, 0, "linear").children[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"root_coord": (4, 0)}, r"\(4, 0\) is not on a mesh of shape \(4, 1\)"),
        ({"root_coord": (-1, 0)}, "not on a mesh"),
        ({"root_coord": 1}, "not on a mesh"),
        ({"topology": "torus"}, '"linear" or "ring"'),
        ({"scale_fp32": math.inf}, "finite"),
        ({"l": filled([1] * 3, 128) + filled([1], 64)}, "same on every device"),
        ({"s": filled([1] * 4, 16), "m": filled([1] * 4, 16)}, "32 columns for each block"),
        ({"l": filled([1] * 4, 128, "float16")}, "must all be"),
        ({"intermediate_tensor": filled([0] * 4, 128)}, r"must be float32 \(8, 192\)"),
        ({"output_tensor": [[None] * 4] * 3}, "None for the root"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_runs(changes, message):
    mesh, state = al.Mesh((4, 1)), dict(zip("lsm", four_states(), strict=True))
    with pytest.raises(ValueError, match=message):
        reduce_to_root(mesh, **{**state, "root_coord": (1, 0), **changes})
    assert mesh.last_kernel is None


def test_states_of_no_rows():
    states = [[state[:0] for state in part] for part in four_states()]
    results = reduce_to_root(al.Mesh(4), *states, 1)
    assert [result[1].shape for result in results] == [(0, 128), (0, 32), (0, 32)]
