"""Learning, PSL programs and pictures."""

import json
import math

import pandas as pd
import polars as pl
import pytest
from conftest import EXAMPLES, command
from pytest import approx

import sumout


def coin():
    model = sumout.Model()
    heads = model.bool("heads")
    model.weight(sumout.exp(model.param("odds")), when=heads)
    return model, heads


def test_a_coin_has_its_closed_form():
    (model, heads), flips = coin(), pl.DataFrame({"heads": [True, True, None, False, True]})
    assert model.fit(flips, held_out={"heads": [False]}) is model
    assert model.fit_.parameters["odds"] == approx((math.log(3), math.sqrt(4 / 3)), rel=1e-4)
    assert model.fit_.held_out_log_likelihood == approx(math.log(1 / 4), rel=1e-5)
    assert model.prob(heads).value == approx(3 / 4)
    with pytest.raises(TypeError, match="as a column"):
        model.fit(flips, [1, 0])


def test_a_fit_is_that_of_the_command(bakery, tmp_path):
    rows = bakery.sample(300).drop(columns="Dough")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    words = "learn", EXAMPLES / "bakery.bif", tmp_path / "rows.csv", "--dirichlet=1", "--json"
    theirs = json.loads(command(*words, "-o", tmp_path / "fitted.bif"))
    before = bakery.marginals("Oven")["Oven"]["weak"]
    with pytest.warns(sumout.SumoutWarning, match="no row observes `Dough`"):
        bakery.fit(rows, dirichlet=1)
    assert bakery.fit_.log_likelihood == approx(theirs["log_likelihood"]) == bakery.score_samples(rows).sum()
    assert bakery.to_text("bif") == (tmp_path / "fitted.bif").read_text()
    assert (
        bakery.marginals("Oven")["Oven"]["weak"] == approx(((rows.Oven == "weak").sum() + 1) / 302) != before
    )


def test_scikit_learn_cross_validates_a_model():
    from sklearn.model_selection import cross_val_score

    model, _ = coin()
    scores = cross_val_score(
        model, pd.DataFrame({"heads": [1, 0, 1, 0, 1, 1, 1, 0]}), cv=2, error_score="raise"
    )
    assert scores == approx([math.log(3 / 16) / 2, math.log(1 / 2)], rel=1e-5)
    assert model.parameters == {"odds": 0}


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, dict])
def test_a_program_from_tables(table):
    program = sumout.Program(["3: Seen(A) -> Smokes(A) ^2", "1: !Smokes(A) ^2"])
    program.observe("Seen", table({"who": [7.0, 2.0], "often": [0.8, 0.4]}), value="often")
    program.target("Smokes", table({"who": [2, 9, 7]}))
    found = program.run(marginals=True)["smokes"]
    assert (type(found), list(found["who"])) == (table, [2, 9, 7])
    # 3 (v - s)^2 + s^2 is least at 3v/4. With no hinge, s is a normal that is cut to [0, 1].
    assert list(found["map"]) == approx([0.3, 0, 0.6], abs=1e-3)
    assert found["mean"][1] == approx((1 - math.exp(-1)) / (math.sqrt(math.pi) * math.erf(1)))
    assert program.ground().map()["SMOKES(7)"] == approx(0.6, abs=1e-3)


def test_a_project_runs_as_the_command_does():
    theirs = json.loads(command("psl", EXAMPLES / "reviews.yaml", "--json"))
    run = sumout.Program.load(EXAMPLES / "reviews.yaml").run()
    assert (run.learned, run.evaluations, run.energy) == (
        theirs["learned"],
        theirs["evaluations"],
        theirs["energy"],
    )
    assert {f"FAKE({name})": value for name, value in run["Fake"].to_numpy()}.items() <= theirs[
        "assignment"
    ].items()
    assert run.model.parameters["w1"] == run.learned[0]["weight"] != 2
    assert sumout.load(EXAMPLES / "reviews.yaml").parameters["w1"] == 2


def test_slips_in_a_program_are_named():
    program = sumout.Program()
    with pytest.raises(sumout.InvalidInputError, match="position 1 of `Seen`, the value is missing"):
        program.observe("Seen", pd.DataFrame({"who": ["a", "b"], "value": [1, None]}))
    with pytest.raises(sumout.InvalidInputError, match="an argument is missing"):
        program.target("Smokes", {"who": [None]})
    with pytest.raises(sumout.InvalidInputError):
        program.rules("1: Seen(A) ->")


def test_a_picture_is_that_of_the_command(bakery, tmp_path):
    command("plot", EXAMPLES / "bakery.bif", "--given=Loaf == flat", "-o", tmp_path / "theirs.svg")
    picture = bakery.plot(given=bakery["Loaf"] == "flat")
    picture.save(tmp_path / "ours.svg")
    assert (
        picture._repr_svg_() == (tmp_path / "ours.svg").read_text() == (tmp_path / "theirs.svg").read_text()
    )
    assert (picture.kind, picture.guarantee) == ("network", "exact")
    with pytest.raises(sumout.InvalidInputError, match=r"\.svg"):
        picture.save(tmp_path / "ours.png")


def test_a_program_keeps_its_constants_and_its_columns():
    program = sumout.Program(["3: Seen(A) -> Smokes(A) ^2", "1: !Smokes(A) ^2"])
    program.observe("Seen", pd.DataFrame([[10, 0.8], [2, 0.4]]), value=1)
    program.target("Smokes", pd.DataFrame({"upper": [2, 10]}, dtype="float32"))
    assert program.run()["Smokes"]["map"].tolist() == approx([0.3, 0.6])
    with pytest.raises(sumout.InvalidInputError, match="would replace the column `upper`"):
        program.run(marginals=True)
