//! How shared memory serves a warp's access: 32 banks of 4 bytes, one word from each bank in a wavefront.

use crate::isa::Access;

pub(crate) const BANKS: usize = 32;
pub(crate) const BANK_BYTES: u32 = 4;
/// One word from each bank, which is what a wavefront can carry.
pub(crate) const LINE_BYTES: u32 = BANKS as u32 * BANK_BYTES;

/// What one execution of an instruction costs in shared memory.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Wavefronts {
    /// The wavefronts of the worst phase: 1 is free of conflicts, and 0 means that no lane was active.
    pub ways: u32,
    /// The wavefronts of all phases.
    pub count: u32,
    /// The wavefronts without conflicts: one for each phase.
    pub ideal: u32,
}

/// The groups of active lanes that are served together. Only lanes of one group can conflict.
///
/// `is_matrix` is for `ldmatrix` and `stmatrix`, where `active` holds the lanes that name a row.
pub fn phases(
    addresses: &[u64; 32],
    active: u32,
    bytes_per_lane: u32,
    access: Access,
    is_matrix: bool,
) -> impl Iterator<Item = u32> + use<> {
    let mut lanes = (LINE_BYTES / bytes_per_lane.next_power_of_two().clamp(4, LINE_BYTES)) as usize;
    // A wide load whose lanes pair up on their addresses carries half the data, so its phases are twice as large.
    if lanes < 32 && access == Access::Load && !is_matrix && [1, 2].iter().any(|&by| pairs_up(addresses, active, by)) {
        lanes *= 2;
    }
    (0..32).step_by(lanes).map(move |first| active & (u32::MAX >> (32 - lanes)) << first).filter(|&phase| phase != 0)
}

/// A lane whose partner is idle does not count as a pair: joining the phases of a sparse access would report a
/// conflict where it takes no more wavefronts than the phases do apart.
fn pairs_up(addresses: &[u64; 32], active: u32, distance: usize) -> bool {
    let is_active = |lane: usize| active >> lane & 1 == 1;
    (0..32)
        .filter(|&lane| is_active(lane))
        .all(|lane| is_active(lane ^ distance) && addresses[lane] == addresses[lane ^ distance])
}

/// The cost of an access of `bytes_per_lane` bytes at the addresses of the `active` lanes.
///
/// Lanes that use the same word share a wavefront. That holds for atomics too: updates of one word do take turns,
/// but no change of layout would help them, so they are no bank conflict.
pub fn wavefronts(
    addresses: &[u64; 32],
    active: u32,
    bytes_per_lane: u32,
    access: Access,
    is_matrix: bool,
) -> Wavefronts {
    let mut total = Wavefronts::default();
    for phase in phases(addresses, active, bytes_per_lane, access, is_matrix) {
        let (mut seen, mut distinct, mut words_in_bank) = ([0; 32], 0, [0; BANKS]);
        for lane in (0..32).filter(|lane| phase >> lane & 1 == 1) {
            // Accesses are aligned to their size, so two of them share either all of their words or none.
            let word = addresses[lane] / 4;
            if !seen[..distinct].contains(&word) {
                seen[distinct] = word;
                distinct += 1;
                (0..bytes_per_lane.div_ceil(4) as usize)
                    .for_each(|at| words_in_bank[(word as usize + at) % BANKS] += 1);
            }
        }
        let ways = words_in_bank.into_iter().max().unwrap_or(0);
        total = Wavefronts { ways: total.ways.max(ways), count: total.count + ways, ideal: total.ideal + 1 };
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(address: impl Fn(u64) -> u64, bytes: u32, access: Access, is_matrix: bool) -> [u32; 3] {
        let found = wavefronts(&std::array::from_fn(|lane| address(lane as u64)), u32::MAX, bytes, access, is_matrix);
        [found.ways, found.count, found.ideal]
    }

    #[test]
    fn a_stride_conflicts_by_its_common_factor_with_32() {
        for (stride, ways) in [(0, 1), (1, 1), (2, 2), (3, 1), (12, 4), (32, 32), (33, 1)] {
            assert_eq!(cost(|lane| lane * stride * 4, 4, Access::Load, false), [ways, ways, 1]);
        }
        assert_eq!(cost(|lane| lane, 1, Access::Store, false), [1, 1, 1]);
    }

    #[test]
    fn wide_accesses_conflict_only_within_a_phase() {
        assert_eq!(cost(|lane| lane * 8, 8, Access::Load, false), [1, 2, 2]);
        assert_eq!(cost(|lane| lane * 16, 8, Access::Load, false), [2, 4, 2]);
        assert_eq!(cost(|lane| lane * 16, 16, Access::Load, false), [1, 4, 4]);
        assert_eq!(cost(|lane| lane * 128, 16, Access::Load, true), [8, 32, 4]);
    }

    #[test]
    fn lone_lanes_in_different_phases_do_not_conflict() {
        let addresses = std::array::from_fn(|lane| lane as u64 * 16);
        let found = wavefronts(&addresses, 1 | 1 << 8, 16, Access::Load, false);
        assert_eq!([found.ways, found.count, found.ideal], [1, 2, 2]);
    }

    #[test]
    fn only_plain_loads_merge_their_phases() {
        assert_eq!(cost(|lane| lane / 2 * 16, 16, Access::Load, false), [1, 2, 2]);
        assert_eq!(cost(|lane| lane / 2 * 16, 16, Access::Store, false), [1, 4, 4]);
        assert_eq!(cost(|_| 0, 16, Access::Load, true), [1, 4, 4]);
    }
}
