//! Shared-memory bank conflicts, from the addresses of a warp's 32 lanes.
//!
//! Each warp of a block is walked through the function. What depends on the thread's index is computed for every
//! lane. What the whole warp shares but only a run can tell, such as an argument, is carried as an unknown that
//! shifts all lanes alike, which moves no lane into another's bank. Any other address is reported as unknown.

mod advice;
mod evaluate;
mod finding;
mod relayout;
mod slice;
mod value;
mod walk;

use serde::Serialize;

pub use self::advice::BankAdvice;
use self::finding::Finding;
pub use self::relayout::Relayout;
use self::slice::Slice;
use self::walk::{Outcome, Walker};
use crate::arch::{MAX_THREADS_PER_BLOCK, WARP_SIZE};
use crate::ir::{DirectiveKind, Operation, PtxFunction, Statement};
pub use crate::isa::Access;
use crate::layout::banks::Wavefronts;

/// Iterations of a loop that are followed one by one before the rest is summarised: at first, and if that left an
/// address unknown.
const FEW_ITERATIONS: u32 = 64;
const MANY_ITERATIONS: u32 = 4096;

/// How a conflict degree is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// It was measured in a run.
    Run,
    /// It follows from the code. Lanes whose guard depends on data or arguments are taken to be active.
    Static,
    /// The addresses depend on data or on arguments.
    Unknown,
    /// No lane executes the instruction.
    NotExecuted,
    /// It was measured in a trial launch, whose arguments are a guess.
    Assumed,
}

/// One instruction whose lanes address shared memory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BankConflict {
    /// Its line.
    pub line: u32,
    /// What it does there.
    pub kind: Access,
    /// Its worst conflict degree: 1 is free of conflicts, even for a wide access that needs several wavefronts.
    pub ways: Option<u32>,
    /// How that is known.
    pub basis: Basis,
    /// Its name with its modifiers.
    pub opcode: &'static str,
    /// The phase that it lies in, if the kernel names its phases.
    pub phase: Option<String>,
    /// The bytes that each lane moves.
    pub bytes_per_lane: u32,
    /// The passes through the banks that the worst execution takes.
    pub wavefronts: Option<u32>,
    /// The passes that it would take without conflicts.
    pub ideal_wavefronts: Option<u32>,
    /// The byte address of each lane in that execution, or `None` for an inactive one. Empty if `ways` is unknown.
    /// Static addresses are right only up to a shift that all lanes share.
    pub addresses: Vec<Option<u64>>,
    /// Whether each lane names a row of a matrix, as in `ldmatrix`.
    #[serde(skip)]
    pub(crate) is_matrix: bool,
    /// Its place in its function's body.
    #[serde(skip)]
    pub(crate) statement: usize,
}

impl BankConflict {
    /// An access of which nothing is known yet.
    pub(crate) fn new(index: usize, statement: &Statement, operation: &Operation, kind: Access, basis: Basis) -> Self {
        Self {
            line: statement.span.line,
            kind,
            ways: None,
            basis,
            opcode: operation.opcode().name(),
            phase: None,
            bytes_per_lane: operation.bytes_per_lane(),
            wavefronts: None,
            ideal_wavefronts: None,
            addresses: Vec::new(),
            is_matrix: operation.operand("row").is_some(),
            statement: index,
        }
    }

    pub(crate) fn set_worst(&mut self, basis: Basis, cost: Wavefronts, addresses: &[u64; 32], active: u32) {
        (self.basis, self.ways) = (basis, Some(cost.ways));
        (self.wavefronts, self.ideal_wavefronts) = (Some(cost.count), Some(cost.ideal));
        self.addresses = (0..32).map(|lane| (active >> lane & 1 == 1).then_some(addresses[lane])).collect();
    }
}

/// Every shared access of a function.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BankConflictReport {
    /// In the order of the text.
    pub accesses: Vec<BankConflict>,
    /// What had to be assumed, or why the analysis gave up.
    pub assumptions: Vec<String>,
    /// For each array in which a conflict follows from the code.
    pub advice: Vec<BankAdvice>,
}

impl BankConflictReport {
    /// The highest conflict degree among the accesses whose degree is known.
    pub fn worst_ways(&self) -> Option<u32> {
        self.accesses.iter().filter_map(|access| access.ways).max()
    }

    /// How many accesses have an unknown degree.
    pub fn unknown(&self) -> usize {
        self.accesses.iter().filter(|access| access.basis == Basis::Unknown).count()
    }
}

/// The conflicts of a function. Its block size is taken from `.reqntid`; without that, a warp is taken to be 32
/// consecutive values of `%tid.x`.
pub fn analyze_bank_conflicts(function: &PtxFunction) -> BankConflictReport {
    analyze_for_block(function, function.extents(DirectiveKind::RequiredThreads))
}

pub(crate) fn analyze_for_block(function: &PtxFunction, block: Option<[u32; 3]>) -> BankConflictReport {
    let mut report = BankConflictReport::default();
    let Some(slice) = Slice::new(function) else { return report };
    let threads = |extents: [u32; 3]| extents.into_iter().fold(1, u32::saturating_mul);
    let block = block.filter(|&extents| (1..=MAX_THREADS_PER_BLOCK).contains(&threads(extents)));
    let most = block.or(function.extents(DirectiveKind::MaxThreads)).map_or(MAX_THREADS_PER_BLOCK, threads);
    if block.is_none() {
        report
            .assumptions
            .push("the block size is not given, so a warp is taken to be 32 consecutive values of %tid.x".into());
    }
    let warps = most.clamp(1, MAX_THREADS_PER_BLOCK).div_ceil(WARP_SIZE);
    let new_walker = |iterations| Walker::new(function, &slice, block, warps, iterations);
    let walked = |iterations| Outcome::of_warps(warps, || new_walker(iterations));
    let unknown = |outcome: &Outcome| outcome.findings.iter().filter(|it| matches!(it, Finding::Unknown)).count();
    let (mut iterations, mut outcome) = (FEW_ITERATIONS, walked(FEW_ITERATIONS));
    if let Some(missing) = outcome.as_ref().filter(|first| first.was_cut_short).map(unknown).filter(|&count| count > 0)
        && let Some(longer) = walked(MANY_ITERATIONS).filter(|longer| unknown(longer) < missing)
    {
        (iterations, outcome) = (MANY_ITERATIONS, Some(longer));
    }
    report.assumptions.extend(match &outcome {
        None => Some("the function is too large to follow without running it".into()),
        Some(outcome) => (outcome.gave_up_at.filter(|_| unknown(outcome) > 0)).map(|line| {
            format!("the loops from line {line} on take too long to follow, so what they change is unknown")
        }),
    });
    let phases = super::phases(function);
    for (number, access) in slice.accesses.iter().enumerate() {
        let mut entry = BankConflict::new(
            access.index,
            &function.body[access.index],
            access.operation,
            access.kind,
            Basis::Unknown,
        );
        entry.phase = phases[access.index].map(str::to_owned);
        match outcome.as_ref().map(|outcome| &outcome.findings[number]) {
            Some(Finding::Worst(worst)) => entry.set_worst(Basis::Static, worst.cost, &worst.addresses, worst.active),
            Some(Finding::NotReached) => entry.basis = Basis::NotExecuted,
            Some(Finding::Unknown) | None => {}
        }
        report.accesses.push(entry);
    }
    if report.worst_ways() > Some(1) {
        let mut walker = new_walker(iterations).keeping_patterns();
        if (0..warps).all(|warp| walker.walk(warp)) {
            report.advice = advice::advise(function, &slice, &walker, &report.accesses);
        }
    }
    report
}
