"""Formulas as host C++ give what Python's give."""

import random
import subprocess

import numpy as np
import pytest

from ascend_lang.cli.host_code import formula_type, host_expression
from ascend_lang.cli.rendering import render
from ascend_lang.hardware.dtypes import BF16, BOOL, E4M3, E5M2, F16, F32, S8, S32, S64, U32, U64
from ascend_lang.runtime.formulas import OPERATIONS, Formula
from ascend_lang.runtime.parameters import checked_scalar

SHARED = ["add", "sub", "mul", "neg", "abs", "min", "max", "select", "cast"]
ON_INTEGERS = [*SHARED, "floor_div", "floor_mod", "shift_left", "shift_right"]
ON_INTEGERS += ["bit_and", "bit_or", "bit_xor", "bit_not"]
ON_FLOATS = [*SHARED, "div", "floor", "ceil", "round", "trunc", "sqrt", "log2"]
TESTS = ["eq", "ne", "lt", "le", "gt", "ge"]
LOGIC = ["and", "or", "not"]
UNARY = {"neg", "abs", "bit_not", "not", "floor", "ceil", "round", "trunc", "sqrt", "log2"}
NUMBERS = [S8, S32, S64, U32, U64, F32, F16]


def run(tmp_path, body, given=b""):
    text = f"{render('formulas.h')}#include <cstdio>\nint main() {{ {body} }}"
    command = ["g++", "-std=c++17", "-fsanitize=undefined", "-fno-sanitize-recover", "-xc++", "-"]
    subprocess.run([*command, "-o", tmp_path / "run"], input=text, text=True, check=True)
    return subprocess.check_output([tmp_path / "run"], input=given).decode().split()


def formula(rng, element, depth):
    if not depth:
        if element.is_float:
            value = rng.choice([0.0, 0.5, 2.5, -3.5, 3.0, 7.25, -64.0, 1000.0])
        else:
            edges = [-7, -1, 0, 1, 2, 3, 31, 70, *element.limits]
            value = rng.choice([n for n in edges if element.lowest <= n <= element.highest])
        return Formula("constant", element.name, value=value)
    op = rng.choice(
        TESTS + LOGIC if element is BOOL else ON_FLOATS if element.is_float else ON_INTEGERS
    )
    inner = rng.choice(NUMBERS) if op in (*TESTS, "cast") else element
    kinds = [inner] * (1 if op in UNARY or op == "cast" else 2) + [BOOL] * (op == "select")
    operands = tuple(formula(rng, kind, rng.randrange(depth)) for kind in kinds)
    return Formula(op, element.name, operands)


def test_random_formulas(tmp_path):
    assert {*ON_INTEGERS, *ON_FLOATS, *TESTS, *LOGIC} == OPERATIONS
    rng = random.Random(0)
    formulas = [formula(rng, rng.choice([*NUMBERS, BOOL]), 3) for _ in range(900)]
    show = 'auto show = [](Formula::Number n) { printf(n.is_valid ? "%.24Lg " : "no ", n.value); };'
    calls = "".join(f"show({host_expression(each, str)});\n" for each in formulas)
    printed = run(tmp_path, show + calls)
    assert 100 < printed.count("no") < 400
    for each, text in zip(formulas, printed, strict=True):
        try:
            wanted = each.evaluate({})
        except ValueError:
            assert text == "no", each
        else:
            got = float(text) if each.element.is_float else int(text)
            assert got == wanted or (got != got and wanted != wanted), str(each)


@pytest.mark.parametrize("element", [F16, BF16, E4M3, E5M2], ids=str)
def test_narrow_floats_are_rounded_once(tmp_path, rng, element):
    unsigned = element.unsigned.numpy
    ends = np.array([0, 1, element.highest], element.numpy).view(unsigned)
    codes = np.r_[ends, 1, ends[-1] - 1, rng.integers(ends[-1], size=200)].astype(unsigned)
    low, high = (each.view(element.numpy).astype("float64") for each in (codes[3:], codes[3:] + 1))
    ties = np.r_[(low + high) / 2, high[1] + (high[1] - low[1]) / 2, low[0] / 2]
    given = np.r_[0, 1e300, 1e-300, np.inf, low, ties, np.nextafter(ties, 0), ties * (1 + 2**-50)]
    given = np.r_[given, -given, np.nan]
    body = (
        f'for (double x; fread(&x, 8, 1, stdin);) printf("%u ", {formula_type(element)}::bits(x));'
    )
    got = np.array(list(map(int, run(tmp_path, body, given.tobytes()))), unsigned)
    wanted = np.array([checked_scalar("x", element, x) for x in given]).astype(element.numpy)
    np.testing.assert_array_equal(got[:-1], wanted.view(unsigned)[:-1])
    assert np.isnan(got.view(element.numpy)[-1])
