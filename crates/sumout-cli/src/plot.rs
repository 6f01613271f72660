//! `sumout plot`: a picture of the posterior, as an SVG file.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_core::ser::{SerializeMap, Serializer};
use sumout::{Answer, Cases, DataFile, Error, Result, Variables};
use sumout_plot::{Kind, Picture, Plot};

use crate::arguments::Input;
use crate::session::Session;
use crate::supervisor::Work;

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

pub fn run(drawing: &Drawing, session: &mut Session) -> Result<()> {
    let Drawing { input, variables, output, kind, data, title } = drawing;
    if sumout::content_extension(output) != "svg" {
        return Err(Error::invalid("pictures are SVG, so the name must end in .svg").in_file(output));
    }
    let (model, evidence, given) = session.read(input)?;
    let (data, warnings) =
        data.as_deref().map(|path| rows(path, &model.variables)).transpose()?.unwrap_or_default();
    session.warn(warnings);
    // Estimates hand over their best so far, and that is still drawn.
    let options = session.begin(Work { is_anytime: true, encoding: model.tables.encoding() });
    let plot = Plot { kind: *kind, variables, data: &data, title: title.as_deref() };
    let mut answer = plot.draw(&model, &evidence, &given, &options)?;
    session.conclude(&mut answer.warnings);
    session.save(output, &answer.value.svg)?;
    session.print(|out| report(out, &answer, output, session))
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

fn report(
    out: &mut impl Write,
    answer: &Answer<Picture>,
    output: &Path,
    session: &Session,
) -> io::Result<()> {
    let (kind, read_seconds) = (answer.value.kind.name(), session.read_seconds);
    if !session.as_json {
        writeln!(out, "drew the {kind} in {}", output.display())?;
        return crate::table::provenance(out, answer, read_seconds);
    }
    let mut serializer = serde_json::Serializer::new(&mut *out);
    let mut object = serializer.serialize_map(None)?;
    object.serialize_entry("kind", kind)?;
    crate::json::provenance(&mut object, answer, read_seconds)?;
    object.end()?;
    writeln!(out)
}
