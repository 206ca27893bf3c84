//! One space of addresses for all memory that a cluster sees, and the names of its parts.

use crate::launch::Launch;
use crate::layout::banks::{BANK_BYTES, LINE_BYTES};
use crate::names::variable_name;
use crate::sim::machine::Machine;
use crate::sim::memory::{
    CONSTANT_WINDOW, Global, LOCAL_WINDOW, PARAMETER_START, PARAMETER_WINDOW, RANK_SHIFT, Regions, SHARED_WINDOW,
    TMEM_COLUMNS, TMEM_LANES, generic,
};
use crate::types::{MemorySpace, PtxType};

/// Local memory has this bit, with its thread below that.
const LOCAL: u64 = 1 << 63;

/// These are generic addresses, but shared and tensor memory go by their offsets in the cluster's.
#[derive(Debug, Clone, Copy)]
pub(in crate::sim) struct AddressMap {
    warps_per_block: u32,
    shared_stride: u32,
}

impl AddressMap {
    pub(in crate::sim) fn of(machine: &Machine) -> Self {
        Self { warps_per_block: machine.geometry.warps_per_block as u32, shared_stride: machine.shared_stride }
    }

    pub(in crate::sim) fn of_offset(offset: u32) -> u64 {
        generic(MemorySpace::Shared, offset.into())
    }

    pub(in crate::sim) fn offset_of(address: u64) -> Option<u32> {
        (address >> 32 == u64::from(SHARED_WINDOW)).then_some(address as u32)
    }

    pub(in crate::sim) fn is_local(address: u64) -> bool {
        address & LOCAL != 0
    }

    /// For an address as a lane's instruction has it.
    pub(in crate::sim) fn locate(self, space: MemorySpace, address: u64, warp: u32, lane: u32) -> u64 {
        let is_in_frame = space == MemorySpace::Param && (address as u32) < PARAMETER_START;
        let address = generic(if is_in_frame { MemorySpace::Local } else { space }, address);
        let (low, rank) = (address as u32, address as u32 >> RANK_SHIFT);
        match (address >> 32) as u32 {
            SHARED_WINDOW => {
                let rank = if rank == 0 && space == MemorySpace::Shared { warp / self.warps_per_block } else { rank };
                Self::of_offset(rank.wrapping_mul(self.shared_stride).wrapping_add(low & ((1 << RANK_SHIFT) - 1)))
            }
            LOCAL_WINDOW => LOCAL | u64::from(warp * 32 + lane) << 32 | u64::from(low),
            _ => address & !LOCAL,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum AreaKind {
    Shared,
    Tensor,
    Global,
    Parameter,
    Constant,
}

/// A buffer, a variable, or a block's tensor memory.
#[derive(Debug, Clone)]
pub(crate) struct Area {
    pub(crate) name: String,
    pub(crate) kind: AreaKind,
    pub(crate) start: u64,
    pub(crate) size: u64,
    /// Those of a buffer: its place in the launch, its type and the length of its rows.
    pub(crate) buffer: Option<usize>,
    pub(crate) ty: Option<PtxType>,
    pub(crate) columns: Option<usize>,
    /// Its block's place in the cluster.
    pub(crate) rank: u32,
}

impl Area {
    pub(super) fn all(machine: &Machine, launch: &Launch) -> Vec<Self> {
        let area = |name: &str, kind, start, size| Self {
            name: variable_name(name),
            kind,
            start,
            size,
            buffer: None,
            ty: None,
            columns: None,
            rank: 0,
        };
        let of_regions = |regions: &Regions, kind, base: u64| -> Vec<_> {
            regions
                .iter()
                .map(|it| area(&it.name, kind, base + u64::from(it.start), (it.end - it.start).into()))
                .collect()
        };
        let mut all = of_regions(&machine.parameters.regions, AreaKind::Parameter, u64::from(PARAMETER_WINDOW) << 32);
        all.extend(of_regions(&machine.constants.regions, AreaKind::Constant, u64::from(CONSTANT_WINDOW) << 32));
        for rank in 0..machine.geometry.blocks_per_cluster as u32 {
            let base = AddressMap::of_offset(rank * machine.shared_stride);
            let tensor_bytes = (4 * TMEM_LANES * TMEM_COLUMNS).into();
            let tensor = area("tensor memory", AreaKind::Tensor, base + u64::from(machine.tmem_start), tensor_bytes);
            let own = of_regions(&machine.shared, AreaKind::Shared, base).into_iter();
            all.extend(own.chain(machine.program.uses_tmem.then_some(tensor)).map(|area| Self { rank, ..area }));
        }
        for index in 0..machine.global.count() {
            let allocation = machine.global.allocation(index);
            let place = machine.buffers.iter().position(|&place| place == index);
            let buffer = place.map(|place| &launch.buffers[place]);
            let plain = area(&allocation.name, AreaKind::Global, Global::address_of(index), allocation.size);
            all.push(Self {
                buffer: place,
                ty: buffer.map(|it| it.ty),
                columns: buffer.and_then(|it| it.columns),
                ..plain
            });
        }
        all.retain(|area| area.size > 0);
        all.sort_by_key(|area| area.start);
        all
    }

    pub(crate) fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.size
    }

    /// The row and the column of a buffer's element. One that is no matrix has only the latter.
    pub(crate) fn indices(&self, address: u64) -> Option<(Option<u64>, u64)> {
        let index = (address - self.start) / self.ty?.size_bytes() as u64;
        Some(self.columns.map_or((None, index), |columns| (Some(index / columns as u64), index % columns as u64)))
    }

    /// Such as `tile+288`.
    pub(crate) fn offset_name(&self, address: u64) -> String {
        let offset = if address > self.start { format!("+{}", address - self.start) } else { String::new() };
        format!("{}{offset}{}", self.name, self.block_name())
    }

    fn block_name(&self) -> String {
        if self.rank > 0 { format!(" of rank {}", self.rank) } else { String::new() }
    }

    /// Such as `c[3][5]`, or `tile+288 (bank 8)`.
    pub(crate) fn name_of(&self, address: u64) -> String {
        let (name, cell, columns) = (&self.name, (address - self.start) / 4, u64::from(TMEM_COLUMNS));
        match (self.kind, self.indices(address)) {
            (_, Some((Some(row), column))) => format!("{name}[{row}][{column}]"),
            (_, Some((None, index))) => format!("{name}[{index}]"),
            (AreaKind::Shared, _) => format!("{} (bank {})", self.offset_name(address), bank_of(address)),
            (AreaKind::Tensor, _) => {
                format!("TMEM{} lane {}, column {}", self.block_name(), cell / columns, cell % columns)
            }
            _ => self.offset_name(address),
        }
    }
}

pub(crate) fn bank_of(address: u64) -> u32 {
    address as u32 % LINE_BYTES / BANK_BYTES
}
