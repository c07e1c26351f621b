"""Deduces a class template's arguments from an initial value, as in `Pair p{1, 2.0f}`."""

from dataclasses import replace

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.typecheck import conversions, overloads, templates
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import (
    builtin_templates,
    classes,
    deduction,
    symbols,
    values,
)
from ascend_lang.emulator.frontend.types.symbols import (
    FunctionDeclaration,
    Invocation,
    OverloadSet,
    Template,
)
from ascend_lang.emulator.frontend.types.values import Braces, CValue, Qualified
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.source import Location, SourceError, unsupported


def deduced(c: Checker, written: Qualified, arguments: values.Arguments, at: Location) -> Qualified:
    """The type, with the template arguments that it leaves out. Other types pass unchanged."""
    if not isinstance(written.type, symbols.DeducedClass):
        return written
    template, given = written.type.template, arguments or []
    if len(given) == 1 and isinstance(given[0].expr, Braces):
        given = given[0].expr.items
    if len(given) == 1 and _template_of(given[0].type) == template:  # a copy
        return replace(written, type=given[0].type)
    if isinstance(template, Template):
        return replace(written, type=_by_constructor(c, template, given, at))
    return replace(written, type=_by_field(template, given, at))


def _template_of(type_: ctype.Type) -> symbols.AnyTemplate | None:
    if isinstance(type_, symbols.Class):
        return type_.template
    instance = builtin_templates.instance_of(type_)
    return instance[0] if instance else None


def _by_field(template: symbols.BuiltinTemplate, given: list[CValue], at: Location) -> ctype.Type:
    """A vendor's struct has a constructor that takes each field, and `T` is the type of one."""
    samples = (template.apply((Qualified(t),), at) for t in (ctype.F32, ctype.S32))
    parts = zip(given, *map(ctype.part_types, samples), strict=False)
    for value, first, second in parts:
        if (first, second) == (ctype.F32, ctype.S32):
            return template.apply((Qualified(conversions.decayed_type(value)),), at)
    raise unsupported(f"deducing the arguments of `{template}` from these values", at)


def _by_constructor(
    c: Checker, template: Template, given: list[CValue], at: Location
) -> ctype.Type:
    """Try the deduction guides, then each constructor as a function template."""
    arguments: templates.Arguments = ()
    call = Invocation(OverloadSet(template.name), given, at)
    for candidates in (template.guides, _constructors(c, template, at)):
        if viable := [each for each in candidates if overloads.accepts(c, each, call, True)]:
            call.functions = OverloadSet(template.name, tuple(viable))
            with c.out.unevaluated():
                chosen = overloads.choose(c, call)
            if candidates is template.guides:
                return chosen.result.type
            arguments = deduction.flattened(chosen.arguments[: len(template.parameters)])
            break
    try:
        instance = templates.apply(c, template, arguments, at)
    except SourceError:
        what = f"deducing the arguments of `{template}` from {values.types_of(given)}"
        raise unsupported(what, at) from None
    assert isinstance(instance, Qualified)
    return instance.type


def _constructors(c: Checker, template: Template, at: Location) -> list[FunctionDeclaration]:
    """Those of the primary template, with its parameters before their own."""
    if not isinstance(template.body, symbols.ClassDefinition):
        raise unsupported(f"`{template}` without template arguments", at)
    scope = deduction.with_wildcards(template.parameters, template.scope, at)
    generic = classes.create(template.body, scope, c.unit.parser.class_loader(c, at))
    found = classes.special_member(generic, keywords.CONSTRUCTOR)
    return [
        replace(
            each,
            scope=template.scope,
            owner=None,
            template=template.parameters + (each.template or []),
        )
        for each in (found.declared if found else ())
    ]
