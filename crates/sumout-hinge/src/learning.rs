//! The likelihood of the rules' weights, given true values for some of the reals.
//!
//! Its derivative in a weight is the rule's expected loss under the model, less that with the true values filled in. The
//! second is itself an expectation if some reals have none. Each is a sum over components, and so is its covariance: by
//! quadrature along a line, and otherwise from chains that go on from one set of weights to the next.
//!
//! The prior is conjugate: each rule counts as violated once more than it is, as in Laplace's rule of succession.

use rayon::prelude::*;
use sumout_learn::{Matrix, Sampled, Slope};
use sumout_model::{Answer, Budget, Error, Evidence, Method, Model, QueryResult, Result, RuleKind, Seconds};

use crate::block::{Block, Share};
use crate::chains::annealing::{Path, integrate};
use crate::chains::{CHAINS, Chains, Lanes, stream};
use crate::field::{Field, Ground, range};
use crate::hull::Hull;
use crate::line::Line;
use crate::loss::Loss;
use crate::split::{ROUNDING, Split};

/// The sweeps that are counted in a pass of the least effort. Half as many go before them.
const SWEEPS: usize = 16;

/// The sweeps before the first pass.
const WARM_UP: usize = 24;

/// A ground rule that the truth misses by less than this is satisfied: its values are rounded.
const VIOLATED: f64 = 1e-6;

/// A hard rule that it misses by no more than this is not worth reporting, since files give few decimals.
const BROKEN: f64 = 0.005;

/// The gradient of the log-likelihood and of the conjugate prior, for [`sumout_learn::ascend`].
pub struct Training<'a> {
    /// Under the model, and with the true values filled in.
    ensembles: [Ensemble; 2],
    /// The ground hard rules that the true values break, which are left out.
    pub broken: Vec<Ground>,
    /// For each parameter, the loss that its prior adds to the truth's.
    prior: Vec<f64>,
    budget: &'a Budget,
}

struct Ensemble {
    parts: Vec<Part>,
    /// For each parameter, the loss that no component has.
    settled: Vec<f64>,
}

struct Part {
    /// The parameters that occur.
    parameters: Vec<usize>,
    /// Their `rule` is a place among those, or beyond them for a loss with no parameter.
    shares: Vec<Share>,
    engine: Engine,
}

enum Engine {
    /// At most one real.
    Direct(Block),
    Chains(Box<Chains>),
}

/// Of the losses of a part's parameters.
struct Moments {
    means: Vec<f64>,
    /// Row by row.
    covariance: Vec<f64>,
    /// The variance of each mean.
    noise: Vec<f64>,
}

impl<'a> Training<'a> {
    /// The model must be nothing but rules on bounded reals.
    pub fn new(model: &Model, truth: &Evidence, budget: &'a Budget) -> Result<Self> {
        let has_expressions =
            !(model.tables.is_empty() && model.weights.is_empty() && model.constraints.is_empty());
        let (mut free, mut clamped) =
            (Field::of_rules(model, &Evidence::default())?, Field::of_rules(model, truth)?);
        if has_expressions
            || !free.is_integrable()
            || model.variables.ids().any(|own| !model.variables.is_real(own))
        {
            let reason =
                "the weights of rules can be learned only in a model of nothing but rules on bounded reals";
            return Err(Error::Unsupported(reason.to_owned()));
        }
        // The constraints do not depend on the weights, so one that the truth settles says nothing about them.
        let miss = |ground: Ground| {
            let [least, most] = range(clamped.form(ground), &clamped.bounds);
            (ground, if clamped.is_equality(ground) { least.max(-most) } else { least })
        };
        let missed: Vec<_> =
            clamped.constraints().into_iter().map(miss).filter(|own| own.1 > ROUNDING).collect();
        let broken = missed.iter().filter(|own| own.1 > BROKEN).map(|own| own.0).collect();
        for &(Ground { rule, form }, _) in &missed {
            let source = &mut clamped.sources[rule as usize];
            source.losses.resize(source.forms.len(), source.losses[0]);
            source.losses[form as usize] = Loss::ZERO;
        }
        free.sources.iter_mut().chain(&mut clamped.sources).for_each(|source| source.weight = 1.0);
        let ensembles = [Ensemble::new(&free, 0, budget)?, Ensemble::new(&clamped, 1, budget)?];
        Ok(Self { ensembles, broken, prior: typical_violations(&clamped), budget })
    }

    /// Whether no component is sampled.
    pub fn is_exact(&self) -> bool {
        self.ensembles.iter().flat_map(|own| &own.parts).all(|part| matches!(part.engine, Engine::Direct(_)))
    }

    /// The log-likelihood at the weights `to`, less that at `from`. An estimate stops at a standard error of `precision`.
    pub fn gain(self, [from, to]: [&[f64]; 2], precision: f64) -> Result<Answer<QueryResult>> {
        let (mut value, mut paths) = (0.0, Vec::new());
        for (ensemble, sign) in self.ensembles.into_iter().zip([-1.0, 1.0]) {
            let changes = ensemble.settled.iter().zip(from.iter().zip(to));
            value += sign * changes.map(|(loss, (from, to))| loss * (from - to)).sum::<f64>();
            for mut part in ensemble.parts {
                part.weigh(to);
                let target = part.block().clone();
                part.weigh(from);
                match part.engine {
                    Engine::Direct(start) => value += sign * (target.log_mass() - start.log_mass()),
                    Engine::Chains(chains) => paths.push(Path::new(*chains, &target.losses, sign)),
                }
            }
        }
        let query = "the gain in log-likelihood".to_owned();
        let gain = QueryResult { query, value, rational: None, std_error: None };
        let mut answer = Answer::exact(gain, Method::Quadrature, Seconds::default());
        if !paths.is_empty() {
            let ratio = integrate(&mut paths, precision, 0.0, self.budget)?;
            (answer.value.value, answer.value.std_error) = (value + ratio.log, Some(ratio.error));
            ratio.label(&mut answer);
        }
        Ok(answer)
    }
}

impl Sampled for Training<'_> {
    fn slope(&mut self, weights: &[f64], effort: usize) -> Result<Slope> {
        let (size, budget) = (weights.len(), self.budget);
        let mut gradient: Vec<_> = self.prior.iter().map(|loss| -loss).collect();
        let (mut noise, mut covariances) = (vec![0.0; size], Vec::new());
        budget.begin("learning", 0.0);
        for (ensemble, sign) in self.ensembles.iter_mut().zip([1.0, -1.0]) {
            let moments =
                ensemble.parts.par_iter_mut().map(|part| part.moments(weights, SWEEPS * effort, budget));
            let moments = moments.collect::<Result<Vec<_>>>()?;
            let mut covariance = rustc_hash::FxHashMap::<(usize, usize), f64>::default();
            gradient.iter_mut().zip(&ensemble.settled).for_each(|(sum, own)| *sum += sign * own);
            for (Part { parameters, .. }, own) in ensemble.parts.iter().zip(moments) {
                for (at, &parameter) in parameters.iter().enumerate() {
                    gradient[parameter] += sign * own.means[at];
                    noise[parameter] += own.noise[at];
                    for (&other, entry) in parameters.iter().zip(&own.covariance[at * parameters.len()..]) {
                        *covariance.entry((parameter, other)).or_default() += entry;
                    }
                }
            }
            let matrix =
                Matrix::from_fn(size, |row, column| covariance.get(&(row, column)).copied().unwrap_or(0.0));
            covariances.push((!ensemble.parts.is_empty()).then_some(matrix));
        }
        let (missing, information) = (covariances.pop().flatten(), covariances.pop().flatten());
        let information = information.unwrap_or_else(|| Matrix::zeros(size));
        let ratios = (0..size)
            .filter(|&at| information.get(at, at) > 0.0)
            .map(|at| noise[at] / information.get(at, at));
        Ok(Slope { gradient, noise: ratios.fold(0.0, f64::max), information, missing })
    }
}

/// For each parameter, the loss of a typical violation among the ground rules that the truth settles: the mean of their
/// losses, each weighted by itself. If there is none, that of a full violation.
fn typical_violations(clamped: &Field<'_>) -> Vec<f64> {
    let mut sums = vec![[0.0; 2]; clamped.model.parameters.len()];
    for ground in clamped.grounds() {
        let [least, most] = range(clamped.form(ground), &clamped.bounds);
        if let RuleKind::Soft { parameter, .. } = clamped.model.rules[ground.rule as usize].kind
            && least == most
            && least > VIOLATED
        {
            let (loss, [first, second]) = (clamped.loss(ground).at(least), &mut sums[parameter as usize]);
            (*first, *second) = (*first + loss, *second + loss * loss);
        }
    }
    sums.into_iter().map(|[first, second]| if first > 0.0 { second / first } else { 1.0 }).collect()
}

impl Ensemble {
    fn new(field: &Field<'_>, key: usize, budget: &Budget) -> Result<Self> {
        let (split, model) = (Split::new(field, budget)?, field.model);
        split.check_room(0..split.len(), budget)?;
        let parameter = |rule: u32| match model.rules[rule as usize].kind {
            RuleKind::Soft { parameter, .. } => Some(parameter as usize),
            RuleKind::AtMost | RuleKind::Equal => None,
        };
        let mut settled = vec![0.0; model.parameters.len()];
        for (rule, loss) in (0..).zip(&split.settled) {
            parameter(rule).inspect(|&own| settled[own] += loss);
        }
        let part = |component: usize| {
            let mut shares = Vec::new();
            let block = split
                .block(&[component], |share| shares.extend(parameter(share.rule).map(|own| (own, share))));
            let mut parameters: Vec<_> = shares.iter().map(|own| own.0).collect();
            parameters.sort_unstable();
            parameters.dedup();
            let place = |parameter: usize| parameters.partition_point(|&own| own < parameter) as u32;
            let shares = shares.into_iter().map(|(own, share)| Share { rule: place(own), ..share }).collect();
            let Hull { block, start, .. } = Hull::of(&block, budget)?;
            let engine = match block.len() {
                0 | 1 => Engine::Direct(block),
                _ => Engine::Chains(Box::new(Chains::new(
                    block,
                    &start,
                    stream(budget.seed, [component, key]),
                    budget,
                )?)),
            };
            Ok(Part { parameters, shares, engine })
        };
        let mut parts = (0..split.len()).into_par_iter().map(part).collect::<Result<Vec<_>>>()?;
        parts.retain(|part| !part.parameters.is_empty());
        Ok(Self { parts, settled })
    }
}

impl Part {
    fn block(&mut self) -> &mut Block {
        match &mut self.engine {
            Engine::Direct(block) => block,
            Engine::Chains(chains) => &mut chains.block,
        }
    }

    fn weigh(&mut self, weights: &[f64]) {
        let mut losses: Vec<_> = self.block().losses.iter().map(Loss::walls).collect();
        for share in &self.shares {
            losses[share.row as usize] += share.loss.times(weights[self.parameters[share.rule as usize]]);
        }
        self.block().losses = losses;
        if let Engine::Chains(chains) = &mut self.engine {
            chains.find_ties();
        }
    }

    fn moments(&mut self, weights: &[f64], sweeps: usize, budget: &Budget) -> Result<Moments> {
        self.weigh(weights);
        let (size, shares) = (self.parameters.len(), &self.shares);
        // Each draw of the losses, with its probability.
        let (mut draws, mut masses) = (Vec::new(), Vec::new());
        let is_sampled = matches!(self.engine, Engine::Chains(_));
        match &mut self.engine {
            Engine::Direct(block) => {
                let nodes =
                    if block.len() == 1 { Line::new(block).nodes().collect() } else { vec![[0.0, 1.0]] };
                for [place, mass] in nodes {
                    let first = draws.len();
                    draws.resize(first + size, 0.0);
                    for share in shares {
                        draws[first + share.rule as usize] +=
                            share.loss.at(block.rows.get(share.row as usize).at(&[place]));
                    }
                    masses.push(mass);
                }
                budget.check()?;
            }
            Engine::Chains(chains) => {
                let warm_up = sweeps / 2 + if chains.is_new() { WARM_UP } else { 0 };
                (0..warm_up).try_for_each(|_| chains.sweep(budget))?;
                let mut totals: Vec<Lanes> = vec![[0.0; CHAINS]; size];
                for _ in 0..sweeps {
                    chains.sweep(budget)?;
                    chains.add_up(shares, &mut totals);
                    draws.extend((0..CHAINS).flat_map(|chain| totals.iter().map(move |total| total[chain])));
                }
                masses = vec![1.0 / (sweeps * CHAINS) as f64; sweeps * CHAINS];
            }
        }
        let (mut means, mut covariance) = (vec![0.0; size], vec![0.0; size * size]);
        for (draw, mass) in draws.chunks(size).zip(&masses) {
            means.iter_mut().zip(draw).for_each(|(mean, own)| *mean += mass * own);
        }
        let mut by_chain = vec![[0.0; CHAINS]; size];
        for (at, (draw, mass)) in draws.chunks_mut(size).zip(&masses).enumerate() {
            draw.iter_mut()
                .zip(&means)
                .for_each(|(own, mean)| *own = sumout_compile::settled(*own - mean, 64.0 * mean));
            for ((row, own), sums) in covariance.chunks_mut(size).zip(&*draw).zip(&mut by_chain) {
                row.iter_mut().zip(&*draw).for_each(|(entry, other)| *entry += mass * own * other);
                sums[at % CHAINS] += mass * own;
            }
        }
        // The chains' own means are independent, so their spread gives the noise.
        let scale = if is_sampled { CHAINS as f64 / (CHAINS - 1) as f64 } else { 0.0 };
        let noise =
            by_chain.iter().map(|sums| scale * sums.iter().map(|own| own * own).sum::<f64>()).collect();
        Ok(Moments { means, covariance, noise })
    }
}
