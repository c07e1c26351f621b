"""Numbers the parts of local variables, so that an analysis can follow each part by itself."""

from collections.abc import Callable
from typing import NamedTuple

from ascend_lang.emulator.ir import ctype, tree

_MOST_CELLS = 1024  # a longer array is one cell, and all its indices count as run-time ones


class Place(NamedTuple):
    cells: range  # with a run-time index, those of the whole array
    variable: range  # the cells of the variable that it is a part of
    indices: tuple[tree.Expr, ...] = ()  # those that are not constants


class Cells:
    def __init__(self, width: Callable[[ctype.Type], int]) -> None:
        """`width` gives the number of cells in a type that is neither a struct nor an array."""
        self._width = width
        self._count = 0
        self._variables: dict[tree.Variable, Place] = {}
        self._targets: dict[tree.Variable, Place | None] = {}  # of pointers and references
        self._structs: dict[ctype.Struct, list[int]] = {}

    def size(self, type_: ctype.Type) -> int:
        if isinstance(type_, ctype.Array):
            count = type_.length * self.size(type_.item)
            return count if count <= _MOST_CELLS else 1
        return self._offsets(type_)[-1] if isinstance(type_, ctype.Struct) else self._width(type_)

    def _is_long(self, array: ctype.Type) -> bool:
        return isinstance(array, ctype.Array) and array.length * self.size(array.item) > _MOST_CELLS

    def _offsets(self, struct: ctype.Struct) -> list[int]:
        """Those of each field, and of the end."""
        if struct not in self._structs:
            offsets = self._structs[struct] = [0]
            for member in struct.fields:
                offsets.append(offsets[-1] + self.size(member.type))
        return self._structs[struct]

    def find(self, expr: tree.Expr) -> Place | None:
        """Where an expression lies. None unless it is known to be a part of a variable."""
        if isinstance(expr, tree.Variable):
            if expr not in self._variables:
                cells = range(self._count, self._count + self.size(expr.type))
                self._variables[expr], self._count = Place(cells, cells), cells.stop
            return self._variables[expr]
        match expr:
            case tree.Member(base=tree.Expr(ctype.Struct() as struct) as base):
                return self._part(self.find(base), self._offsets(struct)[expr.index], expr.type)
            case tree.Item():
                whole = self.find(expr.base)
                if whole and self._is_long(expr.base.type):
                    return whole._replace(indices=(*whole.indices, expr.index))
                return whole and self._item(whole, expr.index, expr.type, whole.cells)
            case tree.Words():
                return self._part(
                    self.find(expr.operand), expr.index * self.size(expr.type), expr.type
                )
            case tree.Reinterpret():
                return self.find(expr.operand)
            case tree.Deref():
                return self._part(self._target(expr.pointer), 0, expr.type)
        return None

    def bind(self, place: tree.Expr, value: tree.Expr) -> None:
        """Note an assignment, in case it makes a pointer or a reference to a variable."""
        is_pointer = isinstance(place.type, ctype.Pointer) and place.type.space is ctype.Space.LOCAL
        if is_pointer and isinstance(place, tree.Variable):
            self._targets[place] = self._target(value)

    def _target(self, pointer: tree.Expr) -> Place | None:
        match pointer:
            case tree.Variable():
                return self._targets.get(pointer)
            case tree.AddressOf():
                return self.find(pointer.place)
            case tree.Convert():
                return self._target(pointer.operand)
            case tree.Offset() if first := self._target(pointer.pointer):
                item = tree.pointer_type(pointer).pointee
                return self._item(first, pointer.count, item, first.variable)
        return None

    def _item(self, first: Place, index: tree.Expr, item: ctype.Type, array: range) -> Place | None:
        if isinstance(index, tree.Constant):
            return self._part(first, int(index.value) * self.size(item), item)
        return Place(array, first.variable, (*first.indices, index))

    def _part(self, whole: Place | None, offset: int, type_: ctype.Type) -> Place | None:
        if whole is None or whole.indices:
            return whole
        start = whole.cells.start + offset
        cells = range(start, start + self.size(type_))
        is_inside = whole.variable.start <= start and cells.stop <= whole.variable.stop
        return Place(cells, whole.variable) if is_inside else None
