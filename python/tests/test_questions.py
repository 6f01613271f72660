"""Each question gives what the command gives, and what enumeration or a closed form does."""

import json
import math
import subprocess
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from conftest import EXAMPLES, command, spin_glass
from pytest import approx

import sumout

FLAT = EXAMPLES / "bakery-flat.json"
SEEN = {"Loaf": "flat", "Crust": "pale"}
# P(Oven == weak and the evidence) and P(Oven == working and the evidence), from the tables by hand.
RISEN = 0.9 * (0.2 * 0.7 + 0.6 * 0.95 + 0.2 * 0.98) + 0.1 * (0.2 * 0.05 + 0.6 * 0.2 + 0.2 * 0.4)
WEAK = 0.05 * 0.8 * (RISEN * 0.4 + 1 - RISEN)
WORKING = 0.95 * 0.05 * (RISEN * 0.03 + (1 - RISEN) * 0.9)


def rounded(text):
    fields = json.loads(text, parse_float=lambda number: round(float(number), 11))
    return fields | {"seconds": None}


@pytest.mark.parametrize(
    ("file", "words", "ask"),
    [
        ("bakery.bif", ["partition", "-e", FLAT], lambda model: model.partition(FLAT)),
        ("bakery.bif", ["marginals", "-e", FLAT], lambda model: model.marginals(evidence=SEEN)),
        ("bakery.bif", ["marginals", "Oven", "--max"], lambda model: model.max_marginals("Oven")),
        ("bakery.bif", ["marginals", "Oven", "Loaf", "--joint"], lambda model: model.joint(["Oven", "Loaf"])),
        ("bakery.bif", ["map", "--over=Oven", "-e", FLAT], lambda model: model.map(SEEN, over="Oven")),
        ("grid.uai", ["map", "--top=3"], lambda model: model.top(3)),
        ("grid.uai", ["marginals", "2", "--method=bp"], lambda model: model.marginals(2, method="bp")),
        ("grid.uai", ["explain"], lambda model: model.explain()),
        ("triangle.wmi", ["prob"], lambda model: model.prob()),
        ("triangle.wmi", ["expect", "total", "--given=a"], lambda model: model.expect("total", given="a")),
        ("drift.wmi", ["marginals"], lambda model: model.marginals()),
        (
            "triangle.wmi",
            ["partition", "--method=sampling", "--seed=3", "--precision=0.01"],
            lambda model: model.partition(method="sampling", seed=3, precision=0.01),
        ),
    ],
)
def test_answers_are_those_of_the_command(file, words, ask):
    theirs = command(words[0], EXAMPLES / file, *words[1:], "--json")
    assert rounded(ask(sumout.load(EXAMPLES / file)).to_json()) == rounded(theirs)


def test_the_command_keeps_its_exit_status():
    with pytest.raises(subprocess.CalledProcessError) as failure:
        command("partition", "absent.bif")
    assert failure.value.returncode == 2
    assert "absent.bif" in failure.value.stderr


@pytest.mark.parametrize("method", [None, "elimination"])
def test_posteriors_by_hand(bakery, method):
    answer = bakery.marginals(["Oven", bakery["Loaf"]], SEEN, method=method)
    assert (answer.guarantee, answer.method, list(answer)) == ("exact", "elimination", ["Oven", "Loaf"])
    assert answer["Oven"] == approx({"working": WORKING / (WEAK + WORKING), "weak": WEAK / (WEAK + WORKING)})
    assert answer[bakery["Loaf"]] == {"tall": 0, "flat": 1}
    assert answer.log_z == approx(math.log(WEAK + WORKING))
    assert float(bakery.partition(SEEN, method=method)) == approx(WEAK + WORKING)
    assert "0.708818" in str(answer)


def test_small_questions_follow_changes_to_the_model(bakery):
    assert bakery.marginals("Oven")["Oven"]["weak"] == approx(0.05)
    bakery.table("Oven", [1, 19])
    assert bakery.marginals("Oven")["Oven"]["weak"] == approx(0.5)


def test_every_form_of_evidence(bakery):
    mass = lambda evidence: bakery.partition(evidence).value  # noqa: E731
    assert mass({"Kitchen": [1, 0.5, 0]}) == approx(0.5)
    assert mass({"Kitchen": np.array([1, 0.5, 0])}) == approx(0.5)
    assert mass({"Kitchen": {"mild": 0.5, "cold": 1}}) == approx(0.5)
    assert mass({bakery["Kitchen"]: {"cold", "warm"}}) == approx(0.4)
    assert mass({"Kitchen": ["cold", "mild"]}) == approx(0.8)
    assert mass(pd.Series({"Kitchen": "cold", "Oven": None, "Yeast": math.nan, "Loaf": pd.NA})) == approx(0.2)


def test_rationals_are_fractions(triangle):
    assert triangle.partition().rational == Fraction(7, 6)
    assert triangle.prob("a").rational == Fraction(2, 7)
    assert f"{triangle.prob('a'):.1%}" == "28.6%"
    assert [own.rational for own in triangle.expect(["x1", "2 * x1"], given="a")] == [
        Fraction(3, 8),
        Fraction(3, 4),
    ]
    assert triangle.partition({"x1": 0.1, "x2": Fraction(1, 5), "a": True}).rational == Fraction(3, 10)
    huge = sumout.parse("real x in [0, 1e-3000]\nweight x").partition()
    assert (huge.rational, huge.value) == (Fraction(1, 2 * 10**6000), 0)


def test_a_density_has_pdf_cdf_and_ppf():
    density = sumout.parse("real x in [0, 1]\nweight x").marginals()["x"]
    places = np.array([[0.2, 0.5], [0.7, 0.9]])
    assert density.pdf(places) == approx(2 * places)
    assert density.cdf(places) == approx(places**2)
    assert density.ppf(places) == approx(np.sqrt(places))
    assert (density.mean, density.variance, density.quantiles[0.25]) == approx((2 / 3, 1 / 18, 0.5))
    assert density.cdf([-math.inf, -1, 2, math.inf]).tolist() == [0, 0, 1, 1]
    assert (density.pdf(2), density.ppf(0), density.ppf(1)) == approx((0, 0, 1), abs=1e-7)
    assert math.isnan(density.ppf(1.5))
    with pytest.raises(sumout.UnsupportedError, match="observed"):
        sumout.parse("real x").marginals(evidence={"x": 1})["x"].pdf(1)


def test_states_are_python_values(triangle):
    assert triangle.map(over="a")["a"] is False
    posterior = triangle.marginals("a")["a"]
    assert posterior[True] == posterior["true"] == approx(2 / 7)
    with pytest.raises(KeyError, match="maybe"):
        posterior["maybe"]


def test_joints_and_rankings(bakery):
    joint = bakery.joint(["Oven", "Crust"])
    assert joint.array() == approx(np.array([[0.05, 0.85, 0.1], [0.8, 0.2, 0]]) * [[0.95], [0.05]])
    assert dict(joint)["weak", "golden"] == approx(0.01)
    top = bakery.top(2, over=["Oven", "Crust"])
    assert [(own["Crust"], math.exp(own.log_score)) for own in top] == [
        ("golden", approx(0.8075)),
        ("burnt", approx(0.095)),
    ]


def test_files_are_written_and_read_back(bakery, triangle, tmp_path):
    triangle.save(tmp_path / "cut.smt2.gz", given="a")
    assert sumout.load(tmp_path / "cut.smt2.gz").partition().rational == Fraction(1, 3)
    assert triangle.partition().rational == Fraction(7, 6)
    assert sumout.parse(bakery.to_text("xmlbif"), "xmlbif").partition(SEEN).value == approx(WEAK + WORKING)
    command("convert", EXAMPLES / "bakery.bif", tmp_path / "theirs.lp", "-e", FLAT)
    assert bakery.to_text("lp", SEEN) == (tmp_path / "theirs.lp").read_text()
    bakery.partition(SEEN).save(tmp_path / "z.PR")
    assert float((tmp_path / "z.PR").read_text().split()[1]) == approx(math.log10(WEAK + WORKING))
    with pytest.raises(sumout.InvalidInputError, match="all variables"):
        bakery.marginals("Oven").save(tmp_path / "some.MAR")


def test_errors_are_specific(bakery, tmp_path):
    with pytest.raises(FileNotFoundError):
        sumout.load(tmp_path / "absent.bif")
    (tmp_path / "bad.wmi").write_text("real x\nrequire y\n")
    with pytest.raises(sumout.InvalidInputError) as bad:
        sumout.load(tmp_path / "bad.wmi")
    assert (bad.value.file, bad.value.line) == (tmp_path / "bad.wmi", 2)
    with pytest.raises(ValueError, match="did you mean `Oven`"):
        bakery.marginals("Ovem")
    with pytest.raises(sumout.InvalidInputError, match="observations go in `evidence=`"):
        bakery.marginals(SEEN)
    with pytest.raises(sumout.InvalidInputError, match="its states are working, weak"):
        bakery.partition({"Oven": 0})
    with pytest.raises(sumout.NoAnswerError, match=r"impossible.*Oven"):
        bakery.marginals("Yeast", {"Oven": "weak", "Crust": "burnt"})
    assert bakery.partition({"Oven": "weak", "Crust": "burnt"}).log_z == -math.inf
    with pytest.raises(sumout.NoAnswerError, match="diverges"):
        sumout.parse("real x").partition()
    with pytest.raises(sumout.UnsupportedError, match="floating point"):
        bakery.partition(rational=True)
    with pytest.raises(sumout.TooWideError) as wide:
        spin_glass(20).max_marginals(memory_limit="1MB")
    assert (wide.value.width, wide.value.limit) == (19, 1e6)
    with pytest.raises(sumout.OutOfBudgetError):
        bakery.sample(10**12)


@pytest.mark.parametrize(
    "option", [{"method": "fast"}, {"time_limit": -1}, {"memory_limit": "much"}, {"threads": 0}, {"seed": -1}]
)
def test_bad_options_are_named(bakery, option):
    with pytest.raises(sumout.InvalidInputError, match=next(iter(option))):
        bakery.partition(**option)
    with pytest.raises(TypeError, match="no option `timeout`"):
        bakery.partition(timeout=1)


def test_warnings_point_at_the_caller():
    with pytest.warns(sumout.SumoutWarning, match="negative") as caught:
        answer = sumout.parse("real x in [0, 3]\nweight x - 1").prob("x < 1")
    assert (caught[0].filename, answer.rational) == (__file__, Fraction(-1, 3))
