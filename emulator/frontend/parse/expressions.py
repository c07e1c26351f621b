"""Parses expressions."""

from dataclasses import replace

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.parse import (
    class_definitions,
    folds,
    lambdas,
    names,
    packs,
    type_queries,
    typenames,
)
from ascend_lang.emulator.frontend.parse.parser import Parser, parse_all
from ascend_lang.emulator.frontend.preprocess import literals
from ascend_lang.emulator.frontend.preprocess.cursor import Cursor, TokenSpan, split
from ascend_lang.emulator.frontend.preprocess.lexer import Token, spell
from ascend_lang.emulator.frontend.typecheck import (
    class_arguments,
    constants,
    conversions,
    generic_pointers,
    operators,
    places,
    templates,
    variables,
)
from ascend_lang.emulator.frontend.typecheck.checker import COPY, TEMPORARY, Checker
from ascend_lang.emulator.frontend.types import classes, symbols
from ascend_lang.emulator.frontend.types.values import NULL, Braces, CValue, Qualified, placeholder
from ascend_lang.emulator.frontend.vendor import builtin_calls, predefined, tensors
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ops.vendor import FIELD_ALIASES
from ascend_lang.emulator.source import Location, invalid, unsupported

_PREFIXES = frozenset(("-", "+", "!", "~", "*", "&", "++", "--", "(", "sizeof", "alignof"))
_POSTFIXES = frozenset(("[", "(", ".", "->", "++", "--"))
_DEPTH_STEP = 24  # an expression is cut after this many operators


def expression(p: Parser) -> CValue:
    value = assignment(p)
    while p.accept(","):
        conversions.discard(p, value)
        value = assignment(p)
    return value


def effects(p: Parser) -> None:
    """Parse an expression whose value is not used."""
    while True:
        start = len(p.out.block)
        value = assignment(p)
        conversions.discard(p, value)
        match p.out.block[start:]:  # `i++` needs no copy of the old value
            case [tree.Declare(_, old, tree.Variable()), tree.Assign()]:
                if old is value.expr and old.name == TEMPORARY and not value.lvalue:
                    del p.out.block[start]
        if not p.accept(","):
            return


def initializer(p: Parser) -> CValue:
    """An expression or a braced list."""
    if p.text != "{":
        return assignment(p)
    at = p.location
    p.take()
    outer, p.in_angles = p.in_angles, False
    items: list[CValue] = []
    designators: list[Token | None] = []
    while not p.accept("}"):
        designators.append(p.identifier() if p.accept(".") else None)
        if designators[-1] and p.text != "{":
            p.expect("=")
        if pattern := packs.take_pattern(p):
            packs.expand(p, pattern, lambda q: items.append(_in_order(q, items)))
            designators[-1:] = [None] * (len(items) + 1 - len(designators))
        else:
            items.append(_in_order(p, items))
        if p.text != "}":
            p.expect(",")
    p.in_angles = outer
    return CValue(Braces(ctype.BRACES, at, items, designators), at)


def _in_order(p: Parser, earlier: list[CValue]) -> CValue:
    """The next item of a braced list. If it has effects, earlier scalars are read before them."""
    with p.out.collecting() as block:
        item = initializer(p)
    for index, value in enumerate(earlier if block else ()):
        earlier[index] = _read_now(p, value)
    p.out.block += block
    return item


def _read_now(p: Parser, value: CValue) -> CValue:
    """A scalar's value as it is here, whatever later statements do."""
    is_fixed = isinstance(value.expr, tree.Constant) or _name_of(value.expr) in (TEMPORARY, COPY)
    if is_fixed or not isinstance(value.type, ctype.Scalar):
        return value
    return places.materialised(p, value)


def arguments(p: Parser) -> list[CValue]:
    p.expect("(")
    outer, p.in_angles = p.in_angles, False
    values = packs.listed(p, initializer, ")")
    p.in_angles = outer
    return values


def constant(p: Parser) -> CValue:
    """An expression where C++ needs a constant. It is evaluated even inside `decltype`."""
    with p.out.collecting() as block, p.out.unevaluated(False):
        value = conditional(p)
    if constants.is_constant(value.expr) or not (block or places.has_effects(value.expr)):
        return value
    return CValue(constants.evaluate(p.unit, block, value.expr) or value.expr, value.location)


def integer_in(c: Checker, span: TokenSpan, what: str) -> int:
    """The constant that a span spells."""
    return constants.integer(parse_all(c, span, conditional), what)


def static_assert(outer: Parser) -> None:
    """Parse and check what follows the keyword `static_assert`, up to its semicolon."""
    p = outer.inside("(")
    start, at = p.index, p.location
    value = constant(p)
    message = spell(p.since(start).tokens)
    if p.accept(","):
        message = str(constants.require(conditional(p), "the message"))
    p.finish()
    if not constants.truth(p, value, "the condition of `static_assert`"):
        raise invalid(f"static assertion failed: {message}", at)


def assignment(p: Parser) -> CValue:
    start = len(p.out.block)
    target = conditional(p)
    symbol = p.operator()
    if symbol not in keywords.ASSIGNMENTS:
        return target
    at = p.location
    p.take_operator()
    p.descend()
    target_effects = p.out.block[start:]  # C++17 runs the right side first
    del p.out.block[start:]
    is_tensor = isinstance(target.type, ctype.TensorHandle)
    with p.labelling(_name_of(target.expr) if is_tensor else None):
        value = initializer(p)
    p.nesting -= 1
    if target_effects or (symbol != "=" and places.has_effects(value.expr)):
        value = _read_now(p, value)
    p.out.block += target_effects
    return operators.assign(p, symbol, target, value, at)


def _name_of(place: tree.Expr) -> str | None:
    while isinstance(place, tree.Item):
        place = place.base
    if isinstance(place, tree.Member) and isinstance(place.base.type, ctype.Struct):
        return place.base.type.fields[place.index].name
    return place.name if isinstance(place, tree.Variable) else None


def conditional(p: Parser) -> CValue:
    value = _binary(p, 1)
    if p.text != "?":
        return value
    at = p.location
    p.take()
    p.descend()
    if p.text == ":":
        raise unsupported("`?:` with nothing between", at)
    condition = conversions.condition(p, value)
    with p.out.collecting() as first:
        if_true = expression(p)
    p.expect(":")
    with p.out.collecting() as second:
        if_false = conditional(p) if p.in_angles else assignment(p)
    p.nesting -= 1
    return operators.conditional(p, condition, [(first, if_true), (second, if_false)], at)


def _binary(p: Parser, lowest: int) -> CValue:
    """Precedence climbing: parse operators of the level `lowest` and above."""
    left = unary(p)
    length = 0
    while (level := keywords.PRECEDENCE.get(symbol := p.operator(), 0)) >= lowest:
        if p.in_angles and p.text == ">":
            break
        at = p.location
        length += 1
        left = shallow(p, left, length)
        p.take_operator()
        if symbol in ("&&", "||"):
            first = conversions.condition(p, left)
            with p.out.collecting() as block:
                second = conversions.condition(p, _binary(p, level + 1))
            left = operators.logical(p, symbol, first, block, second, left.location)
        else:
            left = operators.binary(p, symbol, left, _binary(p, level + 1), at)
    return left


def unary(p: Parser) -> CValue:
    if p.text not in _PREFIXES:
        return _postfix(p, _primary(p))
    at = p.location
    symbol = p.take().text
    p.descend()
    if symbol == "(":
        value = _parenthesised(p, at)
    elif symbol == "sizeof" and p.accept("..."):
        value = packs.size(p)
    elif symbol == "&" and (member := type_queries.member_pointer(p, at)):
        value = member
    elif symbol in ("sizeof", "alignof"):
        value = _size(p, symbol, at)
    elif symbol in ("++", "--"):
        value = operators.step(p, symbol, unary(p), at, postfix=False)
    else:
        value = operators.unary(p, symbol, unary(p), at)
    value = shallow(p, value, p.nesting)
    p.nesting -= 1
    return value


def shallow(p: Parser, value: CValue, depth: int) -> CValue:
    """Cut a deep expression with a temporary, since Python cannot compile one of any depth."""
    if depth % _DEPTH_STEP or not isinstance(value.expr, tree.Binary | tree.Unary | tree.Offset):
        return value
    return CValue(p.out.temporary(value.expr), value.location)


def _parenthesised(p: Parser, at: Location) -> CValue:
    """What follows a `(`: the rest of a cast, or of an expression in parentheses."""
    end = p.stream.closer[p.index - 1]
    if p.text == "{":
        raise unsupported("statements inside an expression", at)
    if fold := folds.fold_in(TokenSpan(p.stream, p.index, end)):
        p.seek(end + 1)
        return _postfix(p, folds.value_of(p, fold, at))
    if typenames.starts_type(p):
        type_ = typenames.type_id(p)
        p.expect(")")
        operand = initializer(p) if p.text == "{" else unary(p)
        return _cast(p, operand, type_, "", at)
    value = _enclosed(p, ")")
    return _postfix(p, replace(value, declared=None) if value.declared else value)


def _cast(p: Parser, value: CValue, target: Qualified, kind: str, at: Location) -> CValue:
    if p.stream.is_pure_simt:
        target = generic_pointers.following(target, value)
    return operators.cast(p, value, target, kind, at)


def _enclosed(p: Parser, closer: str) -> CValue:
    outer, p.in_angles = p.in_angles, False
    value = expression(p)
    p.in_angles = outer
    p.expect(closer)
    return value


def _size(p: Parser, operator: str, at: Location) -> CValue:
    start = p.index
    is_fold = p.text == "(" and folds.fold_in(Cursor(p.stream, start).group("("))
    if not is_fold and p.accept("(") and typenames.starts_type(p):
        type_ = typenames.type_id(p).type
        p.expect(")")
    else:
        p.seek(start)
        with p.out.collecting(), p.out.unevaluated():
            type_ = unary(p).type
    classes.require_object(type_, at)
    if type_ == ctype.STRING:
        raise unsupported("the size of a string", at)
    size = ctype.size_of(type_) if operator == "sizeof" else ctype.alignment_of(type_)
    return CValue(tree.Constant(ctype.U64, at, size % 2**64), at)


def _postfix(p: Parser, value: CValue) -> CValue:
    outer = p.nesting
    while p.text in _POSTFIXES:
        at = p.location
        p.descend()
        if p.text == "(":
            value = _call_object(p, value, at)
        elif p.accept("["):
            value = operators.subscript(p, value, _enclosed(p, "]"), at)
        elif p.text in ("++", "--"):
            value = operators.step(p, p.take().text, value, at, postfix=True)
        else:
            is_arrow = p.take().text == "->"
            value = _member(p, operators.arrow(p, value, at) if is_arrow else value)
    p.nesting = outer
    return value


def _call_object(p: Parser, value: CValue, at: Location) -> CValue:
    if isinstance(value.type, ctype.TensorHandle):
        return tensors.element(p, value, arguments(p), at)
    if operator := classes.special_member(value.type, "operator()"):
        return p.call(symbols.Invocation(operator, arguments(p), at, value))
    raise invalid(f"a `{value.type}` cannot be called", at)


def _member(p: Parser, object_: CValue) -> CValue:
    """Parse the name after `.` or `->`, and the arguments if it is a method."""
    p.accept("template")
    at, type_ = p.location, object_.type
    if p.text in ("*", "~"):
        what = "a pointer to a member" if p.text == "*" else "calling a destructor"
        raise unsupported(what, at)
    if isinstance(type_, symbols.Class) and _is_qualified(p, type_):  # `x.Base::name`
        return _qualified_member(p, object_, type_)
    name = names.operator_name(p) if p.text == "operator" else p.identifier()
    if isinstance(type_, ctype.TensorHandle):
        method = symbols.OverloadSet(name.text, arguments=names.template_arguments(p))
        return tensors.call_method(p, object_, symbols.Invocation(method, arguments(p), at))
    if isinstance(type_, ctype.Register) and name.text == "reg" and p.text == "[":
        index = integer_in(p, p.group("["), "the index of `reg`")
        return predefined.hardware_register(object_, type_, index, at)
    if isinstance(type_, symbols.Class):
        found = class_definitions.find_member(p, type_, name)
        symbol = found and p.force(found)
        if isinstance(symbol, symbols.Template):  # of a static member
            symbol = templates.apply(p, symbol, names.template_arguments(p) or (), at)
    else:
        symbol = predefined.static_member(type_, name)
    if isinstance(symbol, symbols.OverloadSet):
        methods = replace(symbol, arguments=names.template_arguments(p))
        return p.call(symbols.Invocation(methods, arguments(p), at, object_))
    if isinstance(symbol, symbols.FieldDeclaration):
        return places.field(object_, symbol, at)
    if isinstance(symbol, CValue):
        return places.used_at(symbol, at)
    if type(type_) is ctype.Struct:  # one of the vendor's
        wanted = FIELD_ALIASES.get((type_.name, name.text), name.text)
        for index, candidate in enumerate(type_.fields):
            if candidate.name == wanted:
                return replace(object_, expr=places.part(object_.expr, index, at))
    raise invalid(f"`{type_}` has no member `{name.text}`", at)


def _qualified_member(p: Parser, object_: CValue, type_: symbols.Class) -> CValue:
    at = p.location
    scope = symbols.Scope(p.scope)
    scope.symbols |= {base.name: Qualified(base) for base in classes.with_bases(type_)[::-1]}
    q = Parser(p, TokenSpan(p.stream, p.index, p.end), scope)
    named = names.parse(q)
    p.seek(q.index)
    if isinstance(named, symbols.OverloadSet):
        return p.call(symbols.Invocation(named, arguments(p), at, object_))
    if isinstance(named, symbols.FieldDeclaration):
        return places.field(object_, named, at)
    if isinstance(named, CValue):
        return places.used_at(named, at)
    raise invalid(f"this is not a member of `{type_}`", at)


def _is_qualified(p: Parser, class_: symbols.Class) -> bool:
    """Whether a class's name and `::` come before the member's name."""
    if p.peek().text != "<":
        return p.peek().text == "::"
    return any(base.name == p.text for base in classes.with_bases(class_))


def _primary(p: Parser) -> CValue:
    token, at = p.token, p.location
    if token.text in keywords.TYPE_QUERIES:
        return type_queries.parse(p)
    is_name = token.kind == "name" and token.text not in keywords.RESERVED
    if is_name or token.text in ("::", "decltype", "operator"):
        return _named(p)
    if (
        token.kind == "number"
        and "_" in token.text
        and p.find('operator""_' + token.text.partition("_")[2])
    ):
        raise unsupported("a literal with a suffix of the program's own", at)
    if token.kind in ("number", "char"):
        return CValue(literals.numeric(p.take()), at)
    if token.kind == "string":
        start = p.index
        while p.token.kind == "string":
            p.take()
        text = literals.string(p.since(start).tokens)
        return CValue(tree.Constant(ctype.STRING, at, text), at)
    if token.text in ("true", "false"):
        return CValue(constants.boolean(p.take().text == "true", at), at)
    if p.accept("nullptr"):
        return CValue(tree.Constant(NULL, at, 0), at)
    if p.accept("this"):
        return CValue(places.address_of(places.this(p, at)), at)
    if token.text in keywords.CASTS:
        p.take()
        p.expect("<")
        type_ = typenames.type_id(p)
        p.expect(">")
        p.expect("(")
        return _cast(p, _enclosed(p, ")"), type_, token.text, at)
    if token.text in keywords.FUNDAMENTAL or token.text == "typename":
        return _construction(p, typenames.specifiers(p).type, at)
    if token.text == "[":
        return lambdas.parse(p)
    if token.text in keywords.NOT_EMULATED:
        raise unsupported(f"`{token.text}`", at)
    raise p.expected("an expression")


def _named(p: Parser) -> CValue:
    start, at = p.index, p.location
    symbol = names.parse(p)
    if isinstance(symbol, CValue):
        return places.used_at(symbol, at)
    if isinstance(symbol, symbols.OverloadSet):
        if p.text == "(":
            if symbol.name in builtin_calls.ASSERTIONS and not symbol.declared:
                return _assertion(p, at)
            return p.call(symbols.Invocation(symbol, arguments(p), at))
        if p.text == "<<":
            raise invalid("only the host can launch a kernel", at)
        raise unsupported(f"using the function `{symbol.name}` without calling it", at)
    if isinstance(symbol, symbols.FieldDeclaration):
        if p.out.is_unevaluated and not _has_this(p, symbol.owner):  # `sizeof(S::field)`
            object_ = placeholder(Qualified(symbol.owner, reference="&"), at)
            return places.field(object_, symbol, at)
        return places.field(places.this(p, at), symbol, at)
    if isinstance(symbol, symbols.BuiltinVariable):
        return predefined.VARIABLES[symbol.name](p, at)
    if isinstance(symbol, symbols.GlobalBuffer):
        return variables.in_memory(p, symbol.declaration, symbol.definition, at)
    if isinstance(symbol, symbols.AnyTemplate) and p.text in ("(", "{"):
        symbol = Qualified(symbols.DeducedClass(symbol.name, symbol))
    if isinstance(symbol, Qualified) and p.text in ("(", "{"):
        return _construction(p, symbol, at)
    raise invalid(f"`{spell(p.since(start).tokens)}` is not a value", at)


def _has_this(p: Parser, class_: symbols.Class) -> bool:
    this = p.find("this")
    return isinstance(this, CValue) and classes.derives(this.type, class_)


def _assertion(p: Parser, at: Location) -> CValue:
    """The arguments of `assert`, which needs their text as well as their values."""
    parts = split(p.group("("))
    values = [parse_all(p, part, assignment) for part in parts]
    return builtin_calls.assertion(p, values, [spell(part.tokens) for part in parts], at)


def _construction(p: Parser, type_: Qualified, at: Location) -> CValue:
    """`T(a, b)` or `T{a, b}`."""
    given = [initializer(p)] if p.text == "{" else arguments(p)
    type_ = class_arguments.deduced(p, type_, given, at)
    return operators.construction(p, type_, given, at)
