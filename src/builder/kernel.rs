//! A kernel's signature, and the module around it.

use super::FunctionBody;
use std::panic::Location;
use std::sync::Arc;

use super::body::{invalid_call, user_name_problem};
use super::{BodyBuilder, FunctionBuilder};
use crate::arch::{MAX_THREADS_PER_BLOCK, SmVersion};
use crate::emit::printer::{emit_and_number, emit_module};
use crate::error::{Diagnostic, PtxGenError};
use crate::ir::{
    Directive, DirectiveKind, Item, Linkage, MemorySpace, Parameter, PtxFunction, PtxModule, PtxType, Variable,
};
use crate::validate::settle_version;

/// The closures that a [`KernelBuilder`] holds, which may borrow for `'a`.
#[derive(Default)]
pub struct Bodies<'a> {
    kernel: Option<KernelBody<'a>>,
    functions: Vec<FunctionBuilder<FunctionBody<'a>>>,
}

type KernelBody<'a> = Box<dyn FnOnce(&mut BodyBuilder<'_>) + 'a>;

/// Vector accesses need this much, and it costs a few bytes at most.
const SHARED_ALIGNMENT: u32 = 16;

/// Builds a module with one kernel.
///
/// ```
/// use oxiptx::builder::KernelBuilder;
/// use oxiptx::arch::SmVersion;
/// use oxiptx::ir::PtxType;
///
/// let error = KernelBuilder::new("k")
///     .target(SmVersion::Sm75)
///     .body(|b| b.emit("cp.async.commit_group", ()))
///     .build()
///     .unwrap_err();
/// assert!(error.to_string().ends_with("`cp.async.commit_group` needs sm_80 or later, not sm_75"));
/// ```
#[must_use]
pub struct KernelBuilder<B = Bodies<'static>> {
    name: String,
    target: SmVersion,
    header: Vec<String>,
    parameters: Vec<Parameter>,
    shared: Vec<Variable>,
    module_variables: Vec<Variable>,

    max_threads: Option<u32>,
    directives: Vec<Directive>,
    bodies: B,
    error: Option<PtxGenError>,
}

impl<'a> KernelBuilder<Bodies<'a>> {
    /// A kernel with this name, for sm_80.
    #[track_caller]
    pub fn new(name: &str) -> Self {
        let (header, parameters, shared, module_variables, bodies, directives) = Default::default();
        let (target, max_threads, error) = (SmVersion::Sm80, None, None);
        Self {
            name: name.to_owned(),
            target,
            header,
            parameters,
            shared,
            module_variables,
            max_threads,
            directives,
            bodies,
            error,
        }
        .checked(user_name_problem(name))
    }

    #[inline]
    #[track_caller]
    fn checked(mut self, problem: Option<Diagnostic>) -> Self {
        if let (None, Some(problem)) = (&self.error, problem) {
            self.error = Some(invalid_call(Location::caller(), &problem));
        }
        self
    }

    /// Sets the target. It is never changed for you: an instruction that needs another one is an error that names it.
    pub const fn target(mut self, sm: SmVersion) -> Self {
        self.target = sm;
        self
    }

    /// Adds comment lines at the top of the module.
    pub fn header(mut self, text: &str) -> Self {
        self.header.extend(text.split('\n').map(str::to_owned));
        self
    }

    /// Adds a parameter. Types that memory does not know, such as `bf16`, are passed as plain bits.
    #[inline]
    #[track_caller]
    pub fn param(mut self, name: &str, ty: PtxType) -> Self {
        let problem = self.add_parameter(Variable::new(name, MemorySpace::Param, ty.in_memory()));
        self.checked(problem.or_else(|| not_for_memory(ty)))
    }

    fn add_parameter(&mut self, parameter: Variable) -> Option<Diagnostic> {
        let problem = user_name_problem(&parameter.name);
        self.parameters.push(Parameter::Variable(Arc::new(parameter)));
        problem
    }

    /// Adds a parameter that is a struct passed by value, such as a tensor map of 128 bytes aligned to 64.
    #[track_caller]
    pub fn param_bytes(mut self, name: &str, bytes: u32, align: u32) -> Self {
        let array = Variable::new(name, MemorySpace::Param, PtxType::B8);
        let problem = self.add_parameter(Variable { align: Some(align), dimensions: vec![bytes.into()], ..array });
        self.checked(problem.or(empty(name, bytes as usize)))
    }

    /// Declares an array of `count` elements in shared memory, aligned to 16 bytes.
    #[track_caller]
    pub fn shared_mem(mut self, name: &str, ty: PtxType, count: usize) -> Self {
        let array = Variable::new(name, MemorySpace::Shared, ty.in_memory());
        self.shared.push(Variable { align: Some(SHARED_ALIGNMENT), dimensions: vec![count as u64], ..array });
        self.checked(user_name_problem(name).or(not_for_memory(ty)).or(empty(name, count)))
    }

    /// Names the shared memory whose size the launch gives.
    #[track_caller]
    pub fn dynamic_shared_mem(self, name: &str, align: u32) -> Self {
        let array = Variable::new(name, MemorySpace::Shared, PtxType::B8);
        self.variable(Variable { align: Some(align), dimensions: vec![0], linkage: Linkage::Extern, ..array })
    }

    /// Declares a variable outside the kernel: global, constant or shared memory, or a texture.
    #[track_caller]
    pub fn variable(mut self, variable: Variable) -> Self {
        let problem = user_name_problem(&variable.name);
        self.module_variables.push(variable);
        self.checked(problem)
    }

    /// Adds a device function for the kernel, and for later functions, to call.
    pub fn function(mut self, function: FunctionBuilder<FunctionBody<'a>>) -> Self {
        self.bodies.functions.push(function);
        self
    }

    /// Promises that no block has more threads (`.maxntid`), which tells ptxas how many registers it may use.
    pub const fn max_threads_per_block(mut self, n: u32) -> Self {
        self.max_threads = Some(n);
        self
    }

    /// Requires exactly this block size (`.reqntid`). The driver refuses any other launch.
    pub fn block_size(self, threads: [u32; 3]) -> Self {
        self.directive(DirectiveKind::RequiredThreads, &threads)
    }

    /// Adds any directive, such as `.minnctapersm`.
    pub fn directive(mut self, kind: DirectiveKind, values: &[u32]) -> Self {
        self.directives.push(Directive::new(kind, values));
        self
    }

    /// Gives the closure that adds the kernel's instructions. It may borrow.
    pub fn body<F: FnOnce(&mut BodyBuilder<'_>) + 'a>(mut self, f: F) -> Self {
        self.bodies.kernel = Some(Box::new(f));
        self
    }

    /// The PTX text, at the lowest `.version` that the kernel needs.
    ///
    /// # Errors
    /// [`PtxGenError::MissingBody`]; [`PtxGenError::InvalidCall`] for the first wrong call; or
    /// [`PtxGenError::InvalidModule`] for what only the whole shows, such as too much shared memory.
    pub fn build(self) -> Result<String, PtxGenError> {
        Ok(emit_module(&self.assemble()?))
    }

    /// The IR. Each statement knows the line on which [`emit_module`] prints it.
    ///
    /// # Errors
    /// As [`build`](Self::build).
    pub fn build_module(self) -> Result<PtxModule, PtxGenError> {
        Ok(self.build_both()?.0)
    }

    pub(crate) fn build_both(self) -> Result<(PtxModule, String), PtxGenError> {
        let mut module = self.assemble()?;
        let text = emit_and_number(&mut module);
        Ok((module, text))
    }

    fn assemble(self) -> Result<PtxModule, PtxGenError> {
        self.error.map_or(Ok(()), Err)?;
        let body = self.bodies.kernel.ok_or(PtxGenError::MissingBody)?;
        let mut module = PtxModule { header: self.header, ..PtxModule::new(self.target) };
        module.items.extend(self.module_variables.into_iter().map(|variable| Item::Variable(Arc::new(variable))));
        self.bodies.functions.into_iter().try_for_each(|function| function.build_into(&mut module, self.target))?;

        let mut kernel = PtxFunction { name: self.name, ..PtxFunction::new("") };
        (kernel.signature.parameters, kernel.signature.directives) = (self.parameters, self.directives);
        kernel
            .signature
            .directives
            .extend(self.max_threads.map(|n| Directive::new(DirectiveKind::MaxThreads, &[n, 1, 1])));
        for kind in [DirectiveKind::MaxThreads, DirectiveKind::RequiredThreads] {
            let threads = kernel.extents(kind).map_or(0, |extents| extents.into_iter().map(u128::from).product());
            if threads > MAX_THREADS_PER_BLOCK.into() {
                let problem = format!("a block can have {MAX_THREADS_PER_BLOCK} threads, not {threads}");
                return Err(PtxGenError::InvalidModule(vec![Diagnostic::error(problem)]));
            }
        }
        let mut builder = BodyBuilder::new(&mut module, self.target, kernel);
        self.shared.into_iter().for_each(|array| _ = builder.declare(array));
        body(&mut builder);
        builder.finish()?;
        settle_version(&mut module).into_result()?;
        Ok(module)
    }
}

fn not_for_memory(ty: PtxType) -> Option<Diagnostic> {
    let unfit = matches!(ty, PtxType::Pred | PtxType::TexRef | PtxType::SamplerRef | PtxType::SurfRef);
    unfit.then(|| Diagnostic::error(format!("a {ty} value cannot be kept in memory or passed to a kernel")))
}

fn empty(name: &str, count: usize) -> Option<Diagnostic> {
    (count == 0).then(|| Diagnostic::error(format!("the array `{name}` is empty")))
}
