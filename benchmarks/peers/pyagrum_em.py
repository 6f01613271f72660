"""A few iterations of pyAgrum's EM, from a network's own tables with its default noise.

Arguments: THREADS MODEL DATA ITERATIONS FITTED. Reading is not timed. The fitted network is written as BIF.
"""

import json
import sys
import time

import pyagrum


def main() -> None:
    threads, model, data, iterations, fitted = sys.argv[1:]
    pyagrum.setNumberOfThreads(int(threads))
    network = pyagrum.loadBN(model)
    learner = pyagrum.BNLearner(data, network, ["?"])
    learner.setNumberOfThreads(int(threads))
    learner.useSmoothingPrior(1.0)
    learner.useEMWithRateCriterion(1e-12)
    learner.EMsetMaxIter(int(iterations))

    started = time.perf_counter()
    result = learner.learnParameters(network, False)
    seconds = time.perf_counter() - started

    pyagrum.saveBN(result, fitted)
    json.dump({"seconds": seconds, "passes": learner.EMnbrIterations()}, sys.stdout)


if __name__ == "__main__":
    main()
