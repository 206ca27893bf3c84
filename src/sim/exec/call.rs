//! Calls, each thread's stack, and branches through tables.
//!
//! Every function has rows of its own. Only a recursive call must save them.

use super::{Executor, Flow};
use crate::lanes::{self, Slot};
use crate::sim::fault::{FaultKind, Step};
use crate::sim::memory::{CODE_WINDOW, LOCAL_START, MAX_STACK_BYTES};
use crate::sim::program::{Detail, Storage, WideSlot};
use crate::text::quoted;

/// What a call takes of the stack besides its variables and saved registers.
const CALL_BYTES: usize = 32;

#[derive(Debug, Clone, Copy)]
pub(in crate::sim) enum Callee {
    Direct(usize),
    Indirect(Slot),
}

#[derive(Debug)]
pub(in crate::sim) struct Call {
    pub(in crate::sim) callee: Callee,
    pub(in crate::sim) arguments: Vec<Storage>,
    pub(in crate::sim) results: Vec<Storage>,
}

#[derive(Debug)]
struct Frame {
    function: usize,
    call: u32,
    /// The lengths of the stack's parts before the call.
    memory: u32,
    saved: usize,
}

#[derive(Debug, Default)]
pub(super) struct Stack {
    frames: Vec<Frame>,
    saved: Vec<u32>,
}

impl Executor<'_> {
    pub(super) fn branch_by_index(&mut self, index: Slot, targets: &[u32], lanes: u32) -> Step<Flow> {
        for lane in lanes::each(lanes) {
            let index = self.registers[index][lane];
            self.warp.pcs[lane] = *targets.get(index as usize).ok_or_else(|| {
                let message = format!("branches to entry {index} of a table of {} labels", targets.len());
                self.fault(FaultKind::OutOfBounds, lane, message)
            })?;
        }
        if lanes::each(lanes).any(|lane| self.warp.pcs[lane] <= self.pc) {
            self.go_round(lanes)?;
        }
        Ok(Flow::Moved)
    }

    /// The offset and the size of a parameter or a result. It has no bytes if `stackrestore` has taken them away.
    fn in_frame(&self, pointer: Slot, offset: u32, size: usize, lane: usize) -> (usize, usize) {
        let start = (self.registers[pointer][lane] + offset).saturating_sub(LOCAL_START) as usize;
        (start, if start + size <= self.warp.local.tops[lane] as usize { size } else { 0 })
    }

    fn fetch(&mut self, storages: &[Storage], lane: usize) -> Vec<Vec<u8>> {
        let bytes = |storage: &Storage| match *storage {
            Storage::Rows { slot, size } => {
                self.registers[slot..][..size / 4].iter().flat_map(|row| row[lane].to_le_bytes()).collect()
            }
            Storage::Frame { pointer, offset, size } => {
                let (start, size) = self.in_frame(pointer, offset, size, lane);
                let mut bytes = vec![0; size];
                self.warp.local.read(lane, start, &mut bytes);
                bytes
            }
        };
        storages.iter().map(bytes).collect()
    }

    fn deliver(&mut self, storages: &[Storage], values: &[Vec<u8>], lane: usize) {
        for (storage, bytes) in storages.iter().zip(values) {
            match *storage {
                Storage::Rows { slot, size } => {
                    for (row, word) in self.registers[slot..][..size / 4].iter_mut().zip(bytes.chunks(4)) {
                        row[lane] = word.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte));
                    }
                }
                Storage::Frame { pointer, offset, size } => {
                    let (start, size) = self.in_frame(pointer, offset, size, lane);
                    self.warp.local.write(lane, start, &bytes[..size.min(bytes.len())]);
                }
            }
        }
    }

    /// Takes local memory and gives its address.
    fn push(&mut self, lane: usize, size: usize, alignment: usize) -> Step<u32> {
        let (start, stack) = ((self.warp.local.tops[lane] as usize).next_multiple_of(alignment), self.warp.stack(lane));
        let end = start.saturating_add(size);
        if end.saturating_add(4 * stack.saved.len() + CALL_BYTES * stack.frames.len()) > MAX_STACK_BYTES {
            let message = format!("the thread's stack of {} KiB overflows", MAX_STACK_BYTES >> 10);
            return Err(self.fault(FaultKind::OutOfBounds, lane, message));
        }
        self.warp.local.grow(lane, end);
        Ok(LOCAL_START + start as u32)
    }

    pub(super) fn call(&mut self, call: &Call, lanes: u32) -> Step<Flow> {
        let functions = &self.machine.program.functions;
        for lane in lanes::each(lanes) {
            let index = match call.callee {
                Callee::Direct(index) => index,
                Callee::Indirect(slot) => {
                    let (index, window) = (self.registers[slot][lane] as usize, self.registers[slot + 1][lane]);
                    if window != CODE_WINDOW || !(1..functions.len()).contains(&index) {
                        let message = format!("calls the address {window:#x}{index:08x}, where there is no function");
                        return Err(self.fault(FaultKind::OutOfBounds, lane, message));
                    }
                    index
                }
            };
            let (function, arguments) = (&functions[index], self.fetch(&call.arguments, lane));
            let Some(entry) = function.entry else {
                let result = self.system_call(&function.name, &arguments, lane)?;
                self.deliver(&call.results, &[result.to_le_bytes().to_vec()], lane);
                self.warp.pcs[lane] = self.pc + 1;
                continue;
            };
            let (memory, stack) = (self.warp.local.tops[lane], self.warp.stack(lane));
            let frame = Frame { function: index, call: self.pc, memory, saved: stack.saved.len() };
            if stack.frames.iter().rev().any(|frame| frame.function == index) {
                stack.saved.extend(function.slots.iter().map(|&slot| self.registers[slot][lane]));
            }
            stack.frames.push(frame);
            self.registers[function.frame_pointer][lane] =
                self.push(lane, function.frame_size, function.frame_alignment)?;
            self.deliver(&function.parameters, &arguments, lane);
            self.warp.pcs[lane] = entry;
        }
        self.go_round(lanes)?;
        Ok(Flow::Moved)
    }

    /// The functions that the driver provides.
    fn system_call(&mut self, name: &str, arguments: &[Vec<u8>], lane: usize) -> Step<u32> {
        let argument = |at: usize| {
            let bytes = arguments.get(at).map_or(&[][..], Vec::as_slice);
            bytes.iter().take(8).rfold(0, |value, &byte| value << 8 | u64::from(byte))
        };
        match name {
            "vprintf" => self.printf(argument(0), argument(1), lane),
            "__assertfail" => {
                let (condition, file) = (self.string_at(argument(0), lane)?, self.string_at(argument(1), lane)?);
                let message = format!("the assertion `{condition}` at {file}:{} failed", argument(2) as u32);
                Err(self.fault(FaultKind::Trap, lane, message))
            }
            _ => Err(self.unsupported(lane, &format!("the function {}, which has no body here", quoted(name)))),
        }
    }

    pub(super) fn return_from_call(&mut self, lanes: u32) -> Flow {
        let program = &self.machine.program;
        for lane in lanes::each(lanes) {
            let Some(frame) = self.warp.stack(lane).frames.pop() else { continue };
            let function = &program.functions[frame.function];
            let results = self.fetch(&function.results, lane);
            self.warp.local.tops[lane] = self.warp.local.tops[lane].min(frame.memory);
            self.warp
                .stack(lane)
                .saved
                .drain(frame.saved..)
                .zip(&function.slots)
                .for_each(|(word, &slot)| self.registers[slot][lane] = word);
            if let Detail::Call(call) = program.detail(frame.call) {
                self.deliver(&call.results, &results, lane);
            }
            self.warp.pcs[lane] = frame.call + 1;
        }
        Flow::Moved
    }

    pub(super) fn allocate(&mut self, result: WideSlot, size: WideSlot, alignment: u32, lanes: u32) -> Step {
        for lane in lanes::each(lanes) {
            let address = self.push(lane, size.get(self.registers, lane) as usize, alignment as usize)?;
            result.set(self.registers, lane, address.into());
        }
        Ok(())
    }

    pub(super) fn save_stack(&mut self, result: WideSlot, lanes: u32) {
        for lane in lanes::each(lanes) {
            result.set(self.registers, lane, (LOCAL_START + self.warp.local.tops[lane]).into());
        }
    }

    pub(super) fn restore_stack(&mut self, pointer: Slot, lanes: u32) -> Step {
        for lane in lanes::each(lanes) {
            let length = self.registers[pointer][lane].wrapping_sub(LOCAL_START);
            if length > self.warp.local.tops[lane] {
                return Err(self.fault(
                    FaultKind::OutOfBounds,
                    lane,
                    "restores a stack pointer that `stacksave` did not give",
                ));
            }
            self.warp.local.tops[lane] = length;
        }
        Ok(())
    }
}
