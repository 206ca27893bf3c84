//! `tcgen05`: Blackwell's tensor cores and their tensor memory.

use super::tma::MULTICAST;
use super::{RUBIN, WITH_TMEM};
use crate::isa::notation::{Rows, families};
use crate::isa::{Cost, Queue};

const COLUMNS: &str = "columns:u32(32|64|128|256|512)";
const ANY_COLUMNS: &str = "columns:u32(32..576/32)";

const UP_TO_32: &str = "x1|x2|x4|x8|x16|x32";
const KINDS: &str = "kind::f16|kind::tf32|kind::f8f6f4|kind::i8|kind::ti16";
const LOOKUP: &str = "[lookup] tmem if=decompress::lut::b";
const SCALE_VECTORS: &str = "scale_vec::1X|scale_vec::2X|scale_vec::4X";

families! {
    TCGEN05_ALLOC "tcgen05.alloc" [Barrier, Ordered, "9.7.16.7.1"]
        "Takes columns of tensor memory and writes their address to shared memory."
        since(WITH_TMEM).form("$group sync aligned [shared::cta] b32", format!("[dst], {COLUMNS}"))
        .form("exclusive $group sync aligned [shared::cta] b32", format!("[dst], {ANY_COLUMNS}")).since("9.4");
    TCGEN05_DEALLOC "tcgen05.dealloc" [Barrier, Ordered, "9.7.16.7.1"] "Gives columns of tensor memory back."
        since(WITH_TMEM).form("$group sync aligned b32", format!("address:b32, {COLUMNS}"))
        .form("exclusive $group sync aligned b32", format!("address:b32, {ANY_COLUMNS}")).since("9.4");
    TCGEN05_RELINQUISH_ALLOC_PERMIT "tcgen05.relinquish_alloc_permit" [Barrier, Ordered, "9.7.16.7.1"]
        "Promises that this block takes no more tensor memory." since(WITH_TMEM).form("$group sync aligned", "");
    TCGEN05_WAIT_LD "tcgen05.wait::ld" [Barrier, Ordered, "9.7.16.8.5"]
        "Waits for this thread's loads from tensor memory."
        waits_for(Queue::TmemMoves).since(WITH_TMEM).form("sync aligned", "");
    TCGEN05_WAIT_ST "tcgen05.wait::st" [Barrier, Ordered, "9.7.16.8.5"]
        "Waits for this thread's stores to tensor memory."
        waits_for(Queue::TmemMoves).since(WITH_TMEM).form("sync aligned", "");
    TCGEN05_FENCE_BEFORE_THREAD_SYNC "tcgen05.fence::before_thread_sync" [Barrier, Ordered, "9.7.16.11.1"]
        "Orders earlier tcgen05 work before a following barrier." since(WITH_TMEM).form("", "");
    TCGEN05_FENCE_AFTER_THREAD_SYNC "tcgen05.fence::after_thread_sync" [Barrier, Ordered, "9.7.16.11.1"]
        "Orders later tcgen05 work after a preceding barrier." since(WITH_TMEM).form("", "");
    TCGEN05_COMMIT "tcgen05.commit" [Barrier, Ordered, "9.7.16.12.1"]
        "Arrives at an mbarrier once this thread's earlier tcgen05 work is done." commits(Queue::Tcgen05).with(commit);
    TCGEN05_LD "tcgen05.ld" [Shared, Ordered, "9.7.16.8.3"] "Starts a load from tensor memory into registers."
        starts(Queue::TmemMoves).with(ld);
    TCGEN05_ST "tcgen05.st" [Shared, Ordered, "9.7.16.8.4"] "Starts a store from registers to tensor memory."
        starts(Queue::TmemMoves).with(st);
    TCGEN05_CP "tcgen05.cp" [Tensor, Ordered, "9.7.16.9.2"] "Starts a copy from shared memory to tensor memory."
        starts(Queue::Tcgen05).with(cp);
    TCGEN05_SHIFT "tcgen05.shift" [Tensor, Ordered, "9.7.16.9.3"]
        "Moves the rows of a matrix in tensor memory down by one."
        starts(Queue::Tcgen05).since(WITH_TMEM).since("100a,103a,107a,110a").form("$group down", "[address] tmem");
    TCGEN05_MMA "tcgen05.mma" [Tensor, Ordered, "9.7.16.10.9.1"]
        "One thread starts D = A * B + D, with D in tensor memory." cost(Cost::Mma).starts(Queue::Tcgen05).with(mma);
}

fn commit(rows: &mut Rows) {
    rows.since(WITH_TMEM)
        .form(
            "$group mbarrier::arrive::one [sync_restrict::shared::read::mma::a] [shared::cluster] [$multicast] b64",
            format!("[mbar], {MULTICAST}"),
        )
        .gate("sync_restrict::shared::read::mma::a", RUBIN);
}

fn ld(rows: &mut Rows) {
    rows.since(WITH_TMEM);
    for (shape, repeats, each, split) in &shapes() {
        rows.form(
            format!("sync aligned {shape} {repeats} [pack::16b] b32"),
            format!("=d*{each}x, [address] tmem, {split}"),
        );
    }
    for (shape, split) in [("32x32b", ""), ("16x32bx2", "split:u32 imm")] {
        let slots = format!("^red sync aligned {shape} x2|x4|x8|x16|x32|x64|x128 min|max [abs] [NaN] f32|$int32");
        rows.form(slots, format!("=d:b32*x, =extreme, [address] tmem, {split}"));
        rows.since("103f,110f 8.8").requires("abs|NaN", "f32");
    }
    rows.form(
        "^[red] ^spcompress sync aligned 32x32b x4|x8|x16|x32|x64|x128 min|max sp::2:4 [abs] [NaN] f32 b2",
        "=metadata:b32*x/32, =kept*x/2, =extreme if=red, [address] tmem",
    );
    rows.since("107a 9.4").requires("NaN", "red");
}

fn st(rows: &mut Rows) {
    rows.since(WITH_TMEM);
    for (shape, repeats, each, split) in &shapes() {
        rows.form(
            format!("sync aligned {shape} {repeats} [unpack::16b] b32"),
            format!("[address] tmem, {split}a:b32*{each}x"),
        );
    }
}

fn cp(rows: &mut Rows) {
    rows.since(WITH_TMEM);
    rows.together("b8x16", "b6x16_p32|b4x16_p64");
    for shape in ["128x256b|4x256b|128x128b", "64x128b warpx2::02_13|warpx2::01_23", "32x128b warpx4"] {
        rows.form(format!("$group {shape} [b8x16] [b6x16_p32|b4x16_p64]"), "[address] tmem, descriptor:b64");
    }
}

fn collector(buffers: &[&str]) -> String {
    let uses = buffers.iter().flat_map(|buffer| ["fill", "use", "lastuse", "discard"].map(|op| (buffer, op)));
    format!("[{}]", uses.map(|(buffer, op)| format!("collector::{buffer}::{op}")).collect::<Vec<_>>().join("|"))
}

fn mma(rows: &mut Rows) {
    rows.since(WITH_TMEM);
    let (reuse_a, reuse_b) = (collector(&["a"]), collector(&["b0", "b1", "b2", "b3"]));
    let reuse_both = format!("{reuse_a} {}", collector(&["b"]));
    rows.gate("kind::i8", "100a,110a").gate("kind::mxf4nvf4", "8.7").gate("block16|block32", "8.8");
    rows.gate(SCALE_VECTORS, "100a,103a,107a,110a").gate("sp kind::mxf4|kind::mxf4nvf4", "100a,103a,107a,110a");
    rows.requires("ashift", "!collector::a::fill|collector::a::use");
    rows.gate("kind::ti16|decompress::lut::b", RUBIN);
    rows.gate("collector::b::fill|collector::b::use|collector::b::lastuse|collector::b::discard", RUBIN);
    rows.requires("decompress::lut::b", "kind::f8f6f4|kind::mxf8f6f4 !sp !ashift");
    for (a, shift) in [("a_descriptor:b64", ""), ("[a] tmem", "[ashift]")] {
        let inputs = format!("[d] tmem, {a}, b_descriptor:b64, [metadata] tmem if=sp, {LOOKUP}, instruction:b32");
        for (group, lanes) in [(1, 4), (2, 8)] {
            let scale = "shift:u32(0..15) imm opt if=kind::f16|kind::tf32 since=100f";
            rows.form(
                format!("[sp] cta_group::{group} {KINDS} {shift} [decompress::lut::b] {reuse_both}"),
                format!("{inputs}, disabled_lanes:b32*{lanes} opt, accumulate:pred, {scale}"),
            );
        }
        for kind in [
            "kind::mxf8f6f4 block_scale [scale_vec::1X|block32]",
            "kind::mxf4 block_scale [scale_vec::2X|block32]",
            "kind::mxf4nvf4 block_scale scale_vec::2X|scale_vec::4X|block16|block32",
        ] {
            rows.form(
                format!("[sp] $group {kind} [decompress::lut::b] {reuse_both}"),
                format!("{inputs}, [scale_a] tmem, [scale_b] tmem, accumulate:pred"),
            );
        }
        rows.form(
            format!("^ws [sp] cta_group::1 {KINDS} {reuse_b}"),
            format!("{inputs}, accumulate:pred, zero_columns:b64 opt"),
        );
    }
}

/// Shapes, repeat counts, registers for each repeat, and the offset of the second half.
fn shapes() -> [(&'static str, String, u32, &'static str); 4] {
    [
        ("16x64b|32x32b", format!("{UP_TO_32}|x64|x128"), 1, ""),
        ("16x128b", format!("{UP_TO_32}|x64"), 2, ""),
        ("16x256b", UP_TO_32.to_owned(), 4, ""),
        ("16x32bx2", format!("{UP_TO_32}|x64|x128"), 1, "split:u32 imm, "),
    ]
}
