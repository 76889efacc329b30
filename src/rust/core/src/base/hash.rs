//! Deterministic hashing of integers with SplitMix64.

const INCREMENT: u64 = 0x9e37_79b9_7f4a_7c15;

/// The generator's next output before the final xor-shift, which changes only the low 33 bits.
#[inline(always)]
fn mix_state(state: u64) -> u64 {
    let bits = state.wrapping_add(INCREMENT);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb)
}

/// The next output of a SplitMix64 generator in `state`.
#[inline]
pub fn hash_splitmix64(state: u64) -> u64 {
    let bits = mix_state(state);
    bits ^ (bits >> 31)
}

/// A uniform value in (0, 1] whose leading 31 bits are those of output number `key` of SplitMix64 with seed 0.
#[inline(always)]
pub fn hash_to_uniform(key: u64) -> f64 {
    ((mix_state(key.wrapping_mul(INCREMENT)) >> 11) as i64 + 1) as f64 / (1u64 << 53) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_match_the_splitmix64_sequence() {
        for (key, expected) in
            (0..).zip([0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4, 0x06c4_5d18_8009_454f])
        {
            assert_eq!(hash_splitmix64(INCREMENT.wrapping_mul(key)), expected);
            assert!((hash_to_uniform(key) - expected as f64 / 2f64.powi(64)).abs() < 2f64.powi(-31));
        }
    }
}
