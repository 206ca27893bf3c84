//! Device functions, and calls to them.

use std::panic::Location;

use super::body::{Caller, invalid_call, user_name_problem};
use super::{BodyBuilder, IntoOperands};
use crate::arch::SmVersion;
use crate::error::{Diagnostic, PtxGenError};
use crate::ir::{Linkage, Operand, Parameter, PtxFunction, PtxModule, PtxType, Register};
use crate::text::quoted;

/// The closure that a [`FunctionBuilder`] holds, which may borrow for `'a`.
pub type FunctionBody<'a> = Box<dyn FnOnce(&mut BodyBuilder<'_>, &[Register]) -> Option<Register> + 'a>;

/// A device function, which [`KernelBuilder::function`](super::KernelBuilder::function) adds to a kernel's module.
///
/// ```
/// use oxiptx::prelude::*;
///
/// let square = FunctionBuilder::new("square")
///     .param(PtxType::F32)
///     .returns(PtxType::F32)
///     .body(|b, args| Some(b.mul(args[0], args[0])));
/// let kernel = KernelBuilder::new("k").function(square).body(|b| {
///     b.call("square", [3.0f32]);
/// });
/// assert!(kernel.build()?.contains("call (%f0), square, (0f40400000);"));
/// # Ok::<(), PtxGenError>(())
/// ```
#[must_use]
pub struct FunctionBuilder<B = FunctionBody<'static>> {
    name: String,
    parameters: Vec<PtxType>,
    result: Option<PtxType>,
    body: Option<B>,
    caller: Caller,
}

impl<'a> FunctionBuilder<FunctionBody<'a>> {
    /// A function with no parameters and no result.
    #[track_caller]
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), parameters: Vec::new(), result: None, body: None, caller: Location::caller() }
    }

    /// Adds a parameter of 32 or 64 bits.
    pub fn param(mut self, ty: PtxType) -> Self {
        self.parameters.push(ty);
        self
    }

    /// Gives it a result of 32 or 64 bits.
    pub fn returns(mut self, ty: PtxType) -> Self {
        self.result = Some(ty);
        self
    }

    /// The body receives the parameters, and returns the result if there is one.
    pub fn body<F>(mut self, body: F) -> Self
    where
        F: FnOnce(&mut BodyBuilder<'_>, &[Register]) -> Option<Register> + 'a,
    {
        self.body = Some(Box::new(body));
        self
    }

    pub(super) fn build_into(self, module: &mut PtxModule, target: SmVersion) -> Result<(), PtxGenError> {
        let wrong = |problem: Diagnostic| Err(invalid_call(self.caller, &problem));
        if let Some(problem) = user_name_problem(&self.name) {
            return wrong(problem);
        }
        if let Some(ty) = self.parameters.iter().chain(&self.result).find(|ty| ![32, 64].contains(&ty.bits())) {
            return wrong(Diagnostic::error(format!("a function passes values of 32 or 64 bits, not {ty}")));
        }
        let body = self.body.ok_or(PtxGenError::MissingBody)?;
        let function = PtxFunction { is_kernel: false, linkage: Linkage::Private, ..PtxFunction::new(&self.name) };
        let mut builder = BodyBuilder::new(module, target, function);
        let mut declare = |name: String, ty: PtxType| builder.declare_named_reg(&name, ty.in_memory());
        let arguments: Vec<_> =
            self.parameters.iter().enumerate().map(|(n, &ty)| declare(format!("%arg{n}"), ty)).collect();
        let result = self.result.map(|ty| declare("%result".to_owned(), ty));
        // The signature declares them, not the body.
        builder.function.body.clear();
        builder.function.signature.parameters = arguments.iter().copied().map(Parameter::Register).collect();
        builder.function.signature.results = result.into_iter().map(Parameter::Register).collect();
        match (result, body(&mut builder, &arguments)) {
            (Some(result), Some(value)) if crate::ir::register_fits(result.ty(), value, false) => {
                builder.assign(result, value)
            }
            (None, None) => {}
            _ if builder.error.is_some() => {}
            _ => {
                return wrong(Diagnostic::error(format!(
                    "the body of `{}` does not return what `returns` states",
                    self.name
                )));
            }
        }
        builder.ret();
        builder.finish()
    }
}

impl BodyBuilder<'_> {
    /// Calls a function that was added earlier, or this one, and returns its result if it has one.
    #[track_caller]
    pub fn call(&mut self, name: &str, arguments: impl IntoOperands) -> Option<Register> {
        let callee = self.module.functions().chain([&self.function]).find(|function| function.name == name);
        let Some(results) = callee.map(|callee| callee.signature.results.first().map(Parameter::ty)) else {
            self.fail(Diagnostic::error(format!("there is no function {}", quoted(name))));
            return None;
        };
        let result = results.map(|ty| self.alloc_reg(ty));
        let results = result.map(|register| Operand::List(vec![register.into()]));
        let rest = [Operand::Function(name.into()), Operand::List(arguments.into_operands())];
        self.emit("call", results.into_iter().chain(rest).collect::<Vec<_>>());
        result
    }
}
