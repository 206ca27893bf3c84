//! The editor, its list of completions, and below it the mistakes or the values that the cursor's key can take.

use crate::spec::Language;
use crate::tui_explorer::highlight::colours_of;
use crate::tui_explorer::inspect::{Finding, Place, Sort};
use crate::tui_explorer::panes::Pane;
use crate::tui_explorer::panes::spec::editing::Menu;
use crate::tui_explorer::panes::spec::overrides;
use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Position, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear};

use crate::spec::completion::{Kind, tokens};
use crate::text::{is_unprintable, printable};
use crate::tui_explorer::editor::Viewport;
use crate::tui_explorer::view::{border, put, window, wrapped};
use crate::tui_explorer::{App, Theme};

/// Below this the pane keeps all of its rows for the text, unless there is a mistake to show.
const ROOM_FOR_HELP: u16 = 16;
/// So many lines stay visible around the cursor.
const MARGIN: usize = 3;
const MENU_ROWS: usize = 8;

pub(super) fn draw(frame: &mut Frame, app: &App, area: Rect) {
    let (title, note) = match app.document.language {
        None => ("Spec".to_owned(), if app.document.is_draft { "not saved yet" } else { "" }.to_owned()),
        Some(_) if app.inspect.is_building => {
            (format!("Edit: {}", printable(&app.document.name())), "compiling...".to_owned())
        }
        Some(_) => (
            format!("Edit: {}", printable(&app.document.name())),
            format!("{}: the spec", app.keymap.key_of("edit_source")),
        ),
    };
    let inner = border(frame, app, Pane::Spec, area, &title, &note);
    let mut notes = notes(app, inner);
    notes.truncate(usize::from(inner.height / 2));
    if !notes.is_empty() {
        notes.insert(0, Line::from(app.faint("─".repeat(inner.width.into()))));
    }
    let [above, mut below] = Layout::vertical([Fill(1), Length(notes.len() as u16)]).areas(inner);
    text(frame, app, above);
    put(frame, &mut below, notes);
}

fn notes(app: &App, room: Rect) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    // A word that is being completed is not a mistake yet.
    for problem in app.spec_problems().iter().filter(|_| app.panes.spec.menu.is_none()) {
        let colour = if problem.diagnostic.is_error() { app.theme.error } else { app.theme.warning };
        let text = format!("{}{}", app.place_of(problem), problem.diagnostic.message);
        lines.extend(wrapped(&text, room.width, colour));
        lines.extend(problem.diagnostic.help.iter().flat_map(|help| wrapped(help, room.width, app.theme.text)));
    }
    let at_cursor = finding_at(app, app.editor.position().0).filter(|_| app.problems.is_empty());
    lines
        .splice(..0, at_cursor.into_iter().flat_map(|it| wrapped(&it.message, room.width, app.colour(it.sort.tone()))));
    let key = app.panes.spec.known_key.as_ref().filter(|_| lines.is_empty() && room.height >= ROOM_FOR_HELP);
    let allowed = key.and_then(|key| Some(format!("{}: {}", key.name, key.allowed.as_ref()?)));
    allowed.map_or(lines, |text| wrapped(&text, room.width, app.theme.dim))
}

/// The gravest one that calls for a change, if the editor holds the source and the report is of that text.
fn finding_at(app: &App, row: usize) -> Option<&Finding> {
    let (digest, line) = (app.inspect.own_digest().filter(|_| app.reported == app.revision)?, row as u32 + 1);
    let finding = match app.document.language? {
        Language::Ptx => {
            digest.finding(line).filter(|_| app.program().is_some_and(|program| program.rewritten.is_none()))?
        }
        Language::Cuda => {
            let file = digest.report.source_map.files.iter().position(|file| file.name == app.document.name())?;
            &digest.findings[*digest.source_row(Place { file, line })?.findings.first()?]
        }
    };
    Some(finding).filter(|finding| (Sort::Fault..Sort::Stall).contains(&finding.sort))
}

/// What stands on the screen for a character.
fn shown(c: char) -> char {
    match c {
        '\t' => ' ',
        _ if is_unprintable(c) => '\u{fffd}',
        _ => c,
    }
}

fn width(c: char) -> usize {
    Span::raw(&*shown(c).encode_utf8(&mut [0; 4])).width()
}

/// Scrolls as little as keeps the cursor in view.
fn scrolled(app: &App, area: Rect) -> Viewport {
    let (cursor, (_, column)) = (app.editor.cursor(), app.editor.position());
    let (before, height) = (app.editor.viewport.get(), usize::from(area.height.max(1)));
    let margin = if app.panes.spec.is_pointing { 0 } else { MARGIN.min((height - 1) / 2) };
    let top = before.top.clamp((cursor.row + margin + 1).saturating_sub(height), cursor.row.saturating_sub(margin));
    // A lesson's text stands above its key, so that comes before the lines below.
    let is_comment = |line: &String| line.trim_start().starts_with('#');
    let comments = cursor.lines[..cursor.row].iter().rev().take(height - 1).take_while(|line| is_comment(line)).count();
    let explains = !app.panes.spec.is_pointing && (app.focus != Pane::Spec || !is_comment(&cursor.lines[cursor.row]));
    let top = if explains { top.min(cursor.row - comments) } else { top };
    // The cursor takes a column, and so may the mark of a line that goes on.
    let goes_on = cursor.lines[cursor.row][cursor.byte..].chars().nth(1).is_some();
    let mut room = usize::from(area.width).saturating_sub(1 + usize::from(goes_on));
    let fits = |&c: &char| room.checked_sub(width(c)).map(|left| room = left).is_some();
    let least = column - cursor.lines[cursor.row][..cursor.byte].chars().rev().take_while(fits).count();
    let left = if least == 0 { 0 } else { before.left.clamp(least, column) };
    Viewport { area, top: top.min(cursor.lines.len().saturating_sub(height)), left }
}

fn text(frame: &mut Frame, app: &App, area: Rect) {
    let lines = app.editor.lines();
    let digits = lines.len().ilog10() as usize + 1;
    let [mut gutter, mut area] = Layout::horizontal([Length(digits as u16 + 1), Fill(1)]).areas(area);
    let viewport = scrolled(app, area);
    app.editor.viewport.set(viewport);
    let in_spec = app
        .spec_problems()
        .iter()
        .filter(|problem| problem.diagnostic.is_error() && app.is_in_editor(problem) && app.panes.spec.menu.is_none());
    let mistakes: Vec<_> = in_spec.filter_map(|problem| app.editor.bytes_of(problem.diagnostic.span)).collect();
    for (row, instead) in (viewport.top..).zip(overrides::overruled_from(app, viewport.top)).take(area.height.into()) {
        let wrong = mistakes.iter().filter(|(at, _)| *at == row);
        let wrong: Vec<_> =
            wrong.map(|(_, bytes)| if bytes.is_empty() { 0..bytes.end } else { bytes.clone() }).collect();
        let number = format!("{:>digits$}", row + 1);
        let number = if row == app.editor.position().0 { number.bold() } else { app.faint(number) };
        let sign = match (wrong.is_empty(), &instead) {
            (false, _) => "✗".fg(app.theme.error),
            (true, Some(_)) => "≠".fg(app.theme.warning),
            (true, None) => {
                finding_at(app, row).map_or(" ".into(), |it| it.sort.short_sign().fg(app.colour(it.sort.tone())))
            }
        };
        put(frame, &mut gutter, [Line::from_iter([number, sign])]);
        let mut line = line(app, row, viewport, &wrong);
        if let Some(value) = instead {
            mark_overruled(app, &mut line, row, &value);
        }
        put(frame, &mut area, [line]);
    }
}

/// The mark takes the place of the line's comment, unless the cursor is on the line.
fn mark_overruled(app: &App, line: &mut Line<'static>, row: usize, value: &str) {
    let comment = line.spans.iter().position(|span| span.content.starts_with('#'));
    line.spans.truncate(comment.filter(|_| row != app.editor.position().0).unwrap_or(usize::MAX));
    line.push_span(format!(" ← overruled: {}", printable(value)).fg(app.theme.warning));
}

fn style_of(kind: Kind, word: &str, theme: &Theme) -> Style {
    match kind {
        Kind::Comment => Style::new().fg(theme.comment),
        Kind::Table => Style::new().fg(theme.directive).bold(),
        Kind::Key => Style::new().fg(theme.accent),
        Kind::Text => Style::new().fg(theme.string),
        Kind::Number => Style::new().fg(theme.number),
        Kind::Word if ["true", "false", "inf", "nan"].contains(&word) => Style::new().fg(theme.number),
        Kind::Word | Kind::Mark(_) => Style::new(),
    }
}

fn line(app: &App, row: usize, viewport: Viewport, wrong: &[Range<usize>]) -> Line<'static> {
    let (text, selection) = (&app.editor.lines()[row], app.editor.selection());
    let has_focus = app.focus == Pane::Spec && app.overlay.is_none();
    let (mut tokens, mut spans, mut used) = (tokens(text).peekable(), Vec::<Span>::new(), 0);
    let colours = app.document.language.map(|language| colours_of(text, language, &app.theme));
    let characters = text.char_indices().chain([(text.len(), ' ')]).enumerate();
    for (column, (byte, c)) in characters.skip(viewport.left) {
        while tokens.next_if(|token| token.bytes.end <= byte).is_some() {}
        let token = tokens.peek().filter(|token| token.bytes.contains(&byte));
        let mut style = match &colours {
            Some(colours) => colours.get(column).copied().unwrap_or_default(),
            None => token.map_or(Style::new(), |token| style_of(token.kind, &text[token.bytes.clone()], &app.theme)),
        };
        if wrong.iter().any(|bytes| bytes.contains(&byte)) {
            style = style.fg(app.theme.error).bold().underlined();
        }
        if (row, column) == app.editor.position() && has_focus {
            style = style.reversed();
        } else if selection.as_ref().is_some_and(|range| range.contains(&(row, column))) {
            style = style.bg(app.theme.selection).underlined();
        } else if byte == text.len() {
            break;
        }
        // A combining mark stays with its letter.
        match spans.last_mut().filter(|span| span.style == style || width(c) == 0) {
            Some(span) => span.content.to_mut().push(shown(c)),
            None => spans.push(Span::styled(shown(c).to_string(), style)),
        }
        used += width(c);
        if used > viewport.area.width.into() {
            break;
        }
    }
    Line::from(spans)
}

/// The row and the character that stand at a place on the screen, or would if the text went on there.
pub(crate) fn position_at(app: &App, at: Position) -> (usize, usize) {
    let (Viewport { area, top, left }, lines) = (app.editor.viewport.get(), app.editor.lines());
    let row = (top + usize::from(at.y)).saturating_sub(area.y.into()).min(lines.len() - 1);
    let mut room = usize::from(at.x.saturating_sub(area.x));
    let is_before = |&c: &char| room.checked_sub(width(c)).map(|left| room = left).is_some();
    (row, left + lines[row].chars().skip(left).take_while(is_before).count())
}

/// Where the menu stands with its border, and the candidates that it shows.
pub(crate) fn menu_place(app: &App, menu: &Menu, body: Rect) -> (Rect, Range<usize>) {
    let (Viewport { area, top, left }, cursor) = (app.editor.viewport.get(), app.editor.cursor());
    let candidates = &menu.completion.candidates;
    let before: usize = cursor.lines[cursor.row][..menu.completion.replaces.start].chars().skip(left).map(width).sum();
    let x = (area.x + before.min(area.width.into()) as u16).saturating_sub(2);
    let y = area.y + cursor.row.saturating_sub(top).min(area.height.into()) as u16;
    let widest = |text: fn(&_) -> &String| candidates.iter().map(|it| text(it).chars().count()).max().unwrap_or(0);
    let wide = (widest(|it| &it.label) + widest(|it| &it.help).min(50) + 6).min(body.width.into()) as u16;
    let high = candidates.len().min(MENU_ROWS) as u16 + 2;
    let y = if y + 1 + high <= body.bottom() || y < body.y + high { y + 1 } else { y - high };
    let place = Rect::new(x.min(body.right() - wide), y, wide, high).intersection(body);
    (place, window(candidates.len(), menu.selected, place.height.saturating_sub(2)))
}

pub(crate) fn menu(frame: &mut Frame, app: &App, body: Rect) {
    let Some(menu) = &app.panes.spec.menu else { return };
    let ((place, visible), candidates) = (menu_place(app, menu, body), &menu.completion.candidates);
    let count = if visible.len() < candidates.len() {
        format!("{}/{}", menu.selected + 1, candidates.len())
    } else {
        String::new()
    };
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(Style::new().fg(app.theme.accent));
    let block = block.title_bottom(Line::from(count).right_aligned()).fg(app.theme.text).bg(app.theme.background);
    let mut inner = block.inner(place);
    frame.render_widget(Clear, place);
    frame.render_widget(block, place);
    let widest = candidates.iter().map(|candidate| candidate.label.chars().count()).max().unwrap_or(0);
    let row = |index: usize| {
        let label = format!("{:<widest$}  ", candidates[index].label);
        app.row(index == menu.selected, [label.bold(), app.faint(&candidates[index].help)])
    };
    put(frame, &mut inner, visible.map(row));
}
