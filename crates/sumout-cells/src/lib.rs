//! Exact weighted model integration on any graph.
//!
//! Four methods share one `space` of gates and polytopes, and a `portfolio` runs them in turn on each connected part
//! of a model:
//!
//! - `search` branches on states and comparisons down to cells with a smooth weight, which `leaf` integrates. It suits
//!   few reals under dense constraints, and deeply nested weights.
//! - `elimination` passes messages over several reals. It suits many reals on a narrow graph.
//! - `reductions` make a forest, by partial sums or by conditioning on one real, and hand it to `sumout-hybrid`.
//!
//! A model that is one [`gaussian`] needs none of them, except for its harder queries.

mod elimination;
mod expansion;
mod explanation;
mod exponentials;
mod extremes;
pub mod gaussian;
mod influence;
mod integrator;
mod leaf;
mod marginals;
mod number;
mod polynomial;
mod portfolio;
mod quantiles;
mod questions;
mod reductions;
mod residual;
mod search;
mod sign;
mod space;
mod survey;
mod task;
mod value;

pub use explanation::explain;
pub use questions::{expect, marginals, moments, partition};
use sumout_model::Method;

/// The methods of this crate.
pub const METHODS: [Method; 4] =
    [Method::Cells, Method::PolytopeMessages, Method::PartialSums, Method::Conditioning];

/// How a question is to be answered.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The one of [`METHODS`] to use.
    pub method: Option<Method>,
    /// Whether the answer must be a fraction.
    pub rational: bool,
    /// Whether to try messages on the parts that are forests.
    pub forests: bool,
    /// The work after which all methods give up, in predicted seconds.
    pub allowance: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { method: None, rational: false, forests: true, allowance: f64::INFINITY }
    }
}
