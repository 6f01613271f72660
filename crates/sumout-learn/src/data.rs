//! Rows of data, reduced to what the likelihood needs.
//!
//! A complete row is read once, into sums. A row with missing cells is kept, and equal ones are counted. A few
//! rows of either kind are also kept as a sample, from which the optimiser learns the scales of the features.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use hashbrown::HashTable;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rustc_hash::FxBuildHasher;
use sumout_hybrid::Scaled;
use sumout_model::{Budget, Cases, Error, Evidence, Model, Observation, Result, VarId, shortest_decimal};

use crate::family::Family;
use crate::features::{Features, Reader};
use crate::offsets::extent;
use crate::optimiser::MAX_DENSE;

/// The products that the covariance of the sample may take, and the range of its rows.
const SAMPLE_WORK: usize = 1 << 31;
const SAMPLE_ROWS: (usize, usize) = (256, 4096);

/// Where some rows come from, for messages.
#[derive(Clone, Copy, Debug)]
pub enum Origin<'a> {
    /// A file, and the line of each row.
    Lines(&'a Path, &'a [usize]),
    /// Rows are numbered from 1, in the order in which they are added.
    Numbered,
}

/// Rows with missing cells, which are NaN.
#[derive(Default)]
pub(crate) struct Partial {
    width: usize,
    cells: Vec<f64>,
    /// How often each occurs, and where first.
    pub counts: Vec<f64>,
    pub places: Vec<usize>,
    known: HashTable<usize>,
}

impl Partial {
    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub fn row(&self, row: usize) -> &[f64] {
        &self.cells[row * self.width..][..self.width]
    }

    /// The observations of a row. Defined reals are left out, since their inputs say as much.
    pub fn evidence(&self, row: usize, model: &Model, features: &Features) -> Result<Evidence> {
        let mut evidence = Evidence::default();
        for (variable, &cell) in model.variables.ids().zip(self.row(row)) {
            let observation = match model.variables.is_real(variable) {
                _ if cell.is_nan() || features.defined().any(|own| own.0 == variable) => continue,
                true => Observation::Value(shortest_decimal(cell)?),
                false => Observation::State(cell as u32),
            };
            evidence.observe(&model.variables, variable, observation)?;
        }
        Ok(evidence)
    }

    fn add(&mut self, point: &[f64], place: usize) {
        let Self { width, cells, counts, places, known } = self;
        *width = point.len();
        let row = |at: &usize| &cells[at * point.len()..][..point.len()];
        let hash = |row: &[f64]| {
            row.iter().fold(0, |hash, cell| FxBuildHasher.hash_one((hash, cell.to_bits().swap_bytes())))
        };
        let is_same = |at: &usize| row(at).iter().zip(point).all(|(a, b)| a.to_bits() == b.to_bits());
        if let Some(&at) = known.find(hash(point), is_same) {
            counts[at] += 1.0;
            return;
        }
        known.insert_unique(hash(point), counts.len(), |at| hash(row(at)));
        cells.extend_from_slice(point);
        counts.push(1.0);
        places.push(place);
    }
}

pub(crate) struct Data {
    file: Option<PathBuf>,
    /// The rows that have been added, and those among them that observe something.
    added: usize,
    pub rows: usize,
    /// Over the complete rows: the statistics, and the log of the fixed weight.
    pub sums: Vec<f64>,
    pub fixed: f64,
    /// The complete rows end to end, if they are needed again.
    pub complete: Option<Vec<f64>>,
    pub partial: Partial,
    pub sample: Sample,
    /// For each variable, its last value; NaN if no row observes it.
    pub last_seen: Vec<f64>,
    reader: Reader,
    scratch: Vec<Scaled>,
}

/// Evenly spaced rows with their missing cells guessed, and each row that first made a statistic vary.
pub(crate) struct Sample {
    spaced: Vec<Vec<f64>>,
    witnesses: Vec<Vec<f64>>,
    stride: usize,
    capacity: usize,
    /// For each statistic, whether a complete row has had an addend that is not zero.
    is_seen: Vec<bool>,
    random: Xoshiro256PlusPlus,
}

impl Sample {
    pub fn rows(&self) -> impl Iterator<Item = &[f64]> + Clone {
        self.spaced.iter().chain(&self.witnesses).map(Vec::as_slice)
    }

    /// The middle of a variable's values, and half their range.
    pub fn extent(&self, variable: VarId) -> Option<(f64, f64)> {
        extent(self.rows().map(|row| row[variable.index()]))
    }

    fn push(&mut self, point: Vec<f64>) {
        self.spaced.push(point);
        if self.spaced.len() == 2 * self.capacity {
            let mut positions = 0..;
            self.spaced.retain(|_| positions.next().is_some_and(|at| at % 2 == 0));
            self.stride *= 2;
        }
    }
}

impl Data {
    pub fn new(family: &Family, features: &Features, keeps_rows: bool, seed: u64) -> Self {
        let (statistics, width) = (family.statistics, family.model.variables.len());
        let work = statistics * if statistics > MAX_DENSE { 64 } else { statistics } + 256 * width;
        let sample = Sample {
            spaced: Vec::new(),
            witnesses: Vec::new(),
            stride: 1,
            capacity: (SAMPLE_WORK / work.max(1)).clamp(SAMPLE_ROWS.0, SAMPLE_ROWS.1),
            is_seen: vec![false; statistics],
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
        };
        Self {
            file: None,
            added: 0,
            rows: 0,
            sums: vec![0.0; statistics],
            fixed: 0.0,
            complete: keeps_rows.then(Vec::new),
            partial: Partial::default(),
            sample,
            last_seen: vec![f64::NAN; width],
            reader: features.reader_of(&family.model, |_| true),
            scratch: Vec::new(),
        }
    }

    pub fn add(
        &mut self,
        family: &Family,
        features: &Features,
        cases: &Cases,
        origin: Origin<'_>,
        budget: &Budget,
    ) -> Result<()> {
        let variables = &family.model.variables;
        if let Origin::Lines(path, _) = origin {
            self.file = Some(path.to_owned());
        }
        // Sums over one batch first, so that rounding grows slowly with the rows.
        let (mut point, mut sums, mut fixed) = (Vec::new(), vec![0.0; self.sums.len()], 0.0);
        for row in 0..cases.len() {
            self.added += 1;
            let place = match origin {
                Origin::Lines(_, lines) => lines.get(row).copied().unwrap_or(self.added),
                Origin::Numbered => self.added,
            };
            point.clear();
            point.resize(variables.len(), f64::NAN);
            cases.columns().iter().zip(cases.numbers(row)).for_each(|(own, cell)| point[own.index()] = cell);
            if !point.iter().all(|cell| cell.is_nan()) {
                fixed += self.add_row(family, features, &mut point, place, &mut sums)?;
            }
        }
        self.sums.iter_mut().zip(sums).for_each(|(sum, more)| *sum += more);
        self.fixed += fixed;
        let kept = self.partial.cells.len() + self.complete.as_ref().map_or(0, Vec::len);
        if 16.0 * kept as f64 > budget.memory.0 {
            let limit = budget.memory;
            return Err(Error::OutOfBudget(format!(
                "the rows that must be kept outgrew the memory limit of {limit}"
            )));
        }
        budget.check()
    }

    /// Returns the log of the row's fixed weight, if it is complete.
    fn add_row(
        &mut self,
        family: &Family,
        features: &Features,
        point: &mut [f64],
        place: usize,
        sums: &mut [f64],
    ) -> Result<f64> {
        let model = &family.model;
        features.define(point, &mut self.scratch);
        self.check_cells(model, features, point, place)?;
        self.last_seen
            .iter_mut()
            .zip(&*point)
            .filter(|own| !own.1.is_nan())
            .for_each(|(last, cell)| *last = *cell);
        let is_sampled = self.rows.is_multiple_of(self.sample.stride);
        self.rows += 1;
        if point.iter().any(|cell| cell.is_nan()) {
            self.partial.add(point, place);
            if is_sampled {
                let guessed = self.guess(model, features, point);
                self.sample.push(guessed);
            }
            return Ok(0.0);
        }
        let mut is_witness = false;
        let is_seen = &mut self.sample.is_seen;
        let read = features.read(family, &self.reader, point, &mut self.scratch, |statistic, value| {
            sums[statistic] += value;
            is_witness |= value != 0.0 && !std::mem::replace(&mut is_seen[statistic], true);
        });
        let fixed = read.map_err(|fault| self.outside(place, &features.describe(model, fault)))?;
        self.complete.iter_mut().for_each(|rows| rows.extend_from_slice(point));
        if is_sampled {
            self.sample.push(point.to_vec());
        }
        if is_witness && self.sample.stride > 1 && self.sample.witnesses.len() < self.sample.capacity {
            self.sample.witnesses.push(point.to_vec());
        }
        Ok(fixed)
    }

    fn check_cells(&self, model: &Model, features: &Features, point: &[f64], place: usize) -> Result<()> {
        let name = |variable: VarId| model.variables.name(variable);
        for ((variable, &cell), &[lower, upper]) in model.variables.ids().zip(point).zip(&features.ranges) {
            if cell < lower || cell > upper || cell.is_infinite() {
                let name = name(variable);
                return Err(
                    self.outside(place, &format!("`{name}` is {cell}, but its range is [{lower}, {upper}]"))
                );
            }
        }
        for (real, inputs) in features.defined().filter(|own| !point[own.0.index()].is_nan()) {
            if let Some(&input) = inputs.iter().find(|input| point[input.index()].is_nan()) {
                let (real, input) = (name(real), name(input));
                return Err(self.fault(
                    place,
                    &format!("`{real}` is defined by `{input}`, so it cannot be given where that is missing"),
                ));
            }
        }
        Ok(())
    }

    /// A row with each missing cell from an earlier row, or else at random.
    fn guess(&mut self, model: &Model, features: &Features, point: &[f64]) -> Vec<f64> {
        let mut guessed = point.to_vec();
        for variable in model.variables.ids().filter(|own| point[own.index()].is_nan()) {
            let (at, share) = (variable.index(), self.sample.random.random::<f64>());
            guessed[at] = match (model.variables.states(variable), features.ranges[at]) {
                (Some(states), _) => (share * f64::from(states)).floor(),
                _ if !self.last_seen[at].is_nan() => self.last_seen[at],
                (_, [lower, upper]) if (upper - lower).is_finite() => lower + share * (upper - lower),
                (_, [lower, upper]) => (0f64.clamp(lower, upper) + 4.0 * share - 2.0).clamp(lower, upper),
            };
        }
        features.defined().for_each(|(real, _)| guessed[real.index()] = f64::NAN);
        features.define(&mut guessed, &mut self.scratch);
        guessed
    }

    /// The error for a row with missing cells that no values of them would make possible.
    pub fn impossible(&self, family: &Family, features: &Features, row: usize) -> Error {
        let point = self.partial.row(row);
        let reader =
            features.reader_of(&family.model, |scope| scope.iter().all(|own| !point[own.index()].is_nan()));
        let reason = match features.read(family, &reader, point, &mut Vec::new(), |_, _| {}) {
            Err(fault) => features.describe(&family.model, fault),
            Ok(_) => "no values of its missing cells meet all the constraints".to_owned(),
        };
        self.outside(self.partial.places[row], &reason)
    }

    fn outside(&self, place: usize, reason: &str) -> Error {
        self.fault(place, &format!("this row is outside the support of the model: {reason}"))
    }

    pub fn fault(&self, place: usize, message: &str) -> Error {
        match &self.file {
            Some(file) => Error::invalid(message).at_line(place).in_file(file),
            None => Error::invalid(format!("row {place}: {message}")),
        }
    }

    /// The error for data with no rows.
    pub fn empty(&self) -> Error {
        let error = Error::invalid("there is no row that observes a variable");
        self.file.as_ref().map_or(error.clone(), |file| error.in_file(file))
    }
}
