"""Exact probabilistic inference on discrete and real variables, under logic and linear constraints.

>>> import sumout
>>> model = sumout.Model()
>>> x, y = model.real("x", 0, 1), model.real("y", 0, 1)
>>> model.prob(x < 0.5, given=x < y).rational
Fraction(3, 4)
"""

from sumout import _native
from sumout.answers import Answer, Assignment, Explanation, Partition, Ranking, Value, Values
from sumout.draws import Draws
from sumout.errors import (
    Error,
    Interrupted,
    InvalidInputError,
    NoAnswerError,
    OutOfBudgetError,
    SumoutWarning,
    TooWideError,
    UnsupportedError,
)
from sumout.expressions import Formula, Term, all_of, any_of, exp, maximum, minimum, normal, where
from sumout.learning import Fit, Parameter
from sumout.marginals import Density, Joint, Marginals, MaxMarginals, Probabilities
from sumout.model import Model, load, parse
from sumout.networks import from_pgmpy, from_pyagrum
from sumout.options import Options
from sumout.pictures import Picture
from sumout.predictions import Predictions
from sumout.psl import Program, Run
from sumout.variables import Array, Bool, Enum, Real, Variable

__version__ = _native.VERSION

__all__ = [
    "Answer",
    "Array",
    "Assignment",
    "Bool",
    "Density",
    "Draws",
    "Enum",
    "Error",
    "Explanation",
    "Fit",
    "Formula",
    "Interrupted",
    "InvalidInputError",
    "Joint",
    "Marginals",
    "MaxMarginals",
    "Model",
    "NoAnswerError",
    "Options",
    "OutOfBudgetError",
    "Parameter",
    "Partition",
    "Picture",
    "Predictions",
    "Probabilities",
    "Program",
    "Ranking",
    "Real",
    "Run",
    "SumoutWarning",
    "Term",
    "TooWideError",
    "UnsupportedError",
    "Value",
    "Values",
    "Variable",
    "all_of",
    "any_of",
    "exp",
    "from_pgmpy",
    "from_pyagrum",
    "load",
    "maximum",
    "minimum",
    "normal",
    "parse",
    "where",
]
