//! Learning, against differences, closed forms, known parameters, and inference on what was learned.

mod faults;
mod gradients;
mod maxima;
mod tables;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use sumout::{
    Answer, Cases, Column, Evidence, Fit, Format, Inference, Learner, Model, Observation, Options, Result,
    Training, find_variable, parse_model, parse_observation, parse_rational,
};

#[track_caller]
fn model(text: &str) -> Model {
    parse_model(text, Format::Language).unwrap()
}

/// The same model with other values of its parameters.
fn at(model: &Model, values: &[f64]) -> Model {
    let mut moved = model.clone();
    for (own, value) in moved.parameters.values_mut().zip(values) {
        *own = parse_rational(&format!("{value:e}")).unwrap();
    }
    moved
}

/// A header and rows, each ended by a semicolon or a line break, with commas between cells.
#[track_caller]
fn rows(model: &Model, text: &str) -> Cases {
    let mut lines = text.split([';', '\n']).map(|line| line.split(',').map(str::trim));
    let columns: Vec<_> =
        lines.next().unwrap().map(|name| find_variable(&model.variables, name).unwrap()).collect();
    let mut cases = Cases::new(&model.variables, &columns).unwrap();
    for cells in lines {
        cases.add_row();
        for (column, cell) in cells.enumerate() {
            if let Some(seen) = parse_observation(&model.variables, columns[column], cell).unwrap() {
                cases.observe(column, seen).unwrap();
            }
        }
    }
    cases
}

/// Draws from a model, in which each cell is missing with the chance that its variable's name is given.
fn draws(model: &Model, count: u64, seed: u64, missing: impl Fn(&str) -> f64 + Sync) -> Cases {
    let variables = &model.variables;
    let mut cases = Cases::new(variables, &variables.ids().collect::<Vec<_>>()).unwrap();
    let (options, mut random) =
        (Options { seed, ..Options::default() }, Xoshiro256PlusPlus::seed_from_u64(!seed));
    let keep = |samples: &sumout::Samples| {
        for row in 0..samples.rows {
            cases.add_row();
            for (variable, column) in variables.ids().zip(&samples.columns) {
                let seen = match column {
                    _ if random.random_bool(missing(&variables.name(variable))) => continue,
                    Column::States(states) => Observation::State(states[row]),
                    Column::Values(values) => {
                        Observation::Value(parse_rational(&format!("{:e}", values[row]))?)
                    }
                };
                cases.observe(variable.index(), seen)?;
            }
        }
        Ok(())
    };
    Inference::new(model, &Evidence::default(), &options).sample(count, keep).unwrap();
    cases
}

fn fit_with(model: &Model, cases: &Cases, training: Training, options: &Options) -> Result<Answer<Fit>> {
    let mut learner = Learner::new(model, training, options)?;
    learner.add(cases)?;
    learner.fit()
}

fn fit(model: &Model, cases: &Cases) -> Result<Answer<Fit>> {
    fit_with(model, cases, Training::default(), &Options::default())
}

fn values(fit: &Answer<Fit>) -> Vec<f64> {
    fit.value.parameters.iter().map(|own| own.value).collect()
}

/// By inference on each row, which shares nothing with learning's statistics.
fn log_likelihood(model: &Model, cases: &Cases) -> f64 {
    let (evidence, options) = (Evidence::default(), Options::default());
    let mut predictor = Inference::new(model, &evidence, &options).predictor(cases.columns(), &[]).unwrap();
    predictor.score(cases).unwrap().iter().map(|row| row.log_likelihood.unwrap()).sum()
}

#[track_caller]
fn assert_near(found: f64, wanted: f64, tolerance: f64) {
    assert!((found - wanted).abs() <= tolerance * wanted.abs().max(1.0), "{found}, not {wanted}");
}

const TRIANGLE: &str = "
    param a = 1.5
    param b = -2
    param c = 0.4
    real x, y in [0, 1]
    bool low
    require low -> x + y <= 1
    weight exp(a * x + b * y) when x + y <= 1
    weight exp(c) when low";

const SPINS: &str = "
    param field = 0.3
    param bond = 0.7
    param far = -0.5
    bool p, q, r, s
    enum k in {one, two, three}
    require p or q or k == two
    weight exp(field * ((if p then 1 else 0) + (if q then 1 else 0) + 2 * (if r then 1 else 0)))
    weight exp(bond) when p <-> q
    weight exp(bond) when q <-> r
    weight exp(bond) when r <-> s
    weight exp(far) when s and k != one
    weight 2 when k == three";
