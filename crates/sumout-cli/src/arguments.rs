//! The command line.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use sumout::{Bytes, MAX_THREADS, Method, Options};

const EXAMPLES: &str = "\
Examples:
  sumout marginals examples/bakery.bif Oven Yeast -e examples/bakery-flat.json
  sumout map examples/grid.uai -e examples/grid.uai.evid
  sumout prob examples/triangle.wmi 'x1 > 0.5' --given a
  sumout expect examples/triangle.wmi 'x1 + x2'
  sumout sample examples/bakery.bif -n 10
  sumout explain examples/grid.uai --json
  sumout plot examples/bakery.bif -e examples/bakery-flat.json -o bakery.svg

Exit status: 0 an answer; 2 bad input, or a question with no answer; 3 out of time or memory.";

/// Exact probabilistic inference on Bayesian networks, Markov networks and weighted model integrals
#[derive(Parser)]
#[command(name = "sumout", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub task: Task,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Question {
    /// The total weight: Z, the weighted model integral, or P(evidence)
    #[command(after_help = "Example:\n  sumout partition examples/bakery.bif -e examples/bakery-flat.json")]
    Partition {
        #[command(flatten)]
        input: Input,
        /// Also write the UAI competition's result file, with the log of Z to base 10
        #[arg(short, long, value_name = "FILE.PR")]
        output: Option<PathBuf>,
    },
    /// The posterior of each variable
    #[command(
        after_help = "Examples:\n  sumout marginals examples/bakery.bif Oven -e examples/bakery-flat.json\n  \
                      sumout marginals examples/triangle.wmi x1 --points 11"
    )]
    Marginals {
        #[command(flatten)]
        input: Input,
        /// The variables to report [default: all]
        #[arg(value_name = "VAR")]
        variables: Vec<String>,
        /// Max-marginals: the best assignment with each state, relative to the best of all
        #[arg(long)]
        max: bool,
        /// The joint posterior of the variables named, which are discrete
        #[arg(long, requires = "variables", conflicts_with_all = ["max", "points"])]
        joint: bool,
        /// Also list the density and the cdf of each real at N points
        #[arg(long, value_name = "N", conflicts_with = "max", value_parser = clap::value_parser!(u32).range(2..=1_000_000))]
        points: Option<u32>,
        /// Also write the UAI competition's result file, of all variables
        #[arg(short, long, value_name = "FILE.MAR", conflicts_with_all = ["max", "variables"])]
        output: Option<PathBuf>,
    },
    /// The most probable assignment
    #[command(after_help = "Examples:\n  sumout map examples/grid.uai -e examples/grid.uai.evid\n  \
                            sumout map examples/triangle.wmi --over a")]
    Map {
        #[command(flatten)]
        input: Input,
        /// Maximise over these discrete variables, and sum or integrate out the rest
        #[arg(long, value_name = "A,B")]
        over: Vec<String>,
        /// List the K best assignments
        #[arg(long, value_name = "K", conflicts_with = "output", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
        top: Option<usize>,
        /// Also write the UAI competition's result file: .MPE or .MAP, or .MMAP with --over
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// The probability of each formula
    #[command(after_help = "Examples:\n  sumout prob examples/triangle.json\n  \
                            sumout prob examples/bakery.bif 'Oven == weak or Yeast == stale' --given 'Loaf == flat'")]
    Prob {
        #[command(flatten)]
        input: Input,
        /// Formulas in the model language [default: the queries of the file]
        #[arg(value_name = "FORMULA")]
        formulas: Vec<String>,
    },
    /// The expectation of each term
    #[command(after_help = "Examples:\n  sumout expect examples/triangle.wmi x1 'x1 * x2'\n  \
                            sumout expect examples/triangle.wmi -- -x1")]
    Expect {
        #[command(flatten)]
        input: Input,
        /// Terms in the model language. One that starts with a minus goes after `--`
        #[arg(value_name = "TERM", required = true)]
        terms: Vec<String>,
    },
    /// Draws from the posterior, as CSV. They are independent and exact unless a warning says otherwise
    #[command(after_help = "Example:\n  sumout sample examples/triangle.wmi -n 5 --given 'x1 < x2' --seed 7")]
    Sample {
        #[command(flatten)]
        input: Input,
        /// How many draws
        #[arg(short = 'n', long, value_name = "N")]
        count: u64,
        /// Write them to this file [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// The model's structure, and the method and predicted cost of answering
    #[command(after_help = "Example:\n  sumout explain examples/grid.uai")]
    Explain(Input),
}

// Setting up the arguments of every command takes longer than a small question does, so they are deferred.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Task {
    #[command(flatten)]
    Ask(Question),
    /// Score each row of a table: the posteriors of the targets, their best states, and the log-likelihood
    Predict(crate::predict::Scoring),
    /// Run a project of Probabilistic Soft Logic: learn, infer, evaluate, and write the results
    Psl(Box<crate::psl::Running>),
    /// Fit a model's parameters, or a network's tables, to rows of data by maximum likelihood
    Learn(crate::learn::Learning),
    /// Write a model in another format: .wmi, .smt2, density .json, .bif, .xmlbif, .uai or .LG; or the integer program of `map`: .lp or .mps
    Convert(crate::convert::Conversion),
    /// Draw the network with its posteriors, densities, the region of two reals, or intervals, as SVG
    Plot(crate::plot::Drawing),
    /// Print a script with which a shell completes commands and options
    Completions(crate::completions::Completion),
}

impl Question {
    pub fn input(&self) -> &Input {
        match self {
            Self::Partition { input, .. }
            | Self::Marginals { input, .. }
            | Self::Map { input, .. }
            | Self::Prob { input, .. }
            | Self::Expect { input, .. }
            | Self::Sample { input, .. }
            | Self::Explain(input) => input,
        }
    }
}

#[derive(Args)]
pub struct Input {
    /// A .wmi, .smt2, density .json, .uai, .LG, .wcsp, .cfn, .bif, .xmlbif, .net or .xdsl file, perhaps compressed as .gz, .xz or .bz2; or a PSL config
    pub model: PathBuf,
    /// Observations: a UAI .evid file, or JSON such as {"A": "yes", "B": [0.2, 0.8]}
    #[arg(short, long, value_name = "FILE")]
    pub evidence: Option<PathBuf>,
    /// Condition on a formula, such as 'Smoker == yes and age > 40'; repeatable
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    pub given: Vec<String>,
}

impl Input {
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        [&*self.model].into_iter().chain(self.evidence.as_deref())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Settings")]
pub struct Settings {
    /// Print one JSON object instead of a table
    #[arg(long, global = true)]
    pub json: bool,
    /// Use this method, or fail with the reason
    #[arg(long, global = true, value_name = "NAME", value_parser = method())]
    method: Option<Method>,
    /// Fail rather than bound or estimate
    #[arg(long, global = true)]
    exact: bool,
    /// Answer as a fraction, or fail with the reason
    #[arg(long, global = true)]
    rational: bool,
    /// The standard error at which an estimate stops [default: 1e-3, and 1e-2 for marginals]
    #[arg(long, global = true, value_name = "E", value_parser = precision)]
    precision: Option<f64>,
    /// The share of its old value that a message of `--method bp` keeps, from 0 to under 1 [default: 0.5]
    #[arg(long, global = true, value_name = "D")]
    damping: Option<f64>,
    /// Seconds for the whole run, reading included [default: 300]
    #[arg(long, global = true, value_name = "S", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Memory for the work, such as 500MB or 4GiB [default: half of what is available]
    #[arg(long, global = true, value_name = "SIZE", value_parser = size)]
    memory_limit: Option<Bytes>,
    /// Threads to work on [default: all cores]
    #[arg(long, global = true, value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_THREADS as u64))]
    threads: Option<usize>,
    /// The seed of every random choice [default: 0]
    #[arg(long, global = true, value_name = "N")]
    seed: Option<u64>,
}

impl Settings {
    pub fn options(&self) -> Options {
        let default = Options::default();
        Options {
            method: self.method,
            exact: self.exact,
            rational: self.rational,
            precision: self.precision,
            damping: self.damping.unwrap_or(default.damping),
            time_limit: self.time_limit.unwrap_or(default.time_limit),
            memory_limit: self.memory_limit,
            threads: self.threads,
            seed: self.seed.unwrap_or(default.seed),
            ..default
        }
    }
}

fn method() -> impl TypedValueParser<Value = Method> {
    let named = |name: String| Method::ALL.iter().copied().find(|method| method.name() == name);
    PossibleValuesParser::new(Method::ALL.iter().map(|method| method.name()))
        .try_map(move |name| named(name).ok_or("no such method"))
}

/// Reads the value of `--precision`.
pub fn precision(text: &str) -> Result<f64, &'static str> {
    let precision = text.parse().ok().filter(|&precision: &f64| precision > 0.0 && precision.is_finite());
    precision.ok_or("expected a positive number, such as 1e-4")
}

/// Reads the value of `--time-limit`.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds: &f64| seconds > 0.0);
    let seconds = seconds.ok_or("expected a positive number of seconds, or `inf`")?;
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

/// Reads the value of `--memory-limit`.
pub fn size(text: &str) -> Result<Bytes, &'static str> {
    let size = text.parse::<bytesize::ByteSize>().ok().filter(|size| size.0 > 0);
    size.map(|size| Bytes(size.0 as f64)).ok_or("expected a positive size, such as 500MB or 4GiB")
}
