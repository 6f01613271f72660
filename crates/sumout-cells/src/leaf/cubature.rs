//! The moments of a polytope of few dimensions under the exponential of a quadratic.
//!
//! Each simplex gets a product of Gauss rules on the cube that collapses onto it (Stroud, 1971), with more nodes until
//! two rules agree. The exponent is known, so no peak can hide: a simplex is halved until the exponent varies little
//! on it, and is left out only by an upper bound. A Gaussian is first cut to a window, whose tails are bounded too.

use std::array::from_fn;
use std::collections::BTreeMap;

use sumout_compile::Linear;
use sumout_convex::{Cell, Halt, Meter, Polyhedron, Step, Triangulation};
use sumout_hybrid::{Scaled, gauss_legendre};
use sumout_model::{Rational, VarId, ln_abs, to_f64};

use super::basis::Basis;
use super::pyramids::coordinates;
use super::quadratic::Quadratic;
use crate::number::{Number, Tracked};
use crate::space::Space;
use crate::value::UNIT;

/// The most reals that an exponential and a cell may tie together.
pub const MAX_CURVED_REALS: usize = 5;
/// The most nodes along one axis, before those for the polynomial.
const MAX_NODES: usize = 40;
/// A share of a moment that may be left out.
const NEGLIGIBLE: f64 = 1e-13;

pub(super) const UNBOUNDED: &str = "a cell is unbounded, and its weight is not a Gaussian";

type Point = [f64; MAX_CURVED_REALS];

/// The moments of the basis over the cell, with the log of their scale; `None` if the cell is empty.
pub(super) fn moments(
    space: &mut Space<'_>,
    cell: &Cell,
    origin: &[(VarId, Rational)],
    exponent: &Quadratic,
    basis: &Basis,
) -> Step<Option<(Rational, Vec<Tracked>)>> {
    if origin.len() > MAX_CURVED_REALS {
        return Err(Halt::out_of_reach(format!(
            "a cell ties over {MAX_CURVED_REALS} reals together under a curved weight"
        )));
    }
    space.meter.spend(3e3 * origin.len().pow(3) as f64)?;
    let (bell, mut depth) = (exponent.bell(), 40.0 + 2.0 * basis.degree() as f64);
    loop {
        let (mut sides, mut corner) = (Vec::new(), Point::default());
        for (axis, (real, origin)) in origin.iter().enumerate() {
            let Some(bell) = &bell else { break };
            let reach = ((2.0 * depth).ln() + ln_abs(&bell.variances[axis])) / 2.0;
            let reach = Rational::try_from(reach.exp()).ok().filter(|reach| !reach.is_zero());
            let reach = reach.ok_or_else(|| Halt::out_of_reach("a Gaussian leaves the range of doubles"))?;
            for sign in [Rational::ONE, Rational::NEG_ONE] {
                let inside = Linear::new(&reach - &sign * &bell.mode[axis], [(*real, sign)]);
                sides.push(space.geometry.store.add(&inside));
            }
            corner[axis] = to_f64(&(&bell.mode[axis] - origin)).abs() + to_f64(&reach);
        }
        let tail_depth = depth;
        depth *= 4.0;
        let Some(window) = space.geometry.cut_all(cell, sides)? else { continue };
        let blocks = space.geometry.blocks_of(&window, origin.iter().map(|own| own.0));
        let Some(polytope) = space.geometry.product(&blocks)? else {
            if window == *cell { return Ok(None) } else { continue }
        };
        if polytope.unbounded_real().is_some() {
            return Err(Halt::out_of_reach(UNBOUNDED));
        }
        let centre = centre(&polytope, origin, bell.as_ref().map(|bell| &bell.mode[..]));
        let (mut integrand, log) = Integrand::new(exponent, origin, &centre, basis);
        let triangulation = Triangulation::new(&polytope, &space.geometry.store, &space.meter)?;
        let simplices = simplices(&polytope, &triangulation, &centre, &space.meter)?;
        // A curvature that underflows still counts where it meets the square of a vast distance.
        let is_lost = |entry: &Rational| !entry.is_zero() && !to_f64(entry).is_normal();
        if exponent.curvature.iter().flatten().any(is_lost)
            && simplices.iter().flat_map(|own| own.vertices.as_flattened()).any(|at| at.abs() > 1e150)
        {
            return Err(Halt::out_of_reach("an exponent leaves the range of doubles"));
        }
        integrand.integrate(simplices, &space.meter)?;
        if let Some(bell) = bell.as_ref().filter(|_| window != *cell) {
            // Each tail of each real holds under e^-depth of the whole bell, which the product of its widths bounds.
            let widths: f64 = bell.variances.iter().map(|variance| 1.0 + ln_abs(variance) / 2.0).sum();
            let tails = to_f64(&(exponent.at(&bell.mode) - &log)) + widths + 3.0 - tail_depth;
            if !integrand.neglect(tails, &corner) {
                continue;
            }
        }
        return Ok(Some(integrand.finish(log)));
    }
}

/// A point of the bounding box that is near the mass, to measure the vertices from.
fn centre(
    polytope: &Polyhedron,
    reals: &[(VarId, Rational)],
    mode: Option<&[Rational]>,
) -> Vec<(VarId, Rational)> {
    let coordinate = |(axis, (real, _)): (usize, &(VarId, Rational))| {
        let values = polytope
            .generators
            .iter()
            .flat_map(|own| coordinates::<Rational>(polytope, own, &[(*real, Rational::ZERO)]));
        let values: Vec<_> = values.collect();
        let [low, high] =
            [values.iter().min(), values.iter().max()].map(|end| end.cloned().unwrap_or_default());
        (
            *real,
            mode.map_or_else(|| (&low + &high) / Rational::from(2u8), |mode| mode[axis].clone())
                .clamp(low, high),
        )
    };
    reals.iter().enumerate().map(coordinate).collect()
}

#[derive(Clone)]
struct Simplex {
    vertices: [Point; MAX_CURVED_REALS + 1],
    /// The log of d! times its volume.
    log_measure: f64,
}

fn simplices(
    polytope: &Polyhedron,
    triangulation: &Triangulation,
    centre: &[(VarId, Rational)],
    meter: &Meter,
) -> Step<Vec<Simplex>> {
    let point = |vertex| {
        let own = coordinates::<Tracked>(polytope, vertex, centre);
        from_fn(|axis| own.get(axis).map_or(0.0, |coordinate| coordinate.value))
    };
    let points: Vec<Point> = polytope.generators.iter().map(|vertex| point(vertex)).collect();
    let start = Simplex { vertices: Default::default(), log_measure: 0.0 };
    let (mut pending, mut done) = (vec![(triangulation.faces.len() - 1, 0, start)], Vec::new());
    while let Some((face, level, mut simplex)) = pending.pop() {
        meter.spend(300.0)?;
        let face = &triangulation.faces[face];
        simplex.vertices[level] = points[face.apex];
        for (base, [top, bottom]) in &face.bases {
            let log_measure = simplex.log_measure + Tracked::quotient(top, bottom).value.ln();
            pending.push((*base, level + 1, Simplex { log_measure, vertices: simplex.vertices }));
        }
        done.extend(face.bases.is_empty().then_some(simplex));
    }
    Ok(done)
}

/// An integral of a monomial, that of its magnitude, and a bound on the error of the first.
#[derive(Clone, Copy)]
struct Total {
    signed: Scaled,
    error: Scaled,
}

/// In coordinates from the centre.
struct Integrand<'b> {
    dimension: usize,
    slopes: Point,
    curvature: [Point; MAX_CURVED_REALS],
    /// The centre less the origin of the monomials.
    offset: Point,
    basis: &'b Basis,
    totals: Vec<Total>,
    /// Scratch for the monomials at a point.
    monomials: Vec<f64>,
}

fn dot(a: &Point, b: &Point) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl<'b> Integrand<'b> {
    /// Also gives the exponent at the centre.
    fn new(
        exponent: &Quadratic,
        origin: &[(VarId, Rational)],
        centre: &[(VarId, Rational)],
        basis: &'b Basis,
    ) -> (Self, Rational) {
        let point = |values: &[Rational]| from_fn(|axis| values.get(axis).map_or(0.0, to_f64));
        let centre: Vec<_> = centre.iter().map(|own| own.1.clone()).collect();
        let integrand = Self {
            dimension: origin.len(),
            slopes: point(&exponent.gradient(&centre)),
            curvature: from_fn(|axis| point(exponent.curvature.get(axis).map_or(&[], |row| row))),
            offset: point(
                &centre.iter().zip(origin).map(|(centre, origin)| centre - &origin.1).collect::<Vec<_>>(),
            ),
            basis,
            totals: vec![Total { signed: Scaled::ZERO, error: Scaled::ZERO }; basis.len()],
            monomials: vec![1.0; basis.len()],
        };
        (integrand, exponent.at(&centre))
    }

    /// The polar form of the exponent, which is the exponent itself where both points are the same.
    fn polar(&self, a: &Point, b: &Point) -> f64 {
        (dot(&self.slopes, a) + dot(&self.slopes, b) + self.bilinear(a, b)) / 2.0
    }

    fn bilinear(&self, a: &Point, b: &Point) -> f64 {
        (0..self.dimension).map(|axis| a[axis] * dot(&self.curvature[axis], b)).sum()
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        (0..=self.dimension).flat_map(|high| (0..=high).map(move |low| (low, high)))
    }

    /// No value of the exponent on a simplex is above its Bernstein coefficients.
    fn ceiling(&self, Simplex { vertices, .. }: &Simplex) -> f64 {
        self.pairs().map(|(a, b)| self.polar(&vertices[a], &vertices[b])).fold(f64::NEG_INFINITY, f64::max)
    }

    /// The edge along which the exponent varies most, and by how much.
    fn roughest_edge(&self, Simplex { vertices, .. }: &Simplex) -> (f64, usize, usize) {
        let variation = |(a, b): (usize, usize)| {
            let (from, to) = (&vertices[a], &vertices[b]);
            let edge = from_fn(|axis| to[axis] - from[axis]);
            (
                (self.polar(from, from) - self.polar(to, to)).abs() + self.bilinear(&edge, &edge).abs() / 2.0,
                a,
                b,
            )
        };
        self.pairs()
            .filter(|(a, b)| a != b)
            .map(variation)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .unwrap_or_default()
    }

    fn evaluate_monomials(&mut self, point: &Point) {
        for at in 1..self.monomials.len() {
            let divisor = self.basis.divisors[at][0];
            self.monomials[at] = self.monomials[divisor.quotient as usize] * point[usize::from(divisor.axis)];
        }
    }

    /// Counts a mass of at most e^log within a box as error, if it is negligible.
    fn neglect(&mut self, log: f64, corner: &Point) -> bool {
        self.evaluate_monomials(corner);
        let bounds = self.monomials.iter().map(|&monomial| Scaled::new(log, monomial));
        let is_small = |(bound, total): (Scaled, &Total)| {
            bound.over(Scaled::new(total.signed.log, total.signed.size)) <= NEGLIGIBLE
        };
        let is_negligible = bounds.clone().zip(&self.totals).all(is_small);
        if is_negligible {
            self.totals.iter_mut().zip(bounds).for_each(|(total, bound)| total.error = total.error + bound);
        }
        is_negligible
    }

    fn integrate(&mut self, mut fresh: Vec<Simplex>, meter: &Meter) -> Step<()> {
        // The greatest bound on the mass comes first, so that there is a total to neglect the others against.
        let (mut pending, mut count) = (BTreeMap::new(), 0);
        loop {
            for simplex in fresh.drain(..) {
                meter.spend(500.0 * self.dimension as f64)?;
                meter.admit(pending.len() as f64 * 400.0)?;
                let ceiling = self.ceiling(&simplex);
                if !(ceiling + simplex.log_measure).is_finite() {
                    return Err(Halt::out_of_reach("an exponent leaves the range of doubles"));
                }
                count += 1;
                pending.insert(((ceiling + simplex.log_measure) as i64, count), (ceiling, simplex));
            }
            let Some((_, (ceiling, simplex))) = pending.pop_last() else { return Ok(()) };
            let vertices = &simplex.vertices[..=self.dimension];
            let corner = from_fn(|axis| {
                vertices.iter().map(|own| (own[axis] + self.offset[axis]).abs()).fold(0.0, f64::max)
            });
            let (variation, a, b) = self.roughest_edge(&simplex);
            if self.neglect(ceiling + simplex.log_measure, &corner)
                || self.add(&simplex, ceiling, variation, meter)?
            {
                continue;
            }
            let middle = from_fn(|axis| (vertices[a][axis] + vertices[b][axis]) / 2.0);
            if middle == vertices[a] || middle == vertices[b] || variation < 1e-3 {
                return Err(Halt::out_of_reach("the mass lies where doubles are too coarse"));
            }
            fresh.extend([a, b].map(|end| {
                let mut half = Simplex {
                    log_measure: simplex.log_measure - std::f64::consts::LN_2,
                    vertices: simplex.vertices,
                };
                half.vertices[end] = middle;
                half
            }));
        }
    }

    /// Adds the moments of a simplex; `false` if no two rules agree on them.
    fn add(&mut self, simplex: &Simplex, ceiling: f64, variation: f64, meter: &Meter) -> Step<bool> {
        let extra = (self.basis.degree() + self.dimension) / 2;
        let (log, tolerance) =
            (ceiling + simplex.log_measure, if self.dimension < 3 { 1e-13 } else { 1e-11 });
        let vertices = &simplex.vertices[..=self.dimension];
        let reach: Point = from_fn(|axis| vertices.iter().map(|own| own[axis].abs()).fold(0.0, f64::max));
        let steepness =
            from_fn(|axis| self.slopes[axis].abs() + dot(&self.curvature[axis].map(f64::abs), &reach));
        let rounding = f64::EPSILON * (dot(&steepness, &reach) + simplex.log_measure.abs() + 10.0);
        let mut nodes = 5 + (1.5 * variation.sqrt()).min(1e3) as usize;
        let mut earlier: Option<Vec<[f64; 2]>> = None;
        while nodes + usize::from(earlier.is_none()) * nodes / 2 <= MAX_NODES {
            let rule = gauss_legendre(nodes + extra);
            meter.spend(
                (rule.len() as f64).powi(self.dimension as i32) * (9.0 + 2.5 * self.basis.len() as f64),
            )?;
            let mut sums = vec![[0.0; 2]; self.basis.len()];
            self.collapse(&rule, &vertices[1..], &vertices[0], (1.0, ceiling), &mut sums, meter)?;
            let errors = earlier.iter().flatten().zip(&sums).map(|(before, now)| (before[0] - now[0]).abs());
            let agrees = |((error, sum), total): ((f64, &[f64; 2]), &Total)| {
                let whole = Scaled::new(total.signed.log, total.signed.size).over(Scaled::new(log, 64.0));
                error <= (tolerance + 4.0 * rounding) * sum[1] + tolerance * whole
            };
            if earlier.is_some() && errors.clone().zip(&sums).zip(&self.totals).all(agrees) {
                for ((error, &[value, size]), total) in errors.zip(&sums).zip(&mut self.totals) {
                    total.signed = (total.signed + Scaled { log, value, size }).normalised();
                    total.error = total.error + Scaled::new(log, error + rounding * size);
                }
                return Ok(true);
            }
            (earlier, nodes) = (Some(sums), nodes + 2 + nodes / 8);
        }
        Ok(false)
    }

    /// Sums over the segments from each further vertex to a point of the face before it. `scale` has the weight so
    /// far, and the log that values are relative to.
    fn collapse(
        &mut self,
        rule: &[[f64; 2]],
        further: &[Point],
        point: &Point,
        scale: (f64, f64),
        sums: &mut [[f64; 2]],
        meter: &Meter,
    ) -> Step<()> {
        let (vertex, power) = (&further[0], (self.dimension - further.len()) as i32);
        let edge: Point = from_fn(|axis| point[axis] - vertex[axis]);
        let along = |t: f64| from_fn(|axis| vertex[axis] + t * edge[axis]);
        let nodes = rule.iter().map(|&[t, weight]| (t, scale.0 * weight * t.powi(power)));
        if further.len() > 2 {
            meter.budget.check()?;
        }
        if further.len() > 1 {
            return nodes.into_iter().try_for_each(|(t, weight)| {
                self.collapse(rule, &further[1..], &along(t), (weight, scale.1), sums, meter)
            });
        }
        let start = self.polar(vertex, vertex) - scale.1;
        let (slope, bend) =
            (dot(&self.slopes, &edge) + self.bilinear(vertex, &edge), self.bilinear(&edge, &edge) / 2.0);
        for (t, weight) in nodes {
            let mass = weight * (start + t * (slope + t * bend)).exp();
            if sums.len() > 1 {
                let point: Point = along(t);
                self.evaluate_monomials(&from_fn(|axis| point[axis] + self.offset[axis]));
            }
            for (sum, monomial) in sums.iter_mut().zip(&self.monomials) {
                *sum = [sum[0] + mass * monomial, sum[1] + mass * monomial.abs()];
            }
        }
        Ok(())
    }

    /// The wanted moments, in one scale.
    fn finish(&self, log: Rational) -> (Rational, Vec<Tracked>) {
        let unit = Scaled::new(self.totals[0].signed.log, 1.0);
        let moment = |&at: &u32| {
            let Total { signed, error } = self.totals[at as usize];
            let size = Tracked::new(Scaled::new(signed.log, signed.size).over(unit)).size;
            Tracked { value: signed.over(unit), size: size + error.over(unit) / UNIT }
        };
        (
            log + Rational::try_from(unit.log).unwrap_or_default(),
            self.basis.positions.iter().map(moment).collect(),
        )
    }
}
