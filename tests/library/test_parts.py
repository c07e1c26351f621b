"""Each ready kernel fills every part, and gives the same bits on all of them."""

from copy import deepcopy

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang import library

PARTS = "Ascend950PR_9589", "Ascend950PR_9579", "Ascend950PR_9599"
EPS, COLS = 1e-6, 6400  # a tile is one row of these, or two
TOKENS = 151  # more tiles than any part has cores, and a last one that is clipped


def floats(*shape, seed=0):
    return al.testing.random(shape, seed=seed)


X, OTHER, W = floats(TOKENS, COLS), floats(TOKENS, COLS, seed=1), floats(COLS)
HEADS, SHORT = X.reshape(TOKENS, 50, 128), floats(TOKENS, 2, 8)
ORDER = np.arange(TOKENS, dtype="int32") * 7 % TOKENS
CASES = {
    "softmax": ([COLS], [X]),
    "softmax in pieces": ([16000], [floats(75, 16000)]),
    "masked_softmax": ([COLS], [X, OTHER > 0]),
    "cross_entropy": ([COLS], [X, np.arange(TOKENS, dtype="int32")]),
    "rms_norm": ([COLS], [X, W, EPS]),
    "residual_rms_norm": ([COLS], [X, OTHER, W, EPS]),
    "rms_norm_backward": ([COLS], [OTHER, X, W, EPS]),
    "layer_norm": ([COLS], [X, W, W, EPS]),
    "quantize_per_token": ([COLS], [X]),
    "quantize_per_group": ([COLS], [X]),
    "quantize_mxfp8": ([COLS], [X]),
    "quantize_mxfp4": ([COLS], [X]),
    "dropout": ([COLS], [X, 0.3, 5]),
    "adamw": ([], [X.ravel(), OTHER.ravel(), OTHER.ravel() / 2, abs(X.ravel()), np.int64(3)]),
    "swiglu": ([COLS // 2], [X]),
    "swiglu_backward": ([COLS // 2], [OTHER[:, ::2], X]),
    "gelu": ([COLS], [X]),
    "rope": ([50, 128], [X.reshape(TOKENS, 50, 128), floats(TOKENS, 64), floats(TOKENS, 64)]),
    "top_k": ([COLS, 2], [X]),
    "moe_gate": ([COLS, 4, 8, 2], [X, W]),
    "sample": ([50], [X[:, :50], abs(X[:, 0]), ORDER, np.full(TOKENS, 0.9, "f4"), 5]),
    "write_cache": ([50, 128, 1], [HEADS, HEADS, *np.zeros((2, TOKENS, 1, 50, 128), "f4"), ORDER]),
    "paged_decode": ([2, 2, 8, 1], [SHORT, *[SHORT[:, None]] * 2, ORDER[:, None], ORDER % 2]),
    "merge_states": ([50, 128], [HEADS, X[:, :50], HEADS[::-1], OTHER[:, :50]]),
    "permute": ([COLS, 9, 1], [X, ORDER[:, None] % 9]),
    "unpermute": ([COLS, 1], [X, ORDER[:, None], OTHER[:, :1]]),
    "matmul": ([300, 128], [floats(2100, 128), floats(300, 128)]),
    "attention": ([2, 2, 8], [SHORT] * 3),
    "attention_state": ([2, 2, 8], [SHORT] * 3),
}
ON_THE_CUBE = "matmul", "attention", "attention_state"
QUICK = "softmax", "rms_norm_backward", "swiglu"


def test_every_kernel_has_a_case():
    assert {name.split()[0] for name in CASES} == set(library.__all__)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.sweep] * (name not in QUICK)) for name in CASES]
)
def test_results_do_not_depend_on_the_part(name, monkeypatch):
    launch, blocks = al.emulator.Program.launch, []

    def counted(*args, **options):
        blocks.append(options["blocks"])
        launch(*args, **options)

    monkeypatch.setattr(al.emulator.Program, "launch", counted)
    sizes, arguments = CASES[name]
    kernel = getattr(library, name.split()[0])(*sizes, dtype="float32")

    def run(part):
        given = deepcopy(arguments)
        result = kernel.with_target(part)(*given)
        return tuple(given) if result is None else result

    results = list(map(run, PARTS))
    assert blocks == ([32, 28, 36] if name in ON_THE_CUBE else [64, 56, 72])
    for usual, *others in zip(*(r if isinstance(r, tuple) else [r] for r in results), strict=True):
        for other in others:
            if name == "rms_norm_backward" and usual.shape == W.shape:  # summed in no fixed order
                al.testing.assert_close(other, usual, atol=1e-4)
            else:
                assert other.tobytes() == usual.tobytes()
