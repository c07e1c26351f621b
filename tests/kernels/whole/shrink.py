"""Makes a failing program smaller, a statement at a time."""

import ast
from dataclasses import replace


def shrunk(program, still_fails):
    """Drop statements, and the loops and branches around others, while `still_fails(program)`."""
    passing = set()
    while True:
        for text in _smaller(program.statements):
            if text not in passing and still_fails(replace(program, statements=text)):
                program = replace(program, statements=text)
                break
            passing.add(text)
        else:
            return program


def _smaller(text):
    """Each text that lacks one statement, or one loop or branch. Later statements come first."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        for field in ("body", "orelse") if isinstance(node, ast.Module | ast.stmt) else ():
            body = getattr(node, field, [])
            for at, statement in reversed(list(enumerate(body))):
                for rest in _replacements(statement):
                    smaller = [*body[:at], *rest, *body[at + 1 :]]
                    if smaller or field == "orelse":
                        setattr(node, field, smaller)
                        yield ast.unparse(tree)
                        setattr(node, field, body)


def _replacements(statement):
    if isinstance(statement, ast.If | ast.For | ast.While):
        return [[], statement.body, *filter(None, [statement.orelse])]
    return [] if ast.unparse(statement) == "T.sync_threads()" else [[]]  # or threads would race
