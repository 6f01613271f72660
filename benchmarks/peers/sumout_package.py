"""One job of the command, by the Python package. Argument: the job as JSON."""

import json
import sys
import time
from typing import Any

import sumout


def main() -> None:
    job = json.loads(sys.argv[1])
    task, file = job["task"], next(iter(job["files"]), None)
    options: sumout.Options = {"threads": job["threads"]}
    table: Any = None
    if task in ("sample", "predict", "learn", "psl"):
        import pandas as pd

        if file and task != "sample":
            table = pd.read_csv(file, keep_default_na=False, na_values=[""], float_precision="round_trip")

    started = time.perf_counter()
    model = sumout.Model() if task == "psl" else sumout.load(job["model"], **options)
    answer: Any = {}
    value: float | None
    if task == "partition":
        value = model.partition(file, **options).log_z
    elif task == "marginals":
        value = (answer := model.marginals(None, file, **options)).log_z
    elif task == "map":
        value = (answer := model.map(file, **options)).log_score
    elif task == "sample":
        value = len(model.sample(job["rows"], evidence=file, **options))
    elif task == "predict":
        value = len(model.predict_proba(table, table.columns[0], **options))
    elif task == "learn":
        value = model.fit(table, **options).fit_.log_likelihood
    else:
        value = (answer := sumout.Program.load(job["model"]).run(**options)).energy
    values = list(answer.values())
    json.dump({"seconds": time.perf_counter() - started, "value": value, "read": len(values)}, sys.stdout)


if __name__ == "__main__":
    main()
