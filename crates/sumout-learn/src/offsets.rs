//! Reals that are far from zero beside their spread, as timestamps are.
//!
//! Multiplying out `(x - mean)^2` would then cancel all its digits, so such weights are left whole. Powers that the
//! user has written out are for `centring`. Where that does not apply, features that doubles cannot tell apart must not
//! pass for a lack of information, or for a parameter that runs away.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use sumout_model::{Cases, Error, Result, VarId, Variables};

use crate::data::Data;
use crate::optimiser::{MAX_DENSE, Matrix, Scatter, Whitening, add_multiple, dot, norm};
use crate::passes::Passes;

/// The middles, in half ranges, past which a square is left whole, and past which features are tested.
const FAR: (f64, f64) = (300.0, 10.0);
/// A feature is lost among the others if less than this share of its variance is its own.
const LOST: f64 = 1e-11;

/// The most parameters whose features are tested on the rows themselves.
const MOST_TESTED: usize = 300;

/// The middle of some values and half their range, if any is a number.
pub(crate) fn extent(values: impl Iterator<Item = f64> + Clone) -> Option<(f64, f64)> {
    let [least, most] = [f64::min, f64::max].map(|end| values.clone().fold(f64::NAN, end));
    (least <= most).then(|| (least.midpoint(most), (most - least) / 2.0))
}

/// A value with no more digits than a spread calls for.
pub(crate) fn rounded(value: f64, spread: f64) -> f64 {
    let power = spread.log10().floor();
    format!("{}e{power}", (value / 10f64.powf(power)).round() + 0.0).parse().unwrap_or(value)
}

/// Whether some real of these rows is too far out for its square to be multiplied out.
pub(crate) fn has_far_real(variables: &Variables, cases: &Cases) -> bool {
    let (width, cells) =
        (cases.columns().len(), (0..cases.len()).flat_map(|row| cases.numbers(row)).collect::<Vec<_>>());
    let is_far = |column: usize| {
        extent(cells.iter().copied().skip(column).step_by(width))
            .is_some_and(|own| own.0.abs() >= FAR.0 * own.1)
    };
    (0..width).any(|column| variables.is_real(cases.columns()[column]) && is_far(column))
}

/// The least half range of a real in the data, or its inverse, or 1 if that is less. `None` if there is no real.
pub(crate) fn least_spread(variables: &Variables, data: &Data) -> Option<f64> {
    let spread = |own: VarId| data.sample.extent(own).map(|own| own.1).filter(|&half| half > 0.0);
    let reals = variables.ids().filter(|&own| variables.is_real(own));
    reals.map(|own| spread(own).map_or(1.0, |half| half.min(half.recip()))).reduce(f64::min)
}

/// Fails if features that differ over a wide range are alike, to rounding, over that of the data.
pub(crate) fn check(passes: &Passes<'_>, data: &Data, point: &[f64]) -> Result<()> {
    let variables = &passes.family.model.variables;
    let extents: Vec<_> = variables.ids().map(|own| data.sample.extent(own).unwrap_or((0.0, 1.0))).collect();
    let ratio = |own: &VarId| {
        Some(extents[own.index()])
            .filter(|_| variables.is_real(*own))
            .map_or(0.0, |(middle, half)| if half > 0.0 { middle.abs() / half } else { 0.0 })
    };
    let furthest =
        variables.ids().max_by(|a, b| ratio(a).total_cmp(&ratio(b))).filter(|own| ratio(own) > FAR.1);
    let Some(furthest) = furthest.filter(|_| passes.family.is_linear() && point.len() <= MAX_DENSE) else {
        return Ok(());
    };
    let (bound, reader) =
        (passes.bind(point, data)?, passes.features.reader_of(&passes.family.model, |_| true));
    let covariance = |is_wide: bool| {
        let (mut random, mut scatter) = (Xoshiro256PlusPlus::seed_from_u64(0), Scatter::new(point.len()));
        for _ in 0..200 + 4 * point.len() {
            let cell = |own: VarId| match (variables.states(own), extents[own.index()]) {
                (Some(states), _) => f64::from(random.random_range(0..states)),
                (None, (middle, half)) => {
                    middle
                        + random.random_range(-1.0..1.0) * if is_wide { half.max(middle.abs()) } else { half }
                }
            };
            let row: Vec<_> = variables.ids().map(cell).collect();
            passes.scores(&bound, [&row[..]].into_iter(), &reader, |score| scatter.add(score));
        }
        scatter.covariance()
    };
    let narrow = covariance(false);
    let varying: Vec<_> = (0..point.len()).filter(|&at| narrow.get(at, at) > 0.0).collect();
    let rank = |matrix: &Matrix| Whitening::of(&matrix.restricted(&varying), LOST).rank;
    if rank(&narrow) == varying.len() || rank(&narrow) >= rank(&covariance(true)) {
        return Ok(());
    }
    let (name, (middle, half)) = (variables.name(furthest), extents[furthest.index()]);
    let centre = rounded(middle, half).abs();
    Err(Error::Unsupported(format!(
        "`{name}` is so far from zero, beside its spread, that doubles cannot tell its features apart; write \
         `({name} {} {centre})` in its place in the weights",
        if middle > 0.0 { "-" } else { "+" }
    )))
}

/// The error for features that are nearly dependent in the data, though not quite. A verdict that there is no maximum
/// cannot then be trusted.
pub(crate) fn doubt(passes: &Passes<'_>, data: &Data, point: &[f64]) -> Option<Error> {
    let is_tested = passes.family.is_linear() && point.len() <= MOST_TESTED;
    let bound = is_tested.then(|| passes.bind(point, data))?.ok()?;
    let (mut columns, reader) =
        (vec![Vec::new(); point.len()], passes.features.reader_of(&passes.family.model, |_| true));
    passes.scores(&bound, data.sample.rows(), &reader, |score| {
        columns.iter_mut().zip(score).for_each(|(column, own)| column.push(*own))
    });
    // Gram and Schmidt on the rows resolves twice the digits that their covariance does.
    let rows = columns.first().map_or(0, Vec::len);
    let mut basis = vec![vec![(rows as f64).sqrt().recip(); rows]];
    for mut column in columns {
        let size = norm(&column);
        for axis in basis.iter().chain(&basis) {
            let along = dot(axis, &column);
            add_multiple(&mut column, -along, axis);
        }
        match norm(&column) {
            left if left <= 1e-13 * size => {}
            left if left < 1e-5 * size => {
                return Some(Error::Unsupported(
                    "the features are so nearly dependent in the data that doubles cannot find the maximum; write each \
                     real as `(x - centre)` in the weights, with the centre of the rows that the weight applies to"
                        .to_owned(),
                ));
            }
            left => basis.push(column.iter().map(|own| own / left).collect()),
        }
    }
    None
}
