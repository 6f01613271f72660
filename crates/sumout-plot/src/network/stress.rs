//! A connected graph with no directions, drawn so that distances are near to the lengths of shortest paths.
//!
//! Classical scaling gives a start, and stress majorisation improves it (Gansner, Koren and North, 2004). The result is
//! turned so that edges lie along the axes, as those of a grid can, and is spread until no boxes overlap.

use std::collections::VecDeque;
use std::f64::consts::FRAC_PI_2;

use crate::svg::Point;

/// The least room between two boxes.
const GAP: f64 = 18.0;

pub fn centres(sizes: &[Point], neighbours: &[Vec<usize>]) -> Vec<Point> {
    let distances: Vec<_> = (0..sizes.len()).map(|node| distances_from(node, neighbours)).collect();
    let mut points = scaled(&distances);
    for _ in 0..(60_000_000 / sizes.len().pow(2)).clamp(15, 200) {
        (0..points.len()).for_each(|node| points[node] = relaxed(&points, node, &distances[node]));
    }
    align(&mut points, neighbours);
    // An edge of length 1 has room for a typical box, in which the small squares of factors count for little.
    let total = |axis: usize, power| sizes.iter().map(|size| size[axis].powi(power)).sum::<f64>();
    let unit = [0, 1].map(|axis| total(axis, 2) / total(axis, 1) + GAP + 4.0);
    points.iter_mut().for_each(|point| *point = [point[0] * unit[0], point[1] * unit[1]]);
    while !(0..30).any(|_| separate(&mut points, sizes)) {
        points.iter_mut().for_each(|point| *point = point.map(|own| 1.08 * own));
    }
    points
}

pub fn distances_from(start: usize, neighbours: &[Vec<usize>]) -> Vec<f32> {
    let (mut distances, mut queue) = (vec![f32::INFINITY; neighbours.len()], VecDeque::from([start]));
    distances[start] = 0.0;
    while let Some(node) = queue.pop_front() {
        for &other in &neighbours[node] {
            if distances[other].is_infinite() {
                distances[other] = distances[node] + 1.0;
                queue.push_back(other);
            }
        }
    }
    distances
}

/// The two leading eigenvectors of the centred squared distances, by power iteration.
fn scaled(distances: &[Vec<f32>]) -> Vec<Point> {
    let count = distances.len();
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    // Evenly scattered numbers, which also part the nodes that the eigenvectors do not.
    let scatter =
        |node: usize, axis: usize| ((node + 1) as f64 * [0.754_877_666, 0.569_840_291][axis]).fract() - 0.5;
    let mut found = vec![(vec![(count as f64).sqrt().recip(); count], 0.0)];
    for axis in 0..2 {
        let (mut vector, mut length): (Vec<_>, _) =
            ((0..count).map(|node| scatter(node, axis)).collect(), 0.0);
        for step in 0..20 {
            if step > 0 {
                let row =
                    |row: &Vec<f32>| row.iter().zip(&vector).map(|(d, v)| -0.5 * f64::from(d * d) * v).sum();
                vector = distances.iter().map(row).collect();
            }
            for (other, _) in &found {
                let along = dot(&vector, other);
                vector.iter_mut().zip(other).for_each(|(own, other)| *own -= along * other);
            }
            length = dot(&vector, &vector).sqrt().max(1e-9);
            vector.iter_mut().for_each(|own| *own /= length);
        }
        found.push((vector, length.sqrt()));
    }
    let place =
        |node: usize, axis: usize| found[axis + 1].0[node] * found[axis + 1].1 + 0.1 * scatter(node, axis);
    (0..count).map(|node| [place(node, 0), place(node, 1)]).collect()
}

/// The weighted mean of the places at which each other node would have this one.
fn relaxed(points: &[Point], node: usize, distances: &[f32]) -> Point {
    let (own, mut sum, mut total) = (points[node], [0.0; 2], 0.0);
    for (other, wanted) in points.iter().zip(distances).filter(|(_, wanted)| **wanted > 0.0) {
        let (wanted, [dx, dy]) = (f64::from(*wanted), [own[0] - other[0], own[1] - other[1]]);
        let (weight, stretch) = (wanted.powi(-2), wanted / (dx * dx + dy * dy).sqrt().max(1e-9));
        sum = [sum[0] + weight * (other[0] + stretch * dx), sum[1] + weight * (other[1] + stretch * dy)];
        total += weight;
    }
    sum.map(|sum| sum / total)
}

/// Turns the edges towards the axes, and the first node to the top left. Boxes are wide, so a long graph stands upright.
fn align(points: &mut [Point], neighbours: &[Vec<usize>]) {
    let edges = neighbours.iter().enumerate().flat_map(|(a, near)| near.iter().map(move |&b| (a, b)));
    let angles = edges.map(|(a, b)| 4.0 * (points[b][1] - points[a][1]).atan2(points[b][0] - points[a][0]));
    let [sine, cosine] = angles.fold([0.0; 2], |sum, angle| [sum[0] + angle.sin(), sum[1] + angle.cos()]);
    let turn = |points: &mut [Point], angle: f64| {
        let (sine, cosine) = angle.sin_cos();
        points.iter_mut().for_each(|point| {
            *point = [cosine * point[0] + sine * point[1], cosine * point[1] - sine * point[0]]
        });
    };
    turn(points, sine.atan2(cosine) / 4.0);
    let range = |points: &[Point], axis: usize| {
        points.iter().fold([points[0][axis]; 2], |range, point| crate::axis::union(range, [point[axis]; 2]))
    };
    let [width, height] = [0, 1].map(|axis| range(points, axis)).map(|[low, high]| high - low);
    if (width > height) == (width.max(height) > 8.0) {
        turn(points, FRAC_PI_2);
    }
    for axis in 0..2 {
        let [low, high] = range(points, axis);
        if points[0][axis] > f64::midpoint(low, high) {
            points.iter_mut().for_each(|point| point[axis] = -point[axis]);
        }
    }
}

/// Pushes overlapping boxes apart the shorter way; `true` if there were none.
fn separate(points: &mut [Point], sizes: &[Point]) -> bool {
    let mut order: Vec<_> = (0..points.len()).collect();
    order.sort_by(|&a, &b| points[a][0].total_cmp(&points[b][0]));
    let (reach, mut is_clear) = (sizes.iter().map(|size| size[0]).fold(0.0, f64::max) + GAP, true);
    for (at, &a) in order.iter().enumerate() {
        for &b in &order[at + 1..] {
            let offset = [0, 1].map(|axis| points[b][axis] - points[a][axis]);
            if offset[0] > reach {
                break;
            }
            let overlap =
                [0, 1].map(|axis| f64::midpoint(sizes[a][axis], sizes[b][axis]) + GAP - offset[axis].abs());
            if overlap[0] > 0.0 && overlap[1] > 0.0 {
                let axis = usize::from(overlap[1] < overlap[0]);
                let push = (overlap[axis] / 2.0 + 1.0).copysign(offset[axis]);
                points[a][axis] -= push;
                points[b][axis] += push;
                is_clear = false;
            }
        }
    }
    is_clear
}
