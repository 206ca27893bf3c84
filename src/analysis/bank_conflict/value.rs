//! What is known of a register in the 32 lanes of a warp.

use std::rc::Rc;

use crate::semantics::ones;

pub(super) type Lanes = [u64; 32];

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
    pub(super) fn uniform(&mut self, zeros: u32) -> Value {
        Value::new([0; 32], self.fresh(zeros))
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
pub(super) enum Value {
    /// Not written yet on this path, so any other path's value may stand for it.
    #[default]
    Unset,
    Known(Rc<Known>),
    /// It may differ from lane to lane in any way.
    Unknown,
}

impl Value {
    pub(super) fn new(lanes: Lanes, shift: Option<Shift>) -> Self {
        Self::Known(Rc::new(Known { lanes, shift }))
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
        match (self.known(), other.known()) {
            (Some(a), Some(b)) => a.lanes == b.lanes && a.certain_bits() == b.certain_bits(),
            _ => self == other,
        }
    }

    /// The whole warp has either this value or the other, both `bits` wide.
    pub(super) fn either(&self, other: &Self, bits: u32, shifts: &mut Shifts) -> Self {
        self.joined(other, |a, b| {
            let distance = |lane: usize| a.lanes[lane].wrapping_sub(b.lanes[lane]) & ones(bits);
            let zeros = a.certain_bits().min(b.certain_bits()).min(distance(0).trailing_zeros());
            (0..32).all(|lane| distance(lane) == distance(0)).then(|| Self::new(a.lanes, shifts.fresh(zeros)))
        })
    }

    /// The lanes in `mine` may have this value, and those in `theirs` the other, at the same time.
    pub(super) fn mixed(&self, mine: u32, other: &Self, theirs: u32) -> Self {
        self.joined(other, |a, b| {
            let agree = (0..32).all(|lane| (mine & theirs) >> lane & 1 == 0 || a.lanes[lane] == b.lanes[lane]);
            let lanes = std::array::from_fn(|lane| if mine >> lane & 1 == 1 { a.lanes[lane] } else { b.lanes[lane] });
            (agree && a.shift == b.shift).then(|| Self::new(lanes, a.shift))
        })
    }

    fn joined(&self, other: &Self, join: impl FnOnce(&Known, &Known) -> Option<Self>) -> Self {
        match (self, other) {
            (Self::Unset, value) | (value, Self::Unset) => value.clone(),
            (Self::Known(a), Self::Known(b)) if a == b => self.clone(),
            (Self::Known(a), Self::Known(b)) => join(a, b).unwrap_or(Self::Unknown),
            _ => Self::Unknown,
        }
    }
}
