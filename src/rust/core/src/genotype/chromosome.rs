//! Canonical chromosome names.

use std::collections::HashSet;

/// `name` in upper case, without surrounding whitespace, a "chr" or "chrom" prefix (and its underscore),
/// leading zeros or the ".0" of a number written as a float. "M" becomes "MT". A prefix or suffix is kept if
/// nothing else would remain.
pub fn normalise_chromosome_spelling(name: &str) -> String {
    let upper_case = name.trim().to_uppercase();
    let unprefixed =
        ["CHROM_", "CHROM", "CHR_", "CHR"].iter().find_map(|prefix| upper_case.strip_prefix(prefix));
    let name = unprefixed.filter(|rest| !rest.is_empty()).unwrap_or(&upper_case);
    let name = name.strip_suffix(".0").filter(|rest| !rest.is_empty()).unwrap_or(name);
    match name.trim_start_matches('0') {
        "" if !name.is_empty() => "0",
        "M" => "MT",
        other => other,
    }
    .to_owned()
}

/// Decodes PLINK's human codes if `has_human_codes`. The pseudo-autosomal regions have X's coordinates.
fn decode_chromosome(spelling: &str, has_human_codes: bool) -> String {
    match (spelling, has_human_codes) {
        ("XY" | "PAR1" | "PAR2", _) | ("23" | "25", true) => "X",
        ("24", true) => "Y",
        ("26", true) => "MT",
        (other, _) => other,
    }
    .to_owned()
}

/// A key that is equal for names that can denote one chromosome, such as "chrX", "PAR1" and "23".
pub fn normalise_chromosome(name: &str) -> String {
    decode_chromosome(&normalise_chromosome_spelling(name), true)
}

/// The canonical form of each of `names`, which are all the chromosomes of one data set. 23 to 26 are
/// autosomes, as in cattle and dogs, if the data set also has X or a higher number.
pub fn resolve_chromosomes(names: &[String]) -> Vec<String> {
    let spellings: Vec<_> = names.iter().map(|name| normalise_chromosome_spelling(name)).collect();
    let distinct: HashSet<&str> = spellings.iter().map(String::as_str).collect();
    let has_human_codes =
        !distinct.iter().any(|&name| name == "X" || name.parse::<u32>().is_ok_and(|number| number > 26));
    spellings.iter().map(|spelling| decode_chromosome(spelling, has_human_codes)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equivalent_names_have_one_canonical_form() {
        let cases: [(&str, &[&str]); 9] = [
            ("1", &["chr1", "Chr01", "CHROM1", "chrom_1", "chr_001", "1.0", " 1\t"]),
            ("10", &["chr10", "010", "10.0"]),
            ("X", &["x", "chrX", "23", "chr23", "23.0", "25", "XY", "PAR1", "par2"]),
            ("Y", &["chry", "24", "024"]),
            ("MT", &["M", "chrM", "chrMT", "26"]),
            ("0", &["00", "chr0", "0.0"]),
            ("GL000192.1", &["gl000192.1"]),
            ("CHR", &["chr"]),
            ("", &[" "]),
        ];
        for (expected, names) in cases {
            for name in names.iter().chain([&expected]) {
                assert_eq!(normalise_chromosome(name), expected, "{name:?}");
            }
        }
    }

    #[test]
    fn codes_are_autosomes_beside_x_or_a_higher_number() {
        let resolve =
            |names: &str| resolve_chromosomes(&names.split(' ').map(String::from).collect::<Vec<_>>());
        assert_eq!(resolve("22 23 24 25 26 XY"), ["22", "X", "Y", "X", "MT", "X"]);
        assert_eq!(resolve("chr23 24 chrX"), ["23", "24", "X"]);
        assert_eq!(resolve("23 26 29"), ["23", "26", "29"]);
    }
}
