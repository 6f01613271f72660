//! Greedy elimination orders: min-degree and min-fill, weighted by the sizes of the variables.
//!
//! Fill is kept up to date edge by edge instead of being recounted, so a step costs the square of the degree
//! plus, for each new edge, the smaller degree of its ends. A hub is never scanned on behalf of a leaf.
//! Random restarts that give up once they cost more than the best order follow Kask et al., "Pushing the
//! power of stochastic greedy ordering schemes for inference in graphical models" (2011).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use sumout_model::{Budget, Result};

use crate::order::{Core, Order};

/// What a greedy step minimises.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rule {
    /// The size of the new message.
    Degree,
    /// The weight of the new edges, and then the size of the message.
    Fill,
}

/// Orders the core, or gives up when the work passes `cutoff` or the edges fill the memory. With `random`,
/// every vertex has its score scaled by a factor of its own. Also returns the predicted nanoseconds that this took.
pub(crate) fn eliminate(
    core: &Core,
    rule: Rule,
    random: Option<&mut Xoshiro256PlusPlus>,
    cutoff: f64,
    budget: &Budget,
) -> Result<(Option<Order>, f64)> {
    let noise: Vec<f32> = match random {
        Some(random) => {
            let spread = random.random_range(0.05..0.7);
            (0..core.len()).map(|_| 1.0 + spread * random.random::<f32>()).collect()
        }
        None => vec![1.0; core.len()],
    };
    let mut graph = Graph::new(core, rule, budget)?;
    let score = |graph: &Graph<'_>, vertex: u32| {
        let state = &graph.vertices[vertex as usize];
        // Floats that are not negative order as their bits do.
        let bits = |value: i64| u64::from((value as f32 * noise[vertex as usize]).to_bits());
        if rule == Rule::Fill { bits(state.fill) << 32 | bits(state.around) } else { bits(state.around) }
    };
    let mut scores: Vec<u64> = (0..core.len() as u32).map(|vertex| score(&graph, vertex)).collect();
    let mut queue: BinaryHeap<_> = scores.iter().copied().zip(0u32..).map(Reverse).collect();
    let mut order = Order::default();
    while let Some(Reverse((queued, vertex))) = queue.pop() {
        let state = &graph.vertices[vertex as usize];
        if state.eliminated || queued != scores[vertex as usize] {
            continue;
        }
        // A score that has risen is queued again only now, which saves most heap operations.
        let current = score(&graph, vertex);
        if current > queued {
            scores[vertex as usize] = current;
            queue.push(Reverse((current, vertex)));
            continue;
        }
        order.push(vertex, core.weights[vertex as usize], state.around, state.degree);
        if order.work > cutoff || graph.edges.bytes() > budget.memory.0 {
            return Ok((None, graph.nanoseconds()));
        }
        if order.vertices.len() % 256 == 0 || state.degree > 64 {
            budget.check()?;
        }
        graph.eliminate(vertex);
        while let Some(changed) = graph.changed.pop() {
            graph.vertices[changed as usize].changed = false;
            let current = score(&graph, changed);
            if current < scores[changed as usize] {
                scores[changed as usize] = current;
                queue.push(Reverse((current, changed)));
            }
        }
    }
    Ok((Some(order), graph.nanoseconds()))
}

#[derive(Default)]
struct Vertex {
    /// May still list eliminated vertices.
    neighbours: SmallVec<[u32; 8]>,
    degree: usize,
    /// The weight of the neighbours.
    around: i64,
    /// The sum, over pairs of neighbours that are not adjacent, of the product of their weights.
    fill: i64,
    eliminated: bool,
    changed: bool,
}

/// The graph as elimination leaves it.
struct Graph<'a> {
    weights: &'a [i64],
    vertices: Vec<Vertex>,
    edges: Edges,
    counts_fill: bool,
    changed: Vec<u32>,
    edge_tests: usize,
}

impl<'a> Graph<'a> {
    fn new(core: &'a Core, rule: Rule, budget: &Budget) -> Result<Self> {
        let mut graph = Self {
            weights: &core.weights,
            vertices: std::iter::repeat_with(Vertex::default).take(core.len()).collect(),
            edges: Edges::new(core.len()),
            counts_fill: rule == Rule::Fill,
            changed: Vec::new(),
            edge_tests: 0,
        };
        for (neighbours, a) in core.neighbours.iter().zip(0..) {
            neighbours.iter().filter(|&&b| b < a).for_each(|&b| graph.connect(a, b));
            if a % 256 == 0 || neighbours.len() > 64 {
                budget.check()?;
            }
        }
        Ok(graph)
    }

    fn nanoseconds(&self) -> f64 {
        250.0 * self.vertices.len() as f64 + 4.0 * self.edge_tests as f64
    }

    fn touch(&mut self, vertex: u32) -> &mut Vertex {
        let state = &mut self.vertices[vertex as usize];
        if !std::mem::replace(&mut state.changed, true) {
            self.changed.push(vertex);
        }
        state
    }

    /// Takes out a vertex's list of neighbours, without the eliminated ones.
    fn take_neighbours(&mut self, vertex: u32) -> SmallVec<[u32; 8]> {
        let mut neighbours = std::mem::take(&mut self.vertices[vertex as usize].neighbours);
        if neighbours.len() > self.vertices[vertex as usize].degree {
            neighbours.retain(|other| !self.vertices[*other as usize].eliminated);
        }
        neighbours
    }

    fn connect(&mut self, a: u32, b: u32) {
        let weight = |vertex: u32| self.weights[vertex as usize];
        let (weight_a, weight_b) = (weight(a), weight(b));
        let mut common = 0;
        if self.counts_fill {
            let fewer_at_a = self.vertices[a as usize].degree < self.vertices[b as usize].degree;
            let (few, many) = if fewer_at_a { (a, b) } else { (b, a) };
            let neighbours = self.take_neighbours(few);
            for &other in &neighbours {
                if self.edges.contains(many, other) {
                    common += self.weights[other as usize];
                    self.touch(other).fill -= weight_a * weight_b;
                }
            }
            self.edge_tests += neighbours.len();
            self.vertices[few as usize].neighbours = neighbours;
        }
        self.edge_tests += 4;
        self.edges.insert(a, b);
        for (end, other, weight) in [(a, b, weight_b), (b, a, weight_a)] {
            let state = self.touch(end);
            state.fill += weight * (state.around - common);
            state.around += weight;
            state.degree += 1;
            state.neighbours.push(other);
        }
    }

    fn eliminate(&mut self, vertex: u32) {
        let neighbours = self.take_neighbours(vertex);
        self.vertices[vertex as usize].neighbours = neighbours.clone();
        if !self.counts_fill || self.vertices[vertex as usize].fill > 0 {
            for (at, &a) in neighbours.iter().enumerate() {
                self.edge_tests += at / 2;
                for &b in &neighbours[..at] {
                    if !self.edges.contains(a, b) {
                        self.connect(a, b);
                    }
                }
            }
        }
        let (weight, around) = (self.weights[vertex as usize], self.vertices[vertex as usize].around);
        for &neighbour in &neighbours {
            let clique = around - self.weights[neighbour as usize] + weight;
            let state = self.touch(neighbour);
            state.fill -= weight * (state.around - clique);
            state.around -= weight;
            state.degree -= 1;
        }
        self.vertices[vertex as usize].eliminated = true;
    }
}

/// A set of edges: a bit matrix while that fits in cache.
enum Edges {
    Matrix { words_per_row: usize, bits: Vec<u64> },
    Hashed(FxHashSet<(u32, u32)>),
}

impl Edges {
    fn new(vertices: usize) -> Self {
        let words_per_row = vertices.div_ceil(64);
        if vertices <= 2048 {
            Self::Matrix { words_per_row, bits: vec![0; words_per_row * vertices] }
        } else {
            Self::Hashed(FxHashSet::default())
        }
    }

    /// The memory that grows with the fill, with that of the lists of neighbours.
    fn bytes(&self) -> f64 {
        match self {
            Self::Matrix { .. } => 0.0,
            Self::Hashed(edges) => 48.0 * edges.len() as f64,
        }
    }

    #[inline]
    fn contains(&self, a: u32, b: u32) -> bool {
        match self {
            Self::Matrix { words_per_row, bits } => {
                bits[a as usize * words_per_row + b as usize / 64] >> (b % 64) & 1 == 1
            }
            Self::Hashed(edges) => edges.contains(&(a.min(b), a.max(b))),
        }
    }

    fn insert(&mut self, a: u32, b: u32) {
        match self {
            Self::Matrix { words_per_row, bits } => {
                bits[a as usize * *words_per_row + b as usize / 64] |= 1 << (b % 64);
                bits[b as usize * *words_per_row + a as usize / 64] |= 1 << (a % 64);
            }
            Self::Hashed(edges) => {
                edges.insert((a.min(b), a.max(b)));
            }
        }
    }
}
