//! `sumout convert`: a model in another format, or the integer program of its best assignment.

use std::borrow::Cow;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Instant;

use clap::Args;
use serde_json::json;
use sumout::{Dialect, Error, Evidence, Format, Inference, Model, Options, Query, Result};

use crate::arguments::Input;
use crate::session::Session;
use crate::supervisor::Work;
use crate::{json, output};

#[derive(Args)]
#[command(after_help = "\
Examples:
  sumout convert examples/triangle.json triangle.smt2
  sumout convert examples/grid.uai grid.mps -e examples/grid.uai.evid")]
pub struct Conversion {
    /// The model to read
    #[arg(value_name = "IN")]
    model: PathBuf,
    /// The file to write. Its extension tells the format
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// Observations, for .lp and .mps
    #[arg(short, long, value_name = "FILE")]
    evidence: Option<PathBuf>,
    /// Add a formula to the support; repeatable
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    given: Vec<String>,
}

/// What a model is written as. It is parsed from an extension.
#[derive(Clone, Copy)]
pub enum Target {
    /// The same model.
    Model(Format),
    /// The integer program of its best assignment.
    Program(Dialect),
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(extension: &str) -> Result<Self> {
        match &*extension.to_ascii_lowercase() {
            "lp" => Ok(Self::Program(Dialect::Lp)),
            "mps" => Ok(Self::Program(Dialect::Mps)),
            other => other.parse().map(Self::Model),
        }
    }
}

impl Target {
    /// The text of a model under conditions. Only an integer program takes evidence.
    pub fn text(
        self,
        mut model: Cow<'_, Model>,
        evidence: &Evidence,
        given: &[Query],
        options: &Options,
    ) -> Result<String> {
        match self {
            Self::Program(dialect) => {
                Inference::new(&model, evidence, options).given(given).integer_program(dialect)
            }
            Self::Model(_) if !evidence.is_empty() => {
                Err(Error::invalid("evidence can be written only into .lp and .mps; `--given` goes into any"))
            }
            Self::Model(format) => {
                given.iter().try_for_each(|condition| model.to_mut().require(condition.expression))?;
                sumout::format_model(&*sumout::with_implied_equalities(&model, options)?, format)
            }
        }
    }
}

pub fn run(
    Conversion { model, output: path, evidence, given }: &Conversion,
    session: &mut Session,
) -> Result<()> {
    let in_output = |error: Error| error.in_file(path);
    let target: Target = sumout::content_extension(path).parse().map_err(in_output)?;
    let input = Input { model: model.clone(), evidence: evidence.clone(), given: given.clone() };
    let (model, evidence, given) = session.read(&input)?;
    let options = session.begin(Work { is_anytime: false, encoding: model.tables.encoding() });
    let (started, budget) = (Instant::now(), options.budget());
    budget.begin("writing", 0.0);
    let text = target.text(Cow::Owned(model), &evidence, &given, &options).map_err(in_output)?;
    budget.begin("writing", 0.0);
    output::write_text(path, &text, || budget.check())?;

    let mut warnings = Vec::new();
    session.conclude(&mut warnings);
    let seconds =
        json!({"read": session.read_seconds, "plan": 0.0, "solve": started.elapsed().as_secs_f64()});
    let report = json!({"written": path.to_string_lossy(), "seconds": seconds, "warnings": warnings});
    session.print(|out| if session.as_json { json::line(out, &report) } else { Ok(()) })
}
