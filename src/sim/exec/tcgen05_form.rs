//! What the descriptors of a `tcgen05.mma` ask for, and where in tensor memory that puts its matrices.
//!
//! An MMA is done in pieces. In a pair, each block has half of the rows of A and of D, and half of the columns of B,
//! which makes four. With `.ws` and fewer than 128 rows, N is cut so that the pieces fill all lanes.

use crate::isa::{Modifier, Opcode};
use crate::layout::descriptor::{Field, InstructionDescriptor};
use crate::layout::input_bits;
use crate::layout::tmem::{lane_of_row, stacked_parts};
use crate::sim::fault::FaultKind;
use crate::types::PtxType;

/// The instruction descriptor, and one piece of its work.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub(super) descriptor: InstructionDescriptor,
    /// Of the piece.
    pub(super) shape: [usize; 3],
    pub(super) is_paired: bool,
    pub(super) is_sparse: bool,
    /// Whether the parts of N lie below each other, and not side by side.
    is_stacked: bool,
    /// How many parts N has.
    pub(super) parts: usize,
    /// Which part of M and of N the piece has.
    pub(super) piece: [usize; 2],
    pub(super) inputs: [PtxType; 2],
    /// What an element of A or B takes of memory.
    pub(super) bits: u32,
    pub(super) accumulator: PtxType,
}

impl Form {
    pub(super) fn decode(opcode: Opcode, descriptor: InstructionDescriptor) -> Result<Self, (FaultKind, &'static str)> {
        use Modifier::{KindF8f6f4, KindF16, KindI8, KindMxf4, KindMxf4nvf4, KindMxf8f6f4, KindTf32};
        use PtxType::{E2M1, F16, F32, S32};
        const INVALID: (FaultKind, &str) = (FaultKind::Trap, "names a type or a shape that this kind does not have");
        let kind = opcode
            .which(&[KindF16, KindTf32, KindI8, KindF8f6f4, KindMxf8f6f4, KindMxf4, KindMxf4nvf4])
            .ok_or(INVALID)?;
        let [a, b] = InstructionDescriptor::INPUTS.map(|field| {
            InstructionDescriptor::input_types(kind)
                .get(descriptor.get(field) as usize)
                .copied()
                .flatten()
                .ok_or(INVALID)
        });
        let is_scaled = opcode.uses(Modifier::BlockScale);
        let accumulator = match (
            kind,
            InstructionDescriptor::ACCUMULATORS.get(descriptor.get(InstructionDescriptor::ACCUMULATOR) as usize),
        ) {
            _ if is_scaled => F32,
            (KindI8, Some(&ty @ S32))
            | (KindF16 | KindF8f6f4, Some(&ty @ (F16 | F32)))
            | (KindTf32, Some(&ty @ F32)) => ty,
            _ => return Err(INVALID),
        };
        let (inputs, [m, n]) = ([a?, b?], descriptor.shape().map(|extent| extent as usize));

        let (is_paired, is_sparse, is_ws) =
            (opcode.uses(Modifier::CtaGroup2), opcode.is_sparse(), opcode.uses(Modifier::Ws));
        let (blocks, bits) = (1 + usize::from(is_paired), input_bits(opcode, inputs[0]));
        let is_known = match is_ws {
            true => [32, 64, 128].contains(&m) && [64, 128, 256].contains(&n),
            false => {
                (m == 128 * blocks || (m == 64 * blocks && (is_paired || !is_scaled)))
                    && (8..=256).contains(&n)
                    && n % (8 * blocks) == 0
            }
        };
        if inputs[0] == E2M1 && bits == 4 && descriptor.get(InstructionDescriptor::HAS_K_96) == 1 {
            return Err((FaultKind::Unsupported, "asks for K = 96, which the simulator cannot do"));
        } else if is_sparse != (descriptor.get(InstructionDescriptor::SPARSE) == 1) {
            return Err((FaultKind::Trap, "must have its bit for sparsity set with `.sp`, and clear without"));
        } else if !is_known {
            return Err(INVALID);
        }
        let stacked = stacked_parts(opcode, m as u32) as usize;
        let (parts, is_stacked) = (stacked.max(blocks), stacked > 1);
        let shape = [m / blocks, n / parts, (256 << usize::from(is_sparse)) / bits as usize];
        Ok(Self {
            descriptor,
            shape,
            is_paired,
            is_sparse,
            is_stacked,
            parts,
            piece: [0; 2],
            inputs,
            bits,
            accumulator,
        })
    }

    /// The columns of A that are in memory.
    pub(super) fn stored_k(&self) -> usize {
        self.shape[2] >> usize::from(self.is_sparse)
    }

    pub(super) fn lane_of(&self, row: usize) -> u32 {
        if self.is_stacked {
            (self.shape[0] * self.piece[1] + row) as u32
        } else {
            lane_of_row(self.shape[0] as u32, row as u32)
        }
    }

    /// The piece's first column of D.
    pub(super) fn first_column(&self) -> usize {
        if self.is_stacked { 0 } else { self.piece[1] * self.shape[1] }
    }

    /// The lane and the column of the scales for a row of A (`operand` 0) or a column of B. Each block has those of its own rows.
    pub(super) fn scale_cell(&self, operand: usize, line: usize) -> [u32; 2] {
        let (line, top) = if operand == 0 { (line, 0) } else { (self.first_column() + line, self.lane_of(0)) };
        [top + line as u32 % 32, line as u32 / 32]
    }

    /// The columns by which B is shifted, and which of the piece's columns count as zeros, by a descriptor of `.ws`.
    pub(super) fn zero_columns(&self, descriptor: u64) -> (usize, impl Iterator<Item = usize> + use<>) {
        const IS_USED: Field = Field(39, 39);
        const SPANS: [Field; 2] = [Field(40, 47), Field(48, 55)];
        const SHIFT: Field = Field(56, 61);
        let (part, [zeroed, kept]) = (self.piece[1] as u32, SPANS.map(|span| span.get(descriptor) as usize + 1));
        let (skipped, starts_zeroed) =
            (Field(8 * part, 8 * part + 7).get(descriptor) as usize, Field(32 + part, 32 + part).get(descriptor) == 1);
        let phase = skipped + if starts_zeroed { 0 } else { zeroed };
        let is_zero = move |column: &usize| IS_USED.get(descriptor) == 1 && (column + phase) % (zeroed + kept) < zeroed;
        (SHIFT.get(descriptor) as usize, (0..self.shape[1]).filter(is_zero))
    }
}
