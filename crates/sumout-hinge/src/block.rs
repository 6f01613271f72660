//! One component by itself, with its reals numbered from zero. Forms that are multiples of each other share a row.

use std::hash::{Hash, Hasher};

use hashbrown::HashTable;
use rustc_hash::FxHasher;
use sumout_model::{Budget, Bytes, Error, Forms, Ragged, Result, VarId};

use crate::field::{range, terms};
use crate::line::Line;
use crate::loss::Loss;
use crate::split::Split;

/// The bytes that a block, its hull and its chains take for a form.
pub(crate) const FORM_BYTES: f64 = 300.0;

/// The energy `Σ loss(row)` on a box.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Block {
    pub bounds: Vec<[f64; 2]>,
    pub rows: Forms,
    pub losses: Vec<Loss>,
    /// The most that a constraint was divided by, to give its row a largest coefficient of 1.
    pub magnification: f64,
}

/// What one form adds to the loss of a row, at unit weight.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    pub row: u32,
    pub rule: u32,
    pub loss: Loss,
}

impl Split<'_> {
    /// The reals of some components together, in increasing order.
    pub fn reals_of(&self, components: &[usize]) -> Vec<VarId> {
        let mut reals: Vec<_> = components.iter().flat_map(|&own| &self.reals[own]).copied().collect();
        reals.sort_unstable();
        reals
    }

    /// Fails if the chains of some components would not fit in memory together.
    pub fn check_room(&self, components: impl Iterator<Item = usize>, budget: &Budget) -> Result<()> {
        let forms: usize = components.map(|own| self.grounds[own].len()).sum();
        let (needed, limit) = (Bytes(FORM_BYTES * forms as f64), budget.memory);
        if needed > limit {
            return Err(Error::OutOfBudget(format!(
                "integrating over {forms} ground rules needs {needed} of memory, but the limit is {limit}"
            )));
        }
        budget.check()
    }

    /// Some components as one block, over [`Self::reals_of`]. `note` is told where each form went.
    pub fn block(&self, components: &[usize], mut note: impl FnMut(Share)) -> Block {
        let reals = self.reals_of(components);
        let bounds = reals.iter().map(|real| self.bounds[real.index()]).collect();
        let mut block = Block { bounds, magnification: 1.0, ..Block::default() };
        let count = components.iter().map(|&own| self.grounds[own].len()).sum();
        let (mut known, mut local) = (HashTable::<(u64, u32)>::with_capacity(count), Vec::new());
        for &ground in components.iter().flat_map(|&own| &self.grounds[own]) {
            let form = self.field.form(ground);
            let (mut constant, mut largest) = (form.constant, 0f64);
            local.clear();
            for (real, coefficient) in terms(form) {
                match reals.binary_search(&real) {
                    Ok(at) => {
                        local.push((VarId(at as u32), coefficient));
                        largest = largest.max(coefficient.abs());
                    }
                    Err(_) => constant += coefficient * self.bounds[real.index()][0],
                }
            }
            let scale = largest.copysign(local[0].1);
            let (mut hasher, constant) = (FxHasher::default(), constant / scale + 0.0);
            constant.to_bits().hash(&mut hasher);
            for term in &mut local {
                term.1 /= scale;
                (term.0, term.1.to_bits() >> 32).hash(&mut hasher);
            }
            let is_same = |&(_, row): &(u64, u32)| {
                let row = block.rows.get(row as usize);
                row.constant == constant && terms(row).eq(local.iter().copied())
            };
            let (hash, next) = (hasher.finish(), block.losses.len() as u32);
            let row = known.entry(hash, is_same, |own| own.0).or_insert((hash, next)).get().1;
            if row == next {
                block.rows.push(&local, constant);
                block.losses.push(Loss::ZERO);
            }
            let loss = self.field.loss(ground).within(range(form, &self.bounds)).over(scale);
            if loss.is_hard() {
                block.magnification = block.magnification.max(largest);
            }
            block.losses[row as usize] += loss.times(self.field.sources[ground.rule as usize].weight);
            note(Share { row, rule: ground.rule, loss });
        }
        block
    }
}

impl Block {
    /// The number of reals.
    pub fn len(&self) -> usize {
        self.bounds.len()
    }

    /// The number of coefficients.
    pub fn entries(&self) -> usize {
        self.rows.iter().map(|row| row.reals.len()).sum()
    }

    /// The log mass of a block with one real or none.
    pub fn log_mass(&self) -> f64 {
        match self.len() {
            0 => -self.rows.iter().zip(&self.losses).map(|(row, loss)| loss.at(row.constant)).sum::<f64>(),
            _ => Line::new(self).log_mass,
        }
    }

    pub fn push(&mut self, terms: &[(VarId, f64)], constant: f64, loss: Loss) {
        self.rows.push(terms, constant);
        self.losses.push(loss);
    }

    /// The same box, with the rows to which `loss` gives one.
    pub fn selection(&self, loss: impl Fn(usize) -> Option<Loss>) -> Self {
        let mut part =
            Self { bounds: self.bounds.clone(), magnification: self.magnification, ..Self::default() };
        for (row, loss) in self.rows.iter().enumerate().filter_map(|(at, row)| Some((row, loss(at)?))) {
            part.push(&terms(row).collect::<Vec<_>>(), row.constant, loss);
        }
        part
    }

    /// Leaves only the walls, and returns the losses as they were.
    pub fn take_losses(&mut self) -> Vec<Loss> {
        let walls = self.losses.iter().map(Loss::walls).collect();
        std::mem::replace(&mut self.losses, walls)
    }

    /// For each real, its rows and its coefficients in them.
    pub fn columns(&self) -> Ragged<(u32, f64)> {
        let entries = self.rows.iter().zip(0..).flat_map(|(form, row)| {
            terms(form).map(move |(real, coefficient)| (real.index(), (row, coefficient)))
        });
        Ragged::grouped(self.len(), entries)
    }

    /// The centre of the box; for a very wide side, a point near zero.
    pub fn centre(&self) -> Vec<f64> {
        let centre = |&[lower, upper]: &[f64; 2]| {
            let inset = (0.5 * (upper - lower)).min(1.0 + 1e-3 * lower.abs().min(upper.abs()));
            if upper - lower < 100.0 {
                0.5 * (lower + upper)
            } else {
                0f64.clamp(lower + inset, upper - inset)
            }
        };
        self.bounds.iter().map(centre).collect()
    }

    /// The constraints alone, split into the sets of reals that they join. Each comes with its reals.
    pub fn polytopes(&self) -> Vec<(Vec<VarId>, Self)> {
        let hard = self.rows.iter().zip(&self.losses).filter(|own| own.1.is_hard());
        let mut sets = sumout_compile::DisjointSets::new(self.len());
        hard.clone().for_each(|(row, _)| sets.join(row.reals.iter().map(|real| real.index())));
        let (labels, count) = sets.labels();
        let empty = Self { magnification: self.magnification, ..Self::default() };
        let (mut parts, mut places) = (vec![(Vec::new(), empty); count], Vec::new());
        for (real, &label) in labels.iter().enumerate() {
            places.push(VarId(parts[label].0.len() as u32));
            parts[label].0.push(VarId(real as u32));
            parts[label].1.bounds.push(self.bounds[real]);
        }
        for (row, loss) in hard {
            let local: Vec<_> = terms(row).map(|(real, by)| (places[real.index()], by)).collect();
            parts[labels[row.reals[0].index()]].1.push(&local, row.constant, loss.walls());
        }
        parts
    }
}
