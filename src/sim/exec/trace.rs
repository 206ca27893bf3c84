//! Records the operands of the traced line.

use super::Executor;
use crate::lanes::{self, Slot};
use crate::semantics::ones;
use crate::sim::program::Value;
use crate::sim::report::{Execution, TracedOperand};
use crate::types::PtxType;

#[derive(Debug, Clone)]
pub(in crate::sim) struct Watched {
    pub(in crate::sim) name: String,
    pub(in crate::sim) ty: PtxType,
    pub(in crate::sim) is_result: bool,
    pub(in crate::sim) value: Value,
    /// Added to the base of an address.
    pub(in crate::sim) offset: u64,
}

impl Executor<'_> {
    /// How many executions to record, if this is the traced warp.
    fn trace_limit(&self) -> Option<usize> {
        let (request, geometry) = (self.machine.options.trace?, &self.machine.geometry);
        let place = (geometry.block_index(self.state.number, self.rank), self.index % geometry.warps_per_block);
        (place == (request.block, request.warp as usize)).then_some(request.limit)
    }

    fn watched_value(&self, watched: &Watched, lane: usize) -> u64 {
        watched.value.get(self.registers, lane).wrapping_add(watched.offset) & ones(watched.ty.bits())
    }

    pub(super) fn trace_before(&mut self, guard: Option<(Slot, bool)>, watched: &[Watched], lanes: u32) {
        self.warp.traced &= !lanes;
        if self.trace_limit().is_none_or(|limit| self.tally.trace.len() >= limit) {
            return;
        }
        let holds = |(slot, negated): (Slot, bool)| lanes::mask(|lane| (self.registers[slot][lane] == 0) == negated);
        let active = lanes & guard.map_or(lanes, holds);
        let operand = |watched: &Watched| {
            let mut values = [0; 32];
            let known = if watched.is_result { 0 } else { active };
            lanes::each(known).for_each(|lane| values[lane] = self.watched_value(watched, lane));
            TracedOperand { name: watched.name.clone(), ty: watched.ty, is_result: watched.is_result, values }
        };
        let (statement, operands) =
            (self.machine.program.sites[self.site()].statement, watched.iter().map(operand).collect());
        self.tally.trace.push(Execution { statement, active, operands });
        self.warp.traced |= active;
    }

    pub(super) fn trace_after(&mut self, watched: &[Watched], lanes: u32) {
        for lane in lanes::each(lanes & self.warp.traced) {
            for (index, watched) in watched.iter().enumerate().filter(|(_, watched)| watched.is_result) {
                let value = self.watched_value(watched, lane);
                let execution = self.tally.trace.iter_mut().rfind(|execution| lanes::contains(execution.active, lane));
                execution.and_then(|it| it.operands.get_mut(index)).into_iter().for_each(|it| it.values[lane] = value);
            }
        }
        self.warp.traced &= !lanes;
    }
}
