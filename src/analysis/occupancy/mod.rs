//! How many blocks fit on an SM at once, what keeps more out, and what would let one more in.
//!
//! ```
//! use oxiptx::SmVersion;
//! use oxiptx::analysis::occupancy::{BlockResources, analyze_occupancy};
//!
//! let occupancy = analyze_occupancy(SmVersion::Sm80, BlockResources::new(256, 88, 0));
//! assert_eq!(occupancy.blocks_per_sm, 2);
//! assert_eq!(occupancy.advice().unwrap(), "8 registers fewer gives 3 blocks");
//! ```

mod clusters;
pub(crate) mod tmem;

use crate::arch::Card;
use std::fmt;

use serde::{Serialize, Serializer};

pub use self::clusters::ClusterOccupancy;
use crate::arch::{
    MAX_REGISTERS_PER_THREAD, MAX_THREADS_PER_BLOCK, REGISTERS_PER_SM, SmVersion, TMEM_COLUMNS, WARP_SIZE,
};
use crate::ir::PtxFunction;
use crate::text::counted;

/// An SM's registers lie in this many files, and a warp takes all of its own from one.
const REGISTER_FILES: u32 = 4;
/// Each thread's registers are rounded up to a multiple of this.
const REGISTER_UNIT: u32 = 8;
/// Barriers that a block can name.
const MAX_BARRIERS: u32 = 16;

/// What one block needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BlockResources {
    /// Its threads.
    pub threads: u32,
    /// The registers of each thread.
    pub registers: u32,
    /// Its shared memory, static and dynamic.
    pub shared_bytes: u64,
    /// Its named barriers, which count from sm_90 on.
    pub barriers: u32,
    /// The most columns of tensor memory that it holds at once.
    pub tmem_columns: u32,
    /// The blocks in its cluster; 1 without clusters.
    pub cluster_blocks: u32,
}

impl BlockResources {
    /// A block with one barrier, no tensor memory and no cluster.
    pub const fn new(threads: u32, registers: u32, shared_bytes: u64) -> Self {
        Self { threads, registers, shared_bytes, barriers: 1, tmem_columns: 0, cluster_blocks: 1 }
    }

    /// The same with the barriers that `function` names. One named by a register could be any, so it counts as all.
    pub fn with_barriers_of(self, function: &PtxFunction) -> Self {
        let barriers = function.operations().filter_map(|operation| operation.operand("barrier"));
        let count = |number: i64| number.clamp(0, i64::from(MAX_BARRIERS) - 1) as u32 + 1;
        let highest = barriers.map(|barrier| barrier.integer().map_or(MAX_BARRIERS, count)).max();
        Self { barriers: highest.unwrap_or(0), ..self }
    }

    fn warps(self) -> u32 {
        self.threads.div_ceil(WARP_SIZE).max(1)
    }
}

/// A resource that can keep more blocks out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Limiter {
    /// The SM's slots for warps.
    Warps,
    /// Its registers.
    Registers,
    /// Its shared memory.
    Shared,
    /// Its slots for blocks.
    Blocks,
    /// Its named barriers.
    Barriers,
    /// Its tensor memory. A further block may be started, but waits in `tcgen05.alloc` until one has ended.
    #[serde(rename = "tensor_memory")]
    TensorMemory,
    /// The chip has no clusters of that size.
    Clusters,
}

impl Limiter {
    const ALL: [Self; 7] =
        [Self::Warps, Self::Registers, Self::Shared, Self::Blocks, Self::Barriers, Self::TensorMemory, Self::Clusters];

    /// Its name in JSON and CSV.
    pub const fn name(self) -> &'static str {
        ["warps", "registers", "shared", "blocks", "barriers", "tensor_memory", "clusters"][self as usize]
    }

    /// The blocks that this resource alone has room for, or `None` if they take none of it.
    pub fn blocks(self, chip: SmVersion, block: BlockResources) -> Option<u32> {
        let limits = chip.limits();
        match self {
            Self::Warps if block.threads > MAX_THREADS_PER_BLOCK => Some(0),
            Self::Warps => Some(limits.warps_per_sm / block.warps()),
            Self::Registers if block.registers > MAX_REGISTERS_PER_THREAD => Some(0),
            Self::Registers => {
                let per_warp = block.registers.next_multiple_of(REGISTER_UNIT) * WARP_SIZE;
                Some((REGISTERS_PER_SM / REGISTER_FILES).checked_div(per_warp)? * REGISTER_FILES / block.warps())
            }
            Self::Shared => limits.blocks_by_shared(block.shared_bytes),
            Self::Blocks => Some(limits.blocks_per_sm),
            // Every block slot comes with one barrier at least.
            Self::Barriers => Some(limits.barriers_per_sm.filter(|_| block.barriers > 1)? / block.barriers),
            Self::TensorMemory => limits.tmem_columns.checked_div(block.tmem_columns),
            Self::Clusters => (block.cluster_blocks > limits.cluster_blocks).then_some(0),
        }
    }
}

impl fmt::Display for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names =
            ["warp slots", "registers", "shared memory", "block slots", "barriers", "tensor memory", "clusters"];
        f.write_str(names[*self as usize])
    }
}

/// The most that a block may use for a number of them to fit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Threshold {
    /// The blocks that then fit.
    pub blocks_per_sm: u32,
    /// The block.
    #[serde(flatten)]
    pub block: BlockResources,
}

/// The blocks that fit on one SM, with all of its shared memory carved out and opted in to.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Occupancy {
    /// Resident blocks. 0 means that the launch fails.
    pub blocks_per_sm: u32,
    /// Every resource that has no room for another block. In JSON it is their names with commas between.
    #[serde(serialize_with = "with_commas")]
    pub limiter: Vec<Limiter>,
    /// Resident warps.
    pub warps_per_sm: u32,
    /// Those as a share of the SM's slots, from 0 to 1.
    pub fraction: f64,
    /// The block that was asked about.
    pub block: BlockResources,
    /// The smallest cut that gives more resident warps, if there is one.
    pub next: Option<Threshold>,
    /// How far the registers and the shared memory can grow before a block is lost.
    pub headroom: Option<Threshold>,
    /// For blocks in clusters, how many of these places a whole card can fill.
    pub clusters: Option<ClusterOccupancy>,
}

fn with_commas<S: Serializer>(limiters: &[Limiter], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&limiter_names(limiters))
}

pub(crate) fn limiter_names(limiters: &[Limiter]) -> String {
    limiters.iter().map(|limiter| limiter.name()).collect::<Vec<_>>().join(",")
}

fn resident_blocks(chip: SmVersion, block: BlockResources) -> u32 {
    Limiter::ALL.iter().filter_map(|limiter| limiter.blocks(chip, block)).min().unwrap_or(0)
}

/// The occupancy of such blocks on `chip`, as `cudaOccupancyMaxActiveBlocksPerMultiprocessor` gives it, and no more
/// than the tensor memory holds.
pub fn analyze_occupancy(chip: SmVersion, block: BlockResources) -> Occupancy {
    let blocks_per_sm = resident_blocks(chip, block);
    let warps_per_sm = blocks_per_sm * block.warps();
    let more = largest_block(chip, block, blocks_per_sm + 1).map(|most| BlockResources {
        registers: most.registers.min(block.registers),
        shared_bytes: most.shared_bytes.min(block.shared_bytes),
        ..most
    });
    let threshold = |block| Threshold { blocks_per_sm: resident_blocks(chip, block), block };
    Occupancy {
        blocks_per_sm,
        limiter: Limiter::ALL
            .into_iter()
            .filter(|limiter| limiter.blocks(chip, block) == Some(blocks_per_sm))
            .collect(),
        warps_per_sm,
        fraction: f64::from(warps_per_sm) / f64::from(chip.limits().warps_per_sm),
        block,
        next: more.map(threshold).filter(|next| next.blocks_per_sm * next.block.warps() > warps_per_sm),
        headroom: largest_block(chip, block, blocks_per_sm).map(threshold),
        clusters: ClusterOccupancy::new(chip.card(), block.cluster_blocks, blocks_per_sm),
    }
}

/// The most registers and shared memory with which `count` blocks fit. Threads and barriers only ever shrink.
fn largest_block(chip: SmVersion, block: BlockResources, count: u32) -> Option<BlockResources> {
    let limits = chip.limits();
    // Columns go in powers of two and a cluster is the algorithm's, so neither can be trimmed a little.
    let fixed = [Limiter::Blocks, Limiter::TensorMemory, Limiter::Clusters].map(|limiter| limiter.blocks(chip, block));
    if count == 0 || fixed.into_iter().flatten().any(|most| most < count) {
        return None;
    }
    let threads = block.threads.min(MAX_THREADS_PER_BLOCK).min(limits.warps_per_sm / count * WARP_SIZE);
    let warps_per_file = (threads.div_ceil(WARP_SIZE).max(1) * count).div_ceil(REGISTER_FILES);
    let registers = REGISTERS_PER_SM / REGISTER_FILES / warps_per_file / WARP_SIZE / REGISTER_UNIT * REGISTER_UNIT;
    let shared = limits.shared_per_sm / count / limits.shared_unit * limits.shared_unit - limits.shared_reserved();
    Some(BlockResources {
        threads,
        registers: registers.min(MAX_REGISTERS_PER_THREAD),
        shared_bytes: shared.into(),
        barriers: block.barriers.min(limits.barriers_per_sm.map_or(u32::MAX, |barriers| barriers / count)),
        ..block
    })
}

impl Occupancy {
    /// The same for another of the chip's cards.
    pub(crate) fn on(self, card: Card) -> Self {
        Self { clusters: ClusterOccupancy::new(card, self.block.cluster_blocks, self.blocks_per_sm), ..self }
    }

    /// [`fraction`](Self::fraction) for the whole card, where clusters may leave SMs empty. With them it is an estimate.
    pub fn card_fraction(&self) -> f64 {
        self.fraction * self.clusters.as_ref().map_or(1.0, |clusters| clusters.share)
    }

    /// The next threshold in words, such as "8 registers fewer gives 3 blocks".
    pub fn advice(&self) -> Option<String> {
        if self.blocks_per_sm > 0 && self.limiter.contains(&Limiter::TensorMemory) {
            let columns = self.block.tmem_columns;
            return Some(format!(
                "a block takes {columns} of the {TMEM_COLUMNS} columns of tensor memory: more need a smaller accumulator"
            ));
        }
        let (now, Threshold { blocks_per_sm, block: then }) = (self.block, self.next?);
        let cuts = [
            (u64::from(now.threads - then.threads), "thread", "fewer"),
            (u64::from(now.registers - then.registers), "register", "fewer"),
            (now.shared_bytes - then.shared_bytes, "byte", "less shared memory"),
            (u64::from(now.barriers - then.barriers), "barrier", "fewer"),
        ];
        let cuts = cuts.iter().filter(|cut| cut.0 > 0);
        let cuts: Vec<_> = cuts.map(|&(cut, noun, less)| format!("{} {less}", counted(cut as usize, noun))).collect();
        let verb = if cuts.len() == 1 { "gives" } else { "give" };
        Some(format!("{} {verb} {}", cuts.join(" and "), counted(blocks_per_sm as usize, "block")))
    }
}

/// One line, such as "2 blocks an SM, 16 warps (25%), limited by registers".
impl fmt::Display for Occupancy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limiters = self.limiter.iter().map(Limiter::to_string).collect::<Vec<_>>().join(" and ");
        if self.blocks_per_sm == 0 {
            return write!(f, "no block fits on an SM, for lack of {limiters}");
        }
        let (blocks, warps) =
            (counted(self.blocks_per_sm as usize, "block"), counted(self.warps_per_sm as usize, "warp"));
        write!(f, "{blocks} an SM, {warps} ({:.0}%), limited by {limiters}", self.fraction * 100.0)?;
        self.clusters.iter().filter(|clusters| clusters.share < 1.0).try_for_each(|_| {
            write!(
                f,
                "; in clusters of {}, an estimated {:.0}%",
                self.block.cluster_blocks,
                self.card_fraction() * 100.0
            )
        })
    }
}
