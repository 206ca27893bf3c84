//! The statements of one function as builder calls.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::names::Names;
use super::registers::{inferred, made_by};
use crate::emit::printer::statement_text;
use crate::ir::{
    Address, AddressBase, Label, Operand, Operation, Parameter, PtxFunction, PtxModule, Register, RegisterAllocator,
    RegisterDeclaration, StatementKind, Variable,
};
use crate::isa::{Modifier, op};
use crate::types::PtxType;

pub(super) struct Body<'a> {
    function: &'a PtxFunction,
    /// The function without its body, and with labels that stay distinct outside their scopes.
    flat: PtxFunction,
    lines: Vec<String>,
    keeps_debug_data: bool,
    rust_names: Names<'a>,
    ptx_names: Names<'a>,
    is_inferred: Vec<bool>,
    registers: Vec<Option<String>>,
    /// The names in the new PTX of `.reg` parameters and of the variables of the body.
    register_parameters: FxHashMap<Register, String>,
    renamed: FxHashMap<*const Variable, String>,
    variables: FxHashMap<*const Variable, String>,
}

fn redeclared(registers: &mut RegisterAllocator, name: &str, like: Register) -> Register {
    let prefix = registers.add_prefix(name);
    registers.alloc_declared(prefix, None, like.declared(), like.lanes() as u8)
}

impl<'a> Body<'a> {
    pub(super) fn new(module: &PtxModule, module_names: &'a FxHashSet<&'a str>, function: &'a PtxFunction) -> Self {
        let mut ptx_names = Names::within(module_names);
        let mut flat = PtxFunction { body: Vec::new(), registers: RegisterAllocator::new(), ..function.clone() };
        let (mut register_parameters, mut renamed) = (FxHashMap::default(), FxHashMap::default());
        let mut is_inferred = inferred(function);
        for parameter in flat.signature.results.iter_mut().chain(&mut flat.signature.parameters) {
            match parameter {
                Parameter::Variable(variable) if RegisterAllocator::could_allocate(&variable.name) => {
                    let name = ptx_names.flattened(&variable.name);
                    renamed.insert(Arc::as_ptr(variable), name.clone());
                    *variable = Arc::new(Variable { name, ..Variable::clone(variable) });
                }
                Parameter::Variable(variable) => ptx_names.reserve(&variable.name),
                Parameter::Register(register) => {
                    let name = ptx_names.flattened(&function.registers.name(*register));
                    is_inferred[register.index()] = false;
                    register_parameters.insert(*register, name.clone());
                    *register = redeclared(&mut flat.registers, &name, *register);
                }
            }
        }
        for statement in &function.body {
            if let StatementKind::Label(label)
            | StatementKind::BranchTargets(label, _)
            | StatementKind::CallTargets(label, _)
            | StatementKind::CallPrototype(label, _) = statement.kind
            {
                flat.labels[label.index()] = ptx_names.flattened(&function.labels[label.index()]).into();
            }
        }
        let (registers, rust_names) = (vec![None; function.registers.len()], Names::for_rust());
        let (lines, variables) = Default::default();
        Self {
            function,
            flat,
            lines,
            keeps_debug_data: super::is_debug_build(module),
            rust_names,
            ptx_names,
            is_inferred,
            registers,
            register_parameters,
            renamed,
            variables,
        }
    }

    /// The function as its header is to be written.
    pub(super) fn header(&self) -> &PtxFunction {
        &self.flat
    }

    pub(super) fn lines(mut self) -> Vec<String> {
        let mut is_target = vec![self.keeps_debug_data; self.flat.labels.len()];
        for statement in &self.function.body {
            match &statement.kind {
                StatementKind::BranchTargets(_, labels) => {
                    labels.iter().for_each(|label| is_target[label.index()] = true)
                }
                StatementKind::Operation(operation) => {
                    if let Some(Operand::Label(label)) = operation.operands().last() {
                        is_target[label.index()] = true;
                    }
                }
                _ => {}
            }
        }
        for statement in &self.function.body {
            match &statement.kind {
                StatementKind::Operation(operation) => self.operation(operation),
                StatementKind::Label(label) if is_target[label.index()] => {
                    self.lines.extend([String::new(), format!("b.label({:?});", self.flat.labels[label.index()])]);
                }
                StatementKind::Variable(variable) => {
                    let name = self.ptx_names.flattened(&variable.name);
                    self.renamed.insert(Arc::as_ptr(variable), name.clone());
                    self.raw(StatementKind::Variable(Arc::new(Variable { name, ..Variable::clone(variable) })));
                }
                StatementKind::CallPrototype(label, signature) => {
                    let mut signature = signature.clone();
                    for parameter in signature.results.iter_mut().chain(&mut signature.parameters) {
                        if let Parameter::Register(register) = parameter {
                            let name = self.ptx_names.flattened("argument");
                            *register = redeclared(&mut self.flat.registers, &name, *register);
                        }
                    }
                    self.raw(StatementKind::CallPrototype(*label, signature));
                }
                StatementKind::Pragma(_) | StatementKind::BranchTargets(..) | StatementKind::CallTargets(..) => {
                    self.raw(statement.kind.clone());
                }
                StatementKind::Location(_) if self.keeps_debug_data => self.raw(statement.kind.clone()),
                StatementKind::Comment(text) => self.lines.push(format!("b.comment({text:?});")),
                StatementKind::Phase(text) => self.lines.extend([String::new(), format!("b.phase({text:?});")]),
                _ => {}
            }
        }
        self.lines
    }

    fn raw(&mut self, statement: StatementKind) {
        self.lines.push(format!("b.raw_ptx({:?});", statement_text(&self.flat, &statement.into())));
    }

    fn name_register(&mut self, register: Register) -> String {
        let name = self.rust_names.identifier(&self.function.registers.name(register));
        self.registers[register.index()].insert(name).clone()
    }

    pub(super) fn register(&mut self, register: Register) -> String {
        if let Some(name) = &self.registers[register.index()] {
            return name.clone();
        }
        let name = self.name_register(register);
        let value = match self.register_parameters.get(&register) {
            Some(parameter) => format!("b.named_reg({parameter:?})"),
            None if register.lanes() > 1 => {
                let name = self.ptx_names.flattened(&self.function.registers.name(register));
                let (ty, lanes, value) =
                    (register.declared(), register.lanes() as u8, format!("b.named_reg({name:?})"));
                self.raw(StatementKind::Registers(Box::new(RegisterDeclaration { name, ty, lanes, count: None })));
                value
            }
            None => format!("b.alloc_reg(PtxType::{:?})", register.ty()),
        };
        self.lines.push(format!("let {name} = {value};"));
        name
    }

    pub(super) fn variable(&mut self, variable: &Arc<Variable>) -> String {
        if let Some(name) = self.variables.get(&Arc::as_ptr(variable)) {
            return name.clone();
        }
        let in_ptx = self.renamed.get(&Arc::as_ptr(variable)).unwrap_or(&variable.name);
        let name = self.rust_names.identifier(in_ptx);
        self.lines.push(format!("let {name} = b.symbol({in_ptx:?});"));
        self.variables.insert(Arc::as_ptr(variable), name.clone());
        name
    }

    pub(super) fn label_operand(&mut self, label: Label) -> String {
        let in_ptx = &self.flat.labels[label.index()];
        let name = self.rust_names.identifier(in_ptx);
        self.lines.push(format!("let {name} = b.label_operand({in_ptx:?});"));
        name
    }

    fn operation(&mut self, operation: &Operation) {
        let (spelling, operands) = (operation.opcode().name(), operation.operands());
        let is_new =
            |register: &Register| self.is_inferred[register.index()] && self.registers[register.index()].is_none();
        if let Some((results, _)) = made_by(operation).filter(|(results, _)| results.iter().all(is_new)) {
            let method = if results.len() == 1 { "ptx" } else { "ptx_array" };
            let call = self
                .shorthand(operation)
                .unwrap_or_else(|| format!("b.{method}({spelling:?}, {})", self.operand_list(&operands[1..])));
            let names = results.iter().map(|&result| self.name_register(result)).collect::<Vec<_>>().join(", ");
            let pattern = if results.len() == 1 { names } else { format!("[{names}]") };
            return self.lines.push(format!("let {pattern} = {call};"));
        }
        let guard = operation
            .guard()
            .map(|guard| format!("{}{}", if guard.negated { "!" } else { "" }, self.register(guard.predicate)));
        let call = match (spelling, operands, &guard) {
            ("bra", [Operand::Label(label)], Some(guard)) => {
                return self.lines.push(format!("b.branch_if({guard}, {:?});", self.flat.labels[label.index()]));
            }
            ("bra", [Operand::Label(label)], None) => format!("b.branch({:?})", self.flat.labels[label.index()]),
            ("bra.uni", [Operand::Label(label)], _) => {
                format!("b.branch_uniform({:?})", self.flat.labels[label.index()])
            }
            ("ret", ..) => "b.ret()".to_owned(),
            _ => format!("b.emit({spelling:?}, {})", self.operand_list(operands)),
        };
        self.lines.push(guard.map_or_else(|| format!("{call};"), |guard| format!("b.when({guard}, |b| {call});")));
    }

    /// The method that says more than `ptx` would.
    fn shorthand(&self, operation: &Operation) -> Option<String> {
        let (opcode, ty) = (operation.opcode(), operation.opcode().ty());
        match operation.operands() {
            [_, Operand::Special(special)] if opcode.is(op::MOV) && ty == PtxType::U32 && special.ty() == ty => {
                Some(format!("b.special(SpecialReg::{special:?})"))
            }
            [_, Operand::Address(Address { base: AddressBase::Variable(variable), offset: 0 })]
                if opcode.known_modifiers() == [Modifier::Param]
                    && opcode.vector_width() == 1
                    && opcode.is(op::LD)
                    && self.function.is_kernel
                    && !self.renamed.contains_key(&Arc::as_ptr(variable))
                    && variable.size_bytes() == ty.size_bytes() as u64 =>
            {
                Some(format!("b.load_param(PtxType::{ty:?}, {:?})", variable.name))
            }
            _ => None,
        }
    }
}
