//! The outlines of where a function is above a level, by marching triangles.
//!
//! Neighbouring slices are zipped into triangles, break to break, so no triangle spans a jump. A border of zeros with no
//! width closes every outline.

use std::collections::BTreeMap;

use super::slices::{Slice, are_alike, stretches};
use crate::svg::{Point, between};

#[derive(Default)]
pub struct Mesh {
    /// Each with its value.
    nodes: Vec<(Point, f64)>,
    /// All turn the same way.
    triangles: Vec<[usize; 3]>,
}

impl Mesh {
    /// `place` takes the two reals to pixels.
    pub fn new(slices: &[Slice], place: impl Fn(Point) -> Point) -> Self {
        let mut mesh = Self::default();
        let (first, last) = (&slices[0], &slices[slices.len() - 1]);
        let columns =
            [(first, 0.0)].into_iter().chain(slices.iter().map(|slice| (slice, 1.0))).chain([(last, 0.0)]);
        let mut previous: Option<(&Slice, usize)> = None;
        for (slice, by) in columns {
            let (start, points) = (mesh.nodes.len(), &slice.curve.points);
            let [bottom, top] = [0, points.len() - 1].map(|end| [points[end][0], 0.0]);
            let column = [&bottom].into_iter().chain(points).chain([&top]);
            mesh.nodes.extend(column.map(|&[y, value]| (place([slice.x, y]), by * value)));
            if let Some(left) = previous.replace((slice, start)) {
                let are_alike = are_alike(&left.0.curve, &slice.curve);
                let [left, right] = [left, (slice, start)].map(|(slice, start)| {
                    let count = slice.curve.points.len();
                    let inner = if are_alike { stretches(&slice.curve).concat() } else { vec![0, count - 1] };
                    let inner = inner.into_iter().map(|at| start + 1 + at);
                    [start].into_iter().chain(inner).chain([start + count + 1]).collect::<Vec<_>>()
                });
                (1..left.len()).for_each(|at| mesh.zip([left[at - 1], right[at - 1]], [left[at], right[at]]));
            }
        }
        mesh
    }

    /// Fills the space between a run of nodes on the left and one on the right.
    fn zip(&mut self, from: [usize; 2], to: [usize; 2]) {
        let height = |node: usize| self.nodes[node].0[1];
        let share =
            |side: usize, node| (height(node) - height(from[side])) / (height(to[side]) - height(from[side]));
        let [mut left, mut right] = from;
        while [left, right] != to {
            let goes_left =
                right == to[1] || (left < to[0] && share(0, left + 1) <= share(1, right + 1) + 1e-9);
            self.triangles.push([left, right, if goes_left { left + 1 } else { right + 1 }]);
            *(if goes_left { &mut left } else { &mut right }) += 1;
        }
    }

    /// Around where a measure of the value is above a level. Each ring ends where it starts.
    pub fn above(&self, level: f64, measure: fn(f64) -> f64) -> Vec<Vec<Point>> {
        let is_inside = |node: usize| measure(self.nodes[node].1) > level;
        // From the edge by which an outline enters a triangle to that by which it leaves, each with its inner node first.
        let mut next = BTreeMap::new();
        for &[a, b, c] in &self.triangles {
            let find = |edges: [[usize; 2]; 3]| {
                edges.into_iter().find(|edge| is_inside(edge[0]) && !is_inside(edge[1]))
            };
            next.extend(find([[a, b], [b, c], [c, a]]).zip(find([[b, a], [c, b], [a, c]])));
        }
        let crossing = |edge: [usize; 2]| {
            let [(inner, high), (outer, low)] = edge.map(|node| self.nodes[node]);
            between(inner, outer, (measure(high) - level) / (measure(high) - measure(low)))
        };
        let mut rings = Vec::new();
        while let Some((first, second)) = next.pop_first() {
            let rest = std::iter::successors(Some(second), |edge| next.remove(edge));
            rings.push([first].into_iter().chain(rest).map(crossing).collect());
        }
        rings
    }
}
