"""What statements read, write and wait for, as far as the tree shows it."""

from ascend_lang.emulator.ir import ctype, tree


def outer_assignments(*statements: tree.Stmt) -> list[tree.Variable]:
    """The variables that the statements may change and that outlive them."""
    nodes = list(tree.walk(*statements))
    declared = {node.variable for node in nodes if isinstance(node, tree.Declare)}
    changed = [tree.root_of(place) for place in tree.written_places(nodes)]
    changed += [tree.root_of(node.place) for node in nodes if isinstance(node, tree.AddressOf)]
    return [v for v in dict.fromkeys(changed) if v is not None and v not in declared]


def free_variables(statements: tree.Block) -> list[tree.Variable]:
    nodes = list(tree.walk(*statements))
    declared = {node.variable for node in nodes if isinstance(node, tree.Declare)}
    return [n for n in dict.fromkeys(nodes) if isinstance(n, tree.Variable) and n not in declared]


def is_bounded(loop: tree.Loop) -> bool:
    """Whether it has a counter that is wide enough to reach the bound."""
    if loop.counter is None or loop.bound is None:
        return False
    is_as_wide = ctype.size_of(loop.counter.type) >= ctype.size_of(loop.bound.type)
    return is_as_wide or isinstance(loop.bound, tree.Constant)


def leaves_loop(statements: tree.Block) -> bool:
    """Whether no further trip of the loop around these statements can follow them."""
    if not (statements and isinstance(statements[-1], tree.Break | tree.Return)):
        return False
    return not any(isinstance(node, tree.Continue) for node in tree.walk(*statements))


def is_polling(loop: tree.Loop) -> bool:
    """Whether a loop of scalar code may be waiting for another core to change GM.

    It has no counter, and either reads GM as volatile, or reads GM without advancing a variable
    as a walk over data would.
    """
    if loop.counter is not None:
        return False
    nodes = list(tree.reachable(loop))
    accesses = {node for node in nodes if isinstance(node, tree.Deref) and tree.is_in_memory(node)}
    loads = accesses.difference(tree.written_places(nodes))
    from_gm = [load for load in loads if tree.points_to_gm(load.pointer)]
    inner = [x for x in nodes if isinstance(x, tree.Loop) and x is not loop and x.counter is None]
    own = set(from_gm).difference(tree.reachable(*inner))  # a loop around a wait is no wait itself
    if any(tree.points_to_volatile_gm(load.pointer) for load in own):
        return True
    intrinsics = (node for node in nodes if isinstance(node, tree.Intrinsic))
    calls = [call for call in intrinsics if any(map(tree.points_to_gm, call.arguments))]
    # A flag may also be fetched by an atomic, or by a copy that is then read from UB.
    reads = from_gm or any(loads or call.type != ctype.VOID for call in calls)
    # A variable of the loop's own, such as the counter of an inner loop, starts again in each trip.
    fresh = {node.variable for node in tree.walk(*loop.body) if isinstance(node, tree.Declare)}
    steps = (x for x in nodes if isinstance(x, tree.Assign) and tree.root_of(x.place) not in fresh)
    return bool(reads) and not any(map(_advances_variable, steps))


def invalidates_cache(loop: tree.Loop) -> bool:
    """Whether a loop of scalar code has a call that drops lines from the scalar cache."""
    names = (node.name for node in tree.reachable(loop) if isinstance(node, tree.Intrinsic))
    return any("asc_dc" in name or "DataCacheCleanAndInvalid" in name for name in names)


def _advances_variable(node: tree.Assign) -> bool:
    """Whether it is an assignment such as `i = i + 1` or `p = next[p]`."""
    if tree.is_in_memory(node.place):
        return False
    root = tree.root_of(node.place)
    return root is None or any(part is root for part in tree.walk(node.value))


def takes_tickets(threads: tree.Function) -> bool:
    """Whether a SIMT function may learn from an atomic on GM that other blocks have finished.

    It then has a fence, and uses the result of such an atomic.
    """
    nodes = list(tree.reachable(*threads.body))
    discarded = {node.value for node in nodes if isinstance(node, tree.Evaluate)}
    calls = [node for node in nodes if isinstance(node, tree.Intrinsic)]
    used = (x for x in calls if x.name.startswith("asc_atomic") and x not in discarded)
    has_fence = any(call.name == "asc_threadfence" for call in calls)
    return has_fence and any(tree.points_to_gm(call.arguments[0]) for call in used)


def depends_on_core_order(threads: tree.Function) -> bool:
    """Whether a SIMT function's results may depend on how cores interleave."""
    nodes = list(tree.reachable(*threads.body))
    discarded = {node.value for node in nodes if isinstance(node, tree.Evaluate)}
    for node in nodes:
        if isinstance(node, tree.Print | tree.Show):
            return True
        if isinstance(node, tree.Deref) and tree.points_to_volatile_gm(node.pointer):
            return True
        if isinstance(node, tree.Intrinsic) and node.name.startswith("asc_atomic"):
            commutes = node.name.endswith(("add", "max", "min", "and", "or"))
            is_exact = isinstance(node.type, ctype.Scalar) and node.type.element.is_integer
            is_order_free = commutes and is_exact and node in discarded
            if tree.points_to_gm(node.arguments[0]) and not is_order_free:
                return True
    return False
