//! Models of one size in lexicographic order, which is the order of R's `combn()`.

/// The binomial coefficient `C(variant_count, size)`, as a double to prevent overflow.
pub fn count_combinations(variant_count: usize, size: usize) -> f64 {
    let factors = 0..size.min(variant_count.saturating_sub(size));
    let product = factors.fold(1.0, |product, k| product * (variant_count - k) as f64 / (k + 1) as f64);
    if size > variant_count { 0.0 } else { product.round() }
}

/// Converts between a model and its lexicographic rank.
pub struct CombinationRanking {
    /// `binomials[k][n]` is `C(n, k)`.
    binomials: Vec<Vec<u64>>,
}

impl CombinationRanking {
    pub fn new(variant_count: usize, size: usize) -> Self {
        let mut binomials = vec![vec![1u64; variant_count + 1]];
        for k in 1..=size {
            let mut row = vec![0u64; variant_count + 1];
            for n in 1..=variant_count {
                row[n] = row[n - 1].saturating_add(binomials[k - 1][n - 1]);
            }
            binomials.push(row);
        }
        Self { binomials }
    }

    pub fn get_count(&self) -> u64 {
        self.binomials[self.binomials.len() - 1][self.binomials[0].len() - 1]
    }

    pub fn compute_rank(&self, model: &[usize]) -> u64 {
        let last = self.binomials[0].len() - 2;
        let successor_count: u64 =
            model.iter().zip(self.binomials.iter().rev()).map(|(&j, row)| row[last - j]).sum();
        self.get_count() - 1 - successor_count
    }

    pub fn unrank_model(&self, rank: u64) -> impl Iterator<Item = usize> {
        let mut successor_count = self.get_count() - 1 - rank;
        self.binomials[1..].iter().rev().map(move |row| {
            let n = row.partition_point(|&count| count <= successor_count) - 1;
            successor_count -= row[n];
            row.len() - 2 - n
        })
    }
}

/// Advances to the next combination of `0..limit`, and returns the first index that changed.
#[inline(always)]
pub fn advance_combination(combination: &mut [usize], limit: usize) -> Option<usize> {
    let size = combination.len();
    let mut first_changed = size.checked_sub(1)?;
    while combination[first_changed] + size - first_changed >= limit {
        first_changed = first_changed.checked_sub(1)?;
    }
    combination[first_changed] += 1;
    for k in first_changed + 1..size {
        combination[k] = combination[k - 1] + 1;
    }
    Some(first_changed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_follow_lexicographic_order() {
        let (ranking, mut model) = (CombinationRanking::new(9, 4), vec![0, 1, 2, 3]);
        assert_eq!((ranking.get_count(), count_combinations(9, 4)), (126, 126.0));
        for rank in 0..126 {
            assert_eq!(ranking.compute_rank(&model), rank);
            assert_eq!(ranking.unrank_model(rank).collect::<Vec<_>>(), model);
            assert_eq!(advance_combination(&mut model, 9).is_some(), rank < 125);
        }
    }
}
