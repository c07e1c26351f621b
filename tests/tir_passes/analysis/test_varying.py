import pytest
from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.varying import ValueFlow
from ascend_lang.tir_passes.ir.buffers import LOCAL, UB, VARIABLE, new_buffer, region_of, whole
from ascend_lang.tir_passes.ir.ops.tile import Copy
from ascend_lang.tir_passes.ir.regions import loop
from ascend_lang.tir_passes.ir.traverse import sequence
from ascend_lang.tir_passes.ir.values import as_index

SEED, N, K, NAME = (ir.Var(name, "int32") for name in ("seed", "n", "k", "name"))
A, B = (new_buffer(name, [1], "int32", VARIABLE) for name in "ab")
ARRAY, TILE = new_buffer("array", [4], "int32", LOCAL), new_buffer("tile", [64], "int32", UB)


def put(buffer, value, at=0):
    return tirx.BufferStore(buffer, as_index(value), [as_index(at)])


def when(condition, then, otherwise=None):
    return tirx.IfThenElse(condition, then, otherwise)


def varying(body, **options):
    found = ValueFlow(sequence(body), **options).affected_by([SEED])
    return {str(node.name) for node in found if isinstance(node, ir.Var)} - {"seed"}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ([tirx.Bind(NAME, SEED + 1), put(A, NAME), put(B, N)], {"name", "a"}),
        ([when(SEED > 0, when(N > 0, put(A, 1))), put(B, 1)], {"a"}),
        ([loop(K, SEED, put(A, A[0] + 1))], {"a"}),
        ([loop(K, 2, sequence([put(B, A[0]), put(A, SEED)]))], {"a", "b"}),
        ([put(ARRAY, 1, at=SEED), put(A, ARRAY[0])], {"array", "a"}),
        ([Copy(region_of(TILE, [SEED], [4]), whole(ARRAY)).stmt()], {"array"}),
        ([put(TILE, SEED), put(A, TILE[0]), put(B, TILE[SEED])], {"b"}),
    ],
    ids=["data", "branch", "trip count", "next iteration", "index", "tile operation", "memory"],
)
def test_variation_follows_data_and_control(body, expected):
    assert varying(body) == expected


@pytest.mark.parametrize(
    ("between", "still_varies"),
    [
        (put(A, 0), False),
        (when(N > 0, put(A, 0)), True),
        (when(N > 0, put(A, 0), put(A, 1)), False),
        (when(SEED > 0, put(A, 0), put(A, 1)), True),
        (loop(K, 2, put(A, 0)), False),
        (loop(K, N, put(A, 0)), True),
    ],
    ids=["store", "one side", "both sides", "varying branch", "sure loop", "unsure loop"],
)
def test_only_a_sure_store_ends_variation(between, still_varies):
    body = [put(A, SEED), between, put(B, A[0])]
    assert "b" in varying(body)
    assert ("b" in varying(body, overwrites=lambda _: True)) == still_varies


def test_a_loop_sees_what_its_last_iteration_stored():
    body = [put(A, 0), loop(K, 2, sequence([put(B, A[0]), put(A, SEED)]))]
    assert varying(body, overwrites=lambda _: True) == {"a", "b"}


def test_sources_go_back_through_what_is_followed():
    body = sequence([when(N > 0, put(A, SEED)), tirx.Bind(NAME, A[0]), put(B, K)])
    assert ValueFlow(body).sources([NAME]) == {NAME, A, SEED, N}
    names_only = ValueFlow(body, follows=lambda step: isinstance(step.stmt, tirx.Bind))
    assert names_only.sources([NAME]) == {NAME, A}
