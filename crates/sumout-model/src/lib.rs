//! What sumout reasons about, and what it answers with. There is no inference here.
//!
//! A [`Model`] is a product of factors over discrete and real [`Variables`]: dense [`Tables`],
//! constraints and weights. Constraints and weights are nodes of one shared store of [`Expressions`].

mod answer;
mod assignment;
mod budget;
mod cases;
mod error;
mod evidence;
mod explanation;
mod expression;
mod hinge;
mod method;
mod model;
mod network;
mod number;
mod posterior;
mod ragged;
mod table;
mod variable;

pub use answer::{Answer, Convergence, Diagnostics, Guarantee, SIGNED, Seconds};
pub use assignment::{Assignment, Cost};
pub use budget::{Budget, Bytes, Monitor, Progress, Scores};
pub use cases::Cases;
pub use error::{Error, Result};
pub use evidence::{Evidence, Observation};
pub use explanation::{Explanation, RealStructure};
pub use expression::{ExprId, Expressions, MAX_DEPTH, Node, Relation, Sort};
pub use hinge::{Form, Forms, Rule, RuleKind};
pub use method::Method;
pub use model::{Model, Query};
pub use number::{MAX_DIGITS, MAX_EXPONENT, Rational, ln_abs, parse_rational, shortest_decimal, to_f64};
pub use posterior::{
    Accuracy, Column, Distribution, Marginal, Marginals, Mass, QUANTILE_LEVELS, QueryResult, Samples,
};
pub use ragged::Ragged;
pub use table::{CostScale, Encoding, FactorId, TableRef, Tables};
pub use variable::{Domain, Interval, VarId, Variables};
