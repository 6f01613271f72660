//! The cost of an affine form: one shape for hinges, absolute values, squares and hard constraints.

use std::ops::AddAssign;

/// The sign of a form on each side of zero: above, then below.
pub(crate) const SIGNS: [f64; 2] = [1.0, -1.0];

/// At a distance `d` above or below zero, the cost is `slope · d + curve · d²`. A wall forbids its side.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Loss {
    pub slope: [f64; 2],
    pub curve: [f64; 2],
    pub wall: [bool; 2],
}

impl Loss {
    pub const ZERO: Self = Self { slope: [0.0; 2], curve: [0.0; 2], wall: [false; 2] };
    pub const HINGE: Self = Self { slope: [1.0, 0.0], ..Self::ZERO };
    pub const SQUARED_HINGE: Self = Self { curve: [1.0, 0.0], ..Self::ZERO };
    pub const LINEAR: Self = Self { slope: SIGNS, ..Self::ZERO };
    pub const SQUARE: Self = Self { curve: [1.0; 2], ..Self::ZERO };
    pub const AT_MOST: Self = Self { wall: [true, false], ..Self::ZERO };
    pub const EQUAL: Self = Self { wall: [true; 2], ..Self::ZERO };

    /// The cost, with walls left out.
    #[inline(always)]
    pub fn at(&self, value: f64) -> f64 {
        let above = if value > 0.0 { value } else { 0.0 };
        let below = above - value;
        above * (self.slope[0] + self.curve[0] * above) + below * (self.slope[1] + self.curve[1] * below)
    }

    /// How far a value is past a wall.
    #[inline]
    pub fn violation(&self, value: f64) -> f64 {
        if self.wall[usize::from(value < 0.0)] { value.abs() } else { 0.0 }
    }

    pub fn is_hard(&self) -> bool {
        self.wall != [false; 2]
    }

    /// Whether it has a derivative at zero.
    pub fn is_smooth(&self) -> bool {
        !self.is_hard() && self.slope[0] + self.slope[1] == 0.0
    }

    /// Whether one polynomial gives it on both sides.
    pub fn is_polynomial(&self) -> bool {
        self.is_smooth() && self.curve[0] == self.curve[1]
    }

    pub fn is_convex(&self) -> bool {
        self.slope[0] + self.slope[1] >= 0.0 && self.curve[0] >= 0.0 && self.curve[1] >= 0.0
    }

    /// A typical derivative, for a form that varies by about `width`.
    pub fn strength(&self, width: f64) -> f64 {
        self.slope[0].abs().max(self.slope[1].abs()) + width * self.curve[0].abs().max(self.curve[1].abs())
    }

    /// The walls alone.
    pub fn walls(&self) -> Self {
        Self { wall: self.wall, ..Self::ZERO }
    }

    #[must_use]
    pub fn times(&self, weight: f64) -> Self {
        Self { slope: self.slope.map(|own| own * weight), curve: self.curve.map(|own| own * weight), ..*self }
    }

    /// The same cost, as a function of the form divided by `scale`.
    #[must_use]
    pub fn over(&self, scale: f64) -> Self {
        let sides = if scale < 0.0 { [1, 0] } else { [0, 1] };
        Self {
            slope: sides.map(|side| self.slope[side] * scale.abs()),
            curve: sides.map(|side| self.curve[side] * scale * scale),
            wall: sides.map(|side| self.wall[side]),
        }
    }

    /// The simplest loss that agrees on a range: with no kink, if zero is not inside it.
    #[must_use]
    pub fn within(&self, [least, most]: [f64; 2]) -> Self {
        let side = match () {
            () if least >= 0.0 && !self.wall[0] => 0,
            () if most <= 0.0 && !self.wall[1] => 1,
            () => return *self,
        };
        let slope = SIGNS.map(|sign| sign * SIGNS[side] * self.slope[side]);
        Self { slope, curve: [self.curve[side]; 2], wall: [false; 2] }
    }

    /// The nearest multiplier at which the convex conjugate is finite, and the conjugate there.
    #[inline]
    pub fn conjugate(&self, multiplier: f64) -> (f64, f64) {
        for (side, sign) in SIGNS.into_iter().enumerate() {
            let excess = sign * multiplier - self.slope[side];
            if excess > 0.0 && !self.wall[side] {
                return match self.curve[side] {
                    0.0 => (sign * self.slope[side], 0.0),
                    curve => (multiplier, excess * excess / (4.0 * curve)),
                };
            }
        }
        (multiplier, 0.0)
    }
}

impl AddAssign for Loss {
    fn add_assign(&mut self, other: Self) {
        for side in 0..2 {
            self.slope[side] += other.slope[side];
            self.curve[side] += other.curve[side];
            self.wall[side] |= other.wall[side];
        }
    }
}
