"""The race logs, against a plain list of every access."""

import numpy as np
import pytest

from ascend_lang.emulator.checks import byte_sets
from ascend_lang.emulator.checks.gm_races import GmRaces, Kind, Region
from ascend_lang.emulator.checks.local_races import Footprint, LocalRaces
from ascend_lang.emulator.checks.pipes import PipeOrder
from ascend_lang.emulator.checks.stamps import stamps_of
from ascend_lang.emulator.machine import Buffer
from ascend_lang.emulator.source import Location
from ascend_lang.hardware.target import Memory, Pipe, Target

HERE = Location("test", 1, 1)
BUFFER = Buffer("b", 0, 1 << 18, 1, Memory.UB)
PIPES = Target().pipes


def random_rows(rng, size):
    unit = int(rng.choice([1, 4, 16]))
    rows, row_bytes = int(rng.integers(1, 4)), unit * int(rng.integers(1, 3))
    pitch = row_bytes + unit * int(rng.integers(3))
    start = unit * int(rng.integers((size - rows * pitch) // unit))
    touched = {start + row * pitch + byte for row in range(rows) for byte in range(row_bytes)}
    return (start, rows, row_bytes, pitch), touched


@pytest.mark.parametrize("every_core", [False, True])
def test_gm_conflicts_are_exact_to_the_byte(rng, every_core):
    conflicts = 0
    for _ in range(150):
        log, cores, history = GmRaces(600, every_core), [PipeOrder(PIPES) for _ in range(4)], []
        for _ in range(25):
            core, kind = int(rng.integers(4)), rng.choice(list(Kind)[:3], p=[0.7, 0.15, 0.15])
            (start, *shape), touched = random_rows(rng, 600)
            task = cores[core].issue(Pipe.V, HERE)
            found = log.record(
                kind, Region(np.array([start]), *shape), stamps_of(np.array([core]), task, 0), task
            )
            clashing = [
                touched & bytes_
                for other, other_kind, bytes_ in history
                if other != core and (kind is not other_kind or kind is Kind.WRITE)
            ]
            assert (found and found.address) == min(set().union(*clashing), default=None)
            if found:
                conflicts += 1
                break
            history.append((core, kind, touched))
    assert conflicts > 100


def test_ub_races_are_exact_to_the_byte(rng):
    races = 0
    for _ in range(150):
        log, pipes, history = LocalRaces(PIPES), PipeOrder(PIPES), []
        for _ in range(25):
            if rng.random() < 0.5:
                source, target = (PIPES[n] for n in rng.choice([1, 2, 3], 2, replace=False))
                assert pipes.set_flag(source, target, 0, HERE) is None
                assert pipes.wait_flag(source, target, 0) is None
            task, write = pipes.issue(PIPES[rng.integers(1, 4)], HERE), rng.random() < 0.4
            rows, touched = random_rows(rng, 600)
            found = log.record(task, [Footprint(BUFFER, byte_sets.strided(*rows), write)])
            assert bool(found) == any(
                (write or wrote)
                and touched & bytes_
                and earlier.tick > task.after.tick_of(earlier.pipe)
                for earlier, wrote, bytes_ in history
            )
            races += bool(found)
            history.append((task, write, touched))
    assert races > 100


def test_the_ub_log_stays_small_and_forgets_nothing():
    log, pipes = LocalRaces(PIPES), PipeOrder(PIPES)
    log.record(pipes.issue(Pipe.V, HERE), [Footprint(BUFFER, byte_sets.span(9000, 9001), True)])
    for tile in range(5000):
        written = byte_sets.span(0, 32 + tile % 999)
        assert not log.record(pipes.issue(Pipe.V, HERE), [Footprint(BUFFER, written, True)])
    assert len(log) < 300
    race = log.record(
        pipes.issue(Pipe.MTE3, HERE), [Footprint(BUFFER, byte_sets.span(8000, 9100), False)]
    )
    assert race.element == 9000


def test_a_million_reads_of_the_same_tiles_do_not_grow_the_gm_log():
    log, pipes, cores = (
        GmRaces(1000 * 256, every_core=False),
        PipeOrder(PIPES),
        np.arange(1000) % 64,
    )
    sizes = []
    for _ in range(4000):
        task = pipes.issue(Pipe.MTE2, HERE)
        log.record(
            Kind.READ, Region(np.arange(1000) * 256, 1, 256, 0), stamps_of(cores, task, 0), task
        )
        sizes.append(log.entries)
    assert max(sizes[2000:]) <= max(sizes[:2000])


def test_a_set_of_bytes_splits_into_its_pages(rng):
    for spread in (1, 200, 600, 100_000):
        addresses = 1000 + rng.integers(0, spread, 64)
        pieces = byte_sets.scattered(addresses, 2).by_page()
        found = {page * 256 + at for page, bits in pieces for at in range(256) if bits >> at & 1}
        assert found == {*addresses, *(addresses + 1)}
        assert all(0 < bits < 1 << 256 for _, bits in pieces)
