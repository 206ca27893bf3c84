//! Parsing, validating and printing, in bytes of PTX a second. Three sizes show that the time is linear.

use std::fmt::Write;

use divan::counter::BytesCount;
use divan::{Bencher, black_box};

const KILOBYTES: [usize; 3] = [100, 1000, 10_000];

fn main() {
    divan::main();
}

/// One kernel in the manner of a compiler: short lines, a new register for each result, line numbers and loops.
fn kernel(kilobytes: usize) -> String {
    let (mut body, mut rounds) = (String::new(), 0);
    while body.len() < kilobytes * 1000 {
        let [a, b, c, d, e] = std::array::from_fn(|offset| 4 * rounds + offset);
        let _ = write!(
            body,
            "$L__BB0_{rounds}:
\t.loc\t1 {rounds} 17
\tmad.lo.s32 \t%r{b}, %r{a}, 132, %r0;
\tmul.wide.u32 \t%rd{b}, %r{b}, 16;
\tadd.s64 \t%rd{c}, %rd0, %rd{b};
\tld.global.nc.v4.f32 \t{{%f{b}, %f{c}, %f{d}, %f{e}}}, [%rd{c}+256];
\tfma.rn.f32 \t%f{a}, %f{b}, 0f3FB8AA3B, %f{c};
\tcvt.rn.f16x2.f32 \t%r{c}, %f{a}, %f{d};
\tst.shared.u32 \t[%r{b}+4], %r{c};
\tbar.sync \t0;
\tshfl.sync.bfly.b32 \t%r{d}, %r{c}, 16, 31, -1;
\tand.b32  \t%r{e}, %r{d}, 255;
\tmma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {{%f{b}, %f{c}, %f{d}, %f{e}}}, {{%r{c}, %r{d}}}, {{%r{e}}}, \
             {{%f{b}, %f{c}, %f{d}, %f{e}}};
\tsetp.lt.u32 \t%p{rounds}, %r{e}, %r{a};
\t@%p{rounds} bra \t$L__BB0_{rounds};\n"
        );
        rounds += 1;
    }
    let count = 4 * rounds + 1;
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k()\n{{\n.reg .pred %p<{rounds}>;
.reg .b32 %r<{count}>;\n.reg .b64 %rd<{count}>;\n.reg .f32 %f<{count}>;\n{body}ret;\n}}\n"
    )
}

#[divan::bench(args = KILOBYTES, sample_count = 20)]
fn parse_and_validate(bencher: Bencher, kilobytes: usize) {
    let text = kernel(kilobytes);
    bencher.counter(BytesCount::of_str(&text)).bench(|| assert!(oxiptx::validate_ptx(black_box(&text)).is_ok()));
}

#[divan::bench(args = KILOBYTES, sample_count = 20)]
fn parse(bencher: Bencher, kilobytes: usize) {
    let text = kernel(kilobytes);
    bencher.counter(BytesCount::of_str(&text)).bench(|| oxiptx::parse::parse_ptx(black_box(&text)));
}

#[divan::bench(args = KILOBYTES, sample_count = 20)]
fn print(bencher: Bencher, kilobytes: usize) {
    let text = kernel(kilobytes);
    let module = oxiptx::parse::parse_ptx(&text).module;
    bencher.counter(BytesCount::of_str(&text)).bench(|| oxiptx::emit_module(black_box(&module)));
}
