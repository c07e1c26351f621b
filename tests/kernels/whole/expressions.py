"""Random run-time expressions, as text: values of a given type, conditions and indices.

Only Python numbers are constant, and never both operands, so nothing is folded while parsing.
"""

from tests.kernels.plain import SMALL, bits, is_float, limits
from tests.kernels.whole import values
from tests.kernels.whole.writer import Term

_COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]


def cast(term, name):
    return term.text if term.type == name else f"T.{name}({term.text})"


def literal(w, name):
    if is_float(name):
        return w.pick("0.0", "-0.0", "1", "-2.0", "0.5", "3", f"T.infinity('{name}')")
    return str(values.integer(w.random, name))


def parameter(w, name):
    name = "float32" if is_float(name) else name
    return Term(w.scalar(name, values.number(w.random, name)), name)


def load(w, depth=0):
    buffer = w.constant() if w.fancy(0.15) else w.source()
    if w.fancy(0.15):
        buffer = w.or_twin(buffer, f"{bounded(w, 4, depth=-1)} < 2")
    return Term(buffer.at(*(index(w, size, depth) for size in buffer.shape)), buffer.type)


def leaf(w, may_load=True):
    draw, terms = w.random.random(), w.scope.terms
    if may_load and draw < 0.3:
        return load(w, depth=w.chance(0.3))
    if terms and draw < 0.88:
        return w.pick(*terms, terms[-1])
    return Term("core", "int32") if w.chance(0.12 * w.cores) else parameter(w, w.type())


def value(w, name, depth):
    """An expression of the type `name`."""
    if depth <= 0:
        return cast(leaf(w, may_load=depth == 0), name)
    if w.chance(0.2):
        return _casts(w, name, depth)
    if is_float(name):
        return _float(w, name, depth)
    return _INTEGER_FORMS[w.pick(*w.operators)](w, name, depth)


def stored(w, name):
    """A value to store into the type `name`. It takes in the terms that no store has yet."""
    kind = name if w.chance(0.8) else w.type()
    parts = [value(w, kind, w.pick(1, 1, 2))]
    for term in w.scope.terms:
        if term in w.unstored:
            w.unstored.remove(term)
            parts.append(cast(term, kind))
    return " - ".join(parts)


def condition(w, depth=1):
    name = w.type()
    a = _first(w, name, depth + 1) if w.chance(0.6) else bounded(w, 4)
    if is_float(name) and w.chance(0.3):
        return f"(T.{w.pick('isnan', 'isinf')}({value(w, name, 0)}))"
    b = w.pick(1, 2) if w.chance(0.6) else value(w, w.type(), 0)
    test = f"{a} {w.pick(*_COMPARISONS)} {b}"
    if depth and w.chance(0.2):
        return f"({test} {w.pick('and', 'or', 'and not')} {condition(w, 0)})"
    return f"({test})"


def bounded(w, size, name="int32", depth=1):
    """An integer of the type `name` in `range(size)`, from one that may be anything."""
    size = min(size, limits(name)[1])
    any_value = _first(w, name, depth)
    forms = [f"({any_value} % {size})"] * 3 + [f"T.min(T.max({any_value}, 0), {size - 1})"]
    forms += [f"({any_value} & {size - 1})"]
    return w.pick(*forms, f"T.{name}(T.uint8({any_value}) >> {max(0, 9 - size.bit_length())})")


def index(w, size, depth=1):
    """An index in `range(size)`, of any integer type. With no `depth` it reads no memory."""
    fitting = [(k, n) for k, n in w.scope.counters.items() if 0 < n <= size]
    if fitting and w.chance(0.6):
        k, n = w.pick(*fitting, fitting[-1])
        return w.pick(k, k, one_to_one(w, k, n, size))
    if size == 1 or w.chance(0.45):
        return str(w.random.randrange(size) - size * w.fancy(0.4))
    return bounded(w, size, w.integer_type(), 1 if depth else -1)


def one_to_one(w, counter, extent, size):
    """An index in `range(size)` that differs for each `counter` in `range(extent)`."""
    forms = [counter] * 2 + [f"{size - 1} - {counter}", f"T.int64({counter})"]
    forms += [f"({counter} ^ 1)"] * (extent % 2 == 0)
    shift = w.scalar(w.pick("int32", "int64", "uint8"), w.random.randint(0, size - extent))
    return w.pick(*forms, f"{counter} + {shift}")


def strayed(w, indices, shape):
    """`indices`, perhaps with the program's one index that leaves its axis.

    It is for accesses whose effect reaches an output, so that none may be left out.
    """
    if not w.may_stray or w.chance(0.3):
        return indices
    w.may_stray, axis = False, w.pick(*range(len(shape)), len(shape) - 1)
    offset = w.pick(1, -1, shape[axis], shape[axis], -shape[axis], 2**16, 2**32, -(2**32))
    moved = f"{indices[axis]} + {w.scalar('int32' if abs(offset) < 2**31 else 'int64', offset)}"
    return [*indices[:axis], moved, *indices[axis + 1 :]]


def _first(w, name, depth):
    """A first operand. It is often a counter that has been pushed over the end of its type."""
    if is_float(name) or w.chance(0.55):
        return value(w, name, depth - 1)
    lowest, highest = limits(name)
    counters = [Term(k, "int32") for k in w.scope.counters]
    term = w.pick(*counters * 2, leaf(w, may_load=False))
    k, near = cast(term, name), w.random.randint(0, 6)
    forms = [f"({k} + {highest - near})", f"({lowest + near} - {k})"]
    forms += [f"({k} * {w.random.randint(highest // 8, highest)} + {literal(w, name)})"]
    forms += [f"({k} << {bits(name) - w.pick(1, 2, 3)})"]
    narrow = w.pick("int8", "uint8", "int16", "uint16", "uint32")
    through = f"T.{narrow}({cast(term, 'int32')} + {min(limits(narrow)[1], 2**31 - 1) - near})"
    return w.pick(*forms, *[cast(Term(through, narrow), name)] * 2)


def _second(w, name, depth):
    return literal(w, name) if w.chance(0.5) else value(w, name, depth - 1)


def _operands(w, name, depth):
    a, b = _first(w, name, depth), _second(w, name, depth)
    return (b, a) if w.chance(0.2) else (a, b)


def _divisor(w, name):
    divisor = w.pick(2, 3, 4, 7, 16, 61, 100, values.integer(w.random, name) or 1)
    return -divisor if limits(name)[0] and divisor > 0 and w.chance(0.2) else divisor


def _arithmetic(w, name, depth):
    a, b = _operands(w, name, depth)
    if w.chance(0.2):  # the operands are promoted
        a, b = _first(w, name, depth), value(w, w.integer_type(), depth - 1)
        return f"T.{name}({a} {w.pick('+', '-', '*', '//', '%')} {b})"
    if w.fancy(0.1):
        return f"({_first(w, name, depth)} ** {w.pick(3, 18, bounded(w, 9, name, 0))})"
    return f"({a} {w.pick('+', '-', '*')} {b})"


def _casts(w, name, depth):
    if w.fancy(0.3):
        small = w.pick(*SMALL[: 4 if w.options["precision"] == "exact" else 3])  # 2**-127 may flush
        return f"T.{name}(T.cast({value(w, w.type(), depth - 1)}, '{small}'))"
    if w.fancy(0.15):
        seed, offset = (_first(w, w.integer_type(), depth) for _ in range(2))
        return f"T.{name}(T.randint({seed}, {offset}))"
    inner = w.pick(w.type(), w.type(), w.pick(*values.INTEGERS))
    return cast(Term(_first(w, inner, depth + w.chance(0.3)), inner), name)


def _division(w, name, depth):
    b = _divisor(w, name) if w.chance(0.75) else value(w, name, depth - 1)
    return f"({_first(w, name, depth)} {w.pick('//', '%')} {b})"


def _ceildiv(w, name, depth):
    function, b = w.pick(*["ceildiv"] * 4, "truncdiv", "truncmod"), _divisor(w, name)
    return f"T.{function}({_first(w, name, depth)}, {b if w.chance(0.7) else w.scalar(name, b)})"


def _shifts(w, name, depth):
    count = w.pick(1, 2, bits(name) - 1, w.random.randrange(bits(name) + 2), value(w, name, -1))
    return f"({_first(w, name, depth)} {w.pick('>>', '>>', '<<')} {count})"


def _bits(w, name, depth):
    if w.chance(0.3):
        return f"{w.pick('T.abs', '-', '~')}({_first(w, name, depth)})"
    a, b = _operands(w, name, depth)
    return f"({a} {w.pick('&', '|', '^')} {b})"


def _extremes(w, name, depth):
    w.has_defined_zeros &= not is_float(name)
    return f"T.{w.pick('min', 'max')}({', '.join(_operands(w, name, depth))})"


def _logic(w, name, depth):
    """The cast changes nothing in the kernel. It gives the oracle the type of a literal."""
    draw, b = w.random.random(), _second(w, name, depth)
    if draw < 0.4:
        return f"T.{name}({value(w, name, depth - 1)} {w.pick('or', 'or', 'and')} {b})"
    if draw < 0.55:
        return f"T.{name}{condition(w, 0)}"
    if draw < 0.75:
        return f"T.if_then_else({condition(w, 0)}, {value(w, name, depth - 1)}, {b})"
    buffer, k = w.source(), _first(w, w.integer_type(), 0)
    *rows, width = buffer.shape
    element = Term(buffer.at(*(index(w, size, 0) for size in rows), k), buffer.type)
    return f"T.{name}({cast(element, name)} if 0 <= {k} < {width} else {b})"


def _float(w, name, depth):
    """Products and quotients round as numpy's do only if the precision is exact."""
    form = w.pick(None, None, None, _extremes, _logic)
    if form:
        return form(w, name, depth)
    if w.chance(0.3):
        function = w.pick("-", "T.abs", "T.floor", "T.ceil", "T.round")
        return f"{function}({value(w, name, depth - 1)})"
    symbol = w.pick(*"+-*/" if w.options["precision"] == "exact" else "+-")
    if symbol == "/":  # not by a computed zero, whose sign may be undefined
        return f"({value(w, name, depth - 1)} / {cast(parameter(w, name), name)})"
    return f"({f' {symbol} '.join(_operands(w, name, depth))})"


_INTEGER_FORMS = {
    "arithmetic": _arithmetic,
    "casts": _casts,
    "division": _division,
    "ceildiv": _ceildiv,
    "shifts": _shifts,
    "bits": _bits,
    "extremes": _extremes,
    "logic": _logic,
}
