//! What ends a run early.

use std::fmt;

use serde::Serialize;

use crate::isa::Access;

/// The result of a step of a run. The fault is boxed to keep the common case small.
pub(super) type Step<T = ()> = Result<T, Box<Fault>>;

/// The class of a [`Fault`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FaultKind {
    /// Two accesses to memory that nothing orders, or the use of asynchronous data before its wait.
    Race,
    /// An access outside every buffer and variable, or an index outside its table.
    OutOfBounds,
    /// An address that is no multiple of what the access needs.
    Misaligned,
    /// Threads that wait for something that cannot happen.
    Deadlock,
    /// A use of a value that nothing has written.
    Uninitialized,
    /// A warp executed more instructions than the limit allows.
    StepLimit,
    /// `trap`, a failed assertion, or an operand that the hardware refuses.
    Trap,
    /// An instruction or a function that the simulator cannot execute.
    Unsupported,
    /// Lanes of one warp at different instructions for a barrier that is `.aligned`, as `bar.sync` is.
    DivergentBarrier,
}

impl FaultKind {
    /// Its name in a sentence.
    pub(crate) fn words(self) -> String {
        self.name().replace('_', " ")
    }

    pub(crate) const ALL: [Self; 9] = {
        use FaultKind::*;
        [Race, OutOfBounds, Misaligned, Deadlock, Uninitialized, StepLimit, Trap, Unsupported, DivergentBarrier]
    };

    /// Its name in JSON, such as `out_of_bounds`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Race => "race",
            Self::OutOfBounds => "out_of_bounds",
            Self::Misaligned => "misaligned",
            Self::Deadlock => "deadlock",
            Self::Uninitialized => "uninitialized",
            Self::StepLimit => "step_limit",
            Self::Trap => "trap",
            Self::Unsupported => "unsupported",
            Self::DivergentBarrier => "divergent_barrier",
        }
    }
}

/// Something that a kernel did wrong. If several blocks have faults, a run reports that of the first.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// Its class.
    pub kind: FaultKind,
    /// The line of the instruction.
    pub line: u32,
    /// The line of the other access in a race, or of another wait in a deadlock.
    pub other_line: Option<u32>,
    /// The block's index along x, y and z.
    pub block: [u32; 3],
    /// The thread's index in its block.
    pub thread: [u32; 3],
    /// The address, as the instruction saw it.
    pub address: Option<u64>,
    /// The buffer or variable at that address, or the nearest one.
    pub buffer: Option<String>,
    /// What happened.
    pub message: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, line, block, thread, message, .. } = self;
        write!(f, "{} at line {line}, block {block:?}, thread {thread:?}: {message}", kind.name())
    }
}

impl std::error::Error for Fault {}

/// How a message says what a lane does.
pub(super) fn verb(access: Access) -> &'static str {
    match access {
        Access::Load => "reads",
        Access::Store => "writes",
        Access::Atomic => "updates",
    }
}
