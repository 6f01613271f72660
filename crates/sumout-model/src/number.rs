//! Exact numbers: reading them, and turning them into floats.

use dashu_base::{BitTest, Sign, UnsignedAbs};
use dashu_int::{IBig, UBig};

use crate::{Error, Result};

/// A fraction of integers of any size, in lowest terms.
pub type Rational = dashu_ratio::RBig;

/// The largest decimal exponent, either way, that a written number may have.
pub const MAX_EXPONENT: u32 = 5_000;

/// The most characters that a written number may have.
pub const MAX_DIGITS: usize = 10_000;

/// Reads `3`, `-0.25`, `.5`, `1e-05` or `2/3` exactly: `0.1` is 1/10.
pub fn parse_rational(text: &str) -> Result<Rational> {
    if let Some(value) = short_decimal(text) {
        return Ok(value);
    }
    if text.len() > MAX_DIGITS {
        let length = text.len();
        return Err(Error::invalid(format!("a number has {length} characters; the limit is {MAX_DIGITS}")));
    }
    let is_numeral = |part: &str| part.contains(|letter: char| letter.is_ascii_digit());
    let fraction = text.split_once('/').filter(|(top, bottom)| is_numeral(top) && is_numeral(bottom));
    let Some((top, bottom)) = fraction else { return parse_decimal(text) };
    let (top, bottom) = (parse_decimal(top)?, parse_decimal(bottom)?);
    if bottom.is_zero() {
        return Err(Error::invalid(format!("`{text}` divides by zero")));
    }
    Ok(top / bottom)
}

/// The common case in data, with no allocation: a sign, and up to 19 digits around a point.
fn short_decimal(text: &str) -> Option<Rational> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if !(1..=19).contains(&(whole.len() + fraction.len())) {
        return None;
    }
    let digit = |value: u64, byte: u8| byte.is_ascii_digit().then(|| 10 * value + u64::from(byte - b'0'));
    let digits = whole.bytes().chain(fraction.bytes()).try_fold(0, digit)?;
    let sign = if unsigned.len() < text.len() { Sign::Negative } else { Sign::Positive };
    Some(Rational::from_parts(IBig::from_parts(sign, digits.into()), 10u64.pow(fraction.len() as u32).into()))
}

fn parse_decimal(text: &str) -> Result<Rational> {
    let malformed = || Error::invalid(format!("expected a number, found `{text}`"));
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let exponent: i64 = exponent.parse().map_err(|_| malformed())?;
    if exponent.unsigned_abs() > u64::from(MAX_EXPONENT) {
        return Err(Error::invalid(format!("the exponent of `{text}` is past the limit of {MAX_EXPONENT}")));
    }
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = [whole, fraction].concat();
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(malformed());
    }
    let magnitude = IBig::from(digits.parse::<UBig>().map_err(|_| malformed())?);
    let numerator = if mantissa.starts_with('-') { -magnitude } else { magnitude };
    let shift = exponent - fraction.len() as i64;
    let power = UBig::from(10u8).pow(shift.unsigned_abs() as usize);
    Ok(if shift < 0 { Rational::from_parts(numerator, power) } else { (numerator * power).into() })
}

/// The shortest decimal that reads back as `value`, so 0.1 is 1/10. It fails unless `value` is finite.
pub fn shortest_decimal(value: f64) -> Result<Rational> {
    parse_rational(&format!("{value:e}"))
}

/// The nearest double; infinite or zero outside a double's range.
pub fn to_f64(value: &Rational) -> f64 {
    // Two integers that doubles hold exactly have a correctly rounded quotient.
    let short = |part: Result<i64, _>| part.ok().filter(|part| part.unsigned_abs() <= 1 << 53);
    match (short(value.numerator().try_into()), short(value.denominator().try_into())) {
        (Some(top), Some(bottom)) => top as f64 / bottom as f64,
        _ => value.to_f64().value(),
    }
}

/// The natural log of the magnitude, at any size; minus infinity for zero.
pub fn ln_abs(value: &Rational) -> f64 {
    let near = to_f64(value).abs();
    if near.is_normal() || value.is_zero() {
        return near.ln();
    }
    let leading = |integer: &UBig| {
        let dropped = integer.bit_len().saturating_sub(64);
        ((integer >> dropped).to_f64().value(), dropped as f64)
    };
    let (top, bottom) = (leading(&value.numerator().unsigned_abs()), leading(value.denominator()));
    (top.0 / bottom.0).ln() + (top.1 - bottom.1) * std::f64::consts::LN_2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_are_exact() {
        let cases = [
            ("0.1", "1/10"),
            ("-1.5e+2", "-150"),
            (".5", "1/2"),
            ("3.", "3"),
            ("1E-3", "1/1000"),
            ("4/6", "2/3"),
        ];
        for (text, want) in cases {
            assert_eq!(parse_rational(text).unwrap().to_string(), want);
        }
    }

    #[test]
    fn malformed_numbers_are_refused() {
        for text in ["", ".", "-", "1e", "--1", "1.2.3", "1_000", "nan", "inf", "1/0", "1e999999", "0x10"] {
            assert!(parse_rational(text).is_err(), "{text}");
        }
    }

    #[test]
    fn logs_reach_past_the_range_of_doubles() {
        for (text, want) in [("-3e-2000", 3f64.ln() - 2000.0 * 10f64.ln()), ("1e400", 400.0 * 10f64.ln())] {
            assert!((ln_abs(&parse_rational(text).unwrap()) - want).abs() < 1e-11);
        }
    }
}
