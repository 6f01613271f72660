//! Which switches a model is split on, and the estimate that results.
//!
//! Adaptation and annealing drop a state whose mass lies in a narrow place, and never return to it. So each joint
//! state of the most connected switches is a stratum, as far as the size of the model allows. The other switches
//! are watched and probed. If a probe finds mass, the work starts again with its switch among the strata, or,
//! if those would be too many, the errors are widened.

use rand::SeedableRng;
use sumout_compile::list_names;
use sumout_model::{Budget, Error, Method, Result, VarId};

use crate::estimate::Estimate;
use crate::estimator::Random;
use crate::portfolio::no_support;
use crate::probes::Probes;
use crate::strata::{Request, Strata};
use crate::switches::{Case, switches};

/// At first there are at most so many strata, with at most so many variables and factors in all.
const FIRST_STRATA: f64 = 16.0;
const FIRST_SIZE: f64 = 2000.0;

/// Probes that find mass can multiply that limit by this.
const GROWTH: f64 = 16.0;

pub(crate) struct Outcome {
    pub estimate: Estimate,
    pub method: Method,
    /// What cut the work short, if anything did.
    pub stop: Option<Error>,
    /// Where mass may be missing.
    pub warnings: Vec<String>,
    /// The switches of the strata, and the share of each case that they split the model into.
    pub split: Vec<VarId>,
    pub shares: Vec<f64>,
    /// The other switches.
    pub watched: Vec<VarId>,
}

/// Works until the standard errors are within the precision, `effort` nanoseconds are spent, or the budget ends.
pub(crate) fn converge(
    whole: &Case<'_>,
    request: Request<'_>,
    effort: f64,
    budget: &Budget,
) -> Result<Outcome> {
    let (mut random, switches) = (Random::seed_from_u64(budget.seed), switches(&whole.density));
    let size = whole.density.free.len() + whole.density.factors.len();
    let (most, mut split) = ((FIRST_SIZE / size as f64).clamp(1.0, FIRST_STRATA), Vec::new());
    for &switch in &switches {
        if whole.joint_states(&split) * f64::from(whole.states(switch)) <= most {
            split.push(switch);
        }
    }
    let mut earlier = None;
    loop {
        let watched = switches.iter().copied().filter(|switch| !split.contains(switch)).collect();
        let round = Round { whole, split, watched, most: GROWTH * most };
        match round.run(request, effort, &mut random, budget) {
            Ok((outcome, Some(finer))) => (earlier, split) = (Some(outcome), finer),
            Ok((outcome, None)) if outcome.estimate.is_sound || earlier.is_none() => return Ok(outcome),
            Ok((outcome, None)) => {
                // A round that was cut short may have seen less than the one before.
                let fuller = earlier.filter(|one| one.estimate.mass.log > outcome.estimate.mass.log);
                return Ok(fuller
                    .map(|one| Outcome { stop: outcome.stop.clone(), ..one })
                    .unwrap_or(outcome));
            }
            Err(error) => {
                let earlier = earlier.filter(|_| error.is_out_of_budget());
                return earlier.map(|one| Outcome { stop: budget.check().err(), ..one }).ok_or(error);
            }
        }
    }
}

/// The work on one choice of strata.
struct Round<'a> {
    whole: &'a Case<'a>,
    split: Vec<VarId>,
    watched: Vec<VarId>,
    /// The most strata of a later round.
    most: f64,
}

impl Round<'_> {
    /// The outcome, and the switches of a further round if one is called for.
    fn run(
        self,
        request: Request<'_>,
        effort: f64,
        random: &mut Random,
        budget: &Budget,
    ) -> Result<(Outcome, Option<Vec<VarId>>)> {
        let parts;
        let cases = if self.split.is_empty() {
            std::slice::from_ref(self.whole)
        } else {
            parts = self.whole.split(&self.split, budget)?;
            &parts
        };
        let mut strata = Strata::new(cases, request, &self.watched, random, budget)?;
        let mut worked = strata.refine(0.0, budget);
        let probes = Probes::new(&strata, &self.watched, request.method, random, budget);
        if worked.is_ok() && self.finer(&probes, &strata).is_none() {
            worked = strata.refine(effort, budget);
        }
        let stop = match worked {
            Err(error) if budget.check().is_ok() => return Err(error),
            worked => worked.err(),
        };
        let finer = self.finer(&probes, &strata).filter(|_| stop.is_none());
        Ok((self.outcome(&strata, &probes, stop)?, finer))
    }

    fn finer(&self, probes: &Probes, strata: &Strata<'_>) -> Option<Vec<VarId>> {
        let finer = [&self.split[..], &probes.missed(strata).0].concat();
        (finer.len() > self.split.len() && self.whole.joint_states(&finer) <= self.most).then_some(finer)
    }

    fn outcome(self, strata: &Strata<'_>, probes: &Probes, stop: Option<Error>) -> Result<Outcome> {
        let (mut is_disputed, mut warnings) = (false, Vec::new());
        let sum =
            strata.sum(|one| one.verdict().inspect(|found| is_disputed |= found.1).map(|found| found.0));
        let Some((sum, positions)) = sum else {
            let seems_empty = strata.all.iter().all(|one| one.portfolio.seems_empty());
            return Err(stop
                .filter(|stop| *stop == Error::Interrupted || !seems_empty)
                .unwrap_or_else(no_support));
        };
        let (mut estimate, mut shares) = (sum.estimate, vec![0.0; strata.all.len()]);
        positions.into_iter().zip(sum.shares).for_each(|(at, share)| shares[at] = share);
        if is_disputed {
            warnings.push(
                "two estimators disagree about Z, so the standard errors are widened to span both".to_owned(),
            );
        }
        let names = |switches: &[VarId]| list_names(self.whole.density.variables, switches);
        let blank: Vec<_> =
            strata.all.iter().map(|one| &one.portfolio).filter(|one| one.best().is_none()).collect();
        if !blank.is_empty() {
            warnings.push(format!(
                "too few draws reached the support in {} of the {} joint states of {}, which count as having no mass",
                blank.len(),
                self.whole.joint_states(&self.split),
                names(&self.split)
            ));
        }
        if blank.iter().any(|one| !one.seems_empty()) {
            estimate.unsettle();
        }
        let (missed, gap) = probes.missed(strata);
        if !missed.is_empty() {
            estimate.allow_for(gap);
            warnings.push(format!(
                "the draws miss mass in some states of {}, so the answer may be far off, and its standard errors are \
                 widened: give each state as evidence in turn",
                names(&missed)
            ));
        }
        let skipped = probes.skipped();
        if !skipped.is_empty() {
            warnings.push(format!(
                "some states of {} had almost no draws, and were not searched for mass that the draws miss",
                names(&skipped)
            ));
        }
        let heaviest = strata.all.iter().zip(&shares).max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        let method = heaviest.and_then(|(one, _)| one.portfolio.method()).unwrap_or(Method::Sampling);
        Ok(Outcome { estimate, method, stop, warnings, split: self.split, shares, watched: self.watched })
    }
}
