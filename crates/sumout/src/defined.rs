//! The marginals and samples of the reals that no engine integrates: observed ones and defined ones.

use std::collections::BTreeMap;
use std::sync::Arc;

use sumout_compile::Evaluator;
use sumout_model::{
    Answer, Budget, Column, Distribution, Error, ExprId, Marginal, Marginals, Method, Node, Observation,
    Query, QueryResult, Rational, Result, Samples, VarId, to_f64,
};
use sumout_sample::{MARGINAL_PRECISION, ROUGH, refine, summed_error};

use crate::planner::Stage;
use crate::problem::Problem;
use crate::solver::{Sink, Solver};

/// Where the marginal of a target comes from.
enum Source {
    /// The engine gives it.
    Own,
    /// It has one value.
    Point(f64),
    /// It is an affine function of a real that the engine integrates.
    Image(VarId, Line),
    /// Only the expectations of this term are known.
    Moments(ExprId),
}

#[derive(Clone, Copy, Debug)]
struct Line {
    slope: f64,
    offset: f64,
}

impl Problem<'_> {
    /// The posterior of each target.
    pub fn marginals(&mut self, targets: &[VarId]) -> Result<Answer<Marginals>> {
        if targets.iter().all(|&target| matches!(self.source(target), Source::Own)) {
            return self.solver().marginals(targets);
        }
        let sources: Vec<_> = targets.iter().map(|&target| (target, self.source(target))).collect();
        let (mut asked, mut terms) = (Vec::new(), Vec::new());
        for (target, source) in &sources {
            match *source {
                Source::Own => asked.push(*target),
                Source::Image(real, _) => asked.push(real),
                Source::Moments(expression) => {
                    terms.push(Query {
                        label: self.solver().model.variables.name(*target).into(),
                        expression,
                    });
                }
                Source::Point(_) => {}
            }
        }
        let (mut answer, moments) = match terms.is_empty() {
            true => (self.solver().marginals(&asked)?, Vec::new()),
            false => self.with_moments(&asked, &terms)?,
        };
        let mut moments = moments.into_iter();
        let mut found = std::mem::take(&mut answer.value.marginals).into_iter().map(|(_, marginal)| marginal);
        let marginal = |(target, source)| {
            let marginal = match source {
                Source::Own => found.next()?,
                Source::Image(_, line) => line.image(found.next()?),
                Source::Moments(_) => moments.next()?,
                Source::Point(mean) => {
                    Marginal::Real { mean, variance: 0.0, quantiles: Some([mean; 5]), distribution: None }
                }
            };
            Some((target, marginal))
        };
        answer.value.marginals = sources.into_iter().filter_map(marginal).collect();
        Ok(answer)
    }

    /// Draws with a column for each declared variable.
    pub fn sample(&self, count: u64, sink: &mut Sink<'_>) -> Result<Answer<()>> {
        let solver = self.solver();
        let declared = solver.model.variables.ids();
        let points: BTreeMap<_, _> =
            declared.clone().filter_map(|real| Some((real, self.value(real)?))).collect();
        let definitions = self.substitution.iter().flat_map(|substitution| substitution.terms());
        let (defined, terms): (Vec<VarId>, Vec<ExprId>) = definitions.unzip();
        let evaluator = Evaluator::new(solver.model, solver.evidence, &terms, self.budget)?;
        solver.sample(count, &mut |drawn| {
            if drawn.columns.len() == declared.len() && points.is_empty() && defined.is_empty() {
                return sink(drawn);
            }
            let mut columns = drawn.columns[..declared.len()].to_vec();
            let constants = points.iter().map(|(real, &value)| (real, vec![value; drawn.rows]));
            for (real, values) in defined.iter().zip(evaluator.columns(drawn)).chain(constants) {
                columns[real.index()] = Column::Values(values);
            }
            sink(&Samples { rows: drawn.rows, columns })
        })
    }

    /// The value of a real that is observed, or fixed by the observation of a defined one.
    fn value(&self, real: VarId) -> Option<f64> {
        match self.evidence.get(real).or_else(|| self.solver().evidence.get(real))? {
            Observation::Value(value) => Some(to_f64(value)),
            Observation::State(_) | Observation::Likelihood(_) => None,
        }
    }

    fn source(&mut self, target: VarId) -> Source {
        if let Some(value) = self.value(target) {
            return Source::Point(value);
        }
        let Some(substitution) = &mut self.substitution else { return Source::Own };
        let Some(&term) = substitution.terms().get(&target) else { return Source::Own };
        let Some(form) = substitution.form(target) else { return Source::Moments(term) };
        let offset = to_f64(form.constant());
        match form.terms() {
            [] => Source::Point(offset),
            [(real, slope)] => Source::Image(*real, Line { slope: to_f64(slope), offset }),
            _ => Source::Moments(term),
        }
    }

    /// The marginals of some variables, and the mean and variance of each term. Where those are estimates, all are
    /// made roughly before any is made well, so that the time limit leaves a whole answer.
    fn with_moments(
        &mut self,
        asked: &[VarId],
        terms: &[Query],
    ) -> Result<(Answer<Marginals>, Vec<Marginal>)> {
        let (budget, fine) = (self.budget, self.solver().planner.precision(MARGINAL_PRECISION)?);
        let rough = |share, skips_exact| Stage { precision: ROUGH.max(fine), share, skips_exact };
        let mut whole = self.staged(rough(1.0 / 3.0, false), budget).marginals(asked)?;
        let means = self.staged(rough(0.5, is_approximate(&whole)), budget).expect(terms)?;
        let central = self.about(terms, &means.value)?;
        let mut moments = self.staged(rough(1.0, is_approximate(&means)), budget).expect(&central)?;
        if fine < ROUGH {
            let stage = Stage { precision: fine, share: 1.0, skips_exact: true };
            if is_approximate(&whole) {
                let error = |own: &Marginals| own.std_error.unwrap_or(0.0);
                let share = budget.share(if is_approximate(&moments) { 0.5 } else { 1.0 });
                refine(&mut whole, error, &share, |budget| self.staged(stage, budget).marginals(asked))?;
            }
            if is_approximate(&moments) {
                let finer = |budget: &Budget| self.staged(stage, budget).expect(&central);
                refine(&mut moments, |results| summed_error(results), budget, finer)?;
            }
        }
        whole.inherit(&moments);
        let errors = moments.value.iter().step_by(2).filter_map(|shift| shift.std_error);
        whole.value.std_error = errors.chain(whole.value.std_error).reduce(f64::max);
        let marginal = |(centre, own): (&QueryResult, &[QueryResult])| Marginal::Real {
            mean: centre.value + if centre.std_error.is_some() { own[0].value } else { 0.0 },
            variance: own[1].value - own[0].value.powi(2),
            quantiles: None,
            distribution: None,
        };
        Ok((whole, means.value.iter().zip(moments.value.chunks(2)).map(marginal).collect()))
    }

    fn staged<'s>(&'s self, stage: Stage, budget: &'s Budget) -> Solver<'s> {
        let solver = self.solver();
        Solver { planner: solver.planner.staged(stage), budget, ..solver }
    }

    /// For each term, its distance from a centre near its mean, and the square of that. Nothing cancels in their means.
    fn about(&mut self, terms: &[Query], centres: &[QueryResult]) -> Result<Vec<Query>> {
        let Some(substitution) = &mut self.substitution else { return Ok(Vec::new()) };
        let (store, mut central) = (&mut substitution.model.expressions, Vec::new());
        for (term, centre) in terms.iter().zip(centres) {
            let too_large =
                |_| Error::NoAnswer(format!("the mean of `{}` is too large for a double", term.label));
            let centre = store.number(Rational::try_from(centre.value).map_err(too_large)?);
            let distance = store.difference(term.expression, centre)?;
            let square = store.add(Node::Power(distance, 2))?;
            central.extend([distance, square].map(|expression| Query { expression, ..term.clone() }));
        }
        Ok(central)
    }
}

/// Whether an answer stopped at a precision.
fn is_approximate<T>(answer: &Answer<T>) -> bool {
    answer.diagnostics.is_some() || answer.method == Method::MiniBuckets
}

impl Line {
    fn at(self, x: f64) -> f64 {
        self.slope * x + self.offset
    }

    /// The marginal of this function of a real.
    fn image(self, marginal: Marginal) -> Marginal {
        let Marginal::Real { mean, variance, mut quantiles, distribution } = marginal else {
            return marginal;
        };
        if let Some(quantiles) = &mut quantiles {
            // The levels are symmetric, so a negative slope only reverses their order.
            *quantiles = quantiles.map(|x| self.at(x));
            quantiles.sort_by(f64::total_cmp);
        }
        let distribution =
            distribution.map(|source| Arc::new(Image { source, line: self }) as Arc<dyn Distribution>);
        Marginal::Real {
            mean: self.at(mean),
            variance: self.slope.powi(2) * variance,
            quantiles,
            distribution,
        }
    }
}

/// The distribution of an affine function of a real.
#[derive(Debug)]
struct Image {
    source: Arc<dyn Distribution>,
    line: Line,
}

impl Image {
    fn preimage(&self, y: f64) -> f64 {
        (y - self.line.offset) / self.line.slope
    }

    /// A probability below a point, as seen from the other side of the function.
    fn oriented(&self, probability: f64) -> f64 {
        if self.line.slope > 0.0 { probability } else { 1.0 - probability }
    }
}

impl Distribution for Image {
    fn pdf(&self, y: f64) -> f64 {
        self.source.pdf(self.preimage(y)) / self.line.slope.abs()
    }

    fn cdf(&self, y: f64) -> f64 {
        self.oriented(self.source.cdf(self.preimage(y)))
    }

    fn quantile(&self, probability: f64) -> f64 {
        self.line.at(self.source.quantile(self.oriented(probability)))
    }
}
