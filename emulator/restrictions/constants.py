"""The values that an optimiser would fold, beyond those that C++ itself makes constants."""

from collections import Counter
from collections.abc import Container, Sequence

from ascend_lang.emulator.ir import tree
from ascend_lang.emulator.restrictions.code import Code


def changed_variables(nodes: Sequence[tree.Node]) -> set[tree.Variable]:
    """Those that may be written after their declaration."""
    addresses = [node for node in nodes if isinstance(node, tree.AddressOf)]
    lent = [node.place for node in addresses if not tree.pointer_type(node).const]
    return {root for place in (*tree.written_places(nodes), *lent) if (root := tree.root_of(place))}


def is_made_of(expr: tree.Expr, variables: Container[tree.Variable]) -> bool:
    """Whether it is arithmetic on constants and these variables."""
    match expr:
        case tree.Checked():
            return is_made_of(expr.start, variables)
        case tree.Convert() | tree.Unary():
            return is_made_of(expr.operand, variables)
        case tree.Binary():
            return is_made_of(expr.left, variables) and is_made_of(expr.right, variables)
        case tree.Aggregate():
            return all(is_made_of(item, variables) for item in expr.items)
        case tree.Deref(pointer=inner) | tree.AddressOf(place=inner):  # a reference
            return not tree.is_in_memory(expr) and is_made_of(inner, variables)
    return isinstance(expr, tree.Constant) or expr in variables


def constant_variables(kernel: Code) -> set[tree.Variable]:
    """The locals and parameters, in all that a kernel reaches, that only ever hold constants."""
    calls_of = {
        function: [node for node in nodes if isinstance(node, tree.Call | tree.Launch)]
        for function, nodes in kernel.nodes_of.items()
    }
    callers = Counter(call.function for calls in calls_of.values() for call in calls)
    constants: set[tree.Variable] = set()
    unknown, ready = set(kernel.function.parameters), [kernel.function]
    for function in ready:  # each comes after all its callers
        changed = changed_variables(kernel.nodes_of[function])
        constants.update(x for x in function.parameters if x not in unknown and x not in changed)
        for node in kernel.nodes_of[function]:
            match node:
                case tree.Declare(_, name, value) if name not in changed:
                    if is_made_of(value, constants):
                        constants.add(name)
        for call in calls_of[function]:
            passed = zip(call.function.parameters, call.arguments, strict=True)
            unknown.update(name for name, value in passed if not is_made_of(value, constants))
            callers[call.function] -= 1
            if not callers[call.function]:
                ready.append(call.function)
    return constants
