//! The sections of the PTX that fold: a kernel's phases or, where it names none, the code after each branch target.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::references::References;
use crate::ir::StatementKind;
use crate::spec::Program;
use crate::tui_explorer::highlight::Listing;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Section {
    /// The line that stays when it is folded.
    pub(crate) heading: u32,
    pub(crate) last: u32,
    /// From its title, so that it stays folded when an edit moves it.
    key: u64,
}

/// Sections in the order of the text. None lies in another.
#[derive(Debug, Default)]
pub(crate) struct Outline(Vec<Section>);

impl Outline {
    pub(crate) fn new(program: &Program, listing: &Listing, references: &References) -> Self {
        let (mut sections, mut seen) = (Vec::<Section>::new(), FxHashMap::<&str, u32>::default());
        let text = |line| listing.line(&program.ptx, line).trim();
        for function in program.module.functions() {
            let Some(end) = function.body.last().map(|statement| statement.span.line) else { continue };
            // The parser keeps no comments, so phases are found in the text.
            let mut headings: Vec<u32> =
                (function.span.line..end).filter(|&it| text(it).starts_with("// == ")).collect();
            if headings.is_empty() {
                let labels = function.body.iter().filter(|it| matches!(it.kind, StatementKind::Label(_)));
                let targets = labels.map(|label| label.span.line).filter(|&line| !references.origins(line).is_empty());
                headings = [function.span.line].into_iter().chain(targets).collect();
            }
            let ends = headings.iter().skip(1).map(|next| next.saturating_sub(1)).chain([end]);
            for (&heading, last) in headings.iter().zip(ends) {
                if last > heading && sections.last().is_none_or(|before| before.last < heading) {
                    let repeats = seen.entry(text(heading)).and_modify(|count| *count += 1).or_default();
                    sections.push(Section { heading, last, key: FxBuildHasher.hash_one((text(heading), *repeats)) });
                }
            }
        }
        Self(sections)
    }

    /// The section that holds `line`, or else the next.
    pub(crate) fn first_from(&self, line: u32) -> Option<Section> {
        self.0.get(self.0.partition_point(|section| section.last < line)).copied()
    }

    pub(crate) fn at(&self, line: u32) -> Option<Section> {
        self.first_from(line).filter(|section| section.heading <= line)
    }
}

/// Which sections the user has folded.
#[derive(Debug, Default)]
pub(crate) struct Folds {
    all: bool,
    exceptions: FxHashSet<u64>,
}

impl Folds {
    fn has(&self, section: Section) -> bool {
        self.all != self.exceptions.contains(&section.key)
    }

    pub(crate) fn set(&mut self, section: Section, is_folded: bool) {
        if is_folded == self.all {
            self.exceptions.remove(&section.key);
        } else {
            self.exceptions.insert(section.key);
        }
    }

    /// Opens all if any is folded, and otherwise folds all. Returns whether they are folded now.
    pub(crate) fn switch_all(&mut self) -> bool {
        *self = Self { all: !self.all && self.exceptions.is_empty(), ..Self::default() };
        self.all
    }
}

/// The lines that the PTX pane lists. A folded section opens for as long as the cursor is inside it.
#[derive(Clone, Copy)]
pub(crate) struct Visible<'a> {
    pub(crate) outline: &'a Outline,
    pub(crate) folds: &'a Folds,
    pub(crate) cursor: u32,
    pub(crate) last_line: u32,
}

impl Visible<'_> {
    /// The folded section that `line` heads or lies in.
    pub(crate) fn fold(self, line: u32) -> Option<Section> {
        let holds_cursor = |section: &Section| (section.heading + 1..=section.last).contains(&self.cursor);
        self.outline.at(line).filter(|section| self.folds.has(*section) && !holds_cursor(section))
    }

    /// The row that stands for `line`, and then those below or above it.
    pub(crate) fn rows(self, line: u32, downwards: bool) -> impl Iterator<Item = u32> {
        let row = move |line: u32| self.fold(line).map_or(line, |section| section.heading);
        std::iter::successors(Some(row(line.clamp(1, self.last_line))), move |&line| match downwards {
            true => Some(self.fold(line).map_or(line, |section| section.last) + 1).filter(|&it| it <= self.last_line),
            false => (line > 1).then(|| row(line - 1)),
        })
    }

    pub(crate) fn moved(self, line: u32, by: i64) -> u32 {
        let (line, steps) = match by.unsigned_abs() >= self.last_line.into() {
            true => (if by > 0 { self.last_line } else { 1 }, 0),
            false => (line, by.unsigned_abs() as usize),
        };
        self.rows(line, by > 0).take(steps + 1).last().unwrap_or(line)
    }
}
