"""`@al.jit` gives the kernel for today's values, and does no work when they are yesterday's."""

import collections
import dataclasses
import decimal
import sys
import textwrap
import types

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang import collectives, library
from ascend_lang.language.parser import entry
from tests.kernels.cases import cell, same

FACTORY = """
@al.jit(out_idx=0)
def constant({parameters}):
    {before}
    @T.prim_func
    def main(Y: T.Tensor((1,))):
        with T.Kernel(1):
            Y[0] = {value}
    return main
"""
MODULES = {"collections": collections, "dataclasses": dataclasses, "types": types}


def notebook(setup, value, parameters="", before="pass"):
    return cell(
        setup + FACTORY.format(parameters=parameters, before=before, value=value), **MODULES
    )


@pytest.fixture
def parses(monkeypatch):
    """Gets an item whenever a kernel's parser starts."""
    started, parser = [], entry.KernelParser
    monkeypatch.setattr(entry, "KernelParser", lambda *a: started.append(a) or parser(*a))
    return started


CLASS = "class C:\n    v = 2\n    def get(self): return self.v * K\nK = 1\nc = C()"


@pytest.mark.parametrize(
    ("setup", "value", "change"),
    [
        ("V = 2", "V", "V = 5"),
        ("m = types.ModuleType('m'); m.v = 2", "m.v", "m.v = 5"),
        (CLASS, "C.v", "C.v = 5"),
        (CLASS, "c.v", "c.v = 5"),
        (CLASS, "c.get()", "K = 2.5"),
        (CLASS, "getattr(c, 'w', 2)", "C.w = 5"),
        ("C = dataclasses.make_dataclass('C', []); C.v = 2", "C.v", "C.v = 5"),
        ("import enum\nclass E(enum.IntEnum): A, B = 2, 5\ne = E.A", "int(e)", "e = E.B"),
        ("d = {'a': [1, 2]}", "d['a'][-1]", "d['a'].append(5)"),
        ("d = {'aa': 0}", "len(*d)", "d['aaaaa'] = d.pop('aa')"),
        ("d = {0: 2}; get = d.get", "get(0)", "d[0] = 5"),
        ("a = np.array([2.0]); view = np.broadcast_to(a, 3)", "np.max(view)", "a[0] = 5"),
        ("def f(): return 2", "f()", "def f(): return 5"),
        ("def f(): return 2", "f()", "f.__code__ = (lambda: 5).__code__"),
        ("def f(v=[2]): return v[0]", "f()", "f.__defaults__[0][0] = 5"),
        ("f = (lambda v: lambda: v)(2)", "f()", "f.__closure__[0].cell_contents = 5"),
        ("V = 2\n@T.macro\ndef f(): return V", "f()", "V = 5"),
        ("", "abs(2)", "abs = lambda v: 5"),
    ],
)
def test_a_change_gives_a_new_kernel_and_no_change_costs_no_parse(parses, setup, value, change):
    names = notebook(setup, value)
    first = names["constant"]()
    parses.clear()
    assert names["constant"]() is first and not parses
    exec(change, names)
    same([first(), names["constant"]()()], [[2], [5]])


@pytest.mark.parametrize(
    ("setup", "before", "change"),
    [
        ("import os", "v = int(os.environ['V'])", "os.environ['V'] = '5'"),
        ("", "v = int(open(file).read())", "file.write_text('5')"),
        ("", "v = float(np.loadtxt(file))", "file.write_text('5')"),
        ("", "v = globals().get('V', 2)", "V = 5"),
        ("", "from settings import v", "import settings; settings.v = 5"),
        ("import settings", "v = getattr(settings, 'V'.lower())", "settings.v = 5"),
        ("np.random.seed(1)", "v = 2 + 3 * (np.random.rand() < 1e-3)", ""),
        ("b = bytearray([2])", "v = b[0]", "b[0] = 5"),
        ("values = iter([2, 2, 5])", "v = next(values)", ""),
        ("values = [5, 2, 2]", "v = values.pop()", ""),
    ],
)
def test_hidden_state_is_read_again(monkeypatch, tmp_path, setup, before, change):
    monkeypatch.setenv("V", "2")
    monkeypatch.setitem(sys.modules, "settings", types.ModuleType("settings"))
    sys.modules["settings"].v = 2
    names = notebook(setup, "v", before=before)
    names["file"] = tmp_path / "v"
    names["file"].write_text("2")
    first = names["constant"]()
    assert names["constant"]() is first
    exec(change, names)
    same(names["constant"]()(), 5)


def test_an_earlier_value_gives_the_earlier_kernel():
    names = notebook("V = 0.0", "V")
    first = names["constant"]()
    names["V"] = -0.0
    assert np.signbit(names["constant"]()())
    names["V"] = 0.0
    assert names["constant"]() is first


def test_a_mutable_argument_and_a_changed_default():
    names = notebook(CLASS, "c.v * k", "c, k=1")
    constant, c = names["constant"], names["c"]
    same(constant(c)(), 2)
    c.v = 5
    same(constant(c)(), 5)
    constant.__wrapped__.__defaults__ = (3,)
    same([constant(c)(), constant(c, 1)()], [[15], [5]])


@dataclasses.dataclass(frozen=True)
class Boxed:
    value: float


@pytest.mark.parametrize(
    ("box", "value"),
    [
        (float, "v"),
        (np.float32, "v"),
        (np.float64, "v"),
        (decimal.Decimal, "float(v)"),
        (lambda zero: complex(1, zero), "v.imag"),
        (lambda zero: [(zero,)], "v[0][0]"),
        (lambda zero: {zero: 1}, "max(v)"),
        (lambda zero: {zero}, "max(v)"),
        (lambda zero: frozenset({zero}), "max(v)"),
        (collections.namedtuple("Named", "value"), "v.value"),
        (Boxed, "v.value"),
    ],
)
def test_the_two_zeros_are_different_arguments(box, value):
    constant = notebook("", value, "v")["constant"]
    plus, minus = constant(box(0.0)), constant(box(-0.0))
    assert not np.signbit(plus()) and np.signbit(minus())
    assert constant(box(0.0)) is plus


def test_equal_numbers_of_different_types_are_different_arguments():
    constant = notebook("", "len(repr(v.value))", "v")["constant"]
    same([constant(Boxed(one))()[0] for one in (1, 1.0, True)], [1, 3, 4])


def test_a_factory_may_count_its_runs():
    names = notebook("runs = [0]", "v", "v", before="runs[0] += 1")
    for v in (1, 2, 1, 2):
        names["constant"](v)
    assert names["runs"] == [2]


def test_names_that_only_annotations_use():
    text = """
        from __future__ import annotations
        WIDTH, KIND = 2, "int32"
        @al.jit(out_idx=0)
        def ones():
            @T.prim_func
            def main(Y: T.Tensor((WIDTH,))):
                with T.Kernel(1):
                    for i in range(Y.shape[0]):
                        Y[i] = 1
            return main
        @al.jit
        def clear(X):
            n = T.const("n")
            X: T.Tensor((n,), KIND)
            with T.Kernel(1):
                X[0] = 0
    """
    names = cell(textwrap.dedent(text))
    assert names["ones"]()().shape == (2,)
    names["clear"](np.ones(1, "int32"))
    names.update(WIDTH=3, KIND="int8")
    assert names["ones"]()().shape == (3,)
    names["clear"](x := np.ones(1, "int8"))
    same(x, 0)


def test_a_name_that_an_annotation_takes_from_a_running_call():
    text = """
        from __future__ import annotations
        def sweep():
            @al.jit(out_idx=0)
            def ones():
                @T.prim_func
                def main(Y: T.Tensor((width,))):
                    with T.Kernel(1):
                        for i in range(Y.shape[0]):
                            Y[i] = 1
                return main
            for width in (2, 3):
                yield len(ones()())
    """
    assert list(cell(textwrap.dedent(text))["sweep"]()) == [2, 3]


def test_an_eager_kernel_reads_todays_values(parses):
    text = """
        V = 2
        @al.jit
        def total(X):
            n = T.const("n")
            X: T.Tensor((n,))
            Y = T.empty((1,))
            with T.Kernel(1):
                Y[0] = V
                for i in range(n):
                    Y[0] += X[i]
            return Y
    """
    names, x = cell(textwrap.dedent(text)), np.ones(3, "float32")
    same([names["total"](x), names["total"](x[:0])], [[5], [2]])
    parses.clear()
    assert names["total"].compile(x) is names["total"].compile(n=3) and not parses
    names["V"] = 5
    same(names["total"](x), 8)


def test_the_library_and_the_collectives_are_parsed_once(parses):
    def use():
        collectives.all_reduce(al.Mesh(2), [np.ones(8, "float32")] * 2)
        return library.softmax(8), library.gelu(8), library.quantize_per_token(8)

    first = use()
    parses.clear()
    assert use() == first and not parses
