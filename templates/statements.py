"""Lowered TIR statements as records. Each region becomes a function of what it uses."""

import hashlib
import re
from collections.abc import Iterator

from tvm import ir, tirx

from ascend_lang.errors import CompilerBug, PythonLine
from ascend_lang.integers import cdiv
from ascend_lang.templates import literals
from ascend_lang.templates.environment import render
from ascend_lang.templates.expressions import ExpressionPrinter
from ascend_lang.templates.memories import pointer_type, position_of, tensor_type
from ascend_lang.templates.names import Scopes
from ascend_lang.templates.records import PrintedFunction, SourceFile, Statement
from ascend_lang.tir_passes.ir import buffers
from ascend_lang.tir_passes.ir.calls import attribute, calls_of, op_name, plain
from ascend_lang.tir_passes.ir.cores import CUBE_SIDE, VECTOR_SIDE
from ascend_lang.tir_passes.ir.ops import lowered
from ascend_lang.tir_passes.ir.regions import SIMT, UNROLLED, is_region
from ascend_lang.tir_passes.ir.spans import locations
from ascend_lang.tir_passes.ir.traverse import free_variables, statements
from ascend_lang.tir_passes.ir.values import as_index, element_type

_DECLARATION_WIDTH = 90
_SIDES = {CUBE_SIDE: "ASCEND_IS_AIC", VECTOR_SIDE: "ASCEND_IS_AIV"}


class FunctionPrinter:
    """Prints the entry point of the kernel `kernel`, or one of its regions."""

    def __init__(self, file: SourceFile, kernel: str, body: tirx.Stmt, region: str | None) -> None:
        self.file, self.kernel, self.region = file, kernel, region
        self.names = Scopes(file.reserved_words)
        self.text = ExpressionPrinter(file, self.names, region)
        self._accessed = set(_accessed_buffers(body) if region is None else ())
        self._origin: PythonLine | None = None  # that the last comment showed

    def parameter(self, var: ir.Var) -> str:
        c_type = pointer_type(var) if _is_pointer(var) else element_type(var).c_name
        return f"{c_type} {self.names.declare(var)}"

    def global_tensor(self, buffer: ir.Var) -> Iterator[Statement]:
        """The object through which the entry point reaches a GM pointer, if it needs one."""
        if buffer in self._accessed:
            name = self.text.global_tensors[buffer] = self.names.fresh(f"{self.names[buffer]}_gm")
            yield Statement(f"{tensor_type(buffer)} {name};")
            yield Statement(f"{name}.SetGlobalBuffer({self.names[buffer]});")

    def block(self, body: tirx.Stmt | None) -> list[Statement]:
        lines: list[Statement] = []
        with self.names.block():
            for stmt in statements(body):
                lines += self._comment(stmt)
                for line in self._statement(stmt):
                    _append_merged(lines, line)
        return lines

    def _comment(self, stmt: tirx.Stmt) -> list[Statement]:
        origin = next(reversed(locations(stmt)), self._origin)
        if origin is None or origin == self._origin:
            return []
        self._origin = origin
        return [Statement(literals.origin_comment(origin))]

    def _statement(self, stmt: tirx.Stmt) -> Iterator[Statement]:
        if op_name(stmt) == lowered.CONSTEXPR:
            c_type, name, fields = (attribute(stmt.value, k) for k in ("c_type", "name", "fields"))
            yield Statement(f"static constexpr {c_type} {name} = {{{', '.join(fields)}}};")
        elif isinstance(stmt, tirx.Evaluate):
            yield Statement(f"{self.text(stmt.value)};")
        elif isinstance(stmt, tirx.BufferStore):
            yield Statement(f"{self.text.store(stmt)};")
        elif isinstance(stmt, tirx.Bind):
            value = self.text(stmt.value)
            yield Statement(f"const {self.text.declaration(stmt.var)} = {value};")
        elif isinstance(stmt, tirx.AllocBuffer):
            yield self._allocation(stmt)
        elif isinstance(stmt, tirx.DeclBuffer):
            yield from self._view(stmt)
        elif isinstance(stmt, tirx.For):
            yield from self._loop(stmt)
        elif isinstance(stmt, tirx.While):
            yield Statement(f"while ({self.text(stmt.condition)})", self.block(stmt.body))
        elif isinstance(stmt, tirx.IfThenElse):
            head, body = f"if ({self.text(stmt.condition)})", self.block(stmt.then_case)
            yield Statement(head, body, self.block(stmt.else_case))
        elif isinstance(stmt, tirx.Break | tirx.Continue):
            yield Statement(f"{type(stmt).__name__.lower()};")
        elif isinstance(stmt, tirx.AttrStmt) and stmt.attr_key == lowered.FOR_CHECKS:
            self.file.api_names.add("ASCEND_LANG_FOR_CHECKS")
            for line in (line for part in statements(stmt.body) for line in self._statement(part)):
                yield Statement(f"ASCEND_LANG_FOR_CHECKS({line.text.removesuffix(';')});")
        elif isinstance(stmt, tirx.AttrStmt) and stmt.attr_key in _SIDES:
            self._origin = None
            yield Statement(f"if {_SIDES[stmt.attr_key]}", self.block(stmt.body))
        elif is_region(stmt):
            yield self._region_call(stmt)
        else:
            raise CompilerBug(f"a {type(stmt).__name__} was not lowered")

    def _allocation(self, stmt: tirx.AllocBuffer) -> Statement:
        buffer, element = stmt.buffer, element_type(stmt.buffer)
        scope, name = buffers.scope_of(buffer), self.names.declare(buffer)
        if position := position_of(buffer):
            address = self.text(as_index(stmt.annotations[lowered.UB_ADDRESS]))
            count = cdiv(buffers.storage_elements(buffer), element.per_block) * element.per_block
            self.file.tiles.setdefault((name, count), []).append(buffer)
            return Statement(f"{tensor_type(buffer)} {name}({position}, {address}, {count});")
        c_type = plain(stmt.annotations.get(lowered.C_TYPE, element.c_name))
        length = "" if scope == buffers.VARIABLE else f"[{buffers.storage_elements(buffer)}]"
        return Statement(f"{c_type} {name}{length};")

    def _view(self, stmt: tirx.DeclBuffer) -> Iterator[Statement]:
        view, base = stmt.buffer, buffers.view_base(stmt)
        c_type, name = element_type(view).c_name, self.names.declare(view)
        if self.text.is_local_tensor(view):
            recast = "" if view.dtype == base.dtype else f".ReinterpretCast<{c_type}>()"
            yield Statement(f"{tensor_type(view)} {name} = {self.names[base]}{recast};")
        else:
            yield Statement(f"{pointer_type(view)} {name} = {self._start_of(stmt)};")
            yield from self.global_tensor(view)

    def _start_of(self, stmt: tirx.DeclBuffer) -> str:
        """A pointer to the first element of a view."""
        cast = f"({pointer_type(stmt.buffer)})"
        if (data := buffers.table_bytes(stmt)) is not None:
            return cast + self._table(data)
        if (address := buffers.view_address(stmt)) is not None:
            return cast + self.text(address)
        c_type = element_type(stmt.buffer).c_name
        start, _ = self.text.pointer(buffers.view_base(stmt), as_index(0), c_type)
        distance = buffers.view_distance(stmt)
        return start if distance is None else f"{cast}((int64_t){start} + {self.text(distance)})"

    def _table(self, data: bytes) -> str:
        """The name of an array with these bytes. Kernels that share a file then share it too."""
        name = f"AlTable{hashlib.sha256(data).hexdigest()[:16]}"
        words = [int.from_bytes(data[at : at + 4], "little") for at in range(0, len(data), 4)]
        self.file.helpers[name] = render("table", name=name, words=words)
        return name

    def _loop(self, loop: tirx.For) -> Iterator[Statement]:
        own_type = element_type(loop.loop_var).c_name
        c_type = plain(loop.annotations.get(lowered.COUNTER_TYPE, own_type))
        extent = loop.extent
        if c_type != own_type and isinstance(extent, tirx.Cast):
            extent = extent.value
        count = self.text(extent)
        if not isinstance(extent, ir.Var | tirx.IntImm):
            value, count = count, self.names.fresh(f"{loop.loop_var.name}_count")
            yield Statement(f"const {c_type} {count} = {value};")
        if loop.kind == UNROLLED and isinstance(extent, tirx.IntImm):
            yield Statement("#pragma unroll")
        with self.names.block():
            name = self.names.declare(loop.loop_var)
            body = self.block(loop.body)
        yield Statement(f"for ({c_type} {name} = 0; {name} < {count}; ++{name})", body)

    def _region_call(self, region: tirx.AttrStmt) -> Statement:
        free = sorted(free_variables(region.body), key=lambda var: not tirx.is_buffer_var(var))
        threads = int(region.value) if region.attr_key == SIMT else None
        inner = FunctionPrinter(self.file, self.kernel, region.body, region.attr_key)
        name = f"{self.kernel.rstrip('_')}_vf{len(self.file.vector_functions)}"
        parameters = [inner.parameter(var) for var in free]
        body = inner.block(region.body)
        self.file.vector_functions.append(PrintedFunction(name, parameters, body, threads))
        launch = [] if threads is None else [f"dim3({threads})"]
        arguments = ", ".join([*launch, *map(self._argument, free)])
        return Statement(f"asc_vf_call<{name}>({arguments});")

    def _argument(self, var: ir.Var) -> str:
        return self.text.pointer(var, as_index(0))[0] if _is_pointer(var) else self.names[var]


def _is_pointer(var: ir.Var) -> bool:
    """Whether a function takes it by its address. A variable is passed by value."""
    return tirx.is_buffer_var(var) and buffers.scope_of(var) != buffers.VARIABLE


def _accessed_buffers(body: tirx.Stmt) -> Iterator[ir.Var]:
    """Those that are copied or indexed."""
    yield from (call.args[0] for call in calls_of(body, lowered.TENSOR))
    yield from (buffer for buffer, _ in buffers.loads_and_stores(body))


def _append_merged(lines: list[Statement], line: Statement) -> None:
    """Declare neighbouring registers of one type on one line."""
    c_type, _, name = line.text.partition(" ")
    if lines and re.fullmatch(r"Reg::[\w<>]+ \w+;", line.text):
        last = lines[-1].text
        if last.startswith(f"{c_type} ") and len(last) + len(name) < _DECLARATION_WIDTH:
            line = Statement(f"{lines.pop().text[:-1]}, {name}")
    lines.append(line)
