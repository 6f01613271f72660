//! An answer with all that it takes to present it. The Python package presents its answers through this too.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use sumout::{
    Answer, Assignment, Encoding, Explanation, Marginals, Mass, QueryResult, Result, VarId, Variables,
};

use crate::{json, points, results, table};

/// The answer to any command.
pub enum Finding {
    /// Z.
    Mass(Mass),
    /// Posteriors, and the points that are listed of each.
    Marginals(Marginals, points::Points),
    /// For each state, the best assignment that has it.
    MaxMarginals(Marginals),
    /// The variables, and the posterior of their joint state.
    Joint(Vec<VarId>, Marginals),
    /// The best assignment.
    Assignment(Assignment),
    /// Best first.
    Ranking(Vec<Assignment>),
    /// Of formulas.
    Probabilities(Vec<QueryResult>),
    /// Of terms.
    Expectations(Vec<QueryResult>),
    /// The number of rows that were written.
    Samples(u64),
    /// What answering would cost.
    Explanation(Explanation),
}

/// All that is printed.
pub struct Report {
    /// Those of the model.
    pub variables: Arc<Variables>,
    /// What its tables hold, which tells how to show scores.
    pub encoding: Encoding,
    /// What was found.
    pub answer: Answer<Finding>,
    /// How long the files took to read.
    pub read_seconds: f64,
}

impl Report {
    /// Writes one JSON object, and a line break.
    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        json::line(out, self)
    }

    /// Writes short tables for a person. `rational` asks for fractions of any length.
    pub fn write_table(&self, out: &mut impl Write, rational: bool) -> io::Result<()> {
        table::write(out, self, rational)
    }

    /// Replaces a result file of the UAI competitions, if one of that extension can hold the answer.
    pub fn write_result(&self, path: &Path) -> Result<()> {
        results::check_finding(path, &self.answer.value, &self.variables)?;
        sumout::write_text(path, &results::text(path, &self.answer.value)?)
    }
}
