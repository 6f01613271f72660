"""Why there is no answer, and what to know when there is one."""

from __future__ import annotations

import sys
import warnings
from types import FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathlib import Path


class Error(Exception):
    """The base of all that sumout raises about a model or a question."""


class InvalidInputError(Error, ValueError):
    """A file, a model, evidence or a question is malformed. `file` and `line` say where, if that is known."""

    def __init__(self, message: str, file: Path | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.file, self.line = file, line


class NoAnswerError(Error, ArithmeticError):
    """The evidence is impossible, or the integral diverges."""


class UnsupportedError(Error):
    """The model or the question is outside what the method can do."""


class OutOfBudgetError(Error):
    """More time or memory, or leave to estimate, might have given an answer."""


class TooWideError(OutOfBudgetError):
    """The best plan that was found has this `width`, and `needed` more bytes than the `limit`."""

    def __init__(self, message: str, width: int = 0, needed: float = 0, limit: float = 0) -> None:
        super().__init__(message)
        self.width, self.needed, self.limit = width, needed, limit


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped the work. `answer` is the best so far, if there was one."""

    answer: Any = None


class SumoutWarning(UserWarning):
    """Something to know when reading an answer."""


def _warn(message: str) -> None:
    """Warns from the nearest line outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, SumoutWarning, stacklevel=level)
