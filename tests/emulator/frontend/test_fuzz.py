"""Damaged programs load, or raise SourceError, and nothing else."""

import contextlib
import random
import re

import pytest

from ascend_lang import emulator
from tests.emulator.frontend.harness import kernel
from tests.emulator.frontend.preprocess.test_files import HOST
from tests.emulator.frontend.test_language import PROGRAMS
from tests.emulator.frontend.test_refusals import INVALID, NOT_EMULATED
from tests.emulator.frontend.vendor.test_classes import QUEUED

SEEDS = [
    *(kernel(program.body, program.declarations) for program in PROGRAMS.values()),
    *(kernel(body, rest).replace("@", "") for body, rest, _ in (INVALID + NOT_EMULATED)[::6]),
    kernel("put(SHARED);", HOST),
    QUEUED.replace("BUFFERS", "2"),
]
PIECE = re.compile(r"\s*(?:\w+|::|->|\+\+|&&|\S)")
VOCABULARY = sorted({piece for seed in SEEDS for piece in PIECE.findall(seed)})
VOCABULARY += [" {}", " ()", " <>", " []", " void", " nullptr", " 1e99", " -1", "\0", "\\", '""']


def damaged(rng):
    pieces = PIECE.findall(rng.choice(SEEDS))
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        # Mostly leave the brackets alone, or the text never gets as far as the checker.
        spots = [i for i, p in enumerate(pieces) if p[-1] not in "()[]{}" or rng.random() < 0.02]
        at, other = rng.choice(spots), rng.choice(spots)
        word = rng.choice((pieces[other], rng.choice(VOCABULARY)))
        pieces[at : at + 1] = rng.choice(([], [word], [word], [word, pieces[at]]))
    return "".join(pieces)


def fuzz(seed, count):
    rng = random.Random(seed)
    loaded = 0
    for _ in range(count):
        with contextlib.suppress(emulator.SourceError):
            emulator.load(damaged(rng))
            loaded += 1
    assert 0.02 * count < loaded < 0.5 * count  # the damage is neither always fatal nor harmless


def test_damaged_programs_raise_only_source_errors():
    fuzz(seed=0, count=200)


@pytest.mark.sweep
def test_many_damaged_programs_raise_only_source_errors():
    fuzz(seed=1, count=20_000)


def test_random_bytes_raise_only_source_errors(tmp_path):
    rng = random.Random(0)
    for _ in range(50):
        (tmp_path / "noise.asc").write_bytes(rng.randbytes(300))
        with pytest.raises(emulator.SourceError):
            emulator.load(tmp_path / "noise.asc")
