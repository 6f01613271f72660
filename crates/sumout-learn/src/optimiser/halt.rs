//! Why a search with exact gradients ends without a maximum.

use sumout_model::Error;

use super::Goal;

pub(crate) type Result<T, E = Halt> = std::result::Result<T, E>;

pub(crate) enum Halt {
    NoMaximum(NoMaximum),
    /// A limit, or a fault of the model or of an engine.
    Error(Error),
}

/// How a likelihood keeps rising.
pub(crate) enum NoMaximum {
    /// Some parameters go to infinity, in the direction of these signs.
    Runaway { movers: Vec<(usize, f64)>, is_concave: bool },
    /// A scale goes to this end, so that a density closes in on some rows.
    Collapse { parameter: usize, end: &'static str },
    /// A parameter goes to a value beyond which the model is no distribution, for this reason.
    Edge { parameter: usize, value: f64, reason: Error },
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<NoMaximum> for Halt {
    fn from(finding: NoMaximum) -> Self {
        Self::NoMaximum(finding)
    }
}

impl Halt {
    /// `subject` is what was maximised.
    pub fn explain(self, goal: &Goal<'_>, subject: &str) -> Error {
        match self {
            Self::Error(error) => error,
            Self::NoMaximum(finding) => {
                Error::NoAnswer(format!("the {subject} has no maximum{}", finding.describe(goal)))
            }
        }
    }
}

impl NoMaximum {
    fn describe(&self, goal: &Goal<'_>) -> String {
        match self {
            Self::Runaway { movers, is_concave } => {
                let way = |rises: bool| {
                    let own: Vec<_> =
                        movers.iter().filter(|own| (own.1 > 0.0) == rises).map(|own| own.0).collect();
                    let (verb, end) =
                        (if own.len() == 1 { "runs" } else { "run" }, if rises { "+" } else { "-" });
                    (!own.is_empty()).then(|| format!("{} {verb} away to {end}infinity", goal.list(&own)))
                };
                let ways: Vec<_> = [true, false].into_iter().filter_map(way).collect();
                let (reach, remedy) = match is_concave {
                    true => ("", "The data has a feature only at its extreme; add rows, or an L2 penalty"),
                    false => (" in reach of this start", "Try another start, more rows, or an L2 penalty"),
                };
                format!("{reach}: it keeps rising as {}. {remedy}", ways.join(" and "))
            }
            Self::Collapse { parameter, end } => format!(
                ": it keeps rising as {} runs away to {end}, and the density closes in on some of the rows",
                goal.list(&[*parameter])
            ),
            Self::Edge { parameter, value, reason } => format!(
                " inside the model: it keeps rising as {} goes to the edge, at {value:.6}, beyond which {reason}{}",
                goal.list(&[*parameter]),
                if goal.is_linear { "" } else { ". Another start may find one" }
            ),
        }
    }
}
