//! The figures of a card that turn cycles into time.

use crate::arch::SmVersion;

/// From NVIDIA's data sheets. Where they give no clock, it is the one that their peak rate implies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Card {
    pub(crate) name: &'static str,
    /// Its own chip. Another chip borrows its figures.
    pub(crate) chip: u16,
    pub(crate) sms: u32,
    pub(crate) megahertz: u32,
    pub(crate) gigabytes_per_second: u32,
    /// Its graphics processing clusters (GPCs), and the SMs of a complete one.
    gpcs: [u32; 2],
    /// GiB of DRAM, the bits of its bus, and MiB of L2.
    #[cfg_attr(not(feature = "app"), allow(dead_code))]
    pub(crate) memory: [u32; 3],
}
impl Card {
    pub(super) const fn new(
        name: &'static str,
        chip: u16,
        sms: u32,
        megahertz: u32,
        gigabytes_per_second: u32,
        gpcs: [u32; 2],
        memory: [u32; 3],
    ) -> Self {
        Self { name, chip, sms, megahertz, gigabytes_per_second, gpcs, memory }
    }

    /// The SMs of each GPC, spread as evenly and as unevenly as can be. Which pairs of SMs are switched off differs
    /// from die to die, so a real card lies in between.
    pub(crate) fn gpc_layouts(self) -> [Vec<u32>; 2] {
        let ([count, full], pairs) = (self.gpcs, self.sms / 2);
        let even = (0..count).map(|gpc| 2 * (pairs / count + u32::from(gpc < pairs % count)));
        [even.collect(), (0..count).map(|gpc| self.sms.saturating_sub(gpc * full).min(full)).collect()]
    }

    pub(crate) fn dram_bytes_per_cycle(self) -> f64 {
        f64::from(self.gigabytes_per_second) * 1000.0 / f64::from(self.megahertz)
    }
}

impl SmVersion {
    pub(crate) fn card(self) -> Card {
        *self.figures().card
    }
}
