"""Lays a class out in memory, as the Itanium C++ ABI does."""

import sys

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.parse import typenames
from ascend_lang.emulator.frontend.parse.parser import parse_all
from ascend_lang.emulator.frontend.preprocess.cursor import TokenSpan
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import classes
from ascend_lang.emulator.frontend.types.symbols import Class, FieldDeclaration
from ascend_lang.emulator.frontend.types.values import Declaration
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.ctype import Field
from ascend_lang.emulator.source import invalid, unsupported


def lay_out(c: Checker, class_: Class) -> None:
    for method in classes.methods(class_):
        if "virtual" in method.words:
            raise unsupported("a virtual function", method.name.location)
    definition = class_.definition
    packing = _alignment(c, definition.packing, sys.maxsize)
    layout = _Layout(class_)
    for base in class_.bases:
        classes.require_object(base, definition.location)
        layout.add("(base)", base, min(packing, base.alignment), base.data_size)
    for member in class_.members:
        declared = _declaration(c, member)
        class_.member_types[member.name.text] = declared.type
        if "mutable" in declared.words:
            class_.mutable.add(member)
        type_ = declared.type.stored
        needed = max(declared.alignment, min(packing, ctype.alignment_of(type_)))
        layout.add(member.name.text, type_, needed, ctype.size_of(type_))
    class_.alignment = max(layout.alignment, _alignment(c, definition.alignment, 1))
    class_.size = ctype.round_up(max(layout.size, 1), class_.alignment)
    class_.fields = tuple(layout.fields)
    class_.is_plain = _is_plain(class_)
    class_.data_size = class_.size if layout.end and class_.is_plain else layout.end
    if class_.is_union:  # its only field is an integer that holds its bits
        plain = all(ctype.is_plain_data(written.type) for written in class_.member_types.values())
        if layout.end not in ctype.UNSIGNED or not plain:
            what = "a union that holds pointers or does not have 1, 2, 4 or 8 bytes"
            raise unsupported(what, definition.location)
        class_.fields = (Field("(bits)", ctype.UNSIGNED[layout.end], 0),)


class _Layout:
    def __init__(self, class_: Class) -> None:
        self._is_union = class_.is_union
        self._empty: set[tuple[int, Class]] = set()  # two of one type cannot share an offset
        self.fields: list[Field] = []
        self.end = self.size = 0  # `size` counts the byte of an empty base too
        self.alignment = 1

    def add(self, name: str, type_: ctype.Type, alignment: int, size: int) -> None:
        is_empty_base = not size and isinstance(type_, Class)
        offset = 0 if self._is_union or is_empty_base else ctype.round_up(self.end, alignment)
        empty = _empty_at_start(type_)
        while not self._is_union and any((offset, each) in self._empty for each in empty):
            offset = ctype.round_up(max(offset + 1, self.end), alignment)
        self._empty.update((offset, each) for each in empty)
        self.fields.append(Field(name, type_, offset))
        self.end = self.end if is_empty_base else max(self.end, offset + size)
        self.size = max(self.size, offset + (size or is_empty_base))
        self.alignment = max(self.alignment, alignment)


def _empty_at_start(type_: ctype.Type) -> set[Class]:
    """The empty classes that lie at offset 0 of an object."""
    pending, seen = [ctype.innermost_item(type_)], set[Class]()
    for each in pending:
        if isinstance(each, Class) and each not in seen:
            seen.add(each)
            pending += [ctype.innermost_item(f.type) for f in each.fields if f.offset == 0]
    return {each for each in seen if not each.data_size}


def _is_plain(class_: Class) -> bool:
    """Whether C could declare it. If not, a derived class reuses the padding at its end."""
    special = keywords.CONSTRUCTOR, keywords.DESTRUCTOR, "operator="
    inner = (ctype.innermost_item(field.type) for field in class_.fields)
    return not (
        class_.bases
        or any(m.initializer or m.name.text in class_.private for m in class_.members)
        or any(written.reference for written in class_.member_types.values())
        or any(classes.special_member(class_, name) for name in special)
        or any(isinstance(each, Class) and not each.is_plain for each in inner)
    )


def _alignment(c: Checker, span: TokenSpan | None, default: int) -> int:
    return parse_all(c, span, typenames.alignment_operand) if span else default


def _declaration(c: Checker, member: FieldDeclaration) -> Declaration:
    at = member.name.location
    if member.initializer and member.initializer.tokens[0].text == ":":
        raise unsupported("a bit-field", at)
    declared = typenames.declaration_in(c, member.specifiers, member.declarator)
    written = declared.type
    if not written.reference and written.space is not ctype.Space.LOCAL:
        raise invalid(f"a field cannot be `{written.space.qualifier}`", at)
    classes.require_object(written.stored, at)
    return declared
