//! The rule that gives each row of summary statistics its z-score.
//!
//! Each column confines z to an interval, through the rounding of its values. The rule starts from
//! beta / se and moves to each narrower interval that overlaps the current one. A column that does not
//! overlap reports another test, such as a saddlepoint p-value, and is ignored. A row without a usable
//! standard error starts from the next column that it has.

mod normal;
mod rounding;

use crate::base::error::Result;
use crate::base::job::Job;
use rayon::prelude::*;
use rounding::{Rounding, SAMPLE_SIZE, Scale};

/// The width of a 95% confidence interval, in standard errors.
const CONFIDENCE_WIDTH: f64 = 2.0 * 1.959963984540054;
/// A z that is known to within this width is not refined. That is a variance of 3e-9.
const NEGLIGIBLE_WIDTH: f64 = 2e-4;
/// Intervals overlap if they are this close, which allows for floating-point and quantile error.
const OVERLAP_TOLERANCE: f64 = 1e-9;
/// An interval this many times narrower than that of beta / se seldom contains its midpoint by chance.
const DERIVED_WIDTH_RATIO: f64 = 5.0;
/// A column was computed from the rounded beta and se if it contains that midpoint in this fraction of at
/// least this many rows. By chance, that has a probability under 1e-5.
const MIN_DERIVED_FRACTION: f64 = 0.9;
const MIN_DERIVED_ROW_COUNT: usize = 10;
const ROWS_PER_TASK: usize = 1 << 14;

/// The columns of a table. An absent column is empty, and a missing value is NaN.
#[derive(Debug, Clone, Copy, Default)]
pub struct StatisticColumns<'a> {
    pub beta: &'a [f64],
    pub se: &'a [f64],
    /// 95% confidence limits, on the scale of `beta`.
    pub ci_lower: &'a [f64],
    pub ci_upper: &'a [f64],
    pub z: &'a [f64],
    pub chisq: &'a [f64],
    pub neg_log10_p: &'a [f64],
    /// A score test's z, the last resort: it lacks the saddlepoint correction of the other columns.
    pub score_z: &'a [f64],
    /// Present if `z` is already a result of this rule.
    pub rounding_variance: &'a [f64],
}

#[derive(Debug, Clone, Copy)]
pub struct StatisticSettings {
    /// The `neg_log10_p` at which the program clamped p, or infinity. It never refines another column.
    pub p_limit: f64,
    /// Whether a p-value at `p_limit` may be a row's only source.
    pub is_p_limit_usable: bool,
    /// Whether to return a `z` that contradicts beta / se, so that a later check can report it.
    pub keeps_conflicting_z: bool,
    /// The value to write for a missing result.
    pub missing_value: f64,
}

/// A value, the interval that its rounding allows, and the variance of the evident part of that rounding.
#[derive(Debug, Clone, Copy)]
struct Estimate {
    value: f64,
    low: f64,
    high: f64,
    variance: f64,
}

impl Estimate {
    /// The error is uniform on the interval if `is_evident`, and otherwise zero.
    fn new(value: f64, (low, high): (f64, f64), is_evident: bool) -> Self {
        Self { value, low, high, variance: if is_evident { (high - low).powi(2) / 12.0 } else { 0.0 } }
    }

    fn get_width(self) -> f64 {
        self.high - self.low
    }

    fn negate(self) -> Self {
        Self { value: -self.value, low: -self.high, high: -self.low, ..self }
    }

    fn overlaps(self, other: Self) -> bool {
        self.low.max(other.low) <= self.high.min(other.high) + OVERLAP_TOLERANCE * (1.0 + self.value.abs())
    }

    fn contains(self, value: f64) -> bool {
        self.overlaps(Self::new(value, (value, value), false))
    }

    /// The quotient by a positive `divisor`, with the variance of the delta method.
    fn divide(self, divisor: Self) -> Self {
        let (value, smallest) = (self.value / divisor.value, divisor.low.max(divisor.value * f64::EPSILON));
        Self {
            value,
            low: self.low / if self.low < 0.0 { smallest } else { divisor.high },
            high: self.high / if self.high > 0.0 { smallest } else { divisor.high },
            variance: (self.variance + value * value * divisor.variance) / divisor.value.powi(2),
        }
    }

    /// Moves to `other` if that is narrower and overlaps. A value that `other` allows is kept.
    fn refine(self, other: Self) -> Self {
        if self.get_width() <= other.get_width().max(NEGLIGIBLE_WIDTH) || !self.overlaps(other) {
            return self;
        }
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        let value = if other.contains(self.value) { self.value } else { other.value.max(low).min(high) };
        Self { value, low, high, variance: other.variance }
    }

    /// As [`Estimate::refine`], with an estimate of |z|.
    fn refine_magnitude(self, magnitude: Self) -> Self {
        match (self.overlaps(magnitude), self.overlaps(magnitude.negate())) {
            (true, true) if self.value == 0.0 && self.variance > 0.0 => {
                Self { variance: magnitude.value.powi(2) + magnitude.variance, ..self }
            }
            (true, true) => self,
            (true, false) => self.refine(magnitude),
            (false, _) => self.refine(magnitude.negate()),
        }
    }

    /// Gives an estimate of |z| the sign of `effect`. For an effect that was rounded to zero the sign is
    /// unknown, so z has mean 0 and variance z^2.
    fn take_sign(self, effect: Self) -> Self {
        if effect.value == 0.0 {
            let variance = self.value.powi(2) + self.variance;
            Self { value: 0.0, low: -self.high.abs(), high: self.high.abs(), variance }
        } else if (effect.value < 0.0) == (self.value < 0.0) {
            self
        } else {
            self.negate()
        }
    }
}

struct Column<'a> {
    values: &'a [f64],
    rounding: Rounding,
}

fn get_finite(values: &[f64], row: usize) -> Option<f64> {
    values.get(row).copied().filter(|value| value.is_finite())
}

impl Column<'_> {
    fn get_estimate(&self, row: usize) -> Option<Estimate> {
        let value = get_finite(self.values, row)?;
        Some(Estimate::new(value, self.rounding.get_bounds(value), self.rounding.is_evident))
    }
}

struct Rule<'a> {
    beta: Column<'a>,
    se: Column<'a>,
    ci_lower: Column<'a>,
    ci_upper: Column<'a>,
    z: Column<'a>,
    chisq: Column<'a>,
    neg_log10_p: Column<'a>,
    columns: StatisticColumns<'a>,
    settings: StatisticSettings,
    /// True if the column was computed from the rounded beta and se, and so is no more precise.
    is_z_derived: bool,
    is_p_derived: bool,
}

impl<'a> Rule<'a> {
    fn new(columns: StatisticColumns<'a>, sample: StatisticColumns<'a>, settings: StatisticSettings) -> Self {
        let create_column = |values: &'a [f64], sample: &[f64], scale| Column {
            values,
            rounding: Rounding::infer(sample.iter().chain(values).copied(), scale),
        };
        Self {
            beta: create_column(columns.beta, sample.beta, Scale::Log),
            se: create_column(columns.se, sample.se, Scale::Identity),
            ci_lower: create_column(columns.ci_lower, sample.ci_lower, Scale::Log),
            ci_upper: create_column(columns.ci_upper, sample.ci_upper, Scale::Log),
            z: create_column(columns.z, sample.z, Scale::Identity),
            chisq: create_column(columns.chisq, sample.chisq, Scale::Identity),
            neg_log10_p: create_column(columns.neg_log10_p, sample.neg_log10_p, Scale::NegativeLog10),
            columns,
            settings,
            is_z_derived: false,
            is_p_derived: false,
        }
    }

    fn get_standard_error(&self, row: usize, effect: Estimate) -> Option<Estimate> {
        let se = self.se.get_estimate(row).filter(|se| se.value > 0.0)?;
        // A column of a few values, such as a constant 0.02, is rounded only as far as `beta` shows.
        let variance = (se.get_width().powi(2) / 12.0).min(effect.variance);
        Some(if self.se.rounding.is_evident { se } else { Estimate { variance, ..se } })
    }

    fn get_standard_error_from_limits(&self, row: usize) -> Option<Estimate> {
        let (lower, upper) = (self.ci_lower.get_estimate(row)?, self.ci_upper.get_estimate(row)?);
        let value = (upper.value - lower.value).abs() / CONFIDENCE_WIDTH;
        let half_width = (lower.get_width() + upper.get_width()) / (2.0 * CONFIDENCE_WIDTH);
        let variance = (lower.variance + upper.variance) / CONFIDENCE_WIDTH.powi(2);
        (value > 0.0).then_some(Estimate {
            value,
            low: value - half_width,
            high: value + half_width,
            variance,
        })
    }

    fn get_stated_z(&self, row: usize) -> Option<Estimate> {
        let z = self.z.get_estimate(row)?;
        let variance = get_finite(self.columns.rounding_variance, row).filter(|&variance| variance >= 0.0);
        Some(variance.map_or(z, |variance| Estimate { low: z.value, high: z.value, variance, ..z }))
    }

    fn get_chisq_magnitude(&self, row: usize) -> Option<Estimate> {
        let chisq = self.chisq.get_estimate(row).filter(|chisq| chisq.value >= 0.0)?;
        let bounds = (chisq.low.max(0.0).sqrt(), chisq.high.sqrt());
        Some(Estimate::new(chisq.value.sqrt(), bounds, self.chisq.rounding.is_evident))
    }

    fn get_p_magnitude(&self, row: usize, allows_limit: bool) -> Option<Estimate> {
        let p = self.neg_log10_p.get_estimate(row)?;
        if p.value >= self.settings.p_limit && !allows_limit {
            return None;
        }
        let (z, slope) = normal::convert_p_to_z(p.value);
        let bounds = ((z + slope * (p.low - p.value)).max(0.0), z + slope * (p.high - p.value));
        Some(Estimate::new(z, bounds, self.neg_log10_p.rounding.is_evident))
    }

    /// True if the column that `get_estimate` reads repeats beta / se to more digits than those have.
    fn is_derived(&self, get_estimate: impl Fn(usize) -> Option<Estimate>) -> bool {
        let agreements: Vec<bool> = (0..self.columns.beta.len().min(SAMPLE_SIZE))
            .filter_map(|row| {
                let effect = self.beta.get_estimate(row)?;
                let ratio = effect.divide(self.get_standard_error(row, effect)?);
                let other = get_estimate(row)?;
                (other.get_width() * DERIVED_WIDTH_RATIO < ratio.get_width())
                    .then(|| other.contains(ratio.value) || other.contains(-ratio.value))
            })
            .collect();
        let agreement_count = agreements.iter().filter(|&&agrees| agrees).count();
        agreements.len() >= MIN_DERIVED_ROW_COUNT
            && agreement_count as f64 >= MIN_DERIVED_FRACTION * agreements.len() as f64
    }

    /// Returns the row's z-score, and a standard error for a table that has no such column.
    fn resolve_row(&self, row: usize) -> Option<(Estimate, f64)> {
        let stated = self.get_stated_z(row);
        let is_resolved = stated.is_some() && !self.columns.rounding_variance.is_empty();
        let Some(effect) = self.beta.get_estimate(row) else { return Some((stated?, f64::NAN)) };
        let chisq = self.get_chisq_magnitude(row);
        let has_statistic = stated.is_some() || chisq.is_some();
        let se = self
            .get_standard_error(row, effect)
            .or_else(|| self.get_standard_error_from_limits(row).filter(|_| !has_statistic));
        let mut z = match (se.map(|se| effect.divide(se)), stated) {
            (Some(ratio), Some(stated)) if !ratio.overlaps(stated) => {
                if self.settings.keeps_conflicting_z {
                    return Some((stated, f64::NAN));
                }
                ratio
            }
            (Some(_), Some(stated)) if is_resolved => stated,
            (Some(ratio), Some(stated)) if !self.is_z_derived => stated.refine(ratio),
            (Some(ratio), _) => ratio,
            (None, Some(stated)) if effect.value == 0.0 => stated,
            (None, stated) => stated
                .or(chisq)
                .or_else(|| self.get_p_magnitude(row, self.settings.is_p_limit_usable))
                .or_else(|| get_finite(self.columns.score_z, row).map(|z| Estimate::new(z, (z, z), false)))?
                .take_sign(effect),
        };
        if !is_resolved {
            z = chisq.map_or(z, |chisq| z.refine_magnitude(chisq));
            if z.get_width() > NEGLIGIBLE_WIDTH && !self.is_p_derived && (se.is_some() || has_statistic) {
                z = self.get_p_magnitude(row, false).map_or(z, |magnitude| z.refine_magnitude(magnitude));
            }
        }
        let implied_se = match se {
            Some(se) if z.value == 0.0 => se.value,
            // The value nearest to that of the limits for which beta / se can be z.
            Some(se) => {
                let (first, second) = (effect.low / z.value, effect.high / z.value);
                se.value.max(first.min(second)).min(first.max(second))
            }
            None => (effect.value / z.value).abs(),
        };
        Some((z, implied_se))
    }
}

/// Writes each row's `z` and its rounding `variance` and, unless `se` is empty, the standard error that they
/// imply.
///
/// `sample` has the first rows of the table of which `columns` is a subset, or is empty. The formats are
/// inferred from it, so that a row's result does not depend on the subset.
pub fn resolve_statistics(
    columns: StatisticColumns,
    sample: StatisticColumns,
    settings: StatisticSettings,
    [z, variance, se]: [&mut [f64]; 3],
    job: &Job,
) -> Result<()> {
    let mut rule = Rule::new(columns, sample, settings);
    let sample_rule = (!sample.beta.is_empty()).then(|| Rule::new(sample, sample, settings));
    let first_rows = sample_rule.as_ref().unwrap_or(&rule);
    (rule.is_z_derived, rule.is_p_derived) = (
        first_rows.is_derived(|row| first_rows.get_stated_z(row)),
        first_rows.is_derived(|row| first_rows.get_p_magnitude(row, false)),
    );
    let mut se_chunks = se.chunks_mut(ROWS_PER_TASK);
    let tasks: Vec<_> = (z.chunks_mut(ROWS_PER_TASK).zip(variance.chunks_mut(ROWS_PER_TASK)))
        .map(|(z, variance)| (z, variance, se_chunks.next().unwrap_or_default()))
        .collect();
    tasks.into_par_iter().enumerate().try_for_each(|(task_index, (z, variance, se))| {
        let replace_invalid = |value: f64| if value.is_finite() { value } else { settings.missing_value };
        for (index, (z, variance)) in z.iter_mut().zip(variance).enumerate() {
            let result = rule.resolve_row(task_index * ROWS_PER_TASK + index);
            let values =
                result.map_or([f64::NAN; 3], |(z, se)| [z.value, z.variance, se]).map(replace_invalid);
            (*z, *variance) = (values[0], values[1]);
            if let Some(se) = se.get_mut(index) {
                *se = values[2];
            }
        }
        job.check()
    })
}
