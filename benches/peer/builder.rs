//! Our builder, which validates, against that of oxicuda-ptx, in lines of PTX a second.
//!
//! `cargo bench --manifest-path benches/peer/Cargo.toml`

use std::hint::black_box;
use std::time::{Duration, Instant};

const ROUNDS: usize = 41;
const BATCH_TIME: Duration = Duration::from_millis(10);

/// The two builders have the same methods, so one text serves both.
macro_rules! kernels {
    ($module:ident, $library:ident) => {
        mod $module {
            #![allow(clippy::clone_on_copy, reason = "the peer's registers are not `Copy`")]
            use $library::prelude::*;

            pub fn elementwise() -> String {
                let kernel = KernelBuilder::new("add").target(SmVersion::Sm80);
                let kernel = ["a", "b", "c"].into_iter().fold(kernel, |kernel, name| kernel.param(name, PtxType::U64));
                let kernel = kernel.param("n", PtxType::U32).body(|b| {
                    let (index, n) = (b.global_thread_id_x(), b.load_param_u32("n"));
                    b.if_lt_u32(index.clone(), n, move |b| {
                        let [left, right, out] = ["a", "b", "c"].map(|name| {
                            let start = b.load_param_u64(name);
                            b.f32_elem_addr(start, index.clone())
                        });
                        let (x, y) = (b.load_global_f32(left), b.load_global_f32(right));
                        let sum = b.add_f32(x, y);
                        b.store_global_f32(out, sum);
                    });
                    b.ret();
                });
                kernel.build().expect("a legal kernel")
            }

            pub fn fmas(count: u32) -> String {
                let kernel = KernelBuilder::new("chain").target(SmVersion::Sm80).param("x", PtxType::U64);
                let kernel = kernel.body(move |b| {
                    let place = b.load_param_u64("x");
                    let x = b.load_global_f32(place.clone());
                    let result = (0..count).fold(x.clone(), |sum, _| b.fma_f32(sum, x.clone(), x.clone()));
                    b.store_global_f32(place, result);
                    b.ret();
                });
                kernel.build().expect("a legal kernel")
            }
        }
    };
}

kernels!(ours, oxiptx);
kernels!(peer, oxicuda_ptx);

fn lines_a_second(build: fn() -> String, lines: usize) -> f64 {
    let (start, mut builds) = (Instant::now(), 0);
    while start.elapsed() < BATCH_TIME {
        (0..8).for_each(|_| drop(black_box(build())));
        builds += 8;
    }
    (builds * lines) as f64 / start.elapsed().as_secs_f64()
}

fn main() {
    type Pair = [fn() -> String; 2];
    let cases: [(&str, Pair); 3] = [
        ("elementwise", [ours::elementwise, peer::elementwise]),
        ("1,000 fma", [|| ours::fmas(1000), || peer::fmas(1000)]),
        ("10,000 fma", [|| ours::fmas(10_000), || peer::fmas(10_000)]),
    ];
    for (name, builders) in cases {
        let lines = builders.map(|build| build().lines().count());
        // The two take turns, so that a slow spell of the machine hits both.
        let mut rounds: Vec<[f64; 2]> =
            (0..ROUNDS).map(|_| [0, 1].map(|side| lines_a_second(builders[side], lines[side]))).collect();
        rounds.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
        let [ours, peer] = rounds[ROUNDS / 2].map(|rate| rate / 1e6);
        println!("{name:<12} {lines:?} lines: {ours:.2} against {peer:.2} million a second, {:.2} times", ours / peer);
    }
}
