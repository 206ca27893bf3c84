//! Textures and surfaces.

use crate::isa::notation::{Rows, families};

const RESULTS: &str = "v2|v4 $int32|f32|$half";
const SIZES: &str = "width|height|depth";
const SAMPLER: &str = "force_unnormalized_coords|filter_mode|addr_mode_0|addr_mode_1|addr_mode_2";
const TEXTURE: &str = "channel_data_type|channel_order|normalized_coords|array_size|num_mipmap_levels|num_samples";
const CLAMP: &str = "trap|clamp|zero";
const GEOMETRIES: [(&str, u32); 3] = [("1d", 1), ("2d|a1d", 2), ("3d|a2d", 4)];
const PLAIN_GEOMETRIES: [(&str, u32); 3] = [("1d", 1), ("2d", 2), ("3d", 4)];

families! {
    TEX "tex" [Global, Memory, "9.7.10.3"] "Samples a texture." with(tex);
    TLD4 "tld4" [Global, Memory, "9.7.10.4"] "Reads one component of the four texels around a point." with(tld4);
    TXQ "txq" [Global, Memory, "9.7.10.5"] "Reads a property of a texture or a sampler."
        form(format!("{SIZES}|{TEXTURE}|{SAMPLER} b32"), "=d, [texture]")
        .form(format!("^level {SIZES} b32"), "=d, [texture], level:s32").since("30 4.3");
    SULD "suld" [Global, Memory, "9.7.11.1"] "Loads from a surface." with(suld);
    SUST "sust" [Global, Memory, "9.7.11.2"] "Stores to a surface." with(sust);
    SURED "sured" [Global, Memory, "9.7.11.3"] "Updates a surface in one step." with(sured);
    SUQ "suq" [Global, Memory, "9.7.11.4"] "Reads a property of a surface."
        form("width|height|depth|channel_data_type|channel_order|array_size|memory_layout b32", "=d, [surface]");
    ISTYPEP "istypep" [Alu, Pure, "9.7.10.6"] "Tests whether a handle is a texture, a sampler or a surface."
        since("30 4.0").form("texref|samplerref|surfref", "=p:pred, handle:u64");
}

fn tex(rows: &mut Rows) {
    rows.together("v2", "f16x2").gate("f16", "53 4.2");
    // Geometry, coordinate types, coordinates, and components of an offset or a gradient.
    for (geometry, types, coordinates, components) in [
        ("1d", "s32|f32", 1, 1),
        ("2d", "s32|f32", 2, 2),
        ("3d", "s32|f32", 4, 4),
        ("a1d", "s32|f32", 2, 1),
        ("a2d", "s32|f32", 4, 2),
        ("cube|acube", "f32", 4, 4),
        ("2dms|a2dms", "s32", 4, 2),
    ] {
        let mixed = if matches!(geometry, "1d" | "2d" | "3d") { "" } else { "mixed" };
        let multisample = geometry.contains("ms");
        let mut operands = format!("=d*v pair, [texture]:U*{coordinates} bare {mixed}");
        operands += &format!(", level:U if=level, dx:f32*{components} if=grad, dy:f32*{components} if=grad");
        if !geometry.contains("cube") {
            operands += &format!(", offset:s32*{components} bare opt since=30/4.3");
        }
        if !multisample && geometry != "3d" {
            operands += ", depth:f32 opt if=!s32 since=30/4.3";
        }
        let mipmap = if multisample { "^[base]" } else { "^[base|level|grad]" };
        rows.form(format!("{mipmap} {geometry} {RESULTS} {types}"), operands);
    }
}

fn tld4(rows: &mut Rows) {
    rows.since("20 2.2").gate("!2d", "30 4.3");
    for (geometry, rest) in
        [("2d", "2, offset:s32*2 opt"), ("a2d", "4 mixed, offset:s32*2 opt"), ("cube|acube", "4 mixed")]
    {
        rows.form(
            format!("r|g|b|a {geometry} v4 $int32|f32 f32"),
            format!("=d*4 pair, [texture]:f32*{rest}, depth:f32 opt"),
        );
    }
}

fn suld(rows: &mut Rows) {
    rows.requires("v4", "!b64");
    for (geometry, count) in GEOMETRIES {
        let slots = format!("^b {geometry} [ca|cg|cs|cv] [v2|v4] b8|$bits {CLAMP}");
        rows.form(slots, format!("=d*v wider braces, [surface]:s32*{count} bare"));
    }
}

fn sust(rows: &mut Rows) {
    rows.requires("v4", "!b64");
    for (geometry, count) in GEOMETRIES {
        let slots = format!("^b {geometry} [wb|cg|cs|wt] [v2|v4] b8|$bits {CLAMP}");
        rows.form(slots, format!("[surface]:s32*{count} bare, a*v wider braces"));
    }
    for (geometry, count) in PLAIN_GEOMETRIES {
        rows.form(
            format!("^p {geometry} [wb|cg|cs|wt] [v2|v4] b32 {CLAMP}"),
            format!("[surface]:s32*{count} bare, a*v braces"),
        );
        rows.undocumented("wb|cg|cs|wt", "the manual has cache operators only with .b");
    }
}

fn sured(rows: &mut Rows) {
    rows.since("20 2.0").gate("min|max u64|s64|b64", "50 8.1");
    for (geometry, count) in PLAIN_GEOMETRIES {
        let operands = || format!("[surface]:s32*{count} bare, a");
        rows.form(format!("^b add|min|max|and|or {geometry} b32|$long {CLAMP}"), operands());
        rows.together("and|or", "b32").requires("add", "!s64");
        rows.form(format!("^p add|min|max|and|or {geometry} b32|b64 {CLAMP}"), operands()).requires("b64", "min|max");
    }
}
