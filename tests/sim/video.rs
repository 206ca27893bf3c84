//! The video instructions and the rarer conversions, against values worked out by hand.

use crate::Kernel;

/// The result of an instruction on `%r1`, `%r2` and `%r3` into `%v`.
fn result(instruction: &str, [a, b, c]: [u32; 3]) -> u32 {
    Kernel::new(1, &format!("mov.b32 %r1, {a}; mov.b32 %r2, {b}; mov.b32 %r3, {c}; {instruction};"))
        .on("sm_100a")
        .output()[0]
}

#[test]
fn video_instructions_select_extend_clamp_and_merge() {
    let sources = [0x80ff_7f02, 0x0103_fe05, 0x1122_3344];
    for (instruction, wanted) in [
        ("vadd.u32.u32.u32 %v, %r1.b2, %r2.b0", 260),
        ("vadd.s32.s32.u32 %v, %r1.b2, %r2.b0", 4),
        ("vadd.u32.u32.u32.sat %v.b1, %r1.b2, %r2.b0, %r3", 0x1122_ff44),
        ("vsub.s32.s32.s32.sat %v, %r1, %r2", 0x8000_0000),
        ("vabsdiff.u32.u32.u32.add %v, %r1.b0, %r2.b0, %r3", 0x1122_3347),
        ("vmin.s32.s32.s32.max %v, %r1.h1, %r2.h0, %r1", 0xffff_80ff),
        ("vshl.u32.u32.u32.clamp %v, %r1.b0, %r2.b1", 0),
        ("vshr.s32.s32.u32.wrap %v, %r1, %r2.b1", 0xffff_fffe),
        ("vset.s32.u32.lt %v.h1, %r1.b3, %r2.b3, %r3", 0x0001_3344),
        ("vmad.u32.u32.u32.po.shr7 %v, %r1.b2, %r2.b1, %r3", (255 * 254 + 0x1122_3345) >> 7),
        ("vmad.s32.u32.u32 %v, -%r1.b0, %r2.b0, %r3", 0x1122_333a),
        ("vmad.u32.u32.u32.sat %v, %r1, %r2, %r3", u32::MAX),
        ("vadd4.u32.u32.u32.sat %v, %r1, %r2, %r3", 0x81ff_ff07),
        ("vadd4.s32.s32.s32 %v.b20, %r1.b0123, %r2, %r3", 0x1182_3385),
        ("vabsdiff4.u32.u32.u32.add %v, %r1, %r2, %r3", 0x1122_3344 + 127 + 252 + 127 + 3),
        ("vavrg2.s32.s32.s32 %v, %r1, %r2, %r3", 0xc101_3e84),
        ("vmax2.u32.u32.u32 %v.h0, %r1.h23, %r2.h00, %r3", 0x1122_7f02),
        ("vset4.u32.u32.gt %v, %r1, %r2, %r3", 0x0101_0000),
    ] {
        assert_eq!(result(instruction, sources), wanted, "{instruction}");
    }
}

#[test]
fn a_conversion_of_four_values_rounds_each_by_its_own_random_byte_and_says_what_it_assumes() {
    // These lie a quarter of the way from 1 to the next `e4m3`, and beyond the largest.
    let convert = |random: u32| {
        format!(
            "mov.b32 %r0, 0f3f840000; mov.b32 %r1, 0fc4000000; mov.b32 %r2, {random}; cvt.rs.satfinite.e4m3x4.f32 %v, {{%r0, %r0, %r0, %r1}}, %r2"
        )
    };
    assert_eq!(result(&convert(0xc0bf_00ff), [0; 3]), 0x3938_38fe);
    Kernel::new(1, &format!("{};", convert(0))).on("sm_100a").warns("assumed");
}

#[test]
fn pzo_takes_the_sign_from_a_result_of_zero_alone() {
    let body = "mov.b32 %r0, 0f80000001; mov.b32 %r1, 0fbf800000; cvt.rn.pzo.f16x2.f32 %v, %r0, %r1;";
    Kernel::new(1, body).on("sm_107a").replacing("8.8", "9.4").gives(|_| 0x0000_bc00);
}

#[test]
fn ue5m3_has_no_sign_and_no_infinity() {
    let converted = |modifiers: &str, [high, low]: [f32; 2]| {
        let body = format!(
            ".reg .b16 %h; mov.b32 %r0, {}; mov.b32 %r1, {}; cvt.{modifiers}.ue5m3x2.f32 %h, %r0, %r1; cvt.u32.u16 %v, %h;",
            high.to_bits(),
            low.to_bits()
        );
        Kernel::new(1, &body).on("sm_107a").replacing("8.8", "9.4")
    };
    converted("rn", [-1.0, 1.1875]).gives(|_| 0x787a);
    converted("rp", [1e-9, 114_689.0]).gives(|_| 0x01ff);
    converted("rn.satfinite", [f32::NAN, f32::INFINITY]).gives(|_| 0xfffe);
    converted("rz", [2.0, 1.1875]).replacing("cvt.u32.u16", "cvt.rn.f16x2.ue5m3x2").gives(|_| 0x4000_3c80);
}
