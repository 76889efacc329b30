//! Selection of the top `k` of `n` items in `O(n + k log k)` time.

use std::cmp::Ordering;

/// Retains the first `count` items in the order `compare`, sorted, and returns the first excluded item.
pub fn retain_top_k<T: Copy>(
    items: &mut Vec<T>,
    count: usize,
    compare: impl Fn(&T, &T) -> Ordering,
) -> Option<T> {
    let first_excluded = (count < items.len()).then(|| *items.select_nth_unstable_by(count, &compare).1);
    items.truncate(count);
    items.sort_unstable_by(compare);
    first_excluded
}

/// The `count` indices with the largest keys, in descending order of key and then ascending order of index.
pub fn select_top_indices(
    indices: impl Iterator<Item = usize>,
    count: usize,
    get_key: impl Fn(usize) -> f64,
) -> Vec<usize> {
    let mut indices = indices.collect();
    retain_top_k(&mut indices, count, |&a, &b| get_key(b).total_cmp(&get_key(a)).then(a.cmp(&b)));
    indices
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selection_equals_a_truncated_stable_sort() {
        let get_key = |index: usize| (index * 37 % 11) as f64;
        let mut expected: Vec<usize> = (0..50).collect();
        expected.sort_by(|&a, &b| get_key(b).total_cmp(&get_key(a)));
        for count in 0..=51 {
            assert_eq!(select_top_indices(0..50, count, get_key), expected[..count.min(50)]);
            assert_eq!(retain_top_k(&mut expected.clone(), count, usize::cmp), (count < 50).then_some(count));
        }
    }
}
