//! Follows undefined values, bit by bit, until one decides a branch, an address or a result.
//!
//! They come from registers, local and shared memory that nothing has written, from unwritten buffers, and from lanes
//! that take no part in a shuffle. A warp that holds none, and can load none, runs as if this were not here. For any
//! other, each operation first does to the marks what it is about to do to the values.

mod arithmetic;
mod marks;
mod memory;
mod tiles;

use std::sync::atomic::Ordering::Relaxed;

use marks::{Cause, Source};
pub(super) use marks::{Holder, Marks, SharedMarks, WarpMarks, word_of};

use super::Executor;
use super::tmem::Tcgen05;
use crate::lanes::{self, Slot};
use crate::sim::event::Note;
use crate::sim::fault::{FaultKind, Step};
use crate::sim::program::{Detail, Kind, Op, Operands, Probe, Watched, ZERO};
use crate::text::quoted;

impl<'a> Executor<'a> {
    pub(super) fn refresh_following(&mut self) {
        let machine = self.machine;
        let may_load =
            machine.program.has_locals || self.state.undefined.is_some() || machine.has_undefined.load(Relaxed);
        self.is_following = machine.options.checks && (self.warp.undefined.has_rows() || may_load);
    }

    /// Prepares for the operation at `pc`. Gives the end of those that these lanes may execute without coming back here.
    #[inline(never)]
    pub(super) fn follow(&mut self, ops: &[Op], pc: u32, together: u32) -> usize {
        let (program, op, next) = (&self.machine.program, &ops[pc as usize], pc as usize + 1);
        if op.kind <= Kind::Branch && !self.warp.undefined.has_rows() {
            return ops.len();
        }
        let plain = ops[pc as usize..].iter().take_while(|op| op.kind < Kind::Branch && !self.is_marked(op)).count();
        if plain > 0 {
            return pc as usize + plain;
        }
        let (guard, mut lanes) = (op.guard as usize, together);
        if guard != ZERO {
            lanes &= lanes::mask(|lane| self.registers[guard][lane] != 0) ^ op.negation;
        }
        self.pc = pc;
        match op.kind {
            kind if kind < Kind::Branch => self.follow_arithmetic(op, together, lanes),
            Kind::Other if matches!(program.detail(pc), Detail::Probe(_)) => {}
            Kind::Branch => self.require_defined(&[guard], together, "this branch depends on"),
            kind => {
                self.require_defined(&[guard], together, "its guard depends on");
                match kind {
                    _ if lanes == 0 => {}
                    Kind::Other => self.follow_detail(program.detail(pc), &program.operands[op.a as usize], lanes),
                    _ => self.follow_transfer(&program.transfers[op.a as usize], kind == Kind::Store, lanes),
                }
            }
        }
        self.refresh_following();
        next
    }

    fn follow_detail(&mut self, detail: &'a Detail, operands: &Operands, lanes: u32) {
        if let Detail::Collective(collective) = detail {
            return self.require_defined(collective.members.as_slice(), lanes, "its member mask depends on");
        }
        self.require_defined(&operands.control, lanes, "an address or another operand depends on");
        match detail {
            Detail::Atomic(atomic) => self.follow_atomic(atomic, lanes),
            Detail::CopyAsync(copy) => self.follow_copy(copy, lanes),
            Detail::Tile(tile) => self.follow_tile(tile),
            Detail::MatrixMove(_) | Detail::Tcgen05(Tcgen05::Move(_) | Tcgen05::Copy(_)) => {
                self.follow_move(detail, operands, lanes)
            }
            Detail::Mma(_) | Detail::QuadMma(_) | Detail::Wgmma(_) | Detail::Tcgen05(Tcgen05::Mma(_)) => {
                self.follow_mma(detail, operands, lanes)
            }
            _ => self.warp.undefined.define(&operands.results, lanes),
        }
    }

    pub(super) fn note_undefined(&mut self, probe: &Probe, lanes: u32) -> Step {
        let (operands, of_results) = match probe {
            Probe::Before { operands, .. } if self.warp.undefined.has_rows() => (operands, false),
            Probe::After(operands) if self.warp.undefined.has_rows() => (operands, true),
            _ => return Ok(()),
        };
        for slot in operands.iter().filter(|it| it.is_result == of_results).flat_map(Watched::rows) {
            let bits = self.warp.undefined.row(slot);
            self.note(|_| Note::Undefined(slot, lanes & lanes::mask(|lane| bits[lane] != 0)))?;
        }
        Ok(())
    }

    fn require_defined(&mut self, rows: &[Slot], lanes: u32, what: &str) {
        for &slot in rows {
            let Some(source) = self.warp.undefined.source(slot, self.pc) else { continue };
            let bits = self.warp.undefined.row(slot);
            if let Some(lane) = lanes::each(lanes & lanes::mask(|lane| bits[lane] != 0)).next() {
                self.suspect(lane, what, source);
            }
        }
    }

    /// The run goes on, since a race may yet show itself as the cause.
    #[cold]
    fn suspect(&mut self, lane: usize, what: &str, source: Source) {
        if self.state.suspicion.is_some() {
            return;
        }
        let (machine, pc) = (self.machine, source.pc.unwrap_or(self.pc));
        let line = Some(machine.program.line(pc)).filter(|&line| line != machine.program.line(self.pc));
        let reader = line.map_or_else(|| "this line".to_owned(), |line| format!("line {line}"));
        let buffer = if let Cause::Global(window) = source.cause { machine.global.in_window(window) } else { None };
        let cause = match source.cause {
            Cause::Register(index) => {
                let name = quoted(&machine.program.unset_names[index as usize]);
                format!(
                    "the register {name}, which {reader} reads before anything has written it: give it a first value"
                )
            }
            Cause::Local => {
                format!("local memory that {reader} reads before anything has written it: clear the array first")
            }
            Cause::Global(_) => {
                let name = quoted(buffer.map_or("", |it| &it.name));
                format!(
                    "bytes of {name} that {reader} reads before anything has given them a value: write or clear them first"
                )
            }
            Cause::Shared(warp) => {
                let user = machine.program.line(self.pc);
                let mut fault = self.state.blank_faults[&(warp.into(), pc)].clone();
                fault.message += &format!("; at line {user}, {what} an undefined value");
                fault.other_line = line.map(|_| user);
                return self.state.suspicion = Some(fault);
            }
            Cause::IgnoredByte => format!("bytes that the copy at {reader} ignores: leave them unused"),
            Cause::AbsentLane => format!(
                "a lane that takes no part in the shuffle at {reader}: let all lanes reach it, or leave that value unused"
            ),
        };
        let from = if source.is_certain { "from" } else { "probably from" };
        let mut fault =
            self.fault(FaultKind::Uninitialized, lane, format!("{what} an undefined value, {from} {cause}"));
        (fault.other_line, fault.buffer) = (line, buffer.map(|it| it.name.clone()));
        self.state.suspicion = Some(fault);
    }
}
