//! Sparse and weight-stationary MMAs, `m8n8k4`, and matrices of bytes, against plain loops.

use oxiptx::ir::PtxType::{self, E4M3, F16, F32, S4, S8, S32, TF32};

use crate::Kernel;
use crate::matrices::{bits, on_registers, registers, small};

/// The two of four places that a group of a row keeps.
fn kept(ty: PtxType, row: u32, group: u32) -> [u32; 2] {
    let pairs: &[_] = if ty == TF32 { &[[0, 1], [2, 3]] } else { &[[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]] };
    pairs[fastrand::Rng::with_seed((row << 8 | group).into()).usize(..pairs.len())]
}

/// Some groups of a row's metadata.
fn metadata(ty: PtxType, row: u32, groups: std::ops::Range<u32>) -> u32 {
    groups.rev().fold(0, |word, group| word << 4 | kept(ty, row, group)[1] << 2 | kept(ty, row, group)[0])
}

/// The column of a row's stored element.
fn column(ty: PtxType, row: u32, element: u32) -> u32 {
    match ty {
        TF32 => 2 * element + kept(ty, row, element)[0] / 2,
        S4 => element / 4 * 8 + 2 * kept(ty, row, element / 4)[element as usize / 2 % 2] + element % 2,
        _ => element / 2 * 4 + kept(ty, row, element / 2)[element as usize % 2],
    }
}

fn sparse_product(ty: PtxType, k: u32, [row, n]: [u32; 2]) -> f64 {
    (0..k / 2).map(|element| small(ty, [row, element], 0) * small(ty, [n, column(ty, row, element)], 1)).sum::<f64>()
        + 0.0
}

/// The `index`th word of a row of A (`salt` 0) or a column of B.
fn word(ty: PtxType, line: u32, index: u32, salt: u32) -> u32 {
    let count = 32 / ty.bits();
    (0..count).map(|at| (bits(ty, small(ty, [line, index * count + at], salt)) as u32) << (at * ty.bits())).sum()
}

/// A lane's metadata, if the selector chooses it. `groups` are those of a row.
fn lanes_metadata(ty: PtxType, groups: u32, selector: u32, row: u32, lane: u32) -> u32 {
    match (lane % 4).wrapping_sub(selector * groups / 4) {
        at if at >= groups / 4 => 0,
        at if ty.bits() >= 16 => {
            metadata(ty, row + 8, 4 * at..4 * at + 4) << 16 | metadata(ty, row, 4 * at..4 * at + 4)
        }
        at => metadata(ty, row + at % 2 * 8, at / 2 * 8..at / 2 * 8 + 8),
    }
}

#[test]
fn a_sparse_mma_multiplies_the_columns_that_its_metadata_names() {
    for (ty, total, k, groups, selector) in [
        (F16, F32, 16, 4, 3),
        (F16, F32, 32, 8, 1),
        (TF32, F32, 8, 4, 2),
        (TF32, F32, 16, 8, 0),
        (S8, S32, 32, 8, 1),
        (S8, S32, 64, 16, 0),
        (E4M3, F32, 64, 16, 0),
        (S4, S32, 64, 8, 1),
        (S4, S32, 128, 16, 0),
    ] {
        let (count, [input, sum]) = (k * ty.bits() / 128, [ty, total].map(PtxType::name));
        let (d, a, b) = (registers("%r", 0, 4), registers("%r", 4, count), registers("%r", 8, count));
        let body = format!(
            "mma.sp::ordered_metadata.sync.aligned.m16n8k{k}.row.col.{sum}.{input}.{input}.{sum} {d}, {a}, {b}, {d}, %r12, {selector};"
        );
        let words = |lane: u32| {
            let a = (0..4).map(|at| word(ty, lane / 4 + at % 2 * 8, at / 2 * 4 + lane % 4, 0));
            let b = (0..4).map(|at| word(ty, lane / 4, at * 4 + lane % 4, 1));
            [0; 4].into_iter().chain(a).chain(b).chain([lanes_metadata(ty, groups, selector, lane / 4, lane)]).collect()
        };
        for (lane, got) in (0..).zip(on_registers(32, &body, words).output().chunks(64)) {
            let wanted = [0, 1, 2, 3]
                .map(|at| bits(total, sparse_product(ty, k, [lane / 4 + at / 2 * 8, lane % 4 * 2 + at % 2])) as u32);
            assert_eq!(got[..4], wanted, "{body}, lane {lane}");
        }
    }
}

/// Each thread stores `%r16` to `%r31` as its line of a matrix without a swizzle, which `%rd1` describes.
const STORE_B: &str = ".shared .align 128 .b8 b[8192]; mov.u32 %r60, b; shr.u32 %r61, %t, 3; and.b32 %r62, %t, 7;
    mad.lo.u32 %r61, %r61, 512, %r60; mad.lo.u32 %r61, %r62, 16, %r61;
    st.shared.v4.b32 [%r61], {%r16, %r17, %r18, %r19}; st.shared.v4.b32 [%r61+128], {%r20, %r21, %r22, %r23};
    st.shared.v4.b32 [%r61+256], {%r24, %r25, %r26, %r27}; st.shared.v4.b32 [%r61+384], {%r28, %r29, %r30, %r31};
    shr.u32 %r60, %r60, 4; cvt.u64.u32 %rd1, %r60; or.b64 %rd1, %rd1, 0x402000080000; fence.proxy.async; bar.sync 0;";

fn with_b(ty: PtxType, thread: u32, mut words: Vec<u32>) -> Vec<u32> {
    words.resize(16, 0);
    words.extend((0..16).map(|at| word(ty, thread, at, 1)));
    words
}

#[test]
fn a_sparse_wgmma_takes_the_metadata_of_each_warp() {
    let body = format!(
        "{STORE_B} wgmma.fence.sync.aligned; wgmma.mma_async.sp.sync.aligned.m64n8k32.f32.f16.f16 {}, {}, %rd1, %r8, 1, 0, 1, 1, 0;
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;",
        registers("%r", 0, 4),
        registers("%r", 4, 4)
    );
    let row = |thread: u32| thread / 32 * 16 + thread % 32 / 4;
    let words = |thread: u32| {
        let a = (0..4).map(|at| word(F16, row(thread) + at % 2 * 8, at / 2 * 4 + thread % 4, 0));
        with_b(
            F16,
            thread,
            [0; 4].into_iter().chain(a).chain([lanes_metadata(F16, 8, 1, row(thread), thread)]).collect(),
        )
    };
    for (thread, got) in (0..).zip(on_registers(128, &body, words).output().chunks(64)) {
        let wanted = [0, 1, 2, 3]
            .map(|at| bits(F32, sparse_product(F16, 32, [row(thread) + at / 2 * 8, thread % 4 * 2 + at % 2])) as u32);
        assert_eq!(got[..4], wanted, "thread {thread}");
    }
}

/// Each lane of tensor memory gets `%r0` to `%r15` from column 64 on, and `work` is done on `%r63`, which is column 0.
/// Each thread then gives the first 16 cells of its lane.
fn in_tmem(work: &str, words: impl Fn(u32) -> Vec<u32>) -> Vec<Vec<u32>> {
    let (cells, meet) = (registers("%r", 0, 16), "bar.sync 0;");
    let body = format!(
        "setp.lt.u32 %p3, %t, 32; @%p3 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tile+16], 128;
        setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [tile], 1; {STORE_B} ld.shared.u32 %r63, [tile+16];
        and.b32 %r62, %t, 96; mad.lo.u32 %r62, %r62, 0x10000, %r63;
        tcgen05.st.sync.aligned.32x32b.x16.b32 [%r62+64], {cells}; tcgen05.wait::st.sync.aligned; {meet} @%p0 {work};
        @%p0 tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [tile];
        done: mbarrier.try_wait.parity.shared.b64 %p2, [tile], 0; @!%p2 bra done;
        tcgen05.ld.sync.aligned.32x32b.x16.b32 {cells}, [%r62]; tcgen05.wait::ld.sync.aligned; {meet}
        @%p3 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r63, 128;"
    );
    on_registers(128, &body, words).on("sm_100a").output().chunks(64).map(|words| words[..16].to_vec()).collect()
}

#[test]
fn a_sparse_tcgen05_mma_finds_its_metadata_in_tensor_memory() {
    for (ty, kind, k, selector) in [(F16, "f16", 32, 1), (E4M3, "f8f6f4", 64, 0)] {
        let descriptor = 8 << 24 | 2 << 17 | 1 << 4 | 1 << 2 | selector;
        let mma =
            format!("tcgen05.mma.sp.cta_group::1.kind::{kind} [%r63], [%r63+64], %rd1, [%r63+72], {descriptor}, 0");
        let words = |lane: u32| {
            let cells = match ty {
                F16 => [0, lanes_metadata(F16, 8, 0, lane & !8, lane / 8 % 2)],
                _ => [metadata(ty, lane, 0..8), metadata(ty, lane, 8..16)],
            };
            with_b(ty, lane, (0..8).map(|at| word(ty, lane, at, 0)).chain(cells).collect())
        };
        for (row, got) in (0..).zip(in_tmem(&mma, words)) {
            assert_eq!(
                got,
                Vec::from_iter((0..16).map(|n| bits(F32, sparse_product(ty, k, [row, n])) as u32)),
                "{kind}, row {row}"
            );
        }
    }
}

#[test]
fn a_weight_stationary_mma_stacks_its_columns_and_may_mask_and_shift_them() {
    // The manual's example: three columns of zeros and four of B in turn, each quarter from another place, shifted by 2.
    let (masked, zeros) = (
        0x0203_0283_0102_0100u64,
        [0b1100_0011_1000_0111, 0b1110_0001_1100_0011, 0b0000_1110_0001_1100, 0b0001_1100_0011_1000],
    );
    for (mask, shift, zeros) in [(0, 0, [0; 4]), (masked, 2, zeros)] {
        let mma = format!(
            "tcgen05.mma.ws.cta_group::1.kind::f16 [%r63], [%r63+64], %rd1, {}, 0, {mask}",
            2 << 24 | 8 << 17 | 1 << 4
        );
        for (lane, got) in
            (0..).zip(in_tmem(&mma, |lane| with_b(F16, lane, (0..8).map(|at| word(F16, lane % 32, at, 0)).collect())))
        {
            let product = |n: u32| {
                (0..16)
                    .map(|k| small(F16, [lane % 32, k], 0) * small(F16, [lane / 32 * 16 + n + shift, k], 1))
                    .sum::<f64>()
            };
            let wanted = (0..16)
                .map(|n| if zeros[lane as usize / 32] >> n & 1 == 1 { 0 } else { bits(F32, product(n) + 0.0) as u32 });
            assert_eq!(got, wanted.collect::<Vec<_>>(), "lane {lane}");
        }
    }
}

#[test]
fn a_copy_to_tensor_memory_repeats_its_lines_and_unpacks_narrow_floats() {
    let line_words = |thread: u32| (0..32).map(|at| thread * 0x0101 + at).collect();
    type LineOfLane = fn(u32) -> u32;
    let shapes: [(_, LineOfLane); 3] = [
        ("64x128b.warpx2::02_13", |lane| lane % 64),
        ("64x128b.warpx2::01_23", |lane| lane / 64 * 32 + lane % 32),
        ("32x128b.warpx4", |lane| lane % 32),
    ];
    let copies = |shape: &str| {
        [0, 4, 8, 12].map(|column| format!("tcgen05.cp.cta_group::1.{shape} [%r63+{column}], %rd1")).join("; @%p0 ")
    };
    for (shape, line) in shapes {
        assert!(
            (0..).zip(in_tmem(&copies(shape), line_words)).all(|(lane, got)| got[1] == line(lane) * 0x0101 + 17),
            "{shape}"
        );
    }
    assert_eq!(
        in_tmem(&copies("128x128b.b8x16.b4x16_p64"), |_| vec![0x8765_4321; 32])[5][..2],
        [0x100c_0804, 0x201c_1814]
    );
}

#[test]
fn m8n8k4_is_four_products_in_any_layout() {
    let within = |lane: u32| lane % 4 + lane / 16 * 4;
    let value = |lane: u32, line: u32, k: u32, salt: u32| small(F16, [lane / 4 % 4 * 8 + line, k], salt);
    for (a, b, total) in [("row", "col", F32), ("col", "row", F32), ("row", "row", F16)] {
        let (d, name) = (registers("%r", 0, total.bits() / 4), total.name());
        let body =
            format!("mma.sync.aligned.m8n8k4.{a}.{b}.{name}.f16.f16.{name} {d}, {{%r8, %r9}}, {{%r10, %r11}}, {d};");
        let words = |lane: u32| {
            let element = |salt: u32, at: u32| match [a == "row", b == "col"][salt as usize] {
                true => bits(F16, value(lane, within(lane), at, salt)) as u32,
                false => bits(F16, value(lane, lane / 16 * 4 + at, lane % 4, salt)) as u32,
            };
            [0; 8]
                .into_iter()
                .chain((0..4).map(|at| element(at / 2, at % 2 * 2 + 1) << 16 | element(at / 2, at % 2 * 2)))
                .collect()
        };
        for (lane, got) in (0..).zip(on_registers(32, &body, words).output().chunks(64)) {
            for at in 0..8 {
                let ([row, n], got) = match total {
                    F16 => ([within(lane), at], got[at as usize / 2] >> (at % 2 * 16) & 0xffff),
                    _ => ([lane / 16 * 4 + lane % 2 + (at & 2), (at & 4) + (lane & 2) + at % 2], got[at as usize]),
                };
                let wanted: f64 = (0..4).map(|k| value(lane, row, k, 0) * value(lane, n, k, 1)).sum();
                assert_eq!(u64::from(got), bits(total, wanted + 0.0), "{body}, lane {lane}, element {at}");
            }
        }
    }
}

#[test]
fn matrices_of_bytes_are_transposed_or_unpacked() {
    // Each byte of the first 16 lines holds its own offset.
    let kernel = |body: &str| {
        let fill =
            "mad.lo.u32 %r0, %t, 0x04040404, 0x03020100; st.shared.u32 [%slot], %r0; add.u32 %r1, %r0, 0x80808080;
            st.shared.u32 [%slot+128], %r1; bar.sync 0; and.b32 %r2, %t, 15; mad.lo.u32 %r2, %r2, 16, %s;";
        Kernel::new(32, &format!("{fill} {body}")).on("sm_120a")
    };
    let packed = |byte: &dyn Fn(u32) -> u32| (0..4).map(|at| byte(at) << (8 * at)).sum::<u32>();
    kernel("ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {%r3, %v}, [%r2];")
        .gives(|t| packed(&|at| (t % 4 * 4 + at) * 16 + t / 4 + 8));
    kernel("ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.b4x16_p64 {%v}, [%r2];")
        .gives(|t| packed(&|at| (t / 4 * 16 + t % 4 * 2 + at / 2) >> (at % 2 * 4) & 15));
    kernel("stmatrix.sync.aligned.m16n8.x1.trans.shared.b8 [%r2], {%r0}; bar.sync 0; ld.shared.u32 %v, [%slot];")
        .gives(|t| {
            packed(&|at| {
                let (line, column) = (t / 4, t % 4 * 4 + at);
                (column % 8 * 4 + line / 2) * 4 + column / 8 * 2 + line % 2
            })
        });
}
