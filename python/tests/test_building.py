"""Models built in code, against their text and against NumPy."""

import itertools
import math
import pickle
from contextlib import nullcontext
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import sumout


@pytest.fixture
def model():
    return sumout.parse(
        "real x, y in [0, 1]\nbool a, b\nenum c, d in {red, green, blue}\nparam p = 0.3\nlet s = x + y"
    )


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("(a & ~b) | (x < y / 3)", "a and not b or x < y / 3"),
        ("a.implies(b) & (c != 'red') & (c == d)", "(a -> b) and c != red and c == d"),
        (
            "(a ^ b) & (a == (x >= 0.1)) | (a != 1) & a.iff(b)",
            "not (a <-> b) and (a <-> x >= 0.1) or not a and not b",
        ),
        ("1 - x - y > p", "1 - x - y > p"),
        ("abs(x - np.float64(2) * y) <= Fraction(1, 3)", "abs(x - 2 * y) <= 1/3"),
        ("c.isin(['red', 'blue']) & (s > np.int64(1))", "c != green and x + y > 1"),
        ("sumout.minimum(x, y, 0.5) < sumout.maximum(-x, 0.2)", "min(x, y, 0.5) < max(-x, 0.2)"),
        ("sumout.where(a, b, x > 0.7) & 'y < 0.3'", "(if a then b else x > 0.7) and y < 0.3"),
        ("sumout.any_of([a, sumout.all_of([b, True, x > y])])", "a or b and x > y"),
        (
            "2 / (1 + p) * (x - y) ** 2 - -x * sumout.where(a, y, 3)",
            "2 / 1.3 * (x - y)^2 + x * (if a then y else 3)",
        ),
        ("sumout.exp(-x) * sumout.normal(y, 0, 2)", "exp(-x) * normal(y, 0, 2)"),
    ],
)
def test_operators_mean_what_the_language_does(model, written, text):
    built = eval(written, globals() | {name: model[name] for name in "xyabcdps"})
    ask = model.prob if isinstance(built, sumout.Formula) else model.expect
    answer = ask(built)
    for same in (text, answer.query):
        assert (ask(same).rational, ask(same).value) == (answer.rational, approx(answer.value))


def test_python_keywords_say_what_to_write(model):
    x, a, b = model["x"], model["a"], model["b"]
    for slip in (lambda: a and b, lambda: not a, lambda: 0 <= x <= 1):
        with pytest.raises(TypeError, match="`a & b` for `a and b`"):
            slip()
    with pytest.raises(TypeError, match="need brackets"):
        _ = x < 1 & x > 0
    with pytest.raises(TypeError, match="where"):
        _ = x + a
    with pytest.raises(sumout.InvalidInputError, match="non-linear"):
        _ = x * x < 1
    with pytest.raises(sumout.InvalidInputError, match="another model"):
        model.copy().require(a)
    with pytest.raises(sumout.InvalidInputError, match="declared twice"):
        model.bool("p")
    with pytest.raises(sumout.InvalidInputError, match="no state"):
        _ = model["c"] == "pink"


def test_sums_may_be_long_and_may_branch():
    model = sumout.Model()
    x = model.real("x", 0, 1)
    assert model.expect(sum(x * n for n in range(30_000))).rational == Fraction(29_999 * 30_000, 4)
    stem = x + 1
    branches = [stem + 10, stem + 100, stem]
    assert [own.value for own in model.expect(branches)] == [11.5, 101.5, 1.5]


def test_parameters_definitions_and_queries():
    model = sumout.Model()
    x = model.real("x", 0, math.inf)
    model.weight(sumout.exp(-model.param("rate", 2) * x))
    model.query(model.let("late", x > 1))
    assert model.prob()[0].value == approx(math.exp(-2))
    model.set_parameters({"rate": 3})
    assert sumout.parse(model.to_text()).prob("late").value == approx(math.exp(-3))
    assert (model.parameters, x.bounds, model.variables) == ({"rate": 3}, (0, math.inf), ["x"])


def test_tables_of_any_layout_match_einsum():
    model, random = sumout.Model(), np.random.default_rng(0)
    a, b, c = model.bool("a"), model.enum("b", 3), model.enum("c", list("wxyz"))
    first, second = random.random((3, 2)).T, random.normal(size=(4, 3)).astype(np.float32)
    model.table([a, b], first)
    model.table(["c", b], second, log=True)
    model.table(c, [1, 0, 2, 3])
    joint = np.einsum("ab,cb,c->abc", first, np.exp(second.astype(float)), [1, 0, 2, 3])
    assert model.joint([a, b, c]).array() == approx(joint / joint.sum())
    with pytest.raises(sumout.InvalidInputError, match=r"needs the shape \[2, 3\]"):
        model.table([a, b], first.T)
    with pytest.raises(sumout.InvalidInputError, match="not negative"):
        model.table(a, [1, -1])


def test_conditional_tables_are_checked():
    model = sumout.Model()
    rain, grass = model.bool("rain"), model.enum("grass", ["dry", "wet"])
    with pytest.raises(sumout.InvalidInputError, match=r"the row \(rain = true\) .* sums to 0.9"):
        model.conditional(grass, rain, [[0.75, 0.25], [0, 0.9]])
    model.conditional(grass, [rain], [[0.75, 0.25], [0, 0.995]])
    with pytest.raises(sumout.InvalidInputError, match="cycle"):
        model.conditional(rain, [grass], np.full((2, 2), 0.5))
    with pytest.raises(sumout.InvalidInputError, match="two conditional tables"):
        model.conditional(grass, [], [0.5, 0.5])
    model.conditional(rain, [], [0.8, 0.2])
    assert model.marginals(rain, {grass: "wet"})[rain][True] == approx(0.5)


def test_a_grid_matches_enumeration():
    model, random = sumout.Model(), np.random.default_rng(1)
    unary, across, down = (
        random.normal(size=(2, 3, 2)),
        random.normal(size=(2, 2, 2, 2)),
        random.normal(size=(2, 2)),
    )
    with pytest.raises(sumout.InvalidInputError, match="do not fit"):
        model.grid("pixel", unary, across, log=True)
    cells = model.grid("pixel", unary, across, down, log=True)
    images = np.array(list(itertools.product([0, 1], repeat=6))).reshape(-1, 2, 3)
    row, column = np.indices((2, 3))
    scores = unary[row, column, images].sum((1, 2)) + down[images[:, 0], images[:, 1]].sum(1)
    scores += across[row[:, :2], column[:, :2], images[:, :, :2], images[:, :, 1:]].sum((1, 2))
    assert model.partition().log_z == approx(np.logaddexp.reduce(scores))
    assert (model.map().array(cells) == images[scores.argmax()]).all()
    assert model.marginals(cells).array(cells)[..., 1] == approx(np.average(images, 0, np.exp(scores)))
    assert cells[1, 2].name == "pixel[1,2]"


def test_arrays_of_reals():
    model = sumout.Model()
    order = model.reals("x", 4, 0, 1)
    model.require(*(low < high for low, high in itertools.pairwise(order)))
    assert model.marginals(order).array(order) == approx([0.2, 0.4, 0.6, 0.8])


def test_comparing_whole_arrays_says_what_to_write():
    model = sumout.Model()
    x = model.array("x", 3, 2)
    for slip in [lambda: x[:-1] != x[1:], lambda: x == 1, lambda: np.ones(3) == x]:
        with pytest.raises(TypeError, match="all_of"):
            slip()
    model.require(sumout.all_of(a != b for a, b in itertools.pairwise(x)))
    assert model.partition().value == 2


def test_labelled_entries_are_matched_to_states():
    model = sumout.Model()
    a, b, c = model.enum("a", ["x", "y"]), model.bool("b"), model.array("c", 2, 2)
    model.conditional(a, [], pd.Series(list("yyyx")).value_counts(normalize=True))
    model.conditional(b, a, pd.DataFrame([[0.9, 0.1], [0.2, 0.8]], ["y", "x"], [True, False]))
    model.tables([c], pd.Series([1.0, 1.0, 1.0, 0.0]).value_counts())
    model.table(a, pd.Series([1, 2]))
    assert model.joint([a, b]).array() == approx(np.array([[0.2, 0.05], [0.15, 1.35]]) / 1.75)
    assert model.prob(c[1] == 1).value == approx(0.75)
    with pytest.raises(sumout.InvalidInputError, match="axis 0 has the labels"):
        model.table([a, b], pd.DataFrame(np.eye(2), [False, True], ["x", "y"]))


def test_sets_and_masks_do_not_make_tables(model):
    with pytest.raises(TypeError, match="not a set"):
        model.table({"a", "b"}, [[1, 2], [3, 4]])
    with pytest.raises(TypeError, match="not a set"):
        model.enum("e", {"x", "y"})
    with pytest.raises(sumout.InvalidInputError, match="NaN"):
        model.table("a", np.ma.log([0, 2]), log=True)


def test_states_as_numpy_and_python_write_them():
    model = sumout.Model()
    size, flag = model.enum("size", ["XS", "X", "S"]), model.bool("flag")
    with pytest.raises(TypeError, match="list of states"):
        size.isin("XS")
    assert model.prob(size.isin([])).value == 0
    assert model.prob(flag == np.int64(1), given=flag).value == 1
    for name, states in {"p": [False, True], "q": np.array([False, True])}.items():
        assert model.map(given=model.enum(name, states) == np.False_)[name] is False


def test_a_network_that_was_read_stays_a_network(bakery):
    for network in [bakery.copy(), pickle.loads(pickle.dumps(bakery))]:
        sold = network.bool("sold")
        with pytest.raises(sumout.InvalidInputError, match="two conditional tables"):
            network.conditional("Oven", [], [0.5, 0.5])
        network.conditional(sold, "Oven", [[0.1, 0.9], [0.6, 0.4]])
        assert network.partition().value == approx(1)


def test_an_assignment_finds_an_array_by_its_names():
    model, other = sumout.Model(), sumout.Model()
    other.bool("first")
    ours, theirs = model.array("x", 3, ["p", "q"]), other.array("x", 3, ["p", "q"])
    model.tables([ours], [[3, 1], [1, 3], [3, 1]])
    for best in [model.map(), pickle.loads(pickle.dumps(model.map())), model.top(1)[0]]:
        assert best.array(ours).tolist() == best.array(theirs).tolist() == [0, 1, 0]


def test_comparisons_with_infinity_are_settled():
    model = sumout.Model()
    x = model.real("x", 0, 1)
    asked = [x < math.inf, -np.inf <= x, x != math.inf, x >= math.inf, x < -math.inf, x == -math.inf]
    assert [own.rational for own in model.prob(asked)] == [1, 1, 1, 0, 0, 0]
    assert model.expect(sumout.maximum(-math.inf, sumout.minimum(x, math.inf))).value == 0.5


def test_a_cycle_is_refused_exactly_when_the_child_is_an_ancestor():
    random = np.random.default_rng(0)
    for _ in range(40):
        model, above = sumout.Model(), np.zeros((8, 8), bool)
        nodes = model.array("n", 8, 2)
        for child in random.permutation(8):
            parents = random.choice(np.delete(np.arange(8), child), 2, replace=False)
            is_cycle = np.linalg.matrix_power(above | np.eye(8, dtype=bool), 8)[parents, child].any()
            with pytest.raises(sumout.InvalidInputError, match="cycle") if is_cycle else nullcontext():
                model.conditional(nodes[child], nodes[parents], np.full((2, 2, 2), 0.5))
                above[child, parents] = True


def test_an_array_of_marginals_agrees_with_each_one():
    model = sumout.Model()
    cells, reals = model.array("c", (2, 2), 3), model.reals("x", 2, 0, 1)
    model.tables([cells], np.arange(12).reshape(2, 2, 3))
    model.weight(reals[1])
    answer = model.marginals([reals, cells[1]])
    assert answer.array(cells[1, ::-1]) == pytest.approx(np.array([[9, 10, 11], [6, 7, 8]]) / [[30], [21]])
    assert answer.array(reals) == pytest.approx([1 / 2, 2 / 3])
    with pytest.raises(KeyError, match="0,0"):
        answer.array(cells)
