//! Gives each value of a block the lowest registers that suit it, as ptxas does while it has registers to spare.

use std::ops::Range;

/// The stack pointer's.
const TAKEN: usize = 1;
/// Above this one, ptxas would rather have a conflict between banks than take a further register.
const HIGHEST_FOR_BANKS: usize = 28;
const FILE_SIZE: usize = 256;

/// A value, or the elements of a vector, which lie side by side.
#[derive(Debug, Clone, Default)]
pub(super) struct Claim {
    /// For each register, the places in the block's order at which it is held.
    pub(super) held: Vec<Range<u32>>,
    /// What a store to global memory takes beside its address, which starts in the even bank.
    pub(super) is_odd: bool,
    /// The claims that an instruction reads with this one, and how much it gains if they are in the other bank.
    pub(super) partners: Vec<(usize, i32)>,
}

/// The highest register in use.
pub(super) fn highest_register(claims: &[Claim]) -> usize {
    let mut order: Vec<usize> = (0..claims.len()).filter(|&at| !claims[at].held.is_empty()).collect();
    order.sort_by_key(|&at| (claims[at].held.len() == 1, claims[at].is_odd, claims[at].held[0].start));
    let (mut file, mut highest) = (vec![Vec::<&Range<u32>>::new(); FILE_SIZE], TAKEN);
    let known_bank = |claim: &Claim| if claim.held.len() > 1 { Some(0) } else { claim.is_odd.then_some(1) };
    let mut banks: Vec<Option<usize>> = claims.iter().map(known_bank).collect();
    for at in order {
        let Claim { held, is_odd, partners } = &claims[at];
        let is_free = |register: usize, own: &Range<u32>| {
            register != TAKEN
                && file
                    .get(register)
                    .is_some_and(|others| others.iter().all(|it| own.end <= it.start || it.end <= own.start))
        };
        let starts = (0..FILE_SIZE).step_by(held.len().next_power_of_two().min(4));
        let mut free = starts
            .filter(|&first| (!is_odd || first % 2 == 1) && (first..).zip(held).all(|(it, own)| is_free(it, own)));
        let Some(lowest) = free.next() else { return FILE_SIZE };
        let for_odd: i32 =
            partners.iter().filter_map(|&(other, gain)| Some(if banks[other]? == 0 { gain } else { -gain })).sum();
        let is_content =
            |register: &usize| for_odd == 0 || held.len() > 1 || *is_odd || (register % 2 == 1) == (for_odd > 0);
        let first = [lowest]
            .into_iter()
            .chain(free)
            .take_while(|&it| it <= HIGHEST_FOR_BANKS)
            .find(is_content)
            .unwrap_or(lowest);
        file[first..].iter_mut().zip(held).for_each(|(others, own)| others.push(own));
        (banks[at], highest) = (Some(first % 2), highest.max(first + held.len() - 1));
    }
    highest
}
