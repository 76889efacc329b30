//! Discs that cover a given number of posterior samples. A disc covers a sample if it contains one of its points.

use super::spatial_index::{BoundingBox, Disc, Point, SpatialIndex, compute_squared_distance};
use super::{Region, RegionSettings};

/// A disc extends to the next sample's point, but by at most this factor. The probability outside the `m`-th
/// farthest of `n` points has mean `m / (n + 1)`, so the extension makes `miss_count / n` unbiased.
const MAX_EXTENSION: f64 = 1.25;
/// A centre has converged when it moves by less than this fraction of the radius.
const SHIFT_TOLERANCE: f64 = 0.03;
/// The midpoint of the covered points replaces their mean if it shrinks the radius to this fraction. A smaller
/// gain would mostly fit the noise of the samples.
const MIDPOINT_RADIUS_RATIO: f64 = 0.93;
const MAX_ITERATIONS: usize = 12;
/// The relative margin that keeps rounding from moving a point across a disc's boundary.
const BOUNDARY_MARGIN: f64 = 1e-9;

/// The point of each sample that is nearest to a centre, for the samples that have one within a search radius.
pub struct Neighbourhood<'a> {
    points: &'a SpatialIndex,
    settings: &'a RegionSettings<'a>,
    search: Disc,
    /// Squared distances and points.
    nearest: Vec<(f64, Point)>,
    /// The squared distances of all points within the search radius.
    squared_distances: Vec<f64>,
    /// Each sample's index in `nearest` during a search, and otherwise `u32::MAX`.
    slots: Vec<u32>,
    covered_samples: Vec<u32>,
}

impl<'a> Neighbourhood<'a> {
    pub fn new(points: &'a SpatialIndex, settings: &'a RegionSettings) -> Self {
        let (search, slots) =
            (Disc { centre: [0.0; 2], radius: -1.0 }, vec![u32::MAX; settings.sample_count]);
        Self {
            points,
            settings,
            search,
            nearest: Vec::new(),
            squared_distances: Vec::new(),
            slots,
            covered_samples: Vec::new(),
        }
    }

    /// Returns the number of samples that `search` covers.
    pub fn search_disc(&mut self, search: Disc) -> usize {
        self.search = search;
        self.nearest.clear();
        self.squared_distances.clear();
        self.points.visit_nearby(search, |&(Disc { centre: point, .. }, sample)| {
            let squared_distance = compute_squared_distance(point, search.centre);
            if squared_distance <= search.radius.powi(2) {
                self.squared_distances.push(squared_distance);
                let slot = &mut self.slots[sample as usize];
                if *slot == u32::MAX {
                    *slot = self.nearest.len() as u32;
                    self.nearest.push((squared_distance, point));
                    self.covered_samples.push(sample);
                } else if squared_distance < self.nearest[*slot as usize].0 {
                    self.nearest[*slot as usize] = (squared_distance, point);
                }
            }
        });
        self.covered_samples.drain(..).for_each(|sample| self.slots[sample as usize] = u32::MAX);
        self.nearest.len()
    }

    /// The smallest disc with the centre of `guess` that covers `count` samples, whose points it moves to the
    /// start of `nearest`.
    pub fn find_covering_disc(&mut self, guess: Disc, count: usize) -> Disc {
        let Disc { centre, radius } = guess;
        if self.search.centre != centre || self.search.radius < 0.0 {
            self.search_disc(Disc { centre, radius: radius.max(self.settings.min_radius) * MAX_EXTENSION });
        }
        while self.nearest.len() < count {
            self.search_disc(Disc { centre, radius: 1.5 * self.search.radius });
        }
        let (_, farthest, _) = self.nearest.select_nth_unstable_by_key(count - 1, |entry| entry.0.to_bits());
        Disc { centre, radius: farthest.0.sqrt() }
    }

    fn bound_points(&self, count: usize) -> BoundingBox {
        BoundingBox::enclose_discs(
            self.nearest[..count].iter().map(|&(_, centre)| Disc { centre, radius: 0.0 }),
        )
    }

    /// Moves a disc that covers `count` samples to a local optimum. Each step takes the mean of the covered
    /// points, which lowers their sum of squared distances, or their midpoint, which suits a skewed posterior.
    pub fn concentrate_disc(&mut self, guess: Disc, count: usize) -> Disc {
        let mut disc = self.find_covering_disc(guess, count);
        let mut is_skewed = false;
        for _ in 0..MAX_ITERATIONS {
            let covered = &self.nearest[..count];
            let sum_offsets =
                |axis: usize| covered.iter().map(|entry| entry.1[axis] - disc.centre[axis]).sum::<f64>();
            let mean = [0, 1].map(|axis| disc.centre[axis] + sum_offsets(axis) / count as f64);
            let midpoint = self.bound_points(count).get_centre();
            let enclose_points = |centre: Point| {
                let distances = covered.iter().map(|entry| compute_squared_distance(entry.1, centre));
                Disc { centre, radius: distances.fold(0.0, f64::max).sqrt() }
            };
            let (around_mean, around_midpoint) = (enclose_points(mean), enclose_points(midpoint));
            is_skewed |= around_midpoint.radius < MIDPOINT_RADIUS_RATIO * around_mean.radius;
            let next = if is_skewed { around_midpoint } else { around_mean };
            if next.compute_centre_distance(&disc) <= SHIFT_TOLERANCE * disc.radius {
                break;
            }
            disc = self.find_covering_disc(next, count);
        }
        disc
    }

    /// The region to report for a disc with the centre of `guess` that covers at least `count` samples.
    pub fn create_region(&mut self, guess: Disc, count: usize) -> Region {
        let RegionSettings { sample_count, min_radius, is_integer_line, .. } = *self.settings;
        let Disc { centre, radius } = self.find_covering_disc(guess, count);
        let disc = if is_integer_line {
            let BoundingBox { lower: [first, _], upper: [last, _] } = self.bound_points(count);
            let length = (last - first + 1.0).max((2.0 * min_radius).ceil());
            let start = first - (0.5 * (length - (last - first + 1.0))).floor() - 0.5;
            Disc { centre: [start + 0.5 * length, 0.0], radius: 0.5 * length }
        } else {
            let limit = (MAX_EXTENSION * radius).max(min_radius);
            if self.search.radius < limit {
                self.search_disc(Disc { centre, radius: limit });
            }
            let inner = (radius * (1.0 + 2.0 * BOUNDARY_MARGIN)).powi(2);
            let outer_distances = self.nearest.iter().map(|entry| entry.0).filter(|&squared| squared > inner);
            let next_radius = outer_distances.fold(limit.powi(2), f64::min).sqrt();
            Disc { centre, radius: (next_radius * (1.0 - BOUNDARY_MARGIN)).max(min_radius) }
        };
        if is_integer_line {
            self.search_disc(disc);
        }
        let covered_count = self.nearest.iter().filter(|entry| entry.0 <= disc.radius.powi(2)).count();
        let point_count =
            self.squared_distances.iter().filter(|&&squared| squared <= disc.radius.powi(2)).count();
        Region { disc, miss_count: sample_count - covered_count, surplus_count: point_count - covered_count }
    }
}
