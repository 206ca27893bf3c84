//! Moves and conversions between types and between state spaces.

use super::{BLACKWELL, RUBIN, UNLISTED};
use crate::isa::Cost;
use crate::isa::notation::{Rows, families};
use crate::types::PtxType;

const SIZES: [(u32, u32); 4] = [(8, 2), (8, 4), (16, 2), (16, 4)];
const SPACE: &str = "const|global|local|$shared|param|param::entry";

families! {
    MOV "mov" [Alu, Pure, "9.7.9.3"] "Copies a value or an address, or packs or unpacks a vector."
        cost(Cost::Move).with(mov);
    CVT "cvt" [Sfu, Pure, "9.7.9.21"] "Converts from the second type to the first." cost(Cost::Conversion).with(cvt);
    CVT_PACK "cvt.pack" [Alu, Pure, "9.7.9.22"] "Clamps two integers and packs them into one register."
        since("72 6.5").form("sat u16|s16 s32", "=d:b32, a:s32, b:s32")
        .form("sat u2|s2|u4|s4|u8|s8 s32 b32", "=d:b32, a:s32, b:s32, rest:b32").gate("!u8|s8", "75");
    CVTA "cvta" [Alu, Pure, "9.7.9.20"] "Makes an address generic or, with .to, specific to a state space."
        cost(Cost::Move).since("20 2.0").gate("const", "3.1").gate("$param", "70 7.7")
        .form(format!("{SPACE} u32|u64"), "=d, a symbol").form(format!("^to {SPACE} u32|u64"), "=d, a");
    ISSPACEP "isspacep" [Alu, Pure, "9.7.9.19"] "Tests whether a generic address lies in a state space."
        since("20 2.0").gate("const", "3.1").gate("$param", "70 7.7").form(SPACE, "=p:pred, a:u64")
        .form(SPACE, "=p:pred, a:u32");
    MAPA "mapa" [Alu, Pure, "9.7.9.23"] "Gives the address of the same shared variable in another block."
        since("90 7.8").form("shared::cluster u32|u64", "=d, a symbol, rank:u32").form("u32|u64", "=d, a, rank:u32");
    GETCTARANK "getctarank" [Alu, Pure, "9.7.9.24"] "Gives the rank of the block that owns a shared address."
        since("90 7.8").undocumented("s32|s64", "the manual has only .u32 and .u64")
        .form("shared::cluster $long", "=d:u32, a symbol").form("$long", "=d:u32, a");
    SPCOMPRESS "spcompress" [Alu, Pure, UNLISTED] "Keeps two of every four elements, and their indices."
        with(spcompress);
    SPDECOMPRESS "spdecompress" [Alu, Pure, UNLISTED] "Puts kept elements back in place, with zeros between."
        with(spdecompress);
}

fn cvt(rows: &mut Rows) {
    rows.gate("pzo|scaled::n1::ue8m0|ue5m3x2", RUBIN);
    plain_conversions(rows);
    packed_conversions(rows);
}

fn mov(rows: &mut Rows) {
    rows.form("pred|$scalar|b128", "=d braces, a sreg symbol braces");
    rows.form("v2|v4 $scalar", "=d*v sink, a*v sreg").requires("v4", "!b64|u64|s64|f64");
    for (whole, parts) in [
        ("b16", "b8*2"),
        ("b32", "b16*2"),
        ("b32", "b8*4"),
        ("b64", "b32*2"),
        ("b64", "b16*4"),
        ("b128", "b64*2"),
        ("b128", "b32*4"),
    ] {
        rows.form(whole, format!("=d, parts:{parts}")).form(whole, format!("=parts:{parts} sink, a"));
    }
}

fn saturation_can_happen(words: &[&'static str], types: &[PtxType]) -> Option<&'static str> {
    let (to, from) = (types[0], types[1]);
    let holds_all = match (to.is_signed(), from.is_signed()) {
        (true, false) => to.bits() > from.bits(),
        (false, true) => false,
        _ => to.bits() >= from.bits(),
    };
    (words.contains(&"sat") && holds_all).then_some("`.sat` is not allowed where every value fits")
}

fn plain_conversions(cvt: &mut Rows) {
    const RELAXED: &str = "=d wider, a:U wider";
    const EXACT: &str = "=d, a:U";
    cvt.requires("ftz", "f32");
    cvt.form("[sat] $anyint $anyint", "=d wider, a:U wider sreg").check(saturation_can_happen);
    cvt.form("$rnd [ftz] [sat] f16|f32|f64 $anyint", RELAXED);
    cvt.form("$irnd [ftz] [sat] $anyint f16|f32|f64", RELAXED);
    for float in ["f16", "f32", "f64"] {
        cvt.form(format!("[$irnd] [ftz] [sat] {float} {float}"), RELAXED);
    }
    cvt.form("[ftz] [sat] f32|f64 f16", RELAXED).form("[ftz] [sat] f64 f32", RELAXED);
    cvt.form("$rnd [ftz] [sat] f16|f32 f64", RELAXED).form("$rnd [ftz] [sat] f16 f32", RELAXED);

    cvt.form("$rnd [ftz] bf16 f32", EXACT).since("80 7.0");
    cvt.form("[$rnd] [ftz] f32|f64 bf16", EXACT).since("80 7.1").gate("ftz|f64", "90 7.8");
    cvt.undocumented("$rnd", "the manual has no rounding on a conversion that is exact");
    cvt.form("$rnd bf16 $anyint|f64", EXACT).since("90 7.8").form("$irnd $int bf16", EXACT).since("90 7.8");
    cvt.form("[$rnd] bf16 f16", EXACT).since("90 7.8").form("[$rnd] f16 bf16", EXACT).since("90 7.8");
    cvt.form("[$irnd] bf16 bf16", EXACT).since("90 7.8");

    for (to, operands) in [("f16", RELAXED), ("bf16", EXACT)] {
        cvt.form(format!("rn|rz [relu] [satfinite] [pzo] {to} f32"), operands).requires("", "relu|satfinite|pzo");
        cvt.gate("relu|bf16", "80 7.0").gate("satfinite", "8.1");
    }
    cvt.form("rna [satfinite] tf32 f32", EXACT).since("80 7.0").gate("satfinite", "8.1");
    cvt.form("rn|rz [satfinite] [relu] [pzo] tf32 f32", EXACT).since("90 7.8").gate("satfinite", "100 8.6");
}

fn packed_conversions(cvt: &mut Rows) {
    const FROM_TWO: &str = "=d, high:U, low:U";
    const FROM_ONE: &str = "=d, a:U";
    const FP8: &str = "90 7.8; 89 8.1";
    const STOCHASTIC: &str = "100a,103a,107a 8.7";
    const SCALE: &str = "scale:b16 reg if=scaled::n2::ue8m0, scale:b8 reg if=scaled::n1::ue8m0";
    for (to, operands) in [("f16x2", "=d wider, high:U wider, low:U wider"), ("bf16x2", FROM_TWO)] {
        cvt.form(format!("rn|rz [relu] [satfinite] [pzo] {to} f32"), operands).since("80 7.0").gate("satfinite", "8.1");
    }
    cvt.form("rs [relu] [satfinite] f16x2|bf16x2 f32", "=d, high:U, low:U, random:b32 reg untyped").since(STOCHASTIC);
    cvt.form("rs [relu] satfinite e4m3x4|e5m2x4|e2m3x4|e3m2x4|e2m1x4 f32", "=d, a:U*4, random:b32 reg untyped")
        .since(STOCHASTIC);
    for (formats, gate) in [("e4m3x2|e5m2x2", FP8), ("e2m3x2|e3m2x2|e2m1x2", BLACKWELL)] {
        let narrowing = format!("rn|rz satfinite [relu] [pzo] [scaled::n1::ue8m0] {formats}");
        cvt.form(format!("{narrowing} f32"), format!("{FROM_TWO}, {SCALE}")).since(gate).gate("rz", RUBIN);
        cvt.form(format!("{narrowing} f16x2|bf16x2"), format!("{FROM_ONE}, {SCALE}")).since(gate).gate("rz", RUBIN);
        cvt.gate("bf16x2|e2m3x2|e3m2x2|e2m1x2", "100f,110f,120f 9.1");
        cvt.form(format!("rn [relu] f16x2 {formats}"), FROM_ONE).since(gate);
        cvt.form(format!("rn [relu] [satfinite] [scaled::n2::ue8m0] bf16x2 {formats}"), format!("{FROM_ONE}, {SCALE}"));
        cvt.since("100f,110f,120f 9.2");
    }
    cvt.form("rz|rp [satfinite] ue8m0x2 f32", FROM_TWO).since(BLACKWELL);
    cvt.form("rz|rp [satfinite] ue8m0x2 bf16x2", FROM_ONE).since(BLACKWELL);
    cvt.form("rn bf16x2 ue8m0x2", FROM_ONE).since(BLACKWELL);
    for (slots, operands) in [
        ("rn|rz satfinite [relu] [scaled::n2::ue8m0] s2f6x2 f32", FROM_TWO),
        ("rn|rz satfinite [relu] [scaled::n2::ue8m0] s2f6x2 bf16x2", FROM_ONE),
        ("rn [satfinite] [relu] [scaled::n2::ue8m0] bf16x2 s2f6x2", FROM_ONE),
    ] {
        cvt.form(slots, format!("{operands}, {SCALE}")).since("100a,103a,107a,110a,120a,121a 9.1").gate("rz", RUBIN);
    }
    for (from, operands) in [("f32", FROM_TWO), ("f16x2|bf16x2", FROM_ONE)] {
        cvt.form(format!("rn|rz|rp [satfinite] [scaled::n1::ue8m0] ue5m3x2 {from}"), format!("{operands}, {SCALE}"));
        cvt.requires("rp", "!scaled::n1::ue8m0");
    }
    cvt.form("rn f16x2 ue5m3x2", FROM_ONE);
    cvt.form("rn [satfinite] [scaled::n2::ue8m0] bf16x2 ue5m3x2", format!("{FROM_ONE}, {SCALE}"));
}

fn spcompress(rows: &mut Rows) {
    rows.since("107a 9.4");
    for (element, index) in SIZES {
        rows.form(
            format!("b{element} b{index} sp::2:4 x1|x2|x4|x8|x16|x32|x64"),
            format!("=metadata:b32*{index}x/{element}, =kept:b32*x, dense:b32*2x, descriptor:b32 reg"),
        );
    }
}

fn spdecompress(rows: &mut Rows) {
    rows.since("107a 9.4");
    for (kept, group) in [(1, 2), (1, 4), (1, 8), (1, 16), (2, 4), (2, 8), (2, 16), (4, 8), (4, 16)] {
        for (element, index) in SIZES.into_iter().filter(|(element, index)| kept * element <= 32 && group <= 1 << index)
        {
            let bits = [group * element, kept * index, kept * element];
            let fits = |repeats: &u32| (32..=4096).contains(&(bits[0] * repeats));
            let repeats: Vec<_> =
                (0..7).map(|power| 1 << power).filter(fits).map(|count| format!("x{count}")).collect();
            rows.form(
                format!("b{element} b{index} sp::{kept}:{group} {}", repeats.join("|")),
                format!("=dense:b32*{}x/32, metadata:b32*{}x/32, kept:b32*{}x/32", bits[0], bits[1], bits[2]),
            );
        }
    }
}
