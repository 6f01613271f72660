//! From a maximum to the answer: the fitted model, the log-likelihoods, and what is promised of them.

use std::sync::PoisonError;
use std::time::Duration;

use sumout_compile::list_names;
use sumout_model::{
    Answer, Encoding, Error, Evidence, Guarantee, Method, Model, Result, Seconds, VarId, to_f64,
};

use super::{Study, decimals};
use crate::data::Data;
use crate::fit::{Fit, Parameter, Score};
use crate::optimiser::Maximum;
use crate::passes::{Bound, Passes, Rows};

/// The precision of an estimate of the log of Z, and the time that it may take.
const ESTIMATE: (f64, Duration) = (1e-3, Duration::from_secs(5));

impl Study {
    /// The answer at a maximum, with the log-likelihoods. If it `is_exact`, it has that of the training rows.
    pub(super) fn conclude(
        &self,
        passes: &Passes<'_>,
        rows: &Rows<'_>,
        found: &Maximum,
        is_exact: bool,
    ) -> Result<Answer<Fit>> {
        let are_weights = self.family.learns_tables() && self.original.tables.encoding() == Encoding::Weights;
        let parameter = |(at, (&value, &std_error)): (usize, (&f64, &Option<f64>))| Parameter {
            name: self.family.name(at),
            value: if are_weights { value.exp() } else { value },
            std_error,
        };
        let (mut model, mut values) = (self.family.bind(&self.original, &found.point)?, found.point.clone());
        if let Some(centring) = &self.centring {
            let written = centring.outward(decimals(&found.point)?);
            values = written.iter().map(to_f64).collect();
            model.parameters.values_mut().zip(written).for_each(|(own, value)| *own = value);
        }
        let parameters = values.iter().zip(&found.std_errors).enumerate().map(parameter).collect();
        let mut answer =
            self.answer(model, parameters, found.passes, found.converged, found.warnings.clone());
        answer.method = *passes.method.lock().unwrap_or_else(PoisonError::into_inner);
        answer.value.training.log_likelihood = found.log.filter(|_| is_exact);
        if !passes.was_exact(&found.point) {
            answer.guarantee = Guarantee::Estimate;
            answer.warnings.push(
                "two independent fits of the integrals differ, so the parameters are not exact".to_owned(),
            );
        }
        if is_exact && self.held_out.is_none() {
            return Ok(answer);
        }
        let scored = passes.bind(&found.point, &self.data).and_then(|bound| {
            if is_exact {
                let log_z = Some((passes.whole(&bound)?.log, None));
                return self.score_held_out(passes, &bound, log_z, &mut answer);
            }
            let budget = passes.budget.share(ESTIMATE.1.div_duration_f64(passes.budget.time_left()).min(0.7));
            let mass =
                passes.engine.mass(passes.model(&bound)?, &Evidence::default(), Some(ESTIMATE.0), &budget)?;
            let log_z =
                Some((mass.value.log, mass.value.std_error)).filter(|_| mass.guarantee != Guarantee::Bounded);
            answer.value.training = score(&self.data, passes.rows(rows, &bound)?.log, log_z);
            self.score_held_out(passes, &bound, log_z, &mut answer)
        });
        match scored {
            Err(error @ Error::Invalid { .. }) => return Err(error),
            Err(error) => answer.warnings.push(format!("a log-likelihood is left out: {error}")),
            Ok(()) => {}
        }
        Ok(answer)
    }

    pub(super) fn score_held_out(
        &self,
        passes: &Passes<'_>,
        bound: &Bound<'_>,
        log_z: Option<(f64, Option<f64>)>,
        answer: &mut Answer<Fit>,
    ) -> Result<()> {
        let Some(data) = &self.held_out else { return Ok(()) };
        let log = match passes.prepare(data).and_then(|rows| passes.rows(&rows, bound)) {
            Err(Error::Invalid { .. }) if self.family.learns_tables() => f64::NEG_INFINITY,
            Err(error) if error.is_out_of_budget() => {
                answer.warnings.push(format!("the held-out log-likelihood is left out: {error}"));
                return Ok(());
            }
            tally => tally?.log,
        };
        if log == f64::NEG_INFINITY || log.is_nan() {
            let remedy = if self.is_network { "a Dirichlet prior" } else { "an L2 penalty" };
            answer
                .warnings
                .push(format!("the fitted model makes a held-out row impossible; {remedy} would not"));
        }
        answer.value.held_out = Some(score(data, if log.is_nan() { f64::NEG_INFINITY } else { log }, log_z));
        Ok(())
    }

    pub(super) fn answer(
        &self,
        model: Model,
        parameters: Vec<Parameter>,
        passes: usize,
        converged: bool,
        warnings: Vec<String>,
    ) -> Answer<Fit> {
        let fit = Fit {
            model,
            parameters,
            training: score(&self.data, 0.0, None),
            held_out: self.held_out.as_ref().map(|data| score(data, 0.0, None)),
            log_pseudo_likelihood: None,
            passes,
            converged,
            concave: self.why_not_concave().is_none(),
        };
        Answer { warnings, ..Answer::exact(fit, Method::Elimination, Seconds::default()) }
    }

    pub(super) fn why_not_concave(&self) -> Option<String> {
        let variables = &self.original.variables;
        let is_hidden = |own: &VarId| self.data.last_seen[own.index()].is_nan();
        let hidden: Vec<_> = variables.ids().filter(is_hidden).collect();
        let cause = if !hidden.is_empty() {
            format!("no row observes {}", list_names(variables, &hidden))
        } else if self.data.partial.len() > 0 {
            format!(
                "cells are missing in {} of {} rows",
                self.data.partial.counts.iter().sum::<f64>(),
                self.data.rows
            )
        } else if !self.family.is_linear() {
            "the parameters do not enter as `exp(parameter * feature)`".to_owned()
        } else {
            return None;
        };
        Some(format!(
            "{cause}, so the log-likelihood need not be concave, and another start may find a higher maximum"
        ))
    }
}

/// From the log of the rows' weight, and the log of Z with its standard error.
fn score(data: &Data, log: f64, log_z: Option<(f64, Option<f64>)>) -> Score {
    let rows = data.rows as f64;
    Score {
        rows: data.rows,
        log_likelihood: log_z.map(|own| log - rows * own.0),
        std_error: log_z.and_then(|own| own.1).map(|error| rows * error),
    }
}
