//! Z, marginals, expectations and samples.

use sumout::{
    Cases, Column, Guarantee, Marginal, Marginals, Method, Observation, Options, RuleKind, VarId,
    parse_formula, parse_rational, parse_term,
};

use super::{random_field, sum_to_one};
use crate::{Case, assert_close};

impl Case {
    #[track_caller]
    fn posteriors(&self) -> Marginals {
        self.ask().marginals(&self.model.variables.ids().collect::<Vec<_>>()).unwrap().value
    }
}

/// The mean, the variance and the quantiles of each real.
fn summaries(found: &Marginals) -> Vec<(f64, f64, Option<[f64; 5]>)> {
    let summary = |own: &(_, Marginal)| match own.1 {
        Marginal::Real { mean, variance, quantiles, .. } => (mean, variance, quantiles),
        Marginal::Discrete(_) => unreachable!(),
    };
    found.marginals.iter().map(summary).collect()
}

/// Errors over their standard errors must look standard normal.
#[track_caller]
fn assert_honest(scores: &[f64]) {
    let spread = (scores.iter().map(|score| score * score).sum::<f64>() / scores.len() as f64).sqrt();
    let worst = scores.iter().fold(0.0, |worst, score| score.abs().max(worst));
    assert!((0.6..1.3).contains(&spread) && worst < 4.5, "a spread of {spread}, and {worst} at worst");
}

/// Five labels that sum to one, each pulled towards a score.
fn labels() -> Case {
    let scores = (0..5).map(|real| (vec![(real, -1.0)], f64::from(real) / 5.0));
    Case::atoms(5).soft(6.0, true, scores).rule(RuleKind::Equal, [sum_to_one(0..5)])
}

/// A cycle of implications makes three reals equal, and then two inequalities pin a fourth.
fn implied() -> Case {
    let cycle = [(0, 1), (1, 2), (2, 0)].map(|(a, b)| (vec![(a, 1.0), (b, -1.0)], 0.0));
    Case::atoms(5)
        .soft(
            3.0,
            false,
            [(vec![(0, -1.0)], 0.8), (vec![(2, 1.0), (4, -1.0)], 0.0), (vec![(3, -1.0), (4, 1.0)], -0.5)],
        )
        .rule(RuleKind::AtMost, cycle)
        .rule(RuleKind::AtMost, [(vec![(0, 1.0), (1, -1.0), (3, 1.0)], 0.0)])
}

/// A path on which neighbours are tied so tightly that single moves hardly change the whole.
fn stiff() -> Case {
    let ties = (0..3).flat_map(|real| [1.0, -1.0].map(|sign| (vec![(real, sign), (real + 1, -sign)], 0.0)));
    Case::atoms(4).soft(60.0, true, ties).soft(2.0, false, [(vec![(0, 1.0)], 0.0)])
}

fn fields() -> Vec<Case> {
    let random = |seed| random_field(seed, 2 + seed as usize % 2, 6, [seed as usize % 3, seed as usize % 2]);
    let negative = Case::atoms(2).soft(-4.0, true, [(vec![(0, 1.0), (1, -1.0)], 0.1)]);
    let at_most_one =
        Case::atoms(4).soft(3.0, false, [(vec![(1, -1.0)], 0.5)]).rule(RuleKind::AtMost, [sum_to_one(0..4)]);
    let weighted =
        Case::atoms(4).rule(RuleKind::Equal, [(vec![(0, 0.5), (1, 2.0), (2, -1.0), (3, 1.0)], -1.0)]);
    (0..8).map(random).chain([labels(), implied(), stiff(), negative, at_most_one, weighted]).collect()
}

#[test]
fn one_real_has_its_closed_form_at_any_weight() {
    for weight in [1e-3, 2.0, 1e9] {
        let case = Case::atoms(1).soft(weight, false, [(vec![(0, 1.0)], 0.0)]);
        let Marginal::Real { mean, quantiles, distribution, .. } = case.marginal("x0") else {
            unreachable!()
        };
        let mass = -(-weight).exp_m1();
        assert_close(case.z(), mass / weight);
        assert_close(mean, 1.0 / weight - 1.0 / weight.exp_m1());
        assert_close(quantiles.unwrap()[4], -(-0.975 * mass).ln_1p() / weight);
        assert_close(distribution.as_ref().unwrap().cdf(mean), -(-weight * mean).exp_m1() / mass);
        assert_close(distribution.unwrap().pdf(mean), weight * (-weight * mean).exp() / mass);
    }
    let narrow = Case::atoms(1).soft(1e12, true, [(vec![(0, 1.0)], -0.3), (vec![(0, -1.0)], 0.3)]);
    assert_close(summaries(&narrow.posteriors())[0].1, 0.5e-12);
}

#[test]
fn a_bare_simplex_is_a_dirichlet() {
    let found = Case::atoms(6).rule(RuleKind::Equal, [sum_to_one(0..6)]).posteriors();
    assert_close(found.mass.log.exp(), 1.0 / 120.0);
    for (mean, variance, quantiles) in summaries(&found) {
        assert_close(mean, 1.0 / 6.0);
        assert_close(variance, 5.0 / 252.0);
        assert_close(quantiles.unwrap()[2], 1.0 - 0.5f64.powf(0.2));
    }
}

#[test]
fn exact_answers_are_those_of_the_converted_model() {
    for (at, mut case) in fields().into_iter().enumerate().filter(|own| own.0 != 8) {
        let (found, mut converted) = (case.posteriors(), case.converted());
        assert!(found.accuracy.iter().all(|own| own.guarantee == Guarantee::Exact), "field {at}");
        assert_close(found.mass.log.exp(), converted.z());
        assert_close(case.z(), converted.z());
        for (real, (mean, ..)) in summaries(&found).into_iter().enumerate() {
            assert!((mean - converted.expect(&format!("x{real}")).unwrap()).abs() < 1e-9, "field {at}");
        }
        assert!(
            (case.prob("x0 < 0.1 + x1").unwrap() - converted.prob("x0 < 0.1 + x1").unwrap()).abs() < 1e-9
        );
    }
}

#[test]
fn chains_agree_with_exact_marginals_within_their_errors() {
    let mut scores = Vec::new();
    for mut case in fields().into_iter().chain([stiff().given(&["x0 < 0.1 or x0 > 0.7", "x3 > 0.05"])]) {
        let exact = summaries(&case.posteriors());
        for seed in 0..6 {
            case = case.by(Method::Sampling, 0.004, seed);
            let found = case.posteriors();
            for ((sampled, exact), accuracy) in summaries(&found).iter().zip(&exact).zip(&found.accuracy) {
                assert_eq!(accuracy.guarantee == Guarantee::Exact, exact.1 == 0.0);
                let Some(error) = accuracy.std_error else { continue };
                assert!(
                    error <= 0.004
                        && accuracy.r_hat <= Some(1.05)
                        && accuracy.effective_sample_size >= Some(200.0)
                );
                assert!(
                    (sampled.1 / exact.1 - 1.0).abs() < 0.35
                        && (sampled.2.unwrap()[1] - exact.2.unwrap()[1]).abs() < 0.3 * exact.1.sqrt()
                );
                scores.push((sampled.0 - exact.0) / error);
            }
        }
    }
    assert_honest(&scores);
}

#[test]
fn estimates_of_z_and_of_queries_cover_the_exact_values() {
    let (mut masses, mut values) = (Vec::new(), Vec::new());
    for (seed, mut case) in (0..).zip(fields()) {
        let queries = [case.query("x0 < 0.1 + x1", parse_formula), case.query("x0 * x1", parse_term)];
        let (log, exact) = (case.z().ln(), case.ask().expect(&queries).unwrap().value);
        for seed in [seed, seed + 100] {
            case = case.by(Method::Sampling, 0.02, seed);
            let (mass, sampled) =
                (case.ask().partition().unwrap().value, case.ask().expect(&queries).unwrap().value);
            masses.extend(mass.std_error.filter(|&error| error > 0.0).map(|error| (mass.log - log) / error));
            let pairs = sampled.iter().zip(&exact).filter(|own| own.0.std_error > Some(0.0));
            values.extend(
                pairs.map(|(sampled, exact)| (sampled.value - exact.value) / sampled.std_error.unwrap()),
            );
        }
    }
    assert_honest(&masses);
    assert_honest(&values);
}

#[test]
fn a_query_on_a_few_reals_of_many_covers_its_exact_value() {
    let path = (0..79).flat_map(|real| [1.0, -1.0].map(|by| (vec![(real, by), (real + 1, -by)], 0.0)));
    let mut case = Case::atoms(80).soft(6.0, false, path).soft(3.0, false, [(vec![(38, 1.0)], 0.0)]);
    let (queries, mut scores) =
        ([case.query("x40 < 0.3", parse_formula), case.query("x40", parse_term)], Vec::new());
    let exact = case.ask().expect(&queries).unwrap();
    assert_eq!(exact.guarantee, Guarantee::Exact);
    for seed in 0..12 {
        case = case.by(Method::Sampling, 0.02, seed);
        let sampled = case.ask().expect(&queries).unwrap().value;
        let pairs = sampled.iter().zip(&exact.value);
        scores.extend(pairs.map(|(own, exact)| (own.value - exact.value) / own.std_error.unwrap()));
    }
    assert_honest(&scores);
}

#[test]
fn a_large_volume_is_annealed() {
    // The 45 reals of an increasing sequence fill 1/45! of the box.
    let order = (0..44).map(|real| (vec![(real, 1.0), (real + 1, -1.0)], 0.0));
    let case = Case::atoms(45).rule(RuleKind::AtMost, order).by(Method::Sampling, 0.5, 0);
    let (mass, exact) =
        (case.ask().partition().unwrap().value, -(1..=45).map(|k| f64::from(k).ln()).sum::<f64>());
    assert!((mass.log - exact).abs() < 4.0 * mass.std_error.unwrap(), "{mass:?}, not {exact}");
}

#[test]
fn samples_hold_the_hard_rules_and_have_the_exact_means() {
    for (case, method) in [
        (labels(), None),
        (labels(), Some(Method::Sampling)),
        (implied(), None),
        (implied(), Some(Method::Sampling)),
    ] {
        let case = case.given(&["x4 < 0.2 or x4 > 0.4"].as_slice()[..usize::from(method.is_some())]);
        let (exact, mut rows) = (summaries(&case.posteriors()), Vec::new());
        let case = case.with(Options { method, ..Options::default() });
        let answer = case.ask().sample(2001, |batch| {
            let value = |column: &Column, row: usize| {
                if let Column::Values(values) = column { values[row] } else { f64::NAN }
            };
            rows.extend(
                (0..batch.rows)
                    .map(|row| batch.columns.iter().map(|own| value(own, row)).collect::<Vec<_>>()),
            );
            Ok(())
        });
        assert_eq!((answer.unwrap().guarantee == Guarantee::Exact, rows.len()), (method.is_none(), 2001));
        assert!(rows.iter().all(|row| case.score(row).1 < 1e-9));
        for (real, (mean, variance, _)) in exact.into_iter().enumerate() {
            let found = rows.iter().map(|row| row[real]).sum::<f64>() / 2001.0;
            assert!((found - mean).abs() <= 5.0 * (variance / 2001.0).sqrt(), "x{real}: {found}, not {mean}");
        }
    }
}

#[test]
fn each_atom_says_how_it_was_found_on_any_number_of_threads() {
    let mut case = random_field(2, 40, 160, [5, 3]);
    let lone = case.model.variables.add("lone", case.model.variables.domain(VarId(0)).clone()).unwrap();
    let found = [1, 3].map(|threads| {
        case.options.threads = Some(threads);
        case.posteriors()
    });
    assert_eq!((summaries(&found[0]), &found[0].accuracy), (summaries(&found[1]), &found[1].accuracy));
    assert_eq!(
        [0, lone.index()].map(|at| found[0].accuracy[at].guarantee),
        [Guarantee::Estimate, Guarantee::Exact]
    );
    assert!(!found[0].mass.is_known());
    assert_eq!(case.ask().marginals(&[lone]).unwrap().guarantee, Guarantee::Exact);
}

#[test]
fn no_question_ignores_the_rules() {
    // Given x0, the density of x1 is exp(-2 max(0, x0 - x1)).
    let field = |text: &str| Case::new(text).soft(2.0, false, [(vec![(0, 1.0), (1, -1.0)], 0.0)]);
    let (plain, tail) = ("real x0, x1 in [0, 1]", (1.0 - (-2f64).exp()) / 2.0);
    assert_close(field(plain).given(&["x0 == 1"]).z(), tail);
    assert_close(field(plain).given(&["x0 == 1"]).by(Method::Cells, 1.0, 0).z(), tail);
    assert_close(field(plain).given(&["x0 == 1", "x1 < 0.5 or x1 > 0.5"]).z(), tail);
    assert!(field(plain).ask().top(2, &[]).is_err() && field(plain).ask().max_marginals(&[]).is_err());
    let message =
        field(plain).given(&["x1 > 0.1", "x0 < 0 or x0 > 1"]).prob("x1 < 0.5").unwrap_err().to_string();
    assert!(message.contains("impossible: `x0 < 0 or x0 > 1` cannot"), "{message}");

    let mixed = field(&format!("{plain}\nbool a\nrequire a <-> x1 < 0.6")).given(&["x0 == 1"]);
    assert_eq!(mixed.ask().map_over(&[VarId(2)]).unwrap().value.states, [(VarId(2), 0)]);

    let (case, mut rows) = (field(plain), Cases::new(&field(plain).model.variables, &[VarId(0)]).unwrap());
    rows.add_row();
    rows.observe(0, Observation::Value(parse_rational("1").unwrap())).unwrap();
    let scored = case.ask().predictor(&[VarId(0)], &[VarId(1)]).unwrap().score(&rows).unwrap();
    assert_close(scored[0].log_likelihood.unwrap().exp(), tail / case.z());
}

#[test]
fn long_equalities_that_depend_on_each_other_leave_room() {
    // A doubly stochastic matrix: by symmetry, each entry has the mean 1/25.
    let rows = (0..25).map(|row| sum_to_one(25 * row..25 * row + 25));
    let columns = (0..25).map(|column| ((0..25).map(|row| (25 * row + column, 1.0)).collect(), -1.0));
    let case = Case::atoms(625).rule(RuleKind::Equal, rows.chain(columns));
    let found = case.ask().marginals(&[VarId(0), VarId(624)]).unwrap().value;
    assert!(summaries(&found).iter().all(|own| (own.0 - 0.04).abs() < 0.01), "{:?}", summaries(&found));
}
