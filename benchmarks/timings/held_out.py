"""A story of cann-samples that stayed closed until the model's parameters were fixed."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ascend_lang.emulator.timing.profile import Profile
from benchmarks.timings.case import FINDINGS, Case
from benchmarks.timings.stories import STORIES, load

_BINS, _ELEMENTS = 100, 1_000_000


def _histogram(story: Path, number: int, blocks: int, threads: int | None, count: int) -> Profile:
    program, name = load(story, f"{number}_")
    x = np.random.default_rng(0).uniform(-10, 10, count).astype(np.float32)
    limits = np.array([[-10], [10]], np.float32)
    arguments = x, *limits, np.zeros(_BINS, np.int32), count, _BINS
    return program.profile(name, *arguments, blocks=blocks, threads=threads, ignore=FINDINGS)


def cases(checkout: Path) -> Iterator[Case]:
    story = checkout / STORIES / "simt_histogram_story"
    by_blocks = {2: 481.9, 4: 245.9, 8: 128.1, 16: 69.9, 32: 40.5, 64: 46.1}
    for number, blocks, threads, time_us in [
        (0, 4, None, 11840),
        (1, 4, 1024, 255.8),
        (2, 4, 1024, 258.7),
        *((3, blocks, 512, time_us) for blocks, time_us in by_blocks.items()),
    ]:
        run = functools.partial(_histogram, story, number, blocks, threads)
        sizes = 4096 * blocks, 8192 * blocks
        yield Case("histogram", f"{number} on {blocks}", None, time_us, run, _ELEMENTS, sizes)
