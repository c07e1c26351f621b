"""Text that a release emitted still loads and runs. The files in `released/` never change."""

from pathlib import Path

import numpy as np

from ascend_lang import emulator, testing

RELEASED = Path(__file__).parent / "released"


def launch(name, *args, blocks):
    program = emulator.load(RELEASED / name)
    program.launch(*program.kernels, *args, blocks=blocks, outputs=[1])


def test_a_pipelined_softmax():
    x = testing.random((131, 1000))
    y, powers = np.zeros_like(x), np.exp(x.astype("float64"))
    launch("softmax.asc", x, y, len(x), blocks=64)
    testing.assert_close(y, powers / powers.sum(axis=1, keepdims=True))


def test_a_reduction_on_threads():
    x, y = testing.random((8, 128)), np.zeros(8, "float32")
    launch("row_max_simt.asc", x, y, blocks=1)
    testing.assert_close(y, x.max(axis=1), ulps=0)
