//! Kernels and device functions.

use std::sync::Arc;

use super::{Label, Linkage, Operation, Register, RegisterAllocator, RegisterDeclaration, Unrecognised, Variable};
use crate::error::Span;
use crate::isa::Direction;
use crate::types::PtxType;

/// A parameter or a result.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Parameter {
    /// `.param`
    Variable(Arc<Variable>),
    /// `.reg`, which only device functions have.
    Register(Register),
}

impl Parameter {
    /// Its type, or that of an element.
    pub fn ty(&self) -> PtxType {
        match self {
            Self::Variable(variable) => variable.ty,
            Self::Register(register) => register.ty(),
        }
    }

    /// Its size.
    pub fn size_bytes(&self) -> u64 {
        match self {
            Self::Variable(variable) => variable.size_bytes(),
            Self::Register(register) => register.ty().size_bytes() as u64 * u64::from(register.lanes()),
        }
    }
}

macro_rules! directives {
    ($($(#[$doc:meta])* $variant:ident $name:literal $gate:literal $least:literal $most:literal;)+) => {
        /// A directive between a function's parameters and its body.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum DirectiveKind {
            $($(#[$doc])* $variant,)+
        }

        impl DirectiveKind {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant,)+];

            /// Its spelling, with the dot.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)+ }
            }

            pub(crate) const fn gate(self) -> &'static str {
                match self { $(Self::$variant => $gate,)+ }
            }

            /// How many numbers follow it.
            pub(crate) const fn arity(self) -> std::ops::RangeInclusive<usize> {
                match self { $(Self::$variant => $least..=$most,)+ }
            }
        }
    };
}

directives! {
    /// The largest block.
    MaxThreads ".maxntid" "" 1 3;
    /// The only block size.
    RequiredThreads ".reqntid" "2.1" 1 3;
    /// Blocks that should fit on an SM.
    MinBlocksPerSm ".minnctapersm" "2.0" 1 1;
    /// The old name of `.minnctapersm`.
    MaxBlocksPerSm ".maxnctapersm" "" 1 1;
    /// The most registers for a thread.
    MaxRegisters ".maxnreg" "" 1 1;
    /// The only cluster size.
    RequiredCluster ".reqnctapercluster" "90 7.8" 1 3;
    /// The largest cluster.
    MaxClusterRank ".maxclusterrank" "90 7.8" 1 1;
    /// The launch must give a cluster size.
    ExplicitCluster ".explicitcluster" "90 7.8" 0 0;
    /// The launch counts clusters, not blocks.
    BlocksAreClusters ".blocksareclusters" "90 9.0" 0 0;
    /// The function does not return.
    NoReturn ".noreturn" "30 6.4" 0 0;
    /// General registers that callers may rely on being kept.
    AbiPreserve ".abi_preserve" "80 9.0" 1 1;
    /// Control registers that callers may rely on being kept.
    AbiPreserveControl ".abi_preserve_control" "80 9.0" 1 1;
    /// The bytes of global memory that each block needs for itself.
    MinBlockMemory ".minperctamemory" "80 9.4" 1 1;
    /// The codes of the languages that it was compiled from.
    Language ".language" "9.3" 1 64;
}

/// A directive with its numbers.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Directive {
    /// Which one.
    pub kind: DirectiveKind,
    /// Its numbers.
    pub values: Vec<u32>,
    /// Where it stands.
    pub span: Span,
}

impl Directive {
    /// A directive that stands in no text yet.
    pub fn new(kind: DirectiveKind, values: &[u32]) -> Self {
        Self { kind, values: values.to_vec(), span: Span::default() }
    }
}

/// What a caller must know of a function.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Signature {
    /// Its results.
    pub results: Vec<Parameter>,
    /// Its parameters.
    pub parameters: Vec<Parameter>,
    /// Its directives.
    pub directives: Vec<Directive>,
}

/// A `.loc` directive: where the instructions after it came from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceLocation {
    /// The number of a `.file` directive.
    pub file: u32,
    /// The line in that file.
    pub line: u32,
    /// The column.
    pub column: u32,
    /// For inlined code: the label of the function's name, and the file, line and column of the call.
    pub inlined: Option<Box<(String, [u32; 3])>>,
    /// `.loc_intermediate`: the file, line and column in a compiler's intermediate code.
    pub intermediate: Option<Box<[u32; 3]>>,
}

/// One line of a body.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Statement {
    /// What it is.
    pub kind: StatementKind,
    /// Where it stands: in the parsed text or, after `build_module`, in the text that the module prints as.
    pub span: Span,
}

/// What a line of a body can be.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum StatementKind {
    /// An instruction.
    Operation(Operation),
    /// An instruction that the table does not have.
    Unrecognised(Box<Unrecognised>),
    /// `NAME:`
    Label(Label),
    /// `// text`
    Comment(String),
    /// A comment that opens a phase of the kernel.
    Phase(String),
    /// `.pragma "text";`
    Pragma(Vec<String>),
    /// `.loc`
    Location(SourceLocation),
    /// `{`
    OpenScope,
    /// `}`
    CloseScope,
    /// `.reg`
    Registers(Box<RegisterDeclaration>),
    /// `.shared`, `.local`, `.param` and so on.
    Variable(Arc<Variable>),
    /// `NAME: .branchtargets ...;`
    BranchTargets(Label, Vec<Label>),
    /// `NAME: .calltargets ...;`
    CallTargets(Label, Vec<String>),
    /// `NAME: .callprototype ...;`
    CallPrototype(Label, Box<Signature>),
}

impl Statement {
    /// The instruction, if it is one that the table has.
    pub fn operation(&self) -> Option<&Operation> {
        if let StatementKind::Operation(operation) = &self.kind { Some(operation) } else { None }
    }

    /// Whether it is an instruction, known or not.
    pub fn is_instruction(&self) -> bool {
        matches!(self.kind, StatementKind::Operation(_) | StatementKind::Unrecognised(_))
    }

    /// See [`Operation::for_each_register`].
    pub fn for_each_register(&self, visit: impl FnMut(Register, Direction)) {
        match &self.kind {
            StatementKind::Operation(operation) => operation.for_each_register(visit),
            StatementKind::Unrecognised(unrecognised) => unrecognised.for_each_register(visit),
            _ => {}
        }
    }
}

impl From<StatementKind> for Statement {
    fn from(kind: StatementKind) -> Self {
        Self { kind, span: Span::default() }
    }
}

impl From<Operation> for Statement {
    fn from(operation: Operation) -> Self {
        StatementKind::Operation(operation).into()
    }
}

/// A kernel or a device function.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct PtxFunction {
    /// Its name.
    pub name: String,
    /// `.entry` or `.func`.
    pub is_kernel: bool,
    /// Who else can see it.
    pub linkage: Linkage,
    /// Its parameters, results and directives.
    pub signature: Signature,
    /// The contents of `.attribute(...)`.
    pub attribute: Option<String>,
    /// Pragmas for the whole function.
    pub pragmas: Vec<String>,
    /// Whether it has a body. If not, it is only declared.
    pub is_defined: bool,
    /// Its body.
    pub body: Vec<Statement>,
    /// Its registers.
    pub registers: RegisterAllocator,
    /// Where its name stands.
    pub span: Span,
    pub(crate) labels: Vec<Box<str>>,
}

impl PtxFunction {
    /// A visible kernel with no parameters and an empty body.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), is_kernel: true, linkage: Linkage::Visible, is_defined: true, ..Self::default() }
    }

    /// A new label. A [`StatementKind::Label`] gives it its place.
    pub fn new_label(&mut self, name: &str) -> Label {
        self.labels.push(name.into());
        Label(self.labels.len() as u32 - 1)
    }

    /// The name of one of its labels.
    pub fn label_name(&self, label: Label) -> Option<&str> {
        self.labels.get(label.index()).map(AsRef::as_ref)
    }

    /// The numbers of a directive, if it has that one.
    pub fn directive(&self, kind: DirectiveKind) -> Option<&[u32]> {
        let found = self.signature.directives.iter().rfind(|directive| directive.kind == kind);
        found.map(|directive| directive.values.as_slice())
    }

    /// The three extents of a directive such as `.reqntid`.
    pub fn extents(&self, kind: DirectiveKind) -> Option<[u32; 3]> {
        self.directive(kind).map(|values| std::array::from_fn(|axis| values.get(axis).copied().unwrap_or(1)))
    }

    /// Its instructions that the table has.
    pub fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.body.iter().filter_map(Statement::operation)
    }

    /// The variables declared in its body.
    pub fn variables(&self) -> impl Iterator<Item = &Arc<Variable>> {
        self.body.iter().filter_map(|statement| match &statement.kind {
            StatementKind::Variable(variable) => Some(variable),
            _ => None,
        })
    }
}
