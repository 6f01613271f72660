"""Networks of pgmpy and pyAgrum, as models. Neither library is imported here."""

from __future__ import annotations

from typing import Any

from sumout.errors import InvalidInputError
from sumout.expressions import _is_truth
from sumout.model import Model


def from_pgmpy(network: Any) -> Model:
    """A discrete Bayesian network, Markov network or factor graph of pgmpy.

    Names become text, and so do states, unless they are Booleans or count from 0.
    """
    import numpy as np

    is_directed = hasattr(network, "get_cpds")
    if not is_directed and not hasattr(network, "get_factors"):
        raise TypeError(f"expected a network of pgmpy, found a {type(network).__name__}")
    factors = network.get_cpds() if is_directed else network.get_factors()
    if not all(hasattr(factor, "cardinality") for factor in factors):
        raise InvalidInputError("only discrete networks convert; build one with reals in a `sumout.Model`")
    try:
        network.check_model()
    except ValueError as error:
        raise InvalidInputError(f"pgmpy finds the network incomplete: {error}") from None

    model = Model()
    states: dict[Any, list[Any]] = {}
    for factor in reversed(factors):
        states |= {name: list(factor.state_names[name]) for name in factor.variables}
    for name in dict.fromkeys([*(own for own in network.nodes() if own in states), *states]):
        if all(map(_is_truth, states[name])):
            states[name].sort()
        model.enum(str(name), states[name])
    for factor in factors:
        names, values = list(map(str, factor.variables)), np.asarray(factor.values)
        # The factors of a Markov network may list one variable's states in different orders.
        for axis, name in enumerate(factor.variables):
            own = list(factor.state_names[name])
            if set(own) != set(states[name]):
                raise InvalidInputError(
                    f"`{name}` has the states {states[name]} in one factor, and {own} in another"
                )
            values = values.take([own.index(state) for state in states[name]], axis)
        if is_directed:
            model.conditional(names[0], names[1:], np.moveaxis(values, 0, -1))
        else:
            model.table(names, values)
    return model


def from_pyagrum(network: Any) -> Model:
    """A `BayesNet` or a `MarkovRandomField` of pyAgrum. States are named by their labels."""
    is_directed = hasattr(network, "cpt")
    if hasattr(network, "utility") or not (is_directed or hasattr(network, "factors")):
        raise TypeError(
            f"expected a BayesNet or a MarkovRandomField of pyAgrum, found a {type(network).__name__}"
        )
    model, nodes = Model(), sorted(network.nodes())
    for variable in map(network.variable, nodes):
        model.enum(variable.name(), variable.labels())
    for tensor in map(network.cpt, nodes) if is_directed else map(network.factor, network.factors()):
        # The axes of the array are in the reverse order of the tensor's variables.
        names = [tensor.variable(at).name() for at in reversed(range(tensor.nbrDim()))]
        if is_directed:
            model.conditional(names[-1], names[:-1], tensor.toarray())
        else:
            model.table(names, tensor.toarray())
    return model
