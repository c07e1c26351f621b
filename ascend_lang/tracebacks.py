"""How a notebook shows the errors that point at the user's line themselves."""

import traceback

_INTERNAL = ("ascend_lang", "contextlib", "IPython", "tvm")


class ShortTraceback(Exception):
    """An error whose traceback, in IPython, has only the user's own frames."""

    def _render_traceback_(self) -> list[str]:
        frames = [
            (frame, line)
            for error in filter(None, (self, self.__cause__))
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "ascend_lang").partition(".")[0] not in _INTERNAL
        ]
        lines = [entry.rstrip() for entry in traceback.StackSummary.extract(frames).format()]
        return [*lines, f"{type(self).__name__}: {self}"]
