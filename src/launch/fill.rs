//! Contents that follow a rule, so that any page of them can be made without the rest.

use super::buffer::encode;
use crate::semantics::ones;
use crate::types::PtxType;

/// The unit in which contents are made.
pub(crate) const PAGE_BYTES: usize = 4096;

/// What a buffer holds at first.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Fill {
    /// The nearest to this number, in every element.
    Number(f64),
    /// Each element's own index. An integer wraps at the end of its range.
    Index,
    /// Floats from -1 to 1, or integers from 0 to 99. The buffer's name is the seed.
    Random,
    /// Nothing, as after `cudaMalloc`. The simulator reports a value from it that decides anything.
    Unwritten,
}

impl Fill {
    /// Writes a page of a buffer over zeros. The last page may be short.
    pub(crate) fn write_page(self, name: &str, ty: PtxType, page: u64, bytes: &mut [u8]) {
        if matches!(self, Self::Unwritten) || matches!(self, Self::Number(number) if number.to_bits() == 0) {
            return;
        }
        let seed = name.bytes().fold(0u64, |seed, byte| seed.wrapping_mul(131).wrapping_add(byte.into()));
        let (mut rng, size) = (fastrand::Rng::with_seed(seed.rotate_left(32) ^ page), ty.size_bytes());
        for (index, element) in (page * (PAGE_BYTES / size) as u64..).zip(bytes.chunks_exact_mut(size)) {
            let bits = match self {
                Self::Number(number) => encode(ty, number),
                Self::Index if ty.is_integer() => index & ones(ty.bits()),
                Self::Index => encode(ty, index as f64),
                _ if ty.is_integer() => rng.u64(..100),
                _ => encode(ty, 2.0 * rng.f64() - 1.0),
            };
            element.copy_from_slice(&bits.to_le_bytes()[..size]);
        }
    }
}
