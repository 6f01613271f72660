//! The public API on models in the model language, against enumeration and closed forms.

mod cancellation;
mod cycles;
mod equalities;
mod formulas;
mod gaussians;
mod hinges;
mod learning;
mod map;
mod marginal_map;
mod prediction;
mod psl;
mod rankings;

use sumout::{
    Evidence, ExprId, Format, Inference, Marginal, Method, Model, Options, Query, Result, find_variable,
    parse_formula, parse_model, parse_term,
};

/// A model with its conditions and options.
struct Case {
    model: Model,
    evidence: Evidence,
    given: Vec<Query>,
    options: Options,
}

impl Case {
    #[track_caller]
    fn new(text: &str) -> Self {
        let model = parse_model(text, Format::Language).unwrap();
        Self { model, evidence: Evidence::default(), given: Vec::new(), options: Options::default() }
    }

    fn with(self, options: Options) -> Self {
        Self { options, ..self }
    }

    fn given(mut self, formulas: &[&str]) -> Self {
        self.given = formulas.iter().map(|text| self.query(text, parse_formula)).collect();
        self
    }

    fn query(&mut self, text: &str, parser: fn(&mut Model, &str) -> Result<ExprId>) -> Query {
        Query { label: text.to_owned(), expression: parser(&mut self.model, text).unwrap() }
    }

    fn ask(&self) -> Inference<'_> {
        Inference::new(&self.model, &self.evidence, &self.options).given(&self.given)
    }

    #[track_caller]
    fn z(&self) -> f64 {
        self.ask().partition().unwrap().value.log.exp()
    }

    fn prob(&mut self, formula: &str) -> Result<f64> {
        let query = self.query(formula, parse_formula);
        Ok(self.ask().prob(&[query])?.value[0].value)
    }

    fn expect(&mut self, term: &str) -> Result<f64> {
        let query = self.query(term, parse_term);
        Ok(self.ask().expect(&[query])?.value[0].value)
    }

    #[track_caller]
    fn marginal(&self, name: &str) -> Marginal {
        let target = find_variable(&self.model.variables, name).unwrap();
        self.ask().marginals(&[target]).unwrap().value.marginals.remove(0).1
    }
}

fn tables() -> Options {
    Options { method: Some(Method::Elimination), ..Options::default() }
}

/// A list of numbered names, from 0.
fn declare(stem: &str, count: usize) -> String {
    (0..count).map(|at| format!("{stem}{at}")).collect::<Vec<_>>().join(", ")
}

/// The promise of an exact answer.
#[track_caller]
fn assert_close(found: f64, wanted: f64) {
    assert!((found - wanted).abs() <= 1e-9 * wanted.abs(), "{found}, not {wanted}");
}
