//! Expectations of differences that are far smaller than the reals themselves, against closed forms.

use sumout::{Guarantee, parse_term};

use crate::Case;

/// An exact answer keeps its promise, and an estimate is within five standard errors.
#[track_caller]
fn honest(model: &str, term: &str, wanted: f64, magnitude: f64) -> Guarantee {
    let mut case = Case::new(&model.replace("; ", "\n"));
    let query = case.query(term, parse_term);
    let answer = case.ask().expect(&[query]).unwrap();
    let allowed = 1e-9 * magnitude + 5.0 * answer.value[0].std_error.unwrap_or(0.0);
    assert!((answer.value[0].value - wanted).abs() <= allowed, "{model}: {answer:?}");
    answer.guarantee
}

#[test]
fn a_term_that_vanishes_along_a_narrow_link_keeps_its_mass() {
    let cases = [
        ("real x in [0, 100]; real y", 0.1),
        ("real x, y; bool a; weight normal(x, 0, 1)", 0.003),
        ("real x, y; bool a; weight normal(x, 0, 1)", 0.001),
        ("real x, y; weight normal(x, 1e7, 1)", 0.001),
    ];
    for (start, deviation) in cases {
        let (model, variance) = (format!("{start}; weight normal(y, x, {deviation})"), deviation * deviation);
        assert_eq!(honest(&model, "(x - y)^2", variance, variance), Guarantee::Exact, "{model}");
        honest(&model, "(x - y)^3 + (x - y)^2 / 1000", variance / 1000.0, variance * deviation);
        honest(&model, "x - y", 0.0, 0.8 * deviation);
        honest(&model, "x^2 - 2 * x * y + y^2", variance, variance);
    }
}

#[test]
fn powers_of_a_difference_far_from_zero_are_not_lost_in_their_monomials() {
    for mean in ["3", "100", "2000", "1e5", "1e8"] {
        let model = format!("real x, y; bool a; weight normal(x, {mean}, 1) * normal(y, {mean}, 1)");
        for (power, wanted, magnitude) in [(1, 0.0, 1.1), (2, 2.0, 2.0), (3, 0.0, 4.5), (4, 12.0, 12.0)] {
            let guarantee = honest(&model, &format!("(x - y)^{power}"), wanted, magnitude);
            assert!(guarantee == Guarantee::Exact || (mean, power) == ("1e8", 1), "{model}: {power}");
        }
    }
    // Each is an exponential on a unit interval, one rising and one falling.
    let e = 1f64.exp();
    let (mean, square) = (1.0 / (e - 1.0), (e - 2.0) / (e - 1.0));
    let wanted = 2.0 * (square - mean * mean) + (2.0 * mean - 1.0).powi(2);
    for start in [1_000_000, 1_700_000_000] {
        honest(
            &format!("real x, y in [{start}, {}]; weight exp(x - y)", start + 1),
            "(x - y)^2",
            wanted,
            wanted,
        );
    }
}

#[test]
fn a_decay_too_slow_for_doubles_is_not_called_divergence() {
    let error = Case::new("real x\nweight normal(x, 0, 1e200)").prob("x > 1e200").unwrap_err();
    assert!(error.to_string().contains("too small for a double"), "{error}");
}
