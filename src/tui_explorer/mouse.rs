//! What the mouse does.

use crate::tui_explorer::inspect::{Spot, lists, overlay};
use crate::tui_explorer::keymap::Command;
use crate::tui_explorer::panes::spec::editing;
use crate::tui_explorer::panes::spec::editing::Menu;
use crate::tui_explorer::panes::{Click, Pane, spec};
use crate::tui_explorer::{debugger, gallery, palette};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Margin, Position, Rect};

use super::app::Overlay;
use super::inspect::List;
use super::keymap::Motion;
use super::{App, view};

/// A part of an overlay.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Target {
    /// Its box, where there is nothing else.
    Background,
    /// By their places in their lists.
    Row(usize),
    Switch(usize),
    /// A grid of a shape, and a row and a column of it.
    Cell(usize, [u32; 2]),
}

pub(crate) fn handle(app: &mut App, event: MouseEvent) {
    let (at, [top, body, _, hints]) = (Position::new(event.column, event.row), view::screen::rows(app.screen));
    match event.kind {
        MouseEventKind::Down(MouseButton::Left) => {
            (app.message, app.panes.spec.is_pointing) = (None, false);
            if hints.contains(at) {
                view::bars::key_at(app, hints.width, at.x).into_iter().for_each(|key| app.key(key.into()));
            } else if let Some(overlay) = app.overlay.take() {
                click_in_overlay(app, overlay, at);
            } else if top.contains(at) && view::top_bar::has_chip_at(app, top.width, at.x) {
                app.panes.spec.menu = None;
                lists::open(app, List::Chips);
            } else if !app.panes.spec.menu.take().is_some_and(|menu| click_in_menu(app, menu, body, at)) {
                click(app, body, at, event.modifiers.contains(KeyModifiers::SHIFT));
            }
        }
        MouseEventKind::Drag(MouseButton::Left) if app.panes.spec.is_pointing && app.overlay.is_none() => {
            spec::point_at(app, at, true)
        }
        MouseEventKind::ScrollLeft => wheel(app, body, at, Motion::Left, KeyCode::Left),
        MouseEventKind::ScrollRight => wheel(app, body, at, Motion::Right, KeyCode::Right),
        MouseEventKind::ScrollUp => wheel(app, body, at, Motion::Up, KeyCode::Up),
        MouseEventKind::ScrollDown => wheel(app, body, at, Motion::Down, KeyCode::Down),
        _ => {}
    }
}

fn pane_at(app: &App, body: Rect, at: Position) -> Option<(Pane, Rect)> {
    view::arrange(app, body).into_iter().find(|(_, area)| area.contains(at))
}

fn click(app: &mut App, body: Rect, at: Position, selects: bool) {
    let Some((pane, area)) = pane_at(app, body, at) else { return };
    app.focus_on(pane);
    let is_hit = |(place, _): &(Rect, Spot)| place.contains(at) && place.intersects(area);
    let spot = app.inspect.spots.borrow().iter().copied().rfind(is_hit);
    (pane.component().click)(app, Click { at, spot, selects });
}

/// Returns whether it hit a candidate.
fn click_in_menu(app: &mut App, menu: Menu, body: Rect, at: Position) -> bool {
    let (place, visible) = spec::view::menu_place(app, &menu, body);
    let hit = view::overlays::row_at(place.inner(Margin::new(1, 1)), visible, at);
    hit.map(|selected| editing::accept(app, Menu { selected, ..menu })).is_some()
}

fn click_in_overlay(app: &mut App, overlay: Overlay, at: Position) {
    // Taken, since a second click before the next frame would meet rows that are no longer there.
    let targets = app.targets.take();
    let target = targets.iter().rfind(|(area, _)| area.contains(at)).map(|&(_, target)| target);
    match (overlay, target) {
        (overlay, _) if targets.is_empty() => app.overlay = Some(overlay),
        (Overlay::Notice { behind, .. }, _) => app.overlay = behind.map(|it| *it),
        (Overlay::Help { .. } | Overlay::Terms { .. }, _) | (Overlay::Palette(_), None) => {}
        (Overlay::Palette(palette), Some(Target::Row(row))) => {
            let binding = palette.matches(&app.keymap).get(row).map(|&(binding, _)| binding);
            binding.into_iter().for_each(|binding| palette::run_action(app, binding));
        }
        (Overlay::Gallery { is_start, .. }, Some(Target::Row(row))) if row < app.gallery.len() => {
            gallery::open(app, row, is_start)
        }
        (Overlay::Debugger, Some(target)) => debugger::click(app, target),
        (Overlay::Shapes(mut browser), Some(target)) => {
            browser.click(target);
            app.overlay = Some(Overlay::Shapes(browser));
        }
        (Overlay::Inspect(overlay), _) => overlay::click(app, overlay, target),
        (overlay, _) => app.overlay = Some(overlay),
    }
}

fn wheel(app: &mut App, body: Rect, at: Position, motion: Motion, arrow: KeyCode) {
    match pane_at(app, body, at) {
        _ if matches!(app.overlay, Some(Overlay::Prompt(_))) => {}
        // A touchpad strays sideways, which must not move a cursor in text.
        _ if motion.columns() != 0
            && (app.panes.spec.menu.is_some() || matches!(app.overlay, Some(Overlay::Palette(_)))) => {}
        _ if app.overlay.is_some() || app.panes.spec.menu.is_some() => {
            app.key_as(KeyEvent::from(arrow), Some(Command::Move(motion)))
        }
        Some((pane, _)) => {
            let focus = std::mem::replace(&mut app.focus, pane);
            (pane.component().wheel)(app, motion);
            app.focus = focus;
        }
        None => {}
    }
}
