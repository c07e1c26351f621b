"""Lets a test case be a few lines of kernel text."""

import itertools
import linecache
import textwrap

import numpy as np

import ascend_lang as al
import ascend_lang.language as T

UNITS = ("scalar", "simd", "simt")
_numbers = itertools.count()


def cell(text, **names):
    """Run `text` as a notebook does, and give its globals."""
    file = f"<case {next(_numbers)}>"
    linecache.cache[file] = (len(text), None, text.splitlines(True), file)
    names |= {"T": T, "al": al, "np": np, "__name__": "case"}
    exec(compile(text, file, "exec"), names)
    return names


def func(parameters, body, blocks=1, **names):
    body = textwrap.indent(textwrap.dedent(body).strip("\n"), " " * 8)
    head = f"@T.prim_func\ndef main({parameters}):\n    with T.Kernel({blocks}) as core:\n"
    return cell(f"{head}{body}\n", **names)["main"]


def kernel(parameters, body, out=None, blocks=1, **names):
    return al.compile(func(parameters, body, blocks, **names), out_idx=out)


def on_tiles(x, out, statements, unit="simd", extra="", out_shape=None, **names):
    """A kernel that loads `x` and a cleared `y`, runs `statements` in one unit, and stores `y`."""
    shape = out_shape or x.shape
    region = {"scalar": "if True", "simd": "with T.SimdVF()", "simt": "with T.SimtVF(threads=128)"}
    inner = textwrap.indent(textwrap.dedent(statements).strip("\n"), "    ")
    return kernel(
        f"X: T.Tensor({x.shape}, '{x.dtype.name}'), Y: T.Tensor({shape}, '{out}'){extra}",
        f"x, y = T.alloc_shared({x.shape}, '{x.dtype.name}'), T.alloc_shared({shape}, '{out}')\n"
        f"T.copy(X, x)\nT.clear(y)\n{region[unit]}:\n{inner}\nT.copy(y, Y)",
        out=1,
        **names,
    )


def elementwise(unit, expression, x, out):
    """`expression` of `x[j]` and `j`, for each element."""
    loop = "range" if unit == "scalar" else "T.Parallel"
    return on_tiles(x, out, f"for j in {loop}({len(x)}):\n    y[j] = {expression}", unit)(x)


def same(actual, expected):
    np.testing.assert_array_equal(np.asarray(actual), np.broadcast_to(expected, np.shape(actual)))
