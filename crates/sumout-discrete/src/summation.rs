//! Adding up the slices of a plan, for Z or for posteriors.
//!
//! Consecutive slices make a *part*. Each part is added up in order, and then the parts are. The plan alone fixes the
//! parts, so the answer has the same bits wherever they are computed.

use sumout_model::{Budget, Encoding, Result, VarId};

use crate::dense::Dense;
use crate::elimination::{beliefs, product, schedule};
use crate::network::decoded;
use crate::plan::Passes;
use crate::slicing::Slices;
use crate::sum_product::SumProduct;
use crate::wide::Wide;

/// The most parts, and so the most cores of a cluster that one sum can use.
const MAX_PARTS: u64 = 4096;

/// The outcome of some slices.
pub(crate) struct Sum {
    pub mass: Wide,
    /// For each variable, its posterior within these slices; empty unless it is a target in the tree.
    pub beliefs: Vec<Vec<f64>>,
}

impl Sum {
    pub const ZERO: Self = Self { mass: Wide::ZERO, beliefs: Vec::new() };

    /// The posterior of both is a mixture of their own.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        if self.mass == Wide::ZERO {
            return other;
        }
        let whole = self.mass + other.mass;
        let (earlier, share) = (self.mass.ratio(whole), other.mass.ratio(whole));
        for (sums, beliefs) in self.beliefs.iter_mut().zip(other.beliefs) {
            sums.iter_mut().zip(beliefs).for_each(|(sum, belief)| *sum = *sum * earlier + share * belief);
        }
        Self { mass: whole, ..self }
    }
}

/// Sliced tables, and what is asked of them.
pub(crate) struct Summation<'a> {
    pub slices: &'a Slices,
    /// The whole table at each leaf of the plan.
    pub table: &'a (dyn Fn(u32) -> Dense<f64> + Sync),
    pub encoding: Encoding,
    /// `None` asks for the mass alone, which needs less memory.
    pub targets: Option<&'a [VarId]>,
}

impl Summation<'_> {
    pub fn passes(targets: Option<&[VarId]>) -> Passes {
        if targets.is_some() { Passes::Both } else { Passes::Totals }
    }

    pub fn parts(&self) -> u64 {
        self.slices.count().min(MAX_PARTS)
    }

    /// All parts, on this machine.
    pub fn total(&self, budget: &Budget) -> Result<Sum> {
        (0..self.parts()).try_fold(Sum::ZERO, |sum, part| Ok(sum.and(self.part(part, budget)?)))
    }

    pub fn part(&self, part: u64, budget: &Budget) -> Result<Sum> {
        let start = |part: u64| {
            (u128::from(self.slices.count()) * u128::from(part) / u128::from(self.parts())) as u64
        };
        (start(part)..start(part + 1))
            .try_fold(Sum::ZERO, |sum, slice| Ok(sum.and(self.slice(slice, budget)?)))
    }

    fn slice(&self, slice: u64, budget: &Budget) -> Result<Sum> {
        let plan = &self.slices.plan;
        let family = SumProduct::new(plan, Self::passes(self.targets), budget);
        let leaf = |factor| Ok(decoded(self.encoding, self.slices.cut((self.table)(factor), slice)));
        let Some(targets) = self.targets else {
            return Ok(Sum { mass: product(&schedule(plan, &family, budget).totals(leaf)?), ..Sum::ZERO });
        };
        let upward = match &plan.stages {
            Some(stages) => schedule(plan, &family, budget).upward_in_stages(stages, leaf)?,
            None => schedule(plan, &family, budget).upward(leaf)?,
        };
        let mass = product(plan.tree.roots().iter().map(|&root| upward.message(root)));
        if mass == Wide::ZERO {
            return Ok(Sum::ZERO);
        }
        let mut beliefs = beliefs(plan, &family, leaf, upward, targets, budget, |belief| {
            let weights = &belief.wide().values;
            let total = weights.iter().fold(Wide::ZERO, |total, &weight| total + weight);
            weights.iter().map(|weight| weight.ratio(total)).collect()
        })?;
        for axis in &self.slices.fixed {
            let (belief, state) =
                (&mut beliefs[axis.variable.index()], self.slices.state(slice, axis.variable));
            if !belief.is_empty() {
                *belief = (0..axis.states as usize).map(|own| f64::from(Some(own) == state)).collect();
            }
        }
        Ok(Sum { mass, beliefs })
    }
}
