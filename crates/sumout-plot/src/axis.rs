//! Ranges, and the round numbers that mark them.

use sumout::{Domain, Error, Marginal, Result, to_f64};

use crate::svg::{FAINT, Font, LINE, Path, Svg};
use crate::text;

/// The probability that a view may leave out at either end.
const TAIL: f64 = 1e-3;

/// A range of values along so many pixels.
#[derive(Clone, Copy)]
pub struct Axis {
    pub range: [f64; 2],
    pub length: f64,
}

impl Axis {
    /// The pixels from the low end to a value.
    pub fn at(self, value: f64) -> f64 {
        (value - self.range[0]) / (self.range[1] - self.range[0]) * self.length
    }

    /// Round values at least `gap` pixels apart: the place and the label of each.
    pub fn ticks(self, gap: f64) -> Vec<(f64, String)> {
        let step = round_step((self.range[1] - self.range[0]) * gap / self.length);
        let first = (self.range[0] / step - 1e-9).ceil();
        let values = (0..=(self.length / gap) as u32 + 1).map(|at| (first + f64::from(at)) * step);
        let values = values.filter(|&value| self.at(value) <= self.length + 1e-6);
        values.map(|value| (self.at(value), text::rounded(value, step))).collect()
    }

    /// Ticks for a horizontal axis, whose labels do not touch.
    pub fn spaced_ticks(self) -> Vec<(f64, String)> {
        let widest = self.ticks(36.0).iter().map(|(_, label)| Font::SMALL.width(label)).fold(0.0, f64::max);
        self.ticks((widest + 12.0 + (widest / 2.0 - 18.0).max(0.0)).max(36.0).min(self.length / 1.1))
    }

    /// Draws it from x = 0 at the height `y`, with its labels below.
    pub fn draw_below(self, svg: &mut Svg, y: f64) {
        let mut path = Path::through(&[[0.0, y], [self.length, y]]);
        for (x, label) in self.spaced_ticks() {
            path.line(&[[x, y], [x, y + 4.0]]);
            // A long label at an end moves in, to stay on the page.
            let inset = Font::SMALL.width(&label) / 2.0 - 18.0;
            svg.text(
                [x.max(inset).min(self.length - inset), y + 16.0],
                Font::SMALL.centred(),
                f64::INFINITY,
                &label,
            );
        }
        svg.stroke("", &path, LINE, 1.0);
    }

    /// The room that the labels of [`Self::draw_left`] take.
    pub fn label_width(self) -> f64 {
        self.ticks(30.0).iter().map(|(_, label)| Font::SMALL.width(label)).fold(0.0, f64::max).ceil() + 8.0
    }

    /// Draws its labels left of x = 0, rising to y = 0, with a rule from each as far as `reach`.
    pub fn draw_left(self, svg: &mut Svg, reach: f64) {
        let mut path = Path::default();
        for (height, label) in self.ticks(30.0) {
            let y = self.length - height;
            path.line(&[[-4.0, y], [reach, y]]);
            svg.text([-7.0, y + 4.0], Font::SMALL.right(), f64::INFINITY, &label);
        }
        svg.stroke("", &path, if reach > 0.0 { FAINT } else { LINE }, 1.0);
    }
}

/// The least of 1, 2 and 5 times a power of ten that reaches `least`.
pub fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    power * [1.0, 2.0, 5.0].into_iter().find(|by| by * power >= least * (1.0 - 1e-9)).unwrap_or(10.0)
}

/// The declared range of a real.
pub fn bounds(domain: &Domain) -> [f64; 2] {
    let Domain::Real(interval) = domain else { return [f64::NEG_INFINITY, f64::INFINITY] };
    let [lower, upper] = [&interval.lower, &interval.upper].map(|bound| bound.as_ref().map(to_f64));
    [lower.unwrap_or(f64::NEG_INFINITY), upper.unwrap_or(f64::INFINITY)]
}

/// The part of a real's range that is worth showing, if its distribution is known.
pub fn view(marginal: &Marginal) -> Option<[f64; 2]> {
    let Marginal::Real { distribution: Some(distribution), .. } = marginal else { return None };
    Some(view_of(|level| distribution.quantile(level)))
}

/// The same, for some values in increasing order.
pub fn view_of_sorted(values: &[f64]) -> [f64; 2] {
    view_of(|level| values[(level * (values.len() - 1) as f64).round() as usize])
}

/// All but the far tails, and out to an end of the support where that is near.
fn view_of(quantile: impl Fn(f64) -> f64) -> [f64; 2] {
    let inner = [quantile(TAIL), quantile(1.0 - TAIL)];
    [0, 1].map(|end| {
        let last = quantile(end as f64);
        if (last - inner[end]).abs() <= 0.5 * (inner[1] - inner[0]) { last } else { inner[end] }
    })
}

/// The least range that holds two.
pub fn union(a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
    [a[0].min(b[0]), a[1].max(b[1])]
}

/// A range with a margin, so that its ends can be seen. One that doubles cannot divide is widened.
pub fn padded([low, high]: [f64; 2]) -> Result<[f64; 2]> {
    let margin = match (high - low, low.abs().max(high.abs())) {
        (0.0, 0.0) => 1.0,
        (0.0, size) => size / 2.0,
        (span, size) => (0.04 * span).max(1e-13 * size),
    };
    let range = [low - margin, high + margin];
    if (range[1] - range[0]).is_normal() {
        Ok(range)
    } else {
        Err(Error::Unsupported(format!("the range from {low:e} to {high:e} cannot be drawn in doubles")))
    }
}
