//! How each generation's tensor cores add floats.
//!
//! The figures are from Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor Cores" (arXiv 2512.07004), and from Xie
//! and others, "MMA-Sim" (arXiv 2511.10909). `docs/simulator.md` says which have measurements behind them.

/// Adds so many products to the accumulator at once, each cut to so many bits below the largest exponent among them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Adder {
    pub(crate) terms: usize,
    pub(crate) fraction_bits: i32,
}

/// The adders of a chip, by the type of A and B.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Adders {
    /// For `f16` and `bf16`. With `tf32` it takes half as many terms.
    pub(crate) half: Adder,
    /// For floats of a byte or less in `mma.sync`. Without one, ptxas makes two MMAs on `f16` and an addition.
    pub(crate) narrow: Option<Adder>,
    /// The same in `wgmma` and `tcgen05.mma`.
    pub(crate) narrow_async: Option<Adder>,
}

const fn adder(terms: usize, fraction_bits: i32) -> Adder {
    Adder { terms, fraction_bits }
}

impl Adder {
    /// For 4-bit floats with block scales and K = 64, on each chip that has them.
    pub(crate) const PACKED_FP4: Self = adder(64, 35);
}

impl Adders {
    pub(super) const TURING_AMPERE: Self = Self { half: adder(8, 24), narrow: None, narrow_async: None };
    pub(super) const ADA: Self = Self { half: adder(8, 24), narrow: Some(adder(16, 13)), narrow_async: None };
    pub(super) const HOPPER: Self = Self { half: adder(16, 25), narrow: None, narrow_async: Some(adder(32, 13)) };
    pub(super) const BLACKWELL: Self = Self { half: adder(16, 25), narrow: None, narrow_async: Some(adder(32, 25)) };
    pub(super) const BLACKWELL_GEFORCE: Self =
        Self { half: adder(16, 25), narrow: Some(adder(32, 25)), narrow_async: None };
}
