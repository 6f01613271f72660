//! Estimated slices: draws are counted on a grid and blurred.
//!
//! Constraints on the two reals alone are known exactly. They mask the result, and the blur is divided by that of the
//! mask, so the density neither leaks over such an edge nor fades before it.

use sumout::{Forms, Result, RuleKind, VarId, to_f64};
use sumout_compile::{Evaluator, Factorisation, Gate, GateId, Lanes};

use super::slices::{self, STEPS, Slice};
use crate::axis::{self, Axis};
use crate::curve::{Curve, grid};
use crate::subject::Subject;
use crate::svg::Point;

/// The cells along each side.
const CELLS: usize = 160;

pub fn slices(subject: &Subject, reals: [VarId; 2], draws: &[Vec<f64>]) -> Result<Vec<Slice>> {
    let axis_of = |values: &[f64]| {
        let mut values = values.to_vec();
        values.sort_unstable_by(f64::total_cmp);
        axis::padded(axis::view_of_sorted(&values)).map(|range| Axis { range, length: CELLS as f64 })
    };
    let axes = [axis_of(&draws[0])?, axis_of(&draws[1])?];
    let steps = axes.map(|axis| (axis.range[1] - axis.range[0]) / CELLS as f64);
    let mask = Mask::new(subject, reals)?;

    let (mut counts, mut room) = (vec![0.0; CELLS * CELLS], vec![0.0; CELLS * CELLS]);
    for (&x, &y) in draws[0].iter().zip(&draws[1]) {
        let place = [axes[0].at(x), axes[1].at(y)];
        if place.iter().all(|place| (0.0..CELLS as f64).contains(place)) {
            counts[place[0] as usize * CELLS + place[1] as usize] += 1.0;
        }
    }
    let mut allows = mask.test();
    for (cell, room) in room.iter_mut().enumerate() {
        for offset in [[0.125, 0.375], [0.375, 0.875], [0.625, 0.125], [0.875, 0.625]] {
            let corner = [cell / CELLS, cell % CELLS];
            let point = [0, 1].map(|at| axes[at].range[0] + (corner[at] as f64 + offset[at]) * steps[at]);
            *room += f64::from(allows(point)) / 4.0;
        }
    }
    // The width of the kernel shrinks as in Scott's rule.
    let reach = (75.0 * (draws[0].len() as f64).powf(-1.0 / 6.0)) as usize;
    let [counts, room] = [counts, room].map(|cells| blurred(&blurred(&cells, reach), reach));
    let scale = 1.0 / (draws[0].len() as f64 * steps[0] * steps[1]);

    slices::sweep(&grid(axes[0].range, STEPS, &[]), |x| {
        let mut allows = mask.test();
        Curve::trace(&grid(axes[1].range, 2 * STEPS, &[]), |y| {
            let place = [axes[0].at(x), axes[1].at(y)];
            let room = interpolated(&room, place);
            Ok(if room > 0.0 && allows([x, y]) { scale * interpolated(&counts, place) / room } else { 0.0 })
        })
    })
}

/// Smooths along the rows with a biweight kernel, and swaps rows with columns.
fn blurred(cells: &[f64], reach: usize) -> Vec<f64> {
    let smoothed = |cell: usize| {
        let (row, column) = (cell % CELLS, cell / CELLS);
        let weight =
            |other: usize| (1.0 - (other.abs_diff(column) as f64 / (reach + 1) as f64).powi(2)).powi(2);
        let near = column.saturating_sub(reach)..CELLS.min(column + reach + 1);
        near.map(|other| weight(other) * cells[row * CELLS + other]).sum()
    };
    (0..cells.len()).map(smoothed).collect()
}

/// Between the centres of the four cells around a place.
fn interpolated(cells: &[f64], place: Point) -> f64 {
    let [across, up] = place.map(|place| {
        let place = (place - 0.5).clamp(0.0, (CELLS - 1) as f64);
        let first = (place as usize).min(CELLS - 2);
        [(first, 1.0 - (place - first as f64)), (first + 1, place - first as f64)]
    });
    across.iter().flat_map(|(row, a)| up.map(|(column, b)| a * b * cells[row * CELLS + column])).sum()
}

/// The bounds of two reals, and the constraints that have no other variable.
struct Mask {
    reals: [VarId; 2],
    bounds: [[f64; 2]; 2],
    constraints: Evaluator,
    /// Of hard rules: none may be positive.
    forms: Forms,
}

impl Mask {
    fn new(subject: &Subject, reals: [VarId; 2]) -> Result<Self> {
        let mut model = subject.model.clone();
        model.weights.clear();
        let mut rules = std::mem::take(&mut model.rules);
        rules.retain(|rule| !matches!(rule.kind, RuleKind::Soft { .. }));
        let mut forms = Forms::default();
        for rule in &rules {
            for form in rule
                .forms
                .iter()
                .filter(|form| !form.reals.is_empty() && form.reals.iter().all(|real| reals.contains(real)))
            {
                for sign in if rule.kind == RuleKind::Equal { &[1.0, -1.0][..] } else { &[1.0] } {
                    let terms: Vec<_> = form
                        .reals
                        .iter()
                        .zip(form.coefficients)
                        .map(|(&real, by)| (real, sign * by))
                        .collect();
                    forms.push(&terms, sign * form.constant);
                }
            }
        }
        subject.given.iter().try_for_each(|condition| model.require(condition.expression))?;
        let (density, _) = Factorisation::new(&model, &subject.observed, &[], &subject.budget)?;
        let own = density.factors.iter().filter(|factor| {
            matches!(density.circuit.gate(factor.term), Gate::Ite([_, GateId::ONE, GateId::ZERO]))
                && factor.scope.iter().all(|variable| reals.contains(variable))
        });
        let constraints =
            Evaluator::of_gates(&density.circuit, &own.map(|factor| factor.term).collect::<Vec<_>>());
        let bounds = reals.map(|real| {
            let sumout::Interval { lower, upper } = density.bounds(real);
            [lower.as_ref().map_or(f64::NEG_INFINITY, to_f64), upper.as_ref().map_or(f64::INFINITY, to_f64)]
        });
        Ok(Self { reals, bounds, constraints, forms })
    }

    /// Tells whether a point is allowed.
    fn test(&self) -> impl FnMut(Point) -> bool {
        let mut values = vec![[0.0]; self.reals[0].max(self.reals[1]).index() + 1];
        let mut scratch = Vec::new();
        move |point| {
            (0..2).for_each(|at| values[self.reals[at].index()] = [point[at]]);
            (0..2).all(|at| (self.bounds[at][0]..=self.bounds[at][1]).contains(&point[at]))
                && self.forms.iter().all(|form| form.at(values.as_flattened()) <= 0.0)
                && self.constraints.evaluate(&mut Lanes(&values), &mut scratch).all(|[holds]| *holds != 0.0)
        }
    }
}
