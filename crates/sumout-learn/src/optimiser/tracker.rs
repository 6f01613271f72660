//! The function that is minimised, and the point that has been reached.

use std::time::Instant;

use sumout_model::{Budget, Error, Result, Scores};

use super::matrix::moved;
use super::{Goal, Likelihood, out_of_passes};

/// The most steps that are rejected because an engine gave up.
const MAX_REFUSALS: usize = 8;

/// The cost at one point: the penalty less the log-likelihood, for each row.
#[derive(Clone, Debug)]
pub(crate) struct Trial {
    pub point: Vec<f64>,
    pub cost: f64,
    /// That of the smooth part, which leaves out the L1 penalty.
    pub gradient: Vec<f64>,
    pub log: f64,
    /// How much of a change in the cost may be rounding.
    pub noise: f64,
}

pub(crate) struct Tracker<'a> {
    pub likelihood: &'a mut dyn Likelihood,
    pub goal: Goal<'a>,
    pub budget: &'a Budget,
    pub passes: usize,
    /// The best point so far.
    pub current: Trial,
    /// The last point that was rejected, and why.
    pub rejection: Option<(Vec<f64>, Error)>,
    refusals: usize,
    least_scale: f64,
    started: Instant,
}

impl<'a> Tracker<'a> {
    pub fn new(likelihood: &'a mut dyn Likelihood, goal: Goal<'a>, budget: &'a Budget) -> Result<Self> {
        let current = Trial { point: Vec::new(), cost: 0.0, gradient: Vec::new(), log: 0.0, noise: 0.0 };
        let least_scale = likelihood.least_scale();
        let mut tracker = Self {
            likelihood,
            goal,
            budget,
            passes: 0,
            current,
            rejection: None,
            refusals: 0,
            least_scale,
            started: Instant::now(),
        };
        let least = if goal.penalty.non_negative { 0.0 } else { f64::NEG_INFINITY };
        match tracker.evaluate(goal.start.iter().map(|own| own.max(least)).collect())? {
            Some(first) => tracker.accept(first),
            None => {
                return Err(bad_start(&tracker.rejection.map(|own| own.1.to_string()).unwrap_or_default()));
            }
        }
        Ok(tracker)
    }

    /// One pass; `None` if the model is no distribution there.
    pub fn evaluate(&mut self, point: Vec<f64>) -> Result<Option<Trial>> {
        self.budget.check()?;
        if self.passes >= self.goal.max_passes {
            return Err(out_of_passes());
        }
        self.refuse_collapse(self.least_scale)?;
        self.passes += 1;
        let is_finite = |numbers: &[f64]| numbers.iter().all(|own| own.is_finite());
        let reason = match is_finite(&point).then(|| self.likelihood.at(&point)) {
            Some(Ok(value)) if value.log.is_finite() && is_finite(&value.gradient) => {
                let (penalty, rows) = (self.goal.penalty, self.likelihood.rows());
                let slope = |(own, gain): (&f64, &f64)| (penalty.l2 * own - gain) / rows;
                let gradient = point.iter().zip(&value.gradient).map(slope).collect();
                let cost = (penalty.at(&point) - value.log) / rows;
                let noise = 1e-10 * (1.0 + cost.abs()) + 1e-15 * self.likelihood.magnitude() / rows;
                return Ok(Some(Trial { point, cost, gradient, log: value.log, noise }));
            }
            Some(Err(reason @ Error::NoAnswer(_))) => reason,
            // Far out, an engine may find the weights too steep, which a shorter step mends.
            Some(Err(error @ (Error::OutOfBudget(_) | Error::Unsupported(_) | Error::Inexact(_))))
                if self.passes > 1 && self.refusals < MAX_REFUSALS && self.budget.check().is_ok() =>
            {
                self.refusals += 1;
                error
            }
            Some(Err(error)) => return Err(error),
            _ => Error::NoAnswer("the likelihood of the data is zero or undefined".to_owned()),
        };
        self.rejection = Some((point, reason));
        Ok(None)
    }

    /// A density that closes in on some rows gains as much with each halving of its scale, for ever.
    fn refuse_collapse(&self, least_scale: f64) -> Result<()> {
        let Trial { point, gradient, .. } = &self.current;
        for (at, ((value, slope), start)) in point.iter().zip(gradient).zip(self.goal.start).enumerate() {
            let gain = value * slope * self.likelihood.rows();
            let end = match value.abs() {
                size if size < least_scale * start.abs().min(1.0) && gain > 0.25 => "0",
                size if size * least_scale.powi(2) > start.abs().max(1.0) && gain < -0.25 => "infinity",
                _ => continue,
            };
            return Err(Error::NoAnswer(format!(
                "the likelihood has no maximum: it keeps rising as `{}` runs away to {end}, and the density closes in \
                 on some of the rows",
                (self.goal.name)(at)
            )));
        }
        Ok(())
    }

    /// The same once a search has stalled or ended, when a scale need not have shrunk as far.
    pub fn refuse_late_collapse(&self) -> Result<()> {
        self.refuse_collapse(self.least_scale.cbrt())
    }

    /// How far each parameter is from its start.
    pub fn travel(&self) -> Vec<f64> {
        moved(&self.current.point, -1.0, self.goal.start)
    }

    pub fn runaway(&self, movers: &[(usize, f64)]) -> Error {
        self.goal.runaway(movers, self.likelihood.is_concave())
    }

    pub fn accept(&mut self, trial: Trial) {
        self.budget.report(Scores { best: trial.log, bound: f64::NAN });
        self.current = trial;
    }

    /// Whether so many more passes fit in the limits, at the pace so far.
    pub fn affords(&self, passes: usize) -> bool {
        let seconds = self.started.elapsed().as_secs_f64() / self.passes as f64 * passes as f64;
        self.passes + passes < self.goal.max_passes && seconds < 0.7 * self.budget.time_left().as_secs_f64()
    }
}

/// The error for starting values at which the model is no distribution.
pub(crate) fn bad_start(reason: &str) -> Error {
    Error::NoAnswer(format!(
        "learning cannot begin, since with the starting values {reason}; start the parameters elsewhere"
    ))
}
