"""Runs an operator with a tiling from its own tests, against its own `golden.py`."""

import contextlib
import copy
import functools
import inspect
import io
import math
import re
import runpy
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ascend_lang.emulator.arguments import Workspace
from ascend_lang.emulator.conformance.case import Expect, ScriptError, difference
from ascend_lang.emulator.conformance.checkouts import tiling_tests
from ascend_lang.emulator.conformance.outcomes import Outcome, failure, skipped
from ascend_lang.emulator.conformance.tiling_tests import TestTensor, TilingTest, tests_in
from ascend_lang.emulator.device_rules import DeviceWarning
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.operators.definition import Tensor
from ascend_lang.emulator.operators.folder import Operator, only_operator_at
from ascend_lang.emulator.options import Mode
from ascend_lang.emulator.program import Program, entry_of
from ascend_lang.emulator.source import SourceError
from ascend_lang.emulator.tiling_data import struct_behind
from ascend_lang.emulator.values import Array
from ascend_lang.hardware.target import Target

_MOST_ELEMENTS = 1 << 22
_SHAPE_WORDS = 9
_WIDE_SIZES = 1 << 31  # added to a rank whose sizes have 64 bits
_TOLERANCES = {"float32": 1e-4, "float16": 2e-3, "bfloat16": 1.6e-2}
_BLOCK_COUNTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(used?|real|need|act\w*)_?core\w*",
        r"block_?(num|dim)|num_?blocks",
        r"core_?num",
    )
]


def golden_result(folder: Path, include: Sequence[Path], mode: Mode) -> Outcome:
    """It runs the smallest test that has data and a reference."""
    tests = [test for path in tiling_tests(folder) for test in tests_in(path)]
    tests = [t for t in tests if all(min(each.shape, default=1) > 0 for each in t.inputs)]
    if not tests:
        return skipped("no test gives its tiling as literals")
    test = min(tests, key=lambda each: each.elements)
    if test.elements > _MOST_ELEMENTS:
        return skipped("its tests are too large")
    try:
        return _run(only_operator_at(folder), test, include, mode)
    except ScriptError as error:
        return Outcome("skip", str(error), "no reference could be made")
    except (SourceError, Fault, ValueError, TypeError) as error:
        outcome = failure(error)
        return outcome._replace(detail=f"{test.name}: {outcome.detail}")


def _run(operator: Operator, test: TilingTest, include: Sequence[Path], mode: Mode) -> Outcome:
    declared = operator.definition.chosen(None)
    given = _grouped([t for t in declared if not t.is_output], test.inputs)
    made = _grouped([t for t in declared if t.is_output], test.outputs)
    dtypes = {t.name: group[0].dtype.dtype for t, group in made + given if group}
    try:
        operator.definition.chosen(dtypes)
    except ValueError:
        raise ScriptError("the test has types that the operator does not declare") from None
    # The host reads attributes by position, so a test may give them any name.
    names = operator.definition.attributes or test.attributes
    test = test._replace(attributes=dict(zip(names, test.attributes.values(), strict=False)))
    rng = np.random.default_rng(0)
    inputs = {t.name: _shaped(t, [_data(t, each, rng) for each in group]) for t, group in given}
    inputs, expected = _golden(operator.folder, inputs, test)
    program = operator.load(dtypes, include)
    outputs = [
        inputs[t.name] if t.name in inputs else _shaped(t, [_junk(each) for each in group])
        for t, group in made
    ]
    name = program.kernels[0]
    # If data decides an output's shape, the kernel writes its rank and sizes to one more array.
    count = len(entry_of(program, name, test.key).function.parameters)
    shapes = [np.zeros(_SHAPE_WORDS * len(outputs), np.uint64)] * (count == len(declared) + 3)
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore", DeviceWarning)
        arguments = *inputs.values(), *outputs, *shapes, Workspace(test.workspace_bytes), test.data
        launch = functools.partial(program.launch, name, *arguments, tiling_key=test.key, mode=mode)
        blocks = _launch_within_bounds(launch, _blocks(program, name, test))
    results = [a for each in outputs for a in (each if isinstance(each, list) else [each])]
    if shapes and len(results) == 1:
        rank, *sizes = shapes[0].tolist()
        results = [results[0].ravel()[: math.prod(sizes[: rank % _WIDE_SIZES])]]
    pairs = [
        (a, b) for a, b in zip(results, expected, strict=False) if a is not None and b is not None
    ]
    if not pairs or any(actual.size != np.size(wanted) for actual, wanted in pairs):
        raise ScriptError("golden.py gives other shapes than the test has")
    for at, (actual, wanted) in enumerate(pairs):
        expect = Expect(
            np.asarray(wanted).astype(actual.dtype), _TOLERANCES.get(actual.dtype.name, 0)
        )
        if wrong := difference(actual.ravel(), expect):
            return Outcome("FAIL", f"{test.name}: output {at}: {wrong}", "a wrong result")
    return Outcome("ok", f"{test.name}: key {test.key}, {blocks} blocks")


def _launch_within_bounds(launch: Callable[..., object], blocks: int) -> int:
    """The number of blocks is a guess, so a later block that has no data is one too many.

    If that block was needed after all, part of the result is missing.
    """
    while True:
        try:
            launch(blocks=blocks)
            return blocks
        except Fault as fault:
            if fault.code != "out-of-bounds" or not fault.core or fault.core >= blocks:
                raise
            blocks = fault.core


def _grouped(
    declared: list[Tensor], listed: list[TestTensor]
) -> list[tuple[Tensor, list[TestTensor]]]:
    """Each declared tensor's share of a test's tensors. Lists share alike what is left over."""
    lists = sum(tensor.presence == "dynamic" for tensor in declared)
    length = (len(listed) - len(declared)) // lists + 1 if lists else 1
    groups, start = [], 0
    for tensor in declared:
        end = start + (length if tensor.presence == "dynamic" else 1)
        if not listed[start:end] and tensor.presence != "optional":
            raise ScriptError(f"the test has no tensor for `{tensor.name}`")
        groups.append((tensor, listed[start:end]))
        start = end
    return groups


def _shaped(tensor: Tensor, arrays: list[Array]) -> Any:
    return arrays if tensor.presence == "dynamic" else arrays[0] if arrays else None


def _junk(tensor: TestTensor) -> Array:
    if (dtype := tensor.dtype.numpy) is None:
        raise ScriptError(f"numpy has no {tensor.dtype.dtype}")
    return (
        np.full(tensor.shape, 0x7B, np.uint8)
        .repeat(dtype.itemsize)
        .view(dtype)
        .reshape(tensor.shape)
    )


def _data(declared: Tensor, tensor: TestTensor, rng: np.random.Generator) -> Array:
    """Integers that may be indices are 0 or 1. Other values are small and not zero."""
    array = _junk(tensor)
    if tensor.values is not None:
        array[...] = np.resize(tensor.values, tensor.shape)
    elif array.dtype.kind == "b" or re.search("ind|idx|target|label|offset", declared.name):
        array[...] = rng.integers(0, 2, tensor.shape)
    elif array.dtype.kind in "iu":
        array[...] = rng.integers(1, 8, tensor.shape)
    else:
        array[...] = rng.uniform(0.1, 2, tensor.shape) * rng.choice([-1, 1, 1], tensor.shape)
    return array


def _golden(
    folder: Path, inputs: dict[str, Any], test: TilingTest
) -> tuple[dict[str, Any], list[Any]]:
    """The inputs, which a script of the operator's may have adjusted, and the outputs for them."""
    facts: dict[str, Any] = {"short_soc_version": "Ascend950", "full_soc_version": Target().name}
    for side, tensors in (("input", test.inputs), ("output", test.outputs)):
        facts[f"{side}_dtypes"] = [tensor.dtype.dtype for tensor in tensors]
        facts[f"{side}_ori_shapes"] = [tensor.shape for tensor in tensors]
        facts[f"{side}_formats"] = facts[f"{side}_ori_formats"] = ["ND"] * len(tensors)

    def call(function: Callable[..., Any]) -> Any:
        parameters = inspect.signature(function).parameters.values()
        takes_facts = any(each.kind is each.VAR_KEYWORD for each in parameters)
        copies = copy.deepcopy([*inputs.values()])
        return function(*copies, **test.attributes, **(facts if takes_facts else {}))

    try:
        with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
            warnings.simplefilter("ignore")
            adjust, golden = _functions(folder)
            if adjust:
                inputs = dict(zip(inputs, call(adjust), strict=True))
            result = call(golden)
    except Exception as error:  # it is other people's code, and may need torch or tensorflow
        raise ScriptError(f"golden.py failed: {error!r}") from None
    results = result if isinstance(result, list | tuple) else [result]
    lists = (each if isinstance(each, list | tuple) else [each] for each in results)
    return inputs, [array for each in lists for array in each]


def _functions(folder: Path) -> tuple[Callable[..., Any] | None, Callable[..., Any]]:
    """The function that makes inputs valid, if there is one, and the golden function.

    The scripts register them in tables: by kind of test, or as the methods of a class.
    """
    names: dict[str, Any] = {}
    for script in ("input.py", "golden.py"):
        if (path := folder / "tests/assets" / script).is_file():
            names |= runpy.run_path(str(path))

    def listed(table: str) -> Any:
        return names.get(next(iter(names.get(table, {}).get("kernel", {}).values()), ""))

    spec = names.get((names.get("__spec__") or {}).get(folder.name, ""))
    golden = listed("__golden__") or (spec.golden if spec else names[f"{folder.name}_golden"])
    return listed("__input__"), golden


def _blocks(program: Program, name: str, test: TilingTest) -> int:
    """A test does not give the number of blocks, but most tiling structs have a field for it."""
    function, cores = entry_of(program, name, test.key).function, Target().vector_cores
    with contextlib.suppress(TypeError):
        fields = list(_scalars(struct_behind(function, function.parameters[-1], ()), 0))
        for pattern in _BLOCK_COUNTS:
            for field, start, size in fields:
                count = int.from_bytes(test.data[start : start + size], "little")
                if pattern.fullmatch(field.rstrip("_")) and 0 < count <= cores:
                    return count
    return cores


def _scalars(struct: ctype.Struct, start: int) -> list[tuple[str, int, int]]:
    found = []
    for field in struct.fields:
        if isinstance(field.type, ctype.Struct):
            found += _scalars(field.type, start + field.offset)
        elif isinstance(field.type, ctype.Scalar):
            found.append((field.name, start + field.offset, field.type.element.bytes))
    return found
