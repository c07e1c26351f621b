"""Each way to break the TIR is caught, and blamed on the pass that did it."""

import re

import pytest
from tvm import ir, tirx

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang.errors import CompilerBug
from ascend_lang.tir_passes import pipeline
from ascend_lang.tir_passes.ir import verify
from ascend_lang.tir_passes.ir.buffers import FRAGMENT, GM, UB, new_buffer, whole
from ascend_lang.tir_passes.ir.calls import call_stmt
from ascend_lang.tir_passes.ir.ops import checks, maths, notes, simt, vector
from ascend_lang.tir_passes.ir.ops.tile import COPY, Fill
from ascend_lang.tir_passes.ir.regions import (
    PARALLEL,
    SERIAL,
    SIMD,
    SIMT,
    block_loop,
    loop,
    simd_region,
    with_regions,
)
from ascend_lang.tir_passes.ir.traverse import sequence, substitute, with_body
from ascend_lang.tir_passes.ir.values import as_index


@T.prim_func
def both_units(X: T.Tensor((64,)), Y: T.Tensor((64,))):
    with T.Kernel(1):
        x = T.alloc_shared((64,), "float32")
        T.copy(X, x)
        for j in T.Parallel(64):
            x[j] = x[j] + 1
        with T.SimtVF(threads=32):
            for j in T.Parallel(64):
                Y[j] = x[j]


TILE, TENSOR = new_buffer("tile", [64], "float32", UB), both_units.params[0]
N, WIDE, REAL = ir.Var("n", "int32"), ir.Var("wide", "int64"), ir.Var("real", "float32")
ZERO, ONE = as_index(0), tirx.FloatImm("float32", 1)
MASK = ir.Var("mask", "boolx64")
NOTHING = sequence([])
LANES_64, LANES_128 = tirx.Broadcast(ONE, 64), tirx.Broadcast(ONE, 128)
VECTORS = "AscendSimdVFLowerParallel"


def on_a_tile(stmt):
    return sequence([tirx.AllocBuffer(TILE), stmt])


def retyped(node, value):
    """TVM checks types when a node is built, but not when a variable in it is replaced."""
    return substitute(node, {N: value, REAL: value})


def assert_blamed(monkeypatch, after, breakage, message):
    at = [each.name for each in pipeline.PASSES].index(after) + 1
    broken = pipeline.Pass("Broken", lambda func, _: breakage(func))
    monkeypatch.setattr(pipeline, "PASSES", (*pipeline.PASSES[:at], broken))
    with pytest.raises(CompilerBug, match=f"after Broken, .*{re.escape(message)}"):
        al.compile(both_units)


def adding(stmt, region=None):
    def breakage(func):
        if region:
            return with_regions(func, region, lambda old: sequence([old.body, stmt]))
        blocks = block_loop(func)
        return with_body(func, with_body(blocks, sequence([blocks.body, stmt])))

    return breakage


STRUCTURE = {
    "not one loop over blocks": lambda func: with_body(func, block_loop(func).body),
    "`n` is used where it is not defined": adding(tirx.Evaluate(N + 1)),
    "`real` is used where": adding(sequence([tirx.Evaluate(REAL), tirx.Bind(REAL, ONE)])),
    "`tile` is used where": adding(
        sequence([loop(N, 2, tirx.AllocBuffer(TILE)), tirx.Evaluate(TILE[0])])
    ),
    "`wide` is used where": adding(sequence([loop(WIDE, 2, NOTHING), tirx.Evaluate(WIDE)])),
    "is not 0, 1, 2": adding(tirx.For(N, 1, 4, SERIAL, NOTHING)),
}


@pytest.mark.parametrize("message", STRUCTURE)
def test_structure(monkeypatch, message):
    assert_blamed(monkeypatch, "CheckKernel", STRUCTURE[message], message)


FOREIGN_WORDS = [
    ("CheckKernel", SIMT, simd_region(NOTHING, None), f"`{SIMD}`"),
    ("CheckKernel", None, loop(N, 4, NOTHING, kind=PARALLEL), "a parallel loop"),
    ("CheckKernel", None, tirx.Evaluate(simt.thread_index()), "`thread_index`"),
    ("CheckKernel", SIMD, tirx.Evaluate(TENSOR[0]), f"`{GM}`"),
    ("CheckKernel", SIMD, tirx.While(tirx.IntImm("bool", 1), NOTHING), "`While`"),
    ("CheckKernel", SIMT, tirx.Evaluate(LANES_64), "`Broadcast`"),
    ("RemoveJumps", SIMD, loop(N, 4, tirx.Break(None)), "`Break`"),
    ("AscendSimdVFTileOpsToLoops", SIMD, on_a_tile(Fill(whole(TILE), ONE).stmt()), "`fill`"),
    (VECTORS, SIMD, loop(N, 4, NOTHING, kind=PARALLEL), "a parallel loop"),
    ("Legalise", SIMD, vector.barrier("store", "load"), "`vector.barrier`"),
    (
        "AscendSimtVFDistribute",
        SIMT,
        tirx.AllocBuffer(new_buffer("part", [4], "float32", FRAGMENT)),
        f"`{FRAGMENT}`",
    ),
    ("LowerSimt", SIMT, simt.barrier(None), "`barrier`"),
    ("PlanUB", None, tirx.AllocBuffer(TILE), "an on-chip buffer without an address"),
    ("LowerCopies", None, notes.turn(ZERO, None), "`turn`"),
]


@pytest.mark.parametrize(
    ("after", "region", "stmt", "word"), FOREIGN_WORDS, ids=[case[3] for case in FOREIGN_WORDS]
)
def test_vocabulary(monkeypatch, after, region, stmt, word):
    place = {None: "outside the regions", SIMD: "in a SIMD region", SIMT: "in a SIMT region"}
    message = f"{word} is not allowed {place[region]}"
    assert_blamed(monkeypatch, after, adding(stmt, region), message)


WRONG_TYPES = {
    "two operands": retyped(tirx.Add(N, ZERO), ONE),
    "two choices": retyped(tirx.Select(ONE < ONE, REAL, ONE), ZERO),
    "a condition and its choices": substitute(
        tirx.Select(MASK, LANES_64, LANES_64),
        {MASK: vector.all_lanes(128)},
    ),
    "a cast and its value": retyped(tirx.Cast("float16", REAL), LANES_64),
    "a function and its operands": maths.maths_call("fmax", LANES_64, LANES_128),
    "a name and its value": retyped(tirx.Bind(ir.Var("name", "int32"), N), ONE),
    "a loop's counter and its extent": retyped(
        loop(ir.Var("i", "int32"), N, NOTHING), tirx.IntImm("int64", 4)
    ),
    "a condition is not a scalar bool": tirx.IfThenElse(ZERO + 1, NOTHING, None),
    "a buffer and its element": retyped(tirx.BufferStore(TILE, REAL, [ZERO]), ZERO),
    "`tile` needs an integer index for each axis": retyped(TILE[N], ONE),
    "operand 2 of `vector.store` is not of the element type": vector.store(
        TILE, 0, tirx.Broadcast(ZERO, 64)
    ),
    "operand 2 of `vector.load` is not a mask": vector.load(TILE, 0, 64, LANES_64),
    "operand 1 of `vector.load` is not a scalar integer": vector.load(TILE, ONE, 64),
    "the vectors of `vector.load`": vector.load(TILE, 0, 64, vector.all_lanes(128)),
    "the vectors of `vector.interleave`": vector.interleave(LANES_64, LANES_128, 0),
    "operand 0 of `copy` is not a tile": call_stmt(COPY, [TILE, whole(TILE)]),
    "`check_range` takes 3 operands": checks.check_range([0, 1], "tile", 0, None),
}


@pytest.mark.parametrize("message", WRONG_TYPES)
def test_types_and_lanes(monkeypatch, message):
    node = WRONG_TYPES[message]
    stmt = node if isinstance(node, tirx.Stmt) else tirx.Evaluate(node)
    assert_blamed(monkeypatch, VECTORS, adding(on_a_tile(stmt), SIMD), message)


@pytest.mark.parametrize("name", ["LowerSimt", "PlanUB", "LowerCopies"])
def test_a_pass_that_leaves_its_work_undone_is_caught(monkeypatch, name):
    idle = [
        each._replace(transform=lambda func, _: func) if each.name == name else each
        for each in pipeline.PASSES
    ]
    monkeypatch.setattr(pipeline, "PASSES", idle)
    with pytest.raises(CompilerBug, match=f"after {name}, .* is not allowed"):
        al.compile(both_units)


def test_a_statement_that_stages_share_is_examined_once(monkeypatch):
    seen, examine = [], verify._simple
    monkeypatch.setattr(verify, "_simple", lambda stmt: examine(seen.append(stmt) or stmt))
    al.compile(both_units)
    assert len(seen) == len(set(seen)) > 0
