//! The PTX, in colours.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use super::{border, put, waiting, window};
use crate::text::counted;
use crate::tui_explorer::App;
use crate::tui_explorer::app::Pane;

pub(super) fn draw(frame: &mut Frame, app: &App, area: Rect) {
    let Some(output) = &app.inspect.output else {
        let inner = border(frame, app, Pane::Ptx, area, "PTX", "");
        return waiting(frame, app, inner);
    };
    let (program, cursor, count) = (&output.program, app.ptx_line(), output.listing.len());
    let errors = program.problems.iter().filter(|problem| problem.diagnostic.is_error()).count();
    let title = if errors > 0 { format!("PTX: {}", counted(errors, "error")) } else { "PTX".to_owned() };
    let inner = border(frame, app, Pane::Ptx, area, &title, &format!("line {cursor} of {count}"));
    let digits = count.max(1).ilog10() as usize + 1;
    let [mut gutter, text] = Layout::horizontal([Length(digits as u16 + 2), Fill(1)]).areas(inner);
    let visible = window(count as usize, cursor as usize - 1, inner.height).map(|index| index as u32 + 1);
    let is_marked = |line: u32| line == cursor && (app.inspect.line.is_some() || app.focus == Pane::Ptx);

    let numbers = visible.clone().map(|line| {
        let problem = program.problems.iter().find(|problem| problem.diagnostic.span.line == line);
        let sign = match problem.map(|problem| problem.diagnostic.is_error()) {
            Some(true) => "✗".fg(app.theme.error),
            Some(false) => "!".fg(app.theme.warning),
            None => " ".into(),
        };
        app.row(is_marked(line), [app.faint(format!("{line:>digits$}")), sign])
    });
    put(frame, &mut gutter, numbers);
    let lines: Vec<Line> =
        visible.clone().map(|line| Line::from(output.listing.spans(&program.ptx, line, &app.theme))).collect();
    frame.render_widget(Paragraph::new(lines).scroll((0, app.inspect.sideways)), text);
    if let Some(row) = visible.into_iter().position(is_marked) {
        frame.buffer_mut().set_style(
            Rect { y: text.y + row as u16, height: 1, ..text },
            ratatui::style::Style::new().bg(app.theme.selection),
        );
    }
}
