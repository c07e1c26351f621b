"""Fusion, hoisting, and the limits of the register files."""

import re

import numpy as np
import pytest
from tvm import ir, tirx

import ascend_lang.language as T
from ascend_lang.hardware.target import Target
from ascend_lang.language.base.value import Value
from ascend_lang.tir_passes.ir.ops import vector
from tests.tir_passes.simd.select.harness import compile_region, counted, run_region

X = np.random.default_rng(0).integers(1, 9, 256).astype(np.float32)


def executed(function, **options):
    """The result of `function(a, b)` over four registers, and the instructions that it took."""
    result = np.zeros_like(X)

    def body(x, y):
        def step(j):
            a, b = (Value(vector.load(x, at * 64, 64)) for at in (j, 3 - j))
            return [vector.store(y, j * 64, function(a, b).expr)]

        return [counted("j", 4, step)]

    kernel = run_region(body, [X], [result], **options)
    return result, kernel.profile(X, result).instructions


def declared(text, c_type):
    return sum(len(names.split(",")) for names in re.findall(rf"Reg::{c_type} (.*);", text))


A, B = X, X.reshape(4, 64)[::-1].ravel()


@pytest.mark.parametrize(
    ("function", "expected", "instruction"),
    [
        (lambda a, b: a * a + b, A * A + B, "MulAddDst"),
        (lambda a, b: a * b + 3, A * B + 3, "MulDstAdd"),
        (lambda a, b: b + a * 3, B + A * 3, "Axpy"),
        (lambda a, b: T.exp(a - b), np.exp(A - B), "ExpSub"),
    ],
)
def test_pairs_fuse_unless_precision_is_exact(function, expected, instruction):
    result, counts = executed(function)
    np.testing.assert_allclose(result, expected, rtol=3e-7)
    assert (counts[instruction], counts["Move"]) == (4, 0)
    assert executed(function, precision="exact")[1][instruction] == 0


def test_a_product_that_is_used_twice_is_not_fused():
    result, counts = executed(lambda a, b: (a * b + a) - a * b)
    np.testing.assert_array_equal(result, A)
    assert (counts["Mul"], counts["Add"]) == (4, 4)


def test_constants_are_made_once_or_not_at_all():
    result, counts = executed(lambda a, b: 7 - T.max(a * 2, 5))
    np.testing.assert_array_equal(result, 7 - np.maximum(A * 2, 5))
    assert (counts["Duplicate"], counts["CreateMask"], counts["Muls"], counts["Maxs"]) == (
        1,
        1,
        4,
        4,
    )


@pytest.mark.parametrize(("precision", "divisions"), [("default", 4), ("fast", 1)])
def test_fast_precision_takes_one_reciprocal(precision, divisions):
    result = np.zeros_like(X)

    def body(x, y):
        scale = ir.Var("scale", "float32x64")

        def step(j):
            return [vector.store(y, j * 64, tirx.Div(vector.load(x, j * 64, 64), scale))]

        return [
            tirx.Bind(scale, vector.load(x, 5, 64, pattern=vector.BROADCAST)),
            counted("j", 4, step),
        ]

    kernel = run_region(body, [X], [result], precision=precision)
    np.testing.assert_allclose(result, X / X[5], rtol=3e-7)
    assert kernel.profile(X, result).instructions["Div"] == divisions


def test_twelve_live_conditions_fit_eight_masks():
    result = np.zeros(64, np.float32)

    def body(x, y):
        value = Value(vector.load(x, 0, 64))
        conditions = [ir.Var(f"above{k}", "boolx64") for k in range(12)]
        yield from (tirx.Bind(c, (value > k * 0.75).expr) for k, c in enumerate(conditions))
        for k, condition in enumerate(conditions):
            value = T.if_then_else(Value(condition), value + k, 1.0)
        yield vector.store(y, 0, value.expr)

    assert declared(run_region(body, [X], [result]).source, "MaskReg") <= 8
    expected = X[:64]
    for k in range(12):
        expected = np.where(X[:64] > k * 0.75, expected + k, 1)
    np.testing.assert_array_equal(result, expected)


def test_forty_constants_fit_thirty_two_registers():
    def chain(a, _):
        for k in range(40):
            a = (100 + k) - a
        return a

    def body(x, y):
        return [
            counted(
                "j",
                4,
                lambda j: [
                    vector.store(y, j * 64, chain(Value(vector.load(x, j * 64, 64)), 0).expr)
                ],
            )
        ]

    result = np.zeros_like(X)
    assert declared(run_region(body, [X], [result]).source, "RegTensor<float>") <= 32
    np.testing.assert_array_equal(result, chain(X, 0))


def test_allocation_follows_the_targets_register_counts(monkeypatch):
    def body(x, y):
        value = Value(vector.load(x, 0, 64))
        conditions = [ir.Var(f"above{k}", "boolx64") for k in range(6)]
        yield from (tirx.Bind(c, (value > k).expr) for k, c in enumerate(conditions))

        def step(j):
            total = Value(vector.load(x, j * 64, 64))
            for k, condition in enumerate(conditions * 3):
                total = (100 + k) - T.if_then_else(Value(condition), total, 1.0)
            return [vector.store(y, j * 64, total.expr)]

        yield counted("j", 4, step)

    def allocated():
        result = np.zeros_like(X)
        text = run_region(body, [X], [result]).source
        return result, declared(text, "MaskReg"), declared(text, "RegTensor<float>")

    expected, masks, vectors = allocated()
    assert masks > 4 and vectors > 12
    monkeypatch.setattr(Target, "mask_registers", 4)
    monkeypatch.setattr(Target, "vector_registers", 12)
    result, masks, vectors = allocated()
    assert masks <= 4 and vectors <= 12
    np.testing.assert_array_equal(result, expected)


def test_registers_that_swap_keep_their_old_values():
    result = np.zeros(128, np.float32)

    def body(x, y):
        pair, old = vector.register("pair", "float32", 64, 2), ir.Var("old", "float32x64")
        swap = [
            tirx.Bind(old, pair[0]),
            tirx.BufferStore(pair, pair[1], [0]),
            tirx.BufferStore(pair, tirx.Add(old, pair[1]), [1]),
        ]
        yield tirx.AllocBuffer(pair)
        yield from (tirx.BufferStore(pair, vector.load(x, 64 * k, 64), [k]) for k in (0, 1))
        yield counted("j", 5, lambda _: swap)
        yield from (vector.store(y, 64 * k, pair[k]) for k in (0, 1))

    run_region(body, [X], [result])
    a, b = X[:64], X[64:128]
    np.testing.assert_array_equal(result, np.concatenate([3 * a + 5 * b, 5 * a + 8 * b]))


def test_the_text_is_the_same_every_time():
    def body(x, y):
        value = Value(vector.load(x, 0, 128))
        return [vector.store(y, 0, (T.erf(value) + T.tanh(value) + T.exp2(value)).expr)]

    assert len({compile_region(body, [X], [X]).source for _ in range(3)}) == 1
