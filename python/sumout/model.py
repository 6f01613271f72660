"""A model: reading one, looking into it, and storing it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, SupportsFloat, Unpack

from sumout import _native
from sumout._building import Building
from sumout._core import is_single
from sumout._estimator import Estimator, refuse_labels
from sumout._frames import Frame, library
from sumout._questions import Questions
from sumout.errors import InvalidInputError
from sumout.expressions import Formula, Term
from sumout.learning import Fit
from sumout.options import Evidence, FilePath, Given, Options, Targets
from sumout.pictures import Kind, Picture
from sumout.variables import variable_at


class Model(Building, Questions, Estimator):
    """An unnormalised density over discrete and real variables: the product of tables and weights, where all
    constraints hold. `Model()` is empty; `load` and `parse` read one.

    Questions do not change it, and threads may ask them at once.
    """

    #: What the last `fit` found: standard errors, the log-likelihood and the guarantee.
    fit_: Fit

    @classmethod
    def _of(cls, native: _native.Model) -> Self:
        model = cls()
        model._native = native
        return model

    @property
    def variables(self) -> list[str]:
        """Their names, in declared order."""
        return [self._native.name(position) for position in range(self._native.counts()[0])]

    @property
    def parameters(self) -> dict[str, float]:
        """A copy of the values of the learnable constants. `set_parameters` and `fit` change them."""
        return dict(self._native.parameters())

    def set_parameters(self, values: Mapping[str, SupportsFloat]) -> None:
        """Gives new values to some parameters."""
        changed = self._native.copy()
        for name, value in values.items():
            changed.set_parameter(str(name), value, False)
        self._native = changed

    def fit(
        self,
        data: object,
        y: None = None,
        *,
        held_out: object = None,
        ignore: str | Iterable[str] = (),
        l1: float = 0,
        l2: float = 0,
        dirichlet: float = 0,
        pseudo_likelihood: bool = False,
        undirected: bool = False,
        std_errors: bool = True,
        max_passes: int | None = None,
        **options: Unpack[Options],
    ) -> Self:
        """Learns the parameters by maximum likelihood, or else the tables, and returns the model.

        It starts from the present values. Missing cells, and variables with no column, are summed out. The
        keywords are those of `sumout learn`. `held_out` is a table that is only scored.
        """
        refuse_labels(y)
        table = Frame.of(data).observations(self._native, ignore)
        other = None if held_out is None else Frame.of(held_out).observations(self._native, ignore)
        training = l1, l2, dirichlet, pseudo_likelihood, undirected, std_errors, max_passes

        def present(report: _native.Printed, fitted: _native.Model) -> Fit:
            return Fit(report, Model._of(fitted))

        fit = _native.fit(self._native, table, other, training, (None, [], options), present)
        self._native.adopt(fit.model._native)
        self.fit_ = fit
        return self

    # With these, scikit-learn's `cross_val_score` and `clone` take a model.
    def __sklearn_clone__(self) -> Self:
        return self.copy()

    def __sklearn_tags__(self) -> Any:
        utils = library("sklearn.utils")
        return utils.Tags("density_estimator", utils.TargetTags(required=False), requires_fit=False)

    def __getitem__(self, name: str | int) -> Any:
        """The variable, the parameter or the definition of this name, for use in formulas."""
        if named := self._native.named(str(name)):
            return (Formula if named[1] else Term)(self, named[0], str(name))
        return variable_at(self, _native.variable_ids(self._native, str(name))[0])

    def __contains__(self, name: object) -> bool:
        return self._native.has_name(str(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.variables)

    def __repr__(self) -> str:
        kinds = ["variable", "table", "constraint", "weight", "ground rule"]
        counts = zip(self._native.counts(), kinds, strict=True)
        parts = [f"{count} {kind}{'s' * (count > 1)}" for count, kind in counts if count]
        return f"<sumout.Model: {', '.join(parts) or 'empty'}>"

    def to_text(
        self,
        format: str = "wmi",
        evidence: Evidence | None = None,
        *,
        given: Given | None = None,
        **options: Unpack[Options],
    ) -> str:
        """The model in the format of an extension: wmi, smt2, json, bif, xmlbif, uai or LG.

        lp and mps give the integer program of `map`, and only they take evidence.
        """
        return _native.to_text(self._native, format, self._context(evidence, given, options))

    def save(
        self,
        path: FilePath,
        evidence: Evidence | None = None,
        *,
        given: Given | None = None,
        **options: Unpack[Options],
    ) -> None:
        """Replaces a file with `to_text`, in one step. Its extensions name the format and any compression."""
        _native.save(self._native, path, self._context(evidence, given, options))

    def plot(
        self,
        variables: Targets | None = None,
        evidence: Evidence | None = None,
        *,
        kind: Kind | None = None,
        data: object = None,
        title: str | None = None,
        given: Given | None = None,
        **options: Unpack[Options],
    ) -> Picture:
        """Draws the posterior of some variables, or of all. The kind is by default the one that suits them.

        The columns of `data`, a table, are drawn under the densities. The name of a predicate stands for its
        atoms.
        """
        listed: Any = () if variables is None else [variables] if is_single(variables) else variables
        names = [name for own in listed for name in getattr(own, "_variable_names", [str(own)])]
        table = None if data is None else Frame.of(data).observations(self._native, ())
        context = self._context(evidence, given, options)
        return Picture(*_native.plot(self._native, names, kind, table, title, context))

    def copy(self) -> Self:
        """A model that changes by itself. It has variables of its own, which `copy[name]` gives."""
        return self._of(self._native.copy())

    __copy__ = copy

    # Pickles name this class by its module, and hold a snapshot under this key. Neither may change.
    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_native": self._native.snapshot()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _native=_native.Model.restore(state["_native"]))


def load(path: FilePath, **options: Unpack[Options]) -> Model:
    """Reads any file that the command takes. Its extensions tell its format and its compression.

    A PSL config gives the ground model of its inference split, within the limits of the options.
    """
    try:
        return Model._of(_native.Model.load(path, options))
    except InvalidInputError as error:
        fault = error
    os.stat(path)  # noqa: PTH116 - raises FileNotFoundError if that is the cause
    raise fault


def parse(text: str, format: str = "wmi") -> Model:
    """Reads a model from text: in the model language, or in the format of an extension such as bif or uai."""
    return Model._of(_native.Model.parse(text, format))
