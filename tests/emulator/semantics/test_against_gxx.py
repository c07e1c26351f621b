"""Which operands are undefined, and the other results, as g++'s sanitizer finds them."""

import itertools
import shutil
import subprocess

import numpy as np
import pytest

from ascend_lang.emulator import Fault
from ascend_lang.emulator.ir.ctype import F64
from ascend_lang.emulator.semantics import conversions, operators
from ascend_lang.hardware.dtypes import F32, S8, S16, S32, S64, U8, U16, U32, U64

PROMOTED = (S32, U32, S64, U64)
INTEGERS = (S8, U8, S16, U16, *PROMOTED)
FLOATS = (F32, F64.element)

# The sanitizer traps, and the handler jumps back, so that one run covers every case.
HEAD = """
#include <csetjmp>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstring>
static sigjmp_buf back;
template <typename T> T from(uint64_t bits) { T x; memcpy(&x, &bits, sizeof x); return x; }
template <typename T> uint64_t to(T x) { uint64_t b = 0; memcpy(&b, &x, sizeof x); return b; }
int main() {
    for (int number : {SIGILL, SIGTRAP}) signal(number, [](int) { siglongjmp(back, 1); });
    unsigned long row, x, y;
    while (scanf("%lu %lu %lu", &row, &x, &y) == 3) {
        if (sigsetjmp(back, 1)) { puts("undefined"); continue; }
        switch (row) {
"""


def edges(element):
    if element.is_float:
        powers = np.array([2.0**n for n in (0, 7, 8, 15, 16, 31, 32, 63, 64)], element.numpy)
        near = [
            powers,
            powers - 0.5,
            powers + 1,
            np.nextafter(powers, 0),
            np.nextafter(powers, 1e30),
        ]
        sizes = np.concatenate([*near, np.array([0, np.inf, np.nan], element.numpy)])
        return np.concatenate([sizes, -sizes])
    root = int(element.highest**0.5)
    sizes = [
        0,
        1,
        2,
        3,
        7,
        30,
        31,
        32,
        33,
        62,
        63,
        64,
        root,
        root + 1,
        2**24 + 1,
        2**62 + 2**38 + 1,
    ]
    sizes += [2 ** (element.bits - n) + step for n in (0, 1, 2) for step in (-1, 0)]
    values = {sign * size for size in sizes for sign in (1, -1)}
    return np.array([x for x in values if element.lowest <= x <= element.highest], element.numpy)


def rows():
    """Each is C++ text in `a` and `b`, the operation, and the types of its operands."""
    for element in PROMOTED:
        for symbol in "-~":
            yield f"{symbol}a", operators.unary(symbol, element), [element]
        for symbol in ("+", "-", "*", "/", "%", "&", "<"):
            yield f"a {symbol} b", operators.binary(symbol, element), [element, element]
        for symbol, count in itertools.product(("<<", ">>"), (S32, U64)):
            yield f"a {symbol} b", operators.binary(symbol, element), [element, count]
    for element in (S32, S64):
        yield "a < 0 ? -a : a", operators.unary("abs", element), [element]
    for source, target in itertools.product(INTEGERS + FLOATS, repeat=2):
        yield f"({target.c_name})a", conversions.conversion(source, target), [source]


def columns(elements):
    return [grid.ravel() for grid in np.meshgrid(*map(edges, elements))]


def bits(values):
    return values.view(f"u{values.itemsize}").tolist()


def by_gxx(table, folder):
    cases, lines = [], []
    for row, (text, _, elements) in enumerate(table):
        pairs = zip("ab", "xy", elements, strict=False)
        loads = "".join(f"auto {name} = from<{e.c_name}>({raw}); " for name, raw, e in pairs)
        cases.append(f'case {row}: {{ {loads}auto r = {text}; printf("%lu\\n", to(r)); break; }}')
        operands = [bits(column) for column in columns(elements)]
        lines += [f"{row} {x} {y}" for x, y in zip(operands[0], operands[-1], strict=True)]
    source = "#include <initializer_list>" + HEAD + "\n".join(cases) + "}}}"
    flags = ["-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error"]
    command = ["g++", "-std=c++17", *flags, "-x", "c++", "-", "-o", folder / "edges"]
    subprocess.run(command, input=source, text=True, check=True)
    return subprocess.check_output(folder / "edges", input="\n".join(lines), text=True).split()


def as_numbers(operation, operands):
    numbers = [list(x) if x.dtype.kind == "f" else x.tolist() for x in operands]
    for case in zip(*numbers, strict=True):
        try:
            yield str(bits(np.array(operation(*case), operation.result.numpy)))
        except Fault:
            yield "undefined"


def as_arrays(operation, operands):
    results = operation.compute(*operands)
    assert results.dtype == operation.result.numpy
    undefined = np.broadcast_to(operation.is_undefined(*operands), results.shape)
    return np.where(undefined, "undefined", list(map(str, bits(results)))).tolist()


@pytest.mark.skipif(shutil.which("g++") is None, reason="needs g++")
def test_numbers_and_arrays_agree_with_the_sanitizer(tmp_path):
    table = list(rows())
    printed = iter(by_gxx(table, tmp_path))
    for text, operation, elements in table:
        operands = columns(elements)
        expected = list(itertools.islice(printed, len(operands[0])))
        with np.errstate(all="ignore"):
            assert list(as_numbers(operation, operands)) == expected, (text, elements)
            assert as_arrays(operation, operands) == expected, (text, elements)
