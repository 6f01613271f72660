"""One job of the command, by the Python package. Argument: a `Job` as JSON."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import sumout


def main() -> None:
    job = json.loads(sys.argv[1])
    task, file = job["task"], job["file"]
    options: sumout.Options = {"threads": job["threads"], "precision": job["precision"]}
    table: Any = None
    if task in ("sample", "predict", "learn", "psl"):
        import pandas as pd

        if file and task != "sample":
            table = pd.read_csv(file, keep_default_na=False, na_values=[""], float_precision="round_trip")

    started = time.perf_counter()
    model = sumout.Model() if task == "psl" else sumout.load(job["model"], **options)
    answer: Any = {}
    value: float | None = None
    if task == "partition":
        value = model.partition(file, **options).log_z
    elif task == "marginals":
        value = (answer := model.marginals(None, file, **options)).log_z
    elif task == "map":
        value = (answer := model.map(file, **options)).log_score
    elif task == "sample":
        value = len(model.sample(job["rows"], evidence=file, **options))
    elif task == "predict":
        value = len(model.predict_proba(table, job["text"], **options))
    elif task in ("prob", "expect"):
        value = (model.prob if task == "prob" else model.expect)(job["text"], file, **options).value
    elif task == "explain":
        value = model.explain(file, **options).width
    elif task == "convert":
        model.save(Path(job["scratch"]) / "output.wmi")
    elif task == "plot":
        model.plot([job["text"]], file, **options).save(Path(job["scratch"]) / "output.svg")
    elif task == "learn":
        passes = {"max_passes": job["max_passes"]} if job["max_passes"] else {}
        value = model.fit(table, **passes, **options).fit_.log_likelihood
    else:
        value = (answer := sumout.Program.load(job["model"]).run(**options)).energy
    values = list(answer.values())
    json.dump({"seconds": time.perf_counter() - started, "value": value, "read": len(values)}, sys.stdout)


if __name__ == "__main__":
    main()
