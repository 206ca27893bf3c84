//! Loads, stores, atomics and `cp.async`.

use super::operands::Target;
use super::{Decoder, Lowering};
use crate::ir::Operation;
use crate::isa::{Modifier, Opcode, op};
use crate::lanes::Slot;
use crate::sim::exec::{Atomic, CopyAsync, Update};
use crate::sim::program::{Detail, Kind, Pointer, Transfer, ZERO};
use crate::types::MemorySpace;

pub(super) fn lowering(opcode: Opcode) -> Option<Lowering> {
    Some(match opcode.mnemonic() {
        op::LD | op::LDU => load,
        op::ST => store,
        op::ATOM | op::RED | op::RED_ASYNC | op::ST_ASYNC => atomic,
        op::CP_ASYNC => copy,
        op::CP_ASYNC_COMMIT_GROUP => |decoder, _| decoder.only(Detail::CommitCopies),
        op::CP_ASYNC_WAIT_GROUP => {
            |decoder, operation| decoder.only(Detail::WaitCopies(operation.operand("pending")?.integer()? as u64))
        }
        op::CP_ASYNC_WAIT_ALL => |decoder, _| {
            decoder.other(Detail::CommitCopies);
            decoder.only(Detail::WaitCopies(0))
        },
        _ => return None,
    })
}

impl Decoder<'_> {
    /// Ends a lowering with this operation.
    pub(super) fn only(&mut self, detail: Detail) -> Option<()> {
        self.other(detail);
        Some(())
    }

    pub(super) fn note_access(&mut self, pointer: Pointer, size: u32, may_communicate: bool) {
        if pointer.space.is_shared() || pointer.space == MemorySpace::Generic {
            self.program.granule = self.program.granule.min(size);
        }
        self.program.communicates |=
            may_communicate && matches!(pointer.space, MemorySpace::Global | MemorySpace::Generic);
    }

    fn transfer(&mut self, kind: Kind, pointer: Pointer, operation: &Operation, rows: &[Slot], used_words: u8) {
        let (size, order) = (operation.bytes_per_lane(), operation.opcode().order());
        let order = if self.purposes.is_guess(operation) { order.made_strong() } else { order };
        self.note_access(pointer, size, order.is_strong && kind == Kind::Load);
        let rows = std::array::from_fn(|word| rows.get(word).copied().unwrap_or(ZERO));
        let is_bytes = operation.opcode().ty().bits() == 8;
        self.program.transfers.push(Transfer { pointer, size, rows, order, used_words, is_bytes });
        self.emit(kind, ZERO, [self.program.transfers.len() - 1]);
    }

    /// Emits what `fill` does to rows for the whole vector, and then hands their elements to the first operand.
    fn receive(&mut self, operation: &Operation, fill: impl FnOnce(&mut Self, Vec<Slot>, u8)) -> Option<()> {
        let (ty, targets) = (operation.opcode().ty(), self.outputs(operation)?);
        let (bits, words) = (ty.bits(), operation.bytes_per_lane().div_ceil(4) as usize);
        let words_of = |index: usize| (index as u32 * bits / 32)..((index as u32 + 1) * bits).div_ceil(32);
        let used =
            targets.iter().enumerate().filter(|(_, target)| target.is_used).flat_map(|(index, _)| words_of(index));
        let used_words = used.fold(0, |mask, word| mask | 1 << word);
        let is_direct = |target: &Target| match bits {
            32.. => target.bits == bits,
            _ => targets.len() == 1 && target.bits <= 32 && (!ty.is_signed() || target.bits == bits),
        };
        if targets.iter().all(is_direct) {
            let rows = targets.iter().flat_map(|target| target.slot..target.slot + bits.div_ceil(32) as usize);
            fill(self, rows.collect(), used_words);
        } else {
            let held = self.slots.scratch(words);
            fill(self, (held..held + words).collect(), used_words);
            for (index, target) in targets.into_iter().enumerate() {
                self.extract(target, held, index as u32 * bits, bits, ty.is_signed());
            }
        }
        Some(())
    }

    fn packed_input(&mut self, operation: &Operation, name: &str) -> Option<Vec<Slot>> {
        let ty = operation.opcode().ty();
        let elements = self.sources(operation.operand(name)?, ty)?;
        Some(self.pack(&elements, ty.bits()))
    }
}

fn load(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (pointer, size, symbols) = (decoder.pointer(operation, "a")?, operation.bytes_per_lane(), decoder.symbols);
    let is_fixed =
        pointer.base.slot == ZERO && pointer.offset.is_multiple_of(size.into()) && decoder.options.fast_paths;
    let known = match pointer.space {
        MemorySpace::Param if is_fixed => symbols.parameters.get(pointer.offset as u32, size),
        MemorySpace::Constant if is_fixed => symbols.constants.get(pointer.offset as u32, size),
        _ => None,
    };
    decoder.receive(operation, |decoder, rows, used_words| match known {
        None => decoder.transfer(Kind::Load, pointer, operation, &rows, used_words),
        Some(bytes) => {
            for (row, word) in rows.into_iter().zip(bytes.chunks(4)) {
                let constant = decoder.number(word.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte)));
                decoder.emit(Kind::Move, row, [constant]);
            }
        }
    })
}

fn store(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (pointer, rows) = (decoder.pointer(operation, "a")?, decoder.packed_input(operation, "b")?);
    decoder.transfer(Kind::Store, pointer, operation, &rows, 0);
    Some(())
}

fn atomic(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (opcode, pointer, size) = (operation.opcode(), decoder.pointer(operation, "a")?, operation.bytes_per_lane());
    let (operand, expected) = match opcode.uses(Modifier::Cas) {
        true => (decoder.packed_input(operation, "new")?, decoder.packed_input(operation, "expected")?),
        false => (decoder.packed_input(operation, "b")?, Vec::new()),
    };
    let mbarrier = match operation.operand("mbar") {
        Some(operand) => Some(decoder.address(operand, pointer.space)?),
        None => None,
    };
    decoder.note_access(pointer, size, true);
    let (update, order) = (Update::of(opcode, opcode.ty())?, opcode.order().made_strong());
    let atomic = Atomic { pointer, size, update, order, operand, expected, old: Vec::new(), mbarrier };
    if !opcode.is(op::ATOM) {
        return decoder.only(Detail::Atomic(atomic));
    }
    decoder.receive(operation, |decoder, old, _| decoder.other(Detail::Atomic(Atomic { old, ..atomic })))
}

fn copy(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let (to, from, size) =
        (decoder.pointer(operation, "dst")?, decoder.pointer(operation, "src")?, operation.bytes_per_lane());
    let whole = decoder.number(size);
    let valid_bytes =
        match (decoder.optional_input(operation, "valid_bytes")?, decoder.optional_input(operation, "ignore")?) {
            (Some(valid), _) => valid.slot,
            (_, Some(ignore)) => decoder.computed(Kind::Select, [ZERO, whole, ignore.slot]),
            _ => whole,
        };
    decoder.only(Detail::CopyAsync(CopyAsync { to, from, size, valid_bytes }))
}
