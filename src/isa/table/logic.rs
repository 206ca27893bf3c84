//! Comparisons, selection, logic and bit fields.

use super::RUBIN;
use crate::isa::notation::{Rows, families};
use crate::types::PtxType;

families! {
    SETP "setp" [Alu, Pure, "9.7.6.2"] "Compares two values and sets a predicate." with(setp);
    SET "set" [Alu, Pure, "9.7.6.1"] "Compares two values and gives 0, or else all ones or 1.0." with(set);
    SELP "selp" [Alu, Pure, "9.7.6.3"] "Gives a if the predicate holds, and b if not."
        form("$scalar", "=d, a, b, p:pred");
    SLCT "slct" [Alu, Pure, "9.7.6.4"] "Gives a if c is at least zero, and b if not."
        form("$scalar s32", "=d, a, b, c:U").form("[ftz] $scalar f32", "=d, a, b, c:U");
    AND "and" [Alu, Pure, "9.7.8.1"] "Keeps the bits that are set in both." form("pred|$bits", "=d, a, b");
    OR "or" [Alu, Pure, "9.7.8.2"] "Keeps the bits that are set in either." form("pred|$bits", "=d, a, b");
    XOR "xor" [Alu, Pure, "9.7.8.3"] "Keeps the bits that differ." form("pred|$bits", "=d, a, b");
    NOT "not" [Alu, Pure, "9.7.8.4"] "Flips every bit." form("pred|$bits", "=d, a");
    CNOT "cnot" [Alu, Pure, "9.7.8.5"] "Gives 1 for zero, and 0 for anything else." form("$bits", "=d, a");
    LOP3 "lop3" [Alu, Pure, "9.7.8.6"] "Combines three values bit by bit, by a truth table."
        form("b32", "=d, a, b, c, table(0..255) imm unchecked").since("50 4.3")
        .form("and|or b32", "=d pair! sink, a, b, c, table(0..255) imm unchecked, q:pred").since("70 8.2");
    SHL "shl" [Alu, Pure, "9.7.8.8"] "Shifts left." form("$bits", "=d, a, amount:u32");
    SHR "shr" [Alu, Pure, "9.7.8.9"] "Shifts right; signed types keep their sign."
        form("$bits|$int", "=d, a, amount:u32");
    SHF "shf" [Alu, Pure, "9.7.8.7"] "Shifts the 64 bits high:low and keeps 32 of them."
        since("32 3.1").form("^l|r clamp|wrap b32", "=d, low, high, amount:u32");
    PRMT "prmt" [Alu, Pure, "9.7.9.7"] "Picks four bytes out of the eight in a and b."
        since("20 2.0").form("b32 [f4e|b4e|rc8|ecl|ecr|rc16]", "=d, a, b, selector");
    POPC "popc" [Sfu, Pure, "9.7.1.14"] "Counts the bits that are set." since("20 2.0").form("b32|b64", "=d:u32, a");
    CLZ "clz" [Sfu, Pure, "9.7.1.15"] "Counts the leading zeros." since("20 2.0").form("b32|b64", "=d:u32, a");
    BFIND "bfind" [Sfu, Pure, "9.7.1.16"] "Finds the highest bit that differs from the sign."
        since("20 2.0").form("[shiftamt] $long", "=d:u32, a");
    FNS "fns" [Sfu, Pure, "9.7.1.17"] "Finds the n-th set bit, counting from a given place."
        since("30 6.0").form("b32", "=d, mask, base, offset");
    BREV "brev" [Sfu, Pure, "9.7.1.18"] "Reverses the order of the bits." since("20 2.0").form("b32|b64", "=d, a");
    BFE "bfe" [Alu, Pure, "9.7.1.19"] "Extracts a bit field; signed types extend its sign."
        since("20 2.0").form("$long", "=d, a, start:u32(0..255), length:u32(0..255)");
    BFI "bfi" [Alu, Pure, "9.7.1.20"] "Puts a bit field into base."
        since("20 2.0").form("b32|b64", "=d, field, base, start:u32(0..255), length:u32(0..255)");
    SZEXT "szext" [Alu, Pure, "9.7.1.21"] "Extends the low bits of a with zeros or their sign."
        since("70 7.6").form("clamp|wrap $int32", "=d, a, bits:u32");
    BMSK "bmsk" [Alu, Pure, "9.7.1.22"] "Makes a mask of consecutive ones."
        since("70 7.6").form("clamp|wrap b32", "=d:b32, start:u32, length:u32");
}

/// The last type is that of the compared values.
fn comparison_fits_type(words: &[&'static str], types: &[PtxType]) -> Option<&'static str> {
    let compared = *types.last()?;
    let signed = compared.is_signed() || matches!(compared, PtxType::S8x4 | PtxType::S16x2);
    let integer = signed || compared.is_integer() || matches!(compared, PtxType::U8x4 | PtxType::U16x2);
    let untyped = compared == compared.untyped();
    match words[0] {
        "eq" | "ne" => None,
        _ if untyped => Some("untyped bits can only be compared by .eq and .ne"),
        "lt" | "le" | "gt" | "ge" => None,
        "lo" | "ls" | "hi" | "hs" if !integer || signed => Some(".lo, .ls, .hi and .hs compare unsigned integers"),
        "lo" | "ls" | "hi" | "hs" => None,
        _ => integer.then_some("comparisons that consider NaN need a float type"),
    }
}

fn setp(rows: &mut Rows) {
    let slots = |types: &str| format!("$order|$uorder|$forder [$bool] {types}");
    rows.check(comparison_fits_type).gate("f16", "53 4.2").gate("$bhalf", "90 7.8").requires("ftz", "f32|$half");
    rows.form(slots("[ftz] $scalar|f16x2|bf16x2"), "=p:pred pair sink, a, b, c:pred if=$bool");
    rows.form(slots("[ftz] f16"), "=p:pred sink, a, b, c:pred if=$bool");
    rows.form(slots("bf16"), "=p:pred sink, a, b, c:pred reg if=$bool");
}

fn set(rows: &mut Rows) {
    let slots = |types: &str| format!("$order|$uorder|$forder [$bool] {types}");
    let operands = "=d, a:U, b:U, c:pred if=$bool";
    rows.check(comparison_fits_type).gate("f16", "53 4.2").gate("$bhalf", "90 7.8");
    rows.form(slots("$int32|f32 $scalar"), operands).form(slots("ftz $int32|f32 f32"), operands);
    rows.form(slots("f16|bf16 $scalar|f16"), operands).form(slots("ftz f16 f16|f32"), operands);
    rows.form(slots("[ftz] u16|s16|$int32 f16|bf16"), operands).since("6.5").requires("ftz", "f16");
    rows.form(slots("[ftz] f16x2|$int32 f16x2"), operands).gate("$int32", "6.5");
    rows.form(slots("bf16x2|$int32 bf16x2"), operands);
    rows.form("$order|$uorder u8x4|s8x4|u16x2|s16x2", "=d, a, b").since(RUBIN);
}
