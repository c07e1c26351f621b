"""Python's operators, scopes and statements mean what they do in Python, or are refused."""

import numpy as np
import pytest

import ascend_lang as al
from tests.kernels.cases import UNITS, cell, elementwise, func, kernel, on_tiles, same

INTEGERS = np.int32([0, 3, -5, 1, 7, 0, 2, 12])
SCALARS = "X: T.Tensor((8,), 'int32'), Y: T.Tensor((8,), 'int32')"


def in_python(expression, x):
    return [eval(expression, {"x": x.tolist(), "j": j, "np": np}) for j in range(len(x))]


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(
    "expression",
    [
        "60 // (x[j] or 1) + (x[j] and 5) + (j and x[j] or -9) + (0 or x[j]) + (3 and x[j])",
        "(x[j] > 2 and x[j]) + (x[j] or j > 2) + ([] or x[j] or None or 4) + (x[j] or 0.5)",
        "(x[j] and 60 // x[j]) + (j < 7 and x[j + 1] ** 2) + (x[j - 1] ** 2 if j else 1)",
        "(x[j] in {3: 0, 7: 0}) + 2 * (x[j] in range(12, -9, -5)) + 4 * (3 in (x[j], j))",
        "(x[j] not in np.array([1, 2])) + 2 * (0 <= j < 7 > x[j + 1]) + 4 * (0 > 1 > 1 // 0)",
        "sum(divmod(x[j], 4)) + (x[j] is None) + [j for j in [j + 1]][0] + (lambda x: x)(j)",
    ],
)
def test_operators(unit, expression):
    same(elementwise(unit, expression, INTEGERS, "float32"), in_python(expression, INTEGERS))


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("expression", ["x[j] or -2.5", "x[j] and 2.5", "x[j] or x[3 - j]"])
def test_nan_is_true_and_zero_keeps_its_sign(unit, expression):
    x = np.float32([0.0, np.nan, 1.5, -0.0])
    got, expected = elementwise(unit, expression, x, "float32"), in_python(expression, x)
    same(got, expected)
    same(np.signbit(got[[0, 3]]), np.signbit(expected)[[0, 3]])


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("T.int8(x[j]) or T.uint8(j + 200)", [200, -5]),
        ("T.uint8(j) or -1", [-1, 1]),
        ("(x[j] * 1001) or T.float16(j)", [0, -5005]),
    ],
)
def test_or_does_not_change_its_operand(expression, expected):
    same(elementwise("scalar", expression, np.int32([0, -5]), "int32"), expected)


def test_a_condition_needs_no_common_type():
    body = "if X[0] and not (T.uint64(X[1]) or X[2]) and 'yes':\n    Y[0] = 1"
    assert "?" not in kernel(SCALARS, body).source


@pytest.mark.parametrize("unit", UNITS)
def test_only_the_chosen_side_of_a_call_is_read(unit):
    got = elementwise(unit, "T.if_then_else(j < 7, x[j + 1] ** 2, 0)", INTEGERS, "int32")
    same(got, [*INTEGERS[1:] ** 2, 0])


def test_a_macro_among_the_arguments_of_a_choice_always_runs():
    text = "@T.macro\ndef keep(Y, t, value):\n    Y[t] = v = value\n    return v * v\n"
    body = "for t in range(8):\n    T.if_then_else(t > 3, keep(Y, t, X[t]), 0)"
    same(kernel(SCALARS, body, 1, keep=cell(text)["keep"])(INTEGERS), INTEGERS)


@pytest.mark.parametrize(
    "body",
    [
        "for k in [1, 2]:\n    Y[k] = 1\nelse:\n    Y[0] = k",
        "for k in [1, 2]:\n    break\nelse:\n    Y[0] = 1",
        "k = 0\nwhile k < 3:\n    k += 1\nelse:\n    Y[k] = 1",
        "k = Y[k] = X[1]\nfirst, *rest, Y[0] = X[1], 2, 3, X[2]\nY[1] = first + rest[1]",
        "late = [lambda: X[k] for k in range(3)]\nY[0] = late[0]()",
        "k = 1\nread = lambda: X[k]\nk = 2\nY[0] = read()",
        "import math\nfrom os import path as p\nY[0] = math.isqrt(9) + len(p.sep)",
        "for t in range(8):\n  if t > 2:\n    at = t - 3\n  if t > 2 and X[t]:\n    Y[at] = t",
        "v = 0\nfor k in [*range(260)]:\n    if X[7] == k:\n        v = k\nY[0] = v",
        "id = 2\nY[0] = sum([id for id in range(4)]) + id",
        "__load = __not = __x__ = _ = 3\nY[0] = __load + (not X[0]) + __not + __x__ + _",
        "Y[0] = len(f'{np.arange(3)}') + int(np.arange(3).sum())",
        "boxes = [np.ones(1), np.ones(1)]\nboxes.pop().real += 1\nY[0] = len(boxes)",
        "for t in range(8):\n    if t == 0:\n        c = 5\n    Y[t] = c",
    ],
)
def test_statements(body):
    got, expected = np.zeros(8, "int32"), np.zeros(8, "int32")
    exec(body, {"X": INTEGERS, "Y": expected, "np": np})
    kernel(SCALARS, body)(INTEGERS, got)
    same(got, expected)


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ("Y[0] = X[0] or None", "type-mismatch", "cannot give `None`"),
        ("Y[0] = T.uint64(X[0]) or X[1]", "type-mismatch", "no type holds both"),
        ("Y[0] = X[0] and T.fill(Y, 1)", "unsupported", "has an effect"),
        ("Y[0] = {3: 1}.get(X[0], 0)", "not-constant", "a key of a dict"),
        ("Y[0] = len({X[0], X[1]})", "not-constant", "a key of a dict"),
        ("Y[0] = (X[0] > 0) is True", "unsupported", "use `==`"),
        ("Y[0] = X == 0", "type-mismatch", "is a tile"),
        ("Y[0] = X[0] in iter([1, 2])", "not-constant", "Python condition"),
        ("Y[0] = round(X[0])", "not-constant", "T.round"),
        ("Y[0] = any(X[k] for k in range(2))", "not-constant", "Python condition"),
        ("Y[0] = sorted([X[0], X[1]])[0]", "not-constant", "Python condition"),
        ("Y[0] = (n := 1)", "unsupported", "`:=`"),
        ("Y[0] = globals().get('OUTER', 0)", "unsupported", "globals()"),
        ("name = f'{X[0]}'", "not-constant", "f-string"),
        ("a, b = __import__('itertools').count()", "bad-argument", "2 names"),
        ("for t in range(8):\n    OUTER = OUTER + X[t]", "unknown-name", "no value here yet"),
        ("for t in range(8):\n    pass\nelse:\n    pass", "unsupported", "`else`"),
        ("for t in range(8):\n    if X[t]:\n        c = t\n    Y[t] = c", "rebinding", "carries"),
        (
            "for t in range(8):\n    for k in range(X[t]):\n        c = t\n    Y[t] = c",
            "rebinding",
            "carries",
        ),
        (
            "for t in range(8):\n    c = 1\n    if X[t]:\n        break\n    c = 2\nY[0] = c",
            "rebinding",
            "used after it",
        ),
        (
            "with __import__('contextlib').suppress(Exception):\n    Y[0] = int(X[0])",
            "not-constant",
            "Python int",
        ),
        (
            "square = __import__('functools').cache(lambda: X[core] ** 2)\n"
            "Y[0] = (X[1] and square()) + square()",
            "rebinding",
            "may be skipped",
        ),
        ("del X", "unsupported", "`del`"),
        ("try:\n    pass\nfinally:\n    pass", "unsupported", "`try`"),
        ("match 1:\n    case 1:\n        pass", "unsupported", "`match`"),
        ("global OUTER", "unsupported", "`global`"),
    ],
)
def test_refusals(body, code, words):
    with pytest.raises(al.KernelError) as caught:
        func(SCALARS, body, OUTER=0)
    assert caught.value.code == code and words in str(caught.value)
    assert caught.value.text in body


@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_private_names_in_a_class(header):
    text = f"""{header}
__scale, _Layer__scale = 100, 3
class Layer:
    def __init__(self):
        self.__width = 2
    def build(self):
        __bias = 1
        @T.prim_func
        def main(__out: T.Tensor((self.__width,), "int32")):
            with T.Kernel(1):
                for __k in range(self.__width):
                    __out[__k] = __k * __scale + __bias
        return main
"""
    same(al.compile(cell(text)["Layer"]().build(), out_idx=0)(), [1, 4])


POSTPONED = """from __future__ import annotations
width = 3
def ones(width):
    def build():
        @T.prim_func
        def main(Y: T.Tensor([width for _ in "x"], "int32")):
            with T.Kernel(1):
                T.fill(Y, {})
        return main
    return {}
def build(make, width=7):
    return make()
"""


@pytest.mark.parametrize(
    ("value", "result"), [(1, "lambda made=build(): made"), ("width", "build")]
)
def test_a_postponed_annotation_sees_its_own_scope(value, result):
    names = cell(POSTPONED.format(value, result))
    assert al.compile(names["build"](names["ones"](5)), out_idx=0)().shape == (5,)


def test_a_postponed_annotation_never_takes_another_variable():
    names = cell(POSTPONED.format(1, "build"))
    with pytest.raises(al.KernelError, match="`width` of `ones`, which Python has lost"):
        names["build"](names["ones"](5))


def test_a_postponed_reference_under_another_name():
    text = """from __future__ import annotations
Out = T.Ref
@T.macro
def put(target: Out, value: Undefined):
    target = value
"""
    body = "T.clear(Y)\nput(Y[0], 7)"
    same(kernel(SCALARS, body, 1, put=cell(text)["put"])(INTEGERS), [7, *[0] * 7])


LONG = {
    "sum": " + ".join(f"x[j] * {k % 3}" for k in range(130)),
    "or": " or ".join(f"(x[j] == {k}) * {k}" for k in range(40)),
    "and": " and ".join(["j < 7", *(f"x[j + 1] != {k}" for k in range(7, 40))]),
    "choice": " else ".join(f"{k} if x[j] == {k - 9}" for k in range(40)) + " else -1",
    "guarded": f"({' + '.join(['x[j + 1]'] * 60)}) if j < 7 else 0",
    "brackets": "(j - " * 90 + "x[j]" + ")" * 90,
    "index": f"x[(j{' + j' * 600}) % 8]",
    "member": f"x[j] in {list(range(2, 100, 2))}",
}


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("kind", LONG)
def test_long_expressions(unit, kind):
    same(elementwise(unit, LONG[kind], INTEGERS, "int32"), in_python(LONG[kind], INTEGERS))


@pytest.mark.parametrize("unit", UNITS)
def test_an_index_that_doubles_its_expression_at_each_step(unit):
    loop = "range" if unit == "scalar" else "T.Parallel"
    steps = "for _ in [0] * 40:\n        v = (v + (v >> 1) + 1) % 64"
    body = f"for j in {loop}(8):\n    v = j\n    {steps}\n    y[j] = x[v % 8]"
    v = np.arange(8)
    for _ in range(40):
        v = (v + (v >> 1) + 1) % 64
    same(on_tiles(INTEGERS, "int32", body, unit)(INTEGERS), INTEGERS[v % 8])


def test_a_sum_deeper_than_pythons_stack():
    same(kernel("p: T.int32, Y: T.Tensor((1,), 'int32')", "Y[0] = p" + "+p" * 1199, 1)(3), 3600)


@pytest.mark.parametrize("value", ["sum(core for _ in range(10**9))", "-" * 900 + "X[0]"])
def test_an_expression_past_the_limits(value):
    with pytest.raises(al.KernelError) as caught:
        func(SCALARS, f"Y[0] = {value}")
    assert caught.value.code == "too-large"


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("subject", ["x[j]", "n"])
def test_a_long_chain_of_arms(unit, subject):
    arms = "el".join(f"if {subject} <= {k}:\n        v = {3 * k}\n    " for k in range(70))
    loop = "range" if unit == "scalar" else "T.Parallel"
    body = f"for j in {loop}(8):\n    {arms}else:\n        v = -j\n    y[j] = v"
    x = np.int32([0, 7, 8, 9, 64, 69, 70, -4])
    run = on_tiles(x, "int32", body, unit, ", n: T.int32")
    for n in (37, 70):
        chosen = x if subject == "x[j]" else n
        same(run(x, n), np.where(chosen < 70, 3 * np.maximum(chosen, 0), -np.arange(8)))


def test_a_long_chain_that_is_decided_while_parsing():
    arms = "el".join(f"if N == {k}:\n    T.fill(Y, {k})\n" for k in range(900))
    same(kernel(SCALARS, arms, 1, N=890)(INTEGERS), 890)
