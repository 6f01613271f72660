"""pandas frames, Polars frames and mappings of columns, to lists of cells and back.

Neither library is imported until it is used. A column of text becomes a list of few distinct objects, which
the native module matches to states once each.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence, Sized
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from sumout import _native
from sumout._core import Columns, is_single
from sumout.answers import name_of
from sumout.errors import InvalidInputError, _warn
from sumout.variables import State

if TYPE_CHECKING:
    from numpy.typing import NDArray

# What `pandas.read_csv` takes for a missing value, and networks use as a state.
LOST_STATES = frozenset(["None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan"])


def library(name: str) -> Any:
    """An optional dependency."""
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise ModuleNotFoundError(f"this needs {name}: `pip install {name}`", name=name) from None


class Coded(NamedTuple):
    """A column of states, by their numbers. -1 is missing."""

    codes: NDArray[Any]
    states: tuple[State, ...]


def _decoded(codes: Any, values: Iterable[object]) -> NDArray[Any]:
    import numpy as np

    return np.fromiter([*values, None], object).take(np.asarray(codes))


def _listed(array: Any) -> list[object]:
    # A float of 32 bits keeps its type, whose text is the decimal that was meant.
    # So does a time, which `tolist` may turn into a count of nanoseconds.
    is_kept = array.dtype.kind in "mM" or (array.dtype.kind == "f" and array.itemsize < 8)
    return list(array) if is_kept else list(array.tolist())


def _columns(table: Mapping[Any, Any]) -> dict[Any, Any]:
    """Each column as a sequence. Those with labels, such as series or `to_dict()`'s, are matched by them."""
    columns, rows = {}, None
    for name, column in table.items():
        if isinstance(column, str | bytes | set | frozenset) or not isinstance(column, Iterable):
            raise TypeError(f"expected a list of cells for `{name}`, found {column!r}")
        if not hasattr(column, "keys"):
            columns[name] = column if isinstance(column, Sized) else list(column)
            continue
        labels = list(column.keys())
        cells = list(column.values() if isinstance(column, Mapping) else Pandas(column.to_frame()).cells(0))  # type: ignore[attr-defined]
        rows = labels if rows is None else rows
        if labels != rows:
            by_label = dict(zip(labels, cells, strict=True))
            if not len(labels) == len(by_label) == len(rows) or by_label.keys() != set(rows):
                raise InvalidInputError(f"the rows of `{name}` have other labels than those before it")
            cells = [by_label[label] for label in rows]
        columns[name] = cells
    return columns


class Frame:
    """A mapping from names to columns, and the base of the two libraries' frames."""

    def __init__(self, data: Any = None) -> None:
        self.data = data

    @staticmethod
    def of(data: object) -> Frame:
        for name, kind in KINDS.items():
            if name in sys.modules and isinstance(data, sys.modules[name].DataFrame):
                return kind(data)
        if isinstance(data, Mapping):
            return Frame(_columns(data))
        found = type(data).__name__
        raise TypeError(f"expected a pandas or Polars DataFrame, or a mapping of columns, found a {found}")

    def names(self) -> list[str]:
        return [name_of(name) for name in self.data]

    def rows(self) -> int:
        return len(self.cells(0)) if self.data else 0

    @cached_property
    def _listed_columns(self) -> list[Any]:
        return list(self.data.values())

    def cells(self, at: int) -> list[object]:
        return list(self._listed_columns[at])

    def check(self, at: int, states: Sequence[State]) -> None:
        """Warns if a state may have been read as missing."""

    def column(self, name: str, values: NDArray[Any] | Coded) -> Any:
        """A column of the same rows."""
        if not isinstance(values, Coded):
            return values
        if isinstance(values.states[0], str) or (values.codes < 0).any():
            return _decoded(values.codes, values.states)
        import numpy as np

        return np.asarray(values.states).take(values.codes)

    def like(self, columns: Mapping[str, NDArray[Any] | Coded]) -> Any:
        """A frame of the same rows."""
        return {name: self.column(name, values) for name, values in columns.items()}

    def extended(self, columns: Mapping[str, NDArray[Any]]) -> Any:
        """A copy, with more columns."""
        return {name: list(cells) for name, cells in self.data.items()} | dict(columns)

    def observations(self, model: _native.Model, ignore: str | Iterable[str]) -> Columns:
        """Each column that observes a variable, as the native module takes them."""
        ignored = [str(ignore)] if is_single(ignore) else list(map(name_of, ignore))
        columns = []
        for at, variable in enumerate(_native.match_columns(model, self.names(), ignored)):
            if variable is not None:
                self.check(at, model.states(variable) or ())
                columns.append((variable, self.cells(at)))
        return columns, self.rows(), 0


class Pandas(Frame):
    def names(self) -> list[str]:
        return [str(name) for name in self.data.columns]

    def rows(self) -> int:
        return len(self.data)

    def cells(self, at: int) -> list[object]:
        import numpy as np

        column = self.data.iloc[:, at]
        if isinstance(column.dtype, np.dtype) or getattr(column.dtype, "storage", "") == "python":
            return _listed(np.asarray(column))
        codes, values = column.factorize()
        return list(_decoded(codes, _listed(np.asarray(values))).tolist())

    def check(self, at: int, states: Sequence[State]) -> None:
        for state in LOST_STATES.intersection(states):
            column = self.data.iloc[:, at]
            if column.isna().any() and not column.isin([state]).any():
                _warn(
                    f"`{column.name}` has missing cells and never its state `{state}`, which `read_csv` "
                    "takes for missing unless it is given `keep_default_na=False`"
                )

    def column(self, name: str, values: NDArray[Any] | Coded) -> Any:
        pandas = library("pandas")
        array = self._array(values)
        return pandas.Series(array, name=name, index=None if self.data is None else self.data.index)

    def _array(self, values: NDArray[Any] | Coded) -> Any:
        pandas = library("pandas")
        if isinstance(values, Coded) and isinstance(values.states[0], str):
            return pandas.Categorical.from_codes(values.codes, values.states)
        array = super().column("", values)
        if isinstance(values, Coded) and array.dtype == object:
            return pandas.array(array, "boolean" if values.states[0] is False else "Int64")
        return array

    def like(self, columns: Mapping[str, NDArray[Any] | Coded]) -> Any:
        arrays = {name: self._array(values) for name, values in columns.items()}
        index = None if self.data is None else self.data.index
        return library("pandas").DataFrame(arrays, index=index, copy=False)

    def extended(self, columns: Mapping[str, NDArray[Any]]) -> Any:
        return self.data.assign(**columns)


class Polars(Frame):
    def names(self) -> list[str]:
        return list(self.data.columns)

    def rows(self) -> int:
        return int(self.data.height)

    def cells(self, at: int) -> list[object]:
        polars, column = library("polars"), self.data.to_series(at)
        if column.dtype in (polars.String, polars.Categorical):
            column = column.cast(polars.Enum(column.drop_nulls().unique().cast(polars.String)))
        if column.dtype == polars.Enum:
            codes = column.to_physical().cast(polars.Int64).fill_null(-1).to_numpy()
            return list(_decoded(codes, column.dtype.categories).tolist())
        return _listed(column.to_numpy()) if column.dtype.is_float() else list(column.to_list())

    def column(self, name: str, values: NDArray[Any] | Coded) -> Any:
        polars = library("polars")
        if not isinstance(values, Coded):
            return polars.Series(name, values, nan_to_null=True)
        kind = polars.Enum(values.states) if isinstance(values.states[0], str) else None
        return polars.Series(name, values.states, kind).gather(polars.Series(values.codes).replace(-1, None))

    def like(self, columns: Mapping[str, NDArray[Any] | Coded]) -> Any:
        return library("polars").DataFrame(super().like(columns))

    def extended(self, columns: Mapping[str, NDArray[Any]]) -> Any:
        return self.data.with_columns(**{name: self.column(name, own) for name, own in columns.items()})


KINDS: dict[str, type[Frame]] = {"pandas": Pandas, "polars": Polars}
