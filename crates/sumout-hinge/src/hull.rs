//! A block on the affine hull of its feasible set, where it has a density.
//!
//! Each equality in turn is reduced by the earlier ones, and then eliminates the real with its largest coefficient, the
//! last among equals. That fixes the measure, as it does when rules are written out as expressions. The bounds of an
//! eliminated real become constraints on the others.

use std::collections::BTreeSet;

use sumout_compile::settled;
use sumout_model::{Budget, Error, Form, Forms, Result, VarId};

use crate::block::Block;
use crate::face::Face;
use crate::field::{collect_terms, range, terms};
use crate::loss::Loss;

/// What is left of a coefficient is rounding if it is so small. The largest of its row was 1.
const CANCELLED: f64 = 1e-11;

/// The bytes that a coefficient takes, here and in a sampler.
const ENTRY_BYTES: f64 = 48.0;

#[derive(Clone, Default)]
struct Definition {
    terms: Vec<(VarId, f64)>,
    constant: f64,
}

#[derive(Clone)]
pub(crate) struct Hull {
    /// Over the reals that are left. It has the rows of the original, some perhaps constant, and then more walls.
    pub block: Block,
    /// Each original real in terms of those.
    pub images: Forms,
    /// The original number of each real that is left.
    pub kept: Vec<usize>,
    /// A point strictly inside.
    pub start: Vec<f64>,
}

impl Hull {
    pub fn of(block: &Block, budget: &Budget) -> Result<Self> {
        Self::new(block, &Face::new(block, budget)?, |_| false, budget)
    }

    /// The reals that `wanted` accepts are eliminated only where no other can be, which may change the measure.
    pub fn new(block: &Block, face: &Face, wanted: impl Fn(usize) -> bool, budget: &Budget) -> Result<Self> {
        let definitions = eliminate(block, face, wanted, budget)?;
        let kept: Vec<_> = (0..block.len()).filter(|&real| definitions[real].is_none()).collect();
        let renamed =
            |(real, by): (VarId, f64)| (VarId(kept.partition_point(|&own| own < real.index()) as u32), by);
        let mut images = Forms::default();
        for (real, definition) in (0..).map(VarId).zip(&definitions) {
            match definition {
                Some(own) => {
                    images.push(&own.terms.iter().copied().map(renamed).collect::<Vec<_>>(), own.constant)
                }
                None => images.push(&[renamed((real, 1.0))], 0.0),
            }
        }
        let start: Vec<_> = kept.iter().map(|&real| face.point[real]).collect();
        if kept.len() == block.len() {
            return Ok(Self { block: block.clone(), images, kept, start });
        }
        let bounds = kept.iter().map(|&real| block.bounds[real]).collect();
        let (mut reduced, mut entries) = (Block { bounds, magnification: 1.0, ..Block::default() }, 0);
        for (row, &loss) in block.rows.iter().zip(&block.losses) {
            let own = substituted(row, |real| Some(images.get(real.index())));
            let wall = if own.terms.is_empty() { [false; 2] } else { loss.wall };
            reduced.push(&own.terms, own.constant, Loss { wall, ..loss });
            entries += own.terms.len();
            check_size(entries, budget)?;
        }
        face.zeros.iter().for_each(|&row| reduced.losses[row].wall = [false; 2]);
        for real in (0..block.len()).filter(|&real| definitions[real].is_some()) {
            let (image, ends) = (images.get(real), block.bounds[real]);
            let (reach, own) = (range(image, &reduced.bounds), terms(image).collect::<Vec<_>>());
            for (end, is_passed) in [reach[0] < ends[0], reach[1] > ends[1]].into_iter().enumerate() {
                if is_passed && !own.is_empty() {
                    reduced.push(
                        &own,
                        image.constant - ends[end],
                        Loss { wall: [end == 1, end == 0], ..Loss::ZERO },
                    );
                }
            }
        }
        Ok(Self { block: reduced, images, kept, start })
    }

    /// The degrees of freedom.
    pub fn dimension(&self) -> usize {
        self.block.len()
    }
}

fn check_size(entries: usize, budget: &Budget) -> Result<()> {
    if entries as f64 * ENTRY_BYTES > budget.memory.0 {
        let limit = budget.memory;
        return Err(Error::OutOfBudget(format!(
            "substituting the equalities needs more than the limit of {limit}"
        )));
    }
    budget.check()
}

impl Definition {
    fn add(&mut self, times: f64, terms: impl Iterator<Item = (VarId, f64)>, constant: f64) {
        self.terms.extend(terms.map(|(real, by)| (real, times * by)));
        self.constant = settled(self.constant + times * constant, self.constant.abs());
    }
}

/// A form with some of its reals replaced.
fn substituted<'a>(form: Form<'_>, image: impl Fn(VarId) -> Option<Form<'a>>) -> Definition {
    let mut sum = Definition { terms: Vec::new(), constant: form.constant };
    for (real, by) in terms(form) {
        match image(real) {
            Some(image) => sum.add(by, terms(image), image.constant),
            None => sum.terms.push((real, by)),
        }
    }
    collect_terms(&mut sum.terms);
    sum
}

/// For each real that is eliminated, its value in terms of those that are not.
fn eliminate(
    block: &Block,
    face: &Face,
    wanted: impl Fn(usize) -> bool,
    budget: &Budget,
) -> Result<Vec<Option<Definition>>> {
    // Each definition is in terms of reals that no earlier one eliminates.
    let (mut order, mut turns) = (Vec::<(VarId, Definition)>::new(), vec![None; block.len()]);
    let pins =
        face.pinned.iter().map(|&(real, value)| Definition { terms: vec![(real, 1.0)], constant: -value });
    let zeros = face.zeros.iter().map(|&row| substituted(block.rows.get(row), |_| None));
    let mut entries = 0;
    for mut row in pins.chain(zeros) {
        reduce(&mut row, &order, &turns);
        row.terms.retain(|term| term.1.abs() > CANCELLED);
        let largest = row.terms.iter().fold(0.0, |largest, term| term.1.abs().max(largest));
        let merit =
            |&(real, by): &(VarId, f64)| (!wanted(real.index()) && by.abs() > 1e-4 * largest, by.abs());
        let pivot = row
            .terms
            .iter()
            .copied()
            .reduce(|best, own| if merit(&own) >= merit(&best) { own } else { best });
        if let Some((real, by)) = pivot {
            let mut definition = Definition::default();
            definition.add(-by.recip(), row.terms.into_iter().filter(|term| term.0 != real), row.constant);
            turns[real.index()] = Some(order.len());
            entries += definition.terms.len();
            order.push((real, definition));
        }
        check_size(entries, budget)?;
    }
    for turn in (0..order.len()).rev() {
        let mut definition = std::mem::take(&mut order[turn].1);
        reduce(&mut definition, &order, &turns);
        entries += definition.terms.len();
        order[turn].1 = definition;
        check_size(entries, budget)?;
    }
    Ok(turns.into_iter().map(|turn| turn.map(|turn| std::mem::take(&mut order[turn].1))).collect())
}

/// Substitutes until no eliminated real is left.
fn reduce(row: &mut Definition, order: &[(VarId, Definition)], turns: &[Option<usize>]) {
    let mut pending: BTreeSet<_> = row.terms.iter().filter_map(|term| turns[term.0.index()]).collect();
    let mut sums: std::collections::BTreeMap<_, _> =
        row.terms.drain(..).map(|(real, by)| (real, [by, by.abs()])).collect();
    while let Some(turn) = pending.pop_first() {
        let (real, definition) = &order[turn];
        let Some([times, _]) = sums.remove(real) else { continue };
        row.add(times, std::iter::empty(), definition.constant);
        for &(other, by) in &definition.terms {
            let sum = sums.entry(other).or_default();
            *sum = [sum[0] + times * by, sum[1] + (times * by).abs()];
            pending.extend(turns[other.index()]);
        }
    }
    let left = sums.into_iter().filter(|(_, [sum, size])| sum.abs() > CANCELLED * size);
    row.terms.extend(left.map(|(real, [sum, _])| (real, sum)));
}
