"""Many expressions of two operands, in one kernel on one unit."""

import textwrap

import numpy as np

import ascend_lang as al
from tests.kernels.cases import func

TILE = 64
_REGIONS = {"scalar": "if True", "simd": "with T.SimdVF()", "simt": f"with T.SimtVF({TILE})"}


def compiled(unit, types, dtype, rows, uniform=False, precision="default"):
    """A kernel of A, B and an output for each expression in `types`, which gives its type.

    If `uniform`, the operands are scalars that are read before the region.
    """
    shape, numbered = (rows, TILE), list(enumerate(types.items()))
    parameters = [f"{name}: T.Tensor({shape}, '{dtype}')" for name in "AB"]
    parameters += [f"Y{n}: T.Tensor({shape}, '{result}')" for n, (_, result) in numbered]
    stores = [f"y{n}[j] = {text}" for n, (text, _) in numbered]
    operands, loop = "a, b = x0[j], x1[j]", "range" if unit == "scalar" else "T.Parallel"
    if uniform:
        head = [f"for j in range({TILE}):", operands, f"{_REGIONS[unit]}:"]
        work = _nested(head[0], [head[1], _nested(head[2], stores)])
    else:
        work = _nested(
            f"{_REGIONS[unit]}:", [_nested(f"for j in {loop}({TILE}):", [operands, *stores])]
        )
    lines = [f"x{n} = T.alloc_shared({TILE}, '{dtype}')" for n in range(2)]
    lines += [f"y{n} = T.alloc_shared({TILE}, '{result}')" for n, (_, result) in numbered]
    lines += ["T.copy(A[core, :], x0)", "T.copy(B[core, :], x1)", work]
    lines += [f"T.copy(y{n}, Y{n}[core, :])" for n, _ in numbered]
    main = func(", ".join(parameters), "\n".join(lines), rows)
    return al.compile(main, out_idx=list(range(2, 2 + len(types))), precision=precision)


def _nested(head, lines):
    return head + "\n" + textwrap.indent("\n".join(lines), "    ")


def computed(unit, types, a, b, **options):
    """The kernel, and the value of each expression for each pair of elements."""
    rows = -(-a.size // TILE)
    kernel = compiled(unit, types, a.dtype.name, rows, **options)
    results = kernel(np.resize(a, (rows, TILE)), np.resize(b, (rows, TILE)))
    results = [results] if isinstance(results, np.ndarray) else results
    return kernel, {text: y.ravel()[: a.size] for text, y in zip(types, results, strict=True)}
