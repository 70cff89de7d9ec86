//! Numbers: their grammar, and the digits that Python prints for a double.

use super::Kind;

/// The kind and length of the number that `text` starts with, and whether it is surely canonical.
#[inline(always)]
pub fn scan(text: &[u8]) -> Option<(Kind, usize, bool)> {
    let digits = |from: usize| from + text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let sign = usize::from(text.first() == Some(&b'-'));
    let whole = match text.get(sign)? {
        b'0' => sign + 1,
        b'1'..=b'9' => digits(sign + 1),
        _ => {
            let word =
                ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| text.starts_with(word.as_bytes()));
            return word.map(|word| (Kind::Float, word.len(), false));
        }
    };
    let mut end = whole;
    if text.get(end) == Some(&b'.') {
        end = Some(digits(whole + 1)).filter(|&end| end > whole + 1)?;
    }
    if matches!(text.get(end), Some(b'e' | b'E')) {
        let from = end + 1 + usize::from(matches!(text.get(end + 1), Some(b'+' | b'-')));
        return Some(digits(from)).filter(|&end| end > from).map(|end| (Kind::Float, end, false));
    }
    if end == whole {
        return Some((Kind::Integer, end, !text.starts_with(b"-0")));
    }
    // A decimal of up to 15 digits survives a trip through a double, so Python would print the same digits. It would
    // only drop trailing zeros, and use an exponent below 0.0001.
    let trimmed = text[end - 1] != b'0' || end == whole + 2;
    Some((Kind::Float, end, end - sign <= 16 && trimmed && !text[sign..end].starts_with(b"0.0000")))
}

/// The nearest double to a scanned number.
pub fn parse(text: &[u8]) -> f64 {
    std::str::from_utf8(text).ok().and_then(|text| text.parse().ok()).unwrap_or(f64::NAN)
}

/// Appends Python's `repr` of a double, with `json`'s words for those that are not finite.
pub fn write_float(value: f64, out: &mut Vec<u8>) {
    if value.is_nan() {
        return out.extend_from_slice(b"NaN");
    }
    if value.is_sign_negative() {
        out.push(b'-');
    }
    if value.is_infinite() {
        return out.extend_from_slice(b"Infinity");
    }
    if value == 0.0 {
        return out.extend_from_slice(b"0.0");
    }
    let mut buffer = [0; 32];
    let (digits, exponent) = shortest_digits(value.abs(), &mut buffer);
    match exponent {
        0..=15 => {
            let whole = exponent as usize + 1;
            let (before, after) = digits.split_at(whole.min(digits.len()));
            out.extend_from_slice(before);
            out.resize(out.len() + whole - before.len(), b'0');
            out.push(b'.');
            out.extend_from_slice(if after.is_empty() { b"0" } else { after });
        }
        -4..=-1 => {
            out.extend_from_slice(&b"0.000"[..exponent.unsigned_abs() as usize + 1]);
            out.extend_from_slice(digits);
        }
        _ => {
            out.push(digits[0]);
            if digits.len() > 1 {
                out.push(b'.');
                out.extend_from_slice(&digits[1..]);
            }
            out.extend_from_slice(if exponent < 0 { b"e-" } else { b"e+" });
            if exponent.abs() < 10 {
                out.push(b'0');
            }
            out.extend_from_slice(itoa::Buffer::new().format(exponent.abs()).as_bytes());
        }
    }
}

/// The significant digits of a positive double, and the decimal exponent of the first.
fn shortest_digits(value: f64, buffer: &mut [u8; 32]) -> (&[u8], i32) {
    let mut printer = zmij::Buffer::new();
    let printed = printer.format_finite(value);
    let (mantissa, exponent) = printed.split_once('e').unwrap_or((printed, "0"));
    let whole = mantissa.find('.').unwrap_or(mantissa.len());
    let mut exponent = exponent.parse().unwrap_or(0) + whole as i32 - 1;
    let mut len = 0;
    for digit in mantissa.bytes().filter(u8::is_ascii_digit) {
        if len == 0 && digit == b'0' {
            exponent -= 1;
        } else {
            buffer[len] = digit;
            len += 1;
        }
    }
    while len > 1 && buffer[len - 1] == b'0' {
        len -= 1;
    }
    (&buffer[..len], exponent)
}
