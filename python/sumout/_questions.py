"""The methods of `Model` that ask it something.

Each takes `evidence`, formulas that are `given`, and the keywords of `Options`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Unpack, overload

from sumout import _native
from sumout._core import Context, Core, is_single
from sumout.answers import Assignment, Explanation, Partition, Ranking, Value, Values
from sumout.expressions import Formula, Term
from sumout.marginals import Joint, Marginals, MaxMarginals
from sumout.options import Evidence, Given, Options, Targets


class Questions(Core):
    def partition(
        self, evidence: Evidence | None = None, *, given: Given | None = None, **options: Unpack[Options]
    ) -> Partition:
        """The total weight that agrees with the evidence: Z, the weighted model integral, or P(evidence)."""
        return _native.ask(
            self._native, "partition", None, self._context(evidence, given, options), Partition
        )

    def marginals(
        self,
        targets: Targets | None = None,
        evidence: Evidence | None = None,
        *,
        given: Given | None = None,
        **options: Unpack[Options],
    ) -> Marginals:
        """The posterior of each target, or of every variable."""
        return _native.ask(
            self._native, "marginals", targets, self._context(evidence, given, options), Marginals
        )

    def max_marginals(
        self,
        targets: Targets | None = None,
        evidence: Evidence | None = None,
        *,
        given: Given | None = None,
        **options: Unpack[Options],
    ) -> MaxMarginals:
        """For each state of each target, the best assignment that has it, relative to the best of all."""
        return _native.ask(
            self._native, "max_marginals", targets, self._context(evidence, given, options), MaxMarginals
        )

    def joint(
        self,
        targets: Targets,
        evidence: Evidence | None = None,
        *,
        given: Given | None = None,
        **options: Unpack[Options],
    ) -> Joint:
        """The joint posterior of some discrete variables."""
        return _native.ask(self._native, "joint", targets, self._context(evidence, given, options), Joint)

    def map(
        self,
        evidence: Evidence | None = None,
        *,
        over: Targets | None = None,
        given: Given | None = None,
        **options: Unpack[Options],
    ) -> Assignment:
        """The best assignment: of all variables, or `over` some with the rest summed or integrated out.

        If the time runs out, it is the best so far, and `bounded`.
        """
        return _native.ask(self._native, "map", over, self._context(evidence, given, options), Assignment)

    def top(
        self,
        count: int,
        evidence: Evidence | None = None,
        *,
        over: Targets | None = None,
        given: Given | None = None,
        **options: Unpack[Options],
    ) -> Ranking:
        """The `count` best assignments, as `map` finds one. There are fewer if no more are feasible."""
        return _native.ask(
            self._native, "top", (count, over), self._context(evidence, given, options), Ranking
        )

    @overload
    def prob(  # type: ignore[overload-overlap]
        self,
        formulas: Formula | str,
        evidence: Evidence | None = None,
        *,
        given: Given | None = None,
        **options: Unpack[Options],
    ) -> Value: ...
    @overload
    def prob(
        self,
        formulas: Iterable[Formula | str] | None = None,
        evidence: Evidence | None = None,
        *,
        given: Given | None = None,
        **options: Unpack[Options],
    ) -> Values: ...
    def prob(
        self,
        formulas: Any = None,
        evidence: Evidence | None = None,
        *,
        given: Given | None = None,
        **options: Unpack[Options],
    ) -> Value | Values:
        """The probability of a formula, of each of a list, or of the model's own queries."""
        return self._values("prob", formulas, self._context(evidence, given, options))

    @overload
    def expect(  # type: ignore[overload-overlap]
        self,
        terms: Term | Formula | str,
        evidence: Evidence | None = None,
        *,
        given: Given | None = None,
        **options: Unpack[Options],
    ) -> Value: ...
    @overload
    def expect(
        self,
        terms: Iterable[Term | Formula | str],
        evidence: Evidence | None = None,
        *,
        given: Given | None = None,
        **options: Unpack[Options],
    ) -> Values: ...
    def expect(
        self,
        terms: Any,
        evidence: Evidence | None = None,
        *,
        given: Given | None = None,
        **options: Unpack[Options],
    ) -> Value | Values:
        """The expectation of a term, or of each of a list."""
        return self._values("expect", terms, self._context(evidence, given, options))

    def _values(self, kind: str, asked: Any, context: Context) -> Value | Values:
        if asked is None and kind == "prob":
            return _native.ask(self._native, kind, None, context, Values)
        single = is_single(asked)
        queries = [self._query(own, formulas_only=kind == "prob") for own in ([asked] if single else asked)]
        if single:
            return _native.ask(self._native, kind, queries, context, Value)
        return _native.ask(self._native, kind, queries, context, Values)

    def explain(
        self, evidence: Evidence | None = None, *, given: Given | None = None, **options: Unpack[Options]
    ) -> Explanation:
        """The model's structure, and the method and predicted cost of answering, without solving."""
        return _native.ask(
            self._native, "explain", None, self._context(evidence, given, options), Explanation
        )
