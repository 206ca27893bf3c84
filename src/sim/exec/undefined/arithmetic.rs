//! What arithmetic and exchanges among lanes do to undefined bits.
//!
//! Where bits only move, the operation is tried with the undefined ones flipped, and those of the result that change
//! are undefined. So no instruction needs a rule of its own.

use super::marks::{Cause, Source};
use crate::lanes::{self, Row, Slot};
use crate::semantics::MAX_SOURCES;
use crate::sim::exec::{Collective, Exchange, Executor};
use crate::sim::program::{Kind, Op, Program, Spread, ZERO};

/// The rows that an operation reads, and those that it writes. [`ZERO`] stands for none.
#[inline(always)]
fn rows_of(program: &Program, op: &Op) -> ([Slot; 2 * MAX_SOURCES], [Slot; 2]) {
    let ([d, a, b, c], mut sources) = ([op.d, op.a, op.b, op.c].map(|slot| slot as usize), [ZERO; 2 * MAX_SOURCES]);
    let (read, results) = match op.kind {
        Kind::Scalar => {
            let (scalar, operands, _) = &program.scalars[a];
            let high = if scalar.masks().1 >> 32 != 0 { operands.result + 1 } else { ZERO };
            sources.copy_from_slice(operands.sources.as_flattened());
            return (sources, [operands.result, high]);
        }
        Kind::Field | Kind::FieldSigned => ([a, ZERO, ZERO, ZERO], [d, ZERO]),
        Kind::Join => ([a, b, ZERO, ZERO], [d, ZERO]),
        Kind::Pair | Kind::SignExtend64 => ([a, b, ZERO, ZERO], [d, d + 1]),
        Kind::Add64 => ([a, a + 1, b, b + 1], [d, d + 1]),
        _ => ([a, b, c, ZERO], [d, ZERO]),
    };
    sources[..4].copy_from_slice(&read);
    (sources, results)
}

/// These bits, and all that a carry from them can reach.
fn upwards(bits: u64) -> u64 {
    bits | bits.wrapping_neg()
}

fn all_if(bits: u64, all: u64) -> u64 {
    if bits != 0 { all } else { 0 }
}

impl Executor<'_> {
    #[inline(always)]
    pub(super) fn is_marked(&self, op: &Op) -> bool {
        let ((sources, results), marks) = (rows_of(&self.machine.program, op), &self.warp.undefined);
        marks.has(op.guard as usize) || results.iter().chain(&sources).any(|&slot| marks.has(slot))
    }

    /// The guard holds in `lanes`, of those that are `together`.
    pub(super) fn follow_arithmetic(&mut self, op: &Op, together: u32, lanes: u32) {
        let ((sources, results), marks) = (rows_of(&self.machine.program, op), &self.warp.undefined);
        let (guard, mut bits) = (marks.row(op.guard as usize), [0; 32]);
        let unsure = together & lanes::mask(|lane| guard[lane] != 0);
        let mut source = marks.first_source(sources, lanes, self.pc);
        if source.is_some() {
            let (rows, mut computes) = (sources.map(|slot| marks.row(slot)), false);
            for lane in lanes::each(lanes).filter(|&lane| rows.iter().any(|row| row[lane] != 0)) {
                let (values, undefined) =
                    (sources.map(|slot| self.registers[slot][lane]), std::array::from_fn(|at| rows[at][lane]));
                let is_computed;
                (bits[lane], is_computed) = self.spread(op, values, undefined);
                computes |= is_computed;
            }
            source = source.map(|source| if computes { source.computed() } else { source });
        }
        lanes::each(unsure).for_each(|lane| bits[lane] = self.result_bits(op));
        let source = marks.first_source([op.guard as usize], together, self.pc).map(Source::computed).or(source);
        for (half, slot) in results.into_iter().enumerate().filter(|&(_, slot)| slot != ZERO) {
            self.warp.undefined.set(slot, lanes | unsure, bits.map(|bits| (bits >> (32 * half)) as u32), source);
        }
    }

    fn result_bits(&self, op: &Op) -> u64 {
        if op.kind == Kind::Scalar { self.machine.program.scalars[op.a as usize].0.masks().1 } else { u64::MAX }
    }

    /// The undefined bits of one lane's result, and whether it counts as computed from them.
    fn spread(&self, op: &Op, values: [u32; 2 * MAX_SOURCES], undefined: [u32; 2 * MAX_SOURCES]) -> (u64, bool) {
        let wide = |halves: [u32; 2 * MAX_SOURCES]| -> [u64; MAX_SOURCES] { bytemuck::cast(halves) };
        let ([x, y, z, ..], [a, b, c, ..]) = (values, undefined);
        let moved = match op.kind {
            Kind::Move => a,
            Kind::And => a & b | a & y | b & x,
            Kind::Or => a & b | a & !y | b & !x,
            Kind::Xor => a | b,
            Kind::ShiftLeft if b == 0 => a.unbounded_shl(y),
            Kind::Select if c == 0 => {
                if z != 0 {
                    a
                } else {
                    b
                }
            }
            Kind::Select => return ((a | b | x ^ y).into(), true),
            Kind::Field => a << op.b >> op.c,
            Kind::FieldSigned => ((a as i32) << op.b >> op.c) as u32,
            Kind::Join => a & !(u32::MAX << op.c) | b << op.c,
            Kind::Pair => return (wide(undefined)[0], false),
            Kind::SignExtend64 => return (a as i32 as u64, false),
            Kind::Add | Kind::Subtract => return (upwards((a | b).into()), true),
            Kind::MultiplyAdd => {
                let by = |factor: u32, bits: u32, other: u32| other.unbounded_shl((factor | bits).trailing_zeros());
                return (upwards((by(y, b, a) | by(x, a, b) | c).into()), true);
            }
            Kind::Add64 => return (upwards(wide(undefined)[0] | wide(undefined)[1]), true),
            Kind::Equal | Kind::AtLeast => return (1, true),
            Kind::Scalar => {
                let (scalar, _, spread) = &self.machine.program.scalars[op.a as usize];
                let ((masks, all), values, undefined) = (scalar.masks(), wide(values), wide(undefined));
                let any = undefined.iter().zip(masks).fold(0, |any, (bits, mask)| any | bits & mask);
                let flipped: [u64; MAX_SOURCES] = std::array::from_fn(|at| values[at] ^ undefined[at]);
                let bits = match spread {
                    Spread::Moves | Spread::Packs => scalar.eval(&values) ^ scalar.eval(&flipped),
                    Spread::Halves => all_if(any & 0xffff, 0xffff) | all_if(any >> 16, 0xffff_0000),
                    Spread::All => all_if(any, all),
                };
                return (bits, *spread != Spread::Moves);
            }
            _ => return (u64::MAX, true),
        };
        (moved.into(), false)
    }

    /// `compute` gives the `results` from the `sources`.
    #[inline(never)]
    pub(in crate::sim::exec) fn follow_exchange(
        &mut self,
        groups: &[(&Collective, u32)],
        mut sources: [Row; 3],
        results: &[Row; 2],
        compute: impl Fn(&[Row; 3]) -> [Row; 2],
    ) {
        let (exchange, present) = (groups[0].0.exchange, groups.iter().fold(0, |present, (_, lanes)| present | lanes));
        let (marks, mut source) = (&self.warp.undefined, None);
        for &(collective, lanes) in groups {
            source = source.or(marks.first_source(collective.sources, lanes, self.pc));
            for (row, bits) in sources.iter_mut().zip(collective.sources.map(|slot| marks.row(slot))) {
                lanes::assign(row, lanes, lanes::row(|lane| row[lane] ^ bits[lane]));
            }
        }
        if exchange.is_shuffle() && present != lanes::ALL {
            lanes::each(!present).for_each(|lane| sources[0][lane] ^= u32::MAX);
            source = Some(
                source.map_or(Source::new(Cause::AbsentLane, Some(self.pc)), |it| Source { is_certain: false, ..it }),
            );
        }
        let moves = exchange.is_shuffle() || matches!(exchange, Exchange::Transpose);
        let source = source.map(|source| if moves { source } else { source.computed() });
        let tried = if source.is_some() { compute(&sources) } else { *results };
        for (at, (results, tried)) in results.iter().zip(tried).enumerate() {
            for (slot, lanes) in groups.iter().filter_map(|(collective, lanes)| Some((collective.results[at]?, *lanes)))
            {
                self.warp.undefined.set(slot, lanes, lanes::row(|lane| results[lane] ^ tried[lane]), source);
            }
        }
        self.refresh_following();
    }
}
