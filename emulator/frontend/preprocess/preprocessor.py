"""Reads files and follows their directives: includes, conditions and macro definitions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

from ascend_lang.emulator.frontend import limits
from ascend_lang.emulator.frontend.keywords import PACKED, UNDEFINED_MACRO, UNROLL
from ascend_lang.emulator.frontend.preprocess import conditions, data_types, lexer, tiling
from ascend_lang.emulator.frontend.preprocess.cursor import Cursor, Stream
from ascend_lang.emulator.frontend.preprocess.includes import IncludePath
from ascend_lang.emulator.frontend.preprocess.lexer import Token, spell, tokens_of
from ascend_lang.emulator.frontend.preprocess.macros import Expander, Macro, read_definition
from ascend_lang.emulator.source import BUILT_IN, Location, MissingHeaderError, invalid, source_text

_ALTERNATIVE_SPELLINGS = {"and": "&&", "or": "||", "not": "!", "not_eq": "!=", "xor": "^"}
_KEPT_HEADER_BYTES = 150_000
# These headers make common calls keep more state, so only a source that asks for it gets them.
_HEADERS_BY_WORD = {
    "GetSize": "global_sizes",
    "GetReduceRepeatSumSpr": "last_sum",
    "GetAccVal": "last_sum",
}
_DEFINES_ASSERTS = re.compile(r"kernel_operator.*|(basic_api|c_api|simt_api|utils/debug)/.*")


@dataclass
class _OpenIf:
    location: Location
    active: bool
    settled: bool  # no later arm can be taken
    in_else: bool = False


@dataclass(frozen=True)
class Inputs:
    """What another compiler needs, to read the same source."""

    text: str
    path: Path | None
    headers: tuple[Path, ...]  # the files that it included, directly or not
    macros: Mapping[str, str]
    library_files: frozenset[str]  # the headers that came from include folders, as in a `Location`


def preprocess(
    source: str | Path,
    start: Location,
    defines: Mapping[str, object],
    includes: IncludePath,
    directives: tiling.Directives,
    on_cube: bool = False,
) -> tuple[Stream, Inputs]:
    """What the source tells an operator's build goes into `directives`."""
    preprocessor = Preprocessor(includes, directives, on_cube)
    for name, value in defines.items():
        preprocessor.define(name, value)
    preprocessor.define_asserts()  # the emulator also knows them in a text with no includes
    if isinstance(source, str):
        text, path = source, None
    else:
        text, path = preprocessor.load(source, start), source
    preprocessor.read(text, start, path, 0)
    inputs = Inputs(
        text,
        path and path.absolute(),
        (*preprocessor.headers,),
        preprocessor.given,
        frozenset(preprocessor.library_files),
    )
    stream = _without_attributes(Stream(preprocessor.output, start))
    return tiling.take_directives(stream, directives), inputs


def built_in_headers(source: Stream, with_cube: bool) -> list[Stream]:
    """The declarations that are read before a source."""
    names = [
        "type_traits",
        "utility",
        "standard",
        "constants",
        "allocators",
        "queues",
        "threads",
        "scalars",
        "copies",
        "sync",
        "tensor_calls",
        "operators",
        *("cube", "fixpipe") * with_cube,
    ]
    words = {token.text for token in source.tokens}
    names += dict.fromkeys(name for word, name in _HEADERS_BY_WORD.items() if word in words)
    return list(map(_built_in_header, names))


@cache
def _built_in_header(name: str) -> Stream:
    tokens = tokens_of(_built_in_text(f"{name}.h"), f"<{name}.h>")
    return Stream(tokens, tokens[0].location, built_in=True)


@lru_cache(maxsize=128)
def _header_lines(text: str, file: str) -> list[list[Token]]:
    """A header is included many times, by one source and by many."""
    return list(lexer.lines_of(text, file))


@cache
def _built_in_text(name: str) -> str:
    return (Path(__file__).parent / "include" / name).read_text(encoding="utf-8")


@cache
def _predefined_macros(on_cube: bool) -> Mapping[str, Macro]:
    texts = *map(_built_in_text, ("macros.h", "tiling_macros.h")), data_types.macro_definitions()
    kind = f"#define {'__DAV_CUBE__' if on_cube else '__DAV_VEC__'} 1"
    lines = lexer.lines_of("\n".join([*texts, kind]), BUILT_IN.file)
    return {name.text: read_definition(name, rest) for _, _, name, *rest in lines}


class Preprocessor:
    def __init__(
        self,
        includes: IncludePath,
        directives: tiling.Directives | None = None,
        on_cube: bool = False,
    ) -> None:
        self._includes, self._directives = includes, directives or tiling.Directives()
        self.output: list[Token] = []
        self.library_files: set[str] = set()
        self.headers: list[Path] = []
        self.given: dict[str, str] = {}  # the caller's macros
        self._macros = dict(_predefined_macros(on_cube))
        self._expander = Expander(self._macros)
        self._packing: list[Token | None] = [None]  # the stack of `#pragma pack`
        self._once: set[Path] = set()
        self._texts: set[str] = set()
        self._bytes = self._tokens = 0
        self._has_toolkit = False

    def define(self, name: str, value: object) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"[^\W\d]\w*(\([\w, .]*\))?", name):
            raise ValueError(f"defines: {name!r} is not a macro name")
        text = "1" if value is None else str(int(value) if isinstance(value, bool) else value)
        first, *rest = tokens_of(f"{name} {text}", "<defines>")
        self._macros[first.text] = read_definition(first, rest)
        self.given[name] = text

    def define_asserts(self) -> None:
        self.read(_built_in_text("asserts.h"), BUILT_IN, None, 0)

    def more(self, text: str, file: str) -> Stream:
        """The tokens of a further text, which sees the macros of those before it."""
        self.output, start = [], Location(file, 1, 1)
        self.read(text, start, None, 0)
        return _without_attributes(Stream(self.output, start))

    def load(self, path: Path, at: Location) -> str:
        with path.open("rb") as file:
            data = file.read(limits.SOURCE_BYTES.most + 1)
        limits.SOURCE_BYTES.check(len(data), at)
        return source_text(data)

    def read(self, text: str, start: Location, path: Path | None, depth: int) -> None:
        self._bytes += len(text) * (path is None or text not in self._texts)
        self._texts.add(text)
        limits.SOURCE_BYTES.check(self._bytes, start)
        branches: list[_OpenIf] = []
        code: list[Token] = []
        is_kept = depth > 0 and len(text) < _KEPT_HEADER_BYTES
        for line in (_header_lines if is_kept else lexer.lines_of)(text, start.file):
            active = not branches or branches[-1].active
            self._tokens += len(line) if active or not is_kept else 1
            limits.TOKENS.check(self._tokens, line[0].location)
            if line[0].text != "#":
                code += line if active else ()
            elif len(line) > 1 and not self._branch(line[1], line[2:], branches, path) and active:
                self._emit(code)
                code = []
                self._directive(line[1], line[2:], path, depth)
        if branches:
            raise invalid("this `#if` has no `#endif`", branches[-1].location)
        self._emit(code)

    def _branch(
        self, name: Token, rest: list[Token], branches: list[_OpenIf], path: Path | None
    ) -> bool:
        """Follow the directive if it is one of the `#if` family."""
        if name.text in ("if", "ifdef", "ifndef"):
            limits.IF_NESTING.check(len(branches) + 1, name.location)
            reachable = not branches or branches[-1].active
            taken = reachable and self._holds(name, rest, path)
            branches.append(_OpenIf(name.location, taken, taken or not reachable))
        elif name.text not in ("elif", "else", "endif"):
            return False
        elif not branches or (branches[-1].in_else and name.text != "endif"):
            raise invalid(f"this `#{name.text}` has no `#if`", name.location)
        elif name.text == "endif":
            branches.pop()
        else:
            branch = branches[-1]
            branch.in_else = name.text == "else"
            branch.active = not branch.settled and (branch.in_else or self._holds(name, rest, path))
            branch.settled |= branch.active
        return True

    def _holds(self, directive: Token, rest: list[Token], path: Path | None) -> bool:
        if directive.text in ("ifdef", "ifndef"):
            defined = _macro_name(directive, rest).text in self._macros
            return defined == (directive.text == "ifdef")
        cursor = Cursor(Stream(rest, directive.location))
        tokens = []
        while cursor.token.kind != "end":
            token = cursor.take()
            if token.text == "defined":
                operand = cursor.group("(").tokens if cursor.text == "(" else [cursor.take()]
                found = _macro_name(token, operand).text in self._macros
            elif token.text == "__has_include":
                header = spell(cursor.group("(").tokens)[1:-1]
                found = bool(self._includes.find(header, path)) or not self._includes.needs_file(
                    header
                )
            else:
                tokens.append(token)
                continue
            tokens.append(Token("number", str(int(found)), token.location))
        expanded = [_standard_spelling(token) for token in self._expander.expand(tokens)]
        for at, token in enumerate(expanded):
            if token.text == tiling.KEY:
                self._directives.key_in_conditions = True
                expanded[at] = Token("number", f"{self._directives.key or 0}UL", token.location)
        return conditions.value(expanded, directive.location) != 0

    def _directive(self, name: Token, rest: list[Token], path: Path | None, depth: int) -> None:
        if name.text in ("define", "undef"):
            macro = _macro_name(name, rest)
            if macro.text == UNDEFINED_MACRO:
                return  # the emulator's meaning stays, whatever the device is given
            if name.text == "define":
                self._macros[macro.text] = read_definition(macro, rest[1:])
            else:
                self._macros.pop(macro.text, None)
        elif name.text == "include":
            self._include(name, rest, path, depth)
        elif name.text == "error":
            raise invalid(f"#error {spell(rest)}", name.location)
        elif name.text == "pragma":
            self._pragma(name, rest, path)
        elif name.text not in ("warning", "line") and name.kind != "number":
            raise invalid(f"`#{name.text}` is not a directive", name.location)

    def _include(self, name: Token, rest: list[Token], path: Path | None, depth: int) -> None:
        if rest and rest[0].kind == "name":
            rest = self._expander.expand(rest)
        if rest and rest[0].text == "<" and rest[-1].text == ">":
            header, path = "".join(token.text for token in rest[1:-1]), None
        elif len(rest) == 1 and rest[0].kind == "string":
            header = rest[0].text[1:-1]
        else:
            raise invalid('expected `#include "file"` or `#include <file>`', name.location)
        at = rest[0].location
        found = self._includes.find(header, path)
        if found is None:
            if rest[0].text == "<" or not self._includes.needs_file(header):
                self._include_external(header)
                return
            advice = self._includes.advice(header, path)
            raise MissingHeaderError(f"cannot find the header `{header}`{advice}", at)
        if found.resolve() in self._once:
            return
        limits.INCLUDE_DEPTH.check(depth + 1, at)
        try:
            text = self.load(found, at)
        except OSError as error:
            raise invalid(f"cannot read `{header}`: {error.strerror}", at) from None
        if path is None or str(path) in self.library_files or found != path.parent / header:
            self.library_files.add(str(found))
        self.headers.append(found.absolute())
        self.read(text, Location(str(found), 1, 1), found, depth + 1)

    def _include_external(self, header: str) -> None:
        """A header of the system or the toolkit, whose include guard lets it act only once."""
        if not self._has_toolkit and _DEFINES_ASSERTS.fullmatch(header):
            self._has_toolkit = True
            self.define_asserts()

    def _pragma(self, name: Token, rest: list[Token], path: Path | None) -> None:
        kind = rest[0].text if rest else ""
        if kind == "once" and path:
            self._once.add(path.resolve())
        elif kind in ("unroll", "nounroll"):
            default = Token("number", "0" if kind == "unroll" else "1", name.location)
            self.output += _marker(UNROLL, self._expander.expand(rest[1:]) or [default], name)
        elif kind == "pack":
            self._pack(rest)

    def _pack(self, rest: list[Token]) -> None:
        words = [token.text for token in rest]
        size = next((token for token in rest if token.kind == "number"), None)
        if "push" in words:
            self._packing.append(size or self._packing[-1])
        elif "pop" not in words:
            self._packing[-1] = size
        elif len(self._packing) > 1:
            self._packing.pop()

    def _emit(self, code: list[Token]) -> None:
        """Expand code. Under `#pragma pack`, each class that it defines is marked as packed."""
        tokens, size = self._expander.expand(code), self._packing[-1]
        if size is None:
            self.output += tokens
            return
        for index, token in enumerate(tokens):
            self.output.append(token)
            follows = [later.text for later in tokens[index + 1 : index + 3]]
            is_class = token.text in ("struct", "class") and tokens[index - 1].text != "enum"
            if is_class and {"{", ":", "alignas"}.intersection(follows):
                self.output += _marker(PACKED, [size], token)


def _macro_name(directive: Token, rest: list[Token]) -> Token:
    if not rest or rest[0].kind != "name":
        raise invalid(f"`{directive.text}` needs a macro name", directive.location)
    return rest[0]


def _marker(name: str, arguments: list[Token], near: Token) -> list[Token]:
    """The tokens of `name(arguments)`, which stand for a pragma or an attribute."""
    opener, closer = (Token("symbol", text, near.location) for text in "()")
    return [Token("name", name, near.location), opener, *arguments, closer]


def _standard_spelling(token: Token) -> Token:
    text = _ALTERNATIVE_SPELLINGS.get(token.text)
    return token if text is None else replace(token, kind="symbol", text=text)


def _without_attributes(stream: Stream) -> Stream:
    """Drop attributes, except those that change a layout: `aligned` becomes `alignas`."""
    special = {"__attribute__", "[", *_ALTERNATIVE_SPELLINGS}
    kept: list[Token] = []
    changed = False
    cursor = Cursor(stream)
    for index, token in enumerate(stream.tokens[: stream.length]):
        if index < cursor.index:
            continue
        is_subscript = token.text == "[" and stream.tokens[index + 1].text != "["
        if token.text not in special or is_subscript:
            kept.append(token)
            continue
        changed = True
        cursor.seek(index)
        if token.text == "[":
            cursor.skip()
        elif cursor.accept("__attribute__"):
            kept += _layout_attributes(cursor)
        else:
            kept.append(_standard_spelling(token))
    return Stream(kept, stream.tokens[-1].location) if changed else stream


def _layout_attributes(cursor: Cursor) -> list[Token]:
    stream, start, end = cursor.group("(")
    kept = []
    for index in range(start, end):
        token = stream.tokens[index]
        if token.text.strip("_") == "packed":
            kept += _marker(PACKED, [Token("number", "1", token.location)], token)
        elif token.text.strip("_") == "aligned" and index + 1 in stream.closer:
            amount = stream.tokens[index + 1 : stream.closer[index + 1] + 1]
            kept += [replace(token, text="alignas"), *amount]
        elif token.text.strip("_") in ("ext_vector_type", "vector_size"):  # refused once it is used
            bound = tokens_of(f'[__emulated(false, "a type with `{token.text}`")]', "")
            kept += [replace(each, location=token.location) for each in bound]
    return kept
