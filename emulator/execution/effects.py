"""What can be told about statements before they run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ascend_lang.emulator.execution.expressions import is_memory, space_of
from ascend_lang.emulator.frontend import ctype, tree
from ascend_lang.emulator.frontend.calls import Access
from ascend_lang.emulator.frontend.ctype import Space

Node = tree.Expr | tree.Stmt


def reachable(*nodes: Node) -> Iterator[Node]:
    """The nodes, all that is under them, and the bodies of the functions that they call."""
    pending, entered = [nodes], set()
    while pending:
        for node in tree.walk(*pending.pop()):
            yield node
            if isinstance(node, tree.Call) and node.function not in entered:
                entered.add(node.function)
                pending.append(tuple(node.function.body))


def written_places(nodes: Iterable[Node]) -> Iterator[tree.Expr]:
    for node in nodes:
        if isinstance(node, tree.Assign):
            yield node.place
        elif isinstance(node, tree.Intrinsic):
            for parameter, argument in zip(node.parameters, node.arguments, strict=True):
                if parameter.access is not Access.READ:
                    yield argument


def outer_assignments(*statements: tree.Stmt) -> list[tree.Variable]:
    """The variables that the statements may change and that outlive them."""
    nodes = list(tree.walk(*statements))
    declared = {node.variable for node in nodes if isinstance(node, tree.Declare)}
    changed = [_root(place) for place in written_places(nodes)]
    changed += [_root(node.place) for node in nodes if isinstance(node, tree.AddressOf)]
    return [v for v in dict.fromkeys(changed) if v is not None and v not in declared]


def _root(place: tree.Expr) -> tree.Variable | None:
    while isinstance(place, tree.Member | tree.Item | tree.Reinterpret):
        place = place.operand if isinstance(place, tree.Reinterpret) else place.base
    return place if isinstance(place, tree.Variable) else None


def is_polling(loop: tree.Loop) -> bool:
    """Whether a loop of scalar code may be waiting for another core to change GM.

    It has no counter, and either reads GM as volatile, or reads GM and does not step a variable
    along as a walk over data would.
    """
    if loop.counter is not None:
        return False
    nodes = list(reachable(loop))
    stored = set(written_places(nodes))
    loads = [n for n in nodes if isinstance(n, tree.Deref) and is_memory(n) and n not in stored]
    from_gm = [load for load in loads if space_of(load.pointer) is Space.GM]
    if any(getattr(load.pointer.type, "volatile", False) for load in from_gm):
        return True
    calls = [n for n in nodes if isinstance(n, tree.Intrinsic) and any(map(_is_gm, n.arguments))]
    # A flag may also be fetched by an atomic, or by a copy that is then read from UB.
    reads = from_gm or any(loads or call.type != ctype.VOID for call in calls)
    return bool(reads) and not any(map(_steps_along, nodes))


def _is_gm(node: tree.Expr) -> bool:
    return isinstance(node.type, ctype.Pointer) and node.type.space is Space.GM


def _steps_along(node: Node) -> bool:
    if not isinstance(node, tree.Assign) or is_memory(node.place):
        return False
    root = _root(node.place)
    return root is None or any(part is root for part in tree.walk(node.value))
