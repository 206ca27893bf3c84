//! The core of the builder: adding any instruction, checked.

use std::panic::Location;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::by_name::ByName;
use super::{IntoOperands, Spelling};
use crate::arch::SmVersion;
use crate::error::{Diagnostic, PtxGenError};
use crate::ir::{
    Guard, Instruction, Label, MemorySpace, Opcode, Operand, Operation, PtxFunction, PtxModule, PtxType, Register,
    RegisterAllocator, RegisterDeclaration, SpecialReg, StatementKind, Variable,
};
use crate::isa::{self, Direction, OperandSpec};
use crate::limits::MAX_NAME_BYTES;
use crate::parse::Scopes;
use crate::text::quoted;
use crate::validate::name_problem;

pub(super) type Caller = &'static Location<'static>;

/// Room for so many spares small kernels all regrowth.
const USUAL_STATEMENTS: usize = 24;
const USUAL_SPELLING_BYTES: usize = 64;

/// Adds instructions to the body of a kernel or a device function.
///
/// Methods that give a [`Register`] do not fail. They keep the first mistake for `build` to return.
#[derive(Debug)]
pub struct BodyBuilder<'a> {
    /// What is declared before this function. Variables that the body needs may be added.
    pub(super) module: &'a mut PtxModule,
    pub(super) function: PtxFunction,
    /// Made for the first name that must be looked up.
    pub(super) scopes: Option<Scopes>,
    pub(super) target: SmVersion,
    pub(super) guard: Option<Guard>,
    pub(super) error: Option<PtxGenError>,
    /// The space of each register that was made as a [`Pointer`](super::Pointer).
    pub(super) pointers: FxHashMap<Register, MemorySpace>,
    pub(super) branches: Vec<(Label, Caller)>,
    pub(super) fresh_labels: u32,
    /// Those of the module and of the body. Parameters are found in the signature.
    pub(super) variables: FxHashSet<ByName>,
    /// Variables that `scopes` has yet to learn of. Only raw text looks them up there, and most kernels have none.
    pub(super) unscoped: Vec<Arc<Variable>>,
    pub(super) knows_module: bool,
    spelling: String,
}

pub(super) fn invalid_call(location: Caller, problem: &Diagnostic) -> PtxGenError {
    PtxGenError::InvalidCall { location, message: problem.summary() }
}

/// Why a caller cannot use this name.
pub(super) fn user_name_problem(name: &str) -> Option<Diagnostic> {
    if name.len() > MAX_NAME_BYTES {
        return Some(Diagnostic::error(format!("a name can have {MAX_NAME_BYTES} characters, not {}", name.len())));
    }
    let taken = || Diagnostic::error(format!("{} is a name that the builder gives to registers", quoted(name)));
    name_problem(name).or_else(|| RegisterAllocator::could_allocate(name).then(taken))
}

impl<'a> BodyBuilder<'a> {
    pub(super) fn new(module: &'a mut PtxModule, target: SmVersion, mut function: PtxFunction) -> Self {
        function.body.reserve(USUAL_STATEMENTS);
        let (pointers, branches, spelling, guard, error, fresh_labels, knows_module, unscoped) = Default::default();
        let variables = module.variables().cloned().map(ByName).collect();
        Self {
            module,
            function,
            scopes: None,
            target,
            guard,
            error,
            pointers,
            branches,
            fresh_labels,
            variables,
            unscoped,
            knows_module,
            spelling,
        }
    }

    pub(super) fn scopes(&mut self) -> (&mut Scopes, &mut PtxFunction) {
        (self.scopes.get_or_insert_with(Scopes::of_function), &mut self.function)
    }

    /// Adds the function to its module.
    pub(super) fn finish(mut self) -> Result<(), PtxGenError> {
        self.check_branches();
        self.scopes.iter_mut().for_each(|scopes| scopes.finish(&mut self.function));
        self.module.add_function(self.function);
        self.error.map_or(Ok(()), Err)
    }

    /// Keeps a mistake for `build` to return, unless there is an earlier one. It names the place of this call or, in a
    /// part with `#[track_caller]`, that of the part's.
    #[track_caller]
    pub fn fail(&mut self, problem: Diagnostic) {
        let location = Location::caller();
        self.error.get_or_insert_with(|| invalid_call(location, &problem));
    }

    /// Runs `calls`. If one of them is wrong, takes them all back and returns the mistake instead of keeping it.
    ///
    /// # Errors
    /// [`PtxGenError::InvalidCall`], which names this call.
    #[track_caller]
    pub fn attempt<T>(&mut self, calls: impl FnOnce(&mut Self) -> T) -> Result<T, PtxGenError> {
        let (earlier, start, branches) = (self.error.take(), self.function.body.len(), self.branches.len());
        let value = calls(self);
        let Some(mut error) = std::mem::replace(&mut self.error, earlier) else { return Ok(value) };
        // Declarations stay, since their names are known from now on.
        let added = self.function.body.split_off(start).into_iter();
        self.function.body.extend(added.filter(|statement| !statement.is_instruction()));
        self.branches.truncate(branches);
        if let PtxGenError::InvalidCall { location, .. } = &mut error {
            *location = Location::caller();
        }
        Err(error)
    }

    #[inline]
    pub(super) fn push(&mut self, statement: StatementKind) {
        self.function.body.push(statement.into());
    }

    /// The target that instructions are checked against.
    pub const fn target_sm(&self) -> SmVersion {
        self.target
    }

    /// A fresh register. Most methods make their own.
    #[inline]
    pub fn alloc_reg(&mut self, ty: PtxType) -> Register {
        self.function.registers.alloc(ty)
    }

    /// Declares a register with a name of your own, for [`raw_ptx`](Self::raw_ptx) and for readable output.
    #[track_caller]
    pub fn declare_named_reg(&mut self, name: &str, ty: PtxType) -> Register {
        let declared = if ty == PtxType::F16 || ty == PtxType::F16x2 { ty } else { ty.in_memory() };
        let declaration = RegisterDeclaration { name: name.to_owned(), ty: declared, lanes: 1, count: None };
        let opaque = matches!(ty, PtxType::TexRef | PtxType::SamplerRef | PtxType::SurfRef);
        if let Some(problem) =
            user_name_problem(name).or(opaque.then(|| Diagnostic::error(format!("a register cannot be {ty}"))))
        {
            self.fail(problem);
        }
        let position = self.function.registers.len();
        let (scopes, function) = self.scopes();
        scopes.declare_registers(&declaration, function);
        self.push(StatementKind::Registers(Box::new(declaration)));
        let declared = self.function.registers.iter().nth(position);
        declared.unwrap_or_else(|| self.alloc_reg(ty))
    }

    /// Declares a variable in this function, and returns it for use in operands.
    #[track_caller]
    pub fn declare(&mut self, variable: Variable) -> Arc<Variable> {
        if let Some(problem) = user_name_problem(&variable.name) {
            self.fail(problem);
        }
        let variable = Arc::new(variable);
        self.make_visible(&variable);
        self.push(StatementKind::Variable(Arc::clone(&variable)));
        variable
    }

    /// The variable or parameter with this name.
    pub fn variable(&self, name: &str) -> Option<Arc<Variable>> {
        self.visible(name).cloned()
    }

    pub(super) fn visible(&self, name: &str) -> Option<&Arc<Variable>> {
        self.params().find(|parameter| parameter.name == name).or_else(|| Some(&self.variables.get(name)?.0))
    }

    pub(super) fn make_visible(&mut self, variable: &Arc<Variable>) {
        self.unscoped.push(Arc::clone(variable));
        self.variables.replace(ByName(Arc::clone(variable)));
    }

    /// Adds a comment. Each line of `text` becomes one comment line.
    pub fn comment(&mut self, text: &str) {
        text.lines().for_each(|line| self.push(StatementKind::Comment(line.to_owned())));
    }

    /// Adds a heading that opens a phase of the kernel. Reports name their findings by it.
    pub fn phase(&mut self, title: &str) {
        self.push(StatementKind::Phase(title.to_owned()));
    }

    fn forms(&mut self, parts: &[&str]) -> Result<&'static [Opcode], Diagnostic> {
        if let [whole] = parts {
            return isa::instruction_forms(whole);
        }
        self.spelling.clear();
        self.spelling.reserve(USUAL_SPELLING_BYTES);
        for part in parts.iter().filter(|part| !part.is_empty()) {
            if !self.spelling.is_empty() {
                self.spelling.push('.');
            }
            self.spelling.push_str(part);
        }
        isa::instruction_forms(&self.spelling)
    }

    /// Adds any instruction, with all of its operands as PTX lists them: `b.emit("add.u32", (sum, sum, 1))`.
    #[track_caller]
    pub fn emit(&mut self, spelling: impl Spelling, operands: impl IntoOperands) {
        self.add_spelled(spelling.parts(), operands.into_operands());
    }

    /// Not generic, so that a program has one copy of it.
    #[track_caller]
    fn add_spelled(&mut self, parts: &[&str], operands: Vec<Operand>) {
        match self.forms(parts) {
            Ok(forms) => self.add_form(forms, operands),
            Err(problem) => self.fail(problem),
        }
    }

    /// Adds an instruction that has one result, given its sources, and returns the result in a fresh register of the
    /// type that the table states: `b.ptx("add.f32", [x, y])`. `b.ptx("%tid.x", ())` reads a special register.
    #[track_caller]
    pub fn ptx(&mut self, spelling: impl Spelling, sources: impl IntoOperands) -> Register {
        self.add_with_result(spelling.parts(), sources.into_operands())
    }

    #[track_caller]
    fn add_with_result(&mut self, parts: &[&str], mut operands: Vec<Operand>) -> Register {
        if let ([name], []) = (parts, operands.as_slice())
            && let Some(special) = SpecialReg::from_name(name)
        {
            return self.special(special);
        }
        let is_single =
            |opcode: &&Opcode| matches!(results(**opcode), [spec] if spec.count().unwrap_or(1) == 1 && !spec.is_pair());
        let problem = match self.forms(parts) {
            Ok(forms) => match forms.iter().find(is_single) {
                Some(opcode) => {
                    let spec = &opcode.operands()[0];
                    let result = self.alloc_reg(spec.ty());
                    operands.insert(0, if spec.count().is_some() { [result].into() } else { result.into() });
                    self.add_form(forms, operands);
                    return result;
                }
                None => Diagnostic::error(format!("`{}` does not give exactly one register", forms[0]))
                    .help("use `ptx_many` for several results, or `emit` for none".to_owned()),
            },
            Err(problem) => problem,
        };
        self.fail(problem);
        self.alloc_reg(PtxType::B32)
    }

    /// As [`ptx`](Self::ptx), for an instruction with any number of results: vectors, fragments and pairs.
    #[track_caller]
    pub fn ptx_many(&mut self, spelling: impl Spelling, sources: impl IntoOperands) -> Vec<Register> {
        let forms = match self.forms(spelling.parts()) {
            Ok(forms) => forms,
            Err(problem) => {
                self.fail(problem);
                return Vec::new();
            }
        };
        let (mut registers, mut operands) = (Vec::new(), Vec::new());
        for spec in results(forms[0]) {
            let first = registers.len();
            registers.extend((0..spec.count().unwrap_or(1)).map(|_| self.alloc_reg(spec.ty())));
            operands.push(if spec.count().is_some() {
                registers[first..].into()
            } else {
                Operand::from(registers[first])
            });
            if spec.is_pair() {
                registers.push(self.alloc_reg(PtxType::Pred));
                operands[0] = Operand::pair(registers[first], registers[first + 1]);
            }
        }
        operands.extend(sources.into_operands());
        self.add_form(forms, operands);
        registers
    }

    /// As [`ptx_many`](Self::ptx_many), for a known number of results.
    #[track_caller]
    pub fn ptx_array<const N: usize>(&mut self, spelling: impl Spelling, sources: impl IntoOperands) -> [Register; N] {
        let results = self.ptx_many(spelling, sources);
        if results.len() != N {
            self.fail(Diagnostic::error(format!("the instruction gives {} registers, not {N}", results.len())));
        }
        std::array::from_fn(|position| results.get(position).copied().unwrap_or_else(|| self.alloc_reg(PtxType::B32)))
    }

    /// Adds an instruction that was made by hand.
    #[track_caller]
    pub fn instruction(&mut self, instruction: impl Into<Instruction>) {
        match Operation::try_from(instruction.into()) {
            Ok(operation) => self.add_operation(operation),
            Err(problem) => self.fail(problem),
        }
    }

    #[track_caller]
    fn add_form(&mut self, forms: &[Opcode], operands: Vec<Operand>) {
        match Operation::choose(forms, operands) {
            Ok(operation) => self.add_operation(operation),
            Err((mismatch, _)) => self.fail(mismatch.diagnostic),
        }
    }

    #[inline]
    #[track_caller]
    fn add_operation(&mut self, mut operation: Operation) {
        if let Some(guard) = operation.guard().map(|own| self.within_guard(own)).or(self.guard) {
            operation.set_guard(Some(guard));
        }
        match self.problem_with(&operation) {
            Some(problem) => self.fail(problem),
            None => self.push(StatementKind::Operation(operation)),
        }
    }
}

/// The leading operands that an instruction only writes.
fn results(opcode: Opcode) -> &'static [OperandSpec] {
    let specs = opcode.operands();
    &specs[..specs.iter().take_while(|spec| spec.direction() == Direction::Write).count()]
}
