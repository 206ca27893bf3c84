//! The table's rows, one file for each group of families. `isa::notation` explains how to read them.
//!
//! The rows are certified against ptxas 13.5 by `tests/language/table.rs`.

mod arithmetic;
mod atomic;
mod barrier;
mod control;
mod convert;
mod copy;
mod fabric;
mod logic;
mod memory;
mod mma;
mod tcgen05;
mod texture;
mod tma;
mod video;
mod warp;
mod wgmma;
mod wmma;

use std::sync::LazyLock;

pub(super) use video::selector;

use super::form::{Family, Rule};
use super::notation::{Table, gate_rule};

/// A constant for each family, such as `op::CP_ASYNC`.
#[allow(unused_imports, reason = "no code asks for a family of some files")]
pub(crate) mod op {
    pub(crate) use super::arithmetic::*;
    pub(crate) use super::atomic::*;
    pub(crate) use super::barrier::*;
    pub(crate) use super::control::*;
    pub(crate) use super::convert::*;
    pub(crate) use super::copy::*;
    pub(crate) use super::fabric::*;
    pub(crate) use super::logic::*;
    pub(crate) use super::memory::*;
    pub(crate) use super::mma::*;
    pub(crate) use super::tcgen05::*;
    pub(crate) use super::texture::*;
    pub(crate) use super::tma::*;
    pub(crate) use super::video::*;
    pub(crate) use super::warp::*;
    pub(crate) use super::wgmma::*;
    pub(crate) use super::wmma::*;
}

/// The section of a family that version 9.1 of the manual does not have.
const UNLISTED: &str = "";
/// The `a` and `f` targets from Blackwell on.
const BLACKWELL: &str = "100f,110f,120f 8.6";
/// Those of them with tensor memory.
const WITH_TMEM: &str = "100f,110f 8.6";
/// The `a` and `f` targets of sm_107.
const RUBIN: &str = "107f 9.4";

pub(super) fn families() -> &'static [Family] {
    static FAMILIES: LazyLock<Vec<Family>> = LazyLock::new(|| {
        let mut table = Table::default();
        for add_rows in [
            arithmetic::rows,
            logic::rows,
            convert::rows,
            memory::rows,
            atomic::rows,
            copy::rows,
            tma::rows,
            fabric::rows,
            control::rows,
            warp::rows,
            barrier::rows,
            mma::rows,
            wmma::rows,
            wgmma::rows,
            tcgen05::rows,
            texture::rows,
            video::rows,
        ] {
            add_rows(&mut table);
        }
        table.0
    });
    &FAMILIES
}

/// Gates that a modifier brings to any instruction.
pub(super) fn common_rules() -> &'static [Rule] {
    static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
        let gates = [
            ("shared::cta", "30 7.8"),
            ("shared::cluster|cluster", "90 7.8"),
            ("param::entry|param::func", "8.3"),
            ("b128", "70 8.3"),
            ("b128 sys", "8.4"),
            ("L2::cache_hint|L2::256B", "80 7.4"),
            ("L2::64B|L2::128B", "75 7.4"),
            ("$evict1", "70 7.4"),
            ("mmio", "70 8.2"),
            ("relaxed|acquire|release|acq_rel|weak", "70 6.0"),
            ("f16x2", "53 4.2"),
            ("f32x2", "100 8.6"),
            ("multicast::cluster::16b", "9.4"),
            ("multicast::cluster::32b|$report|override::global_address|im2col_no_offs::w", RUBIN),
        ];
        gates.into_iter().map(|(when, gate)| gate_rule(when, gate)).collect()
    });
    &RULES
}

pub(super) fn named_set(name: &str) -> &'static str {
    match name {
        "bits" => "b16|b32|b64",
        "unsigned" => "u16|u32|u64",
        "signed" => "s16|s32|s64",
        "int" => "$unsigned|$signed",
        "int32" => "u32|s32",
        "long" => "u32|s32|u64|s64",
        "anyint" => "u8|s8|$int",
        "scalar" => "$bits|$int|f32|f64",
        "memory" => "b8|u8|s8|$scalar|b128",
        "half" => "f16|f16x2",
        "bhalf" => "bf16|bf16x2",
        "fp8" => "e4m3|e5m2",
        "fp8fp6fp4" => "e4m3|e5m2|e3m2|e2m3|e2m1",
        "rnd" => "rn|rz|rm|rp",
        "irnd" => "rni|rzi|rmi|rpi",
        "order" => "eq|ne|lt|le|gt|ge",
        "uorder" => "lo|ls|hi|hs",
        "forder" => "equ|neu|ltu|leu|gtu|geu|num|nan",
        "bool" => "and|or|xor",
        "reduce" => "$bool|add|inc|dec|min|max",
        "scope" => "cta|cluster|gpu|sys",
        "cta" => "shared|shared::cta",
        "shared" => "$cta|shared::cluster",
        "param" => "param|param::entry|param::func",
        "evict1" => "L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate",
        "evict2" => "L2::evict_normal|L2::evict_first|L2::evict_last",
        "prefetch" => "L2::64B|L2::128B|L2::256B",
        "tx" => "mbarrier::complete_tx::bytes",
        "multicast" => "multicast::cluster|multicast::cluster::16b|multicast::cluster::32b",
        "keep" => "L2::evict_last",
        "report" => {
            "mbarrier::report::disabled|mbarrier::report::validity::per_element::ff|\
             mbarrier::report::validity::per_16bytes::8|mbarrier::report::validity::per_16bytes::80|\
             mbarrier::report::validity::per_16bytes::8000|mbarrier::report::validity::per_16bytes::80000000"
        }
        "fp8x4" => "e4m3x4|e5m2x4",
        "narrowx4" => "$fp8x4|e3m2x4|e2m3x4|e2m1x4|e2m1p4x4|ue8m0x4",
        "group" => "cta_group::1|cta_group::2",
        _ => panic!("`${name}` in the table is no set"),
    }
}
