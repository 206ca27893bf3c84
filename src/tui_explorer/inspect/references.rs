//! Where each register is written and read, and where each branch and call leads.

use rustc_hash::FxHashMap;

use crate::ir::{Item, Operand, PtxFunction, PtxModule, Register, StatementKind};
use crate::isa::Direction;

/// A register, with its function's place among the module's items.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Variable {
    pub(crate) function: usize,
    pub(crate) register: Register,
}

/// Lines, filed under keys.
#[derive(Debug, Default)]
struct Index {
    keys: Vec<u64>,
    lines: Vec<u32>,
}

#[derive(Debug, Default)]
pub(crate) struct References {
    writes: Index,
    reads: Index,
    targets: Index,
    origins: Index,
}

impl Variable {
    fn key(self) -> u64 {
        (self.function as u64) << 32 | self.register.index() as u64
    }
}

impl Index {
    fn new(mut entries: Vec<(u64, u32)>) -> Self {
        entries.sort_unstable();
        entries.dedup();
        let (keys, lines) = entries.into_iter().unzip();
        Self { keys, lines }
    }

    fn get(&self, key: u64) -> &[u32] {
        &self.lines[self.keys.partition_point(|&it| it < key)..self.keys.partition_point(|&it| it <= key)]
    }
}

impl References {
    pub(crate) fn new(module: &PtxModule) -> Self {
        let (mut writes, mut reads, mut jumps) = (Vec::new(), Vec::new(), Vec::new());
        let functions = module.functions_by_name();
        for (place, item) in module.items.iter().enumerate() {
            let Item::Function(function) = item else { continue };
            for statement in &function.body {
                statement.for_each_register(|register, direction| {
                    let entry = (Variable { function: place, register }.key(), statement.span.line);
                    writes.extend((direction != Direction::Read).then_some(entry));
                    reads.extend((direction != Direction::Write).then_some(entry));
                });
            }
            add_jumps(function, &functions, &mut jumps);
        }
        Self {
            writes: Index::new(writes),
            reads: Index::new(reads),
            targets: Index::new(jumps.iter().map(|&(from, to)| (from.into(), to)).collect()),
            origins: Index::new(jumps.iter().map(|&(from, to)| (to.into(), from)).collect()),
        }
    }

    pub(crate) fn writes(&self, variable: Variable) -> &[u32] {
        self.writes.get(variable.key())
    }

    /// A guarded write is also here, since it may keep the old value.
    pub(crate) fn reads(&self, variable: Variable) -> &[u32] {
        self.reads.get(variable.key())
    }

    /// The labels and functions that this line names.
    pub(crate) fn targets(&self, line: u32) -> &[u32] {
        self.targets.get(line.into())
    }

    /// The lines that name the label or function on this one.
    pub(crate) fn origins(&self, line: u32) -> &[u32] {
        self.origins.get(line.into())
    }
}

fn add_jumps(function: &PtxFunction, functions: &FxHashMap<&str, &PtxFunction>, jumps: &mut Vec<(u32, u32)>) {
    let places = function.body.iter().filter_map(|statement| match statement.kind {
        StatementKind::Label(label) | StatementKind::BranchTargets(label, _) | StatementKind::CallTargets(label, _) => {
            Some((label, statement.span.line))
        }
        _ => None,
    });
    let labels: FxHashMap<_, _> = places.collect();
    let callee = |name: &str| functions.get(name).map(|callee| callee.span.line);
    for statement in &function.body {
        let mut add = |target: Option<u32>| jumps.extend(target.map(|target| (statement.span.line, target)));
        match &statement.kind {
            StatementKind::BranchTargets(_, all) => all.iter().for_each(|label| add(labels.get(label).copied())),
            StatementKind::CallTargets(_, names) => names.iter().for_each(|name| add(callee(name))),
            StatementKind::Operation(operation) => operation.operands().iter().for_each(|operand| match operand {
                Operand::Label(label) => add(labels.get(label).copied()),
                Operand::Function(name) => add(callee(name)),
                _ => {}
            }),
            _ => {}
        }
    }
}

/// The next of the sorted `lines` after `from`, or the one before it. Past either end it starts at the other.
pub(crate) fn neighbour(lines: &[u32], from: u32, forwards: bool) -> Option<u32> {
    match forwards {
        true => lines.get(lines.partition_point(|&line| line <= from)).or(lines.first()),
        false => lines[..lines.partition_point(|&line| line < from)].last().or(lines.last()),
    }
    .copied()
}
