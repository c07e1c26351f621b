"""How much the front end accepts. Text past a limit is refused as soon as it gets there."""

from ascend_lang.emulator.frontend.source import Location, SourceError, unsupported

SOURCE_BYTES = 4 * 1024 * 1024  # a file and all that it includes
TOKENS = 500_000  # read from files, and again made by macros
INSTANTIATED_TOKENS = 1_000_000  # of function bodies and classes, counting every instance
INCLUDE_DEPTH = 32
NESTING = 128  # brackets, statements, macro arguments or operators within one another
OPERATOR_CHAIN = 256  # a + b + c + ...
INSTANTIATION_DEPTH = 128  # templates, constants and calls that each need the next
CONSTEXPR_STEPS = 200_000
LOCAL_ITEMS = 65_536  # scalars in one variable outside UB and GM

PYTHON_FRAMES = 10_000  # what a recursive descent to the limits above can need


def exceeded(what: str, limit: int, location: Location) -> SourceError:
    return unsupported(f"{what} is past the emulator's limit of {limit:,}", location)
