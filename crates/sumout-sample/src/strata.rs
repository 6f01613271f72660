//! Disjoint cases of a model, each with estimators of its own, and which of them works next.
//!
//! A survey gives each a first estimate. After that the work goes where it takes the most from the error of the
//! sum, so a case with a slight share costs little.

use sumout_model::{Budget, Method, Result, VarId};

use crate::estimate::{Estimate, Quantity, Sum};
use crate::estimator::Random;
use crate::portfolio::{Portfolio, estimators};
use crate::ridges;
use crate::switches::{Case, Joint};
use crate::tally::Question;

/// A turn aims at no more than this share of the error that its stratum has.
const GAIN: f64 = 0.8;

/// The strata in which no weight was found get a turn while they have had less than this share of the work.
const SEARCH_SHARE: f64 = 0.05;

/// What is wanted of a model, in terms that hold for each of its cases.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    /// Whether each query is a formula.
    pub is_formula: &'a [bool],
    /// Variables that the evidence leaves free.
    pub targets: &'a [VarId],
    pub method: Option<Method>,
    pub precision: f64,
}

impl Request<'_> {
    pub fn mass(method: Option<Method>, precision: f64) -> Self {
        Self { is_formula: &[], targets: &[], method, precision }
    }

    pub fn is_only_mass(&self) -> bool {
        self.is_formula.is_empty() && self.targets.is_empty()
    }
}

pub(crate) struct Stratum<'a> {
    pub case: &'a Case<'a>,
    pub portfolio: Portfolio<'a>,
    /// What it watches, after the switches that all strata do.
    pub joints: Vec<Joint>,
}

pub(crate) struct Strata<'a> {
    pub all: Vec<Stratum<'a>>,
    request: Request<'a>,
}

impl<'a> Strata<'a> {
    /// The `watched` switches are free in every case.
    pub fn new(
        cases: &'a [Case<'a>],
        request: Request<'a>,
        watched: &[VarId],
        random: &mut Random,
        budget: &Budget,
    ) -> Result<Self> {
        let stratum = |case: &'a Case<'a>| {
            let density = &case.density;
            let targets = request.targets.iter().filter(|&&target| density.is_free(target));
            let joints = if watched.is_empty() { Vec::new() } else { case.joints() };
            let ridges = ridges::find(density, budget)?;
            let question = Question {
                terms: density.terms.iter().copied().zip(request.is_formula.iter().copied()).collect(),
                targets: targets.chain(watched).copied().chain(ridges.iter().map(|one| one.real)).collect(),
                watched: watched.len() + ridges.len(),
                ridges,
                joints: joints.clone(),
                is_part: cases.len() > 1,
            };
            let estimators = estimators(case, question, request.method, budget)?;
            Ok(Stratum { case, joints, portfolio: Portfolio::new(estimators, cases.len(), random) })
        };
        Ok(Self { all: cases.iter().map(stratum).collect::<Result<_>>()?, request })
    }

    /// The predicted nanoseconds of the work so far.
    pub fn spent(&self) -> f64 {
        self.all.iter().map(|one| one.portfolio.spent).sum()
    }

    /// Gives a turn to the stratum that has worked least, of those that `is_due`. False if there is none.
    fn catch_up(&mut self, is_due: impl Fn(&Portfolio<'_>) -> bool, budget: &Budget) -> Result<bool> {
        let due =
            self.all.iter_mut().map(|one| &mut one.portfolio).filter(|one| one.can_work() && is_due(one));
        let Some(next) = due.min_by(|a, b| a.spent.total_cmp(&b.spent)) else { return Ok(false) };
        next.take_turn(self.request.precision, budget).map(|()| true)
    }

    /// Works until each stratum has a first estimate, or has been searched in vain by all its estimators.
    pub fn survey(&mut self, budget: &Budget) -> Result<()> {
        while self.catch_up(|one| !one.is_surveyed(), budget)? {}
        Ok(())
    }

    /// Works until the standard errors are within the precision, or `effort` nanoseconds are spent.
    pub fn refine(&mut self, effort: f64, budget: &Budget) -> Result<()> {
        let precision = self.request.precision;
        loop {
            self.survey(budget)?;
            let Some((sum, positions)) = self.sum(|one| one.best().cloned()) else {
                if self.catch_up(|_| true, budget)? {
                    continue;
                }
                return Ok(());
            };
            let worst = sum.estimate.worst();
            if (sum.estimate.is_sound && worst <= precision) || self.spent() > effort {
                return Ok(());
            }
            let allowance = SEARCH_SHARE * self.spent() / self.all.len() as f64;
            if self.catch_up(|one| one.best().is_none() && one.spent < allowance, budget)? {
                continue;
            }
            let gain = |&(at, blame): &(usize, f64)| blame / self.all[at].portfolio.spent.sqrt();
            let next = positions.into_iter().zip(sum.blames).max_by(|a, b| gain(a).total_cmp(&gain(b)));
            let is_alone = self.all.len() == 1;
            let Some(next) = next.map(|(at, _)| &mut self.all[at].portfolio) else { return Ok(()) };
            let own = next.best().filter(|own| own.is_sound && !is_alone);
            next.take_turn(own.map_or(precision, |own| own.worst() * GAIN.min(precision / worst)), budget)?;
        }
    }

    /// The sum of what `estimate` makes of each stratum, and the positions of those that are in it.
    pub fn sum(
        &self,
        mut estimate: impl FnMut(&Portfolio<'_>) -> Option<Estimate>,
    ) -> Option<(Sum, Vec<usize>)> {
        let part = |(at, Stratum { case, portfolio, joints }): (usize, &Stratum<'_>)| {
            let mut part = estimate(portfolio)?;
            part.watched.truncate(part.watched.len() - joints.len());
            for (&target, position) in self.request.targets.iter().zip(self.request.is_formula.len()..) {
                if !case.density.is_free(target) {
                    let state = case.density.ranges[target.index()][0] as u32;
                    part.asked.insert(position, Quantity::certain(state, case.states(target)));
                }
            }
            Some((at, part))
        };
        let (positions, parts): (Vec<_>, Vec<_>) = self.all.iter().enumerate().filter_map(part).unzip();
        Some((Sum::of(&parts, self.request.is_only_mass())?, positions))
    }
}
