//! Approximate draws: thinned Gibbs chains, started from annealed particles.
//!
//! Annealing gives each mode about its share of the chains. Trial runs of doubling length then measure R-hat and
//! the autocorrelation, which sets the sweeps between two draws of a chain.

use std::sync::Arc;

use rayon::prelude::*;
use sumout_model::{Budget, Diagnostics, Error, Result};

use crate::annealing::{Annealing, summarise};
use crate::density::Density;
use crate::diagnostics::Mixing;
use crate::estimator::{Estimator, Random, fork, patience};
use crate::gibbs::{Heat, Point, Workspace, systematic};
use crate::portfolio::no_support;
use crate::proposal::Proposal;
use crate::tally::{Layout, Question};

const CHAINS: usize = 32;

/// The nanoseconds after which annealing, and then the trials, are not made longer.
const PATIENCE: f64 = 1e9;

/// The draws of each chain in a trial, the variables that are watched, and the R-hat that ends the trials.
const TRIAL: usize = 128;
const TRACED: usize = 32;
const SETTLED: f64 = 1.01;

pub(crate) struct Chains<'a> {
    annealing: Annealing<'a>,
    pub states: Vec<(Point, Random)>,
    /// The sweeps between two draws.
    thinning: usize,
    mixing: Mixing,
}

impl<'a> Chains<'a> {
    /// The chains of a stratum, whose share of the mass is its share of the patience.
    pub fn new(density: &'a Density<'a>, share: f64, random: &mut Random, budget: &Budget) -> Result<Self> {
        let layout = Layout::new(density, Question::default(), Proposal::new(density, budget)?);
        let (mut annealing, patience) =
            (Annealing::new(density, Arc::new(layout), budget)?, share * patience(PATIENCE, 0.03, budget));
        let states = starts(&mut annealing, patience, random, budget)?
            .into_iter()
            .map(|start| (start, fork(random)))
            .collect();
        let mut chains =
            Self { annealing, states, thinning: 1, mixing: Mixing { r_hat: 1.0, effective_size: 0.0 } };
        let traced: Vec<_> =
            density.free.iter().step_by(density.free.len().div_ceil(TRACED).max(1)).collect();
        loop {
            let watch =
                |point: &Point, log| traced.iter().map(|id| point[id.index()][0]).chain([log]).collect();
            let transposed = |draws: Vec<Vec<f64>>| {
                (0..=traced.len()).map(|at| draws.iter().map(|draw| draw[at]).collect()).collect()
            };
            let traces: Vec<_> = chains.run(TRIAL, budget, watch)?.into_iter().map(transposed).collect();
            chains.mixing = Mixing::of(&traces).unwrap_or(chains.mixing);
            let is_thin = chains.mixing.effective_size > 0.7 * (CHAINS * TRIAL) as f64;
            let cost = (CHAINS * TRIAL * chains.thinning) as f64 * chains.annealing.gibbs.cost();
            if (is_thin && chains.mixing.r_hat < SETTLED) || cost > patience {
                return Ok(chains);
            }
            chains.thinning *= 2;
        }
    }

    pub fn thinning(&self) -> usize {
        self.thinning
    }

    /// What the last trial says of so many draws.
    pub fn diagnostics(&self, count: f64) -> Diagnostics {
        let Mixing { r_hat, effective_size } = self.mixing;
        let scaled = count * effective_size / (CHAINS * TRIAL) as f64;
        // Longer runs of chains that disagree are worth no more.
        let effective_sample_size =
            if r_hat > crate::diagnostics::MIXED { scaled.min(effective_size) } else { scaled };
        Diagnostics { estimator: "gibbs", replicates: CHAINS, effective_sample_size, r_hat: Some(r_hat) }
    }

    /// At least one draw and at least `count`, from one chain after another.
    pub fn draw(&mut self, count: usize, budget: &Budget) -> Result<Vec<Point>> {
        let rounds = count.div_ceil(CHAINS).max(1);
        let mut drawn = self.run(rounds, budget, |point, _| point.clone())?;
        Ok((0..rounds * CHAINS).filter_map(|row| drawn[row % CHAINS].pop()).collect())
    }

    /// For each chain, what `keep` makes of each of its next draws and the log of its density.
    fn run<T: Send>(
        &mut self,
        draws: usize,
        budget: &Budget,
        keep: impl Fn(&Point, f64) -> T + Sync,
    ) -> Result<Vec<Vec<T>>> {
        let (gibbs, thinning) = (&self.annealing.gibbs, self.thinning);
        let chain = |(point, random): &mut (Point, Random)| {
            let mut room = Workspace::default();
            let draw = |_| {
                (0..thinning)
                    .try_for_each(|_| gibbs.sweep(point, Heat::TARGET, &mut room, random, budget))?;
                let score = gibbs.score(point, &mut room);
                if score.sign < 0.0 { Err(Error::no_distribution()) } else { Ok(keep(point, score.log)) }
            };
            (0..draws).map(draw).collect()
        };
        self.states.par_iter_mut().map(chain).collect()
    }
}

/// One particle from each of some runs, resampled by the runs' weights.
fn starts(
    annealing: &mut Annealing<'_>,
    patience: f64,
    random: &mut Random,
    budget: &Budget,
) -> Result<Vec<Point>> {
    loop {
        let has_advanced = annealing.advance(random, budget)?;
        let run = |mut random: Random| {
            let mut population = annealing.anneal(&mut random, budget)?;
            let log = summarise(&population.logs).0;
            let chosen = systematic(&mut population.logs, 1, &mut random).next();
            Ok((log, population.points.swap_remove(chosen.unwrap_or(0))))
        };
        let streams: Vec<_> = (0..CHAINS).map(|_| fork(random)).collect();
        let (mut logs, points): (Vec<_>, Vec<_>) = streams.into_par_iter().map(run).collect::<Result<_>>()?;
        let effective = summarise(&logs).1;
        if effective >= 0.7 * CHAINS as f64 || CHAINS as f64 * annealing.cost() > patience || !has_advanced {
            // Copies of a few starts would agree with each other, and hide poor mixing from R-hat.
            if effective < 0.25 * CHAINS as f64 {
                logs.iter_mut().filter(|log| log.is_finite()).for_each(|log| *log = 0.0);
            }
            let starts: Vec<_> = systematic(&mut logs, CHAINS, random).map(|at| points[at].clone()).collect();
            return if starts.is_empty() { Err(no_support()) } else { Ok(starts) };
        }
    }
}
