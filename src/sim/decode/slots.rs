//! Gives rows to registers.
//!
//! Compilers declare a register for every value. Most live only within one block, and those take turns in a few
//! rows, which keeps a warp's registers in the host's cache.

use rustc_hash::FxHashMap;

use crate::ir::{ControlFlow, PtxFunction, Register, SpecialReg};
use crate::isa::Direction;
use crate::lanes::Slot;
use crate::sim::program::{Initial, ZERO};
use crate::types::PtxType;

pub(super) fn rows_of(ty: PtxType) -> usize {
    ty.bits().div_ceil(32) as usize
}

#[derive(Debug, Clone, Copy, Default)]
struct Usage {
    slot: Option<Slot>,
    is_lasting: bool,
    is_read: bool,
    last_statement: usize,
}

#[derive(Default)]
pub(super) struct Slots {
    pub(super) rows: Vec<Initial>,
    constants: FxHashMap<(u64, usize), Slot>,
    specials: FxHashMap<SpecialReg, Slot>,
    rank_tag: Option<Slot>,
    // What follows is for the current function.
    pub(super) owned: Vec<Slot>,
    usages: Vec<Usage>,
    /// By their number of rows.
    free: FxHashMap<usize, Vec<Slot>>,
    /// To be freed after the current instruction.
    expiring: Vec<(Slot, usize)>,
}

impl Slots {
    pub(super) fn new() -> Self {
        let constants = FxHashMap::from_iter([((0, 1), ZERO), ((0, 2), ZERO)]);
        Self { rows: vec![Initial::Constant(0); 2], constants, ..Self::default() }
    }

    pub(super) fn start_function(&mut self, function: &PtxFunction, flow: &ControlFlow) {
        self.free.clear();
        self.usages =
            flow.homes(function).iter().map(|home| Usage { is_lasting: home.is_none(), ..Usage::default() }).collect();
        for (index, statement) in function.body.iter().enumerate() {
            statement.for_each_register(|register, direction| {
                let usage = &mut self.usages[register.index()];
                usage.is_read |= direction != Direction::Write || register.lanes() > 1;
                usage.last_statement = index;
            });
        }
    }

    /// Keeps a register's rows to itself.
    pub(super) fn set_apart(&mut self, register: Register) {
        self.usages[register.index()].is_lasting = true;
    }

    /// The same, and it counts as read.
    pub(super) fn keep(&mut self, register: Register) {
        self.set_apart(register);
        self.usages[register.index()].is_read = true;
    }

    pub(super) fn is_read(&self, register: Register) -> bool {
        self.usages[register.index()].is_read
    }

    pub(super) fn of(&mut self, register: Register) -> Slot {
        let (usage, rows) = (self.usages[register.index()], rows_of(register.ty()) * register.lanes() as usize);
        let slot = usage.slot.unwrap_or_else(|| if usage.is_lasting { self.fresh(rows) } else { self.reused(rows) });
        self.usages[register.index()].slot = Some(slot);
        slot
    }

    /// Rows for the current instruction alone.
    pub(super) fn scratch(&mut self, rows: usize) -> Slot {
        let slot = self.reused(rows);
        self.expiring.push((slot, rows));
        slot
    }

    pub(super) fn finish_statement(&mut self, function: &PtxFunction, index: usize) {
        function.body[index].for_each_register(|register, _| {
            let usage = &mut self.usages[register.index()];
            if !usage.is_lasting && usage.last_statement == index {
                self.expiring.extend(usage.slot.take().map(|slot| (slot, rows_of(register.ty()))));
            }
        });
        self.expiring.drain(..).for_each(|(slot, rows)| self.free.entry(rows).or_default().push(slot));
    }

    fn reused(&mut self, rows: usize) -> Slot {
        self.free.get_mut(&rows).and_then(Vec::pop).unwrap_or_else(|| self.fresh(rows))
    }

    pub(super) fn fresh(&mut self, rows: usize) -> Slot {
        let slot = self.rows.len();
        self.rows.resize(slot + rows, Initial::Variable);
        self.owned.extend(slot..slot + rows);
        slot
    }

    pub(super) fn constant(&mut self, value: u64, rows: usize) -> Slot {
        *self.constants.entry((value, rows)).or_insert_with(|| {
            self.rows.extend((0..rows as u32).map(|row| Initial::Constant(value.unbounded_shr(32 * row) as u32)));
            self.rows.len() - rows
        })
    }

    /// Two rows, with what the address of a shared variable gets added.
    pub(super) fn rank_tag(&mut self) -> Slot {
        *self.rank_tag.get_or_insert_with(|| {
            self.rows.extend([Initial::RankTag, Initial::Constant(0)]);
            self.rows.len() - 2
        })
    }

    /// Two rows, of which the upper is zero.
    pub(super) fn special(&mut self, special: SpecialReg) -> Slot {
        *self.specials.entry(special).or_insert_with(|| {
            self.rows.extend([Initial::Special(special), Initial::Constant(0)]);
            self.rows.len() - 2
        })
    }
}
