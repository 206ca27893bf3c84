//! The core of the builder: adding any instruction, checked.

use std::panic::Location;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::by_name::ByName;
use super::{IntoOperands, Spelling};
use crate::arch::SmVersion;
use crate::emit::validator::{address_problem, name_problem, target_problem};
use crate::error::{Diagnostic, PtxGenError};
use crate::ir::{
    AddressBase, Guard, Instruction, Label, MemorySpace, Opcode, Operand, Operation, PtxFunction, PtxModule, PtxType,
    Register, RegisterAllocator, RegisterDeclaration, SpecialReg, StatementKind, Variable,
};
use crate::isa::{self, Direction, OperandSpec};
use crate::limits::MAX_NAME_BYTES;
use crate::parse::{Scopes, parse_statements};
use crate::text::quoted;

pub(super) type Caller = &'static Location<'static>;

/// Room for so many spares small kernels all regrowth.
const USUAL_STATEMENTS: usize = 24;
const USUAL_VARIABLES: usize = 7;

/// Adds instructions to the body of a kernel or a device function.
///
/// Methods that give a [`Register`] do not fail. They keep the first mistake for `build` to return.
#[derive(Debug)]
pub struct BodyBuilder<'a> {
    /// What is declared before this function. Variables that the body needs may be added.
    pub(super) module: &'a mut PtxModule,
    pub(super) function: PtxFunction,
    pub(super) scopes: Scopes,
    pub(super) target: SmVersion,
    pub(super) guard: Option<Guard>,
    pub(super) error: Option<PtxGenError>,
    /// The space of each register that was made as a [`Pointer`](super::Pointer).
    pub(super) pointers: FxHashMap<Register, MemorySpace>,
    pub(super) branches: Vec<(Label, Caller)>,
    pub(super) fresh_labels: u32,
    variables: FxHashSet<ByName>,
    /// Variables that `scopes` has yet to learn of. Only raw text looks them up there, and most kernels have none.
    unscoped: Vec<Arc<Variable>>,
    knows_module: bool,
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
        let mut scopes = Scopes::default();
        scopes.open();
        function.body.reserve(USUAL_STATEMENTS);
        let (pointers, branches, spelling, guard, error, fresh_labels, knows_module) = Default::default();
        let mut variables = FxHashSet::with_capacity_and_hasher(USUAL_VARIABLES, Default::default());
        variables.extend(module.variables().cloned().map(ByName));
        let unscoped = Vec::with_capacity(USUAL_VARIABLES);
        Self {
            module,
            function,
            scopes,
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

    /// Brings the scopes up to date, before text is read in them.
    fn declare_names(&mut self) {
        if !std::mem::replace(&mut self.knows_module, true) {
            self.module.variables().for_each(|variable| self.scopes.declare_global(variable));
            self.module.functions().chain([&self.function]).for_each(|it| self.scopes.declare_function(&it.name));
        }
        self.unscoped.drain(..).for_each(|variable| self.scopes.declare_variable(&variable));
    }

    /// Adds the function to its module.
    pub(super) fn finish(mut self) -> Result<(), PtxGenError> {
        self.check_branches();
        self.scopes.finish(&mut self.function);
        self.module.add_function(self.function);
        self.error.map_or(Ok(()), Err)
    }

    /// Keeps a mistake for `build`, unless there is an earlier one.
    #[track_caller]
    pub(super) fn fail(&mut self, problem: Diagnostic) {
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

    pub(super) fn push(&mut self, statement: StatementKind) {
        self.function.body.push(statement.into());
    }

    /// The target that instructions are checked against.
    pub const fn target_sm(&self) -> SmVersion {
        self.target
    }

    /// A fresh register. Most methods make their own.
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
        self.scopes.declare_registers(&declaration, &mut self.function);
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
        self.variables.get(name).map(|found| Arc::clone(&found.0))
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

    fn forms(&mut self, spelling: &impl Spelling) -> Result<&'static [Opcode], Diagnostic> {
        if let [whole] = spelling.parts() {
            return isa::instruction_forms(whole);
        }
        self.spelling.clear();
        for part in spelling.parts().iter().filter(|part| !part.is_empty()) {
            self.spelling.extend([if self.spelling.is_empty() { "" } else { "." }, part]);
        }
        isa::instruction_forms(&self.spelling)
    }

    /// Adds any instruction, with all of its operands as PTX lists them: `b.emit("add.u32", (sum, sum, 1))`.
    #[track_caller]
    pub fn emit(&mut self, spelling: impl Spelling, operands: impl IntoOperands) {
        match self.forms(&spelling) {
            Ok(forms) => self.add_form(forms, operands.into_operands()),
            Err(problem) => self.fail(problem),
        }
    }

    /// Adds an instruction that has one result, given its sources, and returns the result in a fresh register of the
    /// type that the table states: `b.ptx("add.f32", [x, y])`. `b.ptx("%tid.x", ())` reads a special register.
    #[track_caller]
    pub fn ptx(&mut self, spelling: impl Spelling, sources: impl IntoOperands) -> Register {
        let mut operands = sources.into_operands();
        if let ([name], []) = (spelling.parts(), operands.as_slice())
            && let Some(special) = SpecialReg::from_name(name)
        {
            return self.special(special);
        }
        let is_single =
            |opcode: &&Opcode| matches!(results(**opcode), [spec] if spec.count().unwrap_or(1) == 1 && !spec.is_pair());
        let problem = match self.forms(&spelling) {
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
        let forms = match self.forms(&spelling) {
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

    #[track_caller]
    fn add_operation(&mut self, operation: Operation) {
        let guard = match operation.guard() {
            Some(own) => Some(self.within_guard(own)),
            None => self.guard,
        };
        let operation = operation.guarded(guard);
        match self.problem_with(&operation) {
            Some(problem) => self.fail(problem),
            None => self.push(StatementKind::Operation(operation)),
        }
    }

    #[inline]
    fn problem_with(&self, operation: &Operation) -> Option<Diagnostic> {
        let opcode = operation.opcode();
        let has_pointer = !self.pointers.is_empty() && operation.operands().iter().any(|it| it.as_address().is_some());
        if !has_pointer && operation.is_routine(&self.function.registers) && opcode.runs_on(self.target) {
            return None;
        }
        self.problem_in_context(operation)
    }

    fn problem_in_context(&self, operation: &Operation) -> Option<Diagnostic> {
        let (opcode, mut foreign) = (operation.opcode(), false);
        operation.for_each_register(|register, _| foreign |= !self.function.registers.contains(register));
        if foreign {
            return Some(Diagnostic::error(format!("`{opcode}` uses a register of another function")));
        }
        if let Some(guard) = operation.guard().filter(|guard| guard.predicate.ty() != PtxType::Pred) {
            return Some(Diagnostic::error(format!("a guard must be .pred, not {}", guard.predicate.ty())));
        }
        for (spec, operand) in operation.described() {
            if let Some(AddressBase::Register(base)) = operand.as_address().map(|address| &address.base)
                && let Some(&space) = self.pointers.get(base)
                && !reaches(spec.space(), space)
            {
                let wanted = spec.space();
                return Some(Diagnostic::error(format!(
                    "`{opcode}` takes a {wanted} address, and this pointer is {space}"
                )));
            }
            for variable in operand.elements().iter().filter_map(Operand::leaf_variable) {
                if !self.variables.get(variable.name.as_str()).is_some_and(|visible| Arc::ptr_eq(&visible.0, variable))
                {
                    return Some(Diagnostic::error(format!("{} is not declared here", quoted(&variable.name))));
                }
            }
        }
        target_problem(operation, self.target.into()).or_else(|| address_problem(operation))
    }

    /// Adds PTX text, which is parsed and checked like any other. It can name parameters, variables, labels and the
    /// builder's registers (a [`Register`] displays as its name).
    ///
    /// Names that start with `%f_`, `%r_`, `%rd_` and `%p_` declare themselves as `.f32`, `.b32`, `.b64` and `.pred`.
    #[track_caller]
    pub fn raw_ptx(&mut self, text: &str) {
        self.declare_names();
        let start = self.function.body.len();
        let mut problems = parse_statements(text, &mut self.function, &mut self.scopes);
        let target = self.target.into();
        let mut depth = 0;
        for statement in &self.function.body[start..] {
            match &statement.kind {
                StatementKind::OpenScope => depth += 1,
                StatementKind::CloseScope => depth -= 1,
                StatementKind::Variable(variable) if depth == 0 => {
                    self.variables.replace(ByName(Arc::clone(variable)));
                }
                _ => {}
            }
            let problem =
                statement.operation().and_then(|added| target_problem(added, target).or(address_problem(added)));
            problems.extend(problem.map(|problem| problem.at(statement.span)));
        }
        if self.guard.is_some() {
            problems.push(Diagnostic::error("it cannot stand under a guard; write the `@` in the text"));
        }
        if let Some(problem) = problems.into_iter().find(Diagnostic::is_error) {
            self.fail(Diagnostic::error(format!("in raw PTX: {problem}")));
        }
    }
}

/// The leading operands that an instruction only writes.
fn results(opcode: Opcode) -> &'static [OperandSpec] {
    let specs = opcode.operands();
    &specs[..specs.iter().take_while(|spec| spec.direction() == Direction::Write).count()]
}

/// Whether an instruction for `wanted` can use an address in `held`.
fn reaches(wanted: MemorySpace, held: MemorySpace) -> bool {
    use MemorySpace::{Generic, Global, Shared, SharedCluster};
    wanted == held || matches!((wanted, held), (Generic, Global) | (SharedCluster, Shared))
}
