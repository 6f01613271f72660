//! Rationals as exact text.

use dashu_base::{BitTest, UnsignedAbs};
use dashu_int::UBig;
use sumout_model::{Error, MAX_EXPONENT, Rational, Result, parse_rational};

use crate::terms::bits;

/// The most zeros that are written out where an exponent is allowed.
const MOST_ZEROS: usize = 6;

/// A decimal if the number has one, and otherwise `p/q`. Fails if it is too long to be read back.
pub(crate) fn exact(value: &Rational, allows_exponent: bool) -> Result<String> {
    let text = decimal(value, allows_exponent).unwrap_or_else(|| value.to_string());
    // A number has no more digits than bits, and no larger an exponent.
    if bits(value) > MAX_EXPONENT as usize {
        parse_rational(&text)
            .map_err(|cause| Error::invalid(format!("a number could not be read back: {cause}")))?;
    }
    Ok(text)
}

/// The number as a decimal, if that is exact.
pub(crate) fn decimal(value: &Rational, allows_exponent: bool) -> Option<String> {
    if value.is_zero() {
        return Some("0".to_owned());
    }
    // A denominator of twos and fives has fewer of each than it has bits.
    let places = value.denominator().bit_len() - 1;
    let scaled = value.numerator().unsigned_abs() * UBig::from(10u8).pow(places);
    let all =
        (&scaled % value.denominator()).is_zero().then(|| (scaled / value.denominator()).to_string())?;
    let (digits, sign) = (all.trim_end_matches('0'), if *value < Rational::ZERO { "-" } else { "" });
    // The point comes after so many of the digits.
    let point = all.len() as isize - places as isize;
    let zeros = (-point).max(point - digits.len() as isize).max(0) as usize;
    let split =
        |at: usize| format!("{}{}{}", &digits[..at], if at < digits.len() { "." } else { "" }, &digits[at..]);
    Some(match usize::try_from(point) {
        _ if allows_exponent && zeros > MOST_ZEROS => format!("{sign}{}e{}", split(1), point - 1),
        Ok(point @ 1..) => format!("{sign}{}{}", split(point.min(digits.len())), "0".repeat(zeros)),
        _ => format!("{sign}0.{}{digits}", "0".repeat(zeros)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_people_write_them() {
        for text in
            ["0", "7", "-1200", "0.5", "-0.001", "12.25", "1e-9", "-2.5e40", "1/3", "-22/7", "1e-5000"]
        {
            assert_eq!(exact(&parse_rational(text).unwrap(), true).unwrap(), text);
        }
        assert_eq!(exact(&parse_rational("-1.5e-9").unwrap(), false).unwrap(), "-0.0000000015");
    }
}
