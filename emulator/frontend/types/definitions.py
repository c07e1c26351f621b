"""The tokens of an alias, a global variable or an enum, kept until device code uses it."""

from typing import NamedTuple, TypeAlias

from ascend_lang.emulator.frontend.preprocess.cursor import TokenSpan
from ascend_lang.emulator.frontend.preprocess.lexer import Token


class AliasDefinition(NamedTuple):
    """`using name = type`, or with a declarator `typedef type declarator`."""

    type: TokenSpan
    declarator: TokenSpan | None = None


class VariableDefinition(NamedTuple):
    specifiers: TokenSpan
    rest: TokenSpan  # the declarator and the initial value


class UsingDeclaration(NamedTuple):
    """`using a::b`, or `namespace name = a::b`."""

    target: TokenSpan
    is_namespace: bool = False


class EnumDefinition(NamedTuple):
    name: str
    scoped: bool
    underlying: TokenSpan | None
    body: TokenSpan


class EnumeratorDefinition(NamedTuple):
    """A member of an unscoped enum, as a name in the scope around the enum."""

    enum: int  # its key in that scope's `types_at`
    name: Token


Definition: TypeAlias = (
    AliasDefinition | VariableDefinition | UsingDeclaration | EnumDefinition | EnumeratorDefinition
)
