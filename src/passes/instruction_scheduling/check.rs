//! A proof that a new order computes the same, which knows nothing of the scheduler's graph.
//!
//! Both orders are executed on symbols. An instruction's symbol stands for its text and for the symbols of all that it
//! reads, and becomes the content of all that it writes. At every fence, both must have made the same symbols and left
//! the same one in each register.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::analysis::footprint::{Footprint, PLACES};
use crate::emit::printer::statement_text;
use crate::error::Diagnostic;
use crate::ir::{PtxFunction, Statement, StatementKind};
use crate::isa::Direction;

/// What a register or a place holds at the start of a stretch.
const UNTOUCHED: usize = 0;

type Symbols = FxHashMap<(String, Vec<usize>), usize>;

/// What a stretch between two fences does.
#[derive(Default)]
struct Outcome<'a> {
    made: Vec<(usize, &'a Statement)>,
    registers: BTreeMap<usize, usize>,
    places: [usize; PLACES],
}

fn stays_put(statement: &Statement) -> bool {
    match &statement.kind {
        StatementKind::Operation(operation) => Footprint::of(operation).is_fence,
        other => !matches!(other, StatementKind::Comment(_) | StatementKind::Location(_)),
    }
}

fn execute<'a>(function: &PtxFunction, stretch: &'a [Statement], symbols: &mut Symbols) -> Outcome<'a> {
    let mut outcome = Outcome::default();
    for statement in stretch {
        let Some(operation) = statement.operation() else { continue };
        let (footprint, mut inputs) = (Footprint::of(operation), Vec::new());
        operation.for_each_register(|register, direction| {
            if direction != Direction::Write {
                inputs.push(outcome.registers.get(&register.index()).copied().unwrap_or(UNTOUCHED));
            }
        });
        let among = |set: u8| (0..PLACES).filter(move |place| set >> place & 1 == 1);
        // A write changes only a part of its place, so what is left there depends on what was there.
        let seen = if footprint.is_read_only { 0 } else { footprint.reads | footprint.writes };
        inputs.extend(among(seen).map(|place| outcome.places[place]));
        let fresh = symbols.len() + 1;
        let symbol = *symbols.entry((statement_text(function, statement), inputs)).or_insert(fresh);
        operation.for_each_register(|register, direction| {
            if direction != Direction::Read {
                outcome.registers.insert(register.index(), symbol);
            }
        });
        among(footprint.writes).for_each(|place| outcome.places[place] = symbol);
        outcome.made.push((symbol, statement));
    }
    outcome.made.sort_by_key(|&(symbol, _)| symbol);
    outcome
}

/// Checks that `after` is `before` with its instructions in an order that computes the same.
///
/// # Errors
/// Names an instruction that has moved too far, at its line.
pub fn check_dependences(before: &PtxFunction, after: &PtxFunction) -> Result<(), Diagnostic> {
    let blame = |statement: &Statement, fault: &str| {
        Err(Diagnostic::error(format!("`{}` {fault}", statement_text(before, statement))).at(statement.span))
    };
    let fences = |function: &PtxFunction| {
        let fences = function.body.iter().filter(|statement| stays_put(statement));
        fences.map(|statement| statement_text(function, statement)).collect::<Vec<_>>()
    };
    if fences(before) != fences(after) {
        return Err(Diagnostic::error("the labels, branches and fences are not the same"));
    }
    for (old, new) in before.body.split(stays_put).zip(after.body.split(stays_put)) {
        let mut symbols = Symbols::default();
        let (old, new) = (execute(before, old, &mut symbols), execute(after, new, &mut symbols));
        let symbol_at = |outcome: &Outcome, at: usize| outcome.made.get(at).map(|&(symbol, _)| symbol);
        if let Some(at) = (0..old.made.len().max(new.made.len())).find(|&at| symbol_at(&old, at) != symbol_at(&new, at))
        {
            let (_, statement) = old.made.get(at).unwrap_or_else(|| &new.made[at]);
            return blame(statement, "no longer sees the same values, or has crossed a fence");
        }
        let is_lost = |symbol: usize| {
            old.registers.iter().any(|(register, &held)| held == symbol && new.registers.get(register) != Some(&symbol))
        };
        if old.registers != new.registers
            && let Some((_, statement)) = old.made.iter().find(|&&(symbol, _)| is_lost(symbol))
        {
            return blame(statement, "is no longer the last to write its register");
        }
    }
    Ok(())
}
