//! The view that the command line asks for, so that one can be shared as a command.

use super::app::{Overlay, Tone};
use super::panes::Pane;
use super::shapes::ShapeBrowser;
use super::{App, debugger};
use crate::debugger::Destination;
use crate::shapes::Shape;

#[derive(Default)]
pub(crate) struct Start {
    pub(crate) line: Option<u32>,
    pub(crate) pane: Option<String>,
    pub(crate) shape: Option<Shape>,
    pub(crate) debug: Option<Destination>,
}

/// Takes each part once what it needs is there.
pub(crate) fn apply(app: &mut App) {
    if let Some(shape) = app.start.shape.take() {
        app.overlay = Some(Overlay::Shapes(ShapeBrowser::new(app.chip(), Some(shape))));
    }
    if app.inspect.own_digest().is_none() {
        return;
    }
    if let Some(line) = app.start.line.take() {
        app.go_to(line);
        app.focus_on(Pane::Ptx);
    }
    if let Some(name) = app.start.pane.take() {
        match Pane::named(&name).filter(|pane| app.present_panes().contains(pane)) {
            Some(pane) => app.focus_on(pane),
            None => app.say(Tone::Warning, format!("this kernel has no {name} pane")),
        }
    }
    let has_run = app.report().is_some_and(|report| report.run.is_some() || report.not_run.is_some());
    match app.start.debug.take_if(|_| has_run) {
        Some(to) if to == Destination::default() => debugger::open(app),
        Some(to) => debugger::open_at(app, to, None),
        None => {}
    }
}
