//! The pseudo-likelihood (Besag, 1975): the product of each variable's conditional given all the others. It needs no Z.
//!
//! A real's conditional would be an integral. Instead the real is also conditioned on its place within the spacing of a
//! lattice, which leaves a finite choice among the lattice's points. That is still a true conditional probability,
//! so the estimator stays consistent, with no error of quadrature.

use rustc_hash::FxHashMap;
use sumout_model::{Error, Ragged, Result};

use crate::choices::Choices;
use crate::data::Data;
use crate::optimiser::{Likelihood, Matrix, Scatter, Value};
use crate::passes::Passes;
use crate::tally::Tally;

/// The points of a lattice, across the range of the data and as much again.
const LATTICE: f64 = 64.0;
/// The products that the covariance of the rows' gradients may take.
const VARIABILITY_WORK: usize = 1 << 32;

pub(crate) struct Pseudo<'a> {
    passes: &'a Passes<'a>,
    data: &'a Data,
    /// Weights and statistics are relative to the value that was observed.
    choices: Choices,
    /// The lists of each row.
    lists: Ragged<u32>,
    /// What turns the probabilities of lattice points into densities.
    log_spacings: f64,
}

impl<'a> Pseudo<'a> {
    pub fn new(passes: &'a Passes<'a>, data: &'a Data) -> Result<Self> {
        let (family, features, model) = (passes.family, passes.features, &passes.family.model);
        if let Some(&place) = data.partial.places.first() {
            return Err(
                data.fault(place, "this row has a missing cell, and a pseudo-likelihood needs complete rows")
            );
        }
        if !family.entangled.is_empty() || features.defined().next().is_some() {
            return Err(Error::Unsupported(
                "a pseudo-likelihood takes neither a defined real nor a weight that adds parameters to variables".to_owned(),
            ));
        }
        let points = data.complete.as_deref().unwrap_or_default().chunks(model.variables.len());
        let window = |at: usize| {
            let [least, most] =
                [f64::min, f64::max].map(|end| points.clone().map(|own| own[at]).reduce(end).unwrap_or(0.0));
            let margin = if most > least { (most - least) / 2.0 } else { 1.0 + most.abs() };
            [features.ranges[at][0].max(least - margin), features.ranges[at][1].min(most + margin)]
        };
        let windows: Vec<_> = model
            .variables
            .ids()
            .map(|own| model.variables.is_real(own).then(|| window(own.index())))
            .collect();
        let log_spacings = windows.iter().flatten().map(|[from, to]| ((to - from) / LATTICE).ln()).sum();
        let mut own =
            Self { passes, data, choices: Choices::default(), lists: Ragged::default(), log_spacings };
        let (readers, mut scratch, mut known) = (features.readers(model), Vec::new(), FxHashMap::default());
        let (mut observed, mut other, mut words) = (Vec::new(), Vec::new(), Vec::<u64>::new());
        for point in points {
            let (mut point, mut lists) = (point.to_vec(), Vec::new());
            for ((variable, reader), window) in model.variables.ids().zip(&readers).zip(&windows) {
                let (at, value) = (variable.index(), point[variable.index()]);
                let mut read = |value: f64, addends: &mut Vec<(usize, f64)>| {
                    point[at] = value;
                    addends.clear();
                    features
                        .read(family, reader, &point, &mut scratch, |statistic, own| {
                            addends.push((statistic, own))
                        })
                        .ok()
                };
                let (first, spacing, count) = match *window {
                    Some([from, to]) => {
                        let spacing = (to - from) / LATTICE;
                        let below = ((value - from) / spacing).floor();
                        (-below, spacing, below + ((to - value) / spacing).floor() + 1.0)
                    }
                    None => (-value, 1.0, f64::from(model.variables.states(variable).unwrap_or(1))),
                };
                let reference = read(value, &mut observed).unwrap_or(0.0);
                words.clear();
                let mut candidates = vec![(0.0, Vec::new())];
                for offset in
                    (0..count as u32).map(|step| first + f64::from(step)).filter(|&offset| offset != 0.0)
                {
                    if let Some(fixed) = read(value + offset * spacing, &mut other) {
                        candidates.push((fixed - reference, differences(&other, &observed)));
                    }
                }
                point[at] = value;
                for (fixed, addends) in candidates.iter().filter(|_| window.is_none()) {
                    words.extend([fixed.to_bits(), addends.len() as u64]);
                    words.extend(addends.iter().flat_map(|own| [u64::from(own.0), own.1.to_bits()]));
                }
                let fresh = own.choices.lists.len() as u32;
                let list = match known.get(&words[..]).filter(|_| window.is_none()) {
                    Some(&list) => list,
                    None => {
                        known.extend(window.is_none().then(|| (Box::<[u64]>::from(&words[..]), fresh)));
                        candidates
                            .into_iter()
                            .for_each(|(fixed, addends)| own.choices.add_candidate(fixed, addends));
                        own.choices.close(0.0);
                        fresh
                    }
                };
                own.choices.lists[list as usize].0 += 1.0;
                lists.push(list);
            }
            own.lists.push(lists);
            if 3.0 * own.choices.bytes() > passes.budget.memory.0 {
                let limit = passes.budget.memory;
                return Err(Error::OutOfBudget(format!(
                    "the conditionals of the rows outgrew the memory limit of {limit}"
                )));
            }
            passes.budget.check()?;
        }
        Ok(own)
    }
}

/// The addends of one candidate less those of another. Both come from one reader, so they pair up.
fn differences(own: &[(usize, f64)], observed: &[(usize, f64)]) -> Vec<(u32, f64)> {
    let mut all: Vec<(u32, f64)> = Vec::new();
    for (&(a, plus), &(b, minus)) in own.iter().zip(observed) {
        match all.last_mut() {
            _ if a != b => all.extend([(a as u32, plus), (b as u32, -minus)]),
            _ if plus == minus => {}
            Some(last) if last.0 == a as u32 => last.1 += plus - minus,
            _ => all.push((a as u32, plus - minus)),
        }
    }
    all
}

impl Likelihood for Pseudo<'_> {
    fn rows(&self) -> f64 {
        self.data.rows as f64
    }

    fn at(&mut self, point: &[f64]) -> Result<Value> {
        let natural = self.passes.family.natural(point, &self.passes.budget)?;
        let mut tally = Tally { log: -self.rows() * self.log_spacings, ..Tally::zero(natural.values.len()) };
        tally.add(-1.0, &self.choices.tally(&natural, &self.passes.budget)?);
        Ok(tally.value(&natural, point.len()))
    }

    fn metric(&self, point: &[f64]) -> Result<Matrix> {
        self.passes.metric(point, self.data)
    }

    fn is_concave(&self) -> bool {
        self.passes.family.is_linear()
    }

    fn variability(&self, point: &[f64]) -> Result<Option<Matrix>> {
        let natural = self.passes.family.natural(point, &self.passes.budget)?;
        let (mut scatter, mut logs) = (Scatter::new(point.len()), Vec::new());
        let stride = (self.lists.len() * point.len().pow(2)).div_ceil(VARIABILITY_WORK).max(1);
        for lists in self.lists.iter().step_by(stride) {
            let mut tally = Tally::zero(natural.values.len());
            lists
                .iter()
                .for_each(|&list| self.choices.add_list(list as usize, 1.0, &natural, &mut tally, &mut logs));
            scatter.add(&mut tally.value(&natural, point.len()).gradient);
            self.passes.budget.check()?;
        }
        Ok(Some(scatter.covariance()))
    }
}
