"""Macro definitions and their expansion."""

import itertools
from dataclasses import dataclass

from ascend_lang.emulator.frontend import limits
from ascend_lang.emulator.frontend.preprocess.lexer import Token, quote, spell, tokens_of
from ascend_lang.emulator.source import invalid

_POSITIONS = ("__LINE__", "__FILE__", "__COUNTER__")


@dataclass(frozen=True)
class Macro:
    body: list[Token]
    parameters: list[str] | None = None
    variadic: bool = False  # the last parameter takes the remaining arguments


def read_definition(name: Token, rest: list[Token]) -> Macro:
    """The macro that `#define name rest...` defines."""
    if not rest or rest[0].text != "(" or rest[0].spaced:
        return _checked(name, Macro(rest))
    texts = [token.text for token in rest]
    if ")" not in texts:
        raise invalid(f"the parameters of macro `{name.text}` are never closed", name.location)
    close = texts.index(")")
    listed = texts[1:close]
    variadic = listed[-1:] == ["..."]
    if variadic:
        listed.pop()
        if not listed or listed[-1] == ",":
            listed.append("__VA_ARGS__")
    if not all(text.isidentifier() for text in listed[::2]) or set(listed[1::2]) - {","}:
        raise invalid(f"the parameters of macro `{name.text}` must be names", name.location)
    return _checked(name, Macro(rest[close + 1 :], listed[::2], variadic))


def _checked(name: Token, macro: Macro) -> Macro:
    if macro.body and "##" in (macro.body[0].text, macro.body[-1].text):
        raise invalid("`##` cannot begin or end a macro", name.location)
    return macro


class Expander:
    """Expands macros. What comes out of one is located where the macro was used."""

    def __init__(self, macros: dict[str, Macro]) -> None:
        self.macros = macros
        self._counter = itertools.count()
        self._handled = 0  # tokens, against `limits.MACRO_TOKENS`

    def expand(self, tokens: list[Token], depth: int = 0) -> list[Token]:
        done: list[Token] = []
        pending = tokens[::-1]
        while pending:
            token = pending.pop()
            macro = self.macros.get(token.text)
            if macro is None or token.text in token.hidden:
                done.append(self._with_position(token) if token.text in _POSITIONS else token)
            elif macro.parameters is None:
                pending += reversed(self._substitute(token, macro, {}, depth))
            elif pending and pending[-1].text == "(":
                arguments = self._arguments(token, macro, pending)
                pending += reversed(self._substitute(token, macro, arguments, depth))
            else:
                done.append(token)
        return done

    def _arguments(self, name: Token, macro: Macro, pending: list[Token]) -> dict[str, list[Token]]:
        parameters = macro.parameters or []
        arguments: list[list[Token]] = [[]]
        pending.pop()
        level = 0
        while pending and (level or pending[-1].text != ")"):
            token = pending.pop()
            level += (token.text == "(") - (token.text == ")")
            limits.NESTING.check(level, token.location)
            rest = macro.variadic and len(arguments) == len(parameters)
            if token.text == "," and not level and not rest:
                arguments.append([])
            else:
                arguments[-1].append(token)
        if not pending:
            raise invalid(f"the arguments of macro `{name.text}` are never closed", name.location)
        pending.pop()
        self._charge(sum(map(len, arguments)), name)
        if macro.variadic and len(arguments) == len(parameters) - 1:
            arguments.append([])
        if len(arguments) != len(parameters) and (parameters or arguments != [[]]):
            problem = f"macro `{name.text}` takes {len(parameters)} arguments, not {len(arguments)}"
            raise invalid(problem, name.location)
        return dict(zip(parameters, arguments, strict=False))

    def _substitute(
        self, name: Token, macro: Macro, arguments: dict[str, list[Token]], depth: int
    ) -> list[Token]:
        limits.MACRO_NESTING.check(max(depth, len(name.hidden)), name.location)
        result: list[Token] = []
        body = macro.body
        pasting = left_is_empty = False
        index = 0
        while index < len(body):
            token = body[index]
            index += 1
            following = body[index].text if index < len(body) else ""
            if token.text == "##":
                pasting = True
                continue
            if token.text == "#" and following in arguments:
                piece = [Token("string", quote(spell(arguments[following])), name.location)]
                index += 1
            elif token.text not in arguments:
                piece = [Token(token.kind, token.text, name.location, token.spaced)]
            elif pasting or following == "##":
                piece = arguments[token.text]
            else:
                piece = self.expand(arguments[token.text], depth + 1)
            self._charge(len(piece) + 1, name)
            if not pasting or left_is_empty:
                result += piece
                left_is_empty = not piece
            elif macro.variadic and result[-1].text == "," and token.text in arguments:
                result[-1:] = [result[-1], *piece] if piece else []  # GNU's `, ##__VA_ARGS__`
                left_is_empty = not piece
            elif piece:
                self._charge(len(result[-1].text) + len(piece[0].text), name)
                result[-1:] = [*_paste(result[-1], piece[0]), *piece[1:]]
            pasting = False
        hidden = name.hidden | {name.text}
        result = [
            Token(t.kind, t.text, t.location, t.spaced, t.hidden | hidden if t.hidden else hidden)
            for t in result
        ]
        self._charge(sum(len(t.text) for t in result if t.kind == "string") // 8, name)
        if result:
            result[0].spaced = name.spaced
        return result

    def _charge(self, tokens: int, name: Token) -> None:
        self._handled += tokens
        limits.MACRO_TOKENS.check(self._handled, name.location)

    def _with_position(self, token: Token) -> Token:
        if token.text == "__FILE__":
            return Token("string", quote(token.location.file), token.location)
        number = token.location.line if token.text == "__LINE__" else next(self._counter)
        return Token("number", str(number), token.location)


def _paste(left: Token, right: Token) -> list[Token]:
    text = left.text + right.text
    joined = [] if text.startswith("/*") else tokens_of(text, left.location.file)
    if len(joined) != 1 and text not in (">>", ">>="):
        raise invalid(f"`{left.text}` and `{right.text}` do not join into a token", left.location)
    return [Token(t.kind, t.text, left.location, left.spaced and t.spaced) for t in joined]
