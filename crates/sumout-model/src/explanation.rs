//! What is known of a model before it is solved.

use crate::{Bytes, Method};

/// The shape of the primal graph on the reals, which decides whether integration is tractable.
#[derive(Clone, Debug, PartialEq)]
pub struct RealStructure {
    /// Whether the graph has no cycle.
    pub forest: bool,
    /// The edges on its longest path, if it is a forest.
    pub diameter: Option<usize>,
    /// Whether it is a forest of logarithmic diameter, where exact messages stay polynomial in size.
    pub tractable: bool,
}

/// What a model looks like, and what answering would cost.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Explanation {
    /// The declared discrete variables.
    pub discrete_variables: usize,
    /// The declared reals.
    pub real_variables: usize,
    /// The factors of the model.
    pub factors: usize,
    /// The variables left to eliminate, after evidence and simplification.
    pub free_variables: usize,
    /// The connected components that they form.
    pub components: usize,
    /// One less than the most variables that meet in one step of the plan.
    pub width: usize,
    /// The predicted arithmetic operations for Z.
    pub operations: f64,
    /// The predicted peak memory for Z.
    pub partition_memory: Bytes,
    /// The predicted peak memory for all marginals.
    pub marginals_memory: Bytes,
    /// The shape of the reals' graph, if there are reals.
    pub reals: Option<RealStructure>,
    /// The polynomial method that finds the best assignment, if the model is a special case. For a forest it
    /// is elimination.
    pub map_case: Option<Method>,
    /// What makes the model easy or hard.
    pub notes: Vec<String>,
    /// Why the method cannot answer, if it cannot.
    pub obstacle: Option<String>,
}
