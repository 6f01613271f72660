//! Rows scored together, against the same questions put one by one.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use sumout::{
    Cases, Encoding, Error, Evidence, Inference, Marginal, Model, Observation, Options, Prediction,
    RowCounts, Tables, VarId, Variables, parse_rational,
};

use crate::{Case, assert_close};

fn cases(
    model: &Model,
    columns: &[VarId],
    rows: impl IntoIterator<Item = Vec<Option<Observation>>>,
) -> Cases {
    let mut cases = Cases::new(&model.variables, columns).unwrap();
    for row in rows {
        cases.add_row();
        for (column, cell) in row.into_iter().enumerate() {
            cell.into_iter().for_each(|cell| cases.observe(column, cell).unwrap());
        }
    }
    cases
}

fn random_cases(model: &Model, columns: &[VarId], rows: usize, random: &mut Random) -> Cases {
    let mut cell = |&column: &VarId| {
        let state = random.random_range(0..model.variables.states(column).unwrap());
        random.random_bool(0.7).then_some(Observation::State(state))
    };
    cases(model, columns, (0..rows).map(|_| columns.iter().map(&mut cell).collect()))
}

/// Has zeros, repeated rows, one-state and unused variables, several components and conditional tables. Some
/// seeds give weights that need rescaling, and some give weights past the reach of that.
fn random_model(random: &mut Random) -> Model {
    let count = random.random_range(1..10);
    let mut model = Model::new(Variables::numbered((0..count).map(|_| random.random_range(1..=4))).unwrap());
    let (zeros, style) = ([0.0, 0.05, 0.3][random.random_range(0..3)], random.random_range(0..6));
    let has_logs = random.random_bool(0.2);
    model.tables = Tables::with_encoding(if has_logs { Encoding::Logs } else { Encoding::Weights });
    let mut ids: Vec<_> = model.variables.ids().collect();
    for _ in 0..random.random_range(0..14) {
        ids.shuffle(random);
        let scope = &ids[..random.random_range(0..=count.min(3))];
        let sizes: Vec<_> = scope.iter().map(|&id| model.variables.states(id).unwrap() as usize).collect();
        let weight = |_| match style {
            _ if random.random_bool(zeros) => 0.0,
            0 => f64::from(random.random_range(1..=2)),
            1 => 10f64.powi(random.random_range(200..=240)),
            2 => 10f64.powi(random.random_range(-140..=0)),
            3 => 10f64.powi(random.random_range(-300..=300)),
            _ => random.random(),
        };
        let mut values: Vec<_> = (0..sizes.iter().product()).map(weight).collect();
        for row in values.chunks_mut(sizes.last().copied().unwrap_or(1)).filter(|_| style == 4) {
            let sum = row.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            row.iter_mut().for_each(|value| *value /= sum);
        }
        values.iter_mut().filter(|_| has_logs).for_each(|value| *value = value.ln());
        model.add_table(scope, &values).unwrap();
    }
    model
}

/// Holds each row to the ordinary engine. That gets the row as indicator tables, so it needs no merging of evidence.
#[track_caller]
fn assert_agrees(model: &Model, evidence: &Evidence, cases: &Cases, targets: &[VarId]) -> RowCounts {
    let options = Options { threads: Some(1), ..Options::default() };
    let whole = Inference::new(model, evidence, &options).partition().unwrap().value;
    let mut predictor = match Inference::new(model, evidence, &options).predictor(cases.columns(), targets) {
        Err(Error::NoAnswer(_)) if whole.sign == 0 => return RowCounts::default(),
        prepared => prepared.unwrap(),
    };
    let predictions = predictor.score(cases).unwrap();
    assert_eq!((predictions.len(), whole.sign), (cases.len(), 1));
    for (row, found) in predictions.iter().enumerate() {
        let mut model = model.clone();
        for (&column, state) in cases.columns().iter().zip(cases.states(row)) {
            let allowed = (0..model.variables.states(column).unwrap())
                .map(|own| state.is_none_or(|state| state == own));
            let has_weights = model.tables.encoding() == Encoding::Weights;
            let entries: Vec<_> =
                allowed.map(f64::from).map(|one| if has_weights { one } else { one.ln() }).collect();
            model.add_table(&[column], &entries).unwrap();
        }
        let inference = Inference::new(&model, evidence, &options);
        assert_eq!(found.is_impossible(), inference.partition().unwrap().value.sign == 0);
        if found.is_impossible() {
            assert_eq!(
                (found.log_likelihood, found.posteriors.marginals.len()),
                (Some(f64::NEG_INFINITY), 0)
            );
            continue;
        }
        let wanted = inference.marginals(targets).unwrap().value;
        assert!((found.posteriors.mass.log - wanted.mass.log).abs() < 1e-10);
        assert!((found.log_likelihood.unwrap() - (wanted.mass.log - whole.log)).abs() < 1e-10);
        assert_eq!(found.posteriors.marginals.len(), targets.len());
        for (found, wanted) in found.posteriors.marginals.iter().zip(&wanted.marginals) {
            let (Marginal::Discrete(p), Marginal::Discrete(q)) = (&found.1, &wanted.1) else {
                unreachable!()
            };
            let is_close = |(p, q): (&f64, &f64)| (p - q).abs() <= 1e-10 * q.max(1e-300);
            assert!(
                found.0 == wanted.0 && p.len() == q.len() && p.iter().zip(q).all(is_close),
                "{p:?}, {q:?}"
            );
        }
    }
    predictor.summary().value
}

#[test]
fn the_circuit_agrees_with_elimination() {
    let (mut rows, mut impossible, mut planned, mut mixed) = (0, 0, 0, 0);
    for seed in 0..1500 {
        let random = &mut Random::seed_from_u64(seed);
        let model = random_model(random);
        let mut some = || {
            let mut ids: Vec<_> = model.variables.ids().filter(|_| random.random_bool(0.6)).collect();
            ids.shuffle(random);
            ids
        };
        let (columns, targets, mut evidence) = (some(), some(), Evidence::default());
        for variable in model.variables.ids() {
            let states = model.variables.states(variable).unwrap();
            let seen = match random.random_range(0..12) {
                0 => Observation::State(random.random_range(0..states)),
                1 => Observation::Likelihood(
                    (0..states).map(|_| f64::from(random.random_range(0..4))).collect(),
                ),
                _ => continue,
            };
            evidence.observe(&model.variables, variable, seen).unwrap();
        }
        let cases = random_cases(&model, &columns, random.random_range(0..36), random);
        let counts = assert_agrees(&model, &evidence, &cases, &targets);
        (rows, impossible, planned) =
            (rows + counts.rows, impossible + counts.impossible, planned + counts.planned);
        mixed += u32::from((1..counts.rows).contains(&counts.planned));
    }
    // Each path was taken: compiled rows, planned rows, and both in one batch.
    assert!(
        impossible > 1000 && (1000..rows / 3).contains(&planned) && mixed > 5,
        "{rows} {impossible} {planned} {mixed}"
    );
}

/// A hidden Markov chain, with its observed variables after the hidden ones.
fn chain(length: u32) -> Model {
    let mut model = Model::new(Variables::numbered(vec![2; 2 * length as usize]).unwrap());
    for step in 0..length {
        model.add_table(&[VarId(step), VarId(length + step)], &[0.999, 0.001, 0.99, 0.01]).unwrap();
        if step > 0 {
            model.add_table(&[VarId(step - 1), VarId(step)], &[0.9, 0.1, 0.3, 0.7]).unwrap();
        }
    }
    model
}

#[test]
fn rows_far_below_the_least_double_stay_compiled_and_ignore_the_threads() {
    let (model, evidence) = (chain(1000), Evidence::default());
    let (columns, targets): (Vec<_>, _) = ((1000..2000).map(VarId).collect(), [0, 500, 999].map(VarId));
    let cases = random_cases(&model, &columns, 40, &mut Random::seed_from_u64(0));
    assert_eq!(
        assert_agrees(&model, &evidence, &cases, &targets),
        RowCounts { rows: 40, ..Default::default() }
    );
    let [serial, parallel] = [1, 3].map(|threads| {
        let options = Options { threads: Some(threads), ..Options::default() };
        Inference::new(&model, &evidence, &options)
            .predictor(&columns, &targets)
            .unwrap()
            .score(&cases)
            .unwrap()
    });
    assert!(serial == parallel && serial.iter().all(|row| row.log_likelihood < Some(-1000.0)));
}

fn probability(prediction: &Prediction, state: usize) -> f64 {
    let Marginal::Discrete(probabilities) = &prediction.posteriors.marginals[0].1 else { unreachable!() };
    probabilities[state]
}

#[test]
fn formulas_and_conditions_are_compiled_too() {
    let case = Case::new("bool a, b, c\nweight 3 when a\nweight 1e200").given(&["a or b"]);
    let rows = [None, Some(0), Some(1)].map(|b| vec![b.map(Observation::State)]);
    let mut predictor = case.ask().predictor(&[VarId(1)], &[VarId(0)]).unwrap();
    let found = predictor.score(&cases(&case.model, &[VarId(1)], rows)).unwrap();
    for (found, (mass, a)) in found.iter().zip([(7.0, 6.0 / 7.0), (3.0, 1.0), (4.0, 0.75)]) {
        assert_close(found.posteriors.mass.log.exp(), 2e200 * mass);
        assert_close(found.log_likelihood.unwrap().exp(), mass / 7.0);
        assert_close(probability(found, 1), a);
    }
    assert_eq!(predictor.summary().value, RowCounts { rows: 3, ..Default::default() });
    assert!(predictor.score(&cases(&case.model, &[VarId(0)], [])).is_err());
}

#[test]
fn reals_are_integrated_row_by_row() {
    let value = |text: &str| vec![parse_rational(text).ok().map(Observation::Value)];
    let case = Case::new("real x in [0, 1]\nbool a\nweight x when a");
    let rows = cases(&case.model, &[VarId(0)], ["0.25", "missing", "2"].map(value));
    let found = case.ask().predictor(&[VarId(0)], &[VarId(1)]).unwrap().score(&rows).unwrap();
    assert_close(found[0].log_likelihood.unwrap().exp(), 1.25 / 1.5);
    assert_close(probability(&found[0], 1), 0.2);
    assert_close(probability(&found[1], 1), 1.0 / 3.0);
    assert!(found[2].is_impossible());

    // A model of `a` given `x` has posteriors, although it is no density of `x`.
    let case = Case::new("real x\nbool a\nweight exp(x) when a");
    let mut predictor = case.ask().predictor(&[VarId(0)], &[VarId(1)]).unwrap();
    let found = predictor.score(&cases(&case.model, &[VarId(0)], [value("0")])).unwrap();
    assert_close(probability(&found[0], 1), 0.5);
    assert!(found[0].log_likelihood.is_none() && predictor.summary().warnings[0].contains("diverges"));
}

#[test]
fn a_log_likelihood_that_rounding_would_lose_is_withheld() {
    for (log_scale, wanted) in [("1e3", Some(0.75)), ("1e18", None)] {
        let case = Case::new(&format!("bool a\nweight 3 when a\nweight exp({log_scale})"));
        let mut predictor = case.ask().predictor(&[VarId(0)], &[]).unwrap();
        let found = predictor.score(&cases(&case.model, &[VarId(0)], [vec![Some(Observation::State(1))]]));
        match (found.unwrap()[0].log_likelihood, wanted) {
            (Some(found), Some(wanted)) => assert_close(found.exp(), wanted),
            (None, None) => assert!(predictor.summary().warnings[0].contains("rounding")),
            unequal => panic!("{unequal:?}"),
        }
    }
}
