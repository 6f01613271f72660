//! Signs that a search is following a parameter that runs away, where the information is too poor to show it.

use sumout_model::Error;

use super::exact::Search;
use super::faint::{FAR, RISE};
use super::flat::{largest, movers};
use super::halt::{Halt, NoMaximum, Result};
use super::matrix::{dot, moved};
use super::tracker::Tracker;

impl Search<'_> {
    /// Each time that the parameters are ten times as far out as at the last `milestone`, sees whether a concave
    /// likelihood goes on rising that way, as a density does that closes in on an edge.
    pub fn look_ahead(&mut self, milestone: &mut Vec<f64>) -> Result<()> {
        let (goal, here) = (self.tracker.goal, self.tracker.current.clone());
        let out = |point: &[f64]| largest(&moved(point, -1.0, goal.start), &self.units);
        if !goal.penalty.is_none()
            || !self.tracker.likelihood.is_concave()
            || goal.may_vanish
            || out(&here.point) < 10.0 * out(milestone).max(100.0)
        {
            return Ok(());
        }
        let way = moved(&here.point, -1.0, &std::mem::replace(milestone, here.point.clone()));
        let mut cost = here.cost;
        for length in [1.0, 30.0, 1e3] {
            match self.tracker.evaluate(moved(&here.point, length, &way))? {
                Some(trial) if trial.cost < cost => cost = trial.cost,
                _ => return Ok(()),
            }
        }
        Err(self.tracker.runaway(movers(&way, &self.units)))
    }

    /// Far out, a gradient too small to see may still promise as much for doubling the parameters as it ever did.
    pub fn refuse_gain(&self) -> Result<()> {
        let Tracker { current, goal, likelihood, .. } = &self.tracker;
        let travel = self.tracker.travel();
        let gain = -dot(&current.gradient, &travel);
        let is_rising = gain * likelihood.rows() > 0.25 && gain > 1e4 * current.noise;
        match is_rising && goal.is_linear && goal.penalty.is_none() && largest(&travel, &self.units) > 1e4 {
            true => Err(self.tracker.runaway(movers(&travel, &self.units))),
            false => Ok(()),
        }
    }

    /// Once a part of a mixture has died out, the data says nothing of that part, which hides that its share has gone to
    /// the end of its range. So each of these parameters is tried by itself, further along the way that it has come.
    pub fn refuse_dead_end(&mut self, parameters: impl Iterator<Item = usize>) -> Result<()> {
        let (here, travel) = (self.tracker.current.clone(), self.tracker.travel());
        let (is_concave, is_free) =
            (self.tracker.likelihood.is_concave(), self.tracker.goal.penalty.is_none());
        for at in parameters.filter(|&at| travel[at] != 0.0 && !is_concave) {
            let mut rises = |times: f64| {
                let mut point = here.point.clone();
                point[at] += times * travel[at];
                let trial = self.tracker.evaluate(point)?;
                Ok::<_, Halt>(trial.map(|trial| trial.cost - here.cost > RISE * here.noise))
            };
            match rises(10.0)? {
                Some(false) if is_free && rises(-1.0)? == Some(true) => {
                    return Err(self.tracker.runaway(vec![(at, travel[at])]));
                }
                None if -here.gradient[at] * travel[at] > 1e-6 && rises(1e-6)?.is_none() => {
                    if let Some((_, reason @ Error::NoAnswer(_))) = self.tracker.rejection.take() {
                        return Err(NoMaximum::Edge { parameter: at, value: here.point[at], reason }.into());
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A search that rounding has ended, this far out, was following a parameter that runs away.
    pub fn refuse_escape(&self) -> Result<()> {
        let Tracker { current, goal, budget, passes, .. } = &self.tracker;
        let travel = self.tracker.travel();
        let is_beyond = |(own, start): (&f64, &f64)| own.abs() > 1e15 * start.abs().max(1.0);
        let is_far = match self.tracker.likelihood.is_concave() {
            true => largest(&travel, &self.units) > 1e6,
            false => current.point.iter().zip(goal.start).any(is_beyond),
        };
        match is_far && goal.penalty.is_none() && budget.check().is_ok() && *passes < goal.max_passes {
            true => Err(self.tracker.runaway(movers(&travel, &self.units))),
            false => Ok(()),
        }
    }

    /// Why the rounds ended with no maximum.
    pub fn failure(&mut self) -> Halt {
        if let Err(collapse) = self.tracker.refuse_late_collapse() {
            return collapse;
        }
        let Tracker { current, goal, rejection, .. } = &self.tracker;
        let travel = self.tracker.travel();
        let edge = rejection.as_ref().map(|(point, reason)| (moved(point, -1.0, &current.point), reason));
        match edge.filter(|(step, _)| largest(step, &self.units) < 0.1) {
            Some((_, reason)) if !matches!(reason, Error::NoAnswer(_)) => reason.clone().into(),
            Some(_)
                if current
                    .point
                    .iter()
                    .zip(goal.start)
                    .any(|(own, start)| own.abs() > 1e12 * start.abs().max(1.0)) =>
            {
                self.tracker.runaway(movers(&travel, &self.units))
            }
            Some((step, reason)) => {
                let parameter = movers(&step, &self.units)[0].0;
                NoMaximum::Edge { parameter, value: current.point[parameter], reason: reason.clone() }.into()
            }
            None if goal.is_linear && goal.penalty.is_none() && largest(&travel, &self.units) > FAR => {
                let movers: Vec<_> = movers(&travel, &self.units).into_iter().map(|own| own.0).collect();
                Error::OutOfBudget(format!(
                    "no step raises the likelihood beyond rounding, and {} may be running away",
                    goal.list(&movers)
                ))
                .into()
            }
            None => Error::OutOfBudget("rounding left no step that raises the likelihood".to_owned()).into(),
        }
    }
}
