//! The line above the panes. In a narrow window whole parts give way, those that matter least first.

use crate::tui_explorer::Document;
use crate::tui_explorer::editor::Editor;
use crate::tui_explorer::panes::run;
use crate::tui_explorer::program;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use std::path::Path;

use crate::tui_explorer::App;
use crate::tui_explorer::app::Tone;
use crate::tui_explorer::inspect::Choice;

const SEPARATOR: &str = " │ ";
/// The characters that are left of a file's name when there is no room for it.
const SHORT_NAME: usize = 10;

/// The order in which the parts get room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Trouble,
    Overrides,
    Changes,
    Target,
    Name,
    Run,
    Product,
    Figure,
}

struct Part {
    rank: Rank,
    /// The longest first. The last is always shown, and is empty for a part that can be left out.
    forms: Vec<Span<'static>>,
}

impl Part {
    fn optional(rank: Rank, text: Span<'static>) -> Self {
        Self { rank, forms: vec![text, Span::default()] }
    }

    fn trouble(app: &App, text: String) -> Self {
        Self { rank: Rank::Trouble, forms: vec![text.fg(app.theme.error)] }
    }
}

pub(super) fn line(app: &App, width: u16) -> Line<'static> {
    let parts = parts(app);
    let joined = |chosen: &[&Span<'static>]| {
        let separators = [Span::from(" ")].into_iter().chain(std::iter::repeat(app.faint(SEPARATOR)));
        let shown = chosen.iter().filter(|form| !form.content.is_empty()).map(|&form| form.clone());
        Line::from_iter(separators.zip(shown).flat_map(<[Span; 2]>::from))
    };
    let mut chosen: Vec<&Span> = parts.iter().map(|part| &part.forms[part.forms.len() - 1]).collect();
    let mut order: Vec<usize> = (0..parts.len()).collect();
    order.sort_by_key(|&index| parts[index].rank);
    for index in order {
        for form in &parts[index].forms {
            chosen[index] = form;
            if joined(&chosen).width() <= width.into() {
                break;
            }
        }
    }
    joined(&chosen)
}

pub(crate) fn has_chip_at(app: &App, width: u16, column: u16) -> bool {
    let mut end = 0;
    let is_hit = |span: &Span| {
        end += span.width();
        end > column.into()
    };
    line(app, width).into_iter().find(is_hit).is_some_and(|span| span.content.starts_with(&app.chip().to_string()))
}

/// From left to right.
fn parts(app: &App) -> Vec<Part> {
    let chip = app.chip();
    let card = app.program().filter(|it| it.chip.plain() == chip.plain()).map_or(chip.card(), |it| it.card);
    let chips = [chip.product_on(card).map(|product| format!("{chip} {product}")), Some(chip.to_string())];
    let forms = chips.into_iter().flatten().map(|text| text.bold().fg(app.theme.accent)).collect();
    let mut parts = vec![name(app), Part { rank: Rank::Product, forms }];
    match app.problems.first() {
        Some(problem) => {
            let file = problem
                .file
                .rsplit(std::path::is_separator)
                .next()
                .filter(|_| Path::new(&problem.file) != app.spec().0.path);
            parts.push(Part::trouble(app, format!("{} has a mistake", file.unwrap_or("the spec"))));
        }
        None => parts.extend(figures(app)),
    }
    let launch = app.program_run.shown_number().map(|number| match program::is_outdated(app) {
        true => [format!("launch {number}, from before the edit"), format!("old launch {number}")]
            .map(|it| it.fg(app.theme.warning)),
        false => [format!("launch {number} of the program").into(), format!("launch {number}").into()],
    });
    parts.extend(launch.map(|forms| Part { rank: Rank::Overrides, forms: forms.into() }));
    let overrides = app.options.set.iter().map(|assignment| format!("--set {assignment}").fg(app.theme.warning));
    parts
        .extend(overrides.map(|text| Part { rank: Rank::Overrides, forms: vec![text, "--set".fg(app.theme.warning)] }));
    parts
}

/// A draft that stands for a PTX or CUDA file goes by that file's name, since its own is that of no file yet.
fn name(app: &App) -> Part {
    let (spec, is_edited) = (app.spec().0, |sheet: Option<(&Document, &Editor)>| {
        sheet.is_some_and(|(file, editor)| editor.text() != file.saved)
    });
    let file = app.named_files.first().filter(|_| spec.is_draft).and_then(|it| it.file_name());
    let name = file.map_or_else(|| spec.name(), |file| file.to_string_lossy().into_owned());
    let state = match (is_edited(Some(app.spec())), is_edited(app.source()), file.is_some()) {
        (false, false, _) => "",
        (true, true, _) => " [both edited]",
        (true, _, true) => " [spec edited]",
        (_, true, false) => " [source edited]",
        _ => " [edited]",
    };
    let short = name.chars().nth(SHORT_NAME + 1).map(|_| format!("{name:.SHORT_NAME$}…"));

    Part { rank: Rank::Name, forms: [name].into_iter().chain(short).map(|name| (name + state).bold()).collect() }
}

fn figures(app: &App) -> Vec<Part> {
    let (chip, mut parts) = (app.chip(), Vec::new());
    let Some(report) = app.report() else { return parts };
    if app.program().is_some_and(|program| !program.module.target.runs_on(program.chip)) {
        parts.push(Part::trouble(app, "does not run on this chip".to_owned()));
    }
    let is_certain = report.registers.ptxas.is_some();
    let has_no_room = report.occupancy.as_ref().is_some_and(|occupancy| occupancy.blocks_per_sm == 0);
    let no_launch = if is_certain { "cannot launch" } else { "may not launch" };
    parts.extend(has_no_room.then(|| Part::trouble(app, no_launch.to_owned())));
    parts.extend(changes(app));
    parts.extend(report.run.iter().map(|run| match (run::tone(run), run::verdict(run)) {
        (Tone::Error, verdict) => Part::trouble(app, format!("run: {verdict}")),
        (tone, verdict) => Part::optional(Rank::Run, format!("run: {verdict}").fg(app.colour(tone))),
    }));
    let more = if report.has_unsized_shared { " + dynamic" } else { "" };
    let shared = format!("shared {:.1} KB{more}", report.shared_bytes as f64 / 1024.0);
    parts.push(Part::optional(Rank::Figure, shared.into()));
    // The report may still be that of the chip before.
    let target = app.program().filter(|program| program.chip.plain() == chip).map(|it| it.module.target.to_string());
    let target = target.filter(|target| *target != chip.to_string());
    parts.extend(target.map(|it| Part::optional(Rank::Target, format!("written for {it}").fg(app.theme.warning))));
    let threads = report.launch.iter().map(|guide| format!("{} threads", guide.block[0]));
    parts.extend(threads.map(|text| Part::optional(Rank::Figure, text.into())));
    parts
}

/// Such as "registers 96 → 128, blocks 3 → 2".
fn changes(app: &App) -> Option<Part> {
    let news = app.inspect.comparisons().into_iter().filter(|figure| figure.is_news);
    let news: Vec<String> = news.map(|figure| format!("{} {} → {}", figure.name, figure.old, figure.new)).collect();
    let (from, baseline) = match app.inspect.baseline.choice {
        Choice::LastEdit if news.is_empty() => return None,
        Choice::LastEdit => (String::new(), String::new()),
        choice => (format!("from {}: ", choice.name()), format!("baseline: {}", choice.name())),
    };
    let first =
        |count: usize| format!("{from}{}{}", news[..count].join(", "), if count < news.len() { ", …" } else { "" });
    let forms = (1..=news.len()).rev().map(first).chain([baseline, String::new()]);
    Some(Part { rank: Rank::Changes, forms: forms.map(Stylize::bold).collect() })
}
