"""The variables of a model, one at a time and in arrays."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from numbers import Integral
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from sumout import _native
from sumout.errors import InvalidInputError
from sumout.expressions import COMPARISON, Expression, Formula, FormulaLike, Term, any_of, formula

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from sumout._core import Core

#: A `bool` for a Boolean, an `int` where states are numbered, and otherwise a name.
State: TypeAlias = str | int | bool


def fraction(text: str) -> Fraction:
    """Of any length. `Fraction` and `int` read only some thousands of digits."""
    return Fraction(*(int(Decimal(part)) for part in text.split("/")))


class Variable:
    """A variable of a model. Wherever one is named, it can stand for its name."""

    def __init__(self, model: Core, position: int) -> None:
        self._model, self._position = model, position
        self.name = model._native.name(position)

    @property
    def _variable_names(self) -> list[str]:
        return [self.name]

    def __repr__(self) -> str:
        return self.name


class Real(Variable, Term):
    """A real variable, which is a term."""

    def __init__(self, model: Core, position: int) -> None:
        Variable.__init__(self, model, position)
        Expression.__init__(self, model, _native.leaf(model._native, "real", position), self.name)

    @property
    def bounds(self) -> tuple[Fraction | float, Fraction | float]:
        """The declared range. An end that is missing is infinite."""
        lower, upper = self._model._native.bounds(self._position)
        return fraction(lower) if lower else -math.inf, fraction(upper) if upper else math.inf


class Discrete(Variable):
    """A variable with states."""

    @property
    def states(self) -> tuple[State, ...]:
        """In declared order."""
        return self._model._native.states(self._position) or ()

    def isin(self, states: Iterable[State]) -> Formula:
        """The formula that it is in one of some states."""
        if isinstance(states, str):
            raise TypeError(f"expected a list of states, such as [{states!r}]")
        return any_of([self._is(state) for state in states] or [formula(self._model, False)])

    def _is(self, state: object) -> Formula:
        number = _native.state(self._model._native, self._position, state)
        return Formula(self._model, number, f"{self.name} == {state}", COMPARISON)


class Bool(Discrete, Formula):
    """A Boolean variable, which is a formula."""

    def __init__(self, model: Core, position: int) -> None:
        Variable.__init__(self, model, position)
        Expression.__init__(self, model, self._is(True)._number, self.name)

    def __eq__(self, other: FormulaLike | int) -> Formula:  # type: ignore[override]
        return self._is(other) if isinstance(other, int | Integral) else self.iff(other)

    def __ne__(self, other: FormulaLike | int) -> Formula:  # type: ignore[override]
        return ~(self == other)

    __hash__ = Expression.__hash__


class Enum(Discrete):
    """A variable with named or numbered states. `==` compares it with one, or with another such."""

    __array_ufunc__ = None

    def __eq__(self, other: State | Enum) -> Formula:  # type: ignore[override]
        if not isinstance(other, Discrete):
            return self._is(other)
        if other._model is not self._model:
            raise InvalidInputError(f"`{other}` belongs to another model")
        number = _native.same_state(self._model._native, self._position, other._position)
        return Formula(self._model, number, f"{self} == {other}", COMPARISON)

    def __ne__(self, other: State | Enum) -> Formula:  # type: ignore[override]
        return ~(self == other)

    def __bool__(self) -> NoReturn:
        raise TypeError(f"`{self}` has no truth value; compare it, as in `{self} == {self.states[0]!r}`")

    def __hash__(self) -> int:
        return id(self)


def variable_at(model: Core, position: int) -> Real | Bool | Enum:
    states = model._native.states(position)
    return (Real if states is None else Bool if states[0] is False else Enum)(model, position)


class Array:
    """Variables of one kind, which are indexed and sliced as a NumPy array is."""

    __array_ufunc__ = None

    def __init__(self, model: Core, positions: NDArray[np.uint32]) -> None:
        self._model, self._positions = model, positions

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._positions.shape

    @property
    def _variable_names(self) -> list[str]:
        return list(map(self._model._native.name, self._positions.ravel().tolist()))

    @property
    def _are_reals(self) -> bool:
        return any(self._model._native.states(first) is None for first in self._positions.flat[:1].tolist())

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: Any) -> Any:
        """One variable, or an array of them."""
        chosen = self._positions[index]
        return Array(self._model, chosen) if chosen.ndim else variable_at(self._model, int(chosen))

    def __iter__(self) -> Iterator[Any]:
        return (self[at] for at in range(len(self)))

    # Python's own answer, False, would pass for a formula.
    def __eq__(self, other: object) -> NoReturn:
        raise TypeError(
            "arrays of variables are compared one by one, as in "
            "`sumout.all_of(a != b for a, b in zip(x[:-1], x[1:]))`"
        )

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return f"<sumout.Array of shape {self.shape}>"
