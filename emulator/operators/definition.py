"""An operator's definition: its tensors, and the combinations of types that it is built for."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ascend_lang.emulator.frontend.preprocess.data_types import DATA_TYPES, FORMATS, DataType
from ascend_lang.emulator.frontend.preprocess.tiling import TensorCodes
from ascend_lang.emulator.operators.host_code import calls, read_code
from ascend_lang.emulator.source import source_text

CHIP = "ascend950"
_CHIPS = (CHIP, "ascend910_95")  # the second is its earlier name
_BY_NAME = {name: type_ for type_ in DATA_TYPES for name in (type_.name, type_.c_name, type_.dtype)}
_CLASS = re.compile(r"\bclass\s+(\w+)\s*(?:final\s*)?:\s*public\s+(?:ops::)?OpDef\b")
_LOOP = re.compile(r"for\s*\([^:;()]*?(\w+)\s*:([^()]+)\)\s*\{?([^;]*(?:In|Out)put\s*\([^;]*;)")
_TENSOR = re.compile(r'(\w+)\s*(?:->|\.)\s*(Input|Output)\s*\(\s*"(\w+)"\s*\)([^;]*)')


class Tensor(NamedTuple):
    """An input or an output, in one combination of types."""

    name: str
    is_output: bool
    dtype: DataType
    format: str
    presence: str  # required, optional, or dynamic for a list of tensors

    @property
    def codes(self) -> TensorCodes:
        return TensorCodes(self.dtype.number, FORMATS.get(self.format))


Combination = tuple[Tensor, ...]


@dataclass
class Definition:
    name: str = ""  # as in `LeakyRelu`
    kernel_file: str | None = None  # without its suffix
    combinations: list[Combination] = field(default_factory=list)
    attributes: list[str] = field(default_factory=list)  # their names, in order

    def chosen(self, dtypes: object) -> Combination:
        """The first combination that has these types: one for the first input, or a dict."""
        if not self.combinations:
            return _undeclared(dtypes)
        first = self.combinations[0]
        if dtypes is None:
            return first
        given = dtypes if isinstance(dtypes, Mapping) else {first[0].name: dtypes}
        names = [tensor.name.lower() for tensor in first]
        wanted = {}
        for name, dtype in given.items():
            if str(name).lower() not in names:
                listed = ", ".join(dict.fromkeys(tensor.name for tensor in first))
                raise ValueError(f"dtypes: {self.name} has no tensor {name!r}; it has {listed}")
            wanted[names.index(name.lower())] = data_type(dtype)
        for combination in self.combinations:
            if all(combination[at].dtype == dtype for at, dtype in wanted.items()):
                return combination
        declared = (" ".join(each[at].dtype.dtype for at in wanted) for each in self.combinations)
        asked = ", ".join(f"{first[at].name}={dtype.dtype}" for at, dtype in wanted.items())
        choices = "; ".join(dict.fromkeys(declared))
        raise ValueError(f"dtypes: {self.name} is not declared for {asked}; it takes {choices}")


def data_type(dtype: Any) -> DataType:
    name = str(dtype).removeprefix("torch.").removesuffix("fnu")
    if name not in _BY_NAME and isinstance(dtype, type):
        name = np.dtype(dtype).name.removesuffix("fnu")
    if name not in _BY_NAME:
        raise ValueError(f"dtypes: {dtype!r} is not an element type, such as 'float16'")
    return _BY_NAME[name]


def _undeclared(dtypes: object) -> Combination:
    """With no definition to choose from, the caller's types are the only ones."""
    if not isinstance(dtypes, Mapping | None):
        raise ValueError("dtypes: no declared types were found, so give a dict by tensor name")
    given = (dtypes or {}).items()
    return tuple(
        Tensor(str(name), False, data_type(type_), "ND", "required") for name, type_ in given
    )


def type_macros(combination: Combination) -> dict[str, object]:
    macros: dict[str, object] = {}
    for tensor in combination:
        name = tensor.name.upper()
        name += "_REF" * (f"DTYPE_{name}" in macros)  # an output that is also an input
        macros[f"DTYPE_{name}"] = tensor.dtype.c_name
        macros[f"ORIG_DTYPE_{name}"] = tensor.dtype.name
        macros[f"FORMAT_{name}"] = f"FORMAT_{tensor.format}"
    return macros


def definitions_in(host: Path, files: list[Path]) -> list[Definition]:
    """The operators that the files of an `op_host` folder define."""
    found = []
    for text in (read_code(path) for path in files if "OpDef" in source_text(path.read_bytes())):
        classes = list(_CLASS.finditer(text))
        ends = [match.start() for match in classes[1:]] + [len(text)]
        found += [
            _from_class(match[1], text[match.start() : end], text)
            for match, end in zip(classes, ends, strict=False)
        ]
    if len(found) <= 1 and not any(definition.combinations for definition in found):
        for path in sorted(host.glob(f"config/{CHIP}/*_binary.json")):
            name, combinations = _from_configuration(path)
            return [Definition(name, found[0].kernel_file if found else None, combinations)]
    return found


def _from_class(name: str, body: str, file: str) -> Definition:
    """The 950's configuration may declare a tensor again, with other types."""
    body = _LOOP.sub(lambda loop: _unrolled(loop, file), body)
    configurations = [
        arguments[-1]
        for _, arguments in calls(body, "AddConfig")
        if arguments[0].strip('"') in _CHIPS
    ]
    chains: dict[tuple[str, str], str] = {}
    for owner in ("this", *configurations):
        chains |= {(m[2], m[3]): m[4] for m in _TENSOR.finditer(body) if m[1] == owner}
    named = [
        match[1]
        for owner in configurations
        for match in re.finditer(rf'\b{re.escape(owner)}\b[^;]*"opFile\.value"\s*,\s*"(\w+)"', body)
    ]
    attributes = list(dict.fromkeys(re.findall(r'\bAttr\s*\(\s*"(\w+)"', body)))
    return Definition(name, named[-1] if named else None, _combinations(chains, file), attributes)


def _unrolled(loop: re.Match[str], file: str) -> str:
    """A loop that declares a tensor for each name of a list, as one statement for each."""
    variable, names, statement = loop.groups()
    quoted = _listed('"', names, file)
    return "".join(re.sub(rf"\(\s*{variable}\b[^)]*\)", f'({name}")', statement) for name in quoted)


def _combinations(chains: dict[tuple[str, str], str], file: str) -> list[Combination]:
    """The n-th combination has each tensor's n-th type. There is none if a list is computed."""
    columns: dict[str, list[Tensor]] = {}
    for (kind, name), chain in sorted(chains.items(), key=lambda item: item[0][0]):
        given = {match[1]: arguments[0] for match, arguments in calls(chain, r"[A-Z]\w+")}
        followed = columns.get("Input " + given.get("Follow", "").strip('"'), [])
        types = _listed("DT_", given.get("DataType", given.get("DataTypeList", "")), file)
        types = types or [tensor.dtype.name for tensor in followed]
        formats = _listed("FORMAT_", given.get("Format", given.get("FormatList", "")), file)
        formats = [format_.removeprefix("FORMAT_") for format_ in formats] or ["ND"]
        presence = given.get("ParamType", "required").rpartition(":")[2].lower()
        if not types or not set(types) <= set(_BY_NAME):
            return []
        columns[f"{kind} {name}"] = [
            Tensor(name, kind == "Output", _BY_NAME[type_], formats[at % len(formats)], presence)
            for at, type_ in enumerate(types)
        ]
    count = max(map(len, columns.values()), default=0)
    return [tuple(column[at % len(column)] for column in columns.values()) for at in range(count)]


def _listed(prefix: str, argument: str, file: str) -> list[str]:
    """The constants in a list, which may be written in place, in a variable or in a macro."""
    name = argument.strip("{} \n")
    if name.isidentifier() and not name.startswith(prefix):
        declared = re.search(rf"\b{name}(?:\[\w*\])?\s*(?:=\s*)?[{{(]([^;]*);", file)
        declared = re.search(rf"#\s*define\s+{name}\b((?:.*\\\n)*.*)", file) or declared
        argument = declared[1] if declared else ""
    return re.findall(rf"(?<!\w){prefix}\w+", argument)


def _from_configuration(path: Path) -> tuple[str, list[Combination]]:
    """The list of binaries to build, which has the types that a definition computes."""

    def tensor(entry: Any, is_output: bool) -> Tensor:
        entry = entry[0] if isinstance(entry, list) else entry
        dtype = data_type(entry["dtype"])
        format_, presence = entry.get("format", "ND"), entry.get("paramType", "required")
        return Tensor(entry["name"], is_output, dtype, format_, presence)

    try:
        content = json.loads(source_text(path.read_bytes()))
        return content["op_type"], [
            tuple(
                tensor(entry, side == "outputs")
                for side in ("inputs", "outputs")
                for entry in binary[side]
                if entry
            )
            for binary in content["op_list"]
        ]
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{path} is not a list of an operator's binaries: {error!r}") from None
