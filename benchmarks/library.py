"""Sets each library kernel beside an expert's, in vector instructions and estimated time.

    python -m benchmarks.library [WORD ...]

With words, only the kernels whose label holds one of them are run.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from ml_dtypes import bfloat16

import ascend_lang as al
from ascend_lang import library
from benchmarks.timings.case import with_l2_scaled

GM_BYTES_PER_US = 1.6e6  # the vendor's measured bandwidth
OTHER_PARTS = "Ascend950PR_9579", "Ascend950PR_9599"  # with 56 and 72 cores
INPUT_BYTES = 32 << 20  # enough that launching and the first and last tile matter little


def over_least(profile: al.emulator.Profile, size: float) -> float:
    """A launch's time, over what `size` bytes take at GM's bandwidth.

    The L2 is cut to a sixteenth, as if the tensors were that much larger. At the sizes that are
    quick to emulate it would keep all the results, and every kernel would beat that bound.
    """
    return with_l2_scaled(profile, 1 / 16).time_us * GM_BYTES_PER_US / size


class Case(NamedTuple):
    label: str
    build: Callable[[], al.Kernel]
    arguments: Callable[[], list[Any]]
    expert: float | None = None  # counted in published hand-written kernels, steady state only
    unit: Callable[[Any], float] = lambda first: first.size / 64  # what the count is per


def rows(*shape: int, dtype: Any = bfloat16, tokens: int | None = None) -> Any:
    """Random tokens of that shape: by default as many as make up `INPUT_BYTES`."""
    tokens = tokens or token_count(*shape, dtype=dtype)
    return np.random.default_rng(0).standard_normal((tokens, *shape), "float32").astype(dtype)


def token_count(*shape: int, dtype: Any = bfloat16) -> int:
    """A multiple of 512, so that each of 64 cores has equally many tiles."""
    return 512 * al.cdiv(INPUT_BYTES, 512 * int(np.prod(shape)) * np.dtype(dtype).itemsize)


def weights(cols: int) -> Any:
    return rows(cols, tokens=1)[0]


def rope_case(interleaved: bool, expert: float | None) -> Case:
    def arguments() -> list[Any]:
        angles = rows(64, dtype="float32", tokens=token_count(32, 128))
        return [rows(32, 128), np.cos(angles), np.sin(angles)]

    label = f"RoPE, {'interleaved' if interleaved else 'half-split'}, 32 x 128"
    return Case(label, lambda: library.rope(32, 128, interleaved=interleaved), arguments, expert)


CASES = [
    Case(
        "softmax, float32, 4096",
        lambda: library.softmax(4096),
        lambda: [rows(4096, dtype="f4")],
        10,
    ),
    Case(
        "softmax, float32, 129280",
        lambda: library.softmax(129280),
        lambda: [rows(129280, dtype="f4", tokens=64)],
    ),
    Case(
        "masked softmax, float32, 4096",
        lambda: library.masked_softmax(4096),
        lambda: [rows(4096, dtype="f4"), rows(4096, dtype="f4") > -1],
    ),
    Case(
        "cross-entropy, 151936",
        lambda: library.cross_entropy(151936),
        lambda: [rows(151936, tokens=128), np.arange(128, dtype="int32")],
        4.5,
    ),
    Case(
        "RMSNorm, 7168",
        lambda: library.rms_norm(7168),
        lambda: [rows(7168), weights(7168), 1e-6],
        9.75,
    ),
    Case(
        "residual and RMSNorm, 7168",
        lambda: library.residual_rms_norm(7168),
        lambda: [rows(7168), rows(7168), weights(7168), 1e-6],
        12,
    ),
    Case(
        "RMSNorm backward, 7168",
        lambda: library.rms_norm_backward(7168),
        lambda: [rows(7168), rows(7168), weights(7168), 1e-6],
    ),
    Case(
        "LayerNorm, 4096",
        lambda: library.layer_norm(4096),
        lambda: [rows(4096), weights(4096), weights(4096), 1e-6],
    ),
    Case("fp8 per token, 7168", lambda: library.quantize_per_token(7168), lambda: [rows(7168)]),
    Case(
        "fp8 in groups of 32",
        lambda: library.quantize_per_group(7168, 32),
        lambda: [rows(7168)],
        15,
    ),
    Case(
        "fp8 in groups of 128, float32",
        lambda: library.quantize_per_group(7168, 128, "float32"),
        lambda: [rows(7168, dtype="f4")],
        8,
    ),
    Case("MXFP8, 7168", lambda: library.quantize_mxfp8(7168), lambda: [rows(7168)]),
    Case("MXFP4, 7168", lambda: library.quantize_mxfp4(7168), lambda: [rows(7168)]),
    Case("dropout, 7168", lambda: library.dropout(7168), lambda: [rows(7168), 0.1, 7]),
    Case("AdamW, float32", library.adamw, lambda: [*np.ones((4, INPUT_BYTES // 16), "f4"), 1]),
    Case(
        "SwiGLU, 2048",
        lambda: library.swiglu(2048),
        lambda: [rows(4096)],
        10,
        lambda x: x.size / 128,
    ),
    Case(
        "SwiGLU backward, 2048",
        lambda: library.swiglu_backward(2048),
        lambda: [rows(2048, tokens=token_count(4096)), rows(4096)],
    ),
    Case("GELU by erf, 14336", lambda: library.gelu(14336), lambda: [rows(14336)]),
    Case(
        "GELU by tanh, 14336",
        lambda: library.gelu(14336, approximate="tanh"),
        lambda: [rows(14336)],
    ),
    rope_case(interleaved=True, expert=5.5),
    rope_case(interleaved=False, expert=None),
    Case(
        "top 8 of 256, per chosen expert",
        lambda: library.top_k(256, 8),
        lambda: [rows(256, dtype="f4")],
        27,
        lambda scores: len(scores) * 8,
    ),
]


def report(case: Case) -> str:
    kernel, arguments = case.build(), case.arguments()
    results = kernel(*arguments)
    if results is None:  # AdamW, which writes all its tensors but the gradient in place
        results = arguments[0], *arguments[2:4]
    arrays = [*arguments, *(results if isinstance(results, tuple) else [results])]
    size = sum(getattr(array, "nbytes", 0) for array in arrays)
    profile = kernel.profile(*arguments)
    count = profile.instructions.total() / case.unit(arguments[0])
    versus = f"{case.expert} | {count / case.expert:.2f}" if case.expert else " | "
    others = [kernel.with_target(part).profile(*arguments).time_us for part in OTHER_PARTS]
    ratios = [over_least(profile, size), *(time_us / profile.time_us for time_us in others)]
    return f"| {case.label} | {count:.2f} | {versus} | {' | '.join(f'{r:.2f}' for r in ratios)} |"


def main(words: list[str]) -> None:
    times = "Time / bandwidth bound | 56 cores / 64 | 72 cores / 64"
    print(f"| Kernel | Instructions per 64 elements | Expert | Ratio | {times} |")
    print("|---|---|---|---|---|---|---|")
    for case in CASES:
        if not words or any(word in case.label for word in words):
            print(report(case), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
