"""C++'s partial ordering: which of two templates that both fit is the more specialised.

A template is at least as specialised as another if the other's pattern can be deduced from its own.
"""

from collections.abc import Sequence
from dataclasses import replace

from ascend_lang.emulator.frontend.types import deduction
from ascend_lang.emulator.frontend.types.symbols import Argument, Expansion
from ascend_lang.emulator.frontend.types.values import Qualified

Patterns = Sequence[Argument]


def covers(general: Patterns, special: Patterns, found: deduction.Deduced | None = None) -> bool:
    """Whether `general` fits every list of arguments that `special` fits."""
    is_variadic = any(isinstance(pattern, Expansion) for pattern in general)
    fits_length = is_variadic or len(general) == len(special)
    return fits_length and deduction.deduce_list(general, special, {} if found is None else found)


def is_more_specialised(a: Patterns, b: Patterns) -> bool:
    """For the argument lists of two partial specialisations."""
    return covers(b, a) and not covers(a, b)


def is_better_function(a: Patterns, b: Patterns, count: int) -> bool:
    """For the parameters of two function templates, in a call with `count` arguments."""
    x, y = ([bare(pattern) for pattern in patterns[:count]] for patterns in (a, b))
    for index, pair in enumerate(zip(x, y, strict=False)):
        if not any(map(deduction.is_dependent, pair)):
            y[index] = x[index]  # neither has a template parameter, so they do not count
    if covers(x, y) != covers(y, x):
        return covers(y, x)
    if not covers(x, y):
        return False
    if _has_pack(a) != _has_pack(b):
        return _has_pack(b)
    leads = [_reference_lead(*pair) for pair in zip(a[:count], b[:count], strict=False)]
    return 1 in leads and -1 not in leads


def bare(pattern: Argument) -> Argument:
    """A parameter's type without the reference and the qualifiers around it."""
    if isinstance(pattern, Expansion):
        return Expansion(bare(pattern.pattern))
    if isinstance(pattern, Qualified):
        return replace(pattern, const=False, volatile=False, reference="")
    return pattern


def _has_pack(patterns: Patterns) -> bool:
    return any(isinstance(pattern, Expansion) for pattern in patterns)


def _reference_lead(a: Argument, b: Argument) -> int:
    """1 if `a` is the stricter reference, and -1 if `b` is: `const T&`, then `T&`, then `T&&`."""
    if not (isinstance(a, Qualified) and isinstance(b, Qualified) and a.reference and b.reference):
        return 0
    x, y = ((each.reference == "&", each.const) for each in (a, b))
    return (x > y) - (x < y)
