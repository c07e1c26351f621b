"""Deduces a function template's arguments from those of a call."""

from dataclasses import replace

from ascend_lang.emulator.frontend.typecheck import conversions, signatures
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import deduction, symbols
from ascend_lang.emulator.frontend.types.deduction import Deduced
from ascend_lang.emulator.frontend.types.symbols import (
    Argument,
    Expansion,
    FunctionDeclaration,
    Invocation,
    Pack,
)
from ascend_lang.emulator.frontend.types.values import Braces, CValue, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.source import SourceError, invalid


def template_arguments(c: Checker, declaration: FunctionDeclaration, call: Invocation) -> Deduced:
    """Those that the call writes, and those that its arguments imply."""
    written = deduction.by_name(declaration.template or [], call.template_arguments, call.at)
    if not declaration.template or not call.arguments:
        return written
    patterns = signatures.patterns_of(c, declaration, call.at)
    found, arguments = dict(written), call.arguments
    for index, pattern in enumerate(patterns):
        names = {w.name for w in deduction.wildcards(pattern) if w is not symbols.NOT_DEDUCED}
        if isinstance(pattern, Expansion):
            starts = {name: pack for name in names if isinstance(pack := written.get(name), Pack)}
            arguments = arguments[max((len(pack.items) for pack in starts.values()), default=0) :]
            is_deduced = names and arguments and index + 1 == len(patterns)
            if is_deduced and not _extend(pattern, arguments, starts, found):
                raise _failure(declaration, arguments[0])
        elif arguments:
            argument, *arguments = arguments
            is_list = isinstance(argument.expr, Braces)
            if names <= written.keys() or (is_list and not _may_be_array(argument, pattern)):
                continue
            if is_list:  # the items convert, if their type is known already
                trial: Deduced = {}
                deduction.deduce(pattern, _offered(argument, pattern), trial, exact=False)
                found = trial | found
            elif not deduction.deduce(pattern, _offered(argument, pattern), found, exact=False):
                raise _failure(declaration, argument)
    return found


def _extend(
    expansion: Expansion, arguments: list[CValue], starts: dict[str, Pack], found: Deduced
) -> bool:
    """Deduce packs from the last arguments. The call may have written the `starts` of some."""
    for name in starts:
        del found[name]
    offered = [_offered(argument, expansion.pattern) for argument in arguments]
    if not deduction.deduce_each(expansion, offered, found, exact=False):
        return False
    for name, start in starts.items():
        found[name] = Pack(deduction.flattened((start, found[name])))
    return True


def _may_be_array(argument: CValue, pattern: Argument) -> bool:
    """Whether a braced list is for a parameter such as `const T (&)[N]`."""
    if not (isinstance(argument.expr, Braces) and argument.expr.items):
        return False
    type_ = pattern.type if isinstance(pattern, Qualified) and pattern.reference else None
    return isinstance(type_, symbols.TemplatePattern) and type_.template is None


def _failure(declaration: FunctionDeclaration, argument: CValue) -> SourceError:
    name, type_ = declaration.name.text, conversions.decayed_type(argument)
    problem = f"the template arguments of `{name}` cannot be deduced from this `{type_}`"
    return invalid(problem, argument.location)


def _offered(argument: CValue, pattern: Argument) -> Qualified:
    """The type that an argument offers for deduction. For `T&&`, an lvalue offers a reference."""
    if isinstance(argument.expr, Braces) and _may_be_array(argument, pattern):
        items = argument.expr.items
        return Qualified(ctype.Array(conversions.decayed_type(items[0]), len(items)))
    if not isinstance(pattern, Qualified) or not pattern.reference:
        return Qualified(conversions.decayed_type(argument))
    is_plain = isinstance(pattern.type, symbols.Wildcard) and not pattern.const
    is_lvalue = argument.lvalue and not argument.expiring
    offered = Qualified(argument.type, argument.const, space=tree.space_of(argument.expr))
    if is_plain and pattern.reference == "&&":
        return replace(offered, reference="&") if is_lvalue else replace(offered, const=False)
    return offered
