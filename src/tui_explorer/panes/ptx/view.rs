//! The PTX, in colours, with a gutter for what the other panes know of each line.

use crate::tui_explorer::panes::ptx::jumps;
use crate::tui_explorer::panes::ptx::jumps::Lit;
use crate::tui_explorer::panes::{Pane, ptx, source};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use crate::text::{counted, printable};
use crate::tui_explorer::App;
use crate::tui_explorer::highlight::words;
use crate::tui_explorer::inspect::{Choice, Code, NOTABLE_STALL, Sort, Spot, Visible, stall_sign};
use crate::tui_explorer::view::listing::{Text, change_mark, scroll};
use crate::tui_explorer::view::{border, notes, put, waiting};

/// Below this the gutter keeps only one column for a sign.
const ROOM_FOR_FIGURES: u16 = 46;
/// Below this, indents shrink to one space.
const ROOM_FOR_INDENTS: u16 = 84;
/// What "(stale)" takes beside the title.
const STATE_WIDTH: u16 = 11;

pub(super) fn draw(frame: &mut Frame, app: &App, area: Rect) {
    let (Some(code), Some(visible)) = (app.inspect.code(), ptx::visible(app)) else {
        let inner = border(frame, app, Pane::Ptx, area, "PTX", "");
        return waiting(frame, app, inner);
    };
    let (cursor, lit, has_figures) = (app.ptx_line(), jumps::lit(app), area.width >= ROOM_FOR_FIGURES);
    let note = [
        has_figures.then(|| "gutter: live registers, then finding or wait".to_owned()),
        lit.as_ref().map(Lit::summary),
        Some(format!("line {cursor} of {}", code.listing.len())),
    ];
    let title = title(app, code);
    let inner = border(frame, app, Pane::Ptx, area, &title, &notes(note, area.width));
    let digits = code.last_line().ilog10() as usize + 1;
    let gutter_width = digits as u16 + if has_figures { 12 } else { 4 };
    let [gutter, text_area] = Layout::horizontal([Length(gutter_width), Fill(1)]).areas(inner);

    let kept = app.inspect.line.map(|_| app.panes.ptx.top.get());
    let top = scroll(kept, cursor, code.last_line(), inner.height, |line, by| visible.moved(line, by));
    app.panes.ptx.top.set(top);
    context(frame, app, code, area, &title, top);
    let is_placed = app.inspect.line.is_some() || app.focus == Pane::Ptx;
    let place = source::cursor(app).filter(|_| is_placed || app.focus == Pane::Source);
    app.panes.ptx.sideways.begin_frame();
    for (row, line) in inner.rows().zip(visible.rows(top, true)) {
        let is_kin = place.is_some() && app.inspect.own_digest().and_then(|digest| digest.place(line)) == place;
        let last = visible.fold(line).map_or(line, |section| section.last);
        let mut margin = vec![
            match line == cursor && is_placed {
                true => "▸",
                false if is_kin => "•",
                false => " ",
            }
            .fg(app.theme.accent),
            change_mark(app, app.inspect.diff().map(|diff| diff.change_within(line, last))),
            format!("{line:>digits$}").fg(if is_kin { app.theme.accent } else { app.theme.dim }),
        ];
        margin.extend(figures(app, code, [line, last], has_figures));
        put(frame, &mut row.intersection(gutter), [Line::from(margin)]);

        let mut text = text(app, code, visible, line, lit.as_ref());
        let shrunk = if area.width < ROOM_FOR_INDENTS { text.shrink_indent() } else { 0 };
        text.draw(frame, row.intersection(text_area), &app.panes.ptx.sideways);
        app.spot(row, Spot::Line(line));
        app.spot(row.intersection(text_area), Spot::Text(line, shrunk + usize::from(app.panes.ptx.sideways.columns)));
        if line == cursor && is_placed {
            app.mark_chosen(frame, row);
        }
    }
}

/// Once the kernel's head has scrolled away, the border says what it was.
fn context(frame: &mut Frame, app: &App, code: &Code, area: Rect, title: &str, top: u32) {
    let Some(kernel) = code.kernels[..code.kernels.partition_point(|kernel| kernel.line < top)].last() else { return };
    let is_within = code.function_at(top).is_some_and(|(_, function)| function.name == kernel.symbol);
    let parts = [
        is_within.then(|| format!(".entry {}", printable(&kernel.name))),
        Some(format!(".target {}", code.program.module.target)),
    ];
    let note = notes(parts, area.width.saturating_sub(title.len() as u16 + STATE_WIDTH));
    let width = note.chars().count() as u16 + 2;
    if !note.is_empty() {
        frame.render_widget(app.faint(format!(" {note} ")), Rect::new(area.right() - width - 1, area.y, width, 1));
    }
}

fn title(app: &App, code: &Code) -> String {
    let errors = code.program.problems.iter().filter(|problem| problem.diagnostic.is_error()).count();
    let changes = app.inspect.diff().map(|diff| match app.inspect.baseline.choice {
        Choice::LastEdit => diff.summary(),
        choice => format!("{} from {}", diff.summary(), choice.name()),
    });
    let parts = [
        (errors > 0).then(|| counted(errors, "error")),
        code.kernel.filter(|_| code.kernels.len() > 1).map(|at| format!("kernel {} of {}", at + 1, code.kernels.len())),
        changes,
        // Templates are too quick for this to be more than a flicker.
        (app.inspect.is_building && code.program.ptx_path.is_some()).then(|| "working...".to_owned()),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    if parts.is_empty() { "PTX".to_owned() } else { format!("PTX: {}", parts.join(", ")) }
}

/// The live registers, and the sign of the gravest finding from `line` to `last`, or else the line's wait.
fn figures(app: &App, code: &Code, [line, last]: [u32; 2], has_room: bool) -> Vec<Span<'static>> {
    let digest = app.inspect.own_digest();
    let finding = digest.and_then(|digest| digest.finding_within(line, last)).map(|it| (it.sort, it.sign.clone()));
    let problem = || code.problem(line).map(Sort::of_problem).map(|(sort, sign)| (sort, sign.to_owned()));
    let stall = digest.and_then(|digest| digest.scheduled(line)).map(|it| it.stall).filter(|&it| it >= NOTABLE_STALL);
    let sign = finding.or_else(problem).or(stall.map(|cycles| (Sort::Stall, stall_sign(cycles))));
    let styled = |sort: Sort, text: String| match sort {
        Sort::Stall | Sort::Peak => text.fg(app.theme.warning),
        _ => text.fg(app.colour(sort.tone())).bold(),
    };
    if !has_room {
        return Vec::from_iter(sign.map(|(sort, _)| styled(sort, sort.short_sign().to_owned())));
    }
    let live = digest.and_then(|digest| digest.live(line)).map(|live| match live {
        ..1000 => live.to_string(),
        _ => format!("{}k", (live / 1000).min(99)),
    });
    let live = format!(" {:>3} ", live.unwrap_or_default()).fg(app.theme.modifier);
    [live].into_iter().chain(sign.map(|(sort, sign)| styled(sort, format!("{sign:>4}")))).collect()
}

fn text(app: &App, code: &Code, visible: Visible, line: u32, lit: Option<&Lit>) -> Text {
    let mut text = Text::new(code.listing.spans(&code.program.ptx, line, &app.theme));
    if let Some(lit) = lit {
        light_up(app, &mut text, line, lit);
    }
    if app.inspect.search.file.is_none() {
        text.mark_matches(app);
    }
    if let Some(section) = visible.fold(line) {
        text.spans.push(app.faint(format!(" ··· {}", counted((section.last - line) as usize, "line"))));
    }
    text
}

/// Inverts the register where it is written, and underlines it where it is read.
fn light_up(app: &App, text: &mut Text, line: u32, lit: &Lit) {
    let [mut is_result, is_read] = [lit.writes, lit.reads].map(|lines| lines.binary_search(&line).is_ok());
    let code = text.plain.split("//").next().filter(|_| is_result || is_read).unwrap_or_default().to_owned();
    for word in words(&code).filter(|word| code[word.clone()] == lit.name) {
        // Results come first, but after a guard.
        let is_guard = code[..word.start].trim_end_matches('!').ends_with('@');
        let style = Style::new().fg(app.theme.accent).bold();
        text.restyle(
            word,
            if !is_guard && std::mem::take(&mut is_result) { style.reversed() } else { style.underlined() },
        );
    }
}
