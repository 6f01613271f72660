//! Fitted messages against calculus, on the models that break naive numerics.

use std::f64::consts::{PI, SQRT_2};

use libm::{erfc, lgamma};
use sumout_hybrid::Arithmetic;
use sumout_model::{Error, Guarantee, Marginal, QUANTILE_LEVELS};

use crate::written::{Written, assert_close, assert_log, each};

fn upper_tail(z: f64) -> f64 {
    erfc(z / SQRT_2) / 2.0
}

fn ordered(count: usize, bounds: &str, weight: impl Fn(usize) -> String) -> Written {
    let variables = each(1..=count, |i| format!("real x{i} in {bounds}\nweight {}", weight(i)));
    Written::new(&(variables + &each(2..=count, |i| format!("require x{} <= x{i}", i - 1))))
}

#[test]
fn slopes_from_tiny_to_huge() {
    for slope in [1e-9_f64, -1e-9, 0.5, -30.0, 800.0, -800.0, 1e5, -1e9, 1e9] {
        // The weight is symmetric, so ordering six variables divides its integral by 6!.
        let one = slope.max(0.0) + (-(-slope.abs()).exp_m1() / slope.abs()).ln();
        let model = ordered(6, "[0, 1]", |i| format!("exp({slope:e} * x{i})"));
        assert_log(model.log_z(), 6.0 * one - lgamma(7.0));
    }
}

#[test]
fn order_statistics_far_in_their_tails() {
    let mut model = ordered(200, "[0, 1]", |_| "1".to_owned());
    assert_log(model.log_z(), -lgamma(201.0));
    assert_close(model.value("x1 > 0.5"), 0.5f64.powi(200));
    assert_close(model.value("x200 < 0.1"), 1e-200);
    assert_close(model.value("x100"), 100.0 / 201.0);
    assert_close(model.value("x1 < 1e-30"), 200e-30);
    assert_eq!(model.value("x1 > 0.5 and x9 < 0.5"), 0.0);
}

#[test]
fn a_race_of_exponentials() {
    let mut model = ordered(12, "[0, inf]", |i| format!("exp(-{i} * x{i})"));
    assert_log(model.log_z(), -(1..=12).map(|i| f64::from((i..=12).sum::<i32>()).ln()).sum::<f64>());
    assert_close(model.value("x1"), 1.0 / 78.0);
    assert_close(model.value("x1 > 5"), (-390f64).exp());
    assert_close(model.value("exp(77 * x1)"), 78.0);
    assert!(
        matches!(model.ask(&["exp(78 * x1)"], Arithmetic::Cheapest), Err(Error::NoAnswer(why)) if why.contains("diverges"))
    );
}

#[test]
fn mass_that_the_exponent_alone_would_miss() {
    // Only the last of 300 ordered variables has a weight. Its mode is at 299, not at 0.
    let mut gamma = ordered(300, "[0, inf]", |i| if i == 300 { "exp(-x300)" } else { "1" }.to_owned());
    assert_log(gamma.log_z(), 0.0);
    assert_close(gamma.value("x300"), 300.0);
    let mut far = Written::new(
        "real x, y\nweight normal(x, 0, 1) + normal(x, 1e4, 0.1)\nweight normal(y, 3 * x + 5e7, 2)",
    );
    assert_log(far.log_z(), 2f64.ln());
    assert_close(far.value("y > 5.001e7"), 0.5);
    let spike = Written::new("real x in [0, 1]\nweight 1 + normal(x, 0.3141, 1e-5)");
    assert_log(spike.log_z(), 2f64.ln());
}

#[test]
fn a_gaussian_walk() {
    let steps = each(2..=20, |i| format!("real x{i}\nweight exp(-(x{i} - x{})^2 / 2)", i - 1));
    let mut model = Written::new(&format!("real x1\nweight exp(-x1^2 / 2)\n{steps}"));
    assert_log(model.log_z(), 10.0 * (2.0 * PI).ln());
    assert_close(model.value("x20^2"), 20.0);
    assert_close(model.value("(x3 + x17)^2"), 26.0);
    assert_close(model.value("x16 > 66"), upper_tail(16.5));
    assert_close(model.value("x1 > 20 or x4 < -40"), 2.0 * upper_tail(20.0));
    assert!(model.value("x1 + x7").abs() < 1e-12);
    // Sparre Andersen: a symmetric walk stays positive for n steps with probability C(2n, n) / 4^n.
    let stays = (1..=20).map(|i| format!("x{i} > 0")).collect::<Vec<_>>().join(" and ");
    assert_close(model.value(&stays), (lgamma(41.0) - 2.0 * lgamma(21.0) - 20.0 * 4f64.ln()).exp());
}

#[test]
fn scales_and_offsets_do_not_matter() {
    for (centre, prior, noise) in
        [(0.0, 1e7_f64, 1.0_f64), (1.7e9, 1.0, 0.5), (-3.0, 1e-6, 1e-7), (1e3, 1e12, 1e11)]
    {
        let mut model = Written::new(&format!(
            "real x, y\nweight normal(x, {centre:e}, {prior:e}) * normal(y, x, {noise:e})"
        ));
        let answer = model.mass(Arithmetic::Fitted).unwrap();
        assert!(
            answer.value.log.abs() < if answer.guarantee == Guarantee::Exact { 1e-9 } else { 1e-5 },
            "{answer:?}"
        );
        if prior < 1e3 * noise {
            assert_close(model.value(&format!("(y - {centre:e})^2")), prior.hypot(noise).powi(2));
        }
    }
    let band = Written::new(
        "real x, y, z in [1e9, 1000000001]\nrequire abs(x - y) <= 1e-12 and abs(y - z) <= 1e-30",
    );
    assert_log(band.log_z(), 4e-42f64.ln());
}

#[test]
fn one_exponential_of_many_reals_is_split() {
    let model = Written::new("real a, b, c, d\nweight exp(-(a^2 + (b - a)^2 + (c - b)^2) / 2 - abs(d))");
    assert_log(model.log_z(), 1.5 * (2.0 * PI).ln() + 2f64.ln());
    let expanded = Written::new("real a, b, c\nweight exp(-a^2 - b^2 - c^2 + a * b + b * c)");
    assert_log(expanded.log_z(), 1.5 * PI.ln() - 0.5f64.ln() / 2.0);
}

#[test]
fn signed_weights_give_a_signed_mass_and_a_warning() {
    let mut model = Written::new("real x in [0, 3]\nweight (1 - x) * exp(x)");
    let mass = model.mass(Arithmetic::Cheapest).unwrap().value;
    assert_eq!(mass.sign, -1);
    assert_log(mass.log, (3f64.exp() + 2.0).ln());
    assert_eq!(model.ask(&["x < 1"], Arithmetic::Cheapest).unwrap().warnings.len(), 1);
    let mut proper = Written::new("real x in [0, 2]\nweight 1 - exp(-x)");
    assert_log(proper.log_z(), (1.0 + (-2f64).exp()).ln());
    assert!(proper.ask(&["x < 1"], Arithmetic::Cheapest).unwrap().warnings.is_empty());
    let cancelling = Written::new("real x in [-1, 1]\nweight x * exp(-x^2)").mass(Arithmetic::Cheapest);
    assert!(cancelling.unwrap_err().is_out_of_budget());
}

#[test]
fn divergence_is_decided_from_the_tails() {
    let divergent = [
        "real x in [0, inf]\nweight exp(x)",
        "real x in [0, inf]\nweight exp(-0.3 * x) * exp(0.1 * x) * exp(0.2 * x)",
        "real x\nweight exp(-x)",
        "real x, y\nweight exp(-(x - 0.3 * y)^2)",
        "real x, y\nweight exp(-x^2 - y^2 + 2.1 * x * y)",
        "real x in [-1, 1]\nreal y in [0, inf]\nweight x^2 * exp(-x * y)",
        "real x, y in [0, inf]\nrequire y <= x\nweight exp(y - x)",
        "bool a\nreal x in [0, inf]\nweight exp(-x) when a",
    ];
    for text in divergent {
        let error = Written::new(text).mass(Arithmetic::Cheapest).unwrap_err().to_string();
        assert!(
            error.contains("` diverges") && (error.contains("`x`") || error.contains("`y`")),
            "{text}: {error}"
        );
    }
    // Powers decide these, and all but the first are finite.
    let undecided = [
        "real x in [0, 1]\nreal y in [0, inf]\nweight exp(-x * y)",
        "real x in [0, 1]\nreal y in [0, inf]\nweight x * exp(-x * y)",
        "real x, z in [0, 1]\nreal y in [0, inf]\nrequire z < x\nweight exp(-x * y)",
        "real x in [1, inf]\nreal y, z in [0, inf]\nweight exp(-x * y) * exp(-x * z)",
        "real x, y in [0, inf]\nweight y * exp(-(x + y)^2) * exp(x^2)",
    ];
    for text in undecided {
        let error = Written::new(text).mass(Arithmetic::Cheapest).unwrap_err().to_string();
        assert!(error.starts_with("cannot tell"), "{text}: {error}");
    }
    let convergent = [
        ("real x in [1, 2]\nreal y in [0, inf]\nweight exp(-x * y)", 2f64.ln()),
        ("real x, y in [0, inf]\nrequire y <= x\nweight exp(y - 2 * x)", 0.5),
        ("real x, y\nweight exp(-x^2 - y^2 + 1.9 * x * y)", PI / (1.0 - 0.95f64.powi(2)).sqrt()),
        ("bool a\nreal x in [0, inf]\nrequire a or x <= 1\nweight exp(-x) when a", 2.0),
    ];
    for (text, want) in convergent {
        assert_log(Written::new(text).log_z(), want.ln());
    }
}

#[test]
fn a_marginal_has_moments_quantiles_and_a_density() {
    let model = Written::new("real x, y\nweight normal(x, 5, 3) * normal(y, x, 4)");
    let Marginal::Real { mean, variance, quantiles: Some(quantiles), distribution: Some(y) } =
        &model.marginals(Arithmetic::Cheapest)[1]
    else {
        panic!("a real has a distribution");
    };
    assert_close(*mean, 5.0);
    assert_close(*variance, 25.0);
    for (quantile, level) in quantiles.iter().zip(QUANTILE_LEVELS) {
        assert_close(upper_tail((5.0 - quantile) / 5.0), level);
        assert_close(y.cdf(*quantile), level);
    }
    assert_close(y.pdf(15.0), (-2f64).exp() / (50.0 * PI).sqrt());
}

#[test]
fn a_long_chain_and_a_large_star_are_fitted_unasked() {
    // The volume of a zigzag tends to 2 (2 / pi)^(n + 1).
    let count = 1000;
    let reals = each(0..count, |i| format!("real x{i} in [0, 1]"));
    let zigzag =
        Written::new(&(reals.clone() + &each(1..count, |i| format!("require x{} + x{i} <= 1", i - 1))));
    let answer = zigzag.mass(Arithmetic::Cheapest).unwrap();
    assert_eq!((answer.guarantee, answer.method.name()), (Guarantee::Exact, "fitted-messages"));
    assert_log(answer.value.log, 2f64.ln() + (count + 1) as f64 * (2.0 / PI).ln());
    let star = Written::new(&(reals + &each(1..count, |i| format!("require x{i} <= x0"))));
    assert_log(star.log_z(), -(count as f64).ln());
}

#[test]
fn exponents_that_are_not_quadratic() {
    // Each weight is the derivative of an exponential, so it has a closed form, and ordering two variables halves Z.
    for rate in [0.5_f64, -3.0, 40.0, -5000.0] {
        let log_integral = |from: f64, to: f64| {
            (rate * from).max(rate * to) + (-(-(rate * (to - from)).abs()).exp_m1() / rate.abs()).ln()
        };
        let cubic = ordered(2, "[1, 2]", |i| format!("3 * x{i}^2 * exp({rate} * x{i}^3)"));
        assert_log(cubic.log_z(), 2.0 * log_integral(1.0, 8.0) - 2f64.ln());
        let double = ordered(2, "[0, 1]", |i| format!("exp(x{i}) * exp({rate} * exp(x{i}))"));
        assert_log(double.log_z(), 2.0 * log_integral(1.0, 1f64.exp()) - 2f64.ln());
    }
    // The series of the integrand, term by term.
    let joint = Written::new("real x, y in [0, 1]\nweight exp(x * y^3)^2");
    let term = |n: i32| 2f64.powi(n) / lgamma(f64::from(n + 1)).exp() / f64::from((n + 1) * (3 * n + 1));
    assert_log(joint.log_z(), (0..30).map(term).sum::<f64>().ln());
}
