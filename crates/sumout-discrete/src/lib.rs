//! Exact inference on tables.
//!
//! A model and its evidence are first simplified to a network of smaller tables. A contraction tree is
//! searched for, and checked against the memory limit. The tree is then run with one of two families:
//! sum-product for Z, marginals and samples, or max-sum for the best assignment and max-marginals. Marginal
//! MAP runs one after the other, or mixes them for [`ceilings`](ceilings()).
//! Sums that do not fit are sliced, and the slices may run on a [`Cluster`].
//!
//! [`mini_buckets`] and [`belief_propagation`] approximate, on the same networks.

mod ancestry;
pub mod belief_propagation;
mod ceilings;
mod circuit;
mod clock;
mod cluster;
mod counter;
mod dense;
mod elimination;
mod kernel;
mod logs;
mod marginal_map;
mod max_sum;
mod maximiser;
pub mod mini_buckets;
mod network;
mod plan;
mod sampling;
mod semiring;
mod slicing;
mod sum_product;
mod summation;
mod supports;
mod template;
mod wide;

pub use ancestry::Ancestry;
pub use ceilings::{Ceilings, ceilings};
pub use circuit::Circuit;
pub use cluster::{Cluster, sum_parts};
pub use counter::{Counter, Counts};
pub use elimination::{
    explain, map, marginals, marginals_on, max_marginal_logs, max_marginals, partition, partition_on,
    zero_mass,
};
pub use logs::{entries_at, least_score, log_score};
pub use marginal_map::map_over;
pub use maximiser::Maximiser;
pub use network::check_states;
pub use sampling::sample;
pub use template::{Summed, Template};
