"""Finds the struct that a kernel reads through a plain byte pointer, so that a dict can fill it."""

from collections.abc import Collection

from ascend_lang.emulator.ir import ctype, tree


def struct_behind(
    function: tree.Function, parameter: tree.Variable, keys: Collection[object]
) -> ctype.Struct:
    """Of the structs that the pointer is cast to, the largest that has most of these fields."""
    structs = _casts(function, parameter, set())
    if not structs:
        raise TypeError(
            f"parameter `{parameter.name}` got a dict, but `{function.name}` never reads it as a "
            "struct; give bytes or an array"
        )
    return max(structs, key=lambda s: (sum(field.name in keys for field in s.fields), s.size))


def _casts(
    function: tree.Function, parameter: tree.Variable, seen: set[tree.Variable]
) -> list[ctype.Struct]:
    """`seen` gathers the variables that hold the pointer, in this function and those it calls."""

    def is_pointer(value: tree.Expr) -> bool:
        while isinstance(value, tree.Convert):
            value = value.operand
        return isinstance(value, tree.Variable) and value in seen

    seen.add(parameter)
    found = []
    for node in tree.walk(*function.body):
        match node:
            case tree.Convert(ctype.Pointer(ctype.Struct() as struct)) if is_pointer(node):
                found.append(struct)
            case tree.Declare(_, variable, value) if is_pointer(value):
                seen.add(variable)
            case tree.Call() | tree.Launch():
                for inner, argument in zip(node.function.parameters, node.arguments, strict=False):
                    if inner not in seen and is_pointer(argument):
                        found += _casts(node.function, inner, seen)
    return found
