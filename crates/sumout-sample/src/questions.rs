//! Z, marginals, expectations, samples and the explanation of an estimate.

use std::sync::Arc;
use std::time::Instant;

use rand::SeedableRng;
use sumout_discrete::zero_mass;
use sumout_model::{
    Answer, Budget, Bytes, Column, Distribution, Error, Evidence, Explanation, Guarantee, Marginal,
    Marginals, Mass, Method, Model, QUANTILE_LEVELS, Query, QueryResult, Result, SIGNED, Samples, Seconds,
    Sort, VarId,
};

use crate::density::Density;
use crate::diagnostics::poor_mixing;
use crate::estimate::{Estimate, Quantity, Value};
use crate::estimator::{Random, patience};
use crate::gibbs::Point;
use crate::histogram::Histogram;
use crate::mixture;
use crate::portfolio::estimators;
use crate::rejection::Envelope;
use crate::strata::Request;
use crate::stratification::{Outcome, converge};
use crate::switches::Case;
use crate::tally::Question;

/// The standard error at which an estimate stops by default.
pub const PRECISION: f64 = 1e-3;
/// The same, for marginals.
pub const MARGINAL_PRECISION: f64 = 1e-2;

/// Exact draws are affordable if they take so many nanoseconds in all, or so many for each value.
const AFFORDABLE: f64 = 1e10;
const AFFORDABLE_VALUE: f64 = 1e4;

/// The most values in one batch of samples.
const BATCH: usize = 1 << 16;

/// How to estimate.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Settings {
    /// [`Method::Grid`] or [`Method::Sampling`]. With anything else, the choice is by predicted cost.
    pub method: Option<Method>,
    /// The standard error at which to stop: of the log of Z, of a probability, of an expectation relative to the
    /// mean magnitude of its term, or of the mean of a marginal relative to its standard deviation. `None` is
    /// 1e-3, and 1e-2 for marginals.
    pub precision: Option<f64>,
    /// Fail at once rather than estimate. Samples can still be exact.
    pub exact: bool,
}

impl Settings {
    /// The precision asked for, or a default. Fails unless it is positive.
    pub fn precision_or(self, default: f64) -> Result<f64> {
        match self.precision.unwrap_or(default) {
            precision if precision > 0.0 => Ok(precision),
            precision => Err(Error::invalid(format!("expected a positive precision, found {precision}"))),
        }
    }
}

/// An estimate of Z given the evidence. It is exact only if it is plainly zero.
pub fn partition(
    model: &Model,
    evidence: &Evidence,
    settings: Settings,
    budget: &Budget,
) -> Result<Answer<Mass>> {
    let started = Instant::now();
    let Some(whole) = Case::new(model, evidence, &[], budget)? else {
        let seconds = Seconds { plan: started.elapsed().as_secs_f64(), solve: 0.0 };
        return Ok(Answer::exact(
            Mass::from_log(f64::NEG_INFINITY),
            settings.method.unwrap_or(Method::Sampling),
            seconds,
        ));
    };
    let request = Request::mass(settings.method, settings.precision_or(PRECISION)?);
    Ok(estimate(&whole, request, settings, started, budget)?.map(|found| found.mass))
}

/// An estimate of the posterior of each target, all from the same draws.
pub fn marginals(
    model: &Model,
    evidence: &Evidence,
    targets: &[VarId],
    settings: Settings,
    budget: &Budget,
) -> Result<Answer<Marginals>> {
    targets.iter().try_for_each(|&target| model.variables.check(target))?;
    let started = Instant::now();
    let whole = Case::new(model, evidence, &[], budget)?.ok_or_else(zero_mass)?;
    let density = &whole.density;
    let free: Vec<_> = targets.iter().copied().filter(|&target| density.is_free(target)).collect();
    let precision = settings.precision_or(MARGINAL_PRECISION)?;
    let request = Request { targets: &free, ..Request::mass(settings.method, precision) };
    let mut answer = estimate(&whole, request, settings, started, budget)?;
    if answer.value.is_sound && !answer.value.is_mass_sound {
        answer.warnings.push(
            "the marginals have settled but Z has not, and its standard error is a rough one".to_owned(),
        );
    }
    Ok(answer.map(|found| {
        let mut asked = found.asked.iter();
        let marginal = |&target: &VarId| {
            let own = density.is_free(target).then(|| asked.next()).flatten();
            (target, own.map_or_else(|| observed(density, target), |own| marginal(own, found.is_signed)))
        };
        let marginals = targets.iter().map(marginal).collect();
        let errors = found.asked.iter().flat_map(|one| &one.values).map(|value| value.error);
        Marginals::new(found.mass, marginals, Some(errors.fold(0.0, f64::max)))
    }))
}

/// An estimate of the expectation of each term, or the probability of each formula, all from the same draws.
pub(crate) fn expect_on_draws(
    model: &Model,
    evidence: &Evidence,
    queries: &[Query],
    settings: Settings,
    budget: &Budget,
) -> Result<Answer<Vec<QueryResult>>> {
    let started = Instant::now();
    let expressions: Vec<_> = queries.iter().map(|query| query.expression).collect();
    let whole = Case::new(model, evidence, &expressions, budget)?.ok_or_else(zero_mass)?;
    let is_formula: Vec<_> =
        expressions.iter().map(|&id| model.expressions.sort(id) == Sort::Formula).collect();
    let precision = settings.precision_or(PRECISION)?;
    let request = Request { is_formula: &is_formula, ..Request::mass(settings.method, precision) };
    Ok(estimate(&whole, request, settings, started, budget)?.map(|found| {
        let result = |(at, query): (usize, &Query)| {
            let Value { mean, error, .. } = found.asked[at].values[0];
            let is_probability = is_formula[at] && !found.is_signed;
            let value = if is_probability { mean.clamp(0.0, 1.0) } else { mean };
            QueryResult { query: query.label.clone(), value, rational: None, std_error: Some(error) }
        };
        queries.iter().enumerate().map(result).collect()
    }))
}

/// Draws `count` samples from the posterior, and hands them to `sink` in batches. They are independent and exact
/// if that is affordable. Otherwise they come from Markov chains, and the guarantee is [`Guarantee::Estimate`].
pub fn sample(
    model: &Model,
    evidence: &Evidence,
    count: u64,
    settings: Settings,
    budget: &Budget,
    sink: &mut (dyn FnMut(&Samples) -> Result<()> + Send),
) -> Result<Answer<()>> {
    let (started, mut random) = (Instant::now(), Random::seed_from_u64(budget.seed));
    let whole = Case::new(model, evidence, &[], budget)?.ok_or_else(zero_mass)?;
    let density = &whole.density;
    let is_forced = settings.exact || settings.method == Some(Method::Grid);
    let affordable =
        patience(AFFORDABLE, 0.3, budget).max(AFFORDABLE_VALUE * count as f64 * density.free.len() as f64);
    let envelope = Envelope::new(density, count, &mut random, budget)?;
    let mut rows = Rows { density, points: Vec::new(), sink, budget };
    let mut answer = Answer::exact((), settings.method.unwrap_or(Method::Sampling), Seconds::default());
    if let Some(envelope) = envelope.filter(|envelope| is_forced || envelope.cost(count) <= affordable) {
        answer.seconds.plan = started.elapsed().as_secs_f64();
        budget.begin("sampling", count as f64);
        envelope.draw(count, &mut random, budget, |point| rows.push(point))?;
    } else if is_forced {
        return Err(Error::OutOfBudget(
            "exact draws are out of reach: a real is unbounded, or no envelope on a grid is close enough"
                .to_owned(),
        ));
    } else {
        answer.seconds.plan = started.elapsed().as_secs_f64();
        let (diagnostics, warnings) =
            mixture::draw(&whole, count, &mut random, budget, |point| rows.push(point))?;
        answer.warnings = warnings;
        (answer.guarantee, answer.diagnostics) = (Guarantee::Estimate, Some(diagnostics));
    }
    rows.flush()?;
    answer.seconds.solve = started.elapsed().as_secs_f64() - answer.seconds.plan;
    Ok(answer)
}

/// The estimator that would start on Z, with its predicted cost or what stands in its way. It draws nothing. The
/// other `facts` are kept.
pub fn explain(
    model: &Model,
    evidence: &Evidence,
    mut facts: Explanation,
    settings: Settings,
    budget: &Budget,
) -> Result<Answer<Explanation>> {
    let (started, precision) = (Instant::now(), settings.precision_or(PRECISION)?);
    let mut method = settings.method.unwrap_or(Method::Sampling);
    let planned = Case::new(model, evidence, &[], budget).and_then(|whole| {
        let Some(whole) = whole else { return Ok(()) };
        let estimators = estimators(&whole, Question::default(), settings.method, budget)?;
        if let Some(first) =
            estimators.iter().min_by(|a, b| a.forecast(precision).total_cmp(&b.forecast(precision)))
        {
            (method, facts.operations) = (first.kind().method, first.forecast(precision));
            (facts.width, facts.partition_memory) =
                (first.width().unwrap_or(facts.width), Bytes(first.memory()));
            facts.marginals_memory = facts.partition_memory;
        }
        Ok(())
    });
    facts.obstacle = match planned {
        Err(Error::Unsupported(reason)) => Some(reason),
        other => other.map(|()| None)?,
    };
    Ok(Answer::exact(facts, method, Seconds { plan: started.elapsed().as_secs_f64(), solve: 0.0 }))
}

fn estimate(
    whole: &Case<'_>,
    request: Request<'_>,
    settings: Settings,
    started: Instant,
    budget: &Budget,
) -> Result<Answer<Estimate>> {
    if settings.exact {
        return Err(Error::OutOfBudget(
            "an exact answer was asked for, and this method only estimates".to_owned(),
        ));
    }
    let plan = started.elapsed().as_secs_f64();
    let Outcome { estimate, method, stop, warnings: doubts, .. } =
        converge(whole, request, f64::INFINITY, budget)?;
    Ok(Answer {
        warnings: warnings(&estimate, stop, doubts, request),
        diagnostics: Some(estimate.diagnostics),
        convergence: None,
        value: estimate,
        method,
        guarantee: Guarantee::Estimate,
        seconds: Seconds { plan, solve: started.elapsed().as_secs_f64() - plan },
    })
}

fn warnings(
    estimate: &Estimate,
    stop: Option<Error>,
    doubts: Vec<String>,
    request: Request<'_>,
) -> Vec<String> {
    let (mut warnings, precision, reached) = (Vec::new(), request.precision, estimate.worst());
    if let Some(stop) = stop.filter(|_| reached > precision || !estimate.is_sound) {
        let cause = if stop == Error::Interrupted { "interrupted" } else { "the time limit ran out" };
        warnings.push(format!(
            "{cause} at a precision of {reached:.1e}, short of {precision:.1e}: this is the best so far"
        ));
    }
    warnings.extend(doubts);
    if !estimate.is_sound {
        warnings.push(format!(
            "the estimate has not settled: a few draws carry its weight or its term, or weights cancel; it is worth \
             {:.0} draws and may be far off, and its standard error is a rough one",
            estimate.diagnostics.effective_sample_size
        ));
    }
    warnings.extend(poor_mixing(
        estimate.diagnostics.r_hat,
        "the estimate rests on the weights of independent runs",
    ));
    if estimate.is_signed && !request.is_only_mass() {
        warnings.push(SIGNED.to_owned());
    }
    warnings
}

fn marginal(found: &Quantity, is_signed: bool) -> Marginal {
    let Some(variance) = found.variance else {
        return Marginal::Discrete(found.values.iter().map(|value| value.mean).collect());
    };
    let histogram = (!is_signed).then(|| Histogram::mixture(&found.histograms)).flatten();
    Marginal::Real {
        mean: found.values[0].mean,
        variance,
        quantiles: histogram.as_ref().map(|histogram| QUANTILE_LEVELS.map(|level| histogram.quantile(level))),
        distribution: histogram.map(|histogram| Arc::new(histogram) as Arc<dyn Distribution>),
    }
}

fn observed(density: &Density<'_>, variable: VarId) -> Marginal {
    let [mean, _] = density.ranges[variable.index()];
    match density.variables.states(variable) {
        Some(states) => marginal(&Quantity::certain(mean as u32, states), false),
        None => Marginal::Real { mean, variance: 0.0, quantiles: Some([mean; 5]), distribution: None },
    }
}

/// Gathers draws into batches.
struct Rows<'a> {
    density: &'a Density<'a>,
    points: Vec<Point>,
    sink: &'a mut (dyn FnMut(&Samples) -> Result<()> + Send),
    budget: &'a Budget,
}

impl Rows<'_> {
    fn push(&mut self, point: &Point) -> Result<()> {
        self.points.push(point.clone());
        if self.points.len() * point.len().max(1) < BATCH {
            return Ok(());
        }
        let rows = self.points.len();
        self.flush().and_then(|()| self.budget.advance(rows as f64))
    }

    fn flush(&mut self) -> Result<()> {
        let (variables, points) = (self.density.variables, std::mem::take(&mut self.points));
        let column = |variable: VarId| {
            let values = points.iter().map(|point| point[variable.index()][0]);
            if variables.is_real(variable) {
                Column::Values(values.collect())
            } else {
                Column::States(values.map(|state| state as u32).collect())
            }
        };
        (self.sink)(&Samples { rows: points.len(), columns: variables.ids().map(column).collect() })
    }
}
