//! The checksum of saved results.

use crate::r::{Call, IntoR, Object};
use twox_hash::XxHash3_128;

/// The XXH3-128 hash of `bytes`, as 32 hexadecimal digits.
pub fn hash_bytes<'a>(call: Call<'a>, bytes: &[u8]) -> Object<'a> {
    format!("{:032x}", XxHash3_128::oneshot(bytes)).as_str().into_r(call)
}
