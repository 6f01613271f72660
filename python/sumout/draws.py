"""Joint draws, as a frame or for ArviZ."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sumout import _native
from sumout._frames import Coded, Frame, Pandas, Polars, library
from sumout.answers import Answer
from sumout.errors import _warn
from sumout.variables import State

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from numpy.typing import NDArray


class Draws(Answer):
    """Draws of every variable. They are independent and exact unless the guarantee says otherwise."""

    def __init__(self, model: _native.Model, runs: list[tuple[_native.Report, list[bytearray]]]) -> None:
        import numpy as np

        answers = [Answer(report) for report, _ in runs]
        super().__init__(min(answers, key=lambda own: own.guarantee == "exact")._report)
        self.chains = len(runs)
        self._columns: dict[str, NDArray[Any] | Coded] = {}
        for position, chains in enumerate(zip(*(columns for _, columns in runs), strict=True)):
            states = model.states(position)
            arrays = [np.frombuffer(own, np.int32 if states else np.float64) for own in chains]
            values = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
            self._columns[model.name(position)] = Coded(values, states) if states else values

    def to_pandas(self) -> pd.DataFrame:
        """A row for each draw. Named states are categorical, and `attrs` has the guarantee and the method."""
        frame: pd.DataFrame = Pandas().like(self._columns)
        frame.attrs.update({"guarantee": self.guarantee, "method": self.method})
        return frame

    def to_polars(self) -> pl.DataFrame:
        """A row for each draw. Named states are an `Enum`."""
        frame: pl.DataFrame = Polars().like(self._columns)
        return frame

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """An array for each variable."""
        return dict(Frame().like(self._columns))

    def to_arviz(self) -> Any:
        """The `posterior` group of an `InferenceData`, or of a `DataTree` from ArviZ 1 on.

        A discrete variable has the numbers of its states, and their names in its attribute `states`. ArviZ
        keeps the names `chain` and `draw` for its axes, so a variable of such a name gets a `_` after it.
        """
        arviz, xarray = library("arviz"), library("xarray")

        def array(column: NDArray[Any] | Coded) -> tuple[object, ...]:
            states: tuple[State, ...]
            values, states = column if isinstance(column, Coded) else (column, ())
            attributes = {"states": list(map(str, states))} if states else {}
            return ("chain", "draw"), values.reshape(self.chains, self._fields["samples"]), attributes

        def free(name: str) -> str:
            if name not in ("chain", "draw"):
                return name
            renamed = name
            while renamed in self._columns:
                renamed += "_"
            _warn(f"`{name}` is an axis in ArviZ, so the variable of that name is `{renamed}` there")
            return renamed

        posterior = xarray.Dataset(
            {free(name): array(column) for name, column in self._columns.items()},
            {"chain": range(self.chains), "draw": range(self._fields["samples"])},
            {"inference_library": "sumout", "guarantee": self.guarantee, "method": self.method},
        )
        if arviz.__version__.startswith("0."):
            return arviz.InferenceData(posterior=posterior)
        return xarray.DataTree.from_dict({"posterior": posterior})

    def __repr__(self) -> str:
        count = self.chains * self._fields["samples"]
        return f"<{count} draws of {len(self._columns)} variables: {self.guarantee}, by {self.method}>"

    __str__ = __repr__
