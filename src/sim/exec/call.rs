//! Calls, each thread's stack, and branches through tables.
//!
//! Every function has rows of its own. Only a recursive call must save them.

use super::undefined::{Holder, Marks, word_of};
use super::{Executor, Flow};
use crate::lanes::{self, Slot};
use crate::sim::fault::{FaultKind, Step};
use crate::sim::memory::{LOCAL_GAP, LOCAL_START, MAX_STACK_BYTES, Region};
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

/// An argument or a result.
struct Value {
    bytes: Vec<u8>,
    undefined: Option<Marks>,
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

    fn place_of(&self, storage: Storage, lane: usize) -> (Holder, usize) {
        match storage {
            Storage::Rows { slot, size } => (Holder::Rows(slot), size),
            Storage::Frame { pointer, offset, size } => {
                let (start, size) = self.in_frame(pointer, offset, size, lane);
                (Holder::Local(start), size)
            }
        }
    }

    fn fetch(&self, storages: &[Storage], lane: usize) -> Vec<Value> {
        let value = |&storage: &Storage| {
            let (holder, size) = self.place_of(storage, lane);
            let mut bytes = vec![0; size];
            match holder {
                Holder::Rows(slot) => bytes
                    .chunks_mut(4)
                    .zip(&self.registers[slot..])
                    .for_each(|(word, row)| word.copy_from_slice(&row[lane].to_le_bytes())),
                Holder::Local(start) => self.warp.local.words.read(lane, start, &mut bytes),
            }
            Value { bytes, undefined: self.undefined_in(holder, lane, size) }
        };
        storages.iter().map(value).collect()
    }

    fn deliver(&mut self, storages: &[Storage], values: &[Value], lane: usize) {
        for (&storage, Value { bytes, undefined }) in storages.iter().zip(values) {
            let (holder, size) = self.place_of(storage, lane);
            let bytes = &bytes[..size.min(bytes.len())];
            match holder {
                Holder::Rows(slot) => self.registers[slot..]
                    .iter_mut()
                    .zip(bytes.chunks(4))
                    .for_each(|(row, word)| row[lane] = word_of(word)),
                Holder::Local(start) => self.warp.local.words.write(lane, start, bytes),
            }
            self.mark_in(holder, lane, bytes.len(), undefined.as_ref());
        }
    }

    /// The offset at which a lane's stack has room for so many bytes, after a gap.
    fn find_room(&mut self, lane: usize, gap: u32, size: usize, alignment: usize) -> Step<u32> {
        let (start, stack) =
            (((self.warp.local.tops[lane] + gap) as usize).next_multiple_of(alignment), self.warp.stack(lane));
        if start.saturating_add(size).saturating_add(4 * stack.saved.len() + CALL_BYTES * stack.frames.len())
            > MAX_STACK_BYTES
        {
            let message = format!("the thread's stack of {} KiB overflows", MAX_STACK_BYTES >> 10);
            return Err(self.fault(FaultKind::OutOfBounds, lane, message));
        }
        Ok(start as u32)
    }

    /// The variable in a lane's frames that is nearest to an offset of its stack.
    pub(super) fn nearest_local(&self, lane: usize, offset: u32) -> Option<Region> {
        let (functions, frames) =
            (&self.machine.program.functions, self.warp.stacks.get(lane).into_iter().flat_map(|it| &it.frames));
        let frames =
            frames.map(|it| (it.function, it.memory.next_multiple_of(functions[it.function].frame_alignment as u32)));
        let variables = std::iter::once((0, 0)).chain(frames).flat_map(|(function, base)| {
            functions[function].locals.iter().map(move |it| Region {
                name: it.name.clone(),
                start: base + it.start,
                end: base + it.end,
            })
        });
        variables.min_by_key(|region| region.distance(offset))
    }

    pub(super) fn call(&mut self, call: &Call, lanes: u32) -> Step<Flow> {
        let functions = &self.machine.program.functions;
        for lane in lanes::each(lanes) {
            let index = match call.callee {
                Callee::Direct(index) => index,
                Callee::Indirect(slot) => {
                    let address = WideSlot { slot, is_wide: true }.get(self.registers, lane);
                    let found = functions.iter().skip(1).position(|function| function.address == Some(address));
                    let message = || format!("calls the address {address:#x}, where there is no function");
                    1 + found.ok_or_else(|| self.fault(FaultKind::OutOfBounds, lane, message()))?
                }
            };
            let (function, arguments) = (&functions[index], self.fetch(&call.arguments, lane));
            let Some(entry) = function.entry else {
                let result = self.system_call(&function.name, &arguments, lane)?;
                self.deliver(&call.results, &[Value { bytes: result.to_le_bytes().to_vec(), undefined: None }], lane);
                self.warp.pcs[lane] = self.pc + 1;
                continue;
            };
            let (memory, stack) = (self.warp.local.tops[lane], self.warp.stack(lane));
            let frame = Frame { function: index, call: self.pc, memory, saved: stack.saved.len() };
            if stack.frames.iter().rev().any(|frame| frame.function == index) {
                stack.saved.extend(function.slots.iter().map(|&slot| self.registers[slot][lane]));
            }
            stack.frames.push(frame);
            let start = self.find_room(lane, 0, function.frame_size, function.frame_alignment)?;
            self.registers[function.frame_pointer][lane] = LOCAL_START + start;
            self.warp.enter(self.machine, function, 1 << lane, start);
            self.deliver(&function.parameters, &arguments, lane);
            self.warp.pcs[lane] = entry;
        }
        self.refresh_following();
        self.go_round(lanes)?;
        Ok(Flow::Moved)
    }

    /// The functions that the driver provides.
    fn system_call(&mut self, name: &str, arguments: &[Value], lane: usize) -> Step<u64> {
        let argument = |at: usize| {
            let bytes = arguments.get(at).map_or(&[][..], |value| &value.bytes);
            bytes.iter().take(8).rfold(0, |value, &byte| value << 8 | u64::from(byte))
        };
        match name {
            "vprintf" => self.printf(argument(0), argument(1), lane).map(u64::from),
            "malloc" => Ok(self.malloc(argument(0))),
            "free" => self.free(argument(0), lane).map(|()| 0),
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
            let saved = self.warp.stack(lane).saved.split_off(frame.saved);
            for (word, &slot) in saved.into_iter().zip(&function.slots) {
                self.registers[slot][lane] = word;
                self.warp.undefined.define(&[slot], 1 << lane);
            }
            if let Detail::Call(call) = program.detail(frame.call) {
                self.deliver(&call.results, &results, lane);
            }
            self.warp.pcs[lane] = frame.call + 1;
        }
        Flow::Moved
    }

    pub(super) fn allocate(&mut self, result: WideSlot, size: WideSlot, alignment: u32, lanes: u32) -> Step {
        for lane in lanes::each(lanes) {
            let (old, size) = (self.warp.local.tops[lane], size.get(self.registers, lane) as usize);
            let start = self.find_room(lane, LOCAL_GAP, size, alignment as usize)?;
            let bytes = start..start + size as u32;
            self.warp.local.grow(1 << lane, bytes.end, std::iter::once(old..start));
            if self.machine.options.checks {
                self.warp.undefined.grow(1 << lane, old..bytes.end, std::iter::once(bytes));
            }
            result.set(self.registers, lane, (LOCAL_START + start).into());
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
