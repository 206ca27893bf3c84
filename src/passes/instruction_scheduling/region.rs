//! The stretches within which instructions may move, and putting them back in a new order.

use rustc_hash::FxHashSet;

use crate::analysis::footprint::Footprint;
use crate::analysis::liveness::{Liveness, Step};
use crate::ir::{PtxFunction, Register, Statement, StatementKind};

/// Choosing an order takes quadratic time, so a longer stretch is cut.
const MOST_INSTRUCTIONS: usize = 512;

#[derive(Default)]
pub(super) struct Region {
    /// Its instructions, by their places in the body.
    pub(super) statements: Vec<usize>,
    /// Those of its registers that are live after it.
    pub(super) live_after: FxHashSet<Register>,
    /// The machine registers that are live after it, its own and others.
    pub(super) pressure_after: u32,
}

/// Comments and plain locations travel with their instruction.
fn is_boundary(statement: &Statement) -> bool {
    match &statement.kind {
        StatementKind::Operation(operation) => Footprint::of(operation).is_fence,
        StatementKind::Comment(_) => false,
        // It refers to a `.loc` before it.
        StatementKind::Location(location) => location.inlined.is_some(),
        _ => true,
    }
}

/// None if what is live is not known in full.
pub(super) fn all(function: &PtxFunction) -> Vec<Region> {
    let liveness = Liveness::new(function);
    if !liveness.edges.are_complete {
        return Vec::new();
    }
    let (mut regions, mut is_open) = (Vec::<Region>::new(), false);
    for (index, statement) in function.body.iter().enumerate() {
        if is_boundary(statement) {
            is_open = false;
        } else if statement.is_instruction() {
            match regions.last_mut().filter(|last| is_open && last.statements.len() < MOST_INSTRUCTIONS) {
                Some(last) => last.statements.push(index),
                None => regions.push(Region { statements: vec![index], ..Region::default() }),
            }
            is_open = true;
        }
    }
    let (mut is_live, mut pressure) = (vec![false; function.registers.len()], 0);
    liveness.walk(|step| match step {
        Step::Enters(register) => {
            (is_live[register.index()], pressure) = (true, pressure + register.machine_registers())
        }
        Step::Leaves(register) => {
            (is_live[register.index()], pressure) = (false, pressure - register.machine_registers())
        }
        Step::After(index) => {
            let Ok(number) = regions.binary_search_by_key(&Some(index), |it| it.statements.last().copied()) else {
                return;
            };
            let Region { statements, live_after, pressure_after } = &mut regions[number];
            *pressure_after = pressure;
            for &index in &*statements {
                function.body[index].for_each_register(|it, _| live_after.extend(is_live[it.index()].then_some(it)));
            }
        }
    });
    regions
}

/// The body with each region in its order. Every instruction keeps the `.loc` that it had.
pub(super) fn reorder(function: &PtxFunction, regions: &[Region], orders: &[Vec<usize>]) -> Vec<Statement> {
    let old = &function.body;
    let mut locations = vec![None; old.len()];
    for (index, statement) in old.iter().enumerate() {
        let is_location = matches!(statement.kind, StatementKind::Location(_));
        locations[index] = if is_location { Some(index) } else { locations[index.saturating_sub(1)] };
    }
    let (mut body, mut done) = (Vec::with_capacity(old.len()), 0);
    for (Region { statements, .. }, order) in regions.iter().zip(orders).filter(|(_, order)| !order.is_sorted()) {
        let (first, last) = (statements[0], statements[statements.len() - 1]);
        body.extend_from_slice(&old[done..first]);
        let mut current = locations[first];
        let mut locate = |body: &mut Vec<Statement>, index: usize| {
            if std::mem::replace(&mut current, locations[index]) != locations[index] {
                body.extend(locations[index].map(|location| old[location].clone()));
            }
        };
        for &node in order {
            let index = statements[node];
            let above = node.checked_sub(1).map_or(index, |before| statements[before] + 1)..index;
            body.extend(above.filter(|&other| Some(other) != locations[index]).map(|other| old[other].clone()));
            locate(&mut body, index);
            body.push(old[index].clone());
        }
        locate(&mut body, last);
        done = last + 1;
    }
    body.extend_from_slice(&old[done..]);
    body
}
