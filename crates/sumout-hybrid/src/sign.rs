//! Looks for a point of the support at which a factor is negative, so that probabilities can carry a warning.
//!
//! Factors that are plainly non-negative are skipped. The others are evaluated on a grid in each cell, up to its
//! corners. That decides linear weights; a narrow dip of a higher degree can be missed. If a factor dips, it is looked
//! at again, on just what the supports of the messages around it leave of its cells.

use rustc_hash::FxHashMap;
use sumout_compile::{Gate, GateId};
use sumout_model::{Budget, Interval, Rational, Result, to_f64};

use crate::cells::Decomposition;
use crate::fitted::{Supports, overlap, work};
use crate::ledger::Ledger;
use crate::messages::kept_and_summed;
use crate::placement::Placement;
use crate::posterior::Integrator;
use crate::states::JointState;
use crate::structure::Structure;
use crate::trapezoid::Line;

/// The gaps between grid points along each bounded side of a cell.
const GAPS: u8 = 8;
/// The share of a side that the grid keeps clear at each end, where rounding could take it outside.
const MARGIN: f64 = 1e-9;

pub(crate) fn finds_negative(structure: &Structure<'_>, budget: &Budget) -> Result<bool> {
    let (density, line, mut suspects) = (structure.density(), [Interval::default()], Vec::new());
    for (at, group) in structure.groups.iter().enumerate() {
        if group.terms.iter().all(|&term| density.circuit.is_plainly_non_negative(term)) {
            continue;
        }
        let mut cells = Decomposition::new(density, group, &[], budget);
        if any(JointState::all(density.variables, &group.discrete), |state| {
            dips(&mut cells, &state, [&line; 2])
        })? {
            if group.reals.is_empty() && group.discrete.is_empty() {
                return Ok(true);
            }
            suspects.push(at);
        }
    }
    if suspects.is_empty() {
        return Ok(false);
    }
    let (placement, work, quiet) = (Placement::new(structure), work(structure), budget.quiet());
    let supports = Integrator::new(structure, Supports(Ledger::new(budget)), &work, &quiet).posterior()?;
    let asked: Vec<_> = suspects.into_iter().map(|group| Some((placement.of_group(group), ()))).collect();
    let found = supports.descend(&asked, |site, up, down, _| {
        let (group, scope) = (&structure.groups[site.group], structure.tree.scope(site.node));
        let below = site.sibling.map_or(up, |sibling| supports.upward.message(sibling).message());
        let (_, discrete) = kept_and_summed([&group.discrete, &below.discrete], &[]);
        let mut cells = Decomposition::new(density, group, scope, budget);
        let is_negative = |state: JointState| {
            let heights = if group.is_edge() { &below.entry(&state)[..] } else { &line };
            dips(&mut cells, &state, [down.entry(&state), heights])
        };
        Ok(vec![any(JointState::all(density.variables, &discrete), is_negative)?])
    })?;
    Ok(found.contains(&Some(true)))
}

fn any<T>(mut items: impl Iterator<Item = T>, mut test: impl FnMut(T) -> Result<bool>) -> Result<bool> {
    items
        .find_map(|item| test(item).map(|holds| holds.then_some(())).transpose())
        .transpose()
        .map(|own| own.is_some())
}

/// Whether the weight is negative in a state, with the kept real and the other each in one of some intervals.
fn dips(
    cells: &mut Decomposition<'_>,
    state: &JointState,
    [across, heights]: [&[Interval]; 2],
) -> Result<bool> {
    let (all, rounded) = (cells.cells(state)?, |end: &Option<Rational>| end.as_ref().map(to_f64));
    let boxes = all
        .iter()
        .flat_map(|cell| across.iter().flat_map(move |x| heights.iter().map(move |y| (cell, x, y))));
    any(boxes, |(cell, x, y)| {
        cells.budget.check()?;
        let lines = [cell.shape.floor, cell.shape.ceiling].map(|line| line.map(|line| &cells.lines[line]));
        let range = overlap(&cell.shape.range, x)
            .and_then(|range| Line::meeting(range, lines, [y.lower.as_ref(), y.upper.as_ref()]));
        let Some(range) = range else { return Ok(false) };
        let lines = lines.map(|line| line.map(|line| [&line.slope, &line.intercept].map(to_f64)));
        let dips_at = |x: f64| {
            let [floor, ceiling] = lines.map(|line| line.map(|[slope, intercept]| slope * x + intercept));
            let from = floor.into_iter().chain(rounded(&y.lower)).reduce(f64::max);
            let to = ceiling.into_iter().chain(rounded(&y.upper)).reduce(f64::min);
            let heights = if cells.eliminated.is_some() { grid(from, to) } else { vec![0.0] };
            heights.into_iter().any(|y| {
                let Rounded { value, size, .. } =
                    evaluate(cells, cell.weight, [x, y], &mut FxHashMap::default());
                value < -1e-13 * size
            })
        };
        Ok(grid(rounded(&range.lower), rounded(&range.upper)).into_iter().any(dips_at))
    })
}

/// Evenly spaced points, or on an unbounded side ever more distant ones.
fn grid(from: Option<f64>, to: Option<f64>) -> Vec<f64> {
    let distances = (-4..=10).map(|power| 4f64.powi(power)).chain([MARGIN]);
    match (from, to) {
        (Some(from), Some(to)) => {
            let shares =
                (0..=GAPS).map(|step| (f64::from(step) / f64::from(GAPS)).clamp(MARGIN, 1.0 - MARGIN));
            shares.map(|share| from + (to - from) * share).collect()
        }
        (Some(from), None) => distances.map(|distance| from + distance).collect(),
        (None, Some(to)) => distances.map(|distance| to - distance).collect(),
        (None, None) => distances.flat_map(|distance| [-distance, distance]).collect(),
    }
}

/// A number, and what it would be if nothing had cancelled. Both are to be multiplied by `exp(scale)`, so that a sum
/// of exponentials keeps its sign where they all underflow.
#[derive(Clone, Copy)]
struct Rounded {
    value: f64,
    size: f64,
    scale: f64,
}

impl Rounded {
    fn new(value: f64, scale: f64) -> Self {
        Self { value, size: value.abs(), scale }
    }

    fn plus(self, other: Self) -> Self {
        if self.size == 0.0 || other.size == 0.0 {
            return if self.size == 0.0 { other } else { self };
        }
        let scale = self.scale.max(other.scale);
        let [own, others] = [self, other].map(|term| (term.scale - scale).exp());
        Self {
            value: own * self.value + others * other.value,
            size: own * self.size + others * other.size,
            scale,
        }
    }
}

/// A smooth weight at a point.
fn evaluate(
    cells: &Decomposition<'_>,
    id: GateId,
    point: [f64; 2],
    known: &mut FxHashMap<GateId, Rounded>,
) -> Rounded {
    if let Some(&known) = known.get(&id) {
        return known;
    }
    let (gate, zero) = (cells.weights().gate(id), Rounded::new(0.0, 0.0));
    let mut operands = gate.operands().iter().map(|&operand| evaluate(cells, operand, point, known));
    let result = match gate {
        Gate::Linear(form) => {
            let terms = form
                .terms()
                .iter()
                .map(|(real, by)| to_f64(by) * point[usize::from(Some(*real) != cells.kept)]);
            terms
                .chain([to_f64(form.constant())])
                .map(|term| Rounded::new(term, 0.0))
                .fold(zero, Rounded::plus)
        }
        Gate::Sum(_) => operands.fold(zero, Rounded::plus),
        Gate::Exp(_) => Rounded::new(1.0, operands.next().map_or(0.0, |own| own.value * own.scale.exp())),
        // A factor that is zero to within rounding is zero, and otherwise its rounding cannot change the sign.
        _ => {
            let (product, scale) = operands.fold((1.0, 0.0), |(product, scale), factor| {
                let is_zero = factor.value.abs() <= 1e-13 * factor.size;
                (if is_zero { 0.0 } else { product * factor.value }, scale + factor.scale)
            });
            let power = if let Gate::Power(_, exponent) = gate { *exponent } else { 1 };
            Rounded::new(product.powi(power), scale * f64::from(power))
        }
    };
    known.insert(id, result);
    result
}
