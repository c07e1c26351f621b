"""The type checker's way back into the parser. This module is its `DeferredParser`."""

from functools import partial

from ascend_lang.emulator.frontend.functions import dispatch
from ascend_lang.emulator.frontend.parse import (
    class_definitions,
    declarations,
    names,
    packs,
    typenames,
)
from ascend_lang.emulator.frontend.parse.parser import Parser, parse_all
from ascend_lang.emulator.frontend.preprocess.cursor import TokenSpan
from ascend_lang.emulator.frontend.typecheck import constants
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import symbols
from ascend_lang.emulator.frontend.types.symbols import Argument, Scope, Symbol
from ascend_lang.emulator.frontend.types.values import Arguments, Declaration, Qualified
from ascend_lang.emulator.ir import ctype

call = dispatch.call
class_loader = class_definitions.Loader


def declaration(c: Checker, span: TokenSpan, named: bool) -> Declaration:
    return parse_all(c, span, partial(typenames.declaration, named=named))


def parameter_pack(c: Checker, span: TokenSpan) -> tuple[list[Declaration], bool]:
    pattern = span._replace(end=span.end - (span.tokens[-1].text == "..."))
    return packs.expand(Parser(c, span), pattern, typenames.declaration)


def template_arguments(c: Checker, span: TokenSpan) -> tuple[Argument, ...]:
    return parse_all(c, span, names.argument_list)


def initializer(c: Checker, span: TokenSpan, scope: Scope) -> tuple[Arguments, bool]:
    return parse_all(c, span, declarations.initial_value, scope)


def meaning(c: Checker, definition: symbols.Definition) -> Symbol:
    match definition:
        case symbols.AliasDefinition(type_, declarator):
            if declarator is None:
                return parse_all(c, type_, typenames.type_id)
            return typenames.declaration_in(c, type_, declarator).type
        case symbols.VariableDefinition():
            return declarations.global_variable(c, definition)
        case symbols.UsingDeclaration(target, is_namespace):
            return names.namespace(c, target) if is_namespace else parse_all(c, target, names.parse)
        case symbols.EnumDefinition():
            return declarations.enum_type(c, definition)
        case symbols.EnumeratorDefinition(key, name):
            enum = c.force(c.scope.types_at[key])
            assert isinstance(enum, Qualified) and isinstance(enum.type, ctype.Enum)
            return constants.enumerator(enum.type, name.text, name.location)
