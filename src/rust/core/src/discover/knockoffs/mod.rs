//! Group knockoffs of z-scores, for `z ~ N(R b, R)`.

pub mod block;
pub mod sampling;

use faer::Col;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

/// Identifies an independent sequence of random numbers.
#[derive(Debug, Clone, Copy)]
pub struct RandomStream {
    pub seed: u64,
    pub block_index: usize,
    pub step_index: usize,
}

impl RandomStream {
    fn create_rng(self) -> ChaCha8Rng {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        // Step 0 of block 0 would repeat the stream of the sampler's first chain.
        rng.set_stream((self.block_index as u64 + 1) << 32 | self.step_index as u64);
        rng
    }
}

fn sample_standard_normals(count: usize, rng: &mut ChaCha8Rng) -> Col<f64> {
    Col::from_fn(count, |_| rng.sample(StandardNormal))
}
