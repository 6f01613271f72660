//! A model that Python holds: reading it, storing it, and looking into it.
//!
//! Work that runs without the interpreter lock shares the model, and a change meanwhile is made to a copy. So no
//! borrow of this class lasts while other Python code may run.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};
use sumout::{Ancestry, Domain, Encoding, ExprId, Rational, Sort, VarId, Variables};

use crate::errors::{Outcome, invalid, warn};
use crate::families::Families;
use crate::settings::Settings;
use crate::values::{self, Labels};
use crate::watch::Watch;

#[pyclass(module = "sumout._native")]
#[derive(Default)]
pub struct Model {
    model: Arc<sumout::Model>,
    /// Answers keep these, rather than the whole model.
    variables: OnceLock<Arc<Variables>>,
    ancestry: OnceLock<Option<Arc<Ancestry>>>,
    /// By the number that Python knows them by.
    expressions: Vec<ExprId>,
    pub families: Families,
}

impl From<sumout::Model> for Model {
    fn from(model: sumout::Model) -> Self {
        Self { families: Families::of(&model), model: Arc::new(model), ..Self::default() }
    }
}

impl Model {
    pub fn shared(&self) -> Arc<sumout::Model> {
        self.model.clone()
    }

    pub fn get(&self) -> &sumout::Model {
        &self.model
    }

    /// For a change to anything but the variables.
    pub fn edit(&mut self) -> &mut sumout::Model {
        self.ancestry.take();
        Arc::make_mut(&mut self.model)
    }

    pub fn add_variable(&mut self, name: &str, domain: Domain) -> Outcome<VarId> {
        self.check_new(name)?;
        self.variables.take();
        Ok(self.edit().variables.add(name, domain)?)
    }

    fn check_new(&self, name: &str) -> Outcome<()> {
        if self.model.has_name(name) { Err(invalid(format!("`{name}` is declared twice"))) } else { Ok(()) }
    }

    pub fn variables(&self) -> Arc<Variables> {
        self.variables.get_or_init(|| Arc::new(self.model.variables.clone())).clone()
    }

    pub fn ancestry(&self) -> Option<Arc<Ancestry>> {
        self.ancestry.get_or_init(|| Ancestry::of(&self.model).map(Arc::new)).clone()
    }

    pub fn expression(&mut self, number: usize) -> Outcome<ExprId> {
        let (known, all) = (self.expressions.len(), self.model.expressions.ids());
        let new = all.len() - known;
        self.expressions.extend(all.rev().take(new));
        self.expressions[known..].reverse();
        self.expressions.get(number).copied().ok_or_else(|| invalid("this expression is of another model"))
    }

    pub fn variable(&self, number: u32) -> Outcome<VarId> {
        let known = Some(VarId(number)).filter(|id| id.index() < self.model.variables.len());
        known.ok_or_else(|| invalid("this variable is of another model"))
    }

    /// An expression's number, and whether it is a formula.
    pub fn handle(&self, id: ExprId) -> (usize, bool) {
        (id.index(), self.model.expressions.sort(id) == Sort::Formula)
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[staticmethod]
    fn load(path: PathBuf, options: &Bound<'_, PyDict>) -> Outcome<Self> {
        let (py, (options, watch)) = (options.py(), Settings::read(options)?.start(Encoding::Weights));
        let (model, warnings) =
            watch.run_unchecked(py, "reading", move || sumout::load_model(&path, &options))?;
        warn(py, warnings)?;
        Ok(model.into())
    }

    #[staticmethod]
    fn parse(py: Python<'_>, text: String, format: &str) -> Outcome<Self> {
        let format = format.trim_start_matches('.').parse()?;
        Ok(Watch::default().run_unchecked(py, "reading", move || sumout::parse_model(&text, format))?.into())
    }

    #[staticmethod]
    fn restore(py: Python<'_>, data: &[u8]) -> Outcome<Self> {
        Ok(py.detach(|| sumout::restore(data))?.into())
    }

    fn snapshot<'py>(this: &Bound<'py, Self>) -> Outcome<Bound<'py, PyBytes>> {
        let model = this.borrow().shared();
        Ok(PyBytes::new(this.py(), &this.py().detach(|| sumout::snapshot(&model))?))
    }

    fn copy(&self) -> Self {
        Self { model: self.shared(), families: self.families.clone(), ..Self::default() }
    }

    /// Takes the values that were learned for a copy. Expressions keep their numbers.
    fn adopt(&mut self, fitted: &Self) -> Outcome<()> {
        if fitted.model.tables.len() != self.model.tables.len() {
            return Err(invalid("tables were added to the model while it was being fitted"));
        }
        let model = self.edit();
        model.tables = fitted.model.tables.clone();
        model.parameters.extend(fitted.model.parameters.clone());
        Ok(())
    }

    /// The numbers of variables, tables, constraints, weights and ground rules.
    fn counts(&self) -> (usize, usize, usize, usize, usize) {
        let model = &self.model;
        let ground = model.rules.iter().map(|rule| rule.forms.len()).sum();
        (model.variables.len(), model.tables.len(), model.constraints.len(), model.weights.len(), ground)
    }

    fn has_name(&self, name: &str) -> bool {
        self.model.has_name(name)
    }

    fn name(&self, variable: u32) -> Outcome<String> {
        Ok(self.model.variables.name(self.variable(variable)?).into())
    }

    /// None for a real.
    fn states<'py>(&self, py: Python<'py>, variable: u32) -> Outcome<Option<Bound<'py, PyTuple>>> {
        let domain = self.model.variables.domain(self.variable(variable)?);
        Ok(domain.states().map(|_| Labels::of(domain).all(py)).transpose()?)
    }

    /// Of a real, as fractions. None is unbounded.
    fn bounds(&self, variable: u32) -> Outcome<(Option<String>, Option<String>)> {
        let text = |end: &Option<Rational>| end.as_ref().map(ToString::to_string);
        Ok(match self.model.variables.domain(self.variable(variable)?) {
            Domain::Real(range) => (text(&range.lower), text(&range.upper)),
            _ => (None, None),
        })
    }

    fn parameters(&self) -> Vec<(&str, f64)> {
        self.model.parameters.iter().map(|(name, value)| (&**name, sumout::to_f64(value))).collect()
    }

    /// Declares a parameter, or changes the value of one. Returns its position.
    fn set_parameter(
        this: &Bound<'_, Self>,
        name: &str,
        value: &Bound<'_, PyAny>,
        new: bool,
    ) -> Outcome<usize> {
        let (value, mut this) = (values::number(value)?, this.borrow_mut());
        if new {
            this.check_new(name)?;
        } else if !this.model.parameters.contains_key(name) {
            return Err(invalid(format!("there is no parameter `{name}`")));
        }
        Ok(this.edit().parameters.insert_full(name.into(), value).0)
    }

    /// The definition or the parameter of this name, and whether it is a formula.
    fn named(&mut self, name: &str) -> Outcome<Option<(usize, bool)>> {
        let found = match self.model.parameters.get_index_of(name) {
            Some(index) => Some(self.edit().expressions.add(sumout::Node::Parameter(index as u32))?),
            None => self.model.definitions.get(name).copied(),
        };
        Ok(found.map(|id| self.handle(id)))
    }

    fn define(&mut self, name: &str, expression: usize) -> Outcome<()> {
        let expression = self.check_new(name).and_then(|()| self.expression(expression))?;
        self.edit().definitions.insert(name.into(), expression);
        Ok(())
    }

    fn require(&mut self, formula: usize) -> Outcome<()> {
        let formula = self.expression(formula)?;
        Ok(self.edit().require(formula)?)
    }

    fn add_weight(&mut self, term: usize) -> Outcome<()> {
        let term = self.expression(term)?;
        Ok(self.edit().add_weight(term)?)
    }

    fn add_query(&mut self, formula: usize, label: String) -> Outcome<()> {
        let expression = self.expression(formula)?;
        self.model.expressions.expect(expression, Sort::Formula)?;
        self.edit().queries.push(sumout::Query { label, expression });
        Ok(())
    }
}
