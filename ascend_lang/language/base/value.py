"""Run-time values and their types: the Python objects that a kernel's expressions evaluate to."""

from collections.abc import Callable
from typing import Any

import numpy as np
from tvm import ir, tirx

from ascend_lang.errors import KernelError
from ascend_lang.hardware.dtypes import F32, PAIRS, S32, ElementType
from ascend_lang.hardware.numbers import Number
from ascend_lang.language.base import arithmetic, small_types
from ascend_lang.language.base.arithmetic import Operand
from ascend_lang.language.base.builder import Gap, active_builder, current_span, mistake
from ascend_lang.language.base.dtypes import resolve_dtype
from ascend_lang.tir_passes.ir.calls import reads_state
from ascend_lang.tir_passes.ir.ops.maths import maths_call
from ascend_lang.tir_passes.ir.signature import NUM_CORES
from ascend_lang.tir_passes.ir.traverse import collect, depth_of, variables
from ascend_lang.tir_passes.ir.values import element_type

# Past this many nodes, a value that is used again is bound and no longer copied.
_LARGE = 200
# Past this depth any value is bound, so that no pass or compiler recurses far into one.
_DEEP = 24
_MAX_PRODUCT_POWER = 16  # up to here, a whole power of a float is a product
_CORES_REMEDY = (
    "T.num_cores() is known only at launch: compute with T.min, T.ceildiv and a kernel's own `if` "
    "and `for`, or take one part's number from `al.Target(part).vector_cores`"
)


class DType(str):
    """A type's name. Calling it casts: `T.float32(x)`."""

    element: ElementType
    lanes: int

    def __new__(cls, name: Any) -> "DType":
        element, lanes = resolve_dtype(name)
        self = super().__new__(cls, element.name if lanes == 1 else f"{element}x{lanes}")
        self.element, self.lanes = element, lanes
        return self

    @property
    def bits(self) -> int:
        """The width of one value."""
        return self.element.bits // self.per_element

    @property
    def per_element(self) -> int:
        """How many values share one element of a buffer: 2 for a 4-bit type, and otherwise 1."""
        return 2 if self.element in PAIRS else 1

    @property
    def bytes(self) -> int:
        """The size of an element, or of all the lanes of a register type."""
        return self.element.bytes * self.lanes

    itemsize = bytes

    def __call__(self, value: Any) -> "Value":
        """`T.cast(value, self)`."""
        return cast(float(value) if isinstance(value, str) else value, self)


def dtype_of(node: ir.Expr) -> DType:
    """The type of a TIR expression, or of a buffer's elements."""
    lanes = (node if tirx.is_buffer_var(node) else node.ty).dtype.lanes
    return DType(element_type(node).name + f"x{lanes}" * (lanes > 1))


def scalar_dtype(name: Any) -> DType:
    dtype = DType(name)
    if dtype.lanes != 1:
        raise mistake("bad-dtype", f"{dtype} is a register type; this needs an element type")
    return dtype


def _operator(symbol: str, reflected: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        return combine(symbol, other, self) if reflected else combine(symbol, self, other)

    return apply


class Value:
    """A run-time expression. As in Python, it keeps the value that it had where it was written.

    Used in the same statement, it is inlined. If it reads memory and is used after a later
    statement, it is bound to a variable in the gap where it was made.
    """

    __array_ufunc__ = None  # so that numpy's scalars defer to our operators

    def __init__(self, expr: ir.Expr, place: object = None, gap: Gap | None = None) -> None:
        builder = active_builder()
        self._expr = expr
        self._gap = builder.gap if builder and gap is None else gap
        self._span = current_span()
        self._guards = builder.guards if builder and gap is None else ()
        self._used = False
        self.name: str | None = None
        self.place = place  # the one-element `Tile` that it was loaded from, if any
        if builder:
            builder.count_value()

    @property
    def dtype(self) -> DType:
        return dtype_of(self._expr)

    @property
    def known(self) -> Number | None:
        """Its value, if it is a typed constant."""
        return self._expr.value if isinstance(self._expr, tirx.IntImm | tirx.FloatImm) else None

    @property
    def expr(self) -> ir.Expr:
        """TIR for the statement that is emitted next."""
        if any(guard.is_applied and not guard.is_open for guard in self._guards):
            message = "a cache has kept a run-time value from an operand that may be skipped"
            raise mistake("rebinding", message, help="compute the value before this statement")
        if self._gap is not None and self._needs_binding():
            self._expr = self._gap.bind(self.name or "value", self._guarded(), self._span)
        self._used = True
        return self._expr

    def _needs_binding(self) -> bool:
        if isinstance(self._expr, ir.Var | tirx.IntImm | tirx.FloatImm):
            return False
        builder = active_builder()
        moved = builder is None or builder.gap is not self._gap
        if self.name and (element_type(self._expr).is_float or self._expr.ty.dtype.lanes > 1):
            return True
        if (self.name or moved) and reads_state(self._expr):
            return True
        size = len(collect(self._expr, ir.Expr))
        if (self.name or self._used) and size > _LARGE:
            return True
        return size > _DEEP and depth_of(self._expr) > _DEEP

    def _guarded(self) -> ir.Expr:
        """The expression to bind. A binding always runs, so it repeats the short circuits.

        In `i < n and x[i] > 0`, the value `x[i]` is bound as `x[i] if i < n else 0`.
        """
        expr = self._expr
        if self._guards and expr.ty.dtype.lanes == 1 and _may_fault(expr):
            for guard in reversed(self._guards):
                if guard.is_open and guard.condition.dtype.lanes == 1:
                    sides = (expr, False) if guard.truth else (False, expr)
                    expr, guard.is_applied = arithmetic.select(guard.condition.expr, *sides), True
        return expr

    def astype(self, dtype: Any) -> "Value":
        return cast(self, dtype)

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __and__, __rand__ = _operator("&"), _operator("&", True)
    __or__, __ror__ = _operator("|"), _operator("|", True)
    __xor__, __rxor__ = _operator("^"), _operator("^", True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", True)
    __lt__, __le__ = _operator("<"), _operator("<=")
    __gt__, __ge__ = _operator(">"), _operator(">=")
    __eq__, __ne__ = _operator("=="), _operator("!=")  # type: ignore[assignment]

    def __hash__(self) -> int:
        if active_builder() is None:  # such as a dynamic size among a factory's arguments
            return id(self)
        return hash(self._constant("a key of a dict, set or cache", "`if`, `in` or a UB table"))

    def __divmod__(self, other: Any) -> tuple["Value", "Value"]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple["Value", "Value"]:
        return other // self, other % self

    def __round__(self, digits: int | None = None) -> Number:
        return round(self._constant("rounded by Python", "T.round"), digits)

    def __pow__(self, exponent: Any) -> "Value":
        return pow(self, exponent)

    def __rpow__(self, base: Any) -> "Value":
        return pow(base, self)

    def __neg__(self) -> "Value":
        return Value(arithmetic.negate(self.expr))

    def __pos__(self) -> "Value":
        return self

    def __invert__(self) -> "Value":
        return Value(arithmetic.invert(self.expr))

    def __abs__(self) -> "Value":
        return Value(arithmetic.absolute(self.expr))

    def __bool__(self) -> bool:
        return bool(self._constant("a Python condition", "T.if_then_else, `&`, `|` or a T.macro"))

    def __int__(self) -> int:
        return int(self._constant("a Python int", 'T.cast(x, "int32")'))

    def __float__(self) -> float:
        return float(
            self._constant("a Python float", "T.exp for math.exp, and so on, or T.float32(x)")
        )

    def __index__(self) -> int:
        return int(
            self._constant(
                "a Python index", "a list or a T.constant, or a loop over a list, which is unrolled"
            )
        )

    def _constant(self, role: str, remedy: str) -> Number:
        if self.known is None:
            message = f"`{self}` is known only at run time, so it cannot be {role}"
            raise self.not_constant(message, f"use {remedy}")
        return self.known

    def not_constant(self, message: str, remedy: str | None = None) -> KernelError:
        """The error for a use that needs its value while parsing."""
        is_of_cores = [var.same_as(NUM_CORES) for var in variables(self._expr)] == [True]
        return mistake("not-constant", message, help=_CORES_REMEDY if is_of_cores else remedy)

    def __repr__(self) -> str:
        return self.name or str(self._expr)


def _may_fault(expr: ir.Expr) -> bool:
    """Whether it divides by a run-time integer, or loads from a run-time index."""
    divisors = [node.b for node in collect(expr, (tirx.FloorDiv, tirx.FloorMod))]
    indices = [index for load in collect(expr, ir.TensorLoad) for index in load.indices]
    sizes = [size for load in collect(expr, ir.TensorLoad) for size in load.source.shape]
    return not all(isinstance(each, tirx.IntImm) for each in (*divisors, *indices, *sizes))


def is_run_time(value: Any) -> bool:
    return isinstance(value, Value) and value.known is None


def operand(value: Any) -> Operand:
    """A user's value as a TIR expression, or as a Python number that has no type yet."""
    if isinstance(value, Value):
        return value.expr
    if isinstance(value, np.generic) and np.can_cast(value.dtype, np.float64):
        return value.item()
    if isinstance(value, Number):
        return value
    hint = (
        "index it down to one element, as in a T.Parallel loop" if hasattr(value, "shape") else None
    )
    if value is None:
        hint = "a macro or function gives a value only if it ends in `return`"
    raise mistake("type-mismatch", f"expected a number, got {describe(value)}", help=hint)


def describe(value: Any) -> str:
    text = repr(value)
    return f"`{text}`" if len(text) <= 60 else f"a {type(value).__name__}"


def expression(value: Any) -> ir.Expr:
    """Like `operand`, but a Python number becomes an int32 or a float32."""
    return arithmetic.typed(operand(value))


def known_number(value: Any) -> Number | None:
    """The value of a Python number or a typed constant."""
    return value.known if isinstance(value, Value) else operand(value)


def whole_number(value: Any, what: str, least: int | None = None, most: int | None = None) -> int:
    """An integer argument that must be known while parsing."""
    is_numeric = isinstance(value, Value | int | np.integer)
    number = known_number(value) if is_numeric else None
    if not isinstance(number, int):
        message = f"{what} must be an integer known while parsing, not {describe(value)}"
        if isinstance(value, Value):
            raise value.not_constant(message, "use a Python integer, such as its largest value")
        raise mistake("bad-argument", message)
    if least is not None and number < least:
        raise mistake("bad-argument", f"{what} must be at least {least}, not {number}")
    if most is not None and number > most:
        raise mistake("bad-argument", f"{what} must be at most {most}, not {number}")
    return int(number)


def combine(symbol: str, a: Any, b: Any) -> Value:
    return Value(arithmetic.binary(symbol, operand(a), operand(b)))


def named(value: Value, name: str) -> Value:
    """Compute a value once, however often it is used."""
    value.name = value.name or name
    return value


def cast(value: Any, dtype: Any) -> Value:
    """Convert, as a store to a buffer of that type does."""
    target, source = DType(dtype), operand(value)
    lanes = max(target.lanes, arithmetic.lanes_of(source))
    if target.element.is_small and lanes == 1:
        code = small_types.encoded(source, target.element)
        return Value(small_types.decoded(code, target.element))
    return Value(arithmetic.coerce(arithmetic.cast(source, target.element), target.element, lanes))


def pow(base: Any, exponent: Any) -> Value:
    """`base ** exponent`. Floats follow C's `pow`. Integers wrap, as their products do."""
    element, count = (
        arithmetic.common_type(operand(base), operand(exponent)),
        known_number(exponent),
    )
    if not element.is_float:
        return _integer_power(base, exponent, element if element.is_integer else S32)
    # A narrower float is rounded only once, and a Python number does not lose bits to its type.
    x, y = (cast(each, F32).expr for each in (base, exponent))
    if count in (0.5, -0.5):
        result = Value(arithmetic.float_function("sqrt" if count == 0.5 else "rsqrt", x))
    elif count is not None and abs(count) in range(_MAX_PRODUCT_POWER + 1):
        result = _by_squaring(
            cast(base, F32 if count not in range(3) else element), int(abs(count))
        )
        result = 1 / result if count < 0 else result
    elif known_number(base) == 2:
        result = Value(arithmetic.float_function("exp2", y))
    else:
        result = Value(arithmetic.float_function("pow", x, y))
    return cast(result, element)


def _integer_power(base: Any, exponent: Any, element: ElementType) -> Value:
    if (count := known_number(exponent)) is None:
        operands = arithmetic.unify(operand(base), operand(exponent), element)
        return Value(maths_call("integer_power", *operands, span=current_span()))
    if not 0 <= count < 2**64:
        message = f"an integer cannot be raised to the power {count}"
        raise mistake("bad-argument", message, help="cast it to a float")
    return _by_squaring(Value(arithmetic.coerce(operand(base), element)), int(count))


def _by_squaring(base: Value, count: int) -> Value:
    if count < 2:
        return base if count else cast(1, base.dtype)
    root = named(_by_squaring(named(base, "base"), count // 2), "root")
    return root * root * base if count % 2 else root * root
