//! Views of an R locus. The LD matrix is not copied.

use crate::r::{FromR, Indices, List, Object};
use lapmap_core::{Ld, LdOrigin, LdSource, Locus, PackedGenotypes};

/// The `ld` field of a locus.
impl<'a> FromR<'a> for Ld<'a> {
    fn from_r(object: Object<'a>) -> Option<Self> {
        let ld = List::from_r(object)?;
        let source = match PackedGenotypes::from_r(ld.get("values")) {
            Some(genotypes) => LdSource::Packed(genotypes),
            None if ld.get("is_genotypes") => LdSource::Genotypes(ld.get("values")),
            None => LdSource::Matrix(ld.get("values")),
        };
        let Indices(indices) = ld.get("index");
        Some(Ld::new(source, indices, ld.get::<&[f64]>("factor").to_vec()))
    }
}

impl<'a> FromR<'a> for Locus<'a> {
    fn from_r(object: Object<'a>) -> Option<Self> {
        let locus = List::from_r(object)?;
        let origin = match locus.get("ld_size") {
            _ if locus.get("consistent") => LdOrigin::Exact,
            Some(size) => LdOrigin::Sample { size },
            None => LdOrigin::Unknown,
        };
        Some(Locus {
            z: locus.get("z"),
            se: locus.get("se"),
            n: locus.get("n"),
            frequency: locus.get("frequency"),
            position: locus.get("position"),
            rounding_variance: locus.get("rounding_variance"),
            is_se_per_allele: locus.get("has_se"),
            ld: locus.get("ld"),
            origin,
        })
    }
}
