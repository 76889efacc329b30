//! Validates a user-supplied LD matrix without factorising or copying it.

use crate::base::error::Result;
use crate::base::job::Job;
use crate::base::simd::get_column;
use crate::ld::view::{Correlation, Ld};
use faer::MatRef;
use pulp::{Arch, Simd, WithSimd};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

const TILE_WIDTH: usize = 32;

/// Statistics of one column's entries on one side of the diagonal, over the selected rows.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ColumnStatistics {
    pub missing_count: f64,
    /// The minimum of the entries and 0.
    pub min: f64,
    /// The maximum absolute entry.
    pub max_abs: f64,
    /// Dot products with the two probe vectors.
    products: [f64; 2],
}

/// Column statistics of the selected variants, above and below the diagonal.
#[derive(Debug, Clone)]
pub struct LdScan {
    pub above: Vec<ColumnStatistics>,
    pub below: Vec<ColumnStatistics>,
    pub is_symmetric: bool,
}

struct ColumnScanKernel<'a> {
    values: &'a [f64],
    /// Random probe vectors, both zero in unselected rows.
    probes: [&'a [f64]; 2],
}

impl WithSimd for ColumnScanKernel<'_> {
    type Output = ColumnStatistics;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> ColumnStatistics {
        let (zero, one) = (simd.splat_f64s(0.0), simd.splat_f64s(1.0));
        let (mut missing_count, mut min, mut max, mut dot_u, mut dot_v) = (zero, zero, zero, zero, zero);
        let (values, values_tail) = S::as_simd_f64s(self.values);
        let (u, u_tail) = S::as_simd_f64s(self.probes[0]);
        let (v, v_tail) = S::as_simd_f64s(self.probes[1]);
        let [x_last, u_last, v_last] = [
            [simd.partial_load_f64s(values_tail)],
            [simd.partial_load_f64s(u_tail)],
            [simd.partial_load_f64s(v_tail)],
        ];
        for (values, u, v) in [(values, u, v), (&x_last[..], &u_last[..], &v_last[..])] {
            for ((&x, &u), &v) in values.iter().zip(u).zip(v) {
                let x = simd.select_f64s(simd.greater_than_f64s(u, zero), x, zero);
                let is_present = simd.equal_f64s(x, x);
                let x = simd.select_f64s(is_present, x, zero);
                missing_count = simd.add_f64s(missing_count, simd.select_f64s(is_present, zero, one));
                min = simd.min_f64s(min, x);
                max = simd.max_f64s(max, x);
                dot_u = simd.mul_add_e_f64s(x, u, dot_u);
                dot_v = simd.mul_add_e_f64s(x, v, dot_v);
            }
        }
        let min = simd.reduce_min_f64s(min);
        ColumnStatistics {
            missing_count: simd.reduce_sum_f64s(missing_count),
            min,
            max_abs: simd.reduce_max_f64s(max).max(-min),
            products: [simd.reduce_sum_f64s(dot_u), simd.reduce_sum_f64s(dot_v)],
        }
    }
}

/// Scans the submatrix of `indices`, reading each column once in memory order.
///
/// Symmetry is tested as |u'Rv - v'Ru| < 1e-8 for random u and v, which avoids strided reads of the
/// transpose. For p variants, rounding contributes about 1e-16 p^1.5 to the difference, and an asymmetry of d
/// in one entry contributes about d.
pub fn scan_ld(matrix: MatRef<f64>, indices: &[usize], job: &Job) -> Result<LdScan> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let (mut u, mut v) = (vec![0.0; matrix.nrows()], vec![0.0; matrix.nrows()]);
    for &i in indices {
        u[i] = rng.random_range(0.5..1.5);
        v[i] = rng.random_range(-1.0..1.0);
    }
    let arch = Arch::new();
    let sides = indices.par_iter().with_min_len(64).map(|&j| {
        job.check()?;
        let side = |rows: std::ops::Range<usize>| {
            let probes = [&u[rows.clone()], &v[rows.clone()]];
            arch.dispatch(ColumnScanKernel { values: &get_column(matrix, j)[rows], probes })
        };
        Ok((side(0..j), side(j + 1..u.len())))
    });
    let (above, below): (Vec<ColumnStatistics>, Vec<ColumnStatistics>) = sides.collect::<Result<_>>()?;
    let skew = indices
        .iter()
        .zip(above.iter().zip(&below))
        .map(|(&j, (a, b))| v[j] * (a.products[0] + b.products[0]) - u[j] * (a.products[1] + b.products[1]));
    let is_symmetric = skew.sum::<f64>().abs() < 1e-8;
    Ok(LdScan { above, below, is_symmetric })
}

/// The maximum |r(i, j) - r(j, i)|, and the positions of i and j in `indices`.
pub fn find_max_asymmetry(matrix: MatRef<f64>, indices: &[usize], job: &Job) -> Result<(f64, [usize; 2])> {
    let tiles = (0..indices.len().div_ceil(TILE_WIDTH)).into_par_iter().map(|tile| {
        job.check()?;
        let mut worst = (0.0, [0, 0]);
        for i in tile * TILE_WIDTH..indices.len() {
            for j in tile * TILE_WIDTH..i.min((tile + 1) * TILE_WIDTH) {
                let difference = (matrix[(indices[i], indices[j])] - matrix[(indices[j], indices[i])]).abs();
                if difference > worst.0 {
                    worst = (difference, [j, i]);
                }
            }
        }
        Ok(worst)
    });
    let tiles: Vec<_> = tiles.collect::<Result<_>>()?;
    Ok(tiles.into_iter().fold((0.0, [0, 0]), |a, b| if b.0 > a.0 { b } else { a }))
}

/// The triangle from which a symmetric copy takes its entries, or the mean of both.
#[derive(Debug, Clone, Copy)]
pub enum SourceTriangle {
    Lower,
    Upper,
    Mean,
}

/// Writes the symmetrised submatrix of `indices`, with a unit diagonal, to `out`.
pub fn symmetrise_ld(
    matrix: MatRef<f64>,
    indices: &[usize],
    side: SourceTriangle,
    out: &mut [f64],
    job: &Job,
) -> Result<()> {
    out.par_chunks_mut(indices.len().max(1) * TILE_WIDTH).zip(indices.par_chunks(TILE_WIDTH)).try_for_each(
        |(tile, columns)| {
            for (row, &i) in indices.iter().enumerate() {
                for (offset, &j) in columns.iter().enumerate() {
                    let (low, high) = (i.min(j), i.max(j));
                    tile[offset * indices.len() + row] = match side {
                        _ if i == j => 1.0,
                        SourceTriangle::Lower => matrix[(high, low)],
                        SourceTriangle::Upper => matrix[(low, high)],
                        SourceTriangle::Mean => 0.5 * (matrix[(high, low)] + matrix[(low, high)]),
                    };
                }
            }
            job.check()
        },
    )
}

/// Positions in `indices` whose removal leaves no missing entry. This is a greedy vertex cover: it repeatedly
/// removes the variant with the highest `missing_counts`, breaking ties by lowest `priorities`.
pub fn cover_missing_entries(
    matrix: MatRef<f64>,
    indices: &[usize],
    missing_counts: &[f64],
    priorities: &[f64],
) -> Vec<usize> {
    let mut remaining: Vec<(usize, f64)> =
        missing_counts.iter().copied().enumerate().filter(|c| c.1 > 0.0).collect();
    let mut removed = Vec::new();
    while let Some(&(worst, _)) =
        remaining.iter().max_by(|a, b| a.1.total_cmp(&b.1).then(priorities[b.0].total_cmp(&priorities[a.0])))
    {
        removed.push(worst);
        remaining.retain_mut(|(j, count)| {
            *count -= f64::from(matrix[(indices[worst], indices[*j])].is_nan());
            *j != worst && *count > 0.0
        });
    }
    removed
}

/// max(0, -minimum eigenvalue) of the 3 x 3 correlation matrix with off-diagonal entries a, b and c.
///
/// The eigenvalues are 1 + m, where m^3 - s m - 2abc = 0 and s = a^2 + b^2 + c^2. The trigonometric solution
/// has an absolute error of about 1e-8 near a double root. A determinant above -1e-14 gives 0.
#[inline]
fn compute_triple_defect(a: f64, b: f64, c: f64) -> f64 {
    let (squares, product) = (a * a + b * b + c * c, a * b * c);
    if 1.0 + 2.0 * product - squares > -1e-14 {
        return 0.0;
    }
    let radius = (squares / 3.0).sqrt();
    let angle = (product / radius.powi(3)).clamp(-1.0, 1.0).acos();
    (-1.0 - 2.0 * radius * ((angle + std::f64::consts::TAU) / 3.0).cos()).max(0.0)
}

/// Each variant's maximum defect, and the triple with the overall maximum, over all triples of `strongest`
/// and all triples of consecutive variants.
pub fn compute_triple_defects(ld: &Ld, strongest: &[usize]) -> (Vec<f64>, [usize; 3]) {
    let mut defects = vec![0.0_f64; ld.len()];
    let mut worst = (0.0, [0; 3]);
    let mut record = |defect: f64, triple: [usize; 3]| {
        if defect > 0.0 {
            triple.iter().for_each(|&i| defects[i] = defects[i].max(defect));
            if defect > worst.0 {
                worst = (defect, triple);
            }
        }
    };
    let block: Vec<Vec<f64>> = strongest
        .iter()
        .enumerate()
        .map(|(i, &a)| strongest[..i].iter().map(|&b| ld.get(b, a)).collect())
        .collect();
    for (i, first) in block.iter().enumerate() {
        for (j, second) in block[..i].iter().enumerate() {
            for (k, (&b, &c)) in first.iter().zip(second).enumerate() {
                record(compute_triple_defect(first[j], b, c), [strongest[k], strongest[j], strongest[i]]);
            }
        }
    }
    for i in 2..ld.len() {
        record(
            compute_triple_defect(ld.get(i - 2, i - 1), ld.get(i - 2, i), ld.get(i - 1, i)),
            [i - 2, i - 1, i],
        );
    }
    (defects, worst.1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use faer::Mat;

    fn build_ar1_matrix(count: usize) -> Mat<f64> {
        Mat::from_fn(count, count, |i, j| (-0.9_f64).powi(i.abs_diff(j) as i32))
    }

    #[test]
    fn scan_detects_any_single_asymmetric_entry() {
        let (indices, job): (Vec<usize>, _) = ((0..37).collect(), Job::default());
        assert!(scan_ld(build_ar1_matrix(37).as_ref(), &indices, &job).unwrap().is_symmetric);
        for (i, j) in (0..37).flat_map(|i| (0..i).map(move |j| (i, j))) {
            let mut matrix = build_ar1_matrix(37);
            matrix[(i, j)] += 1e-3;
            assert!(!scan_ld(matrix.as_ref(), &indices, &job).unwrap().is_symmetric);
            assert_eq!(find_max_asymmetry(matrix.as_ref(), &indices, &job).unwrap().1, [j, i]);
        }
    }

    #[test]
    fn scan_ignores_unselected_variants() {
        let mut matrix = build_ar1_matrix(20);
        matrix[(3, 11)] = f64::NAN;
        matrix[(3, 12)] = 7.0;
        let indices: Vec<usize> = (0..20).filter(|&i| i != 3).collect();
        let result = scan_ld(matrix.as_ref(), &indices, &Job::default()).unwrap();
        assert!(
            result.is_symmetric
                && result.above.iter().all(|side| side.missing_count == 0.0 && side.max_abs < 1.0)
        );
    }

    #[test]
    fn triple_defect_is_the_negated_minimum_eigenvalue() {
        for (a, b, c) in [(0.9, 0.9, 0.5), (0.9, -0.9, 0.9), (0.3, 0.2, 0.1), (1.0, 0.5, 0.4)] {
            let matrix = faer::mat![[1.0, a, b], [a, 1.0, c], [b, c, 1.0]];
            let min: f64 = matrix.self_adjoint_eigenvalues(faer::Side::Lower).unwrap()[0];
            assert!((compute_triple_defect(a, b, c) - (-min).max(0.0)).abs() < 1e-7);
        }
    }
}
