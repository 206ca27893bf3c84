//! What the mouse does.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::app::Pane;
use super::keymap::Motion;
use super::{App, view};

impl App {
    pub(super) fn mouse(&mut self, event: MouseEvent) {
        let at = Position::new(event.column, event.row);
        let mut panes = view::arrange(self, view::screen::rows(self.screen)[1]).into_iter();
        let Some((pane, area)) = panes.find(|(_, area)| area.contains(at) && self.overlay.is_none()) else { return };
        match event.kind {
            MouseEventKind::Down(MouseButton::Left) => {
                self.focus = pane;
                self.inspect_focused();
                if pane != Pane::Spec {
                    self.inspect_click(pane, area, at);
                }
            }
            MouseEventKind::ScrollUp if pane != Pane::Spec => self.inspect_wheel(pane, Motion::Up),
            MouseEventKind::ScrollDown if pane != Pane::Spec => self.inspect_wheel(pane, Motion::Down),
            _ => {}
        }
    }
}
