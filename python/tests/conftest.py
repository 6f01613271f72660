import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sumout

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"

# A job that a shell starts in the background would ignore Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)


def command(*words):
    """What the `sumout` command prints."""
    words = [sys.executable, "-m", "sumout", *map(str, words)]
    return subprocess.run(words, capture_output=True, text=True, check=True, timeout=60).stdout


def spin_glass(size, seed=0):
    """Every pair is coupled, so the width is one less than the size."""
    model, random = sumout.Model(), np.random.default_rng(seed)
    spins, (first, second) = model.array("s", size, 2), np.triu_indices(size, 1)
    model.tables([spins[first], spins[second]], random.normal(0, 0.3, (len(first), 2, 2)), log=True)
    return model


@pytest.fixture
def bakery():
    return sumout.load(EXAMPLES / "bakery.bif")


@pytest.fixture
def triangle():
    return sumout.load(EXAMPLES / "triangle.wmi")
