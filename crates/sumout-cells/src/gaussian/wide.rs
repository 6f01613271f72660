//! Numbers of about 32 digits, as the sum of two doubles (Dekker, 1971).

use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};

use sumout_model::{Rational, to_f64};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Wide {
    /// The nearest double.
    pub high: f64,
    low: f64,
}

impl Wide {
    pub const ONE: Self = Self::new(1.0);

    pub const fn new(high: f64) -> Self {
        Self { high, low: 0.0 }
    }

    /// `None` if products of a few such numbers could leave the range of doubles.
    pub fn of(exact: &Rational) -> Option<Self> {
        let high =
            Some(to_f64(exact)).filter(|high| exact.is_zero() || (1e-60..1e60).contains(&high.abs()))?;
        Some(Self { high, low: to_f64(&(exact - Rational::try_from(high).ok()?)) })
    }

    /// The same number, which is finite.
    pub fn rational(self) -> Rational {
        let [high, low] = [self.high, self.low].map(|part| Rational::try_from(part).unwrap_or_default());
        high + low
    }

    /// The sum of two doubles, with no error.
    #[inline]
    fn exact_sum(a: f64, b: f64) -> Self {
        let high = a + b;
        let share = high - a;
        Self { high, low: (a - (high - share)) + (b - share) }
    }
}

impl Add for Wide {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let sum = Self::exact_sum(self.high, other.high);
        Self::exact_sum(sum.high, sum.low + (self.low + other.low))
    }
}

impl Neg for Wide {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Sub for Wide {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Wide {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        let high = self.high * other.high;
        let low = self.high.mul_add(other.high, -high) + (self.high * other.low + self.low * other.high);
        Self::exact_sum(high, low)
    }
}

impl Div for Wide {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let first = self.high / other.high;
        Self::exact_sum(first, (self - other * Self::new(first)).high / other.high)
    }
}

impl AddAssign for Wide {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Wide {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Wide {
    fn sum<I: Iterator<Item = Self>>(addends: I) -> Self {
        addends.fold(Self::default(), Add::add)
    }
}
