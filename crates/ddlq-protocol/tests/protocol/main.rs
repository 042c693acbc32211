//! The codec, the statement scanner and masking.

mod codec;
mod masking;
mod statements;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { cases: 512, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
