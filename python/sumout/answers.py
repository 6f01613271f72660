"""Answers, each with the promise that comes with it.

Their fields are those of the command's JSON, and `print` shows its table. Nothing is converted until it is
read.
"""

from __future__ import annotations

import json
import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from sumout import _native
from sumout.errors import UnsupportedError
from sumout.options import FilePath, Guarantee, Name
from sumout.variables import Array, State, Variable, fraction

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LINES_SHOWN = 40

T = TypeVar("T")
Part = TypeVar("Part", bound="Answer")


class Field(Generic[T]):
    """A field of the JSON, or None if it is absent. `null` stands for the number that JSON cannot hold."""

    def __init__(self, doc: str, null: float | None = None) -> None:
        self.__doc__, self.null = doc, null

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, answer: None, owner: type) -> Self: ...
    @overload
    def __get__(self, answer: Answer, owner: type) -> T: ...
    def __get__(self, answer: Answer | None, owner: type) -> Any:
        if answer is None:
            return self
        value = answer._fields.get(self.name)
        return self.null if value is None and self.name in answer._fields else value


class Answer:
    """What every answer has."""

    guarantee = Field[Guarantee]("What it promises: `exact`, `bounded`, `estimate` or `heuristic`.")
    method = Field[str]("How it was computed.")
    seconds = Field[dict[str, float]]("Where the time went.")
    warnings = Field[list[str]]("What to know when reading it.")
    diagnostics = Field[dict[str, Any] | None](
        "For an estimate from random draws, how far it can be trusted."
    )
    convergence = Field[dict[str, Any] | None]("For belief propagation, how its messages ended.")

    def __init__(self, report: _native.Report | _native.Printed) -> None:
        self._report: Any = report

    @cached_property
    def _fields(self) -> dict[str, Any]:
        is_long = isinstance(self._report, _native.Report)
        return dict(json.loads(self._report.summary() if is_long else self._json))

    @cached_property
    def _json(self) -> str:
        return str(self._report.json())

    @cached_property
    def _table(self) -> str:
        return str(self._report.table())

    def to_json(self) -> str:
        """What the command prints with `--json`."""
        return self._json

    def save(self, path: FilePath) -> None:
        """Writes a result file of the UAI competitions: `.PR`, `.MAR`, `.MPE`, `.MAP` or `.MMAP`."""
        if not isinstance(vars(self).get("_report"), _native.Report):
            raise UnsupportedError("only a question's answer has a result file, and not once it is pickled")
        self._report.save(path)

    def _shares_positions(self, variables: Array) -> bool:
        """Another model may have the same names at other positions, and a pickled answer has only names."""
        return "_report" in vars(self) and bool(self._report.is_of(variables._model._native))

    def __str__(self) -> str:
        return self._table

    def __repr__(self) -> str:
        lines, half = self._table.splitlines(), LINES_SHOWN // 2
        return "\n".join(lines if len(lines) <= LINES_SHOWN else [*lines[:half], "...", *lines[-half:]])

    def __getstate__(self) -> dict[str, Any]:
        for kind in type(self).__mro__:
            for name, member in vars(kind).items():
                if isinstance(member, cached_property):
                    getattr(self, name)
        return {name: value for name, value in vars(self).items() if name != "_report"}


class WithMass(Answer):
    """An answer that has Z: the total weight that agrees with the evidence."""

    sign = Field[int]("That of Z: 1, 0 or -1.")
    log_z_lower = Field[float | None]("The least that `log_z` can be, where that is known.", -math.inf)
    log_z_upper = Field[float | None]("The greatest that `log_z` can be, where that is known.", math.inf)

    @property
    def log_z(self) -> float:
        """The natural log of the magnitude of Z. It is NaN if the method does not give Z."""
        log = self._fields.get("log_z")
        return float(log) if log is not None else -math.inf if self.sign == 0 else math.nan


class Exactly(Answer):
    """An answer that is one number."""

    std_error = Field[float | None]("For an estimate: of the value, or of the log of Z.")

    @property
    def rational(self) -> Fraction | None:
        """The value itself, where the arithmetic was exact."""
        text = self._fields.get("rational")
        return fraction(text) if text else None

    @abstractmethod
    def __float__(self) -> float: ...

    def __format__(self, spec: str) -> str:
        return format(float(self), spec) if spec else str(self)


class Partition(WithMass, Exactly):
    """Z, the weighted model integral, or the probability of the evidence."""

    @property
    def value(self) -> float:
        """Z as a float. It is infinite or zero outside their range, where `log_z` still serves."""
        try:
            return self.sign * math.exp(self.log_z) if self.rational is None else float(self.rational)
        except OverflowError:
            return self.sign * math.inf

    def __float__(self) -> float:
        return self.value


class Value(Exactly):
    """The probability of a formula, or the expectation of a term."""

    query = Field[str]("Its text.")
    value = Field[float]("As a float.", math.nan)

    @cached_property
    def _fields(self) -> dict[str, Any]:
        fields = json.loads(self._json)
        return dict(fields | fields["results"][0])

    def __float__(self) -> float:
        return self.value


class Several(Answer, Sequence[Part]):
    """An answer that is a list of answers."""

    _kind: type[Part]

    @cached_property
    def _parts(self) -> list[Part]:
        return [self._kind(report) for report in self._report.parts()]

    @overload
    def __getitem__(self, at: int) -> Part: ...
    @overload
    def __getitem__(self, at: slice) -> list[Part]: ...
    def __getitem__(self, at: int | slice) -> Part | list[Part]:
        return self._parts[at]

    def __len__(self) -> int:
        return len(self._parts)


class Values(Several[Value]):
    """Probabilities or expectations, in the order asked."""

    _kind = Value


def name_of(variable: Name) -> str:
    return variable.name if isinstance(variable, Variable) else str(variable)


class Assignment(Answer, Mapping[str, State | float]):
    """The best assignment: from each variable to its state or value."""

    log_score = Field[float]("The natural log of its weight, not normalised.", -math.inf)
    upper_bound = Field[float]("No assignment has a higher `log_score`.", math.inf)
    cost = Field[float | None]("For a cost network, in the units and the direction of its file.")
    energy = Field[float | None]("For a hinge-loss model, the weighted sum of the losses.")
    gap = Field[float | None]("For a hinge-loss model, how far the energy may be from the least.", math.inf)
    integral = Field[bool | None]("For the method `lp`, whether the relaxation's solution was integral.")

    @cached_property
    def _assignment(self) -> dict[str, State | float]:
        states: dict[str, State | float] = self._report.assignment()
        return states

    def __getitem__(self, variable: Name) -> State | float:
        return self._assignment[name_of(variable)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._assignment)

    def __len__(self) -> int:
        return len(self._assignment)

    def array(self, variables: Array) -> NDArray[Any]:
        """The values of an array of reals, or the numbers of the states of other variables, in its shape."""
        import numpy as np

        model = variables._model._native
        values: NDArray[np.float64]
        if self._shares_positions(variables):
            values = np.frombuffer(self._report.point())[variables._positions]
        else:
            positions = variables._positions.ravel().tolist()
            found = ((model.states(own), self[model.name(own)]) for own in positions)
            numbers = [states.index(value) if states else value for states, value in found]
            values = np.array(numbers, float).reshape(variables.shape)
        if np.isnan(values).any():
            raise KeyError("some of these variables were summed out")
        return values if variables._are_reals else values.astype(int)


class Ranking(Several[Assignment]):
    """The best few assignments, best first."""

    _kind = Assignment


class Explanation(Answer):
    """What a model looks like, and what answering would cost. `print` it."""

    discrete_variables = Field[int]("As declared.")
    real_variables = Field[int]("As declared.")
    factors = Field[int]("Of the model.")
    free_variables = Field[int]("Those left after evidence and simplification.")
    components = Field[int]("The connected components that they form.")
    width = Field[int]("One less than the most variables that meet in one step.")
    operations = Field[float]("Predicted, for Z.", math.inf)
    memory_bytes = Field[dict[str, float]]("The predicted peaks of `partition` and `marginals`.")
    forest = Field[bool | None]("Whether the graph of the reals has no cycle.")
    diameter = Field[int | None]("The edges on the longest path of that forest.")
    tractable = Field[bool | None]("Whether exact messages stay polynomial in size.")
    map_case = Field[str | None]("The polynomial method that finds the best assignment, if one does.")
    notes = Field[list[str]]("What makes the model easy or hard.")
    obstacle = Field[str | None]("Why the method cannot answer, if it cannot.")
