//! What each name means at the current place in the text.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::ir::{Label, Operand, PtxFunction, Register, RegisterDeclaration, StatementKind, Variable};
use crate::types::PtxType;

#[derive(Debug, Clone)]
pub(crate) enum Meaning {
    Register(Register),
    Variable(Arc<Variable>),
    Function(Arc<str>),
}

/// The registers of a directive such as `.reg .b32 %r<100>`. Each is allocated when it is first used.
#[derive(Debug)]
struct Range {
    prefix: u32,
    count: u32,
    ty: PtxType,
    lanes: u8,
    /// Compilers number their registers in order, so most have a place here.
    dense: Vec<Option<Register>>,
    scattered: FxHashMap<u32, Register>,
    allocated: usize,
}

impl Range {
    #[inline]
    fn register(&mut self, number: u32, function: &mut PtxFunction) -> Register {
        self.dense.get(number as usize).copied().flatten().unwrap_or_else(|| self.first_use(number, function))
    }

    fn first_use(&mut self, number: u32, function: &mut PtxFunction) -> Register {
        if let Some(&register) = self.scattered.get(&number) {
            return register;
        }
        let (register, index) =
            (function.registers.alloc_declared(self.prefix, Some(number), self.ty, self.lanes), number as usize);
        self.allocated += 1;
        // The memory must follow the length of the text, not the numbers in it.
        if index < 64 * self.allocated {
            self.dense.resize(self.dense.len().max(index + 1), None);
            self.dense[index] = Some(register);
        } else {
            self.scattered.insert(number, register);
        }
        register
    }
}

/// The ranges of a scope by prefix. Compilers declare a handful of short ones, which are found without hashing.
#[derive(Debug, Default)]
struct Ranges {
    short: Vec<(u64, Range)>,
    others: FxHashMap<Box<str>, Range>,
}

impl Ranges {
    const MOST_SHORT: usize = 12;

    #[inline]
    fn key(prefix: &str) -> Option<u64> {
        (prefix.len() <= 8).then(|| prefix.bytes().fold(0, |key, byte| key << 8 | u64::from(byte)))
    }

    #[inline]
    fn position(&self, prefix: &str) -> Option<usize> {
        let key = Self::key(prefix)?;
        self.short.iter().position(|(known, _)| *known == key)
    }

    fn get(&self, prefix: &str) -> Option<&Range> {
        self.position(prefix).map(|position| &self.short[position].1).or_else(|| self.others.get(prefix))
    }

    #[inline]
    fn get_mut(&mut self, prefix: &str) -> Option<&mut Range> {
        match self.position(prefix) {
            Some(position) => Some(&mut self.short[position].1),
            None => self.others.get_mut(prefix),
        }
    }

    /// Gives the range that had this prefix before.
    fn insert(&mut self, prefix: &str, range: Range) -> Option<Range> {
        match (self.position(prefix), Self::key(prefix)) {
            (Some(position), _) => Some(std::mem::replace(&mut self.short[position].1, range)),
            (None, Some(key)) if self.short.len() < Self::MOST_SHORT => {
                self.short.push((key, range));
                None
            }
            (None, _) => self.others.insert(prefix.into(), range),
        }
    }
}

#[derive(Debug, Default)]
struct Scope {
    names: FxHashMap<Box<str>, Meaning>,
    ranges: Ranges,
    /// For registers that were declared one by one, such as `%r7`: the lowest number after each prefix.
    lowest_numbers: FxHashMap<Box<str>, u32>,
    /// Each label that was named here, and whether it is defined here.
    labels: FxHashMap<Box<str>, (Label, bool)>,
}

/// The module's scope, then the function's, then one for each open brace.
#[derive(Debug)]
pub(crate) struct Scopes {
    stack: Vec<Scope>,
    /// Labels that turned out to be those of an outer scope.
    forwarded: FxHashMap<Label, Label>,
    /// The builder's registers by prefix and number, among the function's first `indexed`.
    allocated: FxHashMap<&'static str, Vec<Register>>,
    indexed: usize,
}

impl Default for Scopes {
    fn default() -> Self {
        let mut stack = Vec::with_capacity(2);
        stack.push(Scope::default());
        Self { stack, forwarded: FxHashMap::default(), allocated: FxHashMap::default(), indexed: 0 }
    }
}

#[inline]
fn split_number(name: &str) -> Option<(&str, u32)> {
    let start = name.bytes().rposition(|byte| !byte.is_ascii_digit())? + 1;
    let (prefix, digits) = name.split_at_checked(start).filter(|(_, digits)| (1..=16).contains(&digits.len()))?;
    let number = digits.bytes().fold(0u64, |number, digit| number * 10 + u64::from(digit - b'0'));
    Some((prefix, number.try_into().ok()?))
}

impl Scopes {
    /// With a function's scope open.
    pub(crate) fn of_function() -> Self {
        let mut scopes = Self::default();
        scopes.open();
        scopes
    }

    fn innermost(&mut self) -> &mut Scope {
        let last = self.stack.len() - 1;
        &mut self.stack[last]
    }

    pub(crate) fn depth(&self) -> usize {
        self.stack.len() - 1
    }

    pub(crate) fn open(&mut self) {
        self.stack.push(Scope::default());
    }

    /// A label that was used but not defined in the closing scope belongs to an outer one.
    pub(crate) fn close(&mut self) {
        let Some(closed) = self.stack.pop() else { return };
        if self.depth() == 0 {
            return;
        }
        for (name, (label, defined)) in closed.labels {
            if !defined {
                let outer = self.innermost().labels.entry(name).or_insert((label, false)).0;
                if outer != label {
                    self.forwarded.insert(label, outer);
                }
            }
        }
    }

    /// Closes the function's scopes, and points each use of a label at its definition.
    pub(crate) fn finish(&mut self, function: &mut PtxFunction) {
        while self.depth() > 0 {
            self.close();
        }
        (self.allocated, self.indexed) = Default::default();
        let forwarded = std::mem::take(&mut self.forwarded);
        if forwarded.is_empty() {
            return;
        }
        let settle = |label: &mut Label| {
            while let Some(&outer) = forwarded.get(label) {
                *label = outer;
            }
        };
        for statement in &mut function.body {
            match &mut statement.kind {
                StatementKind::BranchTargets(_, labels) => labels.iter_mut().for_each(settle),
                StatementKind::Operation(operation) => {
                    if let Some(Operand::Label(label)) = operation.operands_mut().last_mut() {
                        settle(label);
                    }
                }
                _ => {}
            }
        }
    }

    pub(crate) fn declare(&mut self, name: &str, meaning: Meaning) {
        self.innermost().names.insert(name.into(), meaning);
    }

    pub(crate) fn declare_variable(&mut self, variable: &Arc<Variable>) {
        self.declare(&variable.name, Meaning::Variable(Arc::clone(variable)));
    }

    pub(crate) fn declare_register(&mut self, name: &str, register: Register) {
        self.declare(name, Meaning::Register(register));
    }

    pub(crate) fn register(&mut self, name: &str, function: &mut PtxFunction) -> Option<Register> {
        if let Some(Meaning::Register(register)) = self.find(name, function) { Some(register) } else { None }
    }

    pub(crate) fn declare_global(&mut self, variable: &Arc<Variable>) {
        self.stack[0].names.insert(variable.name.as_str().into(), Meaning::Variable(Arc::clone(variable)));
    }

    /// Declares a name in the module's scope.
    pub(crate) fn declare_function(&mut self, name: &str) {
        self.stack[0].names.insert(name.into(), Meaning::Function(name.into()));
    }

    /// Returns whether the names are new in this scope. (The validator finds two plain names that are equal.)
    pub(crate) fn declare_registers(&mut self, declaration: &RegisterDeclaration, function: &mut PtxFunction) -> bool {
        let RegisterDeclaration { name, ty, lanes, count } = declaration;
        let (prefix, scope) = (function.registers.add_prefix(name), self.innermost());
        if let Some(count) = *count {
            let (dense, scattered, allocated) = Default::default();
            let range = Range { prefix, count, ty: *ty, lanes: *lanes, dense, scattered, allocated };
            let overlaps = scope.lowest_numbers.get(name.as_str()).is_some_and(|&lowest| lowest < count);
            return scope.ranges.insert(name, range).is_none() && !overlaps;
        }
        let register = function.registers.alloc_declared(prefix, None, *ty, *lanes);
        scope.names.insert(name.as_str().into(), Meaning::Register(register));
        let Some((start, number)) = split_number(name) else { return true };
        let lowest = scope.lowest_numbers.entry(start.into()).or_insert(number);
        *lowest = number.min(*lowest);
        scope.ranges.get(start).is_none_or(|range| number >= range.count)
    }

    /// The commonest case of [`find`](Self::find): a register from a range of the innermost scope.
    #[inline]
    pub(super) fn find_numbered(&mut self, name: &str, function: &mut PtxFunction) -> Option<Register> {
        let (start, number) = split_number(name)?;
        Some(self.innermost().ranges.get_mut(start).filter(|range| number < range.count)?.register(number, function))
    }

    pub(crate) fn find(&mut self, name: &str, function: &mut PtxFunction) -> Option<Meaning> {
        let numbered = split_number(name);
        for scope in self.stack.iter_mut().rev() {
            if let Some((start, number)) = numbered
                && let Some(range) = scope.ranges.get_mut(start).filter(|range| number < range.count)
            {
                return Some(Meaning::Register(range.register(number, function)));
            }
            if let Some(meaning) = scope.names.get(name) {
                return Some(meaning.clone());
            }
        }
        let (start, number) = numbered?;
        let first = std::mem::replace(&mut self.indexed, function.registers.len());
        for register in function.registers.allocated_from(first) {
            self.allocated.entry(Register::prefix_for(register.ty())).or_default().push(register);
        }
        self.allocated.get(start)?.get(number as usize).copied().map(Meaning::Register)
    }

    /// Whether an open scope defines a label with this name.
    pub(crate) fn defines_label(&self, name: &str) -> bool {
        self.stack.iter().rev().any(|scope| scope.labels.get(name).is_some_and(|&(_, is_defined)| is_defined))
    }

    /// The label with this name, which may be defined later.
    pub(crate) fn label(&mut self, name: &str, defines: bool, function: &mut PtxFunction) -> Label {
        let labels = &mut self.innermost().labels;
        if let Some((label, defined)) = labels.get_mut(name) {
            *defined |= defines;
            return *label;
        }
        labels.entry(name.into()).or_insert((function.new_label(name), defines)).0
    }

    /// Advice for a name that means nothing here.
    pub(super) fn advice(&self, name: &str) -> Option<String> {
        let in_range = split_number(name).and_then(|(start, number)| {
            let range = self.stack.iter().rev().find_map(|scope| scope.ranges.get(start))?;
            Some(format!("`{start}<{}>` declares too few: write `{start}<{}>`", range.count, u64::from(number) + 1))
        });
        let mut known: Vec<&str> = self.stack.iter().flat_map(|scope| scope.names.keys()).map(AsRef::as_ref).collect();
        known.sort_unstable();
        in_range.or_else(|| {
            crate::text::did_you_mean(name, known.into_iter().chain(crate::ir::SpecialReg::NAMES.iter().copied()))
        })
    }
}
