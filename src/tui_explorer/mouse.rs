//! What the mouse does.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Margin, Position, Rect};

use super::app::{Overlay, Pane};
use super::editing::Menu;
use super::keymap::Motion;
use super::{App, view};

const ROWS_FOR_A_NOTCH: isize = 3;

impl App {
    pub(super) fn mouse(&mut self, event: MouseEvent) {
        let (at, [_, body, _, hints]) = (Position::new(event.column, event.row), view::screen::rows(self.screen));
        match event.kind {
            MouseEventKind::Down(MouseButton::Left) => {
                (self.message, self.is_pointing) = (None, false);
                if hints.contains(at) {
                    view::bars::key_at(self, hints.width, at.x).into_iter().for_each(|key| self.key(key.into()));
                } else if let Some(overlay) = self.overlay.take() {
                    self.click_in_overlay(overlay, body, at);
                } else if !self.menu.take().is_some_and(|menu| self.click_in_menu(menu, body, at)) {
                    self.click(body, at, event.modifiers.contains(KeyModifiers::SHIFT));
                }
            }
            MouseEventKind::Drag(MouseButton::Left) if self.is_pointing && self.overlay.is_none() => {
                let (row, column) = view::spec::position_at(self, at);
                self.editor.move_to(row, column, true);
            }
            MouseEventKind::ScrollUp => self.wheel(body, at, Motion::Up, KeyCode::Up),
            MouseEventKind::ScrollDown => self.wheel(body, at, Motion::Down, KeyCode::Down),
            _ => {}
        }
    }

    fn pane_at(&self, body: Rect, at: Position) -> Option<(Pane, Rect)> {
        view::arrange(self, body).into_iter().find(|(_, area)| area.contains(at))
    }

    fn click(&mut self, body: Rect, at: Position, selects: bool) {
        let Some((pane, area)) = self.pane_at(body, at) else { return };
        self.focus_on(pane);
        let text = self.editor.viewport.get().area;
        if pane != Pane::Spec {
            self.inspect_click(pane, area, at);
        } else if (text.top()..text.bottom()).contains(&at.y) {
            let (row, column) = view::spec::position_at(self, at);
            self.editor.move_to(row, column, selects);
            self.is_pointing = true;
        }
    }

    /// Returns whether it hit a candidate.
    fn click_in_menu(&mut self, menu: Menu, body: Rect, at: Position) -> bool {
        let (place, visible) = view::spec::menu_place(self, &menu, body);
        let hit = view::overlays::row_at(place.inner(Margin::new(1, 1)), visible, at);
        hit.map(|selected| self.accept(Menu { selected, ..menu })).is_some()
    }

    fn click_in_overlay(&mut self, mut overlay: Overlay, body: Rect, at: Position) {
        match &mut overlay {
            Overlay::Help { .. } | Overlay::Notice { .. } => return,
            Overlay::Palette(palette) => {
                let (place, list, visible) = view::overlays::palette_place(self, palette, body);
                match view::overlays::row_at(list, visible, at) {
                    Some(row) => return self.run_action(palette.matches(&self.keymap)[row].0),
                    None if !place.contains(at) => return,
                    None => {}
                }
            }
            Overlay::Gallery { selected, is_start } => {
                let (list, visible) = view::overlays::gallery_place(body, *selected);
                if let Some(row) = view::overlays::row_at(list, visible, at) {
                    return self.open_sample(row, *is_start);
                }
            }
            _ => {}
        }
        self.overlay = Some(overlay);
    }

    fn wheel(&mut self, body: Rect, at: Position, motion: Motion, arrow: KeyCode) {
        match self.pane_at(body, at) {
            _ if matches!(self.overlay, Some(Overlay::Prompt(_))) => {}
            _ if self.overlay.is_some() || self.menu.is_some() => {
                self.key_as(KeyEvent::from(arrow), Some(motion.into()))
            }
            Some((Pane::Spec, _)) => {
                // The text moves, and the cursor with it.
                let (by, mut viewport) = (motion.rows() as isize * ROWS_FOR_A_NOTCH, self.editor.viewport.get());
                let (row, column) = self.editor.position();
                viewport.top = viewport.top.saturating_add_signed(by);
                self.editor.viewport.set(viewport);
                self.editor.move_to(row.saturating_add_signed(by), column, false);
            }
            Some((pane, _)) => self.inspect_wheel(pane, motion),
            None => {}
        }
    }
}
