"""The keywords that every question takes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

from sumout.expressions import Formula
from sumout.variables import Array, Variable

Guarantee: TypeAlias = Literal["exact", "bounded", "estimate", "heuristic"]
FilePath: TypeAlias = str | PathLike[str]

#: A variable, by itself or by name. Those of a UAI file are named by number.
Name: TypeAlias = str | int | Variable
Targets: TypeAlias = Name | Array | Iterable[Name | Array]

#: For each variable a state or a number, a likelihood or a set of states; or a `.evid` or JSON file.
Evidence: TypeAlias = Mapping[Any, Any] | FilePath
Given: TypeAlias = Formula | str | Iterable[Formula | str]


DEFAULT_TIME_LIMIT_S = 300


class Options(TypedDict, total=False):
    """How a question is answered. None is the default of any of them."""

    method: str | None
    """Use this method, or fail with the reason."""
    exact: bool
    """Fail rather than bound or estimate."""
    rational: bool
    """Answer as a fraction, or fail with the reason."""
    precision: float | None
    """The standard error at which an estimate stops: 1e-3, and 1e-2 for marginals."""
    damping: float | None
    """The share of its old value that a message of the method `bp` keeps: 0.5."""
    time_limit: float | None
    """In seconds: 300."""
    memory_limit: int | str | None
    """In bytes, or such as "4GB": half of what is available."""
    threads: int | None
    """All cores. The answer does not depend on it."""
    seed: int | None
    """Of every random choice: 0."""
    progress: bool | Callable[[str, float], object] | None
    """Whether long work shows a line, or a function of its phase and share: on terminals and in notebooks."""
    client: Any
    """A `dask.distributed.Client`, for rows of a table and for the slices of a too-wide sum."""
