"""The steps that the cycle model charges for the arithmetic of scalar code."""

from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.source import BUILT_IN

_INTEGER_STEPS = 0.25  # most are addresses, which a compiler folds or hoists
_DIVISION_STEPS = 45  # of floats


def steps_of(statements: tree.Block) -> int:
    """Of the statements, without the blocks inside them and the functions that they call."""
    own = (x for x in statements if not x.is_for_checks and x.location.file != BUILT_IN.file)
    return int(sum(_steps(x) for x in own if not (isinstance(x, tree.Loop) or _counts(x))))


def _counts(node: tree.Stmt) -> bool:
    """Whether it is `i = i + 1`, which the step of a loop's trip covers."""
    match node:
        case tree.Assign(place=place, value=tree.Binary(left=left, right=tree.Constant(value=1))):
            return place is left
    return False


def _steps(node: tree.Node) -> float:
    if isinstance(node, tree.Checked):  # only the emulator makes the check
        return _steps(node.start)
    inside = sum(_steps(x) for x in tree.children(node) if isinstance(x, tree.Expr))
    match node:
        case tree.Evaluate(value=tree.Checked()):
            return 0
        case tree.Binary(operator="/") if _is_float(node):
            return inside + _DIVISION_STEPS
        case tree.Convert(operand=operand):
            return inside + (_is_float(node) or _is_float(operand))
        case (
            tree.Binary(left=operand)
            | tree.Unary(operand=operand)
            | tree.Conditional(if_true=operand)
        ):
            return inside + (1 if _is_float(operand) else _INTEGER_STEPS)
    return inside


def _is_float(node: tree.Expr) -> bool:
    element = ctype.element_of(node.type)
    return element is not None and element.is_float
