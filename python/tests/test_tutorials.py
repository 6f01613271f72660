"""The tutorials run, and say what is true."""

import runpy
from xml.etree import ElementTree

import pytest
from conftest import ROOT
from pytest import approx

import sumout


@pytest.fixture
def tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(ROOT / "tutorials" / f"{name}.py"))


def words_of(picture):
    return " ".join(ElementTree.parse(picture).getroot().itertext()).split()


def test_diagnosis(tutorial):
    found = tutorial("diagnosis")
    assert found["flat_and_pale"]["Yeast"]["stale"] < found["flat"]["Yeast"]["stale"]
    # Posteriors are calibrated: among batches that get about p, a share of p had a weak oven.
    weak, believed = found["truth"]["Oven"] == "weak", found["posteriors"]["P(Oven=weak)"]
    for group in (believed < 0.1, believed.between(0.1, 0.6), believed > 0.6):
        assert weak[group].mean() == approx(believed[group].mean(), abs=0.04)
    assert found["accuracy"] > 0.85
    assert "Oven" in words_of("diagnosis.svg")


def test_delivery(tutorial):
    with pytest.warns(sumout.SumoutWarning, match="need not be concave"):
        found = tutorial("delivery")
    fit = found["model"].fit_
    assert fit.guarantee == "exact"
    for name, (value, std_error) in fit.parameters.items():
        assert abs(value - found["true"][name]) < 4 * std_error < 0.4
    ordinary = found["jobs"].dropna().query("not express")
    assert found["late"].value == approx((ordinary.loading + ordinary.driving > 5).mean(), abs=0.03)
    assert found["guesses"]["P(express=true)"][1] == 0
    assert words_of("delivery.svg") == words_of(ROOT / "docs/plots/delivery.svg")


def test_topics(tutorial):
    found = tutorial("topics")
    accuracy, table = found["biology"].groupby("sure").right.mean(), found["run"]["Field"]
    assert accuracy[True] > 0.9 > 0.75 > accuracy[False]
    assert table.groupby("paper")[["map", "mean"]].sum().to_numpy() == approx(1, abs=1e-3)
    assert "FIELD(20,biology)" in words_of("topics.svg")
