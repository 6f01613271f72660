"""Running a program, and measuring its time and its own peak memory."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.arguments import ROOT
from benchmarks.task import Answer

REPEAT_FOR_S = 3.0  # a case that has taken this long is not run again


@dataclass(frozen=True)
class Run:
    answer: Answer
    seconds: float
    peak_bytes: int
    cpu_seconds: float
    setting: str = ""


@dataclass(frozen=True)
class Ending:
    status: int  # minus the signal, if one ended the program
    stderr: str
    seconds: float
    peak_bytes: int
    cpu_seconds: float


class NoAnswerError(Exception):
    """The program failed, or passed a limit."""


class OutOfTimeError(NoAnswerError):
    """The program was stopped."""


def own_seconds(answer: Answer) -> float:
    """The time that a program reports. sumout's is that of its solve phase."""
    seconds = answer["seconds"]
    return float(seconds["solve"] if isinstance(seconds, dict) else seconds)


def cause(stderr: str) -> str:
    """The first line of a failed program's message, past any Python traceback."""
    lines = (line for line in stderr.splitlines() if line and not line.startswith((" ", "Traceback")))
    return next(lines, "no message")[:120]


class Stopwatch:
    def __init__(self, scratch: Path, time_limit: int, repeats: int, threads: int) -> None:
        self.scratch, self.time_limit, self.repeats = scratch, time_limit, repeats
        self.environment = os.environ | dict.fromkeys(
            ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(threads)
        )
        self.environment["PYTHONPATH"] = str(ROOT)  # for the peers, which are modules of this package
        self.launcher = scratch / "launch"
        source = Path(__file__).with_name("launch.c")
        subprocess.run([os.environ.get("CC", "cc"), "-O2", "-o", self.launcher, source], check=True)

    def best(self, command: Sequence[str | Path], *, self_timed: bool = False, memory_limit: int = 0) -> Run:
        """The fastest of a few runs. A self-timed program's time is the `seconds` that it prints."""
        started = time.monotonic()
        runs = [self.once(command, self_timed, memory_limit)]
        while len(runs) < self.repeats and time.monotonic() - started < REPEAT_FOR_S:
            runs.append(self.once(command, self_timed, memory_limit))
        return min(runs, key=lambda run: run.seconds)

    def once(
        self,
        command: Sequence[str | Path],
        self_timed: bool,
        memory_limit: int,
        read: Callable[[bytes], Answer] = json.loads,
    ) -> Run:
        end = self.launch(command, memory_limit)
        if end.status == -signal.SIGALRM:
            raise OutOfTimeError(f"not done in {self.time_limit} s")
        if end.status != 0:
            raise NoAnswerError(f"status {end.status}: {cause(end.stderr)}")
        answer = read((self.scratch / "output").read_bytes())
        seconds = own_seconds(answer) if self_timed else end.seconds
        return Run(answer, seconds, end.peak_bytes, end.cpu_seconds)

    def launch(self, command: Sequence[str | Path], memory_limit: int) -> Ending:
        """One run, however it ends. What it prints is left in the file `output`."""
        report = self.scratch / "report"
        launch = [self.launcher, report, str(self.time_limit), str(memory_limit), *command]
        with (self.scratch / "output").open("wb") as sink:  # a pipe would make the program wait for us
            done = subprocess.run(
                launch, stdout=sink, stderr=subprocess.PIPE, env=self.environment, check=True
            )
        status, seconds, peak_bytes, cpu_seconds = report.read_text().split()
        stderr = done.stderr.decode(errors="replace")
        return Ending(int(status), stderr, float(seconds), int(peak_bytes), float(cpu_seconds))
