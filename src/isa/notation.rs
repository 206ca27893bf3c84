//! The notation in which the table is written. Bad notation panics, which fails every test.
//!
//! **A row** is a constant for `isa::op`, the name, the unit, the effect and the section of the manual, a line of help,
//! and then calls of [`Rows`], which add forms and further columns.
//!
//! **Slots** are separated by spaces. `rn|rz` is one of those modifiers, `[ftz]` is optional, and `$rnd` is a named
//! set. `^lo|hi` must follow the name, or the `^` slot before it, directly.
//!
//! **Patterns** look the same, with `!` before a group that must be absent.
//!
//! **Operands** are separated by commas. Each is a head and then flags:
//!
//! | Head | Meaning |
//! |---|---|
//! | `a`, `=d`, `+d` | read, written, both; of the instruction's first type |
//! | `a:u32`, `a:U`, `a:2T` | that type; the second type (`T U V W`); the first, widened |
//! | `a*4`, `a*v`, `a*2x`, `a*x/2`, `a*n/2` | a vector: fixed, from `.v2`, from `.x2`, from the shape's N |
//! | `n(0..15)`, `n(8../8)`, `n(4\|8)` | the constants that are legal |
//! | `[a]`, `[a]:s32*2` | an address; an object with coordinates |
//! | `[a] parts=u32+b16*2` | brackets that hold just these values and vectors |
//!
//! The flags are `load`, `store`, `atomic`, `second` (in the second state space), `generic`, `tmem`, `opt`,
//! `if=PATTERN`, `since=GATE` (with `/` for the space), `label`, `callee`, `list`, `sel=KIND`, and those of [`Allow`].

use super::form::{Consequence, Effect, Family, Form, Group, Pattern, Rule, Slot, Withdrawal, Word};
use super::gate::Gate;
use super::operand::{Access, Allow, Count, Direction, OperandKind, OperandRule, OperandSpec, Values};
use super::{Async, Cost, Mnemonic, Modifier, Queue, Unit, table};
use crate::arch::PtxVersion;
use crate::types::{MemorySpace, PtxType};

/// Declares a file's rows: a constant for each, and the function `rows` that adds them to the table.
macro_rules! families {
    ($($constant:ident $name:literal [$unit:ident, $effect:ident, $section:expr] $help:literal
        $($call:ident($($argument:expr),*)).+;)+) => {
        $(pub(crate) const $constant: $crate::isa::Mnemonic = $crate::isa::Mnemonic::named($name);)+

        pub(super) fn rows(table: &mut $crate::isa::notation::Table) {
            use $crate::isa::{Effect, Unit};
            $(table.family(($constant, $name), Unit::$unit, Effect::$effect, $section, $help)$(.$call($($argument),*))+;)+
        }
    };
}
pub(super) use families;

/// The table while it is being written.
#[derive(Default)]
pub(super) struct Table(pub(super) Vec<Family>);

/// Adds to the newest family. A rule binds the newest form, or every form if there is none yet.
pub(super) struct Rows<'a> {
    family: &'a mut Family,
    index: usize,
}

/// Notation that a loop has composed. The table lives as long as the program.
pub(super) trait Text {
    fn keep(self) -> &'static str;
}

impl Text for &'static str {
    fn keep(self) -> &'static str {
        self
    }
}

impl Text for String {
    fn keep(self) -> &'static str {
        self.leak()
    }
}

impl Table {
    pub(super) fn family(
        &mut self,
        (mnemonic, name): (Mnemonic, Word),
        unit: Unit,
        effect: Effect,
        section: Word,
        help: Word,
    ) -> Rows<'_> {
        let (index, group, (cost, role, implied, forms, rules)) =
            (self.0.len(), super::Group::of(name), Default::default());
        self.0.push(Family { mnemonic, name, help, unit, effect, group, cost, role, implied, section, forms, rules });
        Rows { family: &mut self.0[index], index }
    }
}

impl Rows<'_> {
    /// Adds what takes more than a line or two to say, or what several families share.
    pub(super) fn with(&mut self, add: impl FnOnce(&mut Self)) -> &mut Self {
        add(self);
        self
    }

    pub(super) fn is(&self, mnemonic: Mnemonic) -> bool {
        self.family.mnemonic == mnemonic
    }

    pub(super) fn cost(&mut self, cost: Cost) -> &mut Self {
        self.with(|rows| rows.family.cost = cost)
    }

    pub(super) fn starts(&mut self, queue: Queue) -> &mut Self {
        self.with(|rows| rows.family.role = Some(Async::Start(queue)))
    }

    pub(super) fn commits(&mut self, queue: Queue) -> &mut Self {
        self.with(|rows| rows.family.role = Some(Async::Commit(queue)))
    }

    pub(super) fn waits_for(&mut self, queue: Queue) -> &mut Self {
        self.with(|rows| rows.family.role = Some(Async::Wait(queue)))
    }

    pub(super) fn implies(&mut self, words: &str) -> &mut Self {
        self.with(|rows| {
            rows.family.implied = words.split(' ').map(|word| Modifier::of(word).expect("a modifier")).collect()
        })
    }

    pub(super) fn form(&mut self, slots: impl Text, operands: impl Text) -> &mut Self {
        let slots = slots.keep().split_whitespace().map(|slot| Slot {
            words: words(slot.trim_matches(['^', '[', ']'])),
            optional: slot.ends_with(']'),
            leading: slot.starts_with('^'),
        });
        let operands = operands.keep().split(", ").filter(|text| !text.is_empty()).map(operand);
        let (slots, operands) = (slots.collect(), operands.collect());
        self.family.forms.push(Form { family: self.index, slots, operands, rules: Vec::new() });
        self
    }

    pub(super) fn since(&mut self, gate: &str) -> &mut Self {
        self.gate("", gate)
    }

    /// From this chip on, `version` is the last to have the pattern.
    pub(super) fn until(&mut self, when: &'static str, first_chip: u16, version: &str, fix: &'static str) -> &mut Self {
        let last_version = PtxVersion::parse(version).expect("a version");
        self.rule(Rule { when: pattern(when), then: Consequence::Until(Withdrawal { first_chip, last_version, fix }) })
    }

    pub(super) fn gate(&mut self, when: &'static str, gate: &str) -> &mut Self {
        self.rule(gate_rule(when, gate))
    }

    pub(super) fn requires(&mut self, when: &'static str, then: &'static str) -> &mut Self {
        self.rule(Rule { when: pattern(when), then: Consequence::Requires(pattern(then)) })
    }

    /// Each of the two needs the other.
    pub(super) fn together(&mut self, one: &'static str, other: &'static str) -> &mut Self {
        self.requires(one, other).requires(other, one)
    }

    pub(super) fn undocumented(&mut self, when: &'static str, note: &'static str) -> &mut Self {
        self.rule(Rule { when: pattern(when), then: Consequence::Undocumented(note) })
    }

    pub(super) fn check(&mut self, check: fn(&[Word], &[PtxType]) -> Option<&'static str>) -> &mut Self {
        self.rule(Rule { when: pattern(""), then: Consequence::Check(check) })
    }

    fn rule(&mut self, rule: Rule) -> &mut Self {
        self.family.forms.last_mut().map_or(&mut self.family.rules, |form| &mut form.rules).push(rule);
        self
    }
}

pub(super) fn gate_rule(when: &'static str, gate: &str) -> Rule {
    Rule { when: pattern(when), then: Consequence::Gate(Gate::parse(gate)) }
}

pub(super) fn words(text: &'static str) -> Vec<Word> {
    let expand = |word: Word| word.strip_prefix('$').map_or_else(|| vec![word], |name| words(table::named_set(name)));
    text.split('|').flat_map(expand).collect()
}

pub(super) fn pattern(text: &'static str) -> Pattern {
    let group = |text: Word| Group { words: words(text.trim_start_matches('!')), negated: text.starts_with('!') };
    Pattern(text.split_whitespace().map(group).collect())
}

fn number<T: std::str::FromStr>(text: &str) -> T {
    text.parse().unwrap_or_else(|_| panic!("`{text}` in the table is no number"))
}

fn values(text: &str) -> Values {
    let Some((first, rest)) = text.split_once("..") else { return Values::Set(text.split('|').map(number).collect()) };
    let (last, step) = rest.split_once('/').unwrap_or((rest, "1"));
    Values::Range {
        first: number(first),
        last: if last.is_empty() { i64::MAX } else { number(last) },
        step: number(step),
    }
}

fn count(text: &str) -> Count {
    let or_one = |text: &str| if text.is_empty() { 1 } else { number(text) };
    match (text, text.split_once('x'), text.strip_prefix("n/")) {
        ("v", ..) => Count::Vector,
        (_, Some((each, divisor)), _) => Count::Repeats(or_one(each), or_one(divisor.trim_start_matches('/'))),
        (_, _, Some(divisor)) => Count::Columns(number(divisor)),
        _ => Count::Fixed(number(text)),
    }
}

fn split_off(text: &'static str, mark: char) -> (&'static str, Option<&'static str>) {
    text.split_once(mark).map_or((text, None), |(head, tail)| (head, Some(tail)))
}

fn operand(text: &'static str) -> OperandRule {
    let mut parts = text.split_whitespace();
    let head = parts.next().expect("an operand's name");
    let (head, legal) = split_off(head, '(');
    let (head, repeat) = split_off(head, '*');
    let (head, ty) = split_off(head, ':');
    let type_slot = match ty.unwrap_or("T") {
        "2T" => Some((0, true)),
        name => ["T", "U", "V", "W"].iter().position(|slot| *slot == name).map(|slot| (slot, false)),
    };
    let kind = match (head.starts_with('['), repeat) {
        (true, Some(_)) => OperandKind::Coordinates,
        (true, None) => OperandKind::Address,
        (false, _) => OperandKind::Value,
    };
    let spec = OperandSpec {
        name: head.trim_matches(['=', '+', '[', ']']),
        direction: match head.as_bytes()[0] {
            b'=' => Direction::Write,
            b'+' => Direction::ReadWrite,
            _ => Direction::Read,
        },
        kind,
        ty: ty.filter(|_| type_slot.is_none()).map_or(PtxType::B32, |name| PtxType::from_name(name).expect("a type")),
        count: None,
        space: MemorySpace::Generic,
        access: None,
        allow: if ty.is_some() && type_slot.is_none() { Allow::STATED_TYPE } else { Allow::default() },
        values: legal.map(|text| values(text.trim_end_matches(')'))),
        selector: None,
        parts: &[],
    };
    let count = repeat.map_or(Count::Scalar, count);
    let mut rule =
        OperandRule { spec, type_slot, count, space_slot: Some(0), optional: false, present_when: None, gate: None };
    parts.for_each(|flag| apply_flag(&mut rule, flag));
    rule
}

fn apply_flag(rule: &mut OperandRule, flag: &'static str) {
    let spec = &mut rule.spec;
    match split_off(flag, '=') {
        ("load", _) => spec.access = Some(Access::Load),
        ("store", _) => spec.access = Some(Access::Store),
        ("atomic", _) => spec.access = Some(Access::Atomic),
        ("second", _) => rule.space_slot = Some(1),
        ("generic", _) => rule.space_slot = None,
        ("tmem", _) => (rule.space_slot, spec.space) = (None, MemorySpace::Tensor),
        ("shared", _) => (rule.space_slot, spec.space) = (None, MemorySpace::Shared),
        ("label", _) => spec.kind = OperandKind::Label,
        ("callee", _) => spec.kind = OperandKind::Callee,
        ("list", _) => spec.kind = OperandKind::List,
        ("opt", _) => rule.optional = true,
        ("if", Some(when)) => rule.present_when = Some(pattern(when)),
        ("since", Some(gate)) => rule.gate = Some(Gate::parse(&gate.replace('/', " "))),
        ("parts", Some(parts)) => {
            let part = |(ty, count): (&str, Option<&str>)| (PtxType::from_name(ty).expect("a type"), count.map(number));
            spec.parts = parts.split('+').map(|text| part(split_off(text, '*'))).collect::<Vec<_>>().leak();
            spec.kind = OperandKind::Coordinates;
        }
        ("sel", Some(kind)) => spec.selector = Some(table::selector(kind)),
        (name, _) => {
            spec.allow = spec.allow.with(match name {
                "imm" => Allow::ONLY_CONSTANT,
                "reg" => Allow::ONLY_REGISTER,
                "wider" => Allow::WIDER,
                "sink" => Allow::SINK,
                "sink!" => Allow::SINK.with(Allow::ONLY_SINK),
                "sreg" => Allow::SPECIAL,
                "symbol" => Allow::SYMBOL,
                "pair" => Allow::PAIR,
                "pair!" => Allow::PAIR.with(Allow::ONLY_PAIR),
                "neg" => Allow::NEGATED,
                "mixed" => Allow::MIXED,
                "braces" => Allow::BRACES,
                "bare" => Allow::BARE,
                "unchecked" => Allow::UNCHECKED,
                "untyped" => Allow::ONLY_UNTYPED,
                "part!" => Allow::ONLY_PART,
                _ => panic!("`{flag}` in the table is no operand flag"),
            });
        }
    }
}
