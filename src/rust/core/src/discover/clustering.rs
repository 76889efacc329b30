//! Average-linkage clustering by the nearest-neighbour chain, in O(n^2).

/// Calls `visit` with the items of each cluster of two or more, after those of its parts, and the mean
/// similarity between the two parts. `similarity` is symmetric, `count` x `count`.
pub fn for_each_cluster(mut similarity: Vec<f64>, count: usize, mut visit: impl FnMut(&[usize], f64)) {
    let mut clusters: Vec<Vec<usize>> = Vec::from_fn(count, |item| vec![item]);
    let mut active: Vec<usize> = (0..count).collect();
    let mut chain: Vec<usize> = Vec::new();
    while active.len() > 1 {
        if chain.is_empty() {
            chain.push(active[0]);
        }
        let last = chain[chain.len() - 1];
        let previous = chain.len().checked_sub(2).map(|index| chain[index]);
        let row = &similarity[last * count..][..count];
        // Ties resolve to the previous element of the chain, which prevents cycles.
        let others = previous.into_iter().chain(active.iter().copied().filter(|&other| other != last));
        let nearest =
            others.reduce(|best, other| if row[other] > row[best] { other } else { best }).unwrap_or(last);
        if !chain.contains(&nearest) {
            chain.push(nearest);
            continue;
        }
        chain.retain(|&element| element != last && element != nearest);
        let (kept, merged) = (last.min(nearest), last.max(nearest));
        active.retain(|&cluster| cluster != merged);
        let merged_items = std::mem::take(&mut clusters[merged]);
        let merged_fraction = merged_items.len() as f64 / (merged_items.len() + clusters[kept].len()) as f64;
        for &other in &active {
            let (kept_similarity, merged_similarity) =
                (similarity[kept * count + other], similarity[merged * count + other]);
            let mean = kept_similarity + merged_fraction * (merged_similarity - kept_similarity);
            (similarity[kept * count + other], similarity[other * count + kept]) = (mean, mean);
        }
        clusters[kept].extend(merged_items);
        visit(&clusters[kept], similarity[last * count + nearest]);
    }
}

#[cfg(test)]
mod tests {
    use super::for_each_cluster;

    #[test]
    fn points_on_a_line_merge_nearest_first() {
        let points = [0.0, 10.0, 1.0, 12.0, 3.0f64];
        let similarity = (0..25).map(|index| -(points[index / 5] - points[index % 5]).abs()).collect();
        let mut cluster_masks = Vec::new();
        for_each_cluster(similarity, 5, |cluster, _| {
            cluster_masks.push(cluster.iter().map(|&item| 1 << item).sum::<u32>())
        });
        cluster_masks.sort_unstable();
        assert_eq!(cluster_masks, [0b00101, 0b01010, 0b10101, 0b11111]);
    }
}
