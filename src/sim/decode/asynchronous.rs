//! `wgmma` and `tcgen05`.

use rustc_hash::FxHashSet;

use super::{Decoder, Lowering};
use crate::ir::{Operand, Operation, PtxFunction, Register};
use crate::isa::{Direction, Modifier, Opcode, op};
use crate::layout::tmem::pattern;
use crate::sim::event::Fence;
use crate::sim::exec::{
    Accumulator, Arithmetic, Arrangement, Fragment, SharedOperand, Tcgen05, Tcgen05A, Tcgen05Mma, TmemCopy, TmemMove,
    Wgmma, WgmmaA,
};
use crate::sim::program::{Detail, Probe};
use crate::types::MemorySpace;

pub(super) fn lowering(opcode: Opcode) -> Option<Lowering> {
    Some(match opcode.mnemonic() {
        op::WGMMA_MMA_ASYNC => wgmma,
        op::WGMMA_COMMIT_GROUP => |decoder, _| {
            decoder.converge();
            decoder.only(Detail::CommitWgmma)
        },
        op::WGMMA_WAIT_GROUP => |decoder, operation| decoder.only(Detail::WaitWgmma(pending(operation)?)),
        op::WGMMA_FENCE => |decoder, _| decoder.only(Detail::Fence(Fence::Wgmma)),
        op::TCGEN05_FENCE_BEFORE_THREAD_SYNC => |decoder, _| decoder.only(Detail::Fence(Fence::BeforeThreadSync)),
        op::TCGEN05_FENCE_AFTER_THREAD_SYNC => |decoder, _| decoder.only(Detail::Fence(Fence::AfterThreadSync)),
        op::TCGEN05_LD if opcode.uses(Modifier::Red) => return None,

        op::TCGEN05_ALLOC
        | op::TCGEN05_DEALLOC
        | op::TCGEN05_LD
        | op::TCGEN05_ST
        | op::TCGEN05_WAIT_LD
        | op::TCGEN05_WAIT_ST
        | op::TCGEN05_CP
        | op::TCGEN05_MMA
        | op::TCGEN05_COMMIT
        | op::TCGEN05_RELINQUISH_ALLOC_PERMIT => tcgen05,
        _ => return None,
    })
}

pub(super) fn pending(operation: &Operation) -> Option<u64> {
    Some(operation.operand("pending")?.integer()? as u64)
}

fn wgmma(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let opcode = operation.opcode();
    let (&[accumulator, left, right], number) =
        (opcode.types(), |name| operation.operand(name).and_then(Operand::integer))
    else {
        return None;
    };
    let mut described = |name, ty, transpose| {
        Some(SharedOperand {
            descriptor: decoder.input(operation, name)?,
            ty,
            is_transposed: number(transpose) == Some(1),
            is_padded: false,
        })
    };
    let (a, b) = (described("a_descriptor", left, "transpose_a"), described("b_descriptor", right, "transpose_b")?);
    let a = a.map(WgmmaA::Shared).or_else(|| {
        let rows = decoder.input_rows(operation, "A")?;
        Some(WgmmaA::Registers(Fragment { ty: left, bits: left.bits(), arrangement: Arrangement::Tiles, rows }))
    })?;
    let mma = Wgmma {
        shape: opcode.shape()?.map(|extent| extent as usize),
        arithmetic: Arithmetic::of(opcode, decoder.adders, [left, right], accumulator)?,
        a,
        b,
        d: Accumulator { ty: accumulator, rows: decoder.output_rows(operation)? },
        metadata: super::matrix::metadata(decoder, operation)?,
        accumulates: decoder.input(operation, "accumulate")?.slot,
        negates: (number("sign_a") == Some(1)) != (number("sign_b") == Some(1)),
    };
    decoder.converge();
    decoder.only(Detail::Wgmma(mma))
}

fn tcgen05(decoder: &mut Decoder, operation: &Operation) -> Option<()> {
    let opcode = operation.opcode();
    let op = match opcode.mnemonic() {
        op::TCGEN05_ALLOC => Tcgen05::Allocate {
            result: decoder.pointer(operation, "dst")?,
            columns: decoder.input(operation, "columns")?.slot,
        },
        op::TCGEN05_DEALLOC => Tcgen05::Free {
            address: decoder.input(operation, "address")?.slot,
            columns: decoder.input(operation, "columns")?.slot,
        },
        op::TCGEN05_RELINQUISH_ALLOC_PERMIT => Tcgen05::Relinquish,
        op::TCGEN05_LD | op::TCGEN05_ST => Tcgen05::Move(tmem_move(decoder, operation)?),
        op::TCGEN05_CP => Tcgen05::Copy(TmemCopy {
            address: decoder.pointer(operation, "address")?,
            descriptor: decoder.input(operation, "descriptor")?,
            line_of: match opcode.which(&[Modifier::Warpx4, Modifier::Warpx2Even, Modifier::Warpx2Near]) {
                Some(Modifier::Warpx4) => |lane| lane % 32,
                Some(Modifier::Warpx2Even) => |lane| lane % 64,
                Some(_) => |lane| lane / 64 * 32 + lane % 32,
                None => |lane| lane,
            },
            packed_bits: super::matrix::packed_bits(opcode),
            chunks: if opcode.uses(Modifier::Shape128x256b) { 2 } else { 1 },
            is_paired: opcode.uses(Modifier::CtaGroup2),
        }),
        op::TCGEN05_MMA => Tcgen05::Mma(Box::new(tcgen05_mma(decoder, operation)?)),
        op::TCGEN05_COMMIT => {
            let mut mbarrier = decoder.pointer(operation, "mbar")?;
            if !mbarrier.base.is_wide {
                mbarrier.space = MemorySpace::SharedCluster;
            }
            Tcgen05::Commit { mbarrier, multicast: decoder.optional_input(operation, "blocks")?.map(|it| it.slot) }
        }
        _ => Tcgen05::WaitForMoves,
    };
    decoder.program.uses_tmem = true;
    if opcode.uses(Modifier::Aligned) {
        decoder.converge();
    }
    decoder.only(Detail::Tcgen05(op))
}

fn tmem_move(decoder: &mut Decoder, operation: &Operation) -> Option<TmemMove> {
    let (opcode, stores) = (operation.opcode(), operation.opcode().is(op::TCGEN05_ST));
    Some(TmemMove {
        address: decoder.pointer(operation, "address")?,
        rows: if stores { decoder.input_rows(operation, "a")? } else { decoder.output_rows(operation)? },
        pattern: pattern(opcode)?,
        split: operation.operand("split").and_then(Operand::integer).unwrap_or(0) as u32,
        packs: opcode.uses_any(&[Modifier::Pack16b, Modifier::Unpack16b]),
        stores,
    })
}

fn tcgen05_mma(decoder: &mut Decoder, operation: &Operation) -> Option<Tcgen05Mma> {
    let in_tmem = decoder.pointer(operation, "a").map(Tcgen05A::Tmem);
    Some(Tcgen05Mma {
        opcode: operation.opcode(),
        adders: decoder.adders,
        d: decoder.pointer(operation, "d")?,
        a: in_tmem.or_else(|| decoder.input(operation, "a_descriptor").map(Tcgen05A::Shared))?,
        b: decoder.input(operation, "b_descriptor")?,
        instruction: decoder.input(operation, "instruction")?.slot,
        scales: decoder.pointer(operation, "scale_a").zip(decoder.pointer(operation, "scale_b")).map(Into::into),
        metadata: decoder.pointer(operation, "metadata"),
        zero_columns: decoder.optional_input(operation, "zero_columns")?,
        disabled: decoder.input_rows(operation, "disabled_lanes").unwrap_or_default(),
        accumulates: decoder.input(operation, "accumulate")?.slot,
        shift: operation.operand("shift").and_then(Operand::integer).unwrap_or(0) as i32,
    })
}

/// The target and the source of a plain copy between registers.
fn copied(operation: &Operation) -> Option<(Register, Register)> {
    let [to, from] = operation.operands() else { return None };
    to.register().zip(from.register()).filter(|_| operation.opcode().is(op::MOV))
}

/// The registers that may hold a result of `wgmma` before it is ready.
pub(super) fn accumulators(function: &PtxFunction) -> FxHashSet<Register> {
    const LONGEST_CHAIN: usize = 4;
    let mmas = function.operations().filter(|operation| operation.opcode().is(op::WGMMA_MMA_ASYNC));
    let mut found: FxHashSet<_> =
        mmas.flat_map(|it| it.operands()[0].elements()).filter_map(Operand::register).collect();
    for _ in 0..if found.is_empty() { 0 } else { LONGEST_CHAIN } {
        for (to, from) in function.operations().filter_map(copied) {
            if found.contains(&from) {
                found.insert(to);
            }
        }
    }
    found
}

impl Decoder<'_> {
    /// Marks the first use of what `tcgen05.ld` has loaded, if no wait stands between them.
    pub(super) fn note_loaded_values(&mut self, operation: &Operation) {
        let (opcode, mut is_used) = (operation.opcode(), false);
        if !self.loading.is_empty() {
            operation.for_each_register(|it, direction| {
                is_used |= direction == Direction::Read && self.loading.contains(&it)
            });
        }
        if is_used {
            self.other(Detail::Probe(Probe::UsesLoaded));
        }
        if is_used || opcode.is(op::TCGEN05_WAIT_LD) {
            self.loading.clear();
        } else if opcode.is(op::TCGEN05_LD) && self.options.checks {
            self.loading.extend(operation.operands()[0].elements().iter().filter_map(Operand::register));
        }
    }

    /// Emits the check that an instruction does not use accumulators too early.
    pub(super) fn guard_accumulators(&mut self, operation: &Operation) {
        let mut used = Vec::new();
        if !self.accumulators.is_empty() && !operation.opcode().is(op::WGMMA_MMA_ASYNC) {
            operation.for_each_register(|register, _| used.extend(self.accumulators.get(&register)));
        }
        if let Some((to, from)) = copied(operation).filter(|_| !used.is_empty()) {
            let probe = Probe::CopiesAccumulator { to: self.slots.of(to), from: self.slots.of(from) };
            self.other(Detail::Probe(probe));
        } else if !used.is_empty() {
            let rows = used.into_iter().map(|register| self.slots.of(register)).collect();
            self.other(Detail::Probe(Probe::UsesAccumulators { rows, is_move: operation.opcode().is(op::MOV) }));
        }
    }
}
