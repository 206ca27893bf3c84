//! Why a spelling is not an instruction, and what would be.

use super::form::{Consequence, Family, Form, Group, Rule, Word, types_among};
use super::resolve::{Placement, families_of, first_word, modifiers};
use crate::error::Diagnostic;
use crate::text::{did_you_mean, nearest, one_of, quoted};
use crate::types::PtxType;

const MOST_LISTED: usize = 18;

pub(super) fn unknown_name(spelling: &str) -> Diagnostic {
    let root = first_word(spelling);
    let names = || super::families().iter().map(Family::name);
    let relatives: Vec<_> = names().filter(|name| first_word(name) == root).collect();
    if relatives.is_empty() {
        let help = did_you_mean(root, names().map(first_word));
        return Diagnostic::error(format!("unknown instruction {}", quoted(root))).help(help);
    }
    let two_words = spelling.match_indices('.').nth(1).map_or(spelling, |(end, _)| &spelling[..end]);
    let help = did_you_mean(two_words, relatives.iter().copied())
        .unwrap_or_else(|| format!("the instructions of this group are {}", relatives.join(", ")));
    Diagnostic::error(format!("unknown instruction {}", quoted(two_words))).help(help)
}

/// Explains the mistake by the form that comes nearest to the spelling.
pub(super) fn illegal_spelling(spelling: &str) -> Diagnostic {
    let attempts = families_of(spelling).flat_map(|family| {
        family.forms.iter().map(move |form| (form, Placement::new(form, modifiers(spelling, family))))
    });
    let distance = |(form, placement): &(&Form, Placement)| {
        let misplaced_types = placement.left_over.iter().filter(|word| PtxType::from_name(word).is_some()).count();
        2 * (placement.left_over.len() + placement.missing(form).count()) + misplaced_types
    };
    let Some((form, placement)) = attempts.min_by_key(distance) else { return unknown_name(spelling) };
    let name = form.family().name;
    let missing = placement.missing(form).next().map(|slot| form.slots[slot].words.as_slice());
    let words = placement.words();
    match (placement.left_over.first(), missing) {
        (Some(word), _) => left_over(form, &placement, word, missing),
        (None, Some(wanted)) => {
            let (what, wanted) = match wanted {
                [first, ..] if PtxType::from_name(first).is_some() => ("a type", types_that_fit(spelling, wanted)),
                _ => ("a modifier", wanted.to_vec()),
            };
            Diagnostic::error(format!("{} lacks {what}", quoted(spelling))).help(format!("add {}", dotted(&wanted)))
        }
        (None, None) => match form.broken_rule(&words) {
            Some(rule) => Diagnostic::error(format!("in `{name}`, {}", broken(rule, &words))),
            None => {
                let ordered = words.iter().fold(name.to_owned(), |name, word| name + "." + word);
                let late = placement.late.unwrap_or_default();
                Diagnostic::error(format!("`.{late}` stands too late in {}", quoted(spelling)))
                    .help(format!("write `{ordered}`"))
            }
        },
    }
}

/// Every type that would complete the spelling, or else those of the nearest form.
fn types_that_fit(spelling: &str, of_nearest_form: &[Word]) -> Vec<Word> {
    let completes = |ty: &Word| {
        families_of(spelling).any(|family| {
            family.forms.iter().any(|form| {
                let placement = Placement::new(form, modifiers(spelling, family).chain([*ty]));
                placement.left_over.is_empty() && placement.missing(form).next().is_none()
            })
        })
    };
    let fitting: Vec<Word> = PtxType::ALL.iter().map(|ty| ty.name()).filter(completes).collect();
    if fitting.is_empty() { of_nearest_form.to_vec() } else { fitting }
}

fn left_over(form: &Form, placement: &Placement, word: &str, missing: Option<&[Word]>) -> Diagnostic {
    let (family, shown) = (form.family(), quoted(&format!(".{word}")));
    let name = family.name;
    let taken = form.slots.iter().zip(&placement.filled).filter(|(slot, _)| slot.words.contains(&word));
    if let (Some(other), None) = (taken.filter_map(|(_, filled)| *filled).next(), missing) {
        return Diagnostic::error(match other == word {
            true => format!("`{name}` has {shown} once too often"),
            false => format!("`{name}` takes either `.{other}` or {shown}, not both"),
        });
    }
    let vocabulary = || family.forms.iter().flat_map(|form| &form.slots).flat_map(|slot| slot.words.iter().copied());
    let instead = missing.map(|wanted| format!("use {}", dotted(wanted)));
    if vocabulary().any(|known| known == word) {
        let rest = placement.words().iter().fold(name.to_owned(), |name, word| name + "." + word);
        let help = instead.unwrap_or_else(|| format!("the nearest form is {}", form.syntax()));
        return Diagnostic::error(format!("{shown} does not go with `{rest}`")).help(help);
    }
    if PtxType::from_name(word).is_some() {
        let mut types: Vec<Word> = vocabulary().filter(|word| PtxType::from_name(word).is_some()).collect();
        types.sort_by_key(|word| PtxType::from_name(word));
        types.dedup();
        let help = (!types.is_empty()).then(|| format!("use {}", dotted(&types)));
        return Diagnostic::error(format!("`{name}` does not take the type {shown}")).help(help);
    }
    let near = nearest(word, missing.into_iter().flatten().copied().chain(vocabulary()));
    let help = near.map(|near| format!("did you mean `.{near}`?")).or(instead);
    Diagnostic::error(format!("`{name}` has no modifier {shown}")).help(help)
}

fn dotted(words: &[Word]) -> String {
    match words {
        [first, second, .., last] if words.len() > MOST_LISTED => format!("one of .{first}, .{second}, ... .{last}"),
        _ => one_of(words.iter().map(|word| format!(".{word}"))),
    }
}

fn broken(rule: &Rule, words: &[Word]) -> String {
    let present = |group: &Group| group.words.iter().find(|word| words.contains(word)).map(|word| format!("`.{word}`"));
    let cause = rule.when.0.iter().filter_map(present).collect::<Vec<_>>().join(" with ");
    let cause = if cause.is_empty() { "this form".to_owned() } else { cause };
    match &rule.then {
        Consequence::Requires(pattern) => match pattern.0.iter().find(|group| !group.holds(words)) {
            Some(group) if group.negated => format!("{cause} does not go with {}", present(group).unwrap_or_default()),
            Some(group) => format!("{cause} needs {}", dotted(&group.words)),
            None => cause,
        },
        Consequence::Check(check) => check(words, &types_among(words)).unwrap_or_default().to_owned(),
        Consequence::Gate(_) | Consequence::Until(_) | Consequence::Undocumented(_) => cause,
    }
}

#[cfg(test)]
mod tests {
    use crate::isa::instruction_forms;

    #[test]
    fn a_wrong_spelling_is_told_its_fix() {
        for (spelling, wanted) in [
            ("addd.f32", "unknown instruction `addd`; did you mean `add`?"),
            ("add.rnn.f32", "`add` has no modifier `.rnn`; did you mean `.rn`?"),
            ("fma.f32", "`fma.f32` lacks a modifier; add .rn, .rz, .rm or .rp"),
            ("mul.rn.rz.f32", "`mul` takes either `.rn` or `.rz`, not both"),
            ("shl.u32", "`shl` does not take the type `.u32`; use .b16, .b32 or .b64"),
            ("min.xorsign.f32", "in `min`, `.xorsign` needs .abs"),
            ("mul.u32.lo", "`.lo` stands too late in `mul.u32.lo`; write `mul.lo.u32`"),
            ("popc", "`popc` lacks a type; add .b32 or .b64"),
            ("mbarrier.innit.b64", "unknown instruction `mbarrier.innit`; did you mean `mbarrier.init`?"),
        ] {
            assert_eq!(instruction_forms(spelling).unwrap_err().summary(), wanted);
        }
    }
}
