"""Two Dask workers against one, each a process of one thread on loopback.

The time is that of the whole call, with planning, sending and gathering, on a cluster that is already
running. The exit status is 1 if an answer differs from the local one in any bit.
"""

import argparse
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from distributed import Client, LocalCluster

import sumout
from benchmarks.report import row

COLUMNS = ["local s", "1 worker", "2 workers", "ratio"]

#: Takes a client, or None.
Job = Callable[[Any], object]


def slices(side: int) -> Job:
    """Z of a spin glass on a square grid, in too little memory."""
    model, random = sumout.Model(), np.random.default_rng(0)
    shapes = (side, side, 2), (side, side - 1, 2, 2), (side - 1, side, 2, 2)
    model.grid("spin", *(random.normal(size=shape) for shape in shapes), log=True)
    limit = 2 ** (side + 1)
    return lambda client: model.partition(client=client, memory_limit=limit, threads=1, exact=True).log_z


def rows(count: int) -> Job:
    """A fault in a Gaussian walk, given readings of which a third are missing."""
    model, random = sumout.Model(), np.random.default_rng(0)
    fault, levels = model.bool("fault"), model.reals("level", 6)
    model.weight(sumout.normal(levels[0], 0, 1))
    for at in range(1, 6):
        model.weight(sumout.normal(levels[at], levels[at - 1], sumout.where(fault, 1, 0.3)))
    table = {
        level.name: np.where(random.random(count) < 1 / 3, np.nan, random.normal(0, 0.3, count))
        for level in levels
    }
    return lambda client: model.predict_proba(table, fault, client=client, threads=1)[
        "P(fault=true)"
    ].tolist()


def best(job: Job, client: Any, repeats: int) -> tuple[float, object]:
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        answer = job(client)
        seconds.append(time.perf_counter() - started)
    return min(seconds), answer


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--side", type=int, default=22, help="of the grid; default: 22")
    parser.add_argument("--rows", type=int, default=500, help="default: 500")
    parser.add_argument("--repeats", type=int, default=2, help="runs, of which the best counts; default: 2")
    options = parser.parse_args()
    jobs = {"slices": slices(options.side), "rows": rows(options.rows)}
    runs = {name: [best(job, None, 1)] for name, job in jobs.items()}
    for workers in (1, 2):
        settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
        with LocalCluster(n_workers=workers, **settings) as cluster, Client(cluster) as client:
            for name, job in jobs.items():
                runs[name].append(best(job, client, options.repeats))
    print(row("job", COLUMNS))
    verdicts = []
    for name, (local, one, two) in runs.items():
        verdicts.append(local[1] == one[1] == two[1])
        cells = [*(f"{run[0]:.2f}" for run in (local, one, two)), f"{one[0] / two[0]:.2f}x"]
        print(row(name, cells) + ("" if verdicts[-1] else "  DISAGREE"))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
