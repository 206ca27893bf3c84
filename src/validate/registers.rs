//! Checks against the registers that a kernel's directives leave to each thread.

use super::Validator;
use crate::arch::REGISTERS_PER_SM;
use crate::error::Diagnostic;
use crate::ir::{DirectiveKind, PtxFunction};
use crate::isa::{Modifier, op};

/// ptxas raises a lower limit to this.
const MIN_REGISTERS: i64 = 24;

impl Validator<'_> {
    /// Neither `setmaxnreg.dec` nor the accumulator of a `wgmma` can ask for more registers than the kernel ever has.
    pub(super) fn register_counts(&mut self, kernel: &PtxFunction) {
        let changes = |direction| {
            kernel.body.iter().filter_map(move |statement| {
                let change = statement.operation().filter(|operation| operation.opcode().is(op::SETMAXNREG))?;
                change.opcode().uses(direction).then_some((statement.span, change.operands()[0].integer()?))
            })
        };
        let product =
            |kind| Some(kernel.directive(kind)?.iter().map(|&value| i64::from(value)).fold(1, i64::saturating_mul));
        let threads = product(DirectiveKind::MaxThreads).or(product(DirectiveKind::RequiredThreads));
        let by_threads =
            threads.filter(|threads| (1..=1024).contains(threads)).map(|threads| i64::from(REGISTERS_PER_SM) / threads);
        let Some(at_entry) = product(DirectiveKind::MaxRegisters).or(by_threads) else { return };
        let most = changes(Modifier::Inc).map(|(_, count)| count).fold(at_entry.max(MIN_REGISTERS), i64::max);
        for (span, count) in changes(Modifier::Dec).filter(|&(_, count)| count > most) {
            self.error(
                span,
                format!("`setmaxnreg.dec` asks for {count} registers, and this kernel has {most} at most"),
            );
        }
        for statement in &kernel.body {
            let product = statement.operation().filter(|operation| operation.opcode().is(op::WGMMA_MMA_ASYNC));
            let needed = product.map_or(0, |product| product.operands()[0].elements().len() as i64);
            if needed >= most {
                let message =
                    format!("this accumulator takes {needed} registers, and this kernel has {most} for everything");
                self.report(
                    statement.span,
                    Diagnostic::error(message).help("use fewer threads or a smaller N".to_owned()),
                );
            }
        }
    }
}
