"""Expressions of the typed tree as Python text.

In that text, `m` is the `Processor` that runs it, `v3` is a variable of the program, and `g7` is an
object from the `Namespace`.
"""

import functools
from collections.abc import Callable
from typing import Any

from ascend_lang.emulator import values
from ascend_lang.emulator.execution.processor import Processor
from ascend_lang.emulator.execution.translate import places, words
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import OperandUse
from ascend_lang.emulator.ir.ctype import Space, element_of
from ascend_lang.emulator.ops.register import datapath
from ascend_lang.emulator.scalars import IntegerValue, ScalarValue, lift
from ascend_lang.emulator.semantics import conversions, nodes, operators
from ascend_lang.emulator.semantics.operators import IntegerOperation, Operation
from ascend_lang.emulator.semantics.promotion import is_integral
from ascend_lang.emulator.source import unsupported
from ascend_lang.hardware.dtypes import S64, U64, ElementType
from ascend_lang.hardware.target import Memory

_MAX_BRACKETS = 60
_UNSIGNED = (ctype.U32, ctype.U64)


class Namespace:
    """The globals of the generated code. Names and strings from the source never become code."""

    def __init__(self) -> None:
        self.globals: dict[str, Any] = {}
        self._names: dict[int, str] = {}

    def name(self, value: object) -> str:
        if id(value) not in self._names:
            self._names[id(value)] = name = f"g{len(self._names)}"
            self.globals[name] = value
        return self._names[id(value)]


class ExpressionWriter:
    def __init__(self, names: Namespace, call_text: Callable[[tree.Function, str], str]) -> None:
        """`call_text` gives the call of a function of the program, from its arguments' text."""
        self._names = names
        self._call_text = call_text
        self.helpers: list[str] = []  # definitions for the top of the function
        self._locals: dict[tree.Variable, str] = {}

    def local(self, variable: tree.Variable) -> str:
        return self._locals.setdefault(variable, f"v{len(self._locals)}")

    def apply(self, function: object, *arguments: object) -> str:
        return f"{self._names.name(function)}({', '.join(map(str, arguments))})"

    def owned(self, node: tree.Expr) -> str:
        """A value that shares no list with the place that it was read from."""
        is_new = isinstance(node, tree.Aggregate | tree.Call | tree.Undefined)
        text, is_list = self.value(node), places.is_aggregate(node.type)
        return self.apply(places.copied, text) if is_list and not is_new else text

    def value(self, node: tree.Expr) -> str:
        return self._shallow(self._value(node))

    def _shallow(self, text: str) -> str:
        """Python nests only 200 brackets, so a long expression is called as a function."""
        if text.count("(") < _MAX_BRACKETS or "yield from" in text or not text.endswith(")"):
            return text
        self.helpers.append(f"def h{len(self.helpers)}(): return {text}")
        return f"h{len(self.helpers) - 1}()"

    def _value(self, node: tree.Expr) -> str:
        match node:
            case tree.Constant():
                return self._constant(node)
            case tree.Variable():
                return self.local(node) + "[0]" * node.address_taken
            case tree.Member() | tree.Item():
                return f"{self.value(node.base)}[{self._position(node)}]"
            case tree.Deref(pointer=pointer) if tree.is_in_memory(node):
                read = "read_volatile" if tree.points_to_volatile_gm(pointer) else "read"
                read = "read_element" if tree.is_tensor_element(node) else read
                return f"m.{read}({self.value(pointer)}, {self._names.name(element_of(node.type))})"
            case tree.Deref():
                return f"{self.value(node.pointer)}.value"
            case tree.Words():
                return self.apply(datapath.words, node.index, self.value(node.operand))
            case tree.Reinterpret():
                return self.reinterpreted(self.value(node.operand), node.operand.type, node.type)
            case tree.AddressOf():
                return self._address_of(node.place)
            case tree.Offset():
                return self._offset(node)
            case tree.BufferStart():
                assert isinstance(node.type, ctype.Pointer)
                size = None if node.size is None else self.value(node.size)
                name, address = self._names.name(node.name), self.value(node.address)
                memory = self._names.name(node.memory or node.type.space.memory)
                if isinstance(node.address.type, ctype.Pointer):
                    memory, address = f"(start := {address}).buffer.memory", "start.address"
                pointee, slack = self._names.name(node.type.pointee), ", True" * node.has_slack
                return f"m.declare({name}, {memory}, {address}, {size}, {pointee}{slack})"
            case tree.GmTable():
                name, data = map(self._names.name, (node.name, node.data))
                return f"m.gm_table({name}, {data}, {node.element_bytes})"
            case tree.BytesLeft():
                return self.apply(places.bytes_left, self.value(node.pointer))
            case tree.Convert():
                return self._convert(node)
            case tree.Unary():
                return self._operation(nodes.operation_of(node), self.value(node.operand))
            case tree.Binary():
                return self._binary(node)
            case tree.Conditional():
                return self._choice(node)
            case tree.Aggregate():
                return f"[{', '.join(map(self.owned, node.items))}]"
            case tree.Undefined():
                return self.unset(node.type)
            case tree.Call():
                text = self._call_text(node.function, ", ".join(map(self.owned, node.arguments)))
                return f"m.returned({text}, {self._names.name(node.location)})"
            case tree.Intrinsic():
                return self._intrinsic(node)
            case tree.Checked():
                operands = ", ".join(map(self.value, (node.start, node.length, node.size)))
                return f"m.check_range({self._names.name(node.axis)}, {operands})"
        raise unsupported("this expression outside a SIMT function", node.location)

    def reinterpreted(self, text: str, source: ctype.Type, target: ctype.Type) -> str:
        old, new = element_of(source), element_of(target)
        if isinstance(source, ctype.Pointer) and new is not None:
            return self._to_number(text, source.space)
        if isinstance(target, ctype.Pointer) and old is not None:
            return self._memory_pointer(text, target.space)
        if old is None or new is None or old == new:
            return text  # a register holds bytes
        return self._operation(conversions.bit_cast(old, new), text)

    def unset(self, type_: ctype.Type) -> str:
        if (element := element_of(type_)) is not None:
            return f"m.unset({self._names.name(element.numpy.type(0)) if element.is_float else 0})"
        match type_:
            case ctype.Register():
                return self._names.name(values.unset_register(ctype.size_of(type_)))
            case ctype.Array(item, length):
                return f"[{self.unset(item)} for _ in range({length})]"
            case ctype.Struct():
                return f"[{', '.join(self.unset(field.type) for field in type_.fields)}]"
            case ctype.Pointer(space=Space(memory=Memory() as memory)):
                return self._names.name(places.unset_pointer(memory))
            case ctype.Pointer():
                return self._names.name(places.NULL_VARIABLE)
        return self._names.name(values.unset_mask()) if type_ == ctype.MASK else "None"

    def _constant(self, node: tree.Constant) -> str:
        if isinstance(node.type, ctype.Pointer) and not isinstance(node.value, str):
            return self._from_number(str(int(node.value)), node.type, node)
        element = element_of(node.type)
        if element is not None and element.is_float:
            return self._names.name(element.numpy.type(node.value))
        return self._names.name(node.value) if element is None else f"({int(node.value)})"

    def _position(self, node: tree.Member | tree.Item) -> str:
        if isinstance(node, tree.Member):
            return str(node.index)
        assert isinstance(node.base.type, ctype.Array)
        return self.apply(places.checked_index, self.value(node.index), node.base.type.length)

    def _address_of(self, place: tree.Expr) -> str:
        match place:
            case tree.Variable():
                return self.apply(places.VariablePointer, self.local(place), 0)
            case tree.Member():
                return self.apply(places.VariablePointer, self.value(place.base), place.index)
            case tree.Item():  # one past the end is a valid pointer
                items, index = self.value(place.base), self.value(place.index)
                return self.apply(places.VariablePointer, items, f"int({index})")
            case tree.Reinterpret(operand=operand) if not isinstance(place, tree.Words):
                return self._punned(self._address_of(operand), operand.type, place.type, place)
            case tree.Deref():
                return self.value(place.pointer)
        raise unsupported("the address of this expression", place.location)

    def _punned(self, text: str, source: ctype.Type, target: ctype.Type, node: tree.Expr) -> str:
        old, new = element_of(source), element_of(target)
        registers = isinstance(source, ctype.Register) and isinstance(target, ctype.Register)
        pointers = isinstance(source, ctype.Pointer) and isinstance(target, ctype.Pointer)
        if source == target or registers or pointers or (old is not None and old == new):
            return text
        if isinstance(source, ctype.Pointer) and isinstance(target, ctype.Pointer):
            return text
        if places.is_aggregate(source) and new is not None:
            return self.apply(words.as_words, text, *map(self._names.name, (source, new)))
        if old is None or new is None or old.bytes != new.bytes:
            raise unsupported(f"using a local {source} as a {target}", node.location)
        read, write = (
            self._names.name(functools.partial(lift, conversions.bit_cast(*pair)))
            for pair in ((old, new), (new, old))
        )
        return f"{text}.punned({read}, {write})"

    def _offset(self, node: tree.Offset) -> str:
        assert isinstance(node.type, ctype.Pointer)
        size = 1 if node.type.space is Space.LOCAL else ctype.size_of(node.type.pointee)
        count = self.value(node.count)
        if element_of(node.count.type) == U64:  # addresses wrap, so a huge count steps backwards
            count = self._wrapped(S64, count)
        return f"{self.value(node.pointer)}.moved({count}{f' * {size}' * (size > 1)})"

    def _convert(self, node: tree.Convert) -> str:
        source, target, text = node.operand.type, node.type, self.value(node.operand)
        old, new = element_of(source), element_of(target)
        if isinstance(source, ctype.Pointer):
            if isinstance(target, ctype.Pointer) and source.space is target.space:
                local = source.space is Space.LOCAL
                return self._punned(text, source.pointee, target.pointee, node) if local else text
            text, old = self._to_number(text, source.space), U64
        if isinstance(target, ctype.Pointer):
            return self._from_number(text, target, node)
        if old is None or new is None or old == new:
            return text
        if old.is_float or new.is_float:
            return self._operation(conversions.conversion(old, new), text)
        if new.kind == "bool":
            return f"({text} != 0)"
        if old.kind == "bool":
            return f"({text} + 0)"
        fits = new.lowest <= old.lowest and old.highest <= new.highest
        return text if fits else self._wrapped(new, text)

    def _to_number(self, text: str, space: Space) -> str:
        if space is Space.GM:
            return self.apply(places.gm_number, text)
        return f"{text}.number()" if space is Space.LOCAL else f"{text}.address"

    def _memory_pointer(self, text: str, space: Space) -> str:
        if space is Space.GM:
            return f"m.gm_pointer_at({text})"
        return f"m.pointer_into({self._names.name(space.memory)}, {text})"

    def _from_number(self, text: str, type_: ctype.Pointer, node: tree.Expr) -> str:
        if type_.space is not Space.LOCAL:
            return self._memory_pointer(text, type_.space)
        if text != "0":
            raise unsupported("making a pointer to a local from a number", node.location)
        return self._names.name(places.NULL_VARIABLE)

    def _operation(self, operation: Operation, *operands: str) -> str:
        arguments = ", ".join([self._names.name(operation), *operands])
        return f"m.operate({arguments})" if operation.can_fail else self.apply(lift, arguments)

    def _binary(self, node: tree.Binary) -> str:
        symbol = node.operator
        if symbol in ("&&", "||"):
            return self._choice(tree.as_choice(node))
        operation = nodes.operation_of(node)
        if _is_modular(node):
            return self._wrapped(operation.result, self._unwrapped(node))
        left, right = self.value(node.left), self.value(node.right)
        if isinstance(operation, IntegerOperation) and operation.can_fail:
            return self.apply(_checked(operation), "m", left, right)
        if node.type == ctype.BOOL and not is_integral(node.left.type):
            return self._operation(operation, left, right)
        return f"({left} {symbol} {right})"  # Python's operator gives the same number

    def _wrapped(self, element: ElementType, text: str) -> str:
        return self.apply(_wrapper(element), text)

    def _unwrapped(self, node: tree.Expr) -> str:
        """Sums and products that wrap need to do so only once, at the end."""
        if isinstance(node, tree.Binary) and _is_modular(node):
            left, right = self._unwrapped(node.left), self._unwrapped(node.right)
            return self._shallow(f"({left} {node.operator} {right})")
        return self.value(node)

    def _choice(self, node: tree.Conditional) -> str:
        sides = node.if_true, node.if_false
        test, first, second = map(self.value, (node.condition, *sides))
        if element_of(node.if_true.type) and all(map(_is_harmless, tree.walk(*sides))):
            return f"m.choose({test}, lambda: {first}, lambda: {second})"
        return self._lazy_choice(test, first, second)

    def _lazy_choice(self, test: str, first: str, second: str) -> str:
        return f"({first} if {test} else {second})"

    def _intrinsic(self, node: tree.Intrinsic) -> str:
        operands = [
            self.value(argument)
            for parameter, argument in zip(node.parameters, node.arguments, strict=True)
            if parameter.access is not OperandUse.WRITE
        ]
        on_tensors = any(isinstance(each.type, ctype.TensorHandle) for each in node.arguments)
        execute = "execute_on_tensors" if on_tensors and not node.instruction.waits else "execute"
        text = f"m.{execute}({', '.join([self._names.name(node), *operands])})"
        return f"(yield from {text})" if node.instruction.waits else text


def _is_harmless(node: tree.Node) -> bool:
    """Whether it may be evaluated even where C would skip it."""
    if isinstance(node, tree.Convert):
        return not isinstance(node.type, ctype.Pointer)
    simple = tree.Constant | tree.Variable | tree.Member | tree.Unary | tree.Binary
    return isinstance(node, simple | tree.Conditional | tree.Reinterpret)


def _is_modular(node: tree.Binary) -> bool:
    """Whether it is a sum, a difference or a product that wraps."""
    return node.operator in operators.ARITHMETIC and (node.wraps or node.type in _UNSIGNED)


# Most operations are on plain ints that fit. These two spare that case a few calls.


@functools.cache
def _wrapper(element: ElementType) -> Callable[[IntegerValue], IntegerValue]:
    operation = conversions.Wrap(element)
    low, high = operation.low, operation.high

    def wrap(x: IntegerValue) -> IntegerValue:
        return x if type(x) is int and low <= x <= high else lift(operation, x)

    return wrap


@functools.cache
def _checked(
    operation: IntegerOperation,
) -> Callable[[Processor, IntegerValue, IntegerValue], ScalarValue]:
    exact = operation.exact
    (least, most), (low, high) = operation.safe_operand, operation.safe_result

    def apply(m: Processor, a: IntegerValue, b: IntegerValue) -> ScalarValue:
        is_plain = type(a) is int is type(b) and least <= b <= most
        if is_plain and low <= (result := exact(a, b)) <= high:
            return result
        return m.operate(operation, a, b)

    return apply
