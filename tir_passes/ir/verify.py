"""Checks that a pass kept the rules of our TIR. A failure is our bug, never the user's.

The rules: a kernel is one loop over blocks; each loop counts from 0 in steps of 1; each name is
defined before it is used, in a block around the use; the types and lanes of operands agree; each
place keeps to its vocabulary; and selected instructions keep the device's rules for their loops.
"""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from typing import Any

from tvm import ir, tirx

from ascend_lang.errors import CompilerBug
from ascend_lang.tir_passes.ir.buffers import ADDRESSED, is_on_chip, scope_of
from ascend_lang.tir_passes.ir.calls import Takes, op_name, operands_for
from ascend_lang.tir_passes.ir.ops import maths
from ascend_lang.tir_passes.ir.ops.lowered import UB_ADDRESS
from ascend_lang.tir_passes.ir.ops.vector import lanes_of
from ascend_lang.tir_passes.ir.regions import BLOCKS, SIMD, SIMT, is_region, regions
from ascend_lang.tir_passes.ir.signature import NUM_CORES, SUB_BLOCK
from ascend_lang.tir_passes.ir.traverse import bodies, items, statements, walk
from ascend_lang.tir_passes.ir.values import known_int
from ascend_lang.tir_passes.ir.vector_loops import broken_rule
from ascend_lang.tir_passes.ir.vocabularies import FREE_SCALARS, UNPLACED, Vocabulary, Word

_PLACES = {None: "outside the regions", SIMD: "in a SIMD region", SIMT: "in a SIMT region"}
_LANEWISE = (Takes.VECTOR, Takes.MASK, Takes.ELEMENTS)


class _BrokenRuleError(Exception):
    """Becomes a `CompilerBug` that names the pass."""


@dataclass
class _Needs:
    """What a statement needs from its surroundings. Variables are keyed by their addresses."""

    words: set[Word] = field(default_factory=set)
    words_in_regions: set[tuple[str, Word]] = field(default_factory=set)
    free: dict[int, ir.Var] = field(default_factory=dict)
    defines: int | None = None  # for the rest of its block


class Verifier:
    """Verifies the stages of one kernel. A statement is examined once, however many share it."""

    def __init__(self, parsed: tirx.PrimFunc) -> None:
        given = walk([*parsed.params, NUM_CORES, SUB_BLOCK, ADDRESSED], ir.Var)
        self._parameters = {var.__chandle__() for var in given}
        self._known: dict[int, tuple[tirx.Stmt, _Needs]] = {}
        self._compound: dict[type, Callable[[Any], _Needs]] = {
            tirx.AttrStmt: self._attributed,
            tirx.For: self._loop,
            tirx.IfThenElse: self._conditional,
            tirx.While: self._conditional,
        }

    def verify(self, func: tirx.PrimFunc, stage: str, allowed: Iterable[Vocabulary]) -> None:
        try:
            self._verify(func, {each.region: each.words for each in allowed})
        except _BrokenRuleError as error:
            raise CompilerBug(f"after {stage}, {error}") from None

    def _verify(self, func: tirx.PrimFunc, allowed: dict[str | None, Set[Word]]) -> None:
        top = statements(func.body)
        if len(top) != 1 or not isinstance(top[0], tirx.For) or top[0].kind != BLOCKS:
            raise _BrokenRuleError("the body is not one loop over blocks")
        needs = self._needs(top[0])
        for key in needs.free.keys() - self._parameters:
            raise _BrokenRuleError(f"`{needs.free[key].name}` is used where it is not defined")
        for region, word in [*((None, word) for word in needs.words), *needs.words_in_regions]:
            if word not in allowed[region]:
                raise _BrokenRuleError(f"{_described(word)} is not allowed {_PLACES[region]}")
        if FREE_SCALARS not in allowed[SIMD]:
            for breach in filter(None, (broken_rule(each.body) for each in regions(top[0], SIMD))):
                raise _BrokenRuleError(f"a SIMD region {breach}")

    def _needs(self, stmt: tirx.Stmt) -> _Needs:
        key = stmt.__chandle__()
        if key not in self._known:  # holding the statement keeps its address from being reused
            self._known[key] = stmt, self._compound.get(type(stmt), _simple)(stmt)
        return self._known[key][1]

    def _attributed(self, stmt: tirx.AttrStmt) -> _Needs:
        needs, key = _Needs(), str(stmt.attr_key)
        self._add_block(needs, stmt.body, set())
        if is_region(stmt):
            needs.words_in_regions |= {(key, word) for word in needs.words}
            needs.words.clear()
        needs.words.add(key)
        return needs

    def _loop(self, loop: tirx.For) -> _Needs:
        counter, needs = loop.loop_var, _Needs({tirx.ForKind(loop.kind)})
        if known_int(loop.min) != 0 or loop.step is not None:
            raise _BrokenRuleError(f"the loop over `{counter}` is not 0, 1, 2...")
        _require(_agree(counter, loop.extent), "a loop's counter and its extent", loop.extent)
        _add_expressions(needs, loop.extent)
        self._add_block(needs, loop.body, {counter.__chandle__()})
        return needs

    def _conditional(self, stmt: tirx.IfThenElse | tirx.While) -> _Needs:
        needs = _Needs({stmt.__class__})
        if stmt.condition.ty.dtype != "bool":
            raise _BrokenRuleError(f"a condition is not a scalar bool: {stmt.condition}")
        _add_expressions(needs, stmt.condition)
        for body in bodies(stmt):
            self._add_block(needs, body, set())
        return needs

    def _add_block(self, needs: _Needs, body: tirx.Stmt | None, defined: set[Any]) -> None:
        for part in map(self._needs, statements(body)):
            needs.words |= part.words
            needs.words_in_regions |= part.words_in_regions
            needs.free |= {key: var for key, var in part.free.items() if key not in defined}
            defined.add(part.defines)


def _simple(stmt: tirx.Stmt) -> _Needs:
    needs = _Needs({type(stmt)})
    if isinstance(stmt, tirx.Bind):
        _require(_agree(stmt.var, stmt.value), "a name and its value", stmt.var)
        _add_expressions(needs, stmt.value)
        needs.defines = stmt.var.__chandle__()
    elif isinstance(stmt, tirx.AllocBuffer):
        is_unplaced = is_on_chip(stmt.buffer) and UB_ADDRESS not in stmt.annotations
        needs.words.add(UNPLACED if is_unplaced else scope_of(stmt.buffer))
        needs.defines = stmt.buffer.__chandle__()
    elif isinstance(stmt, tirx.DeclBuffer):  # a view may name what its region cannot access
        inputs = walk([stmt.data.args, stmt.buffer.shape], ir.Var)
        needs.free = {var.__chandle__(): var for var in inputs}
        needs.defines = stmt.buffer.__chandle__()
    else:
        if isinstance(stmt, tirx.BufferStore):
            _check_element(stmt.buffer, stmt.indices, stmt.value)
        _add_expressions(needs, stmt)
    return needs


def _add_expressions(needs: _Needs, root: Any) -> None:
    for node in walk(root, ir.Expr):
        kind = type(node)
        if kind is ir.Var:
            needs.free[node.__chandle__()] = node
            if isinstance(ty := node.ty, tirx.BufferType):
                needs.words.add(str(ty.storage_scope))
        elif kind is ir.Call:
            needs.words.update(_checked_call(node))
        elif kind is tirx.Ramp or kind is tirx.Broadcast:
            needs.words.add(kind)
        elif check := _TYPE_RULES.get(kind):
            check(node)


def _checked_call(call: ir.Call) -> list[Word]:
    """Check a call's operands, and give its word. Maths has none, like other arithmetic."""
    if function := maths.maths_name(call):
        if function != "reinterpret":  # it may view a register as more or fewer lanes
            _require(_same_lanes([call, *items(call.args)]), "a function and its operands", call)
        return []
    name = op_name(call) or str(call.op.name)
    if expected := operands_for(name):
        args = items(call.args)
        if len(args) < len(expected):
            raise _BrokenRuleError(f"`{name}` takes {len(expected)} operands: {call}")
        operands = list(zip(expected, args, strict=False))
        for number, (kind, arg) in enumerate(operands):
            if not _is_a(kind, arg, args[0]):
                raise _BrokenRuleError(f"operand {number} of `{name}` is not {kind}: {call}")
        if vectors := [arg for kind, arg in operands if kind in _LANEWISE]:
            result = [call] if lanes_of(call) > 1 else []
            _require(_same_lanes([*result, *vectors]), f"the vectors of `{name}`", call)
    return [name]


def _is_a(kind: Takes, arg: Any, first: Any) -> bool:
    """Whether `arg` is such an operand, in a call whose `first` operand has passed this test."""
    if kind is Takes.BUFFER:
        return bool(tirx.is_buffer_var(arg))
    if kind is Takes.TILE:
        return isinstance(arg, ir.TensorRegion) and len(arg.region) == len(arg.source.shape)
    if not isinstance(arg.ty, ir.PrimType):
        return False
    dtype = arg.ty.dtype
    if kind is Takes.ELEMENTS:
        buffer = first.source if isinstance(first, ir.TensorRegion) else first
        return bool(dtype.with_lanes(1) == buffer.dtype)
    if kind in _LANEWISE:
        return dtype.lanes > 1 and (kind is Takes.VECTOR or dtype.startswith("bool"))
    return dtype.lanes == 1 and (kind is Takes.SCALAR or dtype.startswith(("int", "uint")))


def _check_element(buffer: ir.Var, indices: Any, value: ir.Expr) -> None:
    ty = buffer.ty
    _require(ty.dtype == value.ty, "a buffer and its element", buffer)
    are_integers = all(index.ty.dtype.startswith(("int", "uint")) for index in items(indices))
    if len(indices) != len(ty.shape) or not are_integers:
        raise _BrokenRuleError(f"`{buffer.name}` needs an integer index for each axis: {indices}")


def _check_select(node: tirx.Select) -> None:
    _require(_agree(node, node.true_value) and _agree(node, node.false_value), "two choices", node)
    dtype = node.condition.ty.dtype
    is_test = dtype.startswith("bool") and dtype.lanes in (1, lanes_of(node))
    _require(is_test, "a condition and its choices", node)


def _same_lanes(values: list[ir.Expr]) -> bool:
    return len(set(map(lanes_of, values))) == 1


def _agree(a: ir.Expr, b: ir.Expr) -> bool:
    first, second = a.ty, b.ty
    return bool(first.same_as(second) or first == second)


def _require(holds: bool, what: str, where: Any) -> None:
    if not holds:
        raise _BrokenRuleError(f"the types of {what} do not agree: {where}")


def _described(word: Word) -> str:
    if isinstance(word, tirx.ForKind):
        return f"a {word.name.lower()} loop"
    return UNPLACED if word == UNPLACED else f"`{getattr(word, '__name__', word)}`"


_TYPE_RULES: dict[type, Callable[[Any], None]] = {
    **dict.fromkeys(
        (*maths.PYTHON_OPERATORS, tirx.Div, tirx.Mod, tirx.Max, tirx.Min),
        lambda node: _require(_agree(node.a, node.b), "two operands", node),
    ),
    tirx.Cast: lambda node: _require(_same_lanes([node, node.value]), "a cast and its value", node),
    tirx.Select: _check_select,
    ir.TensorLoad: lambda node: _check_element(node.source, node.indices, node),
}
