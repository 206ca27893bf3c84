//! A run of one cluster that can be read at any moment, so that a debugger goes back as quickly as forward.

mod log;
mod making;
mod places;
mod products;
mod routes;

use std::collections::BTreeMap;
use std::ops::Range;

pub(in crate::sim) use log::{CHUNK, InMemory, Log, Piece, Transit, Write};
pub(crate) use log::{Execution, Flight, MbarrierPhase};
pub(crate) use making::{Making, Part, Source};
pub(in crate::sim) use places::AddressMap;
pub(crate) use places::{Area, AreaKind, bank_of};
pub(crate) use products::{Matrix, Product};
use rustc_hash::FxHashMap;

use super::geometry::Geometry;
use super::machine::Machine;
use super::memory::{CONSTANT_WINDOW, Global, PARAMETER_WINDOW, ReadOnly};
pub(crate) use super::program::Watched;
use super::program::{Detail, Initial, Probe, Program};
use super::{Context, Fault, RunOptions};
use crate::error::Diagnostic;
use crate::ir::Operation;
use crate::isa::Opcode;
use crate::lanes::{self, Row, Slot};
use crate::launch::Launch;
use crate::semantics::{Packing, ones};
use crate::types::PtxType;
use crate::validate::Valid;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Register { warp: u32, lane: u32, slot: Slot },
    Memory(u64),
}

/// Some bits of a register or of memory, as they were at some time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Value {
    pub(crate) place: Place,
    /// Within its row or its byte.
    pub(crate) bit: u32,
    pub(crate) packing: Packing,
    pub(crate) time: u32,
}

impl Value {
    pub(crate) fn in_memory(address: u64, packing: Packing, time: u32) -> Self {
        Self { place: Place::Memory(address), bit: 0, packing, time }
    }

    /// The one that starts so many bits further on.
    fn after(self, bits: u32) -> Self {
        let bit = self.bit + bits;
        let (place, bit) = match self.place {
            Place::Register { warp, lane, slot } => {
                (Place::Register { warp, lane, slot: slot + bit as usize / 32 }, bit % 32)
            }
            Place::Memory(address) => (Place::Memory(address.wrapping_add((bit / 8).into())), bit % 8),
        };
        Self { place, bit, ..self }
    }

    pub(crate) fn element(self, index: u32) -> Self {
        Self { packing: Packing { count: 1, ..self.packing }, ..self.after(index * self.packing.pitch) }
    }

    pub(crate) fn is_local(self) -> bool {
        self.address().is_some_and(AddressMap::is_local)
    }

    pub(crate) fn address(self) -> Option<u64> {
        if let Place::Memory(address) = self.place { Some(address) } else { None }
    }
}

struct Instruction {
    operation: Option<Operation>,
    operands: Vec<Watched>,
    /// Its operations.
    ops: Range<u32>,
}

pub(crate) struct Recording {
    log: Log,
    program: Program,
    /// By site.
    instructions: Vec<Instruction>,
    /// By its first row: an operand that names a register.
    registers: BTreeMap<Slot, Watched>,
    geometry: Geometry,
    cluster: u64,
    map: AddressMap,
    /// By address.
    pub(crate) areas: Vec<Area>,
    /// As the run left it.
    global: Global,
    read_only: [ReadOnly; 2],
    /// What ended the run, which may be in another cluster.
    pub(crate) fault: Option<Fault>,
}

fn instructions(program: &Program, module: Valid) -> Vec<Instruction> {
    let functions = module.module().functions_by_name();
    let mut all: Vec<_> = (program.sites.iter())
        .map(|site| {
            let body = functions.get(program.functions[site.function].name.as_str()).map(|function| &function.body);
            let operation = body.and_then(|body| body[site.statement].operation().cloned());
            Instruction { operation, operands: Vec::new(), ops: 0..0 }
        })
        .collect();
    for pc in (0..program.ops.len() as u32).filter(|_| !program.sites.is_empty()) {
        let instruction = &mut all[program.site_of[pc as usize] as usize];
        match program.any_detail(pc) {
            Some(Detail::Probe(Probe::Before { operands, .. })) => {
                (instruction.operands, instruction.ops) = (operands.clone(), pc..pc)
            }
            Some(Detail::Probe(Probe::After(_))) => instruction.ops.end = pc,
            _ => {}
        }
    }
    all
}

impl Recording {
    /// Runs the cluster that has this block: alone, unless blocks communicate.
    pub(crate) fn new(
        module: Valid,
        entry: Option<&str>,
        launch: &Launch,
        options: &RunOptions,
        block: [u32; 3],
    ) -> Result<Self, Diagnostic> {
        let options = RunOptions { record: Some(block), threads: 1, budget: None, progress: None, ..options.clone() };
        let mut context = Context::new();
        let machine = Machine::new(&mut context.global, (module, entry), launch, &options, false)?;
        let Some(cluster) = machine.geometry.cluster_of(block) else {
            return Err(Diagnostic::error(format!("there is no block {block:?}: the grid is {:?}", launch.grid)));
        };
        if machine.chosen > 1 && !machine.program.communicates {
            drop(machine);
            return Self::new(module, entry, launch, &RunOptions { sample: Some(1), ..options }, block);
        }
        let finished = machine.run_grid();
        let Some(log) = finished.tally.log.filter(|_| !finished.cancelled) else {
            let why = finished.fault.map_or("it was stopped".to_owned(), |fault| fault.to_string());
            return Err(Diagnostic::error(format!("the run ends before block {block:?}: {why}")));
        };
        let (areas, map) = (Area::all(&machine, launch), AddressMap::of(&machine));
        let Machine { program, geometry, parameters, constants, .. } = machine;
        let instructions = instructions(&program, module);
        let mut registers = BTreeMap::<Slot, Watched>::new();
        for operand in instructions.iter().flat_map(|it| &it.operands).filter(|it| it.space.is_none()) {
            let known = registers.entry(operand.value.slot).or_insert_with(|| operand.clone());
            if known.packing.bits() < operand.packing.bits() {
                *known = operand.clone();
            }
        }
        // The recorder ends a run by a fault without a message.
        let (fault, read_only) = (finished.fault.filter(|fault| !fault.message.is_empty()), [parameters, constants]);
        Ok(Self {
            log: *log,
            program,
            instructions,
            registers,
            geometry,
            cluster,
            map,
            areas,
            global: context.global,
            read_only,
            fault,
        })
    }

    pub(crate) fn steps(&self) -> &[Execution] {
        &self.log.steps
    }

    pub(crate) fn step(&self, step: u32) -> Execution {
        self.log.steps[step as usize]
    }

    pub(crate) fn steps_of(&self, warp: u32) -> &[u32] {
        &self.log.of_warps[warp as usize]
    }

    /// Whether it stops for lack of room.
    pub(crate) fn is_cut(&self) -> bool {
        self.log.is_cut
    }

    /// Whether it ends before the cluster does.
    pub(crate) fn has_stopped(&self) -> bool {
        !self.log.has_ended
    }

    /// Whether other blocks ran too, and may have written what this one reads.
    pub(crate) fn has_company(&self) -> bool {
        self.program.communicates && self.geometry.clusters() > 1
    }

    pub(crate) fn warps(&self) -> u32 {
        self.geometry.warps_per_cluster() as u32
    }

    pub(crate) fn warps_per_block(&self) -> u32 {
        self.geometry.warps_per_block as u32
    }

    pub(crate) fn block_of(&self, warp: u32) -> [u32; 3] {
        self.geometry.block_index(self.cluster, warp as usize / self.geometry.warps_per_block)
    }

    pub(crate) fn thread_of(&self, warp: u32, lane: u32) -> [u32; 3] {
        self.geometry.thread_index(warp as usize, lane as usize)
    }

    pub(crate) fn lanes_of(&self, warp: u32) -> u32 {
        self.geometry.lanes_of(warp as usize)
    }

    fn instruction(&self, step: u32) -> &Instruction {
        &self.instructions[self.step(step).site as usize]
    }

    fn detail(&self, step: u32) -> Option<&Detail> {
        let mut details = self.instruction(step).ops.clone().filter_map(|pc| self.program.any_detail(pc));
        details.rfind(|detail| !matches!(detail, Detail::Probe(_) | Detail::Assumes(_)))
    }

    pub(crate) fn line(&self, step: u32) -> u32 {
        self.program.sites[self.step(step).site as usize].line
    }

    pub(crate) fn opcode(&self, step: u32) -> Option<Opcode> {
        self.instruction(step).operation.as_ref().map(Operation::opcode)
    }

    pub(crate) fn operands(&self, step: u32) -> &[Watched] {
        &self.instruction(step).operands
    }

    /// A source as the step found it, and a result as it left it. Of an address, this is the base.
    pub(crate) fn value(&self, step: u32, operand: &Watched, lane: u32) -> Value {
        let Execution { warp, done, .. } = self.step(step);
        let (place, time) =
            (Place::Register { warp, lane, slot: operand.value.slot }, if operand.is_result { done } else { step });
        Value { place, bit: 0, packing: operand.packing, time }
    }

    /// Where an operand that is an address points. One into tensor memory is not told apart from a number.
    pub(crate) fn target(&self, step: u32, operand: &Watched, lane: u32) -> Option<u64> {
        let address = (self.bits(self.value(step, operand, lane))? as u64).wrapping_add(operand.offset);
        Some(self.map.locate(operand.space?, address & ones(operand.packing.bits()), self.step(step).warp, lane))
    }

    /// The registers that a warp has written by some time, the latest first.
    pub(crate) fn written_registers(&self, warp: u32, time: u32) -> Vec<&Watched> {
        let written_at =
            |slot: Slot| self.log.versions(warp, slot, time).last().filter(|it| it.step.is_some()).map(|it| it.time);
        let mut found: Vec<_> = self.registers.iter().filter_map(|(&slot, it)| Some((written_at(slot)?, it))).collect();
        found.sort_by_key(|&(time, _)| std::cmp::Reverse(time));
        found.into_iter().map(|(_, register)| register).collect()
    }

    /// The register that a row belongs to, and the bit of that at which the row starts.
    pub(crate) fn register_at(&self, slot: Slot) -> Option<(&Watched, u32)> {
        let (first, register) =
            self.registers.range(..=slot).next_back().filter(|(_, it)| it.rows().contains(&slot))?;
        Some((register, 32 * (slot - first) as u32))
    }

    pub(crate) fn area_at(&self, address: u64) -> Option<&Area> {
        self.areas[..self.areas.partition_point(|area| area.start <= address)].last().filter(|area| area.holds(address))
    }

    /// With the lanes that have a value.
    fn row(&self, warp: u32, slot: Slot, time: u32) -> (Row, u32) {
        match (self.log.versions(warp, slot, time).last(), self.program.rows.get(slot)) {
            (_, Some(&Initial::Constant(value))) => ([value; 32], lanes::ALL),
            (Some(version), _) => (version.values, version.known & !version.undefined),
            _ => ([0; 32], 0),
        }
    }

    fn byte(&self, address: u64, time: u32) -> Option<u8> {
        let read_only = |index: usize| Some(self.read_only[index].get(address as u32, 1)?[0]);
        match (self.log.write_at(address, time), (address >> 32) as u32) {
            (Some(write), _) => Some(write.bytes[(address % CHUNK) as usize]),
            (None, PARAMETER_WINDOW) => read_only(0),
            (None, CONSTANT_WINDOW) => read_only(1),
            (None, window) => {
                let byte = self.global.byte_at(address)?;
                let allocation = self.global.in_window(window)?;
                (!allocation.may_be_undefined() || allocation.undefined(address, 1) == 0).then_some(byte)
            }
        }
    }

    /// `None` if any of them is undefined, or nothing has written it.
    pub(crate) fn bits(&self, value: Value) -> Option<u128> {
        let (width, unit) = (value.packing.bits(), if value.address().is_some() { 8 } else { 32 });
        let unit_at = |index: u32| match value.place {
            Place::Memory(address) => self.byte(address.wrapping_add(index.into()), value.time).map(u32::from),
            Place::Register { warp, lane, slot } => {
                let (row, known) = self.row(warp, slot + index as usize, value.time);
                lanes::contains(known, lane as usize).then_some(row[lane as usize])
            }
        };
        let whole = (0..(value.bit + width).div_ceil(unit))
            .try_rfold(0u128, |bits, index| Some(bits << unit | u128::from(unit_at(index)?)))?;
        Some(whole >> value.bit & u128::MAX >> (128 - width))
    }

    /// The steps that write a byte, each with its lane and the time at which its value arrives.
    pub(crate) fn writes_to(&self, address: u64) -> impl DoubleEndedIterator<Item = (u32, u32, u32)> {
        let writes = self.log.writes.get(&(address / CHUNK * CHUNK)).into_iter().flatten();
        let own = writes.filter(move |write| write.mask >> (address % CHUNK) & 1 == 1);
        own.filter_map(|write| Some((write.step?, write.lane.into(), write.time)))
    }

    /// The ranges of memory that a step touches, those of this lane first.
    pub(crate) fn touched(&self, step: u32, first: u32) -> Vec<(u64, u32)> {
        let Instruction { operation, operands, .. } = self.instruction(step);
        let (Some(operation), None) = (operation, self.log.touched.get(&step)) else {
            return self.log.touched.get(&step).cloned().unwrap_or_default();
        };
        let active = if operation.accesses().next().is_some() { self.step(step).active } else { 0 };
        let lanes = lanes::each(active & 1 << first).chain(lanes::each(active & !(1 << first)));
        let targets = lanes.flat_map(|lane| operands.iter().filter_map(move |it| self.target(step, it, lane as u32)));
        targets.map(|address| (address, operation.bytes_per_lane())).collect()
    }

    /// Each mbarrier as it is at a time, by its address.
    pub(crate) fn mbarriers(&self, time: u32) -> BTreeMap<u64, MbarrierPhase> {
        let past = &self.log.mbarriers[..self.log.mbarriers.partition_point(|&(at, _)| at <= time)];
        let mut latest = FxHashMap::default();
        past.iter().for_each(|&(_, phase)| _ = latest.insert(phase.offset, phase));
        latest.into_iter().map(|(offset, phase)| (AddressMap::of_offset(offset), phase)).collect()
    }

    /// The copies that have set out and not landed at a time, by their steps.
    pub(crate) fn flights(&self, time: u32) -> BTreeMap<u32, Flight> {
        let flights = self.log.flights.iter().map(|(&step, &flight)| (step, flight));
        flights.filter(|(step, flight)| *step < time && flight.landed.is_none_or(|landed| landed > time)).collect()
    }

    /// The lowest address that a step's copy writes, its bytes, and the time at which it lands.
    pub(crate) fn flight(&self, step: u32) -> Option<Flight> {
        self.log.flights.get(&step).copied()
    }
}

fn untyped(bits: u32) -> Packing {
    let whole = [PtxType::B64, PtxType::B32, PtxType::B16].into_iter().find(|ty| ty.bits() == bits);
    whole.map_or(Packing { ty: PtxType::B8, count: bits.div_ceil(8), pitch: 8 }, Packing::of)
}
