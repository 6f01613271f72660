//! Whole runs of PSL projects, against closed forms.

use sumout::psl::{self, Job, Outcome, Phase, Project};
use sumout::{Evidence, Format, Inference, Marginal, Model, Options, format_model, parse_model};

fn project(rules: &[&str], predicates: &str) -> Project {
    let config = format!("{{'rules': {rules:?}, 'predicates': {{{predicates}}}}}");
    Project::from_json(&config, "project.json".as_ref()).unwrap()
}

fn run(project: &Project, job: Job) -> Outcome {
    psl::run(project, &job, &Options::default()).unwrap().value
}

#[test]
fn a_target_in_no_rule_is_uniform_whatever_its_row_says() {
    let project = project(&["1: X('a') <= 0"], "'X/1': {'targets': [['a'], ['b', 0.9], ['c']]}");
    let inferred = run(&project, Job { marginals: true, ..Job::default() }).inferred.unwrap();
    assert_eq!(inferred.map.values[1..], [0.5, 0.5]);
    let wanted = [0.5, 1.0 / 12.0, 0.025, 0.975, 0.0];
    for (column, wanted) in inferred.posterior.unwrap().summaries().iter().zip(wanted) {
        assert!((column[1] - wanted).abs() < 1e-9, "{column:?}");
    }
}

/// The three rules on all targets have orthogonal rows, and meet at (0.8, 0.5, 0.2, 0.3). The fourth pulls against a
/// fifth along the remaining direction, so the energy is that of two squares at half their distance: 2 · 0.2².
#[test]
fn squared_rules_of_equal_weight_and_unlike_signs_reach_their_optimum() {
    let rules = [
        "1: X('a') + X('b') - X('c') - X('d') = 0.8 ^2",
        "1: X('a') - X('b') + X('c') - X('d') = 0.2 ^2",
        "1: X('a') - X('b') - X('c') + X('d') = 0.4 ^2",
        "1: X('a') + X('b') + X('c') + X('d') <= 1.6 ^2",
        "1: X('a') + X('b') + X('c') + X('d') >= 2 ^2",
    ];
    let map = run(&project(&rules, "'X/1': {'targets': [['a'], ['b'], ['c'], ['d']]}"), Job::default())
        .inferred
        .unwrap()
        .map;
    assert!((map.answer.value.energy.unwrap() - 0.08).abs() < 1e-6);
    assert!(map.values.iter().zip([0.8, 0.5, 0.2, 0.3]).all(|(found, wanted)| (found - wanted).abs() < 1e-3));
}

#[test]
fn a_negative_weight_has_its_marginals_and_no_map() {
    let project = project(&["-2: !X(A)"], "'X/1': {'targets': [['a']]}");
    let model = psl::ground(&project, Phase::Infer, &Options::default()).unwrap().model;
    assert!((moments(&model)[1] - (1.0 / (1.0 - (-2f64).exp()) - 0.5)).abs() < 1e-9);
    assert!(psl::run(&project, &Job::default(), &Options::default()).is_err());
}

/// Under `w: !X(A)` each atom has the density `w exp(-w x) / (1 - exp(-w))`, and the likeliest w matches the mean.
#[test]
fn the_learned_weight_is_the_likeliest_and_is_carried_to_inference() {
    let (weight, log_density) = (3.0_f64, |w: f64, x: f64| (w / (1.0 - (-w).exp())).ln() - w * x);
    let mean = 1.0 / weight - 1.0 / weight.exp_m1();
    let rows = |value: String| (0..200).map(|at| format!("[{at}{value}]")).collect::<Vec<_>>().join(", ");
    let predicate = format!(
        "'X/1': {{'targets': {{'learn': [{}, ['hidden']], 'infer': [['a']]}}, 'evaluations': ['ContinuousEvaluator'],
                  'truth': {{'learn': [{}], 'infer': [['a', 0.1]]}}}}",
        rows(String::new()),
        rows(format!(", {}", mean * 200.0 / 201.0))
    );
    let job = Job { marginals: true, likelihood_gain: true };
    let Outcome { learned, inferred, .. } = run(&project(&["X(A) <= 1 .", "0.5: !X(A)"], &predicate), job);
    let (learned, inferred) = (learned.unwrap().value, inferred.unwrap());
    // The prior counts one more row, and its Gaussian factor moves the weight by about 3e-5.
    assert!((learned.rules[1].weight.unwrap() - weight).abs() < 1e-3, "{learned:?}");
    assert_eq!(
        learned.text,
        format!("X(A) <= 1 .\n{}: !X(A)\n", inferred.grounding.rules[1].weight.unwrap())
    );
    assert_eq!(learned.std_errors.iter().map(Option::is_some).collect::<Vec<_>>(), [false, true]);
    let error = inferred.posterior.unwrap().scores[0].figures[1].1.unwrap();
    assert!((error - (mean - 0.1)).abs() < 1e-4);
    let gain = inferred.likelihood_gain.unwrap().value.value;
    assert!((gain - (log_density(weight, 0.1) - log_density(0.5, 0.1))).abs() < 1e-3, "{gain}");
}

/// The log of Z, then each mean.
fn moments(model: &Model) -> Vec<f64> {
    let (evidence, options) = (Evidence::default(), Options { exact: true, ..Options::default() });
    let answer =
        Inference::new(model, &evidence, &options).marginals(&Vec::from_iter(model.variables.ids())).unwrap();
    let mean = |(_, marginal): &(_, Marginal)| {
        if let Marginal::Real { mean, .. } = marginal { *mean } else { f64::NAN }
    };
    [answer.value.mass.log].into_iter().chain(answer.value.marginals.iter().map(mean)).collect()
}

#[test]
fn every_writer_keeps_the_density() {
    let rules = [
        "2: X('a') >= 0.7 ^2",
        "1.5: X('b') = 0.25",
        "X('a') + 2 * X('b') = 1.2 .",
        "X('a') <= 0.9 .",
        "X('c') <= 0 .",
    ];
    let project = project(&rules, "'X/1': {'targets': [['a'], ['b'], ['c']]}");
    let model = psl::ground(&project, Phase::Infer, &Options::default()).unwrap().model;
    // The midpoint rule along `a`. It has cells that end at the kink, and an error near 1e-11.
    let points = (0..90_000).map(|at| (f64::from(at) + 0.5) * 1e-5);
    let weight = |a: f64| 1e-5 * (-2.0 * (0.7 - a).max(0.0).powi(2) - 1.5 * (0.35 - a / 2.0).abs()).exp();
    let mass: f64 = points.clone().map(weight).sum();
    let mean = points.map(|a| a * weight(a)).sum::<f64>() / mass;
    let written = [Format::Language, Format::SmtLib]
        .map(|format| parse_model(&format_model(&model, format).unwrap(), format).unwrap());
    for found in written.iter().chain([&model]).map(moments) {
        let wanted = [mass.ln(), mean, 0.6 - mean / 2.0, 0.0];
        assert!(found.iter().zip(wanted).all(|(found, wanted)| (found - wanted).abs() < 1e-8), "{found:?}");
    }
    assert!([Format::Uai, Format::Bif].into_iter().all(|format| format_model(&model, format).is_err()));
}
