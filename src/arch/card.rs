//! The cards whose figures turn cycles into time.

use std::fmt;
use std::str::FromStr;

use super::{SmVersion, card_names};
use crate::error::Diagnostic;

/// From NVIDIA's data sheets and architecture papers, at the boost clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Card {
    pub(crate) name: &'static str,
    /// Its own chip. Another chip borrows its figures.
    pub(crate) chip: u16,
    pub(crate) sms: u32,
    pub(crate) megahertz: u32,
    pub(crate) gigabytes_per_second: u32,
    pub(crate) l2_kib: u32,
    /// Its graphics processing clusters (GPCs), and the SMs of a complete one.
    pub(crate) gpcs: [u32; 2],
    /// GiB of DRAM, and the bits of its bus.
    #[cfg_attr(not(feature = "app"), allow(dead_code))]
    pub(crate) memory: [u32; 2],
    /// The clock that its power limit leaves it while the tensor cores never rest. It is fitted, where it is known.
    pub(crate) loaded_megahertz: Option<u32>,
    pub(crate) origin: CardOrigin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CardOrigin {
    Table,
    /// The user named a card that has no row.
    StandIn,
    /// A spec's `[card]` has changed some figures.
    Changed,
}

macro_rules! cards {
    ($($name:literal $chip:literal $sms:literal $mhz:literal $dram:literal $l2:literal $gpcs:tt $memory:tt $($loaded:literal)?;)+) => {
        const CARDS: &[Card] = &[$(Card {
            name: $name, chip: $chip, sms: $sms, megahertz: $mhz, gigabytes_per_second: $dram, l2_kib: $l2, gpcs: $gpcs,
            memory: $memory, loaded_megahertz: [$($loaded)?].first().copied(), origin: CardOrigin::Table,
        }),+];
    };
}

cards! {
    //                        chip SMs  MHz   GB/s  L2 KiB  GPCs      GiB, bus   loaded MHz
    "T4"                      75   40   1590  320   4096    [5, 8]    [16, 256];
    "GTX 1650"                75   14   1665  128   1024    [2, 8]    [4, 128];
    "GTX 1660"                75   22   1785  192   1536    [3, 8]    [6, 192];
    "RTX 2060"                75   30   1680  336   3072    [3, 12]   [6, 192];
    "RTX 2060 SUPER"          75   34   1650  448   4096    [3, 12]   [8, 256];
    "RTX 2070"                75   36   1620  448   4096    [3, 12]   [8, 256];
    "RTX 2070 SUPER"          75   40   1770  448   4096    [5, 8]    [8, 256];
    "RTX 2080"                75   46   1710  448   4096    [6, 8]    [8, 256];
    "RTX 2080 SUPER"          75   48   1815  496   4096    [6, 8]    [8, 256];
    "RTX 2080 Ti"             75   68   1545  616   5632    [6, 12]   [11, 352];
    "Quadro RTX 8000"         75   72   1770  672   6144    [6, 12]   [48, 384];
    "A100 80GB"               80   108  1410  2039  40960   [7, 16]   [80, 5120]  1280;
    "A100 40GB"               80   108  1410  1555  40960   [7, 16]   [40, 5120]  1280;
    "A100 PCIe 80GB"          80   108  1410  1935  40960   [7, 16]   [80, 5120];
    "A100 PCIe 40GB"          80   108  1410  1555  40960   [7, 16]   [40, 5120];
    "A30"                     80   56   1440  933   24576   [4, 16]   [24, 3072];
    "RTX 3090"                86   82   1695  936   6144    [7, 12]   [24, 384];
    "RTX 3050"                86   20   1777  224   2048    [2, 10]   [8, 128];
    "RTX 3060"                86   28   1777  360   2304    [3, 10]   [12, 192];
    "RTX 3060 Ti"             86   38   1665  448   3072    [5, 8]    [8, 256];
    "RTX 3070"                86   46   1725  448   4096    [6, 8]    [8, 256];
    "RTX 3070 Ti"             86   48   1770  608   4096    [6, 8]    [8, 256];
    "RTX 3080"                86   68   1710  760   5120    [6, 12]   [10, 320];
    "RTX 3080 Ti"             86   80   1665  912   6144    [7, 12]   [12, 384];
    "RTX 3090 Ti"             86   84   1860  1008  6144    [7, 12]   [24, 384];
    "RTX A4000"               86   48   1560  448   4096    [6, 8]    [16, 256];
    "RTX A5000"               86   64   1695  768   6144    [6, 12]   [24, 384];
    "RTX A6000"               86   84   1800  768   6144    [7, 12]   [48, 384];
    "A10"                     86   72   1695  600   6144    [6, 12]   [24, 384];
    "A40"                     86   84   1740  696   6144    [7, 12]   [48, 384];
    "RTX 4090"                89   128  2520  1008  73728   [11, 12]  [24, 384];
    "RTX 4060"                89   24   2460  272   24576   [3, 8]    [8, 128];
    "RTX 4060 Ti"             89   34   2535  288   32768   [3, 12]   [8, 128];
    "RTX 4070"                89   46   2475  504   36864   [4, 12]   [12, 192];
    "RTX 4070 SUPER"          89   56   2475  504   49152   [5, 12]   [12, 192];
    "RTX 4070 Ti"             89   60   2610  504   49152   [5, 12]   [12, 192];
    "RTX 4070 Ti SUPER"       89   66   2610  672   49152   [6, 12]   [16, 256];
    "RTX 4080"                89   76   2505  717   65536   [7, 12]   [16, 256];
    "RTX 4080 SUPER"          89   80   2550  736   65536   [7, 12]   [16, 256];
    "RTX 6000 Ada"            89   142  2505  960   98304   [12, 12]  [48, 384];
    "L4"                      89   58   2040  300   49152   [5, 12]   [24, 192];
    "L40"                     89   142  2490  864   98304   [12, 12]  [48, 384];
    "L40S"                    89   142  2520  864   98304   [12, 12]  [48, 384];
    "H100 SXM"                90   132  1980  3350  51200   [8, 18]   [80, 5120]  1500;
    "H100 PCIe"               90   114  1755  2000  51200   [8, 16]   [80, 5120];
    "H100 NVL"                90   132  1785  3900  51200   [8, 18]   [94, 6144];
    "H200"                    90   132  1980  4800  51200   [8, 18]   [141, 6144] 1500;
    "B200"                    100  148  1965  8000  129024  [8, 20]   [180, 8192] 1400;
    "RTX 5090"                120  170  2407  1792  98304   [11, 16]  [32, 512];
    "RTX 5060"                120  30   2497  448   32768   [3, 12]   [8, 128];
    "RTX 5060 Ti"             120  36   2572  448   32768   [3, 12]   [16, 128];
    "RTX 5070"                120  48   2512  672   49152   [5, 10]   [12, 192];
    "RTX 5070 Ti"             120  70   2452  896   49152   [6, 12]   [16, 256];
    "RTX 5080"                120  84   2617  960   65536   [7, 12]   [16, 256];
    "RTX PRO 6000"            120  188  2617  1792  131072  [12, 16]  [96, 512];
}

impl Card {
    pub(crate) fn of_chip(chip: SmVersion) -> impl Iterator<Item = Self> {
        CARDS.iter().copied().filter(move |card| card.chip == chip.number())
    }

    /// Whether its tensor cores sum in f32 at half their rate, as those of GeForce cards do.
    pub(crate) fn halves_f32(self) -> bool {
        let model = self.name.strip_prefix("RTX ").unwrap_or_default();
        model.starts_with(['2', '3', '4', '5'])
    }

    /// The SMs of each GPC, spread as evenly and as unevenly as can be. Which pairs of SMs are switched off differs
    /// from die to die, so a real card lies in between.
    pub(crate) fn gpc_layouts(self) -> [Vec<u32>; 2] {
        let ([own, full], pairs) = (self.gpcs, self.sms / 2);
        let count = own.max(self.sms.div_ceil(full));
        let even = (0..count).map(|gpc| 2 * (pairs / count + u32::from(gpc < pairs % count)));
        [even.collect(), (0..count).map(|gpc| self.sms.saturating_sub(gpc * full).min(full)).collect()]
    }

    pub(crate) fn dram_bytes_per_cycle(self) -> f64 {
        f64::from(self.gigabytes_per_second) * 1000.0 / f64::from(self.megahertz)
    }
}

impl SmVersion {
    /// The card that stands for it, unless another is named.
    pub(crate) fn card(self) -> Card {
        CARDS.iter().copied().find(|card| card.name == self.figures().card).unwrap_or(CARDS[0])
    }

    /// What to call it on this card. A stand-in does not lend its name.
    pub(crate) fn product_on(self, card: Card) -> Option<&'static str> {
        match card.origin {
            CardOrigin::StandIn => None,
            _ if card.name == self.card().name => self.product(),
            _ => Some(card.name),
        }
    }
}

/// What `sm` or `--sm` names: a chip, and perhaps one of its cards.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Hardware {
    pub(crate) chip: SmVersion,
    pub(crate) card: Option<Card>,
}

impl FromStr for Hardware {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let chip = text.parse()?;
        Ok(Self { chip, card: card_names::card_of(text, chip) })
    }
}

/// As a spec's `sm` would name it.
impl fmt::Display for Hardware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.card.filter(|card| card.origin == CardOrigin::Table) {
            Some(card) => f.write_str(card.name),
            None => self.chip.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(text: &str) -> Option<(&'static str, CardOrigin)> {
        text.parse::<Hardware>().unwrap().card.map(|card| (card.name, card.origin))
    }

    #[test]
    fn each_chip_has_its_card_and_each_card_is_found_by_its_name() {
        SmVersion::chips().for_each(|chip| assert_eq!(chip.card().name, chip.figures().card));
        CARDS.iter().for_each(|card| assert_eq!(named(card.name), Some((card.name, CardOrigin::Table))));
    }

    #[test]
    fn a_card_is_read_as_people_write_it_and_one_without_a_row_says_so() {
        for (text, name) in [
            ("a6000", "RTX A6000"),
            ("NVIDIA A100-SXM4-40GB", "A100 40GB"),
            ("NVIDIA A100 80GB PCIe", "A100 PCIe 80GB"),
            ("rtx4070ti", "RTX 4070 Ti"),
            ("NVIDIA H100 80GB HBM3", "H100 SXM"),
        ] {
            assert_eq!(named(text), Some((name, CardOrigin::Table)), "{text}");
        }
        assert_eq!(named("RTX 4090 Laptop GPU"), Some(("RTX 4090", CardOrigin::StandIn)));
        assert_eq!(named("A2000"), Some(("RTX 3090", CardOrigin::StandIn)));
        assert_eq!([named("86"), named("sm_90a"), named("hopper")], [None; 3]);
    }

    #[test]
    fn only_geforce_cards_halve_sums_in_f32() {
        let halves = |text: &str| text.parse::<Hardware>().unwrap().card.unwrap().halves_f32();
        assert_eq!(["3090", "2060", "5090"].map(halves), [true; 3]);
        assert_eq!(["a6000", "t4", "RTX 6000 Ada", "RTX PRO 6000"].map(halves), [false; 4]);
    }
}
