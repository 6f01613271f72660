"""What a pass of `sumout learn` costs: against one Z, with more rows, and in EM against pyAgrum.

The time of a pass is the difference between two runs that stop after different numbers of passes.
The exit status is 1 if the two programs' EM do not reach the same likelihood.
"""

import argparse
import csv
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.__main__ import install
from benchmarks.arguments import add_run_options, parse
from benchmarks.cases import plain_name, uncompressed
from benchmarks.measure import Stopwatch
from benchmarks.report import row
from benchmarks.tasks.marginals import TASK

FEATURES = 1000
MISSING = 0.2
AGREEMENT = 1e-3  # of the log-likelihood, relative: pyAgrum is stopped long before it converges


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.learning", description=__doc__)
    add = parser.add_argument
    add("networks", type=Path, nargs="*", help="BIF files for EM, compressed or not")
    add("--rows", type=int, default=1_000_000, help="the most complete rows; default: 1000000")
    add("--em-rows", type=int, default=2_000, help="default: 2000")
    add("--python", help="a Python that has pyAgrum; default: install it in .venv-peers")
    add_run_options(parser, time_limit=600)
    return parse(parser)


def hinge_chain(parameters: int, features: int = FEATURES) -> list[str]:
    """Reals on a path, with a slope on each and a linear and a squared hinge on each edge."""
    count = features // 3 + 1
    lines = [f"real x{at} in [0, 1]" for at in range(count)]
    lines += [f"weight exp(-p{3 * at % parameters} * x{at})" for at in range(count)]
    for at in range(count - 1):
        x, y = f"x{at}", f"x{at + 1}"
        lines.append(f"weight exp(-p{(3 * at + 1) % parameters} * ({x} - {y})) when {x} > {y}")
        lines.append(f"weight exp(-p{(3 * at + 2) % parameters} * ({y} - {x})^2) when {y} > {x}")
    return lines


def spin_strip(parameters: int, width: int = 12) -> list[str]:
    """A grid of Booleans, with a field on each and a bond on each edge."""
    count = FEATURES // 2
    conditions = [
        condition
        for at in range(count)
        for condition, exists in [
            (f"s{at}", True),
            (f"s{at} <-> s{at - 1}", at % width > 0),
            (f"s{at} <-> s{at - width}", at >= width),
        ]
        if exists
    ][:FEATURES]
    used = int(conditions[-1].split()[0][1:]) + 1
    weights = [
        f"weight exp(p{at % parameters} - 1) when {condition}" for at, condition in enumerate(conditions)
    ]
    return [f"bool s{at}" for at in range(used)] + weights


class Bench:
    def __init__(self, stopwatch: Stopwatch, options: argparse.Namespace) -> None:
        self.stopwatch, self.options, self.scratch = stopwatch, options, stopwatch.scratch
        self.sumout: Path = options.sumout.resolve()
        self.settings = ["--json", "--threads", str(options.threads), "--time-limit", "inf"]

    def write_model(self, file: str, parameters: int, body: list[str], seed: int) -> Path:
        uniform, path = random.Random(seed).uniform, self.scratch / file
        declarations = [f"param p{at} = {uniform(0.5, 1.5):.3f}" for at in range(parameters)]
        path.write_text("\n".join(declarations + body) + "\n")
        return path

    def draw(self, model: Path, rows: int) -> Path:
        table = self.scratch / "rows.csv"
        subprocess.run(
            [self.sumout, "sample", model, "-n", str(rows), "-o", table], check=True, capture_output=True
        )
        return table

    def one_pass(self, model: Path, table: Path, passes: tuple[int, int], *flags: str) -> tuple[float, float]:
        """The seconds of a pass, and those of reading."""
        command: list[str | Path] = [
            self.sumout,
            "learn",
            model,
            table,
            "--no-std-errors",
            *flags,
            *self.settings,
        ]
        few, many = (
            self.stopwatch.best([*command, f"--max-passes={limit}"], self_timed=True) for limit in passes
        )
        seconds = (many.seconds - few.seconds) / (many.answer["passes"] - few.answer["passes"])
        return seconds, many.answer["seconds"]["read"]

    def against_z(self) -> None:
        print(row("gradient", ["parameters", "Z ms", "pass ms", "ratio"]))
        for family in (hinge_chain, spin_strip):
            for parameters in (10, FEATURES):
                body = family(parameters)
                table = self.draw(self.write_model("truth.wmi", parameters, body, 0), 2_000)
                model = self.write_model("start.wmi", parameters, body, 1)
                phases = self.stopwatch.best([self.sumout, "partition", model, *self.settings]).answer[
                    "seconds"
                ]
                z, (gradient, _) = phases["plan"] + phases["solve"], self.one_pass(model, table, (2, 22))
                cells = [str(parameters), f"{1e3 * z:.1f}", f"{1e3 * gradient:.1f}", f"{gradient / z:.1f}x"]
                print(row(family.__name__, cells), flush=True)

    def with_rows(self) -> None:
        print(row("\ncomplete rows", ["rows", "read s", "pass ms"]))
        body = hinge_chain(3, 28)
        truth, start = (self.write_model(file, 3, body, seed) for seed, file in enumerate(["a.wmi", "b.wmi"]))
        for rows in (1_000, self.options.rows):
            seconds, reading = self.one_pass(start, self.draw(truth, rows), (1, 5))
            print(row("hinge_chain of 10", [str(rows), f"{reading:.3f}", f"{1e3 * seconds:.2f}"]), flush=True)

    def log_likelihood(self, model: Path, table: Path) -> float:
        rows = self.stopwatch.once([self.sumout, "predict", model, table, *self.settings], False, 0).answer[
            "rows"
        ]
        return float(sum(own["log_z"] for own in rows))

    def em(self, packed: Path) -> bool:
        model, uniform = uncompressed(packed, self.scratch), random.Random(0).random
        table = self.draw(model, self.options.em_rows)
        header, *rows = csv.reader(table.read_text().splitlines())
        blanked = [["?" if uniform() < MISSING else cell for cell in cells] for cells in rows]
        with table.open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([header, *blanked])

        ours, _ = self.one_pass(model, table, (2, 22), "--dirichlet=1")
        fitted = [self.scratch / file for file in ("ours.bif", "theirs.bif")]
        self.stopwatch.once(
            [self.sumout, "learn", model, table, "--dirichlet=1", "-o", fitted[0], *self.settings], False, 0
        )
        peer = [self.options.python or install(TASK.peers[0]), "-m", "benchmarks.peers.pyagrum_em"]
        command = [*peer, str(self.options.threads), model, table]
        few, many = (self.stopwatch.once([*command, str(limit), fitted[1]], True, 0) for limit in (2, 4))
        theirs = (many.seconds - few.seconds) / (many.answer["passes"] - few.answer["passes"])

        logs = [self.log_likelihood(own, table) for own in fitted]
        agrees = abs(logs[0] / logs[1] - 1) <= AGREEMENT
        cells = [
            f"{1e3 * ours:.1f}",
            f"{1e3 * theirs:.0f}",
            f"{theirs / ours:.0f}x",
            *(f"{log:.1f}" for log in logs),
        ]
        print(row(plain_name(packed).stem, cells) + ("" if agrees else "  DISAGREE"), flush=True)
        return agrees


def main() -> int:
    options = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Stopwatch(Path(scratch), options.time_limit, options.repeats, options.threads), options)
        print(f"sumout learn, threads: {options.threads}")
        bench.against_z()
        bench.with_rows()
        print(row("\nEM", ["pass ms", "peer ms", "ratio", "log-lik.", "peer's"]))
        verdicts = [bench.em(network) for network in options.networks]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
