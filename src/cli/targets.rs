//! `targets`: each chip's resources and features.

use serde_json::json;

use super::output::{Outcome, print, print_json};
use crate::arch::{Card, SmVersion};
use crate::features::Feature;

pub(super) fn targets(only: Option<SmVersion>, json: bool) -> Outcome {
    let features = |sm: SmVersion| Feature::ALL.iter().filter(move |it| it.is_on(sm)).map(|it| it.name());
    let of_chip = |chip: SmVersion| SmVersion::ALL.iter().copied().filter(move |sm| sm.plain() == chip);
    let cards = |sm: SmVersion| Card::of_chip(sm).map(|card| card.name).collect::<Vec<_>>();
    let chips = SmVersion::chips().filter(|&chip| only.is_none_or(|sm| sm.plain() == chip));
    if json {
        let entry = |sm: SmVersion| {
            let (version, features) = (sm.first_version().to_string(), features(sm).collect::<Vec<_>>());
            json!({ "target": sm, "product": sm.product(), "first_version": version, "limits": sm.limits(), "features": features, "cards": cards(sm) })
        };
        return print_json(&chips.flat_map(of_chip).map(entry).collect::<Vec<_>>());
    }
    let mut text = String::new();
    for chip in chips {
        let (limits, product) = (chip.limits(), chip.product().map(|name| format!(" ({name})")).unwrap_or_default());
        let (warps, blocks, shared) = (limits.warps_per_sm, limits.blocks_per_sm, limits.shared_per_sm / 1024);
        text += &format!("{chip}{product}: {warps} warps, {blocks} blocks and {shared} KiB of shared memory an SM\n");
        let wrapped = |line: &str| textwrap::indent(&(textwrap::fill(line, 76) + "\n"), "    ");
        if !cards(chip).is_empty() {
            text += &wrapped(&format!("cards: {}", cards(chip).join(", ")));
        }
        for sm in of_chip(chip) {
            let is_new = |name: &&str| sm == chip || !features(chip).any(|plain| plain == *name);
            let names = features(sm).filter(is_new).collect::<Vec<_>>().join(" ");
            let line = if sm == chip { names } else { format!("{sm} adds {names}") };
            text += &wrapped(&line);
        }
    }
    print(&text)
}
