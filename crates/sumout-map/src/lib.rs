//! The best assignment of a discrete model, where elimination alone is too costly.
//!
//! A model and its evidence become a [`Problem`]: costs to minimise, in a normal form.

mod blossom;
pub mod ilp;
pub mod integer_program;
pub mod matching;
mod memory;
pub mod min_cut;
mod parities;
pub mod planar;
mod problem;
mod rings;
mod rounding;
pub mod search;
#[cfg(test)]
mod testing;

pub use problem::{Embedding, Outcome, Problem};
