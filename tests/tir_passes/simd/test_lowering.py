"""What the SIMD path emits: the instructions chosen, the form of loops, barriers and refusals."""

import re

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang import emulator
from ascend_lang.tir_passes.simd.vectorise import emitter
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels.cases import on_tiles, same
from tests.kernels.programs import Program, small


def vector_function(program, **options):
    source = program.compile(**options).source
    return re.sub(r" *//.*\n", "", source[source.index("__simd_vf__") : source.index('extern "C"')])


def row_reduction(shape, kind="sum"):
    return Program(f"T.reduce(x, y, '{kind}', 1, True)", {"x": small(shape), "y": small(shape[0])})


def test_lanes_are_crossed_once_for_each_row():
    assert row_reduction((4, 4096)).instructions()["Reduce"] == 4


@pytest.mark.parametrize("kind", ["sum", "max", "min"])
def test_short_rows_share_a_register(kind):
    assert row_reduction((256, 8), kind).instructions().total() <= 128


@pytest.mark.parametrize("width", [2, 3, 4, 16])
def test_short_rows_of_other_widths_take_no_reduce_each(width):
    assert row_reduction((256, width)).instructions()["Reduce"] == 0


def test_a_column_reduction_crosses_no_lanes():
    program = Program("T.reduce(x, y, 'sum', 0, True)", {"x": small((64, 128)), "y": small(128)})
    assert program.instructions().keys() <= {
        "CreateMask",
        "Duplicate",
        "LoadAlign",
        "Add",
        "StoreAlign",
    }


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        ("j", "LoadAlign"),
        ("3", "DIST_BRC_B32"),
        ("j + 1", "LoadUnAlign"),
        ("j // 8", "DIST_E2B_B32"),
        ("j % 8", "DIST_BLK"),
        ("2 * j", "DIST_DINTLV_B32"),
        ("j // 128", "DIST_BRC_B32"),
    ],
)
def test_a_regular_index_needs_no_gather(index, expected):
    tiles = {"x": small(2048), "y": small(1024)}
    text = vector_function(Program(f"for j in T.Parallel(1024): y[j] = x[{index}]", tiles))
    assert expected in text
    assert "Gather" not in text


def test_packed_rows_are_one_run():
    tiles = {"x": small((128, 3)), "y": small((128, 3))}
    counts = Program("for i, j in T.Parallel(128, 3): y[i, j] = -x[i, j]", tiles).instructions()
    assert counts["LoadAlign"] == counts["StoreAlign"] == 6


@pytest.mark.parametrize(
    "body", ["T.reduce_sum(x, y, dim=1)", "T.cumsum(x, dim=1)", "T.fill(x[:, 1:], 2)"]
)
def test_the_source_does_not_grow_with_the_extent(body):
    def lines(width):
        program = Program(body, {"x": small((2, width)), "y": small(2)})
        return vector_function(program).count("\n")

    assert lines(24 * 1024) == lines(3 * 1024)


def test_loops_have_the_hardware_form_even_around_a_scalar_condition():
    body = """
        for i in range(rows):
            for j in T.Parallel(count):
                if i % 2 == flag:
                    x[i, j] = x[i, j] + x[0, 199]
    """
    program = Program(body, {"x": small((4, 200))}, {"rows": 4, "count": 150, "flag": 1})
    with pytest.raises(al.KernelError, match="not independent"):  # `count` might reach 200
        program.compile()
    program.body = program.body.replace("x[0, 199]", "1")
    program.check()
    text = vector_function(program)
    heads = re.findall(r"for \(.*\)", text)
    assert heads
    assert all(re.fullmatch(r"for \(uint16_t (\w+) = 0; \1 < \w+; \+\+\1\)", h) for h in heads)
    assert not re.search(r"\b(if|while)\b", text)
    assert_valid_cxx(program.compile().source)


@pytest.mark.parametrize("count", [0, 1, 5 * 256, 3000])
def test_more_trips_than_a_hardware_loop_counts_run_in_rounds(monkeypatch, count):
    monkeypatch.setattr(emitter, "MOST_TRIPS", 5)
    body = "for j in T.Parallel(count): total[0] += j % 3"
    program = Program(body, {"total": np.zeros(1, "int32")}, {"count": count})
    assert "j_round" in vector_function(program)
    assert program.emulated()["total"] == [(np.arange(count) % 3).sum()]


def test_a_serial_loop_fills_the_lanes_when_its_order_cannot_matter():
    body = "for j in range(640): y[j] = x[j] * 2; total[0] += x[j]"
    program = Program(body, {"x": small(640), "y": small(640), "total": small(1)})
    program.check()
    assert program.instructions().total() < 100


@pytest.mark.parametrize(
    "body",
    [
        "for j in T.Parallel(128): y[j] = x[j]\nfor j in T.Parallel(128): z[j] = y[127 - j]",
        "for j in T.Parallel(128): z[j] = y[127 - j]\nfor j in T.Parallel(128): y[j] = x[j]",
        "for j in T.Parallel(128): y[j] = x[j]\nfor j in T.Parallel(60): y[j + 8] = z[j]",
        "for k in range(3):\n    for j in T.Parallel(32): y[32 * k + 32 + j] = y[32 * k + j] + 1",
    ],
    ids=["store-load", "load-store", "store-store", "across-iterations"],
)
def test_each_hazard_gets_a_barrier_that_it_needs(body):
    program = Program(body, {name: small(128, seed=k) for k, name in enumerate("xyz")})
    program.check()
    kernel = program.compile()
    without = kernel.with_source(re.sub(r".*LocalMemBar.*\n", "", kernel.source))
    with pytest.raises(emulator.Fault) as caught:
        without(*(tile.copy() for tile in program.tiles.values()))
    assert caught.value.code == "missing-barrier"


def test_two_comparisons_that_must_both_hold_need_no_and():
    body = "for j in T.Parallel(64): y[j] = x[j] if x[j] > -3 and y[j] < x[j] else 0"
    program = Program(body, {"x": small(64), "y": small(64, seed=1)})
    program.check()
    assert "And" not in program.instructions()


def test_a_barrier_that_opens_a_loop_also_serves_what_came_before():
    body = """
        for j in T.Parallel(1024): y[j] = x[j]
        for k in range(3):
            for j in T.Parallel(1024): x[j] = y[j ^ 64] * 2
            for j in T.Parallel(1024): y[j] = x[j ^ 128] + 1
    """
    program = Program(body, {"x": small(1024), "y": small(1024, seed=1)})
    program.check()
    assert vector_function(program).count("LocalMemBar") == 2


@pytest.mark.parametrize(
    "body",
    [
        "for i, j in T.Parallel(3, 1000): x[i, j] = x[i, j] * 2",
        "T.cumsum(x, dim=1)",
        "T.fill(x[0, :], 1); T.fill(x[1:3, 5:], 2)",
        "for i, j in T.Parallel(3, 1000):\n    if j % 3: x[i, j] = 1\n    else: x[i, j] = 2",
    ],
)
def test_no_barrier_without_a_hazard(body):
    assert "LocalMemBar" not in vector_function(Program(body, {"x": small((3, 1000))}))


def test_no_barrier_between_a_loop_of_any_length_and_its_tail():
    x = np.arange(256, dtype="float32")
    kernel = on_tiles(x, "float32", "for j in T.Parallel(n): y[j] += x[j]", extra=", n: T.int32")
    assert "LocalMemBar" not in kernel.source
    for n in (0, 64, 200):
        same(kernel(x, n), x * (x < n))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("while x[0] < 5:\n    x[0] += 1", "while"),
        (
            "for j in T.Parallel(8):\n    for k in range(x[j]):\n        x[j] = x[j] * 3 + k",
            "nothing shows how large",
        ),
        (
            "for j in T.Parallel(8):\n    r = T.alloc_local((4,), 'int32')\n"
            "    r[j % 4] = 1\n    x[j] = r[0]",
            "must be a constant",
        ),
    ],
)
def test_what_cannot_be_vectorised_is_refused(body, message):
    with pytest.raises(al.KernelError, match=message) as caught:
        Program(body, {"x": small(8, "int32")}).compile()
    assert caught.value.line is not None
