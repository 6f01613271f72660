//! The log of the ratio of two masses on one hull, by thermodynamic integration.
//!
//! The losses change slowly from the first to the second and back, while the chains add up the work of each change. The
//! chains lag behind, which raises the work in both directions alike, so half the difference has no bias of first order.
//! Each round trip of each chain is one replicate. The trips are lengthened until the error is small enough.

use rayon::prelude::*;
use sumout_model::{Answer, Budget, Diagnostics, Guarantee, Method, Result};

use super::{CHAINS, Chains, Lanes};
use crate::loss::Loss;

/// The steps of a first trip, one way.
const FIRST_STEPS: usize = 32;

/// The round trips of each chain.
const TRIPS: usize = 4;

/// The predicted nanoseconds past which a precision is out of reach.
const REACH: f64 = 1e10;

/// The replicates behind an error.
const REPLICATES: usize = TRIPS * CHAINS;

pub(crate) struct Path {
    chains: Chains,
    from: Vec<Loss>,
    change: Vec<Loss>,
    /// 1 or -1: how its log ratio counts in the total.
    sign: f64,
    /// The steps are even in the log of `1 + bend · share`, since the density changes fastest while it is flat.
    bend: f64,
}

/// An estimate of a sum of log ratios.
pub(crate) struct Ratio {
    pub log: f64,
    pub error: f64,
    is_finished: bool,
}

impl Ratio {
    /// Makes an answer an estimate.
    pub fn label<T>(&self, answer: &mut Answer<T>) {
        (answer.method, answer.guarantee) = (Method::Sampling, Guarantee::Estimate);
        let (replicates, effective_sample_size) = (REPLICATES, REPLICATES as f64);
        answer.diagnostics =
            Some(Diagnostics { estimator: "annealing", replicates, effective_sample_size, r_hat: None });
        if !self.is_finished {
            answer.warnings.push("the annealing was stopped before it reached the precision".to_owned());
        }
    }
}

impl Path {
    /// From the chains' own losses to others, which have the same walls.
    pub fn new(chains: Chains, to: &[Loss], sign: f64) -> Self {
        let from = chains.block.losses.clone();
        let change: Vec<_> = from.iter().zip(to).map(|(from, &to)| blend(to, -1.0, from)).collect();
        let strength = |losses: &[Loss]| losses.iter().map(|loss| loss.strength(0.3)).sum::<f64>();
        let bend = strength(&change) / (strength(&from) + 3.0 * chains.point.len() as f64);
        Self { chains, from, change, sign, bend: bend.max(1e-3) }
    }

    fn share(&self, step: usize, steps: usize) -> f64 {
        (self.bend.ln_1p() * step as f64 / steps as f64).exp_m1() / self.bend
    }

    fn visit(&mut self, share: f64, budget: &Budget) -> Result<Lanes> {
        for ((loss, &from), change) in self.chains.block.losses.iter_mut().zip(&self.from).zip(&self.change) {
            *loss = blend(from, share, change);
        }
        self.chains.sweep(budget)?;
        Ok(self.chains.energy(&self.change))
    }

    /// The log ratio, and the variance of that estimate.
    fn travel(&mut self, steps: usize, budget: &Budget) -> Result<[f64; 2]> {
        let mut replicates = Vec::with_capacity(REPLICATES);
        for _ in 0..TRIPS {
            let mut work = [0.0; CHAINS];
            for is_back in [false, true] {
                let place = |step: usize| if is_back { steps - step } else { step };
                for _ in 0..4 + steps / 16 {
                    self.visit(self.share(place(0), steps), budget)?;
                }
                for step in 0..steps {
                    let [here, next] = [step, step + 1].map(|step| self.share(place(step), steps));
                    let change = self.visit(here, budget)?;
                    (0..CHAINS).for_each(|at| work[at] += 0.5 * (next - here).abs() * change[at]);
                }
            }
            replicates.extend(work);
        }
        let mean = replicates.iter().sum::<f64>() / REPLICATES as f64;
        let spread = replicates.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / (REPLICATES - 1) as f64;
        Ok([-self.sign * mean, spread / REPLICATES as f64])
    }
}

fn blend(mut base: Loss, times: f64, other: &Loss) -> Loss {
    base += other.times(times);
    base
}

/// The sum of the paths' log ratios. If the work is stopped, it is that of the last trips that all have finished.
/// Where `precision` is out of reach, an error of `share` times the sum is enough.
pub(crate) fn integrate(paths: &mut [Path], precision: f64, share: f64, budget: &Budget) -> Result<Ratio> {
    let (mut steps, mut best) = (FIRST_STEPS, None);
    let step_cost = 2.0 * TRIPS as f64 * paths.iter().map(|path| path.chains.cost()).sum::<f64>();
    loop {
        let started = std::time::Instant::now();
        budget.begin("annealing", paths.len() as f64);
        let travel = |path: &mut Path| path.travel(steps, budget).inspect(|_| _ = budget.advance(1.0));
        let parts = match paths.par_iter_mut().with_max_len(1).map(travel).collect::<Result<Vec<_>>>() {
            Err(error) => return best.ok_or(error),
            Ok(parts) => parts,
        };
        let [log, variance] = parts.iter().fold([0.0; 2], |sum, own| [sum[0] + own[0], sum[1] + own[1]]);
        // The bias falls as the square of the steps, so the change since the last trips shows what is left of it.
        let (drift, is_first) =
            (best.as_ref().map_or(0.0, |last: &Ratio| (log - last.log) / 3.0), best.is_none());
        let error = f64::hypot(1.1 * variance.sqrt(), drift);
        let is_in_reach = step_cost * steps as f64 * variance / precision.powi(2) <= REACH;
        let precision = if is_in_reach { precision } else { precision.max(share * log.abs()) };
        let ratio = Ratio { log, error, is_finished: error <= precision && !is_first };
        // Longer trips that cannot finish in time would be lost.
        let affordable = 0.8 * budget.time_left().as_secs_f64() / started.elapsed().as_secs_f64();
        if ratio.is_finished || affordable < 2.0 {
            return Ok(ratio);
        }
        let growth = (1.3 * (error / precision).powi(2)).clamp(2.0, 8.0).min(affordable);
        (steps, best) = ((steps as f64 * growth) as usize, Some(ratio));
    }
}
