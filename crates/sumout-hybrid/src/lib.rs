//! Weighted model integration where the reals form a forest.
//!
//! The first half knows nothing of how a function is stored. `structure` groups the local factors and builds
//! a contraction tree on which every message has at most one real. `cells` cuts the domain of a group into
//! trapezoids on which its weight is smooth. `messages` makes a factor family of any algebra of functions,
//! and `posterior` runs it and reads off the answers, where `placement` says.
//!
//! The second half is the algebras: `exact`, piecewise polynomials in rationals, and `fitted`, piecewise
//! Chebyshev series. `arithmetic` chooses between them.

mod arithmetic;
mod cells;
mod exact;
mod expectation;
mod fitted;
mod ledger;
mod messages;
mod peeling;
mod placement;
mod posterior;
mod questions;
mod real_graph;
mod sign;
mod states;
mod steps;
mod structure;
mod trapezoid;

pub use arithmetic::Arithmetic;
pub use exact::{MAX_DEGREE, check_weights, cofactors, unsupported_weight};
pub use expectation::{Moments, expect, finish_expectations, moments};
pub use fitted::{MAX_TERMS, Scaled, gauss_legendre};
pub use questions::{
    explain, fixed_column, fixed_marginal, is_improper, marginals, outline, partition, sample, zero_mass,
};
pub use structure::diverges;
