//! The best assignment, and its cost.

use std::fmt::{self, Display};

use crate::VarId;

/// The best assignment.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    /// The state of each discrete variable, observed ones included, in declared order.
    pub states: Vec<(VarId, u32)>,
    /// Where reals were maximised over, the value of each, observed ones included, in declared order.
    pub values: Vec<(VarId, f64)>,
    /// Where reals were maximised over, the weighted sum of the losses: minus `log_score`.
    pub energy: Option<f64>,
    /// The natural log of its weight, not normalised.
    pub log_score: f64,
    /// No assignment has a higher `log_score` than this.
    pub upper_bound: f64,
    /// For a cost function network, the total cost of all variables' states.
    pub cost: Option<Cost>,
    /// For a solved linear relaxation, whether its solution was integral.
    pub integral: Option<bool>,
}

impl Assignment {
    /// An assignment that no other beats.
    pub fn best(states: Vec<(VarId, u32)>, log_score: f64) -> Self {
        let (values, upper_bound) = (Vec::new(), log_score);
        Self { states, values, energy: None, log_score, upper_bound, cost: None, integral: None }
    }

    /// How far the score, or the energy, may be from the best.
    pub fn gap(&self) -> f64 {
        self.upper_bound - self.log_score
    }
}

/// A total cost in the units and direction of its file: exactly `digits / 10^decimals`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost {
    /// The cost without its decimal point.
    pub digits: i64,
    /// How many of the digits follow the point.
    pub decimals: u32,
}

impl Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = self.decimals as usize;
        let digits = format!("{:01$}", self.digits.unsigned_abs(), decimals + 1);
        let (whole, fraction) = digits.split_at(digits.len() - decimals);
        let (sign, point) = (if self.digits < 0 { "-" } else { "" }, if decimals > 0 { "." } else { "" });
        write!(f, "{sign}{whole}{point}{fraction}")
    }
}
