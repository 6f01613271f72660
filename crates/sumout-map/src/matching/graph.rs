//! Matchings in which a vertex may stay alone at a cost, and their reduction to what the solvers take.
//!
//! In a bipartite graph whose vertices on one side must all be matched, or on the other side need not be, the
//! matching is an assignment of rows to columns. Any other graph is joined to a copy of itself, each vertex to
//! its twin at twice the cost of staying alone. A perfect matching of that is two matchings of the graph.

use sumout_model::{Budget, Ragged, Result};

use super::augmenting_paths::{Entry, assign};
use crate::blossom::min_weight_perfect_matching;
use crate::memory::reserve;
use crate::parities::Parities;
use crate::problem::FORBIDDEN;
use crate::rounding::cancellation;

/// A variable and one of its labels.
pub(super) type Literal = (u32, u32);

/// A way to cover one or two vertices.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub cost: f64,
    /// What the choice means for the problem, if it departs from [`Graph::labels`].
    pub sets: Option<Literal>,
}

impl Choice {
    /// A choice that changes no label.
    pub fn plain(cost: f64) -> Self {
        Self { cost, sets: None }
    }
}

/// Each vertex is to be covered once, by an edge or by itself, at the least total cost.
#[derive(Clone, Default)]
pub(super) struct Graph {
    /// What every matching costs besides.
    pub constant: f64,
    /// The total size of the costs that were added in one place to be taken off in another.
    pub shifted: f64,
    /// The label of each variable, unless a choice sets another.
    pub labels: Vec<u32>,
    /// For each vertex, the cheapest way to leave it unmatched. It may be forbidden.
    pub alone: Vec<Choice>,
    /// The two ends of each edge differ, and its cost is finite.
    edges: Vec<([u32; 2], Choice)>,
}

/// The chosen edges, and a lower bound that their cost meets, with that of the vertices left alone.
type Matching = Option<(Vec<u32>, f64)>;

impl Graph {
    /// A graph with no vertices.
    pub fn new(constant: f64, variables: usize) -> Self {
        Self { constant, labels: vec![0; variables], ..Self::default() }
    }

    /// Adds to the constant a cost that some choices take off again.
    pub fn shift(&mut self, cost: f64) {
        self.constant += cost;
        self.shifted += cost.abs();
    }

    /// Adds a vertex that costs `alone` if unmatched.
    pub fn add_vertex(&mut self, alone: f64) -> u32 {
        self.alone.push(Choice::plain(alone));
        self.alone.len() as u32 - 1
    }

    /// Adds an edge, unless it is forbidden.
    pub fn add_edge(&mut self, ends: [u32; 2], choice: Choice) {
        if choice.cost < FORBIDDEN {
            self.edges.push((ends, choice));
        }
    }

    /// Adds a way to cover one vertex.
    pub fn add_loop(&mut self, vertex: u32, choice: Choice) {
        if choice.cost < self.alone[vertex as usize].cost {
            self.alone[vertex as usize] = choice;
        }
    }

    /// The labels that the best matching stands for and a bound on its cost, or `None` if there is none.
    pub fn best_labels(mut self, budget: &Budget) -> Result<Option<(Vec<u32>, f64)>> {
        if self.constant == FORBIDDEN {
            return Ok(None);
        }
        let Some((chosen, bound)) = self.matching(budget)? else { return Ok(None) };
        for edge in chosen {
            let ([first, second], choice) = self.edges[edge as usize];
            (self.alone[first as usize], self.alone[second as usize]) = (choice, choice);
        }
        for (variable, label) in self.alone.iter().filter_map(|choice| choice.sets) {
            self.labels[variable as usize] = label;
        }
        Ok(Some((self.labels, self.constant + bound - cancellation(self.shifted))))
    }

    /// The memory that it takes, with what a solver is given of it.
    pub fn bytes(&self) -> usize {
        48 * self.edges.len() + 100 * self.alone.len()
    }

    fn is_required(&self, vertex: usize) -> bool {
        self.alone[vertex].cost == FORBIDDEN
    }

    fn matching(&self, budget: &Budget) -> Result<Matching> {
        let (vertices, is_row) = (self.alone.len(), self.rows());
        let is_perfect = (0..vertices).all(|vertex| self.is_required(vertex));
        match is_row {
            Some(is_row) if is_perfect => match 2 * is_row.iter().filter(|&&is_row| is_row).count() {
                twice if twice == vertices => self.bipartite(&is_row, budget),
                _ => Ok(None),
            },
            Some(is_row) if (0..vertices).all(|vertex| is_row[vertex] || !self.is_required(vertex)) => {
                self.bipartite(&is_row, budget)
            }
            None if is_perfect => {
                let edges = self.edges.iter().map(|&([first, second], choice)| (first, second, choice.cost));
                let chosen = min_weight_perfect_matching(vertices, &Vec::from_iter(edges), budget)?;
                Ok(chosen.map(|chosen| {
                    let cost = chosen.iter().map(|&edge| self.edges[edge as usize].1.cost).sum();
                    (chosen, cost)
                }))
            }
            // Every vertex of the doubled graph is required, so this goes only one call deep.
            _ => {
                let doubled = self.doubled();
                let budget = &reserve(budget, doubled.bytes(), "the matching")?;
                Ok(doubled.matching(budget)?.map(|(mut chosen, bound)| {
                    chosen.retain(|&edge| (edge as usize) < self.edges.len());
                    (chosen, bound / 2.0)
                }))
            }
        }
    }

    /// The graph joined to its copy. Its own edges keep their numbers.
    fn doubled(&self) -> Self {
        let twin = |vertex: u32| vertex + self.alone.len() as u32;
        let alone = vec![Choice::plain(FORBIDDEN); 2 * self.alone.len()];
        let mut doubled = Self { alone, edges: self.edges.clone(), ..Self::default() };
        doubled.edges.extend(self.edges.iter().map(|&(ends, choice)| (ends.map(twin), choice)));
        for (alone, vertex) in self.alone.iter().zip(0..) {
            doubled.add_edge([vertex, twin(vertex)], Choice::plain(2.0 * alone.cost));
        }
        doubled
    }

    /// One side of the graph, with a required vertex of each component that has one; `None` if a cycle is odd.
    fn rows(&self) -> Option<Vec<bool>> {
        let vertices = self.alone.len();
        let mut sets = Parities::new(vertices);
        for &([first, second], _) in &self.edges {
            if !sets.tie(first, second, true) {
                return None;
            }
        }
        let places = Vec::from_iter((0..vertices as u32).map(|vertex| sets.root(vertex)));
        let mut row_side = vec![false; vertices];
        for (_, &(root, side)) in places.iter().enumerate().filter(|&(vertex, _)| self.is_required(vertex)) {
            row_side[root as usize] = side;
        }
        Some(places.iter().map(|&(root, side)| side == row_side[root as usize]).collect())
    }

    /// Solves a graph whose columns are all optional, or all required and as many as the rows.
    fn bipartite(&self, is_row: &[bool], budget: &Budget) -> Result<Matching> {
        let mut counts = [0, 0];
        let mut number = |is_row: bool| {
            counts[usize::from(is_row)] += 1;
            counts[usize::from(is_row)] - 1
        };
        let numbers: Vec<u32> = is_row.iter().map(|&is_row| number(is_row)).collect();
        // Every column is charged for being alone, and its edges give that back.
        let charge = |column: usize| if self.is_required(column) { 0.0 } else { self.alone[column].cost };
        let charges: f64 = (0..is_row.len()).filter(|&vertex| !is_row[vertex]).map(charge).sum();
        // A row that may stay alone does so in a column of its own.
        let loops: Vec<(usize, Entry)> = (0..is_row.len())
            .filter(|&vertex| is_row[vertex] && !self.is_required(vertex))
            .map(|row| {
                (
                    numbers[row] as usize,
                    Entry { cost: self.alone[row].cost, column: number(false), tag: u32::MAX },
                )
            })
            .collect();
        let edges = self.edges.iter().zip(0..).map(|(&(ends, choice), tag)| {
            let [first, second] = ends.map(|end| end as usize);
            let (row, column) = if is_row[first] { (first, second) } else { (second, first) };
            (
                numbers[row] as usize,
                Entry { cost: choice.cost - charge(column), column: numbers[column], tag },
            )
        });
        let rows = Ragged::grouped(counts[1] as usize, edges.chain(loops.iter().copied()));
        Ok(assign(&rows, counts[0] as usize, budget)?.map(|mut assignment| {
            assignment.tags.retain(|&tag| tag != u32::MAX);
            (assignment.tags, charges + assignment.bound - cancellation(charges.abs()))
        }))
    }
}
