//! An answer that Python holds. Its JSON, its table and its single fields are those of the command line. What grows
//! with the model is converted directly, and only when it is asked for.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyDict};
use sumout::{Answer, Assignment, Marginal, Marginals, QUANTILE_LEVELS, QueryResult};
use sumout_cli::Finding;

use crate::arrays;
use crate::errors::Outcome;
use crate::model::Model;
use crate::values::Labels;

#[pyclass(frozen, module = "sumout._native")]
pub struct Report {
    pub report: sumout_cli::Report,
    /// Whether the table shows fractions of any length.
    pub rational: bool,
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> PyResult<String> {
    let mut bytes = Vec::new();
    write(&mut bytes)?;
    Ok(String::from_utf8_lossy(bytes.trim_ascii_end()).into())
}

impl Report {
    fn found(&self) -> Option<&Marginals> {
        match &self.report.answer.value {
            Finding::Marginals(found, _) | Finding::MaxMarginals(found) | Finding::Joint(_, found) => {
                Some(found)
            }
            _ => None,
        }
    }

    fn best(&self) -> Option<&Assignment> {
        if let Finding::Assignment(best) = &self.report.answer.value { Some(best) } else { None }
    }

    /// The same report of another finding.
    fn with(&self, value: Finding) -> Self {
        let Answer { method, guarantee, seconds, ref warnings, diagnostics, convergence, .. } =
            self.report.answer;
        let answer = Answer {
            value,
            method,
            guarantee,
            seconds,
            warnings: warnings.clone(),
            diagnostics,
            convergence,
        };
        let report = sumout_cli::Report { answer, variables: self.report.variables.clone(), ..self.report };
        Self { report, ..*self }
    }

    /// The finding without its marginals and assignments; `None` if it has none.
    fn outline(&self) -> Option<Finding> {
        let bare = |found: &Marginals| Marginals::new(found.mass.clone(), Vec::new(), found.std_error);
        let scores = |best: &Assignment| Assignment { states: Vec::new(), values: Vec::new(), ..*best };
        Some(match &self.report.answer.value {
            Finding::Marginals(found, _) | Finding::Joint(_, found) => {
                Finding::Marginals(bare(found), Vec::new())
            }
            Finding::MaxMarginals(found) => Finding::MaxMarginals(bare(found)),
            Finding::Assignment(best) => Finding::Assignment(scores(best)),
            Finding::Ranking(all) => Finding::Ranking(all.iter().map(scores).collect()),
            _ => return None,
        })
    }
}

#[pymethods]
impl Report {
    fn json(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| written(|out| self.report.write_json(out)))
    }

    /// The JSON, with no marginals and no assignment.
    fn summary(&self, py: Python<'_>) -> PyResult<String> {
        self.outline().map_or_else(|| self.json(py), |outline| self.with(outline).json(py))
    }

    /// A report for each entry of a list of results or of assignments.
    fn parts(&self) -> Vec<Self> {
        let each = |results: &[QueryResult], kind: fn(_) -> Finding| {
            results.iter().map(|own| self.with(kind(vec![own.clone()]))).collect()
        };
        match &self.report.answer.value {
            Finding::Probabilities(results) => each(results, Finding::Probabilities),
            Finding::Expectations(results) => each(results, Finding::Expectations),
            Finding::Ranking(all) => {
                all.iter().map(|own| self.with(Finding::Assignment(own.clone()))).collect()
            }
            _ => Vec::new(),
        }
    }

    fn table(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| written(|out| self.report.write_table(out, self.rational)))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> Outcome<()> {
        Ok(py.detach(|| self.report.write_result(&path))?)
    }

    /// For each name: `discrete()`, a dictionary, filled with its probabilities; or `real(...)`.
    fn marginals<'py>(
        &self,
        discrete: &Bound<'py, PyAny>,
        real: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (py, variables) = (real.py(), &self.report.variables);
        let all = PyDict::new(py);
        let Some(found) = self.found() else { return Ok(all) };
        for (at, (variable, marginal)) in found.marginals.iter().enumerate() {
            py.check_signals()?;
            let (name, accuracy) = (variables.name(*variable), found.accuracy.get(at));
            let own = match marginal {
                Marginal::Discrete(shares) => {
                    let (own, labels) =
                        (discrete.call0()?.cast_into::<PyDict>()?, Labels::of(variables.domain(*variable)));
                    for (share, state) in shares.iter().zip(0..) {
                        own.set_item(labels.get(py, state)?, share)?;
                    }
                    own.into_any()
                }
                Marginal::Real { mean, variance, quantiles, distribution } => {
                    let levels =
                        quantiles.map(|own| QUANTILE_LEVELS.into_iter().zip(own).collect::<Vec<_>>());
                    let guarantee = accuracy.map_or(self.report.answer.guarantee, |own| own.guarantee).name();
                    let std_error = accuracy.map_or(found.std_error, |own| own.std_error);
                    let chains = accuracy.map_or((None, None), |own| (own.effective_sample_size, own.r_hat));
                    let whole = distribution.clone().map(Distribution);
                    real.call1((&name, mean, variance, levels, guarantee, std_error, chains, whole))?
                }
            };
            all.set_item(name, own)?;
        }
        Ok(all)
    }

    /// The probabilities or the mean of the variable at each position, one after another.
    fn numbers<'py>(&self, positions: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyByteArray>> {
        let variables = &self.report.variables;
        let (mut by_position, mut numbers) = (vec![None; variables.len()], Vec::new());
        for (variable, marginal) in self.found().iter().flat_map(|found| &found.marginals) {
            by_position[variable.index()] = Some(marginal);
        }
        for variable in arrays::entries(positions)?.into_iter().map(sumout::VarId) {
            match by_position[variable.index()] {
                Some(Marginal::Discrete(shares)) => numbers.extend_from_slice(shares),
                Some(Marginal::Real { mean, .. }) => numbers.push(*mean),
                None => return Err(PyKeyError::new_err(variables.name(variable).into_owned())),
            }
        }
        arrays::doubles(positions.py(), &numbers)
    }

    /// The names and the states of a joint posterior's variables, and its probabilities.
    fn joint<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyDict>, Bound<'py, PyByteArray>)> {
        let (variables, axes) = (&self.report.variables, PyDict::new(py));
        let Finding::Joint(targets, found) = &self.report.answer.value else {
            return Ok((axes, arrays::doubles(py, &[])?));
        };
        for &target in targets {
            axes.set_item(variables.name(target), Labels::of(variables.domain(target)).all(py)?)?;
        }
        let shares =
            if let [(_, Marginal::Discrete(shares))] = &found.marginals[..] { &shares[..] } else { &[] };
        Ok((axes, arrays::doubles(py, shares)?))
    }

    /// The assignment, by name.
    fn assignment<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (variables, all) = (&self.report.variables, PyDict::new(py));
        let Some(best) = self.best() else { return Ok(all) };
        for &(variable, state) in &best.states {
            all.set_item(variables.name(variable), Labels::of(variables.domain(variable)).get(py, state)?)?;
            py.check_signals()?;
        }
        best.values.iter().try_for_each(|&(real, value)| all.set_item(variables.name(real), value))?;
        Ok(all)
    }

    /// Whether it is of this model, with no variable added since.
    fn is_of(&self, model: &Model) -> bool {
        Arc::ptr_eq(&self.report.variables, &model.variables())
    }

    /// The same by position, for every variable: a value or the number of a state, and NaN if it has neither.
    fn point<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyByteArray>> {
        let mut point = vec![f64::NAN; self.report.variables.len()];
        if let Some(best) = self.best() {
            best.states.iter().for_each(|&(variable, state)| point[variable.index()] = state.into());
            best.values.iter().for_each(|&(real, value)| point[real.index()] = value);
        }
        arrays::doubles(py, &point)
    }
}

/// Writes an answer: as JSON if told to, and otherwise as a table.
type Printer = dyn Fn(&mut Vec<u8>, bool) -> io::Result<()> + Send + Sync;

/// An answer that Python reads from its JSON alone.
#[pyclass(frozen, module = "sumout._native")]
pub struct Printed(Box<Printer>);

impl Printed {
    pub fn new(printer: impl Fn(&mut Vec<u8>, bool) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self(Box::new(printer))
    }
}

#[pymethods]
impl Printed {
    fn json(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| written(|out| self.0(out, true)))
    }

    fn table(&self, py: Python<'_>) -> PyResult<String> {
        py.detach(|| written(|out| self.0(out, false)))
    }
}

/// The whole distribution of a real.
#[pyclass(frozen, module = "sumout._native")]
pub struct Distribution(Arc<dyn sumout::Distribution>);

#[pymethods]
impl Distribution {
    /// `pdf`, `cdf` or `ppf` at each entry of an array. As in SciPy, it is NaN outside the function's domain.
    fn evaluate<'py>(&self, function: &str, places: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyByteArray>> {
        let (py, mut values) = (places.py(), arrays::entries::<f64>(places)?);
        let at = |x: f64| match function {
            _ if x.is_nan() => x,
            "pdf" if x.is_infinite() => 0.0,
            "pdf" => self.0.pdf(x),
            "cdf" if x.is_infinite() => f64::from(x > 0.0),
            "cdf" => self.0.cdf(x),
            _ if (0.0..=1.0).contains(&x) => self.0.quantile(x),
            _ => f64::NAN,
        };
        for some in values.chunks_mut(256) {
            py.detach(|| some.iter_mut().for_each(|x| *x = at(*x)));
            py.check_signals()?;
        }
        arrays::doubles(py, &values)
    }
}
