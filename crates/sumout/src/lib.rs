//! Exact probabilistic inference on discrete and real variables.
//!
//! Read or build a [`Model`], then put questions to an [`Inference`], which chooses the method.
//!
//! ```
//! use sumout::{Format, Inference, Marginal, Options, parse_evidence, parse_model};
//!
//! let network = "
//!     variable Rain  { type discrete [2] { no, yes }; }
//!     variable Grass { type discrete [2] { dry, wet }; }
//!     probability (Rain) { table 0.8, 0.2; }
//!     probability (Grass | Rain) { (no) 0.75, 0.25; (yes) 0, 1; }";
//! let model = parse_model(network, Format::Bif)?;
//! let evidence = parse_evidence(r#"{"Grass": "wet"}"#, &model.variables)?;
//! let rain = sumout::find_variable(&model.variables, "Rain")?;
//!
//! let answer = Inference::new(&model, &evidence, &Options::default()).marginals(&[rain])?;
//! let Marginal::Discrete(posterior) = &answer.value.marginals[0].1 else { unreachable!() };
//! assert!((posterior[1] - 0.5).abs() < 1e-12);
//! # Ok::<(), sumout::Error>(())
//! ```
//!
//! Formulas work on any model, as conditions and as questions.
//!
//! ```
//! use sumout::{Evidence, Format, Inference, Options, Query, parse_formula, parse_model};
//!
//! let mut model = parse_model("real x, y in [0, 1]", Format::Language)?;
//! let mut formula =
//!     |text: &str| parse_formula(&mut model, text).map(|expression| Query { label: text.into(), expression });
//! let (given, asked) = ([formula("x < y")?], [formula("x < 1/2")?]);
//!
//! let answer = Inference::new(&model, &Evidence::default(), &Options::default()).given(&given).prob(&asked)?;
//! assert!((answer.value[0].value - 0.75).abs() < 1e-12);
//! # Ok::<(), sumout::Error>(())
//! ```
//!
//! A model can also be built in code. Formulas and terms come from text, or from [`building::apply`].
//!
//! ```
//! use sumout::{Domain, Evidence, Inference, Model, Options, building, parse_formula};
//!
//! let mut model = Model::default();
//! let x = model.variables.add("x", Domain::real(Some(0.into()), Some(2.into())))?;
//! let operands = [model.expressions.real(x), model.expressions.number(2)];
//! let square = building::apply(&mut model, "^", &operands)?;
//! let support = parse_formula(&mut model, "x < 1")?;
//! model.add_weight(square)?;
//! model.require(support)?;
//!
//! let z = Inference::new(&model, &Evidence::default(), &Options::default()).partition()?.value;
//! assert_eq!(z.rational.unwrap().to_string(), "1/3");
//! # Ok::<(), sumout::Error>(())
//! ```
//!
//! | To | Use |
//! | --- | --- |
//! | read and write files | [`read_model`], [`read_evidence`], [`write_model`] |
//! | score the rows of a table | [`Inference::predictor`], with [`DataFile`] |
//! | fit parameters or tables | [`Learner`] |
//! | run a PSL project | [`psl::run`] |
//! | set limits, threads and the seed, or interrupt | [`Options`] |
//!
//! This crate exports all that a caller needs. Where an example imports from `sumout_formats` or `sumout_model`, import
//! the same names from `sumout`.

mod approximation;
mod branch_and_bound;
mod conflict;
mod contradiction;
mod cost;
mod defined;
mod expectation;
mod files;
mod hinges;
mod inference;
mod joint;
mod learning;
mod map;
mod marginal_map;
mod options;
mod planner;
mod pool;
mod prediction;
mod problem;
pub mod psl;
mod ranking;
mod rule_weights;
mod solver;

pub use files::{format_model, load_model, read_model, write_model};
pub use hinges::with_implied_equalities;
pub use inference::Inference;
pub use joint::MAX_JOINT_STATES;
pub use learning::Learner;
pub use options::Options;
pub use pool::MAX_THREADS;
pub use prediction::{Prediction, Predictor, RowCounts};
pub use rule_weights::{Weights, learn_weights, likelihood_gain};
pub use sumout_discrete::{Ancestry, Cluster};
pub use sumout_formats::{
    Batch, DataFile, Format, UaiResult, content_extension, find_variable, is_bayesian_network,
    parse_evidence, parse_formula, parse_model, parse_observation, parse_term, read_evidence, replace_file,
    write_text,
};
pub use sumout_formats::{MAX_STATES, building, restore, snapshot};
pub use sumout_learn::{Fit, Parameter, Score, Training, Value as Gradient};
pub use sumout_map::integer_program::Dialect;
pub use sumout_model::*;
