"""One small query on a loaded network, by the Python package and by pyAgrum.

A query is the posterior of one variable given a few others, all chosen at random. Each is asked once, and
ends with the probabilities as Python floats. pyAgrum's time is that of the fastest of four ways to ask it.
The exit status is 1 if the answers differ.
"""

import argparse
import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import pyagrum

import sumout
from benchmarks.cases import uncompressed
from benchmarks.report import row

COLUMNS = ["sumout us", "pyAgrum us", "median", "total", "difference"]
TOLERANCE = 1e-4  # pyAgrum reads BIF in single precision, and does not rescale rows

Query = tuple[str, dict[str, str]]
Ask = Callable[[str, dict[str, str]], list[float]]


def random_queries(model: sumout.Model, count: int, observed: int) -> list[Query]:
    """The evidence is part of a draw, so it is possible."""
    drawn, chooser, queries = model.sample(count, frame="dict"), random.Random(0), []
    for at in range(count):
        target, *seen = chooser.sample(model.variables, 1 + observed)
        queries.append((target, {name: str(drawn[name][at]) for name in seen}))
    return queries


def ways_of_pyagrum(network: Any) -> dict[str, Ask]:
    def way(engine: Any, is_kept: bool) -> Ask:
        kept = engine(network)

        def ask(target: str, evidence: dict[str, str]) -> list[float]:
            inference = kept if is_kept else engine(network)
            inference.setTargets({target})
            inference.setEvidence(evidence)
            return list(inference.posterior(target).tolist())

        return ask

    engines = [pyagrum.LazyPropagation, pyagrum.VariableElimination]
    return {
        f"{'one' if kept else 'a new'} {own.__name__}": way(own, kept)
        for own in engines
        for kept in (True, False)
    }


def timed(ask: Ask, queries: list[Query]) -> tuple[list[float], list[list[float]]]:
    """The seconds and the answer of each query."""
    seconds, answers = [], []
    for target, evidence in queries:
        started = time.perf_counter()
        answer = ask(target, evidence)
        seconds.append(time.perf_counter() - started)
        answers.append(answer)
    return seconds, answers


def measure(file: Path, options: argparse.Namespace) -> tuple[float, bool]:
    """Prints the row of one network. Returns the ratio of the medians, and whether the answers agree."""
    model, network = sumout.load(file), pyagrum.loadBN(str(file))
    queries = random_queries(model, options.queries, options.observed)
    ours, mine = timed(
        lambda target, seen: list(model.marginals(target, seen, threads=1)[target].values()), queries
    )
    runs = {name: timed(ask, queries) for name, ask in ways_of_pyagrum(network).items()}
    way = min(runs, key=lambda name: median(runs[name][0]))
    (theirs, other), least_total = runs[way], min(sum(seconds) for seconds, _ in runs.values())
    gaps = [abs(p - q) for pair in zip(mine, other, strict=True) for p, q in zip(*pair, strict=True)]
    ratio, agree = median(theirs) / median(ours), all(gap <= TOLERANCE for gap in gaps)
    cells = [f"{median(own) * 1e6:.1f}" for own in (ours, theirs)]
    cells += [f"{ratio:.1f}x", f"{least_total / sum(ours):.1f}x", f"{max(gaps):.0e}"]
    print(f"{row(file.stem, cells)}  {way}{'' if agree else '  DISAGREE'}", flush=True)
    return ratio, agree


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.small_queries", description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="BIF files, compressed or not")
    parser.add_argument("--queries", type=int, default=300, help="default: 300")
    parser.add_argument("--observed", type=int, default=2, help="variables in each query; default: 2")
    options = parser.parse_args()
    pyagrum.setNumberOfThreads(1)
    print(f"small queries against pyAgrum, threads: 1\n{row('model', COLUMNS)}")
    with tempfile.TemporaryDirectory() as scratch:
        results = [measure(uncompressed(model, Path(scratch)), options) for model in options.models]
    ratios = [ratio for ratio, _ in results]
    print(
        f"ratio of medians: {geometric_mean(ratios):.1f}x in geometric mean, and at least {min(ratios):.1f}x"
    )
    return 0 if all(agree for _, agree in results) else 1


if __name__ == "__main__":
    sys.exit(main())
