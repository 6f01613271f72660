//! One run of the command. Every task goes through the same stages: it reads, begins its work, concludes, perhaps
//! saves a file, and prints.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process;
use std::sync::Arc;
use std::time::Instant;

use sumout::{Error, Evidence, ExprId, Model, Options, Query, Result};

use crate::arguments::{Input, Settings};
use crate::output::{self, Stdout};
use crate::supervisor::{Supervisor, Work};

pub struct Session {
    pub as_json: bool,
    /// The time from the start until the work began.
    pub read_seconds: f64,
    options: Options,
    started: Instant,
    supervisor: Arc<Supervisor>,
    /// Those printed so far.
    warnings: Vec<String>,
}

impl Session {
    pub fn start(settings: &Settings) -> Result<Self> {
        let (started, options) = (Instant::now(), settings.options());
        let supervisor = Supervisor::start(started, &options)
            .map_err(|error| Error::OutOfBudget(format!("cannot start to watch the time limit: {error}")))?;
        let as_json = settings.json;
        Ok(Self { as_json, read_seconds: 0.0, options, started, supervisor, warnings: Vec::new() })
    }

    /// The options, with the time that is left.
    pub fn options(&self) -> Options {
        let time_limit = self.options.time_limit.saturating_sub(self.started.elapsed());
        Options { time_limit, ..self.options.clone() }
    }

    pub fn load(&mut self, path: &Path) -> Result<Model> {
        let (model, warnings) = sumout::load_model(path, &self.options)?;
        self.warn(warnings);
        Ok(model)
    }

    /// A model, with the evidence and the conditions on it.
    pub fn read(
        &mut self,
        Input { model, evidence, given }: &Input,
    ) -> Result<(Model, Evidence, Vec<Query>)> {
        let mut model = self.load(model)?;
        let evidence = evidence.as_ref().map(|path| sumout::read_evidence(path, &model.variables));
        let evidence = evidence.transpose()?.unwrap_or_default();
        let given = parse(&mut model, given, sumout::parse_formula)?;
        Ok((model, evidence, given))
    }

    /// Prints warnings at once, and keeps them for the answer.
    pub fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            output::complain("warning", &warning);
            self.warnings.push(warning);
        }
    }

    /// Notes that the files are read, and gives the options for the work.
    pub fn begin(&mut self, work: Work) -> Options {
        self.supervisor.begin_solving(work);
        self.read_seconds = self.started.elapsed().as_secs_f64();
        self.options()
    }

    /// Notes that there is an answer. Its warnings are printed, and the earlier ones are put before them.
    pub fn conclude(&mut self, warnings: &mut Vec<String>) {
        self.supervisor.finish();
        self.warn(warnings.drain(..));
        *warnings = std::mem::take(&mut self.warnings);
    }

    /// Writes an answer to a file. Only Ctrl-C stops that, and it leaves what was there.
    pub fn save(&self, path: &Path, text: &str) -> Result<()> {
        self.supervisor.interruptibly(|check| output::write_text(path, text, check))
    }

    /// Prints the answer and ends the process, which saves freeing a large model piece by piece.
    pub fn print(&self, write: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>) -> ! {
        self.supervisor.finish();
        let mut out = Stdout::buffered();
        match write(&mut out).and_then(|()| out.flush()) {
            Ok(()) => process::exit(0),
            Err(error) => self.fail(&output::unwritable(error)),
        }
    }

    pub fn fail(&self, error: &Error) -> ! {
        self.supervisor.finish();
        output::fail(error)
    }
}

/// Stores formulas or terms of the command line, each labelled with its text.
pub fn parse(
    model: &mut Model,
    texts: &[String],
    parser: fn(&mut Model, &str) -> Result<ExprId>,
) -> Result<Vec<Query>> {
    texts.iter().map(|text| Ok(Query { label: text.clone(), expression: parser(model, text)? })).collect()
}
