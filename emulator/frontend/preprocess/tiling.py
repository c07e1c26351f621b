"""The lines of a source that speak to the operator's build: its tiling struct and template keys.

`ASCENDC_TPL_ARGS_DECL` declares the template parameters of a kernel, and `ASCENDC_TPL_SEL` lists
the instances to build. An instance's tiling key has a bit field for each argument.
"""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, NoReturn

from ascend_lang.emulator.frontend import limits
from ascend_lang.emulator.frontend.preprocess import conditions
from ascend_lang.emulator.frontend.preprocess.cursor import Cursor, Stream, TokenSpan
from ascend_lang.emulator.frontend.preprocess.data_types import DATA_TYPES, FORMATS
from ascend_lang.emulator.frontend.preprocess.lexer import Token, spell
from ascend_lang.emulator.source import Location, invalid, unsupported

KEY = "TILING_KEY_VAR"
NO_KEY = 2**64 - 1  # fills the unused places of `TILING_KEY_LIST`
DEFAULT_STRUCT = "__Tiling"  # what `GET_TILING_DATA` reads

_KEYS = limits.Limit("the number of tiling keys", 65_536)
_WITH_ARGUMENTS = ("REGISTER_TILING_DEFAULT", "ASCENDC_TPL_ARGS_DECL", "ASCENDC_TPL_SEL")
_DIRECTIVES = frozenset((*_WITH_ARGUMENTS, "REGISTER_NONE_TILING"))
_WIDTHS = {"DTYPE": 8, "DATATYPE": 8, "FORMAT": 8, "KERNEL_TYPE": 8, "BOOL": 1, "UINT": None}
_RANGES, _LIST = 0, 1  # how a `UINT` gives its values; otherwise it has ranges and then a list
_FIRST_INPUT, _FIRST_OUTPUT = 100_000_000, 900_000_000  # `ASCENDC_TPL_INPUT(0)`, and its twin
_NAMED_VALUES = {
    **{f"C_{type_.name}": type_.number for type_ in DATA_TYPES},
    **{f"C_FORMAT_{name}": number for name, number in FORMATS.items()},
    "true": 1,
    "false": 0,
}


class TensorCodes(NamedTuple):
    """The numbers of the type and the format that one of an operator's tensors is built for."""

    dtype: int
    format: int | None


class _Parameter(NamedTuple):
    name: str
    kind: str
    width: int
    values: list[int]
    tensor: int | None  # the input or output that fixes its value


@dataclass
class Directives:
    key: int | None = None  # the one that the text is being read for
    registers_struct: bool = False  # so the build generates none from the host's definitions
    declaration: TokenSpan | None = None
    selection: TokenSpan | None = None
    key_in_conditions: bool = False  # an `#if` reads the key, so each key has its own text

    def template_keys(
        self, inputs: Sequence[TensorCodes], outputs: Sequence[TensorCodes]
    ) -> dict[int, str]:
        """The template arguments of each selected instance that suits these tensors, by its key."""
        if self.declaration is None or self.selection is None:
            return {}
        tensors = dict(enumerate(inputs, _FIRST_INPUT)) | dict(enumerate(outputs, _FIRST_OUTPUT))
        parameters = [_parameter(*_call(part)) for part in _parts(self.declaration)[1:]]
        if sum(parameter.width for parameter in parameters) > 64:
            raise invalid("these parameters need a key of over 64 bits", self.declaration.location)
        keys: dict[int, str] = {}
        for group in _parts(self.selection):
            choices = _choices(parameters, _call(group)[1], group.location)
            _KEYS.check(len(keys) + math.prod(map(len, choices)), group.location)
            for values in itertools.product(*choices):
                pairs = list(zip(parameters, values, strict=True))
                if all(_suits(parameter, value, tensors) for parameter, value in pairs):
                    keys[_encoded(pairs)] = ", ".join(itertools.starmap(_argument, pairs))
        return keys


def take_directives(stream: Stream, found: Directives) -> Stream:
    """Move the directives into `found`, and put the registered struct where it is read."""
    starts = [at for at, token in enumerate(stream.tokens) if token.text in _DIRECTIVES]
    if not starts:
        return stream
    cursor, pieces = Cursor(stream), []
    structs: list[list[Token]] = []
    for start in starts:
        pieces.append((stream.tokens[cursor.index : start], structs[-1:]))
        cursor.seek(max(start, cursor.index))
        name = cursor.take().text
        inside = cursor.group("(") if name in _WITH_ARGUMENTS else None
        found.registers_struct |= name.startswith("REGISTER")
        if name == "ASCENDC_TPL_ARGS_DECL":
            found.declaration = inside
        elif name == "ASCENDC_TPL_SEL":
            found.selection = inside
        elif inside:
            structs.append(inside.tokens)
    pieces.append((stream.tokens[cursor.index : stream.length], structs[-1:]))
    kept: list[Token] = []
    for tokens, latest in pieces:
        for token in tokens:
            if token.text == DEFAULT_STRUCT and structs:
                kept += [replace(each, location=token.location) for each in (latest or structs)[0]]
            else:
                kept.append(token)
    return Stream(kept, stream.tokens[-1].location)


def refuse_reading(stream: Stream) -> NoReturn:
    """For a `GET_TILING_DATA` in a source that has no default struct."""
    at = next(token.location for token in stream.tokens if token.text == DEFAULT_STRUCT)
    raise unsupported(
        "`GET_TILING_DATA` finds no tiling struct here: name one with `REGISTER_TILING_DEFAULT`, or"
        " load the operator's folder, with an `op_host` that has `REGISTER_TILING_DATA_CLASS`",
        at,
    )


def tested_keys(span: TokenSpan) -> Iterator[TokenSpan]:
    """The `k` of each `TILING_KEY_IS(k)`, which by now reads `TILING_KEY_VAR == (k)`."""
    stream = span.stream
    for at in range(span.start, span.end):
        if stream.tokens[at].text == KEY and stream.tokens[at + 1].text == "==":
            if at + 2 in stream.closer:
                yield TokenSpan(stream, at + 3, stream.closer[at + 2])
            else:
                yield TokenSpan(stream, at + 2, at + 3)


def chosen_key(kernel: str, keys: Collection[int], given: int | None) -> int:
    """The key for a launch, which may leave it out if there is only one."""
    if given is None and len(keys) == 1:
        return next(iter(keys))
    if given is not None and given in keys:
        return given
    problem = "needs a tiling key" if given is None else f"has no tiling key {given}"
    listed = ", ".join(map(str, itertools.islice(keys, 20))) + ", ..." * (len(keys) > 20)
    raise LookupError(f"`{kernel}` {problem}; its keys are {listed}")


def _parts(span: TokenSpan) -> list[TokenSpan]:
    cursor, parts = Cursor(span.stream, span.start), []
    while cursor.index < span.end:
        start = cursor.index
        while cursor.index < span.end and cursor.text != ",":
            cursor.skip()
        if cursor.index > start:
            parts.append(cursor.since(start))
        cursor.accept(",")
    return parts


def _call(span: TokenSpan) -> tuple[Token, list[TokenSpan]]:
    cursor = Cursor(span.stream, span.start)
    return cursor.identifier(), _parts(cursor.group("("))


def _number(span: TokenSpan) -> int:
    tokens = []
    for token in span.tokens:
        if token.kind == "name" and token.text not in _NAMED_VALUES:
            raise invalid(f"`{token.text}` must be a macro that gives a number", token.location)
        is_named = token.kind == "name"
        tokens.append(
            Token("number", str(_NAMED_VALUES[token.text]), token.location) if is_named else token
        )
    return conditions.value(tokens, span.location)


def _parameter(macro: Token, arguments: list[TokenSpan]) -> _Parameter:
    kind = macro.text.removeprefix("ASCENDC_TPL_").removesuffix("_DECL")
    if kind not in _WIDTHS or len(arguments) < 2:
        raise invalid("expected an `ASCENDC_TPL_..._DECL` with a name and values", macro.location)
    name, numbers = spell(arguments[0].tokens), [_number(part) for part in arguments[1:]]
    if (width := _WIDTHS[kind]) is None:
        width = max(numbers[0], 0)
        return _Parameter(name, kind, width, _unsigned(numbers[1:], macro.location), None)
    tensor = next((number for number in numbers if number >= _FIRST_INPUT), None)
    return _Parameter(name, kind, width, numbers, tensor)


def _unsigned(numbers: list[int], at: Location) -> list[int]:
    """The values that `form, ...` stands for in a `UINT` line."""
    if numbers[:1] == [_LIST]:
        return numbers[1:]
    if len(numbers) < 2 or len(numbers) < (end := 2 + 2 * numbers[1]):
        raise invalid("expected a form such as `ASCENDC_TPL_UI_LIST`, and its values", at)
    values: list[int] = []
    for first, last in zip(numbers[2:end:2], numbers[3:end:2], strict=True):
        _KEYS.check(len(values) + last - first, at)
        values += range(first, last + 1)
    return values if numbers[0] == _RANGES else values + numbers[end:]


def _choices(parameters: list[_Parameter], lines: list[TokenSpan], at: Location) -> list[list[int]]:
    """The values that one `ASCENDC_TPL_ARGS_SEL` allows for each parameter."""
    given = {spell(each[0].tokens): each[1:] for _, each in map(_call, lines) if each}
    choices = []
    for parameter in parameters:
        if parameter.name not in given:
            raise invalid(f"this selection has no values for `{parameter.name}`", at)
        values = [_number(part) for part in given[parameter.name]]
        values = _unsigned(values, at) if parameter.kind == "UINT" else values
        if undeclared := set(values).difference(parameter.values):
            raise invalid(f"{min(undeclared)} is not a declared value of `{parameter.name}`", at)
        choices.append(values)
    return choices


def _suits(parameter: _Parameter, value: int, tensors: dict[int, TensorCodes]) -> bool:
    if parameter.tensor is None or (codes := tensors.get(parameter.tensor)) is None:
        return True
    return (codes.format if parameter.kind == "FORMAT" else codes.dtype) in (value, None)


def _encoded(pairs: list[tuple[_Parameter, int]]) -> int:
    """The first parameter has the lowest bits. A `UINT` gives its place in the declared list."""
    key = 0
    for parameter, value in reversed(pairs):
        bits = parameter.values.index(value) if parameter.kind == "UINT" else value
        key = key << parameter.width | bits
    return key


def _argument(parameter: _Parameter, value: int) -> str:
    if parameter.kind == "DATATYPE":
        return next((type_.c_name for type_ in DATA_TYPES if type_.number == value), "void")
    return ("false", "true")[bool(value)] if parameter.kind == "BOOL" else str(value)
