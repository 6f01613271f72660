//! What learning asks of inference.

use sumout_model::{Answer, Budget, Evidence, Mass, Model, Query, Result};

/// The planner, as learning sees it.
pub trait Engine: Sync {
    /// Z and the expectation of each term, from one pair of passes where the method allows. It never samples. If Z
    /// is zero there are no expectations.
    fn moments(
        &self,
        model: &Model,
        evidence: &Evidence,
        terms: &[Query],
        budget: &Budget,
    ) -> Result<Answer<(Mass, Vec<f64>)>>;

    /// Z alone. With a `precision` it may be an estimate, whose log has that standard error.
    fn mass(
        &self,
        model: &Model,
        evidence: &Evidence,
        precision: Option<f64>,
        budget: &Budget,
    ) -> Result<Answer<Mass>>;
}
