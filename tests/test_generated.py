"""What derives from the instruction tables and the maths functions is fresh: `make goldens`."""

import inspect
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from ascend_lang import language
from ascend_lang.emulator.ops import register
from ascend_lang.emulator.ops.overloads import CallRegistry, Overload
from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import ALL_TYPES
from ascend_lang.language import simd
from ascend_lang.tir_passes.numerics import FLOAT_FUNCTIONS
from benchmarks import accuracy

ROOT = Path(__file__).parents[1]
DECLARATIONS = """\
\"""The public names, for editors and type checkers. `make goldens` writes this file.\"""

# mypy: disable-error-code="empty-body"
# ruff: noqa: I001
# fmt: off

from typing import Any

from ascend_lang.language.base.value import Value"""
OPERANDS = {
    isa.UNARY: "R<T>",
    isa.BINARY: "R<T>, R<T>",
    isa.BINARY_INTO: "R<T>, R<T>",
    isa.WITH_SCALAR: "R<T>, S",
    isa.WITH_SCALAR_INTO: "R<T>, S",
    isa.SHIFT: "R<T>, R<std::make_signed_t<T>>",
    isa.SHIFT_BY_SCALAR: "R<T>, S",
}


@pytest.fixture
def updating(request):
    return request.config.getoption("--update-goldens")


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def assert_fresh(path, text, updating):
    if updating:
        (ROOT / path).write_text(text, encoding="utf-8")
    assert read(path) == text, "run `make goldens`"


def with_table(page, subject, heading, rows):
    """`page`, with new rows in the table that follows the comment about `subject`."""
    (match,) = re.finditer(rf"the table of {subject}.*-->\n\n((?:\|.*\n)+)", page)
    lines = [f"| {heading} |", "|---" * (heading.count("|") + 1) + "|"]
    lines += [f"| {' | '.join(row)} |" for row in rows]
    return page[: match.start(1)] + "\n".join(lines) + "\n" + page[match.end(1) :]


def summary(function):
    """The first line of a docstring, as a table's cell."""
    return inspect.getdoc(function).splitlines()[0].replace("|", "\\|")


def in_order(types):
    return [element for element in ALL_TYPES.values() if element in types - isa.MASKS]


def declarations(row):
    types = ", ".join(element.c_name for element in in_order(row.types))
    operands, parameters, condition = OPERANDS[row.form], "typename T", f"one_of<T, {types}>"
    if operands.endswith("S"):
        parameters += ", typename S"
        if row.form is isa.SHIFT_BY_SCALAR:
            condition += " && one_of<S, int16_t>"
        elif row in (isa.AXPY, isa.LEAKY_RELU):  # the vendor's headers check these scalars' types
            condition += f" && one_of<S, {types}>"
        else:
            condition += " && std::is_convertible_v<S, T>"
    function = f"{row.name}(R<T>, {operands}, M);"
    yield f"template <{parameters}>\nIf<{condition}>\n{function}"
    if row.exact:
        mode = f"const {row.name}SpecificMode* mode"
        yield f"template <typename T, {mode}>\nIf<one_of<T, float>>\n{function}"


def test_cxx_declarations(updating):
    regular = [row for row in isa.INSTRUCTIONS if row.form is not isa.IRREGULAR]
    parts = ["// `make goldens` writes this file from ascend_lang/hardware/isa.py."]
    parts += [text for row in regular for text in declarations(row)]
    assert_fresh("tests/cxx/include/regular_instructions.h", "\n\n".join(parts) + "\n", updating)


def intrinsic_cells(name):
    function = getattr(simd, name)
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
    ]
    return [f"`{name}{inspect.Signature(parameters)}`".replace("'", '"'), summary(function)]


def type_names(row):
    names = ["integers"] if row.types >= isa.INTEGERS else []
    names += map(str, in_order(row.types - isa.INTEGERS if names else row.types))
    return "any, by their bits" if row.bitwise else ", ".join(names)


def test_table_of_intrinsics(updating):
    rows = {row.intrinsic: row for row in isa.INSTRUCTIONS if row.intrinsic}
    regular = [[*intrinsic_cells(n), f"`{row.name}`", type_names(row)] for n, row in rows.items()]
    others = sorted(set(simd.__all__) - set(rows), key=lambda n: (getattr(simd, n).__module__, n))
    path, heading = "docs/intrinsics.md", "Intrinsic | Meaning"
    page = with_table(read(path), "regular intrinsics", f"{heading} | Instruction | Types", regular)
    page = with_table(page, "other intrinsics", heading, map(intrinsic_cells, others))
    assert_fresh(path, page, updating)


@pytest.mark.parametrize("package", [language, simd], ids=["T", "T.simd"])
def test_names_are_declared_for_editors(package, updating):
    """A name that has a definition is imported. One that is made from a table gets a `def`."""
    homes = {name: family.__name__ for family in package._FAMILIES for name in family.__all__}
    lines = [
        DECLARATIONS,
        *(f"from {home} import {name} as {name}" for name, home in homes.items()),
    ]
    for name in sorted(package._NAMES.keys() - homes):
        function = getattr(package, name)
        signature = re.sub(r"\b(\w+\.)+", "", str(inspect.signature(function)))
        lines.append(f'\ndef {name}{signature}:\n    """{inspect.getdoc(function)}"""')
    path = f"{package.__name__.replace('.', '/')}/declarations.py"
    assert_fresh(path, "\n".join(lines) + "\n", updating)


def test_table_of_register_calls(updating):
    calls = defaultdict(list)  # those that read the same share a row
    for name, entries in CallRegistry(register.TABLES).entries.items():
        if name.startswith("AscendC::Reg::") and isinstance(entries[0], Overload):
            meanings = dict.fromkeys(summary(each.build) for each in entries if each.build.__doc__)
            assert meanings, f"the entry for {name} needs a docstring"
            evidence = "sample" if any(each.sampled for each in entries) else "documentation"
            calls[" ".join(meanings), evidence].append(f"`{name.rpartition(':')[2]}`")
    path, rows = "docs/instructions.md", [[", ".join(names), *key] for key, names in calls.items()]
    page = with_table(read(path), "register calls", "Call | Meaning | Evidence", rows)
    assert_fresh(path, page, updating)


def test_table_of_maths_functions(updating):
    """Measuring is slow, so a function that has figures keeps them."""
    path = "docs/accuracy.md"
    figures = dict(re.findall(r"^\| `(\w+)` \| ([\d. |]+\d) \|", read(path), re.MULTILINE))
    if updating:
        figures |= {n: accuracy.worst_errors(n) for n in accuracy.FUNCTIONS if n not in figures}
    rows = [
        [f"`{name}`", figures.get(name, "not measured"), summary(FLOAT_FUNCTIONS[name])]
        for name in accuracy.FUNCTIONS
    ]
    heading = "Function | SIMD | Threads | Scalar | Method"
    assert_fresh(path, with_table(read(path), "maths functions", heading, rows), updating)


def test_a_declaration_is_all_that_an_instruction_or_a_function_needs():
    command = [sys.executable, "-m", "tests.extension"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
