//! Seeded fuzzing: damaged input gets an answer or an error, never a panic.
//!
//! `OXIPTX_FUZZ=50 cargo test --test fuzz` tries fifty times as many seeds. An input that fails is kept in `target/tmp`.

mod files;
mod kernels;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// Calls `check` on the input that `make` gives for each seed, and counts those that it accepts.
fn fuzz(seeds: u64, make: impl Fn(&mut Rng) -> Vec<u8>, check: impl Fn(&[u8]) -> bool) -> f64 {
    let seeds = seeds * std::env::var("OXIPTX_FUZZ").map_or(1, |factor| factor.parse().expect("a whole number"));
    let (mut accepted, mut failures) = (0, Vec::new());
    for seed in 0..seeds {
        let input = make(&mut Rng::with_seed(seed));
        match catch_unwind(AssertUnwindSafe(|| check(&input))) {
            Ok(is_accepted) => accepted += u32::from(is_accepted),
            Err(_) => {
                let test = std::thread::current().name().unwrap_or_default().replace("::", "-");
                failures.push(format!("{}/{test}-{seed}", env!("CARGO_TARGET_TMPDIR")));
                std::fs::write(&failures[failures.len() - 1], input).unwrap();
            }
        }
    }
    assert!(failures.is_empty(), "these inputs fail: {failures:#?}");
    f64::from(accepted) / seeds as f64
}

/// Numbers at which arithmetic on sizes and addresses goes wrong.
const EXTREMES: &str = "0 1 -1 3 31 32 33 255 256 1024 65535 65536 2147483647 2147483648 -2147483648 4294967295 \
    4294967296 9223372036854775807 -9223372036854775808";

fn one_of<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
    rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
}
