//! Several numbers in one register, and how to read them.

use super::{Format, ones, sign_extend};
use crate::types::PtxType;

/// So many elements of one type, the lowest bits first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Packing {
    pub(crate) ty: PtxType,
    pub(crate) count: u32,
    /// The bits from one to the next.
    pub(crate) pitch: u32,
}

impl Packing {
    pub(crate) fn of(ty: PtxType) -> Self {
        let split =
            ty.name().rsplit_once('x').and_then(|(name, count)| Some((PtxType::from_name(name)?, count.parse().ok()?)));
        let (element, count) = split.unwrap_or(if ty == PtxType::B128 { (PtxType::B64, 2) } else { (ty, 1) });
        Self { ty: element, count, pitch: ty.bits() / count }
    }

    /// As many as fit in a register.
    pub(crate) fn filling(ty: PtxType, pitch: u32) -> Self {
        Self { ty, count: (32 / pitch).max(1), pitch }
    }

    pub(crate) fn bits(self) -> u32 {
        self.count * self.pitch
    }

    /// Whether its bits have no meaning as a number.
    pub(crate) fn is_untyped(self) -> bool {
        matches!(self.ty, PtxType::B8 | PtxType::B16 | PtxType::B32 | PtxType::B64)
    }

    /// The value of the element in the lowest bits.
    pub(crate) fn number(self, bits: u64) -> f64 {
        let bits = bits & ones(self.pitch);
        match (self.ty, Format::of(self.ty)) {
            (PtxType::TF32, _) => Format::F32.decode(bits & !0x1fff),
            (PtxType::UE8M0, _) => super::decode_ue8m0(bits as u8),
            // Tensor cores take it from the middle of its byte.
            (PtxType::E2M1, Some(format)) if self.pitch == 8 => format.decode(bits >> 2 & 15),
            (_, Some(format)) => format.decode(bits & (format.sign() | (format.sign() - 1))),
            (ty, None) if ty.is_signed() => sign_extend(bits, ty.bits()) as f64,
            _ => bits as f64,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        Format::of(self.ty).is_some() || self.ty == PtxType::UE8M0
    }

    /// Such as `-3`, `0x1f` or `(1.5, 2.0)`.
    pub(crate) fn text(self, bits: u128) -> String {
        let element = |index: u32| {
            let bits = (bits >> (index * self.pitch)) as u64 & ones(self.pitch);
            match self.ty {
                PtxType::Pred => (bits != 0).to_string(),
                PtxType::F64 => format!("{:?}", self.number(bits)),
                _ if self.is_float() => format!("{:?}", self.number(bits) as f32),
                ty if ty.is_signed() => sign_extend(bits, ty.bits()).to_string(),
                _ if self.is_untyped() || bits > u32::MAX.into() => format!("{bits:#x}"),
                _ => bits.to_string(),
            }
        };
        match self.count {
            1 => element(0),
            count => format!("({})", (0..count).map(element).collect::<Vec<_>>().join(", ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_numbers_are_read_from_the_lowest_bits_up() {
        for (packing, bits, wanted) in [
            (Packing::of(PtxType::F16x2), 0xb900_4480, "(4.5, -0.625)"),
            (Packing::of(PtxType::BF16x2), 0x4000_3f80, "(1.0, 2.0)"),
            (Packing::of(PtxType::E4M3x4), 0x7e00_b838, "(1.0, -1.0, 0.0, 448.0)"),
            (Packing::of(PtxType::E2M1x2), 0xf1, "(0.5, -6.0)"),
            (Packing::filling(PtxType::E2M1, 8), 0x3c04, "(0.5, -6.0, 0.0, 0.0)"),
            (Packing::of(PtxType::S8x4), 0xff02, "(2, -1, 0, 0)"),
            (Packing::of(PtxType::F64), 0xbff0 << 48, "-1.0"),
            (Packing::of(PtxType::B32), 31, "0x1f"),
        ] {
            assert_eq!(packing.text(bits), wanted);
        }
    }
}
