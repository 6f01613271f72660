//! The elimination algorithm, apart from what is being eliminated.
//!
//! A [`Hypergraph`] says which variables each factor touches. An elimination [`order`], or a [`search`],
//! turns it into a [`ContractionTree`]. A [`Schedule`] runs the two passes on that tree for any [`Family`]
//! of factors.

mod annealing;
mod contraction_tree;
mod cost;
mod greedy;
mod hypergraph;
pub mod order;
mod passes;
mod search;
mod stages;
mod waves;

pub use contraction_tree::{ContractionTree, Node, NodeId};
pub use cost::{CostModel, Footprint};
pub use hypergraph::Hypergraph;
pub use passes::{Choose, Family, Schedule, Upward};
pub use search::{Effort, Found, search};
pub use stages::Stages;
