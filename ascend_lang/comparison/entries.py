"""Hand-written Ascend C as a device takes it. The emulator's front end knows its parameters."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ascend_lang.device.entry import EntryParameter, EntryPoint
from ascend_lang.emulator.arguments import TensorArgument, pack
from ascend_lang.emulator.execution.translate.functions import Entry
from ascend_lang.emulator.frontend.preprocess.preprocessor import Inputs
from ascend_lang.emulator.frontend.unit import TranslationUnit
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.hardware.dtypes import U32, U64
from ascend_lang.hardware.target import Memory, Target

_NOT_CODE = re.compile(r'//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"|^[ \t]*#(?:\\\n|.)*', re.MULTILINE)


class NotComparable(Exception):
    """A launch cannot be repeated on the device. The message says why, and starts in lower case."""


def flattened(
    function: tree.Function, arguments: Sequence[Any]
) -> tuple[tuple[EntryParameter, ...], list[Any]]:
    """Parameters and values, in which a struct is a run of words that keep its alignment."""
    pairs: list[tuple[EntryParameter, Any]] = []
    for parameter, value in zip(function.parameters, arguments, strict=True):
        name, type_ = parameter.name, parameter.type
        if isinstance(type_, ctype.Pointer):
            pairs.append((EntryParameter(name), value if type(value) is TensorArgument else None))
        elif element := ctype.element_of(type_):
            pairs.append((EntryParameter(name, element), value))
        else:
            if any(isinstance(leaf, ctype.Pointer) for leaf in ctype.leaf_types(type_)):
                raise NotComparable("it takes a struct that holds a pointer")
            if ctype.alignment_of(type_) > U64.bytes:
                raise NotComparable("it takes a struct that is aligned to more than 8 bytes")
            word = U64 if ctype.alignment_of(type_) == U64.bytes else U32
            raw = np.zeros(ctype.round_up(ctype.size_of(type_), word.bytes), np.uint8)
            pack(raw, type_, value)
            pairs += [(EntryParameter(name, word), n) for n in raw.view(word.numpy).tolist()]
    return tuple(parameter for parameter, _ in pairs), [value for _, value in pairs]


def hand_written(
    unit: TranslationUnit,
    name: str,
    entry: Entry,
    parameters: tuple[EntryParameter, ...],
    target: Target,
) -> EntryPoint:
    """Its text does not say how much UB it needs, so it claims all that its arrays leave."""
    symbol = name.partition("<")[0].rpartition("::")[2].strip()
    if unit.build.host_structs or unit.tiling_keys(name):
        raise NotComparable("it needs the vendor's build of operators, for its tiling")
    room = target.memories[Memory.UB].usable_bytes(entry.uses_simt)
    ub_bytes = max(0, room - unit.static_ub_bytes[entry.function])
    source = _with_c_linkage(unit.inputs.text, symbol)
    return EntryPoint(
        source, symbol, parameters, ub_bytes, flags=_flags(unit.inputs, unit.build.includes.folders)
    )


def _with_c_linkage(text: str, name: str) -> str:
    """ACL finds a kernel by its symbol, which is its name only if it is `extern "C"`."""
    code = _NOT_CODE.sub(lambda found: " " * len(found[0]), text)
    declarations = re.finditer(rf"\b__global__\b[^;{{}}]*?\b{re.escape(name)}\s*\(", code)
    for found in reversed(list(declarations)):
        head = code[max(code.rfind(end, 0, found.start()) for end in ";{}") + 1 : found.start()]
        if re.search(r"\btemplate\b", head):
            raise NotComparable("it is a template, whose symbol we cannot name")
        if not re.search(r"\bextern\b", head):
            start = found.start() - len(head.lstrip())
            text = f'{text[:start]}extern "C" {text[start:]}'
    return text


def _flags(inputs: Inputs, include: Sequence[Path]) -> tuple[str, ...]:
    flags = [f"-D{name}={value}" for name, value in inputs.macros.items()]
    if inputs.headers:
        # The cache of binaries is keyed by flags, and must notice a header that was edited.
        digest = hashlib.sha256(b"\0".join(header.read_bytes() for header in inputs.headers))
        flags.append(f"-DASCEND_LANG_HEADERS_{digest.hexdigest()}")
        own = [inputs.path.parent] if inputs.path else []
        flags += [f"-I{folder.absolute()}" for folder in (*own, *include)]
    return tuple(flags)
