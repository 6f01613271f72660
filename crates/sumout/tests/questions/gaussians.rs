//! Models that are one Gaussian, against a Kalman filter and against the other exact methods.

use std::f64::consts::TAU;
use std::time::Duration;

use sumout::{Column, Guarantee, Marginal, Method, Options};

use crate::{Case, assert_close, declare};

/// A cycle with a factor on three reals, one that is no square, and a switch that the evidence settles.
const TANGLE: &str = "real a, b, c, d, e\nbool wide\nweight normal(a, 1, if wide then 2 else 1)\n\
    weight normal(b, 2 * a, 1)^2\nweight normal(c, a - b, 0.5) * normal(d, c, 1) * 3\n\
    weight exp(-(d - b) * (d - 2) / 10)\nweight normal(e, d + 4, 0.1) / normal(a, 0, 9)";

fn by(method: Method) -> Options {
    Options { method: Some(method), ..Options::default() }
}

fn summary(marginal: Marginal) -> Vec<f64> {
    let Marginal::Real { mean, variance, quantiles: Some(quantiles), distribution: Some(own) } = marginal
    else {
        panic!("{marginal:?}")
    };
    [mean, variance, own.pdf(1.5), own.cdf(1.5)].into_iter().chain(quantiles).collect()
}

#[test]
fn a_chain_matches_its_kalman_filter_however_narrow_the_links() {
    for link in [1.0, 1e-3, 1e-6] {
        let mut text = format!("real {}\nweight normal(x0, 10, 10)", declare("x", 200));
        let (mut mean, mut variance, mut log_z) = (10.0, 100.0, 0.0);
        for at in 0..200 {
            if at > 0 {
                text += &format!("\nweight normal(x{at}, x{}, {link})", at - 1);
                variance += link * link;
            }
            let seen = f64::from(10 + at * 37 % 7);
            text += &format!("\nweight normal({seen}, x{at}, 2)");
            let (miss, spread): (f64, f64) = (seen - mean, variance + 4.0);
            log_z -= ((TAU * spread).ln() + miss * miss / spread) / 2.0;
            (mean, variance) = (mean + miss * variance / spread, 4.0 * variance / spread);
        }
        let case = Case::new(&text);
        let answer = case.ask().partition().unwrap();
        assert_eq!((answer.method, answer.guarantee), (Method::Gaussian, Guarantee::Exact));
        assert!((answer.value.log - log_z).abs() < 1e-9, "{answer:?}, not {log_z}");
        let last = summary(case.marginal("x199"));
        assert_close(last[0], mean);
        assert_close(last[1], variance);
    }
}

#[test]
fn every_question_agrees_with_search() {
    let [mut own, mut search] =
        [Method::Gaussian, Method::Cells].map(|method| Case::new(TANGLE).given(&["wide"]).with(by(method)));
    assert_close(own.z(), search.z());
    for name in ["a", "e"] {
        let [own, other] = [&own, &search].map(|case| summary(case.marginal(name)));
        own.iter()
            .zip(other)
            .for_each(|(own, other)| assert!((own - other).abs() < 1e-8, "{own}, not {other}"));
    }
    for term in ["a * e", "(a + 2 * c - e)^2 - 3 * b", "a^2 * e^2", "exp(b) * abs(e)"] {
        assert_close(own.expect(term).unwrap(), search.expect(term).unwrap());
    }
    for formula in ["a + e > 30", "a > 0 and e < b + 3"] {
        assert_close(own.prob(formula).unwrap(), search.prob(formula).unwrap());
    }
}

#[test]
fn draws_have_the_joint_moments() {
    let (mut case, mut products) = (Case::new(TANGLE).given(&["wide"]), Vec::new());
    let answer = case.ask().sample(20_001, |batch| {
        let [Column::Values(a), .., Column::Values(e), Column::States(wide)] = &batch.columns[..] else {
            panic!()
        };
        assert!(wide.iter().all(|&state| state == 1));
        products.extend(a.iter().zip(e).map(|(a, e)| a * e));
        Ok(())
    });
    assert_eq!((answer.unwrap().method, products.len()), (Method::Gaussian, 20_001));
    let (mean, square) = (case.expect("a * e").unwrap(), case.expect("(a * e)^2").unwrap());
    let error = ((square - mean * mean) / 20_001.0).sqrt();
    assert!((products.iter().sum::<f64>() / 20_001.0 - mean).abs() < 4.0 * error);
}

#[test]
fn a_far_bound_holds_however_large_the_term_beyond_it() {
    let mut own = Case::new("real x in [-41, 41]\nweight normal(x, 0, 1)").with(by(Method::Gaussian));
    assert_eq!(own.expect("if x > 41 then 1e400 else 0").unwrap(), 0.0);
    assert_close(own.expect("if x > 41 then 1e400 else 2").unwrap(), 2.0);
    let mut other = Case::new("real x in [-41, 41]\nreal y\nweight normal(x, 0, 1) * normal(y, x, 0.001)")
        .with(by(Method::Gaussian));
    assert!(other.expect("if y > 42 then 1e400 else 0").unwrap_err().to_string().contains("bounds"));
    assert_close(other.prob("y > 0").unwrap(), 0.5);
}

#[test]
fn a_vague_prior_is_exact() {
    let text = "real x, y, z\nweight normal(x, 0, 1e9) * normal(y, x, 0.7) * normal(z, y, 1.3)";
    let mut case = Case::new(text).with(by(Method::Gaussian));
    assert_close(case.z(), 1.0);
    assert_close(case.expect("(z - x)^2").unwrap(), 0.49 + 1.69);
    assert_close(case.expect("z^2").unwrap(), 1e18);
}

#[test]
fn the_error_of_an_estimate_spans_a_ridge_that_it_missed() {
    let models = [
        "real x, y, z\nweight normal(x, 0, 1e9) * normal(y, x, 1) * normal(z, y, 1)",
        "real m, x, y\nweight normal(m, 0, 1) * normal(x, m, 1e12) * exp(-2 * abs(y - 3 * x))",
    ];
    for (text, method) in models.iter().flat_map(|text| [Method::Grid, Method::Sampling].map(|by| (text, by)))
    {
        let options = Options { time_limit: Duration::from_millis(500), precision: Some(0.3), ..by(method) };
        match Case::new(text).with(options).ask().partition() {
            Ok(answer) => {
                assert!(answer.value.log.abs() < 4.0 * answer.value.std_error.unwrap(), "{answer:?}")
            }
            Err(error) => assert!(error.is_out_of_budget(), "{error}"),
        }
    }
}

#[test]
fn a_ridge_that_the_draws_cover_lets_an_estimate_settle() {
    for method in [Method::Grid, Method::Sampling] {
        let case = Case::new("real x, y\nweight normal(x, 0, 60) * normal(y, x, 1)");
        let answer = case.with(Options { precision: Some(0.05), ..by(method) }).ask().partition().unwrap();
        assert!(answer.warnings.is_empty() && answer.value.log.abs() < 0.2, "{answer:?}");
    }
}

#[test]
fn search_refuses_a_curvature_that_underflows() {
    let above = |deviation: &str| {
        let case = Case::new(&format!("real x\nweight normal(x, 0, {deviation})"));
        case.with(by(Method::Cells)).prob(&format!("x > {deviation}"))
    };
    assert_close(above("1e150").unwrap(), 0.158_655_253_931_457);
    for deviation in ["1e160", "1e200"] {
        assert!(above(deviation).is_err(), "{deviation}");
    }
}

#[test]
fn a_near_bound_or_a_flat_direction_is_left_to_other_methods() {
    let bounded = |range: &str| Case::new(&format!("real x in {range}\nweight normal(x, 0, 1)"));
    assert_eq!(bounded("[-13, 50]").ask().partition().unwrap().method, Method::Gaussian);
    assert_eq!(bounded("[-13, 50]").prob("x < -14").unwrap(), 0.0);
    assert_close(bounded("[0, 50]").z(), 0.5);
    assert_close(bounded("[-50, 50]").expect("exp(50 * x - 1250)").unwrap(), 0.5);
    let flat = Case::new("real x, y, z\nweight normal(x, 0.3 * y, 0.7) * normal(y, z / 7, 3)");
    assert!(flat.ask().partition().unwrap_err().to_string().contains("diverges"));
    // Rounding loses the broad prior beside the link.
    let lost =
        Case::new("real x, y\nweight normal(x, 0, 3) * normal(y, x, 1e-15)").with(by(Method::Gaussian));
    assert!(lost.ask().partition().unwrap_err().to_string().contains("cancel"));
}
