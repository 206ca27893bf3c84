//! The card that times are for: the one that `sm` names, with what `[card]` overrules.

use std::ops::RangeInclusive;

use super::document::Spec;
use crate::arch::{Card, CardOrigin, SmVersion};
use crate::error::Diagnostic;
use crate::templates::params::ParamValue;
use crate::text::{did_you_mean, one_of, quoted};

pub(crate) const CARD_TABLE: &str = "card";

pub(crate) struct CardKey {
    pub(crate) name: &'static str,
    #[cfg_attr(not(feature = "app"), expect(dead_code))]
    pub(crate) help: &'static str,
    range: RangeInclusive<f64>,
    set: fn(&mut Card, f64),
}

#[rustfmt::skip]
pub(crate) const CARD_KEYS: [CardKey; 4] = [
    CardKey { name: "sms", help: "The card's SMs.", range: 1.0..=1024.0, set: |card, it| card.sms = it.round() as u32 },
    CardKey { name: "clock_mhz", help: "The clock of its SMs.", range: 100.0..=10_000.0, set: |card, it| card.megahertz = it.round() as u32 },
    CardKey { name: "dram_gbps", help: "The peak bandwidth of its DRAM, in GB/s.", range: 1.0..=100_000.0, set: |card, it| card.gigabytes_per_second = it.round() as u32 },
    CardKey { name: "l2_mib", help: "The size of its L2 cache.", range: 0.125..=4096.0, set: |card, it| card.l2_kib = (it * 1024.0) as u32 },
];

/// What `[card]` says.
pub(super) struct CardChanges(Vec<(&'static CardKey, f64)>);

impl Spec<'_> {
    pub(super) fn card_changes(&mut self) -> CardChanges {
        let (mut changes, names) = (Vec::new(), || CARD_KEYS.iter().map(|key| key.name));
        for setting in self.card.clone() {
            let Some(key) = CARD_KEYS.iter().find(|key| key.name == setting.key) else {
                let help = did_you_mean(&setting.key, names()).unwrap_or_else(|| format!("use {}", one_of(names())));
                let unknown = Diagnostic::error(format!("[card] has no key {}", quoted(&setting.key)));
                self.wrong_key(&setting, unknown.help(help));
                continue;
            };
            let number = match setting.value {
                Some(ParamValue::Integer(integer)) => integer as f64,
                Some(ParamValue::Number(number)) => number,
                _ => f64::NAN,
            };
            if key.range.contains(&number) {
                changes.push((key, number));
            } else {
                let message =
                    format!("`{}` takes a number from {} to {}", key.name, key.range.start(), key.range.end());
                self.report(&setting, 1, Diagnostic::error(message));
            }
        }
        CardChanges(changes)
    }
}

impl CardChanges {
    /// The first of the named cards that has this chip counts. If there is none, the SMs and the bandwidth may tell which one is meant, and so the rate of its tensor cores.
    pub(super) fn applied(&self, chip: SmVersion, named: [Option<Card>; 2]) -> Card {
        let named = named.into_iter().flatten().find(|card| card.chip == chip.card().chip);
        let changed = |mut card: Card| {
            self.0.iter().for_each(|(key, number)| (key.set)(&mut card, *number));
            card
        };
        let size = |card: Card| (card.sms, card.gigabytes_per_second);
        let meant = || Card::of_chip(chip).find(|&card| size(card) == size(changed(chip.card())));
        let base = named.or_else(meant).unwrap_or(chip.card());
        Some(changed(base))
            .filter(|&card| card != base)
            .map_or(base, |card| Card { origin: CardOrigin::Changed, ..card })
    }
}
