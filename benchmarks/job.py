"""One question, as the command takes it and as `peers/sumout_package.py` does."""

import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Job:
    task: str
    model: Path
    scratch: Path
    threads: int
    file: Path | None = None  # the table of `predict` and `learn`, and otherwise evidence
    text: str = ""  # a formula, a term, or the variable to predict or draw
    rows: int = 0  # of `sample`
    precision: float | None = None
    max_passes: int | None = None  # of `learn`

    def command(self, sumout: Path) -> list[str | Path]:
        table = ["-o", str(self.scratch / "output.csv")]
        words = {
            "prob": [self.text],
            "expect": [self.text],
            "sample": [f"-n{self.rows}", *table],
            "predict": [f"--target={self.text}", *table],
            "plot": [self.text, "-o", str(self.scratch / "output.svg")],
            "convert": [str(self.scratch / "output.wmi")],
            "learn": [f"--max-passes={self.max_passes}"] if self.max_passes else [],
        }.get(self.task, [])
        words += [f"--precision={self.precision}"] if self.precision else []
        if self.file:
            words.append(str(self.file) if self.task in ("predict", "learn") else f"--evidence={self.file}")
        return [sumout.resolve(), self.task, self.model, *words, "--json", f"--threads={self.threads}"]

    def python(self) -> list[str | Path]:
        return [
            sys.executable,
            "-m",
            "benchmarks.peers.sumout_package",
            json.dumps(asdict(self), default=str),
        ]
