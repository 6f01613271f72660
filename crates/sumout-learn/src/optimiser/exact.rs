//! The maximum of a log-likelihood with exact gradients, and what is wrong if there is none.
//!
//! A round descends by a quasi-Newton method, measures the information, and polishes by Newton's steps, whose length
//! is the proof of convergence. As a rule there is one round. The information also shows a saddle, which is left,
//! and flat directions. Those are either ones that the data cannot see, or ones along which the likelihood
//! has been rising for ever; a look back and a look ahead tell which.

use sumout_model::{Budget, Error, Result};

use super::flat::{Flat, largest, movers};
use super::information::{Frame, Information};
use super::matrix::{Matrix, moved, norm};
use super::quasi_newton::{self, Coordinates};
use super::tracker::{Tracker, Trial};
use super::whitening::Whitening;
use super::{Goal, Likelihood, MAX_DENSE, Maximum, proximal, stopped};

/// The length of the whitened gradient at which the information is measured, and at which a descent without it ends.
const NEAR: f64 = 1e-5;
const ARRIVED: f64 = 1e-9;
/// The parameters have converged if Newton's step changes none by more than this: relative to its size, or to the
/// reciprocal of its feature's spread if that is more, but never to more than the greater of its size and 1.
const CONVERGED: f64 = 3e-7;
/// The information no longer holds after a step of this length in it.
const STALE: f64 = 1e-3;
/// Whitened curvatures up to this are flat.
const FLOOR: f64 = 1e-7;
const MAX_ROUNDS: usize = 40;
const MAX_POLISHES: usize = 6;

/// Maximises a penalised log-likelihood. If a limit stops it, the answer is the best so far.
pub fn maximise(likelihood: &mut dyn Likelihood, goal: Goal<'_>, budget: &Budget) -> Result<Maximum> {
    goal.penalty.check()?;
    let tracker = Tracker::new(likelihood, goal, budget)?;
    let size = goal.start.len();
    let first_gradient = tracker.current.gradient.clone();
    let mut search = Search {
        tracker,
        first_gradient,
        units: Vec::new(),
        std_errors: vec![None; size],
        warnings: Vec::new(),
    };
    let converged = match search.run() {
        Err(reason) if reason.is_out_of_budget() => {
            search.warnings.push(stopped(&reason));
            false
        }
        ended => ended.map(|()| true)?,
    };
    let Search { tracker: Tracker { current, passes, .. }, std_errors, warnings, .. } = search;
    Ok(Maximum { point: current.point, log: Some(current.log), std_errors, passes, converged, warnings })
}

struct Search<'a> {
    tracker: Tracker<'a>,
    first_gradient: Vec<f64>,
    /// The spread of each parameter's feature.
    units: Vec<f64>,
    std_errors: Vec<Option<f64>>,
    warnings: Vec<String>,
}

/// What some flat directions turn out to be.
enum Verdict {
    Unseen {
        is_at_start: bool,
    },
    /// They curve after all, though by little.
    Faint,
}

impl Search<'_> {
    fn run(&mut self) -> Result<()> {
        let (goal, mut floor) = (self.tracker.goal, FLOOR);
        let (mut metric, mut known) = (self.metric()?, None::<Information>);
        let mut stalls = 0;
        for round in 0..MAX_ROUNDS {
            let before = self.tracker.current.clone();
            self.tracker.budget.begin("learning", 0.0);
            let is_near =
                self.descend(&metric, known.take().as_ref(), NEAR * (floor / FLOOR).sqrt(), round)?;
            if !goal.is_linear {
                metric = self.metric()?;
            }
            let has_stalled = self.tracker.current.cost >= before.cost - before.noise();
            stalls = if has_stalled { stalls + 1 } else { 0 };
            if stalls > 3 {
                break;
            }
            let frame = Frame::new(&self.tracker, &metric);
            let size = frame.size();
            if !goal.std_errors || size > MAX_DENSE || !self.tracker.affords(size) {
                if is_near && self.arrives(&metric, round, size)? {
                    return Ok(());
                }
                continue;
            }
            if !is_near && !has_stalled && !goal.is_linear {
                continue;
            }
            self.tracker.budget.begin("measuring errors", 0.0);
            let Some(mut information) = Information::measure(&mut self.tracker, frame, floor, floor < FLOOR)?
            else {
                break;
            };
            if !self.tracker.likelihood.is_concave() && self.leaves_saddle(&information)? {
                continue;
            }
            if self.polish(&information)? {
                let flat = information.flat(&self.units);
                match self.judge(&flat, floor < FLOOR)? {
                    Verdict::Unseen { is_at_start } if self.meets_kinks(&metric) => {
                        return self.report(&information, &flat, is_at_start);
                    }
                    Verdict::Unseen { .. } => {}
                    Verdict::Faint => {
                        floor *= 1e-5;
                        information = information.with_floor(floor);
                    }
                }
            }
            known = Some(information);
        }
        Err(self.failure())
    }

    /// The covariance of the features, with the L2 penalty. One that is constant in the data gets the square of its
    /// distance from the model's mean at the start.
    fn metric(&mut self) -> Result<Matrix> {
        let mut metric = self.tracker.likelihood.metric(&self.tracker.current.point)?;
        let ridge = self.tracker.goal.penalty.l2 / self.tracker.likelihood.rows();
        self.units.clear();
        for (at, slope) in self.first_gradient.iter().enumerate() {
            let own = metric.diagonal_mut(at);
            if *own <= 0.0 {
                *own = if slope.abs() > 1e-9 { slope * slope } else { 1.0 };
            }
            *own += ridge;
            self.units.push(own.sqrt());
        }
        Ok(metric)
    }

    /// Whether it reached the tolerance.
    fn descend(
        &mut self,
        metric: &Matrix,
        known: Option<&Information>,
        tolerance: f64,
        round: usize,
    ) -> Result<bool> {
        let iterations = (60 + 4 * metric.size()).min(1000) * (1 + round / 4);
        if self.tracker.goal.penalty.has_kink() {
            let tolerance = tolerance * 0.01f64.powi(round.min(2) as i32);
            return proximal::descend(&mut self.tracker, metric.clone(), tolerance.max(ARRIVED), iterations);
        }
        let frame = Frame::new(&self.tracker, metric);
        let coordinates = known.map_or(&frame as &dyn Coordinates, |known| known);
        quasi_newton::descend(&mut self.tracker, coordinates, tolerance, iterations)?;
        Ok(norm(&coordinates.gradient(&self.tracker.current)) <= tolerance)
    }

    /// Ends without the information, by descending much further. That moves only parameters that are running away.
    fn arrives(&mut self, metric: &Matrix, round: usize, size: usize) -> Result<bool> {
        let (goal, near) = (self.tracker.goal, self.tracker.current.point.clone());
        let has_arrived = self.descend(metric, None, ARRIVED, round)?;
        let since = moved(&self.tracker.current.point, -1.0, &near);
        if has_arrived && goal.penalty.is_none() && !goal.may_vanish && largest(&since, &self.units) > 1.0 {
            return Err(goal.runaway(&movers(&since, &self.units)));
        }
        if has_arrived && goal.penalty.is_none() && !goal.may_vanish {
            self.take_back_unseen()?;
        }
        if has_arrived && goal.std_errors {
            self.warnings.push(match size {
                ..=MAX_DENSE => {
                    format!("there are no standard errors: their {size} passes do not fit in the limits")
                }
                _ => format!("there are no standard errors for more than {MAX_DENSE} parameters"),
            });
        }
        Ok(has_arrived)
    }

    /// With no information to go by, the flat directions are looked for among those in which the data's features
    /// do not vary.
    fn take_back_unseen(&mut self) -> Result<()> {
        let (goal, here) = (self.tracker.goal, self.tracker.current.clone());
        let mut metric = self.tracker.likelihood.metric(&here.point)?;
        for at in (0..metric.size()).filter(|&at| here.point[at] != goal.start[at]) {
            *metric.diagonal_mut(at) = self.units[at].powi(2);
        }
        let whitening = Whitening::of(&metric, proximal::SINGULAR);
        if whitening.rank == metric.size() || !metric.is_dense() {
            return Ok(());
        }
        let flat = Flat::new((whitening.rank..metric.size()).map(|axis| whitening.axis(axis)), &self.units);
        let back = moved(&here.point, -1.0, &flat.part_of(&moved(&here.point, -1.0, goal.start)));
        if let Some(back) = self.tracker.evaluate(back)?.filter(|back| back.cost <= here.cost + here.noise())
        {
            self.tracker.accept(back);
            self.warnings.extend(flat.warning(&goal, true));
        }
        Ok(())
    }

    fn leaves_saddle(&mut self, information: &Information) -> Result<bool> {
        let Some(direction) = information.way_down() else { return Ok(false) };
        let (here, unit) = (self.tracker.current.clone(), largest(&direction, &self.units));
        for length in [0.3, -0.3, 0.03, -0.03, 0.003, -0.003] {
            let trial = self.tracker.evaluate(moved(&here.point, length / unit, &direction))?;
            if let Some(trial) = trial.filter(|trial| trial.cost < here.cost - here.noise()) {
                self.tracker.accept(trial);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Takes Newton's steps. Returns whether they converged, near enough for the information to hold.
    fn polish(&mut self, information: &Information) -> Result<bool> {
        let (mut travelled, has_kink) = (0.0, self.tracker.goal.penalty.has_kink());
        for _ in 0..MAX_POLISHES {
            let here = self.tracker.current.clone();
            let (step, length) = information.newton(&here);
            let is_small = |at: usize| {
                step[at].abs() <= CONVERGED * here.point[at].abs().max(self.units[at].recip().min(1.0))
            };
            let has_converged = (0..step.len()).all(is_small);
            if has_converged && length < 1e-7 {
                return Ok(travelled < STALE);
            }
            let point = moved(&here.point, 1.0, &step);
            let crosses = has_kink && point.iter().zip(&here.point).any(|(a, b)| a * b < 0.0);
            let trial = if crosses { None } else { self.tracker.evaluate(point)? };
            match trial.filter(|trial| {
                information.newton(trial).1 < length && trial.cost < here.cost + 1e3 * here.noise()
            }) {
                Some(trial) => self.tracker.accept(trial),
                None => return Ok(has_converged && travelled < STALE),
            }
            // A parameter that runs away takes steps that are short in the information, but not in its own units.
            travelled += length.max(0.1 * largest(&step, &self.units));
        }
        Ok(false)
    }

    /// Whether no parameter at a kink would leave it.
    fn meets_kinks(&self, metric: &Matrix) -> bool {
        let (penalty, here) = (self.tracker.goal.penalty, &self.tracker.current);
        let held = penalty.l1 / self.tracker.likelihood.rows();
        (0..here.point.len()).filter(|&at| penalty.has_kink() && here.point[at] == 0.0).all(|at| {
            let pull = if penalty.non_negative { -here.gradient[at] } else { here.gradient[at].abs() };
            pull - held <= 1e-8 * metric.get(at, at).sqrt()
        })
    }

    /// Takes back what the parameters have moved along flat directions, if that changes nothing.
    fn judge(&mut self, flat: &Flat, has_looked_closer: bool) -> Result<Verdict> {
        let (goal, here) = (self.tracker.goal, self.tracker.current.clone());
        let part = flat.part_of(&moved(&here.point, -1.0, goal.start));
        if largest(&part, &self.units) < 1e-9 || goal.penalty.has_kink() {
            return Ok(Verdict::Unseen { is_at_start: largest(&part, &self.units) < 1e-9 });
        }
        if goal.penalty.l2 > 0.0 && !has_looked_closer {
            return Ok(Verdict::Faint);
        }
        let mut look = |length: f64| self.tracker.evaluate(moved(&here.point, length, &part));
        let is_no_worse = |trial: &Trial| trial.cost <= here.cost + here.noise();
        if let Some(back) = look(-1.0)?.filter(is_no_worse) {
            self.tracker.accept(back);
            return Ok(Verdict::Unseen { is_at_start: true });
        }
        // Far ahead an engine may give up, which says nothing.
        let rises_on = look(1.0)?.is_some_and(|own| is_no_worse(&own))
            && look(30.0)?.is_none_or(|own| is_no_worse(&own));
        match self.tracker.likelihood.is_concave() {
            _ if goal.penalty.l2 > 0.0 => Ok(Verdict::Unseen { is_at_start: false }),
            is_concave if rises_on || (is_concave && has_looked_closer) => {
                Err(goal.runaway(&movers(&part, &self.units)))
            }
            true => Ok(Verdict::Faint),
            // The maxima form a curve, which a straight step leaves.
            false => Ok(Verdict::Unseen { is_at_start: false }),
        }
    }

    fn report(&mut self, information: &Information, flat: &Flat, is_at_start: bool) -> Result<()> {
        let Tracker { likelihood, current, goal, .. } = &self.tracker;
        let variances = information.variances(likelihood.variability(&current.point)?.as_ref());
        for &at in information.frame.active.iter().filter(|&&at| !flat.touched[at]) {
            self.std_errors[at] = Some((variances[at] / likelihood.rows()).sqrt());
        }
        self.warnings.extend(flat.warning(goal, is_at_start));
        Ok(())
    }

    /// Why the rounds ended with no maximum.
    fn failure(&self) -> Error {
        let Tracker { current, goal, rejection, .. } = &self.tracker;
        let travel = moved(&current.point, -1.0, goal.start);
        if goal.is_linear
            && goal.penalty.is_none()
            && largest(&travel, &self.units) > 1e3
            && rejection.is_some()
        {
            return goal.runaway(&movers(&travel, &self.units));
        }
        let edge = rejection.as_ref().map(|(point, reason)| (moved(point, -1.0, &current.point), reason));
        match edge.filter(|(step, _)| largest(step, &self.units) < 0.1) {
            Some((_, reason)) if !matches!(reason, Error::NoAnswer(_)) => reason.clone(),
            Some((step, reason)) => {
                let movers: Vec<_> = movers(&step, &self.units).into_iter().map(|own| own.0).collect();
                Error::NoAnswer(format!(
                    "the likelihood has no maximum: it keeps rising as {} runs away to the edge of the model, at \
                     {:.6e}, beyond which {reason}",
                    goal.list(&movers[..1]),
                    current.point[movers[0]]
                ))
            }
            None => Error::OutOfBudget("rounding left no step that raises the likelihood".to_owned()),
        }
    }
}
