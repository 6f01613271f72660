//! Fitting a model to rows of data, with the planner as the engine of its passes.

use std::path::Path;

use sumout_formats::DataFile;
use sumout_learn::{Engine, Fit, Origin, Study, Training, Value};
use sumout_model::{Answer, Budget, Cases, Error, Evidence, Mass, Method, Model, Query, Result, Variables};

use crate::planner::{Planner, Question, inapplicable};
use crate::problem::Problem;
use crate::{Options, pool};

/// The cells that are read at a time.
const BATCH_CELLS: usize = 1 << 16;

/// Fits the parameters of a model by maximum likelihood, or its tables if it has no parameters. Rows are added batch
/// after batch, and complete ones are not kept. The time limit holds for all the work together.
///
/// ```
/// use sumout::{Cases, Format, Learner, Observation, Options, Training, VarId, parse_model};
///
/// let model = parse_model("param odds = 0\nbool heads\nweight exp(odds) when heads", Format::Language)?;
/// let mut cases = Cases::new(&model.variables, &[VarId(0)])?;
/// for state in [1, 1, 0, 1] {
///     cases.add_row();
///     cases.observe(0, Observation::State(state))?;
/// }
///
/// let options = Options::default();
/// let mut learner = Learner::new(&model, Training::default(), &options)?;
/// learner.add(&cases)?;
/// let fit = learner.fit()?.value;
/// assert!((fit.parameters[0].value - 3f64.ln()).abs() < 1e-6);
/// # Ok::<(), sumout::Error>(())
/// ```
pub struct Learner<'a> {
    study: Study,
    variables: &'a Variables,
    options: &'a Options,
    budget: Budget,
    warnings: Vec<String>,
}

impl<'a> Learner<'a> {
    /// Fails if the model has nothing that can be learned, or if the settings do not suit it.
    pub fn new(model: &'a Model, mut training: Training, options: &'a Options) -> Result<Self> {
        training.pseudo_likelihood |= options.method == Some(Method::PseudoLikelihood);
        if options.rational {
            return Err(Error::Unsupported(
                "there is no rational answer: learning works in floating point".to_owned(),
            ));
        }
        if let Some(forced) = options.method.filter(|&method| method != Method::PseudoLikelihood) {
            if forced == Method::Grid {
                return Err(inapplicable(forced, "learning samples its gradients by `sampling` alone"));
            }
            Planner::new(model, Question::Expect, options)?;
        }
        let budget = options.budget();
        let study = pool::with_threads(options.threads)?.install(|| Study::new(model, training, &budget))?;
        Ok(Self { study, variables: &model.variables, options, budget, warnings: Vec::new() })
    }

    /// Adds rows to fit. An error names its row by number, from 1 over all that were added.
    pub fn add(&mut self, cases: &Cases) -> Result<()> {
        self.gather(cases, Origin::Numbered, false)
    }

    /// Adds rows that are only scored, under the fitted model.
    pub fn hold_out(&mut self, cases: &Cases) -> Result<()> {
        self.gather(cases, Origin::Numbered, true)
    }

    /// Adds the rows of a CSV or TSV file: to fit, or to be held out. The columns named in `ignored` observe nothing.
    pub fn read(&mut self, path: &Path, ignored: &[String], is_held_out: bool) -> Result<()> {
        let mut file = DataFile::open(path, self.variables, ignored)?;
        let rows = BATCH_CELLS / file.columns().len().max(1);
        self.gather(&Cases::default(), Origin::Lines(path, &[]), is_held_out)?;
        while let Some(batch) = file.next_batch(rows)? {
            self.gather(&batch.cases, Origin::Lines(path, &batch.lines), is_held_out)?;
        }
        file.refuse_total()?;
        self.warnings.extend(file.warnings().iter().cloned().chain(file.total_warning()));
        Ok(())
    }

    fn gather(&mut self, cases: &Cases, origin: Origin<'_>, is_held_out: bool) -> Result<()> {
        pool::with_threads(self.options.threads)?
            .install(|| self.study.add(cases, origin, is_held_out, &self.budget))
    }

    /// The log-likelihood of the rows so far with its exact gradient, at a value for each parameter.
    pub fn gradient(&self, parameters: &[f64]) -> Result<Value> {
        let engine = Planned::new(self.options);
        pool::with_threads(self.options.threads)?
            .install(|| self.study.gradient(parameters, &engine, &self.budget))
    }

    /// The fitted model. It is [`Guarantee::Exact`](crate::Guarantee::Exact) if inference was, and the parameters have
    /// converged to 1e-6. If a limit stops the work, it is the best so far, and an estimate.
    pub fn fit(self) -> Result<Answer<Fit>> {
        let Self { study, options, budget, warnings, .. } = self;
        let engine = Planned::new(options);
        let mut answer = pool::with_threads(options.threads)?
            .install(|| study.fit(&engine, options.estimation(), &budget))?;
        answer.warnings.splice(..0, warnings);
        options.admit(answer)
    }
}

/// The planner, under options that forbid estimates and under ones that allow them.
struct Planned {
    exact: Options,
    any: Options,
}

impl Planned {
    fn new(options: &Options) -> Self {
        let method =
            options.method.filter(|method| !matches!(method, Method::Sampling | Method::PseudoLikelihood));
        let any = Options { method, exact: false, ..options.clone() };
        Self { exact: Options { exact: true, ..any.clone() }, any }
    }
}

impl Engine for Planned {
    fn moments(
        &self,
        model: &Model,
        evidence: &Evidence,
        terms: &[Query],
        budget: &Budget,
    ) -> Result<Answer<(Mass, Vec<f64>)>> {
        let planner = Planner::new(model, Question::Expect, &self.exact)?;
        let mut problem = Problem::new(model, evidence, &[], planner, budget)?;
        let terms = problem.rewrite(terms)?;
        match problem.solver().moments(&terms) {
            Err(error @ Error::NoAnswer(_)) => {
                let zero = problem.solver().partition().ok().filter(|mass| mass.value.sign == 0);
                Ok(zero.ok_or(error)?.map(|mass| (mass, Vec::new())))
            }
            found => Ok(found?.map(|(mass, results)| (mass, results.iter().map(|own| own.value).collect()))),
        }
    }

    fn mass(
        &self,
        model: &Model,
        evidence: &Evidence,
        precision: Option<f64>,
        budget: &Budget,
    ) -> Result<Answer<Mass>> {
        let options =
            Options { precision, ..if precision.is_some() { &self.any } else { &self.exact }.clone() };
        let planner = Planner::new(model, Question::Partition, &options)?;
        Problem::new(model, evidence, &[], planner, budget)?.solver().partition()
    }
}
