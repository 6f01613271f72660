//! The maximum of a log-likelihood with exact gradients, and what is wrong if there is none.
//!
//! A round descends by a quasi-Newton method, measures the information, and polishes by Newton's steps, whose length
//! is the proof of convergence. As a rule there is one round. The information also shows a saddle, which is left,
//! and faint directions, which `faint` looks into.

use sumout_model::Budget;

use super::faint::{FAR, Survey, Verdict};
use super::flat::{Flat, largest, movers};
use super::halt::{Halt, Result};
use super::information::{Frame, Information};
use super::matrix::{Matrix, moved, norm};
use super::quasi_newton::{self, Coordinates};
use super::tracker::Tracker;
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
const MAX_ROUNDS: usize = 100;
/// From this round on, a scale need not have shrunk as far to count as collapsed.
const LATE: usize = 12;
const MAX_STALLS: usize = 6;
const MAX_POLISHES: usize = 6;

/// Maximises a penalised log-likelihood. If a limit stops it, the answer is the best so far.
pub(crate) fn maximise(likelihood: &mut dyn Likelihood, goal: Goal<'_>, budget: &Budget) -> Result<Maximum> {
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
        Err(Halt::Error(reason)) if reason.is_out_of_budget() => {
            search.refuse_escape()?;
            search.warnings.push(stopped(&reason));
            false
        }
        ended => ended.map(|()| true)?,
    };
    let Search { tracker: Tracker { current, passes, .. }, std_errors, warnings, .. } = search;
    Ok(Maximum { point: current.point, log: Some(current.log), std_errors, passes, converged, warnings })
}

pub(super) struct Search<'a> {
    pub tracker: Tracker<'a>,
    first_gradient: Vec<f64>,
    /// The spread of each parameter's feature.
    pub units: Vec<f64>,
    std_errors: Vec<Option<f64>>,
    warnings: Vec<String>,
}

impl Search<'_> {
    fn run(&mut self) -> Result<()> {
        let (goal, mut stalls, mut milestone) = (self.tracker.goal, 0, self.tracker.goal.start.to_vec());
        let (mut metric, mut known) = (self.metric()?, None::<Box<dyn Coordinates>>);
        for round in 0..MAX_ROUNDS {
            let before = self.tracker.current.clone();
            self.tracker.budget.begin("learning", 0.0);
            let is_near = self.descend(&metric, known.as_deref(), NEAR, round)?;
            if !goal.is_linear {
                metric = self.metric()?;
            }
            self.snap_to_kinks()?;
            self.look_ahead(&mut milestone)?;
            let has_stalled = self.tracker.current.cost >= before.cost - before.noise;
            stalls = if has_stalled { stalls + 1 } else { 0 };
            if round >= LATE {
                self.tracker.refuse_late_collapse()?;
            }
            if stalls > MAX_STALLS {
                break;
            }
            // What was measured last is the better frame if the point has hardly moved, and no kink has changed.
            let is_alike =
                has_stalled && !goal.penalty.has_kink() || self.tracker.current.point == before.point;
            let frame = known.take().filter(|_| is_alike);
            let size = goal.penalty.off_kinks(&self.tracker.current.point).len();
            if !goal.std_errors || size > MAX_DENSE || !self.tracker.affords(size) {
                if is_near && self.arrives(&metric, round, size)? {
                    return Ok(());
                }
                continue;
            }
            self.tracker.budget.begin("measuring errors", 0.0);
            let frame = frame.unwrap_or_else(|| Box::new(Frame::new(&self.tracker, &metric)));
            let Some(information) = Information::measure(&mut self.tracker, frame)? else { break };
            if !self.tracker.likelihood.is_concave() && self.leaves_saddle(&information)? {
                continue;
            }
            let has_settled = self.polish(&information)?;
            // Far from the maximum a faint axis needs no verdict yet, unless it is what holds the descent up. At the
            // maximum, a poor measurement is repeated in the frame that it gave.
            if (!has_settled && !has_stalled) || (has_settled && !information.is_accurate() && stalls < 2) {
                known = Some(Box::new(information));
                continue;
            }
            let flat = Flat::new(information.faint_axes().into_iter(), &self.units);
            known = match Survey::new(&mut self.tracker, &information, &self.units).judge(&flat)? {
                // Going back along an axis that is not quite true moves the rest a little.
                Verdict::Unseen { is_at_start }
                    if has_settled && self.polish(&information)? && self.meets_kinks(&metric) =>
                {
                    self.tracker.refuse_late_collapse()?;
                    self.refuse_gain()?;
                    self.refuse_dead_end((0..goal.start.len()).filter(|&at| flat.touched[at]))?;
                    return self.report(&information, &flat, is_at_start);
                }
                Verdict::Curved(curvatures) => Some(Box::new(information.rescaled(&curvatures))),
                Verdict::Lower => {
                    stalls = 0;
                    None
                }
                _ => Some(Box::new(information)),
            };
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
            // A weight that has died out takes its parameters' features with it.
            let least = if self.tracker.goal.is_linear {
                0.0
            } else {
                1e-4 / self.tracker.current.point[at].abs().max(1.0)
            };
            *own = own.max(least * least) + ridge;
            self.units.push(own.sqrt());
        }
        Ok(metric)
    }

    /// Whether it reached the tolerance.
    fn descend(
        &mut self,
        metric: &Matrix,
        known: Option<&dyn Coordinates>,
        tolerance: f64,
        round: usize,
    ) -> Result<bool> {
        // Where the information will be measured, it is soon worth more than further steps in a poor frame.
        let (goal, size) = (self.tracker.goal, metric.size());
        let iterations =
            match goal.std_errors && size <= MAX_DENSE && !goal.penalty.has_kink() && tolerance == NEAR {
                true => 10 + 2 * size + if round == 0 { 20 + size } else { 0 },
                false => (60 + 4 * size).min(1000) * (1 + round / 4),
            };
        if self.tracker.goal.penalty.has_kink() {
            let tolerance = tolerance * 0.01f64.powi(round.min(2) as i32);
            return proximal::descend(&mut self.tracker, metric.clone(), tolerance.max(ARRIVED), iterations);
        }
        let frame;
        let coordinates = match known {
            Some(known) => known,
            None => {
                frame = Frame::new(&self.tracker, metric);
                &frame
            }
        };
        quasi_newton::descend(&mut self.tracker, coordinates, tolerance, iterations)?;
        Ok(norm(&coordinates.gradient(&self.tracker.current)) <= tolerance)
    }

    /// Ends without the information, by descending much further. That moves only parameters that are running away.
    fn arrives(&mut self, metric: &Matrix, round: usize, size: usize) -> Result<bool> {
        let (goal, near) = (self.tracker.goal, self.tracker.current.point.clone());
        let has_arrived = self.descend(metric, None, ARRIVED, round)?;
        let since = moved(&self.tracker.current.point, -1.0, &near);
        if has_arrived && goal.penalty.is_none() && largest(&since, &self.units) > 1.0 {
            let movers = movers(&since, &self.units);
            if !goal.may_vanish {
                return Err(self.tracker.runaway(movers));
            }
            let vanishing: Vec<_> = movers.iter().filter(|own| own.1 < 0.0).map(|own| own.0).collect();
            self.warnings.push(format!(
                "the maximum is a limit in which some states have no probability, so entries such as {} are only near \
                 their own limits; an L2 penalty keeps them apart from 0",
                goal.list(&vanishing[..vanishing.len().min(2)])
            ));
        }
        if has_arrived && goal.penalty.is_none() && !goal.may_vanish {
            let (travel, units) = (self.tracker.travel(), self.units.clone());
            self.refuse_dead_end(
                (0..travel.len()).filter(|&at| (travel[at] * units[at].max(1.0)).abs() > FAR),
            )?;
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
        let back = moved(&here.point, -1.0, &flat.part_of(&self.tracker.travel()));
        if let Some(back) = self.tracker.evaluate(back)?.filter(|back| back.cost <= here.cost + here.noise) {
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
            if let Some(trial) = trial.filter(|trial| trial.cost < here.cost - here.noise) {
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
                information.newton(trial).1 < length && trial.cost < here.cost + 1e3 * here.noise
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

    fn report(&mut self, information: &Information, flat: &Flat, is_at_start: bool) -> Result<()> {
        let Tracker { likelihood, current, goal, .. } = &self.tracker;
        let variances = information.variances(goal, likelihood.variability(&current.point)?.as_ref());
        let touched = flat.touches_reported(goal);
        for at in (0..variances.len()).filter(|&at| variances[at] > 0.0 && !touched[at]) {
            self.std_errors[at] = Some((variances[at] / likelihood.rows()).sqrt());
        }
        self.warnings.extend(flat.warning(goal, is_at_start));
        Ok(())
    }

    /// A shortened step leaves a parameter beside its kink, where it would count as free.
    fn snap_to_kinks(&mut self) -> Result<()> {
        let here = &self.tracker.current;
        let snapped = |(&own, unit): (&f64, &f64)| if (own * unit).abs() < 1e-7 { 0.0 } else { own };
        let (point, most): (Vec<_>, _) =
            (here.point.iter().zip(&self.units).map(snapped).collect(), here.cost + here.noise);
        if self.tracker.goal.penalty.has_kink()
            && point != here.point
            && let Some(trial) = self.tracker.evaluate(point)?.filter(|trial| trial.cost <= most)
        {
            self.tracker.accept(trial);
        }
        Ok(())
    }
}
