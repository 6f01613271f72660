//! The same question for every row of a table of data.

use std::time::Instant;

use sumout_discrete::Circuit;
use sumout_model::{
    Answer, Budget, Cases, Error, Evidence, Guarantee, Marginal, Marginals, Mass, Method, Observation,
    Result, Seconds, VarId,
};

use crate::planner::Question;
use crate::problem::Problem;
use crate::solver::Scaled;
use crate::{Inference, Options, pool};

/// A batch holds about so many cells and posteriors, and a number of rows in this range.
const BATCH_CELLS: usize = 1 << 16;
const BATCH_ROWS: (usize, usize) = (16, 1024);

/// The most distinct warnings of single rows that are kept.
const MOST_WARNINGS: usize = 10;

/// A log-likelihood is the difference of two logs of Z, and past this size doubles hold it to under seven decimals.
const MAX_LOG_Z: f64 = 1e8;

/// The answer for one row.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// Z given the row, and the posterior of each target. An impossible row has none.
    pub posteriors: Marginals,
    /// The log of the row's probability or density: of its Z over the Z of an empty row. It is minus infinity for
    /// an impossible row, and `None` if that ratio is negative or out of reach.
    pub log_likelihood: Option<f64>,
    /// What both promise.
    pub guarantee: Guarantee,
}

impl Prediction {
    /// Whether the row has a mass of zero.
    pub fn is_impossible(&self) -> bool {
        self.posteriors.mass.sign == 0
    }
}

/// How many rows have been scored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowCounts {
    /// All of them.
    pub rows: u64,
    /// Those with a mass of zero.
    pub impossible: u64,
    /// Those that were planned one by one, rather than run through the compiled circuit.
    pub planned: u64,
}

/// Scores rows of observations, batch after batch. The time limit holds for all of them together.
///
/// ```
/// use sumout::{Cases, Evidence, Format, Inference, Observation, Options, VarId, parse_model};
///
/// let model = parse_model("bool rain, wet\nrequire rain -> wet", Format::Language)?;
/// let (rain, wet) = (VarId(0), VarId(1));
/// let mut cases = Cases::new(&model.variables, &[wet])?;
/// cases.add_row();
/// cases.observe(0, Observation::State(1))?;
///
/// let (evidence, options) = (Evidence::default(), Options::default());
/// let rows = Inference::new(&model, &evidence, &options).predictor(&[wet], &[rain])?.score(&cases)?;
/// assert!((rows[0].log_likelihood.unwrap().exp() - 2.0 / 3.0).abs() < 1e-12);
/// # Ok::<(), sumout::Error>(())
/// ```
pub struct Predictor<'a> {
    inference: Inference<'a>,
    started: Instant,
    budget: Budget,
    /// One row in which every cell is missing.
    empty_row: Cases,
    targets: Vec<VarId>,
    circuit: Option<Circuit>,
    /// The Z of the empty row, and what it promises.
    whole: Option<(Mass, Guarantee)>,
    summary: Answer<RowCounts>,
    inexact_rows: usize,
}

/// A mass with no posteriors.
fn alone(mass: Mass) -> Marginals {
    Marginals::new(mass, Vec::new(), None)
}

impl Scaled for Option<Circuit> {
    fn rescale(&mut self, log_scale: f64) {
        self.iter_mut().for_each(|circuit| circuit.scale(log_scale));
    }
}

impl<'a> Inference<'a> {
    /// Prepares to give the posteriors of `targets` for rows that observe `columns`, on top of the evidence and
    /// the conditions. A narrow discrete model is compiled once; any other is planned anew for each row.
    pub fn predictor(self, columns: &[VarId], targets: &[VarId]) -> Result<Predictor<'a>> {
        let (started, budget, variables) = (Instant::now(), self.options.budget(), &self.model.variables);
        self.check_targets(targets)?;
        let mut empty_row = Cases::new(variables, columns)?;
        empty_row.add_row();
        let has_reals = columns.iter().chain(targets).any(|&variable| variables.is_real(variable));
        let compile = |problem: &mut Problem<'_>| {
            let solver = problem.solver();
            let exact = |circuit| Answer::exact(circuit, Method::Elimination, Seconds::default());
            if has_reals || !solver.planner.allows_tables(solver.model, solver.evidence) {
                return Ok(exact(None));
            }
            let compile =
                |model: &_, evidence: &_| Circuit::new(model, evidence, columns, targets, solver.budget);
            match solver.on_tables(|model, evidence| compile(model, evidence).map(exact)) {
                Err(Error::Unsupported(_)) => Ok(exact(None)),
                settled => settled,
            }
        };
        let is_planned = !self.model.rules.is_empty();
        let circuit = if is_planned { None } else { self.answer(Question::Marginals, compile)?.value };
        let mut predictor = Predictor {
            inference: self,
            started,
            budget,
            empty_row,
            targets: targets.to_vec(),
            circuit,
            whole: None,
            inexact_rows: 0,
            summary: Answer::exact(RowCounts::default(), Method::Elimination, Seconds::default()),
        };
        pool::with_threads(self.options.threads)?.install(|| predictor.normalise())?;
        predictor.summary.seconds.plan = started.elapsed().as_secs_f64();
        Ok(predictor)
    }
}

impl Predictor<'_> {
    /// How many rows to give [`Self::score`] at a time, for speed in little memory.
    pub fn batch_rows(&self) -> usize {
        let cells = self.empty_row.columns().len() + self.targets.len();
        (BATCH_CELLS / cells.max(1)).clamp(BATCH_ROWS.0, BATCH_ROWS.1) / BATCH_ROWS.0 * BATCH_ROWS.0
    }

    /// The answer for each row, in order. The columns must be those that it was prepared for. An error is about
    /// the row after those that [`Self::summary`] has counted.
    pub fn score(&mut self, cases: &Cases) -> Result<Vec<Prediction>> {
        if !cases.is_like(&self.empty_row) {
            return Err(Error::invalid("these rows have other columns than the predictor was prepared for"));
        }
        self.budget.begin("scoring", 0.0);
        pool::with_threads(self.inference.options.threads)?.install(|| {
            let compiled = self.compiled(cases)?.into_iter().enumerate();
            let mut predictions = Vec::with_capacity(cases.len());
            for (row, compiled) in compiled {
                let (posteriors, guarantee) = match compiled {
                    Some(posteriors) => (posteriors, Guarantee::Exact),
                    None => self.planned(cases, row)?,
                };
                predictions.push(self.count(posteriors, guarantee));
            }
            Ok(predictions)
        })
    }

    /// The rows so far, with the weakest promise among them, and the time since the start.
    pub fn summary(&self) -> Answer<RowCounts> {
        let mut summary = self.summary.clone();
        summary.seconds.solve = self.started.elapsed().as_secs_f64() - summary.seconds.plan;
        summary
    }

    /// Finds the Z of the empty row. Rows can have answers although it diverges, or is too wide.
    fn normalise(&mut self) -> Result<()> {
        let whole = match self.compiled(&self.empty_row)?.pop().flatten() {
            Some(posteriors) => Ok((posteriors.mass, Guarantee::Exact)),
            None => {
                // Most of the time is left to the rows.
                let options = Options { time_limit: self.options().time_limit / 4, ..self.options() };
                let inference = Inference { options: &options, ..self.inference };
                // Chains give the posteriors of a hinge-loss model with no Z, so there would be nothing to divide.
                let whole = if inference.model.rules.is_empty() || self.targets.is_empty() {
                    inference.partition()
                } else {
                    let unknown = Error::Inexact("it would take annealing".to_owned());
                    let found = inference.marginals(&[]).map(|found| found.map(|own| own.mass));
                    found.and_then(|found| if found.value.is_known() { Ok(found) } else { Err(unknown) })
                };
                whole.map(|answer| self.note(answer))
            }
        };
        match whole {
            // The error of a question that divides by it names the conflict.
            Ok((mass, _)) if mass.sign == 0 => drop(self.inference.marginals(&[])?),
            Ok((mass, _)) if mass.log.abs() > MAX_LOG_Z => self.summary.warnings.push(format!(
                "there are no log-likelihoods, since they are lost in the rounding of ln Z, which is {:.1e}; \
                 centre any real that is far from zero",
                mass.log
            )),
            Ok(whole) => self.whole = Some(whole),
            Err(error @ (Error::Interrupted | Error::Invalid { .. })) => return Err(error),
            Err(error) => self.summary.warnings.push(format!(
                "there are no log-likelihoods, since Z is not known with nothing observed: {error}"
            )),
        }
        Ok(())
    }

    fn compiled(&self, cases: &Cases) -> Result<Vec<Option<Marginals>>> {
        match &self.circuit {
            Some(circuit) => circuit.evaluate(cases, &self.budget),
            None => Ok(vec![None; cases.len()]),
        }
    }

    /// Puts one row to the planner.
    fn planned(&mut self, cases: &Cases, row: usize) -> Result<(Marginals, Guarantee)> {
        self.budget.check()?;
        self.summary.value.planned += 1;
        let Some((evidence, log_weight)) = self.evidence(cases, row)? else {
            return Ok((alone(Mass::from_log(f64::NEG_INFINITY)), Guarantee::Exact));
        };
        // An estimate may use all the time that it is given. So the time is shared among the rows still to come that
        // are likely to need one, and a full batch is likely to have another after it.
        let (left, done) = (cases.len() - row, self.summary.value.rows as usize);
        let coming = left + if cases.len() < self.batch_rows() { 0 } else { cases.len() };
        let fewest = left.min(9) + 1;
        let sharers = fewest.max(coming * self.inexact_rows / done.max(1) + 1);
        let mut answer = match self.ask(&evidence, sharers) {
            Err(Error::OutOfBudget(_)) if sharers > fewest => self.ask(&evidence, fewest),
            settled => settled,
        }?;
        self.inexact_rows += usize::from(answer.guarantee != Guarantee::Exact);
        answer.value.mass.rescale(log_weight);
        answer.value.mass.rational.take_if(|_| log_weight != 0.0);
        for (_, marginal) in &mut answer.value.marginals {
            if let Marginal::Real { distribution, .. } = marginal {
                *distribution = None;
            }
        }
        Ok(self.note(answer))
    }

    /// Z and the posteriors under some evidence, in one of so many shares of the time that is left.
    fn ask(&self, evidence: &Evidence, sharers: usize) -> Result<Answer<Marginals>> {
        let options = Options { time_limit: self.options().time_limit / sharers as u32, ..self.options() };
        let inference = Inference { evidence, options: &options, ..self.inference };
        match &self.targets[..] {
            [] => Ok(inference.partition()?.map(alone)),
            // As for Z, no time is spent on naming a conflict.
            targets => match inference.posteriors(Question::Partition, targets) {
                Err(error @ Error::NoAnswer(_)) => Ok(inference
                    .partition()
                    .ok()
                    .filter(|mass| mass.value.sign == 0)
                    .ok_or(error)?
                    .map(alone)),
                settled => settled,
            },
        }
    }

    /// The evidence together with a row, and the log of the likelihoods that the row's states took the place of.
    /// `None` if the two contradict each other.
    fn evidence(&self, cases: &Cases, row: usize) -> Result<Option<(Evidence, f64)>> {
        let variables = &self.inference.model.variables;
        let (mut evidence, mut log_weight) = (cases.evidence(variables, row)?, 0.0);
        for (variable, seen) in self.inference.evidence.iter() {
            match (seen, evidence.get(variable)) {
                (_, None) => evidence.observe(variables, variable, seen.clone())?,
                (Observation::Likelihood(weights), Some(&Observation::State(state))) => {
                    log_weight += weights[state as usize].ln();
                }
                (_, Some(own)) if own == seen => {}
                _ => return Ok(None),
            }
        }
        Ok((log_weight > f64::NEG_INFINITY).then_some((evidence, log_weight)))
    }

    /// The options, with the time that is left.
    fn options(&self) -> Options {
        let options = self.inference.options;
        Options {
            time_limit: options.time_limit.saturating_sub(self.started.elapsed()),
            memory_limit: Some(self.budget.memory),
            ..options.clone()
        }
    }

    /// Brings the method, the promise and the warnings of an answer into the summary.
    fn note<T>(&mut self, answer: Answer<T>) -> (T, Guarantee) {
        let summary = &mut self.summary;
        if answer.guarantee > summary.guarantee
            || (answer.guarantee == summary.guarantee
                && summary.method == Method::Elimination
                && self.circuit.is_none())
        {
            (summary.method, summary.guarantee) = (answer.method, answer.guarantee);
        }
        for warning in answer.warnings {
            if summary.warnings.len() < MOST_WARNINGS && !summary.warnings.contains(&warning) {
                summary.warnings.push(warning);
            }
        }
        (answer.value, answer.guarantee)
    }

    fn count(&mut self, posteriors: Marginals, guarantee: Guarantee) -> Prediction {
        let (mass, counts) = (&posteriors.mass, &mut self.summary.value);
        counts.rows += 1;
        counts.impossible += u64::from(mass.sign == 0);
        let (log_likelihood, guarantee) = match &self.whole {
            _ if mass.sign == 0 => (Some(f64::NEG_INFINITY), guarantee),
            Some((whole, promise)) if whole.sign == mass.sign && mass.is_known() => {
                (Some(mass.log - whole.log), guarantee.max(*promise))
            }
            _ => (None, guarantee),
        };
        Prediction { posteriors, log_likelihood, guarantee }
    }
}
