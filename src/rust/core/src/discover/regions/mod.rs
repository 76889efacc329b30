//! Candidate regions for signals in one or two continuous dimensions, from posterior samples of their locations.
//!
//! Regions are fitted to the samples, so they need no grid and no scale. Seeds move to the modes of the
//! posterior, and each mode gives one disc for each level of coverage. A mode near another signal also gives
//! off-centre discs, so that the two can be disjoint. On a line, the second coordinate is 0.

mod coverage;
mod overlaps;
mod spatial_index;

use crate::base::error::Result;
use crate::base::index_sets::IndexSets;
use crate::base::job::Job;
use crate::base::memory::reserve_or_unwind;
use coverage::Neighbourhood;
use overlaps::{encode_overlaps, remove_dominated};
use rayon::prelude::*;
use spatial_index::{Disc, Point, SpatialIndex};
use std::f64::consts::TAU;

/// The number of seeds for a signal that is in every sample.
const SEEDS_PER_SIGNAL: usize = 12;
/// The `enlargement` under which two modes count as one, and likewise two regions.
const MODE_ENLARGEMENT: f64 = 1.5;
const REGION_ENLARGEMENT: f64 = 1.03;
/// An off-centre disc has at most this multiple of the radius of the centred disc of equal coverage.
const MAX_OFF_CENTRE_RADIUS: f64 = 1.6;
/// A centred disc of more than this multiple of its mode's radius spans other modes, and has no off-centre discs.
const MAX_MODE_GROWTH: f64 = 4.0;

#[derive(Debug, Clone, Copy)]
pub struct Region {
    pub disc: Disc,
    /// The number of samples with no point in the disc.
    pub miss_count: usize,
    /// The number of points in the disc beyond the first of each sample.
    surplus_count: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct RegionSettings<'a> {
    /// Includes the samples that have no points.
    pub sample_count: usize,
    /// Must be positive.
    pub min_radius: f64,
    /// True for integers on a line. Regions then end halfway between integers.
    pub is_integer_line: bool,
    /// Off-centre discs lie on rings around a mode, at these multiples of its radius, in so many directions.
    pub ring_offsets: &'a [f64],
    pub direction_count: usize,
    /// They use one in this many levels of coverage.
    pub off_centre_stride: usize,
    /// Each must leave to other signals at least this many more points than the centred disc does.
    pub min_surplus_reduction: usize,
}

/// Returns regions, and sets that intersect exactly if their regions overlap. `points` has each point's sample.
/// `coverage_counts` are the numbers of samples to cover: ascending, positive, and at most the number that have
/// points.
pub fn find_candidate_regions(
    points: impl ExactSizeIterator<Item = (Point, u32)>,
    coverage_counts: &[usize],
    settings: &RegionSettings,
    job: &Job,
) -> Result<(Vec<Region>, IndexSets)> {
    let Some(&min_coverage_count) = coverage_counts.first() else {
        return Ok((Vec::new(), IndexSets::new(0)));
    };
    let mut entries = Vec::new();
    reserve_or_unwind(&mut entries, points.len());
    entries.extend(points.map(|(centre, sample)| (Disc { centre, radius: 0.0 }, sample)));
    let is_line = entries.iter().all(|entry| entry.0.centre[1] == 0.0);
    let points = SpatialIndex::new(entries);
    let create_neighbourhood = || Neighbourhood::new(&points, settings);
    job.add_progress(0.1);

    let stride = settings.sample_count.div_ceil(SEEDS_PER_SIGNAL);
    let seeds = points.entries.par_iter().step_by(stride);
    let modes = seeds.map_init(create_neighbourhood, |neighbourhood, &(seed, _)| {
        job.check()?;
        neighbourhood.search_disc(Disc { radius: settings.min_radius, ..seed });
        Ok(Region {
            disc: neighbourhood.concentrate_disc(seed, min_coverage_count),
            miss_count: 0,
            surplus_count: 0,
        })
    });
    let modes = remove_dominated(modes.collect::<Result<_>>()?, MODE_ENLARGEMENT, job)?;
    job.add_progress(0.3);

    let regions = modes.par_iter().map_init(create_neighbourhood, |neighbourhood, mode| {
        job.check()?;
        job.add_progress(0.4 / modes.len() as f64);
        Ok(create_mode_regions(neighbourhood, mode.disc, coverage_counts, is_line, settings))
    });
    let regions = remove_dominated(regions.collect::<Result<Vec<_>>>()?.concat(), REGION_ENLARGEMENT, job)?;
    let overlap_sets = encode_overlaps(&regions, job)?;
    Ok((regions, overlap_sets))
}

fn create_mode_regions(
    neighbourhood: &mut Neighbourhood,
    mode: Disc,
    coverage_counts: &[usize],
    is_line: bool,
    settings: &RegionSettings,
) -> Vec<Region> {
    let mode = Disc { radius: mode.radius.max(settings.min_radius), ..mode };
    neighbourhood.search_disc(mode);
    let mut regions = Vec::new();
    let mut disc = mode;
    for &count in coverage_counts {
        disc = neighbourhood.concentrate_disc(disc, count);
        regions.push(neighbourhood.create_region(disc, count));
    }
    let min_reduction = settings.min_surplus_reduction;
    let is_crowded = |(region, _): &(Region, usize)| {
        region.surplus_count >= min_reduction && region.disc.radius <= MAX_MODE_GROWTH * mode.radius
    };
    let levels = regions.iter().copied().zip(coverage_counts.iter().copied());
    let crowded_levels: Vec<(Region, usize)> =
        levels.step_by(settings.off_centre_stride).filter(is_crowded).collect();
    let Some(&(largest, _)) = crowded_levels.last() else { return regions };
    let direction_count = if is_line { 2 } else { settings.direction_count };
    for offset in settings.ring_offsets {
        for direction in 0..direction_count {
            let (sine, cosine) = libm::sincos(TAU * direction as f64 / direction_count as f64);
            let ([x, y], distance) = (mode.centre, offset * mode.radius);
            let centre = [x + distance * cosine, if is_line { y } else { y + distance * sine }];
            let search = Disc { centre, radius: MAX_OFF_CENTRE_RADIUS * largest.disc.radius };
            let covered_count = neighbourhood.search_disc(search);
            for &(centred, count) in crowded_levels.iter().filter(|level| level.1 <= covered_count) {
                let region = neighbourhood.create_region(search, count);
                if region.disc.radius <= MAX_OFF_CENTRE_RADIUS * centred.disc.radius
                    && region.surplus_count + min_reduction <= centred.surplus_count
                {
                    regions.push(region);
                }
            }
        }
    }
    regions
}
