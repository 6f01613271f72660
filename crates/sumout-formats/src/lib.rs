//! Model, evidence and data files, in and out. The formats and their limits are in `docs/formats.md`.
//!
//! ```
//! use sumout_formats::{Format, parse_evidence, parse_model};
//!
//! let model = parse_model("MARKOV 1 2  1 1 0  2 0.3 0.7", Format::Uai)?;
//! let evidence = parse_evidence(r#"{"0": 1}"#, &model.variables)?;
//! assert_eq!((model.tables.len(), evidence.iter().len()), (1, 1));
//! # Ok::<(), sumout_model::Error>(())
//! ```

mod bif;
pub mod building;
mod conditional;
mod costs;
mod data;
mod density;
mod expansion;
mod file;
mod format;
mod hugin;
mod json;
mod json_evidence;
mod language;
mod names;
mod network;
mod observation;
mod rules;
mod smtlib;
mod snapshot;
mod source;
mod terms;
mod text;
mod tokens;
mod uai;
mod uai_result;
mod uai_writer;
mod weight;
mod writing;
mod xdsl;
mod xml;
mod xmlbif;

use std::path::Path;

use sumout_model::{Error, Evidence, Model, Result, Variables};

pub use data::{Batch, DataFile, MAX_ROW_BYTES};
pub use file::{content_extension, replace_file, write_text};
pub use format::Format;
pub use language::{format_expression, parse_formula, parse_term};
pub use names::find_variable;
pub use network::is_bayesian_network;
pub use observation::parse_observation;
pub use rules::lower_rules;
pub use snapshot::{restore, snapshot};
pub use terms::as_normal;
pub use tokens::MAX_STATES;
pub use uai_result::UaiResult;

/// What the readers of other crates share with these: a file's text, and errors that point into it.
pub mod reading {
    pub use crate::file::parse as parse_file;
    pub use crate::names::suggestion;
    pub use crate::source::{Source, Span};
    pub use crate::text::{legible, quoted};
}

/// Reads a model. The file's extensions tell its format and its compression. A model in SMT-LIB may also
/// be a folder, or a set of files of one name.
pub fn read_model(path: &Path) -> Result<Model> {
    if let Some(model) = smtlib::read_parts(path) {
        return model;
    }
    let format = Format::of(path)?;
    file::parse(path, |text| parse_model(text, format))
}

/// Reads a model from text.
pub fn parse_model(text: &str, format: Format) -> Result<Model> {
    match format {
        Format::Uai => uai::model(text),
        Format::UaiLogs => uai::model_of_logs(text),
        Format::Wcsp => costs::wcsp::model(text),
        Format::Cfn => costs::cfn::model(text),
        Format::Bif => bif::model(text),
        Format::XmlBif => xmlbif::model(text),
        Format::Hugin => hugin::model(text),
        Format::Xdsl => xdsl::model(text),
        Format::Density => density::model(text),
        Format::Language if text.trim_start().starts_with('{') => density::model(text),
        Format::Language => language::model(text),
        Format::SmtLib => smtlib::model(text),
    }
}

/// Writes a model, in the format and with the compression that the file's extensions name. The file is
/// replaced in one step, or not at all. See [`format_model`].
pub fn write_model(model: &Model, path: &Path) -> Result<()> {
    let written = format_model(model, Format::of(path)?).and_then(|text| write_text(path, &text));
    written.map_err(|error| error.in_file(path))
}

/// A model as text that gives the same answers. Fails with the reason if the format cannot hold the model.
///
/// ```
/// use sumout_formats::{Format, format_model, parse_model};
///
/// let model = parse_model("(declare-const x Real) (assert (<= 0 x (/ 1 3)))", Format::SmtLib)?;
/// assert_eq!(format_model(&model, Format::Language)?, "real x\nrequire 0 <= x <= 1/3\n");
/// # Ok::<(), sumout_model::Error>(())
/// ```
pub fn format_model(model: &Model, format: Format) -> Result<String> {
    match format {
        Format::Language => language::write(model),
        Format::Density => density::write(model),
        Format::SmtLib => smtlib::write(model),
        Format::Bif => bif::write(model),
        Format::XmlBif => xmlbif::write(model),
        Format::Uai => uai_writer::weights(model),
        Format::UaiLogs => uai_writer::logs(model),
        Format::Wcsp | Format::Cfn | Format::Hugin | Format::Xdsl => Err(Error::invalid(
            "this format is only read; those to write are .wmi, .smt2, .json, .bif, .xmlbif, .uai and .LG",
        )),
    }
}

/// Reads evidence on `variables` from a file, which may be compressed. See [`parse_evidence`].
pub fn read_evidence(path: &Path, variables: &Variables) -> Result<Evidence> {
    // An empty file is valid UAI evidence, but an empty `.json` file is a failed export.
    let parser = if content_extension(path) == "json" { json_evidence::evidence } else { parse_evidence };
    file::parse(path, |text| parser(text, variables))
}

/// Reads evidence on `variables` from text: a JSON object, or either of the UAI layouts.
pub fn parse_evidence(text: &str, variables: &Variables) -> Result<Evidence> {
    if text.trim_start().starts_with(['{', '[']) {
        json_evidence::evidence(text, variables)
    } else {
        uai::evidence(text, variables)
    }
}
