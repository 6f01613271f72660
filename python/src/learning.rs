//! Fitting a model to a table of data.

use pyo3::prelude::*;
use sumout::{Answer, Fit, Learner, Training};

use crate::errors::{Outcome, warn};
use crate::model::Model;
use crate::questions::{Context, Setup};
use crate::report::Printed;
use crate::rows::Columns;

/// The cells that are handed over at a time.
const BATCH_CELLS: usize = 1 << 16;

/// The fields of [`Training`], in order. `None` is the default number of passes.
type Choices = (f64, f64, f64, bool, bool, bool, Option<usize>);

/// Returns `present` of the report and the fitted model.
#[pyfunction]
pub fn fit(
    model: &Bound<'_, Model>,
    table: Columns<'_>,
    held_out: Option<Columns<'_>>,
    training: Choices,
    context: Context<'_>,
    present: &Bound<'_, PyAny>,
) -> Outcome<Py<PyAny>> {
    let (py, (mut setup, watch)) = (model.py(), Setup::new(model, &context)?);
    let (l1, l2, dirichlet, pseudo_likelihood, undirected, std_errors, max_passes) = training;
    let max_passes = max_passes.unwrap_or(Training::default().max_passes);
    let training = Training { l1, l2, dirichlet, pseudo_likelihood, undirected, std_errors, max_passes };
    let tables = [Some(setup.table(table)?), held_out.map(|table| setup.table(table)).transpose()?];
    let Setup { model, options, .. } = setup;
    let work = move || {
        let mut learner = Learner::new(&model, training, &options)?;
        for (table, add) in tables.iter().zip([Learner::add, Learner::hold_out]) {
            let Some(table) = table else { continue };
            let rows = (BATCH_CELLS / table.columns.len().max(1)).max(1);
            for first in (0..table.rows).step_by(rows) {
                add(&mut learner, &table.cases(&model.variables, first..table.rows.min(first + rows))?)?;
            }
        }
        learner.fit()
    };
    let present = |mut answer: Answer<Fit>| {
        let fitted = Model::from(std::mem::take(&mut answer.value.model));
        let printed = Printed::new(move |out, as_json| sumout_cli::write_fit(out, &answer, 0.0, as_json));
        Ok(present.call1((printed, fitted))?.unbind())
    };
    let answer = watch.run_anytime(py, work, present)?;
    warn(py, &answer.warnings)?;
    present(answer)
}
