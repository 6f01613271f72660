//! Which estimator works next.
//!
//! The one that is predicted to reach the precision soonest takes a turn, which at most multiplies its work by a
//! few. The others get turns while they have had a small share of the work, so a slow start is no verdict. Every
//! decision rests on predicted costs and on whole turns, so the seed fixes the answer on any number of threads.

use std::borrow::Borrow;
use std::sync::Arc;

use rayon::prelude::*;
use sumout_model::{Budget, Error, Method, Result};

use crate::annealing::Annealing;
use crate::estimate::Estimate;
use crate::estimator::{Estimator, Random, fork};
use crate::grid::Grid;
use crate::importance::Importance;
use crate::pool::Pool;
use crate::proposal::Proposal;
use crate::refinement::ROUGH;
use crate::switches::Case;
use crate::tally::{Layout, Question};
use crate::weight::overflow;

/// The replicates that a stage starts with.
const REPLICATES: usize = 32;

/// A turn adds at most so many times the replicates that there are. If more are needed, a new stage may be better.
const GROWTH: f64 = 3.0;

/// The favourite is held back by at most so many times its work so far, and any other by so many.
const PATIENCE: [f64; 2] = [8.0, 64.0];

/// The nanoseconds after which an estimator that has found no weight gives up.
const SEARCH: f64 = 3e9;

/// By Markov's inequality, under one estimate in fifty has a log so far above the truth, settled or not.
const UNLIKELY_GAP: f64 = 4.0;

pub(crate) struct Portfolio<'a> {
    field: Vec<Contender<'a>>,
    /// Its share of [`SEARCH`], which holds for as long as no draw has any weight.
    search: f64,
    has_weight: bool,
    /// The predicted nanoseconds of its work so far.
    pub spent: f64,
}

struct Contender<'a> {
    estimator: Box<dyn Estimator + 'a>,
    random: Random,
    pool: Option<Pool>,
    /// The estimate of this stage, and the best of the earlier ones.
    estimate: Option<Estimate>,
    earlier: Option<Estimate>,
    /// What the stage before would have cost in all.
    earlier_need: f64,
    /// Whether the two contradict each other, so that the stages have not yet reached their limit.
    has_drifted: bool,
    is_last_stage: bool,
    /// Whether it has finished a turn.
    has_worked: bool,
    spent: f64,
}

/// The estimators that may run, the most robust last.
pub(crate) fn estimators<'a>(
    case: &'a Case<'a>,
    question: Question,
    method: Option<Method>,
    budget: &Budget,
) -> Result<Vec<Box<dyn Estimator + 'a>>> {
    let density = &case.density;
    let layout = Arc::new(Layout::new(density, question, Proposal::new(density, budget)?));
    let mut all: Vec<Box<dyn Estimator>> = Vec::new();
    if method != Some(Method::Sampling) {
        match Grid::new(density, &case.addends, layout.clone(), budget) {
            Err(Error::Unsupported(_)) if method != Some(Method::Grid) => {}
            grid => all.push(Box::new(grid?)),
        }
    }
    if method != Some(Method::Grid) {
        let importance = Importance::new(density, layout.clone());
        if importance.memory() < budget.memory.0 / 4.0 {
            all.insert(0, Box::new(importance));
        }
        all.push(Box::new(Annealing::new(density, layout, budget)?));
    }
    Ok(all)
}

impl<'a> Portfolio<'a> {
    /// The portfolio of one of so many strata.
    pub fn new(estimators: Vec<Box<dyn Estimator + 'a>>, strata: usize, random: &mut Random) -> Self {
        let field = estimators.into_iter().map(|one| Contender::new(one, fork(random))).collect();
        Self { field, search: SEARCH / strata as f64, has_weight: false, spent: 0.0 }
    }

    pub fn can_work(&self) -> bool {
        !self.field.is_empty()
    }

    /// Whether every estimator has looked for weight, and found none.
    pub fn seems_empty(&self) -> bool {
        !self.has_weight && self.field.iter().all(|one| one.has_worked)
    }

    /// Whether there is a sound estimate that needs no second opinion, or else the word of every estimator.
    pub fn is_surveyed(&self) -> bool {
        match self.best() {
            Some(best) if best.is_sound => self.second_opinion().is_none(),
            Some(_) => self.field.iter().all(|one| one.has_worked),
            None => self.seems_empty(),
        }
    }

    /// Who is to work before a sound estimate is believed. Chains can all be caught where a heavy weight breaks a
    /// constraint, and then agree on far too little mass. So any estimator that is cheap beside the work so far gets
    /// a turn, and one that has seen more mass goes on until it settles or has done most of the work.
    fn second_opinion(&self) -> Option<usize> {
        let best = self.best().filter(|best| best.is_sound)?;
        let ceiling = best.mass.log + 4.0 * best.mass_error();
        self.field.iter().position(|one| match one.best() {
            _ if !one.has_worked => one.estimator.forecast(ROUGH) <= self.spent,
            Some(own) => !own.is_sound && own.mass.log > ceiling && one.spent < 0.75 * self.spent,
            None => false,
        })
    }

    /// Gives a turn to the estimator that is predicted to reach a precision soonest, or to one that is overdue.
    pub fn take_turn(&mut self, precision: f64, budget: &Budget) -> Result<()> {
        let (second_opinion, field) = (self.second_opinion(), &mut self.field);
        let needs: Vec<_> = field.iter().map(|one| one.remaining(precision)).collect();
        // With no sound estimate yet, the favourite is the last, which is the most robust.
        let favourite = (0..field.len()).rev().min_by(|&a, &b| needs[a].total_cmp(&needs[b]));
        let urgency = |at: usize| match &field[at] {
            one if one.pool.is_none() => one.estimator.forecast(precision),
            one => needs[at].min(one.spent * PATIENCE[usize::from(Some(at) != favourite)]),
        };
        let most_urgent = (0..field.len()).min_by(|&a, &b| urgency(a).total_cmp(&urgency(b)));
        let at = second_opinion.or(most_urgent).ok_or_else(no_support)?;
        let (is_last, one) = (field.len() == 1, &mut field[at]);
        let before = one.spent;
        let turn = one.take_turn(precision, budget);
        self.spent += one.spent - before;
        self.has_weight |= one.pool.as_ref().is_some_and(Pool::has_weight);
        let is_lost = one.best().is_none() && one.spent > if self.has_weight { SEARCH } else { self.search };
        match turn {
            Ok(()) if !is_lost => {}
            Err(error) if is_last || budget.check().is_err() => return Err(error),
            _ => drop(field.remove(at)),
        }
        Ok(())
    }

    /// The estimate of each estimator that has one, the best first.
    fn ranking(&self) -> Vec<(&Estimate, Method)> {
        let all = self.field.iter().rev().filter_map(|one| Some((one.best()?, one.estimator.kind().method)));
        let mut all: Vec<_> = all.collect();
        all.sort_by(|a, b| rank(a.0).total_cmp(&rank(b.0)));
        all
    }

    pub fn best(&self) -> Option<&Estimate> {
        Some(self.ranking().first()?.0)
    }

    pub fn method(&self) -> Option<Method> {
        Some(self.ranking().first()?.1)
    }

    /// The best estimate, and whether its errors were widened because another estimator found more mass.
    pub fn verdict(&self) -> Option<(Estimate, bool)> {
        let mut ranking = self.ranking().into_iter();
        let (mut estimate, mut is_disputed) = (ranking.next()?.0.clone(), false);
        // A replicate can miss mass, but is very unlikely to find mass that is not there.
        for (other, _) in ranking {
            let gap = other.mass.log - estimate.mass.log;
            is_disputed |= gap > 0.0 && estimate.reconcile(other);
            if gap > UNLIKELY_GAP + 3.0 * estimate.mass_error() {
                estimate.allow_for(gap);
                is_disputed = true;
            }
        }
        Some((estimate, is_disputed))
    }
}

pub(crate) fn no_support() -> Error {
    Error::OutOfBudget(
        "too few draws reached the support for an estimate: it is empty, has no volume, or is too hard to find"
            .to_owned(),
    )
}

/// Less is better. The errors of estimates that are not sound cannot be compared, so the first of those is taken.
fn rank(estimate: &Estimate) -> f64 {
    if estimate.is_sound { estimate.worst() } else { f64::INFINITY }
}

fn better<T: Borrow<Estimate>>(later: Option<T>, earlier: Option<T>) -> Option<T> {
    later.into_iter().chain(earlier).min_by(|a, b| rank(a.borrow()).total_cmp(&rank(b.borrow())))
}

impl<'a> Contender<'a> {
    fn new(estimator: Box<dyn Estimator + 'a>, random: Random) -> Self {
        let (pool, estimate, earlier) = (None, None, None);
        Self {
            estimator,
            random,
            pool,
            estimate,
            earlier,
            earlier_need: f64::INFINITY,
            has_drifted: false,
            is_last_stage: false,
            has_worked: false,
            spent: 0.0,
        }
    }

    fn best(&self) -> Option<&Estimate> {
        better(self.estimate.as_ref(), self.earlier.as_ref().filter(|_| !self.has_drifted))
    }

    fn replicates(&self) -> f64 {
        self.pool.as_ref().map_or(0, Pool::len) as f64
    }

    /// How many times its replicates this stage needs.
    fn shortfall(&self, precision: f64) -> f64 {
        self.estimate.as_ref().map_or(f64::INFINITY, |estimate| (rank(estimate) / precision).powi(2))
    }

    /// The predicted cost of reaching the precision in this stage.
    fn remaining(&self, precision: f64) -> f64 {
        match self.shortfall(precision) {
            f64::INFINITY => f64::INFINITY,
            shortfall => (shortfall - 1.0).max(0.0) * self.replicates() * self.estimator.cost(),
        }
    }

    fn take_turn(&mut self, precision: f64, budget: &Budget) -> Result<()> {
        let (shortfall, replicates) = (self.shortfall(precision), self.replicates());
        let need = shortfall * replicates * self.estimator.cost();
        let kind = self.estimator.kind();
        let may_gain = kind.always_advances || need < 0.85 * self.earlier_need;
        let mut count = ((1.15 * shortfall - 1.0).min(GROWTH) * replicates).ceil() as usize;
        if !self.is_last_stage
            && (shortfall.is_infinite() || self.has_drifted || (may_gain && shortfall > 1.5 * GROWTH))
        {
            budget.begin("adapting", 0.0);
            self.is_last_stage = !self.estimator.advance(&mut self.random, budget)?;
            // What was contradicted says nothing more.
            let has_drifted = std::mem::take(&mut self.has_drifted);
            self.earlier.take_if(|_| has_drifted);
            if !self.is_last_stage {
                self.earlier = better(self.estimate.take(), self.earlier.take());
                self.earlier_need = if shortfall.is_finite() { need } else { f64::INFINITY };
                (self.pool, count) = (None, REPLICATES);
            }
        }
        let estimator = &*self.estimator;
        let pool = self.pool.get_or_insert_with(|| Pool::new(estimator.layout().clone()));
        self.spent += count as f64 * estimator.cost();
        budget.begin("estimating", count as f64);
        let room = budget.memory.0 / 2.0 / (estimator.memory() + 8.0 * estimator.layout().len() as f64);
        let wave = (room as usize).clamp(1, 8 * rayon::current_num_threads());
        let worked = (0..count).step_by(wave).try_for_each(|start| {
            let streams: Vec<_> = (start..count.min(start + wave)).map(|_| fork(&mut self.random)).collect();
            let replicate = |mut random: Random| {
                let tally = estimator.replicate(&mut random, budget)?;
                // A replicate that was finished counts, even if the time has run out since.
                let _noticed_by_the_next = budget.advance(1.0);
                if tally.sums.iter().all(|sum| sum.is_finite()) { Ok(tally) } else { Err(overflow()) }
            };
            let tallies: Vec<_> = streams.into_par_iter().map(replicate).collect();
            let failure = tallies.iter().find_map(|tally| tally.as_ref().err()).cloned();
            tallies.into_iter().flatten().for_each(|tally| pool.add(tally));
            failure.map_or_else(|| budget.check(), Err)
        });
        self.estimate = pool.estimate(kind);
        let both = self.estimate.as_mut().zip(self.earlier.as_ref());
        self.has_drifted = both.is_some_and(|(later, earlier)| later.reconcile(earlier));
        self.has_worked |= worked.is_ok();
        worked
    }
}
