"""Posteriors: of each variable by itself, and of several together."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, overload

from sumout import _native
from sumout.answers import Answer, Field, WithMass, name_of
from sumout.errors import UnsupportedError
from sumout.options import Guarantee, Name
from sumout.variables import Array, Discrete, Real, State

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray


def _find(states: Mapping[State, Any] | tuple[State, ...], written: object) -> State:
    """The state that something spells: `"true"` and `True` are the same, and so are `"1"` and `1`."""

    def spelling(state: object) -> str:
        return str(state).lower() if str(state).lower() in ("true", "false") else str(state)

    found = [state for state in states if spelling(state) == spelling(written)]
    if len(found) != 1:
        raise KeyError(f"{written!r} is not one of the states {list(states)}")
    return found[0]


class Probabilities(dict[State, float]):
    """The posterior of a discrete variable: a dictionary of its states, in declared order."""

    __slots__ = ()

    def __missing__(self, state: object) -> float:
        return self[_find(self, state)]


class Density:
    """The posterior of a real. `pdf`, `cdf` and `ppf` take a number or an array, as those of SciPy do."""

    def __init__(
        self,
        name: str,
        mean: float,
        variance: float,
        quantiles: list[tuple[float, float]] | None,
        guarantee: Guarantee,
        std_error: float | None,
        chains: tuple[float | None, float | None],
        whole: _native.Distribution | None,
    ) -> None:
        self.name, self.mean, self.variance, self.guarantee = name, mean, variance, guarantee
        #: By level, from 0.025 to 0.975, where they are known.
        self.quantiles = dict(quantiles or ())
        #: Of the mean, if that is an estimate.
        self.std_error = std_error
        self.effective_sample_size, self.r_hat = chains
        self._whole = whole
        self._lack = "it is observed, or the method does not give one; `sample` gives draws of it"

    @property
    def std(self) -> float:
        """The standard deviation. It is NaN if negative weights make the variance negative."""
        return math.sqrt(self.variance) if self.variance >= 0 else math.nan

    @overload
    def pdf(self, x: float) -> float: ...
    @overload
    def pdf(self, x: ArrayLike) -> NDArray[np.float64]: ...
    def pdf(self, x: ArrayLike) -> Any:
        """The density."""
        return self._evaluate("pdf", x)

    @overload
    def cdf(self, x: float) -> float: ...
    @overload
    def cdf(self, x: ArrayLike) -> NDArray[np.float64]: ...
    def cdf(self, x: ArrayLike) -> Any:
        """The probability of a value of at most `x`."""
        return self._evaluate("cdf", x)

    @overload
    def ppf(self, q: float) -> float: ...
    @overload
    def ppf(self, q: ArrayLike) -> NDArray[np.float64]: ...
    def ppf(self, q: ArrayLike) -> Any:
        """The quantile: the least value at which `cdf` reaches `q`."""
        return self._evaluate("ppf", q)

    def _evaluate(self, function: str, places: ArrayLike) -> Any:
        import numpy as np

        if self._whole is None:
            raise UnsupportedError(f"`{self.name}` has no `{function}`: {self._lack}")
        places = np.asarray(places, float)
        values = np.frombuffer(self._whole.evaluate(function, places.ravel())).reshape(places.shape)
        return values if places.ndim else float(values)

    def __repr__(self) -> str:
        return f"<{self.name}: mean {self.mean:.6g}, std {self.std:.6g}, {self.guarantee}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_whole": None, "_lack": "a pickle keeps only the moments and the quantiles"}


class ByVariable(Answer, Mapping[str, Probabilities | Density]):
    """An answer for each variable asked for, in the order asked."""

    _known: dict[str, Any] | None = None

    # Not a `cached_property`, whose lock takes a tenth of a small question's time.
    @property
    def _marginals(self) -> dict[str, Any]:
        if self._known is None:
            self._known = self._report.marginals(Probabilities, Density)
        return self._known

    @overload
    def __getitem__(self, variable: Real) -> Density: ...
    @overload
    def __getitem__(self, variable: Discrete) -> Probabilities: ...
    @overload
    def __getitem__(self, variable: Name) -> Any: ...
    def __getitem__(self, variable: Name) -> Any:
        return self._marginals[name_of(variable)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._marginals)

    def __len__(self) -> int:
        return len(self._marginals)

    def array(self, variables: Array) -> NDArray[np.float64]:
        """The means of an array of reals, in its shape; or the probabilities, with an axis of states."""
        import numpy as np

        if self._shares_positions(variables) and variables._positions.size:
            numbers = np.frombuffer(self._report.numbers(variables._positions.ravel()))
            return numbers.reshape(variables.shape if variables._are_reals else (*variables.shape, -1))
        found = (self[name] for name in variables._variable_names)
        values = np.array([own.mean if isinstance(own, Density) else list(own.values()) for own in found])
        return values.reshape(variables.shape + values.shape[1:])

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_known": self._marginals}


class Marginals(ByVariable, WithMass):
    """The posterior of each variable: `Probabilities`, or the `Density` of a real."""

    marginal_error = Field[float | None]("If they are not exact, the largest standard error or deviation.")


class MaxMarginals(ByVariable):
    """For each state, the weight of the best assignment that has it, relative to the best of all."""

    log_score = Field[float]("The natural log of the weight of the best assignment.", -math.inf)


class Joint(WithMass, Mapping[tuple[State, ...], float]):
    """The joint posterior of some discrete variables, by tuples of their states."""

    marginal_error = Field[float | None]("If it is not exact, the largest standard error.")

    @cached_property
    def _joint(self) -> tuple[dict[str, tuple[State, ...]], bytearray]:
        states, probabilities = self._report.joint()
        return states, probabilities

    @property
    def states(self) -> dict[str, tuple[State, ...]]:
        """Those of each variable, in the order of the axes."""
        return self._joint[0]

    def array(self) -> NDArray[np.float64]:
        """The probabilities, with an axis for each variable."""
        import numpy as np

        return np.frombuffer(self._joint[1]).reshape([len(own) for own in self.states.values()]).copy()

    def __getitem__(self, states: tuple[State, ...]) -> float:
        if not isinstance(states, tuple) or len(states) != len(self.states):
            raise KeyError(f"expected a state of each of {list(self.states)}, found {states!r}")
        at = 0
        for known, state in zip(self.states.values(), states, strict=True):
            at = at * len(known) + known.index(state if state in known else _find(known, state))
        return float(memoryview(self._joint[1]).cast("d")[at])

    def __iter__(self) -> Iterator[tuple[State, ...]]:
        return product(*self.states.values())

    def __len__(self) -> int:
        return math.prod(map(len, self.states.values()))
