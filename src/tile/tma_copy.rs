//! TMA loads into one stage of a pipeline.

use super::{Cta, PipelineState};
use crate::builder::{BodyBuilder, Pointer};
use crate::ir::{CmpOp, Operand, Register};

/// What a TMA load has to do with the other CTA of a pair.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sharing {
    /// It fills this CTA's stage, and with a [multicast](super::TmaTile::multicast) tile the other's too.
    OwnStage,
    /// The first CTA multiplies for both, so all loads count on its mbarrier.
    FirstStage,
}

/// The loads that fill one stage.
#[derive(Debug, Clone, Copy)]
pub struct TmaCopy {
    full: Pointer,
    sharing: Sharing,
    pub(super) rank: Option<Register>,
}

impl TmaCopy {
    /// Waits until the producer's stage is empty, and has it expect so many bytes for each CTA.
    pub fn begin(b: &mut BodyBuilder, cta: &Cta, stage: &PipelineState, bytes: u32, sharing: Sharing) -> Self {
        stage.wait(b);
        let mut full = stage.signal(b);
        match cta.rank.filter(|_| sharing == Sharing::FirstStage) {
            Some(rank) => {
                let is_first = b.compare(CmpOp::Eq, rank, 0);
                b.when(is_first, |b| stage.expect(b, 2 * bytes));
                full = b.in_block(full, 0);
            }
            None => stage.expect(b, bytes),
        }
        Self { full, sharing: cta.rank.map_or(Sharing::OwnStage, |_| sharing), rank: cta.rank }
    }

    /// The generic address of the tensor map that is the parameter with this name.
    #[track_caller]
    pub fn map(b: &mut BodyBuilder, name: &str) -> Register {
        let parameter = b.address_of(name);
        b.to_generic(parameter).register()
    }

    /// Loads one box of a tensor map, at these coordinates, innermost first.
    #[track_caller]
    pub fn load_box(&self, b: &mut BodyBuilder, to: Pointer, map: Register, coordinates: &[Register]) {
        self.start(b, ["tile", ""], (to, map, coordinates), None);
    }

    #[track_caller]
    pub(super) fn start(
        &self,
        b: &mut BodyBuilder,
        [mode, multicast]: [&str; 2],
        (to, map, at): (Pointer, Register, &[Register]),
        more: Option<Operand>,
    ) {
        let (rank, group) =
            (format!("{}d", at.len()), if self.sharing == Sharing::FirstStage { "cta_group::2" } else { "" });
        let spelling = [
            "cp.async.bulk.tensor",
            &rank,
            "shared::cluster.global",
            mode,
            "mbarrier::complete_tx::bytes",
            multicast,
            group,
        ];
        let source = Operand::Coordinates(vec![map.into(), Operand::vector(at.iter().copied())]);
        b.emit(spelling, [to.into(), source, self.full.into()].into_iter().chain(more).collect::<Vec<_>>());
    }
}
