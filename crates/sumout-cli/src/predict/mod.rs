//! `sumout predict`: rows are read, scored and written a batch at a time.

mod csv_rows;
mod json_rows;

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use sumout::{
    Answer, Batch, DataFile, Error, Guarantee, Inference, Prediction, Predictor, Result, RowCounts, VarId,
    Variables,
};

use self::csv_rows::CsvRows;
use self::json_rows::JsonRows;
use crate::arguments::Input;
use crate::output::{Stdout, keep_inputs, unwritable};
use crate::questions;
use crate::session::Session;
use crate::supervisor::Work;

#[derive(Args)]
#[command(
    after_help = "Example:\n  sumout predict examples/bakery.bif examples/bakery-loaves.csv --target Oven --keep batch"
)]
pub struct Scoring {
    #[command(flatten)]
    input: Input,
    /// A CSV or TSV file whose header names variables. An empty cell is missing
    #[arg(value_name = "DATA.csv")]
    data: PathBuf,
    /// A variable to predict; repeatable [default: those that have no column]
    #[arg(long = "target", value_name = "VAR")]
    targets: Vec<String>,
    /// Copy this column to the output, and do not observe it: an id, or a label to compare with; repeatable
    #[arg(long, value_name = "COLUMN")]
    keep: Vec<String>,
    /// Write the rows to this CSV file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// A form in which scored rows are written.
trait Rows {
    fn append(&mut self, batch: &Batch, predictions: &[Prediction]) -> io::Result<()>;
}

pub fn run(scoring: &Scoring, session: &mut Session) -> Result<()> {
    let Scoring { input, data, targets, keep, output } = scoring;
    keep_inputs(output.as_deref(), input.files().chain([&**data]))?;
    let (model, evidence, given) = session.read(input)?;
    let variables = &model.variables;
    let mut file = DataFile::open(data, variables, keep)?;
    let columns: HashSet<_> = file.columns().iter().copied().collect();
    let mut targets = questions::targets(variables, targets).map_err(|error| error.in_file(&input.model))?;
    targets.retain(|target| !(scoring.targets.is_empty() && columns.contains(target)));
    session.warn(file.warnings().iter().cloned().chain(observed_targets(variables, &targets, &columns)));

    let options = session.begin(Work { is_anytime: false, encoding: model.tables.encoding() });
    let inference = Inference::new(&model, &evidence, &options).given(&given);
    let mut predictor = inference.predictor(file.columns(), &targets)?;
    let kept = file.kept().to_vec();
    let mut score = |rows: &mut dyn Rows| stream(&mut file, data, &mut predictor, rows);
    let mut as_csv = |out: &mut dyn Write| {
        let mut rows = CsvRows::new(out, variables, &kept, &targets);
        score(&mut rows).and_then(|notes| rows.flush().map(|()| notes).map_err(unwritable))
    };
    let mut out = Stdout::buffered();
    let notes = match output {
        Some(path) => sumout::replace_file(path, |file| as_csv(file))?,
        None if !session.as_json => as_csv(&mut out)?,
        None => {
            let mut rows = JsonRows::new(&mut out, variables, &kept);
            score(&mut rows).and_then(|notes| rows.close().map(|()| notes).map_err(unwritable))?
        }
    };
    out.flush().map_err(unwritable)?;

    let mut summary = predictor.summary();
    summary.warnings.extend(notes.warnings(&summary).chain(file.closing_warnings()));
    session.conclude(&mut summary.warnings);
    session.print(|out| match session.as_json {
        true => json_rows::summary(out, &summary, session.read_seconds, output.is_none()),
        false => Ok(()),
    })
}

/// The names of a target's columns: its best state and then each probability, or its mean and its variance.
pub fn columns_of(variables: &Variables, target: VarId) -> Vec<String> {
    let (name, domain) = (variables.name(target), variables.domain(target));
    let Some(states) = domain.states() else {
        return vec![format!("mean({name})"), format!("variance({name})")];
    };
    let probabilities = (0..states).map(|state| format!("P({name}={})", domain.label(state)));
    [format!("best({name})")].into_iter().chain(probabilities).collect()
}

/// The warning that a target is observed too.
pub fn observed_targets(
    variables: &Variables,
    targets: &[VarId],
    columns: &HashSet<VarId>,
) -> Option<String> {
    let name = variables.name(*targets.iter().find(|target| columns.contains(target))?);
    Some(format!(
        "the target `{name}` has a column, so it is certain wherever that is filled; `--keep` holds a column out"
    ))
}

/// What the user is told of the rows as a whole.
#[derive(Default)]
struct Notes {
    first_impossible_line: Option<usize>,
    inexact: u64,
    largest_error: f64,
}

impl Notes {
    fn add(&mut self, line: usize, prediction: &Prediction) {
        if prediction.is_impossible() {
            self.first_impossible_line.get_or_insert(line);
        }
        self.inexact += u64::from(prediction.guarantee != Guarantee::Exact);
        let errors = [prediction.posteriors.std_error, prediction.posteriors.mass.std_error];
        self.largest_error = errors.into_iter().flatten().fold(self.largest_error, f64::max);
    }

    fn warnings(&self, summary: &Answer<RowCounts>) -> impl Iterator<Item = String> + use<> {
        let (RowCounts { rows, impossible, .. }, Self { inexact, largest_error, .. }) = (summary.value, self);
        let impossible = self.first_impossible_line.map(|line| {
            format!(
                "impossible rows: {impossible} of {rows}, the first on line {line}; they have no posteriors"
            )
        });
        let spread =
            (*largest_error > 0.0).then(|| format!("; their largest standard error is {largest_error:.1e}"));
        let inexact = (*inexact > 0)
            .then(|| format!("rows that are not exact: {inexact} of {rows}{}", spread.unwrap_or_default()));
        impossible.into_iter().chain(inexact)
    }
}

fn stream(file: &mut DataFile, path: &Path, predictor: &mut Predictor, rows: &mut dyn Rows) -> Result<Notes> {
    let (mut notes, mut done) = (Notes::default(), 0);
    while let Some(batch) = file.next_batch(predictor.batch_rows())? {
        let predictions = predictor.score(&batch.cases).map_err(|error| {
            at_row(error, path, batch.lines[(predictor.summary().value.rows - done) as usize])
        })?;
        batch.lines.iter().zip(&predictions).for_each(|(&line, prediction)| notes.add(line, prediction));
        rows.append(batch, &predictions).map_err(unwritable)?;
        done += predictions.len() as u64;
    }
    Ok(notes)
}

/// Says which row had no answer, and keeps the exit status.
fn at_row(error: Error, path: &Path, line: usize) -> Error {
    let message = format!("{}, line {line}: {error}", path.display());
    if error.is_out_of_budget() { Error::OutOfBudget(message) } else { Error::NoAnswer(message) }
}

/// The most probable state, and the first of several.
pub fn best_state(probabilities: &[f64]) -> u32 {
    let better =
        |best: usize, state: usize| if probabilities[state] > probabilities[best] { state } else { best };
    (1..probabilities.len()).fold(0, better) as u32
}
