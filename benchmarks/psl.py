"""Whole runs of PSL projects: CPU time and peak memory of `sumout psl` against PSL 2.4's own runtime.

Both sides read the same config, ground, learn if it has a `learn` split, infer, evaluate, and print every
target as JSON. The exit status is 1 if a run fails, or if sumout's answer is unproven or worse than PSL's.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from benchmarks.__main__ import install
from benchmarks.arguments import add_run_options, parse
from benchmarks.measure import NoAnswerError, Run, Stopwatch
from benchmarks.report import row
from benchmarks.task import Answer, Peer

PEER = Peer("PSL", "", ("pslpython>=2.4,<2.5",), (".json", ".yaml"))

FIND_JAR = "import importlib.util as u; print(u.find_spec('pslpython').submodule_search_locations[0])"

# How PSL's log names the main figure of each evaluator.
MAIN_FIGURES = {
    "ContinuousEvaluator": "MSE",
    "DiscreteEvaluator": "F1",
    "CategoricalEvaluator": "Categorical Accuracy",
    "AUCEvaluator": "AUROC",
}

TOLERANCE = 1e-3  # PSL lets a hard rule be off by 0.005, so its energy can lie below the least

COSTS = ["sumout s", "PSL s", "time", "sumout MB", "PSL MB", "memory"]


@dataclass(frozen=True)
class Case:
    name: str
    config: Path
    ours: Run
    theirs: Run

    @property
    def speedup(self) -> float:
        return self.theirs.cpu_seconds / self.ours.cpu_seconds

    @property
    def memory_ratio(self) -> float:
        return self.theirs.peak_bytes / self.ours.peak_bytes

    def costs(self) -> list[str]:
        times = [f"{run.cpu_seconds:.3f}" for run in (self.ours, self.theirs)]
        peaks = [f"{run.peak_bytes / 1e6:.0f}" for run in (self.ours, self.theirs)]
        return [*times, f"{self.speedup:.1f}x", *peaks, f"{self.memory_ratio:.1f}x"]

    def scores(self) -> list[str]:
        """The main figure of the first evaluation, on both sides."""
        if not self.ours.answer["evaluations"]:
            return ["-", "-"]
        first = self.ours.answer["evaluations"][0]
        start = f"{first['evaluator']}, Predicate: {first['predicate']},"
        found = re.search(
            rf"{start}.*?{MAIN_FIGURES[first['evaluator']]}: ([\d.]+)", self.theirs.answer["log"]
        )
        return [main_figure(self.ours.answer, "map"), f"{float(found[1]):.4f}" if found else "-"]


def main_figure(answer: Answer, of: str) -> str:
    figures = (each[each["main"]] for each in answer["evaluations"] if each["of"] == of)
    return "-" if (figure := next(figures, None)) is None else f"{figure:.4f}"


def read_log(output: bytes) -> Answer:
    """PSL's log, without its targets, and the objective of its last inference."""
    log = "\n".join(line for line in output.decode().splitlines() if "org.linqs.psl" in line)
    objectives = re.findall(r"Final Objective: ([\d.E-]+)", log)
    if not objectives:
        raise NoAnswerError("PSL logged no objective")
    return {"log": log, "objective": float(objectives[-1])}


class Bench:
    def __init__(self, stopwatch: Stopwatch, options: argparse.Namespace) -> None:
        self.stopwatch, self.options = stopwatch, options
        python = options.python or install(PEER)
        package = subprocess.run([python, "-c", FIND_JAR], capture_output=True, text=True, check=True).stdout
        jar = Path(package.strip()) / "psl-runtime.jar"
        processors = f"-XX:ActiveProcessorCount={options.threads}"
        self.java = ["java", processors, "-cp", str(jar), "org.linqs.psl.runtime.Runtime"]

    def sumout(self, *arguments: str | Path) -> Run:
        settings = ["--json", "--threads", str(self.options.threads), "--time-limit", "inf"]
        return self.stopwatch.best([self.options.sumout.resolve(), *arguments, *settings])

    def case(self, name: str, config: Path) -> Case:
        ours = self.sumout("psl", config)
        return Case(name, config, ours, self.stopwatch.once([*self.java, config], False, 0, read_log))

    def report_map(self, cases: list[Case]) -> bool:
        """Returns whether every answer is proven, and as good as PSL's."""
        print("\n" + row("MAP", [*COSTS, "energy", "PSL's", "score", "PSL's"]))
        all_agree = True
        for case in cases:
            answer = case.ours.answer
            # PSL divides the weights by the largest.
            theirs = case.theirs.answer["objective"] * max(rule["weight"] or 0 for rule in answer["rules"])
            agrees = answer["guarantee"] == "exact" and answer["energy"] <= theirs + TOLERANCE * max(
                1, theirs
            )
            cells = [*case.costs(), f"{answer['energy']:.7g}", f"{theirs:.7g}", *case.scores()]
            print(row(case.name, cells) + ("" if agrees else "  DISAGREE"))
            all_agree &= agrees
        time = geometric_mean(case.speedup for case in cases)
        memory = geometric_mean(case.memory_ratio for case in cases)
        print(f"geometric mean over {len(cases)}: CPU time {time:.1f}x, memory {memory:.1f}x", flush=True)
        return all_agree

    def report_marginals(self, cases: list[Case]) -> None:
        print("\n" + row("marginals, to PSL's MAP", [*COSTS, "std error"]))
        for case in cases:
            ours = self.sumout("marginals", case.config)
            costs = Case(case.name, case.config, ours, case.theirs).costs()
            print(row(case.name, [*costs, f"{ours.answer.get('marginal_error', 0):.4f}"]), flush=True)

    def report_learning(self, cases: list[Case]) -> None:
        print("\n" + row("learning", [*COSTS, "MAP score", "PSL's", "of means", "log gain", "its error"]))
        for case in cases:
            answer = self.sumout("psl", case.config, "--marginals", "--likelihood-gain").answer
            gain = [f"{answer['likelihood_gain'][key] or 0:.1f}" for key in ("value", "std_error")]
            print(
                row(case.name, [*case.costs(), *case.scores(), main_figure(answer, "mean"), *gain]),
                flush=True,
            )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m benchmarks.psl", description=__doc__)
    add = parser.add_argument
    add("configs", type=Path, nargs="+", help="runtime configs, in JSON or YAML")
    add("--marginals", metavar="RE", help="also time `marginals` on the configs whose names match")
    add("--python", help="a Python that has pslpython; default: install it in .venv-peers")
    add_run_options(parser, time_limit=600)
    return parse(parser)


def names(configs: list[Path]) -> list[str]:
    """Each config by its project's folder, and by the end of its own name where that tells more."""
    root = os.path.commonpath([config.parent for config in configs])
    paths = [config.relative_to(root).with_suffix("").parts for config in configs]
    words = [[*parts[0].split("-"), *parts[-1].split("-")] for parts in paths]
    return ["-".join(dict.fromkeys(word for word in own if word not in ("infer", "config"))) for own in words]


def main() -> int:
    options, cases, all_well = parse_arguments(), [], True
    configs = [config.resolve() for config in options.configs]
    print(f"sumout psl against PSL, in CPU seconds, threads: {options.threads}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Stopwatch(Path(scratch), options.time_limit, options.repeats, options.threads), options)
        for name, config in zip(names(configs), configs, strict=True):
            try:
                cases.append(bench.case(name or config.stem, config))
            except NoAnswerError as fault:
                print(row(name, []), f"FAILED: {fault}", flush=True)
                all_well = False
        if inferred := [case for case in cases if "learned" not in case.ours.answer]:
            all_well &= bench.report_map(inferred)
        if options.marginals is not None:
            bench.report_marginals([case for case in inferred if re.search(options.marginals, case.name)])
        if learned := [case for case in cases if "learned" in case.ours.answer]:
            bench.report_learning(learned)
    return 0 if all_well else 1


if __name__ == "__main__":
    sys.exit(main())
