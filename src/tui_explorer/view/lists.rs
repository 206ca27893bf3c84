//! The lists and the prompts. They lie at the foot of the screen, so that the panes above can be seen to follow them.

use crate::text::printable;
use crate::tui_explorer::inspect::lists;
use crate::tui_explorer::triton::age;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::overlays::popup;
use super::{placeholder, put, put_rows, window};
use crate::arch::SmVersion;
use crate::features::Feature;
use crate::tui_explorer::App;
use crate::tui_explorer::inspect::{Choice, Digest, Finding, List};

pub(super) fn foot(body: Rect, height: u16) -> Rect {
    Layout::vertical([Fill(1), Length(height)]).areas::<2>(body)[1]
}

pub(super) fn prompt(frame: &mut Frame, app: &App, body: Rect, title: &str, text: &str, note: &str) {
    let note = if note.is_empty() { String::new() } else { format!(" {note} ") };
    let mut inner = popup(frame, app, foot(body, 3), title, &note);
    // The end is where the typing goes on.
    let hidden = (text.chars().count() + 1).saturating_sub(inner.width.into());
    put(frame, &mut inner, [Line::from_iter([String::from_iter(text.chars().skip(hidden)).into(), " ".reversed()])]);
}

pub(super) fn list(frame: &mut Frame, app: &App, body: Rect, list: List, selected: usize) {
    let length = lists::length(app, list);
    let (title, most) = match list {
        List::Findings => ("Findings, the gravest first", body.height * 2 / 5),
        List::Kernels => ("Kernels; • is in the reports", body.height * 2 / 5),
        List::Chips => ("Chips", body.height),
        List::Triton => ("Triton's cache, the newest first", body.height * 3 / 5),
        List::Baselines => ("Compare with", body.height),
    };
    let (height, selected) = ((length.max(1) + 2).min(most.max(3).into()), selected.min(length.saturating_sub(1)));
    let note = if length > 0 { format!(" {} of {length} ", selected + 1) } else { String::new() };
    let mut inner = popup(frame, app, foot(body, height as u16), title, &note);
    if length == 0 {
        let is_reported = app.inspect.own_digest().is_some();
        return placeholder(
            frame,
            app,
            inner,
            if list == List::Triton {
                "no kernel yet; one appears here when Triton compiles it"
            } else if is_reported {
                "nothing was found"
            } else {
                "there is no report yet"
            },
        );
    }
    let spans = |index: usize| match (list, app.inspect.own_digest(), app.inspect.code()) {
        (List::Findings, Some(digest), _) => finding(app, digest, &digest.findings[index]),
        (List::Kernels, _, Some(code)) => {
            let kernel = &code.kernels[index];
            let mark = if code.kernel == Some(index) { "•" } else { " " }.fg(app.theme.accent);
            vec![mark, app.faint(format!("{:>6}  ", kernel.line)), kernel.name.clone().into()]
        }
        (List::Chips, ..) => SmVersion::chips().nth(index).map(|it| chip(app, it)).unwrap_or_default(),
        (List::Baselines, ..) => vec![baseline(Choice::all()[index]).into()],
        (List::Triton, ..) => app
            .triton
            .iter()
            .map(|listing| &listing.kernels[index])
            .flat_map(|(kernel, settings)| {
                let name = printable(&kernel.ptx.file_stem().unwrap_or_default().to_string_lossy()).into_owned();
                [app.faint(format!("{:>12}  ", age(kernel.written))), name.bold(), app.faint(format!("  {settings}"))]
            })
            .collect(),
        _ => Vec::new(),
    };
    let rows = window(length, selected, inner.height);
    put_rows(frame, app, &mut inner, rows, |index| app.row(index == selected, spans(index)));
}

fn finding(app: &App, digest: &Digest, finding: &Finding) -> Vec<Span<'static>> {
    let line = finding.line.map(|line| line.to_string()).unwrap_or_default();
    let place = finding.place.map(|place| format!("{}  ", digest.place_name(place))).unwrap_or_default();
    vec![
        format!("{:>4} ", finding.sign).bold().fg(app.colour(finding.sort.tone())),
        app.faint(format!("{line:>5}  {place}")),
        finding.message.clone().into(),
    ]
}

/// Its name, its best-known product, and the newest way to its tensor cores.
fn chip(app: &App, chip: SmVersion) -> Vec<Span<'static>> {
    let newest = [("tcgen05", Feature::Tcgen05), ("wgmma", Feature::Wgmma)];
    let mma = newest.into_iter().find(|(_, feature)| feature.is_on(chip.specific()));
    vec![
        if chip == app.chip() { "• " } else { "  " }.fg(app.theme.accent),
        format!("{:<8}", chip.to_string()).bold(),
        format!("{:<10}", chip.product().unwrap_or_default()).into(),
        app.faint(mma.map_or("mma.sync", |(name, _)| name)),
    ]
}

fn baseline(choice: Choice) -> String {
    match choice {
        Choice::LastEdit => " the kernel before each edit".to_owned(),
        Choice::Pinned => " the kernel as it is now (pin it)".to_owned(),
        Choice::Target(chip) => format!(" the same spec on {chip} {}", chip.product().unwrap_or_default()),
    }
}
