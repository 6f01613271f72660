//! Gathers rows, and chooses how to fit them.

mod conclusion;

use std::time::Instant;

use sumout_formats::{is_bayesian_network, lower_rules};
use sumout_model::{Answer, Budget, Cases, Error, Guarantee, Method, Model, Query, Result, Seconds};
use sumout_sample::{Settings, poor_mixing};

use crate::data::{Data, Origin};
use crate::engine::Engine;
use crate::family::{Family, Natural, with_entries};
use crate::features::Features;
use crate::fit::{Fit, Parameter, Training};
use crate::likelihood::Exact;
use crate::network::{self, Network};
use crate::offsets;
use crate::optimiser::{Goal, Likelihood, Value, ascend, maximise};
use crate::passes::{Passes, Rows};
use crate::pseudo::Pseudo;
use crate::sampled::Chains;

/// An exact pass is out of reach if it takes more than this share of the time.
const ONE_PASS: f64 = 1.0 / 60.0;
/// The share of the time that the optimiser gets. The rest is for the log-likelihoods of its answer.
const OPTIMISER: f64 = 0.9;
/// Draws stop once their variance is this share of the data's, or once they are worth a million.
const NOISE: (f64, f64) = (0.05, 1e-6);

/// Rows for one model, and how to fit them.
pub struct Study {
    original: Model,
    training: Training,
    family: Family,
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
        let is_first = self.data.rows == 0 && self.held_out.is_none() && !self.training.pseudo_likelihood;
        if is_first && !self.family.is_linear() && offsets::has_far_real(&self.original.variables, cases) {
            *self = Self::prepare(&self.original, self.training, false, budget)?;
        }
        let Self { family, features, data, held_out, .. } = self;
        let fresh = || Data::new(family, features, !family.entangled.is_empty(), budget.seed);
        if is_held_out { held_out.get_or_insert_with(fresh) } else { data }
            .add(family, features, cases, origin, budget)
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
        let passes = Passes::new(&self.family, &self.features, &self.queries, engine, budget)?;
        Exact {
            passes: &passes,
            rows: &passes.prepare(&self.data)?,
            known: None,
            first: None,
            magnitude: 0.0,
        }
        .at(point)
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
        let passes = Passes::new(&self.family, &self.features, &self.queries, engine, budget)?;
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
        if self.is_network || !self.family.learns_tables() || self.training.l1 + self.training.l2 > 0.0 {
            return Ok(None);
        }
        let (before, passes) = (
            self.family.start().len(),
            Passes::new(&self.family, &self.features, &self.queries, engine, budget)?,
        );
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

    fn fit_parameters(
        &self,
        passes: &Passes<'_>,
        rows: &Rows<'_>,
        settings: Settings,
        budget: &Budget,
    ) -> Result<Answer<Fit>> {
        let (family, training, start) = (&self.family, &self.training, self.family.start());
        offsets::check(passes, &self.data, &start)?;
        let goal = Goal {
            start: &start,
            penalty: training.penalty(),
            is_linear: family.is_linear(),
            may_vanish: family.learns_tables(),
            std_errors: training.std_errors && !family.learns_tables(),
            max_passes: training.max_passes,
            name: &|at| family.name(at),
        };
        let (limited, is_forced) = (budget.share(OPTIMISER), settings.method == Some(Method::Sampling));
        if training.pseudo_likelihood {
            let found =
                maximise(&mut Pseudo::new(passes, &self.data)?, goal, &limited).map_err(
                    |error| match error {
                        Error::NoAnswer(reason) => {
                            Error::NoAnswer(reason.replace("the likelihood", "the pseudo-likelihood"))
                        }
                        other => other,
                    },
                )?;
            let mut answer = self.conclude(passes, rows, &found, false)?;
            (answer.method, answer.guarantee) = (Method::PseudoLikelihood, Guarantee::Estimate);
            answer.value.log_pseudo_likelihood = found.log;
            return Ok(answer);
        }
        let trial =
            passes.budget.share(if settings.exact || settings.method.is_some() { 1.0 } else { ONE_PASS });
        let (started, trial_end) = (Instant::now(), trial.clone());
        let probe = passes.general_point(&start, &self.data)?;
        let first = (!is_forced)
            .then(|| passes.bind(&probe, &self.data).and_then(|bound| passes.whole(&bound.within(trial))));
        let reason = match first {
            Some(Err(reason))
                if reason.is_out_of_budget() && !settings.exact && settings.method.is_none() =>
            {
                budget.check()?;
                let cause = trial_end
                    .check()
                    .map_or("one pass takes too much of the time limit".to_owned(), |()| reason.to_string());
                Some(format!("exact inference is out of reach, so the gradients are sampled: {cause}"))
            }
            Some(Err(error)) if !matches!(error, Error::NoAnswer(_)) => return Err(error),
            Some(whole) => {
                let known = whole.ok().map(|whole| (probe.clone(), whole));
                let taken = Some(started.elapsed()).filter(|_| self.data.partial.len() == 0);
                let probes = usize::from(probe != start);
                let goal = Goal { max_passes: (goal.max_passes - probes).max(1), ..goal };
                let mut found = maximise(
                    &mut Exact { passes, rows, known, first: taken, magnitude: 0.0 },
                    goal,
                    &limited,
                )
                .map_err(|verdict| offsets::doubt(passes, &self.data, &start, verdict))?;
                found.passes += probes;
                return self.conclude(passes, rows, &found, true);
            }
            None => None,
        };
        let (mut chains, count) = (Chains::new(passes, rows, limited.quiet()), self.data.rows as f64);
        let noise = settings
            .precision
            .map_or(NOISE.0.max(count * NOISE.1), |precision| count * precision * precision);
        let mut found = ascend(&mut chains, goal, noise, &limited)?;
        let doubt = poor_mixing(
            chains.diagnostics.r_hat,
            "the parameters may be far off, and have no standard errors",
        );
        if doubt.is_some() {
            found.converged = false;
            found.std_errors.fill(None);
        }
        let runaways = chains.runaways();
        if !runaways.is_empty() && training.l1 + training.l2 == 0.0 && !family.learns_tables() {
            return Err(goal.runaway(&runaways, true));
        }
        let mut answer = self.conclude(passes, rows, &found, false)?;
        (answer.method, answer.guarantee, answer.diagnostics) =
            (Method::Sampling, Guarantee::Estimate, Some(chains.diagnostics));
        answer.warnings.extend(reason.into_iter().chain(doubt));
        Ok(answer)
    }
}
