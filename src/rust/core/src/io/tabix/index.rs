//! Finds the parts of a bgzip file that a tabix or CSI index assigns to regions, following the specifications
//! in samtools/hts-specs.
//!
//! This makes one pass over the index and decodes only the selected chromosomes. noodles builds a hash map
//! of every bin first, which for a genome takes longer than tabix needs for a whole query.

use crate::io::regions::RegionSet;
use std::ops::Range;

/// A range of bgzip virtual offsets that starts and ends at a line boundary.
pub(super) type Chunk = Range<u64>;

/// Tabix has the fixed binning scheme of BAI.
const TABIX_MIN_SHIFT: u32 = 14;
const TABIX_DEPTH: u32 = 5;

#[derive(Debug)]
pub(super) struct IndexQuery {
    /// Disjoint and in file order.
    pub chunks: Vec<Chunk>,
    pub indexed_fields: (usize, usize),
    pub chromosomes: Vec<String>,
    /// The virtual offset at which the last indexed line ends.
    pub indexed_end: u64,
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn read_bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn read_u32(&mut self) -> Option<u32> {
        Some(u32::from_le_bytes(self.read_bytes(4)?.try_into().ok()?))
    }

    /// Reads a count, and then that many items of `item_bytes` each.
    fn read_array(&mut self, item_bytes: usize) -> Option<&'a [u8]> {
        let count = self.read_u32()? as usize;
        self.read_bytes(count.checked_mul(item_bytes)?)
    }
}

fn iter_offsets(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}

fn iter_chunks(bytes: &[u8]) -> impl Iterator<Item = Chunk> {
    bytes
        .as_chunks::<8>()
        .0
        .as_chunks()
        .0
        .iter()
        .map(|&[start, end]| u64::from_le_bytes(start)..u64::from_le_bytes(end))
}

/// The bins of one chromosome.
#[derive(Default)]
struct Sequence<'a> {
    /// Each bin's zero-based positions and its encoded chunks.
    bins: Vec<(Range<u64>, &'a [u8])>,
    /// (position, offset): no line before the offset reaches the position.
    lower_bounds: Vec<(u64, u64)>,
}

impl Sequence<'_> {
    /// Appends the chunks of the bins that overlap `intervals`, without the lines that precede or follow them.
    fn append_chunks(&mut self, intervals: &[(f64, f64)], chunks: &mut Vec<Chunk>) {
        // Positions count from 1, or from 0 in an index built with `tabix -0`.
        let intervals: Vec<_> =
            intervals.iter().map(|&(start, end)| ((start - 1.0) as u64, end as u64)).collect();
        self.bins.sort_unstable_by_key(|(positions, _)| positions.start);
        self.lower_bounds.sort_unstable();
        // Lines are sorted by position, so none after the first line of a later bin is in an interval.
        let mut upper_bounds = vec![u64::MAX; self.bins.len() + 1];
        for (index, (_, bytes)) in self.bins.iter().enumerate().rev() {
            upper_bounds[index] =
                iter_chunks(bytes).map(|chunk| chunk.start).fold(upper_bounds[index + 1], u64::min);
        }
        for (positions, bytes) in &self.bins {
            let first = intervals.partition_point(|&(_, end)| end < positions.start);
            let last = intervals.partition_point(|&(start, _)| start < positions.end);
            if first >= last {
                continue;
            }
            let preceding_count =
                self.lower_bounds.partition_point(|&(position, _)| position <= intervals[first].0);
            let lower = self.lower_bounds[..preceding_count].last().map_or(0, |&(_, offset)| offset);
            let upper =
                upper_bounds[self.bins.partition_point(|(later, _)| later.start <= intervals[last - 1].1)];
            chunks.extend(iter_chunks(bytes).map(|chunk| chunk.start.max(lower)..chunk.end.min(upper)));
        }
    }
}

/// The positions of `bin`, or `None` for the pseudo-bin that holds metadata.
fn get_bin_positions(bin: u32, min_shift: u32, depth: u32) -> Option<Range<u64>> {
    let mut index = u64::from(bin);
    for level in 0..=depth {
        let shift = min_shift + 3 * (depth - level);
        match index.checked_sub(1 << (3 * level)) {
            Some(remainder) => index = remainder,
            None => return Some(index << shift..(index + 1) << shift),
        }
    }
    None
}

fn merge_chunks(mut chunks: Vec<Chunk>) -> Vec<Chunk> {
    chunks.retain(|chunk| !chunk.is_empty());
    chunks.sort_unstable_by_key(|chunk| chunk.start);
    chunks.dedup_by(|next, last| {
        let is_adjacent = next.start <= last.end;
        if is_adjacent {
            last.end = last.end.max(next.end);
        }
        is_adjacent
    });
    chunks
}

/// Reads the chromosome and position fields and the chromosome names.
fn read_table_header(cursor: &mut Cursor) -> Option<((usize, usize), Vec<String>)> {
    let _format = cursor.read_u32()?;
    let mut read_field = || (cursor.read_u32()? as usize).checked_sub(1);
    let fields = (read_field()?, read_field()?);
    let _end_field_comment_and_skip = cursor.read_bytes(12)?;
    let names = String::from_utf8_lossy(cursor.read_array(1)?);
    Some((fields, names.split_terminator('\0').map(str::to_owned).collect()))
}

/// Queries the uncompressed `bytes` of an index. Returns `None` if they are malformed.
pub(super) fn query_index(bytes: &[u8], regions: &RegionSet) -> Option<IndexQuery> {
    let mut cursor = Cursor(bytes);
    let is_csi = match cursor.read_bytes(4)? {
        b"CSI\x01" => true,
        b"TBI\x01" => false,
        _ => return None,
    };
    let (min_shift, depth, (indexed_fields, chromosomes), sequence_count) = if is_csi {
        let (min_shift, depth) = (cursor.read_u32()?, cursor.read_u32()?);
        (min_shift, depth, read_table_header(&mut Cursor(cursor.read_array(1)?))?, cursor.read_u32()?)
    } else {
        let sequence_count = cursor.read_u32()?;
        (TABIX_MIN_SHIFT, TABIX_DEPTH, read_table_header(&mut cursor)?, sequence_count)
    };
    if sequence_count as usize != chromosomes.len() || u64::from(min_shift) + 3 * u64::from(depth) > 62 {
        return None;
    }
    let (mut chunks, mut indexed_end) = (Vec::new(), 0);
    for chromosome in &chromosomes {
        let (intervals, mut sequence) = (regions.get_intervals(chromosome).0, Sequence::default());
        for _ in 0..cursor.read_u32()? {
            let positions = get_bin_positions(cursor.read_u32()?, min_shift, depth);
            let first_offset = iter_offsets(cursor.read_bytes(if is_csi { 8 } else { 0 })?).next();
            let bytes = cursor.read_array(16)?;
            let Some(positions) = positions else { continue };
            indexed_end = iter_chunks(bytes).map(|chunk| chunk.end).fold(indexed_end, u64::max);
            if !intervals.is_empty() {
                sequence.lower_bounds.extend(first_offset.map(|offset| (positions.start, offset)));
                sequence.bins.push((positions, bytes));
            }
        }
        let linear_index = if is_csi { &[] } else { cursor.read_array(8)? };
        if !intervals.is_empty() {
            sequence.lower_bounds.extend((0..).step_by(1 << TABIX_MIN_SHIFT).zip(iter_offsets(linear_index)));
            sequence.append_chunks(intervals, &mut chunks);
        }
    }
    Some(IndexQuery { chunks: merge_chunks(chunks), indexed_fields, chromosomes, indexed_end })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::regions::GenomicRegion;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    #[test]
    fn bins_have_the_positions_of_the_specification() {
        let get_positions = |bin| get_bin_positions(bin, TABIX_MIN_SHIFT, TABIX_DEPTH);
        assert_eq!(get_positions(0), Some(0..1 << 29));
        assert_eq!(get_positions(2), Some(1 << 26..2 << 26));
        assert_eq!(get_positions(4681), Some(0..1 << 14));
        assert_eq!(get_positions(37450), None);
    }

    #[test]
    fn damaged_indexes_never_panic() {
        let header = [0, 1, 2, 2, 35, 0, 4, u32::from_le_bytes(*b"001\0")];
        let [tabix_magic, csi_magic] = [b"TBI\x01", b"CSI\x01"].map(|magic| u32::from_le_bytes(*magic));
        let tabix =
            [&[tabix_magic, 1], &header[..], &[2, 4681, 1, 10, 0, 20, 0, 4682, 1, 20, 0, 30, 0, 1, 10, 0]];
        let csi = [&[csi_magic, 14, 5, 32], &header[..], &[1, 1, 4681, 10, 0, 1, 10, 0, 20, 0]];
        let regions = RegionSet::new(vec![GenomicRegion { chromosome: "1".into(), start: 1.0, end: 99.0 }]);
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for words in [tabix.concat(), csi.concat()] {
            let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            assert_eq!(query_index(&bytes, &regions).unwrap().chunks, vec![Chunk { start: 10, end: 20 }]);
            assert!((0..bytes.len()).all(|length| query_index(&bytes[..length], &regions).is_none()));
            for _ in 0..100_000 {
                let mut damaged = bytes.clone();
                for _ in 0..rng.random_range(1..4) {
                    damaged[rng.random_range(0..bytes.len())] = rng.random();
                }
                let chunks = query_index(&damaged, &regions).map_or(Vec::new(), |query| query.chunks);
                assert!(chunks.is_sorted_by(|first, second| first.end < second.start));
            }
        }
    }
}
