//! Gives an address to each variable and function that a kernel can reach, and fills in first values.

use crate::isa::op;
use std::convert::Infallible;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::global::Key;
use super::{
    Allocation, CODE_WINDOW, CONSTANT_START, Global, PARAMETER_START, ReadOnly, Region, Regions, SHARED_START, generic,
};
use crate::error::Diagnostic;
use crate::ir::{Initializer, Item, Operand, Operation, Parameter, PtxFunction, PtxModule, SpecialReg, Variable};
use crate::launch::{Fit, Launch, Link, MAX_BUFFER_BYTES};

use crate::sim::exec::encode_tensor_map;
use crate::text::quoted;
use crate::types::MemorySpace;

const MAX_CONSTANT_BYTES: u64 = 1 << 20;
const MAX_ALIGNMENT: u64 = 1 << 16;
/// Matrix descriptors have 18 bits for a shared address.
const SHARED_SPAN: u64 = 1 << 18;

/// What tells variables of the same name apart.
pub(in crate::sim) fn identity(variable: &Arc<Variable>) -> usize {
    Arc::as_ptr(variable).addr()
}

/// The memory that exists before a kernel starts, except for global memory, and where each name points.
#[derive(Default)]
pub(in crate::sim) struct Symbols<'a> {
    /// The kernel first.
    pub(in crate::sim) functions: Vec<&'a PtxFunction>,
    pub(in crate::sim) function_indices: FxHashMap<&'a str, usize>,
    /// Each function's place in its module, which gives it the same address in every launch.
    positions: FxHashMap<&'a str, u32>,
    /// By [`identity`], each in its own state space. Variables on the stack have no entry.
    pub(in crate::sim) addresses: FxHashMap<usize, u64>,
    pub(in crate::sim) shared: Regions,
    pub(in crate::sim) parameters: ReadOnly,
    pub(in crate::sim) constants: ReadOnly,
    /// The address that `%envreg1` and `%envreg2` give to `grid.sync()`, if the kernel reads them.
    pub(in crate::sim) grid_workspace: Option<u64>,
    variables: Vec<&'a Arc<Variable>>,
    named: FxHashMap<&'a str, &'a Arc<Variable>>,
}

impl<'a> Symbols<'a> {
    /// `buffers` are the places of the launch's buffers in `global`.
    pub(in crate::sim) fn new(
        module: &'a PtxModule,
        fit: &Fit<'a>,
        launch: &Launch,
        buffers: &[usize],
        global: &mut Global,
    ) -> Result<Self, Diagnostic> {
        let mut symbols = Self::of_module(module);
        symbols.collect(module, fit.kernel);
        symbols.check_sizes()?;
        symbols.place_shared(launch.dynamic_shared);
        symbols.place_parameters(fit, launch, buffers, global);
        fit.symbols.iter().for_each(|&(buffer, variable)| global.bind(variable, buffers[buffer]));
        symbols.place_initialised(global, false);
        symbols.place_runtime(global);
        Ok(symbols)
    }

    /// All of the module's constants are placed, so that each has the same address in every launch.
    fn of_module(module: &'a PtxModule) -> Self {
        let mut symbols = Self::default();
        (symbols.parameters.start, symbols.constants.start) = (PARAMETER_START, CONSTANT_START);
        symbols.named = module.variables().map(|variable| (variable.name.as_str(), variable)).collect();
        symbols.variables = module.variables().filter(|variable| variable.space == MemorySpace::Constant).collect();
        symbols.positions = module.functions().map(|function| function.name.as_str()).zip(1..).collect();
        for item in &module.items {
            if let Item::Alias(alias, target) = item
                && let Some(&position) = symbols.positions.get(target.as_str())
            {
                symbols.positions.insert(alias, position);
            }
        }
        symbols
    }

    /// Gives each variable of a module, constants too, its first value in global memory, where the host can reach it.
    #[cfg(feature = "app")]
    pub(in crate::sim) fn load(module: &'a PtxModule, global: &mut Global) -> Result<(), Diagnostic> {
        let mut symbols = Self::of_module(module);
        symbols.variables.extend(module.variables().filter(|variable| variable.space == MemorySpace::Global));
        symbols.check_sizes()?;
        symbols.place_initialised(global, true);
        Ok(())
    }

    pub(in crate::sim) fn function_address(&self, name: &str) -> Option<u64> {
        self.positions.get(name).map(|&position| u64::from(CODE_WINDOW) << 32 | u64::from(position))
    }

    /// Finds the functions and variables that the kernel names, directly or through others.
    fn collect(&mut self, module: &'a PtxModule, kernel: &'a PtxFunction) {
        let mut by_name = module.functions_by_name();
        for item in &module.items {
            if let Item::Alias(alias, target) = item
                && let Some(&function) = by_name.get(target.as_str())
            {
                by_name.insert(alias, function);
            }
        }
        self.functions.push(kernel);
        let (mut seen, mut next, mut calls_blindly) = (FxHashSet::default(), 0, false);
        let constants: FxHashSet<_> = self.variables.iter().copied().map(identity).collect();
        while let Some(&function) = self.functions.get(next) {
            next += 1;
            let (mut names, mut variables): (Vec<&str>, Vec<_>) = (Vec::new(), function.variables().collect());
            let operands = function.operations().flat_map(|operation| operation.operands());
            for operand in operands.flat_map(Operand::elements) {
                match if let Operand::Unified(inner) = operand { inner } else { operand } {
                    Operand::Function(name) => names.push(name),
                    operand => variables.extend(operand.leaf_variable()),
                }
            }
            let is_indirect = |it: &Operation| {
                it.opcode().is(op::CALL) && !it.operands().iter().any(|it| matches!(it, Operand::Function(_)))
            };
            if !calls_blindly && function.operations().any(is_indirect) {
                calls_blindly = true;
                names.extend(names_with_address_taken(module));
            }
            let mut at = 0;
            while let Some(&variable) = variables.get(at) {
                at += 1;
                if seen.insert(identity(variable)) {
                    self.variables.extend(Some(variable).filter(|it| !constants.contains(&identity(it))));
                    self.named.entry(&variable.name).or_insert(variable);
                    let known = names.len();
                    variable.initializer.iter().for_each(|initializer| names_in(initializer, &mut names));
                    variables.extend(names[known..].iter().filter_map(|name| self.named.get(name)));
                }
            }
            for name in names {
                if let Some(callee) = by_name.get(name).filter(|callee| !callee.is_kernel) {
                    self.function_indices.entry(name).or_insert_with(|| {
                        self.functions.push(callee);
                        self.functions.len() - 1
                    });
                }
            }
        }
    }

    fn in_space(&self, space: MemorySpace) -> Vec<&'a Arc<Variable>> {
        self.variables.iter().copied().filter(|variable| variable.space == space).collect()
    }

    fn check_sizes(&self) -> Result<(), Diagnostic> {
        let refuse = |variable: &Variable, why: String| {
            Err(Diagnostic::error(format!("{} cannot be placed: {why}", quoted(&variable.name))).at(variable.span))
        };
        if let Some(variable) = self.variables.iter().find(|variable| variable.alignment() > MAX_ALIGNMENT) {
            return refuse(variable, format!("the largest alignment is {MAX_ALIGNMENT}"));
        }
        for (space, limit) in [
            (MemorySpace::Global, MAX_BUFFER_BYTES),
            (MemorySpace::Constant, MAX_CONSTANT_BYTES),
            (MemorySpace::Shared, 2 * SHARED_SPAN),
        ] {
            let mut total = 0u64;
            for variable in self.in_space(space) {
                total = total.saturating_add(variable.size_bytes()).saturating_add(variable.alignment() - 1);
                if total > limit {
                    return refuse(variable, format!("{space} variables are limited to {limit} bytes in all"));
                }
            }
        }
        Ok(())
    }

    /// Leaves a gap after each variable, so that an overrun is seen. Gaps are whole rows of the banks and, where
    /// there is room, whole periods of the swizzles: neither is changed by them.
    fn place_shared(&mut self, dynamic_bytes: u32) {
        let (dynamic, fixed): (Vec<_>, Vec<_>) =
            self.in_space(MemorySpace::Shared).into_iter().partition(|variable| variable.is_dynamic_shared());
        let dynamic_alignment = dynamic.iter().map(|variable| variable.alignment()).fold(16, u64::max);
        let mut blocks: Vec<_> =
            fixed.iter().map(|it| (std::slice::from_ref(it), it.size_bytes(), it.alignment())).collect();
        blocks.extend((!dynamic.is_empty()).then_some((&dynamic[..], dynamic_bytes.into(), dynamic_alignment)));
        for gap in [1024, 128, 0] {
            let mut next = u64::from(SHARED_START);
            self.shared.0.clear();
            for &(variables, size, alignment) in &blocks {
                let start = next.next_multiple_of(alignment);
                self.addresses.extend(variables.iter().map(|variable| (identity(variable), start)));
                let name = variables[0].name.clone();
                self.shared.0.push(Region { name, start: start as u32, end: (start + size) as u32 });
                next = start + size + gap;
            }
            if u64::from(self.shared.end()) <= SHARED_SPAN {
                break;
            }
        }
    }

    fn place_parameters(&mut self, fit: &Fit, launch: &Launch, buffers: &[usize], global: &mut Global) {
        let descriptor = |index: usize| {
            let map = &launch.tensor_maps[index];
            let buffer = launch.buffer_index(&map.buffer).unwrap_or(0);
            encode_tensor_map(map, map.ty.unwrap_or(launch.buffers[buffer].ty), Global::address_of(buffers[buffer]))
                .to_vec()
        };
        for (parameter, value) in fit.kernel.signature.parameters.iter().zip(&fit.values) {
            let Parameter::Variable(variable) = parameter else { continue };
            let Ok(bytes) = value.linked::<Infallible>(|link| {
                Ok(match link {
                    Link::Buffer(index, offset) => {
                        Global::address_of(buffers[index]).wrapping_add_signed(offset).to_le_bytes().to_vec()
                    }
                    Link::TensorMap(index) => descriptor(index),
                    Link::TensorMapAddress(index) => {
                        let name = &launch.tensor_maps[index].name;
                        let place = global.put(Key::TensorMap(name.clone()), Allocation::new(name, &descriptor(index)));
                        Global::address_of(place).to_le_bytes().to_vec()
                    }
                })
            });
            let alignment = variable.alignment().min(MAX_ALIGNMENT) as usize;
            let address = self.parameters.place(&variable.name, bytes.len(), alignment);
            self.parameters.fill(address, &bytes);
            self.addresses.insert(identity(variable), address.into());
        }
    }

    pub(in crate::sim) fn uses_heap(&self) -> bool {
        self.functions
            .iter()
            .any(|function| !function.is_defined && ["malloc", "free"].contains(&function.name.as_str()))
    }

    /// What the driver provides.
    fn place_runtime(&mut self, global: &mut Global) {
        if self.uses_heap() {
            global.make_heap();
        }
        let mut operands =
            self.functions.iter().flat_map(|function| function.operations()).flat_map(|it| it.operands());
        if operands.any(|operand| matches!(operand, Operand::Special(SpecialReg::EnvReg(1 | 2)))) {
            // Its size, and then the barrier.
            let workspace = Allocation::new("grid.sync()", bytemuck::bytes_of(&[8u32, 0]));
            self.grid_workspace = Some(Global::address_of(global.put(Key::GridWorkspace, workspace)));
        }
    }

    /// A first value may be the address of a later variable, so all are placed before any is filled.
    fn place_initialised(&mut self, global: &mut Global, keeps_constants: bool) {
        let (mut globals, constants) = (self.in_space(MemorySpace::Global), self.in_space(MemorySpace::Constant));
        globals.retain(|&variable| {
            let known = global.variable(variable);
            let index = known.unwrap_or_else(|| global.add(Allocation::new("", &[])));
            global.bind(variable, index);
            self.addresses.insert(identity(variable), Global::address_of(index));
            known.is_none()
        });
        for variable in &constants {
            let (size, alignment) = (variable.size_bytes() as usize, variable.alignment() as usize);
            self.addresses.insert(identity(variable), self.constants.place(&variable.name, size, alignment).into());
        }
        for variable in globals {
            global.put(Key::Variable(identity(variable)), Allocation::new(&variable.name, &self.first_value(variable)));
        }
        for variable in constants {
            let mut bytes = self.first_value(variable);
            match global.variable(variable) {
                Some(index) => global.allocation(index).read(0, &mut bytes),
                None if keeps_constants => {
                    let index = global.add(Allocation::new(&variable.name, &bytes));
                    global.bind(variable, index);
                }
                None => {}
            }
            self.constants.fill(self.addresses[&identity(variable)] as u32, &bytes);
        }
    }

    fn first_value(&self, variable: &Variable) -> Vec<u8> {
        variable.first_value(&mut |name, is_generic| {
            let of_variable = self.named.get(name).and_then(|target| {
                let address = *self.addresses.get(&identity(target))?;
                Some(if is_generic { generic(target.space, address) } else { address })
            });
            of_variable.or(self.function_address(name)).unwrap_or(0)
        })
    }
}

/// A pointer to any of these may have been left in memory by another kernel.
fn names_with_address_taken(module: &PtxModule) -> Vec<&str> {
    let mut names = Vec::new();
    module
        .variables()
        .filter_map(|it| it.initializer.as_ref())
        .for_each(|initializer| names_in(initializer, &mut names));
    let moves = module.functions().flat_map(PtxFunction::operations).filter(|it| it.opcode().is(op::MOV));
    names.extend(
        moves
            .flat_map(Operation::operands)
            .filter_map(|it| if let Operand::Function(name) = it { Some(&**name) } else { None }),
    );
    names
}

fn names_in<'a>(initializer: &'a Initializer, names: &mut Vec<&'a str>) {
    match initializer {
        Initializer::Address { name, .. } => names.push(name),
        Initializer::List(items) => items.iter().for_each(|item| names_in(item, names)),
        Initializer::Value(_) | Initializer::Field(..) => {}
    }
}
