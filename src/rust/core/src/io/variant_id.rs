//! Variant ids that spell out a position, such as 19:45411941:T:C or chr19_45411941_T_C_b37.

/// The parts of a positional id.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PositionalId<'a> {
    pub chromosome: &'a str,
    pub position: f64,
    /// The reference and the alternate allele.
    pub alleles: Option<[&'a str; 2]>,
}

/// Splits off the leading bytes that satisfy `predicate`, which accepts only ASCII.
fn split_leading(text: &str, predicate: impl Fn(u8) -> bool) -> (&str, &str) {
    text.split_at(text.bytes().take_while(|&byte| predicate(byte)).count())
}

fn split_allele<'a>(text: &'a str, separators: &[char]) -> Option<(&'a str, &'a str)> {
    let parts = split_leading(text.strip_prefix(separators)?, |byte| b"ACGTacgt".contains(&byte));
    (!parts.0.is_empty()).then_some(parts)
}

impl<'a> PositionalId<'a> {
    /// Parses chromosome, position and optional alleles, separated by any of `:_.-`. The id may end in a
    /// genome build or, after EPACTS's REF/ALT, in an annotation.
    pub fn parse(id: &'a str) -> Option<Self> {
        const SEPARATORS: [char; 4] = [':', '_', '.', '-'];
        let has_prefix = id.get(..3).is_some_and(|prefix| prefix.eq_ignore_ascii_case("chr"));
        let (chromosome, rest) =
            split_leading(&id[if has_prefix { 3 } else { 0 }..], |byte| byte.is_ascii_alphanumeric());
        let is_number = (1..=2).contains(&chromosome.len()) && chromosome.parse::<u8>().is_ok();
        if !is_number && !["X", "Y", "XY", "M", "MT"].iter().any(|name| name.eq_ignore_ascii_case(chromosome))
        {
            return None;
        }
        let (digits, rest) = split_leading(rest.strip_prefix(SEPARATORS)?, |byte| byte.is_ascii_digit());
        let position = digits.parse::<u64>().ok().filter(|_| digits.len() <= 10)? as f64;
        let parse_alleles = || {
            let (reference, rest) = split_allele(rest, &SEPARATORS)?;
            let (alternate, suffix) = split_allele(rest, &[':', '_', '.', '-', '/'])?;
            let is_annotated = rest.starts_with('/') && suffix.starts_with('_');
            Some((Some([reference, alternate]), if is_annotated { "" } else { suffix }))
        };
        let (alleles, suffix) = parse_alleles().unwrap_or((None, rest));
        let is_complete = ["", "_b37", "_b38"].iter().any(|build| build.eq_ignore_ascii_case(suffix));
        is_complete.then_some(Self { chromosome, position, alleles })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    #[test]
    fn each_spelling_gives_the_same_parts() {
        let expected = PositionalId { chromosome: "19", position: 411.0, alleles: Some(["T", "CA"]) };
        for id in ["19:411:T:CA", "chr19_411_T_CA_b38", "19-411-T-CA", "19:411_T/CA_Intron:APOE"] {
            assert_eq!(PositionalId::parse(id), Some(expected), "{id}");
        }
        assert_eq!(PositionalId::parse("Chr19:411"), Some(PositionalId { alleles: None, ..expected }));
        for id in ["rs1", "19", "19:", "190:411", "19:411:T", "19:411:T:CN", "19:411:T:C_G", "19:12345678901"]
        {
            assert_eq!(PositionalId::parse(id), None, "{id}");
        }
    }

    #[test]
    fn random_text_never_panics_and_parts_are_in_order() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let tokens = ["chr", "1", "22", "X", ":", ":", "_", "/", "A", "CT", "é", "_b37", "\u{2212}"];
        let mut parsed_count = 0;
        for _ in 0..300_000 {
            let id: String =
                (0..rng.random_range(0..9)).map(|_| tokens[rng.random_range(0..tokens.len())]).collect();
            if let Some(parts) = PositionalId::parse(&id) {
                let rest = id.trim_start_matches("chr").strip_prefix(parts.chromosome).unwrap();
                assert!(rest[1..].starts_with(&parts.position.to_string()), "{id}");
                parsed_count += 1;
            }
        }
        assert!(parsed_count > 100);
    }
}
