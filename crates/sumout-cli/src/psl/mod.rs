//! `sumout psl`: its flags, which are also those of PSL's own command line.

mod json;
mod table;

use std::path::{Path, PathBuf};

use clap::Args;
use sumout::psl::{self, Job, Phase, Project};
use sumout::{Encoding, Error, Result};

pub use self::json::write_psl_json;
pub use self::table::write_psl_table;
use crate::session::Session;
use crate::supervisor::Work;

#[derive(Args)]
#[command(args_override_self = true)]
#[command(after_help = "Examples:\n  sumout psl examples/reviews.yaml --marginals\n  \
                        sumout psl --config examples/reviews.yaml --no-learn --output inferred-predicates")]
pub struct Running {
    /// A runtime config, .json or .yaml; or the .psl file of a pair with a .data file of the same name
    #[arg(value_name = "CONFIG", conflicts_with_all = ["config", "model", "data"])]
    project: Option<PathBuf>,
    /// Also find each target's posterior mean, variance and 95% interval, and score the means
    #[arg(long)]
    marginals: bool,
    /// Write the targets of each predicate to DIR/NAME.txt [default: standard output]
    #[arg(short, long, value_name = "DIR")]
    output: Option<String>,
    /// Keep the weights as written, though the config has a `learn` split
    #[arg(long, conflicts_with = "learn")]
    no_learn: bool,
    /// Also estimate how much learning raised the log-likelihood of the inference split's truth
    #[arg(long, conflicts_with = "no_learn")]
    likelihood_gain: bool,
    /// Score every predicate that has truth data: ContinuousEvaluator, DiscreteEvaluator, CategoricalEvaluator or AUCEvaluator
    #[arg(short, long, value_name = "CLASS", num_args = 1..)]
    eval: Vec<String>,
    /// Learn the weights, by maximum likelihood whichever of PSL's learners is named
    #[arg(short, long, value_name = "CLASS")]
    learn: Option<Option<String>>,
    /// Infer the targets, to a certified gap whichever of PSL's solvers is named
    #[arg(short, long, value_name = "CLASS")]
    infer: Option<Option<String>>,
    /// The same as CONFIG
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["model", "data"])]
    config: Option<PathBuf>,
    /// The rules of an older project
    #[arg(short, long, value_name = "FILE.psl", requires = "data")]
    model: Option<PathBuf>,
    /// The predicates and data of an older project
    #[arg(short, long, value_name = "FILE.data", requires = "model")]
    data: Option<PathBuf>,
    /// Take the arguments that have no type for integers
    #[arg(long)]
    int_ids: bool,
    /// Write the ground rules of inference [default: standard output]
    #[arg(long, value_name = "FILE")]
    groundrules: Option<Option<String>>,
    /// Set one of PSL's options; repeatable
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = option)]
    options: Vec<(String, String)>,
    /// PSL's choices of log and database change nothing
    #[arg(long, aliases = ["postgres", "h2path", "sqlitepath"], value_name = "LEVEL", num_args = 0..=1)]
    log: Vec<String>,
}

fn option(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

impl Running {
    fn project(&self) -> Result<Project> {
        // In `--infer project.json`, the flag has taken the config for its class.
        let is_file = |class: &&String| Path::new(class).is_file();
        let classes = [&self.learn, &self.infer].map(|flag| flag.as_ref().and_then(Option::as_ref));
        let taken = classes.into_iter().flatten().chain(&self.eval).find(is_file).map(Path::new);
        let mut project = match (self.project.as_deref().or(self.config.as_deref()), &self.model, &self.data)
        {
            (_, Some(rules), Some(data)) => Project::read_pair(rules, data)?,
            (config, ..) => Project::read(config.or(taken).ok_or_else(|| {
                Error::invalid("name a project first: `sumout psl CONFIG`, or `--model FILE --data FILE`")
            })?)?,
        };
        let [learner, solver] =
            classes.map(|class| class.filter(|class| !is_file(class)).map(String::as_str));
        let settings = [
            ("runtime.learn", self.learn.as_ref().map(|_| "true").or(self.no_learn.then_some("false"))),
            ("runtime.learn.method", learner),
            ("runtime.inference", (self.infer.is_some() || self.marginals).then_some("true")),
            ("runtime.inference.method", solver),
            ("runtime.inference.output.results.dir", self.output.as_deref()),
            ("runtime.inference.output.groundrules", self.groundrules.as_ref().map(|_| "true")),
            (
                "runtime.inference.output.groundrules.path",
                self.groundrules.as_ref().and_then(Option::as_deref),
            ),
            ("runtime.db.intids", self.int_ids.then_some("true")),
        ];
        self.options.iter().for_each(|(name, value)| project.set_option(name, value));
        for (name, value) in settings {
            value.into_iter().for_each(|value| project.set_option(name, value));
        }
        self.eval.iter().filter(|class| !is_file(class)).try_for_each(|class| project.evaluate_all(class))?;
        Ok(project)
    }
}

pub fn run(running: &Running, session: &mut Session) -> Result<()> {
    let project = running.project()?;
    let (settings, destinations) = (project.settings(Phase::Infer), project.destinations()?);
    let prints_ground_rules = settings.flag("runtime.inference.output.groundrules")? == Some(true)
        && destinations.ground_rules.is_none();
    let prints_targets =
        settings.flag("runtime.inference.output.results")? != Some(false) && destinations.folder.is_none();
    if prints_ground_rules && session.as_json {
        return Err(Error::invalid("ground rules are text, so `--json` needs `--groundrules FILE` for them"));
    }
    let options = session.begin(Work { is_anytime: true, encoding: Encoding::Weights });
    let job = Job { marginals: running.marginals, likelihood_gain: running.likelihood_gain };
    let mut answer = psl::run(&project, &job, &options)?;
    session.conclude(&mut answer.warnings);
    session.print(|out| {
        if session.as_json {
            return write_psl_json(out, &answer);
        }
        if let Some(inferred) = answer.value.inferred.as_ref().filter(|_| prints_ground_rules) {
            inferred.grounding.print_ground_rules(&mut *out)?;
        }
        write_psl_table(out, &answer, prints_targets)
    })
}
