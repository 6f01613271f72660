"""What users store must open in every later release. Never make the files of `stored/` again."""

import copy
import math
import pickle
from fractions import Fraction
from pathlib import Path

import pytest
from conftest import EXAMPLES
from pytest import approx

import sumout

STORED = Path(__file__).with_name("stored")


def test_version_1_still_opens():
    hybrid, costs, rules, coin = pickle.loads((STORED / "version-1.pickle").read_bytes())
    assert hybrid.to_text() == (STORED / "version-1.wmi").read_text("utf-8")
    assert hybrid.parameters == {"rate": 0.1}
    assert (coin.prob("heads").value, coin.fit_.rows) == (approx(0.75), 4)
    assert [own.query for own in hybrid.prob()] == ["is low"]
    assert (dict(costs.map()), costs.map().cost) == ({"0": 1, "1": 2}, 3)
    # 3 (0.8 - s)^2 + s^2 is least at 0.6, but a hard rule holds it to 0.5.
    best = rules.map()
    assert (best["S(a)"], best["T(a)"], best.energy) == approx((0.5, 0.5, 0.27 + 0.25 + 0.25), abs=1e-4)


def test_a_pickle_loses_nothing(bakery, triangle):
    for model in (bakery, triangle, sumout.Model()):
        again = pickle.loads(pickle.dumps(model))
        assert again.to_text() == model.to_text()
        assert pickle.dumps(again) == pickle.dumps(model)
    model, formula = copy.deepcopy((triangle, triangle["a"] & (triangle["x1"] + 0 < 1)))
    assert model.prob(formula).rational == Fraction(2, 7)


def test_damage_and_later_versions_are_refused(triangle):
    stored = pickle.dumps(triangle)
    with pytest.raises(sumout.InvalidInputError, match="upgrade"):
        pickle.loads(stored.replace(b"sumout\x01\x00", b"sumout\x09\x00"))
    with pytest.raises(sumout.InvalidInputError, match="damaged"):
        pickle.loads(stored.replace(b"total", b"tutal"))


def test_copies_change_by_themselves(triangle):
    other = copy.copy(triangle)
    other.require("a")
    assert (triangle.partition().rational, other.partition().rational) == (Fraction(7, 6), Fraction(1, 3))


def test_answers_and_errors_pickle(bakery, triangle):
    asked = triangle.marginals(), triangle.prob(), bakery.top(2), bakery.joint(["Oven"]), bakery.draws(3)
    marginals, values, top, joint, draws = pickle.loads(pickle.dumps(asked))
    assert (marginals["x1"].mean, marginals.log_z) == (asked[0]["x1"].mean, approx(math.log(7 / 6)))
    assert (values[0].rational, dict(top[1]), dict(joint)) == (
        Fraction(2, 7),
        dict(asked[2][1]),
        dict(asked[3]),
    )
    assert draws.to_pandas().equals(asked[4].to_pandas())
    assert pickle.loads(pickle.dumps(sumout.TooWideError("wide", 3, 2, 1))).width == 3


def test_a_program_pickles_and_copies(monkeypatch, tmp_path):
    program = sumout.Program(["3: Seen(A) -> Smokes(A) ^2"])
    program.observe("Seen", {"who": ["ann"], "value": [0.8]})
    program.target("Smokes", {"who": ["ann"]})
    for again in (pickle.loads(pickle.dumps(program)), copy.copy(program)):
        again.rules("1: !Smokes(A) ^2")
        assert copy.deepcopy(again).run()["Smokes"]["map"] == approx([0.6], abs=1e-3)
    assert program.run().energy == approx(0, abs=1e-6)

    monkeypatch.chdir(EXAMPLES)
    loaded = sumout.Program.load("reviews.yaml")
    monkeypatch.chdir(tmp_path)
    assert pickle.loads(pickle.dumps(loaded)).run(learn=False).energy == loaded.run(learn=False).energy


def test_a_stored_program_opens():
    stored = STORED / "program-1.pickle"
    found = pickle.loads(stored.read_bytes()).run()["Smokes"]["map"]
    # Each atom minimises 3 (seen - x)^2 + x^2.
    assert list(found) == approx([0.6, 0.3], abs=1e-3)
