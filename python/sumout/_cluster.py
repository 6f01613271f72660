"""Work on a `dask.distributed` client: rows of a table, and the slices of a sum.

Every task is a pure function of bytes that the scheduler holds, so Dask does it again if its worker dies.
"""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import Any

from sumout import _native
from sumout._core import Columns, Context, Scored
from sumout._frames import library
from sumout._progress import Display
from sumout.errors import OutOfBudgetError
from sumout.options import DEFAULT_TIME_LIMIT_S

TICK_S = 0.05
QUIET_S = 0.5

# More tasks even out the load and lose less with a worker. Each reads the job again, or compiles the model.
SLICE_TASKS_PER_THREAD = 16
ROW_TASKS_PER_THREAD = 4
MOST_CELLS = 2_000_000


class Tasks:
    """Submitted tasks that share some bytes. Each has a size, by which progress is counted."""

    def __init__(
        self, client: Any, work: Callable[..., Any], shared: bytes, tasks: Iterable[tuple[int, object]]
    ) -> None:
        # Scattered data would be lost with its worker.
        self.client, self.shared = client, client.submit(bytes, shared, pure=False)
        self.sizes = {client.submit(work, self.shared, Opaque(own), pure=False): size for size, own in tasks}
        self.done: dict[Any, Any] = {}

    def wait(self) -> int:
        """Waits a moment, and returns the size of all that is done. A task's error is raised here."""
        pending = [future for future in self.sizes if future not in self.done]
        with contextlib.suppress(TimeoutError):
            library("distributed").wait(pending, TICK_S, return_when="FIRST_COMPLETED")
        ready = [future for future in pending if future.done()]
        self.done.update(zip(ready, self.client.gather(ready), strict=True))
        return sum(self.sizes[future] for future in self.done)

    def results(self) -> list[Any]:
        return [self.done[future] for future in self.sizes]

    def close(self) -> None:
        """Drops the tasks that have not started."""
        self.client.cancel([*self.sizes, self.shared])


class Opaque:
    """Keeps Dask from searching every cell of an argument for futures."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _ranges(count: int, parts: int) -> Iterable[tuple[int, int]]:
    parts = max(1, min(count, parts))
    return pairwise(count * part // parts for part in range(parts + 1))


def _on_worker(options: Mapping[str, Any]) -> dict[str, Any]:
    """A worker's tasks together use as many threads as it has."""
    return {**options, "threads": library("distributed").get_worker().state.nthreads, "progress": False}


def sum_parts(job: bytes, task: Opaque) -> list[bytes]:
    first, end, options = task.value
    return _native.sum_parts(job, first, end, _on_worker(options))


def score_rows(snapshot: bytes, task: Opaque) -> Scored:
    table, targets, (evidence, given, options) = task.value
    context = evidence, given, _on_worker(options)
    return _native.predict(_native.Model.restore(snapshot), table, targets, context)


class Workers:
    """Those of a client, as they are when a question starts."""

    def __init__(self, client: Any) -> None:
        if not isinstance(client, library("distributed").Client):
            raise TypeError(f"`client` must be a dask.distributed.Client, not a {type(client).__name__}")
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        self.client, self.threads = client, max(1, sum(own["nthreads"] for own in workers))
        #: The bytes that one task may count on.
        self.memory = min(
            ((own["memory_limit"] or math.inf) / own["nthreads"] for own in workers), default=math.inf
        )

    def sum(self, job: bytes, parts: int, limits: tuple[float, float]) -> Tasks:
        """Starts the parts of a sliced sum. The native module waits for them."""
        options = {"time_limit": max(limits[0], TICK_S), "memory_limit": int(limits[1])}
        ranges = _ranges(parts, SLICE_TASKS_PER_THREAD * self.threads)
        return Tasks(
            self.client, sum_parts, job, ((end - first, (first, end, options)) for first, end in ranges)
        )

    def predict(
        self, model: _native.Model, table: Columns, targets: list[int], context: Context
    ) -> list[Scored]:
        """The scores of consecutive parts of a table."""
        (columns, rows, _), (evidence, given, options), started = table, context, time.monotonic()
        sent = {name: value for name, value in options.items() if name not in ("client", "progress")}
        if sent.get("memory_limit") is None and self.memory < math.inf:
            sent["memory_limit"] = int(self.memory / 2)
        context = _native.plain_evidence(model, evidence), given, sent
        parts = max(ROW_TASKS_PER_THREAD * self.threads, math.ceil(rows * len(columns) / MOST_CELLS))

        def task(first: int, end: int) -> tuple[int, object]:
            part = [(variable, cells[first:end]) for variable, cells in columns], end - first, first
            return end - first, (part, targets, context)

        tasks = Tasks(self.client, score_rows, model.snapshot(), (task(*own) for own in _ranges(rows, parts)))
        with contextlib.closing(tasks), contextlib.closing(Display(options.get("progress"))) as display:
            while len(tasks.done) < len(tasks.sizes):
                done, elapsed = tasks.wait(), time.monotonic() - started
                if elapsed > (options.get("time_limit") or DEFAULT_TIME_LIMIT_S) and done < rows:
                    raise OutOfBudgetError(f"the time limit ran out with {done} of {rows} rows scored")
                if elapsed > QUIET_S:
                    display.show("scoring", done / max(rows, 1))
            return tasks.results()
