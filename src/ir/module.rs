//! A whole PTX file.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{MemorySpace, Operand, PtxFunction, Variable};
use crate::arch::{PtxVersion, SmVersion, Target};
use crate::error::Span;

/// Something at the top level of a module.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Item {
    /// A kernel or a device function.
    Function(Box<PtxFunction>),
    /// A variable.
    Variable(Arc<Variable>),
    /// `.file`: its number, its name, and the time stamp and size that may follow.
    File(u32, String, Vec<u64>),
    /// `.section`: its name and the lines of its debug data.
    Section(String, Vec<String>),
    /// `.nv_intermediate_source_section`: the lines between its braces.
    IntermediateSource(Vec<String>),
    /// `.pragma`
    Pragma(Vec<String>),
    /// `.alias`: a new name, and the function that it stands for.
    Alias(String, String),
}

/// A PTX file.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct PtxModule {
    /// Comment lines above everything else.
    pub header: Vec<String>,
    /// `.version`
    pub version: PtxVersion,
    /// `.target`
    pub target: Target,
    /// What follows the target, such as `debug`.
    pub target_options: Vec<String>,
    /// `.address_size`, which old files lack.
    pub address_size: Option<u32>,
    /// Its functions and variables, in order.
    pub items: Vec<Item>,
    pub(crate) target_span: Span,
}

impl PtxModule {
    /// An empty 64-bit module, at the first version that has this target.
    pub fn new(target: SmVersion) -> Self {
        Self {
            header: Vec::new(),
            version: target.first_version(),
            target: target.into(),
            target_options: Vec::new(),
            address_size: Some(64),
            items: Vec::new(),
            target_span: Span::default(),
        }
    }

    /// Appends a function.
    pub fn add_function(&mut self, function: PtxFunction) {
        self.items.push(Item::Function(Box::new(function)));
    }

    /// Its functions, kernels and bare declarations among them.
    pub fn functions(&self) -> impl Iterator<Item = &PtxFunction> {
        self.items.iter().filter_map(|item| if let Item::Function(function) = item { Some(&**function) } else { None })
    }

    /// Its kernels that have a body.
    pub fn kernels(&self) -> impl Iterator<Item = &PtxFunction> {
        self.functions().filter(|function| function.is_kernel && function.is_defined)
    }

    /// The variables outside its functions.
    pub fn variables(&self) -> impl Iterator<Item = &Arc<Variable>> {
        self.items.iter().filter_map(|item| if let Item::Variable(variable) = item { Some(variable) } else { None })
    }

    /// Its functions by name: the definition where there is one, and else the declaration.
    pub fn functions_by_name(&self) -> FxHashMap<&str, &PtxFunction> {
        let those = |are_defined| self.functions().filter(move |function| function.is_defined == are_defined);
        those(false).chain(those(true)).map(|function| (function.name.as_str(), function)).collect()
    }

    /// The bytes of static shared memory that a kernel and the functions it calls declare or use.
    pub fn static_shared_bytes(&self, kernel: &PtxFunction) -> u64 {
        static_shared_bytes(&self.functions_by_name(), kernel)
    }
}

/// `kernel` and every function that it names, directly or through others.
pub(crate) fn reachable<'a>(
    functions: &FxHashMap<&str, &'a PtxFunction>,
    kernel: &'a PtxFunction,
) -> Vec<&'a PtxFunction> {
    let mut found = vec![kernel];
    let mut seen = FxHashSet::from_iter([kernel.name.as_str()]);
    let mut next = 0;
    while let Some(&function) = found.get(next) {
        for operand in function.operations().flat_map(|operation| operation.operands()) {
            if let Operand::Function(name) = operand {
                found.extend(functions.get(&**name).filter(|callee| !callee.is_kernel && seen.insert(&callee.name)));
            }
        }
        next += 1;
    }
    found
}

pub(crate) fn static_shared_bytes(functions: &FxHashMap<&str, &PtxFunction>, kernel: &PtxFunction) -> u64 {
    let (mut seen, mut bytes) = (FxHashSet::default(), 0u64);
    let mut place = |variable: &Arc<Variable>| {
        if variable.space == MemorySpace::Shared && !variable.is_dynamic_shared() && seen.insert(Arc::as_ptr(variable))
        {
            let start = bytes.checked_next_multiple_of(variable.alignment()).unwrap_or(u64::MAX);
            bytes = start.saturating_add(variable.size_bytes());
        }
    };
    for function in reachable(functions, kernel) {
        function.variables().for_each(&mut place);
        function
            .operations()
            .flat_map(|operation| operation.operands())
            .filter_map(Operand::leaf_variable)
            .for_each(&mut place);
    }
    bytes
}
