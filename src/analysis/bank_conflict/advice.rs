//! For each array with a conflict, a layout under which all of its accesses have none.
//!
//! The function is walked again with every array at address 0, which gives each execution as offsets in its array.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::BankConflict;
use super::finding::Finding;
use super::relayout::{Pattern, Relayout, Search};
use super::slice::{Slice, statements_by_register};
use super::walk::Walker;
use crate::ir::{Operand, Operation, PtxFunction, PtxType, Variable};
use crate::isa::{Direction, Effect, Unit};
use crate::layout::banks::LINE_BYTES;

/// Executions costed in all the searches of a function: a fraction of a second.
const BUDGET: u64 = 400_000;

/// What to do about the conflicts in one array, or in one part of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BankAdvice {
    /// The array's name.
    pub array: String,
    /// If the advice is for a part: the byte at which that starts, from which offsets then count, and its end.
    pub part: Option<[u64; 2]>,
    /// The accesses that were recomputed under each layout. All of them must change.
    pub lines: Vec<u32>,
    /// Their worst degree now.
    pub ways: u32,
    /// Their worst degree under any one of `layouts`.
    pub ways_after: u32,
    /// A padding, a swizzle, or one of each. Empty if none that was tried helps.
    pub layouts: Vec<Relayout>,
    /// Instructions that may use the array too, but whose addresses are not known.
    pub unchecked_lines: Vec<u32>,
}

/// The shared variables that a value may point into.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Origin {
    #[default]
    None,
    One(usize),
    Several,
}

impl Origin {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, origin) | (origin, Self::None) => origin,
            _ if self == other => self,
            _ => Self::Several,
        }
    }
}

#[derive(Default)]
struct Origins<'a> {
    arrays: Vec<&'a Arc<Variable>>,
    numbers: FxHashMap<*const Variable, usize>,
    of_register: Vec<Origin>,
}

impl<'a> Origins<'a> {
    fn new(function: &'a PtxFunction) -> Self {
        let mut origins = Self { of_register: vec![Origin::None; function.registers.len()], ..Self::default() };
        let named = function.operations().flat_map(Operation::operands).filter_map(Operand::leaf_variable);
        for variable in named.filter(|variable| variable.space.is_shared()) {
            origins.numbers.entry(Arc::as_ptr(variable)).or_insert_with(|| {
                origins.arrays.push(variable);
                origins.arrays.len() - 1
            });
        }
        let readers = statements_by_register(function, |direction| direction == Direction::Read);
        let mut pending: Vec<usize> = (0..function.body.len()).rev().collect();
        while let Some(index) = pending.pop() {
            let Some(operation) = function.body[index].operation().filter(|it| computes(it)) else { continue };
            let origin = origins.of(&operation.operands()[1.min(operation.operands().len())..]);
            operation.for_each_register(|register, direction| {
                let known = &mut origins.of_register[register.index()];
                if direction != Direction::Read && register.ty() != PtxType::Pred && known.or(origin) != *known {
                    *known = known.or(origin);
                    pending.extend(&readers[register.index()]);
                }
            });
        }
        origins
    }

    fn of(&self, operands: &[Operand]) -> Origin {
        let of_leaf = |leaf: &Operand| match (leaf.leaf_register(), leaf.leaf_variable()) {
            (Some(register), _) => self.of_register[register.index()],
            (_, Some(variable)) => self.numbers.get(&Arc::as_ptr(variable)).map_or(Origin::None, |&at| Origin::One(at)),
            _ => Origin::None,
        };
        operands.iter().flat_map(Operand::elements).map(of_leaf).fold(Origin::None, Origin::or)
    }
}

fn computes(operation: &Operation) -> bool {
    operation.opcode().effect() == Effect::Pure || operation.opcode().unit() == Unit::Shuffle
}

/// An access with the executions that the walk saw.
#[derive(Clone, Copy)]
struct Member<'a> {
    access: &'a BankConflict,
    patterns: &'a FxHashSet<Pattern>,
}

/// `accesses` are the findings for those of `slice`.
pub(super) fn advise(
    function: &PtxFunction,
    slice: &Slice,
    walker: &Walker,
    accesses: &[BankConflict],
) -> Vec<BankAdvice> {
    let origins = Origins::new(function);
    let (mut members, mut unchecked) = (vec![Vec::new(); origins.arrays.len()], Vec::new());
    for (number, (site, access)) in slice.accesses.iter().zip(accesses).enumerate() {
        match (origins.of(&[Operand::Address(site.address.clone())]), &walker.outcome.findings[number]) {
            (_, Finding::NotReached) => {}
            (Origin::One(array), Finding::Worst(_)) => {
                members[array].push(Member { access, patterns: &walker.patterns[number] })
            }
            (Origin::None, _) => unchecked.push((Origin::Several, access.line)),
            (origin, _) => unchecked.push((origin, access.line)),
        }
    }
    // Tensor cores, bulk copies and callees reach an array without lane addresses.
    for (index, statement) in function.body.iter().enumerate() {
        let is_listed = slice.accesses.binary_search_by_key(&index, |access| access.index).is_ok();
        let user =
            statement.operation().filter(|it| !is_listed && !computes(it) && it.opcode().unit() != Unit::Barrier);
        unchecked
            .extend(user.map(|it| (origins.of(it.operands()), statement.span.line)).filter(|it| it.0 != Origin::None));
    }
    unchecked.sort_by_key(|&(_, line)| line);

    let (mut budget, mut all) = (BUDGET, Vec::new());
    for (number, (array, members)) in origins.arrays.iter().zip(members).enumerate() {
        let Some(whole) = search(&members, None, &mut budget) else { continue };
        let parts = if whole.ways_after > 1 { parts(members) } else { Vec::new() };
        let by_parts: Vec<_> =
            parts.iter().filter_map(|(part, members)| search(members, Some(*part), &mut budget)).collect();
        let is_better = by_parts.iter().map(|part| part.ways_after).max().is_some_and(|ways| ways < whole.ways_after);
        let concerns = |origin: Origin| origin == Origin::Several || origin == Origin::One(number);
        let unchecked_lines: Vec<u32> = unchecked.iter().filter(|it| concerns(it.0)).map(|it| it.1).collect();
        let found = if is_better { by_parts } else { vec![whole] };
        all.extend(found.into_iter().map(|advice| BankAdvice {
            array: array.name.clone(),
            unchecked_lines: unchecked_lines.clone(),
            ..advice
        }));
        if budget == 0 {
            break;
        }
    }
    all
}

/// `None` if these accesses have no conflict.
fn search(members: &[Member], part: Option<[u64; 2]>, budget: &mut u64) -> Option<BankAdvice> {
    let ways = members.iter().filter_map(|member| member.access.ways).max().filter(|&ways| ways > 1)?;
    let distinct: FxHashSet<&Pattern> = members.iter().flat_map(|member| member.patterns).collect();
    let mut patterns: Vec<&Pattern> = distinct.into_iter().collect();
    patterns.sort_by_cached_key(|&pattern| (!pattern.has_conflict(), pattern));
    let found = Search { patterns, start: part.map_or(0, |[start, _]| start as i64), budget }.run(ways);
    Some(BankAdvice {
        array: String::new(),
        part,
        lines: members.iter().map(|member| member.access.line).collect(),
        ways,
        ways_after: found.first().map_or(ways, |&(_, ways)| ways),
        layouts: found.into_iter().map(|(layout, _)| layout).collect(),
        unchecked_lines: Vec::new(),
    })
}

/// Dynamic shared memory is one array however many tiles it holds. They show as ranges that no access straddles.
fn parts(members: Vec<Member<'_>>) -> Vec<([u64; 2], Vec<Member<'_>>)> {
    let line = u64::from(LINE_BYTES);
    let with_extent = members.into_iter().map(|member| {
        let extents = member.patterns.iter().map(Pattern::extent);
        let [start, end] = extents.reduce(|a, b| Some([a?[0].min(b?[0]), a?[1].max(b?[1])]))??;
        Some(([u64::try_from(start).ok()? / line * line, (end as u64).next_multiple_of(line)], member))
    });
    let mut members: Vec<_> = with_extent.collect::<Option<_>>().unwrap_or_default();
    members.sort_by_key(|(extent, _)| *extent);
    let mut parts: Vec<([u64; 2], Vec<Member>)> = Vec::new();
    for ([start, end], member) in members {
        match parts.last_mut() {
            Some((part, members)) if start < part[1] => {
                part[1] = part[1].max(end);
                members.push(member);
            }
            _ => parts.push(([start, end], vec![member])),
        }
    }
    parts.iter_mut().for_each(|(_, members)| members.sort_by_key(|member| member.access.line));
    parts
}
