//! `wmma`: matrix tiles whose layout across the lanes is the hardware's secret.

use crate::isa::Cost;
use crate::isa::notation::{Rows, families};
use crate::isa::operand::shape_of;

/// Shape, input types, their bits, accumulator types, and gate.
const TILES: &[(&str, &str, u32, &str, &str)] = &[
    ("m16n16k16", "f16", 16, "f16 f32", "70 6.0"),
    ("m8n32k16", "f16", 16, "f16 f32", "70 6.1"),
    ("m32n8k16", "f16", 16, "f16 f32", "70 6.1"),
    ("m16n16k16", "s8|u8", 8, "s32", "72 6.3"),
    ("m8n32k16", "s8|u8", 8, "s32", "72 6.3"),
    ("m32n8k16", "s8|u8", 8, "s32", "72 6.3"),
    ("m16n16k16", "bf16", 16, "f32", "80 7.0"),
    ("m8n32k16", "bf16", 16, "f32", "80 7.0"),
    ("m32n8k16", "bf16", 16, "f32", "80 7.0"),
    ("m16n16k8", "tf32", 32, "f32", "80 7.0"),
    ("m8n8k4", "f64", 64, "f64", "80 7.0"),
    ("m8n8k32", "s4|u4", 4, "s32", "75 6.3"),
    ("m8n8k128", "b1", 1, "s32", "75 6.3"),
];

/// The register type and count of a lane's part of A (`matrix` 0) or B (1).
fn input(shape: &str, types: &str, bits: u32, matrix: usize) -> String {
    let dimensions = shape_of(shape).expect("a shape");
    match types {
        "f16" => "f16x2*8".to_owned(),
        "f64" => "f64*1".to_owned(),
        _ => format!("b32*{}", dimensions[matrix] * dimensions[2] * bits / 1024),
    }
}

fn accumulator(shape: &str, ty: &str) -> String {
    let [m, n, _] = shape_of(shape).expect("a shape");
    if ty == "f16" { "f16x2*4".to_owned() } else { format!("{ty}*{}", m * n / 32) }
}

families! {
    WMMA_LOAD_A "wmma.load.a" [Global, Memory, "9.7.14.4.3"] "One warp loads a tile of A."
        cost(Cost::Tile).with(|rows| input_tiles(rows, 0, "row"));
    WMMA_LOAD_B "wmma.load.b" [Global, Memory, "9.7.14.4.3"] "One warp loads a tile of B."
        cost(Cost::Tile).with(|rows| input_tiles(rows, 1, "col"));
    WMMA_LOAD_C "wmma.load.c" [Global, Memory, "9.7.14.4.3"] "One warp loads a tile of C."
        cost(Cost::Tile).with(accumulator_tiles);
    WMMA_STORE_D "wmma.store.d" [Global, Memory, "9.7.14.4.4"] "One warp stores a tile of D."
        cost(Cost::Tile).with(accumulator_tiles);
    WMMA_MMA "wmma.mma" [Tensor, Collective, "9.7.14.4.5"] "One warp computes D = A * B + C on whole tiles."
        cost(Cost::Mma).with(mma);
}

fn input_tiles(rows: &mut Rows, matrix: usize, narrow_layout: &str) {
    rows.until("!aligned", 70, "6.2", "add .aligned");
    for &(shape, types, bits, _, gate) in TILES {
        let layout = if bits < 8 { narrow_layout } else { "row|col" };
        let operands = format!("=d:{} untyped, [tile], stride:u32 opt", input(shape, types, bits, matrix));
        rows.form(tile_slots(layout, shape, types), operands).since(gate);
    }
}

fn accumulator_tiles(rows: &mut Rows) {
    rows.until("!aligned", 70, "6.2", "add .aligned");
    for &(shape, _, _, totals, gate) in TILES.iter().filter(|tile| tile.1 != "bf16") {
        for total in totals.split(' ') {
            let operands = match (rows.is(WMMA_LOAD_C), accumulator(shape, total)) {
                (true, tile) => format!("=d:{tile}, [tile], stride:u32 opt"),
                (_, tile) => format!("[tile], d:{tile}, stride:u32 opt"),
            };
            rows.form(tile_slots("row|col", shape, total), operands).since(gate);
        }
    }
}

fn mma(rows: &mut Rows) {
    rows.gate("and", "80 7.1").until("!aligned", 70, "6.2", "add .aligned");
    for &(shape, types, bits, totals, gate) in TILES {
        let layouts = if bits < 8 { "row col" } else { "row|col row|col" };
        let (a, b) = (input(shape, types, bits, 0), input(shape, types, bits, 1));
        for (d, c) in totals.split(' ').flat_map(|d| totals.split(' ').map(move |c| (d, c))) {
            for ty in types.split('|') {
                let slots = match ty {
                    "f16" => format!("sync [aligned] {layouts} {shape} {d} {c}"),
                    "b1" => format!("xor|and popc sync [aligned] {layouts} {shape} s32 b1 b1 s32"),
                    "f64" => format!("sync [aligned] {layouts} {shape} [$rnd] f64 f64 f64 f64"),
                    _ if d == "s32" => format!("sync [aligned] {layouts} {shape} s32 {ty} {ty} s32 [satfinite]"),
                    _ => format!("sync [aligned] {layouts} {shape} f32 {ty} {ty} f32"),
                };
                let (d, c) = (accumulator(shape, d), accumulator(shape, c));
                rows.form(slots, format!("=D:{d}, A:{a} untyped, B:{b} untyped, C:{c}")).since(gate);
            }
        }
    }
}

fn tile_slots(layout: &str, shape: &str, types: &str) -> String {
    format!("sync [aligned] {layout} {shape} [global|$cta] {types}")
}
