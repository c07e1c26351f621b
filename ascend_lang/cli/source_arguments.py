"""The arguments of a hand-written kernel, from the command line's `key=value` words."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ascend_lang.cli.errors import UserError, arguments_checked
from ascend_lang.cli.request import literal, number
from ascend_lang.cli.tensors import load_tensor
from ascend_lang.emulator import Workspace
from ascend_lang.emulator.operators.definition import Tensor
from ascend_lang.emulator.program import Parameter
from ascend_lang.emulator.source import source_text
from ascend_lang.runtime.samples import random_tensor

_RANDOM_TENSOR = re.compile(r"(?:(?P<dtype>\w+):)?(?P<shape>\d+(?:x\d+)*)")


def with_defaults(
    settings: dict[str, str], names: Sequence[str], tensors: Sequence[Tensor]
) -> dict[str, str]:
    """Unless they are given, an operator has no optional tensors and an empty workspace."""
    pairs = zip(names, tensors, strict=False)
    defaults = {name: "None" for name, tensor in pairs if tensor.presence == "optional"}
    if tensors and len(names) >= len(tensors) + 2:
        defaults[names[-2]] = "0"
    return defaults | settings


def arguments_from(
    settings: dict[str, str], parameters: dict[str, Parameter], tensors: Sequence[Tensor], seed: int
) -> dict[str, Any]:
    """`tensors` is an operator's inputs and outputs, which are the kernel's first parameters."""
    arguments = {}
    for at, (name, (dtype, is_pointer)) in enumerate(parameters.items()):
        text, tensor = settings[name], tensors[at] if at < len(tensors) else None
        dtype = tensor.dtype.numpy if tensor and dtype is None else dtype
        if not is_pointer:
            arguments[name] = number(text)
        elif tensors and not tensor and text.isdecimal():
            arguments[name] = Workspace(int(text))
        elif re.fullmatch(r"\[.*\]", text) or (tensor and tensor.presence == "dynamic"):
            items = enumerate(text.strip("[]").split(","), at << 8)
            arguments[name] = [_pointee(name, item.strip(), dtype, seed, n) for n, item in items]
        else:
            arguments[name] = _pointee(name, text, dtype, seed, at)
    return arguments


def _pointee(name: str, text: str, dtype: np.dtype[Any] | None, seed: int, position: int) -> Any:
    """What a pointer parameter points at: nothing, a struct, a file's content or random data."""
    if text.startswith("{") or text == "None":
        if isinstance(value := literal(text), str):
            raise UserError(f"`{name}` is not a Python dict, as in {name}=\"{{'rows': 4}}\"")
        return value
    if text.lower().endswith(".json"):
        return _fields_in(name, Path(text))
    if text.lower().endswith(".bin"):
        return _raw_array(name, Path(text), np.dtype(np.uint8) if dtype is None else dtype)
    if not (match := _RANDOM_TENSOR.fullmatch(text)):
        return load_tensor(name, text, dtype)
    if not match["dtype"] and dtype is None:
        example = f"{name}=float32:{text}"
        raise UserError(f"`{name}` points at plain bytes, so give a type too: {example}")
    shape = tuple(map(int, match["shape"].split("x")))
    with arguments_checked():
        return random_tensor(shape, match["dtype"] or dtype, seed, position)


def _fields_in(name: str, path: Path) -> dict[str, Any]:
    try:
        fields = json.loads(source_text(path.read_bytes()))
    except (ValueError, RecursionError) as error:
        raise UserError(f"`{name}`: {path} is not JSON ({error})") from None
    if not isinstance(fields, dict):
        raise UserError(f"`{name}`: {path} must hold one object, with a value for each field")
    return fields


def _raw_array(name: str, path: Path, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    data = bytearray(path.read_bytes())
    if len(data) % dtype.itemsize:
        raise UserError(f"`{name}` is {dtype}, but {path} has {len(data)} bytes")
    return np.frombuffer(data, dtype)
