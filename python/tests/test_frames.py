"""Tables of data in and out, and the networks of other libraries."""

import io
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import EXAMPLES, command
from pytest import approx

import sumout

LOAVES = EXAMPLES / "bakery-loaves.csv"


@pytest.mark.parametrize(
    "read",
    [
        pd.read_csv,
        lambda file: pd.read_csv(file, dtype="category"),
        lambda file: pd.read_csv(file).convert_dtypes(),
        lambda file: pd.read_csv(file).astype(object).rename(columns=str.lower),
        lambda file: pd.read_csv(file).to_dict("list"),
        pl.read_csv,
        lambda file: pl.read_csv(file).cast(
            {"Loaf": pl.Categorical, "Crust": pl.Enum(["x", "pale", "burnt", "golden"])}
        ),
    ],
)
def test_rows_score_as_the_command_does(bakery, read):
    theirs = pd.read_csv(io.StringIO(command("predict", EXAMPLES / "bakery.bif", LOAVES, "--keep=batch")))
    data = read(LOAVES)
    ours = bakery.predict_proba(data, ignore="batch")
    assert type(ours) is type(data)
    for name in theirs.filter(like="P(").columns:
        assert list(ours[name]) == approx(list(theirs[name]), rel=1e-12)
    assert list(bakery.predict(data, "Oven", ignore="batch")) == list(theirs["best(Oven)"])
    assert list(bakery.score_samples(data, ignore="batch")) == approx(list(theirs["log_likelihood"]))
    assert bakery.score(data, ignore="batch") == approx(theirs["log_likelihood"].mean())


def test_the_index_is_kept_and_impossible_rows_are_empty(bakery):
    data = pd.DataFrame(
        {"Oven": ["weak", "weak", pd.NA], "Crust": ["pale", "burnt", None]}, index=["z", "y", "z"]
    )
    with pytest.warns(sumout.SumoutWarning, match="impossible rows: 1 of 3, the first at position 1"):
        found = bakery.predictions(data, ["Yeast"])
    assert list(found.best.index) == list(found.probabilities.index) == ["z", "y", "z"]
    assert found.best["Yeast"].isna().tolist() == found.impossible.tolist() == [False, True, False]
    assert found.probabilities["P(Yeast=stale)"].tolist() == approx([0.1, math.nan, 0.1], nan_ok=True)
    assert found.log_likelihood == approx([math.log(0.04), -math.inf, 0])
    assert (found.guarantee, found.guarantees) == ("exact", ["exact"] * 3)
    assert bakery.predict_proba(data[:0], "Yeast").shape == (0, 2)


@pytest.mark.parametrize("library", [pd, pl])
def test_reals_and_booleans(triangle, library):
    data = library.DataFrame({"x1": np.array([0.1, np.nan, 0.9], np.float32), "x2": [0.2, None, 0.9]})
    assert list(triangle.predict(data, "a")) == [False] * 3
    assert list(triangle.predict_proba(data, "a")["P(a=true)"]) == approx([0.5, 2 / 7, 0])
    assert triangle.score_samples(data)[0] == approx(math.log(0.6 / (7 / 6)), rel=1e-12)
    for cells in ([True, None], [1.0, math.nan], [1, None], ["TRUE", ""]):
        assert triangle.predict_proba(library.DataFrame({"a": cells}), "x1")["mean(x1)"][0] == approx(3 / 8)


def test_slips_in_a_table_are_named(bakery):
    with pytest.raises(sumout.InvalidInputError, match=r"position 1.*did you mean `flat`"):
        bakery.score_samples({"Loaf": ["tall", "flatt"]})
    with pytest.raises(sumout.InvalidInputError, match=r"did you mean `Crust`.*ignore="):
        bakery.score_samples({"Loaf": ["tall"], "Crusts": ["pale"]})
    with pytest.raises(sumout.InvalidInputError, match="no column names a variable"):
        bakery.score_samples(pd.DataFrame([["tall"]]))
    with pytest.raises(sumout.InvalidInputError, match="has 2"):
        bakery.score_samples({"Loaf": ["tall"], "Crust": ["pale", "pale"]})
    with pytest.warns(sumout.SumoutWarning, match="observe nothing: `id`"):
        bakery.score_samples({"id": [7], "Loaf": ["tall"]})
    with pytest.warns(sumout.SumoutWarning, match="has a column"):
        bakery.predict({"Loaf": ["tall"]}, "Loaf")
    with pytest.warns(sumout.SumoutWarning, match="keep_default_na"):
        sumout.parse("enum pain in {None, some}").score_samples(pd.read_csv(io.StringIO("pain\nNone\nsome")))


def test_samples_are_those_of_the_command(bakery, triangle):
    theirs = pd.read_csv(io.StringIO(command("sample", EXAMPLES / "bakery.bif", "-n50", "--seed=4")))
    assert bakery.sample(50, seed=4).to_dict("list") == theirs.to_dict("list")
    assert bakery.sample(50, seed=4, frame="polars").to_dict(as_series=False) == theirs.to_dict("list")
    drawn = triangle.sample(2000, given="x1 > x2")
    assert (drawn.attrs["guarantee"], drawn["a"].dtype) == ("exact", bool)
    assert (drawn["x1"] > drawn["x2"]).all()
    assert drawn["a"].mean() == approx(2 / 7, abs=0.04)
    assert triangle.sample(0, frame="polars").shape == (0, 3)


def test_draws_go_to_arviz(triangle):
    import arviz

    data = triangle.draws(500, chains=4, given="a").to_arviz()
    summary = arviz.summary(data, var_names=["x1"]).loc["x1"]
    assert data.posterior["x1"].shape == (4, 500)
    assert len(set(data.posterior["x1"].values[:, 0])) == 4
    assert (summary["mean"], summary["r_hat"]) == approx((3 / 8, 1), abs=0.02)


def test_pyagrum_networks_convert():
    import pyagrum

    pyagrum.initRandom(1)
    for network, engine in [
        (pyagrum.fastBN("a{lo|hi}->c[3]<-b[1,4];c->d"), pyagrum.LazyPropagation),
        (pyagrum.fastMRF("a{lo|hi}--c[3]--b[1,4];c--d"), pyagrum.ShaferShenoyMRFInference),
    ]:
        inference = engine(network)
        inference.setEvidence({"d": 1, "a": "hi"})
        ours = sumout.from_pyagrum(network).marginals("b", {"d": 1, "a": "hi"})["b"]
        assert list(ours.values()) == approx(inference.posterior("b").tolist())


def test_pgmpy_networks_convert():
    from pgmpy.factors.discrete import DiscreteFactor
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork

    network = DiscreteBayesianNetwork([("a", "c"), ("b", "c"), ("c", "d")])
    network.get_random_cpds({"a": 2, "b": 3, "c": 4, "d": 2}, inplace=True, seed=0)
    theirs = VariableElimination(network).query(["b"], {"d": 1, "a": 0}).values
    assert list(sumout.from_pgmpy(network).marginals("b", {"d": 1, "a": 0})["b"].values()) == approx(theirs)
    field = DiscreteMarkovNetwork([("a", "b")])
    field.add_factors(
        DiscreteFactor(["a", "b"], [2, 2], [1, 2, 3, 4], {"a": ["x", "y"], "b": [False, True]}),
        DiscreteFactor(["a"], [2], [10, 1], {"a": ["y", "x"]}),
    )
    assert sumout.from_pgmpy(field).partition({"b": True}).value == approx(42)


def test_booleans_of_pgmpy_stay_booleans():
    from pgmpy.factors.discrete import DiscreteFactor
    from pgmpy.models import DiscreteMarkovNetwork

    field = DiscreteMarkovNetwork([("a", "b")])
    states = {"a": [True, False], "b": list(np.array([False, True]))}
    field.add_factors(DiscreteFactor(["a", "b"], [2, 2], [1, 2, 3, 4], states))
    model = sumout.from_pgmpy(field)
    assert model.map()["a"] is False
    assert model.partition({"a": True, "b": True}).value == approx(2)


@pytest.fixture
def pair():
    model = sumout.Model()
    model.table([model.enum("a", 2), model.enum("b", 2)], [[0.1, 0.2], [0.3, 0.4]])
    return model


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"a": [1, 0], "b": [1, 0]}).to_dict(),
        {"a": pd.Series([1, 0]), "b": pd.Series([0, 1], index=[1, 0])},
        {"a": iter([1, 0]), "b": iter([1, 0])},
    ],
)
def test_columns_of_a_mapping_line_up(pair, table):
    assert np.exp(pair.score_samples(table)) == approx([0.4, 0.1])


def test_columns_with_other_labels_are_refused(pair):
    with pytest.raises(sumout.InvalidInputError, match="other labels"):
        pair.score_samples({"a": {0: 1}, "b": {1: 1}})


def test_a_frame_is_not_evidence(pair):
    frame = pd.DataFrame({"a": [1]})
    with pytest.raises(TypeError, match="one case"):
        pair.partition(frame)
    assert pair.partition(frame.iloc[0]).value == approx(0.7)


def test_masked_cells_and_short_nans_are_missing():
    model = sumout.Model()
    model.enum("a", ["1", "nan"])
    for cells in [np.array([1, np.nan], np.float32), np.ma.array([1, 1], mask=[False, True])]:
        assert np.exp(model.score_samples({"a": cells, 7: [0, 0]}, ignore=7)) == approx([0.5, 1])


def test_a_duration_is_no_number_in_any_unit(triangle):
    for unit in ["ns", "s"]:
        with pytest.raises(sumout.InvalidInputError, match="expected a number"):
            triangle.score_samples(pd.DataFrame({"x1": np.array([1], f"timedelta64[{unit}]")}))


def test_states_that_are_whole_numbers_come_back_as_numbers():
    model = sumout.parse(
        "enum grade in {5, 3, 9}\nbool good\nweight 4 when good <-> grade == 3\nweight 2 when grade == 9"
    )
    for frame in (pd.DataFrame, pl.DataFrame, dict):
        assert list(model.predict(frame({"good": [True, False]}), "grade")) == [3, 9]
    assert set(model.sample(200)["grade"]) == {5, 3, 9}
    posterior = model.marginals("grade", {"good": True})["grade"]
    assert posterior[3] == posterior["3"] == pytest.approx(4 / 7)
    assert model.map({"good": True})["grade"] == 3


def test_arviz_keeps_a_variable_that_has_the_name_of_an_axis():
    draws = sumout.parse("bool draw, draw_\nrequire draw and not draw_").draws(3, chains=2)
    with pytest.warns(sumout.SumoutWarning, match="`draw__`"):
        posterior = draws.to_arviz().posterior
    assert (posterior["draw__"].sum(), posterior["draw_"].sum()) == (6, 0)
