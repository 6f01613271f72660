//! The values of terms at one row of data.
//!
//! A weight may be far outside the range of a double, so numbers carry a scale. They also carry the size of what has
//! cancelled in them, so that `0.3 + 0.7 <= 1` holds as it does in decimals.

use sumout_compile::{Numerics, settled};
use sumout_hybrid::Scaled;
use sumout_model::{Relation, VarId};

/// The relative difference up to which the two sides of an equality count as equal.
const EQUAL: f64 = 1e-9;

/// The value of each variable, or the index of its state.
pub(crate) struct Point<'a>(pub &'a [f64]);

/// The nearest double.
#[inline]
pub(crate) fn plain(number: &Scaled) -> f64 {
    if number.log == 0.0 { number.value } else { number.over(Scaled::ONE) }
}

impl Numerics for Point<'_> {
    type Value = Scaled;

    #[inline]
    fn number(&self, value: f64) -> Scaled {
        Scaled::new(0.0, value)
    }

    #[inline]
    fn add_multiple(&self, sum: &mut Scaled, coefficient: f64, variable: VarId) {
        let addend = coefficient * self.0[variable.index()];
        (sum.value, sum.size) = (sum.value + addend, sum.size + addend.abs());
    }

    #[inline]
    fn sum<'v>(&self, addends: impl Iterator<Item = &'v Scaled>) -> Scaled {
        addends.fold(self.number(0.0), |sum, &addend| sum + addend)
    }

    #[inline]
    fn multiply(&self, a: &Scaled, b: &Scaled) -> Scaled {
        *a * *b
    }

    #[inline]
    fn power(&self, base: &Scaled, exponent: i32) -> Scaled {
        match Scaled::new(base.log * f64::from(exponent), base.value.powi(exponent)) {
            raised if raised.value.is_normal() || !base.value.is_normal() => raised,
            _ => Scaled::new(base.ln() * f64::from(exponent), base.value.signum().powi(exponent)),
        }
    }

    #[inline]
    fn exp(&self, exponent: &Scaled) -> Scaled {
        Scaled::new(plain(exponent), 1.0)
    }

    #[inline]
    fn compare(&mut self, relation: Relation, term: &Scaled) -> Scaled {
        self.number(f64::from(match relation {
            Relation::Less => settled(term.value, term.size) < 0.0,
            Relation::AtMost => settled(term.value, term.size) <= 0.0,
            Relation::Equal => term.value.abs() <= EQUAL * term.size,
        }))
    }

    #[inline]
    fn choose(&self, condition: &Scaled, then: &Scaled, otherwise: &Scaled) -> Scaled {
        if condition.value != 0.0 { *then } else { *otherwise }
    }
}
