//! Combining one value from every thread of a warp or a block.

use crate::arch::{SmVersion, WARP_SIZE};
use crate::builder::{BodyBuilder, KernelBuilder};
use crate::ir::{CmpOp, Operand, PtxType, Register, ShuffleMode};
use crate::templates::{LaunchGuide, TargetChoice};

const PARTIALS: &str = "warp_results";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::templates) enum Combine {
    Add,
    Multiply,
    Min,
    Max,
}

/// A reduction across `threads` threads, after which every one of them has the result.
#[derive(Debug, Clone, Copy)]
pub(in crate::templates) struct Reducer {
    pub(in crate::templates) combine: Combine,
    pub(in crate::templates) ty: PtxType,
    pub(in crate::templates) threads: u32,
}

impl Reducer {
    /// The value that changes nothing.
    pub(in crate::templates) fn identity(self) -> Operand {
        let (float, signed, unsigned) = match self.combine {
            Combine::Add => (0.0, 0, 0),
            Combine::Multiply => (1.0, 1, 1),
            Combine::Min => (f64::INFINITY, i32::MAX, u32::MAX),
            Combine::Max => (f64::NEG_INFINITY, i32::MIN, 0),
        };
        match self.ty {
            PtxType::S32 => signed.into(),
            PtxType::U32 => unsigned.into(),
            ty => crate::tile::math::constant(ty, float),
        }
    }

    fn instruction(self) -> &'static str {
        match self.combine {
            Combine::Add => "add",
            Combine::Multiply if self.ty.is_integer() => "mul.lo",
            Combine::Multiply => "mul",
            Combine::Min => "min",
            Combine::Max => "max",
        }
    }

    /// The instruction that would reduce a warp in one step, on a target that has it.
    pub(in crate::templates) fn redux(self) -> String {
        ["redux.sync", self.instruction(), self.ty.name()].join(".")
    }

    /// The target on which this can use `redux`, if the choice allows one. A change of target is noted in the guide.
    pub(in crate::templates) fn best_target(self, target: TargetChoice, guide: &mut LaunchGuide) -> SmVersion {
        let sm = target.with(&self.redux()).unwrap_or(target.sm());
        if sm != target.sm() {
            guide.note(format!("The target is {sm}, which runs on this chip alone, because redux on floats needs it."));
        }
        sm
    }

    /// `total = total op value`.
    pub(in crate::templates) fn accumulate(self, b: &mut BodyBuilder, total: Register, value: Register) {
        b.emit([self.instruction(), self.ty.name()], [total, total, value]);
    }

    /// Declares the shared memory through which warps exchange their results.
    pub(in crate::templates) fn declare(self, kernel: KernelBuilder) -> KernelBuilder {
        match self.threads / WARP_SIZE {
            1 => kernel,
            warps => kernel.shared_mem(PARTIALS, self.ty, warps as usize),
        }
    }

    /// Reduces each aligned group of `lanes` lanes. All groups must hold the same values, or there must be only one.
    fn across_lanes(self, b: &mut BodyBuilder, value: Register, lanes: u32) -> Register {
        let redux = self.redux();
        let repeats_do_no_harm = lanes == WARP_SIZE || matches!(self.combine, Combine::Min | Combine::Max);
        if repeats_do_no_harm && b.target_sm().supports(&redux) {
            return b.ptx(redux.as_str(), (value, u32::MAX));
        }
        (0..lanes.ilog2()).rev().fold(value, |value, step| {
            let other = b.shuffle(ShuffleMode::Butterfly, value, 1u32 << step);
            b.ptx([self.instruction(), self.ty.name()], [value, other])
        })
    }

    /// All of the threads must get here together.
    pub(in crate::templates) fn reduce(self, b: &mut BodyBuilder, value: Register) -> Register {
        b.comment("within each warp");
        let of_warp = self.across_lanes(b, value, WARP_SIZE);
        let (warps, bytes) = (self.threads / WARP_SIZE, self.ty.size_bytes() as u32);
        if warps == 1 {
            return of_warp;
        }
        b.comment("then across the warps, through shared memory");
        let (partials, thread) = (b.address_of(PARTIALS), b.thread_id_x());
        let (warp, lane) = crate::tile::div_rem(b, thread, WARP_SIZE);
        let (own, is_first_lane) = (b.index(partials, warp, bytes), b.compare(CmpOp::Eq, lane, 0));
        b.when(is_first_lane, |b| b.store(own, of_warp));
        b.bar_sync(0);
        let source = b.and(lane, warps - 1);
        let theirs = b.index(partials, source, bytes);
        let partial = b.load(self.ty, theirs);
        b.comment("nobody may overwrite these results before everybody has read them");
        b.bar_sync(0);
        self.across_lanes(b, partial, warps)
    }
}
