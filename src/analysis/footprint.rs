//! What an instruction touches besides its registers, as the table has it.

use crate::ir::{Operand, Operation};
use crate::isa::{Access, Effect, Modifier};
use crate::types::MemorySpace;

/// A set of places, one bit for each.
pub(crate) type Places = u8;

pub(crate) const PLACES: usize = 6;
const GLOBAL: Places = 1;
const SHARED: Places = 1 << 1;
const LOCAL: Places = 1 << 2;
const PARAM: Places = 1 << 3;
/// Which lanes run together. An exchange with a mask can pair lanes from different paths, and so changes that.
const LANES: Places = 1 << 4;
pub(crate) const CARRY: Places = 1 << 5;
const MEMORY: Places = GLOBAL | SHARED | LOCAL | PARAM;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Footprint {
    pub(crate) reads: Places,
    pub(crate) writes: Places,
    /// Nothing moves across it. That keeps the registers of asynchronous work alone until its wait, too.
    pub(crate) is_fence: bool,
    /// Its load is of data that the kernel promises never to write, so it need not wait for an earlier store.
    pub(crate) is_read_only: bool,
}

fn places_of(space: MemorySpace) -> Places {
    match space {
        MemorySpace::Global => GLOBAL,
        MemorySpace::Shared | MemorySpace::SharedCluster => SHARED,
        MemorySpace::Local => LOCAL,
        MemorySpace::Param => PARAM,
        MemorySpace::Constant => 0,
        MemorySpace::Generic | MemorySpace::Tensor => MEMORY,
    }
}

fn reads_a_clock(operation: &Operation) -> bool {
    let mut leaves = operation.operands().iter().flat_map(Operand::elements);
    leaves.any(|leaf| matches!(leaf, Operand::Special(special) if special.is_volatile()))
}

impl Footprint {
    pub(crate) fn of(operation: &Operation) -> Self {
        let opcode = operation.opcode();
        let lanes = if opcode.uses(Modifier::Aligned) { LANES } else { 0 };
        let touching = |reads, writes| Self { reads, writes, ..Self::default() };
        match opcode.effect() {
            Effect::Pure if !reads_a_clock(operation) => Self::default(),
            Effect::Carry => touching(
                if opcode.reads_carry() { CARRY } else { 0 },
                if opcode.uses(Modifier::Cc) { CARRY } else { 0 },
            ),
            Effect::Collective if lanes != 0 => touching(lanes, 0),
            Effect::Collective => touching(0, MEMORY | LANES),
            // Two loads that other threads can observe keep their order, so they count as writes.
            Effect::Memory if opcode.uses_any(&[Modifier::Relaxed, Modifier::Cv]) => touching(lanes, MEMORY),
            Effect::Memory => match operation.accesses().next() {
                Some((Access::Load, spec, _)) => {
                    Self { is_read_only: opcode.uses(Modifier::Nc), ..touching(lanes | places_of(spec.space()), 0) }
                }
                Some((Access::Store, spec, _)) => touching(lanes, places_of(spec.space())),
                // Atomics, and tiles, textures and prefetches, of which the table does not say what each lane does.
                _ => touching(lanes, MEMORY),
            },
            _ => Self { is_fence: true, ..Self::default() },
        }
    }

    /// Whether it matters only through its results and the carry flag.
    pub(crate) fn is_removable(self) -> bool {
        !self.is_fence && self.writes & !CARRY == 0
    }
}
