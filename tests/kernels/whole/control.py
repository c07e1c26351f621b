"""Names, variables, branches and ordered loops. They are the same on every unit."""

from tests.kernels.plain import is_float, limits
from tests.kernels.whole import values
from tests.kernels.whole.expressions import bounded, cast, condition, load, value


def block(w, *statements):
    """Write `statements`, each a function of the writer, in and among random control flow."""
    outer = w.scope.terms
    if w.spend(0.25) or w.fancy(0.1):
        w.pick(_name, _variable, _variable)(w)
    for statement in statements:
        _nested(w, statement)
        if w.scope.unit == "scalar" and w.fancy(0.2):
            with w.scoped(f"if {condition(w, 0)}:"):
                w.emit("return")
        if w.scope.variables and w.chance(0.5):
            _assign(w)
    if any(term in w.unstored for term in w.scope.terms[len(outer) :]):
        w.scope.store(w)


def _nested(w, statement):
    if w.spend(0.35):
        w.pick(_loop, _loop, _branch)(w, statement)
    else:
        statement(w)


def _name(w):
    text, name = w.name("a"), w.type()
    if w.fancy(0.7):
        w.emit(f"{text} = early({condition(w, 0)}, {value(w, name, 0)}, {value(w, name, 0)})")
    else:
        w.emit(f"{text} = {value(w, name, 1)}")
    if w.chance(0.3):
        with w.scoped(f"if {condition(w)}:"):
            w.emit(f"{text} = {value(w, name, 1)}")
    w.unstored.append(w.declare(text, name))


def _variable(w):
    text, name = w.name("v"), w.type()
    new = f"T.alloc_var('{name}', init={w.pick(0, 1, value(w, name, 0))})"
    if w.fancy(0.6):
        w.emit(f"{text} = [{new} for _ in 'ab']")
        text += f"[{w.pick(1, w.scalar('int32', w.pick(0, 1)), *_parities(w))}]"
    else:
        w.emit(f"{text} = {new}")
    term = w.declare(text, name)
    w.change(variables=(*w.scope.variables, term))
    w.unstored.append(term)
    if w.chance(0.6):
        w.pick(_loop, _loop, _branch)(w, _assign)


def _parities(w):
    return [f"{counter} % 2" for counter in w.scope.counters]


def _assign(w):
    term = w.pick(*w.scope.variables, w.scope.variables[-1])
    new = value(w, term.type, 1)
    forms = ["{0} = {1}", "{0} = {1} - {0}"]
    if not is_float(term.type):  # a sum of floats may be reordered
        forms += ["{0} += {1}", "{0} = {0} * 3 + {1}", "{0} ^= {1}", "{0} = T.max({0}, {1})"]
        forms += [f"{{0}} = {value(w, w.type(), 0)}"]
    w.emit(w.pick(*forms).format(term.text, new))
    if term not in w.unstored:
        w.unstored.append(term)


def _branch(w, statement):
    with w.scoped(f"if {condition(w)}:"):
        block(w, statement)
    other = _assign if w.scope.variables else w.scope.store
    is_cheap = w.scope.variables or w.scope.target or w.scope.unit == "scalar"
    for _ in range(w.pick(0, 0, 1, 3) if is_cheap else 0):
        with w.scoped(f"elif {condition(w, 0)}:"):
            other(w)
    if w.chance(0.4):
        with w.scoped("else:"):
            other(w)


def _jump(w):
    with w.scoped(f"if {condition(w, 0)}:"):
        w.emit(w.pick("break", "continue"))


def _loop(w, statement):
    kinds = [_counted] * 8 + [_stepped] * 4 + [_ended_by_break]
    kinds += [_while] * 2 * (w.scope.unit != "simd")
    with w.scoped():
        w.pick(*kinds)(w, w.name("k"))
        jump = w.pick("before", "after", None, None, None, None)
        if jump == "before":
            _jump(w)
        block(w, statement)
        if jump == "after":
            _jump(w)


def extent(w, most):
    """An int32 that is at most `most`. It may be 0 or negative."""
    draw = w.random.random()
    small = [k for k, n in w.scope.counters.items() if n + n % 2 <= most + 1]
    if small and draw < 0.3:
        return w.pick("{}", "{} ^ 1", "{} ^ 1").format(w.pick(*small))
    if draw < 0.55:
        return (
            f"T.min({cast(load(w), 'int32')}, {most})" if w.chance(0.4) else stored_count(w, most)
        )
    if draw < 0.75:
        return w.scalar("int32", w.pick(-1, 0, 1, most, most, w.random.randint(0, most)))
    return bounded(w, most + 1)


def stored_count(w, most):
    """An extent that is read from the UB, and is seldom 0."""
    counts = w.reserved((2,), "int32")
    counts.data[...] = w.random.randint(0, most + 1)
    return f"T.min({counts.at(w.pick(0, 1))}, {most})"


# Each kind of loop writes its header, and leaves the writer inside it.


def _counted(w, k):
    most = w.pick(2, 3, 4, 5)
    count = most if w.chance(0.35) else extent(w, most)
    forms = ["range({})"] * 4 + ["T.unroll({})"]
    forms += [f"T.Pipelined({{}}, num_stages={w.pick(2, 3)})"] * 3 * (w.scope.unit == "scalar")
    w.enter(f"for {k} in {w.pick(*forms).format(count)}:")
    w.declare(k, "int32", most)


def _stepped(w, k):
    """A few iterations between bounds that may lie at the ends of their type."""
    name = w.pick("int32", "int32", "int64", w.pick("int8", "uint8", "int16", "uint32"))
    lowest, highest = limits(name)
    start, stop = values.integer(w.random, name), values.integer(w.random, name)
    if w.chance(0.5):
        stop = max(lowest, min(highest, start + w.random.randint(-7, 7)))
    step = min(highest, max(1, abs(stop - start) // w.pick(1, 2, 3, 4) + w.pick(0, 1, 2)))
    step = -step if (stop < start) != w.chance(0.15) else step
    is_signed = lowest < 0
    bounds = [w.scalar(name, n) if w.chance(0.6) else n for n in (start, stop)]
    bounds += [w.scalar(name, step) if (is_signed or step > 0) and w.chance(0.25) else step]
    w.enter(f"for {k} in range({', '.join(map(str, bounds))}):")
    w.unstored.append(w.declare(k if name == "int32" else f"T.{name}({k})", name))


def _ended_by_break(w, k):
    count = w.pick(1000, 70_000, 2**31 - 1)
    last = bounded(w, 4)
    w.enter(f"for {k} in range({w.pick(count, w.scalar('int32', count))}):")
    with w.scoped(f"if {k} > {last}:"):
        w.emit("break")
    w.declare(k, "int32", 4)


def _while(w, k):
    w.emit(f"{k} = T.alloc_var('int32', init=0)")
    w.enter(f"while {k} < {extent(w, 3)}:")
    w.emit(f"{k} += 1")
    w.declare(k, "int32", 4)
