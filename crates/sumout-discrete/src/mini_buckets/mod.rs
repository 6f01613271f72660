//! Bounds and estimates for a network that is too wide to sum exactly.
//!
//! Weighted mini-buckets bound Z from both sides, and their upper bound is a distribution to draw from, under which no
//! importance weight is above that bound (Liu, Fisher and Ihler, 2015). The parts grow in stages, each followed by about
//! as much work on draws, until the standard error is small enough or the budget is spent.

mod relaxation;
mod tally;

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use sumout_model::{
    Answer, Budget, Diagnostics, Error, Evidence, Guarantee, Marginals, Mass, Method, Model, Result, VarId,
};

use self::relaxation::{Division, Proposal};
use self::tally::Tally;
use crate::clock::Clock;
use crate::dense::Dense;
use crate::elimination::{over_all_states, zero_mass};
use crate::network::Network;

/// The most entries of one part at each stage.
const SIZES: [f64; 6] = [64.0, 1024.0, 16_384.0, 131_072.0, 1_048_576.0, 8_388_608.0];
/// A stage may take this share of the time limit.
const STAGE_TIME: f64 = 0.1;
/// Draws are made in tasks of about so many predicted nanoseconds, and in rounds of so many tasks.
const TASK: (f64, u64) = (1e6, 16);
/// The share of the time limit, and the most seconds, that the last stage gets for its weights to settle.
const PATIENCE: (f64, f64) = (0.15, 3.0);

/// A stage's draws end early if settling would take so many times their work.
const HOPELESS: f64 = 1e3;

/// When to stop.
#[derive(Clone, Copy, Debug)]
pub struct Goal {
    /// The standard error of the log of Z, or of each probability.
    pub precision: f64,
    /// Whether to go on until the time limit while the draws may have missed much of the mass.
    pub persists: bool,
}

/// Bounds on Z, and an estimate if the importance weights settle. Otherwise the answer is [`Guarantee::Bounded`].
pub fn partition(model: &Model, evidence: &Evidence, goal: Goal, budget: &Budget) -> Result<Answer<Mass>> {
    let mut clock = Clock::start();
    let Some(network) = Network::for_sums(model, evidence, budget)? else {
        return Ok(clock.planned().answer(Mass::from_log(f64::NEG_INFINITY)));
    };
    Ok(Run::new(network, &[], &mut clock, goal, budget)?.answer(&clock))
}

/// Estimates of the posteriors. If the weights do not settle, their standard error is 0.5, and Z has none.
pub fn marginals(
    model: &Model,
    evidence: &Evidence,
    targets: &[VarId],
    goal: Goal,
    budget: &Budget,
) -> Result<Answer<Marginals>> {
    let mut clock = Clock::start();
    let network = Network::for_sums(model, evidence, budget)?.ok_or_else(zero_mass)?;
    let run = Run::new(network, targets, &mut clock, goal, budget)?;
    if run.bounds[1] == f64::NEG_INFINITY {
        return Err(zero_mass());
    } else if run.tally.effective() == 0.0 {
        return Err(Error::OutOfBudget(
            "no draw had a positive weight, so there are no posteriors".to_owned(),
        ));
    }
    let (mut shares, mut beliefs) =
        (run.tally.shares().map(|share| share.0), vec![Vec::new(); model.variables.len()]);
    targets.iter().for_each(|&target| {
        beliefs[target.index()] = shares.by_ref().take(run.network.states(target)).collect()
    });
    let (marginals, std_error) =
        (over_all_states(&run.network, targets, &beliefs), Some(run.error().min(0.5)));
    let answer = run.answer(&clock).map(|mass| Marginals::new(mass, marginals, std_error));
    Ok(Answer {
        guarantee: if targets.is_empty() { answer.guarantee } else { Guarantee::Estimate },
        ..answer
    })
}

struct Run<'a> {
    network: Network<'a>,
    /// Each target, with the position of its first state among the events.
    targets: Vec<(VarId, usize)>,
    goal: Goal,
    /// On the log of the sum of the network's tables.
    bounds: [f64; 2],
    is_exact: bool,
    /// The draws of the stage with the least error.
    tally: Tally,
    /// The tasks so far, which number the random streams.
    tasks: u64,
}

impl<'a> Run<'a> {
    fn new(
        mut network: Network<'a>,
        targets: &[VarId],
        clock: &mut Clock,
        goal: Goal,
        budget: &Budget,
    ) -> Result<Self> {
        network.prune_barren(targets);
        let mut events = 0;
        let mut place = |&target: &VarId| {
            events += network.states(target);
            (target, events - network.states(target))
        };
        let (targets, bounds) =
            (targets.iter().map(&mut place).collect(), [f64::NEG_INFINITY, f64::INFINITY]);
        let mut run = Self {
            network,
            targets,
            goal,
            bounds,
            is_exact: false,
            tally: Tally::new(events, f64::INFINITY),
            tasks: 0,
        };
        match run.stages(events, clock, budget) {
            Err(error) if !error.is_out_of_budget() || run.bounds[1] == f64::INFINITY => Err(error),
            _ => Ok(run),
        }
    }

    fn stages(&mut self, events: usize, clock: &mut Clock, budget: &Budget) -> Result<()> {
        budget.begin("bounding", 0.0);
        let graph = self.network.hypergraph();
        let order = sumout_tree::order::quick(&graph, budget)?;
        let logs: Vec<_> = (0..graph.scopes().len() as u32).map(|table| self.network.logs(table)).collect();
        clock.planned();
        let limit = budget.time().as_secs_f64() * 1e9;
        let mut next = Some(Division::new(&self.network, logs.len(), &order, SIZES[0]));
        let mut sizes = SIZES[1..].iter();
        while let Some(division) = next.take() {
            let (upper, proposal) = division.upper_bound(&self.network, budget)?;
            self.bounds[1] = self.bounds[1].min(upper);
            self.is_exact = division.is_exact() || upper == f64::NEG_INFINITY;
            self.bounds[0] = self.bounds[0].max(if self.is_exact {
                upper
            } else {
                division.lower_bound(&self.network, budget)?
            });
            if self.is_exact && (self.targets.is_empty() || upper == f64::NEG_INFINITY) {
                return Ok(());
            }
            next = sizes
                .next()
                .filter(|_| !self.is_exact)
                .map(|&size| Division::new(&self.network, logs.len(), &order, size));
            // The conditionals stay while the lower bound makes messages of its own.
            next.take_if(|next| {
                next.nanoseconds() > STAGE_TIME * limit || 24.0 * next.entries() > budget.memory.0
            });
            let work = next.as_ref().map_or(f64::INFINITY, |next| next.nanoseconds() / 4.0);
            let patience =
                if self.goal.persists { work } else { work.min(PATIENCE.0 * limit).min(PATIENCE.1 * 1e9) };
            self.draw(
                &proposal,
                &logs,
                Tally::new(events, upper),
                [work, patience],
                (graph.variables(), budget),
            )?;
            if self.error() <= self.goal.precision {
                break;
            }
        }
        Ok(())
    }

    /// Draws for so much `work`: the first figure if the weights have settled, and the second if not.
    fn draw(
        &mut self,
        proposal: &Proposal,
        logs: &[Dense<f64>],
        empty: Tally,
        work: [f64; 2],
        (variables, budget): (usize, &Budget),
    ) -> Result<()> {
        budget.begin("sampling", 0.0);
        let each = proposal.nanoseconds()
            + logs.iter().map(|table| 6.0 + 2.0 * table.axes.len() as f64).sum::<f64>();
        let (count, mut tally) = ((TASK.0 / (each + 50.0)).ceil() as usize, empty.clone());
        let task = |targets: &[(VarId, usize)], index: u64| {
            budget.check()?;
            let mut random =
                Xoshiro256PlusPlus::seed_from_u64(budget.seed ^ index.wrapping_mul(0x9E37_79B9_7F4A_7C15));
            let (mut own, mut best, mut drawn, mut shares) =
                (empty.clone(), f64::NEG_INFINITY, vec![0; variables], Vec::new());
            for _ in 0..count {
                let chance = proposal.draw(&mut drawn, &mut shares, &mut random);
                let score: f64 = logs.iter().map(|table| table.values[table.position(&drawn)]).sum();
                best = best.max(score);
                own.add(
                    score - chance,
                    targets.iter().map(|(target, first)| first + drawn[target.index()] as usize),
                );
            }
            Ok((own, best))
        };
        while (tally.draws as f64) * (each + 50.0) < work[usize::from(!tally.is_settled())]
            && self.error() > self.goal.precision
        {
            let round =
                (self.tasks..self.tasks + TASK.1).into_par_iter().map(|index| task(&self.targets, index));
            for (own, best) in round.collect::<Result<Vec<_>>>()? {
                tally.merge(own);
                // No sum is below one of its terms.
                self.bounds[0] = self.bounds[0].max(best);
            }
            self.tasks += TASK.1;
            let is_better = |own: &Tally, other: &Tally| {
                if own.is_settled() { own.log_mean().1 <= other.log_mean().1 } else { !other.is_settled() }
            };
            if is_better(&tally, &self.tally) || (tally.is_settled() && !self.tally.is_settled()) {
                self.tally.clone_from(&tally);
            }
            if !self.goal.persists && tally.draws_to_settle() * each > HOPELESS * work[1] {
                break;
            }
        }
        Ok(())
    }

    /// The standard error that the goal is about; infinite until the weights settle.
    fn error(&self) -> f64 {
        if !self.tally.is_settled() {
            return f64::INFINITY;
        }
        self.tally.shares().map(|share| share.1).reduce(f64::max).unwrap_or(self.tally.log_mean().1)
    }

    fn answer(&self, clock: &Clock) -> Answer<Mass> {
        let constant = self.network.constant.ln() + self.network.log_constant;
        let mut answer =
            Answer { method: Method::MiniBuckets, ..clock.answer(Mass::from_log(constant + self.bounds[1])) };
        if !self.is_exact {
            let [lower, upper] = self.bounds.map(|bound| constant + bound);
            let slack = |bound: f64| 1e-11 * (1.0 + bound.abs() + constant.abs());
            let (bounds, (log, error)) =
                ([lower - slack(lower), upper + slack(upper)], self.tally.log_mean());
            let log = if log.is_finite() { (constant + log).max(bounds[0]).min(bounds[1]) } else { upper };
            let std_error = self.tally.is_settled().then_some(error);
            answer.value = Mass { bounds: Some(bounds), std_error, ..Mass::from_log(log) };
            answer.guarantee = if self.tally.is_settled() { Guarantee::Estimate } else { Guarantee::Bounded };
        }
        if self.is_exact && self.targets.is_empty() {
            return answer;
        }
        let (replicates, effective_sample_size) = (self.tally.draws, self.tally.effective());
        answer.diagnostics =
            Some(Diagnostics { estimator: "importance", replicates, effective_sample_size, r_hat: None });
        answer.warnings.extend(match self.error() {
            f64::INFINITY => Some(
                "the draws may have missed most of the mass, so only the bounds on Z can be trusted"
                    .to_owned(),
            ),
            error if error > self.goal.precision => {
                Some(format!("the work was stopped at a precision of {error:.1e}: this is the best so far"))
            }
            _ => None,
        });
        answer
    }
}
