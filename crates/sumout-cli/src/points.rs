//! A density at evenly spaced points, for `marginals --points`.

use sumout::{Bytes, Distribution, Error, Marginal, Marginals, Result, Variables};

/// The probability that is left out at either end, since a range may be unbounded.
const TAIL: f64 = 1e-3;

/// The names of the numbers of a point.
pub const COLUMNS: [&str; 3] = ["x", "density", "cdf"];

/// For each marginal, its points if it has any.
pub type Points = Vec<Option<Vec<[f64; 3]>>>;

/// `count` points, which must be at least 2, for each real whose density is known.
pub fn of(found: &Marginals, count: u32, limit: Bytes) -> Result<Points> {
    let densities = found.marginals.iter().map(|(_, marginal)| match marginal {
        Marginal::Real { distribution, .. } => distribution.as_deref(),
        Marginal::Discrete(_) => None,
    });
    let total = densities.clone().flatten().count() as f64 * f64::from(count);
    let needed = Bytes(total * size_of::<[f64; 3]>() as f64);
    if needed > limit {
        let fault = format!("{total} points need {needed} of memory, but the limit is {limit}");
        return Err(Error::OutOfBudget(fault));
    }
    let list = |density: &dyn Distribution| {
        let (first, last) = (density.quantile(TAIL), density.quantile(1.0 - TAIL));
        let places = (0..count).map(move |at| first + (last - first) * f64::from(at) / f64::from(count - 1));
        places.map(|x| [x, density.pdf(x), density.cdf(x)]).collect()
    };
    Ok(densities.map(|density| density.map(list)).collect())
}

/// The warning that some reals have no points, or that there are no reals.
pub fn shortfall(variables: &Variables, found: &Marginals) -> Option<String> {
    if !found.marginals.iter().any(|(variable, _)| variables.is_real(*variable)) {
        return Some("`--points` lists densities, but none of these variables is a real".to_owned());
    }
    let mut lacking = found
        .marginals
        .iter()
        .filter(|(_, marginal)| matches!(marginal, Marginal::Real { distribution: None, .. }));
    let name = variables.name(lacking.next()?.0);
    let others = match lacking.count() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    Some(format!("there are no points for `{name}`{others}: the density is not known, or there is none"))
}
