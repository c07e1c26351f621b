"""The one walk that places barriers, for vector instructions and for threads.

A barrier goes directly before the later of two accesses that conflict, outside every loop and
branch that holds only the later one. A back end says which accesses conflict, and what its
barriers look like.

Statements are summed up from the inside out. Sets of accesses are bits, as in `access_index`.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from operator import and_, or_
from typing import Generic, TypeVar

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.access_index import members, nearby_sets
from ascend_lang.tir_passes.analysis.accesses import Access
from ascend_lang.tir_passes.ir.traverse import bodies, collect, sequence, statements, with_bodies
from ascend_lang.tir_passes.ir.values import known_int

Order = tuple[str, str]  # the kinds of an earlier and a later access, such as ("store", "load")
Scope = TypeVar("Scope")  # what a back end knows of the loops and branches around a statement

_Sets = dict[Order, int]  # a set of accesses for each order


@dataclass
class _Barriered:
    """A statement with its barriers, and how it looks from outside."""

    stmt: tirx.Stmt
    exposed: _Sets  # the accesses that may run before its first barrier for that order
    pending: _Sets  # those that may run after its last
    enforced: frozenset[Order] = frozenset()  # by barriers that run whenever the statement does
    span: ir.Span | None = None  # for a barrier before it


@dataclass(frozen=True, eq=False)
class _OpenBody(Generic[Scope]):
    parts: list[_Barriered]
    scope: Scope
    closed: Collection[int]  # the positions before which no barrier may go


def _union(sets: Iterable[_Sets]) -> _Sets:
    total: _Sets = defaultdict(int)
    for each in sets:
        for order, bits in each.items():
            total[order] |= bits
    return dict(total)


def _without(sets: _Sets, orders: Collection[Order]) -> _Sets:
    return {order: bits for order, bits in sets.items() if order not in orders}


class BarrierPlacer(ABC, Generic[Scope]):
    def __init__(self, accesses: Sequence[Access], orders: Collection[Order]) -> None:
        """`accesses` are all in the code that could conflict, and `orders` need a barrier."""
        self._accesses, self._orders, self._nearby = accesses, orders, nearby_sets(accesses)
        self._own: dict[tirx.Stmt, int] = defaultdict(int)
        self._of_kind: dict[str, int] = defaultdict(int)
        for position, access in enumerate(accesses):
            self._own[access.stmt] |= 1 << position
            self._of_kind[self.kind(access)] |= 1 << position
        self._conflict, self._owned_alike = cache(self.conflict), cache(self._group_by_owner)

    @abstractmethod
    def kind(self, access: Access) -> str:
        """The name that the orders have for this kind of access."""

    @abstractmethod
    def conflict(self, earlier: Access, later: Access, loop: tirx.Stmt | None) -> bool:
        """Whether two accesses need a barrier. With a `loop`, they are in different iterations."""

    @abstractmethod
    def barriers(self, needed: set[Order], span: ir.Span | None) -> list[tirx.Stmt]:
        """Statements that enforce at least these orders."""

    @abstractmethod
    def enforced_by(self, stmt: tirx.Stmt, scope: Scope) -> frozenset[Order]:
        """The orders that a statement enforces, if it is a barrier."""

    @abstractmethod
    def inside(self, stmt: tirx.Stmt, scope: Scope) -> Scope | None:
        """The scope of the bodies of a loop or a branch, or None if no barrier may go in them."""

    @abstractmethod
    def may_carry(self, loop: tirx.Stmt, scope: Scope) -> bool:
        """Whether one iteration of a loop could conflict with another."""

    def owner(self, access: Access, scope: Scope) -> Hashable:
        """Accesses with equal owners keep their order without a barrier. None is no owner."""
        return None

    def closed_positions(self, parts: list[tirx.Stmt], scope: Scope) -> Collection[int]:
        """The statements of a body before which no barrier may go."""
        return ()

    def place(self, body: tirx.Stmt, scope: Scope) -> tirx.Stmt:
        """`body` with the barriers that it needs."""
        return self._in_order(self._block(body, scope), {}, {}).stmt if self._accesses else body

    def _block(self, body: tirx.Stmt | None, scope: Scope) -> _OpenBody[Scope]:
        parts = statements(body)
        summaries = [self._statement(stmt, scope) for stmt in parts]
        return _OpenBody(summaries, scope, self.closed_positions(parts, scope))

    def _plain(self, stmt: tirx.Stmt, own: int, span: ir.Span | None) -> _Barriered:
        """The summary of accesses with no barrier between them."""
        exposed, pending = (
            {order: bits for order in self._orders if (bits := own & self._of_kind[order[side]])}
            for side in (1, 0)
        )
        return _Barriered(stmt, exposed, pending, span=span)

    def _statement(self, stmt: tirx.Stmt, scope: Scope) -> _Barriered:
        if enforced := self.enforced_by(stmt, scope):
            return _Barriered(stmt, {}, {}, enforced)
        if not bodies(stmt) or (inner := self.inside(stmt, scope)) is None:
            nested = collect(stmt, tirx.Stmt) if bodies(stmt) else [stmt]
            return self._plain(stmt, reduce(or_, (self._own.get(s, 0) for s in nested)), stmt.span)
        header = self._plain(sequence([]), self._own.get(stmt, 0), stmt.span)
        blocks = [self._block(body, inner) for body in bodies(stmt)]
        if isinstance(stmt, tirx.While):  # its condition is read again after each iteration
            blocks[0].parts.append(header)
        done = [self._in_order(block, header.pending, {}) for block in blocks]
        is_branch = isinstance(stmt, tirx.IfThenElse)
        if not is_branch and self.may_carry(stmt, scope):
            done = [self._across_iterations(stmt, blocks[0], header.pending, done[0])]
        runs = is_branch or (isinstance(stmt, tirx.For) and (known_int(stmt.extent) or 0) > 0)
        enforced = reduce(and_, (each.enforced for each in done)) if runs else frozenset()
        return _Barriered(
            with_bodies(stmt, [each.stmt for each in done]),
            _union(each.exposed for each in (header, *done)),
            _union([_without(header.pending, enforced), *(each.pending for each in done)]),
            enforced,
            stmt.span,
        )

    def _across_iterations(
        self, loop: tirx.Stmt, block: _OpenBody[Scope], before: _Sets, done: _Barriered
    ) -> _Barriered:
        """Place the barriers of a loop's body again, after what earlier iterations leave pending.

        A barrier that moves up leaves more accesses pending, so this repeats until none is new.
        """
        carried: _Sets = {}
        while (grown := _union([carried, done.pending])) != carried:
            carried = grown
            done = self._in_order(block, before, carried, loop)
        return done

    def _in_order(
        self, block: _OpenBody[Scope], pending: _Sets, carried: _Sets, loop: tirx.Stmt | None = None
    ) -> _Barriered:
        """Put barriers between the parts. `carried` is pending from earlier trips of `loop`."""
        result: list[tirx.Stmt] = []
        exposed: _Sets = {}
        enforced: frozenset[Order] = frozenset()
        for position, part in enumerate(block.parts):
            needed = set()
            if position not in block.closed:
                needed |= self._hazards(block, pending, part.exposed, None)
                needed |= self._hazards(block, _without(carried, enforced), part.exposed, loop)
            barriers = self.barriers(needed, part.span) if needed else []
            added = frozenset().union(*(self.enforced_by(each, block.scope) for each in barriers))
            exposed = _union([exposed, _without(part.exposed, enforced | added)])
            pending = _union([_without(pending, added | part.enforced), part.pending])
            enforced |= added | part.enforced
            result += [*barriers, part.stmt]
        return _Barriered(sequence(result), exposed, pending, enforced)

    def _hazards(
        self, block: _OpenBody[Scope], pending: _Sets, exposed: _Sets, loop: tirx.Stmt | None
    ) -> set[Order]:
        """The orders in which some pending access conflicts with an exposed one."""
        return {
            order
            for order in pending.keys() & exposed.keys()
            if any(
                self._conflict(self._accesses[earlier], self._accesses[later], loop)
                for later in members(exposed[order])
                if (rivals := pending[order] & self._nearby[later])
                for earlier in members(rivals & ~self._owned_alike(block).get(later, 0))
            )
        }

    def _group_by_owner(self, block: _OpenBody[Scope]) -> dict[int, int]:
        """For each access of a block that has an owner, the set of those with the same owner."""
        sets = _union(each for part in block.parts for each in (part.exposed, part.pending))
        found = members(reduce(or_, sets.values(), 0))
        owners = {at: self.owner(self._accesses[at], block.scope) for at in found}
        groups: dict[Hashable, int] = defaultdict(int)
        for position, owner in owners.items():
            groups[owner] |= 1 << position
        return {position: groups[owner] for position, owner in owners.items() if owner is not None}
