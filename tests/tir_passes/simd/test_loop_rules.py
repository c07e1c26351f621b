"""The device's rules for the loops of a vector function: results, and how each case is lowered.

The verifier refuses a kernel that breaks a rule, so each kernel that compiles here keeps them.
"""

import re

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang.errors import CompilerBug
from ascend_lang.hardware.target import Memory
from ascend_lang.tir_passes.simd import passes
from ascend_lang.tir_passes.simd.loop_rules import splitting
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels.programs import Program, small

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 6
LANE = np.arange(64)
ROW = np.arange(ROWS)[:, None]


def on_rows(body, cols=64, dtype="float32", lengths=None, **scalars):
    """`body` runs for each row `i` of `x` and `y`. `n` has a length for each."""
    lengths = [cols, 0, 1, cols - 1, -3, cols // 2] if lengths is None else lengths
    tiles = {"x": small((ROWS, cols), dtype), "y": small((ROWS, cols), dtype, 1)}
    lines = [f"for i in range({ROWS}):", *(f"    {line}" for line in body.split("\n"))]
    return Program("\n".join(lines), tiles | {"n": np.int32(lengths)}, scalars)


def functions(program):
    source = program.compile().source
    assert_valid_cxx(source)
    return source.count("asc_vf_call")


def has_scalar_loop(program):
    """Whether the kernel itself, and not a vector function, has a loop."""
    return "for (" in program.compile().source.partition('extern "C"')[2]


EACH = "for j in T.Parallel(64):\n    "
MASKED = {
    "triangle": "for k in range(i):\n    for j in T.Parallel(64):\n        y[i, j] += x[k, j]",
    "causal": "for j in T.Parallel(i * 9 + 1):\n    y[i, j] = x[i, j] * 2",
    "ragged": "for j in T.Parallel(n[i]):\n    y[i, j] = x[i, j] + 1",
    "ragged, at the buffer's end": "for j in T.Parallel(6 - i):\n    y[5, 58 + i + j] += x[i, j]",
    "ragged sum": "s = T.alloc_var('float32', 0)\nfor j in T.Parallel(n[i]):\n    s += x[i, j]\n"
    "y[i, 0] = s",
    "branch": "if i > 0:\n    for j in T.Parallel(64):\n        y[i, j] = x[i - 1, j]\n"
    "else:\n    y[0, 3] = 9",
    "minimum as an index": EACH + "y[i, j] = x[T.min(i + 1, 5), j] + x[i ^ 1, j]",
    "choice as a value": EACH + "y[i, j] = T.if_then_else(i < p, T.max(i, 2), i // p)",
    "named minimum": "k = T.min(i, p)\n" + EACH + "y[k, j] += x[i, j] + k",
    "invariant bound": "for k in range(T.min(p, 6)):\n    " + EACH + "    y[i, j] += x[k, j]",
    "invariant bound in the UB": "for j in T.Parallel(n[5]):\n    y[i, j] = x[i, j]",
    "invariant branch": "if p > 2:\n    " + EACH + "    y[i, j] = x[i, j]",
    "unbounded invariant": "for k in range(p):\n    " + EACH + "    y[i, j] = y[i, j] * 2 + k",
}


@pytest.mark.parametrize("body", MASKED.values(), ids=MASKED)
def test_short_loops_stay_in_one_function(body):
    program = on_rows(body, p=3)
    program.check()
    assert functions(program) == 1
    assert not has_scalar_loop(program)


@pytest.mark.parametrize(
    "index", ["i // 2", "i % 4", "i & 1", "i // 3", "(4 - i) % 5", "1 << i % 3"]
)
def test_division_of_a_counter_needs_no_gather(index):
    program = on_rows(f"y[i, 0] = y[0, 0]\n{EACH}y[i, j] += x[{index}, j]")
    program.check(optimise=[True])
    assert "Gather" not in program.instructions()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8", "int64"])
@pytest.mark.parametrize("cols", [200, 2001])
def test_ragged_rows_of_each_width(dtype, cols):
    on_rows("for j in T.Parallel(n[i]):\n    y[i, j] = x[i, j] + x[0, j]", cols, dtype).check()


def test_the_work_of_long_ragged_rows_follows_their_lengths():
    body = "for j in T.Parallel(n[i]):\n    y[i, j] = x[i, j] * 2"
    program = on_rows(body, 4096, lengths=[64, 0, 100, 1, 130, 64])
    program.check()
    assert has_scalar_loop(program)
    assert program.instructions()["Muls"] == 8


def test_a_full_ub_takes_masks_in_place_of_a_split():
    body = """
        total = T.alloc_var("float32", 0)
        for i in range(2):
            for j in T.Parallel(p * i):
                total += x[i, j]
        x[0, 0] = total
    """
    room = al.Target().memories[Memory.UB].usable_bytes(False)
    program = Program(body, {"x": small((2, room // 8))}, {"p": 100})
    program.check(optimise=[True])
    assert not has_scalar_loop(program)


def test_a_large_branch_runs_only_where_it_is_taken():
    program = on_rows("if i == p:\n    for j in T.Parallel(4096):\n        y[i, j] *= 2", 4096, p=2)
    program.check()
    assert program.instructions()["Muls"] == 64


def test_values_pass_between_the_functions_of_a_split_region():
    body = """
        total = T.alloc_var("float32", 0)
        wide = T.alloc_var("int64", 0)
        first = x[0, 0] * 3
        is_large = first > 2
        for i in range(6):
            top = x[i, 1] + first
            for j in T.Parallel(n[i]):
                total += x[i, j]
                y[i, j] = T.if_then_else(is_large, top, x[i, j])
            wide = wide * 100000 + n[i]
        y[0, 0] = total + T.cast(wide % 1000, "float32")
    """
    program = Program(body, on_rows("pass", 3000).tiles)
    program.check()
    assert functions(program) == 3


def test_a_carried_index_stays_in_the_function():
    body = """
        step = T.alloc_var("int32", 0)
        chased = T.alloc_var("int32", 0)
        for i in range(3):
            for j in T.Parallel(64):
                y[step, j] = x[chased, j]
            step += 2
            chased = (chased * 2 + n[i]) % 6
    """
    program = Program(body, on_rows("pass").tiles)
    program.check()
    assert functions(program) == 1
    assert not has_scalar_loop(program)


def test_a_64_bit_division_is_made_before_the_function():
    body = (
        "for j in T.Parallel(T.cast(p, 'int64') * 3000000000 // 700000001):\n    y[i, j] = x[i, j]"
    )
    program = on_rows(body, p=5)
    program.check()
    assert functions(program) == 1
    assert not has_scalar_loop(program)


def run_intrinsics(body, setup="", **scalars):
    """`y` after `body` has run for each row, and the program."""
    program = on_rows(body.replace("S.", "T.simd."), **scalars)
    program.body = f"{setup}\n{program.body}".replace("S.", "T.simd.")
    return program.emulated()["y"], program


X = small((ROWS, 64))
AS_FLOATS = "S.vcvt({}, 'float32')"
SCALAR_OPERANDS = {
    "S.vmuls(v, a * i + 1.0)": X * (0.5 * ROW + 1),
    "S.vadds(v, x[i, 0] * a)": X + X[:, :1] * 0.5,
    "S.vmuls(v, a * a + 1.0)": X * 1.25,
    "S.vcvt(S.vdup(1.5, 'float8_e4m3fn'), 'float32')": 1.5 + 0 * X,
    "S.vgather2(x[0, i], S.vci(0, 'uint32'))": X.ravel()[ROW + LANE],
    "S.vlrelu(v, a * i)": np.where(X > 0, X, X * 0.5 * ROW),
    "S.vdup(T.float32(i), 'float32')": ROW + 0 * X,
    "S.vdup(a * i, 'float32', S.update_mask(40 - 9 * i))": (LANE < 40 - 9 * ROW) * 0.5 * ROW,
    "S.vsel(v, S.vneg(v), S.vcmps(v, a * i))": np.where(X < 0.5 * ROW, X, -X),
    "S.vabs(v, S.update_mask(T.min(i * i, 20)))": (np.minimum(ROW**2, 20) > LANE) * abs(X),
    "S.vabs(v, S.update_mask(2 * n[i], 16))": (np.c_[[64, 0, 1, 63, -3, 32]] > LANE) * abs(X),
    AS_FLOATS.format("S.vci(T.max(i, 2), 'int32')"): LANE + np.maximum(ROW, 2),
    AS_FLOATS.format("S.vshls(S.vci(0, 'int32'), T.min(i, 2))"): LANE << np.minimum(ROW, 2),
}


@pytest.mark.parametrize("value", SCALAR_OPERANDS)
def test_an_intrinsics_scalar_operand_is_computed_in_a_register(value):
    result, program = run_intrinsics(f"v = S.vld(x[i, 0])\nS.vsts(y[i, 0], {value})", a=0.5)
    np.testing.assert_array_equal(result, SCALAR_OPERANDS[value])
    assert not has_scalar_loop(program)


OVERWRITTEN = {
    "y[i, 1]": X[:, 1:2],
    "y[i, 1] * a": X[:, 1:2] * 0.5,
    "x[i + 4, 1] if i < 2 else y[i, 1]": X[[4, 5, 2, 3, 4, 5], 1:2],
}


@pytest.mark.parametrize("operand", OVERWRITTEN)
def test_a_store_waits_for_its_own_scalar_operand(operand):
    body = f"y[i, 1] = x[i, 1]\nS.vsts(y[i, 0], S.vmuls(S.vld(x[i, 0]), {operand}))"
    np.testing.assert_array_equal(run_intrinsics(body, a=0.5)[0], X * OVERWRITTEN[operand])


def test_a_pointer_advances_by_its_counter():
    body = "v, q = S.vld(q, post_inc=64)\nS.vsts(y[i, 0], v)"
    result, program = run_intrinsics(body, "q = S.make_ubuf_ptr(x[0, 0], 'float32')")
    np.testing.assert_array_equal(result, X)
    assert not has_scalar_loop(program)


ACCUMULATOR = "acc = S.alloc_var('float32')\nacc = S.vdup(0.0, 'float32')"
MOVED_OUT = {
    "triangle": (
        "for k in range(i):\n    acc = S.vadd(acc, S.vld(x[k, 0]))",
        np.cumsum(np.cumsum(X, 0) - X, 0),
    ),
    "branch": ("if i % 2 == 1:\n    acc = S.vld(x[i, 0])", np.r_[0 * X[:1], X[[1, 1, 3, 3, 5]]]),
    "address": ("acc = S.vld(x[T.min(i + 1, 5), 0])", X[[1, 2, 3, 4, 5, 5]]),
    "guarded read": (
        "acc = S.vadds(acc, T.if_then_else(i < 2, x[i + 4, 0], 0.0))",
        0 * X + X[4, 0] + (ROW > 0) * X[5, 0],
    ),
    "carried scalar": ("s = s * 2\nacc = S.vmuls(S.vld(x[i, 0]), s)", X * 2 ** (ROW + 1)),
    "array of registers": (
        "for k in range(2):\n    if i > k:\n        pair[k] = S.vadds(pair[k], 1.0)\n"
        "acc = S.vadd(pair[0], pair[1])",
        0 * X + ROW + np.maximum(ROW - 1, 0),
    ),
}


@pytest.mark.parametrize(("body", "expected"), MOVED_OUT.values(), ids=MOVED_OUT)
def test_intrinsics_that_need_the_scalar_unit_are_called_from_it(body, expected):
    setup = f"""{ACCUMULATOR}
s = T.alloc_var('float32', 1.0)
pair = S.alloc_local((2,), 'float32')
for k in range(2):
    pair[k] = acc"""
    result, program = run_intrinsics(f"{body}\nS.vsts(y[i, 0], acc)", setup)
    np.testing.assert_array_equal(result, expected)
    assert has_scalar_loop(program)


def test_masks_and_64_bit_registers_pass_between_functions():
    setup = f"""{ACCUMULATOR}
wide, chosen = S.alloc_var('int64'), S.alloc_var('bool')
wide = S.vdup(3, 'int64')
chosen = S.pset(32, 'PAT_VL1')"""
    body = """if i > 1:
    wide = S.vadds(wide, i)
    chosen = S.pnot(chosen, S.pset(32))
    acc = S.vadds(acc, 1.0, chosen, mode='MODE_MERGING')
S.vsts(y[i, 0], S.vadd(acc, S.vcvt(wide, 'float32')))"""
    result, _ = run_intrinsics(body, setup)
    assert result[:, 0].tolist() == [3, 3, 5, 9, 13, 19]
    assert result[:, 1].tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("body", "breach"),
    [
        ("for k in range(i):\n    S.vsts(y[k, 0], S.vld(x[i, 0]))", "has a bound for `k`"),
        ("S.vsts(y[i, 0], S.vld(x[T.min(i, 3), 0]))", "computes a scalar Min in a loop"),
        ("s = s * 2\nS.vsts(y[i, 0], S.vdup(s, 'float32'))", "assigns the scalar `s`"),
        ("S.vsts(y[T.int64(p) * 2**32 // (p + 7), 0], S.vld(x[i, 0]))", "divides 64-bit integers"),
    ],
)
def test_the_verifier_reports_a_loop_that_was_missed(monkeypatch, body, breach):
    monkeypatch.setattr(splitting, "regions", lambda *_: [])
    monkeypatch.setattr(passes, "with_plain_loops", lambda body: body)
    with pytest.raises(CompilerBug, match=re.escape(f"after Legalise, a SIMD region {breach}")):
        run_intrinsics(body, "s = T.alloc_var('float32', 1.0)", p=3)
