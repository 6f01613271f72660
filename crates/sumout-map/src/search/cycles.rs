//! Tightening the relaxation with frustrated triangles and squares (Sontag et al., "Tightening LP relaxations
//! for MAP using message passing", 2008).
//!
//! A cycle takes the costs of its edges, and gives each back an equal share of its min-marginal. What it keeps
//! is never negative, so the bound stays a bound; but the dual no longer adds up to the whole cost, so this
//! works on a copy. A frustrated cycle has an edge that any assignment violates, so the search starts from those.

use rand::seq::{IndexedRandom, SliceRandom};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::dual::Dual;
use super::local::Neighbourhoods;
use super::{Incumbent, Solver};
use crate::problem::FORBIDDEN;

/// The cycles tried through each violated edge, in one round.
const TRIES: usize = 4;
/// The passes between two rounds of adding cycles.
const PASSES: usize = 10;

/// A variable, and the factor that joins it to the next.
type Corners = SmallVec<[(usize, u32); 4]>;

/// Costs over the remaining labels of two variables.
#[derive(Clone, Default)]
struct Matrix {
    columns: usize,
    costs: SmallVec<[f64; 4]>,
}

impl Matrix {
    /// The product in which sums are minima and products are sums.
    fn then(&self, next: &Self) -> Self {
        let mut costs: SmallVec<_> =
            smallvec::smallvec![FORBIDDEN; self.costs.len() / self.columns * next.columns];
        for (least, row) in costs.chunks_exact_mut(next.columns).zip(self.costs.chunks_exact(self.columns)) {
            for (first, onward) in row.iter().zip(next.costs.chunks_exact(next.columns)) {
                least.iter_mut().zip(onward).for_each(|(least, second)| {
                    *least = if first + second < *least { first + second } else { *least }
                });
            }
        }
        Self { columns: next.columns, costs }
    }

    fn transposed_at(&self, row: usize, column: usize) -> f64 {
        self.costs[column * self.columns + row]
    }
}

struct Cycle {
    corners: Corners,
    /// What it keeps of each edge, over all labels of both ends.
    kept: Vec<Vec<f64>>,
}

pub(super) struct Tightened<'a> {
    pub dual: Dual<'a>,
    /// The pairwise factor between two variables, both ways round, and the neighbours that way of each.
    edges: FxHashMap<(usize, usize), u32>,
    neighbours: Vec<Vec<usize>>,
    cycles: Vec<Cycle>,
    known: FxHashSet<SmallVec<[u32; 4]>>,
    bytes: usize,
}

impl<'a> Tightened<'a> {
    pub fn new(dual: Dual<'a>) -> Self {
        let (mut edges, mut neighbours) = (FxHashMap::default(), vec![Vec::new(); dual.problem.variables()]);
        for (scope, factor) in dual.problem.scopes.iter().zip(0..).filter(|(scope, _)| scope.len() == 2) {
            for (from, to) in [(scope[0].index(), scope[1].index()), (scope[1].index(), scope[0].index())] {
                edges.insert((from, to), factor);
                neighbours[from].push(to);
            }
        }
        Self { dual, edges, neighbours, cycles: Vec::new(), known: FxHashSet::default(), bytes: 0 }
    }

    /// The costs around a cycle: of each edge in the dual, plus what the cycle keeps of it.
    fn matrices(&mut self, corners: &Corners, kept: Option<&[Vec<f64>]>) -> SmallVec<[Matrix; 4]> {
        let dual = &self.dual;
        let matrix = |side: usize| {
            let ((from, factor), to) = (corners[side], corners[(side + 1) % corners.len()].0);
            let cells = dual
                .labels(from)
                .iter()
                .flat_map(|&row| dual.labels(to).iter().map(move |&column| (row, column)));
            let cost = |(row, column): (u32, u32)| {
                let own = kept.map_or(0.0, |kept| {
                    kept[side][row as usize * dual.problem.unary[to].len() + column as usize]
                });
                own + dual.entry(factor, |_, variable| if variable.index() == from { row } else { column })
            };
            Matrix { columns: dual.labels(to).len(), costs: cells.map(cost).collect() }
        };
        let matrices: SmallVec<[Matrix; 4]> = (0..corners.len()).map(matrix).collect();
        self.dual.work += matrices
            .iter()
            .map(|matrix| 100.0 + (matrix.costs.len() * (15 + matrix.columns)) as f64)
            .sum::<f64>();
        matrices
    }

    /// The cheapest way round from the end of one side to its start.
    fn rest(matrices: &[Matrix], side: usize) -> Matrix {
        let other = |step: usize| &matrices[(side + step) % matrices.len()];
        (3..matrices.len()).fold(other(1).then(other(2)), |path, step| path.then(other(step)))
    }

    fn is_open(&self, corners: &Corners) -> bool {
        corners.iter().all(|&(_, factor)| self.dual.is_active(factor))
    }

    /// By how much a new cycle is sure to raise the bound.
    fn gain(&mut self, corners: &Corners) -> f64 {
        let matrices = self.matrices(corners, None);
        let (first, rest) = (&matrices[0], Self::rest(&matrices, 0));
        let around = first
            .costs
            .iter()
            .enumerate()
            .map(|(cell, cost)| cost + rest.transposed_at(cell / first.columns, cell % first.columns));
        around.fold(FORBIDDEN, f64::min)
    }

    fn update(&mut self, cycle: &mut Cycle) {
        let matrices = self.matrices(&cycle.corners, Some(&cycle.kept));
        for (side, matrix) in matrices.iter().enumerate() {
            let (rest, (from, factor), to) = (
                Self::rest(&matrices, side),
                cycle.corners[side],
                cycle.corners[(side + 1) % matrices.len()].0,
            );
            for (cell, &cost) in matrix.costs.iter().enumerate() {
                let (row, column) = (cell / matrix.columns, cell % matrix.columns);
                let share = (cost + rest.transposed_at(row, column)) / matrices.len() as f64;
                let (row, column) = (self.dual.labels(from)[row], self.dual.labels(to)[column]);
                cycle.kept[side][row as usize * self.dual.problem.unary[to].len() + column as usize] =
                    if share < FORBIDDEN { cost - share } else { share };
                self.dual.set_entry(
                    factor,
                    |_, variable| if variable.index() == from { row } else { column },
                    share,
                );
            }
        }
    }
}

impl Solver<'_> {
    /// Adds and updates cycles for about `effort` predicted nanoseconds. Returns whether some assignment may
    /// still beat the incumbent.
    pub(super) fn tighten(
        &mut self,
        tight: &mut Tightened<'_>,
        near: &Neighbourhoods<'_>,
        best: &mut Incumbent,
        effort: f64,
    ) -> bool {
        let until = self.work + effort;
        loop {
            let before = tight.dual.state.bound;
            let mut labels = tight.dual.round();
            let added = self.add_cycles(tight, &labels, until);
            self.work += near.descend(&mut labels);
            self.offer(tight.dual.problem, best, &labels);
            if tight.cycles.is_empty() {
                return true;
            }
            let mut cycles = std::mem::take(&mut tight.cycles);
            for pass in 0..PASSES {
                cycles.retain(|cycle| tight.is_open(&cycle.corners));
                cycles.iter_mut().for_each(|cycle| tight.update(cycle));
                if !tight.dual.pass(pass % 2 == 0, best.cutoff) {
                    return false;
                }
                if !self.spend(std::mem::take(&mut tight.dual.work)) {
                    break;
                }
            }
            tight.cycles = cycles;
            self.show(best, tight.dual.state.bound);
            let has_stalled = added == 0 && tight.dual.state.bound - before < 1e-4 * (best.cutoff - before);
            if has_stalled || self.work > until || !self.spend(0.0) {
                return true;
            }
        }
    }

    fn add_cycles(&mut self, tight: &mut Tightened<'_>, labels: &[u32], until: f64) -> usize {
        let dual = &tight.dual;
        let is_violated = |&(scope, factor): &(&[sumout_model::VarId], u32)| {
            scope.len() == 2
                && dual.is_active(factor)
                && dual.entry(factor, |_, variable| labels[variable.index()]) > self.margins.tolerance
        };
        let mut violated: Vec<_> = dual
            .problem
            .scopes
            .iter()
            .zip(0..)
            .filter(is_violated)
            .map(|(scope, _)| [scope[0].index(), scope[1].index()])
            .collect();
        violated.shuffle(&mut self.random);
        let mut found = Vec::new();
        for [a, b] in violated.into_iter().flat_map(|edge| [edge; TRIES]) {
            let Some(corners) = self.random_cycle(tight, a, b).filter(|corners| tight.is_open(corners))
            else {
                continue;
            };
            let mut factors: SmallVec<[u32; 4]> = corners.iter().map(|corner| corner.1).collect();
            factors.sort_unstable();
            if !tight.known.contains(&factors) {
                found.push((tight.gain(&corners), factors, corners));
            }
            if self.work + tight.dual.work > until {
                break;
            }
        }
        found.retain(|(gain, ..)| *gain > self.margins.tolerance);
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (before, problem) = (tight.cycles.len(), tight.dual.problem);
        for (_, factors, corners) in found.into_iter().take(20 + problem.variables() / 4) {
            let entries = corners.iter().map(|&(_, factor)| problem.costs[factor as usize].len());
            if (tight.bytes as f64) < self.room / 4.0 && tight.known.insert(factors) {
                tight.bytes += 200 + 8 * entries.clone().sum::<usize>();
                let kept = entries.map(|entries| vec![0.0; entries]).collect();
                tight.cycles.push(Cycle { corners, kept });
            }
        }
        tight.cycles.len() - before
    }

    /// A triangle through an edge, or else a square.
    fn random_cycle(&mut self, tight: &Tightened<'_>, a: usize, b: usize) -> Option<Corners> {
        let edge = |from: usize, to: usize| Some((from, *tight.edges.get(&(from, to))?));
        for _ in 0..8 {
            let (&c, &d) = (
                tight.neighbours[b].choose(&mut self.random)?,
                tight.neighbours[a].choose(&mut self.random)?,
            );
            self.work += 40.0;
            let triangle = || [edge(a, b), edge(b, c), edge(c, a)].into_iter().collect::<Option<Corners>>();
            let square = || [edge(a, b), edge(b, c), edge(c, d), edge(d, a)].into_iter().collect();
            if let Some(cycle) = triangle().or_else(square).filter(|_| c != a && d != b) {
                return Some(cycle);
            }
        }
        None
    }
}
