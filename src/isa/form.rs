//! Rows of the table.

use std::fmt::Write;

use super::gate::Gate;
use super::operand::OperandRule;
use super::{Async, Cost, Mnemonic, Modifier, Opcode, Unit};
use crate::arch::PtxVersion;
use crate::types::{MemorySpace, PtxType};

/// A modifier, without its dot.
pub(super) type Word = &'static str;

/// What an instruction does besides writing its results.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// Nothing: its results depend on its operands alone.
    Pure,
    /// It reads or sets the carry flag.
    Carry,
    /// It exchanges values among the lanes of a warp.
    Collective,
    /// It reads or writes memory.
    Memory,
    /// It waits, signals or starts asynchronous work, so no memory access may move across it.
    Ordered,
    /// It jumps to a label.
    Branch,
    /// It calls a function.
    Call,
    /// It leaves the function or ends the thread.
    Exit,
}

/// Instructions that share a name.
#[derive(Debug)]
pub struct Family {
    pub(super) mnemonic: Mnemonic,
    pub(super) name: &'static str,
    pub(super) help: &'static str,
    pub(super) unit: Unit,
    pub(super) effect: Effect,
    pub(super) group: Option<super::Group>,
    pub(super) cost: Cost,
    pub(super) role: Option<Async>,
    /// The ordering and the scope that hold where a spelling names none.
    pub(super) implied: Vec<Modifier>,
    pub(super) section: &'static str,
    pub(super) forms: Vec<Form>,
    /// Conditions on every form.
    pub(super) rules: Vec<Rule>,
}

/// One shape of an instruction: its modifier slots and its operands.
#[derive(Debug)]
pub struct Form {
    pub(super) family: usize,
    pub(super) slots: Vec<Slot>,
    pub(super) operands: Vec<OperandRule>,
    pub(super) rules: Vec<Rule>,
}

/// A place for one modifier out of a closed set.
#[derive(Debug)]
pub(super) struct Slot {
    pub(super) words: Vec<Word>,
    pub(super) optional: bool,
    /// ptxas reads it as a part of the name, so no other modifier may come before it.
    pub(super) leading: bool,
}

/// Modifiers of one class keep their order, since it tells the destination from the source. Others may stand anywhere.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OrderClass {
    Type,
    Space,
    Layout,
    BitOperation,
}

impl OrderClass {
    pub(super) fn of(word: &str) -> Option<Self> {
        if PtxType::from_name(word).is_some() || matches!(word, "b2" | "b4" | "b8x16" | "b6x16_p32" | "b4x16_p64") {
            Some(Self::Type)
        } else if MemorySpace::from_modifier(word).is_some() {
            Some(Self::Space)
        } else if matches!(word, "and" | "xor" | "popc") {
            Some(Self::BitOperation)
        } else {
            matches!(word, "row" | "col").then_some(Self::Layout)
        }
    }
}

/// Groups of modifiers. Each group must have a member present or, if it is negated, none.
#[derive(Debug, Clone)]
pub(super) struct Pattern(pub(super) Vec<Group>);

#[derive(Debug, Clone)]
pub(super) struct Group {
    pub(super) words: Vec<Word>,
    pub(super) negated: bool,
}

impl Group {
    pub(super) fn holds(&self, present: &[&str]) -> bool {
        self.words.iter().any(|word| present.contains(word)) != self.negated
    }
}

impl Pattern {
    pub(super) fn holds(&self, present: &[&str]) -> bool {
        self.0.iter().all(|group| group.holds(present))
    }
}

/// Something that follows when a pattern of modifiers is present.
#[derive(Debug, Clone)]
pub(super) struct Rule {
    pub(super) when: Pattern,
    pub(super) then: Consequence,
}

#[derive(Debug, Clone)]
pub(super) enum Consequence {
    Requires(Pattern),
    Gate(Gate),
    /// Later versions of PTX no longer have it.
    Until(Withdrawal),
    /// ptxas accepts this although the manual does not.
    Undocumented(&'static str),
    /// A condition that patterns cannot state. It returns what is wrong.
    Check(fn(&[Word], &[PtxType]) -> Option<&'static str>),
}

/// The end of a form.
#[derive(Debug, Clone, Copy)]
pub(super) struct Withdrawal {
    /// Chips before this one keep it.
    pub(super) first_chip: u16,
    pub(super) last_version: PtxVersion,
    pub(super) fix: &'static str,
}

impl Family {
    /// The name, such as `cp.async.bulk`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// One line on what it does.
    pub fn help(&self) -> &'static str {
        self.help
    }

    /// The number of its section in the PTX ISA manual, version 9.1. `None` if it came after that.
    pub fn manual_section(&self) -> Option<&'static str> {
        Some(self.section).filter(|section| !section.is_empty())
    }

    #[cfg(any(feature = "app", test))]
    pub(crate) fn mnemonic(&self) -> Mnemonic {
        self.mnemonic
    }

    #[cfg(test)]
    pub(crate) fn is_scalar(&self) -> bool {
        matches!(self.effect, Effect::Pure | Effect::Carry)
    }

    /// Its forms.
    pub fn forms(&self) -> &[Form] {
        &self.forms
    }
}

impl Form {
    /// The family that it belongs to.
    pub fn family(&self) -> &'static Family {
        &super::families()[self.family]
    }

    /// The name with its slots, such as `add{.rn|.rz}{.ftz}.f32`. Braces mark what is optional.
    pub fn syntax(&self) -> String {
        const LISTED: usize = 16;
        let mut text = self.family().name.to_owned();
        for slot in &self.slots {
            let words = match slot.words.as_slice() {
                [first, second, .., last] if slot.words.len() > LISTED => format!(".{first}|.{second}|...|.{last}"),
                words => format!(".{}", words.join("|.")),
            };
            let _ = match (slot.optional, slot.words.len()) {
                (true, _) => write!(text, "{{{words}}}"),
                (false, 1) => write!(text, "{words}"),
                (false, _) => write!(text, "({words})"),
            };
        }
        text
    }

    /// The number of ways to fill the slots, legal or not.
    pub fn combinations(&self) -> u64 {
        self.slots.iter().map(|slot| (slot.words.len() + usize::from(slot.optional)) as u64).product()
    }

    /// The spelling of one of the [`combinations`](Self::combinations), legal or not.
    pub fn combination(&self, index: u64) -> String {
        self.words_of(index).iter().fold(self.family().name.to_owned(), |name, word| name + "." + word)
    }

    /// The legal opcodes of this form.
    pub fn opcodes(&'static self) -> impl Iterator<Item = Opcode> {
        self.fillings(None).flat_map(move |words| Opcode::intern(self, words)).copied()
    }

    /// A few plain opcodes of this form, among which each of its modifiers occurs. The plainest comes first, and those
    /// of today's manual are preferred.
    pub fn examples(&'static self) -> Vec<Opcode> {
        const SEARCHED: usize = 512;
        let is_standard = |words: &Vec<Word>| {
            !self.rules_for(words).any(|rule| matches!(rule.then, Consequence::Undocumented(_) | Consequence::Until(_)))
        };
        let plainest =
            |fixed| self.fillings(fixed).take(SEARCHED).find(is_standard).or_else(|| self.fillings(fixed).next());
        let mut found: Vec<Vec<Word>> = plainest(None).into_iter().collect();
        for (position, slot) in self.slots.iter().enumerate() {
            for word in &slot.words {
                if !found.iter().any(|words| words.contains(word)) {
                    found.extend(plainest(Some((position, word))));
                }
            }
        }
        found.into_iter().flat_map(|words| Opcode::intern(self, words)).copied().collect()
    }

    /// The legal ways to fill the slots, perhaps with one of them fixed.
    ///
    /// It counts like an odometer. A broken rule turns the last slot that the rule mentions, since no later one can
    /// mend it; without that, `ld` would take a hundred million steps.
    fn fillings(&'static self, fixed: Option<(usize, Word)>) -> impl Iterator<Item = Vec<Word>> {
        let choices_of = |(position, slot): (usize, &Slot)| match fixed {
            Some((at, word)) if at == position => vec![Some(word)],
            _ => slot.optional.then_some(None).into_iter().chain(slot.words.iter().copied().map(Some)).collect(),
        };
        let choices: Vec<Vec<Option<Word>>> = self.slots.iter().enumerate().map(choices_of).collect();
        let mut odometer = Some(vec![0; choices.len()]);
        std::iter::from_fn(move || {
            loop {
                let digits = odometer.as_mut()?;
                let words: Vec<Word> = choices.iter().zip(&*digits).filter_map(|(slot, &digit)| slot[digit]).collect();
                let reach = |rule: &Rule| {
                    let decides =
                        |slot: &Vec<Option<Word>>| slot.len() > 1 && slot.iter().flatten().any(|w| rule.mentions(w));
                    choices.iter().rposition(decides).map_or(0, |position| position + 1)
                };
                let broken = self.rules_for(&words).filter(|rule| rule.is_broken(&words)).map(reach).min();
                match (0..broken.unwrap_or(choices.len())).rfind(|&at| digits[at] + 1 < choices[at].len()) {
                    Some(at) => {
                        digits[at] += 1;
                        digits[at + 1..].fill(0);
                    }
                    None => odometer = None,
                }
                if broken.is_none() {
                    return Some(words);
                }
            }
        })
    }

    fn words_of(&self, mut index: u64) -> Vec<Word> {
        let mut words = Vec::new();
        for slot in self.slots.iter().rev() {
            let choices = (slot.words.len() + usize::from(slot.optional)) as u64;
            let choice = (index % choices) as usize;
            words.extend(choice.checked_sub(usize::from(slot.optional)).map(|choice| slot.words[choice]));
            index /= choices;
        }
        words.reverse();
        words
    }

    /// The rules that these modifiers set off: the form's, its family's, and those of the whole table.
    pub(super) fn rules_for<'a>(&'static self, words: &'a [Word]) -> impl Iterator<Item = &'static Rule> + 'a {
        let all = self.rules.iter().chain(&self.family().rules).chain(super::table::common_rules());
        all.filter(|rule| rule.when.holds(words))
    }

    pub(super) fn broken_rule(&'static self, words: &[Word]) -> Option<&'static Rule> {
        self.rules_for(words).find(|rule| rule.is_broken(words))
    }
}

impl Rule {
    /// For a rule that `words` set off.
    fn is_broken(&self, words: &[Word]) -> bool {
        match &self.then {
            Consequence::Requires(pattern) => !pattern.holds(words),
            Consequence::Check(check) => check(words, &types_among(words)).is_some(),
            Consequence::Gate(_) | Consequence::Until(_) | Consequence::Undocumented(_) => false,
        }
    }

    /// Whether this modifier can decide if the rule is broken.
    fn mentions(&self, word: Word) -> bool {
        let Consequence::Requires(then) = &self.then else { return true };
        self.when.0.iter().chain(&then.0).any(|group| group.words.contains(&word))
    }
}

pub(super) fn types_among(words: &[Word]) -> Vec<PtxType> {
    words.iter().filter_map(|word| PtxType::from_name(word)).collect()
}
