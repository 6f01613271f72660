"""The methods of `Model` that take or give a table of data, named as in scikit-learn.

A table is a pandas or Polars DataFrame, or a mapping from names to columns. Its columns are matched to
variables as a file's are. None, NaN and NA are missing, and are summed out.
"""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from sumout import _native
from sumout._core import Core, is_single
from sumout._frames import Frame
from sumout.draws import Draws
from sumout.errors import InvalidInputError, OutOfBudgetError
from sumout.options import DEFAULT_TIME_LIMIT_S, Evidence, Given, Name, Options, Targets
from sumout.predictions import Predictions, Table

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import polars as pl
    from numpy.typing import NDArray


class Conditions(Options, total=False):
    evidence: Evidence | None
    given: Given | None


class RowOptions(Conditions, total=False):
    """`evidence` and `given` hold for every row."""

    ignore: str | Iterable[str]
    """Columns that observe nothing: an id, or a label to compare with."""


def refuse_labels(y: object) -> None:
    if y is not None:
        raise TypeError("a model describes all its variables together, so `y` goes in the table, as a column")


class Estimator(Core):
    def predictions(
        self, data: Table, targets: Targets | None = None, **options: Unpack[RowOptions]
    ) -> Predictions[Table]:
        """All that `predict`, `predict_proba` and `score_samples` give, from one pass, with its guarantee.

        The targets are by default the variables that have no column. Where a target's own cell is filled, it
        is certain.
        """
        frame, model = Frame.of(data), self._native
        table = frame.observations(model, options.pop("ignore", ()))
        context = self._context(options.pop("evidence", None), options.pop("given", None), options)
        if targets is None:
            asked = sorted(set(range(model.counts()[0])).difference(variable for variable, _ in table[0]))
        else:
            asked = _native.variable_ids(model, targets)
        if options.get("client") is None:
            return Predictions(model, frame, asked, [_native.predict(model, table, asked, context)])
        from sumout._cluster import Workers

        return Predictions(
            model, frame, asked, Workers(options["client"]).predict(model, table, asked, context)
        )

    def _with_targets(self, data: Table, targets: Targets | None, options: RowOptions) -> Predictions[Table]:
        found = self.predictions(data, targets, **options)
        if not found._best:
            raise InvalidInputError("there is nothing to predict: name the `targets`, or drop their columns")
        return found

    @overload
    def predict(self, data: Any, targets: Name, **options: Unpack[RowOptions]) -> Any: ...
    @overload
    def predict(
        self, data: Table, targets: Targets | None = None, **options: Unpack[RowOptions]
    ) -> Table: ...
    def predict(self, data: Any, targets: Targets | None = None, **options: Unpack[RowOptions]) -> Any:
        """For each row, the most probable state of each target by itself, or the mean of a real.

        It is a frame with the same index, or a series if `targets` is one name rather than a list.
        """
        found = self._with_targets(data, targets, options)
        if targets is None or not is_single(targets):
            return found.best
        return found._frame.column(*found._best.popitem())

    def predict_proba(
        self, data: Table, targets: Targets | None = None, **options: Unpack[RowOptions]
    ) -> Table:
        """For each row, the targets' posteriors: a frame of the same index, with columns like `P(A=yes)`."""
        return self._with_targets(data, targets, options).probabilities

    def score_samples(self, data: Any, **options: Unpack[RowOptions]) -> Any:
        """The natural log of each row's probability or density, as a series with the same index."""
        found = self.predictions(data, [], **options)
        return found._frame.column("log_likelihood", found.log_likelihood)

    def score(self, data: Any, y: None = None, **options: Unpack[RowOptions]) -> float:
        """The mean log-likelihood of the rows."""
        refuse_labels(y)
        return float(self.predictions(data, [], **options).log_likelihood.mean())

    def draws(self, count: int, *, chains: int = 1, **options: Unpack[Conditions]) -> Draws:
        """`count` draws from the posterior in each of some independent runs, with their guarantee.

        The runs have consecutive seeds, from `seed` times `chains`, and share the time limit.
        """
        if count < 0 or chains < 1:
            raise InvalidInputError(f"cannot take {count} draws in each of {chains} chains")
        evidence, given, _ = self._context(options.pop("evidence", None), options.pop("given", None), options)
        first = (options.get("seed") or 0) * chains
        runs, started = [], time.monotonic()
        limit = options.get("time_limit")
        for chain in range(chains):
            own: dict[str, Any] = {**options, "seed": first + chain}
            if chain:
                left = float(limit or DEFAULT_TIME_LIMIT_S) - (time.monotonic() - started)
                if left <= 0:
                    raise OutOfBudgetError(f"the time limit ran out after {chain} of {chains} chains")
                own["time_limit"] = left
            runs.append(_native.sample(self._native, count, (evidence, given, own)))
        return Draws(self._native, runs)

    @overload
    def sample(
        self, count: int = 1, *, frame: Literal["pandas"] = "pandas", **options: Unpack[Conditions]
    ) -> pd.DataFrame: ...
    @overload
    def sample(
        self, count: int = 1, *, frame: Literal["polars"], **options: Unpack[Conditions]
    ) -> pl.DataFrame: ...
    @overload
    def sample(
        self, count: int = 1, *, frame: Literal["dict"], **options: Unpack[Conditions]
    ) -> dict[str, NDArray[np.generic]]: ...
    def sample(self, count: int = 1, *, frame: str = "pandas", **options: Unpack[Conditions]) -> Any:
        """Draws from the posterior, a row each. They are independent and exact unless there is a warning.

        The seed fixes them, so pass another `seed` for other draws.
        """
        convert = {"pandas": Draws.to_pandas, "polars": Draws.to_polars, "dict": Draws.to_dict}
        if frame not in convert:
            raise InvalidInputError(f"`frame` is {frame!r}, but expected one of {', '.join(convert)}")
        return convert[frame](self.draws(count, **options))
