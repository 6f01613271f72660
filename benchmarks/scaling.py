"""How time and memory grow with the size of chains and stars of reals. There is no peer.

Each edge has a band of random width, and a hinge; each real has a slope. Times and peak memory are those of
the whole process, reading included. The exit status is 1 if an answer is missing or is not exact.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.arguments import add_run_options, parse
from benchmarks.generated import PARENTS, hinge_tree
from benchmarks.measure import NoAnswerError, Run, Stopwatch
from benchmarks.report import row

COLUMNS = ["Z s", "ratio", "Z MB", "ratio", "marg. s", "over Z"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.scaling", description=__doc__)
    add = parser.add_argument
    add("--shapes", nargs="+", choices=PARENTS, default=list(PARENTS), help="default: both")
    add("--sizes", nargs="+", type=int, default=[1_000, 10_000, 100_000], help="default: 1000 10000 100000")
    add("--marginals-up-to", type=int, default=sys.maxsize, metavar="N", help="skip them on larger models")
    add("--seed", type=int, default=0, help="of the models; default: 0")
    add_run_options(parser, time_limit=1800)
    return parse(parser)


def exact_run(stopwatch: Stopwatch, question: str, model: Path, options: argparse.Namespace) -> Run:
    settings = ["--json", "--exact", "--threads", str(options.threads), "--time-limit", "inf"]
    return stopwatch.best([options.sumout.resolve(), question, model, *settings])


def measure(shape: str, stopwatch: Stopwatch, options: argparse.Namespace) -> bool:
    """Prints a row for each size, and returns whether each had its answers."""
    previous: Run | None = None
    model = stopwatch.scratch / f"{shape}.wmi"
    for size in options.sizes:
        model.write_text("\n".join(hinge_tree(shape, size, options.seed)) + "\n")
        case, cells = f"{shape} {size}", []
        try:
            run = exact_run(stopwatch, "partition", model, options)
            cells += [f"{run.seconds:.3f}", f"{run.seconds / previous.seconds:.1f}x" if previous else ""]
            cells += [
                f"{run.peak_bytes / 1e6:.1f}",
                f"{run.peak_bytes / previous.peak_bytes:.1f}x" if previous else "",
            ]
            if size <= options.marginals_up_to:
                seconds = exact_run(stopwatch, "marginals", model, options).seconds
                cells += [f"{seconds:.3f}", f"{seconds / run.seconds:.1f}x"]
        except NoAnswerError as fault:
            print(row(case, cells), f"sumout FAILED: {fault}", flush=True)
            return False
        print(row(case, cells), flush=True)
        previous = run
    return True


def main() -> int:
    options = parse_arguments()
    print(f"threads: {options.threads}; a ratio is to the size above\n{row('case', COLUMNS)}")
    with tempfile.TemporaryDirectory() as scratch:
        stopwatch = Stopwatch(Path(scratch), options.time_limit, options.repeats, options.threads)
        verdicts = [measure(shape, stopwatch, options) for shape in options.shapes]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
