//! `mma.sync`, and the instructions that move its fragments.

use super::BLACKWELL;
use crate::isa::Cost;
use crate::isa::notation::{Rows, families};
use crate::isa::operand::shape_of;

/// Targets with FP6, FP4 and block scaling in `mma.sync`.
const NARROW_FLOATS: &str = "120f 8.7";
const SCALES: &str = "scale_a:b32 reg, select_a:u16*2, scale_b:b32 reg, select_b:u16*2";

const PACKED: &str = "b8x16 b6x16_p32|b4x16_p64";

families! {
    MMA "mma" [Tensor, Collective, "9.7.14.5.14"] "One warp computes D = A * B + C on the tensor cores."
        cost(Cost::Mma).with(mma);
    LDMATRIX "ldmatrix" [Shared, Memory, "9.7.14.5.15"]
        "Loads 8x8 matrices from shared memory as mma fragments; each lane names one row of 16 bytes." with(ldmatrix);
    STMATRIX "stmatrix" [Shared, Memory, "9.7.14.5.16"]
        "Stores mma fragments to shared memory as 8x8 matrices; each lane names one row of 16 bytes."
        form("sync aligned m8n8 x1|x2|x4 [trans] [$cta] b16", "[row] store, a:b32*x").since("90 7.8")
        .form("sync aligned m16n8 x1|x2|x4 trans [$cta] b8", "[row] store, a:b32*x").since(BLACKWELL);
    MOVMATRIX "movmatrix" [Shuffle, Collective, "9.7.14.5.17"] "Transposes an 8x8 fragment across the warp."
        form("sync aligned m8n8 trans b16", "=d:b32, a:b32 reg").since("75 7.8");
}

fn mma(rows: &mut Rows) {
    dense(rows);
    sparse(rows);
}

/// The operands D, A, B and C, with the registers that each lane holds of a matrix.
fn operands(shape: &str, input_bits: u32, accumulator: &str, sparse: bool) -> String {
    let [m, n, k] = shape_of(shape).expect("a shape");
    let (input, register_bits) = if input_bits == 64 { ("f64", 64) } else { ("b32", 32) };
    let a = m * k * input_bits / 32 / register_bits / if sparse { 2 } else { 1 };
    let b = k * n * input_bits / 32 / register_bits;
    let (total, c) = if accumulator == "f16" { ("f16x2", m * n / 64) } else { (accumulator, m * n / 32) };
    format!("=D:{total}*{c}, A:{input}*{a} untyped, B:{input}*{b} untyped, C:{total}*{c}")
}

fn dense(mma: &mut Rows) {
    // Volta's shape: four MMAs at once, each by a quarter of the warp.
    for (d, c, registers) in [
        ("f16", "f16", ("f16x2*4", "f16x2*4")),
        ("f32", "f16", ("f32*8", "f16x2*4")),
        ("f32", "f32", ("f32*8", "f32*8")),
    ] {
        let slots = format!("sync aligned m8n8k4 row|col row|col {d} f16 f16 {c}");
        mma.form(slots, format!("=D:{}, A:b32*2 untyped, B:b32*2 untyped, C:{}", registers.0, registers.1))
            .since("70 6.4");
    }
    for (shape, before, inputs, bits, totals, after, gate) in [
        ("m16n8k8", "", "f16", 16, "f32 f16", "", "75 6.5"),
        ("m16n8k16", "", "f16", 16, "f32 f16", "", "80 7.0"),
        ("m16n8k8", "", "bf16", 16, "f32", "", "80 7.0"),
        ("m16n8k16", "", "bf16", 16, "f32", "", "80 7.0"),
        ("m16n8k4", "", "tf32", 32, "f32", "", "80 7.0"),
        ("m16n8k8", "", "tf32", 32, "f32", "", "80 7.0"),
        ("m16n8k16", "", "$fp8", 8, "f32 f16", "", "89 8.7"),
        ("m16n8k32", "", "$fp8", 8, "f32", "", "89 8.4"),
        ("m16n8k32", "", "$fp8", 8, "f16", "", "89 8.7"),
        ("m16n8k32", "kind::f8f6f4", "$fp8fp6fp4", 8, "f32 f16", "", BLACKWELL),
        ("m8n8k4", "[$rnd]", "f64", 64, "f64", "", "80 7.0"),
        ("m16n8k4", "[$rnd]", "f64", 64, "f64", "", "90 7.8"),
        ("m16n8k8", "[$rnd]", "f64", 64, "f64", "", "90 7.8"),
        ("m16n8k16", "[$rnd]", "f64", 64, "f64", "", "90 7.8"),
        ("m8n8k16", "[satfinite]", "u8|s8", 8, "s32", "", "75 6.5"),
        ("m16n8k16", "[satfinite]", "u8|s8", 8, "s32", "", "80 7.0"),
        ("m16n8k32", "[satfinite]", "u8|s8", 8, "s32", "", "80 7.0"),
        ("m8n8k32", "[satfinite]", "u4|s4", 4, "s32", "", "75 6.5"),
        ("m16n8k32", "[satfinite]", "u4|s4", 4, "s32", "", "80 7.0"),
        ("m16n8k64", "[satfinite]", "u4|s4", 4, "s32", "", "80 7.0"),
        ("m8n8k128", "", "b1", 1, "s32", "xor|and popc", "75 7.0"),
        ("m16n8k128", "", "b1", 1, "s32", "xor|and popc", "80 7.0"),
        ("m16n8k256", "", "b1", 1, "s32", "xor|and popc", "80 7.0"),
    ] {
        for total in totals.split(' ') {
            let slots = format!("sync aligned {shape} row col {before} {total} {inputs} {inputs} {total} {after}");
            mma.form(slots, operands(shape, bits, total, false)).since(gate).gate("and", "80 7.1");
            mma.gate("e3m2|e2m3|e2m1", NARROW_FLOATS).gate("kind::f8f6f4 f16", "8.7");
        }
    }
    block_scaled(mma, "", ["m16n8k32", "m16n8k64"], "");
}

fn block_scaled(mma: &mut Rows, variant: &str, [bytes, nibbles]: [&str; 2], metadata: &str) {
    let sparse = !variant.is_empty();
    let fp4 = if sparse { "120a,121a 8.7" } else { NARROW_FLOATS };
    for (shape, kind, inputs, bits, scale, gate) in [
        (bytes, "kind::mxf8f6f4 block_scale [scale_vec::1X]", "$fp8fp6fp4", 8, "ue8m0", NARROW_FLOATS),
        (nibbles, "kind::mxf4 block_scale [scale_vec::2X]", "e2m1", 4, "ue8m0", fp4),
        (nibbles, "kind::mxf4nvf4 block_scale scale_vec::2X|scale_vec::4X", "e2m1", 4, "ue8m0|ue4m3", fp4),
    ] {
        let slots = format!("{variant} sync aligned {shape} row col {kind} f32 {inputs} {inputs} f32 {scale}");
        mma.form(slots, format!("{}, {metadata}{SCALES}", operands(shape, bits, "f32", sparse))).since(gate);
        mma.requires("ue4m3", "scale_vec::4X").gate("scale_vec::4X ue8m0", "9.1");
    }
}

fn sparse(mma: &mut Rows) {
    const ORDERED: &str = "sp::ordered_metadata";
    for (shape, before, inputs, bits, totals, selectors, gate) in [
        ("m16n8k16", "", "f16", 16, "f32 f16", "0..3", "80 7.1"),
        ("m16n8k32", "", "f16", 16, "f32 f16", "0..1", "80 7.1"),
        ("m16n8k16", "", "bf16", 16, "f32", "0..3", "80 7.1"),
        ("m16n8k32", "", "bf16", 16, "f32", "0..1", "80 7.1"),
        ("m16n8k8", "", "tf32", 32, "f32", "0..3", "80 7.1"),
        ("m16n8k16", "", "tf32", 32, "f32", "0..1", "80 7.1"),
        ("m16n8k64", "", "$fp8", 8, "f32", "0", "89 8.4"),
        ("m16n8k64", "kind::f8f6f4", "$fp8fp6fp4", 8, "f32 f16", "0", BLACKWELL),
        ("m16n8k32", "[satfinite]", "u8|s8", 8, "s32", "0..1", "80 7.1"),
        ("m16n8k64", "[satfinite]", "u8|s8", 8, "s32", "0", "80 7.1"),
        ("m16n8k64", "[satfinite]", "u4|s4", 4, "s32", "0..1", "80 7.1"),
        ("m16n8k128", "[satfinite]", "u4|s4", 4, "s32", "0", "80 7.1"),
    ] {
        for total in totals.split(' ') {
            let slots = format!("sp|{ORDERED} sync aligned {shape} row col {before} {total} {inputs} {inputs} {total}");
            let matrices = operands(shape, bits, total, true);
            let with = |selectors| format!("{matrices}, metadata:b32 reg, selector:u32({selectors}) imm");
            mma.form(slots.clone(), with(selectors)).since(gate).gate(ORDERED, "8.5").requires("kind::f8f6f4", ORDERED);
            mma.gate("kind::f8f6f4 e3m2|e2m3|e2m1|f16", NARROW_FLOATS);
            if (inputs, total) == ("f16", "f32") && selectors == "0..1" {
                mma.form(slots, with("2..3")).since(gate).gate(ORDERED, "8.5");
                mma.undocumented("", "the manual has only 0 and 1 as selectors for this shape");
            }
        }
    }
    block_scaled(mma, ORDERED, ["m16n8k64", "m16n8k128"], "metadata:b32 reg, selector:u32(0) imm, ");
}

fn ldmatrix(rows: &mut Rows) {
    rows.form("sync aligned m8n8 x1|x2|x4 [trans] [$cta] b16", "=d:b32*x, [row] load").since("75 6.5");
    rows.form("sync aligned m16n16 x1|x2 trans [$cta] b8", "=d:b32*2x, [row] load").since(BLACKWELL);
    rows.form(format!("sync aligned m16n16 x1|x2 trans [$cta] {PACKED}"), "=d:b32*2x, [row] load").since(BLACKWELL);
    rows.form(format!("sync aligned m8n16 x1|x2|x4 [$cta] {PACKED}"), "=d:b32*x, [row] load").since(BLACKWELL);
    rows.form("sync aligned m8n16 x1|x2|x4 [$cta] s8 s4", "=d:b32*x, [row] load").since("90a,100f,110f,120f 9.4");
}
