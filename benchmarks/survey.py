"""Every command on every kind of model: small, large, and ten times as large. There is no peer.

Times are those of the whole process. With --python, run it with a Python that has the package and pandas: it
also times loading and asking there. The exit status is 1 if an answer is missing.
"""

import argparse
import csv
import re
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

from benchmarks.arguments import add_run_options, parse
from benchmarks.generated import KINDS
from benchmarks.job import Job
from benchmarks.measure import NoAnswerError, Stopwatch
from benchmarks.report import row

TASKS = [
    "partition",
    "marginals",
    "map",
    "prob",
    "expect",
    "sample",
    "predict",
    "learn",
    "explain",
    "convert",
    "plot",
    "psl",
]
COLUMNS = ["small ms", "large ms", "10x ms", "growth", "10x MB", "guarantee"]
PYTHON_COLUMNS = ["Python", "large", "10x"]
ROWS = 50
PREDICTED_ROWS = 3
PRECISION = 0.02
PASSES = 3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.survey", description=__doc__)
    add = parser.add_argument
    add("--only", default="", metavar="REGEX", help="on the names of cases, such as `strip map`")
    add("--python", action="store_true", help="also time the package")
    add("--seed", type=int, default=0, help="of the models; default: 0")
    add_run_options(parser, time_limit=60)
    return parse(parser)


def data(model: Path, task: str, options: argparse.Namespace) -> Path:
    """Draws from the model. For `predict` there are only a few, of the first three variables."""
    whole, part = model.with_suffix(".csv"), model.with_suffix(".part.csv")
    if not whole.exists():
        draw = [options.sumout, "sample", model, f"-n{ROWS}", "-o", whole]
        subprocess.run(draw, check=True, capture_output=True)
        with whole.open(newline="") as source, part.open("w", newline="") as sink:
            csv.writer(sink).writerows(cells[:3] for cells in islice(csv.reader(source), 1 + PREDICTED_ROWS))
    return whole if task == "learn" else part


def measure(name: str, task: str, stopwatch: Stopwatch, options: argparse.Namespace) -> list[str]:
    kind, runs, in_python = KINDS[name], [], []
    for size in (*kind.sizes, 10 * kind.sizes[1]):
        model = stopwatch.scratch / f"{name}-{size}.{kind.extension}"
        if not model.exists():
            model.write_text("\n".join(kind.lines(size, options.seed)) + "\n")
        file = data(model, task, options) if task in ("predict", "learn") else None
        text = {"prob": kind.formula, "expect": kind.term}.get(task, kind.variable)
        job = Job(task, model, stopwatch.scratch, options.threads, file, text, ROWS, PRECISION, PASSES)
        runs.append(stopwatch.best(job.command(options.sumout)))
        if options.python:
            in_python.append(stopwatch.once(job.python(), self_timed=True, memory_limit=0))
    cells = [f"{run.seconds * 1e3:.1f}" for run in runs]
    cells += [f"{runs[2].seconds / runs[1].seconds:.1f}x", f"{runs[2].peak_bytes / 1e6:.0f}"]
    return [*cells, runs[2].answer.get("guarantee", ""), *(f"{run.seconds * 1e3:.1f}" for run in in_python)]


def main() -> int:
    options, is_whole = parse_arguments(), True
    print(f"threads: {options.threads}\n{row('case', COLUMNS + PYTHON_COLUMNS * options.python)}")
    with tempfile.TemporaryDirectory() as scratch:
        stopwatch = Stopwatch(Path(scratch), options.time_limit, options.repeats, options.threads)
        for name, task in ((name, task) for name in KINDS for task in TASKS):
            if task not in KINDS[name].without and re.search(options.only, case := f"{name} {task}"):
                try:
                    print(row(case, measure(name, task, stopwatch, options)), flush=True)
                except NoAnswerError as fault:
                    print(row(case, []), f"sumout FAILED: {fault}", flush=True)
                    is_whole = False
    return 0 if is_whole else 1


if __name__ == "__main__":
    sys.exit(main())
