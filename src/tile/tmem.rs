//! Tiles in Blackwell's tensor memory.

use super::{Accumulator, Cta, DType, Region, SharedAllocator, Spread, WARPS_IN_GROUP};
use crate::arch::WARP_SIZE;
use crate::builder::{BodyBuilder, addr};
use crate::error::Diagnostic;
use crate::ir::{CmpOp, Operand, PtxType, Register};
use crate::layout::tmem::{ALLOCATION_UNIT, COLUMNS, LANES};
use crate::tensor_core::tcgen05::cta_group;

/// A CTA's allocation. In a pair, both CTAs get the same columns.
#[derive(Debug, Clone, Copy)]
pub struct TensorMemory {
    columns: u32,
    /// Where `tcgen05.alloc` leaves the address.
    mailbox: Region,
}

/// The columns of tensor memory from an address on.
#[derive(Debug, Clone, Copy)]
pub struct TmemTile {
    address: Register,
    column: u32,
}

impl TensorMemory {
    /// With room for so many columns.
    ///
    /// # Errors
    /// For more than an SM has.
    pub fn new(shared: &mut SharedAllocator, columns: u32) -> Result<Self, Diagnostic> {
        if columns > COLUMNS {
            return Err(Diagnostic::error(format!(
                "this needs {columns} columns of tensor memory, and an SM has {COLUMNS}"
            )));
        }
        Ok(Self { columns: columns.next_power_of_two().max(ALLOCATION_UNIT), mailbox: shared.alloc(1, 8, 8) })
    }

    /// The columns that it takes.
    pub const fn columns(&self) -> u32 {
        self.columns
    }

    /// Allocates it. All threads execute this, which includes a [`Cta::sync`].
    pub fn allocate(&self, b: &mut BodyBuilder, cta: &Cta) -> TmemTile {
        let (group, is_owner) = (cta_group(cta.rank.is_some()), b.compare(CmpOp::Eq, cta.warp, 0));
        if cta.rank.is_some() {
            b.comment("a pair allocates together, so the other CTA must have started");
            cta.sync(b);
        }
        b.if_then(is_owner, |b| {
            b.emit(["tcgen05.alloc", group, "sync.aligned.shared::cta.b32"], (self.mailbox.at(cta), self.columns));
            b.comment("no more will follow, so another block may allocate");
            b.emit(["tcgen05.relinquish_alloc_permit", group, "sync.aligned"], ());
        });
        Self::fence_before_sync(b);
        cta.sync(b);
        Self::fence_after_sync(b);
        TmemTile { address: b.load(PtxType::U32, self.mailbox.at(cta)), column: 0 }
    }

    /// Has the first warp free it. A barrier must lie between this and every use.
    pub fn free(&self, b: &mut BodyBuilder, cta: &Cta, all: TmemTile) {
        b.phase("Free the tensor memory");
        let is_owner = b.compare(CmpOp::Eq, cta.warp, 0);
        b.if_then(is_owner, |b| {
            Self::fence_after_sync(b);
            b.emit(["tcgen05.dealloc", cta_group(cta.rank.is_some()), "sync.aligned.b32"], (all.address, self.columns));
        });
    }

    /// Orders this thread's work on tensor memory before the arrival that follows.
    pub fn fence_before_sync(b: &mut BodyBuilder) {
        b.emit("tcgen05.fence::before_thread_sync", ());
    }

    /// Orders this thread's further work on tensor memory after the wait that it has just made.
    pub fn fence_after_sync(b: &mut BodyBuilder) {
        b.emit("tcgen05.fence::after_thread_sync", ());
    }
}

impl From<TmemTile> for Operand {
    fn from(tile: TmemTile) -> Self {
        addr(tile.address, tile.column.into())
    }
}

impl TmemTile {
    /// So many columns further. This costs no instruction.
    #[must_use]
    pub const fn offset(self, columns: u32) -> Self {
        Self { column: self.column.saturating_add(columns), ..self }
    }

    /// `index * columns` further.
    #[must_use]
    pub fn index(self, b: &mut BodyBuilder, index: Register, columns: u32) -> Self {
        Self { address: b.mul_add(index, columns, self.address), ..self }
    }

    /// The quarter of the lanes that this warp reaches, and which quarter that is.
    pub fn of_warp(self, b: &mut BodyBuilder, cta: &Cta) -> (Self, Register) {
        b.comment("a warp reaches only its quarter of the lanes, which are the upper half of an address");
        let quarter = b.and(cta.warp, WARPS_IN_GROUP - 1);
        (self.index(b, quarter, WARP_SIZE << 16), quarter)
    }

    /// How so many columns of a warp's quarter lie in its registers, for an MMA of 64 or 128 `rows` in each CTA.
    pub fn spreads(rows: u32, columns: u32) -> [Spread; 2] {
        if rows < LANES { Spread::of_fragment([rows / WARPS_IN_GROUP, columns]) } else { Spread::of_rows(columns) }
    }

    /// Loads a warp's quarter of sums of `dtype`, and waits for it.
    #[track_caller]
    pub fn load(self, b: &mut BodyBuilder, dtype: DType, spreads: [Spread; 2]) -> Accumulator {
        let [down, across] = spreads;
        let (pattern, repeats) =
            if across.lanes > 1 { ("16x256b", across.extent / 8) } else { ("32x32b", across.extent) };
        let loaded: Vec<_> =
            (0..down.count() * across.count()).map(|_| b.alloc_reg(dtype.computed().stored())).collect();
        b.emit(["tcgen05.ld.sync.aligned", pattern, &format!("x{repeats}"), "b32"], (loaded.as_slice(), self));
        b.emit("tcgen05.wait::ld.sync.aligned", ());
        Accumulator::of_registers(b, spreads, &loaded)
    }

    /// Starts to store one row of words for each lane. [`wait_for_stores`](Self::wait_for_stores) must follow.
    #[track_caller]
    pub fn store(self, b: &mut BodyBuilder, words: &[Register]) {
        b.emit(["tcgen05.st.sync.aligned.32x32b", &format!("x{}", words.len()), "b32"], (self, words));
    }

    /// Waits for this warp's stores.
    pub fn wait_for_stores(b: &mut BodyBuilder) {
        b.emit("tcgen05.wait::st.sync.aligned", ());
    }
}
