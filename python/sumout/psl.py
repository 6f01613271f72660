"""Probabilistic Soft Logic from rules and frames. `docs/psl.md` describes the rules and the options."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias, Unpack

from sumout import _native
from sumout._core import Found
from sumout._frames import Frame, Pandas
from sumout.answers import Answer, Field
from sumout.errors import InvalidInputError, UnsupportedError
from sumout.model import Model
from sumout.options import FilePath, Options

#: The split that something is for. None is both.
Phase: TypeAlias = Literal["learn", "infer"]

#: The columns that a run adds to a table of targets.
RESULTS = ("map", "mean", "variance", "lower", "upper", "std_error")


class Program:
    """Weighted rules, with the atoms of their predicates.

    Atoms come in tables: a column for each argument, in order, and perhaps one of values from 0 to 1, which
    is named `value` unless that keyword says otherwise. Without it each atom is worth 1. A predicate is
    declared by its first table.
    """

    def __init__(self, rules: str | Iterable[str] = ()) -> None:
        self._native = _native.Project()
        self._targets: dict[str, list[Frame]] = {}
        # A pickle holds the file that was loaded and the changes since, and makes them again.
        self._path: Path | None = None
        self._changes: list[tuple[str, tuple[object, ...]]] = []
        self.rules(rules)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Reads a runtime config, or the `.psl` file of a pair with a `.data` file."""
        program = cls()
        # The data are read at each run, perhaps from another working directory.
        program._path = Path(path).absolute()
        program._native = _native.Project.load(program._path)
        return program

    def _change(self, method: str, *arguments: object) -> None:
        getattr(self._native, method)(*arguments)
        self._changes.append((method, arguments))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        targets = {name: list(frames) for name, frames in state["_targets"].items()}
        vars(self).update(state, _targets=targets, _changes=[])
        self._native = _native.Project.load(self._path) if self._path else _native.Project()
        for method, arguments in state["_changes"]:
            self._change(method, *arguments)

    def rules(self, rules: str | Iterable[str], *, phase: Phase | None = None) -> None:
        """Adds rules: a text with any number of them, or a list."""
        for text in [rules] if isinstance(rules, str) else rules:
            self._change("add_rules", text, phase)

    def predicate(self, name: str, arguments: int | Iterable[str], *, open: bool = False) -> None:
        """Declares a predicate by its arity, or by PSL's names of its types. Its data, if any, come after.

        One that is `open` does not take its unlisted atoms for 0, even though it has no targets.
        """
        types = [] if isinstance(arguments, int) else list(arguments)
        self._change(
            "add_predicate", name, arguments if isinstance(arguments, int) else len(types), types, open
        )

    def observe(
        self, name: str, data: object, *, value: str | None = None, phase: Phase | None = None
    ) -> None:
        """Adds atoms with fixed values."""
        self._add(name, "observations", data, value, phase)

    def target(
        self, name: str, data: object, *, value: str | None = None, phase: Phase | None = None
    ) -> None:
        """Adds atoms to infer. A column of values is not used."""
        frame = self._add(name, "targets", data, value, phase)
        if phase != "learn":
            self._targets.setdefault(name.upper(), []).append(Frame.of(frame.extended({})))

    def truth(self, name: str, data: object, *, value: str | None = None, phase: Phase | None = None) -> None:
        """Adds the true values of targets, to learn from or to be scored by. A missing one is left out."""
        self._add(name, "truth", data, value, phase)

    def _add(self, name: str, role: str, data: object, value: str | None, phase: Phase | None) -> Frame:
        frame = Frame.of(data)
        names, value = frame.names(), None if value is None else str(value)
        if value is not None and value not in names:
            raise InvalidInputError(f"the table of `{name}` has no column `{value}`")
        is_value = [own == value if value else own.strip().lower() == "value" for own in names]
        arguments = [frame.cells(at) for at, own in enumerate(is_value) if not own]
        values = frame.cells(is_value.index(True)) if any(is_value) and role != "targets" else None
        self._change("add_rows", name, role, phase, arguments, values)
        return frame

    def evaluate(self, name: str, evaluator: str) -> None:
        """Has `run` score a predicate's targets by one of PSL's evaluators, such as `AUCEvaluator`."""
        self._change("add_evaluation", name, evaluator)

    def option(self, name: str, value: str | float) -> None:
        """Sets one of PSL's options."""
        self._change("set_option", name, str(value).lower() if isinstance(value, bool) else str(value))

    def ground(self, phase: Phase = "infer", **options: Unpack[Options]) -> Model:
        """The model of one split, with the weights as written. Its atoms are named like `FRIEND(a,b)`."""
        return Model._of(self._native.ground(phase, options))

    def run(
        self,
        *,
        marginals: bool = False,
        likelihood_gain: bool = False,
        learn: bool | None = None,
        **options: Unpack[Options],
    ) -> Run:
        """Learns the weights, infers the targets and scores them, as `sumout psl` does.

        By default it learns if something is for the phase `learn`. With `marginals`, it finds posteriors too.
        `likelihood_gain` finds how much learning raised the log-likelihood of the inference split's truth.
        """
        added = RESULTS if marginals else RESULTS[:1]
        for name, frames in self._targets.items():
            if taken := [own for frame in frames for own in frame.names() if own in added]:
                raise InvalidInputError(
                    f"the results would replace the column `{taken[0]}` of the targets of `{name}`; rename it"
                )
        project = self._native.copy()
        if learn is not None:
            project.set_option("runtime.learn", str(bool(learn)).lower())
        if marginals or self._targets:
            project.set_option("runtime.inference", "true")
        return Run(*project.run(marginals, likelihood_gain, options), self._targets)


class Run(Answer, Mapping[str, Any]):
    """What a program came to: for each predicate, a table of its targets.

    It is the table that was given, with a column `map`; and after `marginals`, with `mean`, `variance`, the
    95% interval from `lower` to `upper`, and the `std_error` of the mean. Targets from files, or from several
    tables, come as a pandas frame.
    """

    learned = Field[list[dict[str, Any]] | None]("Each rule with its learned `weight` and its `std_error`.")
    evaluations = Field[list[dict[str, Any]] | None](
        "The figures of each evaluator, `of` the map or the mean."
    )
    likelihood_gain = Field[dict[str, Any] | None]("What learning added to the truth's log-likelihood.")
    ground_rules = Field[int | None]("PSL's count of them.")
    energy = Field[float | None]("The least weighted sum of the losses.")
    gap = Field[float | None]("How far that may be from the least.")
    stages = Field[dict[str, dict[str, Any]]]("The method, the guarantee and the seconds of each.")

    def __init__(
        self,
        report: _native.Printed,
        learned_rules: str | None,
        found: Found | None,
        frames: dict[str, list[Frame]],
    ) -> None:
        super().__init__(report)
        #: The rules with their learned weights, as a rule file.
        self.learned_rules = learned_rules
        self._model = Model._of(found[0]) if found else None
        self._targets = (
            {name: (variables, arguments) for name, variables, arguments in found[1]} if found else {}
        )
        self._columns = dict(found[2]) if found else {}
        self._frames = {name: own[0] for name, own in frames.items() if len(own) == 1}

    @property
    def model(self) -> Model:
        """The ground model of the inference split, with the learned weights, for other questions."""
        if self._model is None:
            raise UnsupportedError("this run only learned, so it has no model of the inference split")
        return self._model

    def __getitem__(self, predicate: str) -> Any:
        import numpy as np

        variables, arguments = self._targets[str(predicate).upper()]
        columns = {name: np.frombuffer(values)[variables] for name, values in self._columns.items()}
        frame = self._frames.get(predicate.upper())
        if frame is not None and frame.rows() == len(variables):
            return frame.extended(columns)
        named = {f"argument{at}": np.array(own) for at, own in enumerate(arguments, 1)}
        return (type(frame)() if frame else Pandas()).like(named | columns)

    def __iter__(self) -> Iterator[str]:
        return iter(self._targets)

    def __len__(self) -> int:
        return len(self._targets)
