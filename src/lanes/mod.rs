//! Values and masks across the 32 lanes of a warp.
//!
//! The loops here have a fixed length and no branches, so that they compile to a few vector instructions.

pub(crate) mod doubles;
pub(crate) mod simd;

/// One 32-bit register in every lane. A wider register is several rows, the low bits first. A narrower one has
/// anything in its upper bits, and a predicate is 0 or 1.
pub(crate) type Row = [u32; 32];

/// The place of a row among a warp's registers.
pub(crate) type Slot = usize;

pub(crate) const ALL: u32 = u32::MAX;

/// The lanes in a mask, lowest first.
pub(crate) fn each(mut mask: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first(mask));
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[inline(always)]
pub(crate) fn first(mask: u32) -> usize {
    mask.trailing_zeros() as usize % 32
}

#[inline(always)]
pub(crate) fn contains(mask: u32, lane: usize) -> bool {
    mask & 1 << lane != 0
}

#[inline(always)]
pub(crate) fn row(value: impl Fn(usize) -> u32) -> Row {
    let mut row = [0; 32];
    for (lane, element) in row.iter_mut().enumerate() {
        *element = value(lane);
    }
    row
}

/// The lanes for which `holds` does.
#[inline(always)]
pub(crate) fn mask(holds: impl Fn(usize) -> bool) -> u32 {
    simd::sign_bits(&row(|lane| if holds(lane) { u32::MAX } else { 0 }))
}

/// Writes `values` to the lanes of `target` that are in the mask.
#[inline(always)]
pub(crate) fn assign(target: &mut Row, lanes: u32, values: Row) {
    if lanes == ALL {
        *target = values;
    } else {
        *target = row(|lane| {
            let taken = if contains(lanes, lane) { u32::MAX } else { 0 };
            values[lane] & taken | target[lane] & !taken
        });
    }
}

/// The lanes as ranges, such as `lanes 0-15, 20`.
pub(crate) fn describe(mut mask: u32) -> String {
    let noun = if mask.count_ones() == 1 { "lane" } else { "lanes" };
    let mut ranges = Vec::new();
    while mask != 0 {
        let start = mask.trailing_zeros();
        let end = start + (mask >> start).trailing_ones();
        ranges.push(if end == start + 1 { start.to_string() } else { format!("{start}-{}", end - 1) });
        mask &= ALL.unbounded_shl(end);
    }
    format!("{noun} {}", ranges.join(", "))
}
