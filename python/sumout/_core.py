"""What the parts of `Model` share: the native model, and the form in which questions reach it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from sumout import _native
from sumout.expressions import Expression, Formula, formula, term
from sumout.options import Evidence, Given
from sumout.variables import Variable

#: Text, which is parsed into a copy of the model; or the number of an expression, with its label.
Query: TypeAlias = str | tuple[int, str]
Context: TypeAlias = tuple[Evidence | None, list[Query], Mapping[str, Any]]
#: The variable and the cells of each column, the number of rows, and the position of the first.
Columns: TypeAlias = tuple[list[tuple[int, list[object]]], int, int]
#: The names of each target's columns; the posteriors, best states and notes; the method; the warnings.
Scored: TypeAlias = tuple[list[list[str]], list[bytearray], str, list[str]]
#: A ground model; each predicate with the variables and the arguments of its targets; and columns of results.
Found: TypeAlias = tuple[
    _native.Model, list[tuple[str, list[int], list[list[str]]]], list[tuple[str, bytearray]]
]


class Core:
    def __init__(self) -> None:
        self._native = _native.Model()

    def _query(self, value: object, *, formulas_only: bool = True) -> Query:
        if isinstance(value, str):
            return value
        own = (formula if formulas_only or isinstance(value, Formula) else term)(self, value)
        return own._number, repr(own)

    def _context(self, evidence: Evidence | None, given: Given | None, options: Mapping[str, Any]) -> Context:
        if type(evidence) is not dict and hasattr(evidence, "columns"):
            raise TypeError(
                "`evidence` is one case, such as a row of a frame; `predict_proba` takes a whole frame"
            )
        if given is None:
            return evidence, [], options
        if isinstance(given, Mapping):
            raise TypeError("`given` takes formulas; a mapping goes in `evidence`")
        return evidence, [self._query(own) for own in ([given] if is_single(given) else given)], options  # type: ignore[union-attr]


def is_single(value: object) -> bool:
    """Whether it is one name, variable or expression, rather than several."""
    return isinstance(value, str | Expression | Variable) or not isinstance(value, Iterable)
