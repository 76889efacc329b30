//! Entry points for candidate groups and regions, and their selection.

use crate::r::{Call, FromR, Indices, List, Object, to_one_based};
use crate::runtime::Runtime;
use lapmap_core::{
    CandidateGroups, CandidateSettings, CandidateSource, Error, GroupSelection, IndexSets, PackingProblem,
    RegionSettings, Result, SampledLocus, SignalPosterior, SignalSamples, SingleEffects,
};
use rayon::prelude::*;

/// Reads sets from their concatenated `members` and the `size` of each.
fn read_index_sets(list: List, variant_count: usize) -> IndexSets {
    let mut members = list.get::<&[i32]>("members").iter().map(|&member| member as u32 - 1);
    let mut sets = IndexSets::new(variant_count);
    for &size in list.get::<&[i32]>("size") {
        sets.push(members.by_ref().take(size as usize));
    }
    sets
}

fn read_samples(source: List) -> SignalSamples {
    let samples: List = source.get("samples");
    let variant_count = source.get::<Object>("ids").get_length();
    SignalSamples::new(read_index_sets(samples, variant_count), samples.get::<&[f64]>("probability").to_vec())
}

impl<'a> FromR<'a> for CandidateSource<'a> {
    fn from_r(object: Object<'a>) -> Option<Self> {
        let source = List::from_r(object)?;
        let posterior = match source.get::<Option<List>>("samples") {
            Some(_) => SignalPosterior::Samples(read_samples(source)),
            None => SignalPosterior::Effects(SingleEffects {
                alpha: source.get::<&[f64]>("alpha").to_vec(),
                effect_count: source.get::<Object>("alpha").get_shape().0,
                supported_count: source.get("supported"),
            }),
        };
        let read_sets = |name| source.get::<Box<[Indices<u32>]>>(name).into_iter().map(|set| set.0).collect();
        Some(CandidateSource {
            posterior,
            order: source.get::<Indices<u32>>("order").0,
            signals: read_sets("signals"),
            credible_sets: read_sets("credible_sets"),
            ld_variants: source.get::<Indices<u32>>("ld_variants").0,
            ld: source.get("ld"),
        })
    }
}

/// The inverse of [`read_index_sets`]: `members` and `size`.
fn convert_index_sets<'a>(call: Call<'a>, sets: &IndexSets) -> (Object<'a>, Object<'a>) {
    let members = sets.iter().flatten().map(|&member| member as i32 + 1);
    let sizes = sets.iter().map(|set| set.len() as i32);
    (call.create_vector(sets.get_entry_count(), members), call.create_vector(sets.len(), sizes))
}

/// Returns, for each source, its groups' `members`, `size` and `pep`, and its variants' `pip`.
pub fn find_candidates<'a>(
    call: Call<'a>,
    sources: Box<[CandidateSource]>,
    settings: List,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let settings = CandidateSettings {
        max_size: settings.get("max_size"),
        max_pep: settings.get("max_pep"),
        use_windows: settings.get("windows"),
        use_ld: settings.get("ld"),
        use_posterior: settings.get("posterior"),
        use_signals: settings.get("signals"),
    };
    let progress_per_source = 1.0 / sources.len() as f64;
    let results: Vec<CandidateGroups> = runtime.run(|job| {
        let search_source = |source: CandidateSource| {
            lapmap_core::find_candidates(&source, settings, job)
                .inspect(|_| job.add_progress(progress_per_source))
        };
        sources.into_vec().into_par_iter().map(search_source).collect()
    })?;
    Ok(call.create_list(results.into_iter().map(|CandidateGroups { groups, peps, pips }| {
        let (members, sizes) = convert_index_sets(call, &groups);
        list!(call, members = members, size = sizes, pep = peps, pip = pips)
    })))
}

/// Returns each region's centre, `radius` and `miss_count`, and sets that intersect if their regions overlap.
pub fn find_candidate_regions<'a>(
    call: Call<'a>,
    points: List,
    settings: List,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let (x, y, samples): (&[f64], &[f64], &[i32]) = (points.get("x"), points.get("y"), points.get("sample"));
    let points = (0..x.len()).map(|row| ([x[row], y.get(row).map_or(0.0, |&y| y)], samples[row] as u32 - 1));
    let coverage_counts: Vec<usize> =
        settings.get::<&[i32]>("coverage_counts").iter().map(|&count| count as usize).collect();
    let settings = RegionSettings {
        sample_count: settings.get("sample_count"),
        min_radius: settings.get("min_radius"),
        is_integer_line: settings.get("is_integer_line"),
        ring_offsets: settings.get("ring_offsets"),
        direction_count: settings.get("direction_count"),
        off_centre_stride: settings.get("off_centre_stride"),
        min_surplus_reduction: settings.get("min_surplus_reduction"),
    };
    let (regions, overlap_sets) =
        runtime.run(|job| lapmap_core::find_candidate_regions(points, &coverage_counts, &settings, job))?;
    let (members, sizes) = convert_index_sets(call, &overlap_sets);
    Ok(list!(
        call,
        x = call.create_column(&regions, |region| region.disc.centre[0]),
        y = call.create_column(&regions, |region| region.disc.centre[1]),
        radius = call.create_column(&regions, |region| region.disc.radius),
        miss_count = call.create_column(&regions, |region| region.miss_count as i32),
        members = members,
        size = sizes
    ))
}

fn read_groups(problem: List) -> Result<IndexSets> {
    let groups = read_index_sets(problem, problem.get("variants"));
    let pairs = groups.iter().flat_map(|group| group.array_windows());
    let duplicates: Vec<usize> =
        pairs.filter(|[first, second]| first == second).map(|&[variant, _]| variant as usize).collect();
    if duplicates.is_empty() {
        Ok(groups)
    } else {
        Err(Error::at_variants("A group repeats a variant.", duplicates))
    }
}

fn read_problem<'a>(problem: List<'a>, groups: &'a IndexSets) -> PackingProblem<'a> {
    PackingProblem {
        groups,
        values: problem.get("value"),
        costs: problem.get("cost"),
        budget: problem.get("budget"),
    }
}

fn convert_selection(call: Call, selection: GroupSelection, error: Option<f64>) -> Object {
    let chosen = to_one_based(selection.chosen.into_iter().map(|group| group as usize));
    list!(call, chosen = chosen, value = selection.value, bound = selection.bound, error = error)
}

/// Selects disjoint groups that maximise the total `value`, with a total `cost` of at most `budget`.
pub fn select_groups<'a>(call: Call<'a>, problem: List, effort: f64, runtime: Runtime) -> Result<Object<'a>> {
    let groups = read_groups(problem)?;
    let problem = read_problem(problem, &groups);
    let selection = runtime.run(|job| lapmap_core::select_groups(&problem, effort, job))?;
    Ok(convert_selection(call, selection, None))
}

/// As [`select_groups`], with the cost of each of `loci` computed from its posterior samples.
pub fn select_groups_family_wise<'a>(
    call: Call<'a>,
    problem: List,
    loci: Box<[List]>,
    effort: f64,
    runtime: Runtime,
) -> Result<Object<'a>> {
    let groups = read_groups(problem)?;
    let problem = read_problem(problem, &groups);
    let samples: Vec<SignalSamples> = loci.iter().copied().map(read_samples).collect();
    let sampled_loci = loci.into_iter().zip(&samples).map(|(locus, samples)| {
        let first_group: usize = locus.get("groups_before");
        let groups = first_group..first_group + locus.get::<Object>("pep").get_length();
        SampledLocus { groups, first_variant: locus.get::<usize>("variants_before") as u32, samples }
    });
    let sampled_loci: Vec<SampledLocus> = sampled_loci.collect();
    let (selection, error) =
        runtime.run(|job| lapmap_core::select_groups_family_wise(&problem, &sampled_loci, effort, job))?;
    Ok(convert_selection(call, selection, Some(error)))
}
