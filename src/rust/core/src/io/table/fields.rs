//! Splits a line into fields, and parses numbers and missing values.

/// The index of the first of `needles` at or after `start`, or the length of `line`. Fields are too short to
/// amortise a call to memchr, so this tests eight bytes at a time inline.
#[inline(always)]
fn find_either_byte(line: &[u8], mut start: usize, needles: [u8; 2]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    while let Some(&word) = line[start..].first_chunk() {
        let match_mask = |byte: u8| {
            let difference = u64::from_le_bytes(word) ^ (ONES * u64::from(byte));
            difference.wrapping_sub(ONES) & !difference & (ONES << 7)
        };
        let matches = match_mask(needles[0]) | match_mask(needles[1]);
        if matches != 0 {
            return start + matches.trailing_zeros() as usize / 8;
        }
        start += 8;
    }
    start + line[start..].iter().take_while(|byte| !needles.contains(byte)).count()
}

/// Overwrites `fields` with the fields of `line`, stripped of quotes and padding. Returns their count
/// excluding trailing empty fields. A `separator` of space matches any run of spaces and tabs.
pub fn split_fields<'a>(line: &'a str, separator: u8, fields: &mut Vec<&'a str>) -> usize {
    let bytes = line.as_bytes();
    let separators = [separator, if separator == b' ' { b'\t' } else { separator }];
    let is_padding = |byte: &u8| *byte == b' ' || (*byte == b'\t' && separator != b'\t');
    fields.clear();
    let mut start = 0;
    while start <= bytes.len() {
        while bytes.get(start).is_some_and(is_padding) {
            start += 1;
        }
        if start == bytes.len() && separator == b' ' {
            break;
        }
        // An escaped (doubled) quote is handled as the end of one quoted span and the start of the next.
        let mut quote_end = start;
        while bytes.get(quote_end) == Some(&b'"') {
            quote_end = bytes.len().min(find_either_byte(bytes, quote_end + 1, [b'"'; 2]) + 1);
        }
        let end = find_either_byte(bytes, quote_end, separators);
        let mut field = line[start..end].trim_ascii_end();
        if quote_end > start
            && let Some(inner) = field.strip_circumfix('"', '"')
        {
            field = inner.trim_ascii();
        }
        fields.push(field);
        start = end + 1;
    }
    fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1)
}

/// Appends `field` with doubled quotes unescaped, and with control characters replaced by spaces, because R
/// strings cannot contain NUL.
#[inline]
pub fn push_sanitised(text: &mut String, field: &str) {
    if field.bytes().any(|byte| byte < b' ' || byte == b'"') {
        text.push_str(field.replace("\"\"", "\"").replace(|character| character < ' ', " ").trim_ascii());
    } else {
        text.push_str(field);
    }
}

/// True if `field` is the integer `value` in scientific notation that may have lost digits, as 1.23E+08 in a
/// spreadsheet or 1.23457e+08 from printf. R writes an exact 1e+05, but only where that is shorter.
pub(super) fn has_lost_digits(field: &str, value: f64) -> bool {
    let Some(exponent_index) = field.bytes().position(|byte| byte | 0x20 == b'e') else { return false };
    let digit_count = field.bytes().take(exponent_index).filter(u8::is_ascii_digit).count();
    let integer_length = value.abs().max(1.0).log10() as usize + 1;
    digit_count < integer_length && (field.contains('E') || field.len() >= integer_length)
}

/// Fast path for plain decimals such as -0.123456. With at most 15 digits the mantissa and the power of ten
/// are exact doubles, so their quotient is correctly rounded.
#[inline(always)]
fn parse_short_decimal(field: &[u8]) -> Option<f64> {
    const POWERS_OF_TEN: [f64; 15] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    let is_negative = *field.first()? == b'-';
    let digits = &field[usize::from(is_negative)..];
    if digits.len() > 15 || !digits.first()?.is_ascii_digit() {
        return None;
    }
    let (mut mantissa, mut decimal_count) = (0, None);
    for (index, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => mantissa = 10 * mantissa + i64::from(byte - b'0'),
            b'.' if decimal_count.is_none() => decimal_count = Some(digits.len() - index - 1),
            _ => return None,
        }
    }
    let magnitude = mantissa as f64 / POWERS_OF_TEN[decimal_count.unwrap_or(0)];
    Some(f64::from_bits(magnitude.to_bits() | u64::from(is_negative) << 63))
}

/// The tokens that denote a missing value. An empty field is always missing.
#[derive(Debug, Clone)]
pub struct MissingTokens {
    tokens: Vec<String>,
    is_initial: [bool; 256],
}

impl MissingTokens {
    pub fn new(tokens: Vec<String>) -> Self {
        let initial = |byte| tokens.iter().any(|text| text.as_bytes().first() == Some(&(byte as u8)));
        Self { is_initial: std::array::from_fn(initial), tokens }
    }

    #[inline]
    pub(super) fn contains(&self, field: &str) -> bool {
        field.bytes().next().is_none_or(|initial| {
            self.is_initial[usize::from(initial)] && self.tokens.iter().any(|text| text == field)
        })
    }

    /// Returns NaN for a missing value, and `None` for any other field that is not a number.
    #[inline]
    pub(super) fn parse_number(&self, field: &str) -> Option<f64> {
        let number = parse_short_decimal(field.as_bytes()).or_else(|| field.parse().ok());
        number.or_else(|| self.contains(field).then_some(f64::NAN))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    fn split_line(line: &str, separator: u8) -> (Vec<&str>, usize) {
        let mut fields = Vec::new();
        let field_count = split_fields(line, separator, &mut fields);
        (fields, field_count)
    }

    #[test]
    fn split_strips_quotes_and_padding() {
        assert_eq!(split_line("  a \t 1  b ", b' '), (vec!["a", "1", "b"], 3));
        assert_eq!(split_line("\"a,\"\"b\", 1,,", b','), (vec!["a,\"\"b", "1", "", ""], 2));
        assert_eq!(split_line("a b\t\t\" c\" ", b'\t'), (vec!["a b", "", "c"], 3));
    }

    #[test]
    fn parse_number_is_bit_identical_to_std() {
        let (mut rng, missing) = (ChaCha8Rng::seed_from_u64(1), MissingTokens::new(Vec::new()));
        let alphabet = b"00123456789901234567899..-e+";
        for _ in 0..1_000_000 {
            let length = rng.random_range(1..19);
            let field: String =
                (0..length).map(|_| char::from(alphabet[rng.random_range(0..alphabet.len())])).collect();
            assert_eq!(
                missing.parse_number(&field).map(f64::to_bits),
                field.parse().ok().map(f64::to_bits),
                "{field}"
            );
        }
    }

    #[test]
    fn split_never_panics_and_matches_std_without_quotes() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let alphabet: Vec<char> = "aaaa1111!+- \t,;\"#\0\u{1}é\u{2212}".chars().collect();
        for _ in 0..300_000 {
            let length = rng.random_range(0..30);
            let line: String = (0..length).map(|_| alphabet[rng.random_range(0..alphabet.len())]).collect();
            let separator = b" \t,"[rng.random_range(0..3)];
            let (fields, _) = split_line(&line, separator);
            let expected: Vec<&str> = match separator {
                b' ' => line.split_ascii_whitespace().collect(),
                _ => line.split(char::from(separator)).map(str::trim_ascii).collect(),
            };
            assert!(line.contains('"') || fields == expected, "{line:?}");
        }
    }
}
