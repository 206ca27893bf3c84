//! The video instructions, whose operands name bytes and halves of their registers.

use super::function::{Function, define};
use super::{ones, sign_extend};
use crate::isa::{Modifier, Opcode, op};

type Binary = fn(i128, i128) -> i128;

/// How the operands are written: the selectors of `d`, `a` and `b`, and whether `a`, `b` and `c` are negated.
pub(crate) struct VideoOperands<'a> {
    pub(crate) selectors: [Option<&'a str>; 3],
    pub(crate) negated: [bool; 3],
}

/// Some bits of `a` with `b` above it.
#[derive(Clone, Copy)]
struct Part {
    shift: u32,
    bits: u32,
    is_signed: bool,
}

impl Part {
    fn of(self, both: u64) -> i128 {
        let field = both >> self.shift & ones(self.bits);
        if self.is_signed { sign_extend(field, self.bits).into() } else { field.into() }
    }

    fn clamp(self, value: i128) -> i128 {
        let highest = i128::from(ones(self.bits - u32::from(self.is_signed)));
        value.clamp(if self.is_signed { -highest - 1 } else { 0 }, highest)
    }
}

#[derive(Clone, Copy)]
struct Video {
    primary: Binary,
    secondary: Option<Binary>,
    /// For each result: where it goes in `d`, and its two sources.
    parts: [Option<[Part; 3]>; 4],
    saturates: bool,
    /// Whether `c` counts as signed.
    is_signed: bool,
}

/// What it does to a pair of parts, and the bits of each if it works on several pairs.
fn primary(opcode: Opcode) -> Option<(Binary, Option<u32>)> {
    use Modifier::{Eq, Ge, Gt, Le, Lt, Ne};
    let families: [(_, Binary); 7] = [
        ([Some(op::VADD), Some(op::VADD2), Some(op::VADD4)], |a, b| a + b),
        ([Some(op::VSUB), Some(op::VSUB2), Some(op::VSUB4)], |a, b| a - b),
        ([Some(op::VABSDIFF), Some(op::VABSDIFF2), Some(op::VABSDIFF4)], |a, b| (a - b).abs()),
        ([Some(op::VMIN), Some(op::VMIN2), Some(op::VMIN4)], i128::min),
        ([Some(op::VMAX), Some(op::VMAX2), Some(op::VMAX4)], i128::max),
        ([None, Some(op::VAVRG2), Some(op::VAVRG4)], |a, b| (a + b + i128::from(a + b >= 0)) >> 1),
        (
            [Some(op::VSET), Some(op::VSET2), Some(op::VSET4)],
            match opcode.which(&[Eq, Ne, Lt, Le, Gt, Ge]) {
                Some(Eq) => |a, b| (a == b).into(),
                Some(Ne) => |a, b| (a != b).into(),
                Some(Lt) => |a, b| (a < b).into(),
                Some(Le) => |a, b| (a <= b).into(),
                Some(Gt) => |a, b| (a > b).into(),
                _ => |a, b| (a >= b).into(),
            },
        ),
    ];
    let scalar: Binary = match (opcode.mnemonic(), opcode.uses(Modifier::Wrap)) {
        (op::VSHL, true) => |a, b| a << (b & 31),
        (op::VSHL, false) => |a, b| a << b.min(32),
        (op::VSHR, true) => |a, b| a >> (b & 31),
        (op::VSHR, false) => |a, b| a >> b.min(32),
        (op::VMAD, _) => |a, b| a * b,
        (own, _) => {
            let width = |names: [_; 3]| {
                names.iter().position(|&name| name == Some(own)).map(|at| [None, Some(16), Some(8)][at])
            };
            return families.into_iter().find_map(|(names, function)| Some((function, width(names)?)));
        }
    };
    Some((scalar, None))
}

pub(crate) fn is_video(opcode: Opcode) -> bool {
    primary(opcode).is_some()
}

/// The numbers in a selector such as `b3210`, lowest part first.
fn digits(selector: &str) -> impl Iterator<Item = u32> {
    selector.chars().rev().filter_map(|digit| digit.to_digit(10))
}

pub(super) fn operation(opcode: Opcode, &VideoOperands { selectors, negated }: &VideoOperands) -> Option<Function> {
    let (primary, width) = primary(opcode)?;
    let signs = match *opcode.types() {
        [d, a, b] => [d, a, b].map(|ty| ty.is_signed()),
        [a, b] => [false, a.is_signed(), b.is_signed()],
        _ => return None,
    };
    let parts = std::array::from_fn(|index| {
        let (index, is_named) =
            (index as u32, |index| selectors[0].is_none_or(|mask| digits(mask).any(|it| it == index)));
        let part = |operand: usize| {
            let (selector, of_b) = (selectors[operand], if operand == 2 { 32 } else { 0 });
            let (shift, bits) = match width {
                Some(bits) => (
                    selector
                        .filter(|_| operand > 0)
                        .and_then(|it| digits(it).nth(index as usize))
                        .map_or(of_b + index * bits, |at| at * bits),
                    bits,
                ),
                None => {
                    let bits = selector.map_or(32, |it| if it.starts_with('b') { 8 } else { 16 });
                    (of_b + bits * selector.and_then(|it| digits(it).next()).unwrap_or(0), bits)
                }
            };
            Part { shift, bits, is_signed: signs[operand] }
        };
        width.map_or(index == 0, |bits| index < 32 / bits && is_named(index)).then(|| [0, 1, 2].map(part))
    });
    let secondary = opcode.which(&[Modifier::Add, Modifier::Min, Modifier::Max]).map(|modifier| match modifier {
        Modifier::Add => i128::wrapping_add as fn(_, _) -> _,
        Modifier::Min => i128::min,
        _ => i128::max,
    });
    let video = Video { primary, secondary, parts, saturates: opcode.uses(Modifier::Sat), is_signed: signs[0] };
    if !opcode.is(op::VMAD) {
        return define!(|a: u64, b: u64, c: u32| video.apply(b << 32 | a, c));
    }
    let scale = if opcode.uses(Modifier::Shr7) { 7 } else { 15 * u32::from(opcode.uses(Modifier::Shr15)) };
    let (negated, plus) = ([negated[0] != negated[1], negated[2]], opcode.uses(Modifier::Po));
    let video = Video { is_signed: signs[1] || signs[2] || negated[0] || negated[1], ..video };
    define!(|a: u64, b: u64, c: u32| video.multiply_add(b << 32 | a, c, negated, plus, scale))
}

impl Video {
    fn whole(&self) -> Part {
        Part { shift: 0, bits: 32, is_signed: self.is_signed }
    }

    #[inline(never)]
    fn apply(&self, both: u64, c: u32) -> u32 {
        self.parts.iter().flatten().fold(c, |d, &[to, a, b]| {
            let value = (self.primary)(a.of(both), b.of(both));
            let (value, mask) =
                (if self.saturates { to.clamp(value) } else { value }, (ones(to.bits) << to.shift) as u32);
            match self.secondary {
                Some(secondary) => secondary(value, self.whole().of(d.into())) as u32,
                None => d & !mask | (value << to.shift) as u32 & mask,
            }
        })
    }

    /// The product may be `negated`, or else `c`.
    #[inline(never)]
    fn multiply_add(&self, both: u64, c: u32, negated: [bool; 2], plus_one: bool, scale: u32) -> u32 {
        let product = self.parts[0].map_or(0, |[_, a, b]| (self.primary)(a.of(both), b.of(both)));
        let (product, c) = match negated {
            [true, _] => (-product, self.whole().of(c.into())),
            [_, true] => (product, -self.whole().of(c.into())),
            _ => (product, self.whole().of(c.into())),
        };
        let sum = (product + c + i128::from(plus_one)) >> scale;
        (if self.saturates { self.whole().clamp(sum) } else { sum }) as u32
    }
}
