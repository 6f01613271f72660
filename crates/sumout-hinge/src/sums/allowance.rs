//! Which components the exact engines try, and for how much work. It is predicted, so the clock decides nothing.

use rayon::prelude::*;
use sumout_compile::DisjointSets;
use sumout_model::{Method, Result};

use super::Sums;

/// The predicted seconds that exact integration may take if it answers the whole question, and if chains must run anyway.
const WHOLE: f64 = 6.0;
const PARTLY: f64 = 0.4;

/// What the groups share beyond their predictions, if all are tried.
const SPARE: f64 = 1.0;

/// The predicted seconds for each row of a forest.
const ROW_COST: f64 = 4e-4;

/// With cycles, each further degree of freedom multiplies that by so much, and with squares by so much more.
const GROWTH: f64 = 5.0;
const SQUARES: f64 = 8.0;

/// The integrals that the quantiles of all reals take there.
const QUANTILES: f64 = 30.0;

/// An engine is stopped at so many times the work that was predicted.
const PATIENCE: f64 = 2.0;

/// What is asked of each group.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    Marginals,
    Integral,
}

impl Sums<'_> {
    /// The predicted seconds that the exact engines may spend on each group of components; zero if it is to be sampled.
    pub(super) fn allowances(&self, groups: &[Vec<usize>], need: Need) -> Result<Vec<f64>> {
        match self.settings.method {
            Some(Method::Sampling) => return Ok(vec![0.0; groups.len()]),
            None if !self.settings.exact => {}
            _ => return Ok(vec![f64::INFINITY; groups.len()]),
        }
        let cost = |group: &Vec<usize>| group.iter().map(|&own| self.cost(own, need)).sum();
        let costs = groups.par_iter().map(cost).collect::<Result<Vec<f64>>>()?;
        let (total, mut allowances) = (costs.iter().sum::<f64>(), vec![0.0; groups.len()]);
        let mut order: Vec<_> = (0..groups.len()).collect();
        order.sort_by(|&a, &b| costs[a].total_cmp(&costs[b]));
        // The cost of queries and conditions is not predicted, so each group gets a share of what is spare.
        let (mut left, spare) =
            if total <= WHOLE { (f64::INFINITY, SPARE / groups.len() as f64) } else { (PARTLY, 0.0) };
        for at in order {
            left -= costs[at];
            if left >= 0.0 {
                allowances[at] = PATIENCE * costs[at] + spare + 0.01;
            }
        }
        Ok(allowances)
    }

    fn cost(&self, component: usize, need: Need) -> Result<f64> {
        if self.split.reals[component].len() == 1 {
            return Ok(0.0);
        } else if ROW_COST * self.split.grounds[component].len() as f64 > 2.0 * WHOLE {
            return Ok(f64::INFINITY);
        }
        self.budget.check()?;
        let part = self.part(&[component])?;
        let (block, freedom) = (&part.hull.block, part.hull.dimension());
        let mut scopes: Vec<_> =
            block.rows.iter().map(|row| row.reals).filter(|scope| scope.len() > 1).collect();
        scopes.sort_unstable();
        scopes.dedup();
        let (mut sets, forest) = (DisjointSets::new(freedom), ROW_COST * block.losses.len() as f64);
        Ok(if freedom <= 1 {
            0.0
        } else if part.long_sum().is_some() {
            ROW_COST
                * (block.losses.len() + freedom) as f64
                * if need == Need::Marginals { part.reals.len() as f64 } else { 1.0 }
        } else if scopes.iter().all(|scope| scope.len() == 2 && sets.link(scope[0].index(), scope[1].index()))
        {
            forest * if freedom < part.reals.len() { 2.0 } else { 1.0 }
        } else {
            let squares: f64 =
                if block.losses.iter().any(|loss| loss.curve != [0.0; 2]) { SQUARES } else { 1.0 };
            forest * GROWTH.powf((freedom - 1) as f64) * squares.powf((freedom - 2) as f64)
                / if need == Need::Marginals { 1.0 } else { QUANTILES }
        })
    }
}
