//! The debugger's state, and how it gets its recording.

mod keys;

use std::sync::Arc;

pub(crate) use keys::{KEYS, click, key};

use super::App;
use super::app::{Overlay, Tone};
use super::field::Field;
use super::inspect::{Code, results};
use super::panes::Pane;
use super::worker::Job;
use crate::debugger::{Destination, MapView, Position, Session, Tile};
use crate::launch::WrongMap;
use crate::report::RunReport;
use crate::shapes::{Cursor, Page};
use crate::sim::recording::{AreaKind, Part, Place, Source, Value};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum View {
    #[default]
    Registers,
    Trail,
    Matrices,
    Shared,
    Tensor,
    Buffers,
    Waits,
    Map,
}

impl View {
    /// Their keys are the digits from 1.
    pub(crate) const ALL: [Self; 8] = [
        Self::Registers,
        Self::Trail,
        Self::Matrices,
        Self::Shared,
        Self::Tensor,
        Self::Buffers,
        Self::Waits,
        Self::Map,
    ];

    pub(crate) fn name(self) -> &'static str {
        ["Lanes", "Trail", "MMA", "Shared", "TMEM", "Global", "Waits", "Map"][self as usize]
    }

    fn memory(self) -> Option<AreaKind> {
        match self {
            Self::Shared => Some(AreaKind::Shared),
            Self::Tensor => Some(AreaKind::Tensor),
            Self::Buffers => Some(AreaKind::Global),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(crate) struct State {
    /// With the kernel that it is of.
    pub(crate) session: Option<(Arc<Session>, Arc<Code>)>,
    /// The revision for which a recording was last asked for, and where to go when that comes.
    revision: u64,
    pub(crate) awaited: Option<Destination>,
    wanted_view: Option<View>,
    /// Why there is no recording.
    pub(crate) obstacle: Option<String>,
    pub(crate) at: Position,
    pub(crate) view: View,
    pub(crate) cursor: Cursor,
    /// By the kind of memory.
    tiles: [Option<Tile>; 3],
    piece: usize,
    shows_origins: bool,
    /// From the value that is being followed back, to the one whose sources are listed below it.
    pub(crate) trail: Vec<Source>,
    /// A row of the trail or of those sources; or the first row of a view that is only text.
    pub(crate) chosen: usize,
    map: Option<MapView>,
    pub(crate) prompt: Option<Field>,
    pub(crate) shows_keys: bool,
    /// The line at which it left the panes' cursor.
    left_at: Option<u32>,
}

impl State {
    fn current(&self) -> Option<&Arc<Session>> {
        self.session.as_ref().map(|(session, _)| session)
    }

    /// `None` for a view that is no grid, or has nothing to show.
    pub(crate) fn page(&self) -> Option<Page> {
        let session = self.current()?;
        match self.view {
            View::Registers => Some(session.registers(self.at)),
            View::Matrices => Some(session.matrices(self.at, self.piece, self.shows_origins)),
            View::Map => self.map.as_ref().map(MapView::page),
            view => Some(session.memory(self.tiles[view.memory()? as usize]?, self.at)),
        }
    }

    /// The trail, and then the sources of its last value.
    pub(crate) fn trail_rows(&self) -> Vec<Source> {
        let last =
            self.current().zip(self.trail.last()).map(|(session, last)| session.recording.making(last.value).sources);
        [self.trail.clone(), last.unwrap_or_default()].concat()
    }

    fn chosen_value(&self) -> Option<Value> {
        match self.view {
            View::Trail => self.trail_rows().get(self.chosen).map(|row| row.value),
            _ => self.page()?.picture(self.cursor.grid)?.value(self.cursor.cell),
        }
    }

    /// Brings the view's cursor to the position, or to a value if the view has that.
    fn follow(&mut self, value: Option<Value>) {
        let Some(session) = self.current().cloned() else { return };
        match (self.view, self.view.memory()) {
            (View::Registers, _) => self.cursor = Cursor { grid: 0, cell: [self.cursor.cell[0], self.at.lane] },
            (View::Matrices, _) => {
                if let Some(found) = value.and_then(|value| session.cell_of(self.at.step, value)) {
                    (self.piece, self.cursor) = found;
                }
            }
            (_, Some(kind)) => {
                let sought = value.and_then(|value| {
                    let addresses = session.recording.way(value).filter_map(Value::address);
                    addresses
                        .into_iter()
                        .find(|&it| session.recording.area_at(it).is_some_and(|area| area.kind == kind))
                });
                let found = session.follow(kind, self.tiles[kind as usize], self.at, sought);
                self.tiles[kind as usize] = found.map(|(tile, _)| tile);
                self.cursor.cell = found.and_then(|(_, cell)| cell).unwrap_or(self.cursor.cell);
            }
            _ => {}
        }
        self.cursor = self.page().map_or(self.cursor, |page| page.moved(self.cursor, [0; 2]));
    }

    fn go(&mut self, at: Position) {
        self.at = at;
        self.cursor.cell[0] *= u32::from(self.view != View::Registers);
        self.follow(None);
    }

    fn show(&mut self, view: View) {
        let value = self.chosen_value().filter(|_| matches!(self.view, View::Trail | View::Matrices));
        let first_wrong = self.map.as_ref().filter(|_| view == View::Map).and_then(MapView::first_wrong);
        (self.view, self.cursor) = (view, Cursor { grid: 0, cell: first_wrong.unwrap_or_default() });
        self.chosen = if view == View::Trail { self.trail.len().saturating_sub(1) } else { 0 };
        self.follow(value);
    }

    /// The position goes to the step that made the row's value.
    fn choose(&mut self, row: usize) {
        let rows = self.trail_rows();
        self.chosen = row.min(rows.len().saturating_sub(1));
        let making =
            self.current().zip(rows.get(self.chosen)).map(|(session, row)| session.recording.making(row.value));
        if let Some((step, lane)) = making.and_then(|making| making.by) {
            self.at = Position { step, lane };
        }
    }

    fn extend_trail(&mut self, source: Source) {
        let Some(session) = self.current().cloned() else { return };
        self.trail.extend(session.run_from(source));
        self.view = View::Trail;
        let is_made = |row: &Source| session.recording.making(row.value).by.is_some();
        self.choose(self.trail.iter().rposition(is_made).unwrap_or(0));
    }

    fn start_trail(&mut self, value: Value) {
        if let Place::Register { lane, .. } = value.place {
            self.at.lane = lane;
        }
        self.trail.clear();
        self.extend_trail(Source { part: Part::Operand, value });
    }
}

fn run_report(app: &App) -> Option<&RunReport> {
    app.inspect.own_digest()?.report.run.as_ref()
}

/// Makes the map for the window as it is.
fn draw_map(app: &mut App, columns: impl Fn(&WrongMap) -> usize) {
    const AROUND: [u16; 2] = [13, 12];
    let room = [app.screen.height.saturating_sub(AROUND[0]), app.screen.width.saturating_sub(AROUND[1]) / 2];
    let map = run_report(app).and_then(|run| run.wrong_map.as_ref());
    app.debugger.map = map.map(|map| MapView::new(map, columns(map), room.map(|it| usize::from(it).max(8))));
}

/// What is wrong with the run, if anything is.
fn trouble(app: &App) -> Option<(Destination, Option<View>)> {
    let run = run_report(app)?;
    let wrong = run.mismatches.first().map(|wrong| Destination {
        block: wrong.writer.map(|writer| writer.block),
        element: Some((wrong.buffer.clone(), vec![wrong.index as u64])),
        ..Destination::default()
    });
    let fault = run.fault.as_ref().or(run.doubt.as_ref()).map(Destination::of_fault);
    fault.map(|to| (to, None)).or(wrong.map(|to| (to, Some(View::Map))))
}

/// At the line that the user has chosen, or else at what is wrong. It goes on where it was if nothing has changed.
pub(crate) fn open(app: &mut App) {
    let state = &app.debugger;
    let is_current = state.session.is_some() && state.revision == app.revision;
    if app.overlay == Some(Overlay::Debugger) {
        return close(app);
    } else if is_current && state.left_at == app.inspect.line {
        return app.overlay = Some(Overlay::Debugger);
    }
    let chosen = app.inspect.line.filter(|_| !matches!(app.focus, Pane::Spec | Pane::Run | Pane::Lesson));
    let (to, view) = trouble(app).filter(|(to, _)| chosen.is_none() || to.line == chosen).unwrap_or_else(|| {
        let body = app.program().and_then(|program| program.function()).map_or(&[][..], |kernel| &kernel.body);
        let lines = || body.iter().filter(|it| it.is_instruction()).map(|it| it.span.line);
        let line = Some(app.ptx_line()).filter(|_| app.operation().is_some());
        let line = line.or_else(|| lines().find(|&line| line >= app.ptx_line())).or_else(|| lines().next());
        (Destination { line, ..Destination::default() }, None)
    });
    open_at(app, to, view);
}

/// Without a view, it takes the one that suits the place.
pub(crate) fn open_at(app: &mut App, to: Destination, view: Option<View>) {
    let is_legal = app.problems.is_empty() && app.program().is_none_or(|program| !program.has_errors());
    let Some(code) = app.inspect.code().filter(|_| is_legal && !app.inspect.is_building).cloned() else {
        return app
            .say(Tone::Warning, if is_legal { "the kernel is still being made" } else { "mend the mistake first" });
    };
    let state = &mut app.debugger;
    (state.revision, state.awaited, state.wanted_view) = (app.revision, Some(to.clone()), view);
    (state.obstacle, state.prompt, state.shows_keys) = (None, None, false);
    app.overlay = Some(Overlay::Debugger);
    app.jobs.push(Job::Record { revision: app.revision, code, to });
}

/// After a change to the kernel or the chip, it records the same block again.
pub(crate) fn renew(app: &mut App) {
    let has_run = app.inspect.own_digest().is_some_and(|it| it.report.run.is_some() || it.report.not_run.is_some());
    let is_ready = has_run && app.reported == app.revision && app.problems.is_empty();
    if app.overlay == Some(Overlay::Debugger) && app.debugger.revision != app.revision && is_ready {
        let (to, view) = trouble(app).unwrap_or_else(|| {
            let line = app
                .inspect
                .code()
                .map(|code| code.start)
                .filter(|&line| app.inspect.code().is_some_and(|it| it.operation(line).is_some()));
            (Destination { line, ..Destination::default() }, Some(app.debugger.view).filter(|&view| view != View::Map))
        });
        open_at(app, to, view);
    }
}

pub(crate) fn take(app: &mut App, to: &Destination, session: Result<Arc<Session>, String>) {
    let Some(code) = app.inspect.code().cloned().filter(|_| app.debugger.awaited.as_ref() == Some(to)) else { return };
    let state = &mut app.debugger;
    let is_same_kernel = state.session.as_ref().is_some_and(|(_, before)| Arc::ptr_eq(before, &code));
    let (wanted_view, from) = (
        state.wanted_view.take(),
        state.awaited.take().and(state.current()).map(|it| it.recording.line(state.at.step)),
    );
    let session = match session
        .and_then(|it| if it.recording.steps().is_empty() { Err("the kernel does nothing".to_owned()) } else { Ok(it) })
    {
        Ok(session) => session,
        Err(why) if is_same_kernel => return app.say(Tone::Warning, why),
        Err(why) => return *state = State { obstacle: Some(why), revision: state.revision, ..State::default() },
    };
    let before = state.session.replace((Arc::clone(&session), code));
    (state.at, state.trail, state.tiles) =
        (Position::default(), Vec::new(), if is_same_kernel { state.tiles } else { [None; 3] });
    results::dispose_of(app, before);
    if !is_same_kernel || app.debugger.map.is_none() {
        draw_map(app, |map| map.columns);
    }
    // Another block is shown at the same line, if it has that.
    let kept = from.filter(|_| is_same_kernel && to.line.is_none() && to.source_line.is_none() && to.element.is_none());
    let at_same_line =
        kept.map(|line| Destination { line: Some(line), ..to.clone() }).filter(|to| session.find(to, None).is_ok());
    arrive(app, at_same_line.as_ref().unwrap_or(to), None);
    let state = &mut app.debugger;
    let suitable = if session.has_matrices(state.at.step) && !to.is_fault { View::Matrices } else { View::Registers };
    let view = wanted_view.unwrap_or(if to.element.is_some() { View::Trail } else { suitable });
    if view == View::Map {
        state.choose(0);
    }
    if view != View::Trail {
        state.view = View::Waits;
        state.show(view);
    }
}

/// Within the recording that there is.
fn arrive(app: &mut App, to: &Destination, from: Option<Position>) {
    let Some(session) = app.debugger.current().cloned() else { return };
    match session.find(to, from) {
        Ok(at) => {
            app.debugger.go(at);
            to.element.iter().flat_map(|it| session.element(it)).for_each(|value| app.debugger.start_trail(value));
        }
        Err(problem) => app.say(Tone::Warning, problem.summary()),
    }
}

/// It records another block only if it must.
fn go_to(app: &mut App, to: Destination) {
    let (state, view) = (&app.debugger, Some(app.debugger.view).filter(|_| to.element.is_none()));
    let is_here = state.current().is_some_and(|session| match to.element {
        Some(_) => !session.recording.has_company() && session.find(&to, None).is_ok(),
        None => to.block.is_none_or(|block| session.has_block(block)),
    });
    if is_here { arrive(app, &to, Some(app.debugger.at)) } else { open_at(app, to, view) }
}

/// The panes' cursor stays at its line.
fn close(app: &mut App) {
    app.overlay = None;
    let line = app
        .debugger
        .current()
        .filter(|_| app.debugger.revision == app.revision)
        .map(|it| it.recording.line(app.debugger.at.step));
    line.into_iter().for_each(|line| app.go_to(line));
    app.debugger.left_at = app.inspect.line;
}
