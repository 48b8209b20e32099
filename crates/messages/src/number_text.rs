//! Numbers as Google's Python runtime prints them.

use std::fmt::Write;

use crate::ValueRef;

/// Appends what Python's `repr` gives for a float.
pub fn push_double(out: &mut String, value: f64) {
    if !value.is_finite() {
        return out.push_str(&value.to_string().to_lowercase());
    }
    let mut buffer = ryu::Buffer::new();
    let text = buffer.format_finite(value);
    let (sign, unsigned) = text.split_at(usize::from(value.is_sign_negative()));
    // Ryu has Python's digits, but keeps 0.00001 positional and writes exponents bare.
    let _ = match (unsigned.split_once('e'), unsigned.strip_prefix("0.0000")) {
        (Some((digits, exponent)), _) => {
            write!(out, "{sign}{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
        }
        (None, Some(digit)) if digit.len() == 1 => write!(out, "{sign}{digit}e-05"),
        (None, Some(digits)) => write!(out, "{sign}{}.{}e-05", &digits[..1], &digits[1..]),
        (None, None) => out.write_str(text),
    };
}

/// The double with the fewest digits, six or more, that reads back as `value`.
fn shortest_float(value: f32) -> f64 {
    let rounded = (5..9).filter_map(|places| format!("{value:.places$e}").parse::<f64>().ok());
    rounded.into_iter().find(|rounded| *rounded as f32 == value).unwrap_or(value.into())
}

/// Appends what C's `%g` gives: with `few` digits if those read back well, and else with `many`.
pub(crate) fn push_as_c(
    out: &mut String,
    value: f64,
    [few, many]: [i32; 2],
    is_same: impl Fn(f64) -> bool,
) {
    if !value.is_finite() {
        return push_double(out, value);
    }
    let scientific = |digits: i32| format!("{value:.*e}", digits as usize - 1);
    let digits = if scientific(few).parse().is_ok_and(is_same) { few } else { many };
    let text = scientific(digits);
    let (mantissa, exponent) = text.split_once('e').expect("an exponent");
    let exponent: i32 = exponent.parse().expect("an exponent");
    let trimmed = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    *out += &match (-4..digits).contains(&exponent) {
        true => trimmed(&format!("{value:.*}", (digits - 1 - exponent) as usize)),
        false => format!("{}e{exponent:+03}", trimmed(mantissa)),
    };
}

/// Appends a number or a bool.
pub(crate) fn push_number(out: &mut String, value: ValueRef) {
    let mut digits = itoa::Buffer::new();
    match value {
        ValueRef::Bool(value) => out.push_str(if value { "true" } else { "false" }),
        ValueRef::I32(value) => out.push_str(digits.format(value)),
        ValueRef::I64(value) => out.push_str(digits.format(value)),
        ValueRef::U32(value) => out.push_str(digits.format(value)),
        ValueRef::U64(value) => out.push_str(digits.format(value)),
        ValueRef::F32(value) => push_double(out, shortest_float(value)),
        ValueRef::F64(value) => push_double(out, value),
        _ => unreachable!("not a number"),
    }
}
