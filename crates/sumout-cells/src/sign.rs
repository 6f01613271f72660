//! Looks for a point at which a factor is negative, so that probabilities can carry a warning.
//!
//! Factors that are plainly non-negative are skipped. The others are evaluated at corners of the box and at random
//! points in it, under the constraints on their own variables. A narrow dip can be missed. A factor that dips is
//! cleared if the other constraints leave no volume where it can be negative.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rustc_hash::FxHashMap;
use sumout_compile::{Circuit, Evaluator, Gate, GateId};
use sumout_convex::{Halt, Step};
use sumout_model::{Column, Domain, Evidence, Relation, Samples, to_f64};

use crate::portfolio::Portfolio;
use crate::reductions::export;
use crate::residual::News;
use crate::space::Space;
use crate::task::Task;

const POINTS: usize = 128;
/// The most factors of one part that are looked at.
const MAX_SUSPECTS: usize = 200;

pub(crate) fn finds_negative(space: &mut Space<'_>, portfolio: &mut Portfolio, part: &Task) -> Step<bool> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let suspects = part.factors.iter().filter(|&&factor| !space.circuit.is_plainly_non_negative(factor));
    for suspect in suspects.take(MAX_SUSPECTS).copied().collect::<Vec<_>>() {
        let (scope, mut factors) = (space.scope(suspect), vec![suspect]);
        for &other in &part.factors {
            if space.constraint(other).is_some() && space.scope(other).iter().all(|own| scope.contains(own)) {
                factors.push(other);
            }
        }
        let model = export(space, &Task { variables: scope.to_vec(), ..Task::default() }, &factors)?.model;
        let columns =
            model.variables.ids().map(|own| points(model.variables.domain(own), &mut random)).collect();
        let evaluator = Evaluator::new(&model, &Evidence::default(), &model.weights, &space.meter.budget)?;
        let values = evaluator.columns(&Samples { rows: POINTS, columns });
        let largest = values[0]
            .iter()
            .filter(|value| value.is_finite())
            .fold(0.0, |largest: f64, value| largest.max(value.abs()));
        if (0..POINTS).any(|row| values.iter().map(|column| column[row]).product::<f64>() < -1e-12 * largest)
            && !is_cleared(space, portfolio, part, suspect)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the constraints of a part are shown to rule out the places where a factor may be negative.
fn is_cleared(space: &mut Space<'_>, portfolio: &mut Portfolio, part: &Task, suspect: GateId) -> Step<bool> {
    let formula = may_be_negative(&mut space.circuit, suspect, &mut FxHashMap::default());
    let mut factors = vec![space.circuit.add(Gate::Ite([formula, GateId::ONE, GateId::ZERO]))];
    factors.extend(part.factors.iter().filter(|&&factor| space.constraint(factor).is_some()));
    space.meter.allow(f64::INFINITY);
    let Some(factors) = space.restrict(&factors, &part.cell, &News::anything())? else { return Ok(true) };
    for task in (Task { factors, ..part.clone() }).components(space)? {
        // This is no part of the answer, so its method is not to be named.
        let leader = portfolio.leader;
        let volume = portfolio.solve(space, &task, (None, None), false);
        portfolio.leader = leader;
        space.meter.allow(f64::INFINITY);
        match volume {
            Ok(volume) if volume.is_zero() => return Ok(true),
            Err(fault @ Halt::Fault(_)) => return Err(fault),
            _ => {}
        }
    }
    Ok(false)
}

/// A formula of linear comparisons that holds wherever a term is negative.
fn may_be_negative(circuit: &mut Circuit, term: GateId, known: &mut FxHashMap<GateId, GateId>) -> GateId {
    if circuit.is_plainly_non_negative(term) {
        return GateId::FALSE;
    }
    if let Some(&formula) = known.get(&term) {
        return formula;
    }
    let (gate, is_linear) = (
        circuit.gate(term).clone(),
        circuit.degree(term) <= 1 && circuit.transcendental_part(term).is_none(),
    );
    let mut of = |part: GateId| may_be_negative(circuit, part, known);
    let formula = match gate {
        Gate::Ite([condition, then, otherwise]) => Gate::Ite([condition, of(then), of(otherwise)]),
        Gate::Linear(_) | Gate::Sum(_) | Gate::Select(..) if is_linear => Gate::Compare(Relation::Less, term),
        _ => Gate::Or(gate.operands().iter().map(|&part| of(part)).collect()),
    };
    let formula = circuit.add(formula);
    *known.entry(term).or_insert(formula)
}

/// Half of the values of a bounded real are next to its ends. Those of an unbounded one are of many sizes.
fn points(domain: &Domain, random: &mut Xoshiro256PlusPlus) -> Column {
    let Domain::Real(range) = domain else {
        return Column::States(
            (0..POINTS).map(|_| random.random_range(0..domain.states().unwrap_or(1))).collect(),
        );
    };
    let ends = [&range.lower, &range.upper].map(|end| end.as_ref().map(to_f64));
    let point = |row: usize| {
        let (share, distance): (f64, _) = (random.random(), 4f64.powf(random.random_range(-4.0..10.0)));
        match ends {
            [Some(from), Some(to)] if row < POINTS / 2 => {
                from + (to - from) * (1e-6 * share + (1.0 - 1e-6) * share.round())
            }
            [Some(from), Some(to)] => from + (to - from) * share,
            [Some(from), None] => from + distance,
            [None, Some(to)] => to - distance,
            [None, None] => distance.copysign(share - 0.5),
        }
    };
    Column::Values((0..POINTS).map(point).collect())
}
