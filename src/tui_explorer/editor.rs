//! The spec's text, with its cursor, its selection and its history.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Rect;
use rustc_hash::{FxBuildHasher, FxHashSet};
use tui_textarea::{CursorMove, TextArea};

use super::key::Key;
use crate::error::Span;
use crate::spec::completion::Cursor;
use crate::spec::stepper::Knob;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Edit {
    Undo,
    Redo,
    SelectAll,
    DeleteWord,
    DeleteToEnd,
}

/// The part of the text that was drawn last, and where.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Viewport {
    pub(crate) area: Rect,
    pub(crate) top: usize,
    /// In characters.
    pub(crate) left: usize,
}

#[derive(Debug)]
pub(crate) struct Editor {
    area: TextArea<'static>,
    /// The text area records a replacement as a deletion and an insertion. These are the hashes of the texts in
    /// between, at which undo and redo must not stop.
    halfway: FxHashSet<u64>,
    /// Only drawing knows how much fits.
    pub(crate) viewport: Cell<Viewport>,
}

impl Editor {
    pub(crate) fn new(text: &str) -> Self {
        let mut area = TextArea::new(text.split('\n').map(str::to_owned).collect());
        area.set_max_histories(1000);
        area.set_undo_coalescing(true);
        Self { area, halfway: FxHashSet::default(), viewport: Cell::default() }
    }

    pub(crate) fn lines(&self) -> &[String] {
        self.area.lines()
    }

    pub(crate) fn text(&self) -> String {
        self.lines().join("\n")
    }

    /// The cursor's row and character.
    pub(crate) fn position(&self) -> (usize, usize) {
        self.area.cursor()
    }

    pub(crate) fn cursor(&self) -> Cursor<'_> {
        let (lines, (row, column)) = (self.lines(), self.position());
        Cursor { lines, row, byte: lines[row].char_indices().nth(column).map_or(lines[row].len(), |(byte, _)| byte) }
    }

    /// From a row and character to another, unless it is empty.
    pub(crate) fn selection(&self) -> Option<Range<(usize, usize)>> {
        self.area.selection_range().map(|(start, end)| start..end).filter(|range| !range.is_empty())
    }

    pub(crate) fn selected_text(&self) -> Option<String> {
        let Range { start, end } = self.selection()?;
        let part = |row: usize| {
            let (from, to) = (if row == start.0 { start.1 } else { 0 }, if row == end.0 { end.1 } else { usize::MAX });
            self.lines()[row].chars().take(to).skip(from).collect::<String>()
        };
        Some((start.0..=end.0).map(part).collect::<Vec<_>>().join("\n"))
    }

    /// Returns whether the text changed. Shortcuts are the keymap's business, so the text area's own are kept from it.
    pub(crate) fn key(&mut self, key: Key) -> bool {
        use KeyCode::*;
        let [control, shift] = [KeyModifiers::CONTROL, KeyModifiers::SHIFT].map(|it| key.modifiers.contains(it));
        let (row, column) = self.position();
        let page = usize::from(self.viewport.get().area.height.max(2) - 1);
        // An empty selection would make the next Backspace delete nothing.
        if self.selection().is_none() {
            self.area.cancel_selection();
        }
        match (key.typed(), key.code) {
            (Some(typed), _) if self.selection().is_some() => return self.insert(&typed.to_string()),
            (_, Home) if control => self.move_to(0, 0, shift),
            (_, End) if control => self.move_to(usize::MAX, usize::MAX, shift),
            (_, PageUp) => self.move_to(row.saturating_sub(page), column, shift),
            (_, PageDown) => self.move_to(row + page, column, shift),
            (_, Esc) => self.area.cancel_selection(),
            // Some terminals send these for Enter and Backspace.
            (_, Char('j')) if control => return self.area.input(KeyEvent::from(Enter)),
            (_, Char('h')) if control => return self.area.input(KeyEvent::from(Backspace)),
            (Some(_), _) | (_, Enter | Backspace | Delete | Up | Down | Left | Right | Home | End) => {
                return self.area.input(KeyEvent::from(key));
            }
            _ => {}
        }
        false
    }

    /// Returns whether the text changed.
    pub(crate) fn edit(&mut self, edit: Edit) -> bool {
        match edit {
            Edit::Undo => self.travel(TextArea::undo),
            Edit::Redo => self.travel(TextArea::redo),
            Edit::DeleteWord => self.area.delete_word(),
            Edit::DeleteToEnd => self.area.delete_line_by_end(),
            Edit::SelectAll => {
                self.select((0, 0), (usize::MAX, usize::MAX));
                false
            }
        }
    }

    fn fingerprint(&self) -> u64 {
        FxBuildHasher.hash_one(self.lines())
    }

    fn travel(&mut self, step: fn(&mut TextArea<'static>) -> bool) -> bool {
        let changed = step(&mut self.area);
        if changed && self.halfway.contains(&self.fingerprint()) {
            step(&mut self.area);
        }
        changed
    }

    /// Puts text in the selection's place, as one step of the history. Returns whether anything changed.
    pub(crate) fn insert(&mut self, text: &str) -> bool {
        let deleted = self.area.insert_str("");
        if deleted && !text.is_empty() {
            self.halfway.insert(self.fingerprint());
        }
        self.area.insert_str(text.replace("\r\n", "\n").replace('\r', "\n")) || deleted
    }

    /// Goes as near to a row and character as there is text.
    pub(crate) fn move_to(&mut self, row: usize, column: usize, selects: bool) {
        match (selects, self.area.is_selecting()) {
            (true, false) => self.area.start_selection(),
            (false, _) => self.area.cancel_selection(),
            (true, true) => {}
        }
        // A jump takes only 16 bits.
        let (row, clamp) = (row.min(self.lines().len() - 1), |number| u16::try_from(number).unwrap_or(u16::MAX));
        self.area.move_cursor(CursorMove::Jump(clamp(row), clamp(column)));
        (self.position().0..row).for_each(|_| self.area.move_cursor(CursorMove::Down));
        if column >= self.lines()[row].chars().count() {
            self.area.move_cursor(CursorMove::End);
        }
    }

    pub(crate) fn select(&mut self, start: (usize, usize), end: (usize, usize)) {
        self.move_to(start.0, start.1, false);
        self.move_to(end.0, end.1, true);
    }

    /// Replaces the whole text in a way that can be undone. The cursor stays where it is.
    pub(crate) fn replace(&mut self, text: &str) {
        let (row, column) = self.position();
        self.edit(Edit::SelectAll);
        self.insert(text);
        self.move_to(row, column, false);
    }

    /// The parameter on the cursor's line.
    pub(crate) fn knob(&self) -> Option<Knob> {
        let Cursor { row, byte, .. } = self.cursor();
        Knob::at(&self.text(), row as u32 + 1, byte as u32)
    }

    /// Goes to the first parameter that can be stepped and stands under a comment, which invites to it; or, if `any`
    /// will do, to another. Returns its name.
    pub(crate) fn go_to_knob(&mut self, any: bool) -> Option<String> {
        const SEARCHED_ROWS: usize = 100;
        let (text, lines) = (self.text(), self.lines());
        let rows = (0..lines.len().min(SEARCHED_ROWS)).filter(|&row| lines[row].contains('='));
        let (explained, others): (Vec<_>, Vec<_>) = rows.partition(|&row| row > 0 && lines[row - 1].starts_with('#'));
        let steps = |knob: &Knob| knob.step(true).or(knob.step(false)).is_some();
        let knob_in = |row: usize| Some((row, Knob::at(&text, row as u32 + 1, 0).filter(steps)?));
        let mut knobs = explained.into_iter().chain(others.into_iter().filter(|_| any)).filter_map(knob_in);
        let (row, knob) = match knobs.next()? {
            // The chip has keys of its own, so it is the last resort.
            chip if chip.1.param.name == "sm" => knobs.next().or(any.then_some(chip))?,
            parameter => parameter,
        };
        self.move_to(row, 0, false);
        Some(knob.param.name.into_owned())
    }

    /// Replaces a stretch of one line, and leaves the cursor after it. The comment beside a value stays.
    pub(crate) fn overwrite(&mut self, row: usize, bytes: Range<usize>, text: &str) {
        let line = &self.lines()[row];
        let (before, rest) = (&line[..bytes.start], &line[bytes.end..]);
        let (whole, column) = (format!("{before}{text}{rest}"), before.chars().count() + text.chars().count());
        self.select((row, 0), (row, usize::MAX));
        self.insert(&whole);
        self.move_to(row, column, false);
    }

    /// The row and the bytes of a span, cut to whole characters of the text as it is now.
    pub(crate) fn bytes_of(&self, span: Span) -> Option<(usize, Range<usize>)> {
        let row = (span.line as usize).checked_sub(1)?;
        let line = self.lines().get(row)?;
        let start = line.floor_char_boundary(span.column.saturating_sub(1) as usize);
        Some((row, start..line.ceil_char_boundary(start + span.length as usize)))
    }
}
