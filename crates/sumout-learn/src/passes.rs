//! The two halves of a log-likelihood: the model with nothing observed, and the rows.

use std::sync::{Mutex, OnceLock, PoisonError};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use sumout_discrete::{Counter, Template};
use sumout_model::{
    Answer, Budget, Error, Evidence, Guarantee, Mass, Method, Model, Query, Result, SIGNED, Tables, VarId,
};

use crate::choices::Choices;
use crate::data::Data;
use crate::directed::constant_log_mass;
use crate::engine::Engine;
use crate::entangled::{Difference, Scorer};
use crate::entries;
use crate::family::{Family, Natural};
use crate::features::{Features, Reader};
use crate::gaussians::Gaussians;
use crate::optimiser::{Matrix, Scatter};
use crate::tables::Tabulated;
use crate::tally::Tally;

/// The most joint states of a row's missing cells that are listed, and the share of the memory that all lists may take.
const MAX_LISTED: usize = 256;
const LISTED_MEMORY: f64 = 0.25;
/// The rows that are put to the engine between two additions to the tally.
const ROWS_AT_ONCE: usize = 256;

pub(crate) struct Passes<'a> {
    pub family: &'a Family,
    pub features: &'a Features,
    pub engine: &'a dyn Engine,
    pub budget: Budget,
    queries: &'a [Query],
    tabulated: Option<Tabulated>,
    gaussians: Option<Gaussians>,
    /// The log of Z, if no parameter changes it.
    constant: Option<f64>,
    template: OnceLock<Result<Template>>,
    /// The method of the last Z, and the points at which an engine fell short of exact.
    pub method: Mutex<Method>,
    inexact: Mutex<Vec<Vec<f64>>>,
}

/// The family at one point.
pub(crate) struct Bound<'a> {
    pub point: Vec<f64>,
    pub natural: Natural,
    /// What the passes at this point may spend.
    pub budget: Budget,
    model: OnceLock<Result<Model>>,
    pub scorer: Option<Scorer<'a>>,
    differences: Vec<Difference>,
}

impl Bound<'_> {
    pub fn within(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }
}

/// The rows of some data that have missing cells, by how they are summed.
pub(crate) struct Rows<'a> {
    pub data: &'a Data,
    counter: Option<Counter>,
    listed: Choices,
    planned: Vec<(usize, Evidence)>,
}

impl<'a> Passes<'a> {
    pub fn new(
        family: &'a Family,
        features: &'a Features,
        queries: &'a [Query],
        engine: &'a dyn Engine,
        budget: &Budget,
    ) -> Result<Self> {
        let budget = budget.quiet();
        let tabulated = Tabulated::new(family, features, &budget)?;
        let (template, inexact) = Default::default();
        let method = Mutex::new(Method::Elimination);
        Ok(Self {
            family,
            features,
            engine,
            budget,
            queries,
            tabulated,
            gaussians: None,
            constant: None,
            template,
            method,
            inexact,
        })
    }

    /// With closed forms in place of the engine, where the family has them.
    pub fn with_closed_forms(self, data: &Data) -> Result<Self> {
        Ok(Self {
            gaussians: Gaussians::new(self.family, self.features, &data.last_seen, &self.budget)?,
            constant: constant_log_mass(&self.family.model, &self.features.ranges),
            ..self
        })
    }

    /// Scales are taken from the sample of `data`.
    pub fn bind(&self, point: &[f64], data: &Data) -> Result<Bound<'a>> {
        let mut bound = self.with_natural(point, self.family.natural(point, &self.budget)?);
        if !self.family.entangled.is_empty() {
            let model = self.model(&bound)?;
            let scorer = Scorer::new(self.family, model, &self.budget)?;
            bound.differences = scorer.differences(point, data.sample.rows().take(256))?;
            bound.scorer = Some(scorer);
        }
        Ok(bound)
    }

    pub fn with_natural(&self, point: &[f64], natural: Natural) -> Bound<'a> {
        Bound {
            point: point.to_vec(),
            natural,
            budget: self.budget.clone(),
            model: OnceLock::new(),
            scorer: None,
            differences: Vec::new(),
        }
    }

    pub fn model<'b>(&self, bound: &'b Bound<'_>) -> Result<&'b Model> {
        bound
            .model
            .get_or_init(|| self.family.bind(&self.family.model, &bound.point))
            .as_ref()
            .map_err(Error::clone)
    }

    /// A point near this one at which the model is as hard as it will get. A weight of `exp(0)` would simplify away.
    pub fn general_point(&self, point: &[f64], data: &Data) -> Result<Vec<f64>> {
        let is_planned = self.tabulated.is_some() || self.gaussians.is_some() || self.constant.is_some();
        if is_planned || !point.contains(&0.0) || self.bind(point, data).is_err() {
            return Ok(point.to_vec());
        }
        let metric = self.metric(point, data)?;
        let nudge =
            |at: usize| Some(metric.get(at, at)).filter(|&own| own > 0.0).map_or(0.1, |own| 0.1 / own.sqrt());
        Ok(point.iter().enumerate().map(|(at, &own)| if own == 0.0 { nudge(at) } else { own }).collect())
    }

    /// Whether every engine was exact at a point.
    pub fn was_exact(&self, point: &[f64]) -> bool {
        !self.inexact.lock().unwrap_or_else(PoisonError::into_inner).iter().any(|own| own == point)
    }

    /// With nothing observed. A plan that would take longer than the budget has left is not started.
    pub fn whole(&self, bound: &Bound<'_>) -> Result<Tally> {
        if let Some(log) = self.constant {
            return Ok(Tally { log, ..Tally::zero(self.family.statistics) });
        }
        let budget = &bound.budget;
        let tally = match &self.tabulated {
            Some(tables) => {
                let template = self
                    .template
                    .get_or_init(|| tables.template(&self.budget))
                    .as_ref()
                    .map_err(Error::clone)?;
                if template.nanoseconds() > 1e9 * budget.time_left().as_secs_f64() {
                    return Err(Error::OutOfBudget("exact passes would take too long".to_owned()));
                }
                Some(tables.whole(template, &bound.natural, budget)?)
                    .filter(|own| own.log > f64::NEG_INFINITY)
            }
            None => self.integrate(bound, None, &Evidence::default())?,
        };
        tally.ok_or_else(|| Error::NoAnswer("the model has zero mass".to_owned()))
    }

    /// Chooses how each row with missing cells is summed.
    pub fn prepare<'d>(&self, data: &'d Data) -> Result<Rows<'d>> {
        let mut rows = Rows { data, counter: None, listed: Choices::default(), planned: Vec::new() };
        if let Some(tables) = self.tabulated.as_ref().filter(|_| data.partial.len() > 0) {
            rows.counter = Some(tables.counter(&data.partial, &self.budget)?);
            return Ok(rows);
        }
        let (family, features, model) = (self.family, self.features, &self.family.model);
        let (reader, mut scratch) = (features.reader_of(model, |_| true), Vec::new());
        let is_defined = |variable: &VarId| features.defined().any(|own| own.0 == *variable);
        for row in 0..data.partial.len() {
            self.budget.check()?;
            let cells = data.partial.row(row);
            let missing: Vec<_> =
                model.variables.ids().filter(|own| cells[own.index()].is_nan() && !is_defined(own)).collect();
            let has_room =
                family.entangled.is_empty() && rows.listed.bytes() < LISTED_MEMORY * self.budget.memory.0;
            let Some(count) =
                Tables::entries(&model.variables, &missing).ok().filter(|&own| own <= MAX_LISTED && has_room)
            else {
                rows.planned.push((row, data.partial.evidence(row, model, features)?));
                continue;
            };
            for position in 0..count {
                let (mut point, mut addends) = (cells.to_vec(), Vec::new());
                entries::visit(&model.variables, &missing, position, &mut point);
                features.define(&mut point, &mut scratch);
                let keep =
                    |statistic, value| addends.extend((value != 0.0).then_some((statistic as u32, value)));
                let fixed = features.read(family, &reader, &point, &mut scratch, keep);
                let is_inside = point
                    .iter()
                    .zip(&features.ranges)
                    .all(|(own, [lower, upper])| (lower..=upper).contains(&own));
                fixed
                    .into_iter()
                    .filter(|_| is_inside)
                    .for_each(|fixed| rows.listed.add_candidate(fixed, addends.drain(..)));
            }
            if rows.listed.is_closed() {
                return Err(data.impossible(family, features, row));
            }
            rows.listed.close(data.partial.counts[row]);
        }
        Ok(rows)
    }

    /// Over all rows, complete or not.
    pub fn rows(&self, rows: &Rows<'_>, bound: &Bound<'_>) -> Result<Tally> {
        let data = rows.data;
        let mut tally = self.partial_rows(rows, bound)?.map_err(|row| match bound.scorer {
            Some(_) => Error::NoAnswer(format!(
                "the data is impossible ({})",
                data.impossible(self.family, self.features, row)
            )),
            None => data.impossible(self.family, self.features, row),
        })?;
        let mut complete = Tally {
            log: data.fixed + bound.natural.log(&data.sums),
            statistics: data.sums.clone(),
            entangled: Vec::new(),
        };
        if let Some((scorer, points)) = bound.scorer.as_ref().zip(data.complete.as_ref()) {
            complete.entangled.resize(bound.point.len(), 0.0);
            let mut scratch = Vec::new();
            for point in points.chunks(data.last_seen.len()) {
                complete.log += scorer.read(point, &mut scratch, |at, slope| complete.entangled[at] += slope);
            }
        }
        tally.add(1.0, &complete);
        Ok(tally)
    }

    /// Over the rows with missing cells; or the first of them that is impossible.
    pub fn partial_rows(&self, rows: &Rows<'_>, bound: &Bound<'_>) -> Result<Result<Tally, usize>> {
        let partial = &rows.data.partial;
        if let Some((tables, counter)) = self.tabulated.as_ref().zip(rows.counter.as_ref()) {
            return tables.rows(counter, partial.counts.iter().sum(), &bound.natural, &self.budget);
        }
        let mut tally = rows.listed.tally(&bound.natural, &self.budget)?;
        for some in rows.planned.chunks(ROWS_AT_ONCE) {
            self.model(bound)?;
            let found: Vec<_> = some
                .par_iter()
                .map(|(row, seen)| self.integrate(bound, Some(partial.row(*row)), seen))
                .collect();
            for (&(row, _), found) in some.iter().zip(found) {
                let Some(found) = found? else { return Ok(Err(row)) };
                tally.add(partial.counts[row], &found);
            }
        }
        Ok(Ok(tally))
    }

    /// Over what a row misses, or over everything. `evidence` is the same row. `None` if it is impossible.
    fn integrate(
        &self,
        bound: &Bound<'_>,
        row: Option<&[f64]>,
        evidence: &Evidence,
    ) -> Result<Option<Tally>> {
        bound.budget.check()?;
        if let Some(gaussians) = &self.gaussians
            && let Some(tally) = gaussians.integrate(&self.family.model.variables, &bound.natural, row)?
        {
            self.note_method(Method::Elimination, evidence);
            return Ok(Some(tally));
        }
        self.by_engine(bound, evidence)
    }

    fn note_method(&self, method: Method, evidence: &Evidence) {
        if evidence.is_empty() {
            *self.method.lock().unwrap_or_else(PoisonError::into_inner) = method;
        }
    }

    fn by_engine(&self, bound: &Bound<'_>, evidence: &Evidence) -> Result<Option<Tally>> {
        let budget = &bound.budget;
        if self.family.learns_tables() {
            return Err(Error::Unsupported("tables are learned only in a model with no reals".to_owned()));
        }
        let answer = self.engine.moments(self.model(bound)?, evidence, self.queries, budget)?;
        if answer.value.0.sign < 0 || answer.warnings.iter().any(|warning| warning == SIGNED) {
            return Err(Error::NoAnswer("a weight is negative in places".to_owned()));
        }
        self.note_method(answer.method, evidence);
        let (Mass { log, sign, .. }, mut statistics) = self.note(answer, bound);
        if sign == 0 {
            return Ok(None);
        }
        let mut entangled = vec![0.0; if bound.scorer.is_some() { bound.point.len() } else { 0 }];
        let scores = statistics.split_off(self.family.statistics);
        self.family.scores.iter().zip(scores).for_each(|(&(at, _), score)| entangled[at] += score);
        if !bound.differences.is_empty() {
            // A difference is the whole derivative, so what the statistics will add is taken off.
            let mut separable = vec![0.0; entangled.len()];
            bound.natural.add_gradient(&statistics, &mut separable);
            for Difference { sides, parameter, width } in &bound.differences {
                let log =
                    |side| Result::Ok(self.note(self.engine.mass(side, evidence, None, budget)?, bound).log);
                entangled[*parameter] = (log(&sides[1])? - log(&sides[0])?) / width - separable[*parameter];
            }
        }
        Ok(Some(Tally { log, statistics, entangled }))
    }

    fn note<T>(&self, answer: Answer<T>, bound: &Bound<'_>) -> T {
        if answer.guarantee != Guarantee::Exact && self.was_exact(&bound.point) {
            self.inexact.lock().unwrap_or_else(PoisonError::into_inner).push(bound.point.clone());
        }
        answer.value
    }

    /// The gradient of the log of the weight at each of some points.
    pub fn scores<'p>(
        &self,
        bound: &Bound<'_>,
        points: impl Iterator<Item = &'p [f64]>,
        reader: &Reader,
        mut emit: impl FnMut(&mut [f64]),
    ) {
        let (mut statistics, mut score, mut scratch) =
            (vec![0.0; self.family.statistics], vec![0.0; bound.point.len()], Vec::new());
        for point in points {
            statistics.fill(0.0);
            score.fill(0.0);
            let _may_be_guessed =
                self.features
                    .read(self.family, reader, point, &mut scratch, |at, value| statistics[at] += value);
            bound.natural.add_gradient(&statistics, &mut score);
            bound
                .scorer
                .iter()
                .for_each(|scorer| _ = scorer.read(point, &mut scratch, |at, slope| score[at] += slope));
            if score.iter().all(|own| own.is_finite()) {
                emit(&mut score);
            }
        }
    }

    /// The covariance of those gradients over the sample of the data.
    pub fn metric(&self, point: &[f64], data: &Data) -> Result<Matrix> {
        let mut scatter = Scatter::new(point.len());
        let reader = self.features.reader_of(&self.family.model, |_| true);
        self.scores(&self.bind(point, data)?, data.sample.rows(), &reader, |score| scatter.add(score));
        Ok(shrunk(scatter, data.sample.rows().count()))
    }

    /// The same, but if most rows are listed their missing cells are drawn given the rest, not guessed. A part of a
    /// mixture is then measured on its own rows.
    pub fn metric_of_rows(&self, point: &[f64], rows: &Rows<'_>) -> Result<Matrix> {
        let (lists, data) = (&rows.listed.lists, rows.data);
        if 2.0 * lists.iter().map(|own| own.0).sum::<f64>() <= data.rows as f64 {
            return self.metric(point, data);
        }
        let (natural, draws) =
            (self.family.natural(point, &self.budget)?, data.sample.rows().count().max(256));
        let (mut scatter, mut random) = (Scatter::new(point.len()), Xoshiro256PlusPlus::seed_from_u64(0));
        for draw in 0..draws {
            let mut tally = Tally::zero(self.family.statistics);
            rows.listed.add_draw(
                draw * lists.len() / draws,
                random.random(),
                &natural,
                &mut tally.statistics,
            );
            scatter.add(&mut tally.value(&natural, point.len()).gradient);
        }
        Ok(shrunk(scatter, draws))
    }
}

/// The covariance of so many rows. Few for many parameters show correlations that are not there.
fn shrunk(scatter: Scatter, rows: usize) -> Matrix {
    let mut metric = scatter.covariance();
    let size = metric.size();
    if size > 50 && rows < 10 * size {
        (0..size).for_each(|at| *metric.diagonal_mut(at) *= 1.0 + 0.3 * size as f64 / rows as f64);
    }
    metric
}
