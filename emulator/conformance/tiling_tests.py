"""Reads launches out of an operator's own tests of its tiling, which are never compiled.

A test that uses `TilingContextPara` lists the tensors and attributes, and then the tiling key and
the tiling data that it expects, as literals.
"""

import ast
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.frontend.preprocess.data_types import DataType
from ascend_lang.emulator.operators.definition import data_type
from ascend_lang.emulator.operators.host_code import calls, read_code

_SYSTEM_WORKSPACE = 16 << 20  # bytes, which the tests count in
_DECLARATION = re.compile(r"\b(\w+)(?:\[\w*\])?\s*(?:=\s*([^;]+)|(\{[^;]*\}));")
_TENSOR = re.compile(
    r"\{\s*(?:\{\s*(\{[^{}]*\})[^{}]*\{[^{}]*\}\s*\}|(\w+))\s*,\s*(?:ge::)?(DT_\w+)([^}]*)\}"
)
_ATTRIBUTE = re.compile(r'"(\w+)"\s*,\s*[\w:]*CreateFrom\s*<[^()]*>\s*\(([^()]*)\)')


class TestTensor(NamedTuple):
    shape: tuple[int, ...]
    dtype: DataType
    values: Any  # None, unless the tiling depends on them


class TilingTest(NamedTuple):
    name: str
    inputs: list[TestTensor]
    outputs: list[TestTensor]
    attributes: dict[str, Any]
    key: int
    data: bytes
    workspace_bytes: int

    @property
    def elements(self) -> int:
        return sum(math.prod(tensor.shape) for tensor in (*self.inputs, *self.outputs))


def tests_in(path: Path) -> Iterator[TilingTest]:
    """The tests that expect success and spell everything out."""
    for text in re.split(r"\bTEST(?:_F)?\s*\(", read_code(path))[1:]:
        if "GRAPH_FAILED" not in text:
            try:
                yield _test(text)
            except (ValueError, SyntaxError, LookupError, TypeError, OverflowError, StopIteration):
                continue  # something in it is computed


def _test(text: str) -> TilingTest:
    variables = {name: value or braced for name, value, braced in _DECLARATION.findall(text)}
    _, inputs, outputs, *_ = next(calls(text, r"TilingContextPara\s+\w+"))[1]
    call, given = next(calls(text, r"ExecuteTestCase(?:ForEle)?"))
    expected = [each for each in given if each != "true"]  # "check the next argument"
    key, data, workspaces = (variables.get(name, name) for name in expected[2:5])
    words = [int(word) for word in "".join(re.findall(r'"([^"]*)"', data)).split()]
    if call[1].endswith("ForEle"):  # it lists fields, of which the second and third have 32 bits
        words[1:3] = [words[1] | words[2] << 32]
    if not words:
        raise ValueError("no tiling data")
    workspace = sum(_value(workspaces, variables))
    return TilingTest(
        text.partition(")")[0].rpartition(",")[2].strip(),
        _tensors(inputs, variables),
        _tensors(outputs, variables),
        {name: _value(value, variables) for name, value in _ATTRIBUTE.findall(text)},
        _value(key, variables),
        np.array([word % 2**64 for word in words], np.uint64).tobytes(),
        workspace - _SYSTEM_WORKSPACE if workspace >= _SYSTEM_WORKSPACE else workspace,
    )


def _tensors(text: str, variables: dict[str, str]) -> list[TestTensor]:
    tensors = []
    for shape, named, dtype, rest in _TENSOR.findall(variables.get(text, text)):
        extents = _value(shape, variables) if shape else _value(named, variables)[0]
        given = re.search(r"true\s*,.*?(\w+)(?:\.data\(\))?\W*$", rest, re.DOTALL)
        values = _value(given[1], variables) if given and given[1] != "nullptr" else None
        tensors.append(TestTensor(tuple(extents), data_type(dtype), values))
    return tensors


def _value(text: str, variables: dict[str, str]) -> Any:
    """A literal, with braces for lists. Its numbers may be products."""
    text = variables.get(text.strip(), text).strip()
    if not text.startswith('"'):
        text = re.sub(r"(?<=[\d.])(?:[uUlL]+|f)\b", "", text.replace("{", "[").replace("}", "]"))
        text = re.sub(
            r"\d+(?:\s*\*\s*\d+)+", lambda m: str(math.prod(map(int, m[0].split("*")))), text
        )
        text = text.replace("true", "True").replace("false", "False")
    return ast.literal_eval(" ".join(text.split()))
