//! PSL programs: rules and rows in, a ground model or a whole run out.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyDict, PyFloat, PyList, PyString};
use sumout::psl::{self, Inferred, Job, Partition, Phase, Predicate, Rows};
use sumout::{Answer, Encoding};

use crate::errors::{Outcome, invalid, warn};
use crate::model::Model;
use crate::report::Printed;
use crate::settings::Settings;
use crate::watch::Watch;
use crate::{arrays, values};

#[pyclass(module = "sumout._native")]
#[derive(Default)]
pub struct Project(Arc<psl::Project>);

/// `None` is every phase.
fn phase(name: Option<&str>) -> Outcome<Option<Phase>> {
    match name {
        None => Ok(None),
        Some("learn") => Ok(Some(Phase::Learn)),
        Some("infer") => Ok(Some(Phase::Infer)),
        Some(other) => Err(invalid(format!("expected the phase `learn` or `infer`, found `{other}`"))),
    }
}

/// pandas turns whole numbers into floats readily, and `1.0` is still the constant `1`.
fn constant(cell: &Bound<'_, PyAny>) -> PyResult<Option<String>> {
    // NumPy's floats of fewer bits are no `float`s. Unlike integers, they have no index.
    let is_float = cell.is_instance_of::<PyFloat>()
        || !cell.is_instance_of::<PyString>()
            && !cell.hasattr(intern!(cell.py(), "__index__"))?
            && cell.getattr_opt("dtype")?.map_or(Ok(false), |own| own.getattr("kind")?.eq("f"))?;
    match is_float.then(|| cell.extract::<f64>()).transpose()? {
        Some(number) if number.fract() == 0.0 => Ok(Some(format!("{:.0}", number + 0.0))),
        _ => Ok(values::text(cell)?.map(Into::into)),
    }
}

/// The predicate, the variable and the arguments of each of its targets.
type Targets = (String, Vec<u32>, Vec<Vec<String>>);

/// The ground model; its targets; and by name, a number for each variable.
type Found<'py> = (Model, Vec<Targets>, Vec<(&'static str, Bound<'py, PyByteArray>)>);

fn found<'py>(
    py: Python<'py>,
    Inferred { grounding, map, posterior, .. }: &Inferred,
) -> PyResult<Found<'py>> {
    let targets = grounding.targets().map(|own| {
        let (mut variables, mut columns) = (Vec::new(), vec![Vec::new(); own.types().len()]);
        for (variable, arguments) in own.atoms() {
            variables.push(variable.0);
            columns.iter_mut().zip(arguments).for_each(|(column, text)| column.push(text.to_owned()));
        }
        (own.predicate().to_owned(), variables, columns)
    });
    let mut columns = vec![("map", arrays::doubles(py, &map.values)?)];
    for (name, values) in posterior.iter().flat_map(|own| psl::SUMMARIES.into_iter().zip(own.summaries())) {
        columns.push((name, arrays::doubles(py, &values)?));
    }
    Ok((grounding.model.clone().into(), targets.collect(), columns))
}

impl Project {
    fn edit(&mut self) -> &mut psl::Project {
        Arc::make_mut(&mut self.0)
    }
}

#[pymethods]
impl Project {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> Outcome<Self> {
        Ok(Self(Watch::default().run_unchecked(py, "reading", move || psl::Project::read(&path))?.into()))
    }

    fn copy(&self) -> Self {
        Self(self.0.clone())
    }

    fn add_rules(&mut self, text: &str, when: Option<&str>) -> Outcome<()> {
        Ok(self.edit().add_rules(text, phase(when)?)?)
    }

    fn add_predicate(&mut self, name: &str, arity: usize, types: Vec<String>, is_open: bool) -> Outcome<()> {
        let mut predicate = Predicate::new(name, arity);
        predicate.types = types.iter().map(|name| name.parse()).collect::<sumout::Result<_>>()?;
        predicate.force_open = is_open;
        Ok(self.edit().add_predicate(predicate)?)
    }

    /// Declares the predicate if it is new. A row whose truth is missing is left out.
    fn add_rows(
        this: &Bound<'_, Self>,
        name: &str,
        role: &str,
        when: Option<&str>,
        arguments: Vec<Bound<'_, PyList>>,
        values: Option<Bound<'_, PyList>>,
    ) -> Outcome<()> {
        let partition = match role {
            "observations" => Partition::Observations,
            "targets" => Partition::Targets,
            _ => Partition::Truth,
        };
        let (when, mut rows, count) =
            (phase(when)?, Rows::default(), arguments.first().map_or(0, |own| own.len()));
        if arguments.iter().chain(&values).any(|column| column.len() != count) {
            return Err(invalid(format!("the columns of `{name}` differ in length")));
        }
        for row in 0..count {
            let fault = |cause: &str| invalid(format!("in the row at position {row} of `{name}`, {cause}"));
            let constants = arguments.iter().map(|column| constant(&column.get_item(row)?));
            let constants = constants.collect::<PyResult<Option<Vec<_>>>>()?;
            let value = match values.as_ref().map(|column| column.get_item(row)).transpose()? {
                None => None,
                Some(cell) => match cell.extract::<f64>().ok().filter(|number| !number.is_nan()) {
                    None if values::text(&cell)?.is_some() => {
                        return Err(fault(&format!("expected a number from 0 to 1, found {}", cell.repr()?)));
                    }
                    None if partition == Partition::Truth => continue,
                    None => return Err(fault("the value is missing; an atom that is not known is a target")),
                    number => number,
                },
            };
            rows.push(constants.ok_or_else(|| fault("an argument is missing"))?, value);
            this.py().check_signals()?;
        }
        let mut this = this.borrow_mut();
        // Adding no rows fails only if the predicate is not declared.
        if this.edit().add_rows(name, Partition::Observations, None, Rows::default()).is_err() {
            this.edit().add_predicate(Predicate::new(name, arguments.len()))?;
        }
        Ok(this.edit().add_rows(name, partition, when, rows)?)
    }

    fn add_evaluation(&mut self, name: &str, evaluator: &str) -> Outcome<()> {
        Ok(self.edit().add_evaluation(name, evaluator)?)
    }

    fn set_option(&mut self, name: &str, value: &str) {
        self.edit().set_option(name, value);
    }

    fn ground(this: &Bound<'_, Self>, when: &str, options: &Bound<'_, PyDict>) -> Outcome<Model> {
        let (project, when) = (this.borrow().0.clone(), phase(Some(when))?.unwrap_or(Phase::Infer));
        let (options, watch) = Settings::read(options)?.start(Encoding::Weights);
        let grounding = watch.run(this.py(), move || psl::ground(&project, when, &options))?;
        warn(this.py(), &grounding.warnings)?;
        Ok(grounding.model.into())
    }

    /// The report, the learned rules as a file, and what was inferred.
    fn run<'py>(
        this: &Bound<'py, Self>,
        marginals: bool,
        likelihood_gain: bool,
        options: &Bound<'py, PyDict>,
    ) -> Outcome<(Printed, Option<String>, Option<Found<'py>>)> {
        let (py, project) = (this.py(), this.borrow().0.clone());
        let (options, watch) = Settings::read(options)?.start(Encoding::Weights);
        let job = Job { marginals, likelihood_gain };
        let answer: Answer<psl::Outcome> = watch.run(py, move || psl::run(&project, &job, &options))?;
        warn(py, &answer.warnings)?;
        let learned = answer.value.learned.as_ref().map(|own| own.value.text.clone());
        let inferred = answer.value.inferred.as_ref().map(|own| found(py, own)).transpose()?;
        let printed = Printed::new(move |out, as_json| match as_json {
            true => sumout_cli::write_psl_json(out, &answer),
            false => sumout_cli::write_psl_table(out, &answer, false),
        });
        Ok((printed, learned, inferred))
    }
}
