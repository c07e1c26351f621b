"""Parses declarations that have values: variables, enums, and a constructor's initialisers."""

from dataclasses import replace
from functools import partial

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.parse import class_definitions, expressions, names, typenames
from ascend_lang.emulator.frontend.parse.parser import Parser, parse_all
from ascend_lang.emulator.frontend.preprocess.cursor import TokenSpan, split
from ascend_lang.emulator.frontend.typecheck import (
    bindings,
    class_arguments,
    constants,
    initializers,
    places,
    variables,
)
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import symbols, values
from ascend_lang.emulator.frontend.types.values import Arguments, CValue, Declaration
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.source import Location, invalid, unsupported


def initial_value(p: Parser) -> tuple[Arguments, bool]:
    """Parse what follows a declarator: its arguments, and whether they are direct."""
    if p.accept("="):
        return [expressions.initializer(p)], False
    if p.text == "{":
        return [expressions.initializer(p)], True
    return (expressions.arguments(p), True) if p.text == "(" else (None, False)


def local(p: Parser) -> CValue:
    """Parse a declaration in a function, up to its semicolon. Give the last variable."""
    at = p.location
    base = typenames.specifiers(p, may_deduce=True)
    last = values.void(at)
    named = base.type.type
    if p.text == ";" and isinstance(named, symbols.Class) and named.name == "(unnamed)":
        hidden = replace(base, name=replace(p.token, text="(anonymous)"))
        whole = variables.local(p, hidden, None, False, at)
        for member in class_definitions.fields_of(named):
            p.declare(member.name, places.field(whole, member, at))
    while p.text != ";":
        if p.text == "[" or (p.text in ("&", "&&") and p.peek().text == "["):
            _structured_binding(p, base)
            break
        declared = typenames.declarator(p, base)
        if declared.name is None:
            raise p.expected("a name")
        if "typedef" in declared.words:
            p.declare(declared.name, declared.type)
        elif function := _function_constant(p, declared):
            p.declare(declared.name, function)
        else:
            is_number = isinstance(declared.type.type, ctype.Scalar)  # `bool ok = Pop(tensor)`
            with p.labelling(None if is_number else declared.name.text):
                last = _local_variable(p, declared, p.frame.call_site or declared.name.location)
            p.declare(declared.name, last)
        if not p.accept(","):
            break
    return last


def _function_constant(p: Parser, declared: Declaration) -> symbols.OverloadSet | None:
    """`constexpr auto f = Reg::Add<float>`, which is then another name for that function."""
    is_fixed = declared.type.const or "constexpr" in declared.words
    start = p.index
    if is_fixed and declared.type.type == values.AUTO and p.accept("="):
        p.accept("&")
        is_name = p.token.kind == "name" and p.text not in keywords.RESERVED | keywords.TYPE_QUERIES
        if is_name and isinstance(named := names.parse(p), symbols.OverloadSet) and p.text == ";":
            return named
    p.seek(start)
    return None


def _local_variable(p: Parser, declared: Declaration, at: Location) -> CValue:
    assert declared.name is not None
    name = declared.name.text
    if variables.is_in_memory(declared):
        if p.out.context is CodeContext.SIMD:
            memory = declared.type.space.memory
            raise invalid(f"{memory} cannot be allocated in a SIMD vector function", at)
        place = variables.in_memory(p, declared, (p.stream, p.index, p.frame.signature), at)
        if p.text in ("=", "{", "("):
            qualifier = declared.type.space.qualifier
            raise invalid(f"a `{qualifier}` variable cannot have an initial value", at)
        assert isinstance(place.expr, tree.Deref)
        place.expr.pointer = p.out.temporary(place.expr.pointer, name)
        return place
    if p.text == "(" and p.peek().text == ")":
        raise unsupported(f"`{name}()` declares a function; drop the parentheses", at)
    # A number's initial value can name the variable itself, which is undefined until then.
    is_visible = isinstance(declared.type.type, ctype.Scalar) and name not in p.scope.symbols
    if is_visible:
        p.scope.symbols[name] = values.placeholder(values.Qualified(declared.type.type), at)
    with p.out.collecting() as prepared:
        arguments, direct = initial_value(p)
    if is_visible:
        del p.scope.symbols[name]
    if declared.type.type is values.DECLTYPE_AUTO and arguments:
        declared.type = arguments[0].declared or values.category_of(arguments[0])
    declared.type = class_arguments.deduced(p, declared.type, arguments, at)
    return variables.local(p, declared, arguments, direct, at, prepared)


def _structured_binding(p: Parser, base: Declaration) -> None:
    """`auto [a, b] = value`, after its specifiers."""
    reference: values.Reference = "&" if p.accept("&") else "&&" if p.accept("&&") else ""
    at = p.location
    p.expect("[")
    bound = p.listed(Parser.identifier, "]")
    if not bound or base.type.type != values.AUTO:
        raise invalid("a structured binding takes `auto` and at least one name", at)
    arguments, direct = initial_value(p)
    type_ = replace(base.type, reference=reference)
    if arguments and isinstance(arguments[0].type, ctype.Array) and not reference:
        whole = replace(places.materialised(p, arguments[0]), const=type_.const)
    else:
        whole = variables.local(p, Declaration(type_, base.words, bound[0]), arguments, direct, at)
    parts = bindings.parts_of(p, whole, at)
    if len(parts) != len(bound):
        raise invalid(f"`{whole.type}` has {len(parts)} parts, not {len(bound)}", at)
    for name, part in zip(bound, parts, strict=True):
        p.declare(name, part)


def global_variable(c: Checker, definition: symbols.VariableDefinition) -> symbols.Symbol:
    p = Parser(c, definition.rest)
    shared = parse_all(c, definition.specifiers, partial(typenames.specifiers, may_deduce=True))
    declared = typenames.declarator(p, shared)
    if declared.name is None:
        raise p.expected("a name")
    if function := _function_constant(p, declared):
        return function
    if declared.type.space is ctype.Space.GM and p.text in ("=", "{"):
        arguments, direct = initial_value(p)
        p.finish()
        return variables.gm_table(p, declared, arguments, direct)
    if variables.is_in_memory(declared):
        p.finish()
        return symbols.GlobalBuffer(declared, definition)
    arguments, direct = initial_value(p)
    p.finish()
    if (
        arguments is None
        and p.scope.owner
        and isinstance(declared.type.type, ctype.Scalar | ctype.Array)
    ):
        raise unsupported(
            "a static member that is defined outside its class", declared.name.location
        )
    declared.type = class_arguments.deduced(p, declared.type, arguments, declared.name.location)
    return variables.global_constant(p, declared, arguments, direct)


def enum_type(c: Checker, definition: symbols.EnumDefinition) -> values.Qualified:
    """An enum with no fixed type gets the first integer type that holds all its members."""
    name, scoped, underlying, body = definition
    fixed = parse_all(c, underlying, typenames.type_id).type if underlying else ctype.S32
    if not isinstance(fixed, ctype.Scalar) or fixed.element.is_float:
        raise invalid(f"an enum cannot be based on `{fixed}`", body.location)
    choices = [fixed] if underlying or scoped else [ctype.S32, ctype.U32, ctype.S64, ctype.U64]
    scope = symbols.Scope(c.scope)
    members: dict[str, int] = {}
    value = 0
    for part in split(body):
        p = Parser(c, part, scope)
        member = p.identifier()
        if p.accept("="):
            value = constants.integer(expressions.constant(p), "an enumerator")
        p.finish()
        choices = [t for t in choices if t.element.lowest <= value <= t.element.highest]
        if not choices:
            raise invalid(f"{value} does not fit in this enum", member.location)
        constant = tree.Constant(choices[0], member.location, value)
        p.declare(member, CValue(constant, member.location))
        members[member.text] = value
        value += 1
    return values.Qualified(ctype.Enum(name, choices[0], scoped, members))


def member_initializers(c: Checker, this: CValue, written: TokenSpan | None) -> None:
    """The start of a constructor: `: a(1), b{2}`, and defaults for the other members."""
    class_ = this.type
    assert isinstance(class_, symbols.Class)
    spans: dict[object, TokenSpan] = {}  # they run in the order of the fields, not of the text
    for part in split(written) if written else ():
        p = Parser(c, part)
        name = p.token
        if name.text in class_.member_types:
            spans[name.text] = part._replace(start=part.start + 1)
            continue
        if isinstance(class_.scope.symbols.get(name.text), symbols.FieldDeclaration):
            raise unsupported("an initialiser for a member of an anonymous union", name.location)
        if part.tokens and part.tokens[-1].text == "...":
            raise unsupported("a pack of base initialisers", name.location)
        named = typenames.specifiers(p).type.type
        rest = part._replace(start=p.index)
        if named is class_:  # it delegates to another constructor
            initializers.construct(c, this, *parse_all(c, rest, initial_value))
            return
        if named not in class_.bases:
            raise invalid(f"`{name.text}` is not a member or the base of `{class_}`", name.location)
        spans[named] = rest
    if class_.is_union:
        choice = [(str(name), parse_all(c, span, initial_value)[0]) for name, span in spans.items()]
        initializers.construct_union(c, this, class_, choice[0] if choice else None)
        return
    for index, field in enumerate(class_.fields):
        span = spans.get(field.type if index < len(class_.bases) else field.name)
        given = parse_all(c, span, initial_value) if span else (None, False)
        initializers.construct_field(c, this, index, *given)
