//! Fits anything but a Bayesian network: by exact gradients where they are in reach, and otherwise by sampled ones.

use std::time::Instant;

use sumout_compile::list_names;
use sumout_model::{Answer, Budget, Error, Guarantee, Method, Result, VarId, to_f64};
use sumout_sample::{Settings, poor_mixing};

use super::{OPTIMISER, Study};
use crate::fit::Fit;
use crate::likelihood::Exact;
use crate::offsets;
use crate::optimiser::{Goal, Halt, Likelihood, NoMaximum, ascend, maximise};
use crate::passes::{Passes, Rows};
use crate::pseudo::Pseudo;
use crate::sampled::Chains;

/// An exact pass is out of reach if it takes more than this share of the time.
const ONE_PASS: f64 = 1.0 / 60.0;
/// Draws stop once their variance is this share of the data's, or once they are worth a million.
const NOISE: (f64, f64) = (0.05, 1e-6);

/// One fit of a study.
struct Fitting<'a> {
    study: &'a Study,
    passes: &'a Passes<'a>,
    rows: &'a Rows<'a>,
    goal: Goal<'a>,
    settings: Settings,
    /// The optimiser's.
    budget: Budget,
}

impl Study {
    pub(super) fn fit_parameters(
        &self,
        passes: &Passes<'_>,
        rows: &Rows<'_>,
        settings: Settings,
        budget: &Budget,
    ) -> Result<Answer<Fit>> {
        let (family, training) = (&self.family, &self.training);
        let (start, trials) = self.best_start(passes, rows, settings)?;
        offsets::check(passes, &self.data, &start)?;
        let goal = Goal {
            start: &start,
            penalty: training.penalty(),
            is_linear: family.is_linear(),
            may_vanish: family.learns_tables(),
            std_errors: training.std_errors && !family.learns_tables(),
            max_passes: training.max_passes - trials,
            name: &|at| family.name(at),
            as_reported: &|step| self.centring.iter().for_each(|own| own.outward_step(step)),
        };
        let fitting = Fitting { study: self, passes, rows, goal, settings, budget: budget.share(OPTIMISER) };
        let mut answer = match settings.method {
            _ if training.pseudo_likelihood => fitting.by_pseudo_likelihood(),
            Some(Method::Sampling) => fitting.by_sampling(None),
            _ => fitting.by_best_gradients(),
        }?;
        answer.value.passes += trials;
        Ok(answer)
    }

    /// The likeliest of the user's start and those that centring suggests, with the passes that the choice took.
    fn best_start(
        &self,
        passes: &Passes<'_>,
        rows: &Rows<'_>,
        settings: Settings,
    ) -> Result<(Vec<f64>, usize)> {
        let written = || self.original.parameters.values().map(to_f64).collect();
        let mut starts = vec![self.family.start()];
        starts.extend(self.centring.iter().flat_map(|own| own.starts(written())));
        starts.dedup();
        let trials = starts.len();
        if trials == 1 || trials >= self.training.max_passes || settings.method == Some(Method::Sampling) {
            return Ok((starts.swap_remove(0), 0));
        }
        let mut pseudo =
            self.training.pseudo_likelihood.then(|| Pseudo::new(passes, &self.data)).transpose()?;
        let mut best = (f64::NEG_INFINITY, 0);
        for (at, start) in starts.iter().enumerate() {
            let log = match &mut pseudo {
                Some(pseudo) => pseudo.at(start).map(|own| own.log),
                None => passes.bind(start, &self.data).and_then(|bound| {
                    let bound = bound.within(passes.budget.share(ONE_PASS));
                    let log_z = passes.whole(&bound)?.log;
                    Ok(passes.rows(rows, &bound)?.log - self.data.rows as f64 * log_z)
                }),
            };
            // What is wrong with the user's start is for the optimiser to say.
            best = log.ok().filter(|&log| log > best.0 && log.is_finite()).map_or(best, |log| (log, at));
        }
        Ok((starts.swap_remove(best.1), trials))
    }
}

impl Fitting<'_> {
    fn by_pseudo_likelihood(&self) -> Result<Answer<Fit>> {
        let found = maximise(&mut Pseudo::new(self.passes, &self.study.data)?, self.goal, &self.budget)
            .map_err(|halt| halt.explain(&self.goal, "pseudo-likelihood"))?;
        let mut answer = self.study.conclude(self.passes, self.rows, &found, false)?;
        (answer.method, answer.guarantee) = (Method::PseudoLikelihood, Guarantee::Estimate);
        answer.value.log_pseudo_likelihood = found.log;
        Ok(answer)
    }

    /// One trial pass shows whether exact ones are in reach.
    fn by_best_gradients(&self) -> Result<Answer<Fit>> {
        let Self { study, passes, rows, goal, settings, .. } = *self;
        let may_sample = !settings.exact && settings.method.is_none();
        let probe = passes.general_point(goal.start, &study.data)?;
        let (started, trial) = (Instant::now(), passes.budget.share(if may_sample { ONE_PASS } else { 1.0 }));
        let whole =
            passes.bind(&probe, &study.data).and_then(|bound| passes.whole(&bound.within(trial.clone())));
        let mut exact = Exact::new(passes, rows);
        exact.first = Some(started.elapsed()).filter(|_| study.data.partial.len() == 0);
        let probes = usize::from(probe != goal.start);
        match whole {
            Ok(whole) => exact.known = Some((probe, whole)),
            Err(Error::NoAnswer(_)) => {}
            Err(obstacle) if obstacle.is_out_of_budget() && may_sample => {
                passes.budget.check()?;
                let slow = Error::OutOfBudget("one pass takes too much of the time limit".to_owned());
                return self.by_sampling(Some(trial.check().map_or(slow, |()| obstacle)));
            }
            Err(error) => return Err(error),
        }
        let goal = Goal { max_passes: (goal.max_passes - probes).max(1), ..goal };
        let mut found = maximise(&mut exact, goal, &self.budget).map_err(|halt| {
            let doubt =
                matches!(halt, Halt::NoMaximum(_)).then(|| offsets::doubt(passes, &study.data, goal.start));
            doubt.flatten().unwrap_or_else(|| halt.explain(&goal, "likelihood"))
        })?;
        if found.converged {
            offsets::check_maximum(passes, &study.data, &found.point)?;
        }
        found.passes += probes;
        study.conclude(passes, rows, &found, true)
    }

    /// `obstacle` is what rules out exact gradients, if they were tried.
    fn by_sampling(&self, obstacle: Option<Error>) -> Result<Answer<Fit>> {
        let Self { study, passes, rows, goal, settings, .. } = *self;
        let (mut chains, count) = (Chains::new(passes, rows, self.budget.quiet()), study.data.rows as f64);
        let noise = settings
            .precision
            .map_or(NOISE.0.max(count * NOISE.1), |precision| count * precision * precision);
        let found = ascend(&mut chains, goal, noise, &self.budget);
        if let Some(Error::Inexact(reason)) = &obstacle
            && chains.was_refused
            && !found.as_ref().is_ok_and(|own| own.converged)
        {
            self.ask_for_bounds(reason)?;
        }
        let mut found = found?;
        let doubt = poor_mixing(
            chains.diagnostics.r_hat,
            "the parameters may be far off, and have no standard errors",
        );
        if doubt.is_some() {
            found.converged = false;
            found.std_errors.fill(None);
        }
        let movers = chains.runaways();
        if !movers.is_empty() && goal.penalty.is_none() && !goal.may_vanish {
            return Err(
                Halt::from(NoMaximum::Runaway { movers, is_concave: true }).explain(&goal, "likelihood")
            );
        }
        let mut answer = study.conclude(passes, rows, &found, false)?;
        (answer.method, answer.guarantee, answer.diagnostics) =
            (Method::Sampling, Guarantee::Estimate, Some(chains.diagnostics));
        let reason = obstacle
            .map(|own| format!("exact inference is out of reach, so the gradients are sampled: {own}"));
        answer.warnings.extend(reason.into_iter().chain(doubt));
        Ok(answer)
    }

    /// Fails if some real is unbounded, as that is then why a weight can be neither integrated nor sampled.
    fn ask_for_bounds(&self, reason: &str) -> Result<()> {
        let Study { original: model, features, data, .. } = self.study;
        let is_open = |own: &VarId| {
            model.variables.is_real(*own) && features.ranges[own.index()].iter().any(|end| end.is_infinite())
        };
        let open: Vec<_> = model.variables.ids().filter(is_open).collect();
        let Some(&first) = open.first() else { return Ok(()) };
        let (middle, half) = data.sample.extent(first).filter(|own| own.1 > 0.0).unwrap_or((0.0, 1.0));
        let [lower, upper] = features.ranges[first.index()];
        let [from, to] =
            [-3.0, 3.0].map(|times| offsets::rounded(middle + times * half, half).clamp(lower, upper));
        Err(Error::Unsupported(format!(
            "{reason} while a real is unbounded, and nor can it be sampled; give {} a range that holds the data with room \
             to spare, as in `real {} in [{from}, {to}]`",
            list_names(&model.variables, &open),
            model.variables.name(first)
        )))
    }
}
