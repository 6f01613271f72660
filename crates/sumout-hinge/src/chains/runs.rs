//! How long chains run: until what is watched is precise enough, and they have mixed.
//!
//! Every job first gets a short run, so that all have an answer if the work is stopped. For most that is enough. The
//! others then run again from where they are, one after another, so that few tallies are in memory at once.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use sumout_compile::Evaluator;
use sumout_model::{Answer, Budget, Bytes, Diagnostics, Error, Guarantee, Method, Result};
use sumout_sample::{MIXED, poor_mixing};

use super::tally::{Summary, Tally};
use super::{CHAINS, Chains, Lanes};

/// The sweeps of the first run.
const PILOT: usize = 96;

/// No answer rests on fewer draws.
const FEWEST_DRAWS: f64 = 160.0;

/// A filter must admit one draw in so many.
const RAREST: f64 = 2e4;

/// A standard error is trusted once it rests on so many effective draws.
const ENOUGH_DRAWS: f64 = 200.0;

/// Some functions of the chains' point.
pub(crate) trait Watch: Send {
    /// What is made of them.
    type Finding: Send;

    /// Appends their values.
    fn read(&mut self, point: &[Lanes], values: &mut Vec<Lanes>);

    /// The standard error of one of them, over that which is wanted.
    fn excess(&self, quantity: usize, summary: &Summary) -> f64;

    fn conclude(&self, tally: &Tally, summaries: &[Summary]) -> Self::Finding;
}

/// The worst of some runs.
#[derive(Clone, Copy)]
pub(crate) struct Verdict {
    /// How many times longer they should be. They are finished if it is at most 1.
    pub shortfall: f64,
    pub effective_size: f64,
    pub r_hat: f64,
    /// The sweeps of a chain that one effective draw takes.
    pub time: f64,
}

impl Verdict {
    fn worse(self, other: Self) -> Self {
        Self {
            shortfall: self.shortfall.max(other.shortfall),
            effective_size: self.effective_size.min(other.effective_size),
            r_hat: self.r_hat.max(other.r_hat),
            time: self.time.max(other.time),
        }
    }

    /// The worst of those that were sampled.
    pub fn of<W: Watch>(outcomes: &[Outcome<W>]) -> Option<Self> {
        outcomes.iter().filter_map(|own| own.verdict).reduce(Self::worse)
    }

    /// Makes an answer an estimate.
    pub fn label<T>(self, answer: &mut Answer<T>) {
        (answer.method, answer.guarantee) = (Method::Sampling, Guarantee::Estimate);
        answer.diagnostics = Some(Diagnostics {
            estimator: "gibbs",
            replicates: CHAINS,
            effective_sample_size: self.effective_size,
            r_hat: Some(self.r_hat),
        });
        if self.shortfall > 1.0 {
            answer.warnings.push("the chains were stopped before they reached the precision".to_owned());
        }
        answer
            .warnings
            .extend(poor_mixing(Some(self.r_hat), "the estimates may be off by more than their errors"));
    }
}

pub(crate) struct Job<W> {
    pub chains: Chains,
    pub watch: W,
    pub filter: Filter,
    /// The few reals that matter most to what is watched, or none. After each sweep they are moved for as long again,
    /// and the mean over those moves counts as the draw.
    pub focus: Vec<usize>,
}

/// Formulas that a draw must satisfy to count.
pub(crate) struct Filter {
    pub formulas: Evaluator,
    pub scratch: Vec<Lanes>,
}

impl Filter {
    /// For each chain, 1 or 0.
    pub fn admits(&mut self, point: &[Lanes]) -> Lanes {
        let values = self.formulas.evaluate(&mut sumout_compile::Lanes(point), &mut self.scratch);
        values.fold([1.0; CHAINS], |all, own| std::array::from_fn(|at| all[at] * own[at]))
    }
}

/// What becomes of one part of a question.
pub(crate) enum Start<W: Watch> {
    Exact(W::Finding),
    Sampled(Box<Job<W>>),
}

pub(crate) struct Outcome<W: Watch> {
    pub finding: W::Finding,
    /// `None` if it is exact.
    pub verdict: Option<Verdict>,
    pub job: Option<Box<Job<W>>>,
}

impl<W: Watch> Outcome<W> {
    fn shortfall(&self) -> f64 {
        self.verdict.map_or(0.0, |verdict| verdict.shortfall)
    }
}

impl<W: Watch> Job<W> {
    /// Starts with so many sweeps, and goes on if it is `patient`. Fails if it is stopped with nothing to show.
    pub fn run(&mut self, mut sweeps: f64, patient: bool, budget: &Budget) -> Result<(W::Finding, Verdict)> {
        let mut values = Vec::new();
        self.watch.read(&self.chains.point, &mut values);
        let (needed, limit) = (Bytes((values.len() * Tally::BYTES) as f64), budget.memory);
        if needed > limit {
            return Err(Error::OutOfBudget(format!(
                "the chains' records need {needed} of memory, but the limit is {limit}; ask for fewer variables"
            )));
        }
        let mut tally = Tally::new(values.len() + 1);
        let visits = if self.focus.is_empty() { 0 } else { self.chains.visits_per_sweep(&self.focus) };
        loop {
            let mut stopped = None;
            while (tally.sweeps as f64) < sweeps && stopped.is_none() {
                stopped = self.chains.sweep(budget).err();
                self.draw(visits, &mut values);
                values.push(self.chains.energy(&self.chains.block.losses));
                tally.add(&values, &self.filter.admits(&self.chains.point));
            }
            match stopped {
                _ if tally.draws() >= FEWEST_DRAWS => {}
                Some(error) => return Err(error),
                None if tally.draws() * RAREST < sweeps * CHAINS as f64 && sweeps >= RAREST => {
                    return Err(Error::OutOfBudget(format!(
                        "the conditions are impossible, or too rare to sample: {} of {} draws satisfied them",
                        tally.draws(),
                        tally.sweeps * CHAINS
                    )));
                }
                None => {
                    sweeps *= 2.0;
                    continue;
                }
            }
            let summaries: Vec<_> = (0..values.len()).map(|quantity| tally.summary(quantity)).collect();
            let verdict = self.judge(&tally, &summaries);
            if verdict.shortfall <= 1.0 || !patient || stopped.is_some() {
                return Ok((self.watch.conclude(&tally, &summaries[..values.len() - 1]), verdict));
            }
            sweeps *= (1.1 * verdict.shortfall).clamp(1.25, 4.0);
        }
    }

    /// What is watched, as a mean over so many more visits to the focus.
    fn draw(&mut self, visits: usize, values: &mut Vec<Lanes>) {
        values.clear();
        self.watch.read(&self.chains.point, values);
        let mut next = Vec::new();
        for count in 2..visits + 2 {
            self.chains.visit(self.focus.iter().copied());
            next.clear();
            self.watch.read(&self.chains.point, &mut next);
            for (mean, own) in values.as_flattened_mut().iter_mut().zip(next.as_flattened()) {
                *mean += (own - *mean) / count as f64;
            }
        }
    }

    /// The last quantity is the energy, which need only have mixed.
    fn judge(&self, tally: &Tally, summaries: &[Summary]) -> Verdict {
        let verdict = |(quantity, own): (usize, &Summary)| {
            let is_energy = quantity + 1 == summaries.len();
            let excess = if is_energy { 0.0 } else { self.watch.excess(quantity, own) };
            let enough = if is_energy { 0.5 * ENOUGH_DRAWS } else { ENOUGH_DRAWS };
            let mixing = (enough / own.effective_size).max((own.r_hat - 1.0) / (MIXED - 1.0));
            let (effective_size, time) = (own.effective_size, tally.draws() / own.effective_size);
            Verdict { shortfall: mixing.max(excess * excess), effective_size, r_hat: own.r_hat, time }
        };
        summaries.iter().enumerate().map(verdict).reduce(Verdict::worse).expect("the energy is watched")
    }
}

/// Starts so many parts, and runs those that are sampled. Their jobs are handed back only if they are to be `kept`.
pub(crate) fn converge<W: Watch>(
    parts: usize,
    start: impl Fn(usize) -> Result<Start<W>> + Sync,
    kept: bool,
    budget: &Budget,
) -> Result<Vec<Outcome<W>>> {
    budget.begin("integrating", parts as f64);
    let pilot = |part: usize| {
        budget.advance(1.0)?;
        Ok(match start(part)? {
            Start::Exact(finding) => Outcome { finding, verdict: None, job: None },
            Start::Sampled(mut job) => {
                let (finding, verdict) = job.run(PILOT as f64, false, budget)?;
                Outcome {
                    finding,
                    verdict: Some(verdict),
                    job: (kept || verdict.shortfall > 1.0).then_some(job),
                }
            }
        })
    };
    let mut all =
        (0..parts).into_par_iter().with_max_len(1).map(pilot).collect::<Result<Vec<Outcome<W>>>>()?;
    let unfinished = all.iter_mut().filter(|own| own.shortfall() > 1.0);
    let mut unfinished: Vec<_> =
        unfinished.filter_map(|own| Some((own.job.as_ref()?.chains.cost() * own.shortfall(), own))).collect();
    unfinished.sort_by(|a, b| a.0.total_cmp(&b.0));
    let work: f64 = unfinished.iter().map(|own| own.0).sum();
    budget.begin("sampling", work);
    let left = Mutex::new(work);
    unfinished.into_iter().par_bridge().for_each(|(work, outcome)| {
        // If the time is short, no job takes all of it from those that wait.
        let mut left = left.lock().unwrap_or_else(PoisonError::into_inner);
        let share = (4.0 * rayon::current_num_threads() as f64 * work / *left).clamp(0.02, 0.7);
        let share = if *left < 1.001 * work { 1.0 } else { share };
        *left -= work;
        drop(left);
        let sweeps = PILOT as f64 * outcome.shortfall().clamp(1.5, 16.0);
        if let Some(Ok((finding, verdict))) =
            outcome.job.as_mut().map(|job| job.run(sweeps, true, &budget.share(share)))
            && verdict.shortfall < outcome.shortfall()
        {
            (outcome.finding, outcome.verdict) = (finding, Some(verdict));
        }
        outcome.job.take_if(|_| !kept);
        let _noticed_by_the_next_sweep = budget.advance(work);
    });
    Ok(all)
}
