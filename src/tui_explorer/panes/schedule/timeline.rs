//! One SM over time: what the warps of a block do, how busy its parts are, and where warps stall.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use crate::analysis::replay::{Activity, Timeline};
use crate::analysis::schedule::KernelEstimate;
use crate::report::timeline::ACTIVITIES;
use crate::report::words::duration_with_range;
use crate::tui_explorer::App;
use crate::tui_explorer::panes::{Pane, lesson};
use crate::tui_explorer::view::{border, notes, opening, placeholder, put, put_linked, wrapped};

/// Below this width, a track has only the last word of its name.
const ROOM_FOR_NAMES: u16 = 44;
const SHORT_NAME: usize = 6;

#[derive(Default)]
pub(crate) struct State {
    /// What the user chose. Until then there is the timeline, as long as no line of PTX is chosen.
    pub(super) shows_timeline: Option<bool>,
    /// The cycles in view, and the one in their middle.
    span: Option<f64>,
    middle: Option<f64>,
    /// Only drawing knows them.
    columns: std::cell::Cell<usize>,
}

pub(super) fn is_shown(app: &App) -> bool {
    let is_coming = app.report().is_some_and(|it| it.run.is_none() && it.not_run.is_none() && it.not_timed.is_none())
        && app.program().is_some_and(|it| it.has_launch() && !it.has_errors());
    let by_default =
        app.inspect.line.is_none() && !(lesson::PANE.is_present)(app) && (is_coming || estimate(app).is_some());
    app.panes.schedule.shows_timeline.unwrap_or(by_default)
}

pub(super) fn estimate(app: &App) -> Option<&KernelEstimate> {
    app.report()?.estimate.as_ref()
}

fn window(app: &App, timeline: &Timeline) -> Range<f64> {
    let State { span, middle, columns, .. } = &app.panes.schedule;
    let span = span.map_or(timeline.close_span(columns.get()), |it| it.max(timeline.shortest(columns.get())));
    timeline.window(span.min(timeline.cycles), *middle)
}

/// Multiplies the cycles in view, and moves by a share of them.
pub(super) fn change_view(app: &mut App, factor: f64, shift: f64) {
    let Some(Range { start, end }) = estimate(app).map(|it| window(app, &it.timeline)) else { return };
    let state = &mut app.panes.schedule;
    (state.span, state.middle) = (Some((end - start) * factor), Some(start.midpoint(end) + shift * (end - start)));
    state.shows_timeline = Some(true);
}

fn coloured(app: &App, glyph: char) -> Span<'static> {
    glyph.to_string().fg(match ACTIVITIES.iter().find(|it| it.1 == glyph).map(|it| it.0) {
        Some(Activity::WaitsForMemory) => app.theme.warning,
        Some(Activity::WaitsForUnit) => app.theme.instruction,
        Some(Activity::WaitsForOthers) => app.theme.dim,
        Some(Activity::Works) | None => app.theme.accent,
    })
}

pub(super) fn draw(frame: &mut Frame, app: &App, area: Rect) {
    let key = (app.focus == Pane::Schedule).then(|| format!("{}: instructions", app.keymap.key_of("timeline")));
    let note = notes([Some("estimate for one SM".to_owned()), key], area.width);
    let mut inner = border(frame, app, Pane::Schedule, area, "Schedule", &note);
    let Some(estimate) = estimate(app) else {
        let why = app.report().and_then(|it| {
            it.not_timed
                .as_deref()
                .or(it.not_run.as_deref())
                .or(it.run.as_ref().map(|_| "it needs a launch without a fault"))
        });
        return placeholder(
            frame,
            app,
            inner,
            &why.map_or("estimating...".to_owned(), |why| format!("No timeline: {why}")),
        );
    };
    let (timeline, width) = (&*estimate.timeline, inner.width);
    let longest = timeline.tracks.iter().map(|track| track.name.len()).max().unwrap_or(0);
    let name_width = if width < ROOM_FOR_NAMES { SHORT_NAME } else { longest };
    let columns = usize::from(width).saturating_sub(name_width + 1).max(1);
    app.panes.schedule.columns.set(columns);
    let during = window(app, timeline);
    let sentence =
        format!("The launch takes an estimated {}, {} bound.", duration_with_range(estimate), estimate.bound.name());
    let full = opening(&sentence, width, app.theme.text);
    let brief = || opening(&format!("Est. {}", duration_with_range(estimate)), width, app.theme.text);
    let fits = full.len() + timeline.tracks.len() < inner.height.into();
    put(frame, &mut inner, if fits { full } else { brief() });
    let rows = timeline.rows(during.clone(), columns).map(|(name, glyphs)| {
        let name = if name.len() > name_width { name.rsplit(' ').next().unwrap_or(name) } else { name };
        let name = app.faint(format!("{name:<name_width$.name_width$} "));
        Line::from_iter([name].into_iter().chain(glyphs.chars().map(|glyph| coloured(app, glyph))))
    });
    put(frame, &mut inner, rows);
    let scale = format!("cycles {:.0}-{:.0} of {:.0}", during.start, during.end, timeline.cycles);
    put(frame, &mut inner, [app.faint(scale).into()]);
    let legend =
        ACTIVITIES.map(|(_, glyph, meaning)| format!("{glyph}\u{a0}{}", meaning.replace(' ', "\u{a0}"))).join(" ");
    put(frame, &mut inner, wrapped(&legend, width, app.theme.dim));
    put(frame, &mut inner, wrapped(&format!("warps: {}", estimate.stall_words()), width, app.theme.text));
    let stalls =
        estimate.line_stalls.iter().take(inner.height.into()).take_while(|stall| stall.share >= 0.005).map(|stall| {
            let opcode = app.inspect.digest().and_then(|it| it.scheduled(stall.line));
            let share = format!(" {:>3.0}% {:<19}", stall.share * 100.0, stall.reason.name());
            let name = opcode.map_or("", |it| it.opcode).fg(app.theme.instruction);
            (stall.line, Line::from_iter([app.faint(format!("{:>4}", stall.line)), share.fg(app.theme.warning), name]))
        });
    put_linked(frame, app, &mut inner, stalls);
}
