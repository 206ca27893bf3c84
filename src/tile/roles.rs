//! Warp specialisation: most warps compute, and single lanes of further warps start copies or MMAs for them.

use super::{Cta, WARPS_IN_GROUP};
use crate::arch::{MAX_REGISTERS_PER_THREAD, REGISTERS_PER_SM, WARP_SIZE};
use crate::builder::{Bodies, BodyBuilder, KernelBuilder};
use crate::error::Diagnostic;
use crate::ir::{CmpOp, DirectiveKind, ShuffleMode};

/// `setmaxnreg` counts in these.
const REGISTER_UNIT: u32 = 8;

/// The work of one lane of a helper warp.
pub type Helper<'a> = &'a dyn Fn(&mut BodyBuilder);

/// The first warps of a CTA are its consumers, and the rest its helpers.
#[derive(Debug, Clone, Copy)]
pub struct Roles {
    consumers: u32,
    helpers: u32,
    has_setmaxnreg: bool,
}

/// The most registers that each thread of so many warps can have. A warp's all lie in its scheduler's quarter of the file.
pub(crate) fn even_registers(warps: u32) -> u32 {
    let share = REGISTERS_PER_SM / (warps.next_multiple_of(WARPS_IN_GROUP) * WARP_SIZE);
    (share / REGISTER_UNIT * REGISTER_UNIT).min(MAX_REGISTERS_PER_THREAD)
}

impl Roles {
    /// So many warps of each kind, which all have the same number of registers. Both are kept within 1 to 32.
    pub fn new(consumers: u32, helpers: u32) -> Self {
        Self { consumers: consumers.clamp(1, 32), helpers: helpers.clamp(1, 32), has_setmaxnreg: false }
    }

    /// The helpers become a whole warpgroup, which gives most of its registers to the consumers.
    ///
    /// # Errors
    /// Unless the consumers are two to four warpgroups, and the helpers one at most.
    pub fn with_setmaxnreg(self) -> Result<Self, Diagnostic> {
        let fits = [8, 12, 16].contains(&self.consumers) && self.helpers <= WARPS_IN_GROUP;
        let problem = || Diagnostic::error("setmaxnreg needs 8, 12 or 16 warps that compute");
        fits.then_some(Self { helpers: WARPS_IN_GROUP, has_setmaxnreg: true, ..self }).ok_or_else(problem)
    }

    /// The size of the block.
    pub const fn threads(&self) -> u32 {
        (self.consumers + self.helpers) * WARP_SIZE
    }

    /// The most registers that a thread can have: of a consumer, and of a helper.
    pub fn registers(&self) -> [u32; 2] {
        let even = even_registers(self.consumers + self.helpers);
        if !self.has_setmaxnreg {
            return [even; 2];
        }
        let kept = if self.consumers == 2 * WARPS_IN_GROUP { 40 } else { 32 };
        [even + (even - kept) * self.helpers / self.consumers / REGISTER_UNIT * REGISTER_UNIT, kept]
    }

    /// Declares the block's size, and what ptxas must know to heed `setmaxnreg`.
    pub fn declare<'a>(&self, kernel: KernelBuilder<Bodies<'a>>) -> KernelBuilder<Bodies<'a>> {
        self.declare_registers(kernel.block_size([self.threads(), 1, 1]))
    }

    pub(crate) fn declare_registers<'a>(&self, kernel: KernelBuilder<Bodies<'a>>) -> KernelBuilder<Bodies<'a>> {
        if self.has_setmaxnreg { kernel.directive(DirectiveKind::MinBlocksPerSm, &[1]) } else { kernel }
    }

    /// Gives each helper warp its work, and all consumers theirs. In a pair, neither CTA goes on before the other has
    /// done, since they may still signal each other; otherwise the helpers end here.
    #[track_caller]
    pub fn run(&self, b: &mut BodyBuilder, cta: &Cta, helpers: &[Helper], consume: impl FnOnce(&mut BodyBuilder)) {
        if helpers.len() > self.helpers as usize {
            return b.fail(Diagnostic::error(format!("these roles have only {} helper warps", self.helpers)));
        }
        b.comment("a shuffle tells ptxas that all lanes of a warp take one way");
        let ([more, fewer], warp) = (self.registers(), b.shuffle(ShuffleMode::Index, cta.warp, 0));
        let is_helper = b.compare(CmpOp::Ge, warp, self.consumers);
        b.if_then(is_helper, |b| {
            if self.has_setmaxnreg {
                b.emit("setmaxnreg.dec.sync.aligned.u32", [fewer]);
            }
            for (number, work) in (self.consumers..).zip(helpers) {
                let is_ours = b.compare(CmpOp::Eq, warp, number);
                b.if_then(is_ours, |b| {
                    let is_elected = b.elect();
                    b.if_then(is_elected, |b| work(b));
                });
            }
            if cta.rank.is_some() {
                b.emit("bar.warp.sync", [u32::MAX]);
                cta.sync(b);
            }
            b.ret();
        });
        if self.has_setmaxnreg {
            b.emit("setmaxnreg.inc.sync.aligned.u32", [more]);
        }
        consume(b);
        if cta.rank.is_some() {
            b.phase("Wait for the other CTA, which may still signal this one");
            cta.sync(b);
        }
    }
}
