//! The weights of rules, from true values.

use sumout::{
    Column, Evidence, Guarantee, Inference, Observation, Options, Rational, RuleKind, VarId, learn_weights,
    likelihood_gain,
};

use super::sum_to_one;
use crate::Case;

/// Each of so many nodes on a ring has three labels that sum to one, a score for each, and labels like its neighbour's.
fn ring(nodes: u32, weights: [f64; 3]) -> Case {
    let reals = 3 * nodes;
    Case::atoms(reals as usize)
        .soft(
            weights[0],
            false,
            (0..reals).map(|real| (vec![(real, -1.0)], f64::from(real * real % 11) / 10.0)),
        )
        .soft(weights[1], true, (0..reals).map(|real| (vec![(real, 1.0), ((real + 3) % reals, -1.0)], 0.0)))
        .soft(weights[2], true, (0..nodes).map(|node| (vec![(3 * node, 1.0)], 0.0)))
        .rule(RuleKind::Equal, (0..nodes).map(|node| sum_to_one(3 * node..3 * node + 3)))
}

fn truth(case: &Case, values: impl IntoIterator<Item = (u32, f64)>) -> Evidence {
    let mut truth = Evidence::default();
    for (real, value) in values {
        let value = Observation::Value(Rational::try_from(value).unwrap());
        truth.observe(&case.model.variables, VarId(real), value).unwrap();
    }
    truth
}

/// One draw, of the reals that `is_seen` accepts.
fn drawn(case: &Case, is_seen: impl Fn(u32) -> bool) -> Evidence {
    let mut values = Vec::new();
    let keep = |batch: &sumout::Samples| {
        values.extend(
            batch.columns.iter().map(|own| if let Column::Values(own) = own { own[0] } else { f64::NAN }),
        );
        Ok(())
    };
    case.ask().sample(1, keep).unwrap();
    truth(case, (0..).zip(values).filter(|own| is_seen(own.0)))
}

#[test]
fn known_weights_are_recovered_from_a_draw_with_or_without_gaps() {
    let start = ring(500, [1.0; 3]);
    for (weights, hidden) in
        [([3.0, 8.0, 2.0], u32::MAX), ([3.0, 8.0, 2.0], 4), ([20.0, 90.0, 30.0], u32::MAX)]
    {
        let truth = drawn(&ring(500, weights), |real| real / 3 % hidden != 1);
        let found = learn_weights(&start.model, &truth, &start.options).unwrap();
        assert!(found.warnings.is_empty(), "{:?}", found.warnings);
        for ((value, error), weight) in found.value.values.iter().zip(&found.value.std_errors).zip(weights) {
            assert!(
                (value - weight).abs() < 3.5 * error.unwrap() && error.unwrap() < 0.3 * weight,
                "{found:?}"
            );
        }
    }
}

#[test]
fn weights_are_exact_on_lone_reals_and_stay_finite_and_positive() {
    let pull = |reals: std::ops::Range<u32>| reals.map(|real| (vec![(real, 1.0)], 0.0));
    let case = Case::atoms(30).soft(1.0, false, pull(0..10)).soft(1.0, true, pull(10..20)).soft(
        1.0,
        false,
        pull(20..30),
    );
    let truth = truth(&case, (0..30).map(|real| (real, [0.3, 0.0, 0.9][real as usize / 10])));
    let found = learn_weights(&case.model, &truth, &case.options).unwrap();
    let &[fitted, never_violated, opposed] = &found.value.values[..] else { unreachable!() };
    assert_eq!(found.guarantee, Guarantee::Exact);
    // Its likelihood is greatest at zero. The posterior has this mean, by the midpoint rule.
    let density = |weight: f64| (-(-weight).exp_m1() / weight).powi(-10) * (-11.0 * 0.9 * weight).exp();
    let grid = || (0..4000).map(|at| (f64::from(at) + 0.5) / 1000.0);
    let mean = grid().map(|own| own * density(own)).sum::<f64>() / grid().map(density).sum::<f64>();
    assert!(
        (opposed / mean - 1.0).abs() < 0.2 && found.warnings[0].contains("`w2`"),
        "{opposed}, not {mean}"
    );
    // At the maximum, the expected loss is the true loss, one more violation, and the pull of the Gaussian.
    let mean = 1.0 / fitted - 1.0 / fitted.exp_m1();
    assert!((10.0 * mean - 11.0 * 0.3 - fitted / 1e4).abs() < 1e-6);
    let mut alone = Case::atoms(1).soft(never_violated, true, pull(0..1));
    assert!(
        (10.0 * alone.expect("x0^2").unwrap() - 1.0 - never_violated / 1e4).abs() < 1e-6,
        "{never_violated}"
    );
}

#[test]
fn the_gain_in_likelihood_is_that_of_exact_masses() {
    let path = |weights: [f64; 2]| {
        let steps = (0..7).map(|real| (vec![(real, 1.0), (real + 1, -1.0)], 0.0));
        Case::atoms(8).soft(weights[0], false, steps).soft(
            weights[1],
            true,
            (0..8).map(|real| (vec![(real, 1.0)], -0.2)),
        )
    };
    let (from, to) = ([1.0, 6.0], [5.0, 0.5]);
    let truth = truth(&path(from), [(0, 0.2), (1, 0.6), (5, 0.5), (7, 0.9)]);
    let [before, after] = [from, to].map(path).map(|case| {
        Inference::new(&case.model, &truth, &case.options).partition().unwrap().value.log - case.z().ln()
    });
    let options = Options { precision: Some(0.02), ..Options::default() };
    let gain = likelihood_gain(&path(from).model, &truth, &to, &options).unwrap().value;
    assert!(
        (gain.value - (after - before)).abs() < 4.0 * gain.std_error.unwrap(),
        "{gain:?}, not {}",
        after - before
    );
}

#[test]
fn truth_that_breaks_a_hard_rule_is_reported() {
    let case = ring(4, [1.0; 3]);
    let truth = truth(&case, (0..12).map(|real| (real, if real == 0 { 0.9 } else { 1.0 / 3.0 })));
    let warnings = learn_weights(&case.model, &truth, &case.options).unwrap().warnings;
    assert!(
        warnings.iter().any(|own| own.contains("break 1 ground hard rules, the first of `rule 3`")),
        "{warnings:?}"
    );
}
