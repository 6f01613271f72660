//! Hinge-loss Markov random fields: densities `exp(-energy)` whose energy is a sum of losses of affine forms.
//!
//! A [`Field`] reads one from a model's rules, and by `recognition` from its expressions. `split` presolves it into
//! components, and each becomes a `block`. `map` minimises those, with a certificate.
//!
//! For [`Sums`] and for [`Training`], `face` finds the equalities that the constraints imply, and `hull` eliminates all
//! equalities. What is left is a `line`, a small model for the exact engines, or work for the `chains`.

mod block;
mod chains;
mod face;
mod field;
mod hull;
mod learning;
mod line;
mod loss;
mod map;
mod recognition;
mod split;
mod sums;

pub use face::implied_equalities;
pub use field::{Field, Ground, is_contradiction};
pub use learning::Training;
pub use map::GAP;
pub use sums::Sums;
