//! From a model and its evidence to a product of small local factors.
//!
//! Expressions are imported into a [`Circuit`], which folds constants and linear forms as it grows, so
//! that a gate mentions only variables that survive simplification. A [`Factorisation`] splits the
//! conjunctions and products. A [`Resolver`] turns a factor into a smooth term wherever its conditions are
//! decided.

mod circuit;
mod components;
mod equalities;
mod evaluation;
mod factorisation;
mod import;
mod linear;
mod parts;
mod resolve;
mod simplify;
mod split;
mod sum_out;
mod summands;
mod tabulation;

pub use circuit::{Circuit, Gate, GateId, Operands, list_names, list_quoted};
pub use components::DisjointSets;
pub use equalities::{Affine, Literal, Substitution, variables_in, with_new_operands};
pub use evaluation::{Evaluator, Lanes, Numerics, Ranges, settled};
pub use factorisation::{Factorisation, LocalFactor, Scope};
pub use linear::{Linear, bits, product_work};
pub use parts::{Part, Parts};
pub use resolve::{Region, Resolver, Unresolved};
pub use tabulation::{Tabulation, Tabulator};
