//! Sums over every joint state, and integrates by Gauss rules in every cell that the planes cut from the box.
//!
//! The outermost real is cut at each vertex of the planes, the next at each vertex of their section, and so on. Between
//! the cuts the inner integral is smooth. Nothing here uses sumout's own arithmetic or geometry.

use std::f64::consts::PI;

use sumout::{Evidence, Model, Query};

use crate::expressions::{Affine, Function, Point};

/// One model, as sumout takes it and as brute force does.
#[derive(Default)]
pub struct Subject {
    /// What to show if it fails.
    pub text: String,
    pub model: Model,
    pub evidence: Evidence,
    pub given: Vec<Query>,
    pub queries: Vec<Query>,
    /// The number of states of each discrete variable. They are the model's first.
    pub states: Vec<u32>,
    /// The range of each free real.
    pub axes: Vec<[f64; 2]>,
    /// Each of the model's other variables.
    pub reals: Vec<Affine>,
    /// The weight is their product, and holds the evidence and the conditions too.
    pub factors: Vec<Function>,
    /// The function of each query.
    pub answers: Vec<Function>,
    /// The factors and the queries are smooth between these.
    pub planes: Vec<Affine>,
    /// Whether a weight has multiplicands of either sign. sumout may take it for signed although they are negative together.
    pub has_signed_factors: bool,
    /// The nodes of the Gauss rule.
    pub nodes: usize,
}

/// All but the masses are expectations.
#[derive(Default)]
pub struct Truth {
    pub mass: f64,
    /// The integral of the weight's magnitude.
    pub magnitude: f64,
    pub shares: Vec<Vec<f64>>,
    /// Of each real, and of its square.
    pub moments: Vec<[f64; 2]>,
    /// Of each query, and of its magnitude.
    pub answers: Vec<[f64; 2]>,
}

impl Subject {
    pub fn weight(&self, point: &Point) -> f64 {
        self.factors
            .iter()
            .fold(1.0, |product, factor| if product == 0.0 { 0.0 } else { product * factor(point) })
    }

    pub fn truth(&self) -> Truth {
        let mut truth = Truth {
            shares: self.states.iter().map(|&states| vec![0.0; states as usize]).collect(),
            moments: vec![[0.0; 2]; self.reals.len()],
            answers: vec![[0.0; 2]; self.answers.len()],
            ..Truth::default()
        };
        self.visit(None, &mut |point, mass| {
            truth.mass += mass;
            truth.magnitude += mass.abs();
            truth.shares.iter_mut().zip(point.states).for_each(|(own, state)| own[state as usize] += mass);
            for (own, real) in truth.moments.iter_mut().zip(&self.reals) {
                let value = real.at(&point.reals);
                *own = [own[0] + mass * value, own[1] + mass * value * value];
            }
            for (own, answer) in truth.answers.iter_mut().zip(&self.answers) {
                let term = mass * answer(point);
                *own = [own[0] + term, own[1] + term.abs()];
            }
        });
        let pairs = truth.moments.iter_mut().chain(&mut truth.answers).flatten();
        truth.shares.iter_mut().flatten().chain(pairs).for_each(|sum| *sum /= truth.mass);
        truth
    }

    /// The mass where a form is negative.
    pub fn mass_below(&self, form: Affine) -> f64 {
        let mut total = 0.0;
        self.visit(Some(form), &mut |point, mass| total += mass * f64::from(form.at(&point.reals) < 0.0));
        total
    }

    /// Hands over each point whose mass is not zero.
    pub fn visit(&self, cut: Option<Affine>, take: &mut dyn FnMut(&Point, f64)) {
        let mut planes = Vec::new();
        for plane in self.planes.iter().copied().chain(cut).filter(|plane| !plane.is_constant()) {
            if !planes.contains(&plane) {
                planes.push(plane);
            }
        }
        let worlds: u32 = self.states.iter().product();
        self.sweep(0, [0.0; 3], 1.0, (&planes, &gauss_legendre(self.nodes)), &mut |reals, volume| {
            let mut point = Point { reals, ..Point::default() };
            for mut world in 0..worlds {
                for (state, &states) in point.states.iter_mut().zip(&self.states) {
                    (*state, world) = (world % states, world / states);
                }
                let weight = self.weight(&point);
                if weight != 0.0 {
                    take(&point, weight * volume);
                }
            }
        });
    }

    fn sweep(
        &self,
        axis: usize,
        mut reals: [f64; 3],
        volume: f64,
        (planes, rule): (&[Affine], &[(f64, f64)]),
        take: &mut dyn FnMut([f64; 3], f64),
    ) {
        if axis == self.axes.len() {
            return take(reals, volume);
        }
        let mut cuts: Vec<_> = self.vertices(planes, axis, reals).iter().map(|vertex| vertex[axis]).collect();
        cuts.sort_by(f64::total_cmp);
        cuts.dedup_by(|one, other| (*one - *other).abs() < 1e-12);
        for ends in cuts.windows(2) {
            let (middle, radius) = (ends[0].midpoint(ends[1]), (ends[1] - ends[0]) / 2.0);
            for &(node, weight) in rule {
                reals[axis] = middle + radius * node;
                self.sweep(axis + 1, reals, volume * radius * weight, (planes, rule), take);
            }
        }
    }

    /// Where the planes and the faces meet in the box, with the reals before `first` held at `held`.
    pub fn vertices(&self, planes: &[Affine], first: usize, held: [f64; 3]) -> Vec<[f64; 3]> {
        let face = |axis, value| Affine::axis(axis).plus(-1.0, Affine::constant(value));
        let free = first..self.axes.len();
        let mut all = planes.to_vec();
        all.extend(free.clone().flat_map(|axis| self.axes[axis].map(|end| face(axis, end))));
        let mut found = Vec::new();
        'choices: for mut choice in 0..all.len().pow(free.len() as u32) {
            let (mut rows, mut last) = ([0, 1, 2].map(|axis| face(axis, held[axis])), all.len());
            for axis in free.clone() {
                if choice % all.len() >= last {
                    continue 'choices;
                }
                (last, choice) = (choice % all.len(), choice / all.len());
                rows[axis] = all[last];
            }
            let is_inside = |vertex: &[f64; 3]| {
                free.clone().all(|axis| {
                    (self.axes[axis][0] - 1e-12..self.axes[axis][1] + 1e-12).contains(&vertex[axis])
                })
            };
            found.extend(intersection(rows).filter(is_inside));
        }
        found
    }
}

/// By Cramer's rule.
fn intersection(rows: [Affine; 3]) -> Option<[f64; 3]> {
    let determinant = |[i, j, k]: [usize; 3]| {
        let [a, b, c] = rows.map(|row| row.0);
        a[i] * (b[j] * c[k] - b[k] * c[j]) - a[j] * (b[i] * c[k] - b[k] * c[i])
            + a[k] * (b[i] * c[j] - b[j] * c[i])
    };
    let scale = determinant([0, 1, 2]);
    (scale.abs() > 1e-9)
        .then(|| [[3, 1, 2], [0, 3, 2], [0, 1, 3]].map(|columns| -determinant(columns) / scale))
}

/// Nodes and weights on [-1, 1], by Newton's method on the Legendre polynomial.
fn gauss_legendre(count: usize) -> Vec<(f64, f64)> {
    let legendre = |x: f64| {
        let step =
            |(before, now): (f64, f64), k: f64| (now, ((2.0 * k + 1.0) * x * now - k * before) / (k + 1.0));
        let (before, value) = (0..count).map(|k| k as f64).fold((0.0, 1.0), step);
        (value, count as f64 * (x * value - before) / (x * x - 1.0))
    };
    let root = |at: usize| {
        let guess = (PI * (at as f64 + 0.75) / (count as f64 + 0.5)).cos();
        let x = (0..8).fold(guess, |x, _| x - legendre(x).0 / legendre(x).1);
        (x, 2.0 / ((1.0 - x * x) * legendre(x).1.powi(2)))
    };
    (0..count).map(root).collect()
}
