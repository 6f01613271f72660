//! Presolve, and the independent components that are left.
//!
//! A constraint on one free real becomes a bound, and one that holds only at a corner of the box pins its reals there.
//! That is repeated until nothing changes. A loss that is zero on the whole box then joins no reals.

use sumout_compile::{DisjointSets, Evaluator, Lanes, Literal, variables_in};
use sumout_model::{Budget, Ragged, Result, VarId};

use crate::field::{Field, Ground, contradiction, range, terms};
use crate::loss::{Loss, SIGNS};

/// A constraint that is missed by no more than this is held: its numbers are rounded.
pub(crate) const ROUNDING: f64 = 1e-9;

/// Bounds that are so close, relative to their size, are one value.
const MEETING: f64 = 1e-13;

/// The component of a real that has one value.
const FIXED: u32 = u32::MAX;

pub(crate) struct Split<'a> {
    pub field: &'a Field<'a>,
    /// Those of the field, tightened.
    pub bounds: Vec<[f64; 2]>,
    /// The reals of each component, in increasing order.
    pub reals: Ragged<VarId>,
    /// The forms of each component.
    pub grounds: Ragged<Ground>,
    /// For each source, the loss at unit weight of the forms in which every real is fixed.
    pub settled: Vec<f64>,
    /// The conditions of the field, each with its component.
    pub conditions: Vec<(usize, Literal)>,
    components: Vec<u32>,
}

impl<'a> Split<'a> {
    /// Rules of weight zero are left out.
    pub fn new(field: &'a Field<'a>, budget: &Budget) -> Result<Self> {
        let bounds = tightened(field, budget)?;
        let is_free = |real: &&VarId| bounds[real.index()][0] < bounds[real.index()][1];
        let (mut sets, mut settled) = (DisjointSets::new(bounds.len()), vec![0.0; field.sources.len()]);
        // A free real of each form that matters.
        let mut anchors = Vec::with_capacity(field.sources.iter().map(|source| source.forms.len()).sum());
        for ground in field.grounds() {
            if anchors.len() % 4096 == 0 {
                budget.check()?;
            }
            let (form, loss) = (field.form(ground), field.loss(ground));
            let (mut free, range) = (form.reals.iter().filter(is_free), range(form, &bounds));
            let is_idle =
                field.sources[ground.rule as usize].weight == 0.0 || loss.within(range) == Loss::ZERO;
            anchors.push(match free.next() {
                None => {
                    settled[ground.rule as usize] += loss.at(range[0]);
                    FIXED
                }
                Some(_) if is_idle || (loss.is_hard() && free.clone().next().is_none()) => FIXED,
                Some(first) => {
                    free.for_each(|other| _ = sets.link(first.index(), other.index()));
                    first.0
                }
            });
        }
        let mut conditions = Vec::new();
        for &condition in field.conditions.iter().flatten() {
            let mut reals = variables_in(&field.model.expressions, condition.formula);
            reals.retain(|real| is_free(&real));
            sets.join(reals.iter().map(|real| real.index()));
            match reals.first() {
                Some(&real) => conditions.push((real, condition)),
                None if holds_at(field, condition, &bounds, budget)? => {}
                None => return Err(contradiction()),
            }
        }
        let (labels, count) = sets.labels();
        let (mut numbers, mut count) = (vec![FIXED; count], 0);
        let mut components = vec![FIXED; bounds.len()];
        for real in (0..bounds.len()).filter(|&real| is_free(&&VarId(real as u32))) {
            if numbers[labels[real]] == FIXED {
                (numbers[labels[real]], count) = (count, count + 1);
            }
            components[real] = numbers[labels[real]];
        }
        let reals = (0..).zip(&components).filter(|own| *own.1 != FIXED);
        let reals = Ragged::grouped(count as usize, reals.map(|(real, &own)| (own as usize, VarId(real))));
        let kept = field.grounds().zip(&anchors).filter(|own| *own.1 != FIXED);
        let kept = kept.map(|(ground, &anchor)| (components[anchor as usize] as usize, ground));
        let grounds = Ragged::grouped(count as usize, kept);
        let conditions =
            conditions.into_iter().map(|(real, own)| (components[real.index()] as usize, own)).collect();
        Ok(Self { field, bounds, reals, grounds, settled, conditions, components })
    }

    /// The number of components.
    pub fn len(&self) -> usize {
        self.reals.len()
    }

    /// The component of a real; `None` if it has one value.
    pub fn component(&self, real: VarId) -> Option<usize> {
        Some(self.components[real.index()]).filter(|&own| own != FIXED).map(|own| own as usize)
    }

    /// A point with the right value for each fixed real.
    pub fn corner(&self) -> Vec<f64> {
        self.bounds.iter().map(|bounds| bounds[0]).collect()
    }

    /// The energy that belongs to no component.
    pub fn constant(&self) -> f64 {
        let weighted =
            self.field.sources.iter().zip(&self.settled).map(|(source, loss)| source.weight * loss);
        weighted.fold(self.field.constant, |sum, own| sum + own)
    }
}

/// For a condition whose reals are all fixed.
fn holds_at(field: &Field<'_>, condition: Literal, bounds: &[[f64; 2]], budget: &Budget) -> Result<bool> {
    let evaluator = Evaluator::new(field.model, &Default::default(), &[condition.formula], budget)?;
    let point: Vec<_> = bounds.iter().map(|own| [own[0]]).collect();
    Ok(evaluator
        .evaluate(&mut Lanes(&point), &mut Vec::new())
        .all(|value| (value[0] != 0.0) == condition.holds))
}

fn tightened(field: &Field<'_>, budget: &Budget) -> Result<Vec<[f64; 2]>> {
    let mut bounds = field.bounds.clone();
    if bounds.iter().any(|[lower, upper]| lower > upper) {
        return Err(contradiction());
    }
    let constraints = field.constraints();
    let uses = constraints
        .iter()
        .zip(0u32..)
        .flat_map(|(&ground, at)| field.form(ground).reals.iter().map(move |real| (real.index(), at)));
    let uses = Ragged::grouped(bounds.len(), uses);
    let mut pending: std::collections::VecDeque<u32> = (0..constraints.len() as u32).collect();
    let (mut is_pending, mut changed, mut steps) = (vec![true; constraints.len()], Vec::new(), 0u32);
    while let Some(at) = pending.pop_front() {
        steps = steps.wrapping_add(1);
        if steps % 256 == 0 {
            budget.check()?;
        }
        tighten(field, constraints[at as usize], &mut bounds, &mut changed)?;
        is_pending[at as usize] = false;
        for &other in changed.drain(..).flat_map(|real: VarId| &uses[real.index()]) {
            if !std::mem::replace(&mut is_pending[other as usize], true) {
                pending.push_back(other);
            }
        }
    }
    Ok(bounds)
}

fn tighten(
    field: &Field<'_>,
    ground: Ground,
    bounds: &mut [[f64; 2]],
    changed: &mut Vec<VarId>,
) -> Result<()> {
    let form = field.form(ground);
    for side in (0..2).filter(|&side| field.loss(ground).wall[side]) {
        // The constraint is that the form, times this sign, is at most zero.
        let sign = SIGNS[side];
        let (least, size) = (sign * range(form, bounds)[side], form.constant.abs());
        if least > ROUNDING + MEETING * size {
            return Err(contradiction());
        }
        let (mut rest, mut free) = (form.constant, Vec::new());
        for (real, coefficient) in terms(form) {
            match bounds[real.index()] {
                [lower, upper] if lower == upper => rest += coefficient * lower,
                _ => free.push((real, coefficient)),
            }
        }
        let is_forcing = least >= -MEETING * size;
        for &(real, coefficient) in free.iter().filter(|_| is_forcing || free.len() == 1) {
            let (before, end) = (bounds[real.index()], usize::from(sign * coefficient > 0.0));
            let limit = if is_forcing { before[1 - end] } else { 0.0 - rest / coefficient };
            let own = &mut bounds[real.index()];
            own[end] = limit.clamp(before[0], before[1]);
            if own[1] - own[0] < MEETING * own[end].abs() && own[end].is_finite() {
                own[end] = own[1 - end];
            }
            changed.extend((*own != before).then_some(real));
        }
    }
    Ok(())
}
