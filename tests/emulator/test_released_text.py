"""Text that a release emitted still loads and runs. The files in `released/` never change."""

from pathlib import Path

import numpy as np
import pytest

from ascend_lang import emulator, testing
from ascend_lang.cli.main import main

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


def test_text_without_barriers_on_gm_is_reported_and_runs_past_that():
    program = emulator.load(RELEASED / "histogram.asc")
    indices, (counts, y) = np.int32([0, 1, 1, 1, 0, 7, 1, 1]), np.zeros((2, 8), "int32")
    with pytest.raises(emulator.Fault, match="DataSyncBarrier"):
        program.launch("histogram", indices, counts, y)
    program.launch("histogram", indices, counts, y, ignore=["missing-barrier"])
    assert y.tolist() == [4, 10, 0, 0, 0, 0, 0, 2]


@pytest.mark.filterwarnings("error")
def test_text_that_breaks_later_device_rules_runs_if_they_are_ignored(capsys):
    path, codes = RELEASED / "causal.asc", ["scalar-in-vector-loop", "varying-bound"]
    program, x, y = emulator.load(path), np.ones((8, 64), "int32"), np.zeros((8, 64), "int32")
    with pytest.raises(emulator.DeviceRuleError) as caught:
        program.launch("causal", x, y)
    assert caught.value.python_line == "causal.py:13 | y[i, j] = T.min(i, 3)"
    program.launch("causal", x, y, ignore=codes)
    assert (y.T == [0, 2, 4, 6, 7, 8, 9, 10]).all()

    command = ["run", str(path), "X=8x64", "Y=8x64"]
    assert main(command) == 1
    assert "error[scalar-in-vector-loop]" in capsys.readouterr().err
    assert main([*command, *(f"--ignore={code}" for code in codes)]) == 0
