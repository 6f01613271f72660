//! The density of a block with one degree of freedom: the exponential of a piecewise quadratic.
//!
//! The pieces are built outwards from the mode, so that a heavy loss far away costs no digits. They are cut into panels
//! on which a Gauss rule is exact to rounding.

use std::sync::{Arc, LazyLock};

use sumout_model::{Distribution, Marginal, QUANTILE_LEVELS};

use crate::block::Block;
use crate::loss::SIGNS;

static RULE: LazyLock<Vec<[f64; 2]>> = LazyLock::new(|| sumout_hybrid::gauss_legendre(10));

/// The most that the energy changes across a panel.
const SPAN: f64 = 2.0;
/// Places whose energy is so far above the least have no mass.
const NEGLIGIBLE: f64 = 48.0;

/// Places are distances from the mode.
#[derive(Clone, Copy, Debug)]
struct Panel {
    ends: [f64; 2],
    /// The coefficients of the energy, in the distance from `origin`.
    energy: [f64; 3],
    origin: f64,
    /// The mass of those before it.
    below: f64,
}

impl Panel {
    fn energy(&self, place: f64) -> f64 {
        let distance = place - self.origin;
        self.energy[0] + distance * (self.energy[1] + distance * self.energy[2])
    }

    /// Places and their masses, up to `end`.
    fn nodes(&self, end: f64) -> impl Iterator<Item = [f64; 2]> + Clone {
        let width = end - self.ends[0];
        RULE.iter().map(move |[node, weight]| {
            let place = self.ends[0] + node * width;
            [place, weight * width * (-self.energy(place)).exp()]
        })
    }

    fn mass(&self, end: f64) -> f64 {
        self.nodes(end).map(|node| node[1]).sum()
    }
}

/// The distribution of an affine function of that one real.
#[derive(Clone, Debug)]
pub(crate) struct Line {
    /// Their energies are shifted so that the mass is 1.
    panels: Arc<[Panel]>,
    /// The function's value at the mode, and its slope.
    centre: f64,
    slope: f64,
    pub log_mass: f64,
}

impl Line {
    /// Every kink is the end of a panel, even that of a row whose loss is zero.
    pub fn new(block: &Block) -> Self {
        let rows = block.rows.iter().zip(&block.losses);
        let rows: Vec<_> =
            rows.map(|(row, loss)| (row.coefficients.iter().sum::<f64>(), row.constant, loss)).collect();
        let mut ends = block.bounds[0];
        for &(by, constant, loss) in &rows {
            for side in (0..2).filter(|&side| loss.wall[side]) {
                let end = usize::from(SIGNS[side] * by > 0.0);
                ends[end] = (-constant / by).clamp(ends[0], ends[1]);
            }
        }
        // The energy's coefficients at a place, for a row that is on one side.
        let expand = |at: usize, side: usize, value: f64| {
            let (by, _, loss) = rows[at];
            let (slope, curve) = (SIGNS[side] * loss.slope[side], loss.curve[side]);
            [0.0, by * (slope + 2.0 * curve * value), by * by * curve]
        };
        let value = |at: usize, place: f64| rows[at].0 * place + rows[at].1;
        let mut bracket = ends;
        for _ in 0..55 {
            let middle = 0.5 * (bracket[0] + bracket[1]);
            let slopes = (0..rows.len())
                .map(|at| expand(at, usize::from(value(at, middle) < 0.0), value(at, middle))[1]);
            bracket[usize::from(slopes.sum::<f64>() > 0.0)] = middle;
        }
        let (mode, mut pieces) = (bracket[0], Vec::new());
        for (end, direction) in [(ends[0] - mode, -1.0), (ends[1] - mode, 1.0)] {
            let (mut energy, mut kinks) = ([0.0; 3], vec![(end, [0.0; 3])]);
            for (at, &(by, ..)) in rows.iter().enumerate().filter(|own| own.1.0 != 0.0) {
                let (value, far_side) = (value(at, mode), usize::from(by * direction < 0.0));
                let (kink, is_ahead) = (-value / by, value * SIGNS[far_side] < 0.0);
                energy = plus(energy, 1.0, expand(at, if is_ahead { 1 - far_side } else { far_side }, value));
                if is_ahead && kink.abs() < end.abs() {
                    kinks.push((kink, plus(expand(at, far_side, 0.0), -1.0, expand(at, 1 - far_side, 0.0))));
                }
            }
            kinks.sort_by(|a, b| a.0.abs().total_cmp(&b.0.abs()));
            let mut origin = 0f64;
            for (kink, change) in kinks {
                let piece = Panel { ends: [origin.min(kink), origin.max(kink)], energy, origin, below: 0.0 };
                let vertex = Some(origin - 0.5 * energy[1] / energy[2]).filter(|own| own.is_finite());
                let vertex = vertex.unwrap_or(origin).clamp(piece.ends[0], piece.ends[1]);
                pieces.extend(
                    [[piece.ends[0], vertex], [vertex, piece.ends[1]]].map(|ends| Panel { ends, ..piece }),
                );
                let slope = energy[1] + 2.0 * energy[2] * (kink - origin);
                (energy, origin) = (plus([piece.energy(kink), slope, energy[2]], 1.0, change), kink);
            }
        }
        let (panels, log_mass) = normalised(pieces);
        let at_mode: f64 = (0..rows.len()).map(|at| rows[at].2.at(value(at, mode))).sum();
        Self { panels: panels.into(), centre: mode, slope: 1.0, log_mass: log_mass - at_mode }
    }

    /// That of `slope · x + offset`, for a slope that is not zero.
    pub fn image(&self, slope: f64, offset: f64) -> Self {
        Self { centre: slope * self.centre + offset, slope: slope * self.slope, ..self.clone() }
    }

    /// Values with their probabilities, which integrate any function that is smooth between the kinks.
    pub fn nodes(&self) -> impl Iterator<Item = [f64; 2]> + Clone {
        self.places().map(|[place, mass]| [self.centre + self.slope * place, mass])
    }

    fn places(&self) -> impl Iterator<Item = [f64; 2]> + Clone {
        self.panels.iter().flat_map(|panel| panel.nodes(panel.ends[1]))
    }

    pub fn marginal(self) -> Marginal {
        let places: Vec<_> = self.places().collect();
        let shift: f64 = places.iter().map(|[place, mass]| place * mass).sum();
        let spread: f64 = places.iter().map(|[place, mass]| (place - shift).powi(2) * mass).sum();
        Marginal::Real {
            mean: self.centre + self.slope * shift,
            variance: self.slope * self.slope * spread,
            quantiles: Some(QUANTILE_LEVELS.map(|level| self.quantile(level))),
            distribution: Some(Arc::new(self)),
        }
    }

    /// The place of a value, and the last panel that starts before it.
    fn locate(&self, value: f64) -> (f64, &Panel) {
        let place = (value - self.centre) / self.slope;
        (place, &self.panels[self.panels[1..].partition_point(|panel| panel.ends[0] <= place)])
    }

    fn oriented(&self, probability: f64) -> f64 {
        if self.slope > 0.0 { probability } else { 1.0 - probability }.clamp(0.0, 1.0)
    }
}

fn plus(sum: [f64; 3], times: f64, other: [f64; 3]) -> [f64; 3] {
    [0, 1, 2].map(|at| sum[at] + times * other[at])
}

/// Cuts pieces on which the energy is monotone into panels of total mass 1, and gives the log of the mass they had.
fn normalised(mut pieces: Vec<Panel>) -> (Vec<Panel>, f64) {
    let heights = |piece: &Panel| piece.ends.map(|end| piece.energy(end));
    pieces.retain(|piece| piece.ends[0] < piece.ends[1]);
    pieces.sort_by(|a, b| b.ends[0].total_cmp(&a.ends[0]));
    let least = pieces.iter().flat_map(heights).fold(f64::INFINITY, f64::min);
    pieces.iter_mut().for_each(|piece| piece.energy[0] -= least);
    let (mut panels, mut mass) = (Vec::new(), 0.0);
    while let Some(piece) = pieces.pop() {
        let ([a, b], [from, to]) = (heights(&piece), piece.ends);
        let middle = 0.5 * (from + to);
        if a.min(b) > NEGLIGIBLE {
            continue;
        } else if (a - b).abs() > SPAN && from < middle && middle < to {
            pieces.extend([[middle, to], [from, middle]].map(|ends| Panel { ends, ..piece }));
        } else {
            panels.push(Panel { below: mass, ..piece });
            mass += piece.mass(to);
        }
    }
    for panel in &mut panels {
        panel.below /= mass;
        panel.energy[0] += mass.ln();
    }
    (panels, mass.ln() - least)
}

impl Distribution for Line {
    fn pdf(&self, value: f64) -> f64 {
        let (place, panel) = self.locate(value);
        let rounding = 4.0 * f64::EPSILON * (value / self.slope).abs().max(place.abs());
        let is_inside = (panel.ends[0] - rounding..=panel.ends[1] + rounding).contains(&place);
        if is_inside { (-panel.energy(place)).exp() / self.slope.abs() } else { 0.0 }
    }

    fn cdf(&self, value: f64) -> f64 {
        let (place, panel) = self.locate(value);
        self.oriented(panel.below + panel.mass(place.clamp(panel.ends[0], panel.ends[1])))
    }

    /// By Newton's method, from the dense end of a panel, where it cannot overshoot.
    fn quantile(&self, probability: f64) -> f64 {
        let level = self.oriented(probability);
        let panel = &self.panels[self.panels[1..].partition_point(|panel| panel.below < level)];
        let [from, to] = panel.ends;
        let mut place = if panel.energy(from) < panel.energy(to) { from } else { to };
        for _ in 0..30 {
            let step = (level - panel.below - panel.mass(place)) * panel.energy(place).exp();
            let before = place;
            place = (before + step).clamp(from, to);
            if (place - before).abs() < 1e-7 * (to - from) {
                break;
            }
        }
        self.centre + self.slope * place
    }
}
