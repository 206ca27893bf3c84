//! The wording of faults.

use super::place::Request;
use super::state::Polled;
use super::{ClusterState, Executor, Warp};
use crate::isa::Access;
use crate::lanes;
use crate::launch::MAX_LAUNCH_BYTES;
use crate::names::variable_name;
use crate::sim::fault::{Fault, FaultKind, verb};
use crate::sim::machine::Machine;
use crate::sim::memory::{CONSTANT_WINDOW, LOCAL_START, LOCAL_WINDOW, PARAMETER_WINDOW, Region, SHARED_WINDOW};
use crate::sim::program::Detail;
use crate::text::{counted, quoted};
use crate::types::MemorySpace;

/// The buffer or variable nearest to an address.
struct Neighbour {
    name: Option<String>,
    /// How far the address is from its start.
    offset: i64,
    size: u64,
}

impl Neighbour {
    fn of(region: &Region, address: u32) -> Self {
        let offset = (address.wrapping_sub(region.start) as i32).into();
        Self { name: Some(region.name.clone()), offset, size: (region.end - region.start).into() }
    }
}

impl Executor<'_> {
    #[cold]
    pub(super) fn fault(&self, kind: FaultKind, lane: usize, message: impl Into<String>) -> Box<Fault> {
        self.machine.fault(self.state.number, self.origin(), lane, kind, message.into())
    }

    pub(super) fn unsupported(&self, lane: usize, what: &str) -> Box<Fault> {
        self.fault(FaultKind::Unsupported, lane, format!("the simulator cannot execute {what}"))
    }

    fn neighbour(&self, request: Request) -> Option<Neighbour> {
        let (machine, address) = (self.machine, request.generic());
        let (regions, low) = match ((address >> 32) as u32, address as u32) {
            (SHARED_WINDOW, ..0x8000_0000) => (&machine.shared, self.split_shared(request).1),
            (SHARED_WINDOW, low) => (&machine.shared, low),
            (CONSTANT_WINDOW, low) => (&machine.constants.regions, low),
            (PARAMETER_WINDOW, low) => (&machine.parameters.regions, low),
            (LOCAL_WINDOW, low) => {
                let (offset, size) = (low.wrapping_sub(LOCAL_START), self.warp.local.tops[request.lane].into());
                let whole = Neighbour { name: None, offset: (offset as i32).into(), size };
                return Some(
                    self.nearest_local(request.lane, offset).map_or(whole, |region| Neighbour::of(&region, offset)),
                );
            }
            _ => {
                let (allocation, offset) = machine.global.nearest(address).filter(|(it, _)| !it.name.is_empty())?;
                let (start, size) =
                    allocation.heap().map_or(Some((0, allocation.size)), |heap| heap.block_at(offset as u64))?;
                return Some(Neighbour { name: Some(allocation.name.clone()), offset: offset - start as i64, size });
            }
        };
        regions.nearest(low).map(|region| Neighbour::of(region, low))
    }

    /// A fault whose message starts with what the lane tried. `why` is given the size of what is there.
    pub(super) fn access_fault(
        &self,
        kind: FaultKind,
        request: Request,
        why: impl Fn(Option<u64>) -> String,
    ) -> Box<Fault> {
        let neighbour = self.neighbour(request);
        let place = match &neighbour {
            Some(Neighbour { name: Some(name), offset, .. }) => {
                format!("byte {offset} of {}", quoted(&variable_name(name)))
            }
            Some(Neighbour { offset, .. }) => format!("byte {offset} of its local memory"),
            None => format!("the {} address {:#x}", request.space.modifier().unwrap_or("generic"), request.address),
        };
        let (bytes, why) = (counted(request.size as usize, "byte"), why(neighbour.as_ref().map(|it| it.size)));
        let mut fault = self.fault(kind, request.lane, format!("{} {bytes} at {place}, {why}", verb(request.access)));
        (fault.address, fault.buffer) = (Some(request.address), neighbour.and_then(|it| it.name));
        fault
    }

    #[cold]
    pub(super) fn misaligned(&self, request: Request) -> Box<Fault> {
        let why = |_| format!("but the address must be a multiple of {}", request.alignment);
        self.access_fault(FaultKind::Misaligned, request, why)
    }

    pub(super) fn wrong_space(&self, request: Request, wanted: &str) -> Box<Fault> {
        self.access_fault(FaultKind::OutOfBounds, request, |_| format!("but the instruction needs {wanted} memory"))
    }

    #[cold]
    pub(super) fn past_limit(&self, request: Request) -> Box<Fault> {
        let why = |_| {
            format!(
                "but the run has touched {} GiB of the buffers that are made on demand, which is the limit",
                MAX_LAUNCH_BYTES >> 30
            )
        };
        self.access_fault(FaultKind::Unsupported, request, why)
    }

    /// How 32 bits may have been too few for a global address.
    fn overflow(&self, request: Request) -> Option<&'static str> {
        /// How far before a buffer a negative index is looked for.
        const NEAR: i64 = 1 << 20;
        let (global, address) = (&self.machine.global, request.generic());
        if (1..1 << 32).contains(&address) && matches!(request.space, MemorySpace::Global | MemorySpace::Generic) {
            return Some(
                "the address has only 32 bits, as when a pointer was kept in an `int` or a null pointer was indexed",
            );
        }
        // The offset is an index of 32 bits times the size of an element, so it is off by 2^32 of those.
        [1, 2, 4, 8].into_iter().find_map(|size: u64| {
            let offset = |address| global.nearest(address).map(|(allocation, offset)| (offset, allocation.size as i64));
            let (above, below) = (offset(address.wrapping_add(size << 32)), offset(address.wrapping_sub(size << 32)));
            if above.is_some_and(|(offset, end)| ((size as i64) << 31..end).contains(&offset)) {
                Some("its index seems to have wrapped in 32 bits and become negative: compute it in 64 bits")
            } else if below.is_some_and(|(offset, _)| (-NEAR..0).contains(&offset)) {
                Some("its index seems to be a negative one that wrapped in 32 bits, as an unsigned number does")
            } else {
                None
            }
        })
    }

    #[cold]
    pub(super) fn out_of_bounds(&self, request: Request) -> Box<Fault> {
        let window = (request.generic() >> 32) as u32;
        let (rank, blocks) = (self.split_shared(request).0, self.machine.geometry.blocks_per_cluster);
        if let Some(absence) = self.machine.global.nearest(request.generic()).and_then(|(it, _)| it.absence.as_ref()) {
            return self.access_fault(FaultKind::OutOfBounds, request, |_| absence.to_string());
        }
        let why = |size: Option<u64>| -> String {
            match (window, size) {
                (PARAMETER_WINDOW | CONSTANT_WINDOW, _) if request.access != Access::Load => {
                    "which is read-only".into()
                }
                (SHARED_WINDOW | LOCAL_WINDOW | CONSTANT_WINDOW, _) if request.space.modifier() == Some("global") => {
                    "but the instruction needs global memory".into()
                }
                (SHARED_WINDOW, _) if (blocks..0x7f).contains(&rank) => {
                    format!("in the block of rank {rank}, but the cluster has {}", counted(blocks, "block"))
                }
                (SHARED_WINDOW, _) if rank < blocks && !self.is_block_running(rank) => {
                    format!("in the block of rank {rank}, which has ended; a cluster barrier would keep it there")
                }
                (SHARED_WINDOW, Some(0)) => {
                    "which has no bytes; set the launch's `dynamic_shared`, the third value in `<<<>>>`".into()
                }
                (_, Some(size)) => format!("which has {}", counted(size as usize, "byte")),
                (_, None) if self.machine.global.in_window(window).is_some_and(|it| it.heap().is_some()) => {
                    "which has been freed, or which `malloc` never gave".into()
                }
                (_, None) => "where there is no buffer or variable".into(),
            }
        };
        let overflow = self.overflow(request).map_or_else(String::new, |cause| format!("; {cause}"));
        self.access_fault(FaultKind::OutOfBounds, request, |size| why(size) + &overflow)
    }
}

impl Warp {
    /// In a deadlock: each group of lanes, with its operation and what it waits for.
    pub(in crate::sim) fn waits(
        &self,
        machine: &Machine,
        state: &ClusterState,
        index: usize,
    ) -> Vec<(u32, u32, String)> {
        let live = state.live[index];
        let reason = |pc: u32, lanes: u32| match machine.program.detail(pc) {
            Detail::Barrier(_) if self.has_arrived => state.describe_barrier(machine, index),
            Detail::Barrier(_) => "for the rest of its warp to reach the same barrier".to_owned(),
            Detail::ClusterWait => "for the rest of the cluster to arrive".to_owned(),
            Detail::WaitWgmma(_) => "for the rest of its warpgroup to commit the same `wgmma`".to_owned(),
            Detail::Converge => format!("for {}, since all 32 must execute it together", lanes::describe(!lanes)),
            _ => "for lanes that its member mask names".to_owned(),
        };
        let mut waits: Vec<_> = self.groups(self.waiting).map(|(pc, lanes)| (pc, lanes, reason(pc, lanes))).collect();
        if live & !self.waiting != 0 {
            let reason = match self.last_poll.1 {
                Polled::Mbarrier(offset) => state.describe_mbarrier(machine, offset),
                Polled::Memory => "for a value in memory to change".to_owned(),
            };
            waits.push((self.last_poll.0, live & !self.waiting, reason));
        }
        waits
    }
}
