"""The overlap test and its index, against listing every byte that each access touches."""

import itertools
import random

import pytest
from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.access_index import members, nearby_sets
from ascend_lang.tir_passes.analysis.accesses import accesses
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.overlap import ANY_DISTANCE, OTHER_ITERATION, may_overlap
from ascend_lang.tir_passes.ir.buffers import UB, new_buffer, region_of
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.tile import Fill
from ascend_lang.tir_passes.ir.regions import loop
from ascend_lang.tir_passes.ir.traverse import sequence
from ascend_lang.tir_passes.ir.values import as_index

WORDS, BYTES = new_buffer("words", [999], "int32", UB), new_buffer("bytes", [3996], "int8", UB)
TRIPS, SIZES = 5, range(4)  # of the loop over i; the values of the run-time size n
TERMS = ["i", "2 * i", "8 * i", "i % 2 * 8", "i // 2", "j", "2 * j", "4 * j", "n", "i * n"]
DISTANCES = [None, ANY_DISTANCE, OTHER_ITERATION, [range(1, 2)], [range(2, TRIPS)]]
i, n = ir.Var("i", "int32"), ir.Var("n", "int32")
CONTEXT = Context({BYTES: WORDS}, Facts().assuming(tirx.And(n >= 0, n < len(SIZES))), False)


class Write:
    """A random write in a loop over j, as TIR and as the bytes that it touches."""

    def __init__(self, kind, start, inner="3", count=1, step=1, guard="True"):
        self.buffer = BYTES if kind == "view" else WORDS
        self.start, self.inner, self.guard = start, inner, guard
        self.spread = range(0, count * step, step) if kind in ("box", "lanes") else [0]
        names = {"i": i, "j": ir.Var("j", "int32"), "n": n}
        at, zero = as_index(eval(start, names)), tirx.const(0, str(self.buffer.dtype))
        if kind == "box":
            self.spread, stmt = range(count), Fill(region_of(WORDS, [at], [count]), zero).stmt()
        elif kind == "lanes":
            lanes = tirx.Broadcast(zero, 64), vector.first_lanes(count, 64), vector.Pattern(step)
            stmt = vector.store(WORDS, at, *lanes)
        else:
            stmt = tirx.BufferStore(self.buffer, zero, [at])
        if guard != "True":
            stmt = tirx.IfThenElse(eval(guard, names), stmt, None)
        self.stmt = loop(names["j"], as_index(eval(inner, names)), stmt)

    @staticmethod
    def at_random(rng, kinds):
        start = " + ".join([*rng.sample(TERMS, rng.randint(0, 2)), str(rng.randrange(24))])
        inner, guard = rng.choice(["1", "3", "n"]), rng.choice(["True", "True", "i < 2", "j > i"])
        return Write(rng.choice(kinds), start, inner, rng.randint(1, 4), rng.randint(1, 3), guard)

    def touched(self, i, n):
        size = 1 if self.buffer is BYTES else 4
        places = ({"i": i, "j": j, "n": n} for j in range(eval(self.inner, {"n": n})))
        starts = [eval(self.start, at) for at in places if eval(self.guard, at)]
        return {
            (at + k) * size + byte for at in starts for k in self.spread for byte in range(size)
        }


def in_a_loop(*writes):
    outer = loop(i, TRIPS, sequence(write.stmt for write in writes))
    return outer, accesses(outer, CONTEXT)


def really_meet(a, b, distances):
    return any(
        a.touched(first, size) & b.touched(second, size)
        for first, second, size in itertools.product(range(TRIPS), range(TRIPS), SIZES)
        if any(second - first in each for each in distances or [range(1)])
    )


def are_said_to_meet(a, b, distances):
    outer, pair = in_a_loop(a, b)
    return may_overlap(*pair) if distances is None else may_overlap(*pair, outer, distances)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(k, marks=pytest.mark.sweep) for k in range(1, 9))]
)
@pytest.mark.parametrize("kinds", [["element"], ["element", "box"], ["element", "view", "lanes"]])
def test_no_overlap_is_missed_and_most_gaps_are_found(kinds, seed):
    rng, apart, found = random.Random(seed), 0, 0
    for _ in range(150):
        a, b, distances = (
            Write.at_random(rng, kinds),
            Write.at_random(rng, kinds),
            rng.choice(DISTANCES),
        )
        really, said = really_meet(a, b, distances), are_said_to_meet(a, b, distances)
        assert said or not really, (str(a.stmt), str(b.stmt), distances)
        apart, found = apart + (not really), found + (not said)
    assert found > 0.6 * apart


@pytest.mark.parametrize(
    ("a", "b", "distances"),
    [
        (("element", "2 * j"), ("element", "2 * j + 1"), ANY_DISTANCE),
        (("element", "j", "n"), ("element", "n + j"), ANY_DISTANCE),
        (("box", "j", "n"), ("box", "n + j", "3", 4), None),
        (("lanes", "j", "n"), ("lanes", "n + j", "3", 4), None),
        (("lanes", "8 * i", "1", 4, 2), ("lanes", "8 * i + 1", "1", 4, 2), ANY_DISTANCE),
        (("box", "i % 2 * 8", "1", 8), ("box", "i % 2 * 8", "1", 8), [range(1, 2)]),
        (("element", "i * i"), ("element", "i * i"), OTHER_ITERATION),
        (("element", "i"), ("view", "4 * i + 3"), OTHER_ITERATION),
    ],
)
def test_each_method_serves_every_footprint(a, b, distances):
    assert not are_said_to_meet(Write(*a), Write(*b), distances)


@pytest.mark.parametrize("kinds", [["element", "box"], ["element", "view", "lanes"]])
def test_the_index_leaves_out_only_accesses_that_never_meet(kinds):
    rng = random.Random(0)
    writes = [Write.at_random(rng, kinds) for _ in range(24)]
    places = list(itertools.product(range(TRIPS), SIZES))
    touched = [set().union(*(write.touched(*at) for at in places)) for write in writes]
    nearby = [set(members(bits)) for bits in nearby_sets(in_a_loop(*writes)[1])]
    pairs = itertools.product(range(len(writes)), repeat=2)
    left_out = [(a, b) for a, b in pairs if b not in nearby[a]]
    assert left_out
    assert not any(touched[a] & touched[b] for a, b in left_out)


def test_a_meeting_late_in_an_inner_loop_of_run_time_length_is_found():
    j, zero = ir.Var("j", "int32"), tirx.const(0, "int32")
    early, late = (tirx.BufferStore(WORDS, zero, [at]) for at in (i + 1, j // 4096))
    outer = loop(i, TRIPS, sequence([early, loop(j, n, late)]))
    assert may_overlap(*accesses(outer, Context().unpromised()), outer)
