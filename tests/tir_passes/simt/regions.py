"""Kernels of one SIMT region, for the tests of this folder."""

import re
import textwrap
from dataclasses import replace

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang import emulator
from tests.kernels.programs import Program, assert_same


def simt(threads):
    return f"T.SimtVF(threads={threads})"


def threaded(body, **tiles):
    """A program whose body knows the thread's index as `t`."""
    return Program("t = T.get_thread_binding()\n" + textwrap.dedent(body).strip("\n"), tiles)


def scheduled(program, threads, schedules):
    """The tiles after a run under each warp schedule."""
    kernel = program.compile(simt(threads))
    loaded = emulator.load(kernel.source)
    for schedule in schedules:
        tiles = {name: array.copy() for name, array in program.tiles.items()}
        loaded.launch(kernel.name, *tiles.values(), schedule=schedule)
        yield tiles


def barriers(program, threads):
    arrays = [array.copy() for array in program.tiles.values()]
    return program.compile(simt(threads)).profile(*arrays).barriers


def refusal(program, threads=128):
    with pytest.raises(al.KernelError) as caught:
        program.compile(simt(threads))
    return caught.value


def check_on_fragments(program, threads, names=None):
    """The program must mean the same when these tiles are fragments."""
    arrays = program.tiles | program.temporaries
    names = [n for n in arrays if re.search(rf"\b{n}\b", program.body)] if names is None else names
    body, before, after = program.body, [], []
    for name in names:
        array = arrays[name]
        body = re.sub(rf"(?<![.\w'\"]){name}\b", f"{name}_part", body)
        before.append(f"{name}_part = T.alloc_fragment({array.shape}, '{array.dtype}')")
        if name in program.tiles:
            before.append(f"T.copy({name}, {name}_part)")
            after.append(f"T.copy({name}_part, {name})")
    moved = replace(program, body="\n".join([*before, body, *after]))
    expected = program.plain()
    for name, actual in moved.emulated(simt(threads)).items():
        tolerance = 4e-6 if name in program.inexact else 0
        assert_same(actual, expected[name], moved.text(simt(threads)), tolerance)
    return moved


def zeros(shape, dtype="float32"):
    return np.zeros(shape, dtype)
