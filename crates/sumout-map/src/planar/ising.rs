//! Rewrites a binary pairwise problem as a constant plus the weight of a cut.
//!
//! A 2 × 2 table is a constant, a *coupling* that is paid when its variables differ, and a *field* on each,
//! that is paid when it is 1. A variable's fields add up to a coupling with the *ground*, an extra vertex that
//! is always 0. Variables that forbidden entries force to be equal, opposite or fixed become one vertex.
//! Weights that cancel, up to the rounding of the entries that they came from, leave no edge.

use sumout_model::Result;

use super::unsupported;
use crate::Problem;
use crate::parities::Parities;

/// Variable `v` is vertex `v + 1`.
const GROUND: u32 = 0;

/// The error of a weight, relative to the largest entries of the tables that it came from.
const ROUNDING: f64 = 4.0 * f64::EPSILON;

/// A simple graph with weights, whose cuts cost what the problem's assignments do.
pub(super) struct Ising {
    pub vertices: usize,
    pub ends: Vec<[u32; 2]>,
    pub weights: Vec<f64>,
    pub constant: f64,
    /// The sum of the largest magnitude of each table.
    pub magnitude: f64,
    /// For each vertex, the one that stands for it in the graph, and whether they differ.
    roots: Vec<(u32, bool)>,
}

/// A sum, and a bound on its error.
#[derive(Clone, Copy, Default)]
struct Weight {
    value: f64,
    error: f64,
}

impl Weight {
    /// A symmetric table gives a field of exactly zero, which must not hide a small one from another table.
    fn new(value: f64, magnitude: f64) -> Self {
        Self { value, error: if value == 0.0 { 0.0 } else { ROUNDING * magnitude } }
    }

    fn add(&mut self, other: Self) {
        self.value += other.value;
        self.error += other.error + f64::EPSILON / 2.0 * self.value.abs();
    }

    fn is_real(self) -> bool {
        self.value.abs() > self.error
    }
}

impl Ising {
    /// The graph of a problem, or `None` if its forbidden entries leave no assignment.
    pub fn of(problem: &Problem) -> Result<Option<Self>> {
        let (variables, factors) = (problem.variables(), problem.scopes.len());
        if problem.unary.items().len() != 2 * variables {
            return Err(unsupported("a variable has more than two states"));
        } else if problem.scopes.items().len() != 2 * factors {
            return Err(unsupported("a factor has more than two variables"));
        } else if variables >= 3 && factors > 3 * variables - 6 {
            return Err(unsupported("it has too many edges"));
        }
        let mut ties = Parities::new(variables + 1);
        for (ends, table) in tables(problem).filter(|(_, table)| table.iter().any(|cost| cost.is_infinite()))
        {
            if !apply_forbidden(ends, table, &mut ties)? {
                return Ok(None);
            }
        }
        let mut ising = Self {
            vertices: variables + 1,
            ends: Vec::with_capacity(factors),
            weights: Vec::with_capacity(factors),
            constant: problem.constant,
            magnitude: problem.constant.abs(),
            roots: (0..=variables as u32).map(|vertex| ties.root(vertex)).collect(),
        };
        ising.add_tables(problem);
        if !(4.0 * ising.magnitude).is_finite() {
            return if problem.constant.is_finite() {
                Err(unsupported("its costs overflow"))
            } else {
                Ok(None)
            };
        }
        Ok(Some(ising))
    }

    pub fn has_field(&self) -> bool {
        self.ends.iter().any(|&[first, _]| first == GROUND)
    }

    /// The label of each variable, given the sides of a cut.
    pub fn labels(&self, sides: &mut Parities) -> Vec<u32> {
        // The ground is the lowest vertex, so it is the root of its component and is 0.
        self.roots[1..].iter().map(|&(root, differs)| u32::from(sides.root(root).1 ^ differs)).collect()
    }

    fn add_tables(&mut self, problem: &Problem) {
        let has_ties = self.roots.iter().zip(0..).any(|(&(root, _), vertex)| root != vertex);
        let (mut fields, mut parallel) = (vec![Weight::default(); self.vertices], Vec::new());
        for ([a, b], table) in tables(problem) {
            let [(a, flip_a), (b, flip_b)] = [a, b].map(|end| self.roots[end as usize]);
            // The ties already rule out the forbidden entries, so any value will do for them.
            let least = table.into_iter().fold(f64::INFINITY, f64::min);
            let table = table.map(|cost| if cost.is_finite() { cost } else { least });
            let magnitude = table.into_iter().fold(0.0, |most, cost| cost.abs().max(most));
            let flips = 2 * usize::from(flip_a) + usize::from(flip_b);
            let [c00, c01, c10, c11] = [0, 1, 2, 3].map(|cell| table[cell ^ flips]);
            self.constant += c00;
            self.magnitude += magnitude;
            if a == b {
                fields[a as usize].add(Weight::new(c11 - c00, magnitude));
            } else if a == GROUND {
                fields[b as usize].add(Weight::new(c01 - c00, magnitude));
            } else if b == GROUND {
                fields[a as usize].add(Weight::new(c10 - c00, magnitude));
            } else {
                fields[a as usize].add(Weight::new(((c11 - c00) + (c10 - c01)) / 2.0, magnitude));
                fields[b as usize].add(Weight::new(((c11 - c00) - (c10 - c01)) / 2.0, magnitude));
                let coupling = Weight::new(((c01 - c00) + (c10 - c11)) / 2.0, magnitude);
                if has_ties {
                    parallel.push(([a.min(b), a.max(b)], coupling));
                } else {
                    self.add_edge([a, b], coupling);
                }
            }
        }
        parallel.sort_by_key(|&(ends, _)| ends);
        for edges in parallel.chunk_by(|a, b| a.0 == b.0) {
            let mut sum = Weight::default();
            edges.iter().for_each(|&(_, coupling)| sum.add(coupling));
            self.add_edge(edges[0].0, sum);
        }
        fields
            .into_iter()
            .zip(0..)
            .skip(1)
            .for_each(|(field, vertex)| self.add_edge([GROUND, vertex], field));
    }

    fn add_edge(&mut self, ends: [u32; 2], weight: Weight) {
        if weight.is_real() {
            self.ends.push(ends);
            self.weights.push(weight.value);
        }
    }
}

/// Every cost as a table over two vertices. A unary cost is one that does not depend on the ground.
fn tables(problem: &Problem) -> impl Iterator<Item = ([u32; 2], [f64; 4])> {
    let unary = problem.unary.iter().zip(1..).map(|(c, vertex)| ([GROUND, vertex], [c[0], c[1], c[0], c[1]]));
    unary.chain(
        problem.factors().map(|(scope, c)| ([scope[0].0 + 1, scope[1].0 + 1], [c[0], c[1], c[2], c[3]])),
    )
}

/// Records the ties that a table's forbidden entries amount to, and tells whether they can all hold.
fn apply_forbidden([a, b]: [u32; 2], table: [f64; 4], ties: &mut Parities) -> Result<bool> {
    let allowed = || (0..4_usize).filter(|&cell| table[cell].is_finite());
    if allowed().count() == 3 {
        return Err(unsupported("a table forbids one entry of four"));
    }
    // Each mask picks the bits of a cell whose parity says whether that pair of vertices differs.
    Ok([(GROUND, a, 0b10), (GROUND, b, 0b01), (a, b, 0b11)].into_iter().all(|(first, second, mask)| {
        let mut differences = allowed().map(|cell| (cell & mask).count_ones() == 1);
        differences
            .next()
            .is_some_and(|differ| differences.any(|other| other != differ) || ties.tie(first, second, differ))
    }))
}
