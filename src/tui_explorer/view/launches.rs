//! The whole program's run: its launches, what is wrong, and the end of its output.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::{opening, put, put_rows, window, wrapped};
use crate::spec::extents;
use crate::text::printable;
use crate::tui_explorer::App;
use crate::tui_explorer::app::Tone;

pub(super) fn draw(frame: &mut Frame, app: &App, mut area: Rect, selected: usize) {
    let (journal, width) = (&app.program_run.journal, area.width);
    let rule = |title: &str| {
        Line::from(app.faint(format!("── {title} {}", "─".repeat(usize::from(width).saturating_sub(title.len() + 4)))))
    };
    put(
        frame,
        &mut area,
        opening(&printable(&journal.state), width, app.colour(journal.tone.unwrap_or(Tone::Plain))).into_iter().take(3),
    );
    let row = |index: usize| {
        let (launch, count) = &journal.kinds[index];
        let verdict = match &launch.fault {
            Some(fault) => format!("✗ {} ", fault.kind.words()).bold().fg(app.theme.error),
            None => "".into(),
        };
        let more = if *count > 1 { format!("  and {} more like it", count - 1) } else { String::new() };
        let place =
            launch.launched_at.as_ref().map(|it| format!("  {}:{}", printable(&it.file), it.line)).unwrap_or_default();
        let shape = format!(" <<<{}, {}>>>{place}{more}", extents(launch.grid), extents(launch.block));
        app.row(
            index == selected,
            [
                app.faint(format!("{:>4} ", launch.number)),
                verdict,
                format!("{:.40}", printable(&launch.kernel)).bold(),
                app.faint(shape),
            ],
        )
    };
    let rows = window(journal.kinds.len(), selected, (area.height / 3).max(1));
    put(frame, &mut area, (!rows.is_empty()).then(|| rule("launches")));
    put_rows(frame, app, &mut area, rows, row);

    let mut remarks: Vec<_> = journal.remarks.iter().collect();
    remarks.sort_by_key(|remark| !remark.is_error);
    let lines = remarks.into_iter().flat_map(|remark| {
        let message = wrapped(
            &printable(&remark.message),
            width,
            if remark.is_error { app.theme.error } else { app.theme.warning },
        );
        message.into_iter().chain(
            remark
                .places
                .iter()
                .map(|(what, line)| Line::from_iter([app.faint(format!("  {what} ")), line.to_string().into()])),
        )
    });
    let printed: Vec<_> = journal.output.lines().collect();
    let room = usize::from(area.height).saturating_sub(printed.len().min(2) + usize::from(!printed.is_empty()));
    put(frame, &mut area, journal.remarks.first().map(|_| rule("findings")).into_iter().chain(lines).take(room));
    put(frame, &mut area, printed.first().map(|_| rule("output")));
    let last = &printed[printed.len().saturating_sub(area.height.into())..];
    put(frame, &mut area, last.iter().map(|line| Line::from(printable(line).into_owned())));
}
