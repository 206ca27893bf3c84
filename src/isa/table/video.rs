//! The video instructions, which work on the bytes and half-words of a register.

use crate::isa::Effect::Pure;
use crate::isa::Unit::{Alu, IntMultiply};
use crate::isa::notation::{Rows, Table};

const THREE_TYPES: &str = "$int32 $int32 $int32";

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

pub(super) fn rows(table: &mut Table) {
    for (name, help) in [
        ("vadd", "Adds parts of two registers."),
        ("vsub", "Subtracts parts of two registers."),
        ("vabsdiff", "Gives the distance between parts of two registers."),
        ("vmin", "Takes the smaller of parts of two registers."),
        ("vmax", "Takes the larger of parts of two registers."),
    ] {
        scalar_forms(&mut table.family(name, Alu, Pure, help), &format!("{THREE_TYPES} [sat]"));
    }
    for (name, help) in [("vshl", "Shifts a part of a register left."), ("vshr", "Shifts a part of a register right.")]
    {
        scalar_forms(&mut table.family(name, Alu, Pure, help), "$int32 $int32 u32 [sat] clamp|wrap");
    }
    scalar_forms(&mut table.family("vset", Alu, Pure, "Compares parts of two registers."), "$int32 $int32 $order");
    let mut vmad = table.family("vmad", IntMultiply, Pure, "Multiplies parts of two registers and adds c.");
    vmad.since("20 2.0");
    vmad.form(format!("{THREE_TYPES} [sat] [shr7|shr15]"), "=d:u32, a:u32 sel=part neg, b:u32 sel=part neg, c:u32 neg");
    vmad.form(format!("{THREE_TYPES} po [sat] [shr7|shr15]"), "=d:u32, a:u32 sel=part, b:u32 sel=part, c:u32");

    for (lanes, mask, parts) in [(2, "half_mask", "halves"), (4, "byte_mask", "bytes")] {
        let operands = || format!("=d:u32 sel={mask}, a:u32 reg sel={parts}, b:u32 reg sel={parts}, c:u32 reg");
        for (name, help) in [
            ("vadd", "Adds packed integers."),
            ("vsub", "Subtracts packed integers."),
            ("vavrg", "Averages packed integers."),
            ("vabsdiff", "Gives the distances between packed integers."),
            ("vmin", "Takes the smaller of packed integers."),
            ("vmax", "Takes the larger of packed integers."),
        ] {
            let mut rows = table.family(format!("{name}{lanes}"), Alu, Pure, help);
            rows.since("30 3.0").form(format!("{THREE_TYPES} [sat|add]"), operands());
        }
        let mut compare = table.family(format!("vset{lanes}"), Alu, Pure, "Compares packed integers.");
        compare.since("30 3.0").form("$int32 $int32 $order [add]", operands());
    }
}
