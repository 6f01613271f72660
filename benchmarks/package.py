"""The Python package against the command, on the same jobs. Run it with a Python that has the package.

A job is COMMAND:MODEL, or COMMAND:MODEL:FILE with evidence, or with the data of `learn`. The command's time
is that of its whole process. Python's is that of loading, asking and reading every value of the answer, in a
new process that has done its imports and read any table. The exit status is 1 if the answers differ.
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from benchmarks.arguments import add_run_options, parse
from benchmarks.cases import plain_name, uncompressed
from benchmarks.job import Job
from benchmarks.measure import Run, Stopwatch
from benchmarks.predict import write_table
from benchmarks.report import row

COLUMNS = ["command ms", "Python ms", "ratio", "with start"]
SLOW_ENOUGH_S = 0.1

# A field of each command's JSON that both sides must agree on.
FIELDS = {
    "partition": "log_z",
    "marginals": "log_z",
    "map": "log_score",
    "sample": "samples",
    "predict": "row_count",
    "learn": "log_likelihood",
    "psl": "energy",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.package", description=__doc__)
    add = parser.add_argument
    add("jobs", nargs="+", help=f"each starts with one of {', '.join(FIELDS)}")
    add("--rows", type=int, default=100_000, help="of `predict` and `sample`; default: 100000")
    add("--missing", type=float, default=0.3, help="the share of cells in `predict`; default: 0.3")
    add_run_options(parser, time_limit=120)
    options = parse(parser)
    if unknown := [job for job in options.jobs if job.split(":")[0] not in FIELDS or ":" not in job]:
        parser.error(f"expected COMMAND:MODEL, found {unknown[0]}")
    return options


def measure(job: str, stopwatch: Stopwatch, options: argparse.Namespace) -> tuple[Run, Run]:
    """The command's run, and Python's."""
    task, packed, *files = job.split(":")
    model, file, target = uncompressed(Path(packed), stopwatch.scratch), next(map(Path, files), None), ""
    if task == "predict":
        file = stopwatch.scratch / "rows.csv"
        target = write_table(model, file, options)[0]
    asked = Job(task, model, stopwatch.scratch, options.threads, file, target, options.rows)
    return stopwatch.best(asked.command(options.sumout)), stopwatch.best(asked.python())


def main() -> int:
    options, ratios, all_agree = parse_arguments(), [], True
    print(f"Python against the command, threads: {options.threads}\n{'':10}{row('job', COLUMNS)}")
    with tempfile.TemporaryDirectory() as scratch:
        stopwatch = Stopwatch(Path(scratch), options.time_limit, options.repeats, options.threads)
        for job in options.jobs:
            (task, model, *_), (command, python) = job.split(":"), measure(job, stopwatch, options)
            ours, theirs = python.answer["value"], command.answer[FIELDS[task]]
            agree = (
                math.isnan(ours)
                if theirs is None
                else math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-12)
            )
            seconds = python.answer["seconds"]
            cells = [f"{own * 1e3:.0f}" for own in (command.seconds, seconds)]
            cells += [f"{own / command.seconds:.2f}" for own in (seconds, python.seconds)]
            print(
                f"{task:10}{row(plain_name(Path(model)).stem, cells)}{'' if agree else '  DISAGREE'}",
                flush=True,
            )
            ratios += [seconds / command.seconds] * (command.seconds >= SLOW_ENOUGH_S)
            all_agree &= agree
    if ratios:
        print(
            f"over the {len(ratios)} jobs of {SLOW_ENOUGH_S} s or more, Python takes "
            f"{geometric_mean(ratios):.2f} times as long in geometric mean, and at most {max(ratios):.2f}"
        )
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
