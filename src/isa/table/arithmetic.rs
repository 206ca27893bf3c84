//! Integer and floating-point arithmetic.

use super::{RUBIN, UNLISTED};
use crate::isa::Cost;
use crate::isa::notation::{Rows, families};

const UNARY: &str = "=d, a";
const BINARY: &str = "=d, a, b";
const TERNARY: &str = "=d, a, b, c";
/// Targets with arithmetic on four bytes at once.
const PACKED_BYTES: &str = "107f,120f 9.2";
/// Targets with arithmetic on four FP8, FP6 or FP4 values at once.
const PACKED_NARROW: &str = "100a,103a 9.4";

families! {
    ADD "add" [F32, Pure, "9.7.1.1"] "Adds two values." with(sum);
    SUB "sub" [F32, Pure, "9.7.1.2"] "Subtracts b from a." with(sum);
    MUL "mul" [IntMultiply, Pure, "9.7.1.3"] "Multiplies. Integers keep the low, high or whole product." with(mul);
    MAD "mad" [IntMultiply, Pure, "9.7.1.4"] "Multiplies a by b and adds c." with(mad);
    FMA "fma" [F32, Pure, "9.7.3.6"] "Computes a * b + c with a single rounding." with(fma);
    CLMAD "clmad" [IntMultiply, Pure, UNLISTED] "Multiplies without carries, then adds c by exclusive or."
        since("80 9.3").form("^lo|hi u64", TERNARY);
    MUL24 "mul24" [IntMultiply, Pure, "9.7.1.5"] "Multiplies 24-bit integers." form("^lo|hi $int32", BINARY);
    MAD24 "mad24" [IntMultiply, Pure, "9.7.1.6"] "Multiplies 24-bit integers and adds c."
        form("^lo|hi [sat] $int32", TERNARY).requires("sat", "hi s32");
    SAD "sad" [Alu, Pure, "9.7.1.7"] "Adds the distance between a and b to c." form("$int", TERNARY);
    DP4A "dp4a" [IntMultiply, Pure, "9.7.1.23"] "Adds the dot product of four bytes to c."
        since("61 5.0").form("$int32 $int32", "=d, a, b:U, c");
    DP2A "dp2a" [IntMultiply, Pure, "9.7.1.24"] "Adds the dot product of two halves and two bytes to c."
        since("61 5.0").form("^lo|hi $int32 $int32", "=d, a, b:U, c");
    ADDC "addc" [Alu, Carry, "9.7.2.2"] "Adds with the carry flag."
        form("[cc] $long", BINARY).gate("u64|s64", "20 4.3");
    SUBC "subc" [Alu, Carry, "9.7.2.4"] "Subtracts, and one more unless the carry flag is set."
        form("[cc] $long", BINARY).gate("u64|s64", "20 4.3");
    MADC "madc" [IntMultiply, Carry, "9.7.2.6"] "Multiplies, then adds c and the carry flag."
        since("20 3.0").form("^lo|hi [cc] $long", TERNARY).gate("u64|s64", "4.3");
    ABS "abs" [F32, Pure, "9.7.1.10"] "Takes the magnitude." with(|rows| sign(rows, "53 6.5"));
    NEG "neg" [F32, Pure, "9.7.1.11"] "Changes the sign."
        with(|rows| sign(rows, "53 6.0")).form("s8x4", UNARY).since(PACKED_BYTES);
    MIN "min" [Alu, Pure, "9.7.1.12"] "Takes the smaller value. A NaN loses, unless .NaN is given." with(extreme);
    MAX "max" [Alu, Pure, "9.7.1.13"] "Takes the larger value. A NaN loses, unless .NaN is given." with(extreme);
    COPYSIGN "copysign" [Alu, Pure, "9.7.3.2"] "Gives b with the sign of a." since("20 2.0").form("f32|f64", BINARY);
    TESTP "testp" [Alu, Pure, "9.7.3.1"] "Tests which class of float a value is in."
        since("20 2.0").form("finite|infinite|number|notanumber|normal|subnormal f32|f64", "=p:pred, a");
    DIV "div" [Sfu, Pure, "9.7.1.8"] "Divides a by b. Exact forms become a sequence of instructions."
        cost(Cost::Quotient).form("$int", BINARY).form("$rnd|approx [ftz] f32", BINARY).form("^full [ftz] f32", BINARY)
        .form("$rnd f64", BINARY);
    REM "rem" [Sfu, Pure, "9.7.1.9"] "Gives the remainder of an integer division."
        cost(Cost::Quotient).form("$int", BINARY);
    RCP "rcp" [Sfu, Pure, "9.7.3.13"] "Gives 1 / a."
        cost(Cost::Quotient).form("$rnd|approx [ftz] f32", UNARY).form("$rnd|approx [ftz] f64", UNARY)
        .requires("approx", "ftz").undocumented("$rnd ftz", "the manual has .ftz on .f64 only with .approx");
    SQRT "sqrt" [Sfu, Pure, "9.7.3.15"] "Gives the square root."
        cost(Cost::Quotient).form("$rnd|approx [ftz] f32", UNARY).form("$rnd f64", UNARY);
    RSQRT "rsqrt" [Sfu, Pure, "9.7.3.16"] "Approximates 1 / sqrt(a)."
        form("approx [ftz] f32|f64", UNARY).gate("ftz f64", "20 4.0");
    SIN "sin" [Sfu, Pure, "9.7.3.18"] "Approximates the sine of an angle in radians." form("approx [ftz] f32", UNARY);
    COS "cos" [Sfu, Pure, "9.7.3.19"] "Approximates the cosine of an angle in radians."
        form("approx [ftz] f32", UNARY);
    LG2 "lg2" [Sfu, Pure, "9.7.3.20"] "Approximates the logarithm to base 2." form("approx [ftz] f32", UNARY);
    EX2 "ex2" [Sfu, Pure, "9.7.3.21"] "Approximates 2 to the power of a."
        form("approx [ftz] f32", UNARY).form("approx $half", UNARY).since("75 7.0").form("approx ftz $bhalf", UNARY)
        .since("90 7.8");
    TANH "tanh" [Sfu, Pure, "9.7.3.22"] "Approximates the hyperbolic tangent."
        since("75 7.0").form("approx f32|$half|$bhalf", UNARY).gate("$bhalf", "90 7.8");
}

/// The float forms that `add`, `sub` and `mul` have in common.
fn float_forms(rows: &mut Rows) {
    rows.form("[$rnd] [ftz] [sat] f32", BINARY);
    rows.form("[$rnd] f64", BINARY);
    rows.form("[$rnd] [ftz] f32x2", BINARY);
    rows.form("[rn] [ftz] [sat] $half", BINARY).since("53 4.2");
    rows.form("[rn] $bhalf", BINARY).since("90 7.8");
}

/// From pairs of `f32` to pairs of 16-bit floats.
fn narrowing_pairs(rows: &mut Rows) {
    rows.form("rz [ftz] f16x2|bf16x2 f32x2 f32x2", "=d, a:U, b:U").since(RUBIN).together("ftz", "f16x2");
}

fn sum(rows: &mut Rows) {
    rows.form("[sat] $int", BINARY).requires("sat", "s32");
    rows.form("cc $long", BINARY).gate("u64|s64", "20 4.3");
    if rows.is(ADD) {
        rows.form("u16x2|s16x2", BINARY).since("90 8.0");
        rows.form("sat u32|u16x2|s16x2", BINARY).since(PACKED_BYTES);
    }
    rows.form("[sat] u8x4|s8x4", BINARY).since(PACKED_BYTES);
    float_forms(rows);
    rows.form("[$rnd] [sat] f32 f16|bf16", "=d, a:U, b").since("100 8.6");
    rows.form("[$rnd] f32x2 f16x2|bf16x2 f32x2", "=d, a:U, b").since(RUBIN);
    narrowing_pairs(rows);
    rows.form("[rn] [satfinite] $fp8x4 $narrowx4", "=d, a:U, b").since(PACKED_NARROW);
}

fn mul(rows: &mut Rows) {
    rows.form("^lo|hi $int", BINARY).form("^wide u16|s16|$int32", "=d:2T, a, b");
    float_forms(rows);
    narrowing_pairs(rows);
    for types in ["f16x2 f16x2 bf16x2", "bf16x2 bf16x2 f16x2"] {
        rows.form(types, "=d, a, b:V").since(RUBIN);
    }
    rows.form("[rn] [satfinite] $fp8x4 $narrowx4 $narrowx4", "=d, a:U, b:V").since(PACKED_NARROW);
}

fn mad(rows: &mut Rows) {
    rows.form("^lo|hi [sat] $int", TERNARY).requires("sat", "hi s32");
    rows.form("^wide u16|s16|$int32", "=d:2T, a, b, c:2T");
    rows.form("^lo|hi cc $long", TERNARY).since("20 3.0").gate("u64|s64", "4.3");
    rows.form("[$rnd] [ftz] [sat] f32", TERNARY).until("!$rnd", 20, "3.1", "add a rounding mode such as .rn");
    rows.form("$rnd f64", TERNARY);
}

fn fma(rows: &mut Rows) {
    rows.form("$rnd [ftz] [sat] f32", TERNARY).since("20 2.0");
    rows.form("$rnd f64", TERNARY).form("$rnd [ftz] f32x2", TERNARY);
    rows.form("rn [oob] [ftz] [sat] [relu] $half", TERNARY).since("53 4.2").requires("sat", "!relu");
    rows.gate("relu", "80 7.0").gate("oob", "90 8.1").requires("oob", "!ftz");
    rows.form("$rnd [oob] [relu] $bhalf", TERNARY).since("80 7.0").gate("oob", "90 8.1");
    rows.undocumented("!rn", "the manual has only .rn");
    rows.form("$rnd [sat] f32 f16|bf16", "=d, a:U, b:U, c").since("100 8.6");
    rows.form("$rnd f32x2 f16x2|bf16x2 f32x2 f32x2", "=d, a:U, b, c").since(RUBIN);
    rows.form("[rn] [satfinite] $fp8x4 $narrowx4 $narrowx4", "=d, a:U, b:V, c").since(PACKED_NARROW);
}

fn sign(rows: &mut Rows, half: &str) {
    rows.form("$signed|f64", UNARY).form("[ftz] f32", UNARY);
    rows.form("[ftz] $half", UNARY).since(half).form("$bhalf", UNARY).since("80 7.0");
}

fn extreme(rows: &mut Rows) {
    rows.gate("NaN", "80 7.0").gate("xorsign", "86 7.2").gate("relu|u16x2|s16x2", "90 8.0");
    rows.form("[relu] $int|u16x2|s16x2|u8x4|s8x4", BINARY).requires("relu", "s32|s16x2|s8x4");
    rows.gate("u8x4|s8x4", PACKED_BYTES);
    rows.form("[ftz] [NaN] [xorsign] [abs] f32|$half|$bhalf", BINARY).together("xorsign", "abs");
    rows.gate("$half|$bhalf", "80 7.0").requires("ftz", "!$bhalf");
    rows.form("[ftz] [NaN] [abs] f32", TERNARY).since("100 8.8").form("f64", BINARY);
}
