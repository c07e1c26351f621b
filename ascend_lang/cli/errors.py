"""Mistakes that only the command line knows."""

from collections.abc import Iterator
from contextlib import contextmanager

from ascend_lang.errors import KernelError


class UsageError(Exception):
    """The command is malformed. Exit status 2."""


class UserError(Exception):
    """A file, a name or a value is wrong. Exit status 1."""


@contextmanager
def arguments_checked() -> Iterator[None]:
    """Around a call that raises `TypeError` or `ValueError` for arguments that do not fit."""
    try:
        yield
    except KernelError:
        raise
    except (TypeError, ValueError) as error:
        raise UserError(error) from error
