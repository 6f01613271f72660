//! Estimates with standard errors, and draws, where exact inference is out of reach.
//!
//! `density` holds a model as factors in doubles, and `decay` proves that it has a finite integral. Three
//! estimators make independent, unbiased replicates of Z and of the sums that a question needs: `grid`,
//! `importance` and `annealing`. A `pool` turns replicates into means and standard errors, and `portfolio`
//! decides which estimator runs next. `stratification` splits a model into `strata` by the states of its
//! `switches`, and `probes` the states of those that are left. `tilting` takes the terms whose mass no draw would see,
//! and `ridges` tells where the draws have covered too little.
//!
//! Draws come from `rejection`, which is exact, or else from a `mixture` of `chains` of the sampler in `gibbs`.

mod annealing;
mod axis;
mod chains;
mod decay;
mod density;
mod diagnostics;
mod estimate;
mod estimator;
mod gibbs;
mod grid;
mod histogram;
mod importance;
mod line;
mod mixture;
mod persistent;
mod pool;
mod portfolio;
mod probes;
mod proposal;
mod questions;
mod refinement;
mod rejection;
mod rewriting;
mod ridges;
mod strata;
mod stratification;
mod switches;
mod tally;
mod tilting;
mod weight;

pub use diagnostics::{MIXED, Mixing, poor_mixing, r_hat};
pub use histogram::Histogram;
pub use persistent::Persistent;
pub use questions::{MARGINAL_PRECISION, PRECISION, Settings, explain, marginals, partition, sample};
pub use refinement::{ROUGH, refine};
pub use tilting::{expect, summed_error};
