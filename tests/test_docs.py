"""The manual's examples run, page by page and in order, and its links and signatures are right."""

import ast
import inspect
import re
import runpy
from pathlib import Path

import pytest

import ascend_lang as al
import ascend_lang.language as T

ROOT = Path(__file__).parent.parent
INDEX = ROOT / "docs/README.md"
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def examples_of(page):
    return re.findall(r"^```python\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


def needs_torch(page):
    return any("import torch" in example for example in examples_of(page))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.torch] * needs_torch(page))
        for page in PAGES
        if examples_of(page)
    ],
)
def test_examples_run(page, tmp_path, monkeypatch):
    if needs_torch(page):
        pytest.importorskip("torch")
    script = tmp_path / f"{page.stem}_examples.py"
    script.write_text("\n\n".join(examples_of(page)), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(script))
    for name, example in names.items():
        if name.startswith("test_"):
            example()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", text_of(page), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


def test_the_index_lists_every_page():
    listed = set(re.findall(r"\]\(([^)#]+)", text_of(INDEX)))
    assert {page.name for page in INDEX.parent.glob("*.md")} - listed == {INDEX.name}


def signatures_of(page):
    """Each function that starts a line, a row or a heading, and is written with a default."""
    names = {name: getattr(al.library, name) for name in al.library.__all__}
    names |= {name: getattr(al.collectives, name) for name in al.collectives.__all__}
    names |= {"al": al, "T": T, "emulator": al.emulator}
    names |= {"kernel": al.Kernel, "program": al.emulator.Program, "mesh": al.Mesh}
    prose = re.sub(r"```python.*?```", "", text_of(page), flags=re.DOTALL)
    pattern = r"^(?:\| |#+ )?`?((\w+)[\w.]*)\(([^`]*?)\)(?:`|$)"
    for path, root, parameters in re.findall(pattern, prose, re.MULTILINE):
        if root in names and "=" in parameters and "..." not in parameters:
            try:
                written = ast.parse(f"def f({parameters}): pass").body[0].args
            except SyntaxError:
                continue  # an example of a call
            yield path, al.Kernel.__call__ if path == "kernel" else eval(path, names), written


def mistakes_in(written, function):
    """A signature in the manual may leave out optional parameters, and rename required ones."""
    real = {n: p for n, p in inspect.signature(function).parameters.items() if n != "self"}
    positions = [name for name, each in real.items() if each.kind <= each.POSITIONAL_OR_KEYWORD]
    optional = list(enumerate(written.args))[len(written.args) - len(written.defaults) :]
    for at, parameter in optional:
        if positions[at : at + 1] != [parameter.arg]:
            yield f"{parameter.arg} is not at position {at}"
    named = [parameter for _, parameter in optional] + written.kwonlyargs
    for parameter, default in zip(named, written.defaults + written.kw_defaults, strict=True):
        if parameter.arg not in real:
            yield f"there is no {parameter.arg}"
        elif default and ast.literal_eval(default) != real[parameter.arg].default:
            yield f"the default of {parameter.arg} is {real[parameter.arg].default!r}"


def test_signatures_are_those_of_the_code():
    found = [(page.name, *each) for page in PAGES for each in signatures_of(page)]
    assert len(found) > 50
    wrong = [
        f"{page}: {path}: {mistake}"
        for page, path, function, written in found
        for mistake in mistakes_in(written, function)
    ]
    assert not wrong, "\n".join(wrong)


def test_every_name_of_the_language_is_documented():
    words = set(re.findall(r"\w+", " ".join(map(text_of, PAGES))))
    assert set(T.__all__) - words == set()


def test_every_fault_and_device_rule_is_documented():
    documented = set(re.findall(r"`([a-z-]+)`", text_of(ROOT / "docs/faults.md")))
    assert {*al.emulator.FAULT_CODES, *al.emulator.RULE_CODES} - documented == set()


def test_every_error_code_is_documented():
    sources = [*(ROOT / "ascend_lang/language").rglob("*.py"), *(ROOT / "tir_passes").rglob("*.py")]
    pattern = r'(?:mistake\(|KernelError\(|error_at\([^"]*?,)\s*"([a-z-]+)",'
    raised = {code for source in sources for code in re.findall(pattern, text_of(source))}
    documented = set(re.findall(r"^\| `([a-z-]+)`", text_of(ROOT / "docs/errors.md"), re.MULTILINE))
    assert raised == documented
