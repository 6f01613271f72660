"""Long work: the interpreter lock, Ctrl-C, progress, threads and forks."""

import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import spin_glass

import sumout

ENDLESS = {"method": "sampling", "precision": 1e-9, "time_limit": 60}


def press_ctrl_c(phase, share):
    signal.raise_signal(signal.SIGINT)


def test_other_threads_run_and_ctrl_c_stops_the_work(triangle):
    # This thread gets its turn only if the lock is released.
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt) as stop:
        triangle.partition(**ENDLESS)
    assert stop.value.answer is None or stop.value.answer.seconds["solve"] < 30
    assert triangle.partition().guarantee == "exact"


@pytest.mark.filterwarnings("ignore::sumout.SumoutWarning")
def test_an_interrupted_search_keeps_its_best_so_far():
    with pytest.raises(sumout.Interrupted) as stop:
        spin_glass(150).map(progress=press_ctrl_c, time_limit=60)
    best = stop.value.answer
    assert (best.guarantee, len(best)) == ("bounded", 150)
    assert best.log_score < best.upper_bound


@pytest.mark.filterwarnings("ignore::sumout.SumoutWarning")
def test_progress_is_shown_only_on_request_or_on_a_terminal(capsys):
    model, seen = spin_glass(150), []
    model.map(time_limit=1.2, progress=lambda phase, share: seen.append(share))
    model.map(time_limit=0.8)
    assert seen and all(0 <= share <= 1 for share in seen)
    assert capsys.readouterr().err == ""
    model.map(time_limit=1.2, progress=True)
    shown = capsys.readouterr().err
    assert "ln score" in shown and shown.endswith(" \r")


def test_threads_ask_while_the_model_grows(triangle):
    x = triangle["x1"]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda n: triangle.expect(x + n, given="a").value, range(200)))
    assert answers == [n + 3 / 8 for n in range(200)]


@pytest.mark.skipif(sys.platform != "linux", reason="others do not fork safely")
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::RuntimeWarning")
def test_a_forked_child_has_threads_of_its_own(triangle):
    here = triangle.partition()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(triangle.partition).get(30).rational == here.rational


@pytest.mark.skipif(sys.platform == "win32", reason="it has no named pipes")
def test_the_time_limit_stops_a_read_that_never_ends(tmp_path):
    os.mkfifo(tmp_path / "pipe.uai")
    with pytest.raises(sumout.OutOfBudgetError, match="while reading"):
        sumout.load(tmp_path / "pipe.uai", time_limit=0.1)
    (tmp_path / "pipe.uai").write_text("")


def test_a_save_that_is_stopped_leaves_the_old_file(bakery, tmp_path):
    (tmp_path / "net.bif").write_text("old")
    with pytest.raises(sumout.OutOfBudgetError):
        bakery.save(tmp_path / "net.bif", time_limit=1e-9)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
