//! The log-likelihood of some rows, by exact inference.

use std::time::{Duration, Instant};

use sumout_model::Result;

use crate::offsets;
use crate::optimiser::{Likelihood, Matrix, Value};
use crate::passes::{Passes, Rows};
use crate::tally::Tally;

/// A pass that takes this much more than so many times the first has met weights too steep for the engine.
const PATIENCE: (Duration, u32) = (Duration::from_secs(2), 100);

pub(crate) struct Exact<'a> {
    passes: &'a Passes<'a>,
    rows: &'a Rows<'a>,
    /// The model's half at a point, if that has been found already.
    pub known: Option<(Vec<f64>, Tally)>,
    /// How long the first pass took.
    pub first: Option<Duration>,
    magnitude: f64,
}

impl<'a> Exact<'a> {
    pub fn new(passes: &'a Passes<'a>, rows: &'a Rows<'a>) -> Self {
        Self { passes, rows, known: None, first: None, magnitude: 0.0 }
    }
}

impl Likelihood for Exact<'_> {
    fn rows(&self) -> f64 {
        self.rows.data.rows as f64
    }

    fn at(&mut self, point: &[f64]) -> Result<Value> {
        let (started, mut bound) = (Instant::now(), self.passes.bind(point, self.rows.data)?);
        if let Some(first) = self.first {
            let allowed = PATIENCE.0 + PATIENCE.1 * first;
            bound.budget = bound.budget.share(allowed.div_duration_f64(bound.budget.time_left()).min(1.0));
        }
        let whole = match self.known.take().filter(|known| known.0 == point) {
            Some((_, whole)) => whole,
            None => self.passes.whole(&bound)?,
        };
        let mut tally = self.passes.rows(self.rows, &bound)?;
        let terms = tally.statistics.iter().zip(&bound.natural.values).filter(|own| *own.0 != 0.0);
        self.magnitude = terms.map(|(own, by)| (own * by).abs()).sum();
        tally.add(-self.rows(), &whole);
        self.first.get_or_insert(started.elapsed());
        Ok(tally.value(&bound.natural, point.len()))
    }

    fn metric(&self, point: &[f64]) -> Result<Matrix> {
        self.passes.metric_of_rows(point, self.rows)
    }

    fn magnitude(&self) -> f64 {
        self.magnitude
    }

    fn least_scale(&self) -> f64 {
        let has_density = !self.passes.family.is_linear();
        offsets::least_spread(&self.passes.family.model.variables, self.rows.data)
            .filter(|_| has_density)
            .map_or(0.0, |own| 1e-9 * own * own)
    }

    fn is_concave(&self) -> bool {
        self.passes.family.is_linear() && self.rows.data.partial.len() == 0
    }
}
