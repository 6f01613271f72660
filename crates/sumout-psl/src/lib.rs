//! Probabilistic Soft Logic: its rules and project files, grounding into a [`Model`](sumout_model::Model), and the
//! evaluators. `docs/psl.md` describes the language.
//!
//! ```
//! use sumout_model::Budget;
//! use sumout_psl::{Partition, Phase, Predicate, Project, Rows};
//!
//! let mut project = Project::default();
//! project.add_rules("2: Friend(A, B) & Smokes(A) -> Smokes(B) ^2", None)?;
//! project.add_predicate(Predicate::new("Friend", 2))?;
//! project.add_predicate(Predicate::new("Smokes", 1))?;
//! let (mut friends, mut people) = (Rows::default(), Rows::default());
//! friends.push(["ann", "bob"], Some(0.9));
//! people.push(["ann"], None);
//! people.push(["bob"], None);
//! project.add_rows("Friend", Partition::Observations, None, friends)?;
//! project.add_rows("Smokes", Partition::Targets, None, people)?;
//!
//! let grounding = project.ground(Phase::Infer, &Budget::unlimited())?;
//! assert_eq!(grounding.rules[0].ground_rules, 1);
//! assert!(grounding.model.variables.find("SMOKES(bob)").is_some());
//! # Ok::<(), sumout_model::Error>(())
//! ```

mod config;
mod database;
mod evaluation;
mod ground;
mod output;
mod predicate;
mod project;
mod rows;
mod runtime;
mod settings;
mod syntax;
mod tuples;

pub use config::is_config;
pub use evaluation::{Evaluation, Evaluator, Scores, Truth};
pub use ground::{GroundedRule, Grounding, Targets};
pub use predicate::{ArgumentType, Partition, Predicate};
pub use project::{Phase, Project};
pub use rows::Rows;
pub use runtime::Destinations;
pub use settings::Settings;
pub use syntax::{MAX_ATOMS, MAX_NESTING};
