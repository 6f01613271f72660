//! The faces of a planar embedding of a simple graph, if it has one, in linear time.
//!
//! This is the test of de Fraysseix and Rosenstiehl, as Brandes presents it in "The left-right planarity test"
//! (2009), without recursion. A depth-first search directs tree edges away from the roots and back edges toward
//! them. The graph is planar exactly when the back edges can be put on the left and the right of the tree so
//! that those that would cross are on opposite sides.

use sumout_model::{Budget, Ragged, Result};

use crate::memory::reserve;
use crate::rings::Rings;

const NONE: u32 = u32::MAX;

/// The faces of an embedding. Each connected component that has an edge has its own outer face.
pub(super) struct Faces {
    pub count: usize,
    /// The faces on the two sides of each edge. A bridge has the same one twice.
    pub beside: Vec<[u32; 2]>,
}

/// The faces of an embedding, or `None` if the graph is not planar.
pub(super) fn faces(vertices: usize, ends: &[[u32; 2]], budget: &Budget) -> Result<Option<Faces>> {
    if vertices >= 3 && ends.len() > 3 * vertices - 6 {
        return Ok(None);
    }
    reserve(budget, 90 * ends.len() + 80 * vertices, "the test for planarity")?.check()?;
    let search = Search::new(vertices, ends);
    budget.check()?;
    let Some(is_left) = Sides::choose(&search) else {
        return Ok(None);
    };
    budget.check()?;
    Ok(Some(trace(&search, &rotations(&search, &is_left))))
}

/// An edge as the search directed it. A vertex is known by its place in preorder, which on any path from a
/// root orders the vertices as the paper's heights do.
#[derive(Clone, Copy)]
struct Edge {
    tail: u32,
    head: u32,
    /// The lowest two vertices that it, or a back edge from the subtree at its head, returns to; or its tail.
    lowpoint: u32,
    second_lowpoint: u32,
    /// Its index in the input.
    original: u32,
}

impl Edge {
    fn is_in_tree(&self) -> bool {
        self.tail < self.head
    }

    /// The lower this is, the further out the edge must be among those from its tail.
    fn nesting_depth(&self) -> usize {
        2 * self.lowpoint as usize + usize::from(self.second_lowpoint < self.tail)
    }

    /// Takes in the lowpoints of an edge from its head.
    fn absorb(&mut self, next: Self) {
        let second = match next.lowpoint.cmp(&self.lowpoint) {
            std::cmp::Ordering::Less => self.lowpoint.min(next.second_lowpoint),
            std::cmp::Ordering::Equal => self.second_lowpoint.min(next.second_lowpoint),
            std::cmp::Ordering::Greater => self.second_lowpoint.min(next.lowpoint),
        };
        (self.lowpoint, self.second_lowpoint) = (self.lowpoint.min(next.lowpoint), second);
    }
}

/// A depth-first forest.
struct Search {
    edges: Vec<Edge>,
    /// The tree edge into each vertex, if it is not a root.
    parent_edges: Vec<u32>,
    /// The edges from each vertex, by nesting depth.
    outgoing: Ragged<u32>,
}

/// A step of a walk over the forest.
enum Step {
    /// The walk is about to take an edge.
    Enter(u32),
    /// It is back at the edge's tail.
    Leave(u32),
}

impl Search {
    fn new(vertices: usize, ends: &[[u32; 2]]) -> Self {
        let both_ways =
            (0..).zip(ends).flat_map(|(at, &[a, b])| [(a as usize, (b, at)), (b as usize, (a, at))]);
        let neighbours: Ragged<(u32, u32)> = Ragged::grouped(vertices, both_ways);
        let (mut edges, mut parent_edges) = (Vec::<Edge>::with_capacity(ends.len()), Vec::new());
        let (mut places, mut stack) = (vec![NONE; vertices], Vec::new());
        for root in 0..vertices {
            if places[root] == NONE {
                places[root] = parent_edges.len() as u32;
                parent_edges.push(NONE);
                stack.push((places[root], NONE, neighbours[root].iter()));
            }
            while let Some(&mut (tail, came_by, ref mut rest)) = stack.last_mut() {
                let Some(&(next, original)) = rest.next() else {
                    stack.pop();
                    continue;
                };
                let place = &mut places[next as usize];
                if *place == NONE {
                    *place = parent_edges.len() as u32;
                    parent_edges.push(edges.len() as u32);
                    stack.push((*place, original, neighbours[next as usize].iter()));
                } else if *place > tail || original == came_by {
                    continue;
                }
                edges.push(Edge {
                    tail,
                    head: *place,
                    lowpoint: tail.min(*place),
                    second_lowpoint: tail,
                    original,
                });
            }
        }
        // A tree edge comes before all the edges of its subtree.
        for at in (0..edges.len()).rev() {
            let edge = edges[at];
            if let Some(parent) = edges.get_mut(parent_edges[edge.tail as usize] as usize) {
                parent.absorb(edge);
            }
        }
        let by_depth = Ragged::grouped(2 * vertices, edges.iter().map(Edge::nesting_depth).zip(0..));
        let tails = by_depth.items().iter().map(|&at: &u32| (edges[at as usize].tail as usize, at));
        Self { outgoing: Ragged::grouped(vertices, tails), edges, parent_edges }
    }

    fn edge(&self, at: u32) -> &Edge {
        &self.edges[at as usize]
    }

    /// Walks the forest with the edges from each vertex in the given order, until `visit` returns `None`.
    fn walk(&self, order: &Ragged<u32>, mut visit: impl FnMut(Step) -> Option<()>) -> Option<()> {
        let roots = (0..order.len()).filter(|&vertex| self.parent_edges[vertex] == NONE);
        let mut stack: Vec<_> = roots.map(|root| (NONE, order[root].iter())).collect();
        while let Some(&mut (came_by, ref mut rest)) = stack.last_mut() {
            if let Some(&at) = rest.next() {
                visit(Step::Enter(at))?;
                if self.edge(at).is_in_tree() {
                    stack.push((at, order[self.edge(at).head as usize].iter()));
                } else {
                    visit(Step::Leave(at))?;
                }
            } else {
                stack.pop();
                if came_by != NONE {
                    visit(Step::Leave(came_by))?;
                }
            }
        }
        Some(())
    }
}

/// Back edges that are all on one side, chained by their references from the highest return to the lowest.
#[derive(Clone, Copy)]
struct Interval {
    low: u32,
    high: u32,
}

impl Interval {
    const EMPTY: Self = Self { low: NONE, high: NONE };

    fn is_empty(self) -> bool {
        self.high == NONE
    }
}

/// The state of the test.
struct Sides<'a> {
    search: &'a Search,
    /// Pairs of intervals, left and right, that must be on opposite sides.
    conflicts: Vec<[Interval; 2]>,
    /// For each edge: another that decides its side, and whether it is on the opposite one.
    references: Vec<u32>,
    is_flipped: Vec<bool>,
    /// For each edge: a back edge that reaches its lowpoint, and the number of conflicts before it was entered.
    lowest_returns: Vec<u32>,
    bottoms: Vec<u32>,
}

impl<'a> Sides<'a> {
    /// Whether each edge is on the left, if the graph is planar.
    fn choose(search: &'a Search) -> Option<Vec<bool>> {
        let edges = search.edges.len();
        let mut sides = Self {
            search,
            conflicts: Vec::new(),
            references: vec![NONE; edges],
            is_flipped: vec![false; edges],
            lowest_returns: (0..edges as u32).collect(),
            bottoms: vec![0; edges],
        };
        search.walk(&search.outgoing, |step| match step {
            Step::Enter(at) => {
                sides.bottoms[at as usize] = sides.conflicts.len() as u32;
                Some(())
            }
            Step::Leave(at) => sides.leave(at),
        })?;
        Some(sides.resolve())
    }

    fn lowpoint(&self, at: u32) -> u32 {
        self.search.edge(at).lowpoint
    }

    /// The highest vertex that an interval returns to, if it has any edge.
    fn highest(&self, interval: Interval) -> Option<u32> {
        (!interval.is_empty()).then(|| self.lowpoint(interval.high))
    }

    /// Fits the back edges that return from a finished edge among those from its earlier siblings.
    fn leave(&mut self, at: u32) -> Option<()> {
        let edge = *self.search.edge(at);
        if edge.is_in_tree() {
            self.drop_returns_to(edge.tail);
        } else {
            self.conflicts.push([Interval::EMPTY, Interval { low: at, high: at }]);
        }
        if edge.lowpoint == edge.tail {
            return Some(());
        }
        if edge.is_in_tree() {
            // It goes on the side of its highest return.
            let &[left, right] = self.conflicts.last()?;
            self.references[at as usize] =
                if self.highest(left) > self.highest(right) { left } else { right }.high;
        }
        let parent = self.search.parent_edges[edge.tail as usize];
        if self.search.outgoing[edge.tail as usize][0] == at {
            self.lowest_returns[parent as usize] = self.lowest_returns[at as usize];
            Some(())
        } else {
            self.constrain(at, parent)
        }
    }

    /// Puts an edge's returns on one side, and those of earlier siblings that they would cross on the other.
    fn constrain(&mut self, at: u32, parent: u32) -> Option<()> {
        let [mut left, mut right] = [Interval::EMPTY; 2];
        while self.conflicts.len() > self.bottoms[at as usize] as usize {
            let returns = match self.conflicts.pop()? {
                [empty, returns] | [returns, empty] if empty.is_empty() => returns,
                _ => return None,
            };
            if self.lowpoint(returns.low) > self.lowpoint(parent) {
                self.append(&mut right, returns);
            } else {
                self.references[returns.low as usize] = self.lowest_returns[parent as usize];
            }
        }
        while let Some(&[a, b]) = self.conflicts.last() {
            let (crossed, clear) = match [a, b].map(|side| self.highest(side) > Some(self.lowpoint(at))) {
                [false, false] => break,
                [true, false] => (a, b),
                [false, true] => (b, a),
                [true, true] => return None,
            };
            self.conflicts.pop();
            self.append(&mut right, clear);
            self.append(&mut left, crossed);
        }
        if !left.is_empty() || !right.is_empty() {
            self.conflicts.push([left, right]);
        }
        Some(())
    }

    fn append(&mut self, upper: &mut Interval, lower: Interval) {
        if upper.is_empty() {
            *upper = lower;
        } else if !lower.is_empty() {
            self.references[upper.low as usize] = lower.high;
            upper.low = lower.low;
        }
    }

    /// Forgets the back edges that end at the vertex that the walk has come back to.
    fn drop_returns_to(&mut self, vertex: u32) {
        while let Some(mut pair) = self.conflicts.pop() {
            if pair.iter().all(|side| side.is_empty() || self.lowpoint(side.low) == vertex) {
                if !pair[0].is_empty() {
                    self.is_flipped[pair[0].low as usize] = true;
                }
                continue;
            }
            for side in 0..2 {
                while self.highest(pair[side]) == Some(vertex) {
                    pair[side].high = self.references[pair[side].high as usize];
                }
                if pair[side].is_empty() && pair[side].low != NONE {
                    let low = std::mem::replace(&mut pair[side].low, NONE) as usize;
                    (self.references[low], self.is_flipped[low]) = (pair[1 - side].low, true);
                }
            }
            return self.conflicts.push(pair);
        }
    }

    /// Turns sides that are relative to other edges into absolute ones.
    fn resolve(mut self) -> Vec<bool> {
        let mut chain = Vec::new();
        for mut at in 0..self.references.len() {
            while self.references[at] != NONE {
                chain.push(at);
                at = std::mem::replace(&mut self.references[at], NONE) as usize;
            }
            while let Some(dependent) = chain.pop() {
                self.is_flipped[dependent] ^= self.is_flipped[at];
                at = dependent;
            }
        }
        self.is_flipped
    }
}

/// The ends of edges in their order around each vertex. Edge `e` has end `2e` at its tail and `2e + 1` at its
/// head.
fn rotations(search: &Search, is_left: &[bool]) -> Rings {
    let on_side =
        |left: bool| search.outgoing.items().iter().filter(move |&&at| is_left[at as usize] == left);
    let left_to_right =
        on_side(true).rev().chain(on_side(false)).map(|&at| (search.edge(at).tail as usize, at));
    let order = Ragged::grouped(search.parent_edges.len(), left_to_right);
    let mut rings = Rings::new(2 * search.edges.len());
    for (outgoing, &parent) in order.iter().zip(&search.parent_edges) {
        let incoming = (parent != NONE).then(|| 2 * parent + 1);
        incoming.into_iter().chain(outgoing.iter().map(|at| 2 * at)).reduce(|before, end| {
            rings.move_after(before, end);
            end
        });
    }
    // For each vertex, the ends that the next back edge goes before if on the left, and after if on the right.
    let mut anchors = vec![[NONE; 2]; order.len()];
    search.walk(&order, |step| {
        if let Step::Enter(at) = step {
            let (edge, end) = (search.edge(at), 2 * at + 1);
            let [left, right] = &mut anchors[edge.head as usize];
            if edge.is_in_tree() {
                anchors[edge.tail as usize] = [2 * at; 2];
            } else if is_left[at as usize] {
                rings.move_after(rings.previous(*left), end);
                *left = end;
            } else {
                rings.move_after(*right, end);
            }
        }
        Some(())
    });
    rings
}

/// Goes round every face. Numbering them in the order of the search keeps neighbours close in memory.
fn trace(search: &Search, rotations: &Rings) -> Faces {
    let (mut count, mut face_of) = (0, vec![NONE; 2 * search.edges.len()]);
    for start in 0..face_of.len() {
        let (face, mut end) = (count as u32, start);
        count += usize::from(face_of[end] == NONE);
        while face_of[end] == NONE {
            face_of[end] = face;
            end = rotations.next(end as u32 ^ 1) as usize;
        }
    }
    let mut beside = vec![[NONE; 2]; search.edges.len()];
    for (edge, faces) in search.edges.iter().zip(face_of.chunks_exact(2)) {
        beside[edge.original as usize] = [faces[0], faces[1]];
    }
    Faces { count, beside }
}
