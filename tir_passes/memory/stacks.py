"""Which private values a stack cannot hold, and their places in the UB.

The scalar unit and each thread have a stack of a fixed size. The vendor's compiler puts there the
arrays that are indexed at run time, and whatever else the registers cannot hold.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32
from ascend_lang.tir_passes.ir import buffers, traverse
from ascend_lang.tir_passes.ir.buffers import LOCAL, UB, VARIABLE, new_buffer, scope_of
from ascend_lang.tir_passes.ir.ops import notes
from ascend_lang.tir_passes.ir.regions import UNROLLED, block_loop, is_region
from ascend_lang.tir_passes.ir.traverse import collect, sequence, variables
from ascend_lang.tir_passes.ir.values import converted, element_type
from ascend_lang.tir_passes.memory.first_fit import LiveRange, bytes_used, first_fit, live_together
from ascend_lang.tir_passes.options import Options

REGISTER_BYTES = 4  # of a thread's register, which a narrower value also fills
_SCALAR_RESERVE = 2048  # bytes of the scalar unit's stack, for variables and the vendor's calls


@dataclass(eq=False)
class PrivateValue:
    """A local array, a variable or a name. Steps number the statements in order."""

    var: ir.Var
    span: ir.Span | None
    scope: list[int]  # the step that declares it, and the last of that block
    first: int = 0  # the steps at which it holds a value, or 0 if it is never used
    last: int = 0
    on_stack: bool = False  # no register can hold it

    @property
    def is_array(self) -> bool:
        return bool(tirx.is_buffer_var(self.var)) and scope_of(self.var) == LOCAL

    @property
    def elements(self) -> int:
        return buffers.storage_elements(self.var) if self.is_array else 1

    @property
    def bytes(self) -> int:
        size = element_type(self.var).bytes
        return self.elements * (size if self.on_stack else max(size, REGISTER_BYTES))

    @property
    def steps(self) -> Sequence[int]:
        """When it takes room. On the stack, that is for as long as it is in scope."""
        return self.scope if self.on_stack else (self.first, self.last)


def private_values(body: tirx.Stmt) -> list[PrivateValue]:
    """Those that `body` declares outside any region."""
    found: dict[ir.Var, PrivateValue] = {}
    steps = count(1)

    def walk(block: tirx.Stmt | None) -> set[ir.Var]:
        own, used = [], set()
        for stmt in traverse.statements(block):
            start, inner = next(steps), () if is_region(stmt) else traverse.bodies(stmt)
            is_allocation = isinstance(stmt, tirx.AllocBuffer)
            if isinstance(stmt, tirx.Bind) or (is_allocation and _is_private(stmt.buffer)):
                var = stmt.buffer if is_allocation else stmt.var
                own.append(found.setdefault(var, PrivateValue(var, stmt.span, [start])))
            if is_allocation:
                continue
            uses = set(variables(traverse.header(stmt) if inner else stmt))
            within = {var for part in inner for var in walk(part)}
            end = next(steps)
            is_loop = isinstance(stmt, tirx.For | tirx.While)
            for value in filter(None, map(found.get, uses | within if is_loop else uses)):
                if value.scope[0] <= start:  # a loop needs an outer value on all its trips
                    value.first, value.last = min(value.first or start, start), end
            used |= uses | within
        end = next(steps)
        for value in own:
            value.scope.append(end)
        return used

    walk(body)
    unrolled = {loop.loop_var for loop in collect(body, tirx.For) if loop.kind == UNROLLED}
    for buffer, access in buffers.loads_and_stores(body):
        if buffer in found and not unrolled.issuperset(variables(list(access.indices))):
            found[buffer].on_stack = True
    return list(found.values())


def _is_private(buffer: ir.Var) -> bool:
    return scope_of(buffer) in (LOCAL, VARIABLE)


def declared_bytes(body: tirx.Stmt) -> int:
    """Of all the local arrays under `body`."""
    allocated = (stmt.buffer for stmt in collect(body, tirx.AllocBuffer))
    return sum(buffers.storage_bytes(each) for each in allocated if scope_of(each) == LOCAL)


def overflowing(
    values: Iterable[PrivateValue], stack: int, registers: int = 0
) -> list[PrivateValue]:
    """Values without which the rest always fit so many bytes of stack and of registers."""
    events = sorted(
        ((step, ends, value) for value in values for ends, step in enumerate(value.steps)),
        key=lambda event: event[:2],
    )
    sizes: dict[PrivateValue, int] = {}  # of those that take room now
    totals, moved = {True: 0, False: 0}, []  # by `on_stack`
    for _, ends, value in events:
        if ends:
            totals[value.on_stack] -= sizes.pop(value, 0)
            continue
        sizes[value] = value.bytes
        totals[value.on_stack] += value.bytes
        while (excess := totals[True] + max(totals[False] - registers, 0) - stack) > 0:
            # The smallest that is enough, or else the largest. Of equals, the longest needed.
            helpful = (each for each in sizes if each.on_stack or totals[False] > registers)
            victim = max(helpful, key=lambda v: (min(sizes[v], excess), -sizes[v], v.last))
            totals[victim.on_stack] -= sizes.pop(victim)
            moved.append(victim)
    return moved


def overflowing_arrays(values: Iterable[PrivateValue], stack: int) -> list[PrivateValue]:
    """Arrays without which the rest fit even if none is in registers, and none shares its bytes."""
    arrays = {replace(v, scope=[0, 0], on_stack=True): v for v in values if v.is_array}
    return [arrays[each] for each in overflowing(arrays, stack)]


def moved_to_ub(
    body: tirx.Stmt,
    values: list[PrivateValue],
    owners: int,
    owner: ir.Expr,
    stack: str,
    remedy: str,
) -> tirx.Stmt:
    """`body` with these values in one UB buffer for each type, which has a column for each owner.

    So neighbouring threads reach neighbouring banks, whichever elements they choose.
    """
    by_type, allocations = defaultdict(list), []
    places: dict[ir.Var, tuple[ir.Var, int]] = {}  # a buffer, and the first row
    for value in values:
        by_type[element_type(value.var)].append(value)
    for element, group in by_type.items():
        ranges = [LiveRange(value.elements, value.first, value.last) for value in group]
        rows, largest = first_fit(ranges, live_together(ranges)), max(group, key=lambda v: v.bytes)
        name, shape = str(largest.var.name), (bytes_used(ranges, rows), owners)
        buffer = new_buffer(
            name if len(group) == 1 else "spilled", shape, element.name, UB, largest.span
        )
        what = f"`{name}`{' and other values' * (len(group) > 1)}, which {stack} cannot hold"
        allocations.append(notes.spill_buffer(buffer, what, remedy))
        places.update((value.var, (buffer, row)) for value, row in zip(group, rows, strict=True))

    def place(var: ir.Var, indices: Sequence[ir.Expr] = (), span: ir.Span | None = None) -> ir.Expr:
        buffer, row = places[var]
        offset = buffers.flat_offset(var, [converted(at, S32) for at in indices]) if indices else 0
        return tirx.BufferLoad(buffer, [offset + row, owner], span)

    def on_declaration(stmt: tirx.AllocBuffer | tirx.Bind) -> tirx.Stmt:
        if isinstance(stmt, tirx.AllocBuffer):
            return sequence([]) if stmt.buffer in places else stmt
        if stmt.var not in places:
            return stmt
        home = place(stmt.var)
        return tirx.BufferStore(home.source, stmt.value, home.indices, stmt.span)

    body = buffers.relocated(body, places, lambda var, at: place(var, list(at.indices), at.span))
    body = traverse.rewrite(body, ((tirx.AllocBuffer, tirx.Bind), on_declaration))
    names = {var: place(var) for var in places if not tirx.is_buffer_var(var)}
    return sequence([*allocations, traverse.substitute(body, names)])


def fit_scalar_stack(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: the local arrays outside the regions fit the scalar unit's stack."""
    blocks, size = block_loop(func), options.target.scalar_stack_bytes
    room = size - (0 if options.fill_stacks else _SCALAR_RESERVE)
    if declared_bytes(blocks.body) <= room:
        return func
    if not (moved := overflowing_arrays(private_values(blocks.body), room)):
        return func
    stack, remedy = f"the scalar unit's stack of {size:,} bytes", "use smaller local arrays"
    body = moved_to_ub(blocks.body, moved, 1, tirx.IntImm(S32.name, 0), stack, remedy)
    return traverse.with_body(func, traverse.with_body(blocks, body))
