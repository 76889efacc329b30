//! Imputes missing calls by regression on the most correlated variants.
//!
//! Under mean imputation, a strong causal effect in the samples with missing calls is attributed to the
//! variant's proxies, which become false positives.

use super::linear_algebra::{factorise_cholesky, multiply_matrices};
use crate::base::error::Result;
use crate::base::job::Job;
use crate::genotype::matrix::GenotypeMatrix;
use faer::linalg::solvers::Solve;
use faer::{Col, ColRef, Mat};
use rayon::prelude::*;

const MAX_PROXIES: usize = 16;
const MIN_SAMPLES_PER_PROXY: usize = 15;
/// Passes after the first use the proxies' imputed calls.
const PASS_COUNT: usize = 2;
const TARGETS_PER_TASK: usize = 64;
/// The multiplication budget of the proxy search, which determines the subsample size.
const PROXY_SEARCH_MULTIPLICATIONS: usize = 20_000_000_000;

impl GenotypeMatrix<'_> {
    pub fn impute_missing_calls(&mut self, job: &Job) -> Result<()> {
        let needs_imputation = |&variant: &usize| {
            let summary = &self.summaries[variant];
            summary.is_polymorphic() && !summary.missing.is_empty()
        };
        let targets: Vec<_> = (0..self.get_variant_count()).filter(needs_imputation).collect();
        if targets.is_empty() || self.get_variant_count() == 1 {
            return Ok(());
        }
        let proxies = self.find_proxies(&targets, job)?;
        for _ in 0..PASS_COUNT {
            let predict = |(&variant, proxies): (_, &Vec<_>)| {
                job.check().map(|()| self.predict_missing_calls(variant, proxies))
            };
            let predictions: Vec<_> = targets.par_iter().zip(&proxies).map(predict).collect::<Result<_>>()?;
            for (&variant, missing) in targets.iter().zip(predictions) {
                self.summaries[variant].missing = missing;
            }
        }
        Ok(())
    }

    /// For each target, the other variants with the largest |r|.
    fn find_proxies(&self, targets: &[usize], job: &Job) -> Result<Vec<Vec<usize>>> {
        let subsample_size =
            (PROXY_SEARCH_MULTIPLICATIONS / (targets.len() * self.get_variant_count())).clamp(1000, 20_000);
        let step = self.get_sample_count().div_ceil(subsample_size);
        let mut subsample = Mat::zeros(self.get_sample_count().div_ceil(step), self.get_variant_count());
        let mut calls = vec![0.0; self.get_sample_count()];
        for variant in 0..self.get_variant_count() {
            job.check()?;
            self.read_centred(variant, 0, &mut calls);
            let column = Col::from_fn(subsample.nrows(), |row| calls[row * step]);
            subsample.col_mut(variant).copy_from(&column / column.norm_l2().max(f64::MIN_POSITIVE));
        }
        let search = |block: &[usize]| {
            job.check()?;
            let columns =
                Mat::from_fn(subsample.nrows(), block.len(), |row, index| subsample[(row, block[index])]);
            let r = multiply_matrices(subsample.transpose(), columns.as_ref());
            let select_proxies = |(&variant, r): (&usize, ColRef<f64>)| {
                let mut others: Vec<_> =
                    (0..self.get_variant_count()).filter(|&other| other != variant).collect();
                let called_count = self.get_sample_count() - self.summaries[variant].missing.len();
                let count = (called_count / MIN_SAMPLES_PER_PROXY).min(MAX_PROXIES);
                if count < others.len() {
                    others.select_nth_unstable_by(count, |&a, &b| r[b].abs().total_cmp(&r[a].abs()));
                }
                others.iter().copied().take(count).collect()
            };
            Ok(block.iter().zip(r.col_iter()).map(select_proxies).collect::<Vec<_>>())
        };
        Ok(targets.par_chunks(TARGETS_PER_TASK).map(search).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Fits a ridge regression of `variant` on `proxies` in the called samples, and predicts the missing
    /// calls. The penalty multiplies the diagonal of X'X by 1 + 1/n.
    fn predict_missing_calls(&self, variant: usize, proxies: &[usize]) -> Vec<(usize, f64)> {
        let (summary, count) = (&self.summaries[variant], proxies.len());
        // The columns are the proxies, an intercept and the variant.
        let mut data = Mat::<f64>::ones(self.get_sample_count(), count + 2);
        for (column, &proxy) in proxies.iter().enumerate() {
            self.read_centred(proxy, 0, data.col_as_slice_mut(column));
        }
        self.read_centred(variant, 0, data.col_as_slice_mut(count + 1));
        let missing_rows =
            Mat::from_fn(summary.missing.len(), count + 2, |index, j| data[(summary.missing[index].0, j)]);
        summary.missing.iter().for_each(|&(sample_index, _)| data.row_mut(sample_index).fill(0.0));
        let mut gram = multiply_matrices(data.transpose(), data.as_ref());
        for j in 0..=count {
            gram[(j, j)] = gram[(j, j)] * (1.0 + 1.0 / self.get_sample_count() as f64) + f64::MIN_POSITIVE;
        }
        let Some(factor) = factorise_cholesky(gram.get(..count + 1, ..count + 1)) else {
            return summary.missing.clone();
        };
        let predicted = missing_rows.get(.., ..count + 1) * factor.solve(gram.get(..count + 1, count + 1));
        let clamp_to_range = |value: f64| value.clamp(summary.min - summary.mean, summary.max - summary.mean);
        summary
            .missing
            .iter()
            .zip(predicted.iter())
            .map(|(&(sample_index, _), &value)| (sample_index, clamp_to_range(value)))
            .collect()
    }
}
