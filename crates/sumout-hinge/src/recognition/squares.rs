//! A convex quadratic form as a sum of squares, by completing one square after another.

use std::collections::BTreeMap;

use sumout_model::{Budget, Error, Result, VarId};

use super::affine::Affine;

/// The share of its parts below which an entry is their rounding.
const CANCELLED: f64 = 1e-11;

/// Squares with positive weights whose sum is that of the quadratic parts of some weighted products.
pub(super) fn complete(products: &[(f64, [Affine; 2])], budget: &Budget) -> Result<Vec<(f64, Affine)>> {
    // The upper triangle of the symmetric matrix, with the size of what was added to each entry.
    let mut matrix = BTreeMap::<VarId, BTreeMap<VarId, [f64; 2]>>::new();
    let add = |matrix: &mut BTreeMap<_, BTreeMap<_, [f64; 2]>>, times: f64, [left, right]: [&Affine; 2]| {
        for &(a, x) in &left.terms {
            for &(b, y) in &right.terms {
                let value = times * x * y * if a == b { 1.0 } else { 0.5 };
                let entry = matrix.entry(a.min(b)).or_default().entry(a.max(b)).or_default();
                *entry = [entry[0] + value, entry[1] + value.abs()];
            }
            budget.check()?;
        }
        Ok(())
    };
    products.iter().try_for_each(|(times, [left, right])| add(&mut matrix, *times, [left, right]))?;
    let mut squares = Vec::new();
    while let Some((real, mut row)) = matrix.pop_first() {
        row.retain(|_, [value, size]| value.abs() > CANCELLED * *size);
        match row.remove(&real) {
            None if row.is_empty() => {}
            Some([pivot, _]) if pivot > 0.0 => {
                let terms = row.into_iter().map(|(other, [value, _])| (other, value / pivot)).collect();
                let rest = Affine { terms, constant: 0.0 };
                add(&mut matrix, -pivot, [&rest, &rest])?;
                squares.push((pivot, Affine::sum([(1.0, &Affine::variable(real)), (1.0, &rest)])));
            }
            _ => return Err(Error::Unsupported("the quadratic part of the energy is not convex".to_owned())),
        }
    }
    Ok(squares)
}
