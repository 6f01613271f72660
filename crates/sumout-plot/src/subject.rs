//! The posterior that is drawn, and the questions that pictures put to it under one time limit.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use sumout::{
    Answer, Budget, Column, Error, Evidence, Explanation, Guarantee, Inference, Marginal, Marginals, Method,
    Model, Observation, Options, Query, Result, Seconds, VarId, to_f64,
};

/// The share of the time that is left which one question may use. An estimate may use all that it is given.
const QUESTION_TIME: f64 = 0.8;

/// Exact densities are followed if their predicted cost is within this share of the time limit, and this many seconds.
/// The cost is counted in operations, so the picture does not depend on the machine or its load.
const AFFORDABLE: (f64, f64) = (0.1, 30.0);
const OPERATIONS_PER_SECOND: f64 = 1e9;

/// The share of the time that is left after which they are given up all the same, to leave time for draws.
const EXACT_TIME: f64 = 0.5;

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
    exact_budget: OnceLock<Budget>,
    was_cut_short: AtomicBool,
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
        let (exact_budget, was_cut_short) = Default::default();
        Ok(Self { model, evidence, given, options, observed, budget, exact_budget, was_cut_short })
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

    /// Marginals whose densities are to be followed, with the budget for that if they are exact. Where each value of a
    /// density is an integral of its own, `integrals` of them for each real may be too many, and then there are no densities.
    pub fn densities(
        &self,
        targets: &[VarId],
        integrals: f64,
    ) -> Result<(Answer<Marginals>, Option<&Budget>)> {
        let mut found = self.marginals(targets)?;
        // An estimate may have used up the time, and its histograms cost nothing to follow.
        if found.guarantee != Guarantee::Exact {
            return Ok((found, None));
        }
        let is_on_demand = matches!(
            found.method,
            Method::Cells | Method::PolytopeMessages | Method::PartialSums | Method::Conditioning
        );
        let all = integrals * self.free_reals(targets).len() as f64;
        // Each integral is over one component.
        if is_on_demand && all > 0.0 && !self.can_afford(|facts| all / facts.components.max(1) as f64)? {
            for (_, marginal) in &mut found.value.marginals {
                if let Marginal::Real { distribution, .. } = marginal {
                    *distribution = None;
                }
            }
        }
        Ok((found, Some(self.exact_budget())))
    }

    /// Whether exact densities are worth so many times the work of finding Z.
    pub fn can_afford(&self, integrals: impl FnOnce(&Explanation) -> f64) -> Result<bool> {
        if self.options.exact {
            return Ok(true);
        }
        let allowed = (AFFORDABLE.0 * self.options.time_limit.as_secs_f64()).min(AFFORDABLE.1);
        let facts = self.if_in_reach(self.ask(EXACT_TIME, |inference| inference.explain()))?;
        Ok(facts.is_none_or(|Answer { value: facts, .. }| {
            integrals(&facts) * facts.operations <= allowed * OPERATIONS_PER_SECOND
        }))
    }

    /// For following exact densities. Its clock starts at the first call.
    pub fn exact_budget(&self) -> &Budget {
        self.exact_budget.get_or_init(|| self.budget.share(if self.options.exact { 1.0 } else { EXACT_TIME }))
    }

    /// The result of work under [`Self::exact_budget`]; `None` if it is out of reach, and the user can do without it.
    pub fn if_in_reach<T>(&self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if self.options.exact || error == Error::Interrupted => Err(error),
            Err(error) if error.is_out_of_budget() || matches!(error, Error::Unsupported(_)) => {
                let is_late = self.exact_budget.get().is_some_and(|budget| budget.time_left().is_zero());
                self.was_cut_short.fetch_or(is_late, Relaxed);
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// The warning that the clock had a part in what was drawn, if it did.
    pub fn lateness(&self) -> Option<String> {
        self.was_cut_short.load(Relaxed).then(|| "the time limit cut the exact densities short".to_owned())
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
