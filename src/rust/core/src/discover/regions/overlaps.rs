//! Relations between discs, found through a spatial index.

use super::Region;
use super::spatial_index::{Disc, SpatialIndex};
use crate::base::error::Result;
use crate::base::index_sets::IndexSets;
use crate::base::job::Job;
use rayon::prelude::*;

fn index_regions(regions: &[Region]) -> SpatialIndex {
    SpatialIndex::new(regions.iter().map(|region| region.disc).zip(0..).collect())
}

/// Removes each region that, enlarged by the factor `enlargement`, contains a smaller one with no more misses.
/// The result is in ascending order of radius.
pub fn remove_dominated(mut regions: Vec<Region>, enlargement: f64, job: &Job) -> Result<Vec<Region>> {
    regions.sort_by(|a, b| a.disc.radius.total_cmp(&b.disc.radius).then(a.miss_count.cmp(&b.miss_count)));
    let spatial_index = index_regions(&regions);
    let keep_undominated = |(index, region): (usize, &Region)| {
        let mut is_dominated = job.check().is_err();
        spatial_index.visit_nearby(region.disc, |&(disc, other)| {
            is_dominated = is_dominated
                || (other as usize) < index
                    && disc.compute_centre_distance(&region.disc) + disc.radius
                        <= enlargement * region.disc.radius
                    && regions[other as usize].miss_count <= region.miss_count;
        });
        (!is_dominated).then_some(*region)
    };
    let kept = regions.par_iter().enumerate().filter_map(keep_undominated).collect();
    job.check().map(|()| kept)
}

/// Returns a set for each of `regions`, such that two sets intersect exactly if the regions overlap. Each element
/// stands for a point, and belongs to the regions that contain it. `regions` are in ascending order of radius, so
/// that the point chosen for two small regions also serves the larger ones around them.
pub fn encode_overlaps(regions: &[Region], job: &Job) -> Result<IndexSets> {
    let spatial_index = index_regions(regions);
    let mut cliques = IndexSets::new(regions.len());
    let mut points_by_region: Vec<Vec<Disc>> = vec![Vec::new(); regions.len()];
    let mut neighbours = Vec::new();
    for (index, Region { disc, .. }) in (0..).zip(regions) {
        job.check()?;
        neighbours.clear();
        spatial_index.visit_nearby(*disc, |entry| {
            if entry.1 >= index && entry.0.overlaps_disc(disc) {
                neighbours.push(*entry);
            }
        });
        neighbours.sort_unstable_by_key(|entry| entry.1);
        let mut own_points = std::mem::take(&mut points_by_region[index as usize]);
        for &(neighbour_disc, neighbour) in &neighbours {
            if let Some(position) = own_points.iter().position(|point| neighbour_disc.overlaps_disc(point)) {
                // A point that one neighbour contains is likely to be in the next.
                own_points[..=position].rotate_right(1);
                continue;
            }
            let point = find_common_point(disc, &neighbour_disc);
            let mut members = vec![index, neighbour];
            members.dedup();
            spatial_index.visit_nearby(point, |&(other_disc, other)| {
                if other != index && other != neighbour && other_disc.overlaps_disc(&point) {
                    members.push(other);
                }
            });
            own_points.push(point);
            for &member in members.iter().filter(|&&member| member > index) {
                points_by_region[member as usize].push(point);
            }
            cliques.push(members);
        }
    }
    Ok(cliques.transpose())
}

/// The middle of the intersection of two overlapping discs, on the line through their centres.
fn find_common_point(smaller: &Disc, larger: &Disc) -> Disc {
    let distance = smaller.compute_centre_distance(larger);
    let offset = 0.5 * ((distance - larger.radius).max(-smaller.radius) + smaller.radius);
    let fraction = if distance > 0.0 { offset / distance } else { 0.0 };
    let interpolate =
        |axis: usize| smaller.centre[axis] + fraction * (larger.centre[axis] - smaller.centre[axis]);
    Disc { centre: [0, 1].map(interpolate), radius: 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::hash::hash_to_uniform;

    #[test]
    fn sets_intersect_exactly_if_their_discs_overlap() {
        for height in [0.0, 1.0] {
            let create_region = |index: u64| {
                let [x, y] = [0, 1].map(|axis| hash_to_uniform(2 * index + axis));
                Region {
                    disc: Disc { centre: [x, height * y], radius: 2e-4 * (index + 1) as f64 },
                    miss_count: 0,
                    surplus_count: 0,
                }
            };
            let regions: Vec<Region> = (0..400).map(create_region).collect();
            let sets = encode_overlaps(&regions, &Job::default()).unwrap();
            for (first, first_set) in regions.iter().zip(sets.iter()) {
                for (second, second_set) in regions.iter().zip(sets.iter()) {
                    let is_shared = first_set.iter().any(|element| second_set.binary_search(element).is_ok());
                    assert_eq!(is_shared, first.disc.overlaps_disc(&second.disc));
                }
            }
        }
    }
}
