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
use crate::passes::{Bound, Passes};

/// The middles, in half ranges, past which a square is left whole, and past which features are tested.
const FAR: (f64, f64) = (300.0, 10.0);
/// A feature is lost among the others if less than this share of its variance is its own.
const LOST: f64 = 1e-11;
/// The shares of its length below which a feature is made of the others: to rounding, and nearly.
const DEPENDENT: (f64, f64) = (1e-13, 1e-5);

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

/// The real that is furthest from zero, if any is far enough to be tested.
struct Furthest<'a> {
    variables: &'a Variables,
    /// Of each variable in the data.
    extents: Vec<(f64, f64)>,
    real: VarId,
    /// Its middle, in half ranges.
    ratio: f64,
}

impl<'a> Furthest<'a> {
    fn new(variables: &'a Variables, data: &Data) -> Option<Self> {
        let extents: Vec<_> =
            variables.ids().map(|own| data.sample.extent(own).unwrap_or((0.0, 1.0))).collect();
        let reals =
            variables.ids().zip(&extents).filter(|(own, extent)| variables.is_real(*own) && extent.1 > 0.0);
        let (real, ratio) = reals
            .map(|(own, (middle, half))| (own, middle.abs() / half))
            .max_by(|a, b| a.1.total_cmp(&b.1))?;
        (ratio > FAR.1).then_some(Self { variables, extents, real, ratio })
    }

    /// Enough random rows for so many parameters, over the range of the data or over one that reaches zero.
    fn rows(&self, parameters: usize, is_wide: bool) -> impl Iterator<Item = Vec<f64>> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut cell = move |own: VarId| match (self.variables.states(own), self.extents[own.index()]) {
            (Some(states), _) => f64::from(random.random_range(0..states)),
            (None, (middle, half)) => {
                middle + random.random_range(-1.0..1.0) * if is_wide { half.max(middle.abs()) } else { half }
            }
        };
        (0..200 + 4 * parameters).map(move |_| self.variables.ids().map(&mut cell).collect())
    }

    fn refusal(&self) -> Error {
        let (name, (middle, half)) = (self.variables.name(self.real), self.extents[self.real.index()]);
        let centre = rounded(middle, half).abs();
        Error::Unsupported(format!(
            "`{name}` is so far from zero, beside its spread, that doubles cannot tell its features apart; write \
             `({name} {} {centre})` in its place in the weights",
            if middle > 0.0 { "-" } else { "+" }
        ))
    }
}

/// Fails if log-linear features that differ over a wide range are alike, to rounding, over that of the data.
pub(crate) fn check(passes: &Passes<'_>, data: &Data, point: &[f64]) -> Result<()> {
    let furthest = Furthest::new(&passes.family.model.variables, data);
    let Some(furthest) = furthest.filter(|_| passes.family.is_linear() && point.len() <= MAX_DENSE) else {
        return Ok(());
    };
    let (bound, reader) =
        (passes.bind(point, data)?, passes.features.reader_of(&passes.family.model, |_| true));
    let covariance = |is_wide: bool| {
        let mut scatter = Scatter::new(point.len());
        for row in furthest.rows(point.len(), is_wide) {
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
    Err(furthest.refusal())
}

/// The same for any other family, whose features are the gradients at its maximum. One must be nearly, but not quite,
/// made of the others over the range of the data, and be no better told apart by the rows themselves.
pub(crate) fn check_maximum(passes: &Passes<'_>, data: &Data, point: &[f64]) -> Result<()> {
    let furthest = Furthest::new(&passes.family.model.variables, data);
    let Some(furthest) = furthest.filter(|_| !passes.family.is_linear() && point.len() <= MAX_DENSE) else {
        return Ok(());
    };
    // Squares that are multiplied out leave more rounding. Far enough out, no dependence can be told from rounding.
    let ratio = furthest.ratio;
    let rounding = if ratio < FAR.0 { 1e-14 * ratio * ratio } else { DEPENDENT.0.min(1e-2 / ratio) };
    let (bound, spread) = (passes.bind(point, data)?, furthest.rows(point.len(), false).collect::<Vec<_>>());
    let in_range = own_shares(passes, &bound, spread.iter().map(Vec::as_slice), rounding)?;
    // A product of parameters has no gradient where both are 0, and the way off that saddle is then too fine to find.
    if ratio >= FAR.0 && in_range.iter().filter(|&&share| share == 0.0).count() > 1 {
        return Err(furthest.refusal());
    }
    let is_lost = |share: &f64| (rounding..DEPENDENT.1).contains(share);
    if in_range.iter().any(is_lost) {
        let in_rows = own_shares(passes, &bound, data.sample.rows(), rounding)?;
        if in_range.iter().zip(in_rows).any(|(own, in_rows)| is_lost(own) && in_rows < DEPENDENT.1) {
            return Err(furthest.refusal());
        }
    }
    Ok(())
}

/// The error for features that are nearly dependent in the data, though not quite. A verdict that there is no maximum
/// cannot then be trusted.
pub(crate) fn doubt(passes: &Passes<'_>, data: &Data, point: &[f64]) -> Option<Error> {
    let is_tested = passes.family.is_linear() && point.len() <= MOST_TESTED;
    let bound = is_tested.then(|| passes.bind(point, data))?.ok()?;
    let shares = own_shares(passes, &bound, data.sample.rows(), DEPENDENT.0).ok()?;
    shares.iter().any(|own| (DEPENDENT.0..DEPENDENT.1).contains(own)).then(|| {
        Error::Unsupported(
            "the features are so nearly dependent in the data that doubles cannot find the maximum; write each real as \
             `(x - centre)` in the weights, with the centre of the rows that the weight applies to"
                .to_owned(),
        )
    })
}

/// For each parameter, the share of its feature's length over some rows that is not in a constant or in earlier features.
/// Gram and Schmidt on the rows resolves twice the digits that their covariance does.
fn own_shares<'r>(
    passes: &Passes<'_>,
    bound: &Bound<'_>,
    rows: impl Iterator<Item = &'r [f64]>,
    rounding: f64,
) -> Result<Vec<f64>> {
    let (mut columns, reader) =
        (vec![Vec::new(); bound.point.len()], passes.features.reader_of(&passes.family.model, |_| true));
    passes.scores(bound, rows, &reader, |score| {
        columns.iter_mut().zip(score).for_each(|(column, own)| column.push(*own))
    });
    let rows = columns.first().map_or(0, Vec::len);
    let (mut basis, mut shares) = (vec![vec![(rows as f64).sqrt().recip(); rows]], Vec::new());
    for mut column in columns {
        passes.budget.check()?;
        // A rate that multiplies a far real, with no intercept, is well determined though its feature is nearly constant.
        if !passes.family.is_linear() {
            let along = dot(&basis[0], &column);
            add_multiple(&mut column, -along, &basis[0]);
        }
        let size = norm(&column);
        for axis in basis.iter().chain(&basis) {
            let along = dot(axis, &column);
            add_multiple(&mut column, -along, axis);
        }
        let left = norm(&column);
        if left > rounding * size {
            basis.push(column.iter().map(|own| own / left).collect());
        }
        shares.push(if size > 0.0 { left / size } else { 0.0 });
    }
    Ok(shares)
}
