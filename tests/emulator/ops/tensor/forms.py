"""Runs one call in each way of addressing it, and works out which elements it should write."""

import numpy as np

from tests.emulator.ops.harness import scalar

SIZE = 1024  # elements of each input
WORDS = (0x9000_0000_00F0_0F05, 0x8000_0000_0000_0103)
BITS = f"uint64_t bits[2] = {{{WORDS[0]}u, {WORDS[1]}u}};"
# The block stride and the repeat stride of the destination and of each source.
STRIDES = ((2, 17), (1, 9), (0, 1))


def numbers(dtype, low=1, high=20, seed=0, size=SIZE):
    return np.random.default_rng(seed).integers(low, high, size).astype(dtype)


def active_lanes(lanes):
    return np.array([lane for lane in range(lanes) if WORDS[lane // 64] >> lane % 64 & 1])


def positions(dtype, lanes, repeats, block_stride, repeat_stride):
    """Where these lanes of each repeat lie, as [repeat, lane]."""
    each = 32 // np.dtype(dtype).itemsize
    blocks = np.arange(repeats)[:, None] * repeat_stride + lanes // each * block_stride
    return blocks * each + lanes % each


def strides(operands):
    return "{" + ", ".join(str(x[n]) for n in (0, 1) for x in STRIDES[:operands]) + "}"


def in_forms(call, function, dtype, *sources, masked=True, before=""):
    """`call` has `OUT` for the destination and `#` for the count, or the mask and the strides.

    `function` takes the sources' elements. The destination holds 7s beforehand.
    """
    lanes = 256 // max(np.dtype(x).itemsize for x in (dtype, *(x.dtype for x in sources)))
    count, repeat = lanes + 6, strides(1 + len(sources))
    forms = {str(count): [np.arange(count)] * 3}
    if masked:
        dtypes = (dtype, *(x.dtype for x in sources))
        for mask, active in (("37", np.arange(37)), ("bits", active_lanes(lanes))):
            places = [positions(x, active, 3, *y) for x, y in zip(dtypes, STRIDES, strict=False)]
            forms[f"{mask}, 3, {repeat}"] = places
    size = 2 * SIZE
    expected, lines = np.full((len(forms), size), 7, dtype), [BITS, before]
    for row, (form, (target, *reads)) in enumerate(forms.items()):
        lines.append(call.replace("OUT", f"tout[{row * size}]").replace("#", form) + ";")
        expected[row, target] = function(*(x[at] for x, at in zip(sources, reads, strict=False)))
    case = scalar(" ".join(lines), expected.ravel(), **dict(zip("ab", sources, strict=False)))
    case.label = f"{call} {np.dtype(dtype)}"
    return case


def leading(values, dtype=None, size=SIZE):
    """A result that begins with these values."""
    values = np.asarray(values, dtype).ravel()
    return np.r_[values, np.full(size - len(values), 7, values.dtype)]


def label(case):
    return getattr(case, "label", None) or repr(case)
