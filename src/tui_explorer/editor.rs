//! The text area that holds the spec.

use std::hash::BuildHasher;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Style;
use rustc_hash::{FxBuildHasher, FxHashSet};
use tui_textarea::{CursorMove, TextArea};

use super::Theme;
use crate::error::Span;
use crate::spec::stepper::Knob;

/// Longer specs are shown without colours, which cost time for every line at every key.
const MOST_COLOURED_LINES: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Edit {
    Undo,
    Redo,
}

#[derive(Debug)]
pub(super) struct Editor {
    pub(super) area: TextArea<'static>,
    /// The text area records a replacement as a deletion and an insertion. These are the hashes of the texts in
    /// between, at which undo and redo must not stop.
    halfway: FxHashSet<u64>,
}

impl Editor {
    pub(super) fn new(text: &str) -> Self {
        let mut area = TextArea::new(text.split('\n').map(str::to_owned).collect());
        area.set_max_histories(1000);
        area.set_undo_coalescing(true);
        area.set_cursor_line_style(Style::new());
        Self { area, halfway: FxHashSet::default() }
    }

    pub(super) fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    /// Returns whether the text changed.
    pub(super) fn key(&mut self, key: KeyEvent) -> bool {
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('v'), true) => self.area.paste(),
            (KeyCode::Home, true) => self.go_to(0, 0),
            (KeyCode::End, true) => self.go_to(usize::MAX, usize::MAX),
            (KeyCode::Char('j'), true) => self.area.input(KeyEvent::from(KeyCode::Enter)),
            _ => self.area.input(key),
        }
    }

    pub(super) fn edit(&mut self, edit: Edit) -> bool {
        self.travel(if edit == Edit::Undo { TextArea::undo } else { TextArea::redo })
    }

    fn fingerprint(&self) -> u64 {
        FxBuildHasher.hash_one(self.area.lines())
    }

    fn travel(&mut self, step: fn(&mut TextArea<'static>) -> bool) -> bool {
        let changed = step(&mut self.area);
        if changed && self.halfway.contains(&self.fingerprint()) {
            step(&mut self.area);
        }
        changed
    }

    fn replace_selection(&mut self, text: &str) {
        if self.area.insert_str("") && !text.is_empty() {
            self.halfway.insert(self.fingerprint());
        }
        self.area.insert_str(text);
    }

    fn go_to(&mut self, row: usize, column: usize) -> bool {
        let clamp = |number: usize| u16::try_from(number).unwrap_or(u16::MAX);
        self.area.cancel_selection();
        self.area.move_cursor(CursorMove::Jump(clamp(row), clamp(column)));
        false
    }

    pub(super) fn insert(&mut self, text: &str) -> bool {
        self.area.insert_str(text.replace("\r\n", "\n").replace('\r', "\n"))
    }

    /// Replaces the whole text in a way that can be undone. The cursor stays where it is.
    pub(super) fn replace(&mut self, text: &str) {
        let (row, column) = self.area.cursor();
        self.area.select_all();
        self.replace_selection(text);
        self.go_to(row, column);
    }

    /// The parameter on the cursor's line.
    pub(super) fn knob(&self) -> Option<Knob> {
        let (row, column) = self.area.cursor();
        let line = &self.area.lines()[row];
        let byte = line.char_indices().nth(column).map_or(line.len(), |(byte, _)| byte);
        Knob::at(&self.text(), row as u32 + 1, byte as u32)
    }

    /// Replaces a stretch of one line, and nothing else: the comment beside a value stays.
    pub(super) fn overwrite(&mut self, span: Span, text: &str) {
        let Some((row, bytes)) = self.bytes_of(span) else { return };
        let (line, (_, column)) = (&self.area.lines()[row], self.area.cursor());
        let (start, length) = (line[..bytes.start].chars().count(), line[bytes].chars().count());
        self.go_to(row, start);
        self.area.start_selection();
        (0..length).for_each(|_| self.area.move_cursor(CursorMove::Forward));
        self.replace_selection(text);
        self.go_to(row, column);
    }

    /// The row and the bytes of a span, cut to whole characters of the text as it is now.
    fn bytes_of(&self, span: Span) -> Option<(usize, std::ops::Range<usize>)> {
        let row = (span.line as usize).checked_sub(1)?;
        let line = self.area.lines().get(row)?;
        let start = line.floor_char_boundary(span.column.saturating_sub(1) as usize);
        Some((row, start..line.ceil_char_boundary(start + span.length as usize)))
    }

    /// Sets the colours, which the text area keeps as state.
    pub(super) fn decorate(&mut self, theme: &Theme, has_focus: bool, mistakes: &[Span]) {
        let mut marks = Vec::new();
        for (row, line) in self.area.lines().iter().enumerate().take(MOST_COLOURED_LINES) {
            let mut in_string = false;
            let starts_comment = |&(_, c): &(usize, char)| {
                in_string ^= c == '"';
                c == '#' && !in_string
            };
            let code = line.char_indices().find(starts_comment).map_or(line.len(), |(at, _)| at);
            marks.push((row, code..line.len(), Style::new().fg(theme.comment)));
            match line[..code].find('=') {
                _ if mistakes.iter().any(|span| span.line as usize == row + 1) => {}
                Some(equals) => marks.push((row, 0..equals, Style::new().fg(theme.accent))),
                None => marks.push((row, 0..code, Style::new().fg(theme.directive))),
            }
        }
        for (row, bytes) in mistakes.iter().filter_map(|&span| self.bytes_of(span)) {
            let bytes = if bytes.is_empty() { 0..bytes.end } else { bytes };
            marks.push((row, bytes, Style::new().fg(theme.error).bold().underlined()));
        }
        self.area.clear_custom_highlight();
        // A highlight bleeds across a selection that starts where it does.
        if !self.area.is_selecting() {
            for (row, bytes, style) in marks.into_iter().filter(|(_, bytes, _)| !bytes.is_empty()) {
                self.area.custom_highlight(((row, bytes.start), (row, bytes.end)), style, 1);
            }
        }
        self.area.set_line_number_style(Style::new().fg(theme.dim));
        self.area.set_selection_style(Style::new().bg(theme.selection).underlined());
        self.area.set_cursor_style(if has_focus { Style::new().reversed() } else { Style::new().bg(theme.selection) });
    }
}
