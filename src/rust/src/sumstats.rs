//! Entry points for the fields of summary statistics: chromosomes, ids and z-scores.

use crate::r::{Call, FromR, IntoR, List, NA_REAL, Object};
use crate::runtime::Runtime;
use lapmap_core::{PositionalId, Result, StatisticColumns, StatisticSettings};

impl<'a> FromR<'a> for StatisticColumns<'a> {
    fn from_r(object: Object<'a>) -> Option<Self> {
        let columns = List::from_r(object)?;
        let get_column = |name| columns.get::<Option<&[f64]>>(name).unwrap_or_default();
        Some(Self {
            beta: get_column("beta"),
            se: get_column("se"),
            ci_lower: get_column("ci_lower"),
            ci_upper: get_column("ci_upper"),
            z: get_column("z"),
            chisq: get_column("chisq"),
            neg_log10_p: get_column("neg_log10_p"),
            score_z: get_column("score_z"),
            rounding_variance: get_column("rounding_variance"),
        })
    }
}

/// Returns `z`, `rounding_variance`, and `se` if `columns` has `beta` without it.
pub fn resolve_statistics<'a>(
    call: Call<'a>,
    columns: StatisticColumns,
    sample: Option<StatisticColumns>,
    options: List,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let settings = StatisticSettings {
        p_limit: options.get("p_limit"),
        is_p_limit_usable: options.get("is_p_limit_usable"),
        keeps_conflicting_z: options.get("keeps_conflicting_z"),
        missing_value: NA_REAL,
    };
    let row_count = options.get("row_count");
    let se_count = if columns.se.is_empty() { columns.beta.len() } else { 0 };
    let [z, variance, se] = [row_count, row_count, se_count].map(|length| call.allocate_vector(length));
    let (sample, outputs) = (sample.unwrap_or_default(), [z.1, variance.1, se.1]);
    runtime.run(|job| lapmap_core::resolve_statistics(columns, sample, settings, outputs, job))?;
    Ok(list!(call, z = z.0, rounding_variance = variance.0, se = se.0))
}

/// The `form` of each of `names`, none of which may be `NA`: its "spelling", its "key" or its "label".
pub fn normalise_chromosomes(call: Call, names: Vec<String>, form: String) -> Object {
    let normalise: fn(&str) -> String = match form.as_str() {
        "spelling" => lapmap_core::normalise_chromosome_spelling,
        "key" => lapmap_core::normalise_chromosome,
        _ => return lapmap_core::resolve_chromosomes(&names).into_r(call),
    };
    names.iter().map(|name| normalise(name)).collect::<Vec<_>>().into_r(call)
}

/// The parts of each of `ids`, none of which may be `NA`, with `NA` for an id that has none.
pub fn parse_ids(call: Call, ids: Vec<String>) -> Object {
    let iter_parts = || ids.iter().map(|id| PositionalId::parse(id));
    let create_alleles =
        |index: usize| call.create_strings(ids.len(), iter_parts().map(|parts| Some(parts?.alleles?[index])));
    list!(
        call,
        chromosome = call.create_strings(ids.len(), iter_parts().map(|parts| Some(parts?.chromosome))),
        position = call.create_vector(ids.len(), iter_parts().map(|parts| Some(parts?.position))),
        effect_allele = create_alleles(1),
        other_allele = create_alleles(0)
    )
}
