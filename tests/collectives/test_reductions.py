import functools

import ml_dtypes
import numpy as np
import pytest

import ascend_lang as al
from ascend_lang.collectives import all_reduce, reduce_scatter
from tests.cxx.syntax import assert_valid_cxx

UFUNCS = {"sum": np.add, "mean": np.add, "max": np.maximum, "min": np.minimum, "prod": np.multiply}
FLOATS = ["float32", "float16", "bfloat16"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]
MIB = 2**20


def folded(shards, reduce_type="sum"):
    """Left to right, and floats in float32."""
    dtype = shards[0].dtype
    wide = dtype if dtype.kind in "iu" else np.dtype("float32")
    with np.errstate(all="ignore"):
        total = functools.reduce(UFUNCS[reduce_type], (shard.astype(wide) for shard in shards))
        return (total / np.float32(len(shards)) if reduce_type == "mean" else total).astype(dtype)


def random_shards(rng, count, shape, dtype="float32"):
    if dtype in FLOATS:
        element = ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype
        return list(rng.standard_normal((count, *shape)).astype(element))
    limits = np.iinfo(dtype)
    return list(rng.integers(limits.min, limits.max, (count, *shape), dtype))


def assert_same_bits(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
        assert result.tobytes() == wanted.tobytes()


def test_stablehlo_examples():
    mesh, groups = al.Mesh((2, 1)), [[0, 1]]
    a, b, c, d = np.arange(1, 17, dtype="int64").reshape(4, 4)
    for shards, total in (([a, b], [6, 8, 10, 12]), ([c, d], [22, 24, 26, 28])):
        results = all_reduce(mesh, shards, replica_groups=groups, channel_handle=0)
        assert [result.tolist() for result in results] == [total, total]
    parts = reduce_scatter(mesh, [np.stack([a, b]), np.stack([c, d])], 1, replica_groups=groups)
    assert [part.tolist() for part in parts] == [[[10, 12], [18, 20]], [[14, 16], [22, 24]]]


def combinations():
    quick = {"sum": "bfloat16", "mean": "float16", "max": "int8", "min": "float32", "prod": "int32"}
    for reduce_type in UFUNCS:
        for dtype in FLOATS + INTEGERS * (reduce_type != "mean"):
            marks = [] if quick[reduce_type] == dtype else [pytest.mark.sweep]
            yield pytest.param(reduce_type, dtype, marks=marks)


@pytest.mark.parametrize(("reduce_type", "dtype"), list(combinations()))
def test_every_member_gets_the_fold_in_group_order(rng, reduce_type, dtype):
    mesh, shards = al.Mesh(3), random_shards(rng, 3, (7, 4001), dtype)
    assert_same_bits(all_reduce(mesh, shards, reduce_type), [folded(shards, reduce_type)] * 3)
    assert_valid_cxx(mesh.last_kernel.source)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (1,), (7,), (4097,), (5, 100_003)])
def test_any_length(rng, shape):
    shards = [np.asarray(shard) for shard in random_shards(rng, 4, shape)]
    assert_same_bits(all_reduce(al.Mesh(4), shards), [np.asarray(folded(shards))] * 4)


def test_one_nan_reaches_every_member():
    shards = [np.array([1, np.nan, 3], "float32"), np.zeros(3, "float32"), np.ones(3, "float32")]
    for result in all_reduce(al.Mesh(3), shards, 3):
        np.testing.assert_array_equal(result, [0, np.nan, 0])


def test_a_group_folds_and_scatters_in_the_order_of_its_row(rng):
    mesh, table = al.Mesh((4, 2)), [[3, 0, 6, 5], [7, 1, 2, 4]]
    options = {"replica_groups": table, "channel_handle": 1, "use_global_device_ids": True}
    shards = random_shards(rng, 8, (400,))
    whole, parts = all_reduce(mesh, shards, **options), reduce_scatter(mesh, shards, 0, **options)
    for row in table:
        total = folded([shards[device] for device in row])
        assert_same_bits([whole[device] for device in row], [total] * 4)
        assert_same_bits([parts[device] for device in row], np.split(total, 4))
    assert not mesh.bytes_sent[np.ix_(*table)].any()


def test_groups_of_one_return_copies(rng):
    mesh, shards = al.Mesh((2, 1)), random_shards(rng, 2, (9,))
    results = all_reduce(mesh, shards, cluster_axis=1)
    assert_same_bits(results, shards)
    assert not np.shares_memory(results[0], shards[0])
    assert not mesh.bytes_sent.any()


@pytest.mark.parametrize("options", [{"dim": 0}, {"dim": -1}, {"dim": 1}, {"num_links": 3}])
def test_the_route_never_changes_a_result(rng, options):
    shards = random_shards(rng, 4, (8, 3, 2100))
    assert_same_bits(all_reduce(al.Mesh(4), shards, **options), [folded(shards)] * 4)


@pytest.mark.parametrize("dim", [0, 1, 2, -1, -3])
def test_scatter_along_any_axis(rng, dim):
    shards = random_shards(rng, 4, (4, 12, 20))
    assert_same_bits(reduce_scatter(al.Mesh(4), shards, dim), np.split(folded(shards), 4, dim))


def test_scatter_into_strided_arrays_from_transposed_ones(rng):
    shards = [shard.T for shard in random_shards(rng, 4, (5, 8))]
    out = [np.zeros((2, 10), "float32")[:, ::2] for _ in shards]
    results = reduce_scatter(al.Mesh(4), shards, 0, out=out)
    assert all(result is target for result, target in zip(results, out, strict=True))
    assert_same_bits(out, np.split(folded(shards), 4))


@pytest.mark.sweep
def test_interleavings_and_repeated_launches_give_the_same_bits(rng):
    shards = random_shards(rng, 4, (40_000,))
    expected = folded(shards)
    for seed in range(50):
        assert_same_bits(all_reduce(al.Mesh(4, seed=seed), shards), [expected] * 4)
    mesh = al.Mesh(4, seed=1)
    for length in (40_000, 4, 20_000, 40_000):
        cut = [shard[:length] for shard in shards]
        assert_same_bits(all_reduce(mesh, cut), [expected[:length]] * 4)
        assert_same_bits(reduce_scatter(mesh, cut, 0), np.split(expected[:length], 4))


@pytest.mark.parametrize(
    "devices", [4, *(pytest.param(n, marks=pytest.mark.sweep) for n in (2, 3, 7, 16, 64))]
)
@pytest.mark.parametrize("extra", [0, 1000])
def test_no_device_sends_much_more_than_it_must(devices, extra):
    length = -(-(MIB // 4 + extra) // devices) * devices
    shards = [np.ones(length, "float32")] * devices
    least = (devices - 1) / devices * shards[0].nbytes
    for collective, passes in (
        (all_reduce, 2),
        (functools.partial(reduce_scatter, scatter_dim=0), 1),
    ):
        mesh = al.Mesh(devices)
        collective(mesh, shards)
        sent = mesh.bytes_sent.sum(axis=1)
        assert passes * least <= sent.mean() <= sent.max() <= 1.05 * passes * least


ONES = [np.ones((4, 6), "float32")] * 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: reduce_scatter(m, ONES, 1), "extent 6 .* does not divide among the 4"),
        (lambda m: reduce_scatter(m, ONES, 2), "no such axis"),
        (lambda m: reduce_scatter(m, ONES, 0, out=ONES), r"`out` must be float32 \(1, 6\)"),
        (lambda m: all_reduce(m, [*ONES[:3], ONES[0].T]), r"\(6, 4\) on device 3"),
        (lambda m: all_reduce(m, [*ONES[:3], ONES[0].astype("float16")]), "float16"),
        (lambda m: all_reduce(m, ONES[:3]), "got 3 items"),
        (lambda m: all_reduce(m, ONES, replica_groups=[[0, 1], [1, 2]]), "overlap"),
        (lambda m: all_reduce(m, ONES, 4), "must be one of"),
        (lambda m: all_reduce(m, ONES, "std"), "must be one of"),
        (lambda m: all_reduce(m, [np.ones(2, "int32")] * 4, "mean"), "needs floats"),
        (lambda m: all_reduce(m, ONES, num_links=0), "at least 1"),
        (lambda m: all_reduce(m, ONES, dim=2), "no such axis"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_runs(call, message):
    mesh = al.Mesh(4)
    with pytest.raises(ValueError, match=message):
        call(mesh)
    assert mesh.last_kernel is None


@pytest.mark.parametrize("shape", [(0, 6), (6, 0)])
def test_empty_shards(shape):
    mesh, shards = al.Mesh(3), [np.zeros(shape, "float32")] * 3
    for dim in (None, 1):
        assert_same_bits(all_reduce(mesh, shards, dim=dim), shards)
    for dim in (0, 1):
        assert_same_bits(reduce_scatter(mesh, shards, dim), np.split(shards[0], 3, dim))
