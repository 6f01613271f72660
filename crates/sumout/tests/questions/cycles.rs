//! Reals that are not a forest: the planner's way from messages to cells to estimates.

use std::time::Duration;

use sumout::{Column, Error, Guarantee, Marginal, Method, Options, find_variable, parse_formula};

use crate::{Case, assert_close, declare};

const SIMPLEX: &str = "real x, y, z in [0, 1]\nbool a\nrequire a -> x + y + z <= 1\nweight 12 when a";

fn by(method: Method) -> Options {
    Options { method: Some(method), ..Options::default() }
}

/// Too dense for any exact method, but each comparison holds with probability 1/2, and the weights average to 1.
fn dense(count: usize) -> String {
    let pairs = (0..count).flat_map(|i| (0..i).map(move |j| (i, j)));
    let weight = |(i, j): (usize, usize)| {
        format!("weight (if b{i} <-> x{i} + {j}.5 * x{j} > 0 then 1.01 else 0.99)\n")
    };
    format!(
        "real {} in [-0.5, 0.5]\nbool {}\n{}",
        declare("x", count),
        declare("b", count),
        pairs.map(weight).collect::<String>()
    )
}

#[test]
fn every_question_works_on_a_simplex() {
    let mut case = Case::new(SIMPLEX);
    assert_close(case.z(), 3.0);
    assert_close(case.prob("a").unwrap(), 2.0 / 3.0);
    let best = case.ask().map_over(&[find_variable(&case.model.variables, "a").unwrap()]).unwrap();
    assert_eq!((best.value.states[0].1, best.guarantee), (1, Guarantee::Exact));
    let mut given = case.given(&["a", "z == 0.5"]);
    assert_close(given.z(), 1.5);
    assert_close(given.expect("x").unwrap(), 1.0 / 6.0);
    let Marginal::Real { mean, quantiles: Some(quantiles), .. } =
        Case::new(SIMPLEX).given(&["a"]).marginal("y")
    else {
        panic!()
    };
    assert_close(mean, 0.25);
    assert_close(quantiles[2], 1.0 - 0.5f64.cbrt());
}

#[test]
fn samples_on_a_simplex_are_exact() {
    let mut values = Vec::new();
    let answer = Case::new(SIMPLEX).given(&["a"]).ask().sample(20_000, |batch| {
        let Column::Values(drawn) = &batch.columns[0] else { panic!() };
        values.extend_from_slice(drawn);
        Ok(())
    });
    assert_eq!(answer.unwrap().guarantee, Guarantee::Exact);
    // Four standard errors.
    assert!((values.iter().sum::<f64>() / 20_000.0 - 0.25).abs() < 4.0 * (3.0 / 80.0 / 20_000f64).sqrt());
}

#[test]
fn an_empty_support_has_no_samples() {
    let error = Case::new(SIMPLEX).given(&["a", "x + y > 1"]).ask().sample(1, |_| Ok(())).unwrap_err();
    assert!(matches!(&error, Error::NoAnswer(reason) if reason.contains("impossible")), "{error}");
}

#[test]
fn a_query_may_close_a_cycle_in_a_forest() {
    let mut chain = Case::new("real w, x, y, z in [0, 1]\nrequire w < x < y < z");
    // The range of four uniform values is Beta(3, 2).
    assert_close(chain.prob("z - w < 0.5").unwrap(), 5.0 / 16.0);
    assert_close(chain.prob("w + x + y + z < 1").unwrap(), 1.0 / 24.0);
}

#[test]
fn an_estimate_follows_where_no_exact_method_can_finish() {
    let options = Options { time_limit: Duration::from_secs(20), ..Options::default() };
    let answer = Case::new(&dense(24)).with(options).ask().partition().unwrap();
    assert_eq!(answer.guarantee, Guarantee::Estimate);
    // Summing over each Boolean leaves a product of terms 1 + O(1e-4), whose mean is within 0.01 of 1.
    assert!(
        (answer.value.log - 24.0 * 2f64.ln()).abs() < 0.01 + 5.0 * answer.value.std_error.unwrap(),
        "{answer:?}"
    );
    let exact = Options { exact: true, time_limit: Duration::from_millis(200), ..Options::default() };
    assert!(matches!(Case::new(&dense(24)).with(exact).ask().partition(), Err(Error::OutOfBudget(_))));
}

#[test]
fn explain_says_what_makes_a_model_easy_or_hard() {
    let notes = |text: &str| {
        let facts = Case::new(text).ask().explain().unwrap().value;
        assert_eq!(facts.obstacle, None);
        facts.notes.join("\n")
    };
    assert!(notes(SIMPLEX).contains("the longest has 3") && notes(SIMPLEX).contains("easy"));
    assert!(notes(&dense(24)).contains("276 on several") && notes(&dense(24)).contains("hard"));
    let forced = Case::new(SIMPLEX).with(by(Method::ExactMessages)).ask().explain().unwrap();
    assert!(forced.value.obstacle.unwrap().contains("forest"));
}

#[test]
fn the_fairness_example_agrees_with_an_estimate() {
    for group in ["minority", "not minority"] {
        let mut case = Case::new(include_str!("../../../../examples/fairness.wmi")).given(&[group]);
        let queries = ["tree", "network"].map(|name| case.query(name, parse_formula));
        let exact = case.ask().prob(&queries).unwrap();
        assert_eq!(exact.guarantee, Guarantee::Exact);
        let estimate = case.with(by(Method::Sampling)).ask().prob(&queries).unwrap();
        for (exact, estimate) in exact.value.iter().zip(estimate.value) {
            assert!(
                (0.1..0.9).contains(&exact.value)
                    && (exact.value - estimate.value).abs() < 5.0 * estimate.std_error.unwrap()
            );
        }
    }
}

#[test]
fn a_weight_that_no_exact_method_takes_is_estimated_if_its_integral_is_finite() {
    let finite = "real x in [0, 1]\nweight 1 / (1 + x)";
    let mass = Case::new(finite).ask().partition().unwrap().value;
    assert!((mass.log - 2f64.ln().ln()).abs() < 5.0 * mass.std_error.unwrap());
    let exact = Options { exact: true, ..Options::default() };
    assert!(Case::new(finite).with(exact).ask().partition().unwrap_err().is_out_of_budget());
    let error = Case::new("real x in [0, 1]\nweight 1 / x").ask().partition().unwrap_err();
    assert!(!error.is_out_of_budget() && error.to_string().contains("divides by a real"), "{error}");
}

#[test]
fn a_weight_that_is_negative_only_outside_the_support_is_proper() {
    let cycle = "real x, y, z in [-1, 1]\nrequire x > y and y > z and x + z < 1.5";
    let cases = [
        ("real x\nenum k in {p, q, r}\nrequire k == q\nweight normal(x, 0, 1)\nweight 0.25 + 2 * x when k == p".to_owned(), false),
        ("real x, y in [-1, 1]\nrequire x > y and y > 0\nweight x".to_owned(), false),
        ("real x, y in [-1, 1]\nrequire x > y and y > -0.01\nweight x".to_owned(), true),
        ("real x, y, z in [-1, 1]\nrequire y > z and z > 0 and x > 0\nweight x + y".to_owned(), false),
        ("real x, y, z in [-1, 1]\nrequire y > z and z > -0.01 and x > 0\nweight x + y".to_owned(), true),
        (format!("{cycle} and z > 0\nweight x"), false),
        (format!("{cycle} and z > -0.01\nweight x"), true),
    ];
    for (text, is_signed) in cases {
        let case = Case::new(&text);
        let found = case.ask().marginals(&[sumout::VarId(0)]).unwrap();
        assert_eq!(!found.warnings.is_empty(), is_signed, "{text}");
        assert!(is_signed || case.ask().sample(100, |_| Ok(())).is_ok(), "{text}");
    }
}

#[test]
fn a_negative_part_far_from_zero_leaves_no_distribution() {
    let case = Case::new("real x\nweight 1.5 * normal(x, 100, 1) - 0.5 * normal(x, 200, 1)");
    assert_eq!(case.ask().sample(1, |_| Ok(())).unwrap_err(), Error::no_distribution());
}
