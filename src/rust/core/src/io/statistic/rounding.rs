//! Infers from a column's values how it was rounded, so that files and data frames are treated alike.

use std::sync::LazyLock;

/// The number of leading values from which a column's format is inferred.
pub(super) const SAMPLE_SIZE: usize = 1000;
/// A value that needs more significant digits than this counts as exact.
const MAX_DIGITS: i32 = 12;
/// The relative error of a decimal after parsing and one division, with a margin.
const DECIMAL_TOLERANCE: f64 = 2e-15;
/// Fewer distinct values than this may be exact numbers that someone typed, such as 0.16 and 0.144.
const MIN_ROUNDED_VALUE_COUNT: usize = 10;
const MAX_EXPONENT: i32 = 308;

static POWERS_OF_TEN: LazyLock<Vec<f64>> = LazyLock::new(|| {
    (-MAX_EXPONENT..=MAX_EXPONENT)
        .map(|exponent| format!("1e{exponent}").parse().expect("a number"))
        .collect()
});

fn get_power_of_ten(exponent: i32) -> f64 {
    POWERS_OF_TEN[(exponent.clamp(-MAX_EXPONENT, MAX_EXPONENT) + MAX_EXPONENT) as usize]
}

/// floor(log10(magnitude)), where a value within `tolerance` below a power of ten counts as that power.
fn get_decimal_exponent(magnitude: f64, tolerance: f64) -> i32 {
    let binary_exponent = (magnitude.to_bits() >> 52) as i32 - 1023;
    // 78913 / 2^18 is log10(2).
    let exponent = (binary_exponent * 78913) >> 18;
    exponent + i32::from(magnitude * (1.0 + tolerance) >= get_power_of_ten(exponent + 1))
}

/// The scale on which a column was rounded before it was transformed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Scale {
    Identity,
    /// The column is the natural logarithm of a rounded odds ratio.
    Log,
    /// The column is -log10 of a rounded p-value.
    NegativeLog10,
}

/// A number as it was written: `magnitude` has its first digit at `10^exponent`.
struct Decimal {
    magnitude: f64,
    exponent: i32,
    tolerance: f64,
}

impl Decimal {
    /// Returns `None` for zero, and for a value whose digits a double does not preserve.
    fn new(value: f64, scale: Scale) -> Option<Self> {
        let (magnitude, error_factor) = match scale {
            Scale::Identity => (value.abs(), 1.0),
            Scale::Log => (value.exp(), 1.0 + value.abs()),
            Scale::NegativeLog10 => ((-value * std::f64::consts::LN_10).exp(), 1.0 + value.abs()),
        };
        let tolerance = DECIMAL_TOLERANCE * error_factor;
        (1e-290..1e290).contains(&magnitude).then(|| Self {
            magnitude,
            exponent: get_decimal_exponent(magnitude, tolerance),
            tolerance,
        })
    }

    /// The largest k <= `start` for which the number is a multiple of 10^k, or `None` if it is exact.
    fn find_last_digit(&self, start: i32) -> Option<i32> {
        (self.exponent + 1 - MAX_DIGITS..=start.min(self.exponent)).rev().find(|&exponent| {
            let multiple = self.magnitude / get_power_of_ten(exponent);
            (multiple - (multiple + 0.5) as u64 as f64).abs() <= self.tolerance * multiple
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Format {
    Exact,
    /// As printf's %.4f.
    Decimals(i32),
    /// As printf's %.4g.
    SignificantDigits(i32),
}

/// How a column was rounded.
#[derive(Debug, Clone, Copy)]
pub(super) struct Rounding {
    format: Format,
    scale: Scale,
    /// True if the column has enough distinct values to show that they are rounded and not just short.
    pub is_evident: bool,
}

/// The upper quartile of `counts` and its frequency. A tenth of rounded values end in a zero and so have a
/// lower count, and a few values from another source may have a higher one.
fn find_typical_count(mut counts: Vec<i32>) -> (i32, usize) {
    counts.sort_unstable();
    let typical = counts[counts.len() * 3 / 4];
    (typical, counts.iter().filter(|&&count| count == typical).count())
}

fn infer_format(values: &[f64], scale: Scale) -> Format {
    let count_digits = |decimal: Decimal| {
        let last_digit = decimal.find_last_digit(decimal.exponent);
        last_digit.map_or((i32::MAX, i32::MAX), |last| (-last, decimal.exponent + 1 - last))
    };
    let (decimal_counts, digit_counts): (Vec<_>, Vec<_>) =
        values.iter().filter_map(|&value| Decimal::new(value, scale)).map(count_digits).unzip();
    if digit_counts.is_empty() {
        return Format::Exact;
    }
    match (find_typical_count(decimal_counts), find_typical_count(digit_counts)) {
        (_, (i32::MAX, _)) => Format::Exact,
        ((decimals, frequency), (_, digit_frequency)) if frequency >= digit_frequency => {
            Format::Decimals(decimals)
        }
        (_, (digits, _)) => Format::SignificantDigits(digits),
    }
}

impl Rounding {
    /// Infers the format from the first finite `values`. If they look exact, it tries `original_scale`.
    pub fn infer(values: impl Iterator<Item = f64>, original_scale: Scale) -> Self {
        let mut values: Vec<_> = values.filter(|value| value.is_finite()).take(SAMPLE_SIZE).collect();
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        let (format, scale) = match infer_format(&values, Scale::Identity) {
            Format::Exact => (infer_format(&values, original_scale), original_scale),
            format => (format, Scale::Identity),
        };
        Self { format, scale, is_evident: values.len() >= MIN_ROUNDED_VALUE_COUNT }
    }

    /// The interval of the numbers that round to `value`.
    pub fn get_bounds(&self, value: f64) -> (f64, f64) {
        let decimal = if self.format == Format::Exact { None } else { Decimal::new(value, self.scale) };
        let last_digit = match (self.format, &decimal) {
            (Format::Decimals(count), None) if value == 0.0 => Some(-count),
            (Format::Decimals(count), Some(decimal)) => decimal.find_last_digit(-count),
            (Format::SignificantDigits(count), Some(decimal)) => {
                decimal.find_last_digit(decimal.exponent + 1 - count)
            }
            _ => None,
        };
        let Some(last_digit) = last_digit else { return (value, value) };
        let half_step = get_power_of_ten(last_digit) / 2.0;
        let relative = || decimal.as_ref().map_or(0.0, |decimal| half_step / decimal.magnitude);
        match self.scale {
            Scale::Identity => (value - half_step, value + half_step),
            Scale::Log => (value + (-relative()).ln_1p(), value + relative().ln_1p()),
            Scale::NegativeLog10 => {
                let factor = std::f64::consts::LOG10_E;
                (value - factor * relative().ln_1p(), value - factor * (-relative()).ln_1p())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    #[test]
    fn bounds_contain_the_unrounded_values_and_are_tight() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let exact = Vec::from_fn(2000, |_| 10f64.powf(rng.random_range(-1.5..0.0)));
        type Transform = fn(f64) -> f64;
        let transforms: [(Scale, Transform); 3] =
            [(Scale::Identity, |x| -x), (Scale::Log, f64::ln), (Scale::NegativeLog10, |x| -x.log10())];
        let formatters: [fn(f64) -> String; 2] = [|x| format!("{x:.4}"), |x| format!("{x:.2e}")];
        for (scale, transform) in transforms {
            for format_number in formatters {
                let rounded: Vec<_> =
                    exact.iter().map(|&x| transform(format_number(x).parse().unwrap())).collect();
                let rounding = Rounding::infer(rounded.iter().copied(), scale);
                let mut outer_half_count = 0;
                for (&value, expected) in rounded.iter().zip(exact.iter().map(|&x| transform(x))) {
                    let (low, high) = rounding.get_bounds(value);
                    assert!((low..=high).contains(&expected), "{scale:?} {value}");
                    outer_half_count += usize::from((expected - value).abs() > (high - low) / 4.0);
                }
                assert!((900..1100).contains(&outer_half_count), "{scale:?} {outer_half_count}");
            }
            let rounding = Rounding::infer(exact.iter().map(|&x| transform(x)), scale);
            assert_eq!(rounding.get_bounds(0.5), (0.5, 0.5));
        }
    }
}
