//! A function of two reals, as curves along vertical lines.
//!
//! Jumps and the edges of the support are straight, so between two slices with the same breaks they are found by joining
//! those. A slice is added wherever that, or the values in between, would be wrong. This closes in on every corner.

use rayon::prelude::*;
use sumout::Result;

use crate::axis;
use crate::curve::Curve;

/// The steps with which a slice starts, and the slices with which the work starts.
pub const STEPS: u32 = 32;
/// Places are told apart to this share of their range.
const FINEST: f64 = 3e-4;
/// A value may be off by this share of the peak.
const TOLERANCE: f64 = 0.01;
const MAX_SLICES: usize = 1200;

#[derive(Clone)]
pub struct Slice {
    pub x: f64,
    pub curve: Curve,
}

/// Slices at some places in increasing order, and between them as needed.
pub fn sweep(places: &[f64], trace: impl Fn(f64) -> Result<Curve> + Sync) -> Result<Vec<Slice>> {
    let cut = |places: &[f64]| -> Result<Vec<_>> {
        places.par_iter().with_max_len(1).map(|&x| Ok(Slice { x, curve: trace(x)? })).collect()
    };
    let mut slices = cut(places)?;
    let narrowest = FINEST * (places[places.len() - 1] - places[0]);
    let mut gaps: Vec<_> = (1..slices.len()).map(|right| [right - 1, right]).collect();
    while !gaps.is_empty() && slices.len() + gaps.len() <= MAX_SLICES {
        let first = slices.len();
        slices.extend(cut(&gaps
            .iter()
            .map(|gap| f64::midpoint(slices[gap[0]].x, slices[gap[1]].x))
            .collect::<Vec<_>>())?);
        let peak = extent(&slices)[1];
        let mut halves = Vec::new();
        for (middle, [left, right]) in (first..).zip(gaps) {
            let three = [left, middle, right].map(|at| &slices[at].curve);
            if slices[middle].x - slices[left].x > narrowest && !is_between(three, peak) {
                // Where only one half holds a corner, the other needs no more work.
                let is_empty = |curve: &Curve| curve.extent() == [0.0; 2];
                let both = [[left, middle], [middle, right]].into_iter();
                halves.extend(both.filter(|half| !half.iter().all(|&at| is_empty(&slices[at].curve))));
            }
        }
        gaps = halves;
    }
    slices.sort_by(|a, b| a.x.total_cmp(&b.x));
    // Slices that are not alike are joined level, so each needs points at the other's breaks.
    for right in 1..slices.len() {
        if let [a, b] = &mut slices[right - 1..=right]
            && !are_alike(&a.curve, &b.curve)
        {
            a.curve.meet(&b.curve);
            b.curve.meet(&a.curve);
        }
    }
    Ok(slices)
}

/// The least and the greatest of the values and zero.
pub fn extent(slices: &[Slice]) -> [f64; 2] {
    slices.iter().map(|slice| slice.curve.extent()).fold([0.0; 2], axis::union)
}

/// What they cover of each real.
pub fn ranges(slices: &[Slice]) -> [[f64; 2]; 2] {
    let points = &slices[0].curve.points;
    [[slices[0].x, slices[slices.len() - 1].x], [points[0][0], points[points.len() - 1][0]]]
}

/// The first and the last point of each stretch between breaks.
pub fn stretches(curve: &Curve) -> Vec<[usize; 2]> {
    let firsts = [0].into_iter().chain(curve.breaks.iter().map(|last| last + 1));
    let lasts = curve.breaks.iter().copied().chain([curve.points.len() - 1]);
    firsts.zip(lasts).map(|(first, last)| [first, last]).collect()
}

/// Whether two curves have as many stretches, and are zero on the same ones.
pub fn are_alike(a: &Curve, b: &Curve) -> bool {
    let zeros = |curve: &Curve| -> Vec<_> {
        stretches(curve).iter().map(|[first, _]| curve.points[*first][1] == 0.0).collect()
    };
    zeros(a) == zeros(b)
}

/// Whether joining the outer curves gives the middle one.
fn is_between(curves @ [left, middle, right]: [&Curve; 3], peak: f64) -> bool {
    if !are_alike(left, middle) || !are_alike(middle, right) {
        return false;
    }
    let (all, points) = (curves.map(stretches), &middle.points);
    let slack = FINEST * (points[points.len() - 1][0] - points[0][0]);
    (0..all[1].len()).all(|stretch| {
        let [a, own, b] = [0, 1, 2].map(|side| all[side][stretch].map(|at| curves[side].points[at][0]));
        let [first, last] = all[1][stretch];
        (own[1] - f64::midpoint(a[1], b[1])).abs() <= slack
            && points[first..=last].iter().all(|&[y, value]| {
                let share = if own[1] > own[0] { (y - own[0]) / (own[1] - own[0]) } else { 0.0 };
                let at = |curve: &Curve, [low, high]: [f64; 2]| curve.at(low + share * (high - low));
                (value - f64::midpoint(at(left, a), at(right, b))).abs() <= TOLERANCE * peak
            })
    })
}
