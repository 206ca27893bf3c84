//! The simulator on one thread, beside the plain loop that it is measured against. Each computes a 256³ product.

use divan::Bencher;
use oxiptx::ir::PtxType;
use oxiptx::launch::{Buffer, Launch};
use oxiptx::parse::parse_ptx;
use oxiptx::sim::{self, RunOptions};

const N: usize = 256;

fn main() {
    divan::main();
}

/// Blocks of 256 threads compute 64 by 64 tiles. Each turn, they copy 4 KiB of A and of B to shared memory,
/// and then do `step`. The tiles' contents do not matter to the time, so all blocks copy the same ones.
fn tiled_kernel(turns: usize, step: &str) -> String {
    format!(
        ".version 7.0 .target sm_80 .address_size 64
        .entry product(.param .u64 data) {{
            .reg .b32 %t, %turn, %own, %left, %right, %x<16>, %sum<16>; .reg .b64 %at; .reg .pred %more;
            .shared .align 32 .b8 tiles[8192];
            mov.u32 %t, %tid.x; ld.param.u64 %at, [data]; mad.wide.u32 %at, %t, 16, %at;
            mov.u32 %left, tiles; mad.lo.u32 %own, %t, 16, %left;
            and.b32 %right, %t, 15; mad.lo.u32 %right, %right, 16, %left;
            and.b32 %x0, %t, 0xf0; add.u32 %left, %left, %x0;
        turn:
            ld.global.v4.b32 {{%x0, %x1, %x2, %x3}}, [%at]; st.shared.v4.b32 [%own], {{%x0, %x1, %x2, %x3}};
            ld.global.v4.b32 {{%x0, %x1, %x2, %x3}}, [%at+4096]; st.shared.v4.b32 [%own+4096], {{%x0, %x1, %x2, %x3}};
            bar.sync 0; {step} bar.sync 0;
            add.u32 %turn, %turn, 1; setp.lt.u32 %more, %turn, {turns}; @%more bra turn;
        }}"
    )
}

fn list(name: &str, first: usize, count: usize) -> String {
    format!("{{{}}}", (first..first + count).map(|index| format!("%{name}{index}")).collect::<Vec<_>>().join(", "))
}

fn measure(bencher: Bencher, ptx: &str, checks: bool) {
    let (module, mut options) = (parse_ptx(ptx).module, RunOptions::default());
    (options.checks, options.threads) = (checks, 1);
    let launch =
        Launch::new([(N * N / 4096) as u32, 1, 1], [256, 1, 1]).buffer_arg(Buffer::zeros("data", PtxType::U8, 8192));
    bencher.bench(|| {
        let run = sim::run(&module, None, &launch, &options).unwrap();
        assert!(run.passed(), "{run}");
    });
}

#[divan::bench(args = [false, true], sample_count = 20)]
fn fma_with_checks(bencher: Bencher, checks: bool) {
    let products: String =
        (0..16).map(|at| format!("fma.rn.f32 %sum{at}, %x{}, %x{}, %sum{at};", at / 4, 4 + at % 4)).collect();
    let step = |k: usize| {
        let (left, right) = (list("x", 0, 4), list("x", 4, 4));
        format!(
            "ld.shared.v4.b32 {left}, [%left+{}]; ld.shared.v4.b32 {right}, [%right+{}]; {products}",
            256 * k,
            4096 + 256 * k
        )
    };
    measure(bencher, &tiled_kernel(N / 16, &(0..16).map(step).collect::<String>()), checks);
}

#[divan::bench(args = [false, true], sample_count = 20)]
fn wmma_with_checks(bencher: Bencher, checks: bool) {
    let (a, b, sums) = (list("x", 0, 8), list("x", 8, 8), list("sum", 0, 8));
    let step = format!(
        "wmma.load.a.sync.aligned.row.m16n16k16.shared.f16 {a}, [tiles], 32;
        wmma.load.b.sync.aligned.row.m16n16k16.shared.f16 {b}, [tiles+4096], 64;
        wmma.mma.sync.aligned.row.row.m16n16k16.f32.f32 {sums}, {a}, {b}, {sums};"
    );
    measure(bencher, &tiled_kernel(N / 32, &step.repeat(4)), checks);
}

/// Each sum is a chain of additions in order, which the compiler may not vectorise.
#[divan::bench(sample_count = 20)]
fn scalar_loop(bencher: Bencher) {
    let (a, b) = divan::black_box((vec![1.0f32; N * N], vec![1.0f32; N * N]));
    let dot = |row: &[f32], column: &[f32]| row.iter().zip(column).map(|(a, b)| a * b).sum::<f32>();
    bencher.bench(|| a.chunks(N).flat_map(|row| b.chunks(N).map(move |column| dot(row, column))).collect::<Vec<_>>());
}
