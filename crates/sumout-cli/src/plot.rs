//! `sumout plot`: a picture of the posterior, as an SVG file.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_core::ser::{SerializeMap, Serializer};
use sumout::{Answer, Cases, DataFile, Error, Options, Result, Variables};
use sumout_plot::{Kind, Picture, Plot};

use crate::arguments::Input;
use crate::supervisor::{Supervisor, Work};

const BATCH_ROWS: usize = 1 << 16;

#[derive(Args)]
#[command(after_help = "\
Examples:
  sumout plot examples/bakery.bif -e examples/bakery-flat.json -o bakery.svg
  sumout plot examples/race.wmi fan pump -o race.svg
  sumout plot examples/bakery.bif --data examples/bakery-loaves.csv -o loaves.svg
  sumout plot examples/drift.wmi --kind intervals -o drift.svg")]
pub struct Drawing {
    #[command(flatten)]
    input: Input,
    /// The variables to show. A PSL predicate stands for its atoms [default: all]
    #[arg(value_name = "VAR")]
    variables: Vec<String>,
    /// The picture to write
    #[arg(short, long, value_name = "FILE.svg")]
    output: PathBuf,
    /// What to draw [default: chosen from the model and the variables]
    #[arg(long, value_parser = kind())]
    kind: Option<Kind>,
    /// A CSV or TSV file, whose histograms go under the densities
    #[arg(long, value_name = "DATA.csv")]
    data: Option<PathBuf>,
    /// A heading in place of the usual one
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
}

fn kind() -> impl TypedValueParser<Value = Kind> {
    PossibleValuesParser::new(Kind::ALL.iter().map(|kind| kind.name())).try_map(|name| name.parse())
}

pub fn run(
    drawing: &Drawing,
    options: &Options,
    as_json: bool,
    started: Instant,
    supervisor: &Supervisor,
) -> Result<()> {
    let Drawing { input: Input { model, evidence, given }, variables, output, kind, data, title } = drawing;
    if sumout::content_extension(output) != "svg" {
        return Err(Error::invalid("pictures are SVG, so the name must end in .svg").in_file(output));
    }
    let (model, evidence, given) = crate::read(model, evidence.as_deref(), given, options)?;
    let (data, warnings) =
        data.as_deref().map(|path| rows(path, &model.variables)).transpose()?.unwrap_or_default();
    // Estimates hand over their best so far, and that is still drawn.
    supervisor.begin_solving(Work { is_anytime: true, encoding: model.tables.encoding() });
    let read = started.elapsed();
    let options = Options { time_limit: options.time_limit.saturating_sub(read), ..options.clone() };
    let plot = Plot { kind: *kind, variables, data: &data, title: title.as_deref() };
    let mut answer = plot.draw(&model, &evidence, &given, &options)?;
    supervisor.finish();
    sumout::write_text(output, &answer.value.svg)?;
    answer.warnings.splice(..0, warnings);
    answer.warnings.iter().for_each(|warning| crate::complain("warning", warning));
    crate::exit_after(report(&answer, output, as_json, read.as_secs_f64()))
}

/// All rows of a table, and the warnings about it.
fn rows(path: &Path, variables: &Variables) -> Result<(Vec<Cases>, Vec<String>)> {
    let mut file = DataFile::open(path, variables, &[])?;
    let mut batches = vec![Cases::new(variables, file.columns())?];
    while let Some(batch) = file.next_batch(BATCH_ROWS)? {
        batches.push(batch.cases.clone());
    }
    Ok((batches, file.warnings().iter().cloned().chain(file.closing_warnings()).collect()))
}

fn report(answer: &Answer<Picture>, output: &Path, as_json: bool, read_seconds: f64) -> io::Result<()> {
    let (mut out, kind) = (io::stdout().lock(), answer.value.kind.name());
    if !as_json {
        writeln!(out, "drew the {kind} in {}", output.display())?;
        return crate::table::provenance(&mut out, answer, read_seconds);
    }
    let mut serializer = serde_json::Serializer::new(&mut out);
    let mut object = serializer.serialize_map(None)?;
    object.serialize_entry("kind", kind)?;
    crate::json::provenance(&mut object, answer, read_seconds)?;
    object.end()?;
    writeln!(out)
}
