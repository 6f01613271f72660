//! Gibbs chains that go on from one model to the next, as its weights are learned.

use rand::SeedableRng;
use rayon::prelude::*;
use sumout_discrete::zero_mass;
use sumout_model::{Budget, Error, Evidence, Model, Result};

use crate::chains::Chains;
use crate::estimator::Random;
use crate::gibbs::{Gibbs, Heat, Point, Workspace};
use crate::proposal::Proposal;
use crate::switches::Case;

/// Before each run, a chain makes at least so many sweeps, and at least this share of the run's.
const WARM_UP: (usize, usize) = (16, 8);

/// The states of some chains. The first run finds them by annealing.
#[derive(Default)]
pub struct Persistent {
    states: Vec<(Point, Random)>,
}

impl Persistent {
    /// Makes at least `draws` draws from a model with the variables and the support of the last one. `sink` gets the
    /// number of a chain with its next draws, which are about `batch` for all chains together.
    pub fn run(
        &mut self,
        model: &Model,
        draws: usize,
        batch: usize,
        budget: &Budget,
        mut sink: impl FnMut(usize, &mut [Vec<f64>]),
    ) -> Result<()> {
        let whole = Case::new(model, &Evidence::default(), &[], budget)?.ok_or_else(zero_mass)?;
        if self.states.is_empty() {
            self.states =
                Chains::new(&whole.density, 0.2, &mut Random::seed_from_u64(budget.seed), budget)?.states;
        }
        let gibbs = Gibbs::new(&whole.density, &Proposal::new(&whole.density, budget)?, budget)?;
        let mut left = draws.div_ceil(self.states.len());
        let (mut skipped, most) = (WARM_UP.0.max(left / WARM_UP.1), (batch / self.states.len()).max(1));
        while left > 0 {
            let chain = |(point, random): &mut (Point, Random)| {
                let (mut room, mut drawn) = (Workspace::default(), Vec::new());
                for sweep in 0..skipped + left.min(most) {
                    gibbs.sweep(point, Heat::TARGET, &mut room, random, budget)?;
                    drawn.extend((sweep >= skipped).then(|| point.as_flattened().to_vec()));
                }
                match gibbs.score(point, &mut room).sign < 0.0 {
                    true => Err(Error::no_distribution()),
                    false => Ok(drawn),
                }
            };
            let drawn = self.states.par_iter_mut().map(chain).collect::<Result<Vec<_>>>()?;
            drawn.into_iter().enumerate().for_each(|(chain, mut drawn)| sink(chain, &mut drawn));
            (skipped, left) = (0, left - left.min(most));
        }
        Ok(())
    }
}
