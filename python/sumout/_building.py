"""The methods of `Model` that declare variables and add factors."""

from __future__ import annotations

import builtins
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, SupportsFloat, TypeAlias, TypeVar

from sumout import _native
from sumout._core import Core, is_single
from sumout.errors import InvalidInputError
from sumout.expressions import Formula, FormulaLike, Term, TermLike, _is_truth, formula, term, where
from sumout.options import Name
from sumout.variables import Array, Bool, Enum, Real

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

#: How many, or their names.
States: TypeAlias = int | Iterable[str | int]
Kind = TypeVar("Kind", Formula, Term)
Item = TypeVar("Item")


def _ordered(items: Iterable[Item], what: str) -> Iterable[Item]:
    if isinstance(items, set | frozenset):
        raise TypeError(f"the axes of tables follow the order of the {what}, so give a list and not a set")
    return items


def _numbers(values: Any) -> NDArray[np.float64]:
    """A masked entry is NaN, which no table takes, rather than whatever lies under the mask."""
    import numpy as np

    return np.asarray(values.astype(float).filled(np.nan) if hasattr(values, "filled") else values, float)


def _states(states: States | type[bool]) -> int | str | list[str]:
    if states is bool:
        return "bool"
    if isinstance(states, str):
        raise TypeError(f"expected a list of states, or their number, found {states!r}")
    if not isinstance(states, Iterable):
        return states
    listed = list(_ordered(states, "states"))
    if all(map(_is_truth, listed)) and listed == [False, True]:
        return "bool"
    is_numbered = all(not _is_truth(state) and state == at for at, state in enumerate(listed))
    return len(listed) if is_numbered else list(map(str, listed))


def _bounds(lower: SupportsFloat | None, upper: SupportsFloat | None) -> tuple[object, object]:
    return None if lower == -math.inf else lower, None if upper == math.inf else upper


class Building(Core):
    def real(self, name: str, lower: SupportsFloat | None = None, upper: SupportsFloat | None = None) -> Real:
        """Declares a real variable. A missing bound is infinite."""
        return Real(self, _native.declare(self._native, name, _bounds(lower, upper)))

    def bool(self, name: str) -> Bool:
        """Declares a Boolean variable."""
        return Bool(self, _native.declare(self._native, name, "bool"))

    def enum(self, name: str, states: States) -> Enum:
        """Declares a variable with these states, or with so many that are numbered from 0."""
        return Enum(self, _native.declare(self._native, name, _states(states)))

    def array(self, name: str, shape: int | Sequence[int], states: States | type[builtins.bool]) -> Array:
        """Declares discrete variables named like `name[0,1]`. The states `bool` make them Boolean."""
        return self._declare_array(name, shape, _states(states))

    def reals(
        self,
        name: str,
        shape: int | Sequence[int],
        lower: SupportsFloat | None = None,
        upper: SupportsFloat | None = None,
    ) -> Array:
        """Declares real variables named like `name[0,1]`."""
        return self._declare_array(name, shape, _bounds(lower, upper))

    def _declare_array(self, name: str, shape: int | Sequence[int], values: object) -> Array:
        import numpy as np

        lengths = np.atleast_1d(shape).tolist()
        if not lengths or min(lengths) < 0:
            raise InvalidInputError(f"expected a shape such as (3, 4), found {shape}")
        first = _native.declare_array(self._native, name, lengths, values)
        return Array(self, np.arange(first, first + math.prod(lengths), dtype=np.uint32).reshape(lengths))

    def param(self, name: str, value: SupportsFloat = 0) -> Term:
        """Declares a constant that `fit` learns, with its starting value."""
        position = self._native.set_parameter(name, value, True)
        return Term(self, _native.leaf(self._native, "parameter", position), name)

    def let(self, name: str, value: Kind) -> Kind:
        """Names a term or a formula, for use in text and in saved files."""
        own = formula(self, value) if isinstance(value, Formula) else term(self, value)
        self._native.define(name, own._number)
        return (
            Formula(self, own._number, name) if isinstance(value, Formula) else Term(self, own._number, name)
        )

    def formula(self, text: str) -> Formula:
        """A formula of the model language, to combine with others."""
        return formula(self, text)

    def term(self, text: str) -> Term:
        """A term of the model language, to combine with others."""
        return term(self, text)

    def require(self, *formulas: FormulaLike) -> None:
        """Restricts the support to where the formulas hold."""
        for number in [formula(self, own)._number for own in formulas]:
            self._native.require(number)

    def weight(self, value: TermLike, when: FormulaLike | None = None) -> None:
        """Multiplies the model by a term: everywhere, or only where a condition holds."""
        own = term(self, value)
        self._native.add_weight((own if when is None else where(formula(self, when), own, 1))._number)

    def query(self, value: FormulaLike, label: str | None = None) -> None:
        """Adds a formula to those that `prob()` answers when it is given none."""
        own = formula(self, value)
        self._native.add_query(own._number, label or repr(own))

    def _scope(self, scope: Name | Iterable[Name]) -> list[int]:
        listed: Iterable[Name] = [scope] if is_single(scope) else scope  # type: ignore[assignment, list-item]
        names = _ordered(listed, "variables")
        return [position for name in names for position in _native.variable_ids(self._native, name)]

    def _entries(self, scope: list[int], values: ArrayLike) -> NDArray[np.float64]:
        """The labels of a pandas series or frame are states, unless they only count from 0."""
        entries, axes = _numbers(values), getattr(values, "axes", [])
        for axis, (variable, labels) in enumerate(zip(scope, axes, strict=False)):
            states = self._native.states(variable) or ()
            if len(axes) != len(scope) or len(labels) != len(states):
                break
            places = {name: at for at, label in enumerate(labels) for name in (label, str(label))}
            order = [places.get(state, places.get(str(state), -1)) for state in states]
            if sorted(order) == list(range(len(states))):
                entries = entries.take(order, axis)
            elif any(str(label) != str(at) for at, label in enumerate(labels)):
                raise InvalidInputError(
                    f"axis {axis} has the labels {list(labels)}, but `{self._native.name(variable)}` has the "
                    f"states {list(states)}; `to_numpy()` gives the entries by position"
                )
        return entries

    def table(self, scope: Name | Iterable[Name], values: ArrayLike, *, log: builtins.bool = False) -> None:
        """Multiplies the model by a table of weights, or of their logs, with an axis for each variable."""
        import numpy as np

        listed = self._scope(scope)
        positions, values = np.array(listed, np.uint32), self._entries(listed, values)
        if values.ndim != len(positions):
            raise InvalidInputError(f"a table over {len(positions)} variables has the shape {values.shape}")
        _native.add_tables(self._native, positions, values.shape, values.ravel(), log)

    def conditional(self, child: Name, parents: Name | Iterable[Name], values: ArrayLike) -> None:
        """Adds the probabilities of a child given its parents: an axis for each parent, then its own.

        Rows that are within 1% of summing to 1 are rescaled, and any other is an error.
        """
        scope = self._scope(parents) + self._scope([child])
        values = self._entries(scope, values)
        _native.add_conditional(self._native, scope, values.shape, values.ravel())

    def tables(self, scopes: Sequence[Array], values: ArrayLike, *, log: builtins.bool = False) -> None:
        """Adds a table for each position of some arrays of one shape, over their variables at that position.

        The last axes of `values` are the table's, and the others are broadcast to that shape. So
        `model.tables([x[:-1], x[1:]], transition)` is a chain.
        """
        import numpy as np

        if isinstance(scopes, Array) or not scopes or not all(isinstance(own, Array) for own in scopes):
            raise TypeError("expected a list of arrays of variables, such as `[x[:-1], x[1:]]`")
        if any(own._model is not self for own in scopes):
            raise InvalidInputError("an array belongs to another model")
        firsts = [position for own in scopes for position in own._positions.ravel()[:1].tolist()]
        values, count = self._entries(firsts, values), len(scopes)
        shape = values.shape[-count:]
        try:
            positions = np.stack([own._positions for own in scopes], axis=-1)
            each = np.broadcast_to(values, positions.shape[:-1] + shape)
        except ValueError:
            each = None
        if each is None or values.ndim < count:
            shapes = ", ".join(str(own.shape) for own in scopes)
            raise InvalidInputError(
                f"tables of the shape {values.shape} do not fit arrays of the shapes {shapes}"
            )
        entries = values if values.ndim == count else each
        _native.add_tables(self._native, positions.ravel(), shape, entries.ravel(), log)

    def grid(
        self,
        name: str,
        unary: ArrayLike,
        pairwise: ArrayLike,
        vertical: ArrayLike | None = None,
        *,
        log: builtins.bool = False,
    ) -> Array:
        """Declares a grid of variables with K numbered states, with a table on each and between neighbours.

        `unary` has the shape (H, W, K). `pairwise` is one (K, K) table for all pairs, or (H, W - 1, K, K) for
        each left and right. `vertical` is then (H - 1, W, K, K), for each upper and lower.
        """
        unary = _numbers(unary)
        if unary.ndim != 3:
            raise InvalidInputError(f"`unary` needs the shape (H, W, K), but has {unary.shape}")
        # A fault leaves the model as it was.
        before = self._native.copy()
        try:
            cells = self.array(name, unary.shape[:2], unary.shape[2])
            self.tables([cells], unary, log=log)
            self.tables([cells[:, :-1], cells[:, 1:]], pairwise, log=log)
            self.tables([cells[:-1], cells[1:]], pairwise if vertical is None else vertical, log=log)
        except BaseException:
            self._native = before
            raise
        return cells
