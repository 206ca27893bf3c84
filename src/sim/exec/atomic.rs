//! `atom` and `red`. Kernels that use them on global memory run on one host thread, so plain updates do.

use super::Executor;
use super::access::{Poll, words_of};
use super::place::Place;
use crate::isa::{Access, MemoryOrder, Modifier, Opcode};
use crate::lanes::{self, Slot};
use crate::semantics::{Format, Rounding, ones, sign_extend};
use crate::sim::event::{Route, Touch};
use crate::sim::fault::Step;
use crate::sim::program::Pointer;
use crate::types::PtxType;

/// How a value in memory is combined with an operand.
#[derive(Debug, Clone, Copy)]
pub(in crate::sim) struct Update {
    /// The modifier that names it, or `exch` for a plain store.
    operation: Modifier,
    format: Option<Format>,
    element_bits: u32,
    is_signed: bool,
    keeps_subnormals: bool,
}

impl Update {
    pub(in crate::sim) fn of(opcode: Opcode, ty: PtxType) -> Option<Self> {
        let operation = opcode
            .which(&[
                Modifier::Add,
                Modifier::Inc,
                Modifier::Dec,
                Modifier::Min,
                Modifier::Max,
                Modifier::And,
                Modifier::Or,
                Modifier::Xor,
                Modifier::Cas,
            ])
            .unwrap_or(Modifier::Exch);
        let packed = Format::packed_in(ty);
        let element_bits = ty.bits() / packed.map_or(1, |(_, count)| count);
        let (format, keeps_subnormals) = (packed.map(|(format, _)| format), opcode.uses(Modifier::Noftz));
        Some(Self { operation, format, element_bits, is_signed: ty.is_signed(), keeps_subnormals })
    }

    /// Whether the old value counts.
    pub(in crate::sim) fn combines(&self) -> bool {
        self.operation != Modifier::Exch
    }

    pub(super) fn apply(&self, memory: &mut [u8], operand: &[u8], is_global: bool) {
        if let Modifier::Exch | Modifier::Cas = self.operation {
            return memory.copy_from_slice(operand);
        }
        let size = self.element_bits as usize / 8;
        let value = |bytes: &[u8]| bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
        for (element, operand) in memory.chunks_exact_mut(size).zip(operand.chunks_exact(size)) {
            let (old, operand) = (value(element), value(operand));
            let new =
                self.format.map_or_else(|| self.integer(old, operand), |it| self.float(it, old, operand, is_global));
            element.copy_from_slice(&new.to_le_bytes()[..size]);
        }
    }

    fn integer(&self, old: u64, operand: u64) -> u64 {
        let key =
            |bits: &u64| if self.is_signed { sign_extend(*bits, self.element_bits).into() } else { i128::from(*bits) };
        ones(self.element_bits)
            & match self.operation {
                Modifier::Add => old.wrapping_add(operand),
                Modifier::Inc if old >= operand => 0,
                Modifier::Inc => old + 1,
                Modifier::Dec if old == 0 || old > operand => operand,
                Modifier::Dec => old - 1,
                Modifier::Min => std::cmp::min_by_key(old, operand, key),
                Modifier::Max => std::cmp::max_by_key(old, operand, key),
                Modifier::And => old & operand,
                Modifier::Or => old | operand,
                _ => old ^ operand,
            }
    }

    fn float(&self, format: Format, old: u64, operand: u64, is_global: bool) -> u64 {
        // In global memory, and only there, an `f32` sum flushes subnormals.
        let flushes = is_global && format == Format::F32 && !self.keeps_subnormals;
        let flush = |bits: u64| if flushes { format.flush(bits) } else { bits };
        let (a, b) = (format.decode(flush(old)), format.decode(flush(operand)));
        let value = match self.operation {
            Modifier::Add => a + b,
            _ if a.is_nan() => b,
            _ if b.is_nan() => a,
            Modifier::Min => std::cmp::min_by(a, b, f64::total_cmp),
            _ => std::cmp::max_by(a, b, f64::total_cmp),
        };
        flush(format.encode(value, Rounding::NearestEven))
    }
}

#[derive(Debug)]
pub(in crate::sim) struct Atomic {
    pub(in crate::sim) pointer: Pointer,
    pub(in crate::sim) size: u32,
    pub(in crate::sim) update: Update,
    pub(in crate::sim) order: MemoryOrder,
    /// A row for each word.
    pub(in crate::sim) operand: Vec<Slot>,
    /// For `cas`.
    pub(in crate::sim) expected: Vec<Slot>,
    /// For `atom`.
    pub(in crate::sim) old: Vec<Slot>,
    /// What `st.async` and `red.async` signal.
    pub(in crate::sim) mbarrier: Option<Pointer>,
}

impl Executor<'_> {
    pub(super) fn atomic(&mut self, atomic: &Atomic, lanes: u32) -> Step {
        let (size, overwrites) = (atomic.size as usize, !atomic.update.combines());
        let access = if overwrites && atomic.old.is_empty() { Access::Store } else { Access::Atomic };
        let touch =
            Touch::new(access, if atomic.old.is_empty() { Route::Lanes } else { Route::Exchange }, atomic.order);
        let places = self.locate_all(
            atomic.pointer,
            lanes,
            atomic.size,
            Touch { used_words: if overwrites { 0 } else { u8::MAX }, ..touch },
        )?;
        let (mut poll, mut changed) = (Poll::default(), false);
        for lane in lanes::each(lanes) {
            let place = places[lane];
            if place.flag().is_none() {
                return Err(
                    self.wrong_space(self.request(atomic.pointer, lane, atomic.size, access), "global or shared")
                );
            }
            let [operand, expected] =
                [&atomic.operand, &atomic.expected].map(|rows| words_of(self.registers, rows, lane));
            let mut old = [0u32; 8];
            self.read(place, &mut bytemuck::bytes_of_mut(&mut old)[..size]);
            let mut new = old;
            if atomic.expected.is_empty() || bytemuck::bytes_of(&old)[..size] == bytemuck::bytes_of(&expected)[..size] {
                let (memory, operand) = (bytemuck::bytes_of_mut(&mut new), bytemuck::bytes_of(&operand));
                atomic.update.apply(&mut memory[..size], &operand[..size], matches!(place, Place::Global(..)));
            }
            self.write(place, &bytemuck::bytes_of(&new)[..size]);
            changed |= new != old;

            if let Some(mbarrier) = atomic.mbarrier {
                self.signal_bytes(mbarrier, lane, atomic.size)?;
            }
            poll.add(place, &old[..size.div_ceil(4)]);
            atomic.old.iter().zip(old).for_each(|(&slot, word)| self.registers[slot][lane] = word);
        }
        self.state.activity.progressed |= changed;
        if !changed && !atomic.old.is_empty() {
            self.finish_poll(poll);
        }
        Ok(())
    }
}
