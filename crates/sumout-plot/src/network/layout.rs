//! Where the nodes and edges of a graph go. Each connected part is laid out alone, and the parts are put on shelves.

use std::collections::BTreeSet;

use sumout_compile::DisjointSets;

use super::{layered, stress};
use crate::svg::{Point, between, distance};

/// The room between parts.
const GAP: f64 = 28.0;

/// An edge, from the border of one node to that of another.
pub enum Route {
    /// Downward through these points, and upright at each.
    Falling(Vec<Point>),
    /// A straight line, or with a third point in the middle, a curve towards that.
    Bent(Vec<Point>),
}

#[derive(Default)]
pub struct Layout {
    pub centres: Vec<Point>,
    pub routes: Vec<Route>,
    pub size: Point,
}

impl Layout {
    /// For boxes of these sizes. Directed edges have no cycle.
    pub fn new(sizes: &[Point], edges: &[[usize; 2]], is_directed: bool) -> Self {
        let mut sets = DisjointSets::new(sizes.len());
        edges.iter().for_each(|&edge| sets.join(edge));
        let (part_of, count) = sets.labels();
        let (mut members, mut links, mut local) =
            (vec![Vec::new(); count], vec![Vec::new(); count], Vec::new());
        for (node, &part) in part_of.iter().enumerate() {
            local.push(members[part].len());
            members[part].push(node);
        }
        edges.iter().for_each(|edge| links[part_of[edge[0]]].push(edge.map(|node| local[node])));
        let mut parts: Vec<_> = (members.into_iter().zip(links))
            .map(|(nodes, links)| {
                let sizes: Vec<_> = nodes.iter().map(|&node| sizes[node]).collect();
                (Self::connected(&sizes, &links, is_directed), nodes)
            })
            .collect();
        parts.sort_by_key(|(_, nodes)| std::cmp::Reverse(nodes.len()));

        let area: f64 = parts.iter().map(|(part, _)| (part.size[0] + GAP) * (part.size[1] + GAP)).sum();
        let room = parts.iter().map(|(part, _)| part.size[0]).fold((1.6 * area).sqrt().max(600.0), f64::max);
        let (mut whole, mut corner) =
            (Self { centres: vec![[0.0; 2]; sizes.len()], ..Self::default() }, [0.0; 2]);
        for (mut part, nodes) in parts {
            if corner[0] + part.size[0] > room {
                corner = [0.0, whole.size[1] + GAP];
            }
            part.shift(corner);
            nodes.iter().zip(part.centres).for_each(|(&node, centre)| whole.centres[node] = centre);
            whole.routes.extend(part.routes);
            whole.size = [0, 1].map(|axis| whole.size[axis].max(corner[axis] + part.size[axis]).ceil());
            corner[0] += part.size[0] + GAP;
        }
        whole
    }

    fn connected(sizes: &[Point], edges: &[[usize; 2]], is_directed: bool) -> Self {
        let mut neighbours = vec![Vec::new(); sizes.len()];
        for &[a, b] in edges {
            neighbours[a].push(b);
            neighbours[b].push(a);
        }
        let is_path = edges.len() < sizes.len() && neighbours.iter().all(|near| near.len() <= 2);
        let is_layered = is_directed && !(is_path && sizes.len() > 6);
        let mut layout = is_layered.then(|| layered::layout(sizes, edges)).flatten().unwrap_or_else(|| {
            let pitch = [0, 1].map(|axis| sizes.iter().map(|size| size[axis]).fold(0.0, f64::max) + GAP);
            let cells = if is_path { Some(snake(pitch, &neighbours)) } else { lattice(&neighbours) };
            let centres = match cells {
                Some(cells) => {
                    cells.iter().map(|cell| [0, 1].map(|axis| cell[axis] as f64 * pitch[axis])).collect()
                }
                None => stress::centres(sizes, &neighbours),
            };
            let routes = edges.iter().map(|&edge| route(sizes, &centres, edge)).collect();
            Self { centres, routes, size: [0.0; 2] }
        });
        let corners = layout.centres.iter().zip(sizes).flat_map(|(centre, size)| {
            [-0.5, 0.5].map(|side| [0, 1].map(|axis| centre[axis] + side * size[axis]))
        });
        let bends = layout.routes.iter().flat_map(|(Route::Falling(points) | Route::Bent(points))| points);
        let (mut low, mut high) = ([f64::INFINITY; 2], [f64::NEG_INFINITY; 2]);
        for point in corners.chain(bends.copied()) {
            low = [0, 1].map(|axis| low[axis].min(point[axis]));
            high = [0, 1].map(|axis| high[axis].max(point[axis]));
        }
        layout.shift(low.map(|low| -low));
        Self { size: [high[0] - low[0], high[1] - low[1]], ..layout }
    }

    fn shift(&mut self, by: Point) {
        let bends = self.routes.iter_mut().flat_map(|(Route::Falling(points) | Route::Bent(points))| points);
        self.centres.iter_mut().chain(bends).for_each(|point| *point = [point[0] + by[0], point[1] + by[1]]);
    }
}

/// The column and row of each node of a path, in rows that run to and fro.
fn snake(pitch: Point, neighbours: &[Vec<usize>]) -> Vec<[usize; 2]> {
    let across = ((1.6 * neighbours.len() as f64 * pitch[1] / pitch[0]).sqrt() as usize).max(6);
    let end = neighbours.iter().position(|near| near.len() < 2).unwrap_or(0);
    let cell = |step: f32| {
        let (row, along) = (step as usize / across, step as usize % across);
        [if row % 2 == 0 { along } else { across - 1 - along }, row]
    };
    stress::distances_from(end, neighbours).into_iter().map(cell).collect()
}

/// The column and row of each node, if the graph is a rectangular grid. They follow from its distances to two corners.
fn lattice(neighbours: &[Vec<usize>]) -> Option<Vec<[usize; 2]>> {
    let corners: Vec<_> = (0..neighbours.len()).filter(|&node| neighbours[node].len() == 2).collect();
    let [left, right, _, _] = corners[..] else { return None };
    let [near, far] = [left, right].map(|corner| stress::distances_from(corner, neighbours));
    let cell = |(own, other): (&f32, &f32)| {
        let column = (own - other + near[right]) / 2.0;
        [column as usize, (own - column) as usize]
    };
    let cells: Vec<_> = near.iter().zip(&far).map(cell).collect();
    let touch =
        |a: usize, b: usize| cells[a][0].abs_diff(cells[b][0]) + cells[a][1].abs_diff(cells[b][1]) == 1;
    let are_adjacent = neighbours.iter().enumerate().all(|(a, near)| near.iter().all(|&b| touch(a, b)));
    (are_adjacent && BTreeSet::from_iter(&cells).len() == cells.len()).then_some(cells)
}

/// A straight edge, or a curved one if that passes behind fewer nodes.
fn route(sizes: &[Point], centres: &[Point], ends: [usize; 2]) -> Route {
    let [a, b] = ends.map(|node| centres[node]);
    let length = (b[0] - a[0]).hypot(b[1] - a[1]);
    let control = |bend: f64| {
        let middle = between(a, b, 0.5);
        [middle[0] + bend * (b[1] - a[1]), middle[1] - bend * (b[0] - a[0])]
    };
    let is_near = |node: &usize| {
        !ends.contains(node)
            && distance(centres[*node], [a, b]) < 0.25 * length + sizes[*node][0] + sizes[*node][1]
    };
    let near: Vec<_> = (0..sizes.len()).filter(is_near).collect();
    let hidden = |bend: &f64| {
        let at =
            |share: f64| between(between(a, control(*bend), share), between(control(*bend), b, share), share);
        let points: [Point; 23] = std::array::from_fn(|step| at((step + 1) as f64 / 24.0));
        let covers = |node: usize, point: &Point| {
            (0..2).all(|axis| (point[axis] - centres[node][axis]).abs() < sizes[node][axis] / 2.0 + 3.0)
        };
        near.iter().filter(|&&node| points.iter().any(|point| covers(node, point))).count()
    };
    let bends = [0.0, 0.15, -0.15, 0.3, -0.3, 0.45, -0.45];
    let bend = if hidden(&0.0) == 0 { 0.0 } else { bends.into_iter().min_by_key(hidden).unwrap_or(0.0) };
    let towards = control(bend);
    let [from, to] = ends.map(|node| {
        let shares = [0, 1].map(|axis| sizes[node][axis] / 2.0 / (towards[axis] - centres[node][axis]).abs());
        between(centres[node], towards, shares[0].min(shares[1]).min(1e3))
    });
    Route::Bent(if bend == 0.0 { vec![from, to] } else { vec![from, towards, to] })
}
