//! Problems that fall apart.

use sumout_model::VarId;

use super::{Incumbent, Solver};
use crate::Problem;

/// The connected sets among the vertices that are `open`, each sorted.
pub(super) fn connected<I: Iterator<Item = usize>>(
    mut open: Vec<bool>,
    neighbours: impl Fn(usize) -> I,
) -> Vec<Vec<usize>> {
    let mut parts = Vec::new();
    for start in 0..open.len() {
        if !std::mem::take(&mut open[start]) {
            continue;
        }
        let (mut part, mut visited) = (vec![start], 0);
        while let Some(&vertex) = part.get(visited) {
            part.extend(neighbours(vertex).filter(|&other| std::mem::take(&mut open[other])));
            visited += 1;
        }
        part.sort_unstable();
        parts.push(part);
    }
    parts
}

/// The variables of each component, smallest first. Those in no factor are together, as the first.
pub(super) fn components(problem: &Problem) -> Vec<Vec<usize>> {
    let incidence = problem.incidence();
    let neighbours = |variable: usize| {
        incidence[variable]
            .iter()
            .flat_map(|&factor| problem.scopes[factor as usize].iter().map(|other| other.index()))
    };
    let mut parts = connected(incidence.iter().map(|factors| !factors.is_empty()).collect(), neighbours);
    parts.sort_by_key(Vec::len);
    let alone: Vec<_> = (0..incidence.len()).filter(|&variable| incidence[variable].is_empty()).collect();
    parts.splice(..0, (!alone.is_empty()).then_some(alone));
    parts
}

/// The problem on each component, with no constant.
fn split(problem: &Problem, parts: &[Vec<usize>]) -> Vec<Problem> {
    let (mut inner, mut places) =
        (vec![Problem::default(); parts.len()], vec![(0, VarId(0)); problem.variables()]);
    for (index, part) in parts.iter().enumerate() {
        for &variable in part {
            places[variable] =
                (index, VarId(inner[index].unary.push(problem.unary[variable].iter().copied()) as u32));
        }
    }
    for (scope, costs) in problem.factors() {
        let own = &mut inner[places[scope[0].index()].0];
        own.scopes.push(scope.iter().map(|variable| places[variable.index()].1));
        own.costs.push(costs.iter().copied());
    }
    inner
}

impl Solver<'_> {
    /// Solves the components in turn. Each must leave room under the cutoff for the least costs of the others.
    pub(super) fn solve_components(
        &mut self,
        problem: &Problem,
        parts: &[Vec<usize>],
        best: &mut Incumbent,
    ) -> f64 {
        let (inner, shown) = (split(problem, parts), self.shown);
        self.room -= (problem.bytes() + 400 * parts.len()) as f64;
        let floors: Vec<f64> = inner.iter().map(Problem::floor).collect();
        let (mut labels, mut lower) = (
            best.labels.clone().unwrap_or_else(|| vec![0; problem.variables()]),
            problem.constant + floors.iter().sum::<f64>(),
        );
        let (mut is_complete, mut upper) = (true, problem.cost(&labels));
        self.work += 200.0 * parts.len() as f64 + 5.0 * problem.entries() as f64;
        for ((part, inner), floor) in parts.iter().zip(&inner).zip(floors) {
            if lower >= best.cutoff {
                return f64::INFINITY;
            }
            let start: Vec<_> = part.iter().map(|&variable| labels[variable]).collect();
            let (others, before) = (lower - floor, inner.cost(&start));
            let mut found = Incumbent::new(
                best.cutoff - others,
                best.step.max(self.margins.tolerance)
                    / if best.step > self.margins.tolerance { 1.0 } else { 16.0 },
            );
            found.consider(inner, &start);
            self.shown = shown.map(|(above, below)| {
                (above + if before.is_finite() { upper - before } else { f64::INFINITY }, below + others)
            });
            let bound = self.solve(inner, &mut found);
            self.shown = shown;
            part.iter()
                .zip(found.labels.iter().flatten())
                .for_each(|(&variable, &label)| labels[variable] = label);
            upper += if found.labels.is_some() && before.is_finite() { found.cost - before } else { 0.0 };
            is_complete &= bound.is_infinite();
            lower = others + bound.min(found.cost).max(floor);
        }
        self.offer(problem, best, &labels);
        if is_complete { f64::INFINITY } else { lower }
    }
}
