//! The best values of reals.

use std::time::Duration;

use sumout::{Assignment, Bytes, Guarantee, Method, Options, RuleKind};

use super::{random_field, sum_to_one};
use crate::Case;

/// The best values, checked to be certified, feasible and rightly scored.
#[track_caller]
fn certified(case: &Case) -> (Vec<f64>, f64) {
    let answer = case.ask().map().unwrap();
    assert_eq!((answer.method, answer.guarantee), (Method::Convex, Guarantee::Exact));
    let (point, energy): (Vec<_>, _) =
        (answer.value.values.iter().map(|own| own.1).collect(), answer.value.energy.unwrap());
    assert!((0.0..=1e-6 * energy.max(1.0)).contains(&answer.value.gap()));
    if !case.model.rules.is_empty() {
        let (rescored, miss) = case.score(&point);
        assert!(
            (rescored - energy).abs() < 1e-9 && miss <= 1e-6,
            "{rescored} for {energy}, missing by {miss}"
        );
    }
    (point, energy)
}

#[track_caller]
fn assert_best(text: &str, values: &[f64], energy: f64) {
    let found = certified(&Case::new(text));
    let are_close = found.0.len() == values.len()
        && found.0.iter().zip(values).all(|(a, b)| (a - b).abs() < 1e-4 * b.abs().max(1.0));
    assert!(are_close && (found.1 - energy).abs() < 1e-6 * energy.abs().max(1.0), "{found:?} for {text}");
}

/// With no room for a Newton system, first-order steps do all the work.
fn cramped() -> Options {
    Options { memory_limit: Some(Bytes(1.0)), ..Options::default() }
}

#[test]
fn no_point_of_a_grid_is_below_the_bound() {
    for seed in 0..60 {
        let case = random_field(seed, 3, 8, [seed as usize % 3, 0]);
        let Assignment { upper_bound, .. } = case.ask().map().unwrap().value;
        let grid =
            (0..21 * 21 * 21).map(|at| [at % 21, at / 21 % 21, at / 441].map(|step| f64::from(step) / 20.0));
        let least = grid
            .map(|point| case.score(&point))
            .filter(|own| own.1 < 1e-12)
            .map(|own| own.0)
            .fold(f64::INFINITY, f64::min);
        assert!(-upper_bound <= least + 1e-12 && certified(&case).1 <= least + 1e-6, "seed {seed}");
    }
}

#[test]
fn every_solver_and_the_converted_model_reach_one_energy() {
    for seed in 0..24 {
        let hard = [[0, 0], [12, 0], [10, 6]][seed as usize % 3];
        let mut case = random_field(seed, 30, 120, hard);
        if seed % 6 == 0 {
            case.model.rules.remove(0);
        }
        let (energy, converted) = (certified(&case).1, certified(&case.converted()).1);
        let cramped = certified(&case.with(cramped())).1;
        assert!(
            (energy - converted).abs().max((energy - cramped).abs()) < 3e-6 * energy.max(1.0),
            "seed {seed}"
        );
    }
}

#[test]
fn a_long_constraint_shares_out_a_budget() {
    // Each real wants to be 1, and 200 of them may add up to 50.
    let wishes = (0..200).map(|real| (vec![(real, -1.0)], 1.0));
    let case =
        Case::atoms(201).soft(2.0, true, wishes).rule(RuleKind::AtMost, [(sum_to_one(0..200).0, -50.0)]);
    let (point, energy) = certified(&case);
    assert!((energy - 200.0 * 2.0 * 0.75 * 0.75).abs() < 1e-4 && (point[7] - 0.25).abs() < 1e-5);
    assert_eq!(point[200], 0.5, "a real in no rule takes the middle of its range");
}

#[test]
fn transitivity_is_solved_through_the_rules_that_matter() {
    // In each group of three, two pairs want to be 1 and all other pairs 0. Transitivity gives them 2/3 and the third
    // 1/3, in both directions, at a cost of 3 · (1/3)² in each.
    let count = 18;
    let pair = |a: u32, b: u32| a * (count - 1) + b - u32::from(b > a);
    let pairs = || (0..count).flat_map(|a| (0..count).filter(move |&b| b != a).map(move |b| (a, b)));
    let wishes = pairs().map(|(a, b)| match a / 3 == b / 3 && a.abs_diff(b) == 1 {
        true => (vec![(pair(a, b), -1.0)], 1.0),
        false => (vec![(pair(a, b), 1.0)], 0.0),
    });
    let triples = pairs().flat_map(|(a, b)| {
        let rule = move |c| (vec![(pair(a, b), 1.0), (pair(b, c), 1.0), (pair(a, c), -1.0)], -1.0);
        (0..count).filter(move |&c| c != a && c != b).map(rule)
    });
    let case = Case::atoms(pairs().count()).soft(1.0, true, wishes).rule(RuleKind::AtMost, triples);
    let (point, energy) = certified(&case.with(cramped()));
    assert!((energy - 4.0).abs() < 1e-5 && (point[pair(3, 5) as usize] - 1.0 / 3.0).abs() < 1e-2, "{energy}");
}

#[test]
fn a_heavy_weight_is_solved_as_the_hard_rule_it_stands_for() {
    let sums = || (0..100).map(|group| sum_to_one(3 * group..3 * group + 3));
    let negated = sums().map(|(terms, _)| (terms.iter().map(|own| (own.0, -1.0)).collect(), 1.0));
    let hard = certified(&random_field(2, 300, 1500, [0, 0]).rule(RuleKind::Equal, sums())).1;
    let soft = random_field(2, 300, 1500, [0, 0]).soft(1e6, false, sums().chain(negated));
    let soft = soft.with(cramped()).ask().map().unwrap();
    assert_eq!(soft.guarantee, Guarantee::Exact);
    assert!((soft.value.energy.unwrap() - hard).abs() < 2e-6 * hard);
}

#[test]
fn convex_models_of_the_language_are_recognised() {
    let log_root = 0.5 * std::f64::consts::TAU.ln();
    assert_best("real x\nweight normal(x, 3, 1)\nweight normal(x, 5, 1)", &[4.0], 1.0 + 2.0 * log_root);
    assert_best("real x, y\nweight exp(-(x^2 + x * y + y^2 - 3 * x))", &[2.0, -1.0], -3.0);
    assert_best("real x\nweight exp(-abs(x - 1) - abs(x - 2) - abs(x - 700))", &[2.0], 699.0);
    assert_best("real x, y in [0, 4]\nrequire x + y >= 3\nweight exp(-max(x, 2 * y, 0.5))", &[2.0, 1.0], 2.0);
    assert_best("real x in [0, 1]\nweight exp(-4 * max(0, x - 0.2)^2 + 2 * x)", &[0.45], -0.65);
    assert_best("real x in [0, 1]\nweight 2 * exp(min(x, 1 - x))", &[0.5], -0.5 - 2f64.ln());
    assert_best("real x, y\nrequire abs(x) + abs(y) <= 1\nweight exp(x + 2 * y)", &[0.0, 1.0], -2.0);
    assert_best("real x in [0, 1]\nweight exp(-3 * (0.7 - x)) when x < 0.7\nweight exp(-x)", &[0.7], 0.7);
    assert_best("real x in [0, 9]\nweight exp(-max(0, x - 3, 1 - x)^2 + 2 * x)", &[4.0], -7.0);
    assert_best("real x, y\nrequire y == x^2\nweight normal(x, 2, 1)", &[2.0, 4.0], log_root);
    let switched =
        Case::new("bool a\nreal x in [0, 2]\nrequire a -> x <= 1\nweight exp(if a then x else -x)");
    let best = switched.given(&["a"]).ask().map().unwrap().value;
    assert_eq!((best.states[0].1, best.values[0].1, best.energy), (1, 1.0, Some(-1.0)));
}

#[test]
fn other_continuous_models_are_refused_with_the_reason() {
    for (text, reason) in [
        ("real x in [0, 1]\nweight x", "not a product of positive constants and exponentials"),
        ("real x, y in [0, 1]\nweight exp(-x * y)", "not convex"),
        ("real x in [0, 1]\nweight exp(abs(x - 0.3))", "not convex"),
        ("real x in [0, 1]\nweight exp(-min(x, 0.3, 1 - x))", "not a convex sum"),
        ("real x in [0, 1]\nweight 2 when x < 0.5", "not a hinge"),
        ("real x in [0, 1]\nweight exp(-x) when x > 0.5", "not a hinge"),
        ("real x in [0, 1]\nrequire x < 0.2 or x > 0.8", "choice between regions"),
        ("real x in [0, 1]\nrequire abs(x - 0.5) > 0.2", "not a convex sum"),
        ("real x in [0, inf]\nweight exp(x / 1000)", "keeps growing along `x`"),
        ("bool a\nreal x in [0, 1]", "`a` is not observed"),
    ] {
        let message = Case::new(text).ask().map().unwrap_err().to_string();
        assert!(message.contains(reason), "{text}: {message}");
    }
    let rewarded = Case::atoms(1).soft(-1.0, false, [(vec![(0, 1.0)], -0.5)]);
    assert!(rewarded.ask().map().unwrap_err().to_string().contains("`rule 0` has the negative weight -1"));
}

#[test]
fn contradictions_are_named() {
    let field = || {
        let pairs = [(0, 1), (1, 2), (0, 2)].map(|(a, b)| (vec![(a, -1.0), (b, -1.0)], 0.7));
        Case::atoms(5)
            .rule(RuleKind::AtMost, [(vec![(3, 1.0), (4, 1.0), (0, 1.0)], -2.0)])
            .rule(RuleKind::AtMost, pairs)
    };
    let case = field().rule(RuleKind::Equal, [sum_to_one(3..5), sum_to_one(0..3)]);
    for error in [case.ask().map().unwrap_err(), case.ask().marginals(&[]).unwrap_err()] {
        let message = error.to_string();
        assert!(
            message.contains("`rule 1` and `rule 2` contradict") && message.contains("x0 + x1 + x2 = 1"),
            "{message}"
        );
        assert!(!message.contains("rule 0") && !message.contains("x3"), "{message}");
    }
    assert_eq!(case.z(), 0.0);
    let message = field().given(&["x0 == 0.1", "x4 > 0.5", "x1 <= 0.5"]).ask().map().unwrap_err().to_string();
    assert!(message.contains("impossible: `x0 == 0.1`, `x1 <= 0.5` cannot"), "{message}");
    assert!(field().given(&["x0 < 0"]).ask().map().unwrap_err().to_string().contains("impossible"));
}

#[test]
fn a_contradiction_is_named_in_its_own_component_however_long() {
    // Of 40 rising sequences of 60 reals, one must start above its end.
    let steps =
        (0..2400).filter(|real| real % 60 != 59).map(|real| (vec![(real, 1.0), (real + 1, -1.0)], 0.0));
    let case = Case::atoms(2400).rule(RuleKind::AtMost, steps);
    let case = case.rule(RuleKind::AtMost, [(vec![(1020, -1.0), (1079, 1.0)], 0.1)]);
    let message = case.ask().map().unwrap_err().to_string();
    assert!(message.contains("-x1020 + x1079 <= -0.1 and 54 more"), "{message}");
}

#[test]
fn a_solver_that_is_stopped_gives_a_true_bound() {
    let case = random_field(1, 3000, 24_000, [0, 0]);
    let (mut limit, energy) = (Duration::from_millis(1), certified(&case).1);
    let mut case = case;
    let answer = loop {
        case.options.time_limit = limit;
        match case.ask().map() {
            Ok(answer) => break answer,
            Err(error) => assert!(error.is_out_of_budget()),
        }
        limit = limit.mul_f64(1.5);
    };
    let best = &answer.value;
    assert!(best.log_score <= 1e-6 * energy - energy && -energy <= best.upper_bound);
    assert_eq!(answer.guarantee == Guarantee::Bounded, best.gap() > 1e-6 * best.energy.unwrap());
}
