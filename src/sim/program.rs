//! A kernel as it is executed: a list of small operations on rows of registers.
//!
//! One PTX instruction becomes one or more of them. Their order is also their priority: of a warp's diverged lanes,
//! those furthest behind run first, which makes them meet again.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::event::Fence;
use super::exec::{
    Atomic, Barrier, BulkCopy, Call, Collective, CopyAsync, MapChange, MatrixMove, Mbarrier, Mma, QuadMma, Tcgen05,
    Tile, TryCancel, Wgmma,
};
use super::memory::Region;
use crate::ir::SpecialReg;
use crate::isa::{MemoryOrder, Queue};
use crate::lanes::{Row, Slot};
use crate::semantics::{Packing, RowOperands, Scalar};
use crate::types::{MemorySpace, PtxType};

/// Two rows that always hold 0.
pub(super) const ZERO: Slot = 0;

/// What an [`Op`] does. Unless noted, it computes `d` from the rows `a`, `b` and `c`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub(super) enum Kind {
    Move,
    Add,
    Subtract,
    MultiplyAdd,
    And,
    Or,
    Xor,
    ShiftLeft,
    Select,
    /// `a << b >> c`, where `b` and `c` are numbers.
    Field,
    FieldSigned,
    /// The low `c` bits of `a` with `b` above them, where `c` is a number.
    Join,
    /// Whether `a` is `b`.
    Equal,
    /// Whether `a` is no less than `b`.
    AtLeast,
    /// The rows `a` and `b` as the halves of `d`.
    Pair,
    SignExtend64,
    Add64,
    FusedF32,
    /// Any other arithmetic: `a` is a place in [`Program::scalars`].
    Scalar,
    /// Goes to the operation numbered `a`. All kinds before this one are arithmetic.
    Branch,
    /// `a` is a place in [`Program::transfers`].
    Load,
    Store,
    /// `a` is a place in [`Program::details`].
    Other,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Op {
    pub(super) kind: Kind,
    /// All ones if the guard is negated.
    pub(super) negation: u32,
    /// The guard's row, or [`ZERO`] for none.
    pub(super) guard: u32,
    pub(super) d: u32,
    pub(super) a: u32,
    pub(super) b: u32,
    pub(super) c: u32,
}

/// A value of one row or two.
#[derive(Debug, Clone, Copy)]
pub(super) struct WideSlot {
    pub(super) slot: Slot,
    pub(super) is_wide: bool,
}

impl WideSlot {
    #[inline(always)]
    pub(super) fn get(self, registers: &[Row], lane: usize) -> u64 {
        let high = if self.is_wide { registers[self.slot + 1][lane] } else { 0 };
        u64::from(high) << 32 | u64::from(registers[self.slot][lane])
    }

    pub(super) fn set(self, registers: &mut [Row], lane: usize, value: u64) {
        registers[self.slot][lane] = value as u32;
        if self.is_wide {
            registers[self.slot + 1][lane] = (value >> 32) as u32;
        }
    }
}

/// `[base + offset]` in a state space.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pointer {
    pub(super) base: WideSlot,
    pub(super) offset: u64,
    pub(super) space: MemorySpace,
}

/// A load or a store of `size` bytes for each lane, with a row for each word. Fewer than four bytes are zero-extended.
#[derive(Debug, Clone, Copy)]
pub(super) struct Transfer {
    pub(super) pointer: Pointer,
    pub(super) size: u32,
    pub(super) rows: [Slot; 8],
    pub(super) order: MemoryOrder,
    /// A bit for each loaded word that the kernel goes on to use. Others may be padding.
    pub(super) used_words: u8,
    /// Whether its elements are bytes, as when a struct is copied with its padding.
    pub(super) is_bytes: bool,
}

impl Transfer {
    #[inline(always)]
    pub(super) fn used_rows(&self) -> &[Slot] {
        &self.rows[..self.size.div_ceil(4) as usize]
    }
}

/// The operands of the operations that are too rare or too large for an [`Op`].
#[derive(Debug)]
pub(super) enum Detail {
    Clock(Slot),
    ActiveMask(Slot),
    /// Waits until all lanes of the warp are here.
    Converge,
    Collective(Collective),
    Barrier(Barrier),
    ClusterArrive,
    ClusterWait,
    Fence(Fence),
    Mbarrier(Mbarrier),
    Atomic(Atomic),
    CopyAsync(CopyAsync),
    CommitCopies,
    /// Waits until at most so many groups are pending.
    WaitCopies(u64),
    BulkCopy(BulkCopy),
    MapChange(MapChange),
    /// `st.bulk`, with its size.
    Clear(Pointer, WideSlot),
    TryCancel(TryCancel),
    CommitBulkGroup,
    WaitBulkGroups {
        pending: u64,
        /// Whether their writes may still be under way.
        is_for_reads: bool,
    },
    Wgmma(Wgmma),
    CommitWgmma,
    WaitWgmma(u64),

    Tcgen05(Tcgen05),
    MatrixMove(MatrixMove),
    Tile(Tile),
    Mma(Mma),
    QuadMma(QuadMma),
    IndexedBranch {
        index: Slot,
        targets: Vec<u32>,
    },
    Call(Call),
    Return,
    Exit,
    /// `alloca`: the result, the size and the alignment.
    Allocate(WideSlot, WideSlot, u32),
    SaveStack(WideSlot),
    RestoreStack(Slot),
    Trap(&'static str),
    /// Follows an instruction whose result rests on this assumption.
    Assumes(&'static str),
    Unsupported(String),
    Probe(Probe),
    /// Precedes each instruction of a run that steps.
    Pause,
}

/// The rows that a [`Detail`] uses.
#[derive(Debug, Clone, Default)]
pub(super) struct Operands {
    /// Addresses, counts, descriptors and the like.
    pub(super) control: Vec<Slot>,
    /// Fragments that it reads.
    pub(super) data: Vec<Slot>,
    pub(super) results: Vec<Slot>,
}

/// Which bits of a result depend on a bit of a source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Spread {
    /// It only moves and masks bits.
    Moves,
    /// It packs what it computes from several sources.
    Packs,
    /// Each 16 bits come from the same 16 of the sources.
    Halves,
    All,
}

/// A place at which observers get to see a warp's registers.
#[derive(Debug)]
pub(super) enum Probe {
    /// Precedes a straight run of instructions.
    Enter,
    /// Precedes an instruction that uses accumulators of `wgmma`.
    UsesAccumulators {
        rows: Vec<Slot>,
        is_move: bool,
    },
    CopiesAccumulator {
        to: Slot,
        from: Slot,
    },
    /// Precedes the first use of what `tcgen05.ld` has loaded, where no wait does.
    UsesLoaded,
    /// Precedes the traced line. It has no guard itself, so that an execution by no lane shows too.
    Before {
        guard: Option<(Slot, bool)>,
        operands: Vec<Watched>,
    },
    After(Vec<Watched>),
}

/// A register or an address among the operands of an instruction that is traced or recorded.
#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "app"), allow(dead_code))]
pub(crate) struct Watched {
    pub(crate) name: String,
    pub(super) ty: PtxType,
    /// The numbers that the instruction, or else another, takes it for.
    pub(crate) packing: Packing,
    pub(crate) is_result: bool,
    pub(super) value: WideSlot,
    /// Added to the base of an address.
    pub(crate) offset: u64,
    /// If it is an address.
    pub(crate) space: Option<MemorySpace>,
    /// What the table calls its operand, its place among that one's elements, and their number.
    pub(crate) role: &'static str,
    pub(super) position: u32,
    pub(super) among: u32,
}

impl Watched {
    /// The role of an instruction's guard.
    pub(crate) const GUARD: &'static str = "guard";

    pub(super) fn rows(&self) -> Range<Slot> {
        self.value.slot..self.value.slot + self.packing.bits().div_ceil(32) as usize
    }
}

/// A PTX instruction.
#[derive(Debug, Clone, Copy)]
pub(super) struct Site {
    pub(super) line: u32,
    pub(super) function: usize,
    pub(super) statement: usize,
    /// The operation whose executions are the instruction's.
    pub(super) counted: usize,
    pub(super) order: MemoryOrder,
    /// Whether it is a strong read on whose value a branch may depend.
    pub(super) reads_flag: bool,
    /// Whether it is the first of its block, or follows a call.
    pub(super) is_entry: bool,
}

/// Where a parameter or a result lies.
#[derive(Debug, Clone, Copy)]
pub(super) enum Storage {
    Rows { slot: Slot, size: usize },
    Frame { pointer: Slot, offset: u32, size: usize },
}

#[derive(Debug, Default)]
pub(super) struct Function {
    pub(super) name: String,
    pub(super) address: Option<u64>,
    /// Its first operation, if it has a body.
    pub(super) entry: Option<u32>,
    pub(super) parameters: Vec<Storage>,
    pub(super) results: Vec<Storage>,
    pub(super) frame_pointer: Slot,
    pub(super) frame_size: usize,
    pub(super) frame_alignment: usize,
    /// Its `.local` variables, by their offsets in its frame.
    pub(super) locals: Vec<Region>,
    /// The bytes of its frame that are there to catch an overrun.
    pub(super) gaps: Vec<Range<u32>>,
    /// With checks on, the rows that it may read before it writes them: each with its bits, and its place in
    /// [`Program::unset_names`].
    pub(super) unset: Vec<(Slot, u32, u32)>,
    /// Its rows, which a recursive call must save.
    pub(super) slots: Vec<Slot>,
}

/// What a row holds when a thread starts.
#[derive(Debug, Clone, Copy)]
pub(super) enum Initial {
    /// Zero, and the kernel may write it.
    Variable,
    Constant(u32),
    Special(SpecialReg),
    /// The top byte of the addresses of its block's shared memory.
    RankTag,
}

#[derive(Debug, Default)]
pub(super) struct Program {
    pub(super) ops: Vec<Op>,
    pub(super) scalars: Vec<(Scalar, RowOperands, Spread)>,
    pub(super) transfers: Vec<Transfer>,
    pub(super) details: Vec<Detail>,
    /// For each of those.
    pub(super) operands: Vec<Operands>,
    pub(super) sites: Vec<Site>,
    /// For each operation, its place in `sites`.
    pub(super) site_of: Vec<u32>,
    /// The kernel first.
    pub(super) functions: Vec<Function>,
    pub(super) rows: Vec<Initial>,
    /// Whether blocks may wait for each other or combine their results, through global memory.
    pub(super) communicates: bool,
    /// Whether any of its sites [reads a flag](Site::reads_flag).
    pub(super) has_flags: bool,
    pub(super) uses_tmem: bool,
    pub(super) stores_to_tmem: bool,
    /// Whether it has an MMA of any kind.
    pub(super) multiplies: bool,
    pub(super) has_locals: bool,
    /// Whether it has `clusterlaunchcontrol.try_cancel`.
    pub(super) cancels: bool,
    pub(super) unset_names: Vec<String>,
    /// Those in which it starts work.
    pub(super) queues: FxHashSet<Queue>,
    /// The race detector's unit: the bytes of the smallest access to shared memory, up to 4.
    pub(super) granule: u32,
}

impl Program {
    #[inline(always)]
    pub(super) fn site(&self, pc: u32) -> &Site {
        &self.sites[self.site_of[pc as usize] as usize]
    }

    pub(super) fn line(&self, pc: u32) -> u32 {
        self.sites.get(self.site_of[pc as usize] as usize).map_or(0, |site| site.line)
    }

    /// Those of an operation of any kind, if it has them.
    pub(super) fn any_detail(&self, pc: u32) -> Option<&Detail> {
        (self.ops[pc as usize].kind == Kind::Other).then(|| self.detail(pc))
    }

    /// The operands of an operation of the kind [`Kind::Other`].
    pub(super) fn detail(&self, pc: u32) -> &Detail {
        &self.details[self.ops[pc as usize].a as usize]
    }
}
