//! `sumout learn`: its arguments, and the fit as a table or as JSON.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::RangedU64ValueParser;
use serde_core::ser::{Serialize, SerializeMap, Serializer};
use sumout::{Answer, Fit, Format, Learner, Model, Parameter, Result, Score, Training};

use crate::numbers::Rounded;
use crate::session::Session;
use crate::supervisor::Work;
use crate::{json, table};

/// The most parameters that the table lists.
const MOST_LISTED: usize = 200;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  sumout learn examples/commute.wmi examples/commute.csv -o fitted.wmi\n  \
                        sumout learn examples/bakery.bif examples/bakery-loaves.csv --ignore batch --dirichlet 1"
)]
pub struct Learning {
    /// A model with `param`s, or a Bayesian or Markov network, whose tables are then fitted
    model: PathBuf,
    /// A CSV or TSV file whose header names variables. An empty cell is missing, and a variable with no column is hidden
    #[arg(value_name = "DATA.csv")]
    data: PathBuf,
    /// Write the fitted model. The extension tells the format
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also give the log-likelihood of these rows, which are not fitted
    #[arg(long, value_name = "TEST.csv")]
    held_out: Option<PathBuf>,
    /// Do not observe this column; repeatable
    #[arg(long, value_name = "COLUMN")]
    ignore: Vec<String>,
    /// Take S times half the sum of the squared parameters from the log-likelihood
    #[arg(long, value_name = "S", default_value_t = 0.0)]
    l2: f64,
    /// Take S times the sum of their magnitudes from it, which makes some of them zero
    #[arg(long, value_name = "S", default_value_t = 0.0)]
    l1: f64,
    /// Add this count to every entry of a Bayesian network
    #[arg(long, value_name = "COUNT", default_value_t = 0.0)]
    dirichlet: f64,
    /// Maximise the pseudo-likelihood, which needs no Z
    #[arg(long)]
    pseudo_likelihood: bool,
    /// Fit tables as a Markov network, even if they could be those of a Bayesian network
    #[arg(long)]
    undirected: bool,
    /// Leave out the standard errors, which take a pass for each parameter
    #[arg(long)]
    no_std_errors: bool,
    /// Stop after N passes [default: 100000]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    max_passes: Option<usize>,
}

pub fn run(learning: &Learning, session: &mut Session) -> Result<()> {
    let Learning { model: path, data, output, held_out, ignore, l1, l2, dirichlet, .. } = learning;
    let model = session.load(path)?;
    let text = |model: &Model, path: &Path| {
        let text = Format::of(path).and_then(|format| sumout::format_model(model, format));
        text.map_err(|error| error.in_file(path))
    };
    // A format that cannot hold the model should be found out before the work, not after it.
    output.iter().try_for_each(|path| text(&model, path).map(drop))?;
    let training = Training {
        l1: *l1,
        l2: *l2,
        dirichlet: *dirichlet,
        pseudo_likelihood: learning.pseudo_likelihood,
        undirected: learning.undirected,
        std_errors: !learning.no_std_errors,
        max_passes: learning.max_passes.unwrap_or(Training::default().max_passes),
    };
    let options = session.options();
    let mut learner = Learner::new(&model, training, &options).map_err(|error| error.in_file(path))?;
    learner.read(data, ignore, false)?;
    held_out.iter().try_for_each(|path| learner.read(path, ignore, true))?;
    session.begin(Work { is_anytime: true, encoding: model.tables.encoding() });
    let mut answer = learner.fit()?;
    session.conclude(&mut answer.warnings);
    output.iter().try_for_each(|path| session.save(path, &text(&answer.value.model, path)?))?;
    session.print(|out| write_fit(out, &answer, session.read_seconds, session.as_json))
}

/// Writes a fit as one JSON object, or as a table for a person.
pub fn write_fit(
    out: &mut impl Write,
    answer: &Answer<Fit>,
    read_seconds: f64,
    as_json: bool,
) -> io::Result<()> {
    match as_json {
        true => json::line(out, &Report(answer, read_seconds)),
        false => write_table(out, answer, read_seconds),
    }
}

fn write_table(out: &mut impl Write, answer: &Answer<Fit>, read_seconds: f64) -> io::Result<()> {
    let Fit { parameters, training, held_out, log_pseudo_likelihood, passes, .. } = &answer.value;
    let row = |own: &Parameter| {
        let error = own.std_error.map_or("-".to_owned(), |error| Rounded(error).to_string());
        [own.name.clone(), Rounded(own.value).to_string(), error]
    };
    let rows: Vec<_> = parameters.iter().take(MOST_LISTED).map(row).collect();
    let widths = [(0, "parameter"), (1, "value")]
        .map(|(at, heading)| table::width(heading, rows.iter().map(|row| &row[at])));
    table::row(out, widths, ["parameter", "value"], "std error")?;
    rows.iter().try_for_each(|[name, value, error]| table::row(out, widths, [name, value], error))?;
    if parameters.len() > MOST_LISTED {
        writeln!(out, "and {} more, which `--json` lists and `-o` writes", parameters.len() - MOST_LISTED)?;
    }
    writeln!(out)?;
    for (name, Score { rows, log_likelihood, std_error }) in
        [("", Some(training)), ("held-out ", held_out.as_ref())]
            .into_iter()
            .filter_map(|(name, score)| Some((name, score?)))
    {
        let error = std_error.map(|error| format!(" ± {}", Rounded(error))).unwrap_or_default();
        let value = log_likelihood.map_or("not known".to_owned(), |log| format!("{}{error}", Rounded(log)));
        writeln!(out, "{name}log-likelihood = {value}   rows = {rows}")?;
    }
    log_pseudo_likelihood
        .iter()
        .try_for_each(|&log| writeln!(out, "log pseudo-likelihood = {}", Rounded(log)))?;
    writeln!(out, "passes = {passes}")?;
    table::provenance(out, answer, read_seconds)
}

struct Report<'a>(&'a Answer<Fit>, f64);

impl Serialize for Report<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Fit { parameters, training, held_out, log_pseudo_likelihood, passes, converged, concave, .. } =
            &self.0.value;
        let mut object = serializer.serialize_map(None)?;
        let entry =
            |own: &Parameter| json::Object([("value", Some(own.value)), ("std_error", own.std_error)]);
        object.serialize_entry(
            "parameters",
            &json::Object(parameters.iter().map(|own| (&own.name, entry(own)))),
        )?;
        score(&mut object, "", training)?;
        held_out.iter().try_for_each(|own| score(&mut object, "held_out_", own))?;
        json::optional(&mut object, "log_pseudo_likelihood", *log_pseudo_likelihood)?;
        object.serialize_entry("passes", passes)?;
        object.serialize_entry("converged", converged)?;
        object.serialize_entry("concave", concave)?;
        json::provenance(&mut object, self.0, self.1)?;
        object.end()
    }
}

fn score<M: SerializeMap>(object: &mut M, prefix: &str, score: &Score) -> Result<(), M::Error> {
    object.serialize_entry(&format!("{prefix}log_likelihood"), &score.log_likelihood)?;
    json::optional(object, &format!("{prefix}log_likelihood_std_error"), score.std_error)?;
    object.serialize_entry(&format!("{prefix}rows"), &score.rows)
}
