"""Reads a sample's launch out of its host code, which is never compiled or run.

It can do so where the code loads files, launches one kernel with constants, and saves files.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ascend_lang.emulator.frontend.preprocess import conditions, tiling
from ascend_lang.emulator.frontend.preprocess.cursor import Cursor, Stream
from ascend_lang.emulator.frontend.preprocess.includes import IncludePath
from ascend_lang.emulator.frontend.preprocess.lexer import Token, tokens_of
from ascend_lang.emulator.frontend.preprocess.preprocessor import preprocess
from ascend_lang.emulator.operators.host_code import calls
from ascend_lang.emulator.source import BUILT_IN, SourceError
from ascend_lang.hardware.dtypes import ELEMENT_TYPES

_SIZES = {element.c_name: element.bytes for element in ELEMENT_TYPES.values()} | {"int": 4}
_LAUNCH = re.compile(r"(\w+) (?:< ([^;]*?) > )?<< < ([^,]+),[^;]*?> > > \(([^;]*)\) ;")
_MAX_DEPTH = 16  # of constants that are defined by other constants


class UnreadableError(Exception):
    """The launch depends on something that the host code computes."""


class DeviceBuffer(NamedTuple):
    size: int
    loaded_from: str | None  # the stem of a file
    saved_as: str | None


class HostLaunch(NamedTuple):
    kernel: str
    blocks: int
    arguments: list[DeviceBuffer | int | float]


def launch_in(path: Path, defines: Mapping[str, object], includes: IncludePath) -> HostLaunch:
    stream, _ = preprocess(path, BUILT_IN, defines, includes, tiling.Directives())
    text = _spaced(_taken_arms(stream))
    launches = list(_LAUNCH.finditer(text))
    if len(launches) != 1:
        raise UnreadableError("its host code does not make exactly one launch")
    name, template, blocks, listed = launches[0].groups()
    before = text[: launches[0].start()]
    if template:
        name += f"<{_spelt_out(template, before)}>"
    arguments = [_argument(each.strip(), text, before) for each in listed.split(",")]
    if not any(isinstance(each, DeviceBuffer) and each.saved_as for each in arguments):
        raise UnreadableError("its host code saves no result")
    return HostLaunch(name, _integer(blocks, before), arguments)


def _spaced(tokens: list[Token]) -> str:
    return " ".join(token.text for token in tokens)


def _taken_arms(stream: Stream) -> list[Token]:
    """The tokens, without the arms of each `if` that constants decide against."""
    kept: list[Token] = []
    untaken: set[int] = set()  # where an `else` follows an arm that was taken
    cursor = Cursor(stream)
    while cursor.token.kind != "end":
        start = cursor.index
        if start in untaken:
            while cursor.accept("else"):
                cursor.skip_until("{")
                cursor.skip()
            untaken.remove(start)
            continue
        kept.append(cursor.take())
        if kept[-1].text == "if" and (cursor.accept("constexpr") or cursor.text == "("):
            condition = _spaced(cursor.group("(").tokens)
            holds = _decided(condition, kept) if cursor.text == "{" else None
            if holds:
                untaken.add(stream.closer[cursor.index] + 1)
            elif holds is not None:
                cursor.skip()
    return kept


def _decided(condition: str, before: list[Token]) -> bool | None:
    try:
        return bool(_integer(condition, _spaced(before), constants_only=True))
    except UnreadableError:
        return None


def _spelt_out(expression: str, before: str, constants_only: bool = False, depth: int = 0) -> str:
    """An expression with each name replaced by the last value that it was given."""
    declared = r"\bconst(?:expr)? [\w: ]*?" if constants_only else r"(?<![.>] )\b"

    def value(name: re.Match[str]) -> str:
        given = list(re.finditer(rf"{declared}{name[0]} = ([^;,{{}}]+)[;,]", before))
        if not given or depth > _MAX_DEPTH:
            return name[0]
        is_constant = re.search(r"\bconst(expr)? [\w: ]*$", before[: given[-1].start()][-80:])
        passed = rf"\b(?!aclrt|ReadFile)\w+ \(( [^;()]* ,)? (& )?{name[0]} [,)]"
        if not (constants_only or is_constant) and re.search(passed, before[given[-1].end() :]):
            return name[0]  # the call may set it
        inner = _spelt_out(
            given[-1][1].strip(), before[: given[-1].start()], constants_only, depth + 1
        )
        return inner if re.fullmatch(r"[\w.]+|[\w ]+(:: \w+ ?)+", inner) else f"( {inner} )"

    return re.sub(r"(?<![\w.])(?<!:: )[^\W\d]\w*", value, expression)


def _integer(expression: str, before: str, constants_only: bool = False) -> int:
    text = _spelt_out(expression, before, constants_only)
    text = re.sub(r"sizeof \( (\w+) \)", lambda m: str(_SIZES.get(m[1], m[0])), text)
    text = re.sub(r"static_cast < (u?int(32|64)_t|size_t) >", "", text)
    tokens = tokens_of(text, "<host code>")
    try:
        if all(token.kind != "name" or token.text in ("true", "false") for token in tokens):
            return conditions.value(tokens, BUILT_IN)
    except SourceError:
        pass
    raise UnreadableError("its host code computes an argument")


def _argument(text: str, code: str, before: str) -> DeviceBuffer | int | float:
    def arguments_of(function: str) -> list[list[str]]:
        return [given for _, given in calls(code, function) if len(given) >= 3]

    name = _last_name(text)
    sizes = [given[1] for given in arguments_of("aclrtMalloc") if _last_name(given[0]) == name]
    if not sizes:
        literal = re.fullmatch(r"(\d+\.\d*)f?", _spelt_out(text, before))
        return float(literal[1]) if literal else _integer(text, before)
    copies = [(_last_name(given[0]), _last_name(given[2])) for given in arguments_of("aclrtMemcpy")]
    loaded = {_last_name(given[2]): given[0] for given in arguments_of("ReadFile")}
    saved = {_last_name(given[1]): given[0] for given in arguments_of("WriteFile")}
    sources = [loaded.get(source, "") for target, source in copies if target == name]
    targets = [saved[target] for target, source in copies if source == name and target in saved]
    if not all(path.startswith('"') for path in sources + targets):
        raise UnreadableError("its host code computes an input or a tiling")
    stems = (Path(paths[0].strip('"')).stem if paths else None for paths in (sources, targets))
    return DeviceBuffer(_integer(sizes[0], before), *stems)


def _last_name(text: str) -> str:
    return "".join(re.findall(r"\w+", text.replace(". data ( )", ""))[-1:])
