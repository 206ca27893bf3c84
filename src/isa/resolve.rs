//! From a spelling to the table's opcodes.

use std::cell::RefCell;
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::form::{Family, Form, OrderClass, Word};
use super::{Opcode, explain};
use crate::error::Diagnostic;

/// No legal spelling is longer, and refusing early keeps the matching below cheap.
const MAX_SPELLING_BYTES: usize = 256;
const REMEMBERED_SPELLINGS: usize = 4096;

static BY_FIRST_WORD: LazyLock<FxHashMap<&str, Vec<&Family>>> = LazyLock::new(|| {
    let mut index: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for family in super::families() {
        index.entry(first_word(family.name)).or_default().push(family);
    }
    index
});

static CANDIDATE_LISTS: LazyLock<Mutex<FxHashSet<&'static [Opcode]>>> = LazyLock::new(Mutex::default);

thread_local! {
    static RECENT: RefCell<FxHashMap<Box<str>, &'static [Opcode]>> = RefCell::default();
}

pub(super) fn first_word(spelling: &str) -> &str {
    spelling.split('.').next().unwrap_or(spelling)
}

/// The families whose name `spelling` starts with.
pub(super) fn families_of(spelling: &str) -> impl Iterator<Item = &'static Family> {
    let named = move |family: &&Family| {
        spelling.strip_prefix(family.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    BY_FIRST_WORD.get(first_word(spelling)).into_iter().flatten().copied().filter(named)
}

/// The modifiers that follow the family's name.
pub(super) fn modifiers<'a>(spelling: &'a str, family: &Family) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
    spelling[family.name.len()..].split('.').skip(1)
}

/// Written modifiers laid into a form's slots.
pub(super) struct Placement<'a> {
    pub(super) filled: Vec<Option<Word>>,
    pub(super) left_over: Vec<&'a str>,
    /// A modifier that stands too late.
    pub(super) late: Option<Word>,
}

impl<'a> Placement<'a> {
    pub(super) fn new(form: &Form, written: impl Iterator<Item = &'a str>) -> Self {
        let mut placement = Self { filled: vec![None; form.slots.len()], left_over: Vec::new(), late: None };
        let mut next_in_class = [0; 4];
        let mut next_leading = Some(0);
        for word in written {
            let class = OrderClass::of(word).map(|class| class as usize);
            let mut free = (class.map_or(0, |class| next_in_class[class])..form.slots.len())
                .filter(|&slot| placement.filled[slot].is_none());
            let found = free.find_map(|slot| Some((slot, *form.slots[slot].words.iter().find(|w| **w == word)?)));
            match found {
                Some((slot, word)) => {
                    placement.filled[slot] = Some(word);
                    let leading = form.slots[slot].leading;
                    if leading && next_leading.is_none_or(|next| slot < next) {
                        placement.late = Some(word);
                    }
                    next_leading = next_leading.and(leading.then_some(slot + 1));
                    class.into_iter().for_each(|class| next_in_class[class] = slot + 1);
                }
                None => placement.left_over.push(word),
            }
        }
        placement
    }

    /// The required slots that are empty.
    pub(super) fn missing(&self, form: &Form) -> impl Iterator<Item = usize> {
        (0..form.slots.len()).filter(move |&slot| self.filled[slot].is_none() && !form.slots[slot].optional)
    }

    pub(super) fn words(&self) -> Vec<Word> {
        self.filled.iter().flatten().copied().collect()
    }
}

/// The opcodes that a spelling such as `min.ftz.f32` can stand for. They differ in their operands.
///
/// Modifiers may stand in any order, except that types, state spaces and layouts keep theirs among themselves,
/// and that a few, such as the `.lo` of `mul.lo`, must follow the name.
///
/// # Errors
/// Says which modifier is unknown, missing or out of place, and what would be right.
#[inline]
pub fn instruction_forms(spelling: &str) -> Result<&'static [Opcode], Diagnostic> {
    recent_forms(spelling).map_or_else(|| match_forms(spelling), Ok)
}

fn recent_forms(spelling: &str) -> Option<&'static [Opcode]> {
    RECENT.with_borrow(|recent| recent.get(spelling).copied())
}

#[cold]
fn match_forms(spelling: &str) -> Result<&'static [Opcode], Diagnostic> {
    if spelling.len() > MAX_SPELLING_BYTES {
        return Err(explain::unknown_name(spelling));
    }
    let mut found = Vec::new();
    for family in families_of(spelling) {
        for form in &family.forms {
            let placement = Placement::new(form, modifiers(spelling, family));
            if placement.left_over.is_empty() && placement.late.is_none() && placement.missing(form).next().is_none() {
                let words = placement.words();
                if form.broken_rule(&words).is_none() {
                    found.extend(Opcode::intern(form, words));
                }
            }
        }
    }
    if found.is_empty() {
        return Err(explain::illegal_spelling(spelling));
    }
    let mut lists = CANDIDATE_LISTS.lock().unwrap_or_else(PoisonError::into_inner);
    let found = lists.get(found.as_slice()).copied().unwrap_or_else(|| found.leak());
    lists.insert(found);
    RECENT.with_borrow_mut(|recent| {
        if recent.len() >= REMEMBERED_SPELLINGS {
            recent.clear();
        }
        recent.insert(spelling.into(), found);
    });
    Ok(found)
}

/// A legal spelling with its modifiers in the table's order.
///
/// # Errors
/// As [`instruction_forms`].
pub fn instruction_name(spelling: &str) -> Result<&'static str, Diagnostic> {
    Ok(instruction_forms(spelling)?[0].name())
}
