"""Lowered TIR expressions as C++ text."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tvm import ir, tirx

from ascend_lang.errors import CompilerBug
from ascend_lang.hardware.dtypes import ALL_TYPES, S32
from ascend_lang.templates import literals
from ascend_lang.templates.environment import render
from ascend_lang.templates.memories import pointer_type, position_of
from ascend_lang.templates.names import Scopes
from ascend_lang.templates.records import NO_AUTO_SYNC, SourceFile
from ascend_lang.tir_passes.ir import buffers
from ascend_lang.tir_passes.ir.calls import attribute, op_name
from ascend_lang.tir_passes.ir.ops import checks, lowered
from ascend_lang.tir_passes.ir.regions import SIMD, SIMT
from ascend_lang.tir_passes.ir.values import element_type, known_int

# C++'s precedence, lowest first.
_CHOICE, _OR, _AND, _BITWISE, _COMPARISON, _SHIFT, _SUM, _PRODUCT, _UNARY, _ATOM = range(10)
_OPERATORS = {
    tirx.Add: ("+", _SUM),
    tirx.Sub: ("-", _SUM),
    tirx.Mul: ("*", _PRODUCT),
    tirx.Div: ("/", _PRODUCT),
    tirx.Mod: ("%", _PRODUCT),
    tirx.LShift: ("<<", _SHIFT),
    tirx.RShift: (">>", _SHIFT),
    tirx.BitwiseAnd: ("&", _BITWISE),
    tirx.BitwiseOr: ("|", _BITWISE),
    tirx.BitwiseXor: ("^", _BITWISE),
    tirx.EQ: ("==", _COMPARISON),
    tirx.NE: ("!=", _COMPARISON),
    tirx.LT: ("<", _COMPARISON),
    tirx.LE: ("<=", _COMPARISON),
    tirx.GT: (">", _COMPARISON),
    tirx.GE: (">=", _COMPARISON),
    tirx.And: ("&&", _AND),
    tirx.Or: ("||", _OR),
}
# The least precedence of an operand without brackets, where that is stricter than C++'s rule:
# `a & (b + c)` and `(a && b) || c` are easier to read.
_CLEAR_OPERAND = {_BITWISE: _UNARY, _SHIFT: _UNARY, _COMPARISON: _SUM, _OR: _COMPARISON}
# The prefix of a helper's name and its qualifier, for each kind of region.
_CALLEES = {
    None: ("", "__aicore__"),
    SIMD: ("Simd", "__simd_callee__"),
    SIMT: ("Simt", "__simt_callee__"),
}
_CHECK_MACROS = {checks.CHECKED: "ASCEND_LANG_INDEX", checks.CHECK_RANGE: "ASCEND_LANG_CHECK_RANGE"}

Text = tuple[str, int]  # with the precedence of its outermost operator


@dataclass
class ExpressionPrinter:
    """Prints the expressions of one function."""

    file: SourceFile
    names: Scopes
    region: str | None  # None in the entry point, where buffers are tensor objects
    global_tensors: dict[ir.Var, str] = field(default_factory=dict)

    def __call__(self, node: ir.Expr, at_least: int = _CHOICE) -> str:
        text, precedence = self._text(node)
        return text if precedence >= at_least else f"({text})"

    def joined(self, nodes: Sequence[ir.Expr]) -> str:
        return ", ".join(map(self, nodes))

    def _text(self, node: ir.Expr) -> Text:
        if isinstance(node, ir.Var):
            return self.names[node], _ATOM
        if isinstance(node, tirx.IntImm | tirx.FloatImm):
            return literals.number(node.value, element_type(node)), _UNARY
        if isinstance(node, ir.Call):
            return self._call(node)
        if isinstance(node, ir.TensorLoad):
            if self._is_tensor_object(node.source):
                offset = self._offset(node.source, node.indices)
                self.file.api_names.add(NO_AUTO_SYNC)
                return f"{self.tensor(node.source)}.GetValue({offset})", _ATOM
            return self._element(node.source, node.indices), _ATOM
        if type(node) in _OPERATORS:
            symbol, level = _OPERATORS[type(node)]
            left, right = (_CLEAR_OPERAND.get(level, level + side) for side in (0, 1))
            return _narrowed(f"{self(node.a, left)} {symbol} {self(node.b, right)}", level, node)
        if isinstance(node, tirx.Cast):
            return f"({element_type(node).c_name}){self(node.value, _UNARY)}", _UNARY
        if isinstance(node, tirx.Not):
            return f"!{self(node.a, _UNARY)}", _UNARY
        if isinstance(node, tirx.BitwiseNot):
            return _narrowed(f"~{self(node.a, _UNARY)}", _UNARY, node)
        if isinstance(node, tirx.Select):
            parts = node.condition, node.true_value, node.false_value
            return "{} ? {} : {}".format(*(self(part, _OR) for part in parts)), _CHOICE
        if isinstance(node, ir.StringImm):
            return literals.string(node.value), _ATOM
        raise CompilerBug(f"a {type(node).__name__} was not lowered: {node}")

    def _call(self, node: ir.Call) -> Text:
        args = list(node.args)
        match op_name(node):
            case lowered.API:
                name, template = attribute(node, "name"), attribute(node, "template")
                self.file.api_names.add(name)
                modes = f"<{', '.join(template)}>" if template else ""
                return f"{name}{modes}({self.joined(args)})", _ATOM
            case lowered.HELPER:
                types = [self._c_type(part) for part in (node, *args)]
                helper = self._helper(attribute(node, "name"), *types)
                return f"{helper}({self.joined(args)})", _ATOM
            case lowered.FUNCTION:
                return f"{self._function(node)}({self.joined(args)})", _ATOM
            case check if check in _CHECK_MACROS:
                macro = _CHECK_MACROS[check]
                self.file.api_names.add(macro)
                name, axis = checks.subject_of(node)
                return f"{macro}({literals.string(name)}, {axis}, {self.joined(args)})", _ATOM
            case lowered.STRUCT:
                return f"{attribute(node, 'c_type')}{{{self.joined(args)}}}", _ATOM
            case lowered.SYMBOL:
                return attribute(node, "text"), _ATOM
            case lowered.REFERENCE:
                return f"({attribute(node, 'c_type')}&){self(args[0], _UNARY)}", _UNARY
            case lowered.TENSOR:
                view = "" if known_int(args[1]) == 0 else f"[{self(args[1])}]"
                if c_type := attribute(node, "c_type"):
                    view += f".ReinterpretCast<{c_type}>()"
                return self.tensor(args[0]) + view, _ATOM
            case lowered.POINTER:
                return self.pointer(args[0], args[1], attribute(node, "c_type"))
            case "neg":
                return f"-{self(args[0], _ATOM)}", _UNARY
        raise CompilerBug(f"a call was not lowered: {node}")

    def _is_tensor_object(self, buffer: ir.Var) -> bool:
        return self.region is None and buffers.memory_of(buffer) is not None

    def is_local_tensor(self, buffer: ir.Var) -> bool:
        """Whether the buffer's own name is a tensor object. For GM, that name is a pointer."""
        return self.region is None and position_of(buffer) is not None

    def tensor(self, buffer: ir.Var) -> str:
        return self.global_tensors.get(buffer) or self.names[buffer]

    def pointer(self, buffer: ir.Var, offset: ir.Expr, c_type: str = "") -> Text:
        text, level = self.names[buffer], _ATOM
        if self.is_local_tensor(buffer):
            text, level = f"({pointer_type(buffer)}){text}.GetPhyAddr()", _UNARY
        elif buffers.scope_of(buffer) == buffers.VARIABLE:
            text, level = f"&{text}", _UNARY
        if known_int(offset) != 0:
            is_sum = isinstance(offset, tirx.Add) and element_type(offset).kind == "int"
            text, level = f"{text} + {self(offset, _SUM if is_sum else _PRODUCT)}", _SUM
        if c_type in ("", element_type(buffer).c_name):
            return text, level
        return f"({pointer_type(buffer, c_type)}){text if level > _SUM else f'({text})'}", _UNARY

    def _offset(self, buffer: ir.Var, indices: Sequence[ir.Expr]) -> str:
        return self(buffers.element_offset(buffer, indices))

    def _element(self, buffer: ir.Var, indices: Sequence[ir.Expr]) -> str:
        if buffers.scope_of(buffer) == buffers.VARIABLE:
            return self.names[buffer]
        return f"{self.names[buffer]}[{self._offset(buffer, indices)}]"

    def store(self, stmt: tirx.BufferStore) -> str:
        if self._is_tensor_object(stmt.buffer):
            offset = self._offset(stmt.buffer, stmt.indices)
            self.file.api_names.add(NO_AUTO_SYNC)
            return f"{self.tensor(stmt.buffer)}.SetValue({offset}, {self(stmt.value)})"
        return f"{self._element(stmt.buffer, stmt.indices)} = {self(stmt.value)}"

    def _c_type(self, node: ir.Expr) -> str:
        if op_name(node) == lowered.POINTER:
            return pointer_type(node.args[0], attribute(node, "c_type"))
        return element_type(node).c_name if str(node.ty.dtype) in ALL_TYPES else "void"

    def _callee(self, stem: str, result: str, *parameters: str) -> tuple[str, str]:
        """The name of our function for these C types, and its declaration up to that name."""
        prefix, qualifier = _CALLEES[self.region]
        types = [t for t in dict.fromkeys([*parameters, result]) if t != "void"]
        words = [stem, *(t.removesuffix("_t") for t in types if types != [S32.c_name])]
        spaced = "".join(char if char.isalnum() else " " for char in " ".join(words))
        name = f"Al{prefix}{spaced.title().replace(' ', '')}"
        return name, f"{qualifier} inline {result} {name}"

    def _helper(self, template: str, result: str, *parameters: str) -> str:
        """The name of a helper from a template, which is defined on its first use.

        The template gets the declaration's `head` and `qualifier`, the C types of its `result` and
        `parameters`, and the result's `element` type.
        """
        name, head = self._callee(template.rpartition("/")[2], result, *parameters)
        if name not in self.file.helpers:
            self.file.helpers[name] = render(
                f"helpers/{template}",
                head=head,
                qualifier=_CALLEES[self.region][1],
                result=result,
                parameters=parameters,
                element=next((each for each in ALL_TYPES.values() if each.c_name == result), None),
            )
        return name

    def _function(self, call: ir.Call) -> str:
        """The name of a function with a body in TIR, which is defined on its first use."""
        name, head = self._callee(attribute(call, "name"), *map(self._c_type, (call, *call.args)))
        if name not in self.file.helpers:
            inner, lines = ExpressionPrinter(self.file, Scopes(()), self.region), []
            parameters = [inner.declaration(var) for var in attribute(call, "parameters")]
            body = attribute(call, "body")
            while isinstance(body, tirx.Let):
                lines.append(f"const {inner.declaration(body.var)} = {inner(body.value)};")
                body = body.body
            lines.append(f"return {inner(body)};")
            text = render("function", head=head, parameters=parameters, lines=lines)
            self.file.helpers[name] = text
        return name

    def declaration(self, var: ir.Var) -> str:
        return f"{element_type(var).c_name} {self.names.declare(var)}"


def _narrowed(text: str, level: int, node: ir.Expr) -> Text:
    """C++ computes on 8 and 16-bit integers as `int`, so their results must be cut back."""
    element = element_type(node)
    if element.is_integer and element.is_narrow:
        return f"({element.c_name})({text})", _UNARY
    return text, level
