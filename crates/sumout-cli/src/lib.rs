//! The `sumout` command: reads the files, asks the library, and presents its answer.

pub mod allocator;
mod arguments;
mod completions;
mod joint;
mod json;
mod learn;
mod numbers;
mod plot;
mod points;
mod predict;
mod psl;
mod report;
mod results;
mod samples;
mod supervisor;
mod table;

use std::collections::HashSet;
use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process;
use std::time::Instant;

use clap::Parser;
use sumout::{Dialect, Error, Evidence, ExprId, Inference, Model, Options, Query, Result, VarId, Variables};

use crate::arguments::{Arguments, Command, Conversion, Input, Task};
pub use crate::arguments::{precision, seconds, size};
pub use crate::learn::write_fit;
pub use crate::predict::{best_state, columns_of, observed_targets};
pub use crate::psl::{write_psl_json, write_psl_table};
pub use crate::report::{Finding, Report};
pub use crate::supervisor::standing;
use crate::supervisor::{Supervisor, Work};

/// Runs a command line, whose first word is the program's name. It may end the process.
pub fn main(words: impl IntoIterator<Item = OsString>) {
    let started = Instant::now();
    let Arguments { task, settings } = Arguments::parse_from(words);
    let options = settings.options();
    let supervisor = Supervisor::start(started, &options).unwrap_or_else(|error| {
        fail(&Error::OutOfBudget(format!("cannot start to watch the time limit: {error}")))
    });
    let command = match task {
        Task::Ask(command) => command,
        Task::Predict(scoring) => {
            let scored = predict::run(&scoring, &options, settings.json, started, &supervisor);
            supervisor.finish();
            return scored.unwrap_or_else(|error| fail(&error));
        }
        Task::Learn(learning) => {
            let learned = learn::run(&learning, &options, settings.json, started, &supervisor);
            supervisor.finish();
            return learned.unwrap_or_else(|error| fail(&error));
        }
        Task::Plot(drawing) => {
            let drawn = plot::run(&drawing, &options, settings.json, started, &supervisor);
            supervisor.finish();
            return drawn.unwrap_or_else(|error| fail(&error));
        }
        Task::Psl(running) => {
            let ran = psl::run(&running, &options, settings.json, started, &supervisor);
            supervisor.finish();
            return ran.unwrap_or_else(|error| fail(&error));
        }
        Task::Completions(completion) => {
            supervisor.finish();
            exit_after(completions::write(&completion))
        }
        Task::Convert(conversion) => {
            return convert(&conversion, &options, &supervisor).unwrap_or_else(|error| fail(&error));
        }
    };
    let prints_samples = matches!(command, Command::Sample { output: None, .. });
    if prints_samples && settings.json {
        fail(&Error::invalid("samples are CSV, so `--json` needs `-o FILE` for them"));
    }
    let report = run(&command, &options, started, &supervisor);
    supervisor.finish();
    let report = report.unwrap_or_else(|error| fail(&error));
    if prints_samples {
        process::exit(0);
    }

    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let written = if settings.json {
        report.write_json(&mut out)
    } else {
        report.write_table(&mut out, options.rational)
    };
    exit_after(written.and_then(|()| out.flush()))
}

/// Ends the process, once the answer is printed.
fn exit_after(written: io::Result<()>) -> ! {
    match written {
        // A reader such as `head` may stop listening.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            fail(&Error::invalid(format!("cannot write the answer: {error}")))
        }
        // Exiting here saves freeing a large model piece by piece.
        _ => process::exit(0),
    }
}

fn convert(conversion: &Conversion, options: &Options, supervisor: &Supervisor) -> Result<()> {
    let Conversion { model, output, evidence, given } = conversion;
    let dialect = match &*sumout::content_extension(output) {
        "lp" => Some(Dialect::Lp),
        "mps" => Some(Dialect::Mps),
        _ if evidence.is_none() => None,
        _ => {
            return Err(Error::invalid(
                "evidence can be written only into .lp and .mps; `--given` goes into any",
            ));
        }
    };
    let (mut model, evidence, given) = read(model, evidence.as_deref(), given, options)?;
    let Some(dialect) = dialect else {
        given.iter().try_for_each(|condition| model.require(condition.expression))?;
        let model = sumout::with_implied_equalities(&model, options);
        supervisor.finish();
        return sumout::write_model(&*model?, output);
    };
    supervisor.begin_solving(Work { is_anytime: false, encoding: model.tables.encoding() });
    let text = Inference::new(&model, &evidence, options).given(&given).integer_program(dialect);
    supervisor.finish();
    sumout::write_text(output, &text?)
}

/// A model, with the evidence and the conditions on it.
fn read(
    model: &Path,
    evidence: Option<&Path>,
    given: &[String],
    options: &Options,
) -> Result<(Model, Evidence, Vec<Query>)> {
    condition(load(model, options)?.0, evidence, given)
}

/// A model, with the warnings about it, which are printed at once.
fn load(path: &Path, options: &Options) -> Result<(Model, Vec<String>)> {
    let (model, warnings) = sumout::load_model(path, options)?;
    warnings.iter().for_each(|warning| complain("warning", warning));
    Ok((model, warnings))
}

fn condition(
    mut model: Model,
    evidence: Option<&Path>,
    given: &[String],
) -> Result<(Model, Evidence, Vec<Query>)> {
    let evidence = evidence.map(|path| sumout::read_evidence(path, &model.variables)).transpose()?;
    let given = parse(&mut model, given, sumout::parse_formula)?;
    Ok((model, evidence.unwrap_or_default(), given))
}

fn run(command: &Command, options: &Options, started: Instant, supervisor: &Supervisor) -> Result<Report> {
    let Input { model: path, evidence, given } = command.input();
    let (model, warnings) = load(path, options)?;
    let (mut model, evidence, given) = condition(model, evidence.as_deref(), given)?;
    let queries = match command {
        Command::Prob { formulas, .. } if formulas.is_empty() => std::mem::take(&mut model.queries),
        Command::Prob { formulas, .. } => parse(&mut model, formulas, sumout::parse_formula)?,
        Command::Expect { terms, .. } => parse(&mut model, terms, sumout::parse_term)?,
        _ => Vec::new(),
    };
    let destination = results::destination(command, &model.variables)?;
    supervisor.begin_solving(Work {
        is_anytime: matches!(command, Command::Map { .. }),
        encoding: model.tables.encoding(),
    });
    let read = started.elapsed();
    let options = Options { time_limit: options.time_limit.saturating_sub(read), ..options.clone() };
    let inference = Inference::new(&model, &evidence, &options).given(&given);
    let targets = |names: &[String]| targets(&model.variables, names).map_err(|error| error.in_file(path));
    let mut answer = match command {
        Command::Partition { .. } => inference.partition()?.map(Finding::Mass),
        Command::Marginals { variables, max: true, .. } => {
            inference.max_marginals(&targets(variables)?)?.map(Finding::MaxMarginals)
        }
        Command::Marginals { variables, joint: true, .. } => {
            let targets = targets(variables)?;
            inference.joint(&targets)?.map(|joint| Finding::Joint(targets, joint))
        }
        Command::Marginals { variables, points, .. } => {
            let mut answer = inference.marginals(&targets(variables)?)?;
            answer.warnings.extend(points.and_then(|_| points::shortfall(&model.variables, &answer.value)));
            let points = points::of(&answer.value, *points);
            answer.map(|marginals| Finding::Marginals(marginals, points))
        }
        Command::Map { over, top: Some(count), .. } => {
            let over =
                if over.is_empty() { Vec::new() } else { targets(&split_names(&model.variables, over))? };
            inference.top(*count, &over)?.map(Finding::Ranking)
        }
        Command::Map { over, .. } if over.is_empty() => inference.map()?.map(Finding::Assignment),
        Command::Map { over, .. } => {
            inference.map_over(&targets(&split_names(&model.variables, over))?)?.map(Finding::Assignment)
        }
        Command::Prob { .. } if queries.is_empty() => {
            let message = "the file has no queries; give a formula, as in `sumout prob MODEL 'A == yes'`";
            return Err(Error::invalid(message).in_file(path));
        }
        Command::Prob { .. } => inference.prob(&queries)?.map(Finding::Probabilities),
        Command::Expect { .. } => inference.expect(&queries)?.map(Finding::Expectations),
        Command::Sample { count, output, .. } => {
            samples::write(&inference, &model.variables, *count, output.as_deref())?
                .map(|()| Finding::Samples(*count))
        }
        Command::Explain(_) => inference.explain()?.map(Finding::Explanation),
    };
    supervisor.finish();
    answer.warnings.iter().for_each(|warning| complain("warning", warning));
    answer.warnings.splice(..0, warnings);
    destination.map_or(Ok(()), |path| results::write(path, &answer.value))?;
    let (variables, encoding) = (std::mem::take(&mut model.variables).into(), model.tables.encoding());
    // The process is about to end, which frees a large model faster.
    std::mem::forget(model);
    Ok(Report { variables, encoding, answer, read_seconds: read.as_secs_f64() })
}

/// Stores formulas or terms of the command line, each labelled with its text.
fn parse(
    model: &mut Model,
    texts: &[String],
    parser: fn(&mut Model, &str) -> Result<ExprId>,
) -> Result<Vec<Query>> {
    texts.iter().map(|text| Ok(Query { label: text.clone(), expression: parser(model, text)? })).collect()
}

/// The names in some lists that are separated by commas. A list that is itself a name stays whole.
fn split_names(variables: &Variables, lists: &[String]) -> Vec<String> {
    let split = |list: &String| match variables.find(list) {
        Some(_) => vec![list.clone()],
        None => list.split(',').map(|name| name.trim().to_owned()).collect(),
    };
    lists.iter().flat_map(split).collect()
}

/// The variables named, each once; all of them if none is named.
fn targets(variables: &Variables, names: &[String]) -> Result<Vec<VarId>> {
    if names.is_empty() {
        return Ok(variables.ids().collect());
    }
    let mut seen = HashSet::new();
    names
        .iter()
        .filter(|name| seen.insert(*name))
        .map(|name| sumout::find_variable(variables, name))
        .collect()
}

/// Reports an error, and exits with its status.
fn fail(error: &Error) -> ! {
    complain("error", error);
    process::exit(if error.is_out_of_budget() { 3 } else { 2 })
}

fn complain(kind: &str, message: impl Display) {
    // If standard error is closed, there is nobody to tell.
    let _ = writeln!(io::stderr(), "{kind}: {message}");
}
