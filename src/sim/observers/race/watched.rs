//! The allocations that a launch may write. No read of another can race, and most reads are of those.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::ir::pointers::{Pointers, Root, global_addresses};
use crate::ir::{MemorySpace, Operand, Parameter};
use crate::lanes;
use crate::sim::event::GlobalFootprint;
use crate::sim::memory::{Global, Symbols, identity};

pub(super) struct Watched {
    allocations: Vec<usize>,
    is_all: AtomicBool,
}

/// `None` if the code does not show them.
fn written(symbols: &Symbols) -> Option<Vec<usize>> {
    let (kernel, mut allocations) = (symbols.functions[0], Vec::new());
    for (index, function) in symbols.functions.iter().enumerate() {
        let addresses = function.operations().flat_map(global_addresses);
        let stores: Vec<_> = addresses.filter_map(|(address, writes)| writes.then_some(address)).collect();
        let has_register_parameters =
            function.signature.parameters.iter().any(|it| matches!(it, Parameter::Register(_)));
        if stores
            .iter()
            .any(|address| matches!(address, Operand::Coordinates(_)) || (index > 0 && has_register_parameters))
        {
            return None;
        }
        for root in Pointers::new(function).roots(stores) {
            let address = match root {
                Root::Parameter(place, offset) => {
                    let Parameter::Variable(parameter) = &kernel.signature.parameters[place] else { return None };
                    let start = (*symbols.addresses.get(&identity(parameter))? as u32).checked_add(offset)?;
                    bytemuck::pod_read_unaligned(symbols.parameters.get(start, 8)?)
                }
                Root::Variable(it) if it.space == MemorySpace::Global => *symbols.addresses.get(&identity(it))?,
                Root::Variable(_) => continue,
                Root::Unknown(_) => return None,
            };
            allocations.push(Global::split(address).0);
        }
    }
    allocations.sort_unstable();
    allocations.dedup();
    Some(allocations)
}

impl Watched {
    pub(super) fn new(symbols: &Symbols, checks: bool) -> Self {
        let allocations = checks.then(|| written(symbols)).flatten();
        Self { is_all: allocations.is_none().into(), allocations: allocations.unwrap_or_default() }
    }

    /// Whether an access needs no check. After a write that was not foreseen, all do.
    #[inline(always)]
    pub(super) fn spares(&self, footprint: &GlobalFootprint, writes: bool) -> bool {
        if self.is_all.load(Relaxed) {
            return false;
        }
        let allocation = |lane: usize| Global::split(footprint.addresses[lane]).0;
        let first = allocation(lanes::first(footprint.lanes));
        let is_watched = self.allocations.contains(&first);
        if writes && !is_watched {
            self.is_all.store(true, Relaxed);
        }
        !writes && !is_watched && lanes::mask(|lane| allocation(lane) != first) & footprint.lanes == 0
    }
}
