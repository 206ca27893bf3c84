//! What a profile complains of, and the changes that usually help with each complaint.

use super::data::SATURATED;
use super::{Bottleneck, ProfileData, StallReason, TileConfig};
use crate::spec::settings::Parameters;
use crate::sweep::Figures;

/// Edges and odd sizes waste a little in most kernels; these are the ratios from which it is worth saying.
const WASTEFUL_WAVEFRONTS: f64 = 1.1;
const WASTEFUL_SECTORS: f64 = 1.25;
const FEW_LANES: f64 = 24.0;
const LOW_OCCUPANCY: f64 = 0.5;

/// A change to try. One whose parameter the template lacks does nothing.
#[derive(Clone, Copy)]
pub(super) enum Move {
    Set(&'static str, &'static str),
    Up(&'static str),
    Down(&'static str),
    LargerTile,
    SmallerTile,
}

use Move::{Down, LargerTile, Set, SmallerTile, Up};

pub(super) struct Remedy {
    /// The figures that call for it.
    pub(super) reason: String,
    /// What to do, in words that fit any kernel.
    pub(super) action: &'static str,
    /// Alternatives, the most promising first.
    pub(super) moves: &'static [Move],
    /// Whether a kernel has become better in the way that was meant, from its figures before and after.
    pub(super) helps: fn(&Figures, &Figures) -> bool,
}

impl Move {
    pub(super) fn settings(self, parameters: &Parameters) -> Vec<Vec<(String, String)>> {
        let stepped = |name: &str, by: isize| {
            let (param, value) = parameters.get(name)?;
            let steps = param.steps();
            let next = steps.get(steps.iter().position(|step| step == value)?.checked_add_signed(by)?)?;
            Some(vec![(name.to_owned(), next.bare())])
        };
        let resized = |scale| {
            let tiles = |old: TileConfig| old.resized(scale).into_iter().map(move |new| new.changes_from(old));
            TileConfig::of(parameters).into_iter().flat_map(tiles).collect()
        };
        match self {
            Set(name, value) => Vec::from_iter(parameters.get(name).map(|_| vec![(name.to_owned(), value.to_owned())])),
            Up(name) => Vec::from_iter(stepped(name, 1)),
            Down(name) => Vec::from_iter(stepped(name, -1)),
            LargerTile => resized(|side| side * 2),
            SmallerTile => resized(|side| side / 2),
        }
    }
}

fn remedy(reason: String, action: &'static str, moves: &'static [Move]) -> Remedy {
    Remedy { reason, action, moves, helps: |_, _| true }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// Waste comes first, since removing it may move the bottleneck.
pub(super) fn remedies(profile: &ProfileData) -> Vec<Remedy> {
    let conflicts = profile.memory.wavefront_ratio.filter(|&ratio| ratio >= WASTEFUL_WAVEFRONTS).map(|ratio| Remedy {
        reason: format!("bank conflicts make shared memory take {ratio:.1} times the wavefronts that it needs"),
        action: "swizzle or pad the shared arrays",
        moves: &[Set("shared_layout", "swizzled"), Set("shared_layout", "padded")],
        helps: |before, after| after.conflict_ways.is_some() && after.conflict_ways < before.conflict_ways,
    });
    let scattered = profile.memory.sector_ratio.filter(|&ratio| ratio >= WASTEFUL_SECTORS).map(|ratio| {
        let reason = format!("global accesses touch {ratio:.1} times the sectors that they need");
        remedy(
            reason,
            "let neighbouring lanes touch neighbouring addresses, in rows that start at 32 bytes",
            &[Set("route", "shared")],
        )
    });
    let divergent = profile.metrics.active_lanes.filter(|&lanes| lanes < FEW_LANES).map(|lanes| {
        let reason = format!("only {lanes:.0} of a warp's 32 lanes run together on average");
        remedy(reason, "give the lanes of a warp the same path, and work for all of them", &[])
    });
    // Once the conflicts are gone, the profile no longer says what shared memory needs.
    let is_explained = conflicts.is_some() && profile.bottleneck() == Bottleneck::SharedMemory;
    let main = if is_explained { Vec::new() } else { for_bottleneck(profile) };
    conflicts.into_iter().chain(scattered).chain(divergent).chain(main).collect()
}

fn for_bottleneck(profile: &ProfileData) -> Vec<Remedy> {
    let (metrics, reason) = (profile.metrics, profile.verdict());
    match profile.bottleneck() {
        Bottleneck::GlobalMemory if metrics.memory >= Some(SATURATED) => {
            vec![remedy(
                reason,
                "move fewer bytes: reuse what is loaded, narrow the type, or fuse kernels",
                &[LargerTile],
            )]
        }
        Bottleneck::GlobalMemory => {
            vec![remedy(reason, "reuse what is loaded, or load more at once", &[LargerTile, Up("vector_width")])]
        }
        Bottleneck::SharedMemory => {
            let moves = &[Down("warps_n"), Down("warps_m"), LargerTile];
            vec![remedy(reason, "keep more in registers, so that each value is read less often", moves)]
        }
        Bottleneck::Compute => {
            let moves = &[Set("path", "auto"), Up("vector_width")];
            vec![remedy(reason, "do the work in fewer instructions: tensor cores, or wider accesses", moves)]
        }
        Bottleneck::Tensor => {
            vec![remedy(
                reason,
                "use the chip's newest tensor instructions, or a narrower type",
                &[Set("path", "auto")],
            )]
        }
        Bottleneck::SmallGrid => {
            let moves = &[SmallerTile, Set("per_row", "block"), Down("tile"), Down("block_size"), Down("warps")];
            let action = "cut the work into more blocks, or give the kernel more work";
            vec![Remedy { reason, action, moves, helps: |before, after| after.blocks > before.blocks }]
        }
        Bottleneck::Latency => for_latency(profile),
        Bottleneck::Unknown => Vec::new(),
    }
}

fn for_latency(profile: &ProfileData) -> Vec<Remedy> {
    const MORE_IN_FLIGHT: (&str, &[Move]) = ("keep more loads in flight", &[Up("stages"), Up("vector_width")]);
    let worst = profile.stalls.first();
    let (action, moves): (_, &[Move]) = match worst.map(|&(reason, _)| reason) {
        Some(StallReason::GlobalMemory) | None => MORE_IN_FLIGHT,
        Some(StallReason::Barrier) => {
            ("do more work between barriers", &[Up("tile_k"), Up("tile_keys"), Down("block_size")])
        }
        Some(_) => ("give each thread independent work to do while it waits", &[Up("vector_width"), Down("warps_n")]),
    };
    let reason = worst.map_or_else(
        || profile.verdict(),
        |(reason, share)| format!("{} of the stalls are for {reason}", percent(*share)),
    );
    let crowded = profile.metrics.occupancy.filter(|&share| share < LOW_OCCUPANCY).map(|share| Remedy {
        reason: format!("an occupancy of {} leaves few warps to hide the waits", percent(share)),
        action: "use fewer registers or less shared memory, so that more warps fit",
        moves: &[Down("stages"), Down("tile_k"), Down("tile_keys"), SmallerTile, Up("block_size"), Up("warps")],
        helps: |before, after| after.occupancy > before.occupancy,
    });
    [remedy(reason, action, moves)].into_iter().chain(crowded).collect()
}
