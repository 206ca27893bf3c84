//! Which chip a card has, by any of the names that it is sold or listed under.

use super::{Card, CardOrigin, SmVersion};
use crate::text::nearest;

/// The cards of the chips that are too old to have a row.
const RETIRED: &[(u16, &[&str])] = &[
    (37, &["K80"]),
    (60, &["P100"]),
    (61, &["P4", "P40", "GTX 1050", "GTX 1060", "GTX 1070", "GTX 1080"]),
    (70, &["V100", "V100S", "GV100", "Volta"]),
    (72, &["Xavier"]),
];

/// Sets of words that tell the chip where no model does, the most telling first.
const GENERATIONS: &[(u16, &[&str])] = &[
    (89, &["ada"]),
    (89, &["lovelace"]),
    (120, &["rtx", "pro"]),
    (120, &["rtx", "blackwell"]),
    (103, &["blackwell", "ultra"]),
    (100, &["blackwell"]),
    (90, &["hopper"]),
    (80, &["ampere"]),
    (75, &["turing"]),
    (75, &["rtx", "quadro"]),
    (75, &["rtx", "titan"]),
];

/// What people write in front of a model, or behind it, with no space.
const PREFIXES: [&str; 6] = ["nvidia", "geforce", "tesla", "rtx", "gtx", "dgx"];
const SUFFIXES: [&str; 8] = ["super", "ti", "ada", "sxm", "pcie", "nvl", "d", "s"];

/// What goes without saying in a card's name, and what makes it another card.
const USUAL: [&str; 5] = ["RTX", "GTX", "Quadro", "SXM", "80GB"];
const VARIANTS: [&str; 8] = ["Ti", "SUPER", "PCIe", "NVL", "D", "Laptop", "Mobile", "Max"];

fn cards() -> impl Iterator<Item = (u16, &'static [&'static str])> + Clone {
    RETIRED.iter().copied().chain(SmVersion::chips().map(|sm| (sm.number(), sm.figures().cards)))
}

pub(super) fn nearest_name(text: &str) -> Option<&'static str> {
    nearest(text, cards().flat_map(|(_, names)| names.iter().copied()))
}

fn chip_of_model(word: &str) -> Option<u16> {
    let is_it = |name: &&str| name.rsplit(' ').next().is_some_and(|model| model.eq_ignore_ascii_case(word));
    cards().find(|(_, names)| names.iter().any(is_it)).map(|(number, _)| number)
}

/// `rtx4070ti` is three words.
fn parts_of(mut word: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for prefix in PREFIXES {
        word = word.strip_prefix(prefix).inspect(|_| parts.push(prefix)).unwrap_or(word);
    }
    for suffix in SUFFIXES {
        let rest = word.strip_suffix(suffix).filter(|rest| rest.contains(|c: char| c.is_ascii_digit()));
        word = rest.filter(|_| chip_of_model(word).is_none()).inspect(|_| parts.push(suffix)).unwrap_or(word);
    }
    parts.push(word);
    parts
}

fn words_of(text: &str) -> Vec<String> {
    // `nvidia-smi -L` ends in an identifier, whose parts may look like models.
    let text = text.split("(UUID").next().unwrap_or_default().to_lowercase();
    let written = || text.split(|c: char| !c.is_ascii_alphanumeric());
    let joined: String = written().collect();
    written().chain([&*joined]).flat_map(parts_of).map(str::to_owned).collect()
}

/// The card of this chip that `text` names. For one that has no row, the nearest stands in.
pub(super) fn card_of(text: &str, chip: SmVersion) -> Option<Card> {
    let words = words_of(text);
    let has = |word: &str| words.iter().any(|written| written.eq_ignore_ascii_case(word));
    let telling = |card: &Card| card.name.split(' ').filter(|word| !USUAL.contains(word));
    let found = Card::of_chip(chip).filter(|card| telling(card).all(has)).max_by_key(|card| telling(card).count());
    let is_exact = |card: &Card| VARIANTS.iter().all(|variant| !has(variant) || telling(card).any(|it| it == *variant));
    let names_model = found.is_some() || words.iter().any(|word| chip_of_model(word).is_some());
    let stand_in = || Card { origin: CardOrigin::StandIn, ..found.unwrap_or(chip.card()) };
    found.filter(is_exact).or(names_model.then(stand_in))
}

/// The compute capability of the card that `text` names, among whatever else it says. The error is advice.
pub(super) fn chip_of(text: &str) -> Result<Option<u16>, String> {
    let words = words_of(text);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let mut models = words.iter().filter_map(|word| chip_of_model(word));
    let by_generation = GENERATIONS.iter().find(|(_, all)| all.iter().all(|word| words.contains(word)));
    match models.next().or(by_generation.map(|&(number, _)| number)) {
        Some(chip) => models
            .find(|&other| other != chip)
            .map_or(Ok(Some(chip)), |other| Err(format!("that names both sm_{chip} and sm_{other}; choose one"))),
        None if words.contains(&"rtx") && words.iter().any(|word| word.len() == 4 && word.ends_with("00")) => {
            Err("several generations have that number: add `Quadro` (sm_75), `Ada` (sm_89) or `PRO` (sm_120)"
                .to_owned())
        }
        None => Ok(None),
    }
}
