"""The answers for the rows of a table, as frames of the kind that was given."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, TypeVar, get_args

from sumout import _native
from sumout._core import Scored
from sumout._frames import Coded, Frame
from sumout.errors import _warn
from sumout.options import Guarantee

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

#: A pandas or Polars DataFrame, or a mapping from names to columns.
Table = TypeVar("Table")


class Predictions(Generic[Table]):
    """The posteriors, the best states and the log-likelihood of each row, from one pass over a table."""

    def __init__(self, model: _native.Model, frame: Frame, targets: list[int], parts: list[Scored]) -> None:
        import numpy as np

        def joined(at: int, kind: type[np.generic]) -> NDArray[Any]:
            arrays = [np.frombuffer(part[1][at], kind) for part in parts]
            return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

        notes = joined(2, np.float64).reshape(-1, 3)
        rows, ranks = len(notes), notes[:, 2].astype(int)
        posteriors, best = joined(0, np.float64), joined(1, np.int32).reshape(rows, len(targets))
        self._frame = frame
        self._best: dict[str, NDArray[Any] | Coded] = {}
        self._posteriors: dict[str, NDArray[Any] | Coded] = {}
        headings = [[name for name in own if not name.startswith("best(")] for own in parts[0][0]]
        columns = iter(posteriors.reshape(rows, sum(map(len, headings))).T)
        for at, (target, names) in enumerate(zip(targets, headings, strict=True)):
            own = {name: next(columns) for name in names}
            states = model.states(target)
            self._best[model.name(target)] = Coded(best[:, at], states) if states else own[names[0]]
            self._posteriors |= own

        #: Of each row: minus infinity if it is impossible, and NaN if Z is not known.
        self.log_likelihood: NDArray[np.float64] = notes[:, 0].copy()
        #: Of each row: the largest among its posteriors and its log-likelihood, and 0 if it is exact.
        self.std_error: NDArray[np.float64] = notes[:, 1].copy()
        #: Whether each row has zero mass. It then has no posteriors.
        self.impossible: NDArray[np.bool_] = np.isneginf(self.log_likelihood)
        self._ranks = ranks
        #: The weakest promise of any row.
        self.guarantee: Guarantee = get_args(Guarantee)[ranks.max(initial=0)]
        weakest = max(parts, key=lambda part: np.frombuffer(part[1][2])[2::3].max(initial=0))
        self.method = weakest[2]
        self.warnings = [*dict.fromkeys(warning for part in parts for warning in part[3]), *self._notes()]
        for warning in self.warnings:
            _warn(warning)

    def _notes(self) -> list[str]:
        notes, rows = [], len(self._ranks)
        if self.impossible.any():
            count, first = self.impossible.sum(), self.impossible.argmax()
            notes.append(
                f"impossible rows: {count} of {rows}, the first at position {first}; they have no posteriors"
            )
        if self.guarantee != "exact":
            count, error = (self._ranks > 0).sum(), self.std_error.max()
            spread = f"; their largest standard error is {error:.1e}" if error else ""
            notes.append(f"rows that are not exact: {count} of {rows}{spread}")
        return notes

    @property
    def probabilities(self) -> Table:
        """A column `P(A=yes)` for each state of a target, or `mean(x)` and `variance(x)` for a real."""
        frame: Table = self._frame.like(self._posteriors)
        return frame

    @property
    def best(self) -> Table:
        """A column for each target: its most probable state by itself, or the mean of a real."""
        frame: Table = self._frame.like(self._best)
        return frame

    @property
    def guarantees(self) -> list[Guarantee]:
        """The promise of each row."""
        names = get_args(Guarantee)
        return [names[rank] for rank in self._ranks]

    def __repr__(self) -> str:
        return f"<{len(self._ranks)} scored rows: {self.guarantee}, by {self.method}>"
