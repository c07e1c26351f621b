"""The text keeps the vendor's tables for GM, and has a barrier only where they ask for one."""

from itertools import product

import pytest

from tests.tir_passes.sync.coherence_kernels import (
    PATHS,
    SYNC_ALL,
    Accesses,
    arrive_and_wait,
    random_program,
)
from tests.tir_passes.sync.mutations import survivors

ENDS = list(product(PATHS, (True, False)))  # a path, and whether it writes
PAIRS = [(first, second) for first, second in product(ENDS, ENDS) if first[1] or second[1]]


def name(end):
    return f"{end[0]} {'write' if end[1] else 'read'}"


def in_the_tables(first, second, across_cores=False):
    """How many `DataSyncBarrier` and `asc_threadfence` calls lie between two accesses."""
    (path, writes), (later_path, _) = first, second
    barrier = path == "scalar" and (writes or later_path == "scalar")
    return int(barrier), int(path == "threads" and (across_cores or later_path != "threads"))


def emitted(source):
    return source.count("DataSyncBarrier<"), source.count("asc_threadfence()")


def two_accesses(first, second, shape):
    """A kernel, and the calls that it needs."""
    made, needed = Accesses(), in_the_tables(first, second)
    if shape in ("sync_all", "arrive"):
        between = SYNC_ALL if shape == "sync_all" else arrive_and_wait(first, second)
        body = made.access(*first, 0) + between + made.access(*second, 0, "1 - core")
        needed = in_the_tables(first, second, across_cores=True)
    elif shape == "back edge":
        body = made.access(*second, "k") + made.access(*first, "k + 1")
        body = body.under("for k in range(n)")
    elif shape == "branches":
        body = made.access(*first, 0).under("if n > 0") + made.access(*second, 0).under("if n > 1")
    else:
        row = {"straight": 0, "by data": "Rows[0]", "apart": 1}[shape]
        body = made.access(*first, 0) + made.access(*second, row)
    return made.program(body), (0, 0) if shape == "apart" else needed


SHAPES = ("straight", "apart", "by data", "branches", "back edge", "sync_all", "arrive")
# Every cell of the tables is quick in one shape, and the sweep has it in all of them.
CELLS = [
    pytest.param(
        *pair,
        shape,
        id=f"{name(pair[0])}, {name(pair[1])}, {shape}",
        marks=[pytest.mark.sweep] * (shape != SHAPES[number % len(SHAPES)]),
    )
    for number, pair in enumerate(PAIRS)
    for shape in SHAPES
]


@pytest.mark.parametrize(("first", "second", "shape"), CELLS)
def test_two_accesses_get_what_the_tables_ask_for(first, second, shape):
    program, needed = two_accesses(first, second, shape)
    kernel = program.compile()
    program.check(kernel)
    assert emitted(kernel.source) == needed
    # The planner does not count on the user's arrivals, which may imply some of its flags.
    assert not survivors(kernel, program.check, keep="SetFlag" if shape == "arrive" else ())


@pytest.mark.parametrize(
    ("header", "barriers"), [("for k in range(n // 2)", 0), ("if n > 1", 0), ("if core < 5 + n", 1)]
)
def test_a_store_before_the_last_barrier_needs_none_if_all_cores_are_in_step(header, barriers):
    made = Accesses()
    early = (SYNC_ALL + made.access("copy", False, 0, "1 - core") + SYNC_ALL).under(header)
    program = made.program(early + SYNC_ALL + made.access("scalar", True, 0) + SYNC_ALL)
    kernel = program.compile()
    program.check(kernel)
    assert emitted(kernel.source) == (barriers, 0)


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.sweep] * (seed >= 4)) for seed in range(500)]
)
def test_a_random_kernel_draws_no_report_and_agrees_with_plain_python(seed):
    program = random_program(seed)
    program.check(program.compile())


@pytest.mark.sweep
def test_nearly_every_barrier_of_a_random_kernel_is_needed():
    # For the rest, a later barrier or fence happens to complete the same access in time.
    found = []
    for program in map(random_program, range(60)):
        found += survivors(program.compile(), program.check, keep="SyncAll")
    assert len(found) <= 4
