//! Discs in the plane, and a static k-d tree of them. A point is a disc of radius 0.

pub type Point = [f64; 2];

const LEAF_SIZE: usize = 48;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Disc {
    pub centre: Point,
    pub radius: f64,
}

#[inline]
pub fn compute_squared_distance(a: Point, b: Point) -> f64 {
    (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)
}

impl Disc {
    pub fn compute_centre_distance(&self, other: &Self) -> f64 {
        compute_squared_distance(self.centre, other.centre).sqrt()
    }

    /// Discs that only touch do not overlap.
    pub fn overlaps_disc(&self, other: &Self) -> bool {
        compute_squared_distance(self.centre, other.centre) < (self.radius + other.radius).powi(2)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct BoundingBox {
    pub lower: Point,
    pub upper: Point,
}

impl BoundingBox {
    pub fn enclose_discs(discs: impl Iterator<Item = Disc>) -> Self {
        let empty = Self { lower: [f64::INFINITY; 2], upper: [f64::NEG_INFINITY; 2] };
        discs.fold(empty, |bounds, Disc { centre, radius }| Self {
            lower: [0, 1].map(|axis| bounds.lower[axis].min(centre[axis] - radius)),
            upper: [0, 1].map(|axis| bounds.upper[axis].max(centre[axis] + radius)),
        })
    }

    pub fn get_centre(&self) -> Point {
        [0, 1].map(|axis| 0.5 * (self.lower[axis] + self.upper[axis]))
    }
}

pub type Entry = (Disc, u32);

struct Node {
    bounds: BoundingBox,
    /// The nodes of the first and the second half of the entries.
    children: Option<Box<[Node; 2]>>,
}

pub struct SpatialIndex {
    /// In the order of the tree's leaves, so that neighbours in the list are mostly neighbours in space.
    pub entries: Vec<Entry>,
    root: Node,
}

impl SpatialIndex {
    pub fn new(mut entries: Vec<Entry>) -> Self {
        let root = Node::new(&mut entries);
        Self { entries, root }
    }

    /// Calls `visit` with a superset of the entries that overlap or touch `query`.
    #[inline]
    pub fn visit_nearby(&self, query: Disc, mut visit: impl FnMut(&Entry)) {
        self.root.visit_nearby(&self.entries, query, &mut visit);
    }
}

impl Node {
    fn new(entries: &mut [Entry]) -> Self {
        let bounds = BoundingBox::enclose_discs(entries.iter().map(|entry| entry.0));
        let children = (entries.len() > LEAF_SIZE).then(|| {
            let axis = usize::from(bounds.upper[1] - bounds.lower[1] > bounds.upper[0] - bounds.lower[0]);
            let middle = entries.len() / 2;
            entries.select_nth_unstable_by(middle, |a, b| a.0.centre[axis].total_cmp(&b.0.centre[axis]));
            let (first, second) = entries.split_at_mut(middle);
            Box::new(rayon::join(|| Self::new(first), || Self::new(second)).into())
        });
        Self { bounds, children }
    }

    fn visit_nearby(&self, entries: &[Entry], query: Disc, visit: &mut impl FnMut(&Entry)) {
        let BoundingBox { lower, upper } = self.bounds;
        let nearest = [0, 1].map(|axis| query.centre[axis].max(lower[axis]).min(upper[axis]));
        if compute_squared_distance(nearest, query.centre) > query.radius.powi(2) {
            return;
        }
        match &self.children {
            Some(children) => {
                let (first, second) = entries.split_at(entries.len() / 2);
                children[0].visit_nearby(first, query, visit);
                children[1].visit_nearby(second, query, visit);
            }
            None => entries.iter().for_each(visit),
        }
    }
}
