"""Mistakes with the cube, and the errors that they get."""

import pytest

import ascend_lang as al
import ascend_lang.language as T
from tests.language.refusals import refused


class Tiles:
    """What the mistakes below work on."""

    def __init__(self, X, sid):
        self.X, self.sid = X, sid
        self.a, self.c = T.alloc_l1((64, 64), "float16"), T.alloc_l0c((64, 64))
        self.u = T.alloc_shared((64, 64), "float32")


def compiled(body, blocks=1):
    @T.prim_func
    def main(X: T.Tensor((64, 64), "float16"), Y: T.Tensor((64, 64), "float32")):
        with T.MixedKernel(blocks) as (_, sid):
            tiles = Tiles(X, sid)
            T.copy(X, tiles.a)
            T.gemm(tiles.a, tiles.a, tiles.c, clear_accum=True)
            body(tiles)
            T.copy(tiles.c, Y)

    return al.compile(main)


def l1(*shape, dtype="float16"):
    return T.alloc_l1(shape, dtype)


MISTAKES = [
    (lambda t: T.alloc_l0c((256, 512)), "cube-overflow", "needs 512 KiB; L0C has 256 KiB"),
    (lambda t: T.alloc_l0a((256, 256), "float16"), "cube-overflow", "L0A has 64 KiB"),
    (lambda t: T.alloc_l0c((16, 16), "float16"), "bad-dtype", "holds float32, int32"),
    (lambda t: l1(16, 16, dtype="int64"), "bad-dtype", "not int64"),
    (lambda t: T.alloc_l0c((16,)), "shape-mismatch", "two axes"),
    (lambda t: T.gemm(t.u, t.a, t.c), "misplaced", "must be in L1 or L0A, but"),
    (lambda t: T.gemm(t.a, t.a, t.u), "misplaced", "T.alloc_l0c"),
    (lambda t: T.gemm(t.a, l1(32, 64), t.c), "shape-mismatch", "as (64, 64) by"),
    (lambda t: T.gemm(l1(2, 64, 64), t.a, t.c), "shape-mismatch", "must be one matrix"),
    (lambda t: T.gemm(t.a, l1(64, 64, dtype="int8"), t.c), "type-mismatch", "float16 by int8"),
    (lambda t: T.gemm(t.a, t.a, T.alloc_l0c((64, 64), "int32")), "type-mismatch", "in float32"),
    (lambda t: T.gemm(t.a, t.a, t.c, transpose_A=t.sid), "bad-argument", "True or False"),
    (lambda t: T.gemm(t.a, t.a, t.c, bias=l1(64)), "bad-argument", "needs `clear_accum`"),
    (lambda t: T.gemm(t.a, t.a, t.c, clear_accum=True, bias=l1(8)), "shape-mismatch", "of 64"),
    (lambda t: T.gemm(t.a[:, 8:40], t.a[:32], t.c), "unsupported", "column 8, and the cube needs"),
    (lambda t: T.gemm(t.a[:40], t.a, t.c[:40]), "unsupported", "overwrites the padding"),
    (lambda t: T.gemm(t.a, t.a, t.c, clear_accum=t.sid == 0), "misplaced", "both vector cores"),
    (lambda t: T.gemm(t.a, t.a, t.c, clear_accum=t.u[0, 0] > 0), "misplaced", "on the UB"),
    (lambda t: T.gemm_blockscaled(t.a, t.a, t.c, t.a, t.a), "type-mismatch", "float8_e4m3fn"),
    (lambda t: T.copy(t.a, t.u), "misplaced", "nothing copies from L1"),
    (lambda t: T.copy(t.u, t.c), "misplaced", "to L0C"),
    (lambda t: T.copy(t.X, l1(64, 64, dtype="float32")), "type-mismatch", "cannot convert"),
    (lambda t: T.copy(t.u, l1(64, 64, dtype="float4_e2m1fn")), "type-mismatch", "to float4"),
    (lambda t: T.copy(t.X, l1(32, 128)), "shape-mismatch", "(32, 128)"),
    (lambda t: T.copy(t.X, t.a, pad_value=1), "unsupported", "always loads as 0"),
    (lambda t: T.copy(t.c, t.u, transpose=True), "unsupported", "has no `transpose`"),
    (lambda t: T.copy(t.c, t.u, scale=float("inf")), "bad-argument", "finite"),
    (lambda t: T.copy(t.c, l1(64, 64, dtype="float32")), "type-mismatch", "float16, bfloat16"),
    (lambda t: T.copy(t.c, T.view(t.X, (64, 128), "int8")[:, :64]), "type-mismatch", "`scale=`"),
    (lambda t: T.dual_copy(t.c, t.u), "shape-mismatch", "not half"),
    (lambda t: T.dual_copy(t.X, t.a), "misplaced", "must be in the UB"),
    (lambda t: T.fill(t.c, 1), "unsupported", "L0C only 0"),
    (lambda t: T.reduce_sum(t.c, T.alloc_shared((64,), "float32")), "misplaced", "is in L0C"),
    (lambda t: T.print(t.c[0, 0]), "misplaced", "only T.copy and T.gemm"),
    (lambda t: T.set_hf32_mode("up"), "bad-argument", "nearest_even"),
]


@pytest.mark.parametrize(("body", "code", "words"), MISTAKES, ids=[row[2] for row in MISTAKES])
def test_a_mistake_is_refused_on_its_line(body, code, words):
    with refused(code, "body(tiles)", words):
        compiled(body)


def test_tiles_that_together_overflow_l1_are_listed():
    @T.macro
    def body(t):
        big = T.alloc_l1((64, 2048), "float16")
        for _ in T.Pipelined(4, num_stages=3):
            T.copy(t.X[0, 0], big)
            T.gemm(big, big, t.c, transpose_B=True)

    words = "768 KiB of L1; this chip offers 512 KiB", "3 copies of 256 KiB", "num_stages"
    with refused("cube-overflow", "big = ", *words):
        compiled(body)


def test_versions_cannot_serve_to_keep_older_tiles():
    @T.macro
    def body(t):
        left = T.alloc_l0a((64, 32), "float16")
        T.annotate_buffer_versions({left: 2})
        for turn, k in T.grid(2, 2):
            if turn == 0:
                T.copy(t.a[:, k * 32 : k * 32 + 32], left)
            T.gemm(left, t.a[:32], t.c)

    with refused("unsupported", "T.annotate_buffer_versions", "`left` keeps values", "first axis"):
        compiled(body)


def test_a_product_cannot_be_inside_a_region():
    @T.macro
    def body(t):
        with T.SimdVF():
            T.gemm(t.a, t.a, t.c)

    with refused("misplaced", "T.gemm", "inside a vector region"):
        compiled(body)


def test_blocks_that_wait_for_each_other_need_a_cube_core_each():
    with refused("deadlock", "body(tiles)", "only 32 at a time", "T.num_cube_cores()"):
        compiled(lambda _: T.sync_all(), blocks=33)
