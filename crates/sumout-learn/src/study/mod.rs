//! Gathers rows, and chooses how to fit them.

mod conclusion;
mod parameters;

use std::time::Instant;

use sumout_formats::{is_bayesian_network, lower_rules};
use sumout_model::{
    Answer, Budget, Cases, Error, Guarantee, Method, Model, Query, Rational, Result, Seconds,
    shortest_decimal, to_f64,
};
use sumout_sample::Settings;

use crate::centring::Centring;
use crate::data::{Data, Origin};
use crate::engine::Engine;
use crate::family::{Family, Natural, with_entries};
use crate::features::Features;
use crate::fit::{Fit, Parameter, Training};
use crate::likelihood::Exact;
use crate::network::{self, Network};
use crate::offsets;
use crate::optimiser::{Likelihood, Value};
use crate::passes::{Passes, Rows};

/// The share of the time that the optimiser gets. The rest is for the log-likelihoods of its answer.
const OPTIMISER: f64 = 0.9;

/// Rows for one model, and how to fit them.
pub struct Study {
    original: Model,
    training: Training,
    family: Family,
    /// How the parameters of the family differ from those of the original, if they do.
    centring: Option<Centring>,
    features: Features,
    queries: Vec<Query>,
    is_network: bool,
    data: Data,
    held_out: Option<Data>,
}

impl Study {
    /// Fails if the model has nothing that can be learned.
    pub fn new(model: &Model, training: Training, budget: &Budget) -> Result<Self> {
        Self::prepare(model, training, true, budget)
    }

    fn prepare(model: &Model, training: Training, multiplies_out: bool, budget: &Budget) -> Result<Self> {
        let mut family = Family::new(&*lower_rules(model)?, multiplies_out, budget)?;
        let is_network = family.learns_tables() && !training.undirected && is_bayesian_network(model);
        training.check(is_network)?;
        let (queries, mut features) = (family.queries()?, Features::new(&mut family, budget)?);
        features.ignores_zeros = is_network;
        let keeps_rows = training.pseudo_likelihood || !family.entangled.is_empty();
        let data = Data::new(&family, &features, keeps_rows, budget.seed);
        Ok(Self {
            original: model.clone(),
            training,
            family,
            centring: None,
            features,
            queries,
            is_network,
            data,
            held_out: None,
        })
    }

    /// Adds rows to fit, or rows that are only scored.
    pub fn add(
        &mut self,
        cases: &Cases,
        origin: Origin<'_>,
        is_held_out: bool,
        budget: &Budget,
    ) -> Result<()> {
        if !cases.is_like(&Cases::new(&self.original.variables, cases.columns())?) {
            return Err(Error::invalid("these rows are for another model"));
        }
        let has_rows = [&self.data].into_iter().chain(&self.held_out).any(|data| data.rows > 0);
        if !has_rows && self.centring.is_none() {
            self.adapt(cases, budget)?;
        }
        let Self { family, features, data, held_out, .. } = self;
        let fresh = || Data::new(family, features, !family.entangled.is_empty(), budget.seed);
        if is_held_out { held_out.get_or_insert_with(fresh) } else { data }
            .add(family, features, cases, origin, budget)
    }

    /// Chooses the form of the family that keeps most digits where the first rows are.
    fn adapt(&mut self, cases: &Cases, budget: &Budget) -> Result<()> {
        let (variables, training) = (&self.original.variables, self.training);
        if self.family.learns_tables() || !cases.columns().iter().any(|&own| variables.is_real(own)) {
            return Ok(());
        }
        let is_far = !self.family.is_linear()
            && !training.pseudo_likelihood
            && offsets::has_far_real(variables, cases);
        // A penalty is on the parameters as they are written.
        let found = training.penalty().is_none().then(|| Centring::new(&self.family, cases, budget));
        let adapted = match found.transpose()?.flatten() {
            Some((centring, model)) => {
                Self { centring: Some(centring), ..Self::prepare(&model, training, !is_far, budget)? }
            }
            None if is_far => Self::prepare(&self.original, training, false, budget)?,
            None => return Ok(()),
        };
        *self = Self { original: std::mem::take(&mut self.original), ..adapted };
        Ok(())
    }

    /// The exact log-likelihood of the rows at some values of the parameters, with its gradient.
    pub fn gradient(&self, point: &[f64], engine: &dyn Engine, budget: &Budget) -> Result<Value> {
        if point.len() != self.family.start().len() {
            return Err(Error::invalid(format!(
                "expected {} values, found {}",
                self.family.start().len(),
                point.len()
            )));
        }
        let mut point = point.to_vec();
        if let Some(centring) = &self.centring {
            point = centring.inward(decimals(&point)?).iter().map(to_f64).collect();
        }
        let passes = self.passes(engine, budget)?.with_closed_forms(&self.data)?;
        let mut value = Exact::new(&passes, &passes.prepare(&self.data)?).at(&point)?;
        self.centring.iter().for_each(|own| own.outward_gradient(&mut value.gradient));
        Ok(value)
    }

    fn passes<'a>(&'a self, engine: &'a dyn Engine, budget: &Budget) -> Result<Passes<'a>> {
        Passes::new(&self.family, &self.features, &self.queries, engine, budget)
    }

    /// Fits the model. `settings` say whether gradients may or must be sampled, and how precisely.
    pub fn fit(mut self, engine: &dyn Engine, settings: Settings, budget: &Budget) -> Result<Answer<Fit>> {
        if let Some(empty) = [&self.data].into_iter().chain(&self.held_out).find(|data| data.rows == 0) {
            return Err(empty.empty());
        }
        if self.is_network && settings.method == Some(Method::Sampling) {
            return Err(Error::Unsupported(
                "the method `sampling` does not apply: a Bayesian network has no Z to sample".to_owned(),
            ));
        }
        if settings.exact && (self.training.pseudo_likelihood || settings.method == Some(Method::Sampling)) {
            return Err(Error::invalid(
                "an exact answer was asked for, but a pseudo-likelihood or sampling gives an estimate",
            ));
        }
        let started = Instant::now();
        budget.begin("planning", 0.0);
        let dropped = self.drop_unseen_entries(engine, budget)?;
        let mut passes = self.passes(engine, budget)?;
        if matches!(settings.method, None | Some(Method::Sampling)) {
            passes = passes.with_closed_forms(&self.data)?;
        }
        let rows = passes.prepare(&self.data)?;
        let plan = started.elapsed().as_secs_f64();
        budget.begin("learning", 0.0);
        let mut answer = match self.is_network {
            true => self.fit_network(&passes, &rows, budget)?,
            false => self.fit_parameters(&passes, &rows, settings, budget)?,
        };
        answer.warnings.extend(dropped.into_iter().chain(self.why_not_concave()));
        if !answer.value.converged {
            answer.guarantee = Guarantee::Estimate;
        }
        answer.seconds = Seconds { plan, solve: started.elapsed().as_secs_f64() - plan };
        Ok(answer)
    }

    /// In a Markov network, the best value of an entry that no row can have is zero.
    fn drop_unseen_entries(&mut self, engine: &dyn Engine, budget: &Budget) -> Result<Option<String>> {
        if self.is_network || !self.family.learns_tables() || !self.training.penalty().is_none() {
            return Ok(None);
        }
        let (before, passes) = (self.family.start().len(), self.passes(engine, budget)?);
        let counts = passes
            .rows(&passes.prepare(&self.data)?, &passes.bind(&vec![0.0; before], &self.data)?)?
            .statistics;
        drop(passes);
        self.family.learn_entries(|entry| counts[entry] > 0.0);
        let dropped = before - self.family.start().len();
        Ok((dropped > 0).then(|| {
            format!("the data has no case for {dropped} entries of the tables, so they are zero; an L2 penalty keeps them positive")
        }))
    }

    fn fit_network(&self, passes: &Passes<'_>, rows: &Rows<'_>, budget: &Budget) -> Result<Answer<Fit>> {
        let Training { dirichlet, max_passes, std_errors, .. } = self.training;
        let found = Network::new(passes, rows, dirichlet, max_passes, &budget.share(OPTIMISER)).fit()?;
        let model = Model { tables: with_entries(&self.original, &found.entries)?, ..self.original.clone() };
        let positions = model
            .tables
            .iter()
            .enumerate()
            .flat_map(|(table, own)| (0..own.values.len()).map(move |at| (table, at)));
        let parameter = |(((table, at), &value), &std_error): ((_, &f64), &Option<f64>)| Parameter {
            name: network::name(passes, table, at, true),
            value,
            std_error: std_error.filter(|_| std_errors),
        };
        let parameters = positions.zip(&found.entries).zip(&found.std_errors).map(parameter).collect();
        let mut answer = self.answer(model, parameters, found.passes, found.converged, found.warnings);
        answer.value.training.log_likelihood = Some(found.log);
        let bound = passes.with_natural(&[], Natural::of_entries(&found.entries));
        self.score_held_out(passes, &bound, Some((0.0, None)), &mut answer)?;
        Ok(answer)
    }
}

fn decimals(point: &[f64]) -> Result<Vec<Rational>> {
    point.iter().map(|&own| shortest_decimal(own)).collect()
}
