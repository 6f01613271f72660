//! The four evaluators, on cases that are small enough to score by hand.

use sumout_model::Budget;

use crate::{assert_refused, ground, project};

/// The figures of an evaluator on `X`, to nine decimals; -1 for one that is not defined.
pub fn figures(evaluator: &str, options: &[(&str, &str)], atoms: &str, values: &[f64]) -> Vec<f64> {
    let rule = if atoms.split('?').next().unwrap().split_whitespace().count() == 2 {
        "1: !X(A)"
    } else {
        "1: !X(A, B)"
    };
    let mut project = project(rule, atoms).unwrap();
    project.add_evaluation("x", evaluator).unwrap();
    options.iter().for_each(|(name, value)| project.set_option(name, value));
    let grounding = ground(Ok(project.clone())).unwrap();
    let truth = project.truth(&grounding, &Budget::unlimited()).unwrap();
    let scores = project.evaluate(&grounding, &truth, values).unwrap().remove(0);
    scores.figures.iter().map(|figure| (figure.1.unwrap_or(-1.0) * 1e9).round() / 1e9).collect()
}

#[test]
fn continuous_errors_cover_the_targets_that_have_a_truth() {
    let (atoms, values) = ("X a?1, X b?0.5, X c?, X d?", [0.9, 1.2, 0.5, 0.5]);
    let class = "org.linqs.psl.evaluation.statistics.ContinuousEvaluator";
    assert_eq!(figures(class, &[], atoms, &values), [0.25, 0.4, 0.5]);
    assert_eq!(figures(class, &[("eval.closetruth", "true")], atoms, &values), [0.25, 0.45, 0.5]);
    assert_eq!(figures(class, &[], "X a?", &[0.5]), [-1.0; 3]);
}

#[test]
fn discrete_figures_follow_the_threshold() {
    let (atoms, values) = ("X a?1, X b?1, X c?1, X d?1, X e?0", [0.9, 0.5, 0.7, 0.2, 0.6]);
    assert_eq!(figures("DiscreteEvaluator", &[], atoms, &values), [0.75, 0.6, 0.75, 0.75, 0.0, 0.0]);
    let strict = [("discreteevaluator.threshold", "0.8")];
    assert_eq!(figures("DiscreteEvaluator", &strict, atoms, &values), [0.4, 0.4, 1.0, 0.25, 0.25, 1.0]);
}

#[test]
fn a_tied_category_gets_its_share() {
    let (atoms, values) = ("X a p?1, X a q?0, X b p?0, X b q?1", [0.6, 0.4, 0.5, 0.5]);
    assert_eq!(figures("CategoricalEvaluator", &[], atoms, &values), [0.75]);
    let by_first = [("categoricalevaluator.categoryindexes", "0")];
    assert_eq!(figures("CategoricalEvaluator", &by_first, atoms, &values), [1.0]);
}

#[test]
fn auroc_is_the_share_of_pairs_in_the_right_order() {
    let truths: Vec<_> = (0..40).map(|at| at * 7 % 5 < 2).collect();
    let values: Vec<_> = (0..40).map(|at| f64::from(at * at % 11) / 10.0).collect();
    let atoms: Vec<_> =
        truths.iter().enumerate().map(|(at, &truth)| format!("X {at}?{}", u8::from(truth))).collect();
    let class = |wanted| values.iter().zip(&truths).filter(move |case| *case.1 == wanted).map(|case| case.0);
    let pairs = class(true)
        .flat_map(|high| class(false).map(move |low| (f64::from(high > low) + f64::from(high >= low)) / 2.0));
    let auroc = figures("RankingEvaluator", &[], &atoms.join(","), &values)[0];
    assert!((auroc - pairs.sum::<f64>() / (16.0 * 24.0)).abs() < 1e-9);
    assert_eq!(
        figures("AUCEvaluator", &[], "X a?1, X b?0, X c?1", &[0.9, 0.8, 0.7]),
        [0.5, 0.791666667, 0.25]
    );
    assert_eq!(figures("AUCEvaluator", &[], "X a?1", &[0.9]), [-1.0, 1.0, -1.0]);
}

#[test]
fn an_evaluator_in_java_is_refused_by_name() {
    assert_refused(project("1: !X(A)", "X a?").unwrap().add_evaluation("X", "my.Own"), "Java class `Own`");
}
