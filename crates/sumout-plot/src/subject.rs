//! The posterior that is drawn, and the questions that pictures put to it under one time limit.

use sumout::{
    Answer, Budget, Column, Error, Evidence, Guarantee, Inference, Marginals, Method, Model, Observation,
    Options, Query, Result, Seconds, VarId, to_f64,
};

/// The share of the time that is left which one question may use. An estimate may use all that it is given.
const QUESTION_TIME: f64 = 0.8;

/// The share for exact densities, where something cheaper may take their place.
const EXACT_TIME: f64 = 0.2;

/// Draws stop at this many values of all variables together, within these numbers of rows.
const DRAWN_VALUES: u64 = 4_000_000;
const DRAWN_ROWS: [u64; 2] = [4_000, 200_000];

pub struct Subject<'a> {
    pub model: &'a Model,
    pub evidence: &'a Evidence,
    pub given: &'a [Query],
    pub options: &'a Options,
    /// The evidence, with the conditions that amount to observations.
    pub observed: Evidence,
    pub budget: Budget,
}

impl<'a> Subject<'a> {
    pub fn new(
        model: &'a Model,
        evidence: &'a Evidence,
        given: &'a [Query],
        options: &'a Options,
    ) -> Result<Self> {
        if options.rational {
            return Err(Error::Unsupported(
                "there is no rational answer: pictures are drawn in floating point".into(),
            ));
        }
        let budget = options.budget();
        let observed = Inference::new(model, evidence, options).given(given).observations()?;
        Ok(Self { model, evidence, given, options, observed, budget })
    }

    /// Asks a question, with a share of the time that is left.
    pub fn ask<T>(&self, share: f64, question: impl FnOnce(Inference) -> Result<T>) -> Result<T> {
        let options = Options { time_limit: self.budget.share(share).time_left(), ..self.options.clone() };
        question(Inference::new(self.model, self.evidence, &options).given(self.given))
    }

    pub fn marginals(&self, targets: &[VarId]) -> Result<Answer<Marginals>> {
        self.ask(QUESTION_TIME, |inference| inference.marginals(targets))
    }

    /// Joint draws of some reals, a list for each. What is made of them is an estimate, however exact they are.
    pub fn draws(&self, reals: &[VarId]) -> Result<Answer<Vec<Vec<f64>>>> {
        let rows = (DRAWN_VALUES / self.model.variables.len() as u64).clamp(DRAWN_ROWS[0], DRAWN_ROWS[1]);
        let mut lists = vec![Vec::new(); reals.len()];
        let drawn = self.ask(QUESTION_TIME, |inference| {
            inference.sample(rows, |samples| {
                for (list, real) in lists.iter_mut().zip(reals) {
                    if let Column::Values(values) = &samples.columns[real.index()] {
                        list.extend(values);
                    }
                }
                Ok(())
            })
        });
        let mut answer = match drawn {
            Err(Error::OutOfBudget(_)) if lists[0].len() as u64 >= DRAWN_ROWS[0] => {
                let warnings =
                    vec!["the time limit cut the draws short, so they have no diagnostics".to_owned()];
                Answer { warnings, ..Answer::exact((), Method::Sampling, Seconds::default()) }
            }
            drawn => drawn?,
        };
        (answer.guarantee, answer.method) = (Guarantee::Estimate, Method::Sampling);
        Ok(answer.map(|()| lists))
    }

    /// Starts the clock for following exact densities, each value of which may be an integral of its own.
    pub fn exact_budget(&self) -> Budget {
        self.budget.share(if self.options.exact { 1.0 } else { EXACT_TIME })
    }

    /// The result of work under [`Self::exact_budget`]; `None` if it is out of reach, and the user can do without it.
    pub fn if_in_reach<T>(&self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if self.options.exact || error == Error::Interrupted => Err(error),
            Err(error) if error.is_out_of_budget() || matches!(error, Error::Unsupported(_)) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Whether a variable is known to have one state or value.
    pub fn is_fixed(&self, variable: VarId) -> bool {
        matches!(self.observed.get(variable), Some(Observation::State(_) | Observation::Value(_)))
    }

    /// The unobserved reals among those named, or among all variables if none is.
    pub fn free_reals(&self, named: &[VarId]) -> Vec<VarId> {
        let variables = &self.model.variables;
        let mut reals = if named.is_empty() { variables.ids().collect() } else { named.to_vec() };
        reals.retain(|&real| variables.is_real(real) && !self.is_fixed(real));
        reals
    }

    /// The evidence and the conditions, in words.
    pub fn conditions(&self) -> Vec<String> {
        let variables = &self.model.variables;
        let observations = self.evidence.iter().map(|(variable, observation)| {
            let name = variables.name(variable);
            let name = if name.parse::<u32>().is_ok() { format!("variable {name}") } else { name.into() };
            match observation {
                Observation::State(state) => format!("{name} = {}", variables.domain(variable).label(*state)),
                Observation::Value(value) => format!("{name} = {}", crate::text::figure(to_f64(value))),
                Observation::Likelihood(_) => format!("a likelihood on {name}"),
            }
        });
        self.given.iter().map(|condition| condition.label.clone()).chain(observations).collect()
    }
}

/// Makes an answer promise no more than another that is shown with it, and carry its warnings.
pub fn include<T, U>(whole: &mut Answer<T>, part: &Answer<U>) {
    if part.guarantee > whole.guarantee {
        (whole.guarantee, whole.method, whole.diagnostics) = (part.guarantee, part.method, part.diagnostics);
    }
    for warning in &part.warnings {
        if !whole.warnings.contains(warning) {
            whole.warnings.push(warning.clone());
        }
    }
}
