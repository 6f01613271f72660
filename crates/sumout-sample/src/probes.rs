//! Looks for mass in the states of switches that the draws starved, by runs that are held in those states.
//!
//! A peak may need several switches at once, each of which has its fair share of the draws. So the joint states of
//! the switches that meet in a factor are watched and probed too.

use std::collections::{BTreeMap, BTreeSet};

use sumout_compile::Scope;
use sumout_model::{Budget, Method, Result, VarId};

use crate::estimate::{CONTRADICTION, Estimate};
use crate::estimator::Random;
use crate::refinement::ROUGH;
use crate::strata::{Request, Strata};
use crate::switches::Case;

/// A state is starved if it has less than this share of an even probability.
const STARVED: f64 = 0.05;
/// Probes may take so many nanoseconds, or as long as the survey did. Setting one up takes so many for a factor.
const ALLOWANCE: f64 = 1e9;
const SETUP: f64 = 3e4;

/// Some switches, and one of their joint states.
type Held = (Scope, u32);

/// The mass of one state of some watched switches, in one stratum.
struct Probe {
    stratum: usize,
    /// Their position among what the stratum watches.
    watch: usize,
    held: Held,
    log: f64,
    error: f64,
}

impl Probe {
    /// Whether it has found more mass in its state than the estimate of its stratum allows.
    fn contradicts(&self, own: &Estimate) -> bool {
        let seen = own.watched[self.watch].values[self.held.1 as usize];
        let most = (seen.mean.abs() + CONTRADICTION * seen.error).ln() + CONTRADICTION * own.mass_error();
        // However rough it is, an unbiased estimate is seldom twenty times too high.
        self.log - CONTRADICTION * self.error.min(1.0) > own.mass.log + most
    }
}

#[derive(Default)]
pub(crate) struct Probes {
    found: Vec<Probe>,
    /// The starved states that were probed in no stratum.
    skipped: BTreeSet<Held>,
}

impl Probes {
    /// Probes the heaviest strata first, for as long as the allowance and the budget last.
    pub fn new(
        strata: &Strata<'_>,
        watched: &[VarId],
        method: Option<Method>,
        random: &mut Random,
        budget: &Budget,
    ) -> Self {
        let mut order: Vec<_> =
            strata.all.iter().enumerate().filter_map(|(at, one)| Some((at, one.portfolio.best()?))).collect();
        order.sort_by(|a, b| b.1.mass.log.total_cmp(&a.1.mass.log));
        let (mut probes, mut probed, mut missed) = (Self::default(), BTreeSet::new(), BTreeSet::new());
        let mut allowance = ALLOWANCE.max(strata.spent());
        for (stratum, estimate) in order {
            let (case, joints) = (strata.all[stratum].case, &strata.all[stratum].joints);
            let alone = watched.iter().map(|&switch| Scope::from_elem(switch, 1));
            let watches = alone.chain(joints.iter().map(|joint| joint.switches.clone()));
            for (watch, (switches, seen)) in watches.zip(&estimate.watched).enumerate() {
                let states = seen.values.len();
                for state in (0..states).filter(|&at| seen.values[at].mean.abs() * (states as f64) < STARVED)
                {
                    let held = (switches.clone(), state as u32);
                    probes.skipped.insert(held.clone());
                    if allowance < 0.0 || missed.contains(&held) {
                        continue;
                    }
                    let Ok(mass) = mass(case, &held, method, &mut allowance, random, budget) else {
                        continue;
                    };
                    probed.insert(held.clone());
                    let probe = mass.map(|[log, error]| Probe { stratum, watch, held, log, error });
                    missed.extend(
                        probe.iter().filter(|one| one.contradicts(estimate)).map(|one| one.held.clone()),
                    );
                    probes.found.extend(probe);
                }
            }
        }
        probes.skipped.retain(|state| !probed.contains(state));
        probes
    }

    /// The switches with a starved state that was not probed.
    pub fn skipped(&self) -> Vec<VarId> {
        distinct(self.skipped.iter().map(|held| &held.0))
    }

    /// The switches at which the strata miss mass, and about what that would add to the log of Z.
    pub fn missed(&self, strata: &Strata<'_>) -> (Vec<VarId>, f64) {
        let Some((sum, _)) = strata.sum(|one| one.best().cloned()) else { return Default::default() };
        let typical = sum.estimate.mass.log - (strata.all.len() as f64).ln();
        let mut excesses = BTreeMap::new();
        for probe in &self.found {
            let own = strata.all[probe.stratum].portfolio.best();
            let Some(own) = own.filter(|own| probe.contradicts(own)) else { continue };
            // What one stratum of some weight misses, the others are taken to miss too.
            let excess = probe.log - own.mass.log.max(typical);
            let known = excesses.entry(&probe.held).or_insert(excess);
            *known = excess.max(*known);
        }
        let mut gaps = BTreeMap::new();
        for ((switches, _), excess) in excesses {
            let gap: &mut f64 = gaps.entry(switches).or_default();
            *gap = gap.max(excess) + (-(*gap - excess).abs()).exp().ln_1p();
        }
        (distinct(gaps.keys().copied()), gaps.values().sum())
    }
}

fn distinct<'a>(scopes: impl Iterator<Item = &'a Scope>) -> Vec<VarId> {
    scopes.flatten().copied().collect::<BTreeSet<_>>().into_iter().collect()
}

/// The log of the mass of a case with more states held, and its error. `None` if no weight was found.
fn mass(
    case: &Case<'_>,
    (switches, state): &Held,
    method: Option<Method>,
    allowance: &mut f64,
    random: &mut Random,
    budget: &Budget,
) -> Result<Option<[f64; 2]>> {
    *allowance -= SETUP * case.density.factors.len() as f64;
    budget.check()?;
    let part = case.given(switches, *state, budget)?;
    let mut run = Strata::new(part.as_slice(), Request::mass(method, ROUGH), &[], random, budget)?;
    let surveyed = run.survey(budget);
    *allowance -= run.spent();
    surveyed?;
    Ok(run.all.first().and_then(|one| one.portfolio.best()).map(|found| [found.mass.log, found.mass_error()]))
}
