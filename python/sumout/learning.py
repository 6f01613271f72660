"""What `Model.fit` found."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from sumout import _native
from sumout.answers import Answer, Field

if TYPE_CHECKING:
    from sumout.model import Model


class Parameter(NamedTuple):
    """A learned value, with its standard error from the inverse information, where that is known."""

    value: float
    std_error: float | None


class Fit(Answer):
    """A maximum of the likelihood. It is `exact` if inference was, and the parameters have converged."""

    log_likelihood = Field[float | None]("Summed over the rows. It is None if Z is out of reach.")
    log_likelihood_std_error = Field[float | None]("If that is an estimate.")
    rows = Field[int]("Those that were fitted.")
    held_out_log_likelihood = Field[float | None]("Summed over the rows that were held out.")
    log_pseudo_likelihood = Field[float | None]("What was maximised, if that was the pseudo-likelihood.")
    passes = Field[int]("The gradients, or the steps of EM, that were computed.")
    converged = Field[bool]("Whether it ended at a maximum, rather than at a limit.")
    concave = Field[bool]("Whether there is no other maximum to find.")

    def __init__(self, report: _native.Printed, model: Model) -> None:
        super().__init__(report)
        #: A copy of the model, with the learned values.
        self.model = model

    @property
    def parameters(self) -> dict[str, Parameter]:
        """By name, in the model's order."""
        return {name: Parameter(**own) for name, own in self._fields["parameters"].items()}
