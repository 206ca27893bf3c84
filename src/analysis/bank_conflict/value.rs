//! What is known of a register in the 32 lanes of a warp.

use std::rc::Rc;

use crate::semantics::ones;

pub(super) type Lanes = [u64; 32];

/// More low bits than these never matter to the banks, and no conversion between integers changes them.
const MOST_LOW_BITS: u32 = 16;

/// A number that all lanes share but that only a run can tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Shift {
    /// Equal for two values only if they hold the very same number.
    identity: u32,
    /// So many of its low bits are zero.
    pub(super) zeros: u32,
}

/// Hands out shifts.
#[derive(Default)]
pub(super) struct Shifts(u32);

impl Shifts {
    pub(super) fn fresh(&mut self, zeros: u32) -> Option<Shift> {
        self.0 += 1;
        Some(Shift { identity: self.0, zeros: zeros.min(u64::BITS - 1) })
    }

    /// The same unknown number in every lane.
    pub(super) fn uniform(&mut self, zeros: u32) -> LaneValues {
        LaneValues::new([0; 32], self.fresh(zeros))
    }
}

/// Lane `n` holds `lanes[n]`, plus the shift if there is one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Known {
    pub(super) lanes: Lanes,
    pub(super) shift: Option<Shift>,
}

impl Known {
    pub(super) fn is_uniform(&self) -> bool {
        self.lanes.iter().all(|&lane| lane == self.lanes[0])
    }

    /// The low bits that are certain, because the shift does not reach them.
    pub(super) fn certain_bits(&self) -> u32 {
        self.shift.map_or(u64::BITS, |shift| shift.zeros)
    }

    /// The low bits that are zero in every lane.
    pub(super) fn zero_bits(&self) -> u32 {
        self.certain_bits().min(self.lanes.iter().fold(0, |all, lane| all | lane).trailing_zeros())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) enum LaneValues {
    /// Not written yet on this path, so any other path's value may stand for it.
    #[default]
    Unset,
    Known(Rc<Known>),
    /// Only so many low bits are as known. It comes of lanes that leave a loop after different numbers of steps.
    LowBits(Rc<Known>, u32),
    /// It may differ from lane to lane in any way.
    Unknown,
}

impl LaneValues {
    pub(super) fn new(lanes: Lanes, shift: Option<Shift>) -> Self {
        Self::Known(Rc::new(Known { lanes, shift }))
    }

    /// Known in its low `bits` alone, unless that is all of them.
    pub(super) fn in_low_bits(lanes: Lanes, shift: Option<Shift>, bits: u32) -> Self {
        let kept = bits.min(MOST_LOW_BITS);
        let low = || Known { lanes: lanes.map(|lane| lane & ones(kept)), shift: shift.filter(|it| it.zeros < kept) };
        match bits {
            0 => Self::Unknown,
            u64::BITS.. => Self::new(lanes, shift),
            _ => Self::LowBits(Rc::new(low()), kept),
        }
    }

    /// What is known, and in how many low bits.
    pub(super) fn low_bits(&self) -> Option<(&Known, u32)> {
        match self {
            Self::Known(known) => Some((known, u64::BITS)),
            Self::LowBits(known, bits) => Some((known, *bits)),
            Self::Unset | Self::Unknown => None,
        }
    }

    pub(super) fn exact(of_lane: impl Fn(u64) -> u64) -> Self {
        Self::new(std::array::from_fn(|lane| of_lane(lane as u64)), None)
    }

    pub(super) fn known(&self) -> Option<&Known> {
        if let Self::Known(known) = self { Some(known) } else { None }
    }

    pub(super) fn is_uniform(&self) -> bool {
        self.known().is_some_and(Known::is_uniform)
    }

    /// The lanes in which a predicate holds, if that is certain.
    pub(super) fn true_lanes(&self) -> Option<u32> {
        let known = self.known().filter(|known| known.shift.is_none())?;
        Some(known.lanes.iter().rev().fold(0, |mask, &lane| mask << 1 | (lane & 1) as u32))
    }

    /// Equal, except perhaps for which unknown number shifts them.
    pub(super) fn has_shape_of(&self, other: &Self) -> bool {
        match (self.low_bits(), other.low_bits()) {
            (Some((a, mine)), Some((b, theirs))) => {
                (a.lanes, a.certain_bits(), mine) == (b.lanes, b.certain_bits(), theirs)
            }
            _ => self == other,
        }
    }

    /// The whole warp has either this value or the other, both `bits` wide.
    pub(super) fn either(&self, other: &Self, bits: u32, shifts: &mut Shifts) -> Self {
        self.joined(other, |a, b, low| {
            let distance = |lane: usize| a.lanes[lane].wrapping_sub(b.lanes[lane]) & ones(bits.min(low));
            let zeros = a.certain_bits().min(b.certain_bits()).min(distance(0).trailing_zeros());
            let agreeing = (0..32).map(|lane| (distance(lane) ^ distance(0)).trailing_zeros()).fold(low, u32::min);
            Self::in_low_bits(a.lanes, shifts.fresh(zeros), agreeing)
        })
    }

    /// The lanes in `mine` may have this value, and those in `theirs` the other, at the same time.
    pub(super) fn mixed(&self, mine: u32, other: &Self, theirs: u32) -> Self {
        self.joined(other, |a, b, low| {
            let in_both = (0..32).filter(|lane| (mine & theirs) >> lane & 1 == 1);
            let agreeing = in_both.map(|lane| (a.lanes[lane] ^ b.lanes[lane]).trailing_zeros()).fold(low, u32::min);
            let lanes = std::array::from_fn(|lane| if mine >> lane & 1 == 1 { a.lanes[lane] } else { b.lanes[lane] });
            match a.shift == b.shift {
                true => Self::in_low_bits(lanes, a.shift, agreeing),
                false => Self::in_low_bits(lanes, None, agreeing.min(a.certain_bits()).min(b.certain_bits())),
            }
        })
    }

    /// `join` also gets the low bits in which both are known.
    fn joined(&self, other: &Self, join: impl FnOnce(&Known, &Known, u32) -> Self) -> Self {
        match (self, other, self.low_bits().zip(other.low_bits())) {
            (Self::Unset, value, _) | (value, Self::Unset, _) => value.clone(),
            _ if self == other => self.clone(),
            (.., Some(((a, mine), (b, theirs)))) => join(a, b, mine.min(theirs)),
            _ => Self::Unknown,
        }
    }
}
