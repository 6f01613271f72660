//! A directed graph in layers, with every arrow pointing down (Sugiyama, Tagawa and Toda, 1981).
//!
//! An edge has a waypoint in each layer that it passes.
//! Sweeps of barycentres and swaps order the layers for few crossings. Each layer is then placed as near to its
//! neighbours as the widths allow, which is an isotonic regression.

use sumout::Ragged;

use super::layers::layers;
use super::layout::{Layout, Route};
use crate::svg::Point;

/// With more waypoints than this there is no layout.
const MAX_WAYPOINTS: usize = 20_000;
/// The room beside a node, and beside a waypoint.
const MARGINS: [f64; 2] = [9.0, 4.0];

pub fn layout(sizes: &[Point], edges: &[[usize; 2]]) -> Option<Layout> {
    let mut layer_of = layers(sizes.len(), edges);
    if edges.iter().map(|&[a, b]| layer_of[b] - layer_of[a] - 1).sum::<usize>() > MAX_WAYPOINTS {
        return None;
    }
    let mut chains = Vec::new();
    for &[from, to] in edges {
        let first = layer_of.len();
        layer_of.extend(layer_of[from] + 1..layer_of[to]);
        chains.push([from].into_iter().chain(first..layer_of.len()).chain([to]).collect::<Vec<_>>());
    }
    let mut grid = Grid::new(&layer_of, &chains);
    grid.untangle(sizes.len());
    let mut x = grid.places(sizes);
    for chain in chains.iter().cycle().take(3 * chains.len()) {
        grid.straighten(&mut x, sizes, &layer_of, chain);
    }

    // The top and the bottom of each layer. Edges that run far sideways get more room to do so.
    let mut bands: Vec<[f64; 2]> = Vec::new();
    for row in &grid.rows {
        let runs = row.iter().flat_map(|&node| grid.near[0][node].iter().map(move |&above| (node, above)));
        let run = runs.map(|(node, above)| (x[node] - x[above]).abs()).fold(0.0, f64::max);
        let top = bands.last().map_or(0.0, |above| above[1] + (24.0 + 0.06 * run).clamp(32.0, 110.0).round());
        let height = row.iter().filter_map(|&node| sizes.get(node)).map(|size| size[1]).fold(0.0, f64::max);
        bands.push([top, top + height]);
    }
    let centres: Vec<_> =
        (0..sizes.len()).map(|node| [x[node], bands[layer_of[node]][0] + sizes[node][1] / 2.0]).collect();
    // The edges at one side of a node are spread along it, in the order of their other ends.
    let port = |node: usize, side: usize, other: usize| {
        let near = &grid.near[side][node];
        let rank = near.iter().filter(|&&rival| x[rival] < x[other]).count();
        let pitch = (0.8 * sizes[node][0] / near.len() as f64).min(16.0);
        x[node] + pitch * (rank as f64 - (near.len() - 1) as f64 / 2.0)
    };
    let route = |chain: &Vec<usize>| {
        let (from, last) = (chain[0], chain.len() - 1);
        let (start, [top, bottom]) = (port(from, 1, chain[1]), bands[layer_of[from]]);
        let mut points = vec![[start, top + sizes[from][1]], [start, bottom]];
        points.extend(chain[1..last].iter().flat_map(|&node| bands[layer_of[node]].map(|y| [x[node], y])));
        points.push([port(chain[last], 0, chain[last - 1]), bands[layer_of[chain[last]]][0]]);
        points.dedup();
        Route::Falling(points)
    };
    Some(Layout { centres, routes: chains.iter().map(route).collect(), size: [0.0; 2] })
}

fn half_width(sizes: &[Point], node: usize) -> f64 {
    sizes.get(node).map_or(MARGINS[1], |size| size[0] / 2.0 + MARGINS[0])
}

/// Nodes and waypoints in rows, with edges only between neighbouring rows.
struct Grid {
    rows: Vec<Vec<usize>>,
    /// The neighbours of each above, and below.
    near: [Ragged<usize>; 2],
    /// Where each is in its row.
    rank: Vec<usize>,
}

impl Grid {
    fn new(layer_of: &[usize], chains: &[Vec<usize>]) -> Self {
        let steps = chains.iter().flat_map(|chain| chain.windows(2));
        let near = [1, 0]
            .map(|end| Ragged::grouped(layer_of.len(), steps.clone().map(|step| (step[end], step[1 - end]))));
        let mut rows = vec![Vec::new(); layer_of.iter().max().map_or(0, |last| last + 1)];
        layer_of.iter().enumerate().for_each(|(node, &layer)| rows[layer].push(node));
        Self { rows, near, rank: vec![0; layer_of.len()] }
    }

    /// Keeps the best order of several runs, each of which starts from a search from another node.
    fn untangle(&mut self, nodes: usize) {
        let starts = (20_000 / self.rank.len()).clamp(1, nodes.min(40));
        let mut best = (usize::MAX, Vec::new());
        for start in 0..starts {
            self.order_from(start * nodes / starts);
            for sweep in 0..12 {
                self.sweep(sweep % 2);
                let crossings = self.crossings();
                if crossings < best.0 {
                    best = (crossings, self.rows.clone());
                }
            }
        }
        self.rows = best.1;
        self.rows
            .iter()
            .flat_map(|row| row.iter().enumerate())
            .for_each(|(rank, &node)| self.rank[node] = rank);
    }

    fn order_from(&mut self, start: usize) {
        let (mut reached, mut pending) = (vec![usize::MAX; self.rank.len()], vec![start]);
        let mut count = 0;
        while let Some(node) = pending.pop() {
            if reached[node] == usize::MAX {
                (reached[node], count) = (count, count + 1);
                pending.extend(self.near.iter().flat_map(|near| near[node].iter().rev()));
            }
        }
        for row in &mut self.rows {
            row.sort_by_key(|&node| reached[node]);
            row.iter().enumerate().for_each(|(rank, &node)| self.rank[node] = rank);
        }
    }

    /// Sorts each row by its neighbours on one side, and then swaps neighbours in a row while that helps.
    fn sweep(&mut self, side: usize) {
        let Self { rows, near, rank } = self;
        for at in 0..rows.len() {
            let at = if side == 0 { at } else { rows.len() - 1 - at };
            let row = &mut rows[at];
            let slots: Vec<_> = (0..row.len()).filter(|&slot| !near[side][row[slot]].is_empty()).collect();
            let centre = |node: usize| {
                near[side][node].iter().map(|&other| rank[other] as f64).sum::<f64>()
                    / near[side][node].len() as f64
            };
            let mut moved: Vec<_> = slots.iter().map(|&slot| (centre(row[slot]), row[slot])).collect();
            moved.sort_by(|a, b| a.0.total_cmp(&b.0));
            slots.iter().zip(moved).for_each(|(&slot, (_, node))| (row[slot], rank[node]) = (node, slot));
        }
        for _ in 0..6 {
            for row in rows.iter_mut() {
                for slot in 1..row.len() {
                    let [a, b] = [row[slot - 1], row[slot]];
                    let pairs = near.iter().flat_map(|near| {
                        near[a].iter().flat_map(move |p| near[b].iter().map(move |q| (p, q)))
                    });
                    if pairs.map(|(&p, &q)| rank[p].cmp(&rank[q]) as i32).sum::<i32>() > 0 {
                        row.swap(slot - 1, slot);
                        rank.swap(a, b);
                    }
                }
            }
        }
    }

    fn crossings(&self) -> usize {
        let mut crossings = 0;
        for row in &self.rows {
            let mut ends = Vec::new();
            for &node in row {
                let below = self.near[1][node].iter().map(|&other| self.rank[other]);
                crossings += below
                    .clone()
                    .map(|end| ends.len() - ends.partition_point(|&own| own <= end))
                    .sum::<usize>();
                below.for_each(|end| ends.insert(ends.partition_point(|&own| own <= end), end));
            }
        }
        crossings
    }

    /// Puts each run of an edge's waypoints on one upright line, for as far as their rows leave room.
    fn straighten(&self, x: &mut [f64], sizes: &[Point], layer_of: &[usize], chain: &[usize]) {
        let mut rest = &chain[1..chain.len() - 1];
        while let Some(&first) = rest.first() {
            let (mut low, mut high, mut run) = (f64::NEG_INFINITY, f64::INFINITY, 0);
            for &node in rest {
                let limit = |slot: usize, side: f64| match self.rows[layer_of[node]].get(slot) {
                    Some(&other) => x[other] - side * (half_width(sizes, other) + MARGINS[1]),
                    None => side * f64::INFINITY,
                };
                let (left, right) =
                    (limit(self.rank[node].wrapping_sub(1), -1.0), limit(self.rank[node] + 1, 1.0));
                if run > 0 && left.max(low) > right.min(high) {
                    break;
                }
                (low, high, run) = (left.max(low), right.min(high), run + 1);
            }
            let place = f64::midpoint(x[first], x[rest[run - 1]]).max(low).min(high);
            rest[..run].iter().for_each(|&node| x[node] = place);
            rest = &rest[run..];
        }
    }

    /// The middle of each node and waypoint.
    fn places(&self, sizes: &[Point]) -> Vec<f64> {
        let half = |node: usize| half_width(sizes, node);
        // Long edges pull harder, to be straight.
        let pull = |a: usize, b: usize| {
            [1.0, 1.5, 6.0][usize::from(a >= sizes.len()) + usize::from(b >= sizes.len())]
        };
        let mut x = vec![0.0; self.rank.len()];
        for sweep in 0..60 {
            for at in 0..self.rows.len() {
                let row = &self.rows[if sweep % 2 == 0 { at } else { self.rows.len() - 1 - at }];
                // Runs of nodes that touch: the first, the total pull, and the shift from their packed places.
                let (mut runs, mut packed, mut edge) = (Vec::<(usize, f64, f64)>::new(), Vec::new(), 0.0);
                for (slot, &node) in row.iter().enumerate() {
                    packed.push(edge + half(node));
                    edge += 2.0 * half(node);
                    // A slight pull to the middle keeps the whole from drifting sideways.
                    let others = self.near.iter().flat_map(|near| &near[node]);
                    let (weight, moment) = others.fold((0.04, 0.0), |(weight, moment), &other| {
                        (weight + pull(node, other), moment + pull(node, other) * x[other])
                    });
                    let mut run = (slot, weight, moment / weight - packed[slot]);
                    while let Some((first, weight, shift)) = runs.pop_if(|last| last.2 > run.2) {
                        run = (first, weight + run.1, (weight * shift + run.1 * run.2) / (weight + run.1));
                    }
                    runs.push(run);
                }
                let mut end = row.len();
                for &(first, _, shift) in runs.iter().rev() {
                    (first..end).for_each(|slot| x[row[slot]] = packed[slot] + shift);
                    end = first;
                }
            }
        }
        x
    }
}
