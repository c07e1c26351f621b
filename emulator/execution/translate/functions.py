"""Turns the functions of the typed tree into Python functions, once for each program.

A function that may wait for another core becomes a generator. Each statement first sets `m.at` to
its line, for reports, and each trip of a loop counts a step. See expressions.py for the names.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ascend_lang.emulator.execution.translate import arithmetic, effects, places
from ascend_lang.emulator.execution.translate.expressions import ExpressionWriter, Namespace
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.machine import Core, Waiting
from ascend_lang.emulator.ops.register import datapath
from ascend_lang.emulator.scalars import UndefinedScalar
from ascend_lang.emulator.source import unsupported


class Entry(NamedTuple):
    """A kernel, ready to run."""

    function: tree.Function
    run: Callable[..., Waiting | None]  # `run(core, *arguments)`
    polls: bool  # it may wait for flags in GM
    uses_simt: bool
    may_not_end: bool  # it has a loop that is not sure to end
    depends_on_core_order: bool  # its results may depend on how its cores take turns
    meets_at_barriers: bool  # its cores wait for each other, and only at barriers over all
    has_static_tensors: bool  # it gives a `LocalTensor` an address of its own
    takes_tickets: bool  # see `effects.takes_tickets`
    takes_threads: bool  # it is a pure SIMT kernel, whose launch says how many threads run it
    auto_syncs: bool  # the vendor's compiler may add flags to it; see checks/auto_sync.py
    uses_cube: bool  # it needs the cores of execution/cube


class PythonTranslator:
    def __init__(self) -> None:
        self.names = Namespace()
        self._done: dict[tree.Function, tuple[Callable[..., Any], bool]] = {}

    def entry(self, function: tree.Function) -> Entry:
        sides = [function] * bool(function.cores.vector) + [function.on_cube] * function.cores.cube
        nodes = [node for side in sides if side for node in tree.reachable(*side.body)]
        loops = [node for node in nodes if isinstance(node, tree.Loop)]
        launched = [node.function for node in nodes if isinstance(node, tree.Launch)]
        threaded = [vector for vector in launched if vector.context is CodeContext.SIMT]
        polls = any(map(effects.is_polling, loops))
        translated = [self.function(side) for side in sides if side]
        (run, _), waits = translated[0], any(waits for _, waits in translated)
        if len(translated) > 1:
            run = functools.partial(_run_own_side, run, translated[1][0])
        starts = [node for node in nodes if isinstance(node, tree.BufferStart)]
        return Entry(
            function,
            run,
            polls,
            uses_simt=bool(threaded),
            may_not_end=not all(map(effects.is_bounded, loops)),
            depends_on_core_order=polls or any(map(effects.depends_on_core_order, threaded)),
            meets_at_barriers=waits and not polls,
            has_static_tensors=any(isinstance(x.type, ctype.TensorHandle) for x in starts),
            takes_tickets=any(map(effects.takes_tickets, threaded)),
            takes_threads=any(
                isinstance(x, tree.Launch) and x.function in threaded and not x.threads
                for x in function.body
            ),
            auto_syncs=any(map(tree.is_tensor_element, nodes))
            and not any(isinstance(node, tree.NoAutoSync) for node in nodes),
            uses_cube=bool(function.cores.cube) or tree.uses_cube(nodes),
        )

    def function(self, function: tree.Function) -> tuple[Callable[..., Any], bool]:
        """The Python function, and whether it is a generator."""
        if function not in self._done:
            try:
                text = self.text(function)
                code = compile(text, f"<{function.name}>", "exec")
            except (SyntaxError, RecursionError, MemoryError):  # Python's own limits on nesting
                reason = f"`{function.name}` nests its loops or expressions too deeply"
                raise unsupported(reason, function.location) from None
            scope: dict[str, Any] = {}
            exec(code, self.names.globals, scope)
            self._done[function] = scope["run"], "yield from" in text
        return self._done[function]

    def text(self, function: tree.Function) -> str:
        return FunctionWriter(self, function).text()


def _run_own_side(
    on_vector: Callable[..., Any], on_cube: Callable[..., Any], core: Core, *arguments: Any
) -> Any:
    return (on_cube if core.is_cube else on_vector)(core, *arguments)


class FunctionWriter:
    expression_writer = ExpressionWriter

    def __init__(self, translator: PythonTranslator, function: tree.Function) -> None:
        self._translator = translator
        self._function = function
        self._name = translator.names.name
        self._expressions = self.expression_writer(translator.names, self._call_text)
        self._value = self._expressions.value
        self._lines: list[str] = []
        self._depth = 0
        self._temporaries = 0
        self._loops: list[tuple[tree.Loop, str]] = []  # each with the last line of its trips

    def text(self) -> str:
        parameters = self._function.parameters
        names = [self._expressions.local(parameter) for parameter in parameters]
        with self._indented(f"def run({', '.join(['m', *names])})"):
            for parameter, local in zip(parameters, names, strict=True):
                if places.is_aggregate(parameter.type):  # dry runs use the same arguments again
                    self._emit(f"{local} = {self._expressions.apply(places.copied, local)}")
                if parameter.address_taken:
                    self._emit(f"{local} = [{local}]")
            self._body()
        header, *body = self._lines
        return "\n".join([header, *(" " + helper for helper in self._expressions.helpers), *body])

    def _body(self) -> None:
        self._block(self._function.body)
        if self._function.result != ctype.VOID:
            self._emit(f"return {self._expressions.unset(self._function.result)}")

    def _call_text(self, function: tree.Function, arguments: str) -> str:
        run, waits = self._translator.function(function)
        text = f"{self._name(run)}(m, {arguments})"
        return f"(yield from {text})" if waits else text

    def _emit(self, line: str) -> None:
        self._lines.append(" " * self._depth + line)

    @contextmanager
    def _indented(self, header: str) -> Iterator[None]:
        self._emit(header + ":")
        self._depth += 1
        start = len(self._lines)
        yield
        if len(self._lines) == start:
            self._emit("pass")
        self._depth -= 1

    def _temporary(self) -> str:
        self._temporaries += 1
        return f"t{self._temporaries}"

    def _locate(self, node: tree.Stmt) -> None:
        self._emit(f"m.at = {self._name(node.location)}")

    def _block(self, statements: tree.Block) -> None:
        is_scalar = self._function.context is CodeContext.SCALAR
        if is_scalar and (steps := arithmetic.steps_of(statements)):
            self._emit(f"if m.events is not None: m.count_arithmetic({steps})")
        self._statements(statements)

    def _statements(self, statements: tree.Block) -> None:
        for statement in statements:
            self._statement(statement)

    def _statement(self, node: tree.Stmt) -> None:
        if not isinstance(node, tree.Break | tree.Continue):
            self._locate(node)
        match node:
            case tree.Declare(variable=variable):
                value = self._result(node.value)
                boxed = f"[{value}]" if variable.address_taken else value
                self._emit(f"{self._expressions.local(variable)} = {boxed}")
            case tree.Assign():
                self._assign(node.place, self._result(node.value))
            case tree.Evaluate(value=tree.Checked()):  # a device does not evaluate its operands
                steps, has_calls = (
                    self._temporary(),
                    any(isinstance(x, tree.Call) for x in tree.walk(node)),
                )
                counts = "m.steps, m.vector_steps" if has_calls else "m.steps"
                self._emit(f"{steps} = {counts}; {self._value(node.value)}; {counts} = {steps}")
            case tree.CheckLanes():
                operands = ", ".join(map(self._value, node.operands))
                self._emit(f"m.check_indices({self._name(node.axis)}, {operands})")
            case tree.Evaluate():
                if (value := self._result(node.value)) != "None":
                    self._emit(value)
            case tree.If():
                self._branch(node)
            case tree.Loop():
                self._loop(node)
            case tree.Break():
                self._emit("break")
            case tree.Continue():
                self._next_trip()
                self._emit("continue")
            case tree.Return():
                self._emit(f"return {None if node.value is None else self._result(node.value)}")
            case tree.Launch():
                self._launch(node)
            case tree.MarkUndefined(pointer=pointer):
                element_bytes = ctype.size_of(tree.pointer_type(pointer).pointee)
                size = f"{self._value(node.count)} * {element_bytes}"
                self._emit(f"m.mark_undefined({self._value(pointer)}, {size})")
            case tree.NoAutoSync():
                pass
            case tree.Assert():
                self._emit(f"m.check({self._value(node.condition)}, {self._name(node)})")
            case tree.Show():
                self._emit(
                    f"m.show({', '.join([self._name(node), *map(self._value, node.operands)])})"
                )
            case tree.Print():
                arguments = [self._name(node.format), *map(self._value, node.values)]
                self._emit(f"m.printf({', '.join(arguments)})")
            case _:
                raise unsupported("this statement", node.location)

    def _result(self, node: tree.Expr) -> str:
        """The text of a statement's value, after assigning the operands that a call writes."""
        text = self._expressions.owned(node)
        written = list(tree.written_places([node]))
        if not written:
            return text
        has_result = node.type != ctype.VOID
        outputs = [self._temporary() for _ in range(len(written) + has_result)]
        self._emit(f"{', '.join(outputs)} = {self._value(node)}")
        for place, output in zip(written, outputs, strict=False):
            self._assign(place, output)
        return outputs[-1] if has_result else "None"

    def _assign(self, place: tree.Expr, value: str) -> None:
        if isinstance(place, tree.Words):
            operands = place.index, value, self._value(place.operand)
            self._assign(place.operand, self._expressions.apply(datapath.with_words, *operands))
        elif isinstance(place, tree.Reinterpret):
            original = self._expressions.reinterpreted(value, place.type, place.operand.type)
            self._assign(place.operand, original)
        elif isinstance(place, tree.Deref) and tree.is_in_memory(place):
            element = self._name(ctype.element_of(place.type))
            write = "write_element" if tree.is_tensor_element(place) else "write"
            self._emit(f"m.{write}({self._value(place.pointer)}, {element}, {value})")
        elif places.is_aggregate(place.type):
            self._emit(self._expressions.apply(places.overwrite, self._value(place), value))
        else:
            self._emit(f"{self._value(place)} = {value}")

    def _branch(self, node: tree.If) -> None:
        if self._function.context is CodeContext.SIMD and not any(map(_is_jump, tree.walk(node))):
            self._vector_branch(node)
            return
        header = f"if {self._value(node.condition)}"
        while True:
            with self._indented(header):
                self._arm(node.then)
            if len(node.otherwise) != 1 or not isinstance(node.otherwise[0], tree.If):
                break
            node = node.otherwise[0]
            located = f"m.returned(True, {self._name(node.location)})"
            header = f"elif {located} and {self._value(node.condition)}"
        with self._indented("else"):
            self._arm(node.otherwise)

    def _arm(self, statements: tree.Block) -> None:
        is_in_polling_loop = self._loops and self._loops[-1][1]
        if is_in_polling_loop and effects.leaves_loop(statements):
            self._emit("m.leave_polling()")
        self._block(statements)

    def _vector_branch(self, node: tree.If) -> None:
        """In a vector function an undefined condition is no fault, but taints what it decides."""
        condition = self._temporary()
        undefined = f"isinstance({condition}, {self._name(UndefinedScalar)})"
        self._emit(f"{condition} = {self._value(node.condition)}")
        with self._indented(f"if m.enter_branch({condition}) if {undefined} else {condition}"):
            self._block(node.then)
        with self._indented("else"):
            self._block(node.otherwise)
        assigned = ", ".join(map(self._expressions.local, effects.outer_assignments(node)))
        self._emit(f"if {undefined}: [{assigned}] = m.leave_branch({assigned})")

    def _loop(self, node: tree.Loop) -> None:
        if self._function.context is CodeContext.SCALAR and effects.is_polling(node):
            previous = self._temporary()
            variables = ", ".join(map(self._expressions.local, effects.outer_assignments(node)))
            with self._indented(f"with m.polling({effects.invalidates_cache(node)}) as {previous}"):
                self._while_loop(node, f"yield from m.poll({previous}, [{variables}])")
        else:
            self._while_loop(node, "")

    def _while_loop(self, node: tree.Loop, trip_end: str) -> None:
        """`trip_end` is a line to run at the end of each trip."""
        self._loops.append((node, trip_end))
        in_vector = self._function.context is CodeContext.SIMD
        if in_vector:
            self._emit(f"m.enter_loop({self._name(node)})")
        with self._indented(f"while {self._value(node.condition)}"):
            if in_vector:
                self._emit(f"m.next_trip({self._name(node)})")
            self._block(node.body)
            self._next_trip()
        self._loops.pop()

    def _next_trip(self) -> None:
        loop, trip_end = self._loops[-1]
        self._block(loop.step)
        self._count_trip(loop)
        if trip_end:
            self._emit(trip_end)

    def _count_trip(self, loop: tree.Loop) -> None:
        self._locate(loop)
        self._emit("m.steps += 1")
        self._emit("if m.steps > m.checkpoint: m.pause()")

    def _launch(self, node: tree.Launch) -> None:
        arguments = ", ".join(map(self._expressions.owned, node.arguments))
        if node.function.context is CodeContext.SIMT:
            threads = ", ".join(map(self._value, node.threads)) or "m.device.threads"
            self._emit(f"m.run_threads({self._name(node.function)}, ({threads}), {arguments})")
        else:
            run, _ = self._translator.function(node.function)
            call = f"{self._name(run)}, {arguments}"
            results = [self._temporary() for _ in node.results]
            if results:
                self._emit(f"[{', '.join(results)}] = m.vector_results({call})")
            self._emit(f"m.on_tensors(m.run_vector, {call})")
            for place, result in zip(node.results, results, strict=True):
                self._assign(place, result)


def _is_jump(node: tree.Node) -> bool:
    return isinstance(node, tree.Break | tree.Continue | tree.Return)
