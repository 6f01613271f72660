//! Python's values as names, numbers, states and evidence, and back.
//!
//! A value means what its text would in a file. So a float is its shortest decimal: `0.1` is 1/10.

use std::borrow::Cow;
use std::path::PathBuf;

use pyo3::IntoPyObjectExt;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyFrozenSet, PyList, PySet, PyString, PyTuple};
use rustc_hash::FxHashSet;
use sumout::{Domain, Evidence, Observation, Rational, VarId, Variables, building};

use crate::errors::{Outcome, invalid};
use crate::model::Model;

/// `None` for None, NaN of any width, a masked entry, and the missing values of pandas.
pub fn text<'a>(value: &'a Bound<'_, PyAny>) -> PyResult<Option<Cow<'a, str>>> {
    if let Ok(text) = value.cast::<PyString>() {
        return Ok(Some(text.to_str()?.into()));
    }
    if let Ok(number) = value.cast::<PyFloat>() {
        return Ok(Some(number.value())
            .filter(|number| !number.is_nan())
            .map(|own| format!("{own:?}").into()));
    }
    let text = value.str()?.to_str()?.to_owned();
    Ok((!value.is_none() && !matches!(&*text, "<NA>" | "NaT" | "nan" | "--")).then_some(text.into()))
}

pub fn number(value: &Bound<'_, PyAny>) -> Outcome<Rational> {
    let text = text(value)?.ok_or_else(|| invalid(format!("expected a number, found {value}")))?;
    Ok(sumout::parse_rational(&text)?)
}

/// What one cell says of its variable; `None` if it is missing. The library's error is left as it is.
pub fn cell(
    variables: &Variables,
    variable: VarId,
    value: &Bound<'_, PyAny>,
) -> PyResult<sumout::Result<Option<Observation>>> {
    Ok(text(value)?.map_or(Ok(None), |text| building::cell(variables, variable, &text)))
}

pub fn state(variables: &Variables, variable: VarId, value: &Bound<'_, PyAny>) -> Outcome<u32> {
    let text = text(value)?.ok_or_else(|| invalid(format!("expected a state, found {value}")))?;
    Ok(building::state(variables, variable, &text)?)
}

/// The whole number that Python would write so.
fn whole(label: &str) -> Option<i64> {
    label.parse().ok().filter(|number: &i64| number.to_string() == label)
}

/// States as Python has them: `bool`s, `int`s if all are whole numbers, and otherwise their names.
pub struct Labels<'a> {
    domain: &'a Domain,
    are_whole: bool,
}

impl<'a> Labels<'a> {
    pub fn of(domain: &'a Domain) -> Self {
        // Rows that were read with whole numbers in them should equal what is predicted for them.
        let are_whole = matches!(domain, Domain::Labelled(labels) if (0..labels.len()).all(|at| whole(&labels[at]).is_some()));
        Self { domain, are_whole }
    }

    pub fn get<'py>(&self, py: Python<'py>, state: u32) -> PyResult<Bound<'py, PyAny>> {
        match self.domain {
            Domain::Bool => (state == 1).into_bound_py_any(py),
            Domain::Indexed(_) => state.into_bound_py_any(py),
            _ if self.are_whole => whole(&self.domain.label(state)).into_bound_py_any(py),
            _ => self.domain.label(state).into_bound_py_any(py),
        }
    }

    pub fn all<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let labels = (0..self.domain.states().unwrap_or(0)).map(|state| self.get(py, state));
        PyTuple::new(py, labels.collect::<PyResult<Vec<_>>>()?)
    }
}

/// The variables that something names, each once: a name, a variable, an array of them, or a list of any of those.
pub fn targets(variables: &Variables, named: &Bound<'_, PyAny>) -> Outcome<Vec<VarId>> {
    let mut found = Vec::new();
    gather(variables, named, 0, &mut found)?;
    if found.len() > 1 {
        let mut seen = FxHashSet::default();
        found.retain(|&variable| seen.insert(variable));
    }
    Ok(found)
}

fn gather(
    variables: &Variables,
    named: &Bound<'_, PyAny>,
    depth: u32,
    found: &mut Vec<VarId>,
) -> Outcome<()> {
    const DEEPEST: u32 = 32;
    if let Ok(name) = named.cast::<PyString>() {
        found.push(sumout::find_variable(variables, name.to_str()?)?);
        return Ok(());
    }
    if named.is_instance_of::<PyDict>() {
        return Err(invalid("expected variables, found a dictionary; observations go in `evidence=`"));
    }
    let own = match named.is_exact_instance_of::<PyList>() {
        true => None,
        false => named.getattr_opt(intern!(named.py(), "_variable_names"))?,
    };
    match own.as_ref().unwrap_or(named).try_iter() {
        Ok(mut items) if depth < DEEPEST => {
            items.try_for_each(|item| gather(variables, &item?, depth + 1, found))
        }
        _ => gather(variables, named.str()?.as_any(), depth, found),
    }
}

/// The position of each variable that something names, each once.
#[pyfunction]
pub fn variable_ids(model: &Bound<'_, Model>, named: &Bound<'_, PyAny>) -> Outcome<Vec<u32>> {
    let model = model.borrow().shared();
    Ok(targets(&model.variables, named)?.into_iter().map(|variable| variable.0).collect())
}

pub fn variable(variables: &Variables, named: &Bound<'_, PyAny>) -> Outcome<VarId> {
    match targets(variables, named)?[..] {
        [variable] => Ok(variable),
        _ => Err(invalid(format!("expected one variable, found {named}"))),
    }
}

/// From None, a mapping, or the path of a file.
pub fn evidence(variables: &Variables, given: &Bound<'_, PyAny>) -> Outcome<Evidence> {
    let mut evidence = Evidence::default();
    let mut observe = |(name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>)| -> Outcome<()> {
        let variable = variable(variables, &name)?;
        let seen = observation(variables, variable, &value)?;
        Ok(seen.map_or(Ok(()), |seen| evidence.observe(variables, variable, seen))?)
    };
    if let Ok(pairs) = given.cast::<PyDict>() {
        pairs.iter().try_for_each(observe)?;
    } else if given.is_none() {
    } else if let Ok(path) = given.extract::<PathBuf>() {
        return Ok(sumout::read_evidence(&path, variables)?);
    } else if let Some(items) = given.getattr_opt("items")? {
        items.call0()?.try_iter()?.try_for_each(|pair| observe(pair?.extract()?))?;
    } else {
        let found = given.get_type().name()?;
        return Err(invalid(format!(
            "expected evidence as a mapping or a path, found a {found}; a formula goes in `given=`"
        )));
    }
    Ok(evidence)
}

/// A cell; a list of weights; a mapping from states to weights; or a set of states, or a list of their names.
fn observation(
    variables: &Variables,
    variable: VarId,
    value: &Bound<'_, PyAny>,
) -> Outcome<Option<Observation>> {
    let is_list =
        !value.is_instance_of::<PyString>() && !value.is_instance_of::<PyBytes>() && value.len().is_ok();
    let Some(count) = variables.states(variable).filter(|_| is_list) else {
        return Ok(cell(variables, variable, value)??);
    };
    let mut weights = vec![0.0; count as usize];
    if let Some(items) = value.getattr_opt("keys")? {
        for key in items.call0()?.try_iter()? {
            let key = key?;
            weights[state(variables, variable, &key)? as usize] = value.get_item(&key)?.extract()?;
        }
        return Ok(Some(Observation::Likelihood(weights)));
    }
    let entries = value.try_iter()?.collect::<PyResult<Vec<_>>>()?;
    let is_name =
        |entry: &Bound<'_, PyAny>| entry.is_instance_of::<PyString>() || entry.extract::<bool>().is_ok();
    if value.is_instance_of::<PySet>() || value.is_instance_of::<PyFrozenSet>() || entries.iter().any(is_name)
    {
        for entry in &entries {
            weights[state(variables, variable, entry)? as usize] = 1.0;
        }
    } else {
        weights = entries.iter().map(|entry| entry.extract()).collect::<PyResult<_>>()?;
    }
    Ok(Some(Observation::Likelihood(weights)))
}

/// Evidence as a dictionary of plain values that mean the same, for another process.
#[pyfunction]
pub fn plain_evidence<'py>(
    model: &Bound<'py, Model>,
    given: &Bound<'py, PyAny>,
) -> Outcome<Bound<'py, PyDict>> {
    let (plain, model) = (PyDict::new(model.py()), model.borrow().shared());
    for (variable, seen) in evidence(&model.variables, given)?.iter() {
        let name = model.variables.name(variable);
        match seen {
            Observation::State(state) => {
                plain.set_item(name, model.variables.domain(variable).label(*state))?
            }
            Observation::Likelihood(weights) => plain.set_item(name, weights)?,
            Observation::Value(value) => plain.set_item(name, value.to_string())?,
        }
    }
    Ok(plain)
}
