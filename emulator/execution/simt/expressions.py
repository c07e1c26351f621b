"""Turns the typed tree's expressions into functions of a running thread block."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_lang.emulator.execution.simt import checked, lanes, memory, numbers
from ascend_lang.emulator.execution.simt.block import Cooperative, Evaluator, ThreadBlock
from ascend_lang.emulator.execution.simt.lanes import Lanes, NotEmulated, VariablePath, dtype_of
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.semantics import conversions, nodes
from ascend_lang.emulator.values import join
from ascend_lang.hardware.target import Memory

_FAR = 1 << 60  # bytes: outside every memory, yet too few for an address to wrap back inside


class ThreadExpressions:
    """`GraphBuilder` adds the two kinds of expression that need basic blocks of their own."""

    slots: dict[tree.Variable, int]

    def call(self, call: tree.Call) -> Evaluator:
        raise NotImplementedError

    def branching(self, choice: tree.Conditional) -> Evaluator:
        raise NotImplementedError

    def value(self, node: tree.Expr) -> Evaluator:
        match node:
            case tree.Constant():
                constant = Lanes(dtype_of(node.type).type(node.value))
                return lambda block: constant
            case tree.Undefined():
                garbage = lanes.unset(node.type)
                return lambda block: garbage
            case tree.Variable():
                slot = self.slots[node]
                return lambda block: block.variables[slot]
            case tree.ThreadValue(name=name, axis=axis):
                return lambda block: block.builtins[name, axis]
            case tree.Member(index=field):
                record = self.value(node.base)
                return lambda block: record(block)[field]
            case tree.Item():
                items, index = self.value(node.base), self.value(node.index)
                array = node.base.name if isinstance(node.base, tree.Variable) else "an array"
                return lambda block: block.item(items(block), index(block), array)
            case tree.Aggregate():
                parts = [self.value(item) for item in node.items]
                return lambda block: tuple(part(block) for part in parts)
            case tree.Deref():
                return self._load(node)
            case tree.AddressOf():
                return self.reference(node.place)
            case tree.BufferStart():
                return self._shared_array(node)
            case tree.Offset():
                return self._offset(node)
            case tree.Reinterpret():
                operand, dtype = self.value(node.operand), dtype_of(node.type)
                return lambda block: _viewed(operand(block), dtype)
            case tree.Convert():
                return self._convert(node)
            case tree.Unary():
                return checked.unary(nodes.operation_of(node), self.value(node.operand))
            case tree.Binary():
                return self._binary(node)
            case tree.Conditional():
                return self._conditional(node)
            case tree.Call():
                return self.call(node)
            case tree.Checked():
                start, length, size = map(self.value, (node.start, node.length, node.size))
                return checked.in_range(node.axis, start, length, size)
            case tree.Intrinsic():
                run, operands = node.instruction.run, [self.value(a) for a in node.arguments]
                return lambda block: run(block, *[operand(block) for operand in operands])
        raise NotEmulated("this kind of expression in a SIMT function")

    def assignment(self, place: tree.Expr, value: Evaluator) -> Evaluator:
        if isinstance(place, tree.Variable):
            slot = self.slots[place]
            return lambda block: block.assign(slot, value(block))
        if isinstance(place, tree.Reinterpret):
            dtype = dtype_of(place.operand.type)
            return self.assignment(place.operand, lambda block: _viewed(value(block), dtype))
        if isinstance(place, tree.Deref) and tree.is_in_memory(place):
            pointer, volatile = self.value(place.pointer), tree.pointer_type(place.pointer).volatile
            return lambda block: memory.store(block, pointer(block), value(block), volatile)
        target = self.reference(place)
        if not (isinstance(place, tree.Deref) and isinstance(place.type, ctype.Scalar)):
            return lambda block: block.write(target(block), value(block))

        def write_through_pointer(block: ThreadBlock) -> None:
            where = target(block)
            block.write(where, _viewed(value(block), _number(block.read(where)).data.dtype))

        return write_through_pointer

    def forgetting(self, pointer: tree.Expr) -> Evaluator:
        """Mark the element that each thread points at as never written."""
        target, dtype = self.value(pointer), dtype_of(tree.pointer_type(pointer).pointee)

        def forget(block: ThreadBlock) -> None:
            where = target(block)
            if isinstance(where, VariablePath):
                origin = block.host.origins.leftover(block.slots[where.slot].name, block.location)
                data = _number(block.read(where)).data
                block.write(where, Lanes(data, np.asarray(origin, np.uint8)))
            else:
                memory.AddressedElements(block, where, dtype, write=True).forget()

        return forget

    def reference(self, place: tree.Expr) -> Evaluator:
        """Where a place is among the thread's own variables."""
        match place:
            case tree.Variable():
                whole = VariablePath(self.slots[place])
                return lambda block: whole
            case tree.Member(index=field):
                base = self.reference(place.base)
                return lambda block: _extended(base(block), field)
            case tree.Item():
                base, index = self.reference(place.base), self.value(place.index)
                return lambda block: _extended(base(block), index(block))
            case tree.Deref():
                pointer = self.value(place.pointer)
                return lambda block: _as_reference(block, pointer(block))
        raise NotEmulated("the address of this kind of value in a SIMT function")

    def _load(self, node: tree.Deref) -> Evaluator:
        if tree.is_in_memory(node):
            pointer, dtype = self.value(node.pointer), dtype_of(node.type)
            volatile = tree.pointer_type(node.pointer).volatile
            return lambda block: memory.load(block, pointer(block), dtype, volatile)
        place = self.reference(node)
        if not isinstance(node.type, ctype.Scalar):
            return lambda block: block.read(place(block))
        held = dtype_of(node.type)
        return lambda block: _viewed(block.read(place(block)), held)

    def _shared_array(self, node: tree.BufferStart) -> Evaluator:
        """A `__ubuf__` array, which all the threads of a block share."""
        address, size = self.value(node.address), node.size and self.value(node.size)
        item = tree.pointer_type(node).pointee

        def declare(block: ThreadBlock) -> Lanes:
            start, length = int(address(block).data), int(size(block).data) if size else None
            buffer, _ = block.host.declare(node.name, Memory.UB, start, length, item)
            block.host.ub.reserve(buffer.end)
            return Lanes(lanes.ADDRESS.type(start), None, buffer)

        return declare

    def _offset(self, node: tree.Offset) -> Evaluator:
        assert isinstance(node.type, ctype.Pointer)
        pointer, count = self.value(node.pointer), self.value(node.count)
        if node.type.space is ctype.Space.LOCAL:
            return lambda block: _moved(_as_reference(block, pointer(block)), count(block))
        size = np.int64(ctype.size_of(node.type.pointee))
        far = _FAR // int(size)
        is_wide = dtype_of(node.count.type).itemsize == lanes.ADDRESS.itemsize

        def offset(block: ThreadBlock) -> Lanes:
            base, items = pointer(block), count(block)
            steps = items.data.astype(lanes.ADDRESS)
            if is_wide and max(map(abs, items.bounds or items.measure())) > far:
                steps = np.clip(steps, -far, far)
            addresses = base.data + steps * size
            return Lanes(addresses, join(base.taint, items.taint), base.buffer)

        return offset

    def _convert(self, node: tree.Convert) -> Evaluator:
        operand, source = self.value(node.operand), node.operand.type
        if isinstance(node.type, ctype.Void):
            return operand
        if isinstance(node.type, ctype.Pointer):
            if isinstance(source, ctype.Pointer):
                return operand
            if node.type.space is not ctype.Space.GM:
                raise NotEmulated("making a pointer into the UB from an integer in a SIMT function")
            return lambda block: memory.gm_pointer(block, operand(block))
        if isinstance(source, ctype.Pointer):
            if source.space is ctype.Space.LOCAL:
                raise NotEmulated("the address of a thread's own variable as a number")
            if node.type == ctype.BOOL:
                return lambda block: Lanes(np.bool_(operand(block).buffer is not None))
        have, want = (numbers.element_of(dtype_of(type_)) for type_ in (source, node.type))
        if want.kind != "bool" and (have.is_fp8 or want.is_fp8):
            raise NotEmulated("converting an 8-bit float with a cast in a SIMT function")
        return checked.unary(conversions.conversion(have, want), operand)

    def _binary(self, node: tree.Binary) -> Evaluator:
        if node.operator in ("&&", "||"):
            return self._conditional(tree.as_choice(node))
        left, right = self.value(node.left), self.value(node.right)
        return checked.binary(nodes.operation_of(node), left, right)

    def _conditional(self, node: tree.Conditional) -> Evaluator:
        if any(map(_needs_own_threads, tree.walk(node.if_true, node.if_false))):
            return self.branching(node)
        condition = self.value(node.condition)
        if_true = _side(self.value(node.if_true), True)
        if_false = _side(self.value(node.if_false), False)

        def select(block: ThreadBlock) -> lanes.Value:
            which = condition(block)
            if not np.count_nonzero(which.data):
                value = if_false(block, which)
            elif which.data.ndim == 0:
                value = if_true(block, which)
            else:
                value = lanes.choose(which.data, if_true(block, which), if_false(block, which))
            return lanes.tainted(value, which.taint)

        return select


def _needs_own_threads(node: tree.Node) -> bool:
    """Whether it matters which threads evaluate this, so that a choice must really branch."""
    if isinstance(node, tree.Intrinsic):
        return isinstance(node.instruction, Cooperative)
    return isinstance(node, tree.Deref | tree.Item | tree.Call)


def _side(value: Evaluator, side: bool) -> Callable[[ThreadBlock, Lanes], lanes.Value]:
    """One side of a `?:` that does not branch. All threads compute it, but only some count."""

    def evaluate(block: ThreadBlock, condition: Lanes) -> lanes.Value:
        block.choices.append((condition, side))
        result = value(block)
        block.choices.pop()
        return result

    return evaluate


def _number(value: lanes.Value, size: int | None = None) -> Lanes:
    """What a pointer to a scalar, of `size` bytes if that matters, has found in a variable."""
    if not isinstance(value, Lanes) or size not in (None, value.data.dtype.itemsize):
        raise NotEmulated("using a thread's own variable through a type of another size")
    return value


def _viewed(value: lanes.Value, dtype: np.dtype[Any]) -> Lanes:
    number = _number(value, dtype.itemsize)
    return Lanes(number.data.view(dtype), number.taint, number.buffer)


def _as_reference(block: ThreadBlock, pointer: VariablePath | Lanes) -> VariablePath:
    if isinstance(pointer, Lanes):
        memory.refuse_null(block, pointer)
    return pointer


def _extended(place: VariablePath, step: int | Lanes) -> VariablePath:
    return VariablePath(place.slot, (*place.path, step))


def _moved(place: VariablePath, count: Lanes) -> VariablePath:
    if count.taint is None and not np.count_nonzero(count.data):
        return place
    if not place.path or isinstance(place.path[-1], int):
        raise NotEmulated("arithmetic on a pointer to a variable that is not an array's item")
    last = lanes.as_lanes(place.path[-1])
    index = last.data.astype(lanes.ADDRESS) + count.data.astype(lanes.ADDRESS)
    return VariablePath(place.slot, (*place.path[:-1], Lanes(index, join(last.taint, count.taint))))
