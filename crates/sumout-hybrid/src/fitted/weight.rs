//! One term of a weight in floating point, split by the reals that its parts depend on.

use dashu_base::Abs;
use sumout_model::{Rational, ln_abs, to_f64};

use super::curve::Kink;
use super::frame::Affine;
use super::lanes::{self, LANES, Lanes};
use super::scaled::{Scaled, Values};
use super::terms::{Coefficients, Term};
use crate::trapezoid::Line;

/// `constant * of_x(x) * of_y(y) * joint(x, y)`.
#[derive(Clone, Debug)]
pub(super) struct Weight {
    pub constant: Scaled,
    pub of_x: Univariate,
    pub of_y: Univariate,
    pub joint: Option<Joint>,
}

impl Weight {
    /// A square is completed, exactly, if its vertex is near the window. It then loses no precision there,
    /// however narrow it is. A far vertex would make large numbers that cancel.
    pub fn new(term: &Term, [x_window, y_window]: [(f64, f64); 2]) -> Self {
        let [[mut constant, mut x, mut xx], [mut y, mut xy, _], [mut yy, ..]] = term.exponent.clone();
        let mut joint = Joint {
            curvature: 0.0,
            ridge: Affine::level(0.0),
            cross: 0.0,
            factors: Vec::new(),
            bends: Vec::new(),
        };
        if !xy.is_zero() && !yy.is_zero() {
            let twice = &yy * Rational::from(-2);
            let ridge = Line { slope: &xy / &twice, intercept: &y / &twice };
            let rounded = Affine::new(&ridge);
            if is_near(rounded.at(x_window.0), rounded.at(x_window.1), y_window) {
                constant -= &yy * ridge.intercept.sqr();
                x += &ridge.slope * &y;
                xx -= &yy * ridge.slope.sqr();
                (joint.curvature, joint.ridge) = (to_f64(&yy), rounded);
                (y, xy, yy) = Default::default();
            }
        }
        joint.cross = to_f64(&xy);
        let mut of_x = Univariate::new(&xx, &x, &mut constant, x_window);
        let mut of_y = Univariate::new(&yy, &y, &mut constant, y_window);
        // A decay that rounds to nothing would pass for divergence. The patch refuses what is not a number.
        let underflows = |by: &Rational| !by.is_zero() && !to_f64(by).is_normal() && to_f64(by).is_finite();
        let is_unbounded = [x_window, y_window].iter().any(|(from, to)| (to - from).is_infinite());
        if is_unbounded && term.exponent.as_flattened()[1..].iter().any(underflows) {
            of_x.slope = f64::NAN;
        }
        let whole = constant.round();
        let fraction = to_f64(&(constant - Rational::from(whole.clone())));
        let mut constant = Scaled::new(to_f64(&whole.into()), fraction.exp());
        for (rows, power) in &term.factors {
            let (scale, factor) = Polynomial::new(rows, *power);
            constant = (constant * scale).normalised();
            match (rows.len() > 1, rows.iter().any(|row| row.len() > 1)) {
                (false, false) => {}
                (false, true) => of_x.factors.push(factor),
                (true, false) => of_y.factors.push(factor),
                (true, true) => joint.factors.push(factor),
            }
        }
        for bend in term.bends.iter().map(|bend| Self::new(bend, [x_window, y_window])) {
            match (bend.joint.is_some(), bend.of_x.varies(), bend.of_y.varies()) {
                (false, _, false) => of_x.bends.push((bend.constant, bend.of_x)),
                (false, false, true) => of_y.bends.push((bend.constant, bend.of_y)),
                _ => joint.bends.push(bend),
            }
        }
        let is_joint =
            joint.curvature != 0.0 || joint.cross != 0.0 || joint.factors.len() + joint.bends.len() > 0;
        Self { constant, of_x, of_y, joint: is_joint.then_some(joint) }
    }

    /// The log of the constant, were every polynomial to have 1 as its largest coefficient.
    pub fn log_coefficient(&self) -> f64 {
        let linear = self.of_x.factors.iter().chain(&self.of_y.factors);
        let excess = linear.filter_map(|factor| Some(factor.power * factor.root?.abs().max(1.0).ln()));
        self.constant.log + excess.sum::<f64>()
    }

    /// The parts that depend on y, at one x.
    pub fn along_y(&self, x: f64, y: &Lanes, values: &mut Values) {
        self.of_y.multiply(y, values);
        if let Some(Joint { curvature, ridge, cross, factors, bends }) = &self.joint {
            let (vertex, slope) = (ridge.at(x), cross * x);
            values.log = lanes::zip(&values.log, y, |log, y| {
                log + (curvature * (y - vertex) * (y - vertex) + slope * y)
            });
            factors.iter().for_each(|factor| factor.multiply_at(x, y, values));
            for bend in bends {
                let mut addend = Values::splat(bend.constant);
                bend.of_x.multiply(&[x; LANES], &mut addend);
                bend.along_y(x, y, &mut addend);
                multiply_by_exp(values, &addend);
            }
        }
    }
}

fn multiply_by_exp(values: &mut Values, exponent: &Values) {
    for lane in 0..LANES {
        values.log[lane] += exponent.lane(lane).over(Scaled::ONE).clamp(-1e100, 1e100);
    }
}

/// Whether the range between two points comes within a few widths of a window.
fn is_near(a: f64, b: f64, (from, to): (f64, f64)) -> bool {
    let margin = 4.0 * (to - from);
    margin.is_infinite() || (a.max(b) >= from - margin && a.min(b) <= to + margin)
}

/// `exp(curvature * (t - vertex)^2 + slope * t)` times some polynomials, and the exponentials of some bends.
#[derive(Clone, Debug)]
pub(super) struct Univariate {
    pub curvature: f64,
    pub vertex: f64,
    pub slope: f64,
    factors: Vec<Polynomial>,
    bends: Vec<(Scaled, Univariate)>,
}

impl Univariate {
    /// Adds to `constant` what completing the square leaves over.
    fn new(square: &Rational, linear: &Rational, constant: &mut Rational, window: (f64, f64)) -> Self {
        let mut own = Self {
            curvature: to_f64(square),
            vertex: 0.0,
            slope: to_f64(linear),
            factors: Vec::new(),
            bends: Vec::new(),
        };
        if !square.is_zero() {
            let vertex = linear / (square * Rational::from(-2));
            if is_near(to_f64(&vertex), to_f64(&vertex), window) {
                *constant -= square * vertex.sqr();
                (own.vertex, own.slope) = (to_f64(&vertex), 0.0);
            }
        }
        own
    }

    #[inline]
    pub fn exponent(&self, t: f64) -> f64 {
        self.curvature * (t - self.vertex) * (t - self.vertex) + self.slope * t
    }

    #[inline]
    pub fn multiply(&self, t: &Lanes, values: &mut Values) {
        values.log = lanes::zip(&values.log, t, |log, t| log + self.exponent(t));
        self.factors.iter().for_each(|factor| factor.multiply(t, values));
        if !self.bends.is_empty() {
            self.bend(t, values);
        }
    }

    fn bend(&self, t: &Lanes, values: &mut Values) {
        for (constant, bend) in &self.bends {
            let mut addend = Values::splat(*constant);
            bend.multiply(t, &mut addend);
            multiply_by_exp(values, &addend);
        }
    }

    fn varies(&self) -> bool {
        self.curvature != 0.0 || self.slope != 0.0 || !self.factors.is_empty()
    }

    /// The roots of its linear factors, where the log is singular.
    pub fn roots(&self) -> impl Iterator<Item = Kink> {
        self.factors.iter().filter_map(|factor| factor.root).map(|at| Kink { at, order: 0 })
    }
}

/// `exp(curvature * (y - ridge(x))^2 + cross * x * y)` times some polynomials.
#[derive(Clone, Debug)]
pub(super) struct Joint {
    pub curvature: f64,
    pub ridge: Affine,
    pub cross: f64,
    factors: Vec<Polynomial>,
    bends: Vec<Weight>,
}

/// A power of a polynomial whose largest coefficient is 1.
#[derive(Clone, Debug)]
struct Polynomial {
    /// For each power of the inner variable, the coefficients in x. A polynomial in one real has only constants.
    rows: Vec<Vec<f64>>,
    /// If it is `t - root` in one real.
    root: Option<f64>,
    power: f64,
}

impl Polynomial {
    /// The constant that was divided out, and the rest.
    fn new(rows: &Coefficients, power: f64) -> (Scaled, Self) {
        let columns: Coefficients;
        let rows = if let [only] = &rows[..] {
            columns = only.iter().map(|coefficient| vec![coefficient.clone()]).collect();
            &columns
        } else {
            rows
        };
        let largest = rows.iter().flatten().max_by_key(|&coefficient| coefficient.clone().abs());
        let (mut unit, mut root) = (largest.expect("a factor is not zero"), None);
        if let [low, high] = &rows[..]
            && let ([] | [_], [slope]) = (&low[..], &high[..])
        {
            root = Some(low.first().map_or(0.0, |low| to_f64(&-(low / slope))))
                .filter(|root| root.abs() < 1e100);
            unit = if root.is_some() { slope } else { unit };
        }
        let sign = if *unit < Rational::ZERO && power % 2.0 != 0.0 { -1.0 } else { 1.0 };
        let rows = rows
            .iter()
            .map(|row| row.iter().map(|coefficient| to_f64(&(coefficient / unit))).collect())
            .collect();
        (Scaled::new(power * ln_abs(unit), sign).normalised(), Self { rows, root, power })
    }

    fn multiply(&self, t: &Lanes, values: &mut Values) {
        match self.root {
            Some(root) => self.raise(&t.map(|t| t - root), &t.map(|t| (t - root).abs()), values),
            None => self.multiply_at(0.0, t, values),
        }
    }

    fn multiply_at(&self, x: f64, y: &Lanes, values: &mut Values) {
        let (mut value, mut size) = ([0.0; LANES], [0.0; LANES]);
        for row in self.rows.iter().rev() {
            let horner =
                |(value, size): (f64, f64), next: &f64| (value * x + next, size * x.abs() + next.abs());
            let (own, own_size) = row.iter().rev().fold((0.0, 0.0), horner);
            value = lanes::zip(&value, y, |value, y| value * y + own);
            size = lanes::zip(&size, y, |size, y| size * y.abs() + own_size);
        }
        // Mild cancellation costs nothing, and calling it none keeps relative accuracy down to small values.
        let size = lanes::zip(&value, &size, |value, size| value.abs().max(size / 64.0));
        self.raise(&value, &size, values);
    }

    fn raise(&self, value: &Lanes, size: &Lanes, values: &mut Values) {
        let logs = lanes::ln_abs(size);
        for lane in 0..LANES {
            let share = if size[lane] > 0.0 { value[lane] / size[lane] } else { 1.0 };
            values.log[lane] += self.power * logs[lane];
            values.value[lane] *= match share {
                _ if self.power == 1.0 || share == 1.0 => share,
                -1.0 if self.power % 2.0 == 0.0 => 1.0,
                _ if self.power == 2.0 => share * share,
                _ => share.powf(self.power),
            };
        }
    }
}
