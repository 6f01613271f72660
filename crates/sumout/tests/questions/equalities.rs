//! Equalities that define a real, against closed forms and against substitution by hand.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use sumout::{Column, Marginal};

use crate::{Case, assert_close, declare};

#[test]
fn a_definition_has_no_jacobian_and_keeps_its_bounds() {
    let mut case = Case::new("real x in [0, 1]\nreal y in [0, inf]\nrequire y == 1 - 2 * x\nweight y");
    assert_close(case.z(), 0.25);
    assert_close(case.prob("y < 0.5").unwrap(), 0.25);
    assert_close(case.prob("y == 1 - 2 * x").unwrap(), 1.0);
    // The density of y is 2y on [0, 1].
    let Marginal::Real { mean, variance, quantiles, distribution } = case.marginal("y") else { panic!() };
    let distribution = distribution.unwrap();
    assert_close(mean, 2.0 / 3.0);
    assert_close(variance, 1.0 / 18.0);
    assert_close(quantiles.unwrap()[1], 0.5);
    assert_close(distribution.pdf(0.3), 0.6);
    assert_close(distribution.cdf(0.3), 0.09);
    assert_close(distribution.quantile(0.64), 0.8);

    let mut observed = case.given(&["y == 0.3"]);
    assert_close(observed.z(), 0.25 * 0.6);
    assert_close(observed.expect("x").unwrap(), 0.35);
}

#[test]
fn definitions_by_branch_equal_a_named_term() {
    let conditions = [
        ("a", "not a"),
        ("x < 0.4", "2 * x >= 0.8"),
        ("x < 0.4", "x > 0.4"),
        ("a and x < z", "not a or z <= x"),
    ];
    let shapes = [
        "require ($C) -> y == $S\nrequire ($D) -> y == $T",
        "require (($C) and y == $S) or (($D) and y == $T)",
        "require if $C then y == $S else ($T) + 0 * x == y",
        "require y == if $C then $S else $T",
        "real w\nrequire y == w + 1\nrequire (($C) and w == $S - 1 and w < 9) or (($D) and w < 9 and w == $T - 1)",
    ];
    for seed in 0..40 {
        let random = &mut Random::seed_from_u64(seed as u64);
        let [s, t] = ["x", "z"]
            .map(|real| format!("{} * {real} + {}", random.random_range(-2..3), random.random_range(0..2)));
        let (holds, fails) = conditions[seed % 4];
        let model = |middle: &str| {
            let text = format!("bool a\nreal x, z in [0, 1]\n{middle}\nweight 1 + y^2 when a");
            Case::new(&text.replace("$C", holds).replace("$D", fails).replace("$S", &s).replace("$T", &t))
        };
        let mut named = model("let y = if $C then $S else $T\nrequire -1 <= y <= 1.5");
        let mut defined = model(&format!("real y in [-1, 1.5]\n{}", shapes[seed % 5]));
        assert_close(defined.z(), named.z());
        assert_close(defined.prob("y > x").unwrap(), named.prob("y > x").unwrap());
        let Marginal::Real { mean, variance, .. } = defined.marginal("y") else { panic!() };
        assert_close(2.0 + mean, named.expect("2 + y").unwrap());
        assert_close(1.0 + variance + mean * mean, named.expect("1 + y^2").unwrap());
    }
}

#[test]
fn branches_need_to_cover_only_the_support() {
    let text = "enum e in {p, q, r}\nreal y\nrequire e == p -> y == 1\nrequire e == q -> y == 4\nweight y";
    assert_close(Case::new(&format!("{text}\nrequire e != r")).z(), 5.0);
    assert_close(Case::new(text).given(&["e == q"]).z(), 4.0);
    let case = Case::new(&format!("{text}\nrequire e == r -> y == 2"));
    assert_eq!(case.ask().map().unwrap().value.states[0].1, 1);
    assert_close(case.given(&["y == 2"]).z(), 2.0);
}

#[test]
fn other_equalities_are_errors_and_never_zero() {
    let cases = [
        ("x + y == 1", "no volume"),
        ("x + 1 == 2 * y", "no volume"),
        ("y == x and x == z + 1 and z == y", "cycle"),
        ("y == 2 * y", "cycle"),
        ("y == x and y == z", "two definitions"),
        ("y == x or y == z", "two definitions"),
        ("(x < 0.6 -> y == 0) and (x > 0.4 -> y == 1)", "two definitions"),
        ("a -> y == x", "unequal dimension"),
        ("(x < 0.4 -> y == 0) and (x > 0.6 -> y == 1)", "unequal dimension"),
        ("y == x or z == x", "no volume"),
        ("a <-> y == x", "no volume"),
    ];
    for (support, wanted) in cases {
        let case = Case::new(&format!("bool a\nreal x, y, z in [0, 1]\nrequire {support}"));
        let message = case.ask().partition().unwrap_err().to_string();
        assert!(message.contains(wanted) && message.contains("no volume"), "{support}: {message}");
    }
    let sum = Case::new("real x, y, z in [0, 1]\nrequire y == x + z").given(&["y == 0.5"]);
    assert!(sum.ask().partition().unwrap_err().to_string().contains("can be observed only"));
}

#[test]
fn a_condition_that_fixes_a_real_is_an_observation() {
    let model = || Case::new("real x, y in [0, 1]\nrequire y < x\nweight x");
    assert_close(model().given(&["x == 3/10"]).z(), 0.09);
    assert_close(model().given(&["x == 0.3 and y > 0.1"]).expect("x + y").unwrap(), 0.5);
    assert_eq!(model().given(&["x == 0.3", "x == 0.4"]).z(), 0.0);
    assert_eq!(model().given(&["x == 2", "y == 0"]).z(), 0.0);
}

#[test]
fn a_chain_of_definitions_may_be_longer_than_expressions_are_deep() {
    let links: String = (1..20_000).map(|at| format!("require y{} == y{at} + 1\n", at - 1)).collect();
    let mut case = Case::new(&format!("real {}\n{links}require 0 <= y19999 <= 1", declare("y", 20_000)));
    assert_close(case.expect("y0").unwrap(), 19_999.5);
}

#[test]
fn samples_have_the_observed_and_the_defined_reals() {
    let case = Case::new("bool a\nreal x, z in [0, 1]\nreal y\nrequire y == if a then x + z else -x")
        .given(&["z == 0.25"]);
    let mut values = Vec::new();
    let drawn = case.ask().sample(4000, |batch| {
        use Column::{States, Values};
        let [States(a), Values(x), Values(z), Values(y)] = &batch.columns[..] else { panic!("four columns") };
        for row in 0..batch.rows {
            assert_eq!((z[row], y[row]), (0.25, if a[row] == 1 { x[row] + 0.25 } else { -x[row] }));
        }
        values.extend_from_slice(y);
        Ok(())
    });
    assert_eq!((drawn.is_ok(), values.len()), (true, 4000));
    // The standard deviation of y is 0.69, so this is five standard errors.
    assert!((values.iter().sum::<f64>() / 4000.0 - 0.125).abs() < 0.055);
}

#[test]
fn an_estimated_definition_has_the_precision_of_a_marginal() {
    let options = sumout::Options { method: Some(sumout::Method::Sampling), ..Default::default() };
    let case = Case::new("real x, y in [0, 1]\nreal z\nrequire z == 1000 + x * y\nweight x").with(options);
    let found = case.ask().marginals(&[sumout::VarId(2)]).unwrap();
    let [(_, Marginal::Real { mean, variance, .. })] = found.value.marginals[..] else { panic!("{found:?}") };
    let error = found.value.std_error.unwrap();
    assert!((mean - 1000.0 - 1.0 / 3.0).abs() < 5.0 * error && error < 0.003, "{found:?}");
    assert!((variance - 1.0 / 18.0).abs() < 0.003 && found.warnings.is_empty(), "{found:?}");
}
