//! Modules with any number of kernels and functions, and what their bodies need to name things.

use std::panic::Location;
use std::sync::Arc;

use crate::builder::BodyBuilder;
use crate::builder::body::invalid_call;
use crate::error::{Diagnostic, PtxGenError};
use crate::ir::{Item, MemorySpace, Operand, Parameter, PtxModule, PtxType, Register, RegisterAllocator, Variable};
use crate::parse::parse_items;
use crate::text::quoted;

impl PtxModule {
    #[track_caller]
    fn parsed_items(&self, text: &str) -> Result<Vec<Item>, PtxGenError> {
        let (items, problems) = parse_items(text, self);
        match problems.iter().find(|problem| problem.is_error()) {
            Some(problem) => Err(invalid_call(Location::caller(), problem)),
            None => Ok(items),
        }
    }

    /// Adds variables, prototypes or other top-level items, given as PTX.
    ///
    /// # Errors
    /// [`PtxGenError::InvalidCall`] if the text cannot be read.
    #[track_caller]
    pub fn declare(&mut self, text: &str) -> Result<(), PtxGenError> {
        let items = self.parsed_items(text)?;
        self.items.extend(items);
        Ok(())
    }

    /// Adds a kernel or a device function: its header as PTX, and its body from the builder.
    ///
    /// [`KernelBuilder`](crate::builder::KernelBuilder) is simpler for one kernel. This has no limit on their number or
    /// on their signatures, and leaves [`version`](Self::version) and the last check to you.
    ///
    /// ```
    /// use oxiptx::prelude::*;
    ///
    /// let mut module = PtxModule::new(SmVersion::Sm80);
    /// module.declare(".global .u32 counter;")?;
    /// for (name, step) in [("up", 1), ("down", -1)] {
    ///     module.define(&format!(".visible .entry {name}()"), |b| {
    ///         let counter = b.address_of("counter");
    ///         b.red_global_add_u32(counter, step);
    ///         b.ret();
    ///     })?;
    /// }
    /// assert_eq!(oxiptx::try_emit_module(&module)?.matches("red.global.add.u32").count(), 2);
    /// # Ok::<(), PtxGenError>(())
    /// ```
    ///
    /// # Errors
    /// [`PtxGenError::InvalidCall`] for a wrong header, or for the first wrong call in the body.
    #[track_caller]
    pub fn define(&mut self, header: &str, body: impl FnOnce(&mut BodyBuilder<'_>)) -> Result<(), PtxGenError> {
        let caller = Location::caller();
        let wrong = |problem: String| invalid_call(caller, &Diagnostic::error(problem));
        let target =
            self.target.sm().ok_or_else(|| wrong(format!("the builder starts at sm_75, not {}", self.target)))?;
        let Ok([Item::Function(function)]) = <[Item; 1]>::try_from(self.parsed_items(&format!("{header} {{}}"))?)
        else {
            return Err(wrong(format!("{} is not the header of one function", quoted(header))));
        };
        let signature = function.signature.clone();
        let mut builder = BodyBuilder::new(self, target, *function);
        for parameter in signature.results.iter().chain(&signature.parameters) {
            match parameter {
                Parameter::Variable(variable) => builder.make_visible(variable),
                Parameter::Register(register) => {
                    let name = builder.function.registers.name(*register);
                    if RegisterAllocator::could_allocate(&name) {
                        return Err(wrong(format!("{} is a name that the builder gives to registers", quoted(&name))));
                    }
                    builder.scopes().0.declare_register(&name, *register);
                }
            }
        }
        body(&mut builder);
        builder.finish()
    }
}

impl BodyBuilder<'_> {
    /// The variable or parameter with this name. A reference to it is an operand: its address.
    #[track_caller]
    pub fn symbol(&mut self, name: &str) -> Arc<Variable> {
        self.variable(name).unwrap_or_else(|| {
            self.fail(Diagnostic::error(format!("there is no variable {}", quoted(name))));
            Arc::new(Variable::new(name, MemorySpace::Global, PtxType::B8))
        })
    }

    /// The register with this name, such as a `.reg` parameter or one that [`raw_ptx`](Self::raw_ptx) declared.
    #[track_caller]
    pub fn named_reg(&mut self, name: &str) -> Register {
        let (scopes, function) = self.scopes();
        scopes.register(name, function).unwrap_or_else(|| {
            self.fail(Diagnostic::error(format!("there is no register {}", quoted(name))));
            self.alloc_reg(PtxType::B32)
        })
    }

    /// A label as an operand, for `bra.uni`, `brx.idx` or a call through a register. It may be placed later.
    pub fn label_operand(&mut self, name: &str) -> Operand {
        Operand::Label(self.label_called(name, false))
    }

    /// Jumps to a label, with the promise that all threads of the warp do the same: `bra.uni`.
    #[track_caller]
    pub fn branch_uniform(&mut self, target: &str) {
        let label = self.label_called(target, false);
        self.branches.push((label, Location::caller()));
        self.emit("bra.uni", [Operand::Label(label)]);
    }
}
