//! Floating-point arithmetic.
//!
//! The `.approx` and `.full` forms give the nearest value to the true result. A GPU's answer may differ from that
//! in the last bits, within the error that the ISA allows.

use super::exact::{divide, fused_multiply_add, multiply, square_root};
use super::{Format, Function, Rounding, function, packed};
use crate::isa::Opcode;

const QUIET_F64: u64 = 1 << 51;
/// The `f64` that an invalid operation gives.
const INVALID_F64: u64 = 0xfff8 << 48;

pub(super) fn operation(opcode: Opcode) -> Option<Function> {
    let (format, count) = Format::packed_in(opcode.ty())?;
    let (bits, sign) = (opcode.ty().bits() / count, format.sign());
    let flush = flusher(opcode, format);
    match opcode.family() {
        "abs" => packed(count, bits, move |[a, ..]| flush(a) & !sign),
        "neg" => packed(count, bits, move |[a, ..]| flush(a) ^ sign),
        "copysign" => function(move |[a, b, ..]| a & sign | b & !sign),
        "min" | "max" => extreme(opcode, format, count),
        // The NaN that marks an element outside a tensor has no documented bits.
        "fma" if opcode.has("oob") => None,
        _ if count > 1 && opcode.types().len() > 1 => None,
        _ => arithmetic(opcode, format, count),
    }
}

/// Applies `.ftz`, if the opcode has it.
pub(super) fn flusher(opcode: Opcode, format: Format) -> impl Fn(u64) -> u64 + Copy + use<> {
    let wanted = opcode.has("ftz");
    move |bits| if wanted { format.flush(bits) } else { bits }
}

type Formula = fn([f64; 3], Format, Rounding) -> u64;

fn formula(opcode: Opcode, format: Format) -> Option<Formula> {
    // `f64` has over twice the precision of the narrower formats, so for these operations rounding twice is harmless.
    let native = Rounding::of(opcode) == Rounding::NearestEven && opcode.types().len() == 1;
    Some(match opcode.family() {
        "add" if native => |[a, b, _], to, mode| to.encode(a + b, mode),
        "sub" if native => |[a, b, _], to, mode| to.encode(a - b, mode),
        "mul" if native => |[a, b, _], to, mode| to.encode(a * b, mode),
        "div" if opcode.has("approx") => |[a, b, _], to, mode| {
            // The reciprocal of so large a divisor is flushed to zero.
            let huge = b.abs() > f64::from(1.0 / f32::MIN_POSITIVE);
            to.encode(if huge { a * 0f64.copysign(b) } else { a / b }, mode)
        },
        "div" if native => |[a, b, _], to, mode| to.encode(a / b, mode),
        "rcp" if format == Format::F64 && opcode.has("approx") => |[a, ..], _, _| upper_word(a, |a| 1.0 / a),
        "rsqrt" if format == Format::F64 && opcode.has("ftz") => |[a, ..], _, _| upper_word(a, |a| 1.0 / a.sqrt()),
        "rcp" if native => |[a, ..], to, mode| to.encode(1.0 / a, mode),
        "sqrt" if native => |[a, ..], to, mode| to.encode(a.sqrt(), mode),
        "add" => |[a, b, _], to, mode| fused_multiply_add(a, 1.0, b, to, mode),
        "sub" => |[a, b, _], to, mode| fused_multiply_add(a, 1.0, -b, to, mode),
        "mul" => |[a, b, _], to, mode| multiply(a, b, to, mode),
        "fma" | "mad" => |[a, b, c], to, mode| fused_multiply_add(a, b, c, to, mode),
        "div" => |[a, b, _], to, mode| divide(a, b, to, mode),
        "rcp" => |[a, ..], to, mode| divide(1.0, a, to, mode),
        "sqrt" => |[a, ..], to, mode| square_root(a, to, mode),
        "rsqrt" => |[a, ..], to, mode| to.encode(1.0 / a.sqrt(), mode),
        "sin" => |[a, ..], to, mode| to.encode(libm::sin(a), mode),
        "cos" => |[a, ..], to, mode| to.encode(libm::cos(a), mode),
        "lg2" => |[a, ..], to, mode| to.encode(libm::log2(a), mode),
        "ex2" => |[a, ..], to, mode| to.encode(libm::exp2(a), mode),
        "tanh" => |[a, ..], to, mode| to.encode(libm::tanh(a), mode),
        _ => return None,
    })
}

/// The coarse `f64` approximations read and write only the upper 32 bits.
fn upper_word(a: f64, function: fn(f64) -> f64) -> u64 {
    const UPPER: u64 = u64::MAX << 32;
    function(f64::from_bits(a.to_bits() & UPPER)).to_bits() & UPPER
}

fn arithmetic(opcode: Opcode, format: Format, count: u32) -> Option<Function> {
    let (formula, rounding, flush) = (formula(opcode, format)?, Rounding::of(opcode), flusher(opcode, format));
    let (saturate, relu) = (opcode.has("sat"), opcode.has("relu"));
    let source_format = |at: usize| opcode.operands().get(at + 1).and_then(|spec| Format::of(spec.ty()));
    let formats: [Format; 3] = std::array::from_fn(|at| source_format(at).unwrap_or(format));
    packed(count, opcode.ty().bits() / count, move |sources| {
        let values: [f64; 3] = std::array::from_fn(|at| formats[at].decode(flush(sources[at])));
        let result = flush(formula(values, format, rounding));
        if format == Format::F64 && format.is_nan(result) {
            // Hosts differ in which payload they pass on.
            values.iter().find(|value| value.is_nan()).map_or(INVALID_F64, |value| value.to_bits() | QUIET_F64)
        } else if saturate {
            format.saturate(result)
        } else if relu {
            format.relu(result)
        } else {
            result
        }
    })
}

fn extreme(opcode: Opcode, format: Format, count: u32) -> Option<Function> {
    let (largest, nan_wins, xor_sign) = (opcode.family() == "max", opcode.has("NaN"), opcode.has("xorsign"));
    let kept = if opcode.has("abs") { !format.sign() } else { u64::MAX };
    let (flush, has_third) = (flusher(opcode, format), opcode.operands().len() == 4);
    let choose = move |a: u64, b: u64| match (format.is_nan(a), format.is_nan(b)) {
        (false, false) if format.decode(a).total_cmp(&format.decode(b)).is_gt() == largest => a,
        (false, false) => b,
        (true, false) if !nan_wins => b,
        (false, true) if !nan_wins => a,
        _ => format.nan(),
    };
    packed(count, opcode.ty().bits() / count, move |[a, b, c, ..]| {
        let mut result = choose(flush(a) & kept, flush(b) & kept);
        if has_third {
            result = choose(result, flush(c) & kept);
        }
        if xor_sign && !format.is_nan(result) { result | (a ^ b) & format.sign() } else { result }
    })
}
