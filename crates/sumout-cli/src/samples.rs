//! Samples as CSV, written as they are drawn.

use std::io::Write;
use std::path::Path;

use sumout::{Answer, Column, Inference, Result, Samples, Variables};

use crate::output::{BLOCK, Stdout, unwritable};

/// Draws `count` rows to a file, which is replaced only once it is complete, or to standard output.
pub fn write(
    inference: &Inference<'_>,
    variables: &Variables,
    count: u64,
    path: Option<&Path>,
) -> Result<Answer<()>> {
    match path {
        Some(path) => sumout::replace_file(path, |file| stream(inference, variables, count, file)),
        None => stream(inference, variables, count, Stdout),
    }
}

/// Nothing is written until there is a row, or it is known that none is wanted.
fn stream(
    inference: &Inference<'_>,
    variables: &Variables,
    count: u64,
    out: impl Write + Send,
) -> Result<Answer<()>> {
    let mut csv = csv::WriterBuilder::new().buffer_capacity(BLOCK).from_writer(out);
    let mut header = Some(variables.ids().map(|variable| variables.name(variable).into_owned()));
    let mut append = |samples: &Samples| {
        let written = header.take().map_or(Ok(()), |names| csv.write_record(names));
        written.and_then(|()| rows(&mut csv, variables, samples)).map_err(unwritable)
    };
    let answer = inference.sample(count, &mut append)?;
    append(&Samples { rows: 0, columns: Vec::new() })?;
    Ok(answer)
}

fn rows(csv: &mut csv::Writer<impl Write>, variables: &Variables, samples: &Samples) -> csv::Result<()> {
    let mut number = zmij::Buffer::new();
    for row in 0..samples.rows {
        for (variable, column) in variables.ids().zip(&samples.columns) {
            match column {
                Column::States(states) => csv.write_field(&*variables.domain(variable).label(states[row]))?,
                Column::Values(values) => csv.write_field(number.format(values[row]))?,
            }
        }
        csv.write_record(None::<&[u8]>)?;
    }
    Ok(csv.flush()?)
}
