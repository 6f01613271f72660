"""Two worker processes on loopback give the bits of one machine, also when one of them dies."""

import os
import signal
from pathlib import Path

import dask
import pytest
from conftest import spin_glass
from distributed import Client, LocalCluster, WorkerPlugin

import sumout

NARROW = {"memory_limit": "300kB"}


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "silence_logs": 50}
    # On a busy machine, a worker that was killed may take long to come back.
    patience = dask.config.set({"distributed.deploy.lost-worker-timeout": "120s"})
    with (
        patience,
        LocalCluster(n_workers=2, processes=True, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


def workers_of(client, work):
    """The result of some work, and the processes that began its tasks."""

    class Log(WorkerPlugin):
        name = "log"

        def setup(self, worker):
            self.worker, worker.began = worker, 0

        def transition(self, key, start, finish, **_):
            self.worker.began += finish == "executing" and not key.startswith("bytes")

    client.wait_for_workers(2, timeout=60)
    client.register_plugin(Log())
    result = work()
    return result, sum(count > 0 for count in client.run(lambda dask_worker: dask_worker.began).values())


def test_slices_equal_the_local_ones(client):
    model = spin_glass(20)
    far, workers = workers_of(client, lambda: model.marginals(evidence={"s[3]": 1}, client=client, **NARROW))
    near = model.marginals(evidence={"s[3]": 1}, **NARROW)
    assert (dict(far), far.log_z, far.guarantee, workers) == (dict(near), near.log_z, "exact", 2)
    assert model.partition(client=client, **NARROW).log_z == model.partition(**NARROW).log_z
    assert model.partition(**NARROW).log_z == pytest.approx(model.partition().log_z, rel=1e-12)
    asked = '"s[0]" == 1 or "s[1]" == "s[2]"'
    far, workers = workers_of(client, lambda: model.prob(asked, client=client, **NARROW))
    assert (far.value, workers) == (model.prob(asked, **NARROW).value, 2)


def test_rows_equal_the_local_ones(client, bakery, triangle):
    loaves = bakery.sample(5000).drop(columns=["Oven", "Yeast"])[::-1]
    loaves.loc[::3, "Loaf"] = None
    seen = {bakery["Yeast"]: [0.3, 0.6]}
    far, workers = workers_of(client, lambda: bakery.predict_proba(loaves, evidence=seen, client=client))
    assert far.equals(bakery.predict_proba(loaves, evidence=seen)) and workers == 2
    points, given = triangle.sample(30, frame="polars").select("x1"), triangle["x2"] < 0.5
    assert triangle.predict(points, given=given, client=client).equals(triangle.predict(points, given=given))


def test_a_worker_s_error_names_its_row(client, bakery):
    with pytest.raises(sumout.InvalidInputError, match="position 77"):
        bakery.score_samples({"Loaf": ["flat"] * 77 + ["round"]}, client=client)


@pytest.mark.parametrize("kind", ["slices", "rows"])
def test_a_worker_dies_midway(client, bakery, tmp_path, kind):
    marker = str(tmp_path / "died")

    class Fault(WorkerPlugin):
        """The first worker to begin a third task kills its own process, with all that it holds."""

        name, began = "fault", 0

        def transition(self, key, start, finish, **_):
            self.began += finish == "executing" and not key.startswith("bytes")
            if self.began == 3:
                try:
                    Path(marker).touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    model, loaves = spin_glass(20), bakery.sample(2000)[["Loaf", "Crust"]]
    ask = {
        "slices": lambda **options: dict(model.marginals(**NARROW, **options)),
        "rows": lambda **options: bakery.predict_proba(loaves, **options).to_dict("list"),
    }[kind]
    client.wait_for_workers(2, timeout=60)
    client.register_plugin(Fault())
    assert ask(client=client) == ask()
    assert Path(marker).exists()
    client.unregister_worker_plugin("fault")


def test_ctrl_c_and_the_time_limit_stop_a_cluster_s_work(client, triangle):
    with pytest.raises(KeyboardInterrupt):
        spin_glass(32).partition(
            client=client,
            memory_limit="3MB",
            progress=lambda phase, share: phase == "eliminating" and signal.raise_signal(signal.SIGINT),
        )
    with pytest.raises(sumout.OutOfBudgetError):
        triangle.predict({"x1": [0.5] * 200_000}, client=client, time_limit=0.5)
