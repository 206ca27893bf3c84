//! Turns a kernel into a [`Program`], once for each run.

mod arithmetic;
mod asynchronous;
mod control;
mod copies;
mod frame;
mod matrix;
mod memory;
mod moves;
mod operands;
mod order;
mod purposes;
mod slots;
mod sync;
mod trace;

use rustc_hash::{FxHashMap, FxHashSet};

use self::order::{Layout, Piece};
use self::purposes::Purposes;
use self::slots::Slots;
use super::RunOptions;
use super::geometry::Geometry;
use super::memory::Symbols;
use super::program::{Detail, Function, Kind, Op, Operands, Probe, Program, Site, ZERO};
use crate::arch::{Adders, SmVersion};
use crate::error::Diagnostic;
use crate::ir::{ControlFlow, Label, Operation, PtxFunction, Register, Statement, StatementKind};
use crate::isa::{Async, Cost, Direction, Effect, Modifier, Opcode, op};
use crate::lanes::Slot;
use crate::semantics::{Packing, Scalar, is_video};
use crate::text::quoted;

/// Emits the operations for an instruction. `None` means that one of its operands cannot be modelled.
type Lowering = fn(&mut Decoder, &Operation) -> Option<()>;

/// How an opcode is executed, if it can be.
pub(super) fn lowering(opcode: Opcode) -> Option<Lowering> {
    if Scalar::of(opcode).is_some() {
        return Some(arithmetic::scalar);
    } else if Scalar::with_carry(opcode).is_some() {
        return Some(arithmetic::carrying);
    } else if is_video(opcode) {
        return Some(arithmetic::video);
    } else if Scalar::of_four(opcode).is_some() {
        return Some(arithmetic::four);
    } else if let Some(lowering) = control::without_effect(opcode) {
        return Some(lowering);
    }
    let groups = [
        moves::lowering,
        memory::lowering,
        control::lowering,
        sync::lowering,
        matrix::lowering,
        asynchronous::lowering,
        copies::lowering,
    ];
    groups.into_iter().find_map(|group| group(opcode)).filter(|_| opcode.is_modelled())
}

pub(super) fn decode(
    symbols: &Symbols,
    geometry: &Geometry,
    options: &RunOptions,
    chip: SmVersion,
    pauses: bool,
) -> Result<Program, Diagnostic> {
    let mut slots = Slots::new();
    let carry = slots.fresh(1);
    let mut decoder = Decoder {
        symbols,
        geometry,
        options,
        adders: chip.figures().adders,
        pauses,
        program: Program {
            granule: 4,
            // What `malloc` gives depends on who called it before.
            communicates: symbols.uses_heap(),
            has_locals: symbols.functions.iter().any(|it| frame::has_locals(it)),
            ..Program::default()
        },
        slots,
        carry,
        function: symbols.functions[0],
        frame: FxHashMap::default(),
        frame_pointer: ZERO,
        block_of_label: FxHashMap::default(),
        label_lists: FxHashMap::default(),
        jumps: Vec::new(),
        accumulators: FxHashSet::default(),
        loading: FxHashSet::default(),
        purposes: Purposes::default(),
        packings: FxHashMap::default(),
        has_cas_in_callee: symbols.functions[1..]
            .iter()
            .flat_map(|it| it.operations())
            .any(|it| it.opcode().uses(Modifier::Cas)),
        block: 0,
        is_at_entry: true,
        guard: None,
        operands: Operands::default(),
    };
    // Callees come first, so that lanes in a call finish it before those that skipped it go on.
    for index in (0..symbols.functions.len()).rev() {
        let function = decoder.function(index)?;
        decoder.program.functions.push(function);
    }
    decoder.program.functions.reverse();
    Ok(Program { rows: decoder.slots.rows, ..decoder.program })
}

pub(super) struct Decoder<'a> {
    symbols: &'a Symbols<'a>,
    geometry: &'a Geometry,
    options: &'a RunOptions,
    adders: Adders,
    pauses: bool,
    program: Program,
    slots: Slots,
    carry: Slot,
    // The current function.
    function: &'a PtxFunction,
    /// The offset of each variable in its frame.
    frame: FxHashMap<usize, u32>,
    frame_pointer: Slot,
    block_of_label: FxHashMap<Label, usize>,
    label_lists: FxHashMap<Label, &'a [Label]>,
    /// Branches whose targets have no address yet: the operation, the block that it is in, and those it goes to.
    jumps: Vec<(usize, usize, Vec<usize>)>,
    /// With checks on, the registers that `wgmma` writes.
    accumulators: FxHashSet<Register>,
    /// Those that `tcgen05.ld` has written, since the last wait or use.
    loading: FxHashSet<Register>,
    purposes: Purposes,
    /// If any of it is traced or recorded.
    packings: FxHashMap<Register, Packing>,
    has_cas_in_callee: bool,
    // The current instruction.
    block: usize,
    is_at_entry: bool,
    guard: Option<(Slot, bool)>,
    /// The rows that its lowering has asked for so far.
    operands: Operands,
}

impl Decoder<'_> {
    fn function(&mut self, index: usize) -> Result<Function, Diagnostic> {
        let function = self.symbols.functions[index];
        let mut decoded = Function {
            name: function.name.clone(),
            address: self.symbols.function_address(&function.name),
            ..Function::default()
        };
        if !function.is_defined {
            return Ok(decoded);
        }
        let flow = ControlFlow::new(function);
        self.function = function;
        self.slots.owned.clear();
        self.slots.start_function(function, &flow);
        if self.options.checks {
            self.purposes = Purposes::new(function, self.has_cas_in_callee);
            self.accumulators = asynchronous::accumulators(function);
            self.accumulators.iter().for_each(|&register| self.slots.keep(register));
        }
        if self.options.focus().is_some() {
            self.packings = trace::packings(function);
        }
        if self.options.record.is_some() {
            function.body.iter().for_each(|it| it.for_each_register(|register, _| self.slots.set_apart(register)));
        }
        self.lay_out_frame(&mut decoded)?;
        if self.options.checks {
            self.find_unset(&flow, &mut decoded);
        }
        self.find_labels(&flow);

        let (layout, mut starts) = (Layout::new(&flow), FxHashMap::default());
        for (position, &piece) in layout.pieces.iter().enumerate() {
            starts.insert(piece, self.program.ops.len() as u32);
            match piece {
                Piece::Block(block) => {
                    (self.block, self.is_at_entry) = (block, true);
                    flow.blocks[block].statements.clone().for_each(|statement| self.statement(index, statement));
                    let falls_through = flow.blocks[block].terminator(function).is_none_or(|it| it.guard().is_some());
                    if falls_through && layout.pieces[position + 1] != layout.target(block, block + 1) {
                        self.jump(vec![block + 1], None);
                    }
                }
                Piece::Latch(header) => {
                    let start = starts.get(&Piece::Block(header)).copied().unwrap_or_default();
                    self.emit(Kind::Branch, ZERO, [start as usize]);
                }
                Piece::End => self.other(if function.is_kernel { Detail::Exit } else { Detail::Return }),
            }
        }
        for (at, from, blocks) in std::mem::take(&mut self.jumps) {
            let addresses: Vec<u32> = blocks.iter().map(|&to| starts[&layout.target(from, to)]).collect();
            let op = &mut self.program.ops[at];
            if op.kind == Kind::Branch {
                op.a = addresses[0];
            } else if let Detail::IndexedBranch { targets, .. } = &mut self.program.details[op.a as usize] {
                *targets = addresses;
            }
        }
        Ok(Function { entry: Some(starts[&Piece::Block(0)]), slots: std::mem::take(&mut self.slots.owned), ..decoded })
    }

    fn find_labels(&mut self, flow: &ControlFlow) {
        let function = self.function;
        self.block_of_label.clear();
        self.label_lists.clear();
        for (index, block) in flow.blocks.iter().enumerate() {
            for statement in &function.body[block.statements.clone()] {
                match &statement.kind {
                    StatementKind::Label(label) => _ = self.block_of_label.insert(*label, index),
                    StatementKind::BranchTargets(name, targets) => _ = self.label_lists.insert(*name, targets),
                    _ => {}
                }
            }
        }
    }

    fn statement(&mut self, function: usize, index: usize) {
        let statement: &Statement = &self.function.body[index];
        if !statement.is_instruction() {
            return;
        }
        let start = self.program.ops.len();
        let order = statement.operation().map(|operation| operation.opcode().order()).unwrap_or_default();
        let reads_flag = order.is_strong && statement.operation().is_some_and(|it| self.purposes.decides_branch(it));
        self.program.has_flags |= reads_flag;
        let calls = statement.operation().is_some_and(|it| it.opcode().effect() == Effect::Call);
        let is_entry = std::mem::replace(&mut self.is_at_entry, calls);
        self.program.sites.push(Site {
            line: statement.span.line,
            function,
            statement: index,
            counted: start,
            order,
            reads_flag,
            is_entry,
        });
        if is_entry && self.options.surveys {
            self.other(Detail::Probe(Probe::Enter));
        }
        if self.pauses {
            self.other(Detail::Pause);
        }
        let is_traced = self.options.record.is_some()
            || self.options.trace.is_some_and(|request| request.line == statement.span.line);
        match &statement.kind {
            StatementKind::Operation(operation) => self.instruction(operation, is_traced),
            StatementKind::Unrecognised(unknown) => self.other(Detail::Unsupported(quoted(&unknown.spelling))),
            _ => {}
        }
        (self.guard, self.operands) = (None, Operands::default());
        self.slots.finish_statement(self.function, index);
    }

    fn instruction(&mut self, operation: &Operation, is_traced: bool) {
        let guard = operation.guard().map(|guard| {
            let (mut slot, mut mentions) = (self.slots.of(guard.predicate), 0);
            operation.for_each_register(|register, direction| {
                mentions += usize::from(register == guard.predicate && direction != Direction::Read);
            });
            if mentions > 0 {
                slot = self.computed(Kind::Move, [slot]);
            }
            (slot, guard.negated)
        });
        if is_traced {
            let operands = self.watched(operation);
            self.other(Detail::Probe(Probe::Before { guard, operands }));
        }
        self.guard = guard;
        self.guard_accumulators(operation);
        self.note_loaded_values(operation);
        let (opcode, start) = (operation.opcode(), self.program.ops.len());
        self.count_next();
        self.operands = Operands::default();
        self.program.multiplies |= opcode.cost() == Cost::Mma;
        self.program.stores_to_tmem |= opcode.is_any(&[op::TCGEN05_ST, op::TCGEN05_CP]);
        if let Some(Async::Start(queue)) = opcode.role() {
            self.program.queues.insert(queue);
        }
        match lowering(opcode).map(|lower| lower(self, operation)) {
            Some(Some(())) if self.program.ops.len() == start => self.emit(Kind::Move, self.carry, [self.carry]),
            Some(Some(())) => {}
            Some(None) => self.other(Detail::Unsupported(format!("`{opcode}` with these operands"))),
            None => self.other(Detail::Unsupported(format!("`{opcode}`"))),
        }
        if is_traced {
            let operands = self.watched(operation);
            self.other(Detail::Probe(Probe::After(operands)));
        }
    }

    /// Makes the next operation the one whose executions are counted for the instruction.
    fn count_next(&mut self) {
        if let Some(site) = self.program.sites.last_mut() {
            site.counted = self.program.ops.len();
        }
    }

    fn emit<const N: usize>(&mut self, kind: Kind, d: Slot, sources: [usize; N]) {
        let [a, b, c] = std::array::from_fn(|at| sources.get(at).map_or(0, |&source| source as u32));
        let (guard, negated) = self.guard.unwrap_or((ZERO, false));
        let negation = if negated { u32::MAX } else { 0 };
        self.program.ops.push(Op { kind, negation, guard: guard as u32, d: d as u32, a, b, c });
        self.program.site_of.push(self.program.sites.len().saturating_sub(1) as u32);
    }

    /// Emits an operation into scratch rows, and gives those.
    fn computed<const N: usize>(&mut self, kind: Kind, sources: [usize; N]) -> Slot {
        let slot = self.slots.scratch(2);
        self.emit(kind, slot, sources);
        slot
    }

    fn other(&mut self, detail: Detail) {
        let is_aside = matches!(detail, Detail::Converge | Detail::Probe(_) | Detail::Pause | Detail::Unsupported(_));
        let operands = if is_aside { Operands::default() } else { std::mem::take(&mut self.operands) };
        self.other_with(detail, operands);
    }

    fn other_with(&mut self, detail: Detail, operands: Operands) {
        self.program.operands.push(operands);
        self.program.details.push(detail);
        self.emit(Kind::Other, ZERO, [self.program.details.len() - 1]);
    }

    /// Emits a branch to a block or, with an index, to one of several.
    fn jump(&mut self, blocks: Vec<usize>, index: Option<Slot>) {
        self.jumps.push((self.program.ops.len(), self.block, blocks));
        match index {
            Some(index) => self.other(Detail::IndexedBranch { index, targets: Vec::new() }),
            None => self.emit(Kind::Branch, ZERO, []),
        }
    }

    /// Starts an instruction that all lanes of the warp execute together.
    fn converge(&mut self) {
        self.other(Detail::Converge);
        self.count_next();
    }
}
