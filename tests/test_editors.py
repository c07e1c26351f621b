"""What an editor, `help` and a notebook show."""

import inspect
import pkgutil
import sys
import xml.etree.ElementTree as xml
from functools import reduce
from importlib.machinery import BuiltinImporter, FrozenImporter, PathFinder
from pathlib import Path

import jedi
import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T

ROOT = Path(__file__).parents[1]
SURFACE = Path(__file__).with_name("public_surface.txt").read_text(encoding="utf-8")
PATHS = [line.partition("(")[0] for line in SURFACE.splitlines() if line.startswith("al.")]


def value_at(path):
    return reduce(getattr, path.split(".")[1:], al)


def test_help_describes_every_public_name():
    assert [path for path in PATHS if not inspect.getdoc(value_at(path))] == []


@pytest.mark.parametrize("name", ["abs", "max", "min", "pow", "print", "Not"])
def test_a_wrong_call_is_blamed_on_the_name_that_the_user_wrote(name):
    with pytest.raises(TypeError, match=rf"^{name}\(\) got"):
        getattr(T, name)(wrong=1)


@pytest.fixture
def edit(tmp_path_factory, monkeypatch):
    """Opens a line of code in Jedi, which reads the source and imports none of it."""
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path_factory.getbasetemp()))
    # Behind pytest's import hook, Jedi would look at the live modules instead.
    monkeypatch.setattr(sys, "meta_path", [BuiltinImporter, FrozenImporter, PathFinder])
    where = {"project": jedi.Project(ROOT), "environment": jedi.InterpreterEnvironment()}
    return lambda *lines: jedi.Script("\n".join(["import ascend_lang as al", *lines]), **where)


@pytest.mark.parametrize("part", range(3))  # Jedi gives up after 300 inferences in one file
def test_an_editor_shows_the_docstring_and_the_parameters_of_every_public_name(edit, part):
    paths = [x for x in PATHS if inspect.ismodule(value_at(x.rpartition(".")[0]))][part::3]
    script = edit(*(f"{path}()" for path in paths))
    assert paths
    for line, path in enumerate(paths, 2):
        shown = [each.docstring(raw=True) for each in script.help(line, len(path))]
        assert shown and all(shown), path
        if inspect.isfunction(value := value_at(path)):
            assert inspect.getdoc(value) in shown, path
            calls = script.get_signatures(line, len(path) + 1)
            parameters = inspect.signature(value).parameters.values()
            named = {x.name for x in parameters if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)}
            assert any(named <= {x.name for x in call.params} for call in calls), path


@pytest.mark.parametrize("path", ["al.language", "al.language.simd"])
def test_an_editor_completes_the_public_names_and_no_helpers(edit, path):
    package = value_at(path)
    offered = {each.name for each in edit(f"{path}.").complete() if each.name[0] != "_"}
    modules = {each.name for each in pkgutil.iter_modules(package.__path__)}
    assert set(package.__all__) <= offered <= {*package.__all__, *modules, "Any", "Value"}


@pytest.fixture(scope="module")
def kernel():
    @T.prim_func
    def main(X: T.Tensor((64,)), Y: T.Tensor((64,))):
        with T.Kernel(1):
            x = T.alloc_shared((64,), "float32")
            T.copy(X, x)
            for j in T.Parallel(len("<script>&amp;") + 51):
                x[j] *= 2
            T.copy(x, Y)

    return al.compile(main, out_idx=1)


def displayed(value):
    return xml.fromstring(f"<cell>{value._repr_html_()}</cell>")


def test_a_notebook_shows_a_kernel_with_its_numbered_text(kernel):
    cell = displayed(kernel)
    assert "X: float32[64]" in cell.findtext("p/code")
    lines = [(int(line[:4]), line[6:]) for line in cell.findtext("details/pre").splitlines()]
    assert lines == list(enumerate(kernel.source.splitlines(), 1))
    assert "<script>&amp;" in cell.findtext("details/pre")


def test_a_notebook_shows_a_profile_with_a_bar_for_each_pipe(kernel):
    profile = kernel.profile(np.ones(64, "float32"))
    cell = displayed(profile)
    assert f"{cell.findtext('p/b')}\n{cell.findtext('details/pre')}" == profile.report()
    assert "<script>&amp;" in cell.findtext("details/pre")
    bars = {row[0].text.split()[0]: row.find("td/div").get("style") for row in cell.iter("tr")}
    pipes = profile.to_dict()["pipes"]
    assert bars.keys() == pipes.keys()
    assert bars["MTE2"].endswith(f"width:{pipes['MTE2']['us'] / profile.time_us:.1%}")


def test_a_notebook_shows_an_error_with_only_the_users_frames():
    def rows():
        return 1 // 0

    with pytest.raises(al.KernelError) as caught:

        @T.prim_func
        def main(X: T.Tensor((1,))):
            with T.Kernel(rows()):
                pass

    *frames, message = caught.value._render_traceback_()
    assert [frame.splitlines()[1].strip() for frame in frames] == ["@T.prim_func", "return 1 // 0"]
    assert message == f"KernelError: {caught.value}"


@pytest.mark.sweep
def test_a_notebook_shows_the_pipes_of_the_cube():
    ones = np.ones((64, 64), "float16")
    cell = displayed(al.library.matmul(64, 64, "float16").profile(ones, ones))
    assert "Cube: M (products)" in [row[0].text for row in cell.iter("tr")]


@pytest.mark.parametrize("decorator", [T.prim_func, T.macro, lambda f: al.jit(f)(np.ones(1))])
def test_a_function_with_no_source_is_blamed_on_the_caller(decorator):
    names = {"T": T}
    exec("def lost(X):\n    X: T.Tensor((1,))\n    with T.Kernel(1): pass", names)
    with pytest.raises(al.KernelError) as caught:
        decorator(names["lost"])
    assert (caught.value.code, caught.value.file) == ("no-source", __file__)
