//! The video instructions, which work on the bytes and half-words of a register.

use crate::isa::notation::{Rows, families};

const THREE_TYPES: &str = "$int32 $int32 $int32";
const PACKED: &str = "$int32 $int32 $int32 [sat|add]";
const HALVES: &str = "=d:u32 sel=half_mask, a:u32 reg sel=halves, b:u32 reg sel=halves, c:u32 reg";
const BYTES: &str = "=d:u32 sel=byte_mask, a:u32 reg sel=bytes, b:u32 reg sel=bytes, c:u32 reg";

/// The test for the selectors that an operand accepts, such as `b2` in `%r1.b2`.
pub(in crate::isa) fn selector(kind: &str) -> fn(&str) -> bool {
    fn digits(text: &str, prefix: char, count: usize, below: u8) -> bool {
        text.strip_prefix(prefix)
            .is_some_and(|rest| rest.len() == count && rest.bytes().all(|d| (b'0'..b'0' + below).contains(&d)))
    }
    match kind {
        "part" => |text| digits(text, 'b', 1, 4) || digits(text, 'h', 1, 2),
        "halves" => |text| digits(text, 'h', 2, 4),
        "bytes" => |text| digits(text, 'b', 4, 8),
        "half_mask" => |text| matches!(text, "h0" | "h1" | "h10"),
        "byte_mask" => {
            |text| (1..=4).any(|count| digits(text, 'b', count, 4)) && text.as_bytes()[1..].is_sorted_by(|a, b| a > b)
        }
        _ => panic!("`{kind}` in the table is no kind of selector"),
    }
}

/// Plain, with a second operation on c, or merged into a part of c.
fn scalar_forms(rows: &mut Rows, slots: &str) {
    const SOURCES: &str = "a:u32 sel=part, b:u32 sel=part";
    rows.since("20 2.0").form(format!("{slots} [add|min|max]"), format!("=d:u32, {SOURCES}, c:u32 if=add|min|max"));
    rows.form(slots.to_owned(), format!("=d:u32 sel=part part!, {SOURCES}, c:u32"));
    rows.form(slots.to_owned(), format!("=d:u32, {SOURCES}, c:u32"));
    rows.undocumented("", "the manual has a fourth operand only with a second operation or a part of d");
}

families! {
    VADD "vadd" [Alu, Pure, "9.7.18.1.1"] "Adds parts of two registers." with(scalar_arithmetic);
    VSUB "vsub" [Alu, Pure, "9.7.18.1.1"] "Subtracts parts of two registers." with(scalar_arithmetic);
    VABSDIFF "vabsdiff" [Alu, Pure, "9.7.18.1.1"] "Gives the distance between parts of two registers."
        with(scalar_arithmetic);
    VMIN "vmin" [Alu, Pure, "9.7.18.1.1"] "Takes the smaller of parts of two registers." with(scalar_arithmetic);
    VMAX "vmax" [Alu, Pure, "9.7.18.1.1"] "Takes the larger of parts of two registers." with(scalar_arithmetic);
    VSHL "vshl" [Alu, Pure, "9.7.18.1.2"] "Shifts a part of a register left." with(shift);
    VSHR "vshr" [Alu, Pure, "9.7.18.1.2"] "Shifts a part of a register right." with(shift);
    VSET "vset" [Alu, Pure, "9.7.18.1.4"] "Compares parts of two registers."
        with(|rows| scalar_forms(rows, "$int32 $int32 $order"));
    VMAD "vmad" [IntMultiply, Pure, "9.7.18.1.3"] "Multiplies parts of two registers and adds c." with(vmad);
    VADD2 "vadd2" [Alu, Pure, "9.7.18.2.1"] "Adds packed integers." since("30 3.0").form(PACKED, HALVES);
    VSUB2 "vsub2" [Alu, Pure, "9.7.18.2.1"] "Subtracts packed integers." since("30 3.0").form(PACKED, HALVES);
    VAVRG2 "vavrg2" [Alu, Pure, "9.7.18.2.1"] "Averages packed integers." since("30 3.0").form(PACKED, HALVES);
    VABSDIFF2 "vabsdiff2" [Alu, Pure, "9.7.18.2.1"] "Gives the distances between packed integers."
        since("30 3.0").form(PACKED, HALVES);
    VMIN2 "vmin2" [Alu, Pure, "9.7.18.2.1"] "Takes the smaller of packed integers."
        since("30 3.0").form(PACKED, HALVES);
    VMAX2 "vmax2" [Alu, Pure, "9.7.18.2.1"] "Takes the larger of packed integers."
        since("30 3.0").form(PACKED, HALVES);
    VSET2 "vset2" [Alu, Pure, "9.7.18.2.2"] "Compares packed integers."
        since("30 3.0").form("$int32 $int32 $order [add]", HALVES);
    VADD4 "vadd4" [Alu, Pure, "9.7.18.2.3"] "Adds packed integers." since("30 3.0").form(PACKED, BYTES);
    VSUB4 "vsub4" [Alu, Pure, "9.7.18.2.3"] "Subtracts packed integers." since("30 3.0").form(PACKED, BYTES);
    VAVRG4 "vavrg4" [Alu, Pure, "9.7.18.2.3"] "Averages packed integers." since("30 3.0").form(PACKED, BYTES);
    VABSDIFF4 "vabsdiff4" [Alu, Pure, "9.7.18.2.3"] "Gives the distances between packed integers."
        since("30 3.0").form(PACKED, BYTES);
    VMIN4 "vmin4" [Alu, Pure, "9.7.18.2.3"] "Takes the smaller of packed integers."
        since("30 3.0").form(PACKED, BYTES);
    VMAX4 "vmax4" [Alu, Pure, "9.7.18.2.3"] "Takes the larger of packed integers." since("30 3.0").form(PACKED, BYTES);
    VSET4 "vset4" [Alu, Pure, "9.7.18.2.4"] "Compares packed integers."
        since("30 3.0").form("$int32 $int32 $order [add]", BYTES);
}

fn vmad(rows: &mut Rows) {
    rows.since("20 2.0");
    rows.form(format!("{THREE_TYPES} [sat] [shr7|shr15]"), "=d:u32, a:u32 sel=part neg, b:u32 sel=part neg, c:u32 neg");
    rows.form(format!("{THREE_TYPES} po [sat] [shr7|shr15]"), "=d:u32, a:u32 sel=part, b:u32 sel=part, c:u32");
}

fn scalar_arithmetic(rows: &mut Rows) {
    scalar_forms(rows, &format!("{THREE_TYPES} [sat]"));
}

fn shift(rows: &mut Rows) {
    scalar_forms(rows, "$int32 $int32 u32 [sat] clamp|wrap");
}
