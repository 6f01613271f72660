//! The model: a product of tables, constraints and weights.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::{ExprId, Expressions, FactorId, Rational, Result, Rule, Sort, Tables, VarId, Variables};

/// A formula or a term to evaluate, with the text by which answers name it.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// How the user wrote or named it.
    pub label: String,
    /// The expression, in the model's store.
    pub expression: ExprId,
}

/// An unnormalised density: the product of all tables and weights where all constraints hold, and zero
/// elsewhere. Every declared variable is summed or integrated, whether or not a factor uses it.
#[derive(Clone, Debug, Default)]
pub struct Model {
    /// The declared variables.
    pub variables: Variables,
    /// Dense factors over discrete variables.
    pub tables: Tables,
    /// The store behind constraints, weights and queries.
    pub expressions: Expressions,
    /// Formulas that must all hold.
    pub constraints: Vec<ExprId>,
    /// Terms that are multiplied together. A per-literal weight is `if literal then weight else 1`.
    pub weights: Vec<ExprId>,
    /// Hinge losses and linear constraints in bulk, which multiply and restrict as weights and constraints do.
    pub rules: Vec<Rule>,
    /// The formulas that the model's file asks about.
    pub queries: Vec<Query>,
    /// The learnable constants with their current values. [`Node::Parameter`](crate::Node::Parameter)
    /// holds a position in this list.
    pub parameters: IndexMap<Box<str>, Rational, FxBuildHasher>,
    /// The terms and formulas that the model's file gave names to. Questions may use these names.
    pub definitions: IndexMap<Box<str>, ExprId, FxBuildHasher>,
}

impl Model {
    /// A model over `variables`, with no factors yet.
    pub fn new(variables: Variables) -> Self {
        Self { variables, ..Self::default() }
    }

    /// Multiplies in a table, in which the last variable of the scope changes fastest.
    pub fn add_table(&mut self, scope: &[VarId], values: &[f64]) -> Result<FactorId> {
        self.tables.push(&self.variables, scope, values)
    }

    /// Restricts the support to where a formula holds.
    pub fn require(&mut self, formula: ExprId) -> Result<()> {
        self.expressions.expect(formula, Sort::Formula)?;
        self.constraints.push(formula);
        Ok(())
    }

    /// Multiplies in a term.
    pub fn add_weight(&mut self, term: ExprId) -> Result<()> {
        self.expressions.expect(term, Sort::Term)?;
        self.weights.push(term);
        Ok(())
    }

    /// Whether a variable, a parameter or a definition has this name.
    pub fn has_name(&self, name: &str) -> bool {
        self.variables.find(name).is_some()
            || self.parameters.contains_key(name)
            || self.definitions.contains_key(name)
    }

    /// Whether the model is nothing but tables over discrete variables.
    pub fn is_tabular(&self) -> bool {
        self.constraints.is_empty()
            && self.weights.is_empty()
            && self.rules.is_empty()
            && !self.variables.ids().any(|variable| self.variables.is_real(variable))
    }
}
