//! The function that is minimised, and the point that has been reached.

use std::time::{Duration, Instant};

use sumout_model::{Budget, Error, Scores};

use super::halt::{Halt, NoMaximum, Result};
use super::matrix::moved;
use super::{Goal, Likelihood, out_of_passes};

/// The most steps that are rejected because an engine gave up.
const MAX_REFUSALS: usize = 8;

/// Where a scale goes as it collapses, and a factor that takes it a little further.
struct End {
    name: &'static str,
    factor: f64,
}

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
    /// The time that the passes have taken.
    spent: Duration,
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
            spent: Duration::ZERO,
        };
        match tracker.evaluate(goal.feasible_start())? {
            Some(first) => tracker.accept(first),
            None => {
                return Err(
                    bad_start(&tracker.rejection.map(|own| own.1.to_string()).unwrap_or_default()).into()
                );
            }
        }
        Ok(tracker)
    }

    /// One pass; `None` if the model is no distribution there.
    pub fn evaluate(&mut self, point: Vec<f64>) -> Result<Option<Trial>> {
        self.budget.check()?;
        if self.passes >= self.goal.max_passes {
            return Err(out_of_passes().into());
        }
        if let Some((parameter, end)) = self.collapsing(self.least_scale).next() {
            return Err(NoMaximum::Collapse { parameter, end: end.name }.into());
        }
        self.passes += 1;
        let is_finite = |numbers: &[f64]| numbers.iter().all(|own| own.is_finite());
        let started = Instant::now();
        let found = is_finite(&point).then(|| self.likelihood.at(&point));
        self.spent += started.elapsed();
        let reason = match found {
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
            Some(Err(error)) => return Err(error.into()),
            _ => Error::NoAnswer("the likelihood of the data is zero or undefined".to_owned()),
        };
        self.rejection = Some((point, reason));
        Ok(None)
    }

    /// A density that closes in on some rows gains as much with each halving of its scale, for ever.
    fn collapsing(&self, least_scale: f64) -> impl Iterator<Item = (usize, End)> {
        (0..self.current.point.len()).filter_map(move |at| {
            let (value, start) = (self.current.point[at], self.goal.start[at].abs());
            let gain = value * self.current.gradient[at] * self.likelihood.rows();
            if value.abs() < least_scale * start.min(1.0) && gain > 0.25 {
                Some((at, End { name: "0", factor: 0.99 }))
            } else {
                let is_vast = value.abs() * least_scale.powi(2) > start.max(1.0);
                (is_vast && gain < -0.25).then_some((at, End { name: "infinity", factor: 1.01 }))
            }
        })
    }

    /// Once a search has stalled or ended, a scale need not have gone as far. A mean far from zero can then look the same,
    /// so the gain is tried.
    pub fn refuse_late_collapse(&mut self) -> Result<()> {
        for (parameter, end) in self.collapsing(self.least_scale.cbrt()).collect::<Vec<_>>() {
            let mut further = self.current.point.clone();
            further[parameter] *= end.factor;
            if self.evaluate(further)?.is_none_or(|trial| trial.cost <= self.current.cost + trial.noise) {
                return Err(NoMaximum::Collapse { parameter, end: end.name }.into());
            }
        }
        Ok(())
    }

    /// How far each parameter is from its start.
    pub fn travel(&self) -> Vec<f64> {
        moved(&self.current.point, -1.0, self.goal.start)
    }

    pub fn runaway(&self, movers: Vec<(usize, f64)>) -> Halt {
        NoMaximum::Runaway { movers, is_concave: self.likelihood.is_concave() }.into()
    }

    pub fn accept(&mut self, trial: Trial) {
        self.budget.report(Scores { best: trial.log, bound: f64::NAN });
        self.current = trial;
    }

    /// Whether so many more passes fit in the limits, at the pace so far.
    pub fn affords(&self, passes: usize) -> bool {
        let seconds = self.spent.as_secs_f64() / self.passes as f64 * passes as f64;
        self.passes + passes < self.goal.max_passes && seconds < 0.7 * self.budget.time_left().as_secs_f64()
    }
}

/// The error for starting values at which the model is no distribution.
pub(crate) fn bad_start(reason: &str) -> Error {
    Error::NoAnswer(format!(
        "learning cannot begin, since with the starting values {reason}; start the parameters elsewhere"
    ))
}
