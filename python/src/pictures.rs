//! Pictures, which `sumout-plot` draws.

use std::path::PathBuf;

use pyo3::prelude::*;
use sumout_plot::Plot;

use crate::errors::{Outcome, warn};
use crate::model::Model;
use crate::questions::{Context, Setup};
use crate::rows::Columns;

/// The SVG, its kind, the guarantee, the method and the warnings.
type Drawn = (String, &'static str, &'static str, &'static str, Vec<String>);

#[pyfunction]
pub fn plot(
    model: &Bound<'_, Model>,
    variables: Vec<String>,
    kind: Option<&str>,
    table: Option<Columns<'_>>,
    title: Option<String>,
    context: Context<'_>,
) -> Outcome<Drawn> {
    let (kind, (mut setup, watch)) = (kind.map(str::parse).transpose()?, Setup::new(model, &context)?);
    let table = table.map(|table| setup.table(table)).transpose()?;
    let answer = watch.run(model.py(), move || {
        let Setup { model, evidence, given, options } = &setup;
        let data = table.map(|table| table.cases(&model.variables, 0..table.rows)).transpose()?;
        let plot = Plot { kind, variables: &variables, data: data.as_slice(), title: title.as_deref() };
        plot.draw(model, evidence, given, options)
    })?;
    warn(model.py(), &answer.warnings)?;
    let (picture, guarantee) = (answer.value, answer.guarantee.name());
    Ok((picture.svg, picture.kind.name(), guarantee, answer.method.name(), answer.warnings))
}

/// Replaces a file in one step, compressed if its name says so.
#[pyfunction]
pub fn write_text(py: Python<'_>, path: PathBuf, text: &str) -> Outcome<()> {
    Ok(py.detach(|| sumout::write_text(&path, text))?)
}
