//! Arithmetic on logarithms.

/// `log Σ exp(term)` in one pass, as `max + log Σ exp(term - max)`, which cannot overflow. The absolute error is
/// of order `ε (n + |max|)` for `n` terms. An empty sum gives negative infinity.
pub fn log_sum_exp(terms: impl IntoIterator<Item = f64>) -> f64 {
    let (mut max, mut sum) = (f64::NEG_INFINITY, 1.0);
    for term in terms.into_iter().filter(|&term| term != f64::NEG_INFINITY) {
        if term > max {
            (max, sum) = (term, if max.is_finite() { sum * (max - term).exp() + 1.0 } else { 1.0 });
        } else {
            sum += (term - max).exp();
        }
    }
    if sum == 1.0 { max } else { max + sum.ln() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn log_sum_exp_handles_large_and_zero_terms() {
        let terms = [2.0f64, 0.0, 5.0, 3.0].map(|value| 2000.0 + value.ln());
        assert!((log_sum_exp(terms) - 2000.0 - 10f64.ln()).abs() < 1e-12);
        assert_eq!(log_sum_exp([]), f64::NEG_INFINITY);
    }
}
